"""Reading a table from any supported format, and writing CSV that is safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.overwrite import write_output
from bilinear_studio.io.suffixes import TABLE_OUTPUT_DELIMITERS
from bilinear_studio.io.tables.cells import (
    SAMPLE_ROW_COUNT,
    NumberedRow,
    check_table_size,
    parse_delimited_text,
)
from bilinear_studio.io.tables.header_detection import (
    count_footer_rows,
    count_used_columns,
    pad_row,
    split_header,
)
from bilinear_studio.io.tables.numbers import (
    detect_decimal_mark,
    find_unambiguous_decimal_mark,
    is_mostly_numeric,
    parse_number,
)

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
FORMULA_PATTERN = re.compile(r"\s*[=+\-@]|[\t\r]")
PLAIN_NUMBER_PATTERN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
MAX_SAMPLED_COLUMNS = 100
CELLS_PER_CHUNK = 50_000
"""NumPy holds the GIL during string operations, so they run on small chunks."""


@dataclass(frozen=True, eq=False)
class Table:
    """Text cells under a header.

    Attributes:
        path: The file that was read.
        header: C unique names. Unnamed columns are "column 1" and so on.
        cells: [N, C] strings, without surrounding whitespace.
        lines: [N], each row's line number in the file.
        delimiter: The detected delimiter, or "" for a workbook.
        notes: Sentences for the user, about the selected sheet and the skipped lines.
    """

    path: Path
    header: tuple[str, ...]
    cells: np.ndarray
    lines: np.ndarray
    delimiter: str
    notes: tuple[str, ...] = ()

    @property
    def is_unnamed(self) -> bool:
        """Whether the file has no header."""
        return self.header == _create_unique_names([""] * len(self.header))

    def labels(self, column: int) -> list[str]:
        """Return a column as text.

        Args:
            column: An index into `header`.

        Returns:
            Its N cells.
        """
        labels: list[str] = self.cells[:, column].tolist()
        return labels

    def is_numeric(self, column: int) -> bool:
        """Test whether a column is numeric, so that a typo in it is an error and not a label.

        Args:
            column: An index into `header`.

        Returns:
            Whether most of its sampled cells are numbers.
        """
        return is_mostly_numeric(self._sampled_cells[:, column].tolist())

    def numbers(self, columns: Sequence[int], progress: Progress = ignore_progress) -> np.ndarray:
        """Parse columns as numbers.

        Args:
            columns: Indices into `header`.
            progress: Called with the completed fraction, from 0 to 1.

        Returns:
            The values [N, len(columns)], with NaN where they are missing.

        Raises:
            InputError: If a cell is not a number, or its decimal mark is ambiguous.
        """
        for index, column in enumerate(columns):
            progress(index / len(columns))
            if column not in self._parsed_columns:
                self._parsed_columns[column] = self._parse_column(column)
        return np.column_stack([self._parsed_columns[column] for column in columns])

    @cached_property
    def _parsed_columns(self) -> dict[int, np.ndarray]:
        return {}

    @cached_property
    def _sampled_cells(self) -> np.ndarray:
        return self.cells[:: max(1, len(self.cells) // SAMPLE_ROW_COUNT)]

    @cached_property
    def _comma_mask(self) -> np.ndarray:
        """[C], whether any sampled cell of a column contains a comma."""
        return np.strings.find(self._sampled_cells, ",").max(axis=0) >= 0

    @cached_property
    def _default_decimal_mark(self) -> str | None:
        """The decimal mark for columns that do not show their own; None if other columns disagree."""
        columns = range(len(self.header))[:MAX_SAMPLED_COLUMNS]
        if self._comma_mask.any() and {".", ","} <= set(map(self._find_decimal_mark, columns)):
            return None
        cells = self._sampled_cells[:, :MAX_SAMPLED_COLUMNS].ravel().tolist()
        return detect_decimal_mark(cells, self.delimiter)

    def _find_decimal_mark(self, column: int) -> str | None:
        return find_unambiguous_decimal_mark(self._sampled_cells[:, column].tolist())

    def _parse_column(self, column: int) -> np.ndarray:
        decimal_mark = self._default_decimal_mark
        # Columns that were pasted from different programs may have different marks.
        if decimal_mark != "." or self._comma_mask[column]:
            decimal_mark = self._find_decimal_mark(column) or decimal_mark
        starts = range(0, len(self.cells), CELLS_PER_CHUNK)
        return np.concatenate([self._parse_chunk(column, start, decimal_mark) for start in starts])

    def _parse_chunk(self, column: int, start: int, decimal_mark: str | None) -> np.ndarray:
        cells = self.cells[start : start + CELLS_PER_CHUNK, column]
        if decimal_mark and (values := _parse_plain_numbers(cells, decimal_mark)) is not None:
            return values
        rows = enumerate(cells.tolist(), start)
        return np.array([self._parse_cell(cell, decimal_mark, row, column) for row, cell in rows])

    def _parse_cell(self, cell: str, decimal_mark: str | None, row: int, column: int) -> float:
        try:
            return parse_number(cell, decimal_mark)
        except ValueError as error:
            text = " ".join(cell.split())[:40]
            raise InputError(
                f"{self.path}, line {self.lines[row]}: “{text}” in {self.header[column]} {error}."
            ) from None


def _parse_plain_numbers(cells: np.ndarray, decimal_mark: str) -> np.ndarray | None:
    """The vectorized parser. It returns None if some cell needs `parse_number`."""
    # NumPy parses 1_2 as 12, and with decimal commas a period may be a thousands separator.
    unsafe_characters = "_." if decimal_mark == "," else "_"
    if any(np.strings.find(cells, character).max() >= 0 for character in unsafe_characters):
        return None
    normalized = np.strings.replace(cells, ",", ".") if decimal_mark == "," else cells.copy()
    normalized[(cells == "") | (cells == "NA")] = "nan"
    try:
        values = normalized.astype(float)
    except ValueError:  # Another missing-value token, a thousands separator or a typo.
        return None
    return None if np.isinf(values).any() else values


def read_table(path: Path, progress: Progress = ignore_progress) -> Table:
    """Read delimited text or a workbook, with or without a header. Titles, units and totals are skipped."""
    rows, delimiter, notes = _read_rows(path, progress)
    first_rows = [(line, [cell.strip() for cell in cells]) for line, cells in islice(rows, SAMPLE_ROW_COUNT)]
    names, data_rows, unit_lines = split_header(first_rows)
    if not data_rows:
        raise InputError(f"{path} has no rows of data.")
    cells, lines = _concatenate_chunks(list(_iterate_chunks(path, chain(data_rows, rows), names)))
    if not len(cells):
        raise InputError(f"{path} has no rows of data.")
    footer_row_count = count_footer_rows(
        cells, lambda column: is_mostly_numeric(cells[:SAMPLE_ROW_COUNT, column].tolist())
    )
    end = len(cells) - footer_row_count
    if skipped_lines := [*unit_lines, *lines[end:]]:
        notes += (f"Passed over as units, totals or remarks: line {', '.join(map(str, skipped_lines))}.",)
    return Table(
        path=path,
        header=_create_unique_names([_unescape_formula(name) for name in names]),
        cells=cells[:end],
        lines=lines[:end],
        delimiter=delimiter,
        notes=notes,
    )


def _read_rows(path: Path, progress: Progress) -> tuple[Iterator[NumberedRow], str, tuple[str, ...]]:
    """Return the rows that are not blank, the delimiter ("" for a workbook), and notes for the user."""
    check_table_size(path, path.stat().st_size)
    content = path.read_bytes()
    if content.startswith(WORKBOOK_SIGNATURES):
        from bilinear_studio.io.tables.workbooks import read_sheet

        rows, notes = read_sheet(path)
        delimiter = ""
    else:
        rows, delimiter, notes = parse_delimited_text(path, content, progress)
    return (row for row in rows if any(map(str.strip, row[1]))), delimiter, notes


def _iterate_chunks(
    path: Path, rows: Iterator[NumberedRow], names: list[str]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the cells [n, C] and the line numbers [n] of successive chunks of `rows`."""
    width = len(names)
    header = np.array(names, np.dtypes.StringDType())
    while True:
        lines: list[int] = []
        flat_cells: list[str] = []
        for line, row in islice(rows, CELLS_PER_CHUNK // width + 1):
            lines.append(line)
            flat_cells += row if len(row) == width else _resize_row(path, line, row, width)
        if not lines:
            return
        cells = np.strings.strip(np.array(flat_cells, np.dtypes.StringDType())).reshape(-1, width)
        for row_index, column in np.argwhere(np.strings.startswith(cells, "'")):
            cells[row_index, column] = _unescape_formula(cells[row_index, column])
        # Concatenated files repeat their header.
        candidate_rows = np.flatnonzero(cells[:, 0] == names[0])
        header_rows = candidate_rows[(cells[candidate_rows] == header).all(axis=1)]
        if len(header_rows):
            cells = np.delete(cells, header_rows, axis=0)
        yield cells, np.delete(lines, header_rows)


def _concatenate_chunks(chunks: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Return all cells and line numbers. `chunks` is emptied, so that the table is not in memory twice."""
    lines = np.concatenate([chunk_lines for _, chunk_lines in chunks])
    cells = np.empty((len(lines), chunks[0][0].shape[1]), np.dtypes.StringDType(), order="F")
    end = len(lines)
    while chunks:
        chunk_cells, _ = chunks.pop()
        cells[end - len(chunk_cells) : end] = chunk_cells
        end -= len(chunk_cells)
    return cells, lines


def _resize_row(path: Path, line: int, cells: list[str], width: int) -> list[str]:
    if (cell_count := count_used_columns(cells)) > width:
        raise InputError(f"{path}, line {line} has {cell_count} cells, but the table has {width} columns.")
    return pad_row(cells, width)


def _create_unique_names(names: list[str]) -> tuple[str, ...]:
    unique_names: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name or f"column {number}"
        while name in unique_names:
            name += f" ({number})"
        unique_names[name] = None
    return tuple(unique_names)


def check_table_path(path: Path, contents: str) -> None:
    """Raise `InputError` unless `path` has a table's suffix. `contents` is a plural noun for the message."""
    if path.suffix.lower() not in TABLE_OUTPUT_DELIMITERS:
        raise InputError(
            f"{path}: {contents} are a table, so the name must end in {' or '.join(TABLE_OUTPUT_DELIMITERS)}."
        )


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV, or TSV for that suffix. None and NaN become empty cells, and formulas are escaped."""
    # A label from a file name may contain surrogates, which UTF-8 cannot encode.
    with (
        write_output(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file, delimiter=TABLE_OUTPUT_DELIMITERS.get(path.suffix.lower(), ","))
        writer.writerow(map(_encode_cell, header))
        writer.writerows(map(_encode_cell, row) for row in rows)


def _encode_cell(value: object) -> object:
    if isinstance(value, str):
        is_formula = FORMULA_PATTERN.match(value) and not PLAIN_NUMBER_PATTERN.fullmatch(value)
        return f"'{value}" if is_formula else value
    return None if isinstance(value, float | np.floating) and math.isnan(value) else value


def _unescape_formula(cell: str) -> str:
    """Remove the apostrophe with which `write_table` escapes text that a spreadsheet would evaluate."""
    return cell[1:] if cell.startswith("'") and FORMULA_PATTERN.match(cell, 1) else cell
