import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt

from bilinear_studio.io.grids.source import GridSource

LEFT_BUTTON = Qt.MouseButton.LeftButton
CROP = (0.5, 0.25, 1.0, 0.75)


def write_speakers(path, speakers, columns=("speaker", "vowel", "f1", "f2")):
    """Write three vowels, four times each, with a random offset for each speaker."""
    rng = np.random.default_rng(speakers[0])
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        for speaker in speakers:
            offset = rng.normal(0, 0.5, 2)
            for vowel, mean in 4 * [("a", (0, 0)), ("<b>e", (6, 0)), ("i", (0, 6))]:
                f1, f2 = mean + offset + rng.normal(0, 0.2, 2)
                writer.writerow({"speaker": f"s{speaker}", "vowel": vowel, "f1": f1, "f2": f2})
    return path


@pytest.fixture
def source(tmp_path):
    return GridSource(write_speakers(tmp_path / "train.csv", range(1, 7)), factors=("speaker", "vowel"))


@pytest.fixture
def page(open_page, source):
    return open_page("classify", source)


def test_demo_opens_classified_and_plays(qtbot, window, wait_until_idle, trigger_action):
    page = window.show_pane("generalise").pages["classify"]
    wait_until_idle(window)
    evaluation = page.document.evaluation
    matrix = page.task_card.matrix
    map_view = page.map_view
    assert evaluation.step_scores[-1].accuracy >= 0.88
    assert page.score_card.baseline_label.text() == "56.3 %"
    assert page.score_card.confusion_matrix.counts.sum() == 462
    assert (len(matrix.row_factor.labels), len(matrix.test_rows)) == (15, 7)
    assert not page.reimport_action.isEnabled()

    final_positions = map_view.compute_positions()
    trigger_action(window, "Play the iterations")
    qtbot.waitUntil(lambda: 0 < page.player.time < page.player.last_step)
    page.player.seek_to(1)
    assert float(page.score_card.accuracy_label.text()[:-2]) < 80
    positions = map_view.compute_positions()
    assert np.abs(positions - final_positions).max() > 50

    trigger_action(window, "Next mistake")
    assert page.observation_card.chart.bars[0].name != evaluation.sample.contents[map_view.selected_index]
    qtbot.mouseClick(map_view, LEFT_BUTTON, pos=QPoint(*positions[0].astype(int).tolist()))
    assert np.linalg.norm(positions[map_view.selected_index] - positions[0]) < 3


def test_clicking_row_holds_style_out_until_undo(qtbot, window, wait_until_idle, page):
    matrix = page.task_card.matrix
    assert page.document.state.options.held_out_styles == {"s5", "s6"}
    tile, _ = matrix.measure_first_tile()
    qtbot.mouseClick(matrix, LEFT_BUTTON, pos=tile.center().toPoint())
    wait_until_idle(window)
    assert [bar.name for bar in page.score_card.chart.bars] == ["s1", "s5", "s6"]
    assert matrix.test_rows == {0, 4, 5}
    assert not matrix.counts[0].any()
    page.history.undo()
    wait_until_idle(window)
    assert matrix.test_rows == {4, 5}


def test_setting_is_cross_validated_until_typed(qtbot, window, wait_until_idle, trigger_action, page):
    trigger_action(window, "Switch method")
    wait_until_idle(window)
    rank = page.document.evaluation.classification.settings.rank
    assert page.options_card.rank_field.placeholderText() == f"{rank}, validated"
    qtbot.keyClicks(page.options_card.variance_field, "0,5\r")
    wait_until_idle(window)
    assert page.document.evaluation.classification.settings.variance == 0.5


@pytest.mark.parametrize(("text", "expected_message"), [("9", "from 1 to 3"), ("two", "whole number")])
def test_invalid_rank_is_reported_and_reverted(qtbot, window, wait_until_idle, page, text, expected_message):
    page.document.set_method("paper")
    wait_until_idle(window)
    result = page.document.result
    qtbot.keyClicks(page.options_card.rank_field, f"{text}\r")
    wait_until_idle(window)
    assert expected_message in window.banner.message.text()
    assert page.document.result is result
    assert page.options_card.rank_field.text() == ""


def test_unlabelled_test_table_is_classified_and_exported(
    window, wait_until_idle, page, tmp_path, trigger_action, set_export_path
):
    test_path = write_speakers(tmp_path / "test.csv", [9], ("f2", "f1"))
    page.open_test_set(test_path)
    wait_until_idle(window)
    assert not page.score_card.confusion_matrix.isVisible()
    for path, title in (
        (tmp_path / "out.csv", "Labels…"),
        (tmp_path / "out.png", "Picture…"),
        (test_path, "Labels…"),
    ):
        set_export_path(path)
        trigger_action(window, title)
        wait_until_idle(window)
    assert "is an input" in window.banner.message.text()
    rows = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert [row["predicted"] for row in rows] == 4 * ["a", "<b>e", "i"]
    assert np.asarray(Image.open(tmp_path / "out.png")).std() > 5


def test_mismatched_test_table_keeps_result(window, wait_until_idle, page, tmp_path):
    result = page.document.result
    page.open_test_set(write_speakers(tmp_path / "test.csv", [9], ("speaker", "f1")))
    wait_until_idle(window)
    assert "f2" in window.banner.message.text()
    assert page.document.result is result


def test_dropped_directory_is_classified_as_undo_step(page, import_grid, image_directory):
    previous_result = page.document.result
    import_grid(image_directory)
    assert page.document.evaluation.test.styles.tolist() == 3 * ["p4"]
    assert page.task_card.matrix.column_factor.labels == ("l0", "l1", "l2", "l3")
    page.history.undo()
    assert page.document.result is previous_result
    assert page.task_card.matrix.test_rows == {4, 5}


@pytest.mark.parametrize("is_deleted", [False, True])
def test_project_restores_result(window, wait_until_idle, reopen_project, page, source, is_deleted):
    document = page.document
    options = replace(document.state.options, method="paper", rank=2, held_out_styles=frozenset({"s2"}))
    document.set_options("settings", options)
    wait_until_idle(window)
    expected = document.evaluation.classification.probabilities

    def discard_work():
        page.history.undo()
        if is_deleted:
            source.path.unlink()

    reopen_project(discard_work)
    assert document.state.options == options
    assert np.array_equal(document.evaluation.classification.probabilities, expected)
    assert bool(page.links.broken_links) == is_deleted


def test_reimport_keeps_options_and_open_asks_about_them(
    window, open_page, import_grid, wait_until_idle, trigger_action, expect_prompt
):
    document = open_page("classify").document
    document.toggle_style("p0")
    wait_until_idle(window)
    options = document.state.options
    import_grid(crop=CROP)
    assert (document.state.options, document.grid_source.crop) == (options, CROP)
    expect_prompt("Cancel", "settings and import settings")
    trigger_action(window, "Deterding’s vowels")
    wait_until_idle(window)
    assert document.state.options == options
