import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.explore import document as document_module
from bilinear_studio.documents.explore.positions import PositionInterpolator, find_exact_labels
from bilinear_studio.documents.explore.sweeps import create_bookmark_sweep, create_label_sweep

PREFETCH_SCRIPT = """
import sys
from bilinear_studio.documents.explore import loading
loading.open_first_demo_early()
loading._read_and_fit_grid = None
assert loading.open_grid("heads", print).result.model.layout.picture_shape
assert not {"PySide6", "scipy"} & set(sys.modules)
"""


@pytest.fixture
def stub_learning(monkeypatch):
    """Replace surface learning, which needs more labels than the test grid has."""
    monkeypatch.setattr(document_module, "learn_interpolator", lambda model, *_: PositionInterpolator(model))


def reimport_grid(document, **fields):
    return document.create_reimport_task(replace(document.grid_source, **fields))(ignore_progress)


def test_open_grid_collects_prefetched_demo_without_importing_qt_or_scipy():
    subprocess.run([sys.executable, "-c", PREFETCH_SCRIPT], check=True, timeout=120)


def test_slider_drag_is_one_undo_step_and_starts_no_task(document, fit_runner):
    for deviations in (0.5, 1, 2):
        document.preview_slider(1, 1, deviations)
    document.commit_state("slider")
    column = document.model.vectors[1][:, 1]
    assert document.point[1][1] == pytest.approx(column.mean() + 2 * column.std())
    assert (document.history.step_count, fit_runner.started_count) == (1, 0)


def test_select_labels_records_last_two_cells_for_blend(document):
    document.select_labels({0: 1, 1: 2})
    document.select_labels({0: 3})
    document.preview_blend(0.25)
    assert document.state.blend_cells == ((1, 2), (3, 2))
    assert document.state.position[0] == pytest.approx([0, 0.75, 0, 0.25, 0])


def test_set_rank_refits_and_announces_state_after_result(document, fit_runner):
    document.set_rank(0, 2)
    events = []
    document.result_changed.connect(lambda: events.append("result"))
    document.state_changed.connect(lambda: events.append("state"))
    fit_runner.finish_tasks()
    assert (document.model.ranks[0], events) == (2, ["result", "state"])


def test_cancelled_fit_reverts_settings_and_keeps_later_bookmark(document, fit_runner):
    settings = document.state.settings
    document.set_rank(0, 2)
    document.add_bookmark()
    fit_runner.cancel()
    assert (document.state.settings, len(document.state.bookmarks)) == (settings, 1)
    assert document.is_current


def test_only_bookmark_changes_emit_edited(document):
    edits = []
    document.edited.connect(lambda: edits.append([bookmark.name for bookmark in document.state.bookmarks]))
    document.move_to_random()
    document.add_bookmark()
    document.add_bookmark()
    document.rename_bookmark(1, "smile")
    document.remove_bookmark(0)
    assert edits == [["Bookmark 1"], ["Bookmark 1", "Bookmark 2"], ["Bookmark 1", "smile"], ["smile"]]
    assert document.list_user_work(document.state) == ["bookmarks"]


def test_undo_of_open_restores_model_and_bookmarks_without_fitting(document, fit_runner, source):
    document.add_bookmark()
    model = document.model
    document.open_snapshot("Open", document.create_open_task(replace(source, size=4))(ignore_progress))
    assert (document.layout.picture_shape, document.state.bookmarks) == ((4, 3), ())
    document.history.undo()
    assert document.model is model and len(document.state.bookmarks) == 1
    assert fit_runner.started_count == 0


def test_reimport_maps_bookmarks_and_ranks_to_swapped_factors(document, fit_runner):
    document.set_rank(0, 2)
    document.set_rank(1, 3)
    fit_runner.finish_tasks()
    document.move_to_random()
    document.add_bookmark()
    (before,) = document.state.bookmarks
    snapshot = reimport_grid(document, factors=document.grid_source.factors[::-1], crop=(0.5, 0.25, 1, 0.75))
    assert document.list_lost_work(document.state, snapshot.state) == []
    document.open_snapshot("Open", snapshot)
    (after,) = document.state.bookmarks
    assert (document.layout.shape, document.model.ranks, after.name) == ((4, 5), (3, 2), before.name)
    assert all(map(np.array_equal, after.position, before.position[::-1], strict=True))
    assert all(map(np.array_equal, document.state.position, after.position, strict=True))


def test_reimport_reports_bookmark_of_removed_label_as_lost(document, source):
    document.select_labels({0: 0})
    document.add_bookmark()
    shutil.rmtree(source.path / "p0")
    lost_work = document.list_lost_work(document.state, reimport_grid(document).state)
    assert lost_work == ["bookmarks of removed labels"]


def test_cancelled_surface_request_changes_nothing(document, surface_runner):
    state = document.state
    document.set_surface_factor(1)
    assert document.learning_factor == 1
    surface_runner.cancel()
    assert document.state is state
    assert (document.learning_factor, document.history.can_undo) == (None, False)


def test_cancelled_relearning_leaves_surface_without_blocking_undo(
    document, fit_runner, surface_runner, stub_learning
):
    document.set_surface_factor(1)
    surface_runner.finish_tasks()
    document.set_rank(0, 2)
    fit_runner.finish_tasks()
    surface_runner.cancel()
    assert (document.state.surface_factor, surface_runner.is_busy) == (None, False)
    assert document.history.undo_title == "change of model"


def test_relearning_does_not_reapply_surface_that_was_undone(
    document, fit_runner, surface_runner, stub_learning
):
    document.set_rank(0, 2)
    fit_runner.finish_tasks()
    document.set_surface_factor(1)
    surface_runner.finish_tasks()
    document.set_rank(0, 3)
    fit_runner.finish_tasks()
    document.history.undo()
    fit_runner.finish_tasks()
    document.history.undo()
    surface_runner.finish_tasks()
    assert (document.state.surface_factor, document.history.can_redo) == (None, True)


def test_label_sweep_visits_every_label_from_current_one(document):
    document.select_labels({0: 1, 1: 2})
    sweep = create_label_sweep(document, 1)
    positions = list(sweep.positions)
    assert {find_exact_labels(position) for position in positions} == {
        (1, label) for label in (None, 0, 1, 2, 3)
    }
    assert sweep.format_caption(positions[0]) == "style p1 · content l2"


def test_bookmark_sweep_requires_two_bookmarks(document):
    document.add_bookmark()
    with pytest.raises(InputError, match="two or more bookmarks"):
        create_bookmark_sweep(document)
