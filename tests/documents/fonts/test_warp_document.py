import numpy as np
import pytest

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.fonts.warp import (
    INK_SIZE,
    ShapeSource,
    WarpDocument,
    create_demo_snapshot,
    read_shape_source,
)
from bilinear_studio.glyphs.shape_blending import render_primitive
from bilinear_studio.io.fonts.library import demo_typeface
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import SchemaError
from tests.runners import ManualRunner


@pytest.fixture
def document():
    document = WarpDocument(ManualRunner())
    document.reset_to(create_demo_snapshot())
    return document


def open_user_letter(document, slot):
    shape = ShapeSource("mine.otf", demo_typeface()).render_shape("H")
    document.open_snapshot("Open mine.otf", document.create_snapshot_with({slot: shape}))


def test_dragging_blend_is_one_undo_step_without_new_task(document):
    for blend_fraction in (0.6, 0.7, 0.8):
        document.preview_blend(blend_fraction)
    document.commit_blend()
    assert (document.state.blend_fraction, document.history.step_count) == (0.8, 1)
    assert document.runner.started_count == 1


def test_opening_shape_keeps_other_slot_and_blend_and_can_be_undone(document):
    document.preview_blend(0.25)
    document.commit_blend()
    previous_state = document.state
    open_user_letter(document, slot=0)
    assert (document.state.shapes[1], document.state.blend_fraction) == (previous_state.shapes[1], 0.25)
    assert document.state.library.sources[0].name == "mine.otf"
    assert document.list_work_in_slots(document.state, [0]) == ["choice of shape"]
    assert document.list_work_in_slots(document.state, [1]) == []
    document.history.undo()
    assert document.state == previous_state


def test_letter_of_user_font_is_stored_unchanged_after_reopening(document, tmp_path):
    open_user_letter(document, slot=0)
    original = document.serialize_state(tmp_path)
    document.reset_to(document.load_snapshot(original, tmp_path, ignore_progress))
    resaved = document.serialize_state(tmp_path)
    assert resaved.state["shapes"][0] == {"source": "mine.otf", "letter": "H", "title": "H of mine.otf"}
    assert resaved.state == original.state
    np.testing.assert_array_equal(resaved.arrays["inks"], original.arrays["inks"], strict=True)


@pytest.mark.parametrize(
    ("fields", "arrays", "expected_text"),
    [
        ({"share": 1.5}, {}, "share"),
        ({"shapes": []}, {}, "shapes"),
        ({"shapes": [{"source": "Disc"}] * 2}, {}, "letter"),
        ({}, {"inks": np.zeros((2, 8, 8))}, "inks"),
        ({}, {"inks": np.full((2, INK_SIZE, INK_SIZE), 2.0)}, "inks"),
    ],
)
def test_load_snapshot_rejects_malformed_data(document, tmp_path, fields, arrays, expected_text):
    serialized = document.serialize_state(tmp_path)
    malformed = SerializedState(serialized.state | fields, serialized.arrays | arrays)
    with pytest.raises(SchemaError, match=expected_text):
        document.load_snapshot(malformed, tmp_path, ignore_progress)


def test_read_shape_source_scales_svg_to_fill_image(tmp_path):
    path = tmp_path / "dot.svg"
    path.write_text('<svg viewBox="0 0 24 24"><circle cx="8" cy="9" r="5"/></svg>')
    assert np.abs(read_shape_source(path).content - render_primitive("Disc", INK_SIZE)).mean() < 0.005
