from dataclasses import replace

import numpy as np
import pytest

from bilinear_studio import InputError, load_lip_model, save_lip_model, shipped_lip_model
from bilinear_studio.io.resources import get_resource_path


def read_arrays(path):
    with np.load(path) as arrays:
        return dict(arrays)


@pytest.fixture(scope="module")
def shipped_arrays():
    return read_arrays(get_resource_path("lips/lip-model.npz"))


def test_save_lip_model_writes_arrays_of_released_format(tmp_path, shipped_arrays):
    save_lip_model(path := tmp_path / "model.npz", shipped_lip_model())
    arrays = read_arrays(path)
    assert arrays.keys() == {"program", *shipped_arrays}
    assert all(np.array_equal(arrays[name], expected) for name, expected in shipped_arrays.items())
    assert np.array_equal(load_lip_model(path).steps[1].hidden, shipped_lip_model().steps[1].hidden)


def test_load_lip_model_restores_optional_parts(tmp_path):
    model = shipped_lip_model()
    bends = np.full((len(model.surface.centres), 45, 80), 0.01)
    surface = replace(model.surface, bounds=None, bends=bends, scales=np.full(80, 2.0))
    save_lip_model(path := tmp_path / "model.npz", replace(model, surface=surface, seam=None))
    loaded = load_lip_model(path)
    assert loaded.seam is None and loaded.surface.bounds is None
    assert np.array_equal(loaded.surface.bends, bends)
    assert np.array_equal(loaded.surface.scales, surface.scales)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("lip_model_version", 99, "newer version .*format 99"),
        ("lip_model_version", 0, "damaged: lip_model_version must be 1"),
        ("lip_model_version", "1", "damaged.*lip_model_version"),
        ("step1_hidden", np.zeros((3, 3)), "damaged.*step1_hidden must have shape"),
        ("step2_output", np.zeros((128, 1)), "damaged.*step2_output must have shape"),
        ("judge_output_bias", [np.nan], "damaged.*judge_output_bias .*not finite"),
        ("seam_direct", None, "damaged.*seam_direct is missing"),
        ("surface_axes", np.zeros((0, 8, 80)), "damaged.*surface_axes is empty"),
        ("surface_radii", np.zeros(12), "damaged.*must be positive"),
        ("surface_bends", np.zeros((12, 2, 80)), "damaged.*surface_bends"),
    ],
)
def test_load_lip_model_names_invalid_array(tmp_path, shipped_arrays, name, value, cause):
    arrays = shipped_arrays | {name: value}
    if value is None:
        del arrays[name]
    np.savez(path := tmp_path / "model.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        load_lip_model(path)


def test_load_lip_model_does_not_report_programming_error_as_damage(monkeypatch):
    monkeypatch.setattr("bilinear_studio.io.lips.model.Surface", None)
    with pytest.raises(TypeError):
        load_lip_model(get_resource_path("lips/lip-model.npz"))
