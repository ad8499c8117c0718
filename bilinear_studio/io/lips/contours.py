"""Reading lip contours from tables with a row for each frame, and those of the demo video."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.resources import get_resource_path
from bilinear_studio.io.tables.table import Table, read_table
from bilinear_studio.lips.contours import POINT_COUNT, RIGHT_CORNER

COORDINATE_COLUMNS = [f"{axis}{point}" for point in range(POINT_COUNT) for axis in "xy"]
INNER_COORDINATE_COLUMNS = [f"inner_{name}" for name in COORDINATE_COLUMNS]
_MAX_COORDINATE = 10**5  # In pixels.
_DEMO_UNITS_PER_PIXEL = 20


def read_contours(path: Path | str) -> dict[int, np.ndarray]:
    """Read the outer lip contours of a table, such as one from `write_track`.

    Args:
        path: A table with the columns `frame` and `x0` to `y39`.

    Returns:
        The contour of each frame that has one, in stored pixels, shape [40, 2], by frame index.

    Raises:
        InputError: A column is missing, or a row has an invalid frame index or contour.
    """
    return _parse_contours(read_table(Path(path)))


def read_labels(path: Path | str) -> dict[int, np.ndarray]:
    """As `read_contours`, with the inner contour after the outer, [80, 2], in each frame that has both."""
    table = read_table(Path(path))
    contours = _parse_contours(table)
    column_names = ["frame", *INNER_COORDINATE_COLUMNS]
    if not set(column_names) <= {name.casefold() for name in table.header}:
        return contours
    for row in _select_columns(table, column_names):
        if np.isfinite(row).all() and row[0] in contours:
            frame = int(row[0])
            outer = contours[frame][:POINT_COUNT]
            inner = row[1:].reshape(POINT_COUNT, 2)
            if np.abs(inner - outer).max() > np.ptp(outer, axis=0).max():
                raise InputError(f"{path}: frame {frame}'s inner contour is outside the mouth.")
            contours[frame] = np.vstack([outer, inner])
    return contours


def load_demo_contours() -> tuple[np.ndarray, np.ndarray]:
    """Return model-labelled contours: the demo's [T, 40, 2], and [N, 40, 2] from its talker's other clip."""
    with np.load(get_resource_path("demos/lip-contours.npz")) as arrays:
        return arrays["demo"] / _DEMO_UNITS_PER_PIXEL, arrays["other"] / _DEMO_UNITS_PER_PIXEL


def _select_columns(table: Table, column_names: Sequence[str]) -> np.ndarray:
    """Return the values [N, len(column_names)] of the named columns, ignoring the header's case."""
    header = [name.casefold() for name in table.header]
    # `read_table` appends a number to each duplicate name.
    counts = Counter(re.sub(r" \(\d+\)$", "", name) for name in header)
    for name in column_names:
        if name not in header:
            raise InputError(f"{table.path} is not a contour file: it has no column {name}.")
        if counts[name] > 1:
            raise InputError(f"{table.path} has two columns called {name}.")
    return table.numbers([header.index(name) for name in column_names])


def _parse_contours(table: Table) -> dict[int, np.ndarray]:
    contours = {}
    for line, row in zip(table.lines, _select_columns(table, ["frame", *COORDINATE_COLUMNS]), strict=True):
        frame = row[0]
        contour = row[1:].reshape(POINT_COUNT, 2)
        if np.isnan(contour).all():
            continue
        if not frame.is_integer() or frame < 0:
            cause = f"the frame must be a whole number, counted from 0, not {frame:g}"
        elif frame in contours:
            cause = f"frame {frame:.0f} already has a contour"
        elif np.isnan(contour).any():
            cause = "some of the contour's points are missing"
        elif np.abs(contour).max() > _MAX_COORDINATE:
            cause = f"a coordinate is over {_MAX_COORDINATE:,}. A spreadsheet may have lost its decimal point"
        elif np.hypot(*(contour[RIGHT_CORNER] - contour[0])) < 1:
            cause = "the mouth is under a pixel wide. Coordinates must be in pixels"
        else:
            contours[int(frame)] = contour
            continue
        raise InputError(f"{table.path}, line {line}: {cause}.")
    return contours
