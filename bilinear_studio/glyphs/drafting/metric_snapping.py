"""Snapping drafts to the alignment zones and stroke widths of a font."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median_low
from typing import NamedTuple

import numpy as np

from bilinear_studio.glyphs.drafting.deformation import OutlineFit, compute_end_tangents, find_straight_curves
from bilinear_studio.glyphs.outlines import concatenate_segments
from bilinear_studio.glyphs.typeface import Glyph

_HEIGHT_TOLERANCE = 0.016  # Ems.
_STROKE_TOLERANCE = 0.15  # A fraction of the stroke width.


class _Measurement(NamedTuple):
    """The height of one node, or the stroke width between two nodes, along `axis`.

    It snaps to references of its `category` within `tolerance`. If `is_reference`, it may become one.
    """

    category: tuple[object, ...]
    axis: int
    nodes: list[int]
    value: float
    tolerance: float
    is_reference: bool


class _AxisEdges:
    """The lines and curve extrema of an unslanted outline whose normals are parallel to `axis`."""

    def __init__(self, curves: np.ndarray, successors: np.ndarray, axis: int) -> None:
        line_mask = find_straight_curves(curves)
        start_tangents, end_tangents = compute_end_tangents(curves)
        follows_aligned_curve = np.zeros(len(curves), bool)
        follows_aligned_curve[successors] = ~line_mask & (np.abs(end_tangents[:, axis]) < 0.03)
        self.nodes = np.flatnonzero(
            (np.abs(start_tangents[:, axis]) < 0.03) & (line_mask | follows_aligned_curve)
        )
        self.is_line = line_mask[self.nodes]
        self.coordinates = curves[self.nodes, 0, axis]
        self.faces_positive = (start_tangents[self.nodes, 1 - axis] > 0) != bool(axis)  # Right, or up.
        ends = curves[self.nodes][:, ::3, 1 - axis]
        self.intervals = np.where(self.is_line[:, None], np.sort(ends), ends[:, :1] + (-0.06, 0.06))

    def find_strokes(self) -> Iterator[tuple[int, int, float]]:
        """Yield the indices of each two opposite edges of a stroke, and the stroke's width."""
        distances = self.coordinates - self.coordinates[:, None]
        starts, ends = self.intervals.T
        overlaps = np.minimum.outer(ends, ends) - np.maximum.outer(starts, starts)
        is_stroke = self.faces_positive & ~self.faces_positive[:, None] & (distances > 0) & (overlaps > 0.07)
        widths = np.where(is_stroke, distances, np.inf)
        for first in np.flatnonzero(widths.min(axis=1, initial=np.inf) < 0.3).tolist():
            second = widths[first].argmin()
            if widths[:, second].min() > widths[first, second] - 0.01:
                yield first, second, widths[first, second]


def _get_case(character: str) -> str:
    if character.islower():
        return "lower"
    return "upper" if character.isupper() else "digit"


def _measure_outline(character: str, curves: np.ndarray, successors: np.ndarray) -> Iterator[_Measurement]:
    """Yield the stroke widths, then the heights, of a letter or digit."""
    if not character.isalnum():
        return
    case = _get_case(character)
    edges_by_axis = [_AxisEdges(curves, successors, axis) for axis in (0, 1)]
    for axis, edges in enumerate(edges_by_axis):
        for first, second, width in edges.find_strokes():
            yield _Measurement(
                category=("stroke", case, axis, edges.is_line[first], edges.is_line[second]),
                axis=axis,
                nodes=[edges.nodes[second], edges.nodes[first]],
                value=width,
                tolerance=_STROKE_TOLERANCE * width,
                is_reference=True,
            )
    bottom = curves[:, 0, 1].min()
    top = curves[:, 0, 1].max()
    edges = edges_by_axis[1]
    for node, is_line, faces_up, height in zip(
        edges.nodes.tolist(), edges.is_line, edges.faces_positive, edges.coordinates, strict=True
    ):
        is_outermost = bool(abs(height - (top if faces_up else bottom)) < 0.02)
        if is_outermost or (case == "lower" if faces_up else abs(height) < 0.02):
            yield _Measurement(
                category=("height", case if faces_up else "", faces_up, is_line),
                axis=1,
                nodes=[node],
                value=height,
                tolerance=_HEIGHT_TOLERANCE,
                is_reference=is_outermost,
            )


class MetricSnapper:
    """A font's reference heights and stroke widths. The first draft sets any that the examples lack."""

    def __init__(self) -> None:
        self._references: defaultdict[tuple[object, ...], list[float]] = defaultdict(list)

    def add_example(self, character: str, upright_glyph: Glyph) -> None:
        for measurement in _measure_outline(character, *concatenate_segments([upright_glyph])):
            if measurement.is_reference:
                self._references[measurement.category].append(measurement.value)

    def snap_outline(self, character: str, fit: OutlineFit) -> np.ndarray:
        """Constrain `fit` to the nearby reference values, and return its curves [n, 4, 2]."""
        node_jacobian = fit.compute_node_jacobian()
        constraint_rows = []
        changes = []
        snapped_heights = []
        for category, axis, nodes, value, tolerance, is_reference in _measure_outline(
            character, fit.compute_curves(), fit.successors
        ):
            candidates = [
                reference for reference in self._references[category] if abs(reference - value) < tolerance
            ]
            if not candidates:
                if is_reference:
                    self._references[category].append(value)
                continue
            target = median_low(candidates)
            constraint_rows.append(node_jacobian[nodes[0], axis] - node_jacobian[nodes[1:], axis].sum(axis=0))
            changes.append(target - value)
            if len(nodes) == 1:
                snapped_heights.append((nodes[0], target))
        if constraint_rows:
            fit.apply_constraints(np.array(constraint_rows), np.array(changes))
        # The constraints are soft, so set the heights exactly, and then the handles of the lines.
        curves = fit.compute_curves()
        line_mask = find_straight_curves(curves)
        heights = curves[..., 1]
        for node, target in snapped_heights:
            heights[np.abs(heights - heights[node, 0]) < 5e-4] = target
        heights[line_mask] = np.linspace(heights[line_mask, 0], heights[line_mask, 3], 4, axis=1)
        return curves
