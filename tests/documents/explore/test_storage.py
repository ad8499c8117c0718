import json
import shutil

import numpy as np
import pytest

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.explore import storage
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import SchemaError

POSITION = [[1, 0, 0, 0, 0], [1, 0, 0, 0]]


@pytest.fixture
def serialize_document(document, tmp_path):
    def serialize_as_json():
        serialized = document.serialize_state(tmp_path)
        return SerializedState(json.loads(json.dumps(serialized.state)), dict(serialized.arrays))

    return serialize_as_json


@pytest.fixture
def restore_document(document, tmp_path):
    return lambda serialized: document.reset_to(document.load_snapshot(serialized, tmp_path, ignore_progress))


def test_load_snapshot_inverts_serialize_state(document, fit_runner, serialize_document, restore_document):
    document.set_rank(0, 2)
    document.set_style_factor(0)
    fit_runner.finish_tasks()
    document.move_to_random()
    document.add_bookmark()
    document.toggle_pin(1)
    serialized = serialize_document()
    restore_document(serialized)
    assert serialize_document().state == serialized.state
    assert set(serialized.state) == {
        *("source", "model", "ranks", "style", "position", "ends", "surface", "pins", "bookmarks")
    }
    assert (serialized.state["ranks"][0], serialized.state["style"]) == (2, 0)


def test_load_snapshot_uses_stored_model_without_refitting(
    document, fit_runner, serialize_document, restore_document
):
    serialized = serialize_document()
    serialized.arrays["basis"] = np.full_like(document.model.basis, 7)
    restore_document(serialized)
    assert document.dataset.fitter and (document.model.basis == 7).all()
    assert fit_runner.started_count == 0


def test_load_snapshot_takes_settings_from_model_when_saved_during_refit(
    document, serialize_document, restore_document
):
    ranks = document.model.ranks
    document.set_rank(0, 1)
    restore_document(serialize_document())
    assert document.state.settings.ranks == ranks


def test_relink_restores_observations_and_keeps_model(document, source, serialize_document, restore_document):
    document.add_bookmark()
    serialized = serialize_document()
    moved_path = shutil.move(source.path, source.path.with_name("moved"))
    restore_document(serialized)
    model = document.model
    assert document.dataset.error_message and document.get_observation((0, 0)) is None
    document.open_snapshot(
        "relinking", document.create_relink_task({source.path: moved_path})(ignore_progress)
    )
    assert document.model is model and document.get_observation((0, 0)) is not None
    assert (document.dataset.path, len(document.state.bookmarks)) == (moved_path, 1)


def test_relink_rejects_grid_with_other_labels(document, source):
    shutil.rmtree(source.path / "p0")
    with pytest.raises(InputError, match="labels and sizes"):
        document.create_relink_task({source.path: source.path})(ignore_progress)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("ranks", [2]),
        ("ranks", [0, 2]),
        ("ranks", [2, 5]),
        ("ranks", "2"),
        ("style", 2),
        ("style", -1),
        ("surface", 2),
        ("pins", [-1]),
        ("ends", [[0, 0]]),
        ("ends", [[0, 0], [0, 4]]),
        ("ends", [[0, 0], [0]]),
        ("position", [[1], [2]]),
        ("position", POSITION[:1]),
        ("position", [POSITION[0], [float("nan"), 0, 0, 0]]),
        ("position", [POSITION[0], [1e200, 0, 0, 0]]),
        ("bookmarks", [{"name": "a", "position": POSITION[:1]}]),
        ("bookmarks", [{"position": POSITION}]),
        ("model", None),
        ("demo", "unknown"),
        ("demo", "turntable"),
    ],
)
def test_load_snapshot_raises_schema_error_before_computing_when_value_is_invalid(
    serialize_document, restore_document, monkeypatch, key, value
):
    serialized = serialize_document()
    serialized.state[key] = value
    monkeypatch.delattr(storage, "Fitter")
    monkeypatch.delattr(storage, "read_grid_of_model")
    with pytest.raises(SchemaError):
        restore_document(serialized)
