"""The query of each tool, and its result as text, numbers and geometry to draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from bilinear_studio.core.errors import format_count
from bilinear_studio.documents.surfaces.fitting import ClassFit, SurfaceFitResult
from bilinear_studio.surfaces.queries.completion import complete, narrow_ranges
from bilinear_studio.surfaces.queries.paths import interpolate, predict

type Points = Sequence[np.ndarray] | np.ndarray

_MAX_TEXT_COLUMNS = 3
_MAX_TEXT_LINES = 6
_INTERPOLATION_STEP_COUNT = 60
_PREDICTED_POINT_COUNT = 4
_PREDICTION_PATH_STEP_COUNT = 12


class SurfaceTool(Enum):
    """What the mouse does in the view. The values are the titles of the buttons."""

    DRAW = "Draw"
    ERASE = "Erase"
    NEAREST = "Nearest"
    COMPLETE = "Complete"
    RANGE = "Range"
    INTERPOLATE = "Interpolate"
    PREDICT = "Predict"
    CLASSIFY = "Classify"

    @property
    def is_query(self) -> bool:
        return self not in (SurfaceTool.DRAW, SurfaceTool.ERASE)


@dataclass(frozen=True, eq=False)
class SurfaceQuery:
    """The input of a query tool.

    Attributes:
        tool: The kind of query.
        point: The point under the mouse, shape [D].
        known_mask: The columns of `point` that Complete and Range use, shape [D].
        anchors: The clicked points [D] that Interpolate and Predict start from, oldest first.
        half_width: Half of the width of Range, in standard deviations of the surface.
    """

    tool: SurfaceTool
    point: np.ndarray
    known_mask: np.ndarray
    anchors: tuple[np.ndarray, ...]
    half_width: float


@dataclass(frozen=True, eq=False)
class SurfaceQueryResult:
    """The answer to a query. Every point has shape [D].

    Attributes:
        text: A title line, followed by any details.
        rows: The answer in numbers, for export, shape [K, D].
        input_points: Points to draw as hollow markers.
        output_points: Points to draw as filled markers.
        region_points: Points that cover an answer with free dimensions.
        paths: Polylines [L, D] along the surface.
        guides: Polylines [L, D] to draw dashed.
        label: The class index whose colour the answer takes.
    """

    text: str
    rows: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    input_points: Points = ()
    output_points: Points = ()
    region_points: Points = ()
    paths: Points = ()
    guides: Points = ()
    label: int | None = None


def run_query(result: SurfaceFitResult, query: SurfaceQuery) -> SurfaceQueryResult:
    """Answer `query` on the surface of `result` that is nearest to the query's starting point."""
    if query.tool is SurfaceTool.CLASSIFY:
        return _classify_point(result, query.point)
    uses_anchors = query.tool in (SurfaceTool.INTERPOLATE, SurfaceTool.PREDICT)
    start = query.anchors[0] if uses_anchors and query.anchors else query.point
    nearest_fit = min(result.class_fits, key=lambda fit: float(fit.surface.distance(start)))
    return _QUERY_FUNCTIONS[query.tool](nearest_fit, result.state.samples.source.columns, query)


def _project_point(fit: ClassFit, columns: tuple[str, ...], query: SurfaceQuery) -> SurfaceQueryResult:
    projection = fit.surface.project(query.point)
    distance = float(fit.surface.distance(query.point))
    return SurfaceQueryResult(
        f"{_format_point(columns, projection)}\nDistance {_format_number(distance)}",
        rows=projection[None],
        input_points=[query.point],
        output_points=[projection],
        guides=[np.stack([query.point, projection])],
    )


def _complete_point(fit: ClassFit, columns: tuple[str, ...], query: SurfaceQuery) -> SurfaceQueryResult:
    point = query.point
    known_mask = query.known_mask
    if not known_mask.any():
        return SurfaceQueryResult("Tick the columns that are known.")
    completion = complete(fit.surface, np.where(known_mask, point, np.nan))
    bounds = _compute_bounds(fit)
    guides = [
        np.where(np.arange(len(point)) == column, bounds, point) for column in np.flatnonzero(~known_mask)[:2]
    ]
    if completion.problem:
        return SurfaceQueryResult(completion.problem, input_points=[point], guides=guides)
    branches = format_count(len(set(completion.branches)), "branch", "branches")
    title = f"{branches} at {_format_point(columns, point, known_mask)}"
    if completion.free:
        dimensions = format_count(completion.free, "free dimension")
        return SurfaceQueryResult(
            f"{title}\nThe answer has {dimensions}.",
            rows=completion.points,
            input_points=[point],
            region_points=completion.points,
        )
    lines = [_format_point(columns, row, ~known_mask) for row in completion.points[:_MAX_TEXT_LINES]]
    return SurfaceQueryResult(
        "\n".join([title, *lines]),
        rows=completion.points,
        input_points=[point],
        output_points=completion.points,
        guides=guides,
    )


def _narrow_range(fit: ClassFit, columns: tuple[str, ...], query: SurfaceQuery) -> SurfaceQueryResult:
    half_widths = query.half_width * fit.nodes.std(axis=0)
    low, high = np.where(query.known_mask, [query.point - half_widths, query.point + half_widths], np.nan)
    ranges = narrow_ranges(fit.surface, low, high)
    guides = _list_box_edges(*np.where(query.known_mask, [low, high], _compute_bounds(fit)))
    if ranges.problem:
        return SurfaceQueryResult(ranges.problem, guides=guides)
    lines = [format_count(len(ranges.lows), "piece")]
    for column in np.argsort(query.known_mask, kind="stable")[:_MAX_TEXT_LINES]:  # Unknown columns first.
        lines.append(
            f"{columns[column]}: {_format_intervals(ranges.lows[:, column], ranges.highs[:, column])}"
        )
    return SurfaceQueryResult(
        "\n".join(lines),
        rows=np.stack([ranges.lows, ranges.highs], axis=1).reshape(-1, len(columns)),
        region_points=ranges.points,
        guides=guides,
    )


def _interpolate_path(fit: ClassFit, columns: tuple[str, ...], query: SurfaceQuery) -> SurfaceQueryResult:
    endpoints = np.stack([query.anchors[-1] if query.anchors else fit.nodes[0], query.point])
    route = interpolate(fit.surface, endpoints, _INTERPOLATION_STEP_COUNT)
    if route.problem:
        return SurfaceQueryResult(route.problem, input_points=endpoints)
    steps = np.diff(route.points, axis=0) / fit.surface.units
    path_length = np.linalg.norm(steps, axis=1).sum()
    chord_length = np.linalg.norm(steps.sum(axis=0))
    projected_endpoints = route.points[[0, -1]]
    return SurfaceQueryResult(
        f"{_format_number(path_length)} along the surface\n{_format_number(chord_length)} in a straight line",
        rows=route.points,
        input_points=endpoints[1:],
        output_points=projected_endpoints,
        paths=[route.points],
        guides=[projected_endpoints],
    )


def _predict_path(fit: ClassFit, columns: tuple[str, ...], query: SurfaceQuery) -> SurfaceQueryResult:
    history = np.stack([*query.anchors, query.point])
    if len(history) > 2 and np.array_equal(history[-1], history[-2]):  # The mouse is still at the last click.
        history = history[:-1]
    if len(history) < 2:
        return SurfaceQueryResult("Click where the movement starts.", input_points=history)
    route = predict(fit.surface, history, _PREDICTED_POINT_COUNT)
    projected_history = fit.surface.project(history)
    if not len(route.points):
        return SurfaceQueryResult(route.problem, input_points=projected_history)
    waypoints = np.vstack([projected_history[-1], route.points])
    return SurfaceQueryResult(
        "\n".join([route.problem or "Next:", *(_format_point(columns, row) for row in route.points)]),
        rows=route.points,
        input_points=projected_history,
        output_points=route.points,
        paths=[interpolate(fit.surface, waypoints, _PREDICTION_PATH_STEP_COUNT).points],
        guides=[projected_history],
    )


def _classify_point(result: SurfaceFitResult, point: np.ndarray) -> SurfaceQueryResult:
    if not result.classifier:
        return SurfaceQueryResult("Classification needs samples of two classes or more.")
    classification = result.classifier.classify(point[None])
    distances = classification.distances[0]
    nearest_indices = distances.argsort()[:_MAX_TEXT_LINES]
    distance_list = ", ".join(
        f"{result.classifier.labels[index]} {_format_number(distances[index])}" for index in nearest_indices
    )
    nearest_fits = [result.class_fits[index] for index in nearest_indices]
    return SurfaceQueryResult(
        f"Class {classification.predicted[0]}\nDistances: {distance_list}",
        rows=classification.points,
        input_points=[point],
        output_points=classification.points,
        guides=[np.stack([point, fit.surface.project(point)]) for fit in nearest_fits],
        label=nearest_fits[0].label,
    )


type _QueryFunction = Callable[[ClassFit, tuple[str, ...], SurfaceQuery], SurfaceQueryResult]

_QUERY_FUNCTIONS: dict[SurfaceTool, _QueryFunction] = {
    SurfaceTool.NEAREST: _project_point,
    SurfaceTool.COMPLETE: _complete_point,
    SurfaceTool.RANGE: _narrow_range,
    SurfaceTool.INTERPOLATE: _interpolate_path,
    SurfaceTool.PREDICT: _predict_path,
}


def _compute_bounds(fit: ClassFit) -> np.ndarray:
    """Return the low and high corners [2, D] of the surface's bounding box, with a margin."""
    margin = 0.08 * np.ptp(fit.nodes, axis=0)
    return np.stack([fit.nodes.min(axis=0) - margin, fit.nodes.max(axis=0) + margin])


def _list_box_edges(low: np.ndarray, high: np.ndarray) -> list[np.ndarray]:
    """Return the edges [2, D] of a box, or none if D > 3, where they would clutter the view."""
    if len(low) > 3:
        return []
    corners = np.array(list(np.ndindex((2,) * len(low))))
    adjacent_pairs = np.argwhere(np.triu((corners[:, None] != corners).sum(axis=2) == 1))
    return list(np.where(corners[adjacent_pairs], high, low))


def _format_intervals(lows: np.ndarray, highs: np.ndarray) -> str:
    """Format the union of the intervals from `lows` [K] to `highs` [K]."""
    lows = np.sort(lows)
    highs = np.sort(highs)
    is_gap = lows[1:] > highs[:-1]
    intervals = zip(lows[np.r_[True, is_gap]], highs[np.r_[is_gap, True]], strict=True)
    return " or ".join(f"{_format_number(low)} to {_format_number(high)}" for low, high in intervals)


def _format_point(columns: tuple[str, ...], point: np.ndarray, mask: np.ndarray | None = None) -> str:
    """Format the first few coordinates of `point` [D], among those at which `mask` [D] is true."""
    indices = np.arange(len(point)) if mask is None else np.flatnonzero(mask)
    text = ", ".join(
        f"{columns[index]} = {_format_number(point[index])}" for index in indices[:_MAX_TEXT_COLUMNS]
    )
    return f"{text} …" if len(indices) > _MAX_TEXT_COLUMNS else text


def _format_number(value: float | np.floating) -> str:
    text = f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.4g}"
    return text.replace("-", "−")
