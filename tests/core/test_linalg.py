import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

from bilinear_studio.core.linalg import (
    compute_pairwise_squared_distances,
    compute_principal_axes,
    compute_squared_distances,
    create_gaussian_weights,
    normalize_signs,
    sample_farthest_points,
    solve_ridge,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_solve_ridge_scales_penalty_by_trace_of_each_matrix():
    gram = np.array([np.diag([1.0, 3.0]), np.diag([100.0, 300.0])])
    solution = solve_ridge(gram, np.ones((2, 2, 1)), 0.5, epsilon=0)
    np.testing.assert_allclose(solution[..., 0], [[1 / 2, 1 / 4], [1 / 200, 1 / 400]])


def test_solve_ridge_preserves_input_and_dtype():
    gram = np.eye(3, dtype=np.float32)
    assert solve_ridge(gram, gram, 0.1).dtype == np.float32
    np.testing.assert_array_equal(gram, np.eye(3))


def test_solve_ridge_returns_zero_when_features_are_zero():
    np.testing.assert_array_equal(solve_ridge(np.zeros((2, 2)), np.zeros((2, 1)), 0.1), [[0], [0]])


def test_normalize_signs_makes_largest_entry_positive():
    np.testing.assert_array_equal(normalize_signs(np.array([[1, -2], [-1, 2]])), [[-1, 2], [-1, 2]])


@pytest.mark.parametrize("shape", [(30, 5), (5, 30), (4, 30, 5), (4, 5, 30)])
def test_compute_principal_axes_matches_svd(rng, shape):
    samples = rng.normal(size=shape)
    centered = samples - samples.mean(axis=-2, keepdims=True)
    expected = normalize_signs(np.linalg.svd(centered).Vh[..., :3, :])
    np.testing.assert_allclose(compute_principal_axes(centered, 3), expected, atol=1e-10)


def test_compute_pairwise_squared_distances_matches_cdist_with_zero_diagonal(rng):
    points = rng.normal(100, 1, (6, 4))
    distances = compute_pairwise_squared_distances(points)
    np.testing.assert_allclose(distances, cdist(points, points, "sqeuclidean"))
    assert not distances.diagonal().any()


def test_compute_squared_distances_matches_cdist_for_each_batch(rng):
    points = rng.normal(size=(2, 7, 3))
    centers = rng.normal(size=(4, 3))
    expected = [cdist(batch, centers, "sqeuclidean") for batch in points]
    np.testing.assert_allclose(compute_squared_distances(points, centers), expected)


def test_sample_farthest_points_returns_selection_order_and_covering_radius():
    points = np.array([[0.0], [1.0], [4.0], [10.0]])
    assert sample_farthest_points(points, 3) == ([0, 3, 2], 1.0)


def test_sample_farthest_points_stops_at_min_distance():
    points = np.array([[0.0], [1.0], [4.0], [10.0]])
    assert sample_farthest_points(points, 4, min_distance=5) == ([0, 3], 4.0)


def test_sample_farthest_points_skips_duplicates():
    assert sample_farthest_points(np.array([[1.0], [1.0], [2.0], [2.0]]), 4) == ([0, 2], 0.0)


def test_create_gaussian_weights_matches_gaussian_filter_away_from_borders(rng):
    signal = rng.normal(size=40)
    weights = create_gaussian_weights(np.arange(10, 30), 40, 2.0)
    np.testing.assert_allclose(weights @ signal, gaussian_filter1d(signal, 2.0)[10:30], atol=1e-6)


def test_create_gaussian_weights_truncates_and_normalizes_rows():
    weights = create_gaussian_weights(np.array([0.0]), 4, 1.0, min_weight=0.5)
    np.testing.assert_allclose(weights, np.array([[1, np.exp(-0.5), 0, 0]]) / (1 + np.exp(-0.5)), rtol=1e-6)
