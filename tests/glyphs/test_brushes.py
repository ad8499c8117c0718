import numpy as np
import pytest

from bilinear_studio.glyphs.brushes import erase_stroke, make_stroke, paint_stroke, warp_along_stroke
from bilinear_studio.glyphs.outlines import compute_bounds, compute_signed_area
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts.library import demo_typeface


def get_nodes(glyph):
    return np.concatenate(glyph.contours)[:, 0]


def compute_area(glyph):
    return sum(map(compute_signed_area, glyph.contours))


@pytest.mark.parametrize("radius", [0.005, 0.04, 0.2])
def test_make_stroke_gives_bar_with_round_caps(radius):
    stroke = make_stroke([(0, 0), (0, 0.5)], radius)
    assert compute_bounds(stroke) == pytest.approx((-radius, -radius, radius, 0.5 + radius), abs=0.001)
    assert compute_area(stroke) == pytest.approx(radius + np.pi * radius**2, rel=0.02)
    assert len(get_nodes(stroke)) <= 8


def test_erase_stroke_removes_painted_dot():
    dot = paint_stroke(Glyph((), 0.5), [(0.2, 0.2)], 0.05)
    assert (len(get_nodes(dot)), dot.advance) == (4, 0.5)
    assert erase_stroke(dot, [(0.2, 0.2)], 0.08).contours == ()


@pytest.mark.parametrize(("tool", "sign"), [(paint_stroke, 1), (erase_stroke, -1)])
def test_brushes_preserve_distant_nodes_exactly(tool, sign):
    glyph = demo_typeface().glyphs["B"]
    changed = tool(glyph, [(-0.1, 0.2), (0.22, 0.2)], 0.03)
    assert sign * (compute_area(changed) - compute_area(glyph)) > 0.002
    distant_nodes = {tuple(node) for node in get_nodes(glyph) if abs(node[1] - 0.2) > 0.04}
    assert distant_nodes <= set(map(tuple, get_nodes(changed)))


def test_warp_along_stroke_moves_nodes_and_keeps_them_smooth():
    disc = make_stroke([(0, 0)], 0.3)
    (before,), (after,) = disc.contours, warp_along_stroke(disc, [(0.3, 0), (0.4, 0.05)], 0.25).contours
    right, left = before[:, 0, 0].argmax(), before[:, 0, 0].argmin()
    assert after[right, 0] - before[right, 0] == pytest.approx((0.1, 0.05), abs=0.002)
    adjacent_segments = [left - 1, left]
    np.testing.assert_array_equal(after[adjacent_segments], before[adjacent_segments])
    points = after @ [1, 1j]
    turning_angles = np.angle((points[:, 1] - points[:, 0]) / (points[:, 0] - np.roll(points[:, 2], 1)))
    assert len(after) == 4
    assert np.abs(turning_angles).max() < 1e-9
