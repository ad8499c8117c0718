import numpy as np
import pytest

from bilinear_studio import LabelSurface, fit_asymmetric, fit_symmetric
from bilinear_studio.core.errors import InputError


def create_rotating_bumps(angles):
    """Return three styles of a bump at each of `angles` on a ring of 40 pixels, shape [3, angles, 40]."""
    offsets = np.linspace(0, 2 * np.pi, 40, endpoint=False) - np.radians(angles)[:, None]
    return np.array([height * np.exp(1.5 * np.cos(offsets)) for height in (1, 2, 3)])


@pytest.fixture(scope="module")
def model():
    return fit_symmetric(create_rotating_bumps(np.arange(0, 360, 10)), (1, 7))


@pytest.fixture(scope="module")
def surface(model):
    return LabelSurface(model, 1)


def test_blend_follows_surface_where_linear_interpolation_cross_fades(model, surface):
    start, end = model.vectors[1][[33, 9]]
    along, straight = (
        np.abs(model.render((model.vectors[0][0], vector)) - create_rotating_bumps([30])[0, 0]).max()
        for vector in (surface.blend(start, end, 0.5), (start + end) / 2)
    )
    assert along < 0.15 < 2 < straight
    assert surface.blend(start, end, 0) == pytest.approx(start)
    assert surface.blend(start, end, 1) == pytest.approx(end)


def test_slide_stays_on_branch_and_stops_at_fold(model, surface):
    vectors = model.vectors[1]
    top = int(vectors[:, 1].argmax())
    for side in (1, -1):
        start, goal = (top + 6 * side) % 36, (top + 11 * side) % 36
        slid = surface.slide(vectors[start], {1: vectors[goal, 1]})
        assert (surface.nearest_label(slid), slid[1]) == (goal, pytest.approx(vectors[goal, 1], abs=1e-3))
        assert surface.nearest_label(surface.slide(vectors[(top + 3 * side) % 36], {1: 1.0})) == top


def test_slide_preserves_pinned_coefficient(model, surface):
    start = model.vectors[1][(model.vectors[1][:, 1].argmax() + 5) % 36]
    assert surface.slide(start, {2: 0.0}, [1])[1] == pytest.approx(start[1], abs=0.005)
    assert surface.slide(start, {2: 0.0})[1] != pytest.approx(start[1], abs=0.03)


def test_label_surface_rejects_unsuitable_factor(model):
    grid = create_rotating_bumps(np.arange(0, 360, 10))
    for invalid_model, factor, message in (
        (model, 0, "12 labels or more, and .* has 3"),
        (fit_asymmetric(grid, 1, style=1), 1, "asymmetric"),
        (fit_symmetric(grid, (1, 1)), 1, "Raise the rank"),
    ):
        with pytest.raises(InputError, match=message):
            LabelSurface(invalid_model, factor)
