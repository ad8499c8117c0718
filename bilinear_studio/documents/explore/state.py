"""Everything in Explore that undo restores."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

import numpy as np

from bilinear_studio.bilinear.fit import Fitter
from bilinear_studio.bilinear.grid import CellIndex
from bilinear_studio.bilinear.model import Model
from bilinear_studio.documents.explore.positions import Position, create_cell_position
from bilinear_studio.documents.grid_changes import LabelMap
from bilinear_studio.documents.grid_origin import GridOrigin
from bilinear_studio.io.grids.source import GridSource

MIN_INITIAL_BRIGHTNESS = 0.7
"""The initial cell's brightness, relative to the median cell's."""


@dataclass(frozen=True, eq=False)
class LoadedDataset:
    """The data that Explore has open.

    Attributes:
        origin: A demo's name, a grid's source, or a model file. None for a model stored in a project
            without a grid.
        fitter: Holds the grid. Without it there are no observations, and the model cannot be refitted.
        error_message: Why the grid of a saved project could not be used, if it could not.
    """

    origin: GridOrigin | Path | None
    fitter: Fitter | None = None
    error_message: str = ""

    @property
    def path(self) -> Path | None:
        """The user's file or directory, if there is one."""
        path = self.origin.path if isinstance(self.origin, GridSource) else self.origin
        return path if isinstance(path, Path) else None


@dataclass(frozen=True)
class ModelSettings:
    """The requested model: a rank for each factor, and the index of the style factor if it is asymmetric."""

    ranks: tuple[int, ...]
    style: int | None = None


@dataclass(frozen=True, eq=False)
class Bookmark:
    name: str
    position: Position


@dataclass(frozen=True, eq=False)
class ExploreState:
    """One entry of Explore's history. Positions are compared by identity.

    Attributes:
        dataset: The open data.
        settings: The requested model.
        position: The mixture on show.
        blend_cells: The last two cells selected, oldest first, which the blend slider runs between.
        bookmarks: The user's saved positions.
        surface_factor: The index of the factor that is constrained to its surface, or None.
        pins: The components of that factor that are held constant.
        last_blend: The last position that the blend slider produced, and its fraction from 0 to 1.
    """

    dataset: LoadedDataset
    settings: ModelSettings
    position: Position
    blend_cells: tuple[CellIndex, CellIndex]
    bookmarks: tuple[Bookmark, ...] = ()
    surface_factor: int | None = None
    pins: frozenset[int] = frozenset()
    last_blend: tuple[Position, float] | None = None

    @override
    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, ExploreState)
            and self.dataset is other.dataset
            and self.position is other.position
            and self.settings == other.settings
            and self.blend_cells == other.blend_cells
            and self.bookmarks == other.bookmarks
            and self.surface_factor == other.surface_factor
            and self.pins == other.pins
        )


def select_initial_cell(model: Model) -> CellIndex:
    """Return the first observed cell, or the brightest one if the first is dark."""
    cells = np.argwhere(model.counts > 0)
    brightness = np.abs(model.vectors[1][cells[:, 1], 0])  # The first coefficient is mostly brightness.
    is_first_dark = brightness[0] < MIN_INITIAL_BRIGHTNESS * np.median(brightness)
    return tuple(cells[brightness.argmax() if is_first_dark else 0].tolist())


def create_initial_state(dataset: LoadedDataset, model: Model) -> ExploreState:
    """Return the state at `select_initial_cell`, with a blend to the cell half way round each factor."""
    cell = select_initial_cell(model)
    opposite_cell = tuple(
        (label + size // 2) % size for label, size in zip(cell, model.layout.shape, strict=True)
    )
    return ExploreState(
        dataset=dataset,
        settings=ModelSettings(model.ranks, model.style),
        position=create_cell_position(model.layout, cell),
        blend_cells=(opposite_cell, cell),
    )


def transfer_state(state: ExploreState, label_map: LabelMap, initial: ExploreState) -> ExploreState:
    """Return `initial`, the state of a re-imported grid, with all of `state` that `label_map` can map."""
    bookmarks = tuple(
        replace(bookmark, position=position)
        for bookmark in state.bookmarks
        if (position := label_map.map_weights(bookmark.position))
    )
    start_cell, end_cell = map(label_map.map_cell, state.blend_cells)
    transferred = replace(
        initial,
        position=label_map.map_weights(state.position) or initial.position,
        blend_cells=(start_cell or initial.blend_cells[0], end_cell or initial.blend_cells[1]),
        bookmarks=bookmarks,
    )
    if state.surface_factor is None or not label_map.is_bijective:
        return transferred
    surface_factor = label_map.factor_indices[state.surface_factor]
    return replace(transferred, surface_factor=surface_factor, pins=state.pins)
