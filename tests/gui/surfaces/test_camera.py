import numpy as np
import pytest

from bilinear_studio.gui.panes.surfaces.camera import Camera, ViewProjection, fit_view_basis
from bilinear_studio.gui.panes.surfaces.painting import compute_ticks


@pytest.mark.parametrize("sample_count", [2, 50])
def test_unproject_position_inverts_projection_on_mixed_axes(sample_count):
    points = np.random.default_rng(0).normal(size=(sample_count, 6)) * [1, 2, 3, 4, 5, 600]
    basis = fit_view_basis(points, tuple("abcdef"), (-1, 2, -3), points.std(axis=0))
    projection = ViewProjection(basis, 200 * Camera().compute_rotation(is_3d=True), np.array([300, 200, 0]))
    point = projection.unproject_position(np.array([120, 80]), points, depth_offset=0.2)
    assert projection.project_points(point)[:2] == pytest.approx([120, 80])


def test_fit_view_basis_orders_principal_axes_by_variance_with_positive_signs():
    points = np.vstack([np.diag([1.0, 5, 2, 9]), -np.diag([1.0, 5, 2, 9])])
    basis = fit_view_basis(points, tuple("abcd"), (-1, -2, -3), np.ones(4))
    assert pytest.approx(np.eye(4)[[3, 1, 2]]) == 9 * basis.matrix.T


def test_compute_ticks_returns_round_values_at_their_pixels():
    basis = fit_view_basis(np.array([[0.0, 100], [1, 101]]), ("a", "b"), (1, 0), np.ones(2))
    projection = ViewProjection(basis, 300 * Camera().compute_rotation(is_3d=False), np.array([250, 250, 0]))
    pixels, labels = zip(*compute_ticks(projection, 1, 500), strict=True)
    assert labels == ("0", "0.2", "0.4", "0.6", "0.8", "1")
    assert pixels[1] == pytest.approx(projection.project_points(np.array([0.2, 100]))[1])
