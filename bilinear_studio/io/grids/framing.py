"""Resampling a source's images to one shape: aligned, cropped and downscaled.

A transform is the complex pair (rotation with scale, translation) that `bilinear.alignment` defines.
"""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from bilinear_studio.bilinear.alignment import IDENTITY_TRANSFORM, align_by_landmarks, align_images
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.io.grids.source import CropBox
from bilinear_studio.io.grids.source_index import LazyImageSet, SourceIndex, map_images
from bilinear_studio.io.images import InvalidImageError

FULL_CROP_BOX: CropBox = (0, 0, 1, 1)
ALIGNMENT_SIDE = 40
"""The longer side, in pixels, of the cropped region during automatic alignment."""


@dataclass(frozen=True)
class ImageFraming:
    """A frame of `height` × `width` pixels that images are scaled to, and its `rows` and `columns` to keep.

    `channels` is (3,) for colour and () for grey.
    """

    height: int
    width: int
    rows: range
    columns: range
    channels: tuple[int, ...]

    @classmethod
    def from_shape(cls, shape: tuple[int, ...], crop: CropBox | None, size: int) -> ImageFraming:
        """Return the framing in which `crop` of an image of `shape` has no side over `size` pixels."""
        left, top, right, bottom = crop or FULL_CROP_BOX
        scale = min(1, size / max((bottom - top) * shape[0], (right - left) * shape[1]))
        height, width = (max(1, round(side * scale)) for side in shape[:2])
        return cls(
            height=height,
            width=width,
            rows=_compute_pixel_range(top, bottom, height),
            columns=_compute_pixel_range(left, right, width),
            channels=shape[2:],
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a framed and cropped image."""
        return (len(self.rows), len(self.columns), *self.channels)

    def read_image(
        self, images: LazyImageSet, index: int, transform: np.ndarray = IDENTITY_TRANSFORM
    ) -> np.ndarray:
        """Decode image `index` of `images`, and return it transformed and resampled to `shape`."""
        return self.fit_image(images.read_image(index, min(self.height, self.width)), transform)

    def fit_image(self, pixels: np.ndarray, transform: np.ndarray = IDENTITY_TRANSFORM) -> np.ndarray:
        """Resample an image of any size to `shape`. Its edge pixels are repeated over any uncovered area."""
        if pixels.shape == (self.height, self.width, *self.channels) and transform.tolist() == [1, 0]:
            return self.crop_image(pixels)
        planes = [self._fit_plane(plane, transform) for plane in np.moveaxis(np.atleast_3d(pixels), 2, 0)]
        if not self.channels:
            return planes[0] if len(planes) == 1 else np.mean(planes, axis=0)
        return np.stack(planes * (3 // len(planes)), axis=2)

    def crop_image(self, pixels: np.ndarray) -> np.ndarray:
        """Return `rows` and `columns` of an image of `height` × `width` pixels."""
        return pixels[self.rows.start : self.rows.stop, self.columns.start : self.columns.stop]

    def _fit_plane(self, plane: np.ndarray, transform: np.ndarray) -> np.ndarray:
        rotation, translation = transform
        zoom = min(self.height / plane.shape[0], self.width / plane.shape[1])
        # Downscale first, because Pillow's resize filters out aliasing and its affine transform does not.
        scale = zoom if rotation == 1 else min(1, zoom / abs(rotation))
        height, width = (max(1, round(side * scale)) for side in plane.shape)
        if abs(height - self.height) <= 1 and abs(width - self.width) <= 1 and scale == zoom != 1:
            height = self.height
            width = self.width
        if (height, width) != plane.shape:
            plane = np.asarray(Image.fromarray(plane).resize((width, height), Image.Resampling.BICUBIC))
        if (rotation, translation, height, width) == (1, 0, self.height, self.width):
            return self.crop_image(plane)
        corner = complex(self.columns.start - self.width / 2, self.rows.start - self.height / 2)
        origin = (rotation * corner + translation * max(self.height, self.width)) * scale / zoom
        return _sample_plane(plane, origin + complex(width, height) / 2, rotation * scale / zoom, self.shape)


def compute_alignment_transforms(
    source_index: SourceIndex, images: LazyImageSet, progress: Progress = ignore_progress
) -> np.ndarray:
    """Return the transforms [N, 2] that align `images` by the method in `source_index.source.align`."""
    source = source_index.source
    if source.align == "points":
        return align_by_landmarks(_collect_landmarks(source_index, images), source_index.label_indices[:, 0])
    if source.align == "none":
        return np.tile(IDENTITY_TRANSFORM, (len(images.names), 1))
    # The crop sets the resolution, up to a limit, because the area around it is searched too.
    crop_framing = ImageFraming.from_shape(images.shape, source.crop, ALIGNMENT_SIDE)
    side = min(max(crop_framing.height, crop_framing.width), 3 * ALIGNMENT_SIDE)
    framing = ImageFraming.from_shape(images.shape[:2], None, side)
    thumbnails = np.zeros((len(images.names), *framing.shape), np.float32)
    results = map_images(
        lambda index: framing.read_image(images, index),
        count=len(thumbnails),
        shape=images.shape,
        progress=scale_progress(progress, 0, 0.5),
    )
    for index, pixels in enumerate(results):
        if not isinstance(pixels, InvalidImageError):
            thumbnails[index] = pixels
    return align_images(
        thumbnails, source_index.label_indices, source.crop or FULL_CROP_BOX, scale_progress(progress, 0.5, 1)
    )


def _collect_landmarks(source_index: SourceIndex, images: LazyImageSet) -> np.ndarray:
    """Return two complex landmarks [N, 2] for each image, in a transform's units; NaN if it has none."""
    height, width = images.shape[:2]
    fractions_by_name = {name: fractions for name, *fractions in source_index.source.points}
    offsets = np.array([fractions_by_name.get(name, [np.nan] * 4) for name in images.names]) - 0.5
    return np.asarray((offsets[:, ::2] * width + 1j * offsets[:, 1::2] * height) / max(height, width))


def _compute_pixel_range(start: float, end: float, length: int) -> range:
    """Return the pixels, at least one, from the fraction `start` to `end` of an axis of `length` pixels."""
    first = min(round(start * length), length - 1)
    return range(first, min(length, first + max(1, round((end - start) * length))))


def _sample_plane(plane: np.ndarray, origin: complex, step: complex, shape: tuple[int, ...]) -> np.ndarray:
    """Return `plane` sampled at origin + step × (x + iy), for every pixel (x, y) of `shape`."""
    height, width = shape[:2]
    corners = origin + step * np.array([0, width, 1j * height, width + 1j * height])
    overhangs = (-corners.real, -corners.imag, corners.real - plane.shape[1], corners.imag - plane.shape[0])
    margin = min(max(0, math.ceil(np.max(overhangs))) + 2, 2 * max(*plane.shape, *shape))
    affine = (step.real, -step.imag, origin.real + margin, step.imag, step.real, origin.imag + margin)
    padded = Image.fromarray(np.pad(plane, margin, mode="edge"))
    return np.asarray(
        padded.transform((width, height), Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC)
    )
