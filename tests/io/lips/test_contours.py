import csv
import io
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bilinear_studio import (
    InputError,
    read_contours,
    read_textgrid,
)
from bilinear_studio.io.lips.contours import read_labels
from bilinear_studio.io.lips.records import is_table_unedited
from tests.damage import corrupt_bytes
from tests.io.lips.samples import (
    CONTOURS,
)
from tests.talker import create_ellipse


@pytest.mark.variant
def test_read_contours_accepts_uppercase_utf16_with_decimal_commas(lip_file):
    lip_file.write_text(lip_file.read_text().upper().replace(",", ";").replace(".", ","), "utf-16")
    contours = read_contours(lip_file)
    assert list(contours) == [0, 2]
    assert contours[2] == pytest.approx(create_ellipse(50, 20), abs=0.006)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("y39", "z", "no column y39"),
        ("\n2,", "\n0,", "line 4: frame 0 already"),
        ("\n2,", "\n-2,", "whole number"),
        (",75.00,", ",,", "points are missing"),
        (",75.00,", ",125.00,", "under a pixel"),
    ],
)
@pytest.mark.variant
def test_read_contours_rejects_invalid_row_or_missing_column(lip_file, old, new, cause):
    lip_file.write_text(lip_file.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_contours(lip_file)


def encode_csv(rows, delimiter=",", decimal_separator=".", encoding="utf-8", **style):
    """Spreadsheets drop trailing zeros."""
    cells = [
        [f"{cell:g}".replace(".", decimal_separator) if isinstance(cell, float) else cell for cell in row]
        for row in rows
    ]
    csv.writer(text := io.StringIO(), delimiter=delimiter, **style).writerows(cells)
    return text.getvalue().encode(encoding)


def encode_workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


SPREADSHEET_ENCODERS = {
    "Excel": lambda rows: encode_csv(rows, encoding="utf-8-sig"),
    "German Excel": lambda rows: encode_csv(rows, ";", ",", "cp1252"),
    "German Calc": lambda rows: encode_csv(rows, ",", ","),
    "Unicode text": lambda rows: encode_csv(rows, "\t", encoding="utf-16"),
    "quoted": lambda rows: encode_csv(rows, quoting=csv.QUOTE_ALL),
    "sorted": lambda rows: encode_csv([rows[0], *rows[:0:-1]]),
    "title and notes": lambda rows: encode_csv(
        [["Talker 1"], [], [*rows[0], "note"], [*rows[1], "ok"], *rows[2:]]
    ),
    "workbook": encode_workbook,
}


@pytest.mark.variant
@pytest.mark.parametrize("kind", SPREADSHEET_ENCODERS)
def test_read_contours_accepts_table_saved_by_spreadsheet(lip_file, kind):
    header, *rows = csv.reader(lip_file.read_text().splitlines())
    rows = [[float(cell) if cell[-1:].isdigit() else cell for cell in row] for row in rows]
    lip_file.write_bytes(SPREADSHEET_ENCODERS[kind]([header, *rows]))
    contours = read_contours(lip_file)
    assert np.array([contours.pop(0), contours.pop(2)]) == pytest.approx(CONTOURS[::2], abs=0.006)
    assert not contours


@pytest.mark.variant
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (",75.00,", ",7500000,", "decimal point"),
        (",75.00,", ",01.Feb,", "x0"),
        ("patch", "X0", "two columns"),
    ],
)
def test_read_contours_reports_values_corrupted_by_spreadsheet(lip_file, old, new, cause):
    lip_file.write_text(lip_file.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_contours(lip_file)


@pytest.mark.parametrize(
    ("suffix", "readers"),
    [
        (".csv", [read_labels]),
        (".json", [is_table_unedited]),
        (".TextGrid", [lambda path: read_textgrid(path.with_suffix(".TextGrid"))]),
    ],
)
def test_lip_readers_raise_only_input_error_for_corrupt_bytes(lip_file, suffix, readers):
    @given(corrupt_bytes(lip_file.with_suffix(suffix).read_bytes()), st.sampled_from(readers))
    def check_reader(data, reader):
        lip_file.with_suffix(suffix).write_bytes(data)
        with suppress(InputError):
            reader(lip_file)

    check_reader()
