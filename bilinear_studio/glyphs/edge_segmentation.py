"""Segmentation of a sampled edge at its corners, its extrema and the ends of its straight parts.

Points are complex numbers, `SAMPLE_SPACING` apart. The unit is the grain, the finest reliable detail.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

SAMPLE_SPACING = 0.5  # Grains.
EDGE_TOLERANCE = 0.3  # Grains. The distance that is allowed between an outline and the edge.
_CORNER_RADIUS = 3  # Samples on each side of a corner that rasterization has rounded.
_MIN_LINE_SAMPLES = 12  # For a line that joins a curve.


@dataclass(eq=False)
class Node:
    """An end `point` and its unit `tangent`. If `has_fixed_tangent`, a fitted curve keeps that tangent."""

    point: complex
    tangent: complex
    has_fixed_tangent: bool = True


@dataclass(eq=False)
class EdgeSection:
    """The part of an edge between two nodes. `points` [n] is None for a straight line."""

    start: Node
    end: Node
    points: np.ndarray | None = None


def segment_edge(edge: np.ndarray) -> list[EdgeSection]:
    """Split the closed `edge` [n] into consecutive lines and curves."""
    corners = _find_corners(edge)
    if not len(corners):
        return _segment_smooth_loop(edge)
    repeated_edge = np.tile(edge, 2)
    runs = []
    for start, stop in zip(corners, [*corners[1:], corners[0] + len(edge)], strict=True):
        trim = min(_CORNER_RADIUS, (stop - start - 1) // 3)
        runs.append(_segment_run(repeated_edge[start + trim : stop - trim + 1]))
    sections = []
    for index, run in enumerate(runs):
        sections += _join_at_corner(runs[index - 1][-1].end, run[0].start, edge[corners[index]]) + run
    return sections


def fit_smooth_node(points: np.ndarray, index: int) -> Node:
    """Return the position and tangent at `points[index]` of a local parabola."""
    radius = min(index, len(points) - 1 - index, 8)
    point, slope = (
        _compute_parabola_filter(2 * radius + 1, radius) @ points[index - radius : index + radius + 1]
    )
    return Node(point, _normalize_vector(slope))


@cache
def _compute_parabola_filter(sample_count: int, origin: int) -> np.ndarray:
    """Return weights [2, sample_count] for a least-squares parabola's value and slope at `origin`."""
    return np.linalg.pinv(np.vander(np.arange(sample_count) - origin, min(sample_count, 3), increasing=True))[
        :2
    ]


def _normalize_vector(vector: complex) -> complex:
    return vector / abs(vector) if vector else 1


def _find_corners(edge: np.ndarray) -> np.ndarray:
    """Return the indices where the turning angle is large, concentrated and a local maximum."""
    count = len(edge)
    padding = 4 * _CORNER_RADIUS
    padded = edge.take(np.arange(-padding, count + padding), mode="wrap")

    def measure_turning_angles(radius: int) -> np.ndarray:
        before = padded[padding - radius : padding - radius + count]
        after = padded[padding + radius : padding + radius + count]
        angles: np.ndarray = np.abs(np.angle((after - edge) * (edge - before).conj(), deg=True))
        return angles

    narrow, medium, wide = map(measure_turning_angles, (2, _CORNER_RADIUS, 2 * _CORNER_RADIUS))
    is_sharp = medium > np.clip(0.5 * wide + 10, 18, 45)
    scores = medium + 0.2 * narrow
    neighbours = scores.take(np.arange(count)[:, None] + np.array([-3, -2, -1, 1, 2, 3]), mode="wrap")
    return np.flatnonzero(
        is_sharp & (scores > neighbours[:, :3].max(1)) & (scores >= neighbours[:, 3:].max(1))
    )


def _segment_smooth_loop(edge: np.ndarray) -> list[EdgeSection]:
    """Segment an edge without corners, starting at its top: an extremum or the middle of a flat part."""
    edge = np.roll(edge, len(edge) // 2 - edge.imag.argmax())
    start = round(_compute_peak_centroid(edge.imag, len(edge) // 2))
    sections = _segment_run(np.append(np.roll(edge, -start), edge[start]))
    tangent = np.sign((edge[(start + 1) % len(edge)] - edge[start - 1]).real) or 1
    sections[0].start = sections[-1].end = Node(complex(edge[start].real, edge.imag.max()), tangent)
    return sections


def _segment_run(points: np.ndarray) -> list[EdgeSection]:
    """Segment the `points` between two corners."""
    line_start, line_end, max_error = _fit_line(points)
    if max_error < EDGE_TOLERANCE * (0.9 if len(points) < 2 * _MIN_LINE_SAMPLES else 1.1):
        return [EdgeSection(line_start, line_end)]
    count = min(len(points), 14)
    start_point, start_slope = _compute_parabola_filter(count, 0) @ points[:count]
    end_point, end_slope = _compute_parabola_filter(count, count - 1) @ points[-count:]
    sections = []
    node = Node(start_point, _normalize_vector(start_slope), has_fixed_tangent=False)
    node_index = 0
    for first, last in _find_straight_ranges(points):
        line_start, line_end, _ = _fit_line(points[first : last + 1])
        if first > node_index:
            sections += _split_at_extrema(points[node_index : first + 1], node, line_start)
        sections.append(EdgeSection(line_start, line_end))
        node = line_end
        node_index = last
    if node_index < len(points) - 1:
        end = Node(end_point, _normalize_vector(end_slope), has_fixed_tangent=False)
        sections += _split_at_extrema(points[node_index:], node, end)
    return sections


def _fit_line(points: np.ndarray) -> tuple[Node, Node, float]:
    """Return the ends of the best-fitting line, snapped to an axis if close, and the maximum residual."""
    centre = points.mean()
    offsets = points - centre
    chord = points[-1] - points[0]
    tangent = np.exp(0.5j * np.angle(offsets @ offsets))
    tangent *= np.sign((chord / tangent).real) or 1
    max_error = np.abs((offsets / tangent).imag).max()
    axis = 1j ** round(np.angle(tangent) / (np.pi / 2))
    axis_sine = abs((tangent / axis).imag)
    if axis_sine * abs(chord) < 1.5 * EDGE_TOLERANCE and axis_sine < 0.3:
        tangent = axis
        centre += 1j * axis * np.median((offsets / axis).imag)
    start, end = centre + tangent * (offsets[[0, -1]] / tangent).real
    return Node(start, tangent), Node(end, tangent), float(max_error)


def _find_straight_ranges(points: np.ndarray) -> list[tuple[int, int]]:
    """Return the sorted first and last indices of the straight parts, leaving samples for curves between."""
    count = len(points)
    if count < _MIN_LINE_SAMPLES + 4:
        return []
    centred = points - points.mean()
    moment_sums = np.zeros((3, count + 1), complex)
    moment_sums[:, 1:] = np.cumsum([centred, centred * centred, np.abs(centred) ** 2], axis=1)
    # Bisect for the longest straight window from all starts at once, using the variance normal to its line.
    starts = np.arange(count)
    stops = starts + 1
    for power in range(count.bit_length() - 1, -1, -1):
        trial_stops = np.minimum(stops + 2**power, count)
        mean, mean_square, mean_norm = (moment_sums[:, trial_stops] - moment_sums[:, :count]) / (
            trial_stops - starts
        )
        normal_variance = (mean_norm.real - np.abs(mean) ** 2 - np.abs(mean_square - mean * mean)) / 2
        stops = np.where(normal_variance < (0.22 * EDGE_TOLERANCE) ** 2, trial_stops, stops)
    ranges = []
    while (stops - starts).max() >= _MIN_LINE_SAMPLES:
        first = int((stops - starts).argmax())
        last = int(stops[first]) - 1
        stops[:first] = np.minimum(stops[:first], first - 4)
        stops[first : last + 5] = 0
        if line_range := _refine_line_range(points, first, last):
            ranges.append(line_range)
    return sorted(ranges)


def _refine_line_range(points: np.ndarray, first: int, last: int) -> tuple[int, int] | None:
    """Trim the adjoining curves from a straight window. Return None if it is part of a shallow curve."""
    count = len(points)
    length = last - first
    start, _, _ = _fit_line(points[first + length // 8 : last + 1 - length // 8])
    errors = np.abs(((points - start.point) / start.tangent).imag)
    # An arc that is straight within the tolerance is still near its chord half a length further on.
    outer_errors = [
        errors[index] for index in (first - length // 2, last + length // 2) if 0 <= index < count
    ]
    min_outer_error = (4.5 if start.tangent.real * start.tangent.imag == 0 else 7) * EDGE_TOLERANCE
    if outer_errors and np.mean(outer_errors) < min_outer_error * (1.5 if len(outer_errors) == 1 else 1):
        return None
    inliers = first + np.flatnonzero(errors[first : last + 1] < 0.3 * EDGE_TOLERANCE)
    if len(inliers) < _MIN_LINE_SAMPLES:
        return None
    # A curve diverges slowly from its tangent, so it starts two samples before the divergence is measurable.
    return (0 if first < 3 else inliers[0] + 2), (count - 1 if last > count - 4 else inliers[-1] - 2)


def _split_at_extrema(points: np.ndarray, start: Node, end: Node) -> list[EdgeSection]:
    nodes = [(0, start)]
    for index, node in sorted(_find_extrema(points), key=lambda extremum: extremum[0]):
        if index > nodes[-1][0] + 1:
            nodes.append((index, node))
    nodes.append((len(points) - 1, end))
    return [
        EdgeSection(first_node, last_node, points[first : last + 1])
        for (first, first_node), (last, last_node) in pairwise(nodes)
    ]


def _find_extrema(points: np.ndarray) -> list[tuple[int, Node]]:
    """Return the index and node of each extremum in x or y whose prominence exceeds `EDGE_TOLERANCE`."""
    extrema = []
    for direction in (1, 1j, -1, -1j):
        rotated = points / direction
        heights = rotated.real
        peaks = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
        for peak in peaks.tolist():
            low_indices = np.flatnonzero(heights < heights[peak] - EDGE_TOLERANCE)
            insertion_index = np.searchsorted(low_indices, peak)
            if not 0 < insertion_index < len(low_indices):
                continue
            before, after = low_indices[insertion_index - 1 : insertion_index + 1]
            if before + heights[before:after].argmax() != peak:
                continue
            index = round(_compute_peak_centroid(heights, peak))
            sign = np.sign(rotated[after].imag - rotated[before].imag) or 1
            height = max(
                (fit_smooth_node(points, index).point / direction).real, heights[peak] - EDGE_TOLERANCE / 2
            )
            extrema.append(
                (index, Node(complex(height, rotated[index].imag) * direction, 1j * sign * direction))
            )
    return extrema


def _compute_peak_centroid(heights: np.ndarray, peak: int) -> float:
    """Return the centroid index of the samples around `peak`, which is more robust to noise."""
    excess = heights - heights[peak] + EDGE_TOLERANCE
    low_indices = np.concatenate([[-1], np.flatnonzero(excess < 0), [len(heights)]])
    insertion_index = np.searchsorted(low_indices, peak)
    indices = np.arange(low_indices[insertion_index - 1] + 1, low_indices[insertion_index])
    return float(indices @ excess[indices] / excess[indices].sum())


def _join_at_corner(incoming: Node, outgoing: Node, corner: complex) -> list[EdgeSection]:
    """Move both nodes to their tangents' intersection, or to `corner` if the intersection is far from it.

    An acute corner is bevelled instead of the latter. Return the bevel, or no sections.
    """
    rotation = outgoing.tangent / incoming.tangent
    if abs(rotation.imag) > 0.05:
        distance = ((outgoing.point - incoming.point) / outgoing.tangent).imag / (1 / rotation).imag
        intersection = incoming.point + incoming.tangent * distance
        if abs(intersection - corner) < (3.0 if rotation.real < -0.5 else 1.6):
            incoming.point = outgoing.point = intersection
            return []
    if rotation.real > -0.5:
        incoming.point = outgoing.point = corner
        return []
    for node in (incoming, outgoing):
        node.point += node.tangent * ((corner - node.point) / node.tangent).real
    tangent = _normalize_vector(outgoing.point - incoming.point)
    return [EdgeSection(Node(incoming.point, tangent), Node(outgoing.point, tangent))]
