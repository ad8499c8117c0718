import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from bilinear_studio import read_grid, write_picture
from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.importing.dialog import ImportDialog
from bilinear_studio.gui.shell.app import get_application

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def wait_until_idle(qtbot):
    def wait_for_jobs(dialog):
        qtbot.waitUntil(
            lambda: (
                not (
                    dialog.pattern_card.debounce_timer.isActive()
                    or any(job.is_busy for job in find_jobs(dialog))
                )
            )
        )

    return wait_for_jobs


@pytest.fixture
def open_dialog(qtbot, wait_until_idle):
    def show_dialog(origin):
        get_application()
        dialog = ImportDialog(origin)
        qtbot.addWidget(dialog, before_close_func=lambda dialog: dialog.done(0))
        dialog.resize(1200, 650)
        dialog.show()
        wait_until_idle(dialog)
        return dialog

    return show_dialog


@pytest.fixture
def image_directory(tmp_path):
    for row, person in enumerate(("ann", "bob")):
        for column in range(3):
            write_picture(
                tmp_path / f"{person}_{column}.png", np.full((40, 40), 100 * row + 20 * column + 10)
            )
    (tmp_path / "notes.txt").write_text("hello")
    return tmp_path


def map_to_widget(view, x, y):
    return view.get_fraction_transform().map(QPointF(x, y)).toPoint()


def test_preview_shows_images_mean_and_skipped_files(open_dialog, image_directory):
    dialog = open_dialog(image_directory)
    grid = dialog.preview_card.grid_view
    assert dialog.pattern_card.pattern_edit.text() == "{style}_{content}"
    assert grid.viewport().grab().toImage().pixelColor(grid.get_cell_rect(1, 2).center()).red() == 150
    assert [file for file, _ in dialog.preview_card.skipped_model.rows] == ["notes.txt"]
    assert dialog.framing_card.mean_view.image.pixelColor(5, 5).red() == 80


def test_dialog_reports_invalid_pattern_and_accepts_pending_correction(
    open_dialog, image_directory, qtbot, wait_until_idle
):
    dialog = open_dialog(image_directory)
    dialog.pattern_card.pattern_edit.selectAll()
    qtbot.keyClicks(dialog.pattern_card.pattern_edit, "{who}_{light")
    wait_until_idle(dialog)
    assert "brace" in dialog.banner.message.text() and not dialog.open_button.isEnabled()
    qtbot.keyClicks(dialog.pattern_card.pattern_edit, "}")
    with qtbot.waitSignal(dialog.accepted):
        dialog.accept()
    assert dialog.get_source().factors == ("who", "light")


def test_factors_card_swaps_roles_with_their_names(open_dialog, image_directory, qtbot, wait_until_idle):
    dialog = open_dialog(image_directory)
    style_row = dialog.factors_card.rows[0]
    qtbot.keyClicks(style_row.name_edit, "who")
    wait_until_idle(dialog)
    qtbot.keyClick(style_row.field_box, Qt.Key.Key_Down)
    wait_until_idle(dialog)
    factors = read_grid(dialog.get_source()).grid.layout.factors
    assert (factors[1].name, factors[1].labels) == ("who", ("ann", "bob"))


def test_crop_view_drag_sets_crop_that_reopened_dialog_shows(
    open_dialog, image_directory, qtbot, wait_until_idle
):
    dialog = open_dialog(image_directory)
    view = dialog.framing_card.image_view
    for start, end in (((0.75, 0.5), (0.25, 0.25)), ((0.5, 0.5), (0.5, 0.75))):
        qtbot.mousePress(view, LEFT, pos=map_to_widget(view, *start))
        qtbot.mouseMove(view, map_to_widget(view, *end))
        qtbot.mouseRelease(view, LEFT, pos=map_to_widget(view, *end))
    wait_until_idle(dialog)
    assert dialog.get_source().crop == pytest.approx((0.25, 0.25, 0.75, 0.75), abs=0.01)
    assert read_grid(dialog.get_source()).grid.layout.picture_shape == (20, 20)
    assert open_dialog(dialog.get_source()).framing_card.mean_view.crop_box == dialog.get_source().crop


def test_two_clicks_set_alignment_points_and_select_next_image(
    open_dialog, image_directory, qtbot, wait_until_idle
):
    dialog = open_dialog(image_directory)
    dialog.framing_card.alignment_tabs.setCurrentIndex(2)
    view = dialog.framing_card.image_view
    for y in (0.3, 0.5):
        wait_until_idle(dialog)
        for x in (0.3, 0.7):
            qtbot.mouseClick(view, LEFT, pos=map_to_widget(view, x, y))
    wait_until_idle(dialog)
    assert [point[0] for point in dialog.get_source().points] == ["ann_1.png", "bob_1.png"]
    assert dialog.draft.get_thumbnail(1, 0).transform == pytest.approx([1, 0.1j], abs=0.02)


@pytest.mark.parametrize("mark", ["alignment points", "crop"])
@pytest.mark.parametrize("gesture", ["escape", "close"])
def test_dialog_asks_before_it_discards_marks(
    open_dialog, image_directory, qtbot, wait_until_idle, expect_prompt, mark, gesture
):
    dialog = open_dialog(image_directory)
    if mark == "crop":
        dialog.draft.commit_crop((0.2, 0.2, 0.8, 0.8))
    else:
        dialog.framing_card.alignment_tabs.setCurrentIndex(2)
        wait_until_idle(dialog)
        for x in (0.3, 0.7):
            qtbot.mouseClick(
                dialog.framing_card.image_view,
                LEFT,
                pos=map_to_widget(dialog.framing_card.image_view, x, 0.4),
            )
    wait_until_idle(dialog)
    source = dialog.get_source()
    for answer, is_visible in (("Cancel", True), ("Discard", False)):
        expect_prompt(answer, mark)
        if gesture == "escape":
            qtbot.keyClick(dialog, Qt.Key.Key_Escape)
        else:
            dialog.close()
        assert (dialog.isVisible(), dialog.get_source()) == (is_visible, source)


def test_factors_card_selects_factor_and_feature_columns_of_table(open_dialog, tmp_path, wait_until_idle):
    (tmp_path / "t.csv").write_text("s,c,x,y\na,i,1.5,2.5\na,u,2,3\nb,i,3,4\nb,u,4,5\n")
    dialog = open_dialog(tmp_path / "t.csv")
    dialog.factors_card.feature_list.item(2).setCheckState(Qt.CheckState.Unchecked)
    wait_until_idle(dialog)
    assert (dialog.get_source().factors, dialog.get_source().features) == (("s", "c"), ("y",))
    assert dialog.preview_card.summary_label.text() == "2 × 2 cells" and not dialog.framing_card.isVisible()


def test_dialog_reports_empty_directory_and_disables_open(open_dialog, tmp_path):
    dialog = open_dialog(tmp_path)
    assert "holds no pictures" in dialog.banner.message.text() and not dialog.open_button.isEnabled()
