import pytest

from bilinear_studio import InputError, read_textgrid
from tests.io.lips.samples import (
    LONG_TEXTGRID,
    SHORT_TEXTGRID,
    TIERS,
)


@pytest.mark.parametrize("text", [SHORT_TEXTGRID, LONG_TEXTGRID], ids=["short", "long"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.variant
def test_read_textgrid_decodes_each_encoding_and_format(tmp_path, text, encoding):
    byte_order_mark = "\ufeff" if encoding == "utf-16-be" else ""
    (path := tmp_path / "a.TextGrid").write_text(byte_order_mark + text, encoding, newline="\r\n")
    assert read_textgrid(path) == TIERS


@pytest.mark.parametrize("time", ["-0.25", "2.5e-05"])
@pytest.mark.variant
def test_read_textgrid_parses_negative_and_exponent_times(tmp_path, time):
    (path := tmp_path / "a.TextGrid").write_text(LONG_TEXTGRID.replace("0.25", time), "utf-8")
    assert read_textgrid(path)[0].intervals[0].start == float(time)


@pytest.mark.parametrize(
    "text",
    ["", "a,b\n1,2", LONG_TEXTGRID[:60], LONG_TEXTGRID[:400], SHORT_TEXTGRID[:125], SHORT_TEXTGRID[:-8]],
    ids=len,
)
@pytest.mark.variant
def test_read_textgrid_rejects_truncated_or_unrelated_file(tmp_path, text):
    (path := tmp_path / "a.TextGrid").write_text(text, "utf-8")
    with pytest.raises(InputError, match=r"a\.TextGrid"):
        read_textgrid(path)


def parse_textgrid(directory, text, encoding="utf-8"):
    (directory / "a.TextGrid").write_bytes(text.encode(encoding))
    return read_textgrid(directory / "a.TextGrid")


TEXTGRID_LAYOUTS = {
    "old Mac lines": LONG_TEXTGRID.replace("\n", "\r"),
    "tabs": LONG_TEXTGRID.replace("    ", "\t"),
    "tight": LONG_TEXTGRID.replace(" = ", "="),
    "loose": LONG_TEXTGRID.replace("[1]", "[ 1 ]").replace("\n", " \n\n"),
    "old header": SHORT_TEXTGRID.replace('ooTextFile"\nObject class = ', 'ooTextFile short"\n'),
    "comments": SHORT_TEXTGRID.replace("<exists>\n2", '<exists>\n2 ! 2 "tiers"'),
    "one line": SHORT_TEXTGRID.replace("\n", " "),
}


@pytest.mark.variant
@pytest.mark.parametrize("kind", TEXTGRID_LAYOUTS)
def test_read_textgrid_ignores_whitespace_and_comments(tmp_path, kind):
    assert parse_textgrid(tmp_path, TEXTGRID_LAYOUTS[kind]) == TIERS


@pytest.mark.variant
@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
@pytest.mark.parametrize(
    "label", ["é ü", "IntervalTier", "item [1]: 5", '"', "!\\", "two\nlines", "<b>../=1"]
)
def test_read_textgrid_does_not_parse_label_as_syntax(tmp_path, label, encoding):
    text = LONG_TEXTGRID.replace('ʃ ""a"" b', label.replace('"', '""'))
    assert parse_textgrid(tmp_path, text, encoding)[0].intervals == ((0.25, 1, label),)


@pytest.mark.variant
def test_read_textgrid_numbers_duplicate_tier_names(tmp_path):
    assert [tier.name for tier in parse_textgrid(tmp_path, LONG_TEXTGRID.replace("bursts", "phones"))] == [
        "phones",
        "phones (2)",
    ]


@pytest.mark.variant
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.25", "0,25", "line 17 should have a number"),
        ("0.5", "1e999", "line 30 should have a number"),
        ("xmin = 0.25", "xmin = 2", "after its start"),
        ("intervals: size = 2", "intervals: size = 1", "line 20"),
        ("size = 2", "size = 1", "end of the file"),
        ('""a""', '"a"', "line 22"),
    ],
)
def test_read_textgrid_reports_line_of_syntax_error(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        parse_textgrid(tmp_path, LONG_TEXTGRID.replace(old, new, 1))
