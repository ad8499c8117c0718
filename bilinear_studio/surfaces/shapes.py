"""Synthetic shapes whose nearest points are exact, and the paper's experiment on them (figure 6a)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.surfaces.learn import learn_surface

type PointsAndNormals = tuple[np.ndarray, np.ndarray]
"""Points [N, D] on a shape, and a unit normal [N, D] at each."""

_QUERY_COUNT = 500


@dataclass(frozen=True)
class Shape:
    """A synthetic surface.

    Attributes:
        name: The display name.
        dimension: The intrinsic dimension.
        reach: How far a point can move off the shape along a normal without changing its nearest point.
        draw: Takes a random generator and a count, and returns that many points and normals.
    """

    name: str
    dimension: int
    reach: float
    draw: Callable[[np.random.Generator, int], PointsAndNormals]

    def sample(self, count: int, noise: float = 0.0, seed: int = 0) -> np.ndarray:
        """Draw random points of the shape.

        Args:
            count: The number of points.
            noise: The standard deviation of Gaussian noise added to each coordinate.
            seed: The random seed.

        Returns:
            Points, shape [count, D].
        """
        rng = np.random.default_rng(seed)
        points = self.draw(rng, count)[0]
        return points + noise * rng.normal(size=points.shape)

    def queries(self, count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Draw random points within `reach` of the shape.

        Args:
            count: The number of points.
            seed: The random seed. The points are independent of those of `sample` with the same seed.

        Returns:
            The points, and the exact nearest point of each on the shape, both of shape [count, D].
        """
        rng = np.random.default_rng([seed, 1])
        points, normals = self.draw(rng, count)
        return points + normals * rng.uniform(-self.reach, self.reach, (count, 1)), points


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    unit_vectors: np.ndarray = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit_vectors


def _draw_sphere(rng: np.random.Generator, count: int, column_count: int) -> PointsAndNormals:
    points = _normalize_rows(rng.normal(size=(count, column_count)))
    return points, points


def _draw_curve(rng: np.random.Generator, count: int) -> PointsAndNormals:
    angle = rng.uniform(0, 2 * np.pi, (count, 1))
    radial = np.c_[np.cos(angle), np.sin(angle)]
    tangential = np.c_[-np.sin(angle), np.cos(angle)]
    radius = 1 + 0.22 * np.cos(2 * angle) + 0.2 * np.sin(3 * angle)
    radius_derivative = -0.44 * np.sin(2 * angle) + 0.6 * np.cos(3 * angle)
    return radius * radial, _normalize_rows(radius * radial - radius_derivative * tangential)


def _draw_torus(rng: np.random.Generator, count: int) -> PointsAndNormals:
    major_angle, minor_angle = rng.uniform(0, 2 * np.pi, (2, count, 1))
    ring = np.c_[np.cos(major_angle), np.sin(major_angle), np.zeros(count)]
    normals = ring * np.cos(minor_angle) + np.sin(minor_angle) * [0, 0, 1]
    return ring + 0.4 * normals, normals


def _draw_sheet(rng: np.random.Generator, count: int) -> PointsAndNormals:
    x, y = rng.uniform(-2, 2, (2, count))
    normals = np.c_[-0.6 * np.cos(x) * np.cos(y), 0.6 * np.sin(x) * np.sin(y), np.ones(count)]
    return np.c_[x / 2, y / 2, 0.3 * np.sin(x) * np.cos(y)], _normalize_rows(normals)


def _draw_helix(rng: np.random.Generator, count: int) -> PointsAndNormals:
    angle = rng.uniform(-2 * np.pi, 2 * np.pi, count)
    radial = np.c_[np.cos(angle), np.sin(angle), np.zeros(count)]
    return radial + np.outer(angle, [0, 0, 0.15]), radial


def _draw_rings(rng: np.random.Generator, count: int) -> PointsAndNormals:
    normals = _normalize_rows(rng.normal(size=(count, 2)))
    return normals + rng.choice([-1.5, 1.5], (count, 1)) * [1, 0], normals


CURVE = Shape("Curve", dimension=1, reach=0.1, draw=_draw_curve)
CIRCLE = Shape("Circle", dimension=1, reach=0.2, draw=partial(_draw_sphere, column_count=2))
RINGS = Shape("Two rings", dimension=1, reach=0.2, draw=_draw_rings)
HELIX = Shape("Helix", dimension=1, reach=0.15, draw=_draw_helix)
SPHERE = Shape("Sphere", dimension=2, reach=0.2, draw=partial(_draw_sphere, column_count=3))
TORUS = Shape("Torus", dimension=2, reach=0.08, draw=_draw_torus)
SHEET = Shape("Wavy sheet", dimension=2, reach=0.1, draw=_draw_sheet)
HYPERSPHERE = Shape(
    "Sphere in four dimensions", dimension=3, reach=0.2, draw=partial(_draw_sphere, column_count=4)
)
SHAPES = (CURVE, CIRCLE, RINGS, HELIX, SPHERE, TORUS, SHEET, HYPERSPHERE)


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """Mean squared errors of nearest-point queries.

    Attributes:
        counts: The numbers of samples, shape [C].
        surface: The errors of the learned surface, shape [C].
        nearest: The errors of the nearest sample, shape [C].
    """

    counts: np.ndarray
    surface: np.ndarray
    nearest: np.ndarray


def error_curve(
    shape: Shape,
    counts: Sequence[int] = (25, 50, 100, 200, 400),
    *,
    method: str = "default",
    noise: float = 0.0,
    draws: int = 3,
    progress: Progress = ignore_progress,
) -> ErrorCurve:
    """Compare the learned surface with the nearest sample, as the number of samples grows (figure 6a).

    Args:
        shape: The shape to sample, such as `SPHERE` in this module.
        counts: The numbers of samples.
        method: As in `learn_surface`.
        noise: The standard deviation of Gaussian noise added to the samples.
        draws: The number of independent sample sets for each count.
        progress: Called with the completed fraction, from 0 to 1.

    Returns:
        The median errors over the sample sets.
    """
    errors = np.zeros((len(counts), draws, 2))
    for completed_count, (index, seed) in enumerate(np.ndindex(len(counts), draws)):
        progress(completed_count / (len(counts) * draws))
        samples = shape.sample(counts[index], noise, seed)
        queries, expected = shape.queries(_QUERY_COUNT, seed)
        surface = learn_surface(samples, method=method, dimension=shape.dimension)
        estimates = np.stack([surface.project(queries), samples[KDTree(samples).query(queries)[1]]])
        errors[index, seed] = ((estimates - expected) ** 2).sum(axis=2).mean(axis=1)
    surface_errors, nearest_errors = np.median(errors, axis=1).T
    return ErrorCurve(np.array(counts), surface_errors, nearest_errors)
