from functools import cache

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose

from bilinear_studio import InputError, learn_surface
from bilinear_studio.surfaces.queries.classes import learn_classes
from bilinear_studio.surfaces.queries.completion import (
    complete,
    complete_all,
    complete_near,
    narrow_ranges,
    noise_tolerance,
)
from bilinear_studio.surfaces.queries.paths import interpolate, predict
from bilinear_studio.surfaces.shapes import CIRCLE, HELIX, RINGS, SHEET, SPHERE, TORUS


@cache
def get_learned_surface(shape, method="default"):
    return learn_surface(shape.sample(300 * shape.dimension**2), method, shape.dimension)


def create_circle_points(degrees):
    return np.c_[np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]


def create_helix_points(angles):
    return np.c_[np.cos(angles), np.sin(angles), 0.15 * np.asarray(angles)]


def test_complete_all_returns_both_branches_of_circle():
    x = np.linspace(-0.95, 0.95, 150)
    completions = complete_all(get_learned_surface(CIRCLE), np.c_[x, x * nan])
    y = np.sqrt(1 - x**2)
    assert_allclose([result.points[:, 1] for result in completions], np.c_[-y, y], atol=0.003)
    assert [result.points[0, 0] for result in completions] == x.tolist()


def test_complete_all_usually_returns_both_branches_with_flat_patches():
    x = np.linspace(-0.95, 0.95, 150)
    completions = complete_all(get_learned_surface(CIRCLE, "paper"), np.c_[x, x * nan])
    assert np.mean([len(result.points) == 2 for result in completions]) > 0.9
    assert_allclose(np.hypot(*np.vstack([result.points for result in completions]).T), 1, atol=0.03)


def test_complete_merges_branches_at_fold_and_has_no_solution_beyond():
    assert_allclose(complete(get_learned_surface(CIRCLE), [1.003, nan]).points, [[1.003, 0]], atol=0.03)
    beyond = complete(get_learned_surface(CIRCLE), [1.05, nan])
    assert beyond.points.shape == (0, 2)
    assert beyond.problem.startswith("No answer")


def test_complete_finds_four_intersections_of_line_and_torus():
    actual = complete(get_learned_surface(TORUS), [nan, 0, 0]).points
    assert_allclose(actual[:, 0], [-1.4, -0.6, 0.6, 1.4], atol=0.01)
    assert complete(get_learned_surface(TORUS), [0, 0, nan]).problem


def test_complete_samples_each_branch_when_underdetermined():
    result = complete(get_learned_surface(TORUS), [nan, nan, 0])
    radii = np.hypot(*result.points[:, :2].T)
    assert result.free == 1
    assert sorted(radii[result.branches == n].mean().round(1) for n in set(result.branches)) == [0.6, 1.4]


def test_complete_requires_consistent_values_when_overdetermined():
    assert_allclose(
        complete(get_learned_surface(HELIX), [0, 1, nan]).points[:, 2], [-0.707, 0.236], atol=0.01
    )
    assert complete(get_learned_surface(HELIX), [0, 0.8, nan]).problem


def test_complete_all_accepts_noisy_values_with_noise_tolerance():
    samples, new = HELIX.sample(600, 0.02), HELIX.sample(50, 0.02, seed=1)
    surface = learn_surface(samples)
    completions = complete_all(surface, new * [1, nan, 1], noise_tolerance(surface, samples))
    assert sum(not result.problem for result in completions) >= 48


def test_complete_has_no_solution_beyond_boundary():
    assert_allclose(
        complete(get_learned_surface(SHEET), [0.5, 0, nan]).points[:, 2], [0.3 * np.sin(1)], atol=0.003
    )
    assert complete(get_learned_surface(SHEET), [1.3, 0, nan]).problem


def test_complete_near_stays_on_branch_of_start():
    assert_allclose(complete_near(get_learned_surface(CIRCLE), [0, -1], [0.6, nan]), [0.6, -0.8], atol=0.003)
    assert_allclose(complete_near(get_learned_surface(CIRCLE), [0, -1], [1.5, nan]), [1, 0], atol=0.1)


def test_queries_return_sample_units_when_surface_is_scaled():
    units = np.array([1000, 0.01])
    surface = learn_surface(CIRCLE.sample(300) * units, dimension=1, scale=True)
    assert_allclose(complete(surface, [600, nan]).points / units, [[0.6, -0.8], [0.6, 0.8]], atol=0.003)
    assert_allclose(narrow_ranges(surface, [600, 0], [800, nan]).high / units, [0.8, 0.8], atol=0.003)
    assert_allclose(
        interpolate(surface, create_circle_points([0, 90]) * units, 2).points[1] / units, 0.707, atol=0.03
    )


def test_narrow_ranges_bounds_each_component():
    result = narrow_ranges(get_learned_surface(CIRCLE), [-0.6, nan], [0.8, nan])
    order = result.lows[:, 1].argsort()
    assert_allclose(result.lows[order], [[-0.6, -1], [-0.6, 0.6]], atol=0.003)
    assert_allclose(result.highs[order], [[0.8, -0.6], [0.8, 1]], atol=0.003)


def test_narrow_ranges_finds_corners_of_spherical_region():
    result = narrow_ranges(get_learned_surface(SPHERE), [0.5, 0.5, 0], [nan, nan, nan])
    assert_allclose(result.lows, [[0.5, 0.5, 0]], atol=0.005)
    assert_allclose(result.highs, np.sqrt([[0.75, 0.75, 0.5]]), atol=0.005)


def test_narrow_ranges_has_no_solution_when_box_misses_surface():
    result = narrow_ranges(get_learned_surface(SPHERE), [-0.5] * 3, [0.5] * 3)
    assert result.problem.startswith("No answer")
    assert np.isnan(result.low).all()


def test_interpolate_takes_shorter_arc_in_equal_steps():
    actual = interpolate(get_learned_surface(CIRCLE), 1.1 * create_circle_points([-10, 150, 190]), 4).points
    assert_allclose(actual, create_circle_points([-10, 30, 70, 110, 150, 160, 170, 180, 190]), atol=0.005)


def test_interpolate_follows_great_circle():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 2))).Q.T
    arc = create_circle_points(np.linspace(0, 140, 11)) @ axes
    assert_allclose(interpolate(get_learned_surface(SPHERE), arc[[0, -1]], 10).points, arc, atol=0.01)


def test_interpolate_does_not_jump_between_helix_turns():
    turn = create_helix_points(np.linspace(-np.pi, np.pi, 9))
    assert_allclose(interpolate(get_learned_surface(HELIX), turn[[0, -1]], 8).points, turn, atol=0.01)


@pytest.mark.parametrize("query", [interpolate, predict])
def test_path_queries_are_empty_between_disconnected_components(query):
    route = query(get_learned_surface(RINGS), [[-0.5, 0], [0.5, 0]])
    assert route.points.shape == (0, 2)
    assert "separate pieces" in route.problem


def test_predict_completes_full_circle():
    actual = predict(get_learned_surface(CIRCLE), create_circle_points([0, 30]), 12).points
    assert_allclose(actual, create_circle_points(np.arange(60, 420, 30)), atol=0.01)


def test_predict_preserves_geodesic_curvature_of_three_points():
    parallel = np.c_[0.8 * create_circle_points(np.arange(0, 200, 25)), np.full(8, 0.6)]
    assert_allclose(predict(get_learned_surface(SPHERE), parallel[:3], 5).points, parallel[3:], atol=0.02)


def test_predict_stops_at_boundary():
    route = predict(get_learned_surface(HELIX), create_helix_points([3, 4]), 5)
    assert_allclose(route.points, create_helix_points([5, 6]), atol=0.01)
    assert route.problem == "The surface ends after 2 of 5 steps."
    assert predict(get_learned_surface(HELIX), create_helix_points([3, 3])).problem.startswith("No answer")


def test_classify_returns_label_of_nearest_surface():
    samples = np.vstack([CIRCLE.sample(40), 1.05 * CIRCLE.sample(40, seed=1)])
    classes = learn_classes(samples, np.repeat(["inner", "outer"], 40), dimension=1)
    ring = create_circle_points(np.arange(0, 360, 10))
    result = classes.classify(np.vstack([1.01 * ring, 1.04 * ring]))
    assert result.predicted.tolist() == ["inner"] * 36 + ["outer"] * 36
    assert_allclose(result.points, np.vstack([ring, 1.05 * ring]), atol=0.01)


@pytest.mark.parametrize(
    ("run_query", "message"),
    [
        (lambda surface: complete(surface, [1, 2, nan]), "3 coordinates"),
        (lambda surface: complete(surface, [np.inf, nan]), "finite"),
        (lambda surface: narrow_ranges(surface, [1, 0], [0, 1]), "above its maximum"),
        (lambda surface: interpolate(surface, [[1, 0]]), "two points"),
        (lambda surface: predict(surface, [[1, 0], [nan, 1]]), "finite"),
        (lambda surface: predict(surface, [[1, 0], [0, 1]], 0), "steps"),
    ],
)
def test_queries_reject_invalid_arguments(run_query, message):
    with pytest.raises(InputError, match=message):
        run_query(get_learned_surface(CIRCLE))
