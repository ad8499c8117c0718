import pytest

from bilinear_studio.lips.contours import compute_contour_error, denormalize_contours, normalize_contours
from tests.talker import create_ellipse


def test_normalize_contours_removes_pose_and_is_invertible():
    contour = create_ellipse(60, 30, 25) / (1.2, 1)
    shape, pose = normalize_contours(contour, 1.2)
    assert shape == pytest.approx(create_ellipse(1, 0.5, centre=0).ravel())
    assert denormalize_contours(shape, pose, 1.2) == pytest.approx(contour)


def test_compute_contour_error_returns_curve_distance_in_widths():
    assert compute_contour_error(create_ellipse(104, 104), create_ellipse(100, 100)) == pytest.approx(
        0.02, rel=0.01
    )
