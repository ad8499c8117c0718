"""What the Extrapolate and Translate documents share: a grid, a method, and cells chosen by label."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Protocol, override

import numpy as np

from bilinear_studio.bilinear.grid import CellIndex, Grid, Layout
from bilinear_studio.core.errors import InputError, format_error
from bilinear_studio.core.methods import MethodRegistry
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.documents.base import Snapshot, Task, TaskRunner
from bilinear_studio.documents.events import Event
from bilinear_studio.documents.grid_changes import LabelMap, match_labels
from bilinear_studio.documents.grid_document import GridDocument
from bilinear_studio.documents.grid_origin import (
    GridLoadResult,
    GridOrigin,
    deserialize_origin,
    load_grid_origin,
    serialize_origin,
)
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import check_stored

type CellLabels = tuple[str, ...]
"""A cell's label in each factor. Unlike its indices, they stay valid when the grid grows or is missing."""

_READ_FRACTION = 0.25
"""The part of the progress bar that reading the grid takes."""


class GridSolver(Protocol):
    """A grid, with its `observed_mask` [n_1, ..., n_F] and the cached fits of one task."""

    grid: Grid
    observed_mask: np.ndarray


@dataclass(frozen=True, eq=False)
class OpenedGrid[Solver: GridSolver]:
    """The source of a `GridTaskDocument`.

    Attributes:
        origin: The demo's name, or the files.
        solver: None until the grid is read, and if a project's grid cannot be read.
        error_message: Why a project's grid cannot be read.
        stored_arrays: The arrays of the project that the grid was opened from.
    """

    origin: GridOrigin
    solver: Solver | None = None
    error_message: str = ""
    stored_arrays: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class GridTaskState[Solver: GridSolver]:
    """The fields that both documents' states have. `method` is a name in the document's `METHODS`."""

    source: OpenedGrid[Solver]
    method: str

    @property
    def solver(self) -> Solver:
        """The solver of a grid that has been read."""
        assert self.source.solver is not None
        return self.source.solver

    @property
    def layout(self) -> Layout:
        return self.solver.grid.layout

    @property
    def has_unmatched_cells(self) -> bool:
        """Whether a project chose cells that the grid lacks. They are kept until the choice is changed."""
        raise NotImplementedError

    def find_observed_cells(self, cells: Iterable[CellLabels]) -> list[CellIndex]:
        """Return the indices of those `cells` that the grid has an observation for."""
        lookups = [
            {label: index for index, label in enumerate(factor.labels)} for factor in self.layout.factors
        ]
        indices = [
            tuple(lookup[label] for lookup, label in zip(lookups, labels, strict=True))
            for labels in cells
            if len(labels) == len(lookups)
            and all(label in lookup for lookup, label in zip(lookups, labels, strict=True))
        ]
        return [cell for cell in indices if self.solver.observed_mask[cell]]


def get_cell_labels(layout: Layout, cell: CellIndex) -> CellLabels:
    return tuple(factor.labels[index] for factor, index in zip(layout.factors, cell, strict=True))


class GridTaskDocument[State: GridTaskState[Any], Result](GridDocument[State, Result]):
    """If a project's grid cannot be read, the document opens without data, and saves its state unchanged.

    Attributes:
        grid_loaded: Emitted *on the worker thread* when a grid has been read, before its first result.
    """

    METHODS: ClassVar[MethodRegistry[Any]]

    def __init__(self, runner: TaskRunner) -> None:
        super().__init__(runner)
        self.grid_loaded = Event[GridLoadResult]()

    @abstractmethod
    def create_solver(self, grid: Grid, stored_arrays: Mapping[str, np.ndarray]) -> GridSolver:
        """Return the solver for `grid`, or raise an `InputError` if the task cannot use it."""

    @abstractmethod
    def create_initial_state(self, source: OpenedGrid[Any]) -> State:
        """Return the state that a newly opened grid starts in. It runs on another thread."""

    @abstractmethod
    def transfer_state(self, state: State, source: OpenedGrid[Any], label_map: LabelMap) -> State:
        """Return `state` for `source`, the same files with other import settings."""

    @abstractmethod
    def encode_state(self) -> SerializedState:
        """Return the stored keys and arrays of `state`, other than its origin."""

    @abstractmethod
    def decode_state(self, serialized: SerializedState, source: OpenedGrid[Any]) -> State:
        """Invert `encode_state`, or raise a `SchemaError`. `source` has no solver yet."""

    @abstractmethod
    def list_choices(self, state: State) -> list[str]:
        """As `list_work_on_grid`, for a grid that has been read."""

    @property
    @override
    def has_data(self) -> bool:
        return self.is_open and self.state.source.solver is not None

    @property
    def input_paths(self) -> list[Path]:
        """The files that no export may replace."""
        return [source.path] if (source := self.grid_source) else []

    def set_method(self, method: str) -> None:
        self.commit_state("change of method", replace(self.state, method=method))

    def check_stored_method(self, method: str) -> None:
        names = self.METHODS.names
        check_stored(method in names, f"method must be one of {', '.join(names)}, got {method!r}")

    @override
    def get_source(self, state: State) -> object:
        return state.source

    @override
    def get_origin(self, state: State) -> GridOrigin:
        return state.source.origin

    @override
    def update_result(self) -> None:
        if self.has_data:
            super().update_result()

    @override
    def list_work_on_grid(self, state: State) -> list[str]:
        if state.source.solver is None or state.has_unmatched_cells:
            return ["work on missing files"]
        return self.list_choices(state)

    @override
    def list_lost_work(self, before: State, after: State) -> list[str]:
        return ["choice of missing cells"] if before.has_unmatched_cells else []

    @override
    def create_open_task(self, origin: GridOrigin) -> Task[Snapshot[State, Result]]:
        def open_grid(progress: Progress) -> Snapshot[State, Result]:
            source, notes = self._read_grid(OpenedGrid(origin), progress)
            return self._compute_snapshot(self.create_initial_state(source), notes, progress)

        return open_grid

    @override
    def create_reimport_task(self, source: GridSource) -> Task[Snapshot[State, Result]]:
        state = self.state
        old_source = self.grid_source

        def reimport_grid(progress: Progress) -> Snapshot[State, Result]:
            opened, notes = self._read_grid(OpenedGrid(source), progress)
            assert old_source and opened.solver and isinstance(opened.origin, GridSource)
            label_map = match_labels(old_source, state.layout, opened.origin, opened.solver.grid.layout)
            return self._compute_snapshot(self.transfer_state(state, opened, label_map), notes, progress)

        return reimport_grid

    @override
    def create_relink_task(self, moved_paths: Mapping[Path, Path]) -> Task[Snapshot[State, Result]]:
        files = self.grid_source
        assert files
        moved_files = replace(files, path=moved_paths[files.path])
        source = OpenedGrid[Any](moved_files, stored_arrays=self.state.source.stored_arrays)
        return partial(self._resume_state, replace(self.state, source=source))

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState:
        encoded = self.encode_state()
        origin = serialize_origin(self.state.source.origin, base_directory)
        return SerializedState(encoded.state | origin, encoded.arrays)

    @override
    def load_snapshot(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> Snapshot[State, Result]:
        origin = deserialize_origin(serialized.state, base_directory)
        source = OpenedGrid[Any](origin, stored_arrays=serialized.arrays)
        state = self.decode_state(serialized, source)
        try:
            return self._resume_state(state, progress)
        except (InputError, OSError) as error:
            if not isinstance(origin, GridSource):
                raise
            return Snapshot(replace(state, source=replace(source, error_message=format_error(error))))

    def _resume_state(self, state: State, progress: Progress) -> Snapshot[State, Result]:
        """Read the grid of a stored `state`. Its notes are omitted, since the user saw them on import."""
        source, _ = self._read_grid(state.source, progress)
        return self._compute_snapshot(replace(state, source=source), (), progress)

    def _read_grid(
        self, source: OpenedGrid[Any], progress: Progress
    ) -> tuple[OpenedGrid[Any], tuple[str, ...]]:
        """Return `source` with its solver, and the notes of the reading."""
        loaded = load_grid_origin(source.origin, scale_progress(progress, 0, _READ_FRACTION))
        progress(_READ_FRACTION)
        self.grid_loaded.emit(loaded)
        solver = self.create_solver(loaded.grid, source.stored_arrays)
        return replace(source, origin=loaded.origin, solver=solver), loaded.notes

    def _compute_snapshot(
        self, state: State, notes: tuple[str, ...], progress: Progress
    ) -> Snapshot[State, Result]:
        result = self.create_task(state)(scale_progress(progress, _READ_FRACTION, 1))
        return Snapshot(state, result, notes)
