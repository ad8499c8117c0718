import numpy as np
import pytest

from bilinear_studio.glyphs.accents import compose_accents
from bilinear_studio.glyphs.outlines import compute_bounds, make_polygon, transform_glyph
from bilinear_studio.glyphs.typeface import Glyph


def make_rectangles(*corners):
    return Glyph(
        tuple(make_polygon(np.array([[a, b], [c, b], [c, d], [a, d]])) for a, b, c, d in corners), 0.6
    )


GLYPHS = {
    "H": make_rectangles((0.1, 0, 0.5, 0.7)),
    "O": make_rectangles((0.1, -0.01, 0.5, 0.71)),
    "x": make_rectangles((0.1, 0, 0.5, 0.5)),
    "c": make_rectangles((0.1, -0.01, 0.5, 0.51)),
    "i": make_rectangles((0.25, 0, 0.35, 0.5), (0.25, 0.6, 0.35, 0.7)),
    "\u02c6": make_rectangles((0, 0.6, 0.2, 0.7)),
    "\u00b8": make_rectangles((0, -0.2, 0.1, 0)),
}


@pytest.mark.parametrize("slant", [0, 0.2])
@pytest.mark.parametrize(("character", "top"), [("î", 0.5), ("Ô", 0.71)])
def test_compose_accents_centres_mark_above_dotless_base(slant, character, top):
    glyphs = {c: transform_glyph(glyph, ((1, slant), (0, 1))) for c, glyph in GLYPHS.items()}
    letter = compose_accents(glyphs)[character]
    _, mark = transform_glyph(letter, ((1, -slant), (0, 1))).contours
    left, bottom, right, _ = compute_bounds(Glyph((mark,), 0))
    assert (left + right) / 2 == pytest.approx(0.3)
    assert 0.03 < bottom - top < 0.1
    assert letter.advance == 0.6


def test_compose_accents_joins_cedilla_to_base():
    composed = compose_accents(GLYPHS)
    assert len(composed["ç"].contours) == 1
    assert compute_bounds(composed["ç"])[1] < -0.15


def test_compose_accents_omits_letters_with_missing_components():
    assert set(compose_accents(GLYPHS)) == set("Ôîç")
