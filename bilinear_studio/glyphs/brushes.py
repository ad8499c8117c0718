"""A paint brush, an eraser and a warp brush that operate on outlines. Points and radii are in ems."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bilinear_studio.glyphs.outlines import (
    POINT_TOLERANCE,
    XY_TO_COMPLEX,
    compute_bernstein_basis,
    compute_difference,
    compute_union,
    get_cubics,
)
from bilinear_studio.glyphs.raster import Frame
from bilinear_studio.glyphs.tracing import trace
from bilinear_studio.glyphs.typeface import Contour, Glyph

_STROKE_SCALE = 250.0  # Pixels per em at which a stroke is traced.
_MAX_STROKE_SIDE = 1200  # Pixels.
_SAMPLE_BASIS = compute_bernstein_basis(np.linspace(0, 1, 17))
_SAMPLES_TO_HANDLES = np.linalg.pinv(_SAMPLE_BASIS[:, 1:3])


def make_stroke(points: ArrayLike, radius: float) -> Glyph:
    """Return the outline that a round brush of `radius` sweeps along `points` [n, 2]."""
    points = np.asarray(points, float).reshape(-1, 2)
    lower = points.min(axis=0) - 1.5 * radius
    upper = points.max(axis=0) + 1.5 * radius
    scale = min(max(_STROKE_SCALE, 5 / radius), _MAX_STROKE_SIDE / (upper - lower).max())
    column_count, row_count = np.ceil((upper - lower) * scale).astype(int) + 1
    frame = Frame(shape=(row_count, column_count), scale=scale, left=lower[0], top=upper[1])
    path = _smooth_path(frame.to_pixels(points) @ XY_TO_COMPLEX)
    pixel_radius = radius * scale
    distances = np.full(frame.shape, pixel_radius + 2)
    pixels = np.arange(row_count)[:, None] + 1j * np.arange(column_count)
    for start, end in zip(path, np.append(path[1:], path[-1]), strict=True):
        window = tuple(
            slice(max(int(min(interval) - pixel_radius - 1), 0), int(max(interval) + pixel_radius + 3))
            for interval in ((start.real, end.real), (start.imag, end.imag))
        )
        offsets = pixels[window] - start
        t = np.clip((offsets / (end - start)).real, 0, 1) if end != start else 0
        np.minimum(distances[window], np.abs(offsets - t * (end - start)), out=distances[window])
    return trace(np.clip(0.5 + (pixel_radius - distances) / 3, 0, 1), frame)


def paint_stroke(glyph: Glyph, points: ArrayLike, radius: float) -> Glyph:
    """Add a stroke along `points` [n, 2]. Nodes outside the stroke are unchanged."""
    return _combine_with_stroke(
        glyph, make_stroke(points, radius), lambda ink, stroke: compute_union(ink, [stroke])
    )


def erase_stroke(glyph: Glyph, points: ArrayLike, radius: float) -> Glyph:
    """Subtract a stroke along `points` [n, 2]. Nodes outside the stroke are unchanged."""
    return _combine_with_stroke(glyph, make_stroke(points, radius), compute_difference)


def warp_along_stroke(glyph: Glyph, points: ArrayLike, radius: float) -> Glyph:
    """Drag the outline along `points` [n, 2], with a weight from 1 at the brush's centre to 0 at `radius`.

    No node is added or removed, and smooth nodes stay smooth.
    """
    if not glyph.contours:
        return glyph
    path = np.asarray(points, float).reshape(-1, 2)
    samples = _SAMPLE_BASIS @ np.concatenate([get_cubics(contour) for contour in glyph.contours])
    warped = samples.copy()
    for start, delta in zip(path, np.diff(path, axis=0), strict=False):
        step_count = int(np.hypot(*delta) / (radius / 8)) + 1  # Steps this short cannot fold the outline.
        for step in range(step_count):
            squared_distances = ((warped - start - delta * step / step_count) ** 2).sum(
                axis=-1, keepdims=True
            )
            warped += np.maximum(1 - squared_distances / radius**2, 0) ** 2 * delta / step_count
    sample_offsets = warped - samples
    handle_offsets = _SAMPLES_TO_HANDLES @ (
        sample_offsets - _SAMPLE_BASIS[:, [0, 3]] @ sample_offsets[:, [0, -1]]
    )
    contour_starts = np.cumsum([len(contour) for contour in glyph.contours])[:-1]
    offsets = np.split(np.concatenate([sample_offsets[:, :1], handle_offsets], axis=1), contour_starts)
    return Glyph(tuple(map(_displace_contour, glyph.contours, offsets, strict=True)), glyph.advance)


def _smooth_path(path: np.ndarray) -> np.ndarray:
    """Smooth the closely spaced points of a complex pixel `path` in place, keeping its ends."""
    for _ in range(4 if len(path) > 2 else 0):
        distances = np.abs(np.diff(path))
        is_dense = np.maximum(distances[:-1], distances[1:]) < 6
        path[1:-1] += is_dense * (path[:-2] + path[2:] - 2 * path[1:-1]) / 4
    return path


def _combine_with_stroke(glyph: Glyph, stroke: Glyph, operation: Callable[[Glyph, Glyph], Glyph]) -> Glyph:
    """Apply a Boolean `operation` to the contours whose bounding boxes intersect that of `stroke`."""
    if not stroke.contours:
        return glyph
    stroke_points = np.concatenate(stroke.contours).reshape(-1, 2)
    affected: list[Contour] = []
    unaffected: list[Contour] = []
    for contour in glyph.contours:
        is_disjoint = (contour.min((0, 1)) > stroke_points.max(0)) | (
            contour.max((0, 1)) < stroke_points.min(0)
        )
        (unaffected if is_disjoint.any() else affected).append(contour)
    combined = operation(Glyph(tuple(affected), glyph.advance), stroke).contours
    if affected:  # Skia uses single precision, so restore the exact coordinates of the surviving points.
        original_points = np.concatenate(affected).reshape(-1, 2)
        for contour in combined:
            distances = np.abs(contour[:, :, None] - original_points).max(axis=-1)
            is_original = distances.min(axis=-1) < POINT_TOLERANCE
            contour[is_original] = original_points[distances.argmin(axis=-1)[is_original]]
    return Glyph((*combined, *unaffected), glyph.advance)


def _get_handle_vectors(contour: Contour) -> tuple[np.ndarray, np.ndarray]:
    """Return complex vectors [n] from incoming handles to nodes, and from nodes to outgoing handles."""
    points = contour @ XY_TO_COMPLEX
    return points[:, 0] - np.roll(points[:, 2], 1), points[:, 1] - points[:, 0]


def _displace_contour(contour: Contour, offsets: np.ndarray) -> Contour:
    """Add `offsets` [n, 3, 2] to `contour`, and make the handles of each smooth node collinear again."""
    is_moved = offsets.any(axis=(1, 2))
    if not is_moved.any():
        return contour
    result: np.ndarray = contour + offsets
    old_incoming, old_outgoing = _get_handle_vectors(contour)
    incoming, outgoing = _get_handle_vectors(result)
    old_turns = old_outgoing * old_incoming.conj()
    is_previous_moved = np.roll(is_moved, 1)
    is_smooth = (old_turns != 0) & (np.abs(np.angle(old_turns)) < 0.05) & (is_moved | is_previous_moved)
    # An unmoved segment keeps its shape, so it determines the tangent at its node.
    directions = incoming * (is_moved | ~is_previous_moved) + outgoing * (is_previous_moved | ~is_moved)
    complex_tangents = np.exp(1j * np.angle(directions))
    tangents = np.stack([complex_tangents.real, complex_tangents.imag], axis=-1)
    nodes = np.flatnonzero(is_smooth & is_moved)
    result[nodes, 1] = result[nodes, 0] + tangents[nodes] * np.abs(outgoing[nodes, None])
    nodes = np.flatnonzero(is_smooth & is_previous_moved)
    result[nodes - 1, 2] = result[nodes, 0] - tangents[nodes] * np.abs(incoming[nodes, None])
    return result
