import numpy as np

from bilinear_studio.documents.fonts.editor.outline_editing import (
    PointIndex,
    compute_smooth_mask,
    move_points,
)
from bilinear_studio.glyphs.outlines import get_line_mask, make_polygon
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts.library import demo_typeface


def test_move_points_keeps_lines_straight():
    square = Glyph((make_polygon([[0, 0], [1, 0], [1, 1], [0, 1]]),), 1)
    [moved] = move_points(square, [PointIndex(0, 0, 0)], np.array([0.2, 0.1])).contours
    assert moved[0, 0].tolist() == [0.2, 0.1]
    assert get_line_mask(moved).all()


def test_move_points_keeps_node_smooth_when_its_handle_moves():
    glyph = demo_typeface().glyphs["O"]
    moved = move_points(glyph, [PointIndex(0, 1, 1)], np.array([0.03, 0.03])).contours[0]
    assert np.array_equal(compute_smooth_mask(moved), compute_smooth_mask(glyph.contours[0]))
