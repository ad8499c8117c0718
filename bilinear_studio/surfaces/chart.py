"""Global coordinates for a surface."""

import numpy as np

from bilinear_studio.core.linalg import normalize_signs
from bilinear_studio.surfaces.surface import Surface

_PROJECTION_ITERATIONS = 8


class Chart:
    """Coordinates along the principal axes of all patches together, at most `dimension` of them.

    Local coordinates are discontinuous between patches. These are continuous, so they suit a map and
    sliders, provided that the surface does not fold back on itself.
    """

    def __init__(self, surface: Surface, dimension: int) -> None:
        self._surface = surface
        patch_count, surface_dimension, column_count = surface.axes.shape
        self.dimension = min(dimension, surface_dimension)
        self._centre = surface.centres.mean(axis=0)
        within_patches = (surface.axes * surface.spreads[..., None]).reshape(-1, column_count)
        scatter = np.vstack([surface.centres - self._centre, within_patches]) / np.sqrt(patch_count)
        _, deviations, axes = np.linalg.svd(scatter, full_matrices=False)
        self._deviations = deviations[: self.dimension]
        self._axes = normalize_signs(axes[: self.dimension])

    def compute_coordinates(self, points: np.ndarray) -> np.ndarray:
        """Return the chart coordinates [..., d] of `points` [..., D], in standard deviations."""
        coordinates: np.ndarray = (points - self._centre) @ self._axes.T / self._deviations
        return coordinates

    def compute_points(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the points [..., D] with `coordinates` [..., d] that are nearest to the surface."""
        points = self._impose_coordinates(self._centre, coordinates)
        for _ in range(_PROJECTION_ITERATIONS):
            points = self._impose_coordinates(self._surface.project(points), coordinates)
        return points

    def move_point(self, start: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        """Move `start` [D] to `coordinates` [d], preserving its offset from the surface."""
        source, target = self.compute_points(np.stack([self.compute_coordinates(start), coordinates]))
        moved: np.ndarray = start + target - source
        return moved

    def _impose_coordinates(self, points: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        moved: np.ndarray = (
            points + ((coordinates - self.compute_coordinates(points)) * self._deviations) @ self._axes
        )
        return moved
