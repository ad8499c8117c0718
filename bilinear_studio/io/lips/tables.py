"""Writing lip tables: a row for each frame, a row for each interval, and a talker × label grid."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.lips.contours import COORDINATE_COLUMNS, INNER_COORDINATE_COLUMNS
from bilinear_studio.io.lips.records import ClipLabels, ClipRecord, Record, read_record, write_recorded_table
from bilinear_studio.io.overwrite import write_output
from bilinear_studio.io.tables.table import FORMULA_PATTERN, PLAIN_NUMBER_PATTERN, write_table
from bilinear_studio.lips.measures import FLAG_NAMES

_LABEL_COLUMNS = ("talker", "session", "clip")

type IntervalRow = Mapping[str, str | float]


class FrameRows(NamedTuple):
    """N consecutive rows of a frame table. NaN is written as an empty cell.

    Attributes:
        frames: Frame indices [N], NaN between frames.
        times: Seconds [N].
        sources: The `source` column [N].
        confidence: Shape [N].
        measures: One array [N] for each of the table's `measure_names`.
        patches: The nearest patch of the lip surface [N].
        surface_coordinates: Coordinates in that patch [N, d].
        outer: Outer contours [N, 40, 2].
        inner: Inner contours [N, 40, 2].
    """

    frames: np.ndarray
    times: np.ndarray
    sources: np.ndarray
    confidence: np.ndarray
    measures: Sequence[np.ndarray]
    patches: np.ndarray
    surface_coordinates: np.ndarray
    outer: np.ndarray
    inner: np.ndarray


def write_frame_table(
    path: Path,
    blocks: Iterable[FrameRows],
    record: ClipRecord,
    *,
    measure_names: Iterable[str],
    surface_dimension: int,
    inputs: Sequence[Path] = (),
) -> None:
    """Write `blocks` as CSV, with the labels of `record` in each row and `record` beside the table."""
    formats = {"frame": "%.0f", "time": "%.6f", "source": "%s", "confidence": "%.3f"}
    formats |= {name: "%.0f" if name in FLAG_NAMES else "%.2f" for name in measure_names}
    formats |= {"head_scale": "%.4f", "patch": "%.0f"}
    surface_columns = [f"surface{axis + 1}" for axis in range(surface_dimension)]
    formats |= dict.fromkeys([*surface_columns, *COORDINATE_COLUMNS, *INNER_COORDINATE_COLUMNS], "%.2f")
    row_format = ",".join(formats.values())
    label_cells = _format_label_cells(label or "" for label in (record.talker, record.session, record.clip))
    with (
        write_recorded_table(path, record, inputs) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.write(",".join([*formats, *_LABEL_COLUMNS]) + "\n")
        for block in blocks:
            numbers = np.column_stack(
                [
                    block.confidence,
                    *block.measures,
                    block.patches,
                    block.surface_coordinates,
                    block.outer.reshape(len(block.outer), -1),
                    block.inner.reshape(len(block.inner), -1),
                ]
            )
            rows = zip(block.frames, block.times, block.sources, numbers.tolist(), strict=True)
            for frame, time, source, values in rows:
                file.write((row_format % (frame, time, source, *values)).replace("nan", "") + label_cells)


def relabel_frame_table(path: Path, labels: ClipLabels) -> None:
    """Replace the talker, session and clip in the unedited frame table at `path`, and in its record."""
    record = read_record(path)
    if not isinstance(record, ClipRecord) or record.talker is None:
        return
    label_cells = _format_label_cells(labels)
    with (
        write_recorded_table(path, record.replace_labels(labels)) as temporary_path,
        path.open(encoding="utf-8", newline="") as source,
        temporary_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        file.write(source.readline())
        file.writelines(",".join(row[: -len(labels)]) + label_cells for row in csv.reader(source))


def _format_label_cells(labels: Iterable[str]) -> str:
    """Return the end of a CSV line, from the comma before `labels`. No label becomes a formula."""
    cells = [
        f"'{label}" if FORMULA_PATTERN.match(label) and not PLAIN_NUMBER_PATTERN.fullmatch(label) else label
        for label in labels
    ]
    text = io.StringIO()
    csv.writer(text).writerow(["", *cells])
    return text.getvalue().removesuffix("\r\n") + "\n"


def write_interval_table(
    path: Path, rows: Sequence[IntervalRow], record: Record, inputs: Sequence[Path]
) -> None:
    """Write `rows`, and `record` beside them. A row's cell is empty in each column that the row lacks."""
    if not rows:
        raise InputError("The tiers have no labelled interval to export.")
    # `session` goes last, so that the other columns keep their positions.
    header = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: name == "session")
    cells = ([_round_cell(row.get(name, "")) for name in header] for row in rows)
    with write_recorded_table(path, record, inputs) as temporary_path:
        write_table(temporary_path, header, cells)


def _round_cell(value: str | float) -> str | float:
    return value if isinstance(value, str) else round(value, 6)


def write_shape_table(path: Path, shapes: Iterable[tuple[str, str, np.ndarray]]) -> GridSource:
    """Write a row for each (talker, label, normalized lip shape), and return the table's grid source."""
    rows = [[talker, label, *shape.ravel().round(5).tolist()] for talker, label, shape in shapes]
    with write_output(path) as temporary_path:
        write_table(temporary_path, ["talker", "label", *COORDINATE_COLUMNS], rows)
    return GridSource(path, factors=("talker", "label"), features=tuple(COORDINATE_COLUMNS))
