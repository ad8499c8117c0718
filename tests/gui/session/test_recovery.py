import os
import shutil
import signal
from pathlib import Path

import pytest
from PySide6.QtWidgets import QMessageBox

from bilinear_studio.documents.base import ReplacedWork
from bilinear_studio.gui.shell.session.lifecycle import install_termination_handlers
from bilinear_studio.gui.shell.session.recovery import RecoveryController


def count_bookmarks(window):
    return len(window.project.create_snapshot(Path()).panes["explore"].state["bookmarks"])


def click_prompt_button(window, text):
    box = window.findChildren(QMessageBox)[-1]
    next(button for button in box.buttons() if button.text() == text).click()


@pytest.fixture
def edited_window(start_session, wait_until_idle, trigger_action, qtbot, tmp_path):
    """A window whose project has one bookmark saved, and a second only autosaved."""
    window = start_session()
    trigger_action(window, "Add bookmark")
    window.project.save_to(tmp_path / "talk.bstudio")
    wait_until_idle(window)
    trigger_action(window, "Add bookmark")
    qtbot.waitUntil(window.findChild(RecoveryController).autosave.project_path.exists)
    wait_until_idle(window)
    return window


@pytest.fixture
def abandoned_directory(edited_window):
    """The autosave directory that a killed process leaves, which has no lock."""
    directory = edited_window.findChild(RecoveryController).autosave.directory
    return shutil.copytree(directory, directory.with_name("abandoned"))


def test_recovered_work_is_unsaved_changes_to_its_project(
    edited_window, abandoned_directory, start_session, wait_until_idle, trigger_action
):
    window = start_session()
    click_prompt_button(window, "Recover")
    wait_until_idle(window)
    assert (count_bookmarks(window), window.project.path) == (2, edited_window.project.path)
    assert window.isWindowModified()
    assert abandoned_directory.exists()
    trigger_action(window, "Save project")
    wait_until_idle(window)
    assert not abandoned_directory.exists()


@pytest.mark.parametrize("offset_seconds", [60, -60])
def test_recovered_work_does_not_replace_another_save(
    edited_window, abandoned_directory, start_session, wait_until_idle, offset_seconds
):
    save_time = (abandoned_directory / "work.bstudio").stat().st_mtime + offset_seconds
    os.utime(edited_window.project.path, (save_time, save_time))
    window = start_session()
    click_prompt_button(window, "Recover")
    wait_until_idle(window)
    assert (count_bookmarks(window), window.project.path) == (2, None)


@pytest.mark.parametrize(("choice", "is_kept"), [("Discard", False), ("Ask next time", True)])
def test_recovery_prompt_deletes_autosave_only_on_discard(
    abandoned_directory, start_session, choice, is_kept
):
    window = start_session()
    click_prompt_button(window, choice)
    window.close()
    assert abandoned_directory.exists() == is_kept


def test_open_window_holds_its_autosave_until_it_closes(
    edited_window, start_session, data_directory, expect_prompt
):
    assert not start_session().findChild(QMessageBox)
    expect_prompt("Discard")
    edited_window.close()
    assert not list((data_directory / "recovery").iterdir())


def test_failed_autosave_is_reported_in_banner(start_session, data_directory, trigger_action, qtbot):
    data_directory.mkdir()
    (data_directory / "recovery").touch()
    trigger_action(window := start_session(), "Add bookmark")
    qtbot.waitUntil(lambda: "Autosave failed" in window.banner.message.text())
    assert count_bookmarks(window) == 1


def test_save_prompts_for_path_when_file_changed_on_disk(
    edited_window, wait_until_idle, trigger_action, monkeypatch
):
    path = edited_window.project.path
    prompts = []
    path.write_bytes(b"theirs")
    os.utime(path, (1, 1))
    monkeypatch.setattr("bilinear_studio.gui.shell.project.prompt_save_path", lambda *_: prompts.append(True))
    trigger_action(edited_window, "Save project")
    wait_until_idle(edited_window)
    assert prompts
    assert path.read_bytes() == b"theirs"


def test_sigterm_autosaves_last_edit(start_session, trigger_action, qtbot, monkeypatch):
    handlers = {}
    raised_signals = []
    window = start_session()
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    monkeypatch.setattr(signal, "raise_signal", raised_signals.append)
    install_termination_handlers(window)
    trigger_action(window, "Add bookmark")
    handlers[signal.SIGTERM](signal.SIGTERM, None)
    qtbot.waitUntil(lambda: raised_signals == [signal.SIGTERM])
    assert window.findChild(RecoveryController).autosave.project_path.exists()


def test_save_during_save_as_does_not_write_previous_path(edited_window, wait_until_idle, trigger_action):
    first = edited_window.project.path
    first_content = first.read_bytes()
    edited_window.project.save_to(second := first.with_stem("second"))
    trigger_action(edited_window, "Save project")
    wait_until_idle(edited_window)
    assert (edited_window.project.path, first.read_bytes()) == (second, first_content)


def test_work_replaced_during_save_stays_unsaved_in_same_project(
    edited_window, wait_until_idle, trigger_action
):
    path = edited_window.project.path
    trigger_action(edited_window, "Save project")
    edited_window.get_pane("explore").replaced.emit()
    wait_until_idle(edited_window)
    assert (edited_window.project.path, edited_window.project.is_modified) == (path, True)


def test_autosave_has_no_origin_while_project_file_holds_replaced_work(edited_window):
    edited_window.get_pane("explore").work_discarded.emit(ReplacedWork(("bookmarks",)))
    recovery = edited_window.findChild(RecoveryController)
    recovery.write_final_autosave()
    assert recovery.autosave.project_path.exists() and recovery.autosave.get_origin_path() is None


def test_open_project_prompts_for_edits_during_loading(
    edited_window, start_session, wait_until_idle, trigger_action, expect_prompt
):
    window = start_session()
    expect_prompt("Cancel")
    window.open_path(edited_window.project.path)
    trigger_action(window, "Add bookmark")
    wait_until_idle(window)
    assert (window.project.path, window.isWindowModified()) == (None, True)
