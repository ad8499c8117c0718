import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.surfaces.queries import SurfaceTool
from bilinear_studio.documents.surfaces.sources import DEMOS, FIRST_DEMO
from bilinear_studio.documents.surfaces.state import SampleSet, SurfaceSettings, SurfacesState
from bilinear_studio.gui.panes.surfaces.camera import Camera
from bilinear_studio.gui.panes.surfaces.columns_dialog import ColumnsDialog
from bilinear_studio.surfaces.shapes import CIRCLE, HELIX

LEFT_BUTTON = Qt.MouseButton.LeftButton
NO_BUTTON = Qt.MouseButton.NoButton


@pytest.fixture
def window(create_window, monkeypatch):
    monkeypatch.setattr("bilinear_studio.gui.panes.explore.pane.ExplorePane.open_demo", lambda _: None)
    return create_window()


@pytest.fixture
def pane(window, wait_until_idle, monkeypatch):
    """The pane, with a unit circle as its demo."""
    circle = SurfacesState.from_samples(SampleSet.create_unlabelled("Circle", CIRCLE.sample(80)))
    monkeypatch.setitem(DEMOS, FIRST_DEMO, lambda: circle)
    pane = window.show_pane("surfaces")
    wait_until_idle(window)
    return pane


@pytest.fixture
def hover_at(pane, wait_until_idle):
    """Move the mouse to a data point, and return the result of the query."""

    def move_mouse(point):
        send_mouse_event(pane, QEvent.Type.MouseMove, point)
        wait_until_idle(pane)
        return pane.view.query_result

    return move_mouse


@pytest.fixture
def drag_through(pane, wait_until_idle):
    """Drag through data points. A single point is a click."""

    def drag_mouse(*points):
        send_mouse_event(pane, QEvent.Type.MouseButtonPress, points[0], LEFT_BUTTON, LEFT_BUTTON)
        for point in points[1:]:
            send_mouse_event(pane, QEvent.Type.MouseMove, point, NO_BUTTON, LEFT_BUTTON)
        send_mouse_event(pane, QEvent.Type.MouseButtonRelease, points[-1], LEFT_BUTTON)
        wait_until_idle(pane)

    return drag_mouse


def send_mouse_event(pane, event_type, point, button=NO_BUTTON, buttons=NO_BUTTON):
    position = QPointF(*pane.view.projection.project_points(np.array(point, float))[:2])
    event = QMouseEvent(event_type, position, position, button, buttons, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(pane.view, event)


def get_circle_point(angle):
    return np.cos(angle), np.sin(angle)


def measure_surface_distance(pane, point):
    return pane.document.displayed_result.class_fits[0].surface.distance(np.array(point))


def draw_line(document):
    document.preview_samples(document.state.samples.append_points(np.linspace((0, 0), (1, 1), 40), 0))
    document.commit_state("stroke")


def test_nearest_complete_and_range_tools_query_point_under_mouse(pane, hover_at, qtbot, wait_until_idle):
    assert hover_at((0.3, 0.4)).rows == pytest.approx(np.array([[0.6, 0.8]]), abs=0.02)
    pane.tool_actions[SurfaceTool.COMPLETE].trigger()
    assert hover_at((0.6, 0.1)).rows == pytest.approx(np.array([[0.6, -0.8], [0.6, 0.8]]), abs=0.02)
    assert "No answer" in hover_at((1.5, 0)).text
    qtbot.keyClicks(pane.query_card.point_edit, "0,8\r")
    wait_until_idle(pane)
    assert pane.view.query_result.rows[:, 1] == pytest.approx([-0.6, 0.6], abs=0.02)
    pane.tool_actions[SurfaceTool.RANGE].trigger()
    assert np.abs(hover_at((0, 0)).rows[:, 1]) == pytest.approx([1] * 4, abs=0.04)
    pane.query_card.width_slider.setValue(pane.query_card.width_slider.maximum())
    wait_until_idle(pane)
    assert np.abs(pane.view.query_result.rows[:, 0]) == pytest.approx([0.5**0.5] * 4, abs=0.05)


def test_interpolate_and_predict_tools_start_at_clicked_point(pane, hover_at, drag_through):
    pane.tool_actions[SurfaceTool.INTERPOLATE].trigger()
    drag_through(get_circle_point(0))
    assert hover_at(get_circle_point(2)).rows[30] == pytest.approx(get_circle_point(1), abs=0.03)
    pane.tool_actions[SurfaceTool.PREDICT].trigger()
    drag_through(get_circle_point(0))
    assert hover_at(get_circle_point(0.4)).rows[1] == pytest.approx(get_circle_point(1.2), abs=0.05)


def test_plots_show_dimension_and_error_below_nearest_sample(pane):
    assert pane.principal_value_card.curves.highlighted_count == 1
    surface_error, nearest_sample_error = pane.error_card.curves.values[-1]
    assert surface_error < nearest_sample_error / 4


def test_each_settings_control_is_one_undo_step(pane):
    card = pane.settings_card
    card.method_box.setCurrentIndex(1)
    card.method_box.activated.emit(1)
    card.dimension_box.stepBy(0)
    card.neighbour_box.stepBy(1)
    card.scale_box.click()
    expected = SurfaceSettings("paper", dimension=1, neighbour_count=21, scale_columns=True)
    assert (pane.document.state.settings, pane.history.step_count) == (expected, 4)
    pane.history.move_to_index(0)
    assert (card.method_box.currentIndex(), card.neighbour_box.value()) == (0, 0)
    assert (card.scale_box.isChecked(), pane.history.step_count) == (False, 4)


def test_strokes_refit_surface_and_are_one_undo_step_each(
    window, pane, drag_through, trigger_action, expect_prompt, wait_until_idle
):
    pane.tool_actions[SurfaceTool.ERASE].trigger()
    drag_through(*map(get_circle_point, np.linspace(0, np.pi, 20)))
    assert pane.document.displayed_result.nodes[:, 1].max() < 0.3
    pane.tool_actions[SurfaceTool.DRAW].trigger()
    drag_through((-0.6, 0.7), (0, 0.7), (0.6, 0.7))
    assert measure_surface_distance(pane, (0.1, 0.7)) < 0.02
    send_mouse_event(pane, QEvent.Type.MouseButtonPress, (0, 0), LEFT_BUTTON, LEFT_BUTTON)
    trigger_action(window, "Abandon stroke or clicked points")
    send_mouse_event(pane, QEvent.Type.MouseMove, (0.3, 0), NO_BUTTON, LEFT_BUTTON)
    send_mouse_event(pane, QEvent.Type.MouseButtonRelease, (0.3, 0), LEFT_BUTTON)
    expect_prompt("Cancel", "drawn samples")
    trigger_action(window, "New drawing")
    assert pane.history.step_count == 2
    pane.history.move_to_index(0)
    wait_until_idle(pane)
    assert len(pane.document.state.samples.points) == 80
    assert measure_surface_distance(pane, (0, 1)) < 0.02


def test_too_few_samples_show_message_and_undo_restores_previous_source(
    window, pane, hover_at, drag_through, trigger_action, wait_until_idle
):
    trigger_action(window, "New drawing")
    drag_through((0, 0))
    assert "at least" in pane.document.displayed_result.message
    assert "no surface" in pane.error_card.message_label.text()
    pane.history.move_to_index(0)
    wait_until_idle(pane)
    assert hover_at((0.5, 0)).rows[0] == pytest.approx([1, 0], abs=0.02)


def test_table_opens_with_chosen_columns_as_unsaved_work(window, pane, hover_at, wait_until_idle, tmp_path):
    rows = [
        f"{x + offset},{y},7.5,{name}" for offset, name in ((0, "a"), (3, "b")) for x, y in CIRCLE.sample(40)
    ]
    path = tmp_path / "rings.csv"
    path.write_text("\n".join(["u,v,other,kind", *rows]))
    window.open_path(path)
    wait_until_idle(pane)
    dialog = pane.findChild(ColumnsDialog)
    dialog.coordinate_list.item(2).setCheckState(Qt.CheckState.Unchecked)
    dialog.class_box.setCurrentText("kind")
    dialog.accept()
    wait_until_idle(pane)
    assert pane.document.state.samples.source.columns == ("u", "v")
    assert window.project.is_modified
    assert hover_at((2.2, 0)).text.startswith("Class b")


def test_opening_table_without_numbers_keeps_samples(pane, qtbot, tmp_path):
    path = tmp_path / "words.csv"
    path.write_text("only\nwords\n")
    with qtbot.waitSignal(pane.failed):
        pane.open_path(path)
    assert pane.document.state.samples.source.name == "Circle"


def test_array_opens_in_3d_and_is_restored_with_settings_and_axes(
    pane, drag_through, wait_until_idle, tmp_path
):
    points = HELIX.sample(120)
    np.save(tmp_path / "helix.npy", points)
    pane.open_path(tmp_path / "helix.npy")
    wait_until_idle(pane)
    drag_through((0, 0, 0), (0.5, 0, 0))
    assert pane.view.camera.yaw > Camera().yaw
    pane.settings_card.patch_box.setValue(12)
    pane.view_bar.axis_boxes[2].activated.emit(0)
    wait_until_idle(pane)
    serialized = pane.serialize_state(tmp_path)
    pane.history.move_to_index(0)
    pane.restore_state(serialized, tmp_path, ignore_progress)()
    assert pane.document.state.samples.points == pytest.approx(points)
    assert (pane.document.state.axes, pane.document.displayed_result.patch_count) == ((0, 1), 12)
    assert not pane.view.projection.basis.is_3d


def test_exports_write_points_on_circle_and_enlarged_image(
    window, pane, hover_at, set_export_path, trigger_action, wait_until_idle, tmp_path
):
    hover_at((0.3, 0.4))
    for title in ("Samples…", "Surface points…", "Answer…"):
        set_export_path(path := tmp_path / f"{title}.csv")
        trigger_action(window, title)
        wait_until_idle(pane)
        points = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)
        assert np.linalg.norm(points, axis=1) == pytest.approx(1, abs=0.02)
    set_export_path(path := tmp_path / "surface.png")
    trigger_action(window, "Picture…")
    wait_until_idle(pane)
    assert Image.open(path).width == 3 * pane.view.width()


def test_undoing_saved_stroke_marks_project_modified(window, trigger_action):
    draw_line(window.show_pane("surfaces", open_demo=False).document)
    window.project.clear_modified()
    trigger_action(window, "Undo stroke")
    assert window.project.is_modified


def test_save_asks_before_new_drawing_overwrites_saved_one(
    window, trigger_action, wait_until_idle, expect_prompt, tmp_path
):
    draw_line(window.show_pane("surfaces", open_demo=False).document)
    path = tmp_path / "line.bstudio"
    window.project.save_to(path)
    wait_until_idle(window)
    saved_bytes = path.read_bytes()
    trigger_action(window, "New drawing")
    expect_prompt("Cancel", "drawn samples")
    trigger_action(window, "Save project")
    wait_until_idle(window)
    assert (window.project.path, path.read_bytes()) == (path, saved_bytes)
