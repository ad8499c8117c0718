import numpy as np
import pytest

from bilinear_studio import InputError, Surface, learn_surface
from bilinear_studio.surfaces.learn import needs_scaling
from tests.surfaces.known_shapes import draw_two_spheres, sample_shape, sheet, sphere


def test_project_returns_global_nearest_point_between_components():
    surface = learn_surface(sample_shape(draw_two_spheres, 600))
    actual = surface.project(np.array([[1.45, 0, 0], [1.55, 0, 0], [-6, 0, 0]]))
    assert actual == pytest.approx(np.array([[1, 0, 0], [2, 0, 0], [-1, 0, 0]]), abs=0.03)


def test_project_stops_at_boundary_of_open_sheet():
    assert learn_surface(sample_shape(sheet, 600)).project(np.array([9.0, 0, 0]))[0] == pytest.approx(
        2, abs=0.5
    )


def test_project_rejects_wrong_column_count():
    with pytest.raises(InputError, match="3 columns"):
        learn_surface(sample_shape(sphere, 50)).project(np.zeros((4, 2)))


def test_spread_points_and_tangents_match_sphere():
    surface = learn_surface(sample_shape(sphere, 300))
    points = surface.spread_points(200)
    assert np.linalg.norm(points, axis=1) == pytest.approx(1, abs=0.01)
    assert np.abs(np.matvec(surface.tangents(points), points)).max() < 0.05


def test_from_arrays_restores_column_scales():
    units = np.array([1000, 1, 0.01])
    samples, expected = sample_shape(sphere, 300) * units, sample_shape(sphere, 20, 1)
    assert needs_scaling(samples)
    surface = Surface.from_arrays(learn_surface(samples, scale=True).arrays())
    assert surface.project(expected * units) / units == pytest.approx(expected, abs=0.01)
