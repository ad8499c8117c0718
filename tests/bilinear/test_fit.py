import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from bilinear_studio import Fitter, InputError, fit_asymmetric, fit_symmetric
from bilinear_studio.bilinear.grid import as_grid
from bilinear_studio.core.progress import OperationCancelledError

PARAMETRIZE_LENGTH = pytest.mark.parametrize("length", [4, 600])


def create_low_rank_cells(shape, ranks, length, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(*ranks, length))
    for axis, size in enumerate(zip(shape, ranks, strict=True)):
        cells = np.moveaxis(np.tensordot(rng.normal(size=size), cells, (1, axis)), 0, axis)
    return cells + noise * rng.normal(size=cells.shape)


def remove_random_cells(cells, missing_fraction, seed=1):
    missing_mask = np.random.default_rng(seed).random(cells.shape[:-1]) < missing_fraction
    return np.where(missing_mask[..., None], np.nan, cells), missing_mask


def compute_squared_error(model, cells, counts=1):
    return np.sum(counts * np.square(model.reconstruct() - cells).sum(axis=-1))


def minimize_with_bfgs(cells, counts, ranks):
    """Return the minimum of equation 13, by BFGS on the vectors with a least-squares basis."""
    root_counts = np.sqrt(counts).reshape(-1, 1)
    target = root_counts * cells.reshape(len(root_counts), -1)
    initial_vectors = [
        np.linalg.svd(cells.swapaxes(0, f).reshape(cells.shape[f], -1), full_matrices=False)[0][:, : ranks[f]]
        for f in (0, 1)
    ]

    def compute_error_and_gradient(flat):
        a = flat[: initial_vectors[0].size].reshape(initial_vectors[0].shape)
        b = flat[initial_vectors[0].size :].reshape(initial_vectors[1].shape)
        design = root_counts * np.kron(a, b)
        basis = np.linalg.lstsq(design, target)[0]
        residual = design @ basis - target
        slope = 2 * (root_counts * residual @ basis.T).reshape(*counts.shape, *ranks)
        gradient = np.einsum("scij,cj->si", slope, b), np.einsum("scij,si->cj", slope, a)
        return np.sum(residual**2), np.concatenate(gradient, axis=None)

    return minimize(
        compute_error_and_gradient, np.concatenate(initial_vectors, axis=None), jac=True, method="BFGS"
    ).fun


@PARAMETRIZE_LENGTH
@pytest.mark.parametrize(
    ("shape", "ranks"), [((9, 8), (3, 2)), ((6, 5, 4), (3, 2, 2)), ((4, 3, 4, 3), (2, 2, 2, 2))]
)
@pytest.mark.parametrize("missing_fraction", [0, 0.15])
def test_fit_symmetric_recovers_exact_model_including_missing_cells(shape, ranks, length, missing_fraction):
    cells = create_low_rank_cells(shape, ranks, length)
    grid, missing_mask = remove_random_cells(cells, missing_fraction)
    model = fit_symmetric(grid, ranks)
    assert_allclose(model.reconstruct(), cells, rtol=0, atol=1e-4)
    assert model.explained == pytest.approx(1)
    assert np.array_equal(model.counts == 0, missing_mask)
    assert np.array_equal(np.isnan(grid[..., 0]), missing_mask), "the input was changed"


@PARAMETRIZE_LENGTH
@pytest.mark.parametrize("style", [0, 1])
def test_fit_asymmetric_equals_truncated_svd(length, style):
    cells = np.random.default_rng(0).normal(size=(6, 7, length))
    model = fit_asymmetric(cells, 3, style)
    stacked = cells.swapaxes(0, 1 - style).reshape(cells.shape[1 - style], -1)
    assert compute_squared_error(model, cells) == pytest.approx(np.sum(np.linalg.svdvals(stacked)[3:] ** 2))
    assert np.array_equal(model.vectors[style], np.eye(cells.shape[style]))


@PARAMETRIZE_LENGTH
@pytest.mark.parametrize("style", [None, 0, 1])
@pytest.mark.parametrize(
    ("max_count", "missing_fraction"), [(1, 0), (1, 0.15), (5, 0), (5, 0.15), (1000, 0.1)]
)
def test_fit_reaches_the_bfgs_minimum_of_the_weighted_error(length, style, max_count, missing_fraction):
    cells = create_low_rank_cells((9, 8), (3, 2), length, noise=0.7)
    grid, missing_mask = remove_random_cells(cells, missing_fraction)
    counts = (
        np.round(max_count ** np.random.default_rng(2).random(missing_mask.shape)).astype(int) * ~missing_mask
    )
    model = Fitter(replace(as_grid(grid), counts=counts)).fit((3, 2), style)
    error = compute_squared_error(model, cells, counts)
    assert error == pytest.approx(minimize_with_bfgs(cells, counts, model.ranks), rel=1e-3)
    mean = np.tensordot(counts / counts.sum(), cells, 2)
    assert model.explained == pytest.approx(1 - error / np.sum(counts[..., None] * (cells - mean) ** 2))


@pytest.mark.parametrize("ranks", [(5, 9), (7, 7), (10, 6), (10, 10)])
def test_fit_symmetric_bounds_missing_cells_when_rank_is_too_high(ranks):
    cells = create_low_rank_cells((10, 10), (2, 2), 30, noise=1) + 100
    grid, missing_mask = remove_random_cells(cells, 0.4)
    reconstruction = fit_symmetric(grid, ranks).reconstruct()
    assert np.std((reconstruction - cells)[missing_mask]) < 1.5 * cells.std()


def test_fit_symmetric_bounds_missing_cell_determined_by_one_weak_component():
    cells = np.random.default_rng(0).normal(size=(12, 4, 4, 200))
    grid = cells.copy()
    grid[3, 1, 2] = grid[7, 0, 0] = np.nan
    errors = fit_symmetric(grid, (11, 4, 4)).reconstruct() - cells
    assert errors[np.isnan(grid)].std() < 1.3


@PARAMETRIZE_LENGTH
def test_fit_symmetric_imputes_unobserved_label_as_mean_label(length):
    cells = create_low_rank_cells((8, 6), (3, 2), length)
    grid = cells.copy()
    grid[0] = np.nan
    reconstruction = fit_symmetric(grid, (3, 2)).reconstruct()
    assert_allclose(reconstruction[1:], cells[1:], rtol=0, atol=1e-4)
    assert_allclose(reconstruction[0], cells[1:].mean(axis=0), rtol=0, atol=1e-3)


def test_fit_symmetric_treats_cell_with_one_nan_as_missing():
    cells = create_low_rank_cells((8, 6), (2, 2), 5)
    grid = cells.copy()
    grid[2, 3, 1] = np.nan
    model = fit_symmetric(grid, (2, 2))
    assert model.fills(model.cell((2, 3)))
    assert not model.fills(model.cell((2, 2)))
    assert_allclose(model.reconstruct(), cells, rtol=0, atol=1e-4)


@PARAMETRIZE_LENGTH
@pytest.mark.parametrize("level", [0, 0.1, 255])
@pytest.mark.parametrize("missing_fraction", [0, 0.2])
@pytest.mark.parametrize("ranks", [None, (2, 3)])
def test_fit_symmetric_reconstructs_constant_data(length, level, missing_fraction, ranks):
    model = fit_symmetric(remove_random_cells(np.full((4, 5, length), level), missing_fraction)[0], ranks)
    assert_allclose(model.reconstruct(), np.full((4, 5, length), level), rtol=0, atol=1e-5)
    assert model.explained == 1
    assert all((deviations > 0).all() for deviations in model.deviations)


@PARAMETRIZE_LENGTH
@pytest.mark.parametrize("shape", [(1, 5), (5, 1), (1, 1), (40, 2)])
def test_fit_symmetric_reconstructs_narrow_grids_at_full_rank(shape, length):
    cells = np.random.default_rng(0).integers(0, 256, (*shape, length), np.uint8)
    assert_allclose(fit_symmetric(cells, shape).reconstruct(), cells, rtol=0, atol=1e-2)
    assert 0 < fit_symmetric(cells).explained <= 1


def test_fit_symmetric_handles_many_cells_with_short_observations():
    cells = create_low_rank_cells((5000, 8), (3, 2), 3)
    assert np.abs(fit_symmetric(cells).reconstruct() - cells).max() < 1e-6
    grid = cells.copy()
    grid[::7, 3] = np.nan
    assert np.abs(fit_symmetric(grid, (3, 2)).reconstruct() - cells).max() < 1e-3


@pytest.mark.parametrize(("shape", "length"), [((8, 6), 5), ((8, 6), 500), ((24, 20), 4500)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 30), (1, 1e5), (1e-25, 0), (1e25, 0)])
def test_fit_symmetric_accuracy_is_independent_of_scale_and_offset(shape, length, scale, offset):
    truth = create_low_rank_cells(shape, (2, 2), length) + offset
    cells = truth + np.random.default_rng(3).normal(size=truth.shape)
    model = fit_symmetric(cells * scale, (3, 3))
    error = np.sum((model.reconstruct() / scale - cells) ** 2)
    assert error < np.sum((truth - cells) ** 2)
    assert model.explained == pytest.approx(1 - error / np.sum((cells - cells.mean((0, 1))) ** 2), abs=1e-3)


def test_fit_symmetric_in_single_precision_matches_fitter():
    cells = create_low_rank_cells((20, 16), (6, 5), 4000, noise=2)
    single_precision_model = fit_symmetric(cells, (5, 4))
    double_precision_model = Fitter(cells).fit((5, 4))
    assert compute_squared_error(single_precision_model, cells) == pytest.approx(
        compute_squared_error(double_precision_model, cells), rel=1e-5
    )
    assert single_precision_model.vectors[0] == pytest.approx(double_precision_model.vectors[0], abs=1e-3)


@pytest.mark.parametrize(("noise", "style"), [(0, None), (2, None), (2, 0)])
def test_fit_of_sketched_grid_matches_exact_fit(monkeypatch, noise, style):
    cells = (create_low_rank_cells((16, 14), (3, 2), 1100, noise) + 30).astype(np.float32)
    grid, missing_mask = remove_random_cells(cells, 0.2)
    exact = Fitter(grid).fit((4, 3), style)
    monkeypatch.setattr("bilinear_studio.bilinear.preprocessing.MAX_REDUCED_CELLS", 100)
    monkeypatch.setattr("bilinear_studio.bilinear.preprocessing.MIN_SKETCHED_ELEMENTS", 0)
    fitter = Fitter(grid)
    fractions = []
    model = fitter.fit((4, 3), style, fractions.append)
    assert fitter._preprocessed.is_sketched
    assert fractions == sorted(fractions)
    error = compute_squared_error(model, cells, ~missing_mask)
    assert error == pytest.approx(compute_squared_error(exact, cells, ~missing_mask), rel=2e-3, abs=1e-2)
    assert (
        compute_squared_error(model, cells, missing_mask)
        < 1.01 * compute_squared_error(exact, cells, missing_mask) + 1e-2
    )
    assert model.explained == pytest.approx(
        1 - error / np.square(cells[~missing_mask] - cells[~missing_mask].mean(0)).sum()
    )


@pytest.mark.parametrize("noise", [0, 0.5, 1.5])
def test_default_ranks_exclude_noise_components(noise):
    assert fit_symmetric(create_low_rank_cells((14, 12), (3, 4), 300, noise)).ranks == (3, 4)


def test_default_ranks_include_two_weak_components_of_four():
    cells = create_low_rank_cells((4, 9), (4, 3), 300)
    cells = np.linalg.qr(cells.reshape(4, -1).T)[0].T.reshape(cells.shape) * np.reshape(
        [9, 3, 1, 1], (4, 1, 1)
    )
    assert fit_symmetric(cells).ranks == (4, 3)


def test_spectrum_equals_explained_variance_at_each_rank():
    fitter = Fitter(create_low_rank_cells((6, 5), (4, 4), 20, noise=1) + 50)
    assert fitter.spectra[1] == pytest.approx([fitter.fit((6, rank)).explained for rank in range(1, 6)])


@pytest.mark.parametrize("missing_fraction", [0, 0.05])
def test_vector_signs_are_independent_of_rank_and_label_order(missing_fraction):
    grid, _ = remove_random_cells(create_low_rank_cells((9, 8), (4, 4), 50, noise=0.1) + 3, missing_fraction)
    low, high, flipped = (
        fit_symmetric(*arguments) for arguments in [(grid, (3, 4)), (grid, (5, 5)), (grid[::-1], (3, 4))]
    )
    assert (np.sum(low.vectors[0] * high.vectors[0][:, :3], axis=0) > 0.8).all()
    assert flipped.vectors[0][::-1] == pytest.approx(low.vectors[0], abs=1e-3)


@pytest.mark.parametrize(
    ("shape", "missing_fraction"), [((12, 10, 30000), 0), ((12, 10, 30000), 0.1), ((50, 40, 1500), 0)]
)
def test_fit_symmetric_peak_memory_is_near_grid_size(shape, missing_fraction):
    grid = remove_random_cells(create_low_rank_cells(shape[:2], (3, 3), shape[2], noise=1), missing_fraction)[
        0
    ].astype(np.float32)
    tracemalloc.start()
    fit_symmetric(grid, (6, 5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * grid.nbytes


@pytest.mark.parametrize(
    ("grid", "ranks", "message"),
    [
        (np.ones((3, 4, 2)), (4, 2), "rank of style must be a whole number from 1 to 3"),
        (np.ones((3, 4, 2)), (2, 0), "rank of content"),
        (np.ones((3, 4, 2)), (2, 1.5), "whole number"),
        (np.ones((3, 4, 2)), (2,), "one rank for each factor"),
        (np.ones((3, 4)), None, "styles, contents, features"),
        (np.ones((0, 4, 2)), None, "styles, contents, features"),
        (np.full((3, 4, 2), np.nan), None, "nothing to fit"),
        (np.full((3, 4, 2), np.inf), None, r"Cell \(0, 0\) .* infinite"),
    ],
)
def test_fit_symmetric_rejects_invalid_input(grid, ranks, message):
    with pytest.raises(InputError, match=message):
        fit_symmetric(grid, ranks)


def test_fit_symmetric_progress_increases_to_one():
    grid, _ = remove_random_cells(create_low_rank_cells((9, 8), (3, 2), 600, noise=1), 0.1)
    fractions = []
    fit_symmetric(grid, (3, 2), fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_fitter_is_reusable_after_cancellation():
    grid, _ = remove_random_cells(create_low_rank_cells((9, 8), (3, 2), 600, noise=1), 0.1)
    expected = fit_symmetric(grid, (3, 2))

    def cancel_partway(fraction):
        if fraction > 0.3:
            raise OperationCancelledError

    fitter = Fitter(grid)
    with pytest.raises(OperationCancelledError):
        fitter.fit((3, 2), progress=cancel_partway)
    assert np.array_equal(fitter.fit((3, 2)).basis, expected.basis)


@pytest.mark.parametrize(("noise", "missing_fraction"), [(0, 0.05), (0, 0.3), (0.5, 0.15)])
def test_default_ranks_do_not_increase_with_missing_cells(noise, missing_fraction):
    assert Fitter(
        remove_random_cells(create_low_rank_cells((14, 12), (3, 4), 300, noise), missing_fraction)[0]
    ).sensible_ranks == (3, 4)
