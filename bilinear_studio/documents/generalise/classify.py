"""The Classify document: the open observations, the options, and the scored classification."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import override

import numpy as np

from bilinear_studio.core.errors import InputError, format_error
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.documents.base import Snapshot, Task
from bilinear_studio.documents.generalise.class_map import MapLayout, lay_out_by_class, lay_out_without_style
from bilinear_studio.documents.generalise.classify_schema import (
    check_stored_split,
    collect_arrays,
    deserialize_options,
    deserialize_sets,
    serialize_classify,
)
from bilinear_studio.documents.grid_document import GridDocument
from bilinear_studio.documents.grid_origin import GridOrigin
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.names import sort_naturally
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import SchemaError
from bilinear_studio.workflows.classification import (
    BASELINE_METHOD,
    ClassificationEvaluation,
    ClassificationOptions,
    ObservationSets,
    evaluate_classification,
    list_styles,
    load_demo_sets,
    read_observation_sets,
)

DEMO_NAME = "vowels"
DEMO_TITLE = "Deterding’s vowels"
MAX_CACHED_RESULTS = 30

_READ_FRACTION = 0.4
"""The part of the progress bar that reading the files takes."""


@dataclass(frozen=True, eq=False)
class ClassifyResult:
    """`map_layouts` has the layout by class, and then the layout without style."""

    evaluation: ClassificationEvaluation
    map_layouts: tuple[MapLayout, MapLayout]


@dataclass(frozen=True, eq=False)
class ClassifySource:
    """The open observations.

    Attributes:
        sets: The observations and their files.
        error_message: Why those files cannot be used, if `sets` is a project's copy of them.
        cached_results: The latest results, so that undo and redo compute nothing.
    """

    sets: ObservationSets
    error_message: str = ""
    cached_results: dict[ClassificationOptions, ClassifyResult] = field(default_factory=dict)


@dataclass(frozen=True)
class ClassifyState:
    source: ClassifySource
    options: ClassificationOptions

    @property
    def sets(self) -> ObservationSets:
        return self.source.sets


type ClassifySnapshot = Snapshot[ClassifyState, ClassifyResult]


class ClassifyDocument(GridDocument[ClassifyState, ClassifyResult]):
    TASK_TITLE = "Classifying"

    @property
    def evaluation(self) -> ClassificationEvaluation | None:
        return self.result.evaluation if self.result else None

    def set_options(self, title: str, options: ClassificationOptions) -> None:
        """Classify with `options`, as an undo step called `title`. If that fails, the old options return."""
        if self.is_open:
            self.commit_state(title, replace(self.state, options=options))

    def set_method(self, method: str) -> None:
        self.set_options("method", replace(self.state.options, method=method))

    def toggle_style(self, style: str) -> None:
        """Move `style` between training and test, or raise an `InputError` if either would become empty."""
        sets = self.state.sets
        options = self.state.options
        if not sets.pooled:
            return
        held_out = (options.held_out_styles or frozenset(list_styles(sets.test))) ^ {style}
        if not 0 < len(held_out) < len(list_styles(sets.pooled)):
            raise InputError("Keep at least one row to learn from, and one to classify.")
        self.set_options("holding out", replace(options, held_out_styles=held_out))

    def list_unusable_paths(self) -> list[Path]:
        """Return the files to relink: the missing ones, or all if they differ from the project's copy."""
        if not self.state.source.error_message:
            return []
        paths = self.state.sets.input_paths
        return [path for path in paths if not path.exists()] or paths

    def create_test_set_task(self, test_path: Path) -> Task[ClassifySnapshot]:
        """Return the task that reads the open training files again, with the test set at `test_path`."""
        return partial(_open_sets, self.grid_source, test_path, self.state.options)

    @override
    def create_task(self, state: ClassifyState) -> Task[ClassifyResult]:
        return partial(_compute_result, state)

    @override
    def get_source(self, state: ClassifyState) -> object:
        return state.source

    @override
    def get_origin(self, state: ClassifyState) -> GridOrigin:
        return state.sets.source or DEMO_NAME

    @override
    def is_user_edit(self, before: ClassifyState, after: ClassifyState) -> bool:
        return after.sets.source is not None

    @override
    def set_result(self, state: ClassifyState, result: ClassifyResult, is_complete: bool = True) -> None:
        super().set_result(state, result, is_complete)
        if state.sets.source:
            self.edited.emit()  # Only now does `serialize_state` store these options.

    @override
    def list_work_on_grid(self, state: ClassifyState) -> list[str]:
        is_chosen = state.sets.source and state.options != _create_initial_options(state.options, state.sets)
        return ["settings"] if is_chosen else []

    @override
    def list_lost_work(self, before: ClassifyState, after: ClassifyState) -> list[str]:
        return self.list_work_on_grid(before) if before.options != after.options else []

    @override
    def create_open_task(self, origin: GridOrigin) -> Task[ClassifySnapshot]:
        options = self.state.options if self.is_open else ClassificationOptions()
        return partial(_open_sets, origin if isinstance(origin, GridSource) else None, None, options)

    @override
    def create_reimport_task(self, source: GridSource) -> Task[ClassifySnapshot]:
        return partial(_reimport_sets, source, self.state.sets.test_path, self.state.options)

    @override
    def create_relink_task(self, moved_paths: Mapping[Path, Path]) -> Task[ClassifySnapshot]:
        return partial(_relink_sets, self.state, moved_paths)

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState:
        """Options that are still being computed may yet fail, so those of the result are stored."""
        state = self.result_state or self.state
        return serialize_classify(state.sets, state.options, base_directory)

    @override
    def load_snapshot(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> ClassifySnapshot:
        options = deserialize_options(serialized)
        sets = deserialize_sets(serialized, base_directory) or load_demo_sets()
        check_stored_split(sets, options)
        source = ClassifySource(sets)
        if sets.source:
            try:
                source = ClassifySource(_reread_sets(sets, progress))
            except (InputError, OSError) as error:
                source = ClassifySource(sets, format_error(error))
        try:
            return _compute_snapshot(ClassifyState(source, options), progress)
        except InputError as error:  # These options had a result when they were stored.
            raise SchemaError(f"choices do not suit the stored observations: {error}") from error


def _create_initial_options(previous: ClassificationOptions, sets: ObservationSets) -> ClassificationOptions:
    """Return the first options for `sets`. Without a test set, the last third of the styles is held out."""
    options = ClassificationOptions(previous.method, is_standardized=previous.is_standardized)
    if sets.test:
        return replace(options, style_count=1 if sets.test.styles is None else None)
    styles = sort_naturally(list_styles(sets.train))
    held_out_count = max(1, len(styles) // 3)
    options = replace(options, held_out_styles=frozenset(styles[-held_out_count:]))
    return options if len(styles) > 2 else replace(options, method=BASELINE_METHOD)


def _transfer_options(options: ClassificationOptions, sets: ObservationSets) -> ClassificationOptions:
    """Return `options` for `sets`, the same files with other import settings, without removed styles."""
    if options.held_out_styles is None:
        return options
    styles = frozenset(list_styles(sets.pooled))
    held_out = options.held_out_styles & styles
    if held_out and held_out != styles:
        return replace(options, held_out_styles=held_out)
    return _create_initial_options(options, sets)


def _compute_result(state: ClassifyState, progress: Progress) -> ClassifyResult:
    cache = state.source.cached_results
    if result := cache.get(state.options):
        return result
    evaluation = evaluate_classification(state.sets, state.options, progress)
    without_style = lay_out_without_style(evaluation.playback)
    by_class = lay_out_by_class(without_style, evaluation.classification.history.probabilities)
    result = cache[state.options] = ClassifyResult(evaluation, (by_class, without_style))
    if len(cache) > MAX_CACHED_RESULTS:
        del cache[next(iter(cache))]
    return result


def _compute_snapshot(state: ClassifyState, progress: Progress) -> ClassifySnapshot:
    result = _compute_result(state, scale_progress(progress, _READ_FRACTION, 1))
    return Snapshot(state, result, state.sets.notes)


def _read_sets(source: GridSource | None, test_path: Path | None, progress: Progress) -> ObservationSets:
    if source is None:
        return load_demo_sets()
    return read_observation_sets(source, test_path, scale_progress(progress, 0, _READ_FRACTION))


def _open_sets(
    source: GridSource | None, test_path: Path | None, previous: ClassificationOptions, progress: Progress
) -> ClassifySnapshot:
    sets = _read_sets(source, test_path, progress)
    state = ClassifyState(ClassifySource(sets), _create_initial_options(previous, sets))
    return _compute_snapshot(state, progress)


def _reimport_sets(
    source: GridSource, test_path: Path | None, options: ClassificationOptions, progress: Progress
) -> ClassifySnapshot:
    sets = _read_sets(source, test_path, progress)
    state = ClassifyState(ClassifySource(sets), _transfer_options(options, sets))
    try:
        return _compute_snapshot(state, progress)
    except InputError:  # The new labels or features do not allow the old options, such as the rank.
        return _compute_snapshot(replace(state, options=_create_initial_options(options, sets)), progress)


def _relink_sets(
    state: ClassifyState, moved_paths: Mapping[Path, Path], progress: Progress
) -> ClassifySnapshot:
    """The files are compared with the project's copy only once all of them exist."""
    sets = state.sets
    assert sets.source
    sets = replace(
        sets,
        source=replace(sets.source, path=moved_paths.get(sets.source.path, sets.source.path)),
        test_path=sets.test_path and moved_paths.get(sets.test_path, sets.test_path),
    )
    cached_results = state.source.cached_results.copy()
    if missing_paths := [path for path in sets.input_paths if not path.exists()]:
        source = ClassifySource(sets, f"{missing_paths[0]} does not exist.", cached_results)
    else:
        source = ClassifySource(_reread_sets(sets, progress), cached_results=cached_results)
    return _compute_snapshot(replace(state, source=source), progress)


def _reread_sets(stored_sets: ObservationSets, progress: Progress) -> ObservationSets:
    """Read the files of `stored_sets`, or raise an `InputError` if their observations differ from it."""
    sets = _read_sets(stored_sets.source, stored_sets.test_path, progress)
    actual = collect_arrays(sets)
    expected = collect_arrays(stored_sets)
    if actual.keys() != expected.keys() or not all(
        np.array_equal(actual[name], expected[name]) for name in actual
    ):
        paths = " or ".join(map(str, sets.input_paths))
        raise InputError(f"{paths} differs from the observations that were saved.")
    return replace(sets, notes=())
