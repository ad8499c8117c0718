import numpy as np
import pytest

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.fonts.compare import ComparedFont, CompareDocument, CompareState, CompareTabs
from bilinear_studio.glyphs.typeface import Typeface
from bilinear_studio.io.fonts.library import demo_typeface
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import SchemaError
from tests.runners import ManualRunner


@pytest.fixture
def document():
    """A hidden document with three letters of the demo font, of which B is held out."""
    typeface = Typeface("Few", {character: demo_typeface().glyphs[character] for character in "BPR"})
    document = CompareDocument(ManualRunner())
    state = CompareState.from_font(ComparedFont(typeface, "Few"), use_paper_training_set=True)
    document.reset_to(Snapshot(state))
    return document


def test_comparison_starts_only_when_visible(document):
    document.set_observed_characters("P")
    assert (document.runner.started_count, document.is_stale) == (0, False)
    document.set_visible(True)
    assert document.runner.started_count == 1
    assert (list(document.result.truth.letters), document.result.models) == (["B", "R"], {})


def test_rows_stream_one_model_at_a_time_and_only_last_result_is_current(document):
    updates = []
    document.result_changed.connect(
        lambda: updates.append((len(document.result.models), document.is_current))
    )
    document.set_visible(True)
    document.runner.finish_tasks()
    assert updates == [*((model_count, False) for model_count in range(6)), (5, True)]


def test_cancelling_keeps_letters_and_resumes_only_on_request(document):
    document.set_visible(True)
    document.set_observed_characters("P")
    document.runner.cancel()
    document.set_visible(False)
    document.set_visible(True)
    assert (document.state.observed_characters, document.is_stale) == ("P", True)
    document.set_observed_characters("P")
    assert (document.runner.is_busy, document.is_stale, document.history.step_count) == (True, False, 1)


def test_observing_every_letter_stops_running_comparison(document):
    document.set_visible(True)
    document.set_observed_characters("BPR")
    assert (document.runner.is_busy, document.is_stale) == (False, False)
    assert document.result.truth.letters == {}


def test_list_user_work_names_only_changed_letters(document):
    assert document.list_user_work(document.state) == []
    document.set_observed_characters("P")
    assert document.list_user_work(document.state) == ["choice of letters"]


def test_load_snapshot_restores_font_choices_and_tabs(document, tmp_path):
    document.set_observed_characters("BR")
    document.tabs = CompareTabs(1, 2)
    restored = CompareDocument(ManualRunner())
    restored.reset_to(restored.load_snapshot(document.serialize_state(tmp_path), tmp_path, ignore_progress))
    state = restored.state
    assert (state.observed_characters, state.use_paper_training_set, restored.tabs) == ("BR", True, (1, 2))
    expected_contour = demo_typeface().glyphs["R"].contours[1]
    np.testing.assert_array_equal(state.font.typeface.glyphs["R"].contours[1], expected_contour)


@pytest.mark.parametrize(
    ("fields", "arrays", "expected_text"),
    [
        ({"views": [2, 0]}, {}, "views"),
        ({"views": [0, 3]}, {}, "views"),
        ({"seen": 5}, {}, "seen"),
        ({"glyphs": {"B": {"contours": [0, 1], "advance": 0.5}}}, {}, "two or more"),
        ({"glyphs": {letter: {"contours": [0, 0], "advance": 0.5} for letter in "BP"}}, {}, "contour"),
        ({}, {"segments": np.zeros((5, 3, 2))}, "segments"),
    ],
)
def test_load_snapshot_rejects_malformed_data(document, tmp_path, fields, arrays, expected_text):
    serialized = document.serialize_state(tmp_path)
    malformed = SerializedState(serialized.state | fields, serialized.arrays | arrays)
    with pytest.raises(SchemaError, match=expected_text):
        document.load_snapshot(malformed, tmp_path, ignore_progress)
