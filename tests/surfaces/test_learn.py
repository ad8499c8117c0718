import numpy as np
import pytest
from scipy.spatial import KDTree

from bilinear_studio import InputError, Surface, learn_surface
from bilinear_studio.core.methods import Method, MethodRegistry
from bilinear_studio.surfaces import learn
from bilinear_studio.surfaces.queries.graph import get_surface_graph
from bilinear_studio.surfaces.shapes import CURVE, HELIX, SHEET, error_curve
from tests.surfaces.known_shapes import CASES, evaluate_case, sample_shape, sphere


@pytest.mark.parametrize(
    "name", ["sphere", "noisy torus", "open wavy sheet", "helix", "two spheres", "3-sphere"]
)
def test_learn_surface_estimates_dimension_and_outperforms_nearest_sample(name):
    surface, gain = evaluate_case(name, 1)
    assert surface.dimension == CASES[name][1]
    assert gain > 300


def test_learn_surface_removes_outliers():
    assert evaluate_case("torus with outliers", 1)[1] > 150


def test_learn_surface_paper_method_reaches_published_gain():
    assert evaluate_case("sphere", 1, method="paper")[1] > 4


def test_learn_surface_ignores_duplicate_samples():
    samples = sample_shape(sphere, 60)
    assert learn_surface(samples.repeat(9, axis=0)).centres == pytest.approx(learn_surface(samples).centres)


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("count", [3, 4, 5, 8])
def test_learn_surface_fits_line_to_few_collinear_samples(method, count):
    surface = learn_surface(np.outer(np.arange(count), [1.0, 1]), method)
    assert surface.project(np.array([2.0, 0])) == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.full((9, 3), np.nan), "missing"),
        (np.ones((20, 3)), "different samples"),
        (np.ones((9, 1)), "two columns"),
        *((np.random.default_rng(0).normal(size=(400, size)), "noise") for size in (2, 3, 10, 80)),
    ],
)
def test_learn_surface_rejects_invalid_samples(samples, message):
    with pytest.raises(InputError, match=message):
        learn_surface(samples)


@pytest.mark.parametrize("patches", [6, 10, 16])
def test_learn_surface_covers_curve_without_extra_branch_when_patches_are_few(patches):
    nodes = get_surface_graph(
        learn_surface(CURVE.sample(200, 0.012, seed=4), dimension=1, patches=patches)
    ).nodes
    expected = CURVE.sample(5000)
    assert max(KDTree(expected).query(nodes)[0].max(), KDTree(nodes).query(expected)[0].max()) < 0.05


def test_learn_surface_limits_extent_and_patch_count_when_samples_are_few():
    rng = np.random.default_rng(1)
    sample_x = rng.uniform(0, 5, 12)
    surface = learn_surface(np.c_[sample_x, np.sin(sample_x) + rng.normal(0, 0.03, 12)], dimension=1)
    x, y = get_surface_graph(surface).nodes.T
    assert len(surface.centres) <= 12
    assert -1 < x.min() < x.max() < 6
    is_interpolated = (sample_x.min() <= x) & (x <= sample_x.max())
    assert y[is_interpolated] == pytest.approx(np.sin(x[is_interpolated]), abs=0.09)  # Three times the noise.
    assert y == pytest.approx(np.sin(x), abs=0.35)


def test_learn_surface_error_decreases_with_more_noisy_samples():
    errors = error_curve(CURVE, (200, 400, 800), noise=0.012, draws=1).surface
    assert (np.diff(errors) < 0).all()
    assert errors[-1] < 2e-5


@pytest.mark.parametrize(
    ("shape", "count", "noise"),
    [(CURVE, 200, 0.015), (CURVE, 3000, 0.04), (HELIX, 600, 0.02), (SHEET, 1200, 0.04)],
    ids=["curve", "dense curve", "helix", "sheet"],
)
def test_learn_surface_averages_noise_larger_than_sample_spacing(shape, count, noise):
    queries, expected = shape.queries(300)
    actual = learn_surface(shape.sample(count, noise)).project(queries)
    assert ((actual - expected) ** 2).sum(axis=1).mean() < 0.3 * noise**2


def test_learn_surface_averages_noise_where_samples_are_dense():
    time = np.linspace(0, 1, 900)
    angle = 5 * (time - np.sin(2 * np.pi * time) / 7)
    stroke = np.c_[np.cos(angle), np.sin(angle)] + np.random.default_rng(0).normal(0, 0.02, (900, 2))
    radii = np.linalg.norm(learn_surface(stroke).project(stroke), axis=1)
    assert radii == pytest.approx(1, abs=0.02)


def test_learn_surface_runs_implementation_of_registered_method(monkeypatch):
    def learn_x_axis(tree, dimension, patch_count, neighbour_count, progress):
        return Surface(tree.data.mean(axis=0)[None], np.array([[[1.0, 0]]]), np.ones((1, 1)), np.ones(1))

    method = Method("x_axis", "X axis", "One horizontal line.", learn_x_axis)
    monkeypatch.setattr(learn, "SURFACE_METHODS", MethodRegistry(*learn.SURFACE_METHODS, method))
    surface = learn_surface(np.outer(np.arange(5), [1.0, 1]), method="x_axis")
    assert surface.project(np.array([7.0, 9])) == pytest.approx([7, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "flat"}, "default, paper, got 'flat'"),
        ({"dimension": 4}, "dimension must be from 1 to the number of columns, 3, not 4"),
        ({"patches": 0}, "patches must be at least 1, not 0"),
        ({"neighbours": 2}, "at least 3 neighbours for each patch, not 2"),
    ],
)
def test_learn_surface_names_invalid_parameter_and_value(options, message):
    with pytest.raises(InputError, match=message):
        learn_surface(sample_shape(sphere, 20), **options)
