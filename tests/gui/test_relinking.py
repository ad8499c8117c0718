"""Projects whose external files have moved."""

import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtWidgets import QFileDialog, QPushButton

from bilinear_studio.gui.framework.relink import RelinkBar
from bilinear_studio.io.paths import resolve_moved_path
from bilinear_studio.io.projects import read_project, write_project
from tests.trials.damage import SAMPLES, write_part


@pytest.fixture
def locate_directory(small_window, wait_until_idle, monkeypatch):
    """Click the active page's Locate button, and choose `directory`."""

    def click_locate(directory):
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(directory))
        small_window.active_page.findChild(RelinkBar).findChild(QPushButton).click()
        wait_until_idle(small_window)

    return click_locate


def list_missing_names(window):
    return sorted(link.path.name for bar in window.findChildren(RelinkBar) for link in bar.broken_links)


def read_sample_project(*pane_names):
    project = read_project(SAMPLES / "work.bstudio")
    return replace(project, panes={name: project.panes[name] for name in pane_names})


def is_json_subset(expected, actual):
    """Return whether `actual` equals `expected`, apart from the keys that later versions add."""
    if isinstance(expected, dict):
        return all(is_json_subset(expected[key], actual[key]) for key in expected)
    return expected == actual


def assert_window_stores(window, project, base_directory, data_prefix):
    """Assert that `window` stores all of the sample `project`, with its files under `data_prefix`."""
    stored_panes = window.project.create_snapshot(base_directory).panes
    for name, expected in project.panes.items():
        expected_state = json.loads(json.dumps(expected.state).replace("data/", data_prefix))
        expected_state.pop("fingerprint", None)  # It is migrated once the video is found.
        assert is_json_subset(expected_state, json.loads(json.dumps(stored_panes[name].state))), name
        for key, array in expected.arrays.items():
            np.testing.assert_equal(stored_panes[name].arrays[key], array)


def test_missing_files_lose_no_work_and_one_choice_relinks_all(
    small_window, drop_path, locate_directory, trigger_action, tmp_path
):
    project = read_sample_project("explore", "generalise", "lips")
    write_project(path := tmp_path / "work.bstudio", project)
    moved_directory = shutil.copytree(SAMPLES / "data", tmp_path / "moved")
    drop_path(small_window, path)
    assert list_missing_names(small_window) == [
        "faces",
        "faces",
        "faces",
        "talk.mp4",
        "test.csv",
        "train.csv",
    ]
    assert_window_stores(small_window, project, tmp_path, "data/")

    trigger_action(small_window, "Explore")
    locate_directory(moved_directory / "faces")
    assert list_missing_names(small_window) == []
    assert small_window.isWindowModified()
    assert_window_stores(small_window, project, tmp_path, "moved/")
    # Each of these is enabled only when its page has the grid's observations.
    enabled_titles = [action.text() for action in small_window.get_active_actions() if action.isEnabled()]
    assert "Extrapolate this grid" in enabled_titles
    trigger_action(small_window, "Generalise")
    trigger_action(small_window, "Extrapolate")
    assert small_window.rail.menu_buttons["Export"].isEnabled()


@pytest.mark.parametrize("part", ["explore", "generalise/extrapolate"])
def test_locating_wrong_directory_keeps_link_broken_and_state_unchanged(
    small_window, drop_path, locate_directory, get_stored_state, image_directory, tmp_path, part
):
    write_part(path := tmp_path / "work.bstudio", part)
    drop_path(small_window, path)
    expected_state = get_stored_state(small_window, part)
    locate_directory(image_directory)
    assert small_window.active_page.findChild(RelinkBar).broken_links
    assert get_stored_state(small_window, part) | {"source": None} == expected_state | {"source": None}


@pytest.mark.parametrize("is_moved", [False, True])
def test_project_outside_home_finds_its_data_without_naming_home(
    small_window,
    drop_path,
    save_project_as,
    get_stored_state,
    tmp_path,
    tmp_path_factory,
    monkeypatch,
    is_moved,
):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    project = read_sample_project("explore", "generalise", "surfaces", "lips")
    project.panes["surfaces"].state["source"] = "points.csv"
    write_project(tmp_path / "work.bstudio", project)
    data_directory = shutil.copytree(SAMPLES / "data", tmp_path / "data")
    drop_path(small_window, tmp_path / "work.bstudio")

    shared_path = save_project_as(small_window, tmp_path_factory.mktemp("shared") / "work.bstudio")
    with zipfile.ZipFile(shared_path) as archive:
        assert tmp_path.name not in archive.read("project.json").decode()

    if is_moved:
        data_directory = shutil.move(data_directory, shared_path.parent / "data")
    drop_path(small_window, shared_path)
    assert list_missing_names(small_window) == []
    assert get_stored_state(small_window, "surfaces")["source"] == "points.csv"
    assert_window_stores(
        small_window, read_sample_project("explore", "generalise", "lips"), data_directory.parent, "data/"
    )


def test_resolve_moved_path_returns_only_existing_files(tmp_path):
    (tmp_path / "new" / "s2").mkdir(parents=True)
    (tmp_path / "new" / "s2" / "b.mp4").touch()
    move = tmp_path / "old" / "s1" / "a.mp4", tmp_path / "new" / "s1" / "a.mp4"
    assert resolve_moved_path(tmp_path / "old" / "s2" / "b.mp4", *move) == tmp_path / "new" / "s2" / "b.mp4"
    assert resolve_moved_path(tmp_path / "old" / "s2" / "c.mp4", *move) is None
