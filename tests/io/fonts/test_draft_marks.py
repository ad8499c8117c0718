import json

import pytest
import ufoLib2
from fontTools.ttLib import TTFont

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.fonts.drawings import read_drawings
from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.fonts.writing import write_font
from tests.io.fonts.helpers import create_bar_glyph


@pytest.mark.parametrize("suffix", [".ttf", ".otf", ".woff2", ".ufo", ".svg"])
def test_draft_marks_survive_export_until_glyph_is_edited(save_font, tmp_path, suffix):
    def export_and_read(name, glyphs, drafted, original):
        write_font(path := tmp_path / f"{name}{suffix}", glyphs, drafted, original)
        return read_drawings(path).font() if suffix == ".svg" else read_font(path)

    first = read_font(save_font(".ttf"))
    font = export_and_read(
        "a", {"n": create_bar_glyph(0.5), "x": first.typeface.glyphs["o"]}, "nx", first.original
    )
    assert font.drafted == "nx"
    if suffix == ".svg":
        (path := tmp_path / "a.svg" / "n.svg").write_text(path.read_text().replace("<path", '<path id="a"'))
        assert read_drawings(path.parent).drafted == "x"
    else:
        assert export_and_read("b", {"n": create_bar_glyph(0.6)}, "", font.original).drafted == "x"


def test_read_font_unmarks_draft_edited_in_ufo(tmp_path):
    write_font(path := tmp_path / "a.ufo", {"n": create_bar_glyph(0.5), "x": create_bar_glyph(0.5)}, "nx")
    ufo = ufoLib2.Font.open(path, lazy=False)
    ufo["x"][0][0].x += 1
    ufo.save()
    assert read_font(path).drafted == "n"


def test_write_font_stores_marks_under_released_keys(tmp_path):
    for name in ("a.ufo", "a.otf"):
        write_font(tmp_path / name, dict.fromkeys("nx", create_bar_glyph(0.5)), drafted="n")
    ufo_marks = json.loads(ufoLib2.Font.open(tmp_path / "a.ufo").lib["org.bilinearstudio.drafts"])
    binary_marks = json.loads(TTFont(tmp_path / "a.otf")["meta"].data["BLST"])
    assert ufo_marks.keys() == binary_marks.keys() == {"n"}


@pytest.mark.parametrize("marks", ['{"l": 1', '{"l": "1"}', "[1]", 7])
def test_read_font_rejects_malformed_marks(source_ufo, save_font, marks):
    source_ufo.lib["org.bilinearstudio.drafts"] = marks
    with pytest.raises(InputError, match=r"mine\.ufo is damaged: .*org\.bilinearstudio\.drafts"):
        read_font(save_font(".ufo"))


@pytest.mark.parametrize("name", ["a.ufo", "a.otf"])
def test_read_font_does_not_report_checksum_programming_error_as_damage(tmp_path, monkeypatch, name):
    write_font(tmp_path / name, {"n": create_bar_glyph(0.5)}, drafted="n")
    monkeypatch.setattr("bilinear_studio.io.fonts.draft_marks._compute_checksum", None)
    with pytest.raises(TypeError):
        read_font(tmp_path / name)
