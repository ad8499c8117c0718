import numpy as np
import pytest

from bilinear_studio.glyphs.outlines import compute_signed_area, make_polygon, reverse_contour
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts.library import demo_typeface

FRAME = Frame((10, 12), 1, 0, 10)


def make_rectangle(left, bottom, right, top):
    return make_polygon(np.array([(left, bottom), (right, bottom), (right, top), (left, top)], float))


def render_contours(*contours):
    return rasterise(Glyph(contours, 1), FRAME)


def test_rasterise_gives_exact_coverage_with_y_up():
    expected = np.zeros((10, 12))
    expected[7:9, 1:4] = np.outer([0.5, 1], [0.75, 1, 0.3])
    assert render_contours(make_rectangle(1.25, 1, 3.3, 2.5)) == pytest.approx(expected, abs=1e-6)


def test_rasterise_uses_nonzero_winding():
    assert render_contours(make_rectangle(1, 1, 5.5, 5), make_rectangle(3, 1, 5.5, 7)).sum() == pytest.approx(
        23
    )
    assert render_contours(
        make_rectangle(1, 1, 7, 7), reverse_contour(make_rectangle(2, 2, 4, 4))
    ).sum() == pytest.approx(32)
    assert render_contours(reverse_contour(make_rectangle(1, 1, 3, 3))).sum() == pytest.approx(4)


def test_rasterise_clips_to_frame():
    assert render_contours(make_rectangle(-50, -50, 50, 50)).min() == 1
    assert not render_contours(
        make_rectangle(20, 2, 30, 5), make_rectangle(2, 20, 5, 30), make_rectangle(-9, 2, -3, 5)
    ).any()
    assert not rasterise(Glyph((), 0.3), 16).any()


def test_rasterise_preserves_area_and_centres_curved_glyph():
    glyph = demo_typeface().glyphs["o"]
    ink = rasterise(glyph, 125)
    assert ink.sum() == pytest.approx(1e4 * sum(map(compute_signed_area, glyph.contours)), rel=0.01)
    columns = np.flatnonzero(ink.any(axis=0))
    assert columns[0] + columns[-1] == 124


def test_frame_has_pixel_centres_at_integers():
    assert FRAME.to_pixels(np.array([2.5, 9.5])).tolist() == [0, 2]
    assert FRAME.to_ems(np.array([0, 2])).tolist() == [2.5, 9.5]
