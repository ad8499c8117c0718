import numpy as np
import pytest

from bilinear_studio.surfaces.chart import Chart
from bilinear_studio.surfaces.learn import learn_surface


def test_chart_coordinates_round_trip_and_follow_paraboloid():
    flat = np.random.default_rng(0).uniform(-1, 1, (1500, 2)) * (2, 1)
    bowl = np.c_[flat, 0.2 * (flat**2).sum(axis=1)]
    chart = Chart(learn_surface(bowl, "paper", dimension=2, patches=24, neighbours=80), dimension=5)
    coordinates = np.array([[0, 0], [1.2, 0.5], [-1, -1]])
    points = chart.compute_points(coordinates)
    assert chart.compute_coordinates(points) == pytest.approx(coordinates)
    assert points[:, 2] == pytest.approx(0.2 * (points[:, :2] ** 2).sum(axis=1), abs=0.04)

    above = points[0] + (0, 0, 0.1)
    assert chart.move_point(above, chart.compute_coordinates(above)) == pytest.approx(above)
    assert chart.move_point(above, coordinates[1]) == pytest.approx(points[1] + (0, 0, 0.1), abs=0.03)
