from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fontTools.ttLib import TTCollection, TTFont
from PIL import Image
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFileDialog, QToolButton

from bilinear_studio.documents.fonts.editor import completion, loading
from bilinear_studio.documents.fonts.editor.outline_editing import find_nearest_point
from bilinear_studio.documents.fonts.editor.state import GlyphStatus, Guideline
from bilinear_studio.glyphs.drafting import Drafter
from bilinear_studio.glyphs.outlines import (
    compute_bounds,
    compute_signed_area,
    flatten_contour,
)
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.styling import Style
from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.framework.registry import select_pane_for_path
from bilinear_studio.gui.panes.fonts.editor.canvas import BearingSide
from bilinear_studio.gui.panes.fonts.editor.dialogs import (
    DrawingGuidesDialog,
    DrawingNamesDialog,
    FontExportDialog,
    FontFaceDialog,
)
from bilinear_studio.io.fonts.library import bundled_library, demo_typeface
from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.fonts.writing import write_font
from bilinear_studio.io.projects import Project, read_project, write_project
from bilinear_studio.workflows import font_completion

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture(scope="module")
def small_drafter():
    return Drafter(bundled_library().typefaces[::60])


@pytest.fixture
def window(create_window, wait_until_idle, monkeypatch, small_drafter):
    """A window on the demo. Few characters and few training fonts keep each redraft short."""
    monkeypatch.setattr(loading, "DEMO_LETTERS", "HOgn")
    monkeypatch.setattr(font_completion, "DRAFTED", "HORabgno`")
    monkeypatch.setattr(
        completion, "get_drafter", lambda fonts, only_own: Drafter(fonts) if only_own else small_drafter
    )
    monkeypatch.setattr("bilinear_studio.gui.panes.explore.pane.ExplorePane.open_demo", lambda self: None)
    window = create_window()
    window.show_pane("fonts")
    wait_until_idle(window)
    return window


@pytest.fixture
def page(window):
    return window.get_pane("fonts").active_page


@pytest.fixture
def drag_mouse(qtbot, page):
    """Drag between two positions, each a `QPoint` in pixels or a pair in ems."""

    def perform_drag(start, end, view=page.canvas):
        start, end = (
            point if isinstance(point, QPoint) else view.map_to_pixels(*point).toPoint()
            for point in (start, end)
        )
        qtbot.mousePress(view, LEFT_BUTTON, pos=start)
        for step in range(1, 6):
            qtbot.mouseMove(view, start + (end - start) * (step / 5))
        qtbot.mouseRelease(view, LEFT_BUTTON, pos=end)

    return perform_drag


def drop_paths(window, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    window.dropEvent(
        QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT_BUTTON, Qt.KeyboardModifier.NoModifier)
    )


def are_glyphs_equal(first, second):
    points = [np.concatenate(glyph.contours) for glyph in (first, second)]
    return first.advance == second.advance and np.array_equal(*points)


def compute_area(glyph):
    return sum(map(compute_signed_area, glyph.contours))


def write_demo_glyphs(path, characters, family="Mine"):
    write_font(path, {c: demo_typeface().glyphs[c] for c in characters}, family=family)
    return path


def test_glyph_table_selects_glyph_by_click_or_key(qtbot, page):
    document = page.document
    table = page.table
    assert [document.get_status(c) for c in "HRà"] == [
        GlyphStatus.IMPORTED,
        GlyphStatus.DRAFTED,
        GlyphStatus.DRAFTED,
    ]
    assert page.alternatives_bar.source_label.text().startswith("Leans on ")
    assert "Open Font License" in page.terms_label.text()
    qtbot.mouseClick(table.viewport(), LEFT_BUTTON, pos=table.visualRect(table.get_index("O")).center())
    assert document.character == "O"
    qtbot.keyClick(table, "g")
    assert page.canvas.glyph is document.state.imported_glyphs["g"]


def test_edit_redrafts_unlocked_glyphs_and_undo_restores_them(
    window, page, drag_mouse, wait_until_idle, trigger_action
):
    document = page.document
    trigger_action(window, "Lock glyph")
    wait_until_idle(window)
    before = dict(document.glyphs)
    drag_mouse(node := before["R"].contours[0][0, 0], node + 0.1)
    assert not document.state.edited_glyphs
    assert "locked" in window.banner.message.text()
    document.select_character("n")
    wait_until_idle(window)
    handle_position = page.canvas.get_bearing_handle(BearingSide.RIGHT).center().toPoint()
    drag_mouse(handle_position, handle_position + QPoint(40, 0))
    wait_until_idle(window)
    assert page.history.step_count == 2
    assert document.selected_glyph.advance == pytest.approx(
        before["n"].advance + 40 / page.canvas.pixels_per_em, abs=0.002
    )
    assert document.glyphs["R"] is before["R"]
    assert not are_glyphs_equal(document.glyphs["b"], before["b"])
    page.history.undo()
    wait_until_idle(window)
    assert all(are_glyphs_equal(document.glyphs[c], glyph) for c, glyph in before.items())


def test_left_bearing_drag_moves_ink_and_keeps_right_bearing(page, drag_mouse):
    before = page.document.selected_glyph
    handle_position = page.canvas.get_bearing_handle(BearingSide.LEFT).center().toPoint()
    drag_mouse(handle_position, handle_position - QPoint(30, 0))
    after = page.document.selected_glyph
    assert compute_bounds(after)[0] - compute_bounds(before)[0] == pytest.approx(
        30 / page.canvas.pixels_per_em, abs=0.002
    )
    assert after.advance - compute_bounds(after)[2] == pytest.approx(
        before.advance - compute_bounds(before)[2]
    )


def test_each_tool_drag_is_one_undo_step_and_revert_discards_all(window, page, drag_mouse, trigger_action):
    document = page.document
    document.select_character("H")
    imported = document.selected_glyph
    node = imported.contours[0][0, 0]
    drag_mouse(node, node)
    assert page.history.step_count == 0
    drag_mouse(node, node + 0.05)
    assert document.selected_glyph.contours[0][0, 0] == pytest.approx(node + 0.05, abs=0.012)
    trigger_action(window, "Warp brush")
    drag_mouse((0.2, 0.7), (0.2, 0.78))
    assert [len(c) for c in document.selected_glyph.contours] == [len(c) for c in imported.contours]
    assert compute_bounds(document.selected_glyph)[3] > compute_bounds(imported)[3] + 0.03
    warped_area = compute_area(document.selected_glyph)
    trigger_action(window, "Brush")
    drag_mouse((0.1, -0.15), (0.6, -0.15))
    assert compute_area(document.selected_glyph) - warped_area == pytest.approx(
        0.5 * 0.08 + np.pi * 0.04**2, rel=0.05
    )
    trigger_action(window, "Eraser")
    drag_mouse((0.35, -0.08), (0.35, -0.22))
    assert len(document.selected_glyph.contours) == len(imported.contours) + 2
    assert page.history.step_count == 4
    trigger_action(window, "Revert glyph")
    assert document.selected_glyph is imported


def test_node_tool_adds_nudges_and_removes_node(qtbot, page):
    page.document.select_character("O")
    imported = page.document.selected_glyph
    canvas = page.canvas
    canvas.zoom_by(1.5)
    midpoints = flatten_contour(imported.contours[0], 2)[1::2]
    position = next(
        midpoint
        for midpoint in midpoints
        if not find_nearest_point(imported, midpoint, 12 / canvas.pixels_per_em)
    )
    qtbot.mouseDClick(canvas, LEFT_BUTTON, pos=canvas.map_to_pixels(*position).toPoint())
    qtbot.mouseRelease(canvas, LEFT_BUTTON, pos=canvas.map_to_pixels(*position).toPoint())
    assert len(canvas.glyph.contours[0]) == len(imported.contours[0]) + 1
    assert compute_area(canvas.glyph) == pytest.approx(compute_area(imported), rel=1e-3)
    before = canvas.active_point.get_position(canvas.glyph)
    qtbot.keyClick(canvas, Qt.Key.Key_Up)
    assert canvas.active_point.get_position(canvas.glyph) - before == pytest.approx([0, 0.001])
    qtbot.keyClick(canvas, Qt.Key.Key_Delete)
    assert len(canvas.glyph.contours[0]) == len(imported.contours[0])
    assert compute_area(canvas.glyph) == pytest.approx(compute_area(imported), rel=5e-3)


def test_box_selection_moves_and_removes_all_its_nodes(qtbot, page, drag_mouse):
    page.document.select_character("H")
    imported = page.document.selected_glyph
    drag_mouse((-0.08, 0.8), (imported.advance + 0.08, 0.55))
    selected_count = len(page.canvas.selected_points)
    qtbot.keyClick(page.canvas, Qt.Key.Key_Up, Qt.KeyboardModifier.ShiftModifier)
    before, after = (
        np.concatenate(glyph.contours)[:, 0] for glyph in (imported, page.document.selected_glyph)
    )
    assert after - before == pytest.approx(np.outer(before[:, 1] > 0.55, [0, 0.01]))
    qtbot.keyClick(page.canvas, Qt.Key.Key_Delete)
    assert sum(map(len, page.document.selected_glyph.contours)) == len(before) - selected_count < len(before)


def test_guideline_drag_moves_it_or_removes_it_outside_canvas(window, page, drag_mouse, trigger_action):
    trigger_action(window, "Add horizontal guide")
    drag_mouse((-0.15, page.document.state.guidelines[0][1]), (-0.15, 0.1))
    assert page.document.state.guidelines == ((1, pytest.approx(0.1, abs=0.01)),)
    drag_mouse((-0.15, 0.1), QPoint(20, -20))
    assert page.document.state.guidelines == ()


def test_editing_restyled_letter_does_not_apply_style_twice(window, page, drag_mouse, wait_until_idle):
    document = page.document
    document.select_character("H")
    document.set_style(Style(slant=12, own_letters=True))
    wait_until_idle(window)
    slanted = dict(document.glyphs)
    handle_position = page.canvas.get_bearing_handle(BearingSide.RIGHT).center().toPoint()
    drag_mouse(handle_position, handle_position + QPoint(10, 0))
    wait_until_idle(window)
    assert document.state.style.is_neutral
    assert all(compute_bounds(document.glyphs[c]) == pytest.approx(compute_bounds(slanted[c])) for c in "Hn")


def test_alternative_replaces_draft_and_has_current_style(qtbot, window, page, wait_until_idle):
    page.document.set_style(Style(slant=15))
    wait_until_idle(window)
    before = page.document.selected_glyph
    qtbot.mouseClick(
        [b for b in page.alternatives_bar.findChildren(QToolButton) if b.isVisible()][-1], LEFT_BUTTON
    )
    wait_until_idle(window)
    assert page.document.get_status("R") is GlyphStatus.EDITED
    assert not are_glyphs_equal(page.document.selected_glyph, before)
    x, y = np.concatenate(
        [flatten_contour(contour, 64) for contour in page.document.selected_glyph.contours]
    ).T
    assert x[abs(y - 0.5) < 0.02].min() - x[abs(y - 0.2) < 0.02].min() > 0.05


def test_painted_letter_starts_font_and_undo_restores_previous_font(
    window, page, drag_mouse, wait_until_idle, trigger_action
):
    demo = page.document.state
    trigger_action(window, "Paint a new font")
    wait_until_idle(window)
    assert page.document.glyphs == {}
    metrics = page.document.metrics
    drag_mouse((0.15, 0.04), (0.15, 0.4))
    wait_until_idle(window)
    assert page.document.get_status("b") is GlyphStatus.DRAFTED
    assert page.document.metrics == metrics
    page.history.move_to_index(0)
    assert page.document.state is demo


def test_editor_completes_and_exports_chosen_face_of_collection(
    window, page, wait_until_idle, trigger_action, set_export_path, tmp_path
):
    collection = TTCollection()
    collection.fonts = [
        TTFont(write_demo_glyphs(tmp_path / f"{name}.ttf", "Hno", name)) for name in ("One", "Two")
    ]
    collection.save(tmp_path / "both.ttc")
    window.show_pane("explore")
    drop_paths(window, tmp_path / "both.ttc")
    wait_until_idle(window)
    dialog = window.findChild(FontFaceDialog)
    assert "Open Font License" in dialog.terms_label.text()
    dialog.face_box.setCurrentIndex(1)
    dialog.accept()
    wait_until_idle(window)
    assert page.family_edit.text() == "Two"
    set_export_path(tmp_path / "out.ttf")
    trigger_action(window, "Export font…")
    dialog = window.findChild(FontExportDialog)
    assert "Open Font License" in dialog.terms_label.text()
    dialog.family_edit.setText("Müller Text")
    dialog.accept()
    wait_until_idle(window)
    written = read_font(tmp_path / "out.ttf")
    assert written.family == "Müller Text"
    assert set("HnoRbà") <= written.typeface.glyphs.keys()
    assert are_glyphs_equal(written.typeface.glyphs["n"], page.document.state.imported_glyphs["n"])
    assert "Open Font License" in TTFont(tmp_path / "out.ttf")["name"].getDebugName(13)


def test_only_own_removes_licence_terms_unless_bundled_draft_remains(
    qtbot, window, page, wait_until_idle, trigger_action, tmp_path
):
    trigger_action(window, "Lock glyph")
    drop_paths(
        window, *(write_demo_glyphs(tmp_path / f"{name}.otf", "HORabgno", name) for name in ("One", "Two"))
    )
    wait_until_idle(window)
    page.tabs.setCurrentWidget(page.training_panel)
    qtbot.mouseClick(
        page.training_panel.only_own_checkbox,
        LEFT_BUTTON,
        pos=QPoint(6, page.training_panel.only_own_checkbox.height() // 2),
    )
    wait_until_idle(window)
    assert {name for name, _ in page.document.get_draft("b").leans_on} <= {"One", "Two"}
    assert "Open Font License" in page.terms_label.text()
    trigger_action(window, "Lock glyph")
    assert "Open Font License" in page.terms_label.text()  # The OFL covers the demo's letters.
    page.document.commit_state("Remove credits", replace(page.document.state, credits=()))
    assert "no terms" in page.terms_label.text()


def test_svg_export_uses_directory_without_suffix_and_reopens_with_credits(
    window, page, wait_until_idle, trigger_action, monkeypatch, tmp_path, expect_prompt
):
    def accept_suggested_name(dialog):
        suggested_name = Path(dialog.selectedFiles()[0]).name
        dialog.selectFile(str(tmp_path / suggested_name))
        return True

    monkeypatch.setattr(QFileDialog, "exec", accept_suggested_name)
    trigger_action(window, "Export font…")
    dialog = window.findChild(FontExportDialog)
    dialog.family_edit.setText("St. Ives")
    dialog.format_box.setCurrentText("Folder of SVG glyphs")
    dialog.accept()
    wait_until_idle(window)
    drop_paths(window, tmp_path / "StIves-draft" / "R_.svg")
    wait_until_idle(window)
    drawings_dialog = window.findChild(DrawingGuidesDialog)
    drawings_dialog.add_to_font_checkbox.setChecked(False)
    expect_prompt("Discard", "name")
    drawings_dialog.accept()
    wait_until_idle(window)
    assert page.document.state.imported_glyphs.keys() == {"R"}
    assert set(bundled_library().copyrights()) <= set(page.document.state.credits)


def test_drawings_take_typed_names_and_dragged_positions(
    qtbot, window, page, drag_mouse, wait_until_idle, tmp_path
):
    for name, top in (("I_", 40), ("scan 1", 30), ("x", 200)):
        pixels = np.full((200, 120), 255, np.uint8)
        pixels[top:160, 50:70] = 0
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    drop_paths(window, *tmp_path.glob("*.png"))
    wait_until_idle(window)
    names_dialog = window.findChild(DrawingNamesDialog)
    qtbot.keyClicks(names_dialog.character_edits[tmp_path / "scan 1.png"], "l")
    names_dialog.accept()
    wait_until_idle(window)
    assert "x.png is blank" in window.banner.message.text()
    dialog = window.findChild(DrawingGuidesDialog)
    drag_mouse((0.5, -0.8), (0.5, -0.7), dialog.canvas)
    drag_mouse((0.7, -0.5), (0.7, -0.4), dialog.canvas)
    assert (dialog.guides.baseline, dialog.guides.cap_height) == pytest.approx((140, 100), abs=2)
    dialog.accept()
    wait_until_idle(window)
    assert compute_bounds(page.document.state.imported_glyphs["I"])[1::2] == pytest.approx(
        (-0.14, 0.7), abs=0.015
    )
    assert compute_bounds(page.document.state.imported_glyphs["l"])[1] == pytest.approx(0, abs=0.015)


def write_drawing(directory, character, is_cropped=False):
    """Write a demo glyph as a PNG at 300 pixels to the em: on a shared canvas, or cropped at 500."""
    glyph = demo_typeface().glyphs[character]
    left, bottom, right, top = compute_bounds(glyph)
    frame = Frame((420, 400), 300, -0.1, 1.0)
    if is_cropped:
        shape = (int(500 * (top - bottom)) + 10, int(500 * (right - left)) + 10)
        frame = Frame(shape, 500, left - 0.01, top + 0.01)
    path = directory / f"U+{ord(character):04X}.png"
    Image.fromarray((255 * (1 - rasterise(glyph, frame))).astype(np.uint8)).save(path)
    return path


@pytest.fixture
def drop_drawings(window, wait_until_idle, tmp_path):
    def drop_and_accept(characters, is_cropped=False, add_to_font=True):
        drop_paths(window, *(write_drawing(tmp_path, character, is_cropped) for character in characters))
        wait_until_idle(window)
        dialog = window.findChildren(DrawingGuidesDialog)[-1]
        if not add_to_font:
            dialog.add_to_font_checkbox.click()
        dialog.accept()
        wait_until_idle(window)

    return drop_and_accept


def test_dropped_letters_join_open_font_as_one_undo_step(
    window, page, drop_drawings, wait_until_idle, tmp_path
):
    document = page.document
    drop_drawings("Hn")
    assert (set(document.state.imported_glyphs), document.state.credits) == ({"H", "n"}, ())
    document.select_character("b")
    document.edit_glyph("stroke", document.selected_glyph)
    document.select_character("R")
    document.toggle_lock()
    document.rename_family("Mine")
    document.set_guidelines("Add guide", (Guideline(1, 0.3),))
    document.set_style(Style(weight=0.2))
    window.project.save_to(path := tmp_path / "font.bstudio")
    wait_until_idle(window)
    before = document.state
    drop_drawings("og")
    after = document.state
    assert (
        set(after.imported_glyphs) == set("Hnog")
        and after.imported_glyphs["H"] is before.imported_glyphs["H"]
    )
    for field_name in ("edited_glyphs", "locked_glyphs", "guidelines", "style", "family"):
        assert getattr(after, field_name) == getattr(before, field_name)
    window.project.save_project()
    wait_until_idle(window)
    assert set(read_project(path).panes["fonts"].state["pages"]["editor"]["own"]) == set("Hnog")
    page.history.undo()
    assert document.state is before


def test_cropped_letter_takes_baseline_and_x_height_of_open_font(page, drop_drawings):
    drop_drawings("Hn")
    drop_drawings("o", is_cropped=True)
    imported = page.document.state.imported_glyphs
    assert compute_bounds(imported["o"])[1::2] == pytest.approx(
        compute_bounds(imported["n"])[1::2], abs=0.015
    )


def test_added_letters_keep_canvas_guides_of_reopened_project(
    window, page, drop_drawings, wait_until_idle, tmp_path
):
    drop_drawings("Hn")
    window.project.save_to(path := tmp_path / "font.bstudio")
    wait_until_idle(window)
    window.open_path(path)
    wait_until_idle(window)
    true_glyphs = demo_typeface().glyphs
    scale = compute_bounds(page.document.state.imported_glyphs["H"])[3] / compute_bounds(true_glyphs["H"])[3]
    for character in "g,":
        drop_drawings(character)
        expected = scale * np.array(compute_bounds(true_glyphs[character])[1::2])
        np.testing.assert_allclose(
            compute_bounds(page.document.state.imported_glyphs[character])[1::2], expected, atol=0.006
        )


@pytest.mark.parametrize(
    ("answer", "imported", "locked"), [("Yes", "HnRo", ""), ("No", "Hno", "R"), ("Cancel", "Hn", "R")]
)
def test_dropped_letter_asks_before_replacing_locked_glyph(
    page, drop_drawings, expect_prompt, answer, imported, locked
):
    drop_drawings("Hn")
    page.document.select_character("R")
    page.document.toggle_lock()
    expect_prompt(answer, "locked: R")
    drop_drawings("Ro")
    assert (set(page.document.state.imported_glyphs), set(page.document.state.locked_glyphs)) == (
        set(imported),
        set(locked),
    )


def test_dropped_letters_start_new_font_when_add_is_unticked(page, drop_drawings, expect_prompt):
    drop_drawings("Hn")
    expect_prompt("Discard", "letters")
    drop_drawings("Oo", add_to_font=False)
    assert set(page.document.state.imported_glyphs) == {"O", "o"}


def test_opening_damaged_font_keeps_state(window, page, wait_until_idle, tmp_path):
    state = page.document.state
    path = write_demo_glyphs(tmp_path / "cut.otf", "Hn")
    path.write_bytes(path.read_bytes()[:300])
    window.open_path(path)
    wait_until_idle(window)
    assert "cut.otf" in window.banner.message.text()
    assert page.document.state is state


def test_project_restores_outlines_without_font_file(
    window, page, drag_mouse, wait_until_idle, trigger_action, tmp_path
):
    window.open_path(path := write_demo_glyphs(tmp_path / "mine.otf", "Hno"))
    wait_until_idle(window)
    window.findChild(FontFaceDialog).accept()
    wait_until_idle(window)
    trigger_action(window, "Add vertical guide")
    trigger_action(window, "Brush")
    drag_mouse((0.1, -0.15), (0.6, -0.15))
    trigger_action(window, "Lock glyph")
    page.style_panel.shape_sliders["Slant"].spin_box.setValue(10)
    wait_until_idle(window)
    state = page.document.state
    glyphs = page.document.glyphs
    window.project.save_to(tmp_path / "work.bstudio")
    wait_until_idle(window)
    path.unlink()
    page.open_demo()
    wait_until_idle(window)
    window.open_path(tmp_path / "work.bstudio")
    wait_until_idle(window)
    restored = page.document.state
    assert (restored.family, restored.source.original, restored.guidelines, restored.style) == (
        "Mine",
        state.source.original,
        state.guidelines,
        state.style,
    )
    assert page.document.format_status("R") == "Edited, locked"
    assert all(are_glyphs_equal(page.document.glyphs[c], glyphs[c]) for c in "HnoRabg")


def test_select_pane_for_path_routes_letters_but_not_photos_to_fonts(tmp_path, image_directory):
    for name in ("drawn/A_.png", "paths/a.svg", "Mine.ufo/metainfo.plist"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
        assert select_pane_for_path((tmp_path / name).parent, "explore") == "fonts"
    assert select_pane_for_path(image_directory, "fonts") == "explore"
    assert select_pane_for_path(tmp_path / "face.png", "explore") == "generalise"
    assert select_pane_for_path(tmp_path / "a.png", "fonts") == "fonts"


def test_reopened_export_locks_its_drafts_and_excludes_them_from_examples(
    window, page, wait_until_idle, tmp_path
):
    write_font(path := tmp_path / "again.ufo", {c: demo_typeface().glyphs[c] for c in "HOn"}, drafted="O")
    window.open_path(path)
    wait_until_idle(window)
    window.findChild(FontFaceDialog).accept()
    wait_until_idle(window)
    assert (set(page.document.state.examples), set(page.document.state.locked_glyphs)) == ({"H", "n"}, {"O"})


def test_window_and_command_write_same_font(
    window,
    page,
    wait_until_idle,
    trigger_action,
    set_export_path,
    small_drafter,
    monkeypatch,
    run_cli,
    tmp_path,
):
    monkeypatch.setattr(font_completion, "create_drafter", lambda fonts, only_own: small_drafter)
    path = write_demo_glyphs(tmp_path / "mine.otf", "Hno")
    assert run_cli("font", "complete", path, "-o", tmp_path / "command.otf").returncode == 0
    window.open_path(path)
    wait_until_idle(window)
    window.findChild(FontFaceDialog).accept()
    wait_until_idle(window)
    set_export_path(tmp_path / "window.otf")
    trigger_action(window, "Export font…")
    window.findChild(FontExportDialog).accept()
    wait_until_idle(window)
    actual = TTFont(tmp_path / "window.otf").reader
    expected = TTFont(tmp_path / "command.otf").reader
    assert actual.keys() == expected.keys()
    for tag in expected.keys() - {"head"}:  # This table has the time of writing.
        assert actual[tag] == expected[tag], tag


def test_status_reports_cancelled_drafting_until_resumed(window, page, trigger_action):
    page.document.edit_glyph("Stroke", page.document.selected_glyph)
    for job in find_jobs(window):
        job.cancel()
    assert "out of date" in page.status
    trigger_action(window, "Resume drafting")
    assert "out of date" not in page.status


def test_partly_typed_family_is_saved_without_undo_step(qtbot, window, page, tmp_path):
    page.family_edit.selectAll()
    qtbot.keyClicks(page.family_edit, "My ")
    assert window.project.is_modified
    assert page.serialize_state(tmp_path).state["family"] == "My"
    assert (page.family_edit.text(), page.history.step_count) == ("My ", 0)
    qtbot.keyClick(page.family_edit, Qt.Key.Key_Return)
    assert (page.family_edit.text(), page.history.undo_title) == ("My", "Rename family")


def test_opening_project_clears_history(qtbot, window, page, tmp_path):
    page.document.rename_family("Earlier")
    window.project.clear_modified()
    write_project(path := tmp_path / "other.bstudio", Project({}, "explore"))
    window.open_path(path)
    qtbot.waitUntil(lambda: window.project.path == path)
    assert not page.history.can_undo


def test_blank_font_keeps_unsaved_glyphs_when_prompt_is_cancelled(page, expect_prompt):
    page.document.edit_glyph("Stroke", page.document.state.imported_glyphs["H"])
    expect_prompt("Cancel", "edited glyphs")
    page.open_blank_font()
    assert page.document.state.edited_glyphs
