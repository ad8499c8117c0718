"""Stroke thickness measurement, and outline offsetting that adds no nodes. Points are complex numbers."""

import numpy as np

from bilinear_studio.glyphs.outlines import (
    XY_TO_COMPLEX,
    compute_bernstein_basis,
    compute_union,
    flatten_contour,
    get_cubics,
)
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.typeface import Glyph

_MIN_CORNER_ANGLE = 0.15  # Radians. A node that turns less is smooth.
_MITRE_LIMIT = 2.5
_PROBE_PARAMETERS = np.array([0.08, 0.5, 0.92])


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    unit_vectors: np.ndarray = vectors / np.maximum(np.abs(vectors), 1e-12)
    return unit_vectors


def remove_overlaps(glyph: Glyph) -> Glyph:
    """Merge overlapping contours, unless Skia changes the ink, as it can where edges are nearly tangent."""
    frame = Frame.square(24, glyph.advance / 2)
    merged = compute_union(glyph)
    return merged if np.abs(rasterise(merged, frame) - rasterise(glyph, frame)).max() < 0.3 else glyph


def measure_thicknesses(glyph: Glyph) -> tuple[np.ndarray, np.ndarray]:
    """Return the ink depths along the normals, and the tangents, at three points per segment, [n, 3]."""
    curves = np.concatenate([get_cubics(contour) for contour in glyph.contours]) @ XY_TO_COMPLEX
    probes = curves @ compute_bernstein_basis(_PROBE_PARAMETERS).T
    difference_basis = compute_bernstein_basis(_PROBE_PARAMETERS + 1e-3) - compute_bernstein_basis(
        _PROBE_PARAMETERS - 1e-3
    )
    tangents = normalize_vectors(curves @ difference_basis.T)
    polygons = [flatten_contour(contour, 4) @ XY_TO_COMPLEX for contour in glyph.contours]
    # Express each edge in each probe's frame, where the inward normal is the positive imaginary axis.
    starts, ends = (
        (np.concatenate(points) - probes[..., None]) * tangents[..., None].conj()
        for points in (polygons, [np.roll(polygon, -1) for polygon in polygons])
    )
    crosses_normal = (starts.real > 0) & (ends.real <= 0)
    t = starts.real / np.where(crosses_normal, starts.real - ends.real, 1)
    depths = starts.imag + t * (ends.imag - starts.imag)
    return np.where(crosses_normal & (depths > 0), depths, 1.0).min(axis=2), tangents


def offset_outline(
    points: np.ndarray, segment_counts: np.ndarray, line_mask: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """Offset edges outwards, preserving their directions.

    Args:
        points: The node and handles [n, 3] of each segment of the concatenated contours.
        segment_counts: The number of segments in each contour.
        line_mask: Which segments [n] are lines.
        distances: The offsets [n, 2] at both ends of each segment. The real part applies to vertical edges,
            and the imaginary part to horizontal edges.
    """
    nodes, first_handles, second_handles = points.T
    successors = np.arange(len(nodes)) + 1
    successors[segment_counts.cumsum() - 1] -= segment_counts
    predecessors = np.arange(len(nodes)) - 1
    predecessors[segment_counts.cumsum() - segment_counts] += segment_counts
    ends = nodes[successors]
    outgoing = normalize_vectors(
        np.where(np.abs(first_handles - nodes) > 1e-6, first_handles, second_handles) - nodes
    )
    end_tangents = normalize_vectors(
        ends - np.where(np.abs(ends - second_handles) > 1e-6, second_handles, first_handles)
    )
    incoming = end_tangents[predecessors]

    # Both sides of a smooth node need the same offset. Their weighted mean gives priority to lines.
    is_smooth = np.abs(np.angle(outgoing * incoming.conj())) < _MIN_CORNER_ANGLE
    weights = np.where(line_mask, 1e3, 1.0) * np.abs(ends - nodes) + 1e-9
    outgoing_offsets = distances[:, 0]
    incoming_offsets = distances[predecessors, 1]
    mean_offsets = (outgoing_offsets * weights + incoming_offsets * weights[predecessors]) / (
        weights + weights[predecessors]
    )
    new_nodes = nodes + _compute_mitre_displacements(
        incoming=incoming,
        outgoing=outgoing,
        incoming_offsets=_project_offsets(np.where(is_smooth, mean_offsets, incoming_offsets), incoming),
        outgoing_offsets=_project_offsets(np.where(is_smooth, mean_offsets, outgoing_offsets), outgoing),
        prefer_outgoing=weights > weights[predecessors],
        is_between_lines=line_mask & line_mask[predecessors],
    )

    # Collapse each segment that the offset has reversed to a point.
    old_chords = ends - nodes
    for segment in np.flatnonzero(((new_nodes[successors] - new_nodes) * old_chords.conj()).real < 0):
        new_nodes[[segment, successors[segment]]] = (new_nodes[segment] + new_nodes[successors[segment]]) / 2
    new_ends = new_nodes[successors]
    new_chords = new_ends - new_nodes
    first_handles = new_nodes + (first_handles - nodes) * _compute_handle_scales(
        old_chords, new_chords, end_tangents
    )
    second_handles = new_ends + (second_handles - ends) * _compute_handle_scales(
        old_chords, new_chords, outgoing
    )
    first_handles = np.where(line_mask, new_nodes + new_chords / 3, first_handles)
    second_handles = np.where(line_mask, new_nodes + 2 * new_chords / 3, second_handles)
    return np.stack([new_nodes, first_handles, second_handles], axis=1)


def _project_offsets(offsets: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    """Interpolate between the vertical-edge (real) and horizontal-edge (imaginary) `offsets` by direction."""
    normal_offsets: np.ndarray = offsets.real * tangents.imag**2 + offsets.imag * tangents.real**2
    return normal_offsets


def _compute_mitre_displacements(
    *,
    incoming: np.ndarray,
    outgoing: np.ndarray,
    incoming_offsets: np.ndarray,
    outgoing_offsets: np.ndarray,
    prefer_outgoing: np.ndarray,
    is_between_lines: np.ndarray,
) -> np.ndarray:
    """Return displacements [n] to the offset edges' intersections, clipped along the preferred edge."""
    tangents = np.where(prefer_outgoing, outgoing, incoming)
    other_tangents = np.where(prefer_outgoing, incoming, outgoing)
    offsets = np.where(prefer_outgoing, outgoing_offsets, incoming_offsets)
    other_offsets = np.where(prefer_outgoing, incoming_offsets, outgoing_offsets)
    rotations = other_tangents * tangents.conj()
    sines = np.where(np.abs(rotations.imag) < _MIN_CORNER_ANGLE, np.inf, rotations.imag)
    mitre_lengths = (other_offsets - offsets * rotations.real) / sines
    # Where an arch joins a stem, a full mitre would cut through the join of a lightened letter.
    is_notch = ((outgoing * incoming.conj()).imag < 0) & (offsets < 0) & ~is_between_lines
    max_lengths = np.where(is_notch, 0.5, _MITRE_LIMIT) * np.maximum(
        np.abs(outgoing_offsets), np.abs(incoming_offsets)
    )
    displacements: np.ndarray = tangents * (np.clip(mitre_lengths, -max_lengths, max_lengths) - 1j * offsets)
    return displacements


def _compute_handle_scales(
    old_chords: np.ndarray, new_chords: np.ndarray, opposite_tangents: np.ndarray
) -> np.ndarray:
    """Scale each handle as its node's distance to the opposite tangent or, if shallow, as the chord."""
    old_distances = (old_chords * opposite_tangents.conj()).imag
    new_distances = (new_chords * opposite_tangents.conj()).imag
    is_curved = np.abs(old_distances) > 0.3 * np.abs(old_chords)
    chord_scales = np.abs(new_chords) / np.maximum(np.abs(old_chords), 1e-9)
    distance_scales = new_distances / np.where(is_curved, old_distances, 1)
    return np.where(is_curved, np.clip(distance_scales, 0.5 * chord_scales, 1.5 * chord_scales), chord_scales)
