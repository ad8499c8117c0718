import gc
import weakref
from dataclasses import dataclass, replace

import pytest

from bilinear_studio.documents.base import Document, Snapshot
from tests.runners import ManualRunner


@dataclass(eq=False)
class Source:
    offset: int


@dataclass(frozen=True)
class State:
    source: Source
    factor: int = 1
    samples: tuple[int, ...] = ()
    zoom: int = 1


class SumDocument(Document):
    """`factor` is a setting, `samples` are the user's work, and `zoom` does not affect the result."""

    def create_task(self, state):
        return lambda progress: state.source.offset + state.factor * sum(state.samples)

    def get_source(self, state):
        return state.source

    def list_user_work(self, state):
        return ["samples"] if state.samples else []

    def has_same_result(self, first, second):
        return (first.factor, first.samples) == (second.factor, second.samples)

    def is_user_edit(self, before, after):
        return before.samples != after.samples

    def revert_settings(self, state, result_state):
        return replace(state, factor=result_state.factor)

    serialize_state = load_snapshot = None


@pytest.fixture
def document():
    document = SumDocument(ManualRunner())
    document.reset_to(Snapshot(State(Source(100), samples=(1,)), 101))
    return document


def commit_fields(document, **fields):
    document.commit_state("edit", replace(document.state, **fields))


def test_commit_computes_the_result_in_the_background(document):
    commit_fields(document, factor=3)
    assert (document.result, document.is_current, document.is_stale) == (101, False, False)
    document.runner.finish_tasks()
    assert (document.result, document.is_current) == (103, True)


def test_commit_of_an_equal_state_adds_no_step(document):
    commit_fields(document, factor=1)
    assert document.history.step_count == 0


def test_commit_that_does_not_affect_the_result_keeps_the_running_task(document):
    commit_fields(document, factor=3)
    commit_fields(document, zoom=2)
    document.runner.finish_tasks()
    assert (document.runner.started_count, document.result, document.is_current) == (1, 103, True)


def test_undo_during_a_computation_cancels_it(document):
    commit_fields(document, factor=3)
    document.history.undo()
    assert (document.runner.busy, document.is_current, document.history.redo_title) == (False, True, "edit")


def test_previews_commit_as_one_step(document):
    for factor in (2, 3, 4):
        document.preview_state(replace(document.state, factor=factor))
    assert document.runner.started_count == 0
    document.commit_state("drag")
    assert (document.history.step_count, document.history.undo_title) == (1, "drag")
    document.history.undo()
    assert document.state.factor == 1


def test_live_preview_finishes_each_task_before_starting_the_newest(document):
    for factor in (2, 3, 4):
        document.preview_state(replace(document.state, factor=factor), is_live=True)
    document.runner.finish_task()
    assert document.result == 102
    document.runner.finish_tasks()
    assert (document.result, document.runner.started_count) == (104, 2)


def test_cancel_preview_restores_the_committed_result(document):
    document.preview_state(replace(document.state, factor=2), is_live=True)
    document.runner.finish_tasks()
    document.cancel_preview()
    document.runner.finish_tasks()
    assert (document.state.factor, document.result) == (1, 101)


def test_cancel_reverts_a_setting_and_offers_it_for_redo(document):
    commit_fields(document, factor=3)
    document.runner.cancel()
    assert (document.state.factor, document.is_current, document.history.can_undo) == (1, True, False)
    document.history.redo()
    document.runner.finish_tasks()
    assert document.result == 103


def test_cancel_keeps_user_work_and_marks_the_result_stale(document):
    commit_fields(document, samples=(1, 5))
    document.runner.cancel()
    assert (document.state.samples, document.result, document.is_stale) == ((1, 5), 101, True)
    document.update_result()
    document.runner.finish_tasks()
    assert (document.result, document.is_stale) == (106, False)


def test_edited_is_emitted_only_for_user_work(document):
    edits = []
    document.edited.connect(lambda: edits.append(document.state.samples))
    commit_fields(document, zoom=2)
    commit_fields(document, samples=(7,))
    document.history.undo()
    assert edits == [(7,), (1,)]


def test_undo_of_open_restores_the_previous_source_with_its_result(document):
    document.open_snapshot("open", Snapshot(State(Source(200)), 200))
    document.history.undo()
    assert (document.result, document.runner.started_count) == (101, 0)
    document.history.redo()
    assert (document.result, document.runner.started_count) == (200, 0)


def test_result_of_another_source_is_never_shown(document):
    commit_fields(document, factor=3)
    document.open_snapshot("open", Snapshot(State(Source(200))))
    assert document.result is None
    document.runner.finish_tasks()
    assert document.result == 200


def test_history_releases_all_but_the_previous_source(document):
    first_source = weakref.ref(document.state.source)
    for offset in (200, 300):
        document.open_snapshot("open", Snapshot(State(Source(offset)), offset))
    gc.collect()
    assert first_source() is None
    assert document.history.step_count == 1
