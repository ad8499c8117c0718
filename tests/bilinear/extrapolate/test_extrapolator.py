import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from bilinear_studio import Extrapolator, Factor, Grid, InputError, Layout, adapt_style, extrapolate
from bilinear_studio.bilinear.extrapolate.extrapolator import EXTRAPOLATION_METHODS
from bilinear_studio.core.progress import OperationCancelledError

HIDDEN_CELLS = {
    "rows": [(s, c) for s in (0, 5) for c in range(4, 10)],
    "columns": [(s, c) for s in range(5, 12) for c in (1, 7)],
    "scattered": [(s, (3 * s + step) % 10) for s in range(12) for step in (0, 4)],
}


def create_table(noise=0.01):
    rng = np.random.default_rng(0)
    a, b, w = rng.normal(size=(12, 2)), rng.normal(size=(10, 2)), rng.normal(size=(2, 2, 20))
    return np.einsum("si,cj,ijk->sck", a, b, w) + noise * rng.normal(size=(12, 10, 20))


def create_image_grid(*channels):
    """Return a grid of random reflectances under lights whose intensity varies across the image."""
    rng = np.random.default_rng(1)
    surfaces = rng.uniform(0.5, 1, (12, 3, 24, 20, *channels))
    lights = gaussian_filter(rng.normal(size=(10, 3, 24, 20, *channels)), 6, axes=(2, 3))
    images = np.einsum("si...,ci...->sc...", surfaces, 50 + 15 * lights / lights.std())
    factors = Factor("person", tuple("abcdefghijkl")), Factor("light", tuple("0123456789"))
    return Grid(Layout(factors, images.shape[2:]), images.reshape(12, 10, -1).clip(0, 255), np.ones((12, 10)))


def test_adapt_style_solves_equations_20_and_21():
    values = create_table(1)
    observed_mask = np.arange(10) < 5
    weight = 0.3
    style = adapt_style(values[1:], values[0], observed_mask, 4)
    u, s, vt = np.linalg.svd(values[1:].transpose(0, 2, 1).reshape(-1, 10), full_matrices=False)
    bases = (u * s)[:, :4].reshape(11, 20, 4)
    b = vt[:4]
    y = values[0, observed_mask].T
    alpha = np.linalg.lstsq((bases @ b[:, observed_mask]).reshape(11, -1).T, y.ravel())[0]
    olc = np.tensordot(alpha, bases, 1)
    hybrid = (y @ b[:, observed_mask].T + weight * olc) @ np.linalg.inv(
        b[:, observed_mask] @ b[:, observed_mask].T + weight * np.eye(4)
    )
    assert style.asymmetric(7) == pytest.approx(y @ np.linalg.pinv(b[:, observed_mask]) @ b[:, 7])
    assert style.combination(7) == pytest.approx(olc @ b[:, 7])
    assert style.hybrid(7, weight) == pytest.approx(hybrid @ b[:, 7])
    assert style.hybrid(7, 0) == pytest.approx(style.asymmetric(7))


@pytest.mark.parametrize("pattern", HIDDEN_CELLS)
@pytest.mark.parametrize("method", ["default", "paper"])
def test_extrapolate_recovers_bilinear_table(pattern, method):
    assert extrapolate(create_table(), method, HIDDEN_CELLS[pattern]).error < 0.25 * create_table().std()


@pytest.mark.parametrize(
    ("pattern", "channels"), [*((pattern, ()) for pattern in HIDDEN_CELLS), ("rows", (3,))]
)
def test_default_has_lower_error_than_paper_on_images(pattern, channels):
    extrapolator = Extrapolator(create_image_grid(*channels), HIDDEN_CELLS[pattern])
    assert extrapolator.fill().error < extrapolator.fill("paper").error


def test_axis_is_the_incomplete_factor():
    assert [Extrapolator(create_table(), HIDDEN_CELLS[pattern]).axis for pattern in ("rows", "columns")] == [
        0,
        1,
    ]


@pytest.mark.parametrize("method", EXTRAPOLATION_METHODS.names)
def test_hidden_cells_are_equivalent_to_missing_cells(method):
    incomplete = create_table()
    incomplete[tuple(np.transpose(HIDDEN_CELLS["scattered"]))] = np.nan
    missing = extrapolate(incomplete, method)
    hidden = extrapolate(create_table(), method, HIDDEN_CELLS["scattered"])
    assert np.array_equal(missing.values, hidden.values)
    assert missing.error is None
    assert hidden.errors[0] == pytest.approx(np.sqrt(np.mean((hidden.values[0] - create_table()[0, 0]) ** 2)))


def test_validated_weight_is_nearly_optimal():
    extrapolator = Extrapolator(create_image_grid(), HIDDEN_CELLS["rows"])
    assert extrapolator.fill("paper").error < 1.1 * min(
        extrapolator.fill("paper", w).error for w in (0, 0.01, 1, 100)
    )


def test_extrapolate_is_invariant_to_feature_units_and_preserves_constants():
    values = create_table(0.3)
    units = np.r_[1e6, np.ones(19)]
    values[..., 1] = 7
    unscaled, scaled = (extrapolate(v, hidden=HIDDEN_CELLS["rows"]).values for v in (values, values * units))
    assert scaled / units == pytest.approx(unscaled)
    assert unscaled[:, 1] == pytest.approx(7)


def test_extrapolate_handles_three_factors():
    result = extrapolate(create_table().reshape(12, 5, 2, 20), hidden=[(0, 1, 1), (0, 4, 0), (3, 2, 1)])
    assert result.cells == ((0, 1, 1), (0, 4, 0), (3, 2, 1))
    assert result.error < 0.1


@pytest.mark.parametrize("method", EXTRAPOLATION_METHODS.names)
@pytest.mark.parametrize("shape", [(2, 2, 1), (2, 5, 3), (3, 2, 1)])
@pytest.mark.parametrize("scale", [0, 1])
def test_extrapolate_returns_finite_values_for_tiny_and_blank_grids(method, shape, scale):
    values = scale * np.random.default_rng(0).random(shape)
    assert extrapolate(values, method, [(0, 0)]).error < 10


def test_extrapolate_transfers_offset_from_single_training_style():
    values = np.arange(8.0).reshape(1, 4, 2) + np.array([0, 10])[:, None, None]
    assert extrapolate(values, hidden=[(1, 2), (1, 3)]).error < 0.1


def test_extrapolate_rejects_invalid_input():
    with pytest.raises(InputError, match="style “3” has no cells"):
        extrapolate(create_table(), hidden=[(2, c) for c in range(10)])
    with pytest.raises(InputError, match="content “1” has no cells"):
        extrapolate(create_table(), hidden=[(s, 0) for s in range(12)])
    with pytest.raises(InputError, match="two rows"):
        extrapolate(create_table()[:1])
    with pytest.raises(InputError, match="no cell"):
        extrapolate(create_table(), hidden=[(12, 0)])
    with pytest.raises(InputError, match="weight"):
        extrapolate(create_table(), "paper", weight=-1)
    for feature in (0, 3):
        values = create_table()
        values[1, 1, feature] = np.nan
        with pytest.raises(InputError, match="NaN throughout"):
            extrapolate(values)


def test_extrapolator_is_reusable_after_cancellation():
    def cancel_partway(fraction):
        if fraction > 0.5:
            raise OperationCancelledError

    extrapolator = Extrapolator(create_image_grid(), [(0, 0)])
    with pytest.raises(OperationCancelledError):
        extrapolator.prepare((0, 0), cancel_partway)
    assert np.array_equal(
        extrapolator.predict((0, 0)), extrapolate(create_image_grid(), hidden=[(0, 0)]).values[0]
    )
