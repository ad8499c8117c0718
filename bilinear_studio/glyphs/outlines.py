"""Outline geometry: measurement, affine transforms, Boolean operations and fontTools pens."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import override

import numpy as np
import pathops
from fontTools.pens.basePen import AbstractPen, BasePen
from numpy.typing import ArrayLike

from bilinear_studio.glyphs.typeface import Contour, Glyph

type _Point = tuple[float, float]

POINT_TOLERANCE = 1e-6  # Ems. Points closer than this coincide.
XY_TO_COMPLEX = np.array([1, 1j])  # points[..., 2] @ XY_TO_COMPLEX is x + iy.
SLANT_PIVOT = 0.27  # Ems. The height that slanting leaves fixed.
_LINE_PARAMETERS = np.array([0, 1 / 3, 2 / 3])[:, None]
_SKIA_UNITS_PER_EM = 1000.0  # Skia's tolerances assume font units.


def _roll_forward(rows: np.ndarray) -> np.ndarray:
    """Return each row's cyclic successor. On arrays this small, `np.roll` takes five times as long."""
    return np.concatenate([rows[1:], rows[:1]])


def make_polygon(points: ArrayLike) -> Contour:
    """Return the contour that joins `points` [n, 2] with straight lines."""
    nodes = np.asarray(points, float)
    contour: np.ndarray = nodes[:, None] + _LINE_PARAMETERS * (_roll_forward(nodes) - nodes)[:, None]
    return contour


def get_cubics(contour: Contour) -> np.ndarray:
    """Return the four control points of each segment, [n, 4, 2]."""
    return np.concatenate([contour, _roll_forward(contour[:, :1])], axis=1)


def concatenate_segments(glyphs: Sequence[Glyph]) -> tuple[np.ndarray, np.ndarray]:
    """Return the control points [n, 4, 2] of all segments of `glyphs`, and each one's successor index [n]."""
    contours = [contour for glyph in glyphs for contour in glyph.contours]
    segment_counts = np.array([len(contour) for contour in contours])
    points = np.concatenate(contours)
    successors = np.arange(1, len(points) + 1)
    successors[segment_counts.cumsum() - 1] -= segment_counts
    return np.concatenate([points, points[successors, :1]], axis=1), successors


def compute_bernstein_basis(t: np.ndarray) -> np.ndarray:
    """Return the weights [..., 4] of a cubic's control points at parameters `t` [...]."""
    s = 1 - t
    return np.stack([s * s * s, 3 * s * s * t, 3 * s * t * t, t * t * t], axis=-1)


@cache
def _compute_uniform_basis(step_count: int) -> np.ndarray:
    return compute_bernstein_basis(np.arange(step_count) / step_count)


def flatten_contour(contour: Contour, step_count: int = 8) -> np.ndarray:
    """Sample each of the n segments at `step_count` uniform parameters, giving [n * step_count, 2]."""
    points: np.ndarray = (_compute_uniform_basis(step_count) @ get_cubics(contour)).reshape(-1, 2)
    return points


def get_line_mask(contour: Contour, tolerance: float = 1e-5) -> np.ndarray:
    """Return a mask [n] of the segments that are straight lines, within `tolerance` ems."""
    line_mask: np.ndarray = np.abs(contour - make_polygon(contour[:, 0])).max(axis=(1, 2)) <= tolerance
    return line_mask


def compute_signed_area(contour: Contour) -> float:
    """Return the area in square ems, positive for an anticlockwise (outer) contour."""
    x, y = flatten_contour(contour, 16).T
    return float(x @ _roll_forward(y) - y @ _roll_forward(x)) / 2


def reverse_contour(contour: Contour) -> Contour:
    return get_cubics(contour)[::-1, :0:-1].copy()


def _find_extremum_parameters(curves: np.ndarray) -> np.ndarray:
    """Return the parameters [n, 4] of the x and y extrema of `curves` [n, 4, 2], NaN where there is none."""
    first, second, third = np.moveaxis(np.diff(curves, axis=1), 1, 0)
    # The derivative is proportional to a t² + 2 b t + first.
    a = first - 2 * second + third
    b = second - first
    with np.errstate(divide="ignore", invalid="ignore"):
        q = -(b + np.copysign(np.sqrt(b * b - a * first), b))
        roots = np.concatenate([q / a, first / q], axis=1)
    return np.where((roots > 0) & (roots < 1), roots, np.nan)


def compute_bounds(glyph: Glyph) -> tuple[float, float, float, float]:
    """Return the left, bottom, right and top of the ink, or zeros for an empty glyph."""
    if not glyph.contours:
        return 0.0, 0.0, 0.0, 0.0
    curves = np.concatenate([get_cubics(contour) for contour in glyph.contours])
    extrema = compute_bernstein_basis(np.nan_to_num(_find_extremum_parameters(curves))) @ curves
    points = np.concatenate([extrema.reshape(-1, 2), curves[:, 0]])
    left, bottom = points.min(axis=0)
    right, top = points.max(axis=0)
    return float(left), float(bottom), float(right), float(top)


def transform_glyph(
    glyph: Glyph,
    matrix: ArrayLike = ((1, 0), (0, 1)),
    offset: Sequence[float] | np.ndarray = (0, 0),
    advance: float | None = None,
) -> Glyph:
    """Map each point p to `matrix` @ p + `offset`. Reflections preserve the winding direction."""
    matrix = np.asarray(matrix, float)
    contours = [contour @ matrix.T + offset for contour in glyph.contours]
    if np.linalg.det(matrix) < 0:
        contours = [reverse_contour(contour) for contour in contours]
    return Glyph(tuple(contours), glyph.advance if advance is None else advance)


def scale_glyph(glyph: Glyph, factor: float) -> Glyph:
    """Scale the outline and the advance about the origin."""
    if factor == 1:
        return glyph
    return transform_glyph(glyph, np.eye(2) * factor, advance=glyph.advance * factor)


def slant_glyph(glyph: Glyph, slant: float) -> Glyph:
    """Shear by `slant` (dx/dy) about the height `SLANT_PIVOT`."""
    return transform_glyph(glyph, ((1, slant), (0, 1)), (-slant * SLANT_PIVOT, 0)) if slant else glyph


def split_cubic(curve: np.ndarray, t: float) -> tuple[np.ndarray, np.ndarray]:
    """Split `curve` [4, 2] at parameter `t` by de Casteljau's algorithm."""
    levels = [curve]
    for _ in range(3):
        levels.append(levels[-1][:-1] + t * np.diff(levels[-1], axis=0))
    return np.array([level[0] for level in levels]), np.array([level[-1] for level in levels[::-1]])


def add_extrema(glyph: Glyph, min_overshoot: float = 0.001) -> Glyph:
    """Insert a node at each extremum that is over `min_overshoot` ems from both ends of its segment."""
    contours = []
    for contour in glyph.contours:
        curves = get_cubics(contour)
        parameters = _find_extremum_parameters(curves)
        extreme_values = (compute_bernstein_basis(parameters) @ curves)[:, range(4), [0, 1, 0, 1]]
        end_values = curves[:, [0, 3]][:, :, [0, 1, 0, 1]]
        split_masks = np.abs(end_values - extreme_values[:, None]).min(axis=1) > min_overshoot
        segments = []
        for curve, curve_parameters, split_mask in zip(curves, parameters, split_masks, strict=True):
            previous_t = 0.0
            for t in np.unique(curve_parameters[split_mask]):
                segment, curve = split_cubic(curve, (t - previous_t) / (1 - previous_t))
                segments.append(segment)
                previous_t = t
            segments.append(curve)
        contours.append(np.array(segments)[:, :3])
    return Glyph(tuple(contours), glyph.advance)


def simplify_glyph(glyph: Glyph, min_area: float = 1e-5) -> Glyph:
    """Remove zero-length segments, nodes within lines, and contours under `min_area` square ems."""
    contours = []
    for contour in glyph.contours:
        contour = contour[np.ptp(get_cubics(contour), axis=1).max(axis=1) > POINT_TOLERANCE]
        if not len(contour) or abs(compute_signed_area(contour)) < min_area:
            continue
        line_mask = get_line_mask(contour)
        chords = np.diff(get_cubics(contour)[:, [0, 3]], axis=1)[:, 0] @ XY_TO_COMPLEX
        is_collinear = np.abs(np.angle(chords * np.roll(chords, 1).conj())) < 1e-3
        keep = ~(line_mask & np.roll(line_mask, 1) & is_collinear)
        contours.append(np.where(line_mask[keep, None, None], make_polygon(contour[keep, 0]), contour[keep]))
    return Glyph(tuple(contours), glyph.advance)


def draw_glyph(glyph: Glyph, pen: AbstractPen, scale: float = 1.0) -> None:
    """Draw `glyph` with a fontTools `pen`, at `scale` units per em."""
    for contour in glyph.contours:
        curves = (get_cubics(contour) * scale).tolist()
        pen.moveTo(tuple(curves[0][0]))
        for index, (curve, is_line) in enumerate(zip(curves, get_line_mask(contour), strict=True)):
            if not is_line:
                pen.curveTo(*map(tuple, curve[1:]))
            elif index < len(curves) - 1:  # closePath draws the last line.
                pen.lineTo(tuple(curve[3]))
        pen.closePath()


class OutlinePen(BasePen):  # type: ignore[misc, unused-ignore]  # fontTools is untyped.
    """A fontTools pen that collects contours. `glyph_set` resolves components."""

    def __init__(self, glyph_set: object = None) -> None:
        super().__init__(glyph_set)
        self._contours: list[Contour] = []
        self._segments: list[tuple[_Point, _Point, _Point]] = []
        self._start = (0.0, 0.0)

    def get_glyph(self, advance: float, scale: float = 1.0) -> Glyph:
        """Return the collected glyph in ems. Pen coordinates and `advance` have `scale` units per em."""
        return Glyph(tuple(contour / scale for contour in self._contours), advance / scale)

    @override
    def _moveTo(self, point: _Point) -> None:
        self._start = point
        self._segments = []

    @override
    def _lineTo(self, point: _Point) -> None:
        x, y = self._getCurrentPoint()
        dx = (point[0] - x) / 3
        dy = (point[1] - y) / 3
        if dx or dy:
            self._segments.append(((x, y), (x + dx, y + dy), (x + 2 * dx, y + 2 * dy)))

    @override
    def _curveToOne(self, first_handle: _Point, second_handle: _Point, point: _Point) -> None:
        self._segments.append((self._getCurrentPoint(), first_handle, second_handle))

    @override
    def _closePath(self) -> None:
        if self._segments:
            self._lineTo(self._start)
            self._contours.append(np.array(self._segments, float))
        self._segments = []

    _endPath = _closePath


def _make_skia_path(glyph: Glyph) -> pathops.Path:
    path = pathops.Path()
    draw_glyph(glyph, path.getPen(), _SKIA_UNITS_PER_EM)
    return path


def _apply_boolean(glyph: Glyph, other: Glyph, operation: pathops.PathOp) -> Glyph:
    pen = OutlinePen()
    pathops.op(_make_skia_path(glyph), _make_skia_path(other), operation, fix_winding=True).draw(pen)
    return simplify_glyph(pen.get_glyph(glyph.advance * _SKIA_UNITS_PER_EM, _SKIA_UNITS_PER_EM))


def compute_union(glyph: Glyph, others: Iterable[Glyph] = ()) -> Glyph:
    """Return the ink of `glyph` and `others` as non-overlapping contours, with the advance of `glyph`."""
    for other in list(others) or [Glyph((), 0.0)]:
        glyph = _apply_boolean(glyph, other, pathops.PathOp.UNION)
    return glyph


def compute_difference(glyph: Glyph, other: Glyph) -> Glyph:
    """Return the ink of `glyph` that is outside `other`."""
    return _apply_boolean(glyph, other, pathops.PathOp.DIFFERENCE)


def compute_intersection(glyph: Glyph, other: Glyph) -> Glyph:
    """Return the ink of `glyph` that is inside `other`."""
    return _apply_boolean(glyph, other, pathops.PathOp.INTERSECTION)
