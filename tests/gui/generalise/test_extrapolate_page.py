import csv
import shutil

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt

from bilinear_studio.bilinear.extrapolate.extrapolator import EXTRAPOLATION_METHODS, Extrapolator
from bilinear_studio.gui.panes.generalise import grid_page

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def page(open_page):
    return open_page("extrapolate")


def read_rows(path):
    return list(csv.reader(path.read_text(encoding="utf-8").splitlines()))


def test_mouse_and_keyboard_hide_cells_until_undo(qtbot, window, wait_until_idle, page, trigger_action):
    document = page.document
    grid_view = page.grid_view
    assert set(document.result.prediction_indices) == {(4, 3)}
    qtbot.mouseDClick(grid_view.viewport(), LEFT_BUTTON, pos=grid_view.get_cell_rect(1, 2).center())
    page.select_cell(0, 0)
    qtbot.keyClick(grid_view, Qt.Key.Key_Right)
    qtbot.keyClick(grid_view, Qt.Key.Key_Space)
    wait_until_idle(window)
    assert set(document.result.prediction_indices) == {(0, 1), (1, 2), (4, 3)}
    truth = document.state.solver.grid.values[0, 1]
    error = np.sqrt(np.mean((page.comparison.predictions["paper"] - truth) ** 2))
    assert page.comparison.tiles["paper"].caption.text() == f"error {error:.1f}"
    page.history.undo()
    page.select_cell(2, 0)
    trigger_action(window, "Hide or show row")
    wait_until_idle(window)
    assert document.result_state.hidden_cells == {(1, 2), (2, 0), (2, 1), (2, 3)}


def test_toggling_partly_hidden_row_hides_more_before_showing_it(page):
    page.toggle_cells(1, 2)
    for expected_count in (3, 0):
        page.toggle_cells(1, None)
        assert len(page.document.state.hidden_cells) == expected_count


def test_hiding_last_cell_of_row_is_rejected(window, wait_until_idle, page):
    errors = []
    page.failed.connect(errors.append)
    for column in (None, 2):
        page.toggle_cells(2, column)
        wait_until_idle(window)
    assert "“p2” has no cells" in errors[0]
    assert page.document.state.hidden_cells == {(2, 0), (2, 1), (2, 3)}


def test_dragging_weight_moves_hybrid_to_prior_in_one_undo_step(qtbot, window, wait_until_idle, page):
    slider = page.comparison.slider
    differences = []
    qtbot.mousePress(slider, LEFT_BUTTON)
    for position in (0, slider.maximum()):
        slider.setSliderPosition(position)
        wait_until_idle(window)
        predictions = page.comparison.predictions
        differences.append(np.abs(predictions["paper"] - predictions["combination"]).max())
    assert differences[1] < 0.1 * differences[0]
    qtbot.mouseRelease(slider, LEFT_BUTTON)
    assert page.history.step_count == 1


def test_switch_method_visits_every_registered_method(window, wait_until_idle, page, trigger_action):
    methods = []
    for _ in EXTRAPOLATION_METHODS:
        methods.append(page.document.result_state.method)
        trigger_action(window, "Switch method")
        wait_until_idle(window)
    assert tuple(methods) == EXTRAPOLATION_METHODS.names


def test_table_is_imported_filled_and_exported(
    window, wait_until_idle, page, import_grid, trigger_action, set_export_path, tmp_path, monkeypatch
):
    lines = [f"s{s},v{c},{(s + 1) * (c + 2.5)},{s * c + 0.5}" for s, c in np.ndindex(6, 5)]
    (table_path := tmp_path / "vowels.csv").write_text("\n".join(["speaker,vowel,f1,f2", *lines]))
    import_grid(table_path)
    assert page.comparison.truth_tile.view.observation.shape == (2,)
    monkeypatch.setattr(grid_page, "prompt_directory", lambda *_: tmp_path)
    for title, name in (("Errors…", "e.csv"), ("Comparison…", "c.png"), *[("Filled cells…", "")] * 2):
        set_export_path(tmp_path / name)
        trigger_action(window, title)
        wait_until_idle(window)
    assert [row[:2] for row in read_rows(tmp_path / "e.csv")[1:]] == [["s2", f"v{c}"] for c in (0, 2, 4)]
    assert len(read_rows(tmp_path / "filled cells-2/filled.csv")) == 4
    assert np.asarray(Image.open(tmp_path / "c.png")).std() > 5
    page.history.undo()
    wait_until_idle(window)
    assert page.comparison.tiles["default"].view.observation.shape == (48, 36, 3)


def test_black_asymmetric_prediction_is_explained(window, wait_until_idle, page, monkeypatch):
    predict = Extrapolator.predict
    monkeypatch.setattr(Extrapolator, "predict", lambda *args: predict(*args) * (args[2] != "asymmetric"))
    page.comparison.show_cell(page.comparison.cell)
    wait_until_idle(window)
    tiles = page.comparison.tiles
    assert [method for method in tiles if "too few" in tiles[method].caption.text()] == ["asymmetric"]


def test_reimport_maps_hidden_cells_by_label(
    window, page, import_grid, wait_until_idle, image_directory, expect_prompt
):
    page.toggle_cells(0, 1)
    page.toggle_cells(3, 2)
    wait_until_idle(window)
    import_grid(factors=page.document.grid_source.factors[::-1])
    assert page.document.state.hidden_cells == {(1, 0), (2, 3)}
    shutil.rmtree(image_directory / "p0")
    expect_prompt("Discard", "hidden cells of removed labels")
    import_grid(size=24)
    assert page.document.state.hidden_cells == {(2, 2)}


def test_project_restores_hidden_cells_and_method(window, wait_until_idle, page, reopen_project):
    page.toggle_cells(1, 1)
    page.document.set_method("paper")
    wait_until_idle(window)
    reopen_project(lambda: page.history.move_to_index(0))
    state = page.document.result_state
    assert (state.hidden_cells, state.method, state.weight) == ({(1, 1)}, "paper", None)
    assert page.method_box.currentText() == EXTRAPOLATION_METHODS.get_method("paper").title
