"""Previews of a style parameter that needs a redraft: interpolation between drafts at a few values."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.glyphs.outlines import XY_TO_COMPLEX, compute_signed_area, flatten_contour, make_polygon
from bilinear_studio.glyphs.styling.strokes import normalize_vectors
from bilinear_studio.glyphs.styling.style import Style
from bilinear_studio.glyphs.styling.styler import Styler
from bilinear_studio.glyphs.typeface import Contour, Glyph

_POINT_SPACING = 0.03  # Ems between the points that are matched.
_MAX_POINTS_PER_SEGMENT = 12
_TANGENT_WEIGHT = 0.06  # The matching cost of a tangent difference, relative to a position difference.


class GlyphInterpolator:
    """Interpolates from `start` to `end`. If their topologies differ, it switches between them at 0.5."""

    def __init__(self, start: Glyph, end: Glyph) -> None:
        self._start = start
        self._end = end
        start_contours = sorted(start.contours, key=_get_sort_key)
        end_contours = sorted(end.contours, key=_get_sort_key)
        self._polygon_pairs: list[tuple[Contour, Contour]] = []
        if start is not end and list(map(_is_counter, start_contours)) == list(
            map(_is_counter, end_contours)
        ):
            self._polygon_pairs = list(map(_match_contours, start_contours, end_contours, strict=True))

    def interpolate_glyph(self, t: float) -> Glyph:
        """Return the glyph at `t`, from 0 (`start`) to 1 (`end`)."""
        if not self._polygon_pairs or not 0 < t < 1:
            return self._start if t < 0.5 else self._end
        contours = tuple(start + t * (end - start) for start, end in self._polygon_pairs)
        return Glyph(contours, self._start.advance + t * (self._end.advance - self._start.advance))


@dataclass(frozen=True)
class StyleSweep:
    """Increasing parameter values, `stops`, and the `interpolators` by character for each interval."""

    stops: Sequence[float]
    interpolators: Sequence[Mapping[str, GlyphInterpolator]]

    def interpolate_glyphs(self, value: float) -> dict[str, Glyph]:
        index = min(max(bisect(self.stops, value), 1), len(self.interpolators))
        lower, upper = self.stops[index - 1 : index + 1]
        t = (value - lower) / (upper - lower)
        return {
            c: interpolator.interpolate_glyph(t) for c, interpolator in self.interpolators[index - 1].items()
        }


def generate_sweeps(
    styler: Styler, stops: Mapping[float, Style], text: str, progress: Progress = ignore_progress
) -> Iterator[StyleSweep]:
    """Draft `text` at each of `stops` in turn, and yield a finer sweep after each from the second onwards."""
    drafts: dict[float, dict[str, Glyph]] = {}

    @cache
    def get_interpolators(lower: float, upper: float) -> dict[str, GlyphInterpolator]:
        return {c: GlyphInterpolator(glyph, drafts[upper][c]) for c, glyph in drafts[lower].items()}

    for stop, style in stops.items():
        drafts[stop] = styler.apply(style, text, progress)
        if len(drafts) > 1:
            yield StyleSweep(
                sorted(drafts), [get_interpolators(*interval) for interval in pairwise(sorted(drafts))]
            )


def _is_counter(contour: Contour) -> bool:
    return compute_signed_area(contour) < 0


def _get_sort_key(contour: Contour) -> tuple[bool, float]:
    """Order outer contours before counters, and each from the bottom left."""
    x, y = contour[:, 0].mean(axis=0)
    return _is_counter(contour), y + 0.3 * x


def _sample_contour(contour: Contour) -> np.ndarray:
    """Return complex points about `_POINT_SPACING` apart. They include all nodes, so corners stay sharp."""
    step_count = _MAX_POINTS_PER_SEGMENT
    points = flatten_contour(contour, step_count) @ XY_TO_COMPLEX
    lengths = np.abs(np.roll(points, -1) - points).reshape(-1, step_count).sum(axis=1)
    counts = np.clip(np.ceil(lengths / _POINT_SPACING), 1, step_count).astype(int)
    indices = [
        step_count * segment + np.arange(count) * step_count // count for segment, count in enumerate(counts)
    ]
    samples: np.ndarray = points[np.concatenate(indices)]
    return samples


def _match_contours(start: Contour, end: Contour) -> tuple[Contour, Contour]:
    """Return two polygons with corresponding points, by dynamic time warping on position and tangent."""
    start_points = _sample_contour(start)
    end_points = _sample_contour(end)
    positions = [points - complex(points.real.mean(), 0) for points in (start_points, end_points)]
    tangents = [
        normalize_vectors(
            normalize_vectors(np.roll(points, -1) - points) + normalize_vectors(points - np.roll(points, 1))
        )
        for points in positions
    ]
    costs = np.abs(np.subtract.outer(*positions)) + _TANGENT_WEIGHT * np.abs(np.subtract.outer(*tangents))
    # The contours are cyclic, so the path starts at the best-matching pair.
    origin = np.unravel_index(costs.argmin(), costs.shape)
    path_costs = np.roll(costs, (-origin[0], -origin[1]), (0, 1)).cumsum(axis=1)
    for row in range(1, len(path_costs)):
        entry_costs = np.minimum(path_costs[row - 1], np.r_[np.inf, path_costs[row - 1, :-1]])
        path_costs[row] += np.minimum.accumulate(entry_costs - np.r_[0, path_costs[row, :-1]])
    cost_table = path_costs.tolist()
    path = [(len(start_points) - 1, len(end_points) - 1)]
    while any(path[-1]):
        i, j = path[-1]
        predecessors = [cell for cell in ((i - 1, j - 1), (i - 1, j), (i, j - 1)) if min(cell) >= 0]
        path.append(min(predecessors, key=lambda cell: cost_table[cell[0]][cell[1]]))
    rows, columns = (np.array(path[::-1]) + origin).T
    start_points = start_points.take(rows, mode="wrap")
    end_points = end_points.take(columns, mode="wrap")
    return make_polygon(np.c_[start_points.real, start_points.imag]), make_polygon(
        np.c_[end_points.real, end_points.imag]
    )
