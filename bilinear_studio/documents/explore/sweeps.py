"""Sweeps: looping animations of the position, for playback and export."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bilinear_studio.bilinear.mixing import find_smooth_order
from bilinear_studio.core.errors import InputError
from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.documents.explore.positions import (
    Position,
    create_cell_position,
    find_dominant_cell,
    find_exact_labels,
    format_labels,
    replace_label,
)

MIN_FRAME_COUNT = 120
MAX_FRAME_COUNT = 480
"""Exceeded only to give every waypoint a frame."""
FRAMES_PER_WAYPOINT = 20


@dataclass(frozen=True)
class Sweep:
    """A loop that does not depend on later edits, so that a worker thread can consume it.

    Attributes:
        positions: The frames. Each is computed on demand, which is slow on a surface.
        format_caption: Returns the text under a frame in an exported movie.
    """

    positions: Iterator[Position]
    format_caption: Callable[[Position], str]


def format_slider_name(document: ExploreDocument, factor: int, component: int) -> str:
    return f"{document.layout.factors[factor].name} slider {component + 1}"


def create_slider_sweep(document: ExploreDocument, factor: int, component: int) -> Sweep:
    """Oscillate one slider, or the factor's last slider if `component` is beyond its rank."""
    state = document.state
    component = min(component, document.model.ranks[factor] - 1)
    caption = format_slider_name(document, factor, component)
    positions = document.interpolator.iterate_oscillation(
        state.position, factor, component, pins=state.pins, frame_count=MIN_FRAME_COUNT
    )
    return Sweep(positions, lambda _: caption)


def create_label_sweep(document: ExploreDocument, factor: int) -> Sweep:
    """Visit every label of `factor` in a smooth order, starting from the one with the largest weight."""
    layout = document.layout
    start = document.state.position
    order = find_smooth_order(document.renderer.embed_labels(factor))
    order = np.roll(order, -order.tolist().index(start[factor].argmax()))

    def format_caption(position: Position) -> str:
        labels = list(find_exact_labels(start))
        labels[factor] = find_dominant_cell(position)[factor]
        return format_labels(layout, labels)

    waypoints = [replace_label(start, factor, label) for label in order]
    return Sweep(_iterate_loop(document, waypoints), format_caption)


def create_blend_sweep(document: ExploreDocument) -> Sweep:
    """Run from the cell selected last to the one before it, and back."""
    cells = reversed(document.state.blend_cells)
    return _create_waypoint_sweep(document, [create_cell_position(document.layout, cell) for cell in cells])


def create_bookmark_sweep(document: ExploreDocument) -> Sweep:
    """Visit the bookmarks in order, or raise an `InputError` if there are fewer than two."""
    bookmarks = document.state.bookmarks
    if len(bookmarks) < 2:
        raise InputError("Add two or more bookmarks to sweep through them.")
    return _create_waypoint_sweep(document, [bookmark.position for bookmark in bookmarks])


def _create_waypoint_sweep(document: ExploreDocument, waypoints: Sequence[Position]) -> Sweep:
    layout = document.layout
    return Sweep(
        _iterate_loop(document, waypoints),
        lambda position: format_labels(layout, find_dominant_cell(position)),
    )


def _iterate_loop(document: ExploreDocument, waypoints: Sequence[Position]) -> Iterator[Position]:
    preferred_count = max(MIN_FRAME_COUNT, FRAMES_PER_WAYPOINT * len(waypoints))
    frame_count = min(preferred_count, max(MAX_FRAME_COUNT, len(waypoints)))
    return document.interpolator.iterate_loop(waypoints, frame_count)
