import json
from dataclasses import replace
from typing import override

import numpy as np
import pytest

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.fonts.editor import completion, loading
from bilinear_studio.documents.fonts.editor.document import FontDocument
from bilinear_studio.documents.fonts.editor.loading import create_blank_snapshot, create_demo_snapshot
from bilinear_studio.documents.fonts.editor.outline_editing import adjust_side_bearings
from bilinear_studio.documents.fonts.editor.state import DrawingCanvas, GlyphStatus, Guideline
from bilinear_studio.glyphs.drafting import Drafter
from bilinear_studio.glyphs.styling import Style
from bilinear_studio.glyphs.typeface import Typeface
from bilinear_studio.io.fonts.library import bundled_library, demo_typeface
from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import SchemaError
from bilinear_studio.workflows import font_completion
from tests.runners import ManualRunner

TRAINING_FONT = Typeface("Mine", {c: demo_typeface().glyphs[c] for c in "HnRb"})


class CountingDrafter(Drafter):
    draft_count = 0

    @override
    def draft(self, *arguments, **options):
        self.draft_count += 1
        return super().draft(*arguments, **options)


@pytest.fixture(scope="module")
def drafter():
    return CountingDrafter(bundled_library().typefaces[::60])


@pytest.fixture
def document(monkeypatch, drafter):
    monkeypatch.setattr(loading, "DEMO_LETTERS", "Hn")
    monkeypatch.setattr(font_completion, "DRAFTED", "HnRb")
    monkeypatch.setattr(
        completion, "get_drafter", lambda fonts, only_own: Drafter(fonts) if only_own else drafter
    )
    document = FontDocument(ManualRunner())
    document.reset_to(create_demo_snapshot())
    document.runner.finish_tasks()
    drafter.draft_count = 0
    return document


def widen_glyph(document, character):
    document.select_character(character)
    document.edit_glyph("Widen", adjust_side_bearings(document.selected_glyph, right=0.1))


def serialize_through_json(document, directory):
    serialized = document.serialize_state(directory)
    return SerializedState(json.loads(json.dumps(serialized.state)), dict(serialized.arrays))


def test_edit_shows_at_once_and_keeps_old_drafts_until_redraft(document):
    before = document.glyphs
    widen_glyph(document, "n")
    assert document.glyphs["n"].advance == pytest.approx(before["n"].advance + 0.1)
    assert document.glyphs["b"] is before["b"]
    document.runner.finish_tasks()
    assert document.glyphs["b"] is not before["b"]
    assert document.glyphs["H"] is before["H"]


def test_undo_and_redo_reuse_cached_drafts(document, drafter):
    before = document.glyphs
    widen_glyph(document, "n")
    document.runner.finish_tasks()
    after = document.glyphs
    for step, expected in ((document.history.undo, before), (document.history.redo, after)):
        step()
        document.runner.finish_tasks()
        assert document.glyphs == expected
    assert drafter.draft_count == 1


def test_lock_and_unlock_need_no_redraft(document, drafter):
    before = document.glyphs
    for _ in range(2):
        document.toggle_lock()
        document.runner.finish_tasks()
        assert document.glyphs == before
    assert drafter.draft_count == 0


def test_style_change_reuses_styler_and_drafts(document, drafter):
    styler = document.result.styler
    document.set_style(Style(slant=10))
    document.runner.finish_tasks()
    assert document.result.styler is styler
    assert drafter.draft_count == 0


def test_rename_and_guidelines_start_no_task(document):
    document.rename_family("  My   Font ")
    document.set_guidelines("Add guide", (Guideline(1, 0.3),))
    assert (document.state.family, document.history.step_count) == ("My Font", 2)
    assert not document.runner.is_busy


def test_reverted_draft_shows_previous_draft_until_redraft(document):
    draft = document.glyphs["R"]
    widen_glyph(document, "R")
    document.runner.finish_tasks()
    widen_glyph(document, "n")
    document.runner.finish_tasks()
    document.select_character("R")
    document.revert_glyph()
    assert document.glyphs["R"] is draft
    assert document.get_status("R") is GlyphStatus.DRAFTED


def test_undo_selects_the_changed_glyph(document):
    widen_glyph(document, "n")
    document.select_character("H")
    document.history.undo()
    assert document.character == "n"


def test_cancel_keeps_edit_and_marks_drafts_stale(document):
    widen_glyph(document, "n")
    document.runner.cancel()
    assert document.is_stale
    assert document.get_status("n") is GlyphStatus.EDITED


def test_cancel_reverts_method_to_that_of_shown_drafts(document):
    document.set_method("hybrid")
    document.runner.cancel()
    assert document.state.method == "outlines"
    assert document.is_current


def test_undo_of_opening_restores_previous_font_without_task(document):
    before = document.glyphs
    document.open_snapshot("Open", create_blank_snapshot(document.state))
    document.runner.finish_tasks()
    assert document.glyphs == {}
    document.history.undo()
    assert document.glyphs == before
    assert not document.runner.is_busy


def test_list_user_work_names_only_changes_to_demo(document):
    assert document.list_user_work(document.state) == []
    widen_glyph(document, "n")
    document.toggle_lock()
    document.rename_family("Mine")
    assert document.list_user_work(document.state) == ["edited glyphs", "locks", "name"]


@pytest.mark.parametrize("keep_draft", [None, "lock", "edit"])
def test_export_from_own_fonts_has_credits_only_if_bundled_draft_remains(document, tmp_path, keep_draft):
    if keep_draft == "lock":
        document.toggle_lock()
    elif keep_draft == "edit":
        widen_glyph(document, "R")
    document.commit_state("Train", replace(document.state, credits=(), training_fonts=(TRAINING_FONT,)))
    document.set_only_own(True)
    document.create_export_task()(tmp_path / "out.ufo", ignore_progress)
    expected = tuple(bundled_library().copyrights()) if keep_draft else ()
    assert read_font(tmp_path / "out.ufo").credits == expected
    assert document.state.is_under_ofl == bool(keep_draft)


def test_load_snapshot_restores_state_and_drafts_without_redraft(document, drafter, tmp_path):
    widen_glyph(document, "n")
    document.select_character("R")
    document.toggle_lock()
    document.add_training_fonts([TRAINING_FONT], [tmp_path / "mine.otf"])
    state = replace(
        document.state,
        guidelines=(Guideline(0, 0.125),),
        style=Style(weight=0.25, blend=(("Mine", 0.0),)),
        drawing_canvases=(DrawingCanvas(400, 300, np.float64(210)),),
    )
    document.commit_state("Settings", state)
    document.set_sample_text("Hamburg")
    document.runner.finish_tasks()
    serialized = serialize_through_json(document, tmp_path)
    drafter.draft_count = 0

    restored = FontDocument(ManualRunner())
    restored.reset_to(restored.load_snapshot(serialized, tmp_path, ignore_progress))
    restored.runner.finish_tasks()
    assert drafter.draft_count == 0
    assert (restored.character, restored.sample_text) == ("R", "Hamburg")
    assert restored.state.locked_glyphs["R"].is_from_bundled
    assert serialize_through_json(restored, tmp_path).state == serialized.state
    for character, expected in document.glyphs.items():
        np.testing.assert_equal(restored.glyphs[character].contours, expected.contours)


@pytest.mark.parametrize(
    "invalid_values",
    [
        {"family": 3},
        {"method": "unknown"},
        {"character": "語"},
        {"character": "AB"},
        {"guides": [[2, 0.5]]},
        {"guides": [[0]]},
        {"inputs": ["a\0b"]},
        {"own": {"H": {"contours": [0, 999], "advance": 0.5}}},
        {"own": {"": {"contours": [0, 1], "advance": 0.5}}},
        {"locked": {"H": {"contours": [0, 1], "advance": 0.5}}},
        {"drafts": []},
        {"style": {"weight": 1e9}},
        {"style": {"coefficients": [0.0]}},
        {"training": {"Mine": []}},
        {"canvases": [[400, 300, 0]]},
    ],
    ids=str,
)
def test_load_snapshot_rejects_invalid_value(document, tmp_path, invalid_values):
    serialized = serialize_through_json(document, tmp_path)
    with pytest.raises(SchemaError):
        document.load_snapshot(
            replace(serialized, state=serialized.state | invalid_values), tmp_path, ignore_progress
        )


@pytest.mark.parametrize(
    "original",
    [np.zeros(4), np.zeros(4, np.uint16), np.frombuffer(b"OTTO?", np.uint8), np.frombuffer(b"PK?", np.uint8)],
)
def test_load_snapshot_rejects_original_that_is_not_a_font(document, tmp_path, original):
    serialized = serialize_through_json(document, tmp_path)
    serialized.arrays["original"] = original
    with pytest.raises(SchemaError, match="original"):
        document.load_snapshot(serialized, tmp_path, ignore_progress)
