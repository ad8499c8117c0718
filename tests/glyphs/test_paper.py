import pytest

from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.model_comparison import (
    PAPER_TRAINING_FONTS,
    compute_overlap,
    select_training_fonts,
)
from bilinear_studio.glyphs.paper import PaperModels
from bilinear_studio.glyphs.typeface import Typeface
from bilinear_studio.io.fonts.library import bundled_library, demo_typeface


@pytest.fixture(scope="module")
def paper_fonts():
    return select_training_fonts(bundled_library().typefaces, "Young Serif", use_paper_training_set=True)


def test_select_training_fonts_finds_paper_set_and_excludes_test_family(paper_fonts):
    assert {font.name for font in paper_fonts} == set(PAPER_TRAINING_FONTS)
    assert len(select_training_fonts(paper_fonts, "Tinos")) == 3


@pytest.mark.parametrize("model", ["hybrid", "combination", "pixel"])
def test_extrapolate_reconstructs_training_font(paper_fonts, model):
    font = next(font for font in paper_fonts if font.name == "Tinos Bold")
    letter = PaperModels(paper_fonts).extrapolate({c: font.glyphs[c] for c in "Hno"}, "R", [model])[model][
        "R"
    ]
    assert letter.leans_on[0] == (font.name, pytest.approx(1, abs=0.01))
    assert letter.advance == pytest.approx(font.glyphs["R"].advance, abs=0.002)
    assert compute_overlap(letter.glyph, font.glyphs["R"]) > 0.85


def test_extrapolate_omits_characters_missing_from_library(paper_fonts):
    ragged = [
        Typeface(f.name, {c: f.glyphs[c] for c in characters})
        for f, characters in zip(paper_fonts, ["ab", "a", "bc"], strict=False)
    ]
    predictions = PaperModels(ragged).extrapolate({"a": demo_typeface().glyphs["a"]}, "bcd")
    assert all(
        list(letters) == ["b", "c"] and letters["c"].glyph.contours for letters in predictions.values()
    )
    with pytest.raises(InputError, match="no letter in common"):
        PaperModels(ragged).extrapolate({"z": demo_typeface().glyphs["z"]}, "b")


def test_extrapolate_preserves_monospaced_advance(paper_fonts):
    font = next(font for font in bundled_library().typefaces if font.name == "Cousine Regular")
    letters = PaperModels(paper_fonts).extrapolate({c: font.glyphs[c] for c in "Hno"}, "iW", ["hybrid"])[
        "hybrid"
    ]
    assert {letter.glyph.advance for letter in letters.values()} == {font.glyphs["H"].advance}
