import pytest
from fontTools.ttLib import TTFont

from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.fonts.writing import write_font
from bilinear_studio.workflows.font_completion import complete_font

CREDITS = ("Copyright 2020 The One Project Authors", "Copyright 2021 The Two Project Authors")


@pytest.mark.parametrize("name", ["first", "first.ufo", "first.otf"])
@pytest.mark.parametrize("credits", [CREDITS, ()])
def test_complete_font_keeps_credits_of_earlier_export(save_font, tmp_path, monkeypatch, name, credits):
    monkeypatch.setattr(
        "bilinear_studio.workflows.font_completion.PartialFont.draft_missing_glyphs", lambda *_, **__: {}
    )
    original_font = read_font(path := save_font(".ttf"))
    write_font(tmp_path / name, original_font.typeface.glyphs, "l", original_font.original, credits=credits)
    result = complete_font(tmp_path / name, tmp_path / "second.ttf", train=[path], only_own=True)
    names = TTFont(tmp_path / "second.ttf")["name"]
    assert result.credits == credits
    assert all(names.getDebugName(0).count(line) == 1 for line in credits)
    assert ("Open Font License" in (names.getDebugName(13) or "")) == bool(credits)
