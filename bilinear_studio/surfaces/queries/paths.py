"""Interpolation between points and prediction beyond them, along the surface."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csgraph

from bilinear_studio.core.errors import InputError
from bilinear_studio.surfaces.queries.graph import SurfaceGraph, get_surface_graph
from bilinear_studio.surfaces.surface import Surface

MAX_STEPS = 100_000
_DISCONNECTED_MESSAGE = "No answer: the points lie on separate pieces of the surface."
_MIN_KNOTS = 33
_MAX_KNOTS = 8 * _MIN_KNOTS
_MAX_SEGMENT_LENGTH = 0.1  # Of the surface's radius.
_SHORTENING_ITERATIONS = 6


@dataclass(frozen=True, eq=False)
class Route:
    """A path along a surface.

    Attributes:
        points: In order, shape [T, D].
        problem: Why there are no points, or fewer than requested, or "".
    """

    points: np.ndarray
    problem: str = ""


def interpolate(surface: Surface, points: np.ndarray, steps: int = 20) -> Route:
    """Find the shortest path along the surface through a sequence of points.

    Args:
        surface: The surface to follow.
        points: At least two waypoints, shape [K, D].
        steps: The number of equal steps from each waypoint to the next.

    Returns:
        A route of (K − 1) · `steps` + 1 points, of which every `steps`th is a waypoint's projection. It is
        empty if the waypoints are not connected.

    Raises:
        InputError: `points` has another shape or is not finite, or `steps` is out of range.
    """
    graph = get_surface_graph(surface)
    waypoints = _project_waypoints(graph, points, steps)
    segments = [waypoints[:1]]
    for start, end in pairwise(waypoints):
        if (geodesic := _find_geodesic(graph, start, end)) is None:
            return Route(waypoints[:0], _DISCONNECTED_MESSAGE)
        segments += [graph.project_points(_resample_path(geodesic, steps + 1))[1:-1], end[None]]
    return Route(np.vstack(segments) * graph.units)


def predict(surface: Surface, points: np.ndarray, steps: int = 10) -> Route:
    """Continue a sequence of points along the surface.

    Two points continue along a geodesic. More continue with the geodesic curvature of the last three.

    Args:
        surface: The surface to follow.
        points: At least two points, shape [K, D].
        steps: The number of points to predict. Each step is as long as the last one in `points`.

    Returns:
        A route of `steps` points, or fewer if the surface ends.

    Raises:
        InputError: `points` has another shape or is not finite, or `steps` is out of range.
    """
    graph = get_surface_graph(surface)
    waypoints = _project_waypoints(graph, points, steps)[-3:]
    position = waypoints[-1]
    if (last_segment := _find_geodesic(graph, waypoints[-2], position)) is None:
        return Route(waypoints[:0], _DISCONNECTED_MESSAGE)
    step_length = _compute_arc_lengths(last_segment)[-1]
    if step_length <= 1e-9 * graph.radius:
        return Route(waypoints[:0], "No answer: the last two points coincide on the surface.")
    can_turn = len(waypoints) == 3 and graph.dimension > 1
    previous_segment = _find_geodesic(graph, *waypoints[:2]) if can_turn else None
    angle, lateral = _estimate_turn(graph, previous_segment, last_segment)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    frame = _transport_frame(graph, position, np.stack([last_segment[-1] - last_segment[-2], lateral]))
    substep_count = int(np.ceil(step_length / (_MAX_SEGMENT_LENGTH * graph.radius)))
    predictions = [waypoints[:0]]
    for step in range(steps):
        frame = rotation @ frame
        remaining_length = step_length
        for remaining_count in range(substep_count, 0, -1):
            substep_length = remaining_length / remaining_count
            next_position = graph.project_points((position + substep_length * frame[0])[None])[0]
            advance = (next_position - position) @ frame[0]
            if advance < 0.7 * substep_length:
                if step:
                    problem = f"The surface ends after {step} of {steps} steps."
                else:
                    problem = "No answer: the surface ends before the next step."
                return Route(np.vstack(predictions) * graph.units, problem)
            chord_length = float(np.linalg.norm(next_position - position))
            arc_length = chord_length / np.sinc(np.arccos(min(advance / chord_length, 1)) / np.pi)
            remaining_length -= arc_length
            position = next_position
            frame = _transport_frame(graph, position, frame)
        predictions.append(position[None])
    return Route(np.vstack(predictions) * graph.units)


def _project_waypoints(graph: SurfaceGraph, points: np.ndarray, steps: int) -> np.ndarray:
    """Validate the arguments of a path query, and return the projections [K, D] in graph units."""
    points = graph.to_graph_units(points)
    if points.ndim != 2 or len(points) < 2:
        raise InputError(f"A path needs two points or more, but points has shape {points.shape}.")
    if not 1 <= steps <= MAX_STEPS:
        raise InputError(f"The number of steps must be from 1 to {MAX_STEPS:,}, not {steps}.")
    return graph.project_points(points)


def _estimate_turn(
    graph: SurfaceGraph, incoming: np.ndarray | None, outgoing: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the turn per step in radians and its lateral direction [D], from consecutive paths [T, D]."""
    if incoming is None or (incoming_length := _compute_arc_lengths(incoming)[-1]) <= 1e-9 * graph.radius:
        return 0.0, np.zeros_like(outgoing[0])
    joint = outgoing[0]
    forward, lateral = _transport_frame(
        graph, joint, np.stack([outgoing[1] - joint, incoming[-2] - incoming[-1]])
    )
    incoming_direction = _transport_frame(graph, joint, (incoming[-1] - incoming[-2])[None])[0]
    angle = float(np.arctan2(-incoming_direction @ lateral, incoming_direction @ forward))
    outgoing_length = _compute_arc_lengths(outgoing)[-1]
    return angle * 2 * outgoing_length / (outgoing_length + incoming_length), lateral


def _transport_frame(graph: SurfaceGraph, point: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Project `frame` [F, D] on to the tangent space at `point`, and orthonormalize it by Gram-Schmidt.

    A degenerate direction becomes zero.
    """
    tangents = graph.compute_tangents(point[None])[0]
    transported: np.ndarray = frame @ tangents.T @ tangents
    for index, direction in enumerate(transported):
        direction -= transported[:index] @ direction @ transported[:index]
        length = np.linalg.norm(direction)
        direction *= 1 / length if length > 1e-6 * np.linalg.norm(frame[index]) else 0
    return transported


def _find_geodesic(graph: SurfaceGraph, start: np.ndarray, end: np.ndarray) -> np.ndarray | None:
    """Return the shortest path [T, D] between two surface points, or None if they are not connected."""
    start_node, end_node = (
        int(np.linalg.norm(graph.nodes - point, axis=1).argmin()) for point in (start, end)
    )
    predecessors = csgraph.dijkstra(graph.edges, indices=start_node, return_predecessors=True)[1]
    reversed_nodes = [end_node]
    while reversed_nodes[-1] != start_node:
        if predecessors[reversed_nodes[-1]] < 0:
            return None
        reversed_nodes.append(predecessors[reversed_nodes[-1]])
    graph_path = np.vstack([start, graph.nodes[reversed_nodes[-2:0:-1]], end])
    segment_count = _compute_arc_lengths(graph_path)[-1] / (_MAX_SEGMENT_LENGTH * graph.radius)
    knots = _resample_path(graph_path, int(np.clip(segment_count, _MIN_KNOTS, _MAX_KNOTS)))
    path = np.vstack([start, graph.project_points(knots[1:-1]), end])
    return path if graph.dimension == 1 else _shorten_path(graph, path)


def _shorten_path(graph: SurfaceGraph, path: np.ndarray) -> np.ndarray:
    """Minimize the sum of squared steps by Gauss-Newton, moving each interior point in its tangent space."""
    interior_count = len(path) - 2
    unknown_count = interior_count * graph.dimension
    rows = np.arange(interior_count)
    energy = np.sum(np.diff(path, axis=0) ** 2)
    trust_radius = 3 * graph.spacing
    for _ in range(_SHORTENING_ITERATIONS):
        tangents = graph.compute_tangents(path[1:-1])
        upper_blocks = np.zeros((interior_count, graph.dimension, interior_count, graph.dimension))
        upper_blocks[rows[:-1], :, rows[1:]] = -tangents[:-1] @ tangents[1:].mT
        upper = upper_blocks.reshape(unknown_count, -1)
        descent = tangents @ np.diff(path, 2, axis=0)[..., None]
        tangent_steps = np.linalg.solve(upper + upper.T + 2 * np.eye(unknown_count), descent.ravel())
        steps = (tangent_steps.reshape(interior_count, 1, graph.dimension) @ tangents)[:, 0]
        max_step_length = np.linalg.norm(steps, axis=1).max()
        if max_step_length < 1e-3 * graph.radius:
            break
        interior = graph.project_points(path[1:-1] + steps * min(1, trust_radius / max_step_length))
        trial = np.vstack([path[0], interior, path[-1]])
        if (trial_energy := np.sum(np.diff(trial, axis=0) ** 2)) < energy:
            path = trial
            energy = trial_energy
        else:
            trust_radius = min(trust_radius, max_step_length) / 3
    return path


def _compute_arc_lengths(path: np.ndarray) -> np.ndarray:
    """Return the cumulative length [T] of the polyline `path` [T, D] at each vertex."""
    arc_lengths: np.ndarray = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    return arc_lengths


def _resample_path(path: np.ndarray, count: int) -> np.ndarray:
    """Return `count` points at equal arc lengths along the polyline `path` [T, D]."""
    arc_lengths = _compute_arc_lengths(path)
    positions = np.interp(np.linspace(0, arc_lengths[-1], count), arc_lengths, np.arange(len(path)))
    indices = np.minimum(positions.astype(int), len(path) - 2)
    resampled: np.ndarray = path[indices] + (positions - indices)[:, None] * (
        path[indices + 1] - path[indices]
    )
    return resampled
