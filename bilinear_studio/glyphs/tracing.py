"""Vectorization of ink into outlines with straight stems, sharp corners and nodes at extrema."""

import numpy as np

from bilinear_studio.glyphs.edge_segmentation import (
    EDGE_TOLERANCE,
    SAMPLE_SPACING,
    EdgeSection,
    fit_smooth_node,
    segment_edge,
)
from bilinear_studio.glyphs.outlines import add_extrema, compute_bernstein_basis, simplify_glyph
from bilinear_studio.glyphs.raster import Frame
from bilinear_studio.glyphs.typeface import Glyph

_MIN_GRAIN = 0.004  # Ems. Finer detail in a large image is treated as noise.
_ALIASED_GRAIN = 2.0  # Pixels. The minimum grain of ink that is not anti-aliased.
_MIN_CONTOUR_SIDE = 0.018  # Ems. Contours with less area than a square of this side are removed.
_FIT_SAMPLE_COUNT = 20
_FIT_STEP_COUNT = 5
_MIN_CURVE_SAMPLES = 8  # A curve with at most twice this many samples is not split.


def trace(ink: np.ndarray, frame: Frame, advance: float = 0.0, grain: float = 1.0) -> Glyph:
    """Vectorize the region where the ink exceeds 0.5.

    Args:
        ink: The coverage [rows, columns], from 0 (paper) to 1.
        frame: The position of the pixels in glyph coordinates.
        advance: The advance width of the result, in ems.
        grain: The size in pixels of the finest detail to keep.

    Returns:
        The glyph, which has no contours if no pixel exceeds 0.5.
    """
    from scipy.ndimage import gaussian_filter
    from skimage.measure import find_contours

    ink_mask = ink > 0.5
    if not ink_mask.any():
        return Glyph((), advance)
    rows = np.flatnonzero(ink_mask.any(axis=1))
    columns = np.flatnonzero(ink_mask.any(axis=0))
    top = max(rows[0] - 2, 0)
    left = max(columns[0] - 2, 0)
    field = np.pad(ink[top : rows[-1] + 3, left : columns[-1] + 3].astype(float), 2)
    is_aliased = not ((field > 0.02) & (field < 0.98)).any()
    needs_smoothing = is_aliased or grain > 1
    grain = max(grain, _MIN_GRAIN * frame.scale, _ALIASED_GRAIN if is_aliased else 0.0)
    if grain > 1:
        field = gaussian_filter(field, 0.35 * grain, mode="constant")

    # Complex points with y up, so that outer edges run anticlockwise.
    pixel_polylines = find_contours(field, 0.5, positive_orientation="high")  # type: ignore[no-untyped-call, unused-ignore]
    polylines = [polyline @ np.array([-1j, 1]) / grain for polyline in pixel_polylines]
    areas = [abs(np.vdot(polyline[:-1], polyline[1:]).imag) / 2 for polyline in polylines]
    min_area = max(min((_MIN_CONTOUR_SIDE * frame.scale / grain) ** 2, max(areas, default=0) / 10), 1.5)
    edges = [
        _resample_polyline(polyline)
        for polyline, area in zip(polylines, areas, strict=True)
        if area >= min_area
    ]
    if needs_smoothing:
        edges = [_smooth_edge(edge) for edge in edges]
    contours = tuple(
        frame.to_ems(np.stack([-points.imag, points.real], axis=-1) * grain + (top - 2, left - 2))
        for points in _fit_contours([segment_edge(edge) for edge in edges])
    )
    glyph = simplify_glyph(Glyph(contours, advance), min_area=0)
    return add_extrema(glyph, min_overshoot=0.3 * grain / frame.scale)


def _resample_polyline(polyline: np.ndarray) -> np.ndarray:
    """Resample a closed `polyline`, whose last point repeats its first, at intervals of `SAMPLE_SPACING`."""
    arc_lengths = np.concatenate([[0], np.abs(np.diff(polyline)).cumsum()])
    sample_count = round(arc_lengths[-1] / SAMPLE_SPACING)
    samples: np.ndarray = np.interp(
        np.linspace(0, arc_lengths[-1], sample_count, endpoint=False), arc_lengths, polyline
    )
    return samples


def _smooth_edge(edge: np.ndarray) -> np.ndarray:
    """Smooth `edge` at increasing scales, except near corners and where it would exceed the tolerance."""
    from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d

    result = edge
    turning_angles = np.angle((np.roll(edge, -3) - edge) * (edge - np.roll(edge, 3)).conj(), deg=True)
    is_corner = np.abs(turning_angles) > 42
    for sigma in (2, 4, 8):
        smoothed = gaussian_filter1d(edge, sigma, mode="wrap")
        smoothed += gaussian_filter1d(edge - smoothed, sigma, mode="wrap")  # Compensates for shrinkage.
        normal_errors = np.abs(((smoothed - edge) * np.exp(-1j * np.angle(np.gradient(smoothed)))).imag)
        max_errors = maximum_filter1d(normal_errors + is_corner, 4 * sigma + 1, mode="wrap")
        is_within_tolerance = max_errors < EDGE_TOLERANCE * (0.6 + 0.1 * sigma)
        weights = uniform_filter1d(is_within_tolerance.astype(float), 2 * sigma + 1, mode="wrap")
        result = result + weights * (smoothed - result)
    return result


def _fit_contours(edges: list[list[EdgeSection]]) -> list[np.ndarray]:
    """Return each edge as complex [segment_count, 3] start points and handles.

    All curves are fitted in one batch. Those that exceed the tolerance are split and fitted again.
    """
    handles: dict[EdgeSection, np.ndarray] = {}
    halves: dict[EdgeSection, tuple[EdgeSection, EdgeSection]] = {}
    pending = [section for edge in edges for section in edge if section.points is not None]
    while pending:
        batch = pending
        pending = []
        for section, fitted_handles, errors in zip(batch, *_fit_cubics(batch), strict=True):
            points = section.points
            assert points is not None
            if errors.max() < 1.2 * EDGE_TOLERANCE or len(points) <= 2 * _MIN_CURVE_SAMPLES:
                handles[section] = fitted_handles
                continue
            # Split halfway between the maximum error and the midpoint, so that neither part is very short.
            split_fraction = ((errors.argmax() + 0.5) / _FIT_SAMPLE_COUNT + 0.5) / 2
            split_index = round(split_fraction * (len(points) - 1))
            node = fit_smooth_node(points, split_index)
            halves[section] = (
                EdgeSection(section.start, node, points[: split_index + 1]),
                EdgeSection(node, section.end, points[split_index:]),
            )
            pending += halves[section]

    def collect_segments(section: EdgeSection) -> list[list[complex]]:
        if section in halves:
            return [segment for half in halves[section] for segment in collect_segments(half)]
        start = section.start.point
        third = (section.end.point - start) / 3
        return [[start, *handles.get(section, (start + third, start + 2 * third))]]

    return [
        np.array([segment for section in edge for segment in collect_segments(section)]) for edge in edges
    ]


def _fit_cubics(sections: list[EdgeSection]) -> tuple[np.ndarray, np.ndarray]:
    """Fit n `sections` by Gauss-Newton. Return handles [n, 2] and distances [n, _FIT_SAMPLE_COUNT]."""
    fractions = (np.arange(_FIT_SAMPLE_COUNT) + 0.5) / _FIT_SAMPLE_COUNT
    points = np.array(
        [s.points[(fractions * len(s.points)).astype(int)] for s in sections if s.points is not None]
    )
    endpoints = np.array([(s.start.point, s.end.point) for s in sections])
    inward_tangents = np.array([(s.start.tangent, -s.end.tangent) for s in sections], complex)
    is_free = ~np.array([(s.start.has_fixed_tangent, s.end.has_fixed_tangent) for s in sections])
    polylines = np.hstack([endpoints[:, :1], points, endpoints[:, 1:]])
    arc_lengths = np.abs(np.diff(polylines, axis=1)).cumsum(axis=1) + 1e-9
    length = arc_lengths[:, -1:]
    t = arc_lengths[:, :-1] / length

    # The unknowns are each handle's tangential offset, then its normal offset, which only a corner allows.
    directions = np.hstack([inward_tangents, 1j * inward_tangents * is_free])
    prior = np.hstack([length, length, 0 * length, 0 * length]) * 0.35
    prior_weights = np.array([1e-3, 1e-3, 2e-2, 2e-2])
    unknowns = prior
    for step in range(_FIT_STEP_COUNT + 1):
        offsets = unknowns * directions
        handles = endpoints + offsets[:, :2] + offsets[:, 2:]
        curves = np.hstack([endpoints[:, :1], handles, endpoints[:, 1:]])[:, :, None]
        hodograph = 3 * np.diff(curves, axis=1)
        for _ in range(2):  # Reproject the samples onto the curves.
            basis = compute_bernstein_basis(t)
            velocity = (
                (1 - t) ** 2 * hodograph[:, 0] + 2 * t * (1 - t) * hodograph[:, 1] + t**2 * hodograph[:, 2]
            )
            velocity += 1e-9
            residuals = points - (basis @ curves)[..., 0]
            t = np.clip(t + np.clip((residuals / velocity).real, -0.1, 0.1), 0, 1)
        if step == _FIT_STEP_COUNT:
            break
        to_tangent_frame = np.abs(velocity) / velocity
        jacobian = basis[..., [1, 2, 1, 2]] * (directions[:, None] * to_tangent_frame[..., None]).imag
        descent = ((residuals * to_tangent_frame).imag[:, None] @ jacobian)[:, 0] + prior_weights * (
            prior - unknowns
        )
        hessian = jacobian.transpose(0, 2, 1) @ jacobian + np.diag(prior_weights)
        update = np.linalg.solve(hessian, descent[..., None])[..., 0]
        unknowns = np.clip(unknowns + update, length * [0.1, 0.1, -0.2, -0.2], length * [0.7, 0.7, 0.2, 0.2])
    return handles, np.abs(residuals)
