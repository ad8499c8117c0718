"""Reading a directory of images, an array or a table as a grid.

The stages are `read_source_contents`, `index_contents`, `validate_source_index` and `average_cells`.
"""

import math
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bilinear_studio.bilinear.grid import Factor, Grid, Layout
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.io.grids.columns import index_table
from bilinear_studio.io.grids.directories import DirectoryListing, index_directory, list_images
from bilinear_studio.io.grids.framing import ImageFraming, compute_alignment_transforms
from bilinear_studio.io.grids.source import GridSource, SkippedFile
from bilinear_studio.io.grids.source_index import (
    FeatureRows,
    LazyImageSet,
    SourceIndex,
    check_grid_size,
    map_images,
)
from bilinear_studio.io.images import InvalidImageError, is_grey
from bilinear_studio.io.suffixes import ARRAY_SUFFIXES, IMAGE_SUFFIXES
from bilinear_studio.io.tables.table import Table, read_table

if TYPE_CHECKING:  # Only array files need that module, which imports msgspec.
    from bilinear_studio.io.grids.arrays import ArrayFile

type SourceContents = DirectoryListing | Table | ArrayFile


@dataclass(frozen=True, eq=False)
class LoadedGrid:
    """The result of `read_grid`.

    Attributes:
        grid: The grid, with style as factor 0 and content as factor 1.
        source: The source with every inferred setting filled in, which reads the same grid again.
        skipped: The files that are not in the grid, each with the reason.
        notes: Sentences for the user, such as which columns were used, or that images were downscaled.
    """

    grid: Grid
    source: GridSource
    skipped: tuple[SkippedFile, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class GridSummary:
    """The result of `summarise_grid`.

    Attributes:
        layout: The layout that `read_grid` would return.
        counts: The observation count of each cell [n_1, ..., n_F].
        skipped: The files that are not in the grid, each with the reason.
        notes: Sentences for the user.
    """

    layout: Layout
    counts: np.ndarray
    skipped: tuple[SkippedFile, ...]
    notes: tuple[str, ...]


def read_grid(source: GridSource | Path | str, progress: Progress = ignore_progress) -> LoadedGrid:
    """Read a grid. Observations with the same labels are averaged.

    Args:
        source: A directory of images, an .npy or .npz array, or a table. With a bare path, every setting
            is inferred.
        progress: Called with the completed fraction, from 0 to 1.

    Returns:
        The grid, its completed source, the skipped files and notes.

    Raises:
        InputError: If the source is unreadable, has under two styles or contents, or exceeds 4 GB.
    """
    source_index = index_grid_source(source, scale_progress(progress, 0, 0.4))
    return average_cells(source_index, scale_progress(progress, 0.4, 1))


def summarise_grid(source: GridSource | Path | str, progress: Progress = ignore_progress) -> GridSummary:
    """Describe a grid in little memory. Each image is still decoded, to detect damaged files.

    Args:
        source: As for `read_grid`.
        progress: Called with the completed fraction, from 0 to 1.

    Returns:
        What `read_grid` would return, without the values.

    Raises:
        InputError: As for `read_grid`.
    """
    source_index = index_grid_source(source, scale_progress(progress, 0, 0.3))
    one_pixel_source = replace(source_index.source, size=1, crop=None, align="none")
    loaded = average_cells(replace(source_index, source=one_pixel_source), scale_progress(progress, 0.3, 1))
    layout = loaded.grid.layout
    if isinstance(source_index.observations, LazyImageSet):
        height, width, *_ = get_image_framing(source_index, source_index.observations).shape
        layout = replace(layout, picture_shape=(height, width, *(layout.picture_shape or ())[2:]))
    return GridSummary(layout, loaded.grid.counts, loaded.skipped, loaded.notes)


def index_grid_source(source: GridSource | Path | str, progress: Progress = ignore_progress) -> SourceIndex:
    """Find and label the observations, and check that they form a grid within the limits."""
    if not isinstance(source, GridSource):
        source = GridSource(Path(source))
    contents = read_source_contents(source.path, scale_progress(progress, 0, 0.6))
    return validate_source_index(index_contents(contents, source, scale_progress(progress, 0.6, 1)))


def read_source_contents(path: Path, progress: Progress = ignore_progress) -> SourceContents:
    """Read a listing, an array or a table. This is the slow stage that depends on no setting."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        return list_images(path, progress)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path} is one picture. A grid is a folder of pictures, a NumPy array or a table.")
    if path.suffix.lower() in ARRAY_SUFFIXES:
        from bilinear_studio.io.grids.arrays import read_array_file

        return read_array_file(path, progress)
    return read_table(path, progress)


def index_contents(contents: SourceContents, source: GridSource, progress: Progress) -> SourceIndex:
    """Label the observations in `contents` with the settings of `source`."""
    if isinstance(contents, DirectoryListing):
        return index_directory(contents, source)
    if isinstance(contents, Table):
        return index_table(contents, source, progress)
    from bilinear_studio.io.grids.arrays import index_array

    return index_array(contents, source, progress)


def validate_source_index(source_index: SourceIndex) -> SourceIndex:
    """Return `source_index` with its factors renamed by `source.names`. Raises `InputError` if not a grid."""
    source = source_index.source
    observations = source_index.observations
    notes = source_index.notes
    factors = tuple(
        Factor(name or factor.name, factor.labels)
        for factor, name in zip_longest(source_index.factors, source.names[: len(source_index.factors)])
    )
    if len({factor.name for factor in factors}) < len(factors):
        raise InputError(f"{source.path}: each factor needs a name of its own.")
    _check_label_counts(source, factors)
    cell_count = source_index.cell_count
    if isinstance(observations, FeatureRows):
        check_grid_size(source.path, cell_count * len(observations.features), "Check the factors.")
    else:
        framing = get_image_framing(source_index, observations)
        check_grid_size(
            source.path, cell_count * math.prod(framing.shape), "Crop it, or choose a smaller size."
        )
        if (framing.height, framing.width) != observations.shape[:2]:
            notes += (f"Pictures are reduced to {framing.shape[1]} × {framing.shape[0]} px.",)
    return replace(source_index, factors=factors, notes=notes)


def get_image_framing(source_index: SourceIndex, images: LazyImageSet) -> ImageFraming:
    """Return the framing of `images` for the crop and size of `source_index.source`."""
    return ImageFraming.from_shape(images.shape, source_index.source.crop, source_index.source.size)


def average_cells(source_index: SourceIndex, progress: Progress = ignore_progress) -> LoadedGrid:
    """Return the grid of each cell's mean observation (equation 9)."""
    observations = source_index.observations
    cell_indices = np.ravel_multi_index(tuple(source_index.label_indices.T), source_index.shape)
    damaged_files: list[SkippedFile] = []
    if isinstance(observations, FeatureRows):
        layout = Layout(source_index.factors, features=observations.features)
        counts = np.bincount(cell_indices, minlength=source_index.cell_count)
        sums = np.zeros((len(counts), len(observations.features)), observations.values.dtype)
        if counts.max() == 1:
            sums[cell_indices] = observations.values
        else:
            np.add.at(sums, cell_indices, observations.values)
    else:
        sums, counts, damaged_files = _sum_images(source_index, observations, cell_indices, progress)
        layout = Layout(source_index.factors, picture_shape=sums.shape[1:])
    values = sums.reshape(len(counts), -1)
    values[counts == 0] = np.nan
    if counts.max() > 1:
        values /= counts.clip(1).astype(values.dtype)[:, None]
    grid = Grid(layout, values.reshape(*source_index.shape, -1), counts.reshape(source_index.shape))
    if damaged_files:
        grid = _drop_empty_labels(grid)
        _check_label_counts(source_index.source, grid.layout.factors)
    notes = source_index.notes
    if source_index.description:
        notes = (source_index.description, *notes)
    return LoadedGrid(grid, source_index.source, (*damaged_files, *source_index.skipped), notes)


def _check_label_counts(source: GridSource, factors: tuple[Factor, ...]) -> None:
    for factor in factors[:2]:
        if len(factor.labels) < 2:
            problem = (
                f"only one {factor.name}, “{factor.labels[0]}”" if factor.labels else "no readable picture"
            )
            raise InputError(f"{source.path} has {problem}. A grid needs at least two rows and two columns.")


def _sum_images(
    source_index: SourceIndex, images: LazyImageSet, cell_indices: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray, list[SkippedFile]]:
    """Return each cell's sum [cells, H, W(, 3)] and count [cells], and the files that failed to decode."""
    alignment_fraction = 0.5 if source_index.source.align == "auto" else 0
    transforms = compute_alignment_transforms(
        source_index, images, scale_progress(progress, 0, alignment_fraction)
    )
    framing = get_image_framing(source_index, images)
    counts = np.zeros(source_index.cell_count, int)
    sums = np.zeros((len(counts), *framing.shape), np.float32)
    damaged_files = []
    has_equal_channels = bool(framing.channels)
    results = map_images(
        lambda index: framing.read_image(images, index, transforms[index]),
        count=len(cell_indices),
        shape=images.shape,
        progress=scale_progress(progress, alignment_fraction, 1),
    )
    for name, cell_index, pixels in zip(images.names, cell_indices, results, strict=True):
        if isinstance(pixels, InvalidImageError):
            damaged_files.append(SkippedFile(name, pixels.reason))
            continue
        sums[cell_index] += pixels
        counts[cell_index] += 1
        has_equal_channels = has_equal_channels and is_grey(pixels)
    if has_equal_channels:
        sums = sums[..., 0].copy()
    return sums, counts, damaged_files


def _drop_empty_labels(grid: Grid) -> Grid:
    used_indices = [np.unique(indices) for indices in np.nonzero(grid.counts)]
    if tuple(map(len, used_indices)) == grid.counts.shape:
        return grid
    factors = tuple(
        Factor(factor.name, tuple(factor.labels[index] for index in indices))
        for factor, indices in zip(grid.layout.factors, used_indices, strict=True)
    )
    selection = np.ix_(*used_indices)
    return Grid(replace(grid.layout, factors=factors), grid.values[selection], grid.counts[selection])
