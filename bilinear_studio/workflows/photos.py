"""Resampling a new photo into a grid's frame."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bilinear_studio.bilinear.translate.placement import Placement, guess_placement
from bilinear_studio.core.errors import InputError
from bilinear_studio.io.grids.framing import ImageFraming
from bilinear_studio.io.grids.reading import get_image_framing, index_grid_source
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.grids.source_index import LazyImageSet
from bilinear_studio.io.images import read_image_header, read_picture

ASPECT_TOLERANCE = 0.01
MAX_LOSSLESS_ZOOM = 4
"""A photo is decoded at enough resolution for a placement to enlarge it this many times."""


def place_photo(photo: np.ndarray, shape: tuple[int, ...], placement: Placement) -> np.ndarray:
    """Resample a photo into a grid's frame. Its edge pixels are repeated over any uncovered area.

    Args:
        photo: Grey levels [h, w] or [h, w, 3], from 0 to 255.
        shape: The frame's shape, (H, W) or (H, W, 3).
        placement: The position and scale of `photo` in the frame.

    Returns:
        Grey levels of `shape`. A grey photo gives [H, W], even in a colour frame.
    """
    height, width = shape[:2]
    framing = ImageFraming(
        height=height,
        width=width,
        rows=range(height),
        columns=range(width),
        channels=shape[2:] if photo.ndim == 3 else (),
    )
    scale = min(height / photo.shape[0], width / photo.shape[1]) / placement.zoom(photo.shape, shape)
    translation = -scale * complex(*placement.shift) / max(height, width)
    return framing.fit_image(photo.astype(np.float32, copy=False), np.array([scale, translation]))


class PhotoReader:
    """Reads photos with the crop, size and alignment of the grid at `source`, whose mean image is `mean`."""

    def __init__(self, source: GridSource, mean: np.ndarray) -> None:
        source_index = index_grid_source(source)
        if not isinstance(source_index.observations, LazyImageSet):
            raise InputError(f"{source.path} holds measurements, not pictures.")
        self._original_size = source_index.observations.shape[:2]
        self._framing = get_image_framing(source_index, source_index.observations)
        self._mean = mean
        self._is_aligned = source.align != "none"

    def read_photo(self, path: Path, auto_place: bool = False) -> np.ndarray:
        """Return the photo in the grid's frame. With `auto_place`, it may have any aspect ratio."""
        if auto_place:
            photo = read_picture(path, MAX_LOSSLESS_ZOOM * max(self._mean.shape))
        else:
            photo = self._read_framed_photo(path)
        if auto_place or self._is_aligned:
            return place_photo(photo, self._mean.shape, guess_placement(photo, self._mean))
        return photo

    def _read_framed_photo(self, path: Path) -> np.ndarray:
        """Crop and downscale a photo like the grid's files, unless it already has a cell's size."""
        header = read_image_header(path)
        size = (header.height, header.width)
        if size != self._original_size and size == self._mean.shape[:2]:
            return read_picture(path)
        height, width = self._original_size
        if abs(header.height * width / (header.width * height) - 1) > ASPECT_TOLERANCE:
            raise InputError(
                f"{path} is {header.width} × {header.height} px, but the grid's pictures are "
                f"{width} × {height} px. Crop it to match, or turn on automatic placement."
            )
        photo = read_picture(path, min(self._framing.height, self._framing.width))
        return replace(self._framing, channels=photo.shape[2:]).fit_image(photo)
