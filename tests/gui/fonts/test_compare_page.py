import csv

import pytest
from PIL import Image
from PySide6.QtCore import Qt

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.fonts.compare import ComparedFont, CompareState
from bilinear_studio.glyphs.typeface import Typeface
from bilinear_studio.gui.framework.actions import find_actions
from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.panes.fonts.compare.page import ComparePage
from bilinear_studio.io.fonts.library import demo_typeface
from bilinear_studio.io.fonts.writing import write_font


def select_demo_glyphs(characters):
    return {character: demo_typeface().glyphs[character] for character in characters}


@pytest.fixture
def hidden_page(qtbot):
    """Five letters of the demo font, with A and B held out. Nothing is computed until the page is shown."""
    page = ComparePage()
    qtbot.addWidget(page)
    page.resize(1180, 630)
    font = ComparedFont(Typeface("<b>Few</b>", select_demo_glyphs("ABPRo")), "Few")
    page.reset_document(Snapshot(CompareState.from_font(font, use_paper_training_set=True)))
    yield page
    for job in find_jobs(page):
        job.shut_down()


@pytest.fixture
def page(hidden_page, wait_until_idle):
    hidden_page.show()
    wait_until_idle(hidden_page)
    return hidden_page


def test_clicking_letter_adds_its_column_and_can_be_undone(page, qtbot, wait_until_idle):
    position = page.picker.get_cell_rect("R").center().toPoint()
    qtbot.mouseClick(page.picker, Qt.MouseButton.LeftButton, pos=position)
    wait_until_idle(page)
    assert [list(row.letters) for row in page.table.rows] == [["A", "B", "R"]] * 6
    images = []
    for index in range(3):
        page.display_mode_tabs.setCurrentIndex(index)
        images.append(page.table.grab().toImage())
    assert images[0] != images[1] != images[2]
    page.history.undo()
    assert page.document.state.observed_characters == "PRo"


def test_status_asks_to_hide_letter_when_all_are_observed(hidden_page, qtbot):
    hidden_page.show()
    qtbot.keyClicks(hidden_page.picker, "AB")
    assert "hide at least one" in hidden_page.status
    assert not hidden_page.is_busy
    assert not hidden_page.grab().isNull()


def test_status_reports_cancelled_comparison(hidden_page):
    assert not hidden_page.is_busy
    hidden_page.show()
    hidden_page.document.runner.cancel()
    assert "out of date" in hidden_page.status


def test_exports_write_figure_and_overlaps(page, wait_until_idle, set_export_path, tmp_path):
    for title, name in (("Comparison…", "figure.png"), ("Overlaps…", "overlaps.csv")):
        set_export_path(tmp_path / name)
        next(action for action in find_actions(page) if action.text() == title).trigger()
    wait_until_idle(page)
    assert Image.open(tmp_path / "figure.png").convert("L").getextrema() == (0, 255)
    rows = list(csv.DictReader((tmp_path / "overlaps.csv").read_text("utf-8-sig").splitlines()))
    expected = page.document.result.models["hybrid"].letters["B"].overlap
    assert float(rows[1]["Hybrid"]) == pytest.approx(expected, abs=1e-4)


def test_restore_state_shows_stored_choices_and_tabs(hidden_page, tmp_path):
    page = hidden_page
    page.document.set_observed_characters("Ao")
    page.figure_tabs.setCurrentIndex(1)
    page.display_mode_tabs.setCurrentIndex(2)
    serialized = page.serialize_state(tmp_path)
    page.document.set_observed_characters("P")
    page.document.set_training_set(False)
    page.figure_tabs.setCurrentIndex(0)
    page.display_mode_tabs.setCurrentIndex(0)
    page.restore_state(serialized, tmp_path, ignore_progress)()
    assert (page.document.state.observed_characters, page.training_box.currentIndex()) == ("Ao", 1)
    assert (page.figure_tabs.currentIndex(), page.display_mode_tabs.currentIndex()) == (1, 2)
    assert page.document.tabs == (1, 2)


def test_opening_invalid_font_keeps_comparison(page, qtbot, tmp_path):
    path = tmp_path / "broken.ttf"
    path.write_bytes(b"not a font")
    previous_result = page.document.result
    with qtbot.waitSignal(page.failed) as failure:
        page.open_path(path)
    assert "broken.ttf" in failure.args[0]
    assert page.document.result is previous_result


def test_opening_font_or_demo_asks_before_discarding_chosen_letters(
    create_window, wait_until_idle, trigger_action, expect_prompt, monkeypatch, tmp_path
):
    monkeypatch.setattr("bilinear_studio.gui.panes.explore.pane.ExplorePane.open_demo", lambda _: None)
    monkeypatch.setattr(ComparePage, "showEvent", lambda *_: None)  # No comparison runs.
    path = tmp_path / "mine.otf"
    write_font(path, select_demo_glyphs("HOno"), family="Mine")
    window = create_window()
    page = window.show_pane("fonts", open_demo=False).show_page("compare", open_demo=False)
    window.open_path(path)
    wait_until_idle(window)
    page.document.set_observed_characters("H")
    expect_prompt("Cancel", "choice of letters")
    window.open_path(path)
    expect_prompt("Cancel", "choice of letters")
    trigger_action(window, "Young Serif, without A to I")
    wait_until_idle(window)
    assert page.document.state.observed_characters == "H"
