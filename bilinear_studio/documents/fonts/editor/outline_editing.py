"""Moving, adding and removing the control points of a glyph, and changing its side bearings, in ems."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bilinear_studio.glyphs.outlines import (
    POINT_TOLERANCE,
    XY_TO_COMPLEX,
    flatten_contour,
    get_cubics,
    get_line_mask,
    make_polygon,
    split_cubic,
    transform_glyph,
)
from bilinear_studio.glyphs.typeface import Contour, Glyph

SAMPLES_PER_SEGMENT = 200  # The number of curve parameters at which a node can be added.
MIN_ADVANCE = 0.01
MAX_SMOOTH_ANGLE = 0.06  # Radians. The direction changes by less than this at a smooth node.
MAX_HANDLE_SCALE = 20


@dataclass(frozen=True)
class PointIndex:
    """The indices of a control point in `Glyph.contours`.

    Attributes:
        contour: The index of the contour.
        segment: The index of the segment.
        control: 0 for the node that starts the segment, and 1 or 2 for the segment's handles.
    """

    contour: int
    segment: int
    control: int

    def get_position(self, glyph: Glyph) -> np.ndarray:
        """Return the point's coordinates [2] in `glyph`."""
        position: np.ndarray = glyph.contours[self.contour][self.segment, self.control]
        return position

    def exists_in(self, glyph: Glyph) -> bool:
        return self.contour < len(glyph.contours) and self.segment < len(glyph.contours[self.contour])


def find_nearest_point(glyph: Glyph, position: np.ndarray, max_distance: float) -> PointIndex | None:
    """Return the node or curve handle nearest to `position` [2], if it is within `max_distance`."""
    nearest = None
    for contour_index, contour in enumerate(glyph.contours):
        distances = np.linalg.norm(contour - position, axis=2)
        distances[get_line_mask(contour), 1:] = np.inf
        segment, control = np.unravel_index(distances.argmin(), distances.shape)
        if distances[segment, control] < max_distance:
            max_distance = distances[segment, control]
            nearest = PointIndex(contour_index, int(segment), int(control))
    return nearest


def find_nodes_in_box(glyph: Glyph, corners: np.ndarray) -> frozenset[PointIndex]:
    """Return the nodes in the box with the opposite `corners` [2, 2]."""
    lower, upper = np.sort(corners, axis=0)
    return frozenset(
        PointIndex(contour_index, int(segment), 0)
        for contour_index, contour in enumerate(glyph.contours)
        for segment in np.flatnonzero(((lower <= contour[:, 0]) & (contour[:, 0] <= upper)).all(axis=1))
    )


def compute_smooth_mask(contour: Contour) -> np.ndarray:
    """Return a mask [segment_count] of the nodes at which the tangent is continuous."""
    outgoing = (contour[:, 1] - contour[:, 0]) @ XY_TO_COMPLEX
    incoming = (contour[:, 0] - np.roll(contour[:, 2], 1, axis=0)) @ XY_TO_COMPLEX
    angles = np.abs(np.angle(outgoing * incoming.conj()))
    smooth_mask: np.ndarray = (angles < MAX_SMOOTH_ANGLE) & (outgoing * incoming != 0)
    return smooth_mask


def move_points(glyph: Glyph, points: Iterable[PointIndex], offset: np.ndarray) -> Glyph:
    """Move `points` by `offset` [2]. Lines stay straight, and a handle's smooth node stays smooth."""
    for point in points:
        contour = glyph.contours[point.contour]
        if point.control == 0:
            contour = _move_node(contour, point.segment, offset)
        else:
            contour = _move_handle(contour, point, offset)
        glyph = _replace_contour(glyph, point.contour, contour)
    return glyph


def _move_node(contour: Contour, segment: int, offset: np.ndarray) -> Contour:
    """Move the node that starts `segment`, with both of its handles."""
    line_mask = get_line_mask(contour)
    moved = contour.copy()
    moved[segment, :2] += offset
    moved[segment - 1, 2] += offset
    moved[line_mask] = make_polygon(moved[:, 0])[line_mask]
    return moved


def _move_handle(contour: Contour, point: PointIndex, offset: np.ndarray) -> Contour:
    """At a smooth node, rotate the opposite handle too, or keep `point` collinear with an opposite line."""
    moved = contour.copy()
    handle_index = (point.segment, point.control)
    moved[handle_index] += offset
    if point.control == 1:
        node_index = point.segment
        opposite_index = (node_index - 1, 2)
    else:
        node_index = (point.segment + 1) % len(contour)
        opposite_index = (node_index, 1)
    node = moved[node_index, 0]
    tangent = moved[handle_index] - node
    opposite_tangent = moved[opposite_index] - node
    if compute_smooth_mask(contour)[node_index] and tangent.any():
        if get_line_mask(contour)[opposite_index[0]]:
            projection = min(tangent @ opposite_tangent, 0) / (opposite_tangent @ opposite_tangent)
            moved[handle_index] = node + projection * opposite_tangent
        else:
            moved[opposite_index] = node - tangent * np.linalg.norm(opposite_tangent) / np.linalg.norm(
                tangent
            )
    return moved


def add_node(glyph: Glyph, position: np.ndarray, max_distance: float) -> Glyph:
    """Split the segment within `max_distance` of `position` [2]. Return `glyph` itself if there is none."""
    for contour_index, contour in enumerate(glyph.contours):
        distances = np.linalg.norm(flatten_contour(contour, SAMPLES_PER_SEGMENT) - position, axis=1)
        segment, sample_index = divmod(int(distances.argmin()), SAMPLES_PER_SEGMENT)
        if distances.min() < max_distance and sample_index:
            halves = np.array(split_cubic(get_cubics(contour)[segment], sample_index / SAMPLES_PER_SEGMENT))
            split_contour = np.concatenate([contour[:segment], halves[:, :3], contour[segment + 1 :]])
            return _replace_contour(glyph, contour_index, split_contour)
    return glyph


def remove_nodes(glyph: Glyph, points: Iterable[PointIndex]) -> Glyph:
    """Remove the nodes among `points`. Each is looked up by position, because a removal shifts indices."""
    for position in [point.get_position(glyph) for point in points if point.control == 0]:
        corners = np.array([position - POINT_TOLERANCE, position + POINT_TOLERANCE])
        if nodes := find_nodes_in_box(glyph, corners):
            glyph = _remove_node(glyph, next(iter(nodes)))
    return glyph


def _remove_node(glyph: Glyph, node: PointIndex) -> Glyph:
    """Join the two segments at `node`. A contour that would enclose no area is removed."""
    contour = np.roll(glyph.contours[node.contour], 1 - node.segment, axis=0)
    line_mask = get_line_mask(contour)
    min_node_count = 3 if line_mask.all() else 2
    if len(contour) <= min_node_count:
        return Glyph(glyph.contours[: node.contour] + glyph.contours[node.contour + 1 :], glyph.advance)
    first, second = get_cubics(contour)[:2]
    joined = make_polygon(np.array([first[0], second[3]]))[0]
    if not line_mask[:2].all():
        # The inverse of a split: each outer handle is divided by its segment's fraction of the total length.
        lengths = np.linalg.norm(np.diff([first, second], axis=1), axis=2).sum(axis=1)
        scales = np.minimum(lengths.sum() / np.maximum(lengths, POINT_TOLERANCE), MAX_HANDLE_SCALE)
        joined[1] = first[0] + scales[0] * (first[1] - first[0])
        joined[2] = second[3] + scales[1] * (second[2] - second[3])
    return _replace_contour(glyph, node.contour, np.concatenate([joined[None], contour[2:]]))


def adjust_side_bearings(glyph: Glyph, left: float = 0.0, right: float = 0.0) -> Glyph:
    """Add `left` and `right` to the side bearings, down to an advance of `MIN_ADVANCE`."""
    return transform_glyph(glyph, offset=(left, 0), advance=max(MIN_ADVANCE, glyph.advance + left + right))


def _replace_contour(glyph: Glyph, index: int, contour: Contour) -> Glyph:
    return Glyph((*glyph.contours[:index], contour, *glyph.contours[index + 1 :]), glyph.advance)
