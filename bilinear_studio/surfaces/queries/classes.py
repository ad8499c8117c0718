"""Classification by the nearest of several class surfaces (figure 2)."""

from dataclasses import dataclass
from typing import TypedDict, Unpack

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.surfaces.learn import compute_column_units, learn_surface
from bilinear_studio.surfaces.surface import Surface


class _LearningOptions(TypedDict, total=False):
    method: str
    dimension: int | None
    patches: int | None
    neighbours: int | None


@dataclass(frozen=True, eq=False)
class NearestClass:
    """The classification of M points.

    Attributes:
        predicted: The label of the nearest surface, shape [M].
        points: The nearest point on that surface, shape [M, D].
        distances: The distance to the surface of each class, shape [M, C].
    """

    predicted: np.ndarray
    points: np.ndarray
    distances: np.ndarray


@dataclass(frozen=True, eq=False)
class ClassSurfaces:
    """One surface for each of C classes.

    Attributes:
        labels: The sorted class labels, shape [C].
        surfaces: The surface of each class's samples, divided by `scale`.
        scale: The unit of each column, shape [D].
    """

    labels: np.ndarray
    surfaces: tuple[Surface, ...]
    scale: np.ndarray

    def classify(self, points: np.ndarray) -> NearestClass:
        """Assign each point to the class whose surface is nearest.

        Args:
            points: Shape [M, D], in the samples' own units.

        Raises:
            InputError: `points` has another shape, or is not finite.
        """
        points = np.asarray(points, float)
        if points.ndim != 2 or points.shape[1] != len(self.scale):
            raise InputError(f"points must have shape [M, {len(self.scale)}], got {points.shape}.")
        if not (is_finite := np.isfinite(points)).all():
            raise InputError(f"points must be finite, got {points[~is_finite][0]}.")
        points = points / self.scale
        distances = np.full((len(points), len(self.labels)), np.inf)
        nearest_points = np.empty_like(points)
        for index, surface in enumerate(self.surfaces):
            projections = surface.project(points)
            distances[:, index] = np.linalg.norm(projections - points, axis=1)
            is_nearest = distances.argmin(axis=1) == index
            nearest_points[is_nearest] = projections[is_nearest]
        return NearestClass(self.labels[distances.argmin(axis=1)], nearest_points * self.scale, distances)


def learn_classes(
    samples: np.ndarray,
    labels: np.ndarray,
    *,
    scale: bool = False,
    progress: Progress = ignore_progress,
    **settings: Unpack[_LearningOptions],
) -> ClassSurfaces:
    """Learn a surface from the samples of each class.

    Args:
        samples: Shape [N, D].
        labels: The class of each sample, shape [N].
        scale: Whether to measure distances in standard deviations of each column. All classes use the same
            units, so that their distances are comparable.
        progress: Called with the completed fraction, from 0 to 1.
        **settings: `method`, `dimension`, `patches` and `neighbours`, as in `learn_surface`.

    Raises:
        InputError: The shapes disagree, there is only one class, or a class has no surface.
    """
    samples = np.asarray(samples, float)
    labels = np.asarray(labels)
    if samples.ndim != 2 or labels.shape != samples.shape[:1]:
        raise InputError(
            "Each sample needs a row of coordinates and one label, but the samples have shape "
            f"{samples.shape} and the labels {labels.shape}."
        )
    classes = np.unique(labels)
    if len(classes) < 2:
        raise InputError(f"Classification needs samples of two classes or more, not {len(classes)}.")
    units = compute_column_units(samples, scale=scale)
    surfaces = []
    for index, label in enumerate(classes):
        sub_progress = scale_progress(progress, index / len(classes), (index + 1) / len(classes))
        try:
            surfaces.append(
                learn_surface(samples[labels == label] / units, **settings, progress=sub_progress)
            )
        except InputError as error:
            raise InputError(f"Class “{label}”: {error}") from error
    return ClassSurfaces(classes, tuple(surfaces), units)
