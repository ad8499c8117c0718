from dataclasses import replace

import numpy as np
import pytest
import ufoLib2
from fontTools.cffLib.CFF2ToCFF import convertCFF2ToCFF
from fontTools.cffLib.CFFToCFF2 import convertCFFToCFF2
from fontTools.ttLib import TTFont

from bilinear_studio import complete_font
from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.characters import CHARACTERS
from bilinear_studio.glyphs.outlines import compute_bounds
from bilinear_studio.io.fonts.library import bundled_library
from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.fonts.writing import write_font
from tests.io.fonts.helpers import create_bar_glyph, measure_advances, passes_sanitizer


@pytest.mark.parametrize("input_suffix", [".ttf", ".otf", ".ufo"])
@pytest.mark.parametrize("output_suffix", [".ttf", ".otf", ".woff2", ".ufo"])
def test_write_font_preserves_outlines_layout_and_licence(save_font, tmp_path, input_suffix, output_suffix):
    font = read_font(save_font(input_suffix))
    path = tmp_path / f"out{output_suffix}"
    glyphs = {**font.typeface.glyphs, "n": create_bar_glyph(0.5), "Å": create_bar_glyph(1.3)}
    write_font(path, glyphs, "nÅ", font.original, "Ünser Näme", ["Copyright a lender"])
    if output_suffix == ".ufo":
        assert {glyph.name for glyph in ufoLib2.Font.open(path) if glyph.markColor} == {"n", "Aring"}
        write_font(path := tmp_path / "again.otf", {}, original=read_font(tmp_path / "out.ufo").original)
    assert passes_sanitizer(path)
    result = read_font(path)
    binary = TTFont(path)
    assert result.family == "Ünser Näme"
    for character, glyph in glyphs.items():
        assert compute_bounds(result.typeface.glyphs[character]) == pytest.approx(
            compute_bounds(glyph), abs=6e-4
        )
    assert measure_advances(path, "HoHnll") == [1360, 1100, 1375, 1000, 1100]
    copyright, licence = (binary["name"].getDebugName(name_id) for name_id in (0, 13))
    assert copyright.startswith("Copyright the designer") and copyright.count("Copyright a lender") == 1
    assert licence.startswith("All rights reserved") and licence.count("PERMISSION & CONDITIONS") == 1
    assert binary["OS/2"].usWinAscent >= 2600


@pytest.mark.parametrize("input_suffix", [".ttf", ".otf"])
def test_write_font_keeps_exact_outlines_in_otf_and_licence_without_credits(
    save_font, tmp_path, input_suffix
):
    font = read_font(save_font(input_suffix))
    write_font(path := tmp_path / "out.otf", {"x": create_bar_glyph(0.5)}, "x", font.original)
    before, after = (
        loaded_font.typeface.glyphs["o"].contours[0].reshape(-1, 2) for loaded_font in (font, read_font(path))
    )
    assert np.abs(before[:, None] - after).max(axis=2).min(axis=1).max() < 1e-6
    assert TTFont(path)["name"].getDebugName(13) == "All rights reserved"


def test_write_font_applies_kerning_edited_in_ufo_and_keeps_ligature(save_font, tmp_path):
    write_font(path := tmp_path / "out.ufo", {}, original=read_font(save_font(".ttf")).original)
    ufo = ufoLib2.Font.open(path)
    ufo.kerning["H", "o"] = -100
    ufo.save()
    write_font(tmp_path / "out.ttf", {}, original=read_font(path).original)
    assert measure_advances(tmp_path / "out.ttf", "Holl") == [1300, 1100, 1100]


@pytest.mark.parametrize("suffix", [".otf", ".ufo"])
def test_write_font_splits_glyph_shared_by_two_characters(source_ufo, save_font, tmp_path, suffix):
    source_ufo["H"].unicodes = [ord("H"), ord("h")]
    write_font(
        path := tmp_path / f"out{suffix}",
        {"h": create_bar_glyph(0.5)},
        original=read_font(save_font(suffix)).original,
    )
    glyphs = read_font(path).typeface.glyphs
    assert (glyphs["H"].advance, glyphs["h"].advance) == (0.7, 0.5)


@pytest.mark.parametrize("suffix", [".otf", ".ttf"])
def test_write_font_flags_new_monospaced_font(tmp_path, suffix):
    write_font(
        path := tmp_path / f"out{suffix}", dict.fromkeys("imn", create_bar_glyph(0.5, 0.6)), family="書体"
    )
    assert passes_sanitizer(path) and TTFont(path)["post"].isFixedPitch
    assert measure_advances(path, "i m") == [600] * 3


@pytest.mark.parametrize("suffix", [".otf", ".ttf"])
@pytest.mark.parametrize("is_cid_keyed", [False, True])
@pytest.mark.variant
def test_write_font_adds_glyphs_to_cff2_and_cid_keyed_fonts(save_font, tmp_path, suffix, is_cid_keyed):
    convertCFFToCFF2(font := TTFont(save_font(".otf")))
    font.save(path := tmp_path / "second.otf")
    if is_cid_keyed:
        convertCFF2ToCFF(font := TTFont(path, recalcBBoxes=False))
        font.save(path := tmp_path / "cid.otf")
    write_font(
        output_path := tmp_path / f"out{suffix}",
        {"x": create_bar_glyph(0.5), "n": create_bar_glyph(0.4)},
        "xn",
        read_font(path).original,
    )
    assert passes_sanitizer(output_path) and measure_advances(output_path, "xHn") == [1000, 1375, 1000]
    assert compute_bounds(read_font(output_path).typeface.glyphs["x"]) == pytest.approx((0.1, 0, 0.2, 0.5))


def test_write_font_refuses_to_replace_unrelated_files(tmp_path):
    (tmp_path / "taken.ufo").mkdir()
    (tmp_path / "taken.ufo" / "notes.txt").write_text("mine")
    (tmp_path / "n.svg").write_text("mine")
    for path, cause in (tmp_path / "taken.ufo", "holds something else"), (tmp_path, "not an unedited result"):
        with pytest.raises(InputError, match=cause):
            write_font(path, {"n": create_bar_glyph(0.5)})
    assert (tmp_path / "n.svg").read_text() == (tmp_path / "taken.ufo" / "notes.txt").read_text() == "mine"


def test_complete_font_drafts_every_missing_character(save_font, tmp_path, monkeypatch):
    small_library = replace(bundled_library(), typefaces=bundled_library().typefaces[::40])
    monkeypatch.setattr("bilinear_studio.workflows.font_completion.bundled_library", lambda: small_library)
    result = complete_font(save_font(".ttf"), path := tmp_path / "out.otf")
    assert set(result.drafted) == set(CHARACTERS) - set("Hlo") and result.credits
    assert passes_sanitizer(path) and set(CHARACTERS + " ") <= set(read_font(path).typeface.glyphs)


def test_font_complete_adds_no_terms_when_trained_on_own_fonts(source_ufo, save_font, tmp_path, run_cli):
    first = save_font(".ttf")
    source_ufo["l_l"].unicodes = [ord("u")]
    training_fonts = [save_font(".otf"), save_font(".ufo")]
    run = run_cli(
        "font", "complete", first, "-o", tmp_path / "out.ttf", "--only-own", "--train", *training_fonts
    )
    assert run.returncode == 0 and "carry no terms" in run.stderr
    font = TTFont(tmp_path / "out.ttf")
    assert ord("u") in font.getBestCmap() and font["name"].getDebugName(0) == "Copyright the designer"
    with pytest.raises(InputError, match="is an input"):
        complete_font(first, first)
