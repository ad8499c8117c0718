"""Indexing NumPy files whose leading axes are the factors."""

import math
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from bilinear_studio.bilinear.grid import Factor
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.archives import detect_corruption, map_array_file, read_array_header
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.grids.source_index import FeatureRows, LazyImageSet, SourceIndex, check_grid_size
from bilinear_studio.io.images import ValueRange, is_signed, scale_to_grey_levels
from bilinear_studio.io.names import order_factors
from bilinear_studio.io.schema import SchemaError, check_stored

MIN_IMAGE_SIDE = 8
VALUES_PER_CHUNK = 2**24
_NUMERIC_KINDS = "buif"


@dataclass(frozen=True, eq=False)
class ArrayFile:
    """The largest array of a file.

    Attributes:
        get_values: Returns the array. A large file is memory-mapped again on each call, so that its pages
            do not stay resident.
        label_arrays: The file's one-dimensional arrays that are as long as some axis, by name.
        minima: The minimum of each observation, or NaN if it contains NaN.
        maxima: Likewise, the maximum.
    """

    get_values: Callable[[], np.ndarray]
    label_arrays: dict[str, np.ndarray]
    minima: np.ndarray
    maxima: np.ndarray


def read_array_file(path: Path, progress: Progress = ignore_progress) -> ArrayFile:
    """Open an .npy or .npz file, if its headers are within the size limit, and scan its value ranges."""
    try:
        if path.suffix.lower() == ".npz":
            get_values, label_arrays = _read_npz(path)
        else:
            get_values = _open_npy(path)
            label_arrays = {}
    except SchemaError as error:
        raise InputError(f"{path} is damaged, or holds more than arrays of numbers and text.") from error
    shape = get_values().shape
    dtype = get_values().dtype
    if len(shape) < 3 or dtype.kind not in _NUMERIC_KINDS or 0 in shape:
        raise InputError(
            f"{path} holds {dtype} of shape {shape}. "
            "A grid is numbers of shape (styles, contents, features) or (styles, contents, height, width)."
        )
    observation_axes = tuple(range(-_count_observation_axes(shape), 0))
    minima, maxima = np.empty((2, *shape[: -len(observation_axes)]))
    for index in _iterate_chunk_indices(shape, minima.ndim, progress):
        chunk = get_values()[index]
        minima[index] = chunk.min(observation_axes)
        maxima[index] = chunk.max(observation_axes)
    return ArrayFile(get_values, label_arrays, minima, maxima)


def index_array(array_file: ArrayFile, source: GridSource, progress: Progress) -> SourceIndex:
    """Index rows [factors..., K], or images [factors..., H, W] with any channel axis before or after H, W.

    NaN marks a missing cell. In an .npz, a one-dimensional array names and labels an axis of its length.
    """
    shape = array_file.get_values().shape
    label_arrays = dict(array_file.label_arrays)
    minima = array_file.minima
    maxima = array_file.maxima
    axes = [_take_axis_labels(label_arrays, length, index) for index, length in enumerate(minima.shape)]
    notes = []
    is_channels_first = len(shape) == len(axes) + 2 and _is_last_axis_channels(axes, source)
    if is_channels_first:
        minima = minima.min(axis=-1)
        maxima = maxima.max(axis=-1)
        channel_axis = axes.pop()
        if len(channel_axis.labels) == 3:
            notes.append(
                f"Axis {len(axes) + 1} is read as red, green and blue. "
                "If it is a factor, save its labels beside the array in an .npz."
            )
    order = order_factors(source.factors, [axis.name for axis in axes], source.path)
    complete_mask = np.isfinite(minima) & np.isfinite(maxima)
    cells = np.argwhere(complete_mask)
    if not len(cells):
        raise InputError(f"{source.path} has NaN in every cell.")
    if not complete_mask.all():
        notes.append(f"Cells with NaN, left as holes: {complete_mask.size - len(cells):,}.")

    observations: LazyImageSet | FeatureRows
    if len(shape) == len(axes) + 1:
        features = _take_axis_labels(label_arrays, shape[-1], len(axes)).labels
        observations = FeatureRows(features, _read_rows(array_file, cells, progress))
    else:
        minimum = float(minima[complete_mask].min())
        maximum = float(maxima[complete_mask].max())
        if array_file.get_values().dtype == np.uint8 and maximum > 1:
            maximum = 255
        observations = _create_image_set(array_file, cells, (minimum, maximum), is_channels_first)
        if is_signed((minimum, maximum)):
            notes.append(f"Pixels from {minimum:.3g} to {maximum:.3g} are shown from black to white.")
    factors = tuple(axes[index] for index in order)
    source = replace(source, factors=tuple(factor.name for factor in factors))
    return SourceIndex(source, factors, cells[:, order], observations, notes=tuple(notes))


def _open_npy(path: Path) -> Callable[[], np.ndarray]:
    with path.open("rb") as file:
        shape, dtype = read_array_header(file, path.name)
    check_grid_size(path, _count_equivalent_values(shape, dtype))
    mapped = map_array_file(path)
    if mapped.size <= 2 * VALUES_PER_CHUNK:
        return partial(np.asarray, np.array(mapped))
    order: Literal["C", "F"] = "C" if mapped.flags.c_contiguous else "F"
    return partial(_create_memmap, path, mapped.dtype, mapped.offset, mapped.shape, order)


def _create_memmap(
    path: Path, dtype: np.dtype, offset: int, shape: tuple[int, ...], order: Literal["C", "F"]
) -> np.ndarray:
    return np.memmap(path, dtype, mode="r", offset=offset, shape=shape, order=order)


def _read_npz(path: Path) -> tuple[Callable[[], np.ndarray], dict[str, np.ndarray]]:
    shapes, dtypes = _read_npz_headers(path)
    check_stored(shapes, "the archive has no arrays")
    if {"description", "basis"} <= shapes.keys():
        raise InputError(f"{path} is a fitted model, not a grid.")
    grid_name = max(shapes, key=lambda name: (len(shapes[name]) >= 3, math.prod(shapes[name])))
    label_names = [
        name for name, shape in shapes.items() if len(shape) == 1 and shape[0] in shapes[grid_name]
    ]
    value_count = sum(
        _count_equivalent_values(shapes[name], dtypes[name]) for name in {grid_name, *label_names}
    )
    check_grid_size(path, value_count)
    for name in label_names:
        if dtypes[name].hasobject:
            raise InputError(f"{path}: {name} holds Python objects. Save it as numpy.array({name}, str).")
    with detect_corruption(path.name), np.load(path) as arrays:
        values = arrays[grid_name]
        label_arrays = {name: arrays[name] for name in label_names}
    return partial(np.asarray, values), label_arrays


def _read_npz_headers(path: Path) -> tuple[dict[str, tuple[int, ...]], dict[str, np.dtype]]:
    shapes = {}
    dtypes = {}
    with detect_corruption("the zip directory"):
        archive = zipfile.ZipFile(path)
    with archive:
        for member_name in archive.namelist():
            if not member_name.endswith(".npy"):
                continue
            with detect_corruption(member_name):
                stream = archive.open(member_name)
            with stream:
                name = member_name.removesuffix(".npy")
                shapes[name], dtypes[name] = read_array_header(stream, member_name)
    return shapes, dtypes


def _count_equivalent_values(shape: tuple[int, ...], dtype: np.dtype) -> int:
    """Return an array's size for `check_grid_size`. A string counts as one value for each 4 bytes."""
    return math.prod(shape) * (1 if dtype.kind in _NUMERIC_KINDS else max(1, dtype.itemsize // 4))


def _count_observation_axes(shape: tuple[int, ...]) -> int:
    """Return 3 for images [H, W, channels], 2 for images [H, W], or 1 for rows [K]."""
    if len(shape) >= 5 and shape[-1] in (1, 3, 4) and min(shape[-3:-1]) >= MIN_IMAGE_SIDE:
        return 3
    return 2 if len(shape) >= 4 and min(shape[-2:]) >= MIN_IMAGE_SIDE else 1


def _iterate_chunk_indices(
    shape: tuple[int, ...], max_depth: int, progress: Progress
) -> Iterator[tuple[int, ...]]:
    """Yield indices on at most `max_depth` leading axes that select chunks of up to `VALUES_PER_CHUNK`."""
    depth = next(
        (axis for axis in range(max_depth) if math.prod(shape[axis:]) <= VALUES_PER_CHUNK), max_depth
    )
    for chunk_number, index in enumerate(np.ndindex(shape[:depth])):
        progress(chunk_number / math.prod(shape[:depth]))
        yield index


def _take_axis_labels(label_arrays: dict[str, np.ndarray], length: int, axis: int) -> Factor:
    """Remove the first of `label_arrays` with `length` distinct entries, and return it as a factor.

    If there is none, the labels are numbers from 1 and the name depends on `axis`.
    """
    for name, entries in label_arrays.items():
        strings = np.strings.decode(entries, errors="replace") if entries.dtype.kind == "S" else entries
        labels = tuple(unicodedata.normalize("NFC", str(string)) for string in strings)
        if len(set(labels)) == len(labels) == length:
            del label_arrays[name]
            return Factor(name, labels)
    name = ("style", "content")[axis] if axis < 2 else f"factor{axis + 1}"
    return Factor(name, tuple(str(index + 1) for index in range(length)))


def _is_last_axis_channels(axes: list[Factor], source: GridSource) -> bool:
    """Return whether the axis before H and W holds channels: it is neither labelled nor requested."""
    axis_count = len(axes)
    last_axis = axes[-1]
    requested = {name.strip().casefold() for name in source.factors}
    is_factor = (
        last_axis.name != f"factor{axis_count}"
        or len(source.factors) >= axis_count
        or requested & {last_axis.name, str(axis_count)}
    )
    return axis_count > 2 and len(last_axis.labels) in (1, 3) and not is_factor


def _read_rows(array_file: ArrayFile, cells: np.ndarray, progress: Progress) -> np.ndarray:
    """Return the observations [N, K] of `cells` [N, F], as float64 unless the result is very large."""
    row_length = array_file.get_values().shape[-1]
    dtype = np.float32 if len(cells) * row_length > 2 * VALUES_PER_CHUNK else float
    rows = np.empty((len(cells), row_length), dtype)
    rows_per_chunk = max(VALUES_PER_CHUNK // row_length, 1)
    for start in range(0, len(cells), rows_per_chunk):
        progress(start / len(cells))
        chunk = slice(start, start + rows_per_chunk)
        rows[chunk] = array_file.get_values()[tuple(cells[chunk].T)]
    return rows


def _create_image_set(
    array_file: ArrayFile, cells: np.ndarray, value_range: ValueRange, is_channels_first: bool
) -> LazyImageSet:
    def read_image(index: int, min_side: int) -> np.ndarray:
        stored = np.asarray(array_file.get_values())[tuple(cells[index])]
        if is_channels_first:
            stored = np.moveaxis(stored, 0, -1)
        stride = max(min(stored.shape[:2]) // (32 * min_side), 1) if min_side else 1
        values = stored[::stride, ::stride].astype(np.float32, order="C", copy=False)
        pixels = scale_to_grey_levels(values, value_range)
        if pixels.shape[2:] == (4,):  # Composite RGBA on white.
            return np.asarray(255 + (pixels[..., :3] - 255) * pixels[..., 3:] / 255)
        return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels

    names = ["/".join(map(str, cell)) for cell in (cells + 1).tolist()]
    return LazyImageSet(names, read_image(0, 0).shape, read_image)
