import csv

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bilinear_studio import GridSource, InputError, read_grid
from bilinear_studio.io.tables.table import read_table, write_table

HEADER = ["speaker", "vowel", "f1", "f2"]
ROWS = [
    ["Zoë", "i", 240.5, 2280],
    ["Zoë", "I", 390.25, 2030],
    ["Al", "i", -1.5, 2400],
    ["Al", "I", 310.0, 1980],
]
VALUES = [[[310, 1980], [-1.5, 2400]], [[390.25, 2030], [240.5, 2280]]]
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in [HEADER, *ROWS])


def read_grid_from_content(tmp_path, content, **settings):
    (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_grid(GridSource(tmp_path / "t.csv", **settings))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("2280", "2.280"),
        CLEAN.replace("2280", '"2,280"').replace("-", "−"),
        "Vowels, spring\n\n" + CLEAN.replace("\n", "\r\n,,,\r\n"),
        CLEAN.replace(",", " , ").replace("\n", ",\r"),
        CLEAN.replace(",", "   "),
        CLEAN.replace("speaker,vowel", "Speaker,VOWEL"),
        CLEAN.replace("f1,f2", "400,410"),
        CLEAN.replace("Al,i", ",".join(HEADER) + "\nAl,i") + "Mean,,234.8,2172.5\n",
        "".join(f"{n or ''},{line}\n".removeprefix(",") for n, line in enumerate(CLEAN.splitlines())),
    ],
)
@pytest.mark.variant
def test_read_grid_gives_same_grid_for_csv_variants(tmp_path, content):
    grid = read_grid_from_content(tmp_path, content, factors=("speaker", "vowel")).grid
    assert [factor.labels for factor in grid.layout.factors] == [("Al", "Zoë"), ("I", "i")]
    assert grid.values.tolist() == VALUES


@pytest.mark.variant
def test_read_grid_gives_same_grid_for_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet()
    for row in [["Vowels"], [], HEADER, *ROWS]:
        sheet.append([None, *row])
    sheet.merge_cells("B4:B5")
    workbook.save(tmp_path / "t.xlsx")
    assert read_grid(tmp_path / "t.xlsx").grid.values.tolist() == VALUES


@pytest.mark.parametrize("header", ["", "a,test,who,sex,age,day,what,again,x,y\n"])
def test_read_grid_excludes_counters_and_codes_from_features(tmp_path, header):
    rng = np.random.default_rng(0)
    lines = [
        f"{n + 1},{int(speaker > 3)},{speaker},{speaker % 2 + 1},{20 + 7 * speaker},"
        f"01.02.2024,{vowel},{repeat + 1},"
        f"{rng.normal():.3f},{rng.integers(200, 900)}\n"
        for n, (speaker, vowel, repeat) in enumerate(np.ndindex(6, 5, 3))
    ]
    loaded = read_grid_from_content(tmp_path, header + "".join(lines))
    assert loaded.grid.values.shape == (6, 5, 2) and (loaded.grid.counts == 3).all()
    assert loaded.source.features == (("x", "y") if header else ("column 9", "column 10"))


def test_read_grid_does_not_take_repeated_measurement_for_factor(tmp_path):
    pitches = np.random.default_rng(0).normal(200, 15, 6000).round().astype(int)
    lines = [f"{n % 30},{'aiu'[n // 2000]},{pitch}\n" for n, pitch in enumerate(pitches)]
    assert read_grid_from_content(tmp_path, "".join(lines)).grid.values.shape == (30, 3, 1)


@pytest.mark.parametrize("features", ["3-4", "f1-F2", "f1, 4"])
def test_read_grid_selects_features_by_name_number_or_range(tmp_path, features):
    assert read_grid_from_content(tmp_path, CLEAN, features=(features,)).grid.layout.features == ("f1", "f2")


@pytest.mark.parametrize("missing_token", ["NaN", "", "NA", "--undefined--"])
@pytest.mark.variant
def test_read_grid_skips_and_reports_row_with_missing_value(tmp_path, missing_token):
    loaded = read_grid_from_content(tmp_path, CLEAN.replace("2400", missing_token))
    assert loaded.grid.counts.tolist() == [[1, 0], [1, 1]] and np.isnan(loaded.grid.values[0, 1]).all()
    assert "line 4" in loaded.notes[-1]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (CLEAN.replace("2400", "24OO"), {}, "line 4: “24OO” in f2 is not a number"),
        (CLEAN.replace("2400", "inf"), {}, "line 4"),
        (CLEAN.replace("2400", "2,400"), {}, "line 4 has 5 cells"),
        ("s\tc\tx\na\ti\t1,234\na\tu\t2\nb\ti\t3\nb\tu\t4\n", {}, "decimals or thousands"),
        (CLEAN, {"factors": ("talker",)}, "no column “talker”. It has speaker, vowel, f1, f2"),
        (CLEAN, {"factors": ("1", "speaker")}, "two factors"),
        (CLEAN, {"factors": ("1", "2"), "features": ("2-4",)}, "both a factor and a feature"),
        (CLEAN.replace("Al", "Zoë"), {"factors": ("1", "2")}, "only one speaker"),
        ("a,b,c\n", {}, "no rows"),
        ("", {}, "no rows"),
    ],
)
def test_read_grid_names_cause_of_invalid_table(tmp_path, content, settings, message):
    with pytest.raises(InputError, match=message):
        read_grid_from_content(tmp_path, content, **settings)


@given(
    st.lists(st.tuples(st.text('aBé;, "ü', min_size=1).map("x{}x".format), st.floats(-1e9, 1e9)), min_size=1),
    st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_read_table_returns_rows_as_written(tmp_path_factory, rows, marks, encoding):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        lines = [(label, repr(value).replace(".", marks[1])) for label, value in rows]
        csv.writer(file, delimiter=marks[0]).writerows([("label", "value"), *lines])
    table = read_table(path)
    assert list(zip(table.labels(0), table.numbers([1])[:, 0], strict=True)) == rows


@pytest.mark.parametrize("row_count", [1, 3, 500])
def test_read_table_splits_at_commas_when_every_data_row_has_a_semicolon(tmp_path, row_count):
    (tmp_path / "t.csv").write_text("tags,value\n" + "p;q,1.5\n" * row_count)
    table = read_table(tmp_path / "t.csv")
    assert (list(table.header), set(table.labels(0))) == (["tags", "value"], {"p;q"})


def test_write_table_escapes_formulas(tmp_path):
    write_table(tmp_path / "t.csv", ["=a", "b"], [["@x", -1.5], [" +A1", np.nan], ["-30", None]])
    assert (tmp_path / "t.csv").read_text().splitlines() == ["'=a,b", "'@x,-1.5", "' +A1,", "-30,"]


def test_read_grid_reports_label_without_complete_rows(tmp_path):
    (tmp_path / "t.csv").write_text("who,what,f\nA,x,1.5\nA,y,2.5\nB,x,3.5\nB,y,4.5\nC,x,\n")
    notes = read_grid(GridSource(tmp_path / "t.csv", factors=("who", "what"))).notes
    assert "That leaves nothing of who C." in notes
