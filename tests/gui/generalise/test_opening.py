"""Opening, importing again and relinking a grid, which all pages of Generalise share."""

import shutil
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from PySide6.QtWidgets import QFileDialog

from bilinear_studio.gui.framework.messages import OpenGridMessage
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.projects import read_project, write_project

SAMPLES = Path(__file__).parents[2] / "samples"
PAGE_NAMES = ("classify", "extrapolate", "translate")


@pytest.fixture
def pages_without_files(window, wait_until_idle, tmp_path):
    """The pages of the sample project, which is opened in a directory that lacks its data."""
    project = read_project(SAMPLES / "work.bstudio")
    project = replace(project, panes={"generalise": project.panes["generalise"]}, current_pane="generalise")
    write_project(path := tmp_path / "work.bstudio", project)
    window.open_path(path)
    wait_until_idle(window)
    return window.get_pane("generalise").pages


def list_broken_names(pages):
    return sorted(link.path.name for page in pages.values() for link in page.links.broken_links)


def test_loading_view_shows_grid_until_first_result(
    qtbot, window, wait_until_idle, image_directory, monkeypatch
):
    page = window.show_pane("generalise", open_demo=False).show_page("extrapolate", open_demo=False)
    may_continue = threading.Event()
    create_solver = page.document.create_solver
    monkeypatch.setattr(
        page.document, "create_solver", lambda *arguments: may_continue.wait(10) and create_solver(*arguments)
    )
    page.reset_to_origin(GridSource(image_directory))
    qtbot.waitUntil(lambda: len(page.loading_view.grid_view.cells.rows) == 5)
    assert page.loading_view.isVisible() and not page.grid_view.isVisible()
    may_continue.set()
    wait_until_idle(window)
    assert page.grid_view.isVisible() and not page.loading_view.grid_view.cells.rows


def test_explore_sends_its_grid_to_each_page(
    window, wait_until_idle, trigger_action, photo_path, image_directory, monkeypatch
):
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_, **__: (str(photo_path), ""))
    for title in ("Extrapolate this grid", "Classify this grid", "Translate a new photo…"):
        window.show_pane("explore")
        trigger_action(window, title)
        wait_until_idle(window)
        page = window.get_pane(window.current_pane_name).active_page
        assert (page.TITLE, page.document.grid_source.path) == (title.split()[0], image_directory)
    assert page.document.result_state.photo.path == photo_path
    assert window.isWindowModified()


@pytest.mark.parametrize("page_name", PAGE_NAMES)
def test_import_settings_are_unsaved_work(window, open_page, import_grid, expect_prompt, tmp_path, page_name):
    page = open_page(page_name)
    assert not window.project.is_modified
    import_grid(size=24)
    expect_prompt("Cancel", "Save your work")
    assert not window.close()
    assert page.serialize_state(tmp_path).state["source"]["size"] == 24


def test_sent_grid_asks_before_replacing_import_settings(
    window, wait_until_idle, open_page, import_grid, expect_prompt
):
    page = open_page("extrapolate")
    import_grid(size=24)
    expect_prompt("Cancel", "import settings")
    open_page("extrapolate")
    assert page.document.grid_source.size == 24


def test_reimport_keeps_cell_hidden_while_it_runs(window, wait_until_idle, open_page):
    page = open_page("extrapolate")
    page.receive_message(OpenGridMessage(replace(page.document.grid_source, size=24)))
    page.toggle_cells(1, 1)
    wait_until_idle(window)
    assert (page.document.grid_source.size, page.document.state.hidden_cells) == (24, {(1, 1)})


def test_relinking_one_path_restores_every_page_until_undo(
    window, wait_until_idle, pages_without_files, tmp_path
):
    pages = pages_without_files
    page = pages["extrapolate"]
    assert list_broken_names(pages) == ["faces", "faces", "test.csv", "train.csv"]
    assert not page.reimport_action.isEnabled()
    directory = shutil.copytree(SAMPLES / "data", tmp_path / "moved")
    page.links.relink_path(page.links.broken_links[0].path, directory / "faces")
    wait_until_idle(window)
    assert list_broken_names(pages) == []
    assert window.isWindowModified() and page.reimport_action.isEnabled()
    assert len(page.document.result.prediction_indices) == 3
    for name in PAGE_NAMES:
        window.get_pane("generalise").show_page(name).history.undo()
        wait_until_idle(window)
    assert list_broken_names(pages) == ["faces", "faces", "test.csv", "train.csv"]


@pytest.mark.parametrize("page_name", PAGE_NAMES)
def test_relinking_to_wrong_directory_keeps_stored_work(
    window, wait_until_idle, pages_without_files, image_directory, tmp_path, page_name
):
    page = pages_without_files[page_name]
    expected = page.serialize_state(tmp_path).state | {"source": None}
    page.links.relink_path(page.links.broken_links[0].path, image_directory)
    wait_until_idle(window)
    assert page.links.broken_links
    assert page.serialize_state(tmp_path).state | {"source": None} == expected
