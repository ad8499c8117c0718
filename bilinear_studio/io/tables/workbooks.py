"""Reading a spreadsheet's rows as the text that a CSV file would contain."""

import datetime
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, ParseError, iterparse

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.tables.cells import (
    MAX_TABLE_BYTES,
    SAMPLE_ROW_COUNT,
    NumberedRow,
    check_table_size,
    normalize_text,
)
from bilinear_studio.io.tables.numbers import find_unambiguous_decimal_mark

BYTES_PER_CELL = 32  # Calamine allocates this for every cell of the bounding box, filled or not.
DIMENSION_PATTERN = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
FILLED_CELL_PATTERN = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)><(?!/)')
ODS_CONTENT_MEMBER = "content.xml"
ODS_TABLE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_VALUE_TYPE_ATTRIBUTE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
WORKBOOK_MEMBER_PREFIXES = ("xl/", ODS_CONTENT_MEMBER)

type CellValue = (
    int | float | str | bool | datetime.time | datetime.date | datetime.datetime | datetime.timedelta
)
type MergedRange = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last (row, column) of merged cells, from 0."""
type MergedRangesBySheet = dict[str, list[MergedRange]]


def read_sheet(path: Path) -> tuple[Iterator[NumberedRow], tuple[str, ...]]:
    """Return the rows of the visible sheet with the most filled cells, and a note if there are others."""
    try:
        ods_merged_ranges = _inspect_archive(path) if zipfile.is_zipfile(path) else None
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            name, rows, other_names = _read_largest_sheet(workbook, ods_merged_ranges)
    except PasswordError as error:
        raise InputError(f"{path} is locked. Save a copy without the password.") from error
    except BaseException as error:
        if _is_corruption_error(error):
            raise InputError(f"{path} is damaged, or is not a spreadsheet.") from error
        raise
    sheet_note = f"Sheet “{name}” is read, as the fullest. Not read: {', '.join(other_names)}."
    # Numeric cells are formatted with the decimal mark of numbers stored as text, so that one mark fits both.
    text_cells = [cell for row in rows[:SAMPLE_ROW_COUNT] for cell in row if isinstance(cell, str)]
    decimal_mark = find_unambiguous_decimal_mark(text_cells) or "."
    text_rows = ([_format_cell(cell, decimal_mark) for cell in row] for row in rows)
    return enumerate(text_rows, 1), (sheet_note,) if other_names else ()


def _is_corruption_error(error: BaseException) -> bool:
    # A Rust panic in calamine is not an Exception, and its class cannot be imported.
    return (
        isinstance(error, CalamineError | zipfile.BadZipFile | zlib.error | EOFError | ParseError)
        or type(error) is NotImplementedError
        or type(error).__name__ == "PanicException"
    )


def _read_largest_sheet(
    workbook: CalamineWorkbook, ods_merged_ranges: MergedRangesBySheet | None
) -> tuple[str, list[list[CellValue]], list[str]]:
    """Return the name and rows of the sheet with most values, and the other non-empty sheets' names."""
    worksheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible_sheets = [sheet for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    best_name = ""
    best_rows: list[list[CellValue]] = []
    max_filled_count = 0
    names = []
    for metadata in visible_sheets or worksheets:
        name = metadata.name
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=ods_merged_ranges is None)
        rows = sheet.to_python(skip_empty_area=False) if sheet.start else []
        filled_count = sum(len(row) - row.count("") for row in rows)
        if filled_count:
            names.append(name)
        if filled_count > max_filled_count:
            best_name = name
            best_rows = rows
            max_filled_count = filled_count
            merged_ranges = sheet.merged_cell_ranges if ods_merged_ranges is None else ods_merged_ranges[name]
            _fill_merged_cells(rows, merged_ranges or [])
    return best_name, best_rows, [name for name in names if name != best_name]


def _fill_merged_cells(rows: list[list[CellValue]], merged_ranges: list[MergedRange]) -> None:
    """Copy a label that is merged down one column to each of its rows."""
    for (top, left), (bottom, right) in merged_ranges:
        if left == right < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _format_cell(cell: CellValue, decimal_mark: str) -> str:
    text = str(cell)
    if isinstance(cell, float):
        return text.removesuffix(".0").replace(".", decimal_mark)
    return text if text.isascii() else normalize_text(text)


def _inspect_archive(path: Path) -> MergedRangesBySheet | None:
    """Check that a zipped workbook is within the size limit, and return its merged ranges if it is ODS.

    One stray cell far from the others would make calamine abort the process for lack of memory.
    """
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        is_workbook = any(member.filename.startswith(WORKBOOK_MEMBER_PREFIXES) for member in members)
        is_encrypted = any(member.flag_bits & 1 for member in members)
        if not is_workbook or is_encrypted:
            raise InputError(f"{path} is an archive, not a spreadsheet. Unpack it, and open what it holds.")
        check_table_size(path, sum(member.file_size for member in members))
        for member in members:
            if member.filename.startswith("xl/worksheets/") and member.filename.endswith(".xml"):
                with archive.open(member) as sheet:
                    _check_xlsx_extent(path, sheet)
        if ODS_CONTENT_MEMBER not in archive.namelist():
            return None
        with archive.open(ODS_CONTENT_MEMBER) as content:
            merged_ranges, column_count, row_count = _scan_ods_content(content)
    if not _is_within_limit(column_count, row_count):
        raise _create_extent_error(path, str(column_count), row_count)
    return merged_ranges


def _check_xlsx_extent(path: Path, sheet: IO[bytes]) -> None:
    buffer = sheet.read(4096)
    dimension = DIMENSION_PATTERN.search(buffer)
    if dimension and _is_within_limit(_parse_column_letters(dimension[1]), int(dimension[2])):
        return
    # The declared dimension may be absent, or may include cells that are only formatted.
    max_column = b"A"
    max_row = 1
    while buffer:
        if references := FILLED_CELL_PATTERN.findall(buffer):
            columns, rows = zip(*references, strict=True)
            max_column = max({max_column, *columns}, key=_parse_column_letters)
            max_row = max(max_row, *map(int, set(rows)))
        if not _is_within_limit(_parse_column_letters(max_column), max_row):
            raise _create_extent_error(path, max_column.decode(), max_row)
        chunk = sheet.read(2**20)
        buffer = buffer[-200:] + chunk if chunk else b""  # The overlap keeps a split tag whole.


def _scan_ods_content(content: IO[bytes]) -> tuple[MergedRangesBySheet, int, int]:
    """Return what calamine omits for ODS: merged ranges, and the column and row counts of filled cells."""
    merged_ranges: MergedRangesBySheet = defaultdict(list)
    sheet_ranges: list[MergedRange] = []
    row = 0
    column_count = 0
    row_count = 0
    for _, element in iterparse(content):
        if element.tag == f"{ODS_TABLE_NAMESPACE}table-row":
            column = 0
            next_row = row + _get_ods_count(element, "rows-repeated")
            for cell in element:
                if (row_span := _get_ods_count(cell, "rows-spanned")) > 1:
                    last_column = column + _get_ods_count(cell, "columns-spanned") - 1
                    sheet_ranges.append(((row, column), (row + row_span - 1, last_column)))
                column += _get_ods_count(cell, "columns-repeated")
                if ODS_VALUE_TYPE_ATTRIBUTE in cell.attrib:
                    column_count = max(column_count, column)
                    row_count = max(row_count, next_row)
            row = next_row
            element.clear()
        elif element.tag == f"{ODS_TABLE_NAMESPACE}table":
            merged_ranges[element.get(f"{ODS_TABLE_NAMESPACE}name", "")] = sheet_ranges
            sheet_ranges = []
            row = 0
    return merged_ranges, column_count, row_count


def _get_ods_count(element: Element, name: str) -> int:
    """Return the attribute number-`name`, which defaults to 1."""
    count = element.get(f"{ODS_TABLE_NAMESPACE}number-{name}", "")
    return int(count) if count.isdecimal() else 1


def _is_within_limit(column_count: int, row_count: int) -> bool:
    return column_count * row_count * BYTES_PER_CELL <= MAX_TABLE_BYTES


def _create_extent_error(path: Path, column: str, row: int) -> InputError:
    return InputError(
        f"{path} has cells out to column {column} and row {row:,}, over the limit of "
        f"{MAX_TABLE_BYTES // 10**9} GB for a table. Clear any stray ones."
    )


def _parse_column_letters(letters: bytes) -> int:
    """Return the number, from 1, of a column such as b"XFD"."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
