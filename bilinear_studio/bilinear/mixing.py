"""Points in a model's coefficient space: rendering, blending, sweeps, and settings such as "light.2=-1.5"."""

import math
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from bilinear_studio.bilinear.model import Model, Point
from bilinear_studio.core.errors import InputError

MAX_SETTING_MAGNITUDE = 100
"""The bound on a slider setting, in standard deviations, and on a blend fraction."""
SWEEP_DEVIATIONS = 2
MAX_LISTED_NAMES = 12
MAX_REORDERED_POINTS = 150
MAX_REORDERED_LENGTH_RATIO = 0.75
"""Users expect the original label order, so a reordered loop must be shorter than this fraction of it."""


class Mixer:
    """Renders one model quickly while a single factor's coefficients change, as when a slider is dragged.

    Args:
        model: The model to render.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._previous_point: Point = model.mean()
        self._varying_factor = 0
        self._partial_basis: np.ndarray | None = None

    def render(self, point: Point) -> np.ndarray:
        """Evaluate the model at a point.

        Args:
            point: One coefficient vector [r_f] for each factor.

        Returns:
            The observation [K] as float32, in the grid's units.
        """
        changed_factors = [
            factor
            for factor, vector in enumerate(point)
            if not np.array_equal(vector, self._previous_point[factor])
        ]
        if self._partial_basis is None or changed_factors not in ([], [self._varying_factor]):
            if len(changed_factors) == 1:
                self._varying_factor = changed_factors[0]
            partial_basis = self.model.partial(point, self._varying_factor)
            self._partial_basis = partial_basis.astype(np.float32, copy=False)
        self._previous_point = tuple(np.array(vector) for vector in point)
        observation: np.ndarray = point[self._varying_factor].astype(np.float32) @ self._partial_basis
        return observation


def blend(a: Point, b: Point, t: float) -> Point:
    """Interpolate linearly between two points. A vector that is equal in both is preserved exactly.

    Args:
        a: The point at `t` = 0.
        b: The point at `t` = 1.
        t: The blend fraction. Values outside 0 to 1 extrapolate.

    Returns:
        The interpolated point.
    """
    return tuple(start + t * (end - start) for start, end in zip(a, b, strict=True))


def random_point(model: Model, rng: np.random.Generator) -> Point:
    """Sample a plausible point: for each factor, a Dirichlet(0.5) mixture of three labels.

    Unlike a Gaussian sample, it lies in the convex hull of the training vectors, so a random light is never
    negative. The style of an asymmetric model is a single label.

    Args:
        model: The model whose label vectors are mixed.
        rng: The random number generator.

    Returns:
        One coefficient vector [r_f] for each factor.
    """
    point = []
    for factor, vectors in enumerate(model.vectors):
        label_count = 1 if factor == model.style else min(3, len(vectors))
        point.append(rng.dirichlet([0.5] * label_count) @ rng.choice(vectors, label_count, replace=False))
    return tuple(point)


def replace_vector(point: Point, factor: int, vector: np.ndarray) -> Point:
    """Return `point` with `vector` [r_f] as the coefficients of `factor`."""
    return (*point[:factor], vector, *point[factor + 1 :])


def replace_coefficient(model: Model, point: Point, factor: int, component: int, deviations: float) -> Point:
    """Return `point` with one coefficient set to `deviations` standard deviations from its mean."""
    vector = point[factor].copy()
    vector[component] = model.mean()[factor][component] + deviations * model.deviations[factor][component]
    return replace_vector(point, factor, vector)


def point_at(model: Model, settings: Iterable[str], start: Point | None = None) -> Point:
    """Create a point from text settings.

    Args:
        model: The model whose factors and labels the settings name.
        settings: Strings `FACTOR=LABEL`, which are applied first, and `FACTOR.SLIDER=DEVIATIONS`. Sliders
            are numbered from 1, and their values are standard deviations from the mean.
        start: The point to modify. The default is the model's mean.

    Returns:
        One coefficient vector [r_f] for each factor.

    Raises:
        InputError: A setting is malformed, or names an unknown factor, label or slider.
    """
    point = start or model.mean()
    slider_settings = []
    for setting in settings:
        name, separator, value = setting.partition("=")
        if not separator:
            example = model.layout.factors[0]
            raise InputError(
                f"A setting must have the form FACTOR=LABEL, such as {example.name}={example.labels[0]}, "
                f"got {setting}."
            )
        factor, component = _parse_control_name(model, name)
        if component is None:
            named_factor = model.layout.factors[factor]
            label_index = _find_name_index(value, named_factor.labels, f"{named_factor.name} has no label")
            point = replace_vector(point, factor, model.vectors[factor][label_index])
        else:
            slider_settings.append((factor, component, _parse_deviations(setting, value)))
    for slider_setting in slider_settings:
        point = replace_coefficient(model, point, *slider_setting)
    return point


def sweep_slider(model: Model, point: Point, factor: int, component: int, frames: int) -> list[Point]:
    """Create a loop in which one coefficient oscillates between +2σ and −2σ.

    Args:
        model: The model that defines the coefficient's mean and σ.
        point: The start of the loop, and the value of every other coefficient.
        factor: The index of the factor.
        component: The index of the coefficient in that factor's vector.
        frames: The number of points.

    Returns:
        One point for each frame.
    """
    start_deviations = (point[factor] - model.mean()[factor])[component] / model.deviations[factor][component]
    start_phase = np.arcsin(np.clip(start_deviations / SWEEP_DEVIATIONS, -1, 1))
    phases = start_phase + np.linspace(0, 2 * np.pi, frames, endpoint=False)
    return [
        replace_coefficient(model, point, factor, component, SWEEP_DEVIATIONS * sine)
        for sine in np.sin(phases)
    ]


def sweep_labels(model: Model, point: Point, factor: int, frames: int) -> list[Point]:
    """Interpolate through one factor's labels, from the first to the last.

    Args:
        model: The model that has the labels' vectors.
        point: The coefficients of the other factors.
        factor: The index of the factor.
        frames: The number of points.

    Returns:
        One point for each frame.
    """
    return sweep_through([replace_vector(point, factor, vector) for vector in model.vectors[factor]], frames)


def sweep_through(points: Sequence[Point], frames: int) -> list[Point]:
    """Interpolate linearly through a sequence of points, with equal time between consecutive points.

    Args:
        points: The points to visit, in order.
        frames: The number of points to return.

    Returns:
        One point for each frame.
    """
    last = len(points) - 1
    return [blend(points[int(t)], points[min(int(t) + 1, last)], t % 1) for t in np.linspace(0, last, frames)]


def sweep_of(model: Model, point: Point, name: str, frames: int) -> list[Point]:
    """Create the sweep of a factor or slider that is given by name.

    Args:
        model: The model whose factors `name` refers to.
        point: The value of the coefficients that are not swept.
        name: `FACTOR` for `sweep_labels`, or `FACTOR.SLIDER` for `sweep_slider`. Sliders are numbered from 1.
        frames: The number of points.

    Returns:
        One point for each frame.

    Raises:
        InputError: The model has no such factor or slider.
    """
    factor, component = _parse_control_name(model, name)
    if component is None:
        return sweep_labels(model, point, factor, frames)
    return sweep_slider(model, point, factor, component, frames)


def find_smooth_order(points: np.ndarray) -> np.ndarray:
    """Return the indices [N] of a short loop through `points` [N, D] that starts at 0, found by 2-opt."""
    original_order = np.arange(len(points))
    if len(points) > MAX_REORDERED_POINTS:
        return original_order
    gram = points.astype(float) @ points.T
    distances = np.sqrt((gram.diagonal()[:, None] + gram.diagonal() - 2 * gram).clip(0))
    order = original_order.copy()
    for _ in range(2 * len(points)):
        successors = np.roll(order, -1)
        edge_lengths = distances[order, successors]
        removed_lengths = edge_lengths[:, None] + edge_lengths
        gains = np.triu(
            removed_lengths - distances[order][:, order] - distances[successors][:, successors], 1
        )
        first, last = np.unravel_index(gains.argmax(), gains.shape)
        if gains[first, last] <= 1e-9 * edge_lengths.sum():
            break
        order[first + 1 : last + 1] = order[last:first:-1]
    length, original_length = (distances[loop, np.roll(loop, -1)].sum() for loop in (order, original_order))
    return order if length < MAX_REORDERED_LENGTH_RATIO * original_length else original_order


def _parse_control_name(model: Model, name: str) -> tuple[int, int | None]:
    """Return the factor index of `FACTOR` or `FACTOR.SLIDER`, and the 0-based component index or None."""
    factor_names = [factor.name for factor in model.layout.factors]
    factor_name, separator, number = name.strip().rpartition(".")
    if name in factor_names or not (separator and number.isdecimal()):
        return _find_name_index(name, factor_names, "The model has no factor"), None
    factor = _find_name_index(factor_name, factor_names, "The model has no factor")
    if factor == model.style:
        raise InputError(
            f"{factor_names[factor]} is this asymmetric model's style: it has labels but no sliders."
        )
    if not 1 <= int(number) <= model.ranks[factor]:
        raise InputError(f"{factor_names[factor]} has sliders 1 to {model.ranks[factor]}, got {number}.")
    return factor, int(number) - 1


def _find_name_index(requested_name: str, names: Sequence[str], error_prefix: str) -> int:
    """Return the index of the exact match, or else of the only match after `_normalize_name`."""
    if requested_name in names:
        return names.index(requested_name)
    normalized_name = _normalize_name(requested_name)
    matches = [index for index, name in enumerate(names) if _normalize_name(name) == normalized_name]
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(names[:MAX_LISTED_NAMES])
    if len(names) > MAX_LISTED_NAMES:
        choices += ", …"
    raise InputError(f'{error_prefix} "{requested_name}". Choose from {choices}.')


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().casefold())


def _parse_deviations(setting: str, text: str) -> float:
    try:
        value = float(text.replace(",", ".").replace("−", "-").removesuffix("σ"))
    except ValueError:
        value = math.nan
    if not abs(value) <= MAX_SETTING_MAGNITUDE:
        raise InputError(
            f"A slider value must be from -{MAX_SETTING_MAGNITUDE} to {MAX_SETTING_MAGNITUDE} "
            f"standard deviations, got {setting}."
        )
    return value
