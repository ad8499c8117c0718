import numpy as np
import pytest

from bilinear_studio.bilinear.translate.translator import TRANSLATION_METHODS
from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.generalise.translate import TranslateDocument
from bilinear_studio.io.schema import SchemaError


@pytest.fixture
def serialized(read_sample_page):
    return read_sample_page("translate")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, "default"),
        ({"paper": True}, "paper"),
        ({"relight": True}, "relight"),
        ({"paper": True, "method": "relight"}, "relight"),
    ],
)
def test_load_snapshot_reads_flags_only_without_method(load_document, serialized, keys, expected):
    serialized.state.update(keys)
    assert load_document(TranslateDocument, serialized).state.method == expected


@pytest.mark.parametrize("method", TRANSLATION_METHODS.names)
def test_serialize_state_stores_method_and_both_flags(load_document, serialized, tmp_path, method):
    document = load_document(TranslateDocument, serialized)
    document.set_method(method)
    stored = document.serialize_state(tmp_path).state
    assert stored["method"] == method
    assert (stored["paper"], stored["relight"]) == (method == "paper", method == "relight")


def test_document_without_its_grid_keeps_arrays(load_document, serialized, tmp_path):
    serialized.arrays["learnt"] = np.arange(3.0)
    document = load_document(TranslateDocument, serialized)
    assert not document.has_data
    np.testing.assert_equal(document.serialize_state(tmp_path).arrays, serialized.arrays)


def test_unmatched_cell_is_stored_until_another_is_chosen(
    load_document, serialized, data_directory, tmp_path
):
    serialized.state.update(cell=["Nobody", "left"], photo=None)
    document = load_document(TranslateDocument, serialized)
    assert tuple(document.serialize_state(tmp_path).state["cell"]) == ("Nobody", "left")
    document.set_input_cell((1, 2))
    assert tuple(document.serialize_state(tmp_path).state["cell"]) == ("Bo", "right")


def test_pending_photo_is_first_result_of_opened_grid(load_document, serialized, data_directory):
    document = load_document(TranslateDocument, serialized)
    path = document.pending_photo_path = data_directory / "faces/Bo/left.png"
    document.open_snapshot("Open", document.create_open_task(document.origin)(ignore_progress))
    assert (document.result_state.photo.path, document.state.method) == (path, "relight")
    assert (document.pending_photo_path, document.runner.started_count) == (None, 0)


@pytest.mark.parametrize("keys", [{"scale": 1e-6}, {"scale": 1e6}, {"shift": [1e6, -1e6]}], ids=str)
def test_load_snapshot_translates_extreme_placement(load_document, serialized, data_directory, keys):
    serialized.state.update(keys)
    assert np.isfinite(load_document(TranslateDocument, serialized).result.translation.picture).all()


@pytest.mark.parametrize(
    "keys",
    [{"scale": 0}, {"shift": [0]}, {"shift": [1e300, 0]}, {"cell": ["Ada"]}, {"photo": 1}, {"method": ""}],
    ids=str,
)
def test_load_snapshot_rejects_malformed_key(load_document, serialized, keys):
    serialized.state.update(keys)
    with pytest.raises(SchemaError):
        load_document(TranslateDocument, serialized)


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("photo", np.zeros(4)),
        ("photo", np.zeros((0, 4))),
        ("photo", np.zeros((4, 4, 2))),
        ("photo", np.full((4, 4), np.nan)),
        ("learnt", np.array(["text"])),
    ],
)
def test_load_snapshot_rejects_malformed_array(load_document, serialized, name, array):
    serialized.arrays[name] = array
    with pytest.raises(SchemaError, match=name):
        load_document(TranslateDocument, serialized)
