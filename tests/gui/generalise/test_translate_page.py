import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt

from bilinear_studio.gui.panes.generalise import grid_page

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def page(open_page):
    return open_page("translate")


@pytest.fixture
def open_photo(window, wait_until_idle, page):
    def drop_photo(path):
        window.open_path(path)
        wait_until_idle(window)

    return drop_photo


def test_dragged_photo_is_one_undo_step(qtbot, window, wait_until_idle, page, open_photo, photo_path):
    open_photo(photo_path)
    previous_input = page.document.result.translation.picture
    aligner = page.input_card.aligner
    qtbot.mousePress(aligner, LEFT_BUTTON, pos=QPoint(60, 60))
    for x in (70, 90):
        qtbot.mouseMove(aligner, QPoint(x, 60))
    qtbot.mouseRelease(aligner, LEFT_BUTTON, pos=QPoint(90, 60))
    wait_until_idle(window)
    assert page.history.step_count == 2
    assert np.abs(page.document.result.translation.picture - previous_input).mean() > 1


def test_translation_is_exported_and_sent_to_explore(
    window,
    wait_until_idle,
    page,
    open_photo,
    trigger_action,
    set_export_path,
    photo_path,
    tmp_path,
    monkeypatch,
):
    open_photo(photo_path)
    monkeypatch.setattr(grid_page, "prompt_directory", lambda *_: tmp_path)
    trigger_action(window, "New row, column and weights…")
    monkeypatch.setattr("bilinear_studio.workflows.exports.translations.FRAMES_PER_LABEL", 2)
    set_export_path(tmp_path / "sweep.gif")
    trigger_action(window, "Sweep of the new row…")
    trigger_action(window, "Send to Explore")
    wait_until_idle(window)
    assert Image.open(tmp_path / "sweep.gif").n_frames == 2 * 4
    assert len(list(tmp_path.glob("translation/*/*.png"))) == 5 + 4
    assert window.current_pane_name == "explore"
    position = window.get_pane("explore").serialize_state(tmp_path).state["position"]
    assert np.allclose(position[0], page.document.result.translation.weights[0])


def test_damaged_photo_is_reported_and_not_opened(page, open_photo, tmp_path):
    errors = []
    page.failed.connect(errors.append)
    (path := tmp_path / "bad.png").write_text("no")
    open_photo(path)
    assert "bad.png" in errors[0]
    assert page.document.state.photo is None


def test_photo_of_grid_size_is_not_moved(page, open_photo, tmp_path):
    pixels = np.roll(page.document.state.solver.mean_image, 4, axis=1).astype(np.uint8)
    Image.fromarray(pixels).save(path := tmp_path / "same size.png")
    open_photo(path)
    assert np.allclose(page.document.result.translation.picture, pixels, atol=0.5)


def test_choosing_missing_cell_is_reported_and_reverted(window, page):
    cell = page.document.state.cell
    row_box, column_box = page.input_card.label_boxes
    row_box.setCurrentIndex(4)
    column_box.setCurrentIndex(3)
    column_box.activated.emit(3)
    assert "no picture of p4 · l3" in window.banner.message.text()
    assert (row_box.currentIndex(), column_box.currentIndex()) == cell


@pytest.mark.parametrize(
    ("method", "expected_title"), [("default", "With detail"), ("relight", "Relit"), ("paper", "Result")]
)
def test_result_tile_is_titled_by_method(window, wait_until_idle, page, method, expected_title):
    page.document.set_method(method)
    wait_until_idle(window)
    assert page.result_tile.title.text() == expected_title


def test_project_restores_photo_without_its_file(
    window, wait_until_idle, page, open_photo, photo_path, reopen_project
):
    page.document.set_method("relight")
    open_photo(photo_path)
    page.input_card.scale_slider.setValue(700)
    wait_until_idle(window)
    expected = page.document.state
    photo_path.unlink()
    reopen_project(lambda: page.history.move_to_index(0))
    state = page.document.state
    assert (state.method, state.placement) == ("relight", expected.placement)
    assert np.array_equal(state.photo.pixels, expected.photo.pixels)


def test_reimport_keeps_photo_over_same_part_of_images(page, open_photo, import_grid, image_directory):
    open_photo(path := image_directory / "p1" / "l2.png")
    import_grid(crop=(0.5, 0.25, 1.0, 0.75))
    expected = np.asarray(Image.open(path))[12:36, 18:]
    assert page.document.state.photo.path == path
    assert page.document.result.translation.picture == pytest.approx(expected, abs=1)
