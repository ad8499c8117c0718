"""The Extrapolate document: which cells are hidden, and each method's prediction of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Self, override

import msgspec
import numpy as np

from bilinear_studio.bilinear.extrapolate.extrapolator import (
    EXTRAPOLATION_METHODS,
    Extrapolation,
    Extrapolator,
)
from bilinear_studio.bilinear.extrapolate.unfolding import compute_observed_mask
from bilinear_studio.bilinear.grid import CellIndex, Grid
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.documents.base import Task
from bilinear_studio.documents.generalise.grid_task import (
    CellLabels,
    GridTaskDocument,
    GridTaskState,
    OpenedGrid,
    get_cell_labels,
)
from bilinear_studio.documents.grid_changes import LabelMap
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import decode_record, encode_record

DEFAULT_METHOD = EXTRAPOLATION_METHODS.default.name

VISIBLE_FRACTION = 1 / 3
"""The part of a row or column that stays visible when it is hidden, since a fit needs some of its cells."""


@dataclass(frozen=True, eq=False)
class ExtrapolateResult:
    """The predictions of the missing and hidden cells.

    Attributes:
        extrapolator: The fits, from which any method predicts one cell quickly.
        by_default_method: The predictions of `DEFAULT_METHOD`.
        by_chosen_method: The predictions of the state's method.
        validated_weight: The cross-validated λ of equation 21.
    """

    extrapolator: Extrapolator
    by_default_method: Extrapolation
    by_chosen_method: Extrapolation
    validated_weight: float

    @cached_property
    def prediction_indices(self) -> dict[CellIndex, int]:
        """The index of each predicted cell in both extrapolations."""
        return {cell: index for index, cell in enumerate(self.by_chosen_method.cells)}


class ExtrapolationSolver:
    """A grid as a table, with its first factor down and all the others across, and its last fit."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.observed_mask = compute_observed_mask(grid)
        self._column_cells = list(np.ndindex(self.observed_mask.shape[1:]))
        self.row_labels = grid.layout.factors[0].labels
        self.column_labels = [
            " · ".join(get_cell_labels(grid.layout, (0, *indices))[1:]) for indices in self._column_cells
        ]
        self._cached_fit: tuple[frozenset[CellIndex], ExtrapolateResult] | None = None

    def get_cell(self, row: int, column: int) -> CellIndex:
        return (row, *self._column_cells[column])

    def locate_cell(self, cell: CellIndex) -> tuple[int, int]:
        """Return the row and column of `cell`."""
        return cell[0], self._column_cells.index(cell[1:])

    @cached_property
    def initial_hidden_cells(self) -> frozenset[CellIndex]:
        """Part of one row if the grid is complete, so that there is something to predict."""
        if not self.observed_mask.all():
            return frozenset()
        return self.toggle_cells(frozenset(), min(2, len(self.row_labels) - 1), None)

    def toggle_cells(
        self, hidden: frozenset[CellIndex], row: int | None, column: int | None
    ) -> frozenset[CellIndex]:
        """Return `hidden` with one cell or most of a row or column added, or removed if already there.

        A `row` or `column` of None means all of them.
        """
        rows = range(len(self.row_labels)) if row is None else [row]
        columns = range(len(self.column_labels)) if column is None else [column]
        cells = [self.get_cell(row_index, column_index) for row_index in rows for column_index in columns]
        observed = [cell for cell in cells if self.observed_mask[cell]]
        visible = [cell for cell in observed if cell not in hidden]
        is_single_cell = row is not None and column is not None
        kept_count = 0 if is_single_cell else max(1, round(len(observed) * VISIBLE_FRACTION))
        if len(visible) <= kept_count:
            return hidden.difference(observed)
        kept = {visible[int((index + 0.5) * len(visible) / kept_count)] for index in range(kept_count)}
        return hidden | (set(visible) - kept)

    def predict_cells(
        self, hidden: frozenset[CellIndex], method: str, weight: float | None, progress: Progress
    ) -> ExtrapolateResult:
        if self._cached_fit is None or self._cached_fit[0] != hidden:
            extrapolator = Extrapolator(self.grid, hidden)
            predictions = extrapolator.fill(progress=scale_progress(progress, 0, 0.7))
            result = ExtrapolateResult(
                extrapolator,
                by_default_method=predictions,
                by_chosen_method=predictions,
                validated_weight=extrapolator.weight,
            )
            self._cached_fit = (hidden, result)
        _, result = self._cached_fit
        if method == DEFAULT_METHOD:
            return result
        predictions = result.extrapolator.fill(method, weight, scale_progress(progress, 0.7, 1))
        return replace(result, by_chosen_method=predictions)


@dataclass(frozen=True)
class ExtrapolateState(GridTaskState[ExtrapolationSolver]):
    """`weight` is the λ of equation 21, or None to cross-validate it."""

    hidden_labels: tuple[CellLabels, ...] = ()
    weight: float | None = None

    @cached_property
    def hidden_cells(self) -> frozenset[CellIndex]:
        return frozenset(self.find_observed_cells(self.hidden_labels))

    @property
    @override
    def has_unmatched_cells(self) -> bool:
        return len(self.hidden_cells) < len(set(self.hidden_labels))

    def replace_hidden_cells(self, cells: Iterable[CellIndex]) -> Self:
        labels = tuple(get_cell_labels(self.layout, cell) for cell in sorted(cells))
        return replace(self, hidden_labels=labels)


class _StoredExtrapolate(msgspec.Struct):
    """The field names are the stored keys: see docs/formats.md. `paper` is read if `method` is absent."""

    hidden: tuple[tuple[str, ...], ...]
    weight: Annotated[float, msgspec.Meta(gt=0, le=1e300)] | None
    paper: bool
    method: str | None = None


class ExtrapolateDocument(GridTaskDocument[ExtrapolateState, ExtrapolateResult]):
    TASK_TITLE = "Extrapolating"
    METHODS = EXTRAPOLATION_METHODS

    def toggle_cells(self, row: int | None, column: int | None) -> frozenset[CellIndex]:
        """Commit `ExtrapolationSolver.toggle_cells`, and return the cells that it newly hides."""
        before = self.state.hidden_cells
        after = self.state.solver.toggle_cells(before, row, column)
        if after != before:
            self.commit_state(
                "hiding" if after > before else "showing", self.state.replace_hidden_cells(after)
            )
        return after - before

    def show_all_cells(self) -> None:
        self.commit_state("showing", replace(self.state, hidden_labels=()))

    def preview_weight(self, weight: float | None) -> None:
        self.preview_state(replace(self.state, weight=weight))

    def commit_weight(self) -> None:
        self.commit_state("change of weight")

    def reset_weight(self) -> None:
        """Return to the cross-validated weight."""
        self.preview_weight(None)
        self.commit_weight()

    @override
    def create_task(self, state: ExtrapolateState) -> Task[ExtrapolateResult]:
        return partial(state.solver.predict_cells, state.hidden_cells, state.method, state.weight)

    @override
    def is_user_edit(self, before: ExtrapolateState, after: ExtrapolateState) -> bool:
        return before.hidden_labels != after.hidden_labels

    @override
    def create_solver(self, grid: Grid, stored_arrays: Mapping[str, np.ndarray]) -> ExtrapolationSolver:
        return ExtrapolationSolver(grid)

    @override
    def create_initial_state(self, source: OpenedGrid[ExtrapolationSolver]) -> ExtrapolateState:
        state = ExtrapolateState(source, DEFAULT_METHOD)
        return state.replace_hidden_cells(state.solver.initial_hidden_cells)

    @override
    def transfer_state(
        self, state: ExtrapolateState, source: OpenedGrid[ExtrapolationSolver], label_map: LabelMap
    ) -> ExtrapolateState:
        new_state = replace(state, source=source)
        solver = new_state.solver
        mapped_cells = map(label_map.map_cell, state.hidden_cells)
        hidden = frozenset(cell for cell in mapped_cells if cell and solver.observed_mask[cell])
        if len(hidden) < len(state.hidden_cells) and not self.list_choices(state):
            hidden = solver.initial_hidden_cells
        return new_state.replace_hidden_cells(hidden)

    @override
    def list_choices(self, state: ExtrapolateState) -> list[str]:
        is_chosen = state.hidden_cells and state.hidden_cells != state.solver.initial_hidden_cells
        return ["hidden cells"] if is_chosen else []

    @override
    def list_lost_work(self, before: ExtrapolateState, after: ExtrapolateState) -> list[str]:
        names = super().list_lost_work(before, after)
        if self.list_choices(before) and len(after.hidden_cells) < len(before.hidden_cells):
            names.insert(0, "hidden cells of removed labels")
        return names

    @override
    def encode_state(self) -> SerializedState:
        state = self.state
        stored = _StoredExtrapolate(
            hidden=state.hidden_labels,
            weight=state.weight,
            paper=state.method == "paper",
            method=state.method,
        )
        return SerializedState(encode_record(stored))

    @override
    def decode_state(
        self, serialized: SerializedState, source: OpenedGrid[ExtrapolationSolver]
    ) -> ExtrapolateState:
        stored = decode_record(_StoredExtrapolate, serialized.state)
        method = stored.method
        if method is None:
            method = "paper" if stored.paper else DEFAULT_METHOD
        self.check_stored_method(method)
        return ExtrapolateState(source, method, hidden_labels=stored.hidden, weight=stored.weight)
