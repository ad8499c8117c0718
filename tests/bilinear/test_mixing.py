import numpy as np
import pytest

from bilinear_studio import Fitter, Mixer, blend, random_point, sweep_labels, sweep_slider, sweep_through
from bilinear_studio.bilinear.mixing import find_smooth_order


@pytest.fixture
def fitter():
    return Fitter(np.random.default_rng(0).normal(size=(5, 4, 3, 20)))


@pytest.fixture
def model(fitter):
    return fitter.fit((4, 3, 2))


def test_mixer_matches_equation_24_whichever_factors_change(model):
    rng = np.random.default_rng(1)
    mixer = Mixer(model)
    point = model.mean()
    for _ in range(60):
        for factor in rng.choice(3, rng.integers(3), replace=False):
            point[factor][0] += rng.normal()  # In place, so a cached reference would be stale.
        expected = np.einsum("i,j,l,ijlk->k", *point, model.basis)
        assert mixer.render(point) == pytest.approx(expected, abs=1e-4)
        assert model.render(point) == pytest.approx(expected)


def test_render_of_cell_equals_its_reconstruction(model):
    assert model.render(model.cell((4, 1, 2))) == pytest.approx(model.reconstruct()[4, 1, 2])


def test_sweep_slider_loops_smoothly_between_two_deviations(model):
    start = model.cell((1, 2, 0))
    points = sweep_slider(model, start, 1, 2, 200)
    values = np.array([(point[1] - model.mean()[1])[2] / model.deviations[1][2] for point in points])
    assert (values.min(), values.max()) == pytest.approx((-2, 2), abs=0.01)
    assert np.abs(values - np.roll(values, 1)).max() < 0.07
    assert np.concatenate(points[0]) == pytest.approx(np.concatenate(start))


def test_sweep_labels_visits_each_label_and_midpoint(model):
    points = sweep_labels(model, model.mean(), 0, 9)
    assert np.array([point[0] for point in points[::2]]) == pytest.approx(model.vectors[0])
    assert points[1][0] == pytest.approx(blend(points[0], points[2], 0.5)[0])
    assert all(np.array_equal(point[1], model.mean()[1]) for point in points)


def test_sweep_through_single_point_is_constant(model):
    assert [point[0].tolist() for point in sweep_through([model.mean()], 3)] == [model.mean()[0].tolist()] * 3


def test_random_point_is_within_label_range_and_has_one_hot_style(fitter):
    model = fitter.fit((1, 3, 2), style=0)
    rng = np.random.default_rng(0)
    for _ in range(20):
        style, content, _ = random_point(model, rng)
        assert sorted(style) == pytest.approx([0, 0, 0, 0, 1])
        assert (np.abs(content) <= np.abs(model.vectors[1]).max(axis=0) + 1e-12).all()


def test_find_smooth_order_sorts_shuffled_circle():
    steps = np.random.default_rng(0).permutation(30)
    order = find_smooth_order(np.c_[np.cos(steps * np.pi / 15), np.sin(steps * np.pi / 15)])
    assert order[0] == 0
    assert set(np.diff(steps[order]) % 30) in ({1}, {29})


def test_find_smooth_order_keeps_order_of_equidistant_points():
    assert find_smooth_order(np.random.default_rng(0).normal(size=(12, 200))).tolist() == list(range(12))
