"""Variants of one table's encoding, layout and number format, through every table reader."""

import csv
import datetime
import io
import re
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.chart import BarChart
from openpyxl.styles import PatternFill

from bilinear_studio import InputError, read_grid
from bilinear_studio.io.surface_tables import parse_query_points, read_points_table, read_samples
from bilinear_studio.io.tables.numbers import is_number, parse_number
from bilinear_studio.io.tables.table import WORKBOOK_SIGNATURES, read_table, write_table
from bilinear_studio.workflows.observations import read_observations

SAMPLES = Path(__file__).parents[2] / "samples" / "data"
HEADER = ["speaker", "vowel", "f1", "f2", "z"]
ROWS = [
    ["Zoë", "heed", 240.5, 2280, -0.65],
    ["Zoë", "had", 690.25, 1730, -1.234],
    ["Zoë", "hood", 430.5, 1050, 0.5],
    ["Al", "heed", 270.75, 2400, -0.25],
    ["Al", "had", 710.5, 1680, -1.5],
    ["Al", "hood", 455.5, 1120, 1.125],
]
VALUES = [row[2:] for row in ROWS]
HEADER_LINE, *LINES = (",".join(map(str, row)) + "\n" for row in [HEADER, *ROWS])
BODY = "".join(LINES)
CLEAN = HEADER_LINE + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def create_workbook(rows=(HEADER, *ROWS), modify=lambda workbook: None):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    modify(workbook)
    workbook.save(content)
    return content.getvalue()


def add_other_sheets(workbook):
    workbook.create_sheet("Notes", 0)["Z90"] = "A far remark"
    workbook["Notes"]["A1"] = "Read me"
    workbook.create_sheet("Empty")
    workbook.create_chartsheet().add_chart(BarChart())
    workbook.create_sheet("Old").sheet_state = "hidden"
    for _ in range(20):
        workbook["Old"].append(ROWS[0])


def create_cell_merger(*ranges):
    return lambda workbook: [workbook.active.merge_cells(cells) for cells in ranges]


def colour_last_cell(workbook):
    workbook.active["XFD1048576"].fill = PatternFill("solid", "FFFF00")


def create_ods_with_stray_cell():
    cell = b'<table:table-cell table:number-columns-repeated="999" office:value-type="string"/>'
    end = b"<table:table-row>" + cell + b"</table:table-row></table:table>"
    with zipfile.ZipFile(SAMPLES / "merged.ods") as sample:
        sheets = sample.read("content.xml")
    return create_archive("content.xml", sheets.replace(b"</table:table>", end))


def create_archive(name, text=CLEAN):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as file:
        file.writestr(name, text)
    return content.getvalue()


EQUIVALENT_VARIANTS = {
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("2280", "2.280"),
    "thousands spaces": GERMAN.replace("2280", "2\u202f280"),
    "one column with points": "".join(
        f"{a};{b};{c};{d},0;".replace(".", ",") + f"{e}\n" for a, b, c, d, e in [HEADER, *ROWS]
    ).replace("f2,0", "f2"),
    "dashes for minus": CLEAN.replace("-", "–"),
    "trailing minus": CLEAN.replace("-0.65", "0.65-").replace("-1.5", "1.5-").replace("-0.25", "0.25-"),
    "percentages": CLEAN.replace("-0.65", "-65%").replace(",0.5", ",50 %"),
    "full-width digits": CLEAN.replace("240.5", "\uff12\uff14\uff10\uff0e\uff15"),
    "exponent": CLEAN.replace("2280", "2.28E+03"),
    "separate accent": CLEAN.replace("Zoë", unicodedata.normalize("NFD", "Zoë"), 1),
    "invisible space": CLEAN.replace("Al,", "Al\u200b\xa0,", 1),
    "joined files": "\ufeff" + HEADER_LINE + "".join(LINES[:3]) + "\ufeff" + HEADER_LINE + "".join(LINES[3:]),
    "units": HEADER_LINE + ",,Hz,(Hz),-\n" + BODY,
    "dashes for units": HEADER_LINE + "-,-,-,-,-\n" + BODY,
    "grouped header": "Who,Who,Formant,Formant,Score\n" + CLEAN,
    "totals": CLEAN + "Mean,,466.3,1710,-0.3\n,SD,200,560,1\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "markdown": "".join(
        f"| {line[:-1].replace(',', ' | ')} |\n" for line in [HEADER_LINE, "---," * 4 + "---\n", *LINES]
    ),
    "workbook of several sheets": create_workbook(modify=add_other_sheets),
    "workbook with a merged title": create_workbook(
        [["Vowels, 2024"], HEADER, *ROWS], create_cell_merger("A1:E1", "A3:A5")
    ),
    "workbook with a merged header": create_workbook(
        [["speaker", "vowel", "Formants", None, "z"], HEADER, *ROWS],
        create_cell_merger("A1:A2", "B1:B2", "C1:D1", "E1:E2"),
    ),
    "workbook with numbers as text": create_workbook(
        [HEADER, *([a, b, str(c).replace(".", ","), f"{d:,}".replace(",", "."), e] for a, b, c, d, e in ROWS)]
    ),
    "workbook with a separate accent": create_workbook([HEADER, ["Zoe\u0308", *ROWS[0][1:]], *ROWS[1:]]),
    "workbook coloured to its end": create_workbook(modify=colour_last_cell),
    **{name: (SAMPLES / name).read_bytes() for name in ("merged.xls", "merged.ods")},
}
INVALID_VARIANTS = {
    "marks that disagree": (
        "speaker;vowel;f1;f2;z\n"
        + "a;x;1,5;2.280;0.5\nb;y;2,5;1.730;1.5\na;y;3,5;1.050;2.5\nb;x;4,5;2.400;3.5\n",
        "decimals or thousands",
    ),
    "brackets": (CLEAN.replace("-0.65", "(0.65)"), "line 2.*negative, or only doubtful"),
    "mostly brackets": (re.sub(r"-(.*)", r"(\1)", CLEAN), "line 2.*negative"),
    "typo in the first row": (CLEAN.replace("240.5", "about 240"), "line 2.*not a number"),
    "underscore": (CLEAN.replace("1730", "17_30"), "line 3.*not a number"),
    "open quotation": (CLEAN.replace("had", '"had', 1), "line 3.*never closed"),
    "only a header, twice": (HEADER_LINE * 2, "no rows"),
    "nul": (CLEAN.replace("had", "had\0"), "binary data"),
    "zip": (create_archive("vowels.csv"), "Unpack it"),
    "stray cell in .ods": (create_ods_with_stray_cell(), "column 999.*1 GB"),
    "truncated .xls": ((SAMPLES / "merged.xls").read_bytes()[:2000], "damaged"),
    "truncated workbook": (create_workbook()[:2000], "damaged"),
    "stray cell": (
        create_workbook(modify=lambda workbook: workbook.active.cell(1048576, 16384, "x")),
        "column XFD.*1 GB",
    ),
}


def read_as_grid(path):
    grid = read_grid(path).grid
    styles, contents = (factor.labels for factor in grid.layout.factors)
    assert (len(styles), len(contents), grid.layout.features) == (2, 3, ("f1", "f2", "z"))
    return [grid.values[styles.index(row[0]), contents.index(row[1])].tolist() for row in ROWS]


def read_as_test_set(path):
    test = read_observations(path.with_name("clean.csv"), path).test
    assert [*zip(test.styles, test.contents, strict=True)] == [tuple(row[:2]) for row in ROWS]
    return test.features.tolist()


def read_as_samples(path):
    return read_samples(path).points.tolist()


def read_as_queries(path):
    return parse_query_points(read_points_table(path), read_samples(path.with_name("clean.csv"))).tolist()


READERS = read_as_grid, read_as_test_set, read_as_samples, read_as_queries


@pytest.fixture(scope="module")
def save_table(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")
    (directory / "clean.csv").write_bytes(CLEAN.encode())

    def save_content(content):
        content = content.encode() if isinstance(content, str) else content
        path = directory / ("table.xlsx" if content.startswith(WORKBOOK_SIGNATURES) else "table.csv")
        path.write_bytes(content)
        return path

    return save_content


@pytest.mark.variant
@pytest.mark.parametrize("name", EQUIVALENT_VARIANTS)
def test_readers_return_clean_values_for_variant(save_table, name):
    path = save_table(EQUIVALENT_VARIANTS[name])
    assert [read(path) for read in READERS] == [VALUES] * len(READERS)


@pytest.mark.variant
@pytest.mark.parametrize("name", INVALID_VARIANTS)
def test_readers_name_cause_for_invalid_variant(save_table, name):
    content, cause = INVALID_VARIANTS[name]
    for read in READERS:
        with pytest.raises(InputError, match=cause):
            read(save_table(content))


@pytest.mark.variant
@pytest.mark.parametrize(("code_page", "name"), [("cp1250", "Dvořák"), ("cp1251", "Иван"), ("cp932", "田中")])
def test_read_grid_uses_system_code_page_and_notes_it(save_table, monkeypatch, code_page, name):
    path = save_table(CLEAN.replace("Zoë", name).encode(code_page))
    assert "read as Windows-1252" in read_grid(path).notes[-1]
    monkeypatch.setattr("bilinear_studio.io.tables.cells.CODE_PAGE", code_page)
    assert name in read_grid(path).grid.layout.factors[0].labels
    assert not read_table(save_table(CLEAN)).notes


def test_readers_report_skipped_rows_and_sheets(save_table):
    assert "line 8, 9" in read_grid(save_table(EQUIVALENT_VARIANTS["totals"])).notes[-1]
    assert (
        read_samples(save_table(EQUIVALENT_VARIANTS["workbook of several sheets"]))
        .notes[-1]
        .endswith("Not read: Notes.")
    )


@pytest.mark.variant
def test_single_row_without_header_is_valid_query_but_invalid_grid(save_table):
    assert read_as_queries(save_table("240.5,2280,-0.65")) == VALUES[:1]
    with pytest.raises(InputError, match="one row"):
        read_grid(save_table(LINES[0]))


@pytest.mark.variant
def test_read_observations_matches_headerless_test_set_by_position(save_table):
    assert read_as_test_set(save_table(BODY)) == VALUES


@pytest.mark.variant
@pytest.mark.parametrize(
    ("header_line", "row"), [("0,1\n", "{1},{2}\n"), (",0,1\n", "{0},{1},{2}\n"), ("", "q{0},c{0},{1},{2}\n")]
)
def test_read_samples_takes_numeric_first_row_as_header_only_if_it_counts_columns(
    save_table, header_line, row
):
    points = np.random.default_rng(0).normal(size=(10, 2)).tolist()
    assert (
        read_as_samples(
            save_table(header_line + "".join(row.format(n, *point) for n, point in enumerate(points)))
        )
        == points
    )


@pytest.mark.variant
def test_read_samples_skips_footer_comment_but_rejects_mistyped_number(save_table):
    assert read_as_samples(save_table("x,y\n1.5,2.5\n3.5,4.5\nSource: our survey of 2024\n")) == [
        [1.5, 2.5],
        [3.5, 4.5],
    ]
    with pytest.raises(InputError, match="line 4"):
        read_as_samples(save_table("x,y\n1.5,2.5\n3.5,4.5\n5.O,\n"))


@pytest.mark.variant
def test_readers_merge_integer_and_float_spellings_of_label(save_table, tmp_path):
    (tmp_path / "train.csv").write_text("style,content,f\n1,1,0.5\n1.0,2,1.5\n2,1.0,2.5\n2,2,3.5\n")
    assert read_grid(tmp_path / "train.csv").grid.counts.tolist() == [[1, 1], [1, 1]]
    test = read_observations(
        tmp_path / "train.csv", save_table("style,content,f\n3,2.0,1.5\n3,1.0,0.5\n")
    ).test
    assert test.contents.tolist() == ["2", "1"]


@pytest.mark.variant
def test_read_grid_formats_workbook_dates_and_numbers_as_labels(save_table):
    rows = [[n, datetime.date(2024, 3, day), n + day / 8] for n in (1.0, 2) for day in (1, 2)]
    factors = read_grid(save_table(create_workbook([["style", "content", "f"], *rows]))).grid.layout.factors
    assert [factor.labels for factor in factors] == [("1", "2"), ("2024-03-01", "2024-03-02")]


@pytest.mark.variant
@pytest.mark.parametrize("typo", ["HEED", "heed.", "\uff48eed"])
def test_read_grid_reports_probable_typo_without_merging_it(save_table, typo):
    notes = read_grid(save_table(CLEAN + BODY.replace("heed", typo, 1))).notes
    assert f"“{typo}” from “heed”" in notes[-1]


@pytest.mark.variant
def test_read_samples_treats_spreadsheet_error_as_missing(save_table):
    assert "line 2" in read_samples(save_table(CLEAN.replace("240.5", "#DIV/0!"))).notes[-1]


@pytest.mark.variant
def test_read_table_preserves_phonetic_symbols(save_table):
    labels = ["ʊ̃ːˤ", "ɚ˞˥˩", "t͡ʃʰ", "↗‖"]
    assert read_table(save_table("".join(f"{label},1\n" for label in labels * 2))).labels(0) == labels * 2


def test_read_table_unescapes_written_formula_labels(tmp_path):
    labels = ["=1+1", "-60-90", "@home", "'tis", "<b>x</b>"]
    write_table(tmp_path / "t.csv", ["=label", "value"], [[label, 1.5] for label in labels])
    table = read_table(tmp_path / "t.csv")
    assert (table.header[0], table.labels(0)) == ("=label", labels)


@given(st.text("0123456789.,eE+-−%()' \xa0\uff11\u0663", max_size=9), st.sampled_from([".", ",", None]))
def test_parse_number_returns_value_or_explains_error(text, decimal_mark):
    try:
        value = parse_number(text, decimal_mark)
    except ValueError as error:
        assert str(error).startswith(("is ", "could "))
    else:
        assert np.isfinite(value) == is_number(text)


@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]))
def test_parse_number_reads_thousands_separators(cents, separators):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", separators))
    assert parse_number(text, separators[1]) == cents / 100


@given(st.lists(st.text('ab =#"\n(é', max_size=5), min_size=3, max_size=3))
def test_read_table_parses_same_numbers_under_any_header(save_table, names):
    csv.writer(text := io.StringIO()).writerows([[f"x{name}" for name in names], *VALUES])
    table = read_table(save_table(text.getvalue()))
    assert table.numbers([0, 1, 2]).tolist() == VALUES and len(set(table.header)) == 3


@pytest.mark.parametrize(
    "clean",
    [GERMAN.encode(), EQUIVALENT_VARIANTS["utf-16"], create_workbook()],
    ids=["csv", "utf-16", "xlsx"],
)
@given(
    st.floats(0, 1), st.integers(0, 40), st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b";", b"\t"])
)
def test_readers_return_numbers_or_input_error_for_corrupt_table(
    save_table, clean, position, deleted_count, inserted
):
    start = int(position * len(clean))
    path = save_table(clean[:start] + inserted + clean[start + deleted_count :])
    try:
        assert np.isfinite(read_as_samples(path)).all()
        assert read_grid(path).grid.counts.any()
    except InputError as error:
        assert path.name in str(error) and "\n" not in str(error)
