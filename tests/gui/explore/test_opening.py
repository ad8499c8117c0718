import shutil
from dataclasses import replace

import pytest

from bilinear_studio.documents.explore.positions import find_exact_labels
from bilinear_studio.gui.framework.messages import OpenMixtureMessage
from bilinear_studio.gui.importing.dialog import ImportDialog
from bilinear_studio.io.grids.source import GridSource


@pytest.fixture
def other_source(image_directory):
    """A copy of `image_directory` without its first person."""
    directory = shutil.copytree(image_directory, image_directory.with_name("other"))
    shutil.rmtree(directory / "p0")
    return GridSource(directory)


@pytest.mark.parametrize(("answer", "expected_indices"), [("Cancel", [0, 3]), ("Discard", [2])])
def test_reimport_prompts_before_dropping_bookmark_of_removed_label(
    qtbot,
    small_window,
    explore,
    trigger_action,
    wait_until_idle,
    image_directory,
    expect_prompt,
    answer,
    expected_indices,
):
    for person in (0, 3):
        explore.document.select_labels({0: person, 1: 1})
        trigger_action(small_window, "Add bookmark")
    shutil.rmtree(image_directory / "p0")
    trigger_action(small_window, "Change import settings…")
    qtbot.waitUntil(lambda: any(dialog.isVisible() for dialog in explore.findChildren(ImportDialog)))
    dialog = explore.findChild(ImportDialog)
    dialog.draft.set_source(replace(dialog.draft.source, size=24))
    wait_until_idle(small_window)
    expect_prompt(answer, "bookmarks of removed labels")
    dialog.accept()
    wait_until_idle(small_window)
    bookmarks = explore.document.state.bookmarks
    assert [bookmark.position[0].argmax() for bookmark in bookmarks] == expected_indices


def test_undo_of_open_restores_previous_grid_in_every_view(
    small_window, explore, other_source, trigger_action, wait_until_idle, expect_prompt
):
    explore.document.select_labels({0: 4, 1: 1})
    trigger_action(small_window, "Add bookmark")
    expect_prompt("Discard", "bookmarks")
    explore.open_origin(other_source)
    wait_until_idle(small_window)
    assert (len(explore.grid_panel.view.cells.rows), explore.bookmark_list.count()) == (4, 0)
    explore.history.undo()
    assert (len(explore.grid_panel.view.cells.rows), explore.bookmark_list.count()) == (5, 1)
    assert explore.grid_panel.view.current_cell == (4, 1)
    assert explore.sliders.groups[0].label_box.currentText() == "p4"
    assert explore.status.startswith("5 × 4 cells")


@pytest.mark.parametrize("is_open", [True, False])
def test_mixture_message_moves_to_named_labels(small_window, explore, other_source, wait_until_idle, is_open):
    origin = explore.document.origin if is_open else other_source
    explore.receive_message(OpenMixtureMessage(origin, [{"p2": 1.0}, {"l1": 1.0}]))
    wait_until_idle(small_window)
    assert explore.document.dataset.path == origin.path
    assert find_exact_labels(explore.document.state.position) == (2 if is_open else 1, 1)
