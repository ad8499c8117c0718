"""The files in tests/samples are in format 1, and must keep opening without loss. Never regenerate them."""

import random
import shutil

import numpy as np
import pytest

from bilinear_studio import load_model
from bilinear_studio.io.lips.model import load_lip_model
from tests.trials.damage import SAMPLES, open_damaged


def test_load_model_reads_format_1():
    model = load_model(SAMPLES / "model.npz")
    assert [factor.labels for factor in model.layout.factors] == [
        ("Ada", "Bo", "Cy"),
        ("front", "left", "right"),
    ]
    assert (model.ranks, model.layout.picture_shape) == ((2, 2), (16, 12))
    assert model.reconstruct()[2, 1, :3] == pytest.approx([128.942, 127.022, 124.073], abs=0.01)


def test_load_lip_model_reads_format_1():
    lip_model = load_lip_model(SAMPLES / "lip-model.npz")
    assert lip_model.surface.axes.shape == (2, 8, 80) and lip_model.seam
    assert lip_model.judge(np.ones((1, 1360))).item() == 0.25


def test_opening_damaged_project_succeeds_or_keeps_open_work(small_window, wait_until_idle, tmp_path):
    shutil.copytree(SAMPLES / "data", tmp_path / "data")
    rng = random.Random(0)
    results = [open_damaged(small_window, tmp_path, "explore", rng)[1] for _ in range(8)]
    assert set(results) <= {"opened", "refused"} and "refused" in results
