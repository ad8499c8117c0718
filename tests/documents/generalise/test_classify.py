from dataclasses import replace

import numpy as np
import pytest

from bilinear_studio.core.errors import InputError
from bilinear_studio.documents.generalise.classify import ClassifyDocument
from bilinear_studio.io.schema import SchemaError


@pytest.fixture
def serialized(read_sample_page):
    return read_sample_page("classify")


@pytest.fixture
def document(load_document, serialized, data_directory):
    return load_document(ClassifyDocument, serialized)


def test_undo_reuses_earlier_result(document):
    result = document.result
    document.set_method("nearest")
    document.runner.finish_tasks()
    document.history.undo()
    document.runner.finish_tasks()
    assert document.result is result


def test_options_are_stored_only_once_they_have_a_result(document, tmp_path):
    document.set_options("rank", replace(document.state.options, rank=1))
    assert document.serialize_state(tmp_path).state["choices"]["rank"] == 2
    edits = []
    document.edited.connect(lambda: edits.append(document.serialize_state(tmp_path).state["choices"]["rank"]))
    document.runner.finish_tasks()
    assert edits == [1]


def test_toggle_style_rejects_emptying_test_set(document):
    split = document.evaluation.split
    *other_styles, last_style = (split.styles.labels[row] for row in split.test_rows)
    for style in other_styles:
        document.toggle_style(style)
    with pytest.raises(InputError, match="at least one row"):
        document.toggle_style(last_style)


def test_changed_file_is_listed_as_unusable(load_document, serialized, data_directory):
    serialized.arrays["test-features"] = serialized.arrays["test-features"] + 1
    document = load_document(ClassifyDocument, serialized)
    assert [path.name for path in document.list_unusable_paths()] == ["train.csv", "test.csv"]
    assert np.array_equal(document.evaluation.test.features, serialized.arrays["test-features"])


@pytest.mark.parametrize(
    "choices",
    [
        {"method": "unknown"},
        {"rank": 0},
        {"rank": 99},
        {"variance": -1},
        {"iterations": "forever"},
        {"styles": 10**10},
        {"scale": "yes"},
        {"held_out": ["nobody"]},
    ],
    ids=str,
)
def test_load_snapshot_rejects_malformed_choice(load_document, serialized, choices):
    serialized.state["choices"].update(choices)
    with pytest.raises(SchemaError):
        load_document(ClassifyDocument, serialized)


@pytest.mark.parametrize(
    "keys",
    [
        {"choices": []},
        {"test": None},
        {"layout": [None, ["f1"], "speaker", "vowel"]},
        {"layout": [[3, 3], [], "speaker", "vowel"]},
        {"layout": [None]},
    ],
    ids=str,
)
def test_load_snapshot_rejects_malformed_key(load_document, serialized, keys):
    serialized.state.update(keys)
    with pytest.raises(SchemaError):
        load_document(ClassifyDocument, serialized)


@pytest.mark.parametrize("name", ["train-features", "train-styles", "test-features", "test-contents"])
def test_load_snapshot_rejects_truncated_array(load_document, serialized, name):
    serialized.arrays[name] = serialized.arrays[name][..., :1]
    with pytest.raises(SchemaError):
        load_document(ClassifyDocument, serialized)
