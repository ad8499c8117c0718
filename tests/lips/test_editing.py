import numpy as np
import pytest

from bilinear_studio import shipped_lip_model
from bilinear_studio.lips.editing import drag_along_surface, drag_inner_contour
from tests.talker import get_talking_contours


def create_inner_contour(gap):
    turn = np.arange(40) * np.pi / 20
    return np.column_stack([-20 * np.cos(turn), -gap / 2 * np.sin(turn)])


@pytest.mark.parametrize("held", [10, 30])
def test_drag_inner_contour_opens_closed_lips_from_either_lip(held):
    assert drag_inner_contour(create_inner_contour(0), held, np.array([0, 4]))[[10, 30], 1] == pytest.approx(
        [0, 4]
    )
    assert drag_inner_contour(create_inner_contour(0), held, np.array([0, -4]))[[10, 30], 1] == pytest.approx(
        [-4, 0]
    )


def test_drag_inner_contour_stops_at_opposite_lip():
    closed = drag_inner_contour(create_inner_contour(6), 30, np.array([0, -9]))
    assert closed[:21] == pytest.approx(create_inner_contour(6)[:21])
    assert closed[29:32, 1] == pytest.approx(closed[11:8:-1, 1])


def test_drag_along_surface_reaches_target_and_moves_neighbours():
    before = get_talking_contours()[8]
    after = drag_along_surface(before, 30, before[30] + (0, 4), shipped_lip_model().surface, 1.1, held=[0])
    assert (after - before)[[30, 10, 0]] == pytest.approx(np.array([[0, 4], [0, 0], [0, 0]]), abs=1e-6)
    assert (after - before)[26:35, 1].min() > 2
