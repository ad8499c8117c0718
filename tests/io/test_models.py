import json
from dataclasses import replace

import numpy as np
import pytest

from bilinear_studio import Factor, Fitter, Grid, InputError, Layout, load_model, save_model
from bilinear_studio.io import models
from bilinear_studio.io.schema import SchemaError


@pytest.fixture
def model():
    layout = Layout((Factor("顔", ("Müller", "=b")), Factor("light", ("l", "m", "r"))), (2, 4))
    values = np.random.default_rng(0).random((2, 3, 8), np.float32)
    return Fitter(Grid(layout, values, np.array([[1, 2, 1], [1, 1, 3]]))).fit((2, 2), style=0)


def test_load_model_returns_saved_model(model, tmp_path):
    save_model(tmp_path / "Müller [1].NPZ", model)
    loaded = load_model(tmp_path / "Müller [1].NPZ")
    assert (loaded.layout, loaded.style, loaded.explained) == (model.layout, 0, model.explained)
    assert np.array_equal(loaded.reconstruct(), model.reconstruct())
    assert np.array_equal(loaded.counts, model.counts)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "newer version"),
        ({"format": "other"}, "not a fitted model"),
        ({"picture_shape": [3, 3]}, "damaged.*picture_shape"),
        ({"factors": 3}, "damaged.*factors"),
        ({"style": 1}, "damaged.*style"),
        ({"style": 7}, "damaged.*style"),
        ({"basis": np.full((2, 2, 8), np.nan)}, "damaged.*basis"),
        ({"vectors_1": np.ones((3, 3))}, "damaged.*vectors_1"),
        ({"counts": np.array([print], object)}, "damaged.*counts"),
        ({"counts": np.zeros((2, 3), int)}, "damaged.*counts"),
        ({"basis": np.ones(())}, "damaged.*basis"),
        ({"spectrum_0": np.ones(3)}, "damaged.*spectrum_0"),
        ({"picture_shape": [8]}, "damaged.*picture_shape"),
        ({"features": ["a"]}, "damaged.*features"),
        ({"explained": float("nan")}, "damaged.*explained"),
        ({"source": "a\0b"}, "damaged.*invalid character"),
    ],
)
def test_load_model_names_invalid_key_or_array(model, tmp_path, change, cause):
    description, arrays = models.serialize_model(model)
    (arrays if change.keys() <= arrays.keys() else description).update(change)
    np.savez(tmp_path / "bad.npz", description=json.dumps(description), **arrays)
    with pytest.raises(InputError, match=rf"bad\.npz.*{cause}"):
        load_model(tmp_path / "bad.npz")


def test_load_model_rejects_truncated_foreign_and_oversized_files(model, tmp_path, monkeypatch):
    save_model(tmp_path / "complete.npz", model)
    (tmp_path / "truncated.npz").write_bytes((tmp_path / "complete.npz").read_bytes()[:900])
    np.savez(tmp_path / "grid.npz", values=np.ones((2, 2, 2)))
    for name in ("truncated.npz", "grid.npz"):
        with pytest.raises(InputError, match=f"{name} is not a fitted model"):
            load_model(tmp_path / name)
    monkeypatch.setattr(models, "MAX_MODEL_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        load_model(tmp_path / "complete.npz")


def test_serialize_model_writes_documented_keys(model):
    description, arrays = models.serialize_model(model)
    assert json.loads(json.dumps(description)) == {
        "format": "bilinear-studio model",
        "version": 1,
        "factors": [{"name": "顔", "labels": ["Müller", "=b"]}, {"name": "light", "labels": ["l", "m", "r"]}],
        "picture_shape": [2, 4],
        "features": [],
        "style": 0,
        "explained": model.explained,
    }
    assert set(arrays) == {"basis", "counts", "vectors_0", "vectors_1", "spectrum_0", "spectrum_1"}


def test_save_model_accepts_numpy_scalars_and_undecodable_labels(model, tmp_path):
    factors = (Factor("a", tuple(np.array(["x", "\udcfc"]))), Factor("b", tuple(np.arange(3))))
    layout = Layout(factors, tuple(np.array([2, 4])))
    save_model(tmp_path / "a.npz", replace(model, layout=layout, explained=np.float32(0.5)))
    loaded = load_model(tmp_path / "a.npz")
    assert loaded.layout == Layout((Factor("a", ("x", "\udcfc")), Factor("b", ("0", "1", "2"))), (2, 4))
    assert loaded.explained == 0.5


def test_deserialize_model_reads_numeric_labels_of_released_files(model):
    description, arrays = models.serialize_model(model)
    description["factors"][1]["labels"] = [0, 10, 22.5]
    assert models.deserialize_model(description, arrays).layout.factors[1].labels == ("0", "10", "22.5")


def test_deserialize_model_raises_schema_error_for_each_missing_key_or_array(model):
    description, arrays = models.serialize_model(model)
    for mapping in description, arrays:
        for key in list(mapping):
            value = mapping.pop(key)
            with pytest.raises(SchemaError, match=key):
                models.deserialize_model(description, arrays)
            mapping[key] = value
