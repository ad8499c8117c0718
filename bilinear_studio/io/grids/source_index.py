"""The labelled observations of a source, before they are averaged into a grid."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bilinear_studio.bilinear.grid import Factor
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.io.grids.source import GridSource, SkippedFile
from bilinear_studio.io.images import InvalidImageError

MAX_GRID_BYTES = 4 * 10**9
MAX_THREAD_COUNT = 8
BUFFERED_IMAGES_PER_THREAD = 8
MIN_THREADED_PIXELS = 128 * 128
"""Decoding smaller images is mostly Python code, so threads would only contend for the GIL."""


@dataclass(frozen=True, eq=False)
class LazyImageSet:
    """N images that are decoded on demand.

    Attributes:
        names: The name of each image.
        shape: Their typical shape, (H, W) or (H, W, 3).
        read_image: Returns grey levels, given an image's index and the minimum side in pixels to which it
            may be downscaled.
    """

    names: Sequence[str]
    shape: tuple[int, ...]
    read_image: Callable[[int, int], np.ndarray]


@dataclass(frozen=True, eq=False)
class FeatureRows:
    """N rows of numbers, `values` [N, K], with a name for each of the K `features`."""

    features: tuple[str, ...]
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class SourceIndex:
    """N labelled observations, in the order of their files or rows.

    Attributes:
        source: The source, with every inferred setting filled in.
        factors: The F factors, starting with style and content.
        label_indices: [N, F], each observation's label index in each factor.
        observations: The images or rows.
        skipped: The files that are not observations.
        notes: Sentences for the user about the result.
        description: The inferred pattern or the selected columns, as text for the user.
    """

    source: GridSource
    factors: tuple[Factor, ...]
    label_indices: np.ndarray
    observations: LazyImageSet | FeatureRows
    skipped: tuple[SkippedFile, ...] = ()
    notes: tuple[str, ...] = ()
    description: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(factor.labels) for factor in self.factors)

    @property
    def cell_count(self) -> int:
        return math.prod(self.shape)


def check_grid_size(path: Path, value_count: int, hint: str = "") -> None:
    """Raise `InputError`, ending in the sentence `hint`, if `value_count` float32 values exceed the limit."""
    byte_count = 4 * value_count
    if byte_count > MAX_GRID_BYTES:
        raise InputError(
            f"{path} makes a grid of {byte_count / 10**9:,.1f} GB, "
            f"over the limit of {MAX_GRID_BYTES // 10**9} GB. {hint}".rstrip()
        )


def map_images[Result](
    function: Callable[[int], Result], count: int, shape: tuple[int, ...], progress: Progress
) -> Iterator[Result | InvalidImageError]:
    """Yield `function(index)`, or the `InvalidImageError` that it raises, for `count` images in order.

    Threads are used if `shape`, the images' typical shape, is large enough to benefit.
    """

    def call_function(index: int) -> Result | InvalidImageError:
        try:
            return function(index)
        except InvalidImageError as error:
            return error.with_traceback(None)

    thread_count = min(os.cpu_count() or 1, MAX_THREAD_COUNT)
    executor = ThreadPoolExecutor(thread_count)
    try:
        if math.prod(shape) > MIN_THREADED_PIXELS:
            buffer_size = BUFFERED_IMAGES_PER_THREAD * thread_count
            results = executor.map(call_function, range(count), buffersize=buffer_size)
        else:
            results = map(call_function, range(count))
        for index, result in enumerate(results):
            progress(index / count)
            yield result
    finally:
        executor.shutdown(cancel_futures=True)  # A cancelled read does not decode the buffered images.
    progress(1)
