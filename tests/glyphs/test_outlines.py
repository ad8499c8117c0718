import numpy as np
import pytest

from bilinear_studio.glyphs import outlines
from bilinear_studio.glyphs.typeface import Glyph

SQUARE = Glyph((outlines.make_polygon([(0, 0), (1, 0), (1, 1), (0, 1)]),), 1.2)
DOME = Glyph((np.array([[(0, 0), (1 / 3, 0), (2 / 3, 0)], [(1, 0), (1, 1), (0, 1)]]),), 1.0)


def compute_area(glyph):
    return sum(map(outlines.compute_signed_area, glyph.contours))


def test_compute_bounds_excludes_handles():
    assert outlines.compute_bounds(DOME) == pytest.approx((0, 0, 1, 0.75))
    assert outlines.compute_bounds(Glyph((), 1)) == (0, 0, 0, 0)


def test_add_extrema_inserts_node_and_preserves_shape():
    (contour,) = outlines.add_extrema(DOME).contours
    assert contour[:, 0] == pytest.approx(np.array([(0, 0), (1, 0), (0.5, 0.75)]))
    assert outlines.compute_signed_area(contour) == pytest.approx(0.6, abs=0.002)


def test_transform_glyph_preserves_winding_when_reflecting():
    assert compute_area(outlines.transform_glyph(DOME, [[-2, 0], [0, 1]])) == pytest.approx(
        2 * compute_area(DOME)
    )


def test_outline_pen_round_trips_glyph():
    pen = outlines.OutlinePen()
    outlines.draw_glyph(DOME, pen, 1000)
    assert pen.get_glyph(1000, 1000).contours[0] == pytest.approx(DOME.contours[0])


def test_compute_union_merges_overlapping_squares():
    shifted = outlines.transform_glyph(SQUARE, offset=(0.5, 0))
    union = outlines.compute_union(SQUARE, [shifted])
    assert (compute_area(union), len(union.contours[0]), union.advance) == pytest.approx((1.5, 4, 1.2))


def test_compute_difference_gives_clockwise_hole():
    ring = outlines.compute_difference(SQUARE, outlines.transform_glyph(SQUARE, np.eye(2) / 2, (0.25, 0.25)))
    assert sorted(map(outlines.compute_signed_area, ring.contours)) == pytest.approx([-0.25, 1])
