import json
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from bilinear_studio.gui.framework.relink import RelinkBar
from bilinear_studio.io.projects import Project, SerializedState, read_project, write_project
from tests.trials.damage import SAMPLES


@pytest.fixture
def project_path(small_window, wait_until_idle, trigger_action, save_project_as, tmp_path):
    """The saved project of `small_window`, with a bookmark at a random mixture."""
    trigger_action(small_window, "Random")
    trigger_action(small_window, "Add bookmark")
    wait_until_idle(small_window)
    assert small_window.isWindowModified()
    path = save_project_as(small_window, tmp_path / "顔 a.b.bstudio")
    assert not small_window.isWindowModified()
    return path


@pytest.fixture
def export_mixture(set_export_path, trigger_action, wait_until_idle, tmp_path_factory):
    """Return the image that Explore exports."""

    def export_image(window):
        set_export_path(path := tmp_path_factory.mktemp("export") / "mixture.png")
        trigger_action(window, "Picture…")
        wait_until_idle(window)
        return np.asarray(Image.open(path))

    return export_image


def list_broken_links(window):
    return [link for bar in window.findChildren(RelinkBar) for link in bar.broken_links]


def test_project_opens_after_moving_with_its_images(
    small_window,
    project_path,
    create_window,
    wait_until_idle,
    export_mixture,
    get_stored_state,
    tmp_path_factory,
):
    expected_image = export_mixture(small_window)
    moved_directory = shutil.move(project_path.parent, tmp_path_factory.mktemp("elsewhere") / "work")
    window = create_window(moved_directory / project_path.name)
    wait_until_idle(window)
    np.testing.assert_array_equal(export_mixture(window), expected_image)
    assert [bookmark["name"] for bookmark in get_stored_state(window)["bookmarks"]] == ["Bookmark 1"]
    assert list_broken_links(window) == []
    assert window.windowTitle().startswith("顔 a.b")


def test_project_without_its_images_keeps_its_model(
    small_window, project_path, drop_path, export_mixture, image_directory
):
    expected_image = export_mixture(small_window)
    shutil.rmtree(image_directory)
    drop_path(small_window, project_path)
    np.testing.assert_array_equal(export_mixture(small_window), expected_image)
    (link,) = list_broken_links(small_window)
    assert image_directory.name in link.message


@pytest.mark.parametrize(
    ("change_index", "cause"),
    [
        pytest.param(lambda index: index.update(version=99), "newer", id="version"),
        pytest.param(lambda index: index["panes"].update(sculpture={}), "lacks", id="unknown pane"),
        pytest.param(lambda index: index["panes"].update(generalise={}), "damaged", id="no pages"),
        pytest.param(lambda index: index["panes"]["explore"].pop("ends"), "damaged", id="explore key"),
        pytest.param(
            lambda index: index["panes"]["explore"].update(position=[[1], [2]]), "damaged", id="explore shape"
        ),
    ],
)
def test_invalid_project_is_reported_and_leaves_open_work(
    small_window,
    project_path,
    trigger_action,
    save_project_as,
    drop_path,
    get_stored_state,
    change_index,
    cause,
):
    invalid_path = project_path.with_name("bad.bstudio")
    with zipfile.ZipFile(project_path) as source, zipfile.ZipFile(invalid_path, "w") as archive:
        change_index(index := json.loads(source.read("project.json")))
        for name in source.namelist():
            archive.writestr(name, json.dumps(index) if name == "project.json" else source.read(name))
    trigger_action(small_window, "Add bookmark")
    save_project_as(small_window, project_path)
    expected_state = get_stored_state(small_window)
    drop_path(small_window, invalid_path)
    assert cause in small_window.banner.message.text()
    assert "bad.bstudio" in small_window.banner.message.text()
    assert (get_stored_state(small_window), small_window.project.path) == (expected_state, project_path)


@pytest.mark.parametrize("error_type", [KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError])
def test_bug_while_restoring_is_unhandled_exception_and_leaves_open_work(
    qtbot,
    small_window,
    project_path,
    trigger_action,
    drop_path,
    get_stored_state,
    expect_prompt,
    monkeypatch,
    error_type,
):
    def raise_error(*_):
        raise error_type("in restore_state")

    # Explore's part loads successfully before the page fails.
    panes = dict(read_project(project_path).panes)
    panes["generalise"] = SerializedState({"current": "classify", "pages": {"classify": {}}})
    write_project(other_path := project_path.with_stem("other"), Project(panes, "generalise"))
    monkeypatch.setattr(
        small_window.get_pane("generalise").get_page("classify"), "restore_state", raise_error
    )
    trigger_action(small_window, "Add bookmark")
    expected_state = get_stored_state(small_window)
    expect_prompt("Discard")
    with qtbot.captureExceptions() as exceptions:
        drop_path(small_window, other_path)
    assert [raised_type for raised_type, _, _ in exceptions] == [error_type]
    assert not small_window.banner.isVisible()
    assert get_stored_state(small_window) == expected_state
    assert (small_window.project.path, small_window.isWindowModified()) == (project_path, True)


def test_open_project_clears_undo_history_of_pane_that_it_lacks(
    small_window, project_path, monkeypatch, drop_path
):
    assert small_window.active_page.history.can_undo
    monkeypatch.setattr(small_window.active_page, "open_demo", lambda: None)
    write_project(empty_path := project_path.with_stem("empty"), Project({}, "explore"))
    drop_path(small_window, empty_path)
    assert small_window.project.path == empty_path
    assert not small_window.active_page.history.can_undo


def test_opening_file_cancels_project_that_is_still_opening(
    small_window, project_path, wait_until_idle, get_stored_state
):
    small_window.open_path(project_path)
    small_window.open_path(SAMPLES / "model.npz")
    wait_until_idle(small_window)
    state = get_stored_state(small_window)
    assert ([len(weights) for weights in state["position"]], state["bookmarks"]) == ([3, 3], [])


def test_close_offers_to_save_and_waits_for_write(
    qtbot, small_window, project_path, trigger_action, expect_prompt
):
    trigger_action(small_window, "Add bookmark")
    expect_prompt("Cancel")
    assert not small_window.close()
    expect_prompt("Save")
    small_window.close()
    qtbot.waitUntil(lambda: not small_window.isVisible())
    assert len(read_project(project_path).panes["explore"].state["bookmarks"]) == 2


def test_close_prompts_before_cancelling_export(
    small_window, set_export_path, trigger_action, tmp_path, expect_prompt
):
    set_export_path(tmp_path / "mixture.png")
    trigger_action(small_window, "Picture…")
    expect_prompt("No", "export")
    assert not small_window.close()


def test_save_project_never_replaces_input(small_window, save_project_as, image_directory):
    path = image_directory / "p0" / "l0.png"
    expected_content = path.read_bytes()
    save_project_as(small_window, path)
    assert (path.read_bytes(), small_window.project.path) == (expected_content, None)
    assert "l0.png is not a project" in small_window.banner.message.text()
