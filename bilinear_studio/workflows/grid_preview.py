"""Previewing how a source would be read, with caches that persist while its settings change."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bilinear_studio.bilinear.alignment import IDENTITY_TRANSFORM
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.io.grids.framing import ImageFraming, compute_alignment_transforms
from bilinear_studio.io.grids.reading import (
    SourceContents,
    average_cells,
    index_contents,
    read_source_contents,
    validate_source_index,
)
from bilinear_studio.io.grids.source import GridSource, SkippedFile
from bilinear_studio.io.grids.source_index import FeatureRows, LazyImageSet, SourceIndex, map_images
from bilinear_studio.io.images import InvalidImageError, quantize_pixels

MAX_PREVIEW_CELLS = 2000
MIN_PREVIEW_ROWS = 40
THUMBNAIL_SIDE = 144
CURVE_POINT_COUNT = 512


@dataclass(frozen=True, eq=False)
class GridPreview:
    """The result of indexing a source with one set of settings.

    Attributes:
        contents: The listing, array or table.
        source_index: The labelled observations, or None if the settings do not label them.
        error_message: Why the source is not a valid grid, or "" if it is.
        observation_indices: [rows, columns], the observation of each previewed cell, or -1 if it is missing.
            Further factors are fixed at their most frequent labels, and a very large grid is truncated.
        filled_cell_count: The number of cells of the whole grid that have an observation.
        curves: For a valid grid of measurements, [rows, columns, K], each feature scaled to 0 to 1.
    """

    contents: SourceContents
    source_index: SourceIndex | None
    error_message: str
    observation_indices: np.ndarray
    filled_cell_count: int = 0
    curves: np.ndarray | None = None

    @property
    def images(self) -> LazyImageSet | None:
        """The observations, if they are images."""
        observations = self.source_index.observations if self.source_index else None
        return observations if isinstance(observations, LazyImageSet) else None


@dataclass(frozen=True, eq=False)
class PreviewThumbnail:
    """The uint8 `pixels` of an observation: downscaled and aligned by `transform`, but not cropped."""

    observation_index: int
    pixels: np.ndarray
    transform: np.ndarray


class GridPreviewer:
    """Creates previews of one path. It caches the path's contents and the last preview's thumbnails."""

    def __init__(self) -> None:
        self._contents: SourceContents | None = None
        self._thumbnail_cache: dict[tuple[str, tuple[int, ...]], np.ndarray] = {}

    def create_preview(self, source: GridSource, progress: Progress) -> GridPreview:
        """Index `source`. Invalid settings give an `error_message`; an unreadable path, `InputError`."""
        contents = self._contents or read_source_contents(source.path, scale_progress(progress, 0, 0.6))
        self._contents = contents
        source_index = None
        error_message = ""
        try:
            source_index = index_contents(contents, source, scale_progress(progress, 0.6, 1))
            source_index = validate_source_index(source_index)
        except InputError as error:
            error_message = str(error)
        if source_index is None:
            return GridPreview(contents, None, error_message, np.empty((0, 0), int))
        observation_indices = _select_observations(source_index)
        curves = None
        if isinstance(source_index.observations, FeatureRows) and not error_message:
            curves = _compute_curves(source_index, source_index.observations, observation_indices)
        return GridPreview(
            contents=contents,
            source_index=source_index,
            error_message=error_message,
            observation_indices=observation_indices,
            filled_cell_count=len(set(zip(*source_index.label_indices.T.tolist(), strict=True))),
            curves=curves,
        )

    def iterate_thumbnails(
        self, preview: GridPreview, progress: Progress
    ) -> Iterator[PreviewThumbnail | SkippedFile]:
        """Yield each uncached thumbnail or damaged file as it is decoded, then every aligned thumbnail."""
        source_index = preview.source_index
        images = preview.images
        if not (source_index and images):
            return
        framing = ImageFraming.from_shape(images.shape, None, THUMBNAIL_SIDE)
        indices = preview.observation_indices[preview.observation_indices >= 0].tolist()
        keys = {index: (images.names[index], framing.shape) for index in indices}
        cache = {key: self._thumbnail_cache[key] for key in keys.values() if key in self._thumbnail_cache}
        self._thumbnail_cache = cache
        uncached_indices = [index for index in indices if keys[index] not in cache]
        results = map_images(
            lambda position: framing.read_image(images, uncached_indices[position]),
            count=len(uncached_indices),
            shape=images.shape,
            progress=scale_progress(progress, 0, 0.4),
        )
        for index, pixels in zip(uncached_indices, results, strict=True):
            if isinstance(pixels, InvalidImageError):
                yield SkippedFile(images.names[index], pixels.reason)
            else:
                cache[keys[index]] = quantize_pixels(pixels)
                yield PreviewThumbnail(index, cache[keys[index]], IDENTITY_TRANSFORM)

        thumbnails = {index: cache[key] for index, key in keys.items() if key in cache}
        transforms = _align_thumbnails(source_index, images, thumbnails, scale_progress(progress, 0.4, 0.9))
        for (index, thumbnail), transform in zip(thumbnails.items(), transforms, strict=True):
            if (transform != IDENTITY_TRANSFORM).any():
                thumbnail = quantize_pixels(framing.fit_image(thumbnail.astype(np.float32), transform))
            yield PreviewThumbnail(index, thumbnail, transform)


def _align_thumbnails(
    source_index: SourceIndex, images: LazyImageSet, thumbnails: dict[int, np.ndarray], progress: Progress
) -> np.ndarray:
    """Return a transform [N, 2] for each of `thumbnails`. Automatic alignment uses only those images."""
    indices = list(thumbnails)
    if not indices:
        return np.empty((0, 2))
    if source_index.source.align != "auto":
        return compute_alignment_transforms(source_index, images)[indices]
    thumbnail_set = LazyImageSet(
        names=[images.names[index] for index in indices],
        shape=images.shape,
        read_image=lambda position, _min_side: thumbnails[indices[position]].astype(np.float32),
    )
    subset_index = replace(source_index, label_indices=source_index.label_indices[indices])
    return compute_alignment_transforms(subset_index, thumbnail_set, progress)


def _select_observations(source_index: SourceIndex) -> np.ndarray:
    """Return `GridPreview.observation_indices`, with the first observation of each cell."""
    style_count, content_count = source_index.shape[:2]
    row_count = min(style_count, max(MIN_PREVIEW_ROWS, MAX_PREVIEW_CELLS // content_count))
    column_count = min(content_count, MAX_PREVIEW_CELLS // row_count)
    label_indices = source_index.label_indices
    visible_mask = (label_indices[:, 0] < row_count) & (label_indices[:, 1] < column_count)
    if label_indices.shape[1] > 2 and visible_mask.any():
        further_labels, counts = np.unique(label_indices[visible_mask, 2:], axis=0, return_counts=True)
        visible_mask &= (label_indices[:, 2:] == further_labels[counts.argmax()]).all(axis=1)
    observation_indices = np.full((row_count, column_count), -1)
    indices = np.flatnonzero(visible_mask)[::-1]
    observation_indices[label_indices[indices, 0], label_indices[indices, 1]] = indices
    return observation_indices


def _compute_curves(
    source_index: SourceIndex, rows: FeatureRows, observation_indices: np.ndarray
) -> np.ndarray:
    stride = max(len(rows.features) // CURVE_POINT_COUNT, 1)
    subsampled_rows = FeatureRows(rows.features[::stride], rows.values[:, ::stride])
    grid = average_cells(replace(source_index, observations=subsampled_rows)).grid
    curves = grid.values[tuple(np.moveaxis(source_index.label_indices[observation_indices], 2, 0))]
    minima = curves.min(axis=(0, 1))
    maxima = curves.max(axis=(0, 1))
    return np.asarray((curves - minima) / np.where(maxima > minima, maxima - minima, 1))
