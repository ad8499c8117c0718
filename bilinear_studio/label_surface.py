"""The surface that one factor's coefficient vectors lie on, which combines the two papers."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from bilinear_studio.bilinear.model import Model
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.surfaces.learn import learn_surface
from bilinear_studio.surfaces.queries.graph import prepare_queries
from bilinear_studio.surfaces.queries.paths import interpolate

MIN_LABELS = 12
_CLOUD_POINT_COUNT = 1500
_PATH_POINT_COUNT = 97
_MAX_SLIDE_ITERATIONS = 12
_PINNED_WEIGHT = 30  # Relative to the weight of a coefficient that is being changed.
# The cost of a jump across the whole surface, where a residual of one standard deviation costs 2. It is
# low with pinned coefficients, because those may leave only isolated solutions.
_JUMP_COST = 30
_PINNED_JUMP_COST = 2
_TRUST_RADIUS = 0.7  # Around a label, as a fraction of the mean distance to its two nearest neighbours.


class LabelSurface:
    """The surface through the coefficient vectors of one factor's labels.

    Arguments and results are the model's own vectors, of length r, the factor's rank. Internally each
    coefficient is scaled by the norm of its slice of the basis, so that distances reflect observations.

    Args:
        model: A fitted bilinear model.
        factor: The index of the factor.
        progress: Called with the completed fraction, from 0 to 1.

    Raises:
        InputError: The factor has fewer than 12 labels or 2 coefficients, is the style of an asymmetric
            model, or has vectors that lie on no surface.
    """

    def __init__(self, model: Model, factor: int, progress: Progress = ignore_progress) -> None:
        _validate_factor(model, factor)
        self.factor = factor
        norms = np.array([np.linalg.norm(part) for part in np.moveaxis(model.basis, factor, 0)], float)
        self._scale = np.maximum(norms / (norms.max() or 1), 1e-6)
        labels = model.vectors[factor] * self._scale
        self._deviations = model.deviations[factor] * self._scale
        self._diameter = 2 * float(np.linalg.norm(self._deviations))
        self._tree = KDTree(labels)
        distances, neighbours = self._tree.query(labels, [2, 3])
        self._label_spacings = np.maximum(distances.mean(axis=1), 1e-3 * self._diameter)
        try:
            if _is_chain(labels, neighbours):
                self._surface = learn_surface(
                    _densify_chain(labels, neighbours), dimension=1, progress=progress
                )
            else:
                self._surface = learn_surface(labels, progress=progress)
        except InputError as error:
            name = model.layout.factors[factor].name
            raise InputError(f"The labels of {name} are scattered, and show no surface.") from error
        prepare_queries(self._surface)
        cloud = self._surface.spread_points(_CLOUD_POINT_COUNT)
        self._cloud = np.vstack([self._surface.project(labels), cloud[self._is_trusted(cloud)]])
        self._get_path = lru_cache(256)(self._find_path)

    @property
    def cloud(self) -> np.ndarray:
        """Vectors that sample the surface, shape [N, r]."""
        vectors: np.ndarray = self._cloud / self._scale
        return vectors

    def nearest_label(self, vector: np.ndarray) -> int:
        """Return the index of the label nearest to `vector`, shape [r]."""
        return int(self._tree.query(vector * self._scale)[1])

    def project(self, vector: np.ndarray) -> np.ndarray:
        """Return the vector on the surface nearest to `vector`. Both have shape [r]."""
        projection: np.ndarray = self._project_scaled(vector * self._scale) / self._scale
        return projection

    def slide(self, start: np.ndarray, wanted: Mapping[int, float], pinned: Sequence[int] = ()) -> np.ndarray:
        """Change some coefficients, and complete the others on the branch near `start`.

        Unlike `complete`, this always has a result: it stops where the surface ends or folds back.

        Args:
            start: The current vector, shape [r].
            wanted: Target values, by coefficient index.
            pinned: The indices of coefficients that must keep their values in `start`.

        Returns:
            A vector on the surface, shape [r].
        """
        target = start.copy()
        target[list(wanted)] = list(wanted.values())
        target = target * self._scale
        weights = np.zeros(len(start))
        weights[list(pinned)] = _PINNED_WEIGHT
        weights[list(wanted)] = 1
        weights = weights / self._deviations
        start = start * self._scale

        def compute_residuals(points: np.ndarray) -> np.ndarray:
            residuals: np.ndarray = np.linalg.norm((points - target) * weights, axis=-1)
            return residuals

        def compute_costs(points: np.ndarray, origin: np.ndarray) -> np.ndarray:
            residuals = compute_residuals(points)
            jumps = np.linalg.norm(points - origin, axis=1) / self._diameter
            costs: np.ndarray = (
                residuals * (1 + residuals) + (_PINNED_JUMP_COST if pinned else _JUMP_COST) * jumps**2
            )
            return costs

        alternative_starts = self._cloud[compute_costs(self._cloud, start).argsort()[:3]]
        points = np.vstack([self._project_scaled(start), alternative_starts])
        max_step_lengths = np.full((len(points), 1), 0.15 * self._diameter)
        for _ in range(_MAX_SLIDE_ITERATIONS):
            tangents = self._surface.tangents(points)
            tangent_steps = ((target - points) * weights)[:, None] @ np.linalg.pinv(tangents * weights)
            steps = (tangent_steps @ tangents)[:, 0]
            steps *= max_step_lengths / np.maximum(
                np.linalg.norm(steps, axis=1, keepdims=True), max_step_lengths
            )
            if np.abs(steps).max() < 1e-3 * self._diameter:
                break
            trial = self._surface.project(points + steps)
            improved = (compute_residuals(trial) < compute_residuals(points)) & self._is_trusted(trial)
            points[improved] = trial[improved]
            max_step_lengths[~improved] /= 3
        # Jumps are measured from the point that `start` converged to, since that movement was continuous.
        vector: np.ndarray = points[compute_costs(points, points[0]).argmin()] / self._scale
        return vector

    def blend(self, start: np.ndarray, end: np.ndarray, share: float) -> np.ndarray:
        """Interpolate between two vectors along the surface.

        Args:
            start: Shape [r].
            end: Shape [r].
            share: The position on the path, from 0 for exactly `start` to 1 for exactly `end`.

        Returns:
            A vector, shape [r].
        """
        fractions, path = self._get_path(tuple(start), tuple(end))
        return np.array([np.interp(share, fractions, column) for column in path.T])

    def _is_trusted(self, points: np.ndarray) -> np.ndarray:
        """Return whether `points` [..., r] are near a label. Patches fitted to few labels diverge beyond."""
        distances, label_indices = self._tree.query(points)
        is_near: np.ndarray = distances <= _TRUST_RADIUS * self._label_spacings[label_indices]
        return is_near

    def _project_scaled(self, point: np.ndarray) -> np.ndarray:
        projection = self._surface.project(point)
        if self._is_trusted(projection):
            return projection
        nearest_point: np.ndarray = self._cloud[np.linalg.norm(self._cloud - point, axis=1).argmin()]
        return nearest_point

    def _find_path(self, start: tuple[float, ...], end: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return fractions [T] from 0 to 1, and the vector [T, r] at each."""
        endpoints = np.array([start, end]) * self._scale
        path = interpolate(self._surface, endpoints, _PATH_POINT_COUNT - 1).points
        if not len(path):  # Between disconnected components, interpolate linearly.
            return np.array([0, 1]), np.array([start, end])
        # Labels lie slightly off the surface, so their offsets are interpolated too.
        path = path + np.linspace(endpoints[0] - path[0], endpoints[1] - path[-1], _PATH_POINT_COUNT)
        # Passing labels at a constant rate rotates a turntable uniformly, however fast its images change.
        nearest_labels = self._tree.query((path[1:] + path[:-1]) / 2)[1]
        times = np.r_[0, np.cumsum(1 / self._label_spacings[nearest_labels])]
        return times / times[-1], path / self._scale


def _is_chain(labels: np.ndarray, neighbours: np.ndarray) -> bool:
    """Return whether most `labels` [N, r] lie between their two nearest `neighbours` [N, 2].

    A curve of images bends so sharply between labels that its principal values suggest a higher dimension.
    """
    offsets = labels[neighbours] - labels[:, None]
    return bool(np.mean(np.vecdot(offsets[:, 0], offsets[:, 1]) < 0) > 0.75)


def _densify_chain(labels: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Return `labels` [N, r], followed by points on Catmull-Rom splines between mutual `neighbours` [N, 2].

    Without them, the patches of a sharply bent chain do not meet, and the surface is disconnected.
    """
    rows = np.arange(len(labels))
    is_mutual = (neighbours[neighbours] == rows[:, None, None]).any(axis=2)
    first, side = np.nonzero(is_mutual & (neighbours > rows[:, None]))
    second = neighbours[first, side]
    chords = labels[second] - labels[first]

    def compute_curvature(indices: np.ndarray, adjacent: np.ndarray) -> np.ndarray:
        opposite = neighbours[indices].sum(axis=1) - adjacent
        offsets = labels[indices] - (labels[adjacent] + labels[opposite]) / 2
        second_differences: np.ndarray = offsets * is_mutual[indices].all(axis=1)[:, None]
        return second_differences

    t = np.linspace(0, 1, 6)[1:-1, None, None]
    curvature = (1 - t) * compute_curvature(first, second) + t * compute_curvature(second, first)
    spline_points = labels[first] + t * chords + t * (1 - t) * curvature
    return np.vstack([labels, *spline_points])


def _validate_factor(model: Model, factor: int) -> None:
    name = model.layout.factors[factor].name
    label_count, rank = model.vectors[factor].shape
    if label_count < MIN_LABELS:
        raise InputError(f"A surface needs {MIN_LABELS} labels or more, and {name} has {label_count}.")
    if factor == model.style:
        raise InputError(f"A model asymmetric by {name} has no {name} coefficients to learn a surface from.")
    if rank < 2:
        raise InputError(f"A surface needs two coefficients or more, and {name} has {rank}. Raise the rank.")
