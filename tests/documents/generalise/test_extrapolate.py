import pytest

from bilinear_studio.bilinear.extrapolate.extrapolator import EXTRAPOLATION_METHODS
from bilinear_studio.documents.generalise.extrapolate import ExtrapolateDocument
from bilinear_studio.io.schema import SchemaError


@pytest.fixture
def serialized(read_sample_page):
    return read_sample_page("extrapolate")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [({}, "default"), ({"paper": True}, "paper"), ({"paper": True, "method": "combination"}, "combination")],
)
def test_load_snapshot_reads_paper_flag_only_without_method(load_document, serialized, keys, expected):
    serialized.state.update(keys)
    assert load_document(ExtrapolateDocument, serialized).state.method == expected


@pytest.mark.parametrize("method", EXTRAPOLATION_METHODS.names)
def test_serialize_state_stores_method_and_paper_flag(
    load_document, serialized, data_directory, tmp_path, method
):
    document = load_document(ExtrapolateDocument, serialized)
    document.set_method(method)
    saved = document.serialize_state(tmp_path)
    assert (saved.state["method"], saved.state["paper"]) == (method, method == "paper")
    assert load_document(ExtrapolateDocument, saved).result_state.method == method


def test_document_without_its_grid_keeps_hidden_cells(load_document, serialized, tmp_path):
    document = load_document(ExtrapolateDocument, serialized)
    assert not document.has_data and not document.runner.is_busy
    assert list(map(list, document.serialize_state(tmp_path).state["hidden"])) == serialized.state["hidden"]
    assert document.list_user_work(document.state) == ["work on missing files"]


def test_unmatched_cell_is_kept_with_new_settings_until_cells_change(
    load_document, serialized, data_directory, tmp_path
):
    serialized.state["hidden"] = [["Ada", "left"], ["Nobody", "left"]]
    document = load_document(ExtrapolateDocument, serialized)
    assert document.state.hidden_cells == {(0, 1)}
    document.preview_weight(0.25)
    document.commit_weight()
    stored = document.serialize_state(tmp_path).state
    assert (len(stored["hidden"]), stored["weight"]) == (2, 0.25)
    document.toggle_cells(1, 1)
    assert document.state.hidden_labels == (("Ada", "left"), ("Bo", "left"))


def test_cancel_returns_to_cells_of_result(load_document, serialized, data_directory):
    document = load_document(ExtrapolateDocument, serialized)
    state = document.state
    document.show_all_cells()
    document.runner.cancel()
    assert document.state is state and document.is_current


@pytest.mark.parametrize(
    "keys",
    [
        {"weight": 0},
        {"weight": "1"},
        {"hidden": [[0, 1]]},
        {"hidden": None},
        {"paper": None},
        {"method": "unknown"},
        {"demo": "unknown"},
        {"source": None},
    ],
    ids=str,
)
def test_load_snapshot_rejects_malformed_key(load_document, serialized, keys):
    serialized.state.update(keys)
    with pytest.raises(SchemaError):
        load_document(ExtrapolateDocument, serialized)
