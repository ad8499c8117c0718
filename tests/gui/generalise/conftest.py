from dataclasses import replace

import pytest
from PIL import Image

from bilinear_studio.gui.framework.messages import OpenGridMessage
from bilinear_studio.gui.importing.dialog import ImportDialog
from bilinear_studio.io.grids.source import GridSource


@pytest.fixture(autouse=True)
def reduced_validation(monkeypatch):
    """These tests are of the pages, so the methods need little validation."""
    monkeypatch.setattr("bilinear_studio.bilinear.translate.validation.MAX_VALIDATION_CELLS", 2)
    monkeypatch.setattr("bilinear_studio.bilinear.extrapolate.unfolding.MAX_VALIDATION_SPLITS", 2)
    monkeypatch.setattr("bilinear_studio.bilinear.extrapolate.regional.VALIDATION_REGION_COUNT", 2)


@pytest.fixture
def window(small_window):
    return small_window


@pytest.fixture
def open_page(window, wait_until_idle, image_directory):
    """Show a page of Generalise with `source`, or else with `image_directory`, instead of its demo."""

    def send_grid(name, source=None):
        pane = window.show_pane("generalise", open_demo=False)
        pane.receive_message(OpenGridMessage(source or GridSource(image_directory), name))
        wait_until_idle(window)
        return pane.active_page

    return send_grid


@pytest.fixture
def photo_path(tmp_path, image_directory):
    with Image.open(image_directory / "p1/l1.png") as image:
        image.resize((100, 120)).save(path := tmp_path / "photo.png")
    return path


@pytest.fixture
def import_grid(qtbot, window, wait_until_idle, trigger_action):
    """Open `path`, or else the open grid's import settings, change the source's `fields`, and accept."""

    def find_dialogs():
        return [dialog for dialog in window.findChildren(ImportDialog) if dialog.isVisible()]

    def run_dialog(path=None, **fields):
        if path:
            window.open_path(path)
        else:
            trigger_action(window, "Change import settings…")
        qtbot.waitUntil(lambda: bool(find_dialogs()), timeout=60_000)
        wait_until_idle(window)
        (dialog,) = find_dialogs()
        if fields:
            dialog.draft.set_source(replace(dialog.draft.source, **fields))
            wait_until_idle(window)
        dialog.accept()
        wait_until_idle(window)

    return run_dialog


@pytest.fixture
def reopen_project(window, wait_until_idle, tmp_path):
    """Save a project, call `before_opening`, and open the project again."""

    def save_and_open(before_opening):
        window.project.save_to(path := tmp_path / "work.bstudio")
        wait_until_idle(window)
        before_opening()
        wait_until_idle(window)
        window.project.clear_modified()
        window.open_path(path)
        wait_until_idle(window)

    return save_and_open
