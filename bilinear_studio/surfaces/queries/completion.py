"""Queries that constrain coordinates: completion of missing values, and narrowing of ranges (figure 1)."""

from dataclasses import dataclass

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.linalg import sample_farthest_points
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.surfaces.queries.graph import SurfaceGraph, get_surface_graph
from bilinear_studio.surfaces.surface import Surface

_MAX_STARTS = 200
_MERGE_DISTANCE = 0.03  # Of the surface's radius. Solutions nearer than this are one branch.
_COMPLETION_BATCH_SIZE = 100
_ASCENT_STEP_SIZES = (1.0, 0.5, 0.2)  # In node spacings.
_MIN_ASCENT_GAIN = 1e-3  # Of the surface's radius.


@dataclass(frozen=True, eq=False)
class Completion:
    """The surface points that have a query's known coordinates.

    Attributes:
        points: Shape [B, D].
        branches: The branch of each point, numbered from 0, shape [B].
        free: The dimension of the solution set. At 0 each branch is one point; above, `points` samples it.
        problem: Why there is no solution, or "".
    """

    points: np.ndarray
    branches: np.ndarray
    free: int
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Ranges:
    """The bounding boxes of the B connected components of a surface within given ranges.

    Attributes:
        lows: The minimum of each coordinate, shape [B, D].
        highs: The maximum of each coordinate, shape [B, D].
        points: A sample of those components, shape [M, D].
        problem: Why there is no solution, or "".
    """

    lows: np.ndarray
    highs: np.ndarray
    points: np.ndarray
    problem: str = ""

    @property
    def low(self) -> np.ndarray:
        """The minimum over all components, shape [D]. NaN if there are none."""
        minimum: np.ndarray = np.fmin.reduce(self.lows, initial=np.nan)
        return minimum

    @property
    def high(self) -> np.ndarray:
        """The maximum over all components, shape [D]. NaN if there are none."""
        maximum: np.ndarray = np.fmax.reduce(self.highs, initial=np.nan)
        return maximum


def complete(surface: Surface, known: np.ndarray, tolerance: float = 0.0) -> Completion:
    """Find every way to fill in a point's missing coordinates that lies on the surface.

    Args:
        surface: The surface to search.
        known: The point, with NaN for each missing coordinate, shape [D].
        tolerance: If no surface point has exactly the known values, one may differ from them by this
            distance or by 1 % of the surface's radius, whichever is more. For measured values, use
            `noise_tolerance`.

    Raises:
        InputError: `known` has another shape, or an infinite value.
    """
    return complete_all(surface, np.asarray(known)[None], tolerance)[0]


def noise_tolerance(surface: Surface, samples: np.ndarray) -> float:
    """Estimate how far from the surface a measurement may lie, robustly to outliers.

    Args:
        surface: The learned surface.
        samples: Typical measurements, shape [N, D].

    Returns:
        A `tolerance` for `complete`, in `surface.units`.
    """
    return 1.5 * float(np.quantile(surface.distance(samples[:: len(samples) // 2000 + 1]), 0.9))


def complete_all(
    surface: Surface, known: np.ndarray, tolerance: float = 0.0, progress: Progress = ignore_progress
) -> list[Completion]:
    """Complete many points in batches.

    Args:
        surface: The surface to search.
        known: The points, with NaN for each missing coordinate, shape [M, D].
        tolerance: As in `complete`.
        progress: Called with the completed fraction, from 0 to 1.

    Returns:
        One completion for each row of `known`.

    Raises:
        InputError: `known` has another shape, or an infinite value.
    """
    graph = get_surface_graph(surface)
    known = np.asarray(known, float)
    if known.ndim != 2:
        raise InputError(f"Each point of known must have shape [D], got {known.shape[1:]}.")
    if (is_infinite := np.isinf(known)).any():
        raise InputError(f"known must be finite, or NaN where missing, got {known[is_infinite][0]}.")
    low, high = _create_box(graph, known, known)
    completions = []
    for start in range(0, len(known), _COMPLETION_BATCH_SIZE):
        progress(start / len(known))
        batch = slice(start, start + _COMPLETION_BATCH_SIZE)
        completions += _complete_batch(graph, known[batch], low[batch], high[batch], tolerance)
    return completions


def complete_near(surface: Surface, start: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Complete a point on the branch of a starting point.

    Args:
        surface: The surface to move along.
        start: The starting point, shape [D].
        known: The target, with NaN for each missing coordinate, shape [D].

    Returns:
        The point of that branch that is nearest to the known values, shape [D].

    Raises:
        InputError: A point has another shape, or `start` is not finite.
    """
    graph = get_surface_graph(surface)
    start_points = graph.project_points(graph.to_graph_units(start)[None])
    points, _ = graph.move_into_boxes(start_points, *_create_box(graph, known, known), max_iterations=20)
    completed: np.ndarray = points[0] * graph.units
    return completed


def narrow_ranges(surface: Surface, low: np.ndarray, high: np.ndarray) -> Ranges:
    """Find the tightest bounds of the part of a surface that lies within given ranges.

    Args:
        surface: The surface to search.
        low: The minimum of each coordinate, shape [D]. NaN or −∞ means unbounded.
        high: The maximum of each coordinate, shape [D]. NaN or ∞ means unbounded.

    Raises:
        InputError: A bound has another shape, or `low` exceeds `high`.
    """
    graph = get_surface_graph(surface)
    low, high = _create_box(graph, low, high)
    if len(reversed_columns := np.flatnonzero(low > high)):
        raise InputError(f"The minimum of coordinate {reversed_columns[0] + 1} is above its maximum.")
    distances = graph.compute_box_distances(low, high)
    candidates = np.argsort(distances)[: np.count_nonzero(distances <= graph.spacing + graph.tolerance)]
    start_count = np.count_nonzero(distances == 0) + graph.max_start_count
    start_nodes, untested_nodes = np.split(candidates, [start_count])
    points, residuals = graph.move_into_boxes(graph.nodes[start_nodes], low, high)
    is_inside = graph.select_solutions(residuals, prefer_exact=True)
    points = points[is_inside]
    if not len(points):
        return Ranges(points, points, points, "No answer: the surface does not pass through these ranges.")
    component_labels = graph.label_components(np.r_[start_nodes[is_inside], untested_nodes])[: len(points)]
    components = [points[component_labels == label] for label in np.unique(component_labels)]
    directions = np.vstack([-np.eye(len(low)), np.eye(len(low))])
    extremes = np.vstack([component[(component @ directions.T).argmax(axis=0)] for component in components])
    extremes = _refine_extremes(graph, extremes, np.tile(directions, (len(components), 1)), low, high)
    extremes = extremes.clip(low, high).reshape(-1, len(directions), len(low)) * graph.units
    lows = extremes.min(axis=1)
    highs = extremes.max(axis=1)
    order = np.lexsort(lows.T[::-1])
    return Ranges(lows[order], highs[order], points.clip(low, high) * graph.units)


def _create_box(graph: SurfaceGraph, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `low` and `high` [..., D] in graph units, with infinite bounds for NaN."""
    low = graph.to_graph_units(low, allow_missing=True)
    high = graph.to_graph_units(high, allow_missing=True)
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


def _complete_batch(
    graph: SurfaceGraph, known: np.ndarray, low: np.ndarray, high: np.ndarray, tolerance: float
) -> list[Completion]:
    """Complete the rows of `known` [M, D], whose boxes are `low` and `high`, in one optimization."""
    rows = range(len(known))
    # A coordinate that is constant over the surface is no constraint.
    free_dimensions = (graph.dimension - (np.isfinite(low) & graph.varying_columns).sum(axis=1)).tolist()
    candidates = [_find_candidate_nodes(graph, low[row], high[row], tolerance) for row in rows]
    starts = [_select_starts(graph, candidates[row], free_dimensions[row]) for row in rows]
    start_rows = np.repeat(rows, [len(indices) for indices in starts])
    start_nodes = np.concatenate([candidates[row][starts[row]] for row in rows])
    points, residuals = graph.move_into_boxes(graph.nodes[start_nodes], low[start_rows], high[start_rows])
    completions = []
    for row, free_dimension in enumerate(free_dimensions):
        results = np.flatnonzero(start_rows == row)
        is_solution = graph.select_solutions(
            residuals[results], prefer_exact=free_dimension >= 0, tolerance=tolerance
        )
        solutions = results[is_solution]
        if not len(solutions):
            problem = "No answer: the surface has no point with these values."
            completions.append(Completion(points[solutions], solutions, 0, problem))
            continue
        order = np.argsort(residuals[solutions])
        filled = np.where(np.isnan(known[row]), points[solutions], known[row] / graph.units)
        if free_dimension > 0:
            components = graph.label_components(candidates[row])[starts[row]][is_solution]
            order = order[np.lexsort([*filled[order].T[::-1], components[order]])]
            branches = np.unique(components[order], return_inverse=True)[1]
        else:
            min_distance = max(_MERGE_DISTANCE * graph.radius, 2 * float(residuals[solutions].max()))
            order = _merge_solutions(filled, order, min_distance)
            branches = np.arange(len(order))
        completed = np.where(np.isnan(known[row]), filled[order] * graph.units, known[row])
        completions.append(Completion(completed, branches, max(free_dimension, 0)))
    return completions


def _find_candidate_nodes(
    graph: SurfaceGraph, low: np.ndarray, high: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return the indices of the nodes that may be adjacent to a solution, nearest to the box first."""
    distances = graph.compute_box_distances(low, high)
    indices = np.flatnonzero(distances <= graph.spacing + max(tolerance, graph.tolerance))
    return indices[np.argsort(distances[indices])]


def _select_starts(graph: SurfaceGraph, candidates: np.ndarray, free_dimension: int) -> list[int]:
    """Return the positions in `candidates` of the nodes to optimize from."""
    if free_dimension > 0 and len(candidates) > _MAX_STARTS:
        return sample_farthest_points(graph.nodes[candidates], _MAX_STARTS)[0]
    return list(range(min(len(candidates), _MAX_STARTS, graph.max_start_count)))


def _merge_solutions(points: np.ndarray, order: np.ndarray, min_distance: float) -> np.ndarray:
    """Return the indices of `points` [B, D] that have no earlier one in `order` within `min_distance`.

    The result is sorted by coordinates.
    """
    distinct = []
    while len(order):
        distinct.append(order[0])
        order = order[np.linalg.norm(points[order] - points[order[0]], axis=1) > min_distance]
    return np.array(distinct)[np.lexsort(points[distinct].T[::-1])]


def _refine_extremes(
    graph: SurfaceGraph, points: np.ndarray, directions: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Move surface `points` [M, D] in `directions` [M, D] within the box: extremes lie between nodes."""
    points = points.copy()
    active = np.arange(len(points))
    for step_size in _ASCENT_STEP_SIZES:
        tangents = graph.compute_tangents(points[active])
        gradients = ((tangents @ directions[active, :, None]).mT @ tangents)[:, 0]
        slopes = np.linalg.norm(gradients, axis=1)
        # With many columns, most of them can gain only a negligible amount.
        can_improve = slopes * step_size * graph.spacing > _MIN_ASCENT_GAIN * graph.radius
        if not len(active := active[can_improve]):
            break
        steps = step_size * graph.spacing * gradients[can_improve] / slopes[can_improve, None]
        trial = graph.project_points(points[active] + steps)
        trial, residuals = graph.move_into_boxes(trial, low, high, max_iterations=3)
        gains = np.vecdot(trial - points[active], directions[active])
        improved = (residuals <= 1e-3 * graph.radius) & (gains > 0)
        points[active[improved]] = trial[improved]
    return points
