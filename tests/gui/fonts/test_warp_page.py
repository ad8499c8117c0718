import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.gui.framework.actions import find_actions
from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.panes.fonts.warp.page import WarpPage
from bilinear_studio.gui.shell.app import get_application
from bilinear_studio.io.projects import Project, read_project, write_project


@pytest.fixture
def page(qtbot, wait_until_idle):
    get_application()
    page = WarpPage()
    qtbot.addWidget(page)
    page.resize(1180, 620)
    page.show()
    page.open_demo()
    wait_until_idle(page)
    yield page
    for job in find_jobs(page):
        job.shut_down()


@pytest.fixture
def window(create_window, monkeypatch):
    """A window that shows the Warp page."""
    monkeypatch.setattr("bilinear_studio.gui.panes.explore.pane.ExplorePane.open_demo", lambda _: None)
    window = create_window()
    window.show_pane("fonts", open_demo=False).show_page("warp")
    return window


@pytest.fixture
def bar_path(tmp_path):
    image = Image.new("L", (90, 60), 255)
    image.paste(0, (10, 20, 80, 30))
    image.save(tmp_path / "bar.png")
    return tmp_path / "bar.png"


def trigger_page_action(page, title):
    next(action for action in find_actions(page) if action.text() == title).trigger()


def test_particles_start_uniform_and_end_on_ink(page):
    ink = page.document.state.shapes[0].ink
    fractions_on_ink = []
    for time in (0, 1):
        page.time_slider.moved.emit(time)
        x, y = (page.particle_view.positions * len(ink)).astype(int).T
        fractions_on_ink.append((ink[y, x] > 0).mean())
    assert fractions_on_ink == pytest.approx([(ink > 0).mean(), 1], abs=0.02)


def test_typing_and_blending_are_separate_undo_steps(qtbot, page, wait_until_idle):
    document = page.document
    initial_state = document.state
    qtbot.keyClicks(page.pickers[1].letter_edit, "g")
    page.blend_slider.spin_box.setValue(100)
    wait_until_idle(page)
    assert page.pickers[1].letter_edit.text() == "g"
    assert np.abs(page.blend_views[0].ink - document.state.shapes[1].ink).mean() < 0.01
    page.history.undo()
    assert (document.state.shapes[1].letter, page.blend_slider.spin_box.value()) == ("g", 50)
    page.history.undo()
    wait_until_idle(page)
    assert document.state == initial_state
    assert np.array_equal(document.result.pair.inks[1], initial_state.shapes[1].ink)


def test_selecting_source_replaces_shape_and_targets_it(page):
    source_box = page.pickers[1].source_box
    source_box.activated.emit(source_box.findText("Ring"))
    assert (page.document.state.shapes[1].title, page.target_tabs.currentIndex()) == ("Ring", 2)


def test_invalid_input_reports_error_and_keeps_state(qtbot, page, tmp_path):
    initial_state = page.document.state
    Image.new("L", (20, 20), 255).save(tmp_path / "blank.png")
    (tmp_path / "truncated.ttf").write_bytes(b"\0\1\0\0\0")
    for name in ("blank.png", "truncated.ttf"):
        with qtbot.waitSignal(page.failed, timeout=30_000) as failure:
            page.open_path(tmp_path / name)
        assert name in failure.args[0]
    with qtbot.waitSignal(page.failed):
        qtbot.keyClicks(page.pickers[0].letter_edit, " ")
    assert page.document.state == initial_state
    assert page.pickers[0].letter_edit.text() == initial_state.shapes[0].letter


def test_dropped_image_is_restored_from_project_without_its_file(page, wait_until_idle, bar_path, tmp_path):
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(str(bar_path))])
    event = QDropEvent(
        QPointF(page.pickers[0].geometry().center()),
        Qt.DropAction.CopyAction,
        mime_data,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier.NoModifier,
    )
    page.dropEvent(event)
    page.blend_slider.spin_box.setValue(25)  # While the file is being read.
    wait_until_idle(page)
    expected_ink = page.blend_views[0].ink
    write_project(tmp_path / "p.bstudio", Project({"warp": page.serialize_state(tmp_path)}, "warp"))
    bar_path.unlink()
    page.open_demo()
    page.restore_state(read_project(tmp_path / "p.bstudio").panes["warp"], tmp_path, ignore_progress)()
    wait_until_idle(page)
    assert (page.pickers[0].source_box.currentText(), page.blend_slider.spin_box.value()) == ("bar.png", 25)
    assert page.document.state.shapes[1].is_letter
    assert np.array_equal(page.blend_views[0].ink, expected_ink)


def test_exports_write_image_and_movie(page, wait_until_idle, set_export_path, monkeypatch, tmp_path):
    monkeypatch.setattr("bilinear_studio.workflows.exports.warps.FRAME_COUNT", 4)
    for title, name in (("Steps as a picture…", "steps.png"), ("Mixing as a movie…", "mix.gif")):
        set_export_path(tmp_path / name)
        trigger_page_action(page, title)
        wait_until_idle(page)
        with Image.open(tmp_path / name) as image:
            assert image.convert("L").getextrema()[0] < 10


def test_export_uses_chosen_shapes_before_their_warps_are_shown(
    page, wait_until_idle, set_export_path, tmp_path
):
    page.document.swap_shapes()
    for name in ("immediate.png", "later.png"):
        set_export_path(tmp_path / name)
        trigger_page_action(page, "Steps as a picture…")
        wait_until_idle(page)
    assert np.array_equal(Image.open(tmp_path / "immediate.png"), Image.open(tmp_path / "later.png"))


def test_export_never_replaces_input(qtbot, page, wait_until_idle, bar_path, set_export_path):
    page.open_path(bar_path)
    wait_until_idle(page)
    set_export_path(bar_path)
    with qtbot.waitSignal(page.failed):
        trigger_page_action(page, "Steps as a picture…")


def test_undoing_saved_swap_marks_project_modified(window, trigger_action):
    trigger_action(window, "Swap shapes")
    window.project.clear_modified()
    trigger_action(window, "Undo Swap shapes")
    assert window.project.is_modified


def test_opening_file_or_demo_asks_before_replacing_chosen_shape(
    window, wait_until_idle, trigger_action, expect_prompt, bar_path
):
    page = window.get_pane("fonts").active_page
    trigger_action(window, "Swap shapes")
    swapped_state = page.document.state
    expect_prompt("Cancel", "choice of shape")
    page.open_path(bar_path)
    wait_until_idle(window)
    expect_prompt("Cancel", "choice of shape")
    trigger_action(window, "A into B")
    assert page.document.state is swapped_state


def test_opening_file_does_not_ask_about_shape_in_other_slot(window, wait_until_idle, bar_path):
    page = window.get_pane("fonts").active_page
    page.document.set_letter(0, "g")
    page.open_path(bar_path)
    wait_until_idle(window)
    assert page.status == "g of Young Serif Regular to bar.png"
