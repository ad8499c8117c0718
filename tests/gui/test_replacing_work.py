"""Importing and sending between panes: what counts as unsaved work, what prompts, and where Save writes."""

import shutil
from dataclasses import replace

import pytest

from bilinear_studio.gui.framework.messages import OpenGridMessage
from bilinear_studio.gui.importing.dialog import ImportDialog
from bilinear_studio.gui.shell.session.recovery import RecoveryController
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.projects import read_project

CROP = (0.5, 0.25, 1.0, 0.75)
DEMO_ACTION = "Heads: person × light"


@pytest.fixture
def window(small_window):
    return small_window


@pytest.fixture
def other_directory(image_directory):
    return shutil.copytree(image_directory, image_directory.with_name("other"))


@pytest.fixture
def project_path(tmp_path):
    return tmp_path / "work.bstudio"


@pytest.fixture
def wait_for_dialog(qtbot, window, wait_until_idle):
    def find_dialogs():
        return [dialog for dialog in window.findChildren(ImportDialog) if dialog.isVisible()]

    def wait_for_first():
        qtbot.waitUntil(lambda: bool(find_dialogs()), timeout=60_000)
        wait_until_idle(window)
        return find_dialogs()[0]

    return wait_for_first


@pytest.fixture
def import_grid(window, wait_until_idle, trigger_action, drop_path, wait_for_dialog):
    """Drop `path`, or else open the current import settings, change the source's `fields`, and accept."""

    def run_dialog(path=None, **fields):
        if path:
            drop_path(window, path)
        else:
            trigger_action(window, "Change import settings…")
        dialog = wait_for_dialog()
        dialog.draft.set_source(replace(dialog.draft.source, **fields))
        wait_until_idle(window)
        dialog.accept()
        wait_until_idle(window)

    return run_dialog


@pytest.fixture
def send_grid(window, wait_until_idle):
    """Send the grid in `directory` from Explore to a page of Generalise."""

    def send_to_page(directory, page_name):
        message = OpenGridMessage(GridSource(directory), page_name)
        window.get_pane("explore").message_sent.emit("generalise", message)
        wait_until_idle(window)

    return send_to_page


def count_saved_bookmarks(path):
    return len(read_project(path).panes["explore"].state["bookmarks"])


def test_dropping_same_directory_keeps_import_settings(
    window, import_grid, get_stored_state, image_directory
):
    import_grid(crop=CROP)
    import_grid(image_directory)
    assert get_stored_state(window)["source"]["crop"] == list(CROP)


@pytest.mark.parametrize("page_name", [None, "classify", "extrapolate", "translate"])
def test_changed_import_settings_are_unsaved_work(
    window, send_grid, import_grid, expect_prompt, image_directory, tmp_path, page_name
):
    if page_name:
        send_grid(image_directory, page_name)
    assert not window.isWindowModified()
    import_grid(size=24)
    expect_prompt("Cancel", "Save your work")
    assert not window.close()
    recovery = RecoveryController(window, tmp_path / "recovery")
    recovery.write_final_autosave()
    panes = read_project(recovery.autosave.project_path).panes
    state = panes["generalise"].state["pages"][page_name] if page_name else panes["explore"].state
    assert state["source"]["size"] == 24


def test_proposed_import_settings_are_not_unsaved_work(
    window, import_grid, get_stored_state, other_directory
):
    import_grid(other_directory)
    assert get_stored_state(window)["source"]["path"] == other_directory.name
    assert not window.isWindowModified()


def test_import_dialog_reopens_with_crop_when_prompt_is_cancelled(
    window, import_grid, wait_for_dialog, other_directory, expect_prompt
):
    import_grid(size=24)
    expect_prompt("Cancel", "import settings")
    import_grid(other_directory, crop=CROP)
    dialog = wait_for_dialog()
    assert (dialog.get_source().path, dialog.get_source().crop) == (other_directory, CROP)
    expect_prompt("Discard", "crop")
    dialog.reject()


def test_import_dialog_closes_without_prompt_when_crop_is_already_applied(
    window, import_grid, trigger_action, wait_for_dialog
):
    import_grid(crop=CROP)
    trigger_action(window, "Change import settings…")
    assert wait_for_dialog().close()


def test_sending_between_panes_keeps_project_path(
    window, project_path, save_project_as, send_grid, wait_until_idle, trigger_action, other_directory
):
    save_project_as(window, project_path)
    send_grid(other_directory, "translate")
    trigger_action(window, "Send to Explore")
    wait_until_idle(window)
    assert (window.project.path, window.isWindowModified()) == (project_path, True)
    trigger_action(window, "Save project")
    wait_until_idle(window)
    assert read_project(project_path).panes["explore"].state["source"]["path"] == other_directory.name


@pytest.mark.parametrize(
    ("answer", "bookmark_count", "has_copy"), [("Yes", 0, False), ("No", 1, True), ("Cancel", 1, False)]
)
def test_save_prompts_before_removing_replaced_work_from_project(
    window,
    project_path,
    trigger_action,
    wait_until_idle,
    save_project_as,
    set_project_path,
    import_grid,
    other_directory,
    expect_prompt,
    answer,
    bookmark_count,
    has_copy,
):
    trigger_action(window, "Add bookmark")
    save_project_as(window, project_path)
    set_project_path(copy_path := project_path.with_stem("copy"))
    import_grid(other_directory)
    expect_prompt(answer, "bookmarks")
    trigger_action(window, "Save project")
    wait_until_idle(window)
    assert (count_saved_bookmarks(project_path), copy_path.exists()) == (bookmark_count, has_copy)
    if answer != "Cancel":
        trigger_action(window, "Save project")  # The second save does not prompt.
        wait_until_idle(window)


def test_confirm_discard_saves_work_before_replacing_it(
    window,
    project_path,
    trigger_action,
    save_project_as,
    import_grid,
    get_stored_state,
    other_directory,
    expect_prompt,
):
    save_project_as(window, project_path)
    trigger_action(window, "Add bookmark")
    expect_prompt("Save", "bookmarks")
    import_grid(other_directory)
    assert count_saved_bookmarks(project_path) == 1
    assert get_stored_state(window)["source"]["path"] == other_directory.name


@pytest.mark.parametrize("is_cancelled", [True, False])
def test_confirm_discard_keeps_work_when_save_is_cancelled_or_fails(
    window,
    trigger_action,
    wait_until_idle,
    set_project_path,
    get_stored_state,
    expect_prompt,
    image_directory,
    is_cancelled,
):
    set_project_path(None if is_cancelled else image_directory / "p0" / "l0.png" / "work.bstudio")
    trigger_action(window, "Add bookmark")
    expect_prompt("Save", "bookmarks")
    trigger_action(window, DEMO_ACTION)
    wait_until_idle(window)
    assert (len(get_stored_state(window)["bookmarks"]), window.isWindowModified()) == (1, True)
    assert ("work.bstudio" in window.banner.message.text()) != is_cancelled


def test_opening_data_prompts_for_bookmark_added_during_loading(
    window, trigger_action, wait_until_idle, get_stored_state, other_directory, expect_prompt
):
    window.active_page.receive_message(OpenGridMessage(GridSource(other_directory)))
    trigger_action(window, "Add bookmark")
    expect_prompt("Cancel", "bookmarks")
    wait_until_idle(window)
    assert len(get_stored_state(window)["bookmarks"]) == 1


def test_save_prompts_about_replaced_work_only_while_opening_is_not_undone(
    window,
    project_path,
    trigger_action,
    wait_until_idle,
    save_project_as,
    import_grid,
    other_directory,
    expect_prompt,
):
    trigger_action(window, "Add bookmark")
    save_project_as(window, project_path)
    import_grid(other_directory)
    window.active_page.history.undo()
    trigger_action(window, "Save project")
    wait_until_idle(window)
    assert (count_saved_bookmarks(project_path), window.isWindowModified()) == (1, False)

    window.active_page.history.redo()
    expect_prompt("Cancel", "bookmarks")
    trigger_action(window, "Save project")
    wait_until_idle(window)
    assert (count_saved_bookmarks(project_path), window.isWindowModified()) == (1, True)
