"""Tables for surfaces: samples and queries from tables or .npy arrays, and the results of queries.

A result table has the coordinates first, and a `note` column that explains a row without a result.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bilinear_studio.core.errors import InputError, format_name_list
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.grids.columns import COUNTER_COLUMN_PATTERN, select_feature_columns
from bilinear_studio.io.names import find_name_index, normalize_numeric_labels
from bilinear_studio.io.tables.cells import check_table_size
from bilinear_studio.io.tables.table import Table, read_table, write_table
from bilinear_studio.surfaces.learn import needs_scaling

if TYPE_CHECKING:
    from bilinear_studio.surfaces.queries.classes import NearestClass
    from bilinear_studio.surfaces.queries.completion import Completion, Ranges
    from bilinear_studio.surfaces.queries.paths import Route

INCOMPLETE_QUERY_NOTE = "No answer: the query has a missing value."


@dataclass(frozen=True, eq=False)
class LoadedSamples:
    """The result of `read_samples`.

    Attributes:
        points: The complete rows [N, D].
        names: The D feature names.
        labels: The class of each point [N], or None if no label column was requested.
        label_name: The name of the label column, or "".
        table: The whole table.
        notes: Sentences for the user, such as which columns were used.
    """

    points: np.ndarray
    names: tuple[str, ...]
    labels: np.ndarray | None
    label_name: str
    table: Table
    notes: tuple[str, ...]

    @property
    def scaling_advice(self) -> str:
        """A sentence if the features' standard deviations differ enough to need scaling, otherwise ""."""
        if not needs_scaling(self.points):
            return ""
        deviations = np.where(np.ptp(self.points, axis=0) > 0, self.points.std(axis=0), np.nan)
        ratio = np.nanmax(deviations) / np.nanmin(deviations)
        widest_name = self.names[np.nanargmax(deviations)]
        narrowest_name = self.names[np.nanargmin(deviations)]
        return (
            f"{widest_name} spreads {ratio:,.0f} times as far as {narrowest_name}, which will hardly count."
        )


def read_samples(
    path: Path | str,
    features: Sequence[str] = (),
    label: str | None = None,
    progress: Progress = ignore_progress,
) -> LoadedSamples:
    """Read the samples of a surface. Rows with a missing value are left out.

    Args:
        path: A table, or an .npy array [N, D].
        features: The coordinate columns, as names, numbers from 1, or ranges such as "4-13". The default
            is every numeric column that is not a counter or a code.
        label: The name or number of a column of classes.
        progress: Called with the completed fraction, from 0 to 1.

    Returns:
        The points [N, D], with their feature names and any labels.

    Raises:
        InputError: If the file is unreadable, lacks a requested column, or has no complete row.
    """
    table = read_points_table(Path(path), progress)
    label_columns = [find_name_index(label, table.header, table.path)] if label else []
    feature_columns = select_feature_columns(table, features, label_columns)
    points = table.numbers(feature_columns)
    complete_mask = np.isfinite(points).all(axis=1) & (table.cells[:, label_columns] != "").all(axis=1)
    if not complete_mask.any():
        raise InputError(f"{path} has no row with every feature filled in.")
    names = tuple(table.header[column] for column in feature_columns)
    notes = [f"Features: {format_name_list(names)}.", *table.notes]
    used_columns = {*feature_columns, *label_columns}
    if unused_names := [name for column, name in enumerate(table.header) if column not in used_columns]:
        notes[0] += f" Not used: {format_name_list(unused_names)}."
    if not complete_mask.all():
        lines = format_name_list(table.lines[~complete_mask].tolist(), 8)
        notes.append(f"Samples left out for a missing value: line {lines}.")
    labels = None
    label_name = ""
    if label_columns:
        labels = np.array(normalize_numeric_labels(table.cells[complete_mask, label_columns[0]].tolist()))
        label_name = table.header[label_columns[0]]
    return LoadedSamples(
        points=points[complete_mask],
        names=names,
        labels=labels,
        label_name=label_name,
        table=table,
        notes=tuple(notes),
    )


def read_points_table(path: Path, progress: Progress = ignore_progress) -> Table:
    """Read a table, or an .npy array [N, D] as a table without a header."""
    if path.suffix.lower() == ".npz":
        raise InputError(f"{path} may hold several arrays. Save the points alone, with numpy.save.")
    return _read_npy_table(path) if path.suffix.lower() == ".npy" else read_table(path, progress)


def _read_npy_table(path: Path) -> Table:
    # These modules import msgspec, which reading a table does not need.
    from bilinear_studio.io.archives import map_array_file
    from bilinear_studio.io.schema import SchemaError

    check_table_size(path, path.stat().st_size)
    try:
        array: np.ndarray = map_array_file(path)
    except SchemaError as error:
        raise InputError(f"{path} is damaged, or is not an array of numbers.") from error
    if array.ndim != 2 or not array.size or array.dtype.kind not in "fiu":
        raise InputError(f"{path} must hold numbers, a row for each point. Its shape is {array.shape}.")
    check_table_size(path, 4 * array.size)
    # NumPy converts numbers of non-native byte order to the wrong strings.
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return Table(
        path=path,
        header=tuple(f"column {index + 1}" for index in range(array.shape[1])),
        cells=array.astype(np.dtypes.StringDType()),
        lines=np.arange(1, len(array) + 1),
        delimiter=",",
    )


def parse_query_points(
    table: Table, samples: LoadedSamples, *, allow_missing_columns: bool = False
) -> np.ndarray:
    """Return the points [M, D] of `table` in the feature order of `samples`, with NaN for empty cells.

    With `allow_missing_columns`, a feature without a column is NaN too.
    """
    columns = _match_feature_columns(table, samples)
    missing_names = [name for name, column in zip(samples.names, columns, strict=True) if column is None]
    # If there is an unknown numeric column, a missing one is more probably misspelt than omitted.
    if missing_names and (
        not allow_missing_columns
        or len(missing_names) == len(columns)
        or _find_unknown_columns(table, samples, columns)
    ):
        hint = " Add empty columns for those to be found." if allow_missing_columns else ""
        raise InputError(
            f"{table.path} lacks features of {samples.table.path}: {format_name_list(missing_names)}. "
            f"It has {format_name_list(table.header)}.{hint}"
        )
    return _parse_columns(table, columns)


def parse_query_ranges(table: Table, samples: LoadedSamples) -> tuple[np.ndarray, np.ndarray]:
    """Return lower and upper bounds [M, D], NaN if open, from columns x_min and x_max, or x for both."""
    columns_by_name = _index_columns(table)
    exact_columns = _match_feature_columns(table, samples)
    min_columns = [columns_by_name.get(_normalize_column_name(f"{name} min")) for name in samples.names]
    max_columns = [columns_by_name.get(_normalize_column_name(f"{name} max")) for name in samples.names]
    used_columns = [*exact_columns, *min_columns, *max_columns]
    unknown_names = [
        name
        for name in _find_unknown_columns(table, samples, used_columns)
        if _normalize_column_name(name).endswith(("min", "max"))
    ]
    if unknown_names or set(used_columns) == {None}:
        raise InputError(
            f"{table.path} has {format_name_list(unknown_names or table.header)}, but ranges need columns "
            f"such as {samples.names[0]}_min and {samples.names[0]}_max, "
            f"for any of {format_name_list(samples.names)}."
        )
    exact_values = _parse_columns(table, exact_columns)
    lower_bounds = np.where(np.isnan(exact_values), _parse_columns(table, min_columns), exact_values)
    upper_bounds = np.where(np.isnan(exact_values), _parse_columns(table, max_columns), exact_values)
    if len(inverted_bounds := np.argwhere(lower_bounds > upper_bounds)):
        row, column = inverted_bounds[0]
        raise InputError(
            f"{table.path}, line {table.lines[row]}: {samples.names[column]} has a minimum above its maximum."
        )
    return lower_bounds, upper_bounds


def parse_query_paths(
    table: Table, samples: LoadedSamples, path_column: str | None = None
) -> dict[str, np.ndarray]:
    """Return the points [K, D] of each path by its name in `path_column`, or in a column named path."""
    points = parse_query_points(table, samples)
    if (incomplete_mask := np.isnan(points).any(axis=1)).any():
        line = table.lines[incomplete_mask][0]
        raise InputError(f"{table.path}, line {line}: a point of a path needs every feature.")
    if not path_column and "path" in _index_columns(table):
        path_column = "path"
    if path_column:
        path_names = table.labels(find_name_index(path_column, table.header, table.path))
    else:
        path_names = ["1"] * len(points)
    rows_by_path: dict[str, list[int]] = {}
    for row, name in enumerate(path_names):
        rows_by_path.setdefault(name, []).append(row)
    for rows in rows_by_path.values():
        if len(rows) < 2:
            raise InputError(f"{table.path}, line {table.lines[rows[0]]}: a path needs two points or more.")
    return {name: points[rows] for name, rows in rows_by_path.items()}


def parse_query_labels(table: Table, samples: LoadedSamples) -> np.ndarray:
    """Return each query's true class [M], or "" where `table` has none."""
    header = list(map(_normalize_column_name, table.header))
    label_name = _normalize_column_name(samples.label_name)
    if label_name not in header or len(header) == len(samples.names):
        return np.full(len(table.cells), "")
    sample_labels = () if samples.labels is None else np.unique(samples.labels).tolist()
    return np.array(normalize_numeric_labels(table.labels(header.index(label_name)), sample_labels))


def _normalize_column_name(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.casefold())


def _index_columns(table: Table) -> dict[str, int]:
    return {_normalize_column_name(name): column for column, name in enumerate(table.header)}


def _match_feature_columns(table: Table, samples: LoadedSamples) -> list[int | None]:
    """Return the column of each feature in `table`: by name, or by position if either file has no header."""
    sample_table = samples.table
    if not table.is_unnamed and not sample_table.is_unnamed:
        columns_by_name = _index_columns(table)
        return [
            table.header.index(name)
            if name in table.header
            else columns_by_name.get(_normalize_column_name(name))
            for name in samples.names
        ]
    if len(table.header) == len(sample_table.header):
        return [sample_table.header.index(name) for name in samples.names]
    if len(table.header) == len(samples.names):
        return list(range(len(samples.names)))
    raise InputError(
        f"{table.path} has {len(table.header)} columns and {sample_table.path} has "
        f"{len(sample_table.header)}. Give both a header, so that columns can be matched by name."
    )


def _find_unknown_columns(
    table: Table, samples: LoadedSamples, used_columns: Sequence[int | None]
) -> list[str]:
    """Return the names of the unused numeric columns that the samples lack, except counters."""
    sample_columns = _index_columns(samples.table)
    return [
        name
        for column, name in enumerate(table.header)
        if column not in used_columns
        and _normalize_column_name(name) not in sample_columns
        and table.is_numeric(column)
        and not COUNTER_COLUMN_PATTERN.fullmatch(name)
    ]


def _parse_columns(table: Table, columns: Sequence[int | None]) -> np.ndarray:
    """Return the values [M, len(columns)], with NaN for a column that is None."""
    missing_values = np.full((len(table.cells), 1), np.nan)
    return np.hstack([missing_values if column is None else table.numbers([column]) for column in columns])


def write_nearest_points(path: Path, names: Sequence[str], points: np.ndarray, distances: np.ndarray) -> None:
    """Write a row for each query: its nearest point [M, D] and distance [M], NaN if it was incomplete."""
    rows = (
        [*row, INCOMPLETE_QUERY_NOTE if np.isnan(row[-1]) else ""]
        for row in np.c_[points, distances].tolist()
    )
    _write_results(path, names, ["distance", "note"], rows)


def write_classes(path: Path, names: Sequence[str], result: NearestClass, complete_mask: np.ndarray) -> None:
    """Write a row for each query. `result` covers those in `complete_mask` [M].

    The margin is the distance to the second-nearest class minus that to the nearest.
    """
    nearest, second_nearest = np.sort(result.distances, axis=1)[:, :2].T
    results = zip(result.points.tolist(), result.predicted, nearest, second_nearest - nearest, strict=True)
    complete_rows = ([*point, label, distance, margin, ""] for point, label, distance, margin in results)
    incomplete_row = [*[None] * (len(names) + 3), INCOMPLETE_QUERY_NOTE]
    rows = (next(complete_rows) if is_complete else incomplete_row for is_complete in complete_mask)
    _write_results(path, names, ["predicted", "distance", "margin", "note"], rows)


def write_completions(path: Path, names: Sequence[str], results: Sequence[Completion]) -> None:
    """Write a row for each completed point, with its query and branch numbers, from 1."""

    def iterate_rows() -> Iterator[list[object]]:
        for query_number, result in enumerate(results, 1):
            note = f"One of many: the answer has dimension {result.free}." if result.free else ""
            yield from _build_rows(result.points, query_number, result.branches + 1, result.problem or note)

    _write_results(path, names, ["query", "branch", "note"], iterate_rows())


def write_ranges(path: Path, names: Sequence[str], results: Sequence[Ranges]) -> None:
    """Write a row of bounds for each branch of each query's result."""

    def iterate_rows() -> Iterator[list[object]]:
        for query_number, result in enumerate(results, 1):
            bounds = np.dstack([result.lows, result.highs]).reshape(-1, 2 * len(names))
            yield from _build_rows(bounds, query_number, np.arange(len(bounds)) + 1, result.problem)

    bound_names = [f"{name}_{bound}" for name in names for bound in ("min", "max")]
    _write_results(path, bound_names, ["query", "branch", "note"], iterate_rows())


def write_paths(path: Path, names: Sequence[str], results: Mapping[str, Route], first_step: int = 0) -> None:
    """Write a row for each step of each named path, and a row with a note where a path ends early."""

    def iterate_rows() -> Iterator[list[object]]:
        for name, route in results.items():
            if len(route.points):
                yield from _build_rows(route.points, name, np.arange(len(route.points)) + first_step, "")
            if route.problem:
                yield from _build_rows(route.points[:0], name, np.arange(0), route.problem)

    _write_results(path, names, ["path", "step", "note"], iterate_rows())


def _build_rows(
    points: np.ndarray, query_id: int | str, numbers: np.ndarray, note: str
) -> list[list[object]]:
    """Return a row for each of `points` [K, D] with its entry of `numbers` [K], or an empty row if K is 0."""
    if not len(points):
        return [[*[None] * points.shape[1], query_id, None, note]]
    return [
        [*point, query_id, number, note]
        for point, number in zip(points.tolist(), numbers.tolist(), strict=True)
    ]


def _write_results(
    path: Path, feature_names: Sequence[str], result_names: list[str], rows: Iterable[Iterable[object]]
) -> None:
    used_names = {name.casefold() for name in feature_names}
    unique_names = [f"{name} (answer)" if name in used_names else name for name in result_names]
    write_table(path, [*feature_names, *unique_names], rows)
