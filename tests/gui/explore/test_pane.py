import sys

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt

from bilinear_studio.documents.explore import sweeps
from bilinear_studio.documents.explore.positions import find_exact_labels
from bilinear_studio.gui.panes.explore.mixture_view import MixtureMode
from bilinear_studio.gui.panes.explore.plots import CurvePlot
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.models import load_model

LEFT = Qt.MouseButton.LeftButton
CONTROL = Qt.KeyboardModifier.ControlModifier


def drag_mouse(qtbot, widget, *points):
    qtbot.mousePress(widget, LEFT, pos=points[0])
    for point in points[1:]:
        qtbot.mouseMove(widget, point)
    qtbot.mouseRelease(widget, LEFT, pos=points[-1])


def drag_slider(qtbot, slider, *values):
    drag_mouse(
        qtbot, slider, *(QPoint(round(slider.value_to_x(value)), slider.height() // 2) for value in values)
    )


def click_cell(qtbot, explore, row, column):
    view = explore.grid_panel.view
    qtbot.mouseClick(view.viewport(), LEFT, pos=view.get_cell_rect(row, column).center())


def sample_screen_pixels(view, shape):
    """Return the screen colour at the centre of every eighth pixel of the image."""
    screen = view.grab().toImage()
    transform = view.get_image_transform()
    points = [
        [transform.map(QPointF(x, y)) * screen.devicePixelRatio() for x in range(4, shape[1], 8)]
        for y in range(4, shape[0], 8)
    ]
    return np.array([[screen.pixelColor(int(p.x()), int(p.y())).getRgb()[:3] for p in row] for row in points])


def measure_screen_error(explore, observation):
    shape = explore.document.layout.picture_shape
    expected = np.clip(observation.reshape(shape)[4::8, 4::8], 0, 255)
    return np.abs(sample_screen_pixels(explore.mixture_view.image_view, shape) - expected).mean()


def test_slider_drag_on_demo_paints_mixture_of_model(qtbot, create_window, wait_until_idle):
    window = create_window()
    wait_until_idle(window)
    explore = window.get_pane("explore")
    model = explore.document.model
    style, content = (vector.copy() for vector in explore.document.point)
    before = np.einsum("i,j,ijk->k", style, content, model.basis)
    slider = explore.sliders.groups[1].rows[1].slider

    drag_slider(qtbot, slider, 0, 1, 2)

    assert slider.get_float_value() == pytest.approx(2, abs=0.05)
    content[1] = model.vectors[1][:, 1].mean() + slider.get_float_value() * model.vectors[1][:, 1].std()
    assert measure_screen_error(explore, np.einsum("i,j,ijk->k", style, content, model.basis)) < 1.5
    assert measure_screen_error(explore, before) > 5


def test_slider_drag_is_one_undo_step(qtbot, small_window, explore):
    start = explore.document.state
    drag_slider(qtbot, explore.sliders.groups[0].rows[0].slider, -2, -1, 0, 1, 2)
    assert explore.history.step_count == 1
    qtbot.keyClick(small_window, Qt.Key.Key_Z, CONTROL)
    assert explore.document.state is start


@pytest.mark.parametrize("text", ["-1.5", "-1,5"])
def test_slider_takes_typed_number_and_resets_on_double_click(qtbot, explore, text):
    row = explore.sliders.groups[0].rows[1]
    row.spin_box.selectAll()
    qtbot.keyClicks(row.spin_box, text)
    qtbot.keyClick(row.spin_box, Qt.Key.Key_Return)
    column = explore.document.model.vectors[0][:, 1]
    assert explore.document.point[0][1] == pytest.approx(column.mean() - 1.5 * column.std())
    qtbot.mouseDClick(row.slider, LEFT)
    assert explore.document.point[0][1] == pytest.approx(column.mean())


def test_grid_cell_selects_two_labels_and_header_selects_one(qtbot, explore):
    view = explore.grid_panel.view
    click_cell(qtbot, explore, 2, 1)
    assert find_exact_labels(explore.document.state.position) == (2, 1)
    qtbot.mouseClick(view.viewport(), LEFT, pos=QPoint(view.get_cell_rect(0, 3).center().x(), 3))
    assert find_exact_labels(explore.document.state.position) == (2, 3)
    qtbot.mouseClick(view.viewport(), LEFT, pos=QPoint(3, view.get_cell_rect(1, 0).center().y()))
    assert find_exact_labels(explore.document.state.position) == (1, 3)


def test_imputed_cell_is_marked_in_grid_caption_and_status(qtbot, explore):
    assert np.argwhere(explore.grid_panel.view.cells.marked_mask).tolist() == [[4, 3]]
    explore.document.select_labels({0: 4, 1: 3})
    assert "filled in by the model" in explore.mixture_view.caption.text()
    assert "1 missing" in explore.status


def test_mixture_view_shows_observation_and_difference_of_cell(qtbot, explore):
    click_cell(qtbot, explore, 1, 2)
    photo = explore.document.get_observation((1, 2))
    mixture = explore.document.model.reconstruct()[1, 2]
    explore.mixture_view.set_mode(MixtureMode.PHOTO)
    assert measure_screen_error(explore, photo) < 1.5
    explore.mixture_view.set_mode(MixtureMode.DIFFERENCE)
    assert measure_screen_error(explore, 128 + 3 * (mixture - photo)) < 1.5


def test_blend_slider_interpolates_between_last_two_cells(qtbot, explore):
    click_cell(qtbot, explore, 1, 2)
    click_cell(qtbot, explore, 3, 2)
    drag_slider(qtbot, explore.blend_bar.slider, 1, 0.5)
    cells = explore.document.model.reconstruct()
    assert measure_screen_error(explore, (cells[1, 2] + cells[3, 2]) / 2) < 1.5


def test_rank_change_keeps_cell_and_can_be_undone(qtbot, small_window, explore, wait_until_idle):
    click_cell(qtbot, explore, 2, 1)
    ranks = explore.document.model.ranks
    explore.sliders.groups[0].rank_box.setValue(1)
    wait_until_idle(small_window)
    assert explore.document.model.ranks == (1, ranks[1])
    assert len(explore.sliders.groups[0].rows) == 1
    assert measure_screen_error(explore, explore.document.model.reconstruct()[2, 1]) < 1.5
    explore.history.undo()
    wait_until_idle(small_window)
    assert explore.document.model.ranks == ranks


@pytest.mark.parametrize("style", [0, 1])
def test_kind_box_fits_asymmetric_model_by_either_factor(
    qtbot, small_window, explore, wait_until_idle, style
):
    for _ in range(style + 1):
        qtbot.keyClick(explore.kind_box, Qt.Key.Key_Down)
    wait_until_idle(small_window)
    assert explore.document.model.style == style
    cells = explore.basis_view.cells
    assert explore.document.layout.factors[style].labels in (cells.rows, cells.columns)
    assert [row.slider.get_float_value() for row in explore.sliders.groups[style].rows][:2] == [1, 0]


def test_map_drag_moves_two_coefficients_to_cursor(qtbot, explore, wait_until_idle):
    explore.tabs.setCurrentWidget(explore.maps)
    wait_until_idle(explore)
    factor_map = explore.maps.panels[0].map
    content = explore.document.point[1]
    drag_mouse(qtbot, factor_map, QPoint(30, 30), QPoint(60, 50), QPoint(90, 70))
    assert factor_map.map_to_pixels(explore.document.point[0]) == pytest.approx([90, 70])
    assert np.array_equal(explore.document.point[1], content)
    assert explore.history.step_count == 1


def test_map_keeps_its_axes_after_refit(small_window, explore, wait_until_idle):
    explore.tabs.setCurrentWidget(explore.maps)
    explore.maps.panels[0].axis_boxes[0].setValue(1)
    selected_axes = [box.value() for box in explore.maps.panels[0].axis_boxes]
    explore.document.set_rank(1, 1)
    wait_until_idle(small_window)
    assert [box.value() for box in explore.maps.panels[0].axis_boxes] == selected_axes


def test_basis_detail_is_shown_until_position_changes(qtbot, explore):
    model = explore.document.model
    view = explore.basis_view
    qtbot.mouseClick(view.viewport(), LEFT, pos=view.get_cell_rect(0, 1).center())
    i, j = (0, 1) if view.cells.accent_factors == (0, 1) else (1, 0)
    weights = np.outer(model.vectors[0][:, i], model.vectors[1][:, j])
    title, panels = explore.mixture_view.create_figure()
    assert explore.mixture_view.basis_detail.isVisible()
    assert title == f"style {i + 1} × content {j + 1}"
    change = panels["Highest weight"] - panels["Lowest weight"]
    assert change == pytest.approx(np.ptp(weights) * model.basis[i, j], abs=0.01)
    click_cell(qtbot, explore, 1, 1)
    assert explore.mixture_view.image_view.isVisible()


def test_bookmark_actions_step_in_order_and_wrap(small_window, explore, trigger_action):
    for person in (1, 2, 3):
        explore.document.select_labels({0: person})
        trigger_action(small_window, "Add bookmark")
    visited = []
    for title in ("Next bookmark", "Next bookmark", "Previous bookmark", "Previous bookmark"):
        trigger_action(small_window, title)
        visited.append(find_exact_labels(explore.document.state.position)[0])
    assert visited == [1, 2, 1, 3]


def test_sweep_stops_when_user_selects_cell(qtbot, small_window, explore, trigger_action):
    trigger_action(small_window, "Sweep")
    qtbot.waitUntil(lambda: find_exact_labels(explore.document.state.position) == (0, None))
    click_cell(qtbot, explore, 2, 2)
    assert not explore.sweep_player.is_playing
    assert find_exact_labels(explore.document.state.position) == (2, 2)


def test_export_actions_write_every_file_and_model_reopens(
    small_window, explore, trigger_action, set_export_path, wait_until_idle, tmp_path, monkeypatch
):
    monkeypatch.setattr(sweeps, "MAX_FRAME_COUNT", 8)
    names = {
        "Picture…": "a.png",
        "Contact sheet…": "b.png",
        "Sweep…": "c.gif",
        "Coefficients…": "d.csv",
        "Model…": "e.npz",
        "Figure…": "f.jpg",
        "Basis figure…": "g.jpg",
    }
    trigger_action(small_window, "Random")
    for title, name in names.items():
        set_export_path(tmp_path / name)
        trigger_action(small_window, title)
    wait_until_idle(small_window)
    assert measure_screen_error(explore, np.asarray(Image.open(tmp_path / "a.png"))) < 1.5
    assert Image.open(tmp_path / "b.png").width > 4 * 36
    assert Image.open(tmp_path / "c.gif").n_frames == 8
    assert min(Image.open(tmp_path / name).height for name in ("f.jpg", "g.jpg")) > 900
    assert len((tmp_path / "d.csv").read_text().splitlines()) == 1 + 5 + 4
    assert np.array_equal(load_model(tmp_path / "e.npz").basis, explore.document.model.basis)

    small_window.open_path(tmp_path / "e.npz")
    wait_until_idle(small_window)
    assert explore.document.dataset.path == tmp_path / "e.npz"
    assert not explore.sliders.groups[0].rank_box.isEnabled()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids angle brackets in file names.")
def test_failed_open_keeps_state_and_shows_plain_text_error(small_window, explore, reset_explore, tmp_path):
    state = explore.document.state
    (tmp_path / "<b>empty").mkdir()
    reset_explore(GridSource(tmp_path / "<b>empty"))
    assert "<b>empty" in small_window.banner.message.text()
    assert small_window.banner.message.textFormat() == Qt.TextFormat.PlainText
    assert explore.document.state is state


def test_three_factor_table_shows_curves_and_three_slider_groups(
    small_window, explore, reset_explore, tmp_path
):
    values = np.random.default_rng(0).normal(size=(3, 4, 2, 5))
    lines = [f"a{a},b{b},c{c}," + ",".join(map(str, values[a, b, c])) for a, b, c in np.ndindex(3, 4, 2)]
    (tmp_path / "t.csv").write_text("\n".join(["who,what,{how},f1,f2,f3,f4,f5", *lines]))
    reset_explore(GridSource(tmp_path / "t.csv", factors=("who", "what", "{how}")))
    explore.document.select_labels({0: 2, 1: 1, 2: 1})
    assert len(explore.sliders.groups) == 3
    assert explore.mixture_view.curve_plot.curve.yData == pytest.approx(
        explore.document.model.reconstruct()[2, 1, 1], abs=1e-4
    )
    for tab in range(explore.tabs.count()):
        explore.tabs.setCurrentIndex(tab)
        assert not small_window.grab().isNull()


def test_curve_plot_omits_feature_names_that_would_overlap(qtbot):
    qtbot.addWidget(view := CurvePlot())
    for stem, expected_count in (("f", 10), ("column ", 5)):
        view.set_feature_names(tuple(f"{stem}{number}" for number in range(10)))
        assert len(view.getAxis("bottom")._tickLevels[0]) == expected_count


def test_initial_position_skips_dark_first_cell(explore, reset_explore, image_directory):
    for path in image_directory.glob("*/l0.png"):
        Image.new("RGB", (36, 48), (4, 4, 4)).save(path)
    reset_explore(GridSource(image_directory))
    assert explore.document.model.render(explore.document.point).mean() > 60


def test_open_reports_name_of_corrupt_image(small_window, reset_explore, image_directory):
    (image_directory / "p1" / "l1.png").write_text("x")
    reset_explore(GridSource(image_directory))
    assert "p1/l1.png" in small_window.banner.message.text()


def test_bookmark_list_ignores_click_on_item_that_was_just_undone(small_window, explore, trigger_action):
    trigger_action(small_window, "Add bookmark")
    explore.history.undo()
    state = explore.document.state
    explore.bookmark_list.itemClicked.emit(explore.bookmark_list.item(0))
    assert explore.document.state is state


def test_open_discards_half_typed_slider_value(qtbot, explore, reset_explore, image_directory):
    box = explore.sliders.groups[0].rows[0].spin_box
    box.setFocus()
    box.selectAll()
    qtbot.keyClicks(box, "2")
    reset_explore(GridSource(image_directory))
    assert explore.history.step_count == 0


def test_selecting_another_sweep_commits_playing_one_as_undo_step(qtbot, explore):
    start = explore.document.state
    explore.sweep_player.play_sweep()
    qtbot.waitUntil(lambda: explore.document.state is not start)
    explore.sweep_player.activated.emit(1)
    assert explore.history.undo_title == "sweep"
