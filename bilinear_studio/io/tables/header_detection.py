"""Detecting the rows around a table's data: titles, header and units above; totals and comments below."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from bilinear_studio.io.tables.cells import NumberedRow
from bilinear_studio.io.tables.numbers import is_missing, is_mostly_numeric, is_number

SUMMARY_PATTERN = re.compile(
    r"((grand|overall) )?(totals?|sum|mean|average|avg|median|sd|std|st\.? ?dev)[.:]?", re.IGNORECASE
)
PROSE_PATTERN = re.compile(r"^[#*`]|: |(\S+ ){4}")
MAX_FOOTER_ROWS = 8
MIN_EVIDENCE_COUNT = 8
"""The number of rows or columns that must agree before numbers are taken for column names."""


def split_header(rows: list[NumberedRow]) -> tuple[list[str], list[NumberedRow], list[int]]:
    """Return the column names (empty strings without a header), the data rows, and the line of any units."""
    if not rows:
        return [], [], []
    start = _count_title_rows(rows)
    header = rows[start][1]
    data_rows = rows[start + 1 :]
    typical_width = Counter(count_used_columns(cells) for _, cells in data_rows or rows).most_common(1)[0][0]
    if len(header) == typical_width - 1:  # R writes no name for its column of row names.
        header = ["", *header]
    width = max(typical_width, count_used_columns(header))
    header = pad_row(header, width)
    columns = [
        list(column) for column in zip(*(pad_row(cells, width) for _, cells in data_rows), strict=True)
    ]
    if not _is_header(header, columns):
        return [""] * width, rows[start:], []
    unit_lines = []
    if columns and _has_second_header(columns):
        (line, second_header), *data_rows = data_rows
        if len({*second_header} - {""}) > len({*header} - {""}):  # The first row only groups the columns.
            header = [
                name or group for name, group in zip(pad_row(second_header, width), header, strict=True)
            ]
        else:
            unit_lines.append(line)
    return [" ".join(name.split()) for name in header], data_rows, unit_lines


def count_footer_rows(cells: np.ndarray, is_numeric: Callable[[int], bool]) -> int:
    """Return how many of the last rows of `cells` [N, C] are totals or comments.

    `is_numeric` returns whether the column at an index is mostly numbers.
    """
    count = 0
    while count < min(MAX_FOOTER_ROWS, len(cells) - 1):
        earlier_rows = cells[: -1 - count]
        row = cells[-1 - count].tolist()
        text_columns = _find_text_columns(row)
        if len(text_columns) != 1 or any(map(is_number, row[: text_columns[0]])):
            break
        column = text_columns[0]
        text = row[column]
        is_total = SUMMARY_PATTERN.fullmatch(text) and not (earlier_rows[:, column] == text).any()
        is_data = _is_mistyped_number(text) if is_numeric(column) else not PROSE_PATTERN.search(text)
        is_comment = _count_filled_cells(row) == 1 < len(row) and not is_data
        if not (is_total or is_comment):
            break
        count += 1
    return count


def count_used_columns(cells: list[str]) -> int:
    """Return the number of cells up to the last one that is not blank."""
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def pad_row(cells: list[str], width: int) -> list[str]:
    """Return `cells` padded or truncated to `width`."""
    return (cells + [""] * width)[:width]


def _count_title_rows(rows: list[NumberedRow]) -> int:
    filled_counts = [_count_filled_cells(cells) for _, cells in rows]
    typical_count = max(Counter(filled_counts).items(), key=lambda item: item[::-1])[0]
    min_count = max(min(typical_count, 2), 0.7 * typical_count)
    start = next(index for index, count in enumerate(filled_counts) if count >= min_count)
    while start + 2 < len(rows) and _is_comment_row(rows[start][1], rows[start + 1][1]):
        start += 1
    return start


def _count_filled_cells(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _find_text_columns(cells: list[str]) -> list[int]:
    return [index for index, cell in enumerate(cells) if not is_number(cell) and not is_missing(cell)]


def _is_mistyped_number(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and len(cell.split()) <= 2


def _is_comment_row(cells: list[str], next_cells: list[str]) -> bool:
    """Return whether `cells` is a title or a comment that has many cells, and `next_cells` is the header."""
    if any(map(is_number, next_cells)):
        return False
    return cells[0].startswith("#") or _count_filled_cells(cells) < _count_filled_cells(next_cells) - 1


def _is_header(row: list[str], columns: list[list[str]]) -> bool:
    """Return whether `row` names the `columns` below it."""
    if not columns:
        return not any(map(is_number, row))
    numeric_mask = [is_mostly_numeric(column) for column in columns]
    text_columns = _find_text_columns(row)
    if not any(numeric_mask) or sum(numeric_mask[index] for index in text_columns) > sum(numeric_mask) / 2:
        return True
    # Numbers can be names too: 0, 1, 2 above non-integers, as pandas writes them.
    number_columns = [index for index, cell in enumerate(row) if is_number(cell)]
    numbers = [row[index] for index in number_columns]
    if len(numbers) > 1 and numbers == list(map(str, range(len(numbers)))):
        values = [cell for index in number_columns for cell in columns[index]]
        if len(columns[0]) >= MIN_EVIDENCE_COUNT and not any(cell.lstrip("-").isdecimal() for cell in values):
            return True
    # Or they are a scale, such as wavelengths, if the row's text never recurs as a label.
    is_scale = len(numbers) >= MIN_EVIDENCE_COUNT or all(map(str.isdecimal, numbers))
    return (
        is_scale and len(text_columns) > 1 and all(row[index] not in columns[index] for index in text_columns)
    )


def _has_second_header(columns: list[list[str]]) -> bool:
    """Return whether the first row has units or names above the numbers, and no label of the data."""
    numeric_mask = [is_mostly_numeric(column[1:]) for column in columns]
    first_cells = [column[0] for column, is_numeric in zip(columns, numeric_mask, strict=True) if is_numeric]
    label_columns = [
        column for column, is_numeric in zip(columns, numeric_mask, strict=True) if not is_numeric
    ]
    if any(map(is_number, first_cells)) or any(
        column[0] and column[0] in column[1:] for column in label_columns
    ):
        return False
    names = [cell for cell in first_cells if not is_missing(cell) or cell.startswith("-")]
    return bool(names) and not any(re.search(r"(?<![^\W\d_])\d", name) for name in names)
