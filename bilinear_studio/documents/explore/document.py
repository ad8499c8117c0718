"""Explore's document. Its result is the fitted model, and moving within that model recomputes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import override

import numpy as np

from bilinear_studio.bilinear.grid import Layout
from bilinear_studio.bilinear.mixing import random_point, replace_coefficient, replace_vector
from bilinear_studio.bilinear.model import Model, Point
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Snapshot, Task, TaskRunner
from bilinear_studio.documents.events import Event
from bilinear_studio.documents.explore.loading import (
    ExploreSnapshot,
    create_renderer,
    open_grid,
    read_grid_of_model,
    reimport_grid,
)
from bilinear_studio.documents.explore.positions import (
    Position,
    PositionInterpolator,
    compute_point,
    create_cell_position,
    create_mean_position,
    find_dominant_cell,
    find_exact_labels,
    learn_interpolator,
    move_to_point,
    replace_label,
)
from bilinear_studio.documents.explore.renderer import ModelRenderer
from bilinear_studio.documents.explore.state import Bookmark, ExploreState, LoadedDataset, ModelSettings
from bilinear_studio.documents.explore.storage import deserialize_explore, serialize_explore
from bilinear_studio.documents.grid_document import GridDocument
from bilinear_studio.documents.grid_origin import GridOrigin
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.projects import SerializedState


class ExploreDocument(GridDocument[ExploreState, ModelRenderer]):
    """Every snapshot includes its model, so an open document always has a `result`.

    `state_changed` follows every `result_changed`, since a position's coefficients depend on the model.

    Attributes:
        learning_factor: The index of the factor whose surface is being learned, or None.
        learning_changed: Emitted when learning a surface starts or ends.
    """

    TASK_TITLE = "Fitting"

    def __init__(self, runner: TaskRunner, surface_runner: TaskRunner) -> None:
        """`runner` fits models, and `surface_runner` learns surfaces."""
        super().__init__(runner)
        self.learning_factor: int | None = None
        self.learning_changed = Event[()]()
        self._surface_runner = surface_runner
        self._interpolators: dict[int | None, PositionInterpolator] = {}
        self._rng = np.random.default_rng()
        self.result_changed.connect(self._reset_interpolators)
        self.state_changed.connect(self._learn_missing_surface)

    @property
    def dataset(self) -> LoadedDataset:
        return self.state.dataset

    @property
    def renderer(self) -> ModelRenderer:
        assert self.result
        return self.result

    @property
    def model(self) -> Model:
        """The model on show, which lags behind `state.settings` during a refit."""
        return self.renderer.model

    @property
    def layout(self) -> Layout:
        return self.model.layout

    @property
    def point(self) -> Point:
        """The coefficients of `state.position`."""
        return compute_point(self.model, self.state.position)

    @property
    def interpolator(self) -> PositionInterpolator:
        """Linear until the surface of `state.surface_factor` has been learned."""
        return self._interpolators.get(self.state.surface_factor) or self._interpolators[None]

    def get_observation(self, cell: Sequence[int]) -> np.ndarray | None:
        """Return the observation [K] in `cell`, or None if the cell or the whole grid is missing."""
        fitter = self.state.dataset.fitter
        index = tuple(cell)
        return fitter.grid.values[index] if fitter and fitter.grid.counts[index] else None

    def preview_position(self, position: Position) -> None:
        self.preview_state(replace(self.state, position=position))

    def preview_coefficients(self, factor: int, targets: Mapping[int, float]) -> None:
        """Set coefficients of `factor` by component index. On its surface, the others follow."""
        state = self.state
        self.preview_position(self.interpolator.set_coefficients(state.position, factor, targets, state.pins))

    def preview_slider(self, factor: int, component: int, deviations: float) -> None:
        """Set one coefficient to `deviations` standard deviations from its mean."""
        point = replace_coefficient(self.model, self.point, factor, component, deviations)
        self.preview_coefficients(factor, {component: point[factor][component]})

    def preview_label_weight(self, factor: int, label: int, weight: float) -> None:
        weights = self.state.position[factor].copy()
        weights[label] = weight
        self.preview_position(replace_vector(self.state.position, factor, weights))

    def preview_blend(self, fraction: float) -> None:
        """Move to `fraction`, from 0 to 1, of the way between the two `state.blend_cells`."""
        start, end = (create_cell_position(self.layout, cell) for cell in self.state.blend_cells)
        position = self.interpolator.blend_positions(start, end, fraction)
        self.preview_state(replace(self.state, position=position, last_blend=(position, fraction)))

    def move_to_position(self, title: str, position: Position) -> None:
        self.commit_state(title, replace(self.state, position=position))

    def move_to_mean(self) -> None:
        self.move_to_position("mean", create_mean_position(self.layout))

    def move_to_random(self) -> None:
        point = random_point(self.model, self._rng)
        position = move_to_point(self.model, create_mean_position(self.layout), point)
        self.move_to_position("random mixture", self.interpolator.project_position(position))

    def select_labels(self, label_by_factor: Mapping[int, int]) -> None:
        """Move the given factors to exact labels. If the result is a new cell, it ends the blend."""
        position = self.state.position
        for factor, label in label_by_factor.items():
            position = replace_label(position, factor, label)
        blend_cells = self.state.blend_cells
        cell = find_dominant_cell(position)
        if None not in find_exact_labels(position) and cell != blend_cells[1]:
            blend_cells = (blend_cells[1], cell)
        self.commit_state("choice", replace(self.state, position=position, blend_cells=blend_cells))

    def set_rank(self, factor: int, rank: int) -> None:
        ranks = list(self.state.settings.ranks)
        ranks[factor] = rank
        self._set_settings(replace(self.state.settings, ranks=tuple(ranks)))

    def set_style_factor(self, factor: int | None) -> None:
        """Request the model that is asymmetric by `factor`, or the symmetric model for None."""
        self._set_settings(replace(self.state.settings, style=factor))

    def set_surface_factor(self, factor: int | None) -> None:
        """Constrain `factor` to its surface, or release the constraint for None.

        This becomes an undo step only once the surface is learned, so a failure changes nothing.
        """
        if factor is not None and factor not in self._interpolators:
            self._start_learning(factor, is_requested=True)
            return
        self._cancel_learning()
        if factor != self.state.surface_factor:
            position = self._interpolators[factor].project_position(self.state.position)
            state = replace(self.state, surface_factor=factor, pins=frozenset(), position=position)
            self.commit_state("leaving the surface" if factor is None else "staying on the surface", state)
        self.learning_changed.emit()

    def toggle_pin(self, component: int) -> None:
        self.commit_state("pin", replace(self.state, pins=self.state.pins ^ {component}))

    def add_bookmark(self) -> None:
        """Append the current position, under the first unused name "Bookmark N"."""
        bookmarks = self.state.bookmarks
        used_names = {bookmark.name for bookmark in bookmarks}
        name = next(name for number in count(1) if (name := f"Bookmark {number}") not in used_names)
        self._set_bookmarks("new bookmark", [*bookmarks, Bookmark(name, self.state.position)])

    def remove_bookmark(self, index: int) -> None:
        bookmarks = list(self.state.bookmarks)
        del bookmarks[index]
        self._set_bookmarks("removal of a bookmark", bookmarks)

    def rename_bookmark(self, index: int, name: str) -> None:
        bookmarks = list(self.state.bookmarks)
        bookmarks[index] = replace(bookmarks[index], name=name)
        self._set_bookmarks("renaming", bookmarks)

    def move_to_bookmark(self, index: int) -> None:
        self.move_to_position("move to a bookmark", self.state.bookmarks[index].position)

    @override
    def create_task(self, state: ExploreState) -> Task[ModelRenderer]:
        fitter = state.dataset.fitter
        assert fitter  # Without one, the settings never change.
        settings = state.settings
        return lambda progress: create_renderer(fitter.fit(settings.ranks, settings.style, progress))

    @override
    def create_open_task(self, origin: GridOrigin) -> Task[ExploreSnapshot]:
        return partial(open_grid, origin)

    @override
    def create_reimport_task(self, source: GridSource) -> Task[ExploreSnapshot]:
        return partial(reimport_grid, source, self.state, self.layout)

    @override
    def create_relink_task(self, moved_paths: Mapping[Path, Path]) -> Task[ExploreSnapshot]:
        state = self.state
        renderer = self.renderer
        old_source = self.grid_source
        assert old_source
        source = replace(old_source, path=moved_paths[old_source.path])

        def relink_grid(progress: Progress) -> ExploreSnapshot:
            dataset, notes = read_grid_of_model(source, renderer.model, progress)
            return Snapshot(replace(state, dataset=dataset), renderer, notes)

        return relink_grid

    @override
    def get_source(self, state: ExploreState) -> LoadedDataset:
        return state.dataset

    @override
    def get_origin(self, state: ExploreState) -> GridOrigin | None:
        origin = state.dataset.origin
        return None if isinstance(origin, Path) else origin

    @override
    def list_work_on_grid(self, state: ExploreState) -> list[str]:
        return ["bookmarks"] if state.bookmarks else []

    @override
    def list_lost_work(self, before: ExploreState, after: ExploreState) -> list[str]:
        return ["bookmarks of removed labels"] if len(after.bookmarks) < len(before.bookmarks) else []

    @override
    def has_same_result(self, first: ExploreState, second: ExploreState) -> bool:
        return first.settings == second.settings

    @override
    def is_user_edit(self, before: ExploreState, after: ExploreState) -> bool:
        return before.bookmarks != after.bookmarks

    @override
    def revert_settings(self, state: ExploreState, result_state: ExploreState) -> ExploreState:
        return replace(state, settings=result_state.settings)

    @override
    def set_result(self, state: ExploreState, result: ModelRenderer, is_complete: bool = True) -> None:
        super().set_result(state, result, is_complete)
        self.state_changed.emit()

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState:
        return serialize_explore(self.state, self.model, base_directory)

    @override
    def load_snapshot(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> ExploreSnapshot:
        return deserialize_explore(serialized, base_directory, progress)

    def _set_settings(self, settings: ModelSettings) -> None:
        if settings != self.state.settings and self.dataset.fitter:
            self.commit_state("change of model", replace(self.state, settings=settings))

    def _set_bookmarks(self, title: str, bookmarks: Sequence[Bookmark]) -> None:
        self.commit_state(title, replace(self.state, bookmarks=tuple(bookmarks)))

    def _reset_interpolators(self) -> None:
        """Discard the surfaces of the previous model."""
        self._interpolators = {None: PositionInterpolator(self.model)}
        self._cancel_learning()
        self.learning_changed.emit()

    def _learn_missing_surface(self) -> None:
        factor = self.state.surface_factor
        if factor is not None and factor not in self._interpolators and self.learning_factor is None:
            self._start_learning(factor, is_requested=False)

    def _start_learning(self, factor: int, is_requested: bool) -> None:
        """Learn the surface of `factor`. If `is_requested` by the user, it then becomes an undo step."""
        self.learning_factor = factor
        self._surface_runner.start(
            partial(learn_interpolator, self.model, factor),
            partial(self._on_surface_learned, factor, is_requested),
            "Learning the surface",
            self._on_learning_stopped,
        )
        self.learning_changed.emit()

    def _cancel_learning(self) -> None:
        self.learning_factor = None  # First, so that `_on_learning_stopped` ignores this cancellation.
        self._surface_runner.cancel()

    def _on_surface_learned(
        self, factor: int, is_requested: bool, interpolator: PositionInterpolator
    ) -> None:
        self._interpolators[factor] = interpolator
        self.learning_factor = None
        if is_requested:
            self.set_surface_factor(factor)
        self.learning_changed.emit()
        self.state_changed.emit()

    def _on_learning_stopped(self) -> None:
        if self.learning_factor is None:
            return
        self.learning_factor = None
        if self.state.surface_factor not in self._interpolators:
            # Not an undo step: undoing it would fail to learn again, and so block the steps before it.
            self.preview_state(replace(self.state, surface_factor=None, pins=frozenset()))
        self.learning_changed.emit()
