"""Positions in a model, as weights on labels, and their interpolation: linear, or along a surface."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bilinear_studio.bilinear.grid import CellIndex, Layout
from bilinear_studio.bilinear.mixing import blend, replace_vector, sweep_slider
from bilinear_studio.bilinear.model import Model, Point
from bilinear_studio.core.progress import Progress

if TYPE_CHECKING:
    from bilinear_studio.label_surface import LabelSurface

type Position = tuple[np.ndarray, ...]
"""For each factor [n_f], a weight on each of its labels.

Coefficients change their meaning with every refit. These weights do not, so the mixture, the bookmarks and
the undo history remain valid after a change of rank or of model.
"""

_ONE_HOT_TOLERANCE = 1e-9


def create_cell_position(layout: Layout, cell: Sequence[int]) -> Position:
    return tuple(np.eye(1, size, label)[0] for size, label in zip(layout.shape, cell, strict=True))


def create_mean_position(layout: Layout) -> Position:
    return tuple(np.full(size, 1 / size) for size in layout.shape)


def create_weighted_position(layout: Layout, weights: Sequence[Mapping[str, float]]) -> Position:
    """Return the position with each factor's `weights` by label name. An omitted label has weight 0."""
    return tuple(
        np.array([weight_by_label.get(label, 0.0) for label in factor.labels])
        for factor, weight_by_label in zip(layout.factors, weights, strict=True)
    )


def replace_label(position: Position, factor: int, label: int) -> Position:
    """Return `position` with all the weight of `factor` on the label at index `label`."""
    return replace_vector(position, factor, np.eye(1, len(position[factor]), label)[0])


def compute_point(model: Model, position: Position) -> Point:
    """Return the coefficients of `position`: each factor's weighted sum of label vectors."""
    return tuple(weights @ vectors for weights, vectors in zip(position, model.vectors, strict=True))


def move_to_point(model: Model, position: Position, point: Point) -> Position:
    """Return the position nearest to `position` with the coefficients `point`. Vectors are orthonormal."""
    return tuple(
        weights if np.array_equal(current, target) else weights + vectors @ (target - current)
        for weights, vectors, current, target in zip(
            position, model.vectors, compute_point(model, position), point, strict=True
        )
    )


def find_exact_label(weights: np.ndarray) -> int | None:
    """Return the index at which `weights` [n_f] is one-hot, or None for a mixture."""
    peak = weights.max()
    is_one_hot = np.abs(weights).sum() - peak < _ONE_HOT_TOLERANCE and abs(peak - 1) < _ONE_HOT_TOLERANCE
    return int(weights.argmax()) if is_one_hot else None


def find_exact_labels(position: Position) -> tuple[int | None, ...]:
    """Return `find_exact_label` for each factor."""
    return tuple(map(find_exact_label, position))


def find_dominant_cell(position: Position) -> CellIndex:
    """Return the cell with the largest weight, whose observation the mixture is compared with."""
    return tuple(int(weights.argmax()) for weights in position)


def format_labels(layout: Layout, labels: Sequence[int | None]) -> str:
    """Return a caption such as "person Ada · light mixed", for a label index or None for each factor."""
    return " · ".join(
        f"{factor.name} mixed" if label is None else f"{factor.name} {factor.labels[label]}"
        for factor, label in zip(layout.factors, labels, strict=True)
    )


@dataclass(frozen=True, eq=False)
class PositionInterpolator:
    """Moves positions in `model` linearly, except that the factor of `surface` is constrained to it."""

    model: Model
    surface: LabelSurface | None = None

    def set_coefficients(
        self, position: Position, factor: int, targets: Mapping[int, float], pins: Set[int]
    ) -> Position:
        """Return `position` with the coefficients of `factor` set to `targets`, by component index.

        On a surface, the result is the closest that holds the components in `pins` constant.
        """
        point = compute_point(self.model, position)
        if self.surface and self.surface.factor == factor:
            pinned = [pin for pin in pins if pin < self.model.ranks[factor]]
            vector = self.surface.slide(point[factor], targets, pinned)
            return self._replace_surface_vector(self.surface, position, vector)
        vector = point[factor].copy()
        vector[list(targets)] = list(targets.values())
        return move_to_point(self.model, position, replace_vector(point, factor, vector))

    def project_position(self, position: Position) -> Position:
        """Return the nearest position on the surface. An exact label counts as on it."""
        surface = self.surface
        if not surface or find_exact_label(position[surface.factor]) is not None:
            return position
        vector = surface.project(compute_point(self.model, position)[surface.factor])
        return self._replace_surface_vector(surface, position, vector)

    def blend_positions(self, start: Position, end: Position, fraction: float) -> Position:
        linear_blend = blend(start, end, fraction)
        surface = self.surface
        if not surface or fraction in (0, 1):
            return linear_blend
        start_vector = compute_point(self.model, start)[surface.factor]
        end_vector = compute_point(self.model, end)[surface.factor]
        if np.array_equal(start_vector, end_vector):
            return linear_blend
        vector = surface.blend(start_vector, end_vector, fraction)
        return self._replace_surface_vector(surface, linear_blend, vector)

    def iterate_loop(self, waypoints: Sequence[Position], frame_count: int) -> Iterator[Position]:
        """Yield a closed loop through `waypoints`, with equal time on each segment."""
        for frame in range(frame_count):
            segment, remainder = divmod(frame * len(waypoints), frame_count)
            end = waypoints[(segment + 1) % len(waypoints)]
            yield self.blend_positions(waypoints[segment], end, remainder / frame_count)

    def iterate_oscillation(
        self, position: Position, factor: int, component: int, pins: Set[int], frame_count: int
    ) -> Iterator[Position]:
        """Yield a loop in which one coefficient oscillates. Each frame continues from the previous one."""
        start = compute_point(self.model, position)
        for point in sweep_slider(self.model, start, factor, component, frame_count):
            position = self.set_coefficients(position, factor, {component: point[factor][component]}, pins)
            yield position

    def _replace_surface_vector(
        self, surface: LabelSurface, position: Position, vector: np.ndarray
    ) -> Position:
        """Express `vector` [r_f] as an offset from its nearest label, which thus has the largest weight."""
        position = replace_label(position, surface.factor, surface.nearest_label(vector))
        point = replace_vector(compute_point(self.model, position), surface.factor, vector)
        return move_to_point(self.model, position, point)


def learn_interpolator(model: Model, factor: int, progress: Progress) -> PositionInterpolator:
    """Learn the surface of the labels of `factor`, and return the interpolator that follows it."""
    from bilinear_studio.label_surface import LabelSurface  # Imports SciPy, which would slow the launch.

    return PositionInterpolator(model, LabelSurface(model, factor, progress))
