import copy
import shutil
import zlib
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.clip_state import DEMO_PATH, ClipState, VideoSource
from bilinear_studio.documents.lips.loading import read_clip
from bilinear_studio.documents.lips.storage import load_study, serialize_study
from bilinear_studio.documents.lips.study import Study
from bilinear_studio.io.lips.model import shipped_lip_model
from bilinear_studio.io.projects import read_project
from bilinear_studio.io.schema import SchemaError
from bilinear_studio.io.video.identity import compute_video_id

RELEASED_DIRECTORY = Path(__file__).parents[2] / "samples" / "0.2.0"
CONTOUR = [[index, index % 2] for index in range(40)]


@pytest.fixture
def released():
    """Three clips of 8 tracked frames or so, as release 0.2.0 stored them."""
    return read_project(RELEASED_DIRECTORY / "work.bstudio").panes["lips"]


def load_released(serialized):
    return load_study(serialized, RELEASED_DIRECTORY, ignore_progress)


def serialize_clip(clip, directory):
    return serialize_study(Study.from_clips([clip]), clip, directory)


def test_load_study_finds_demo_wherever_project_is(tmp_path):
    clip = Clip(ClipState(VideoSource(DEMO_PATH, (64, 48), 1.0, "")), np.arange(3.0), shipped_lip_model())
    study = load_study(serialize_clip(clip, tmp_path), tmp_path / "a" / "b", ignore_progress)
    assert study.clips[0].source.path == DEMO_PATH


@pytest.mark.parametrize("is_complete", [False, True])
def test_load_study_never_credits_track_to_another_model(released, is_complete):
    released.state.update(model="older", complete=is_complete)
    clip = load_released(released).clips[0]
    assert clip.model.name == "older"
    assert clip.status.is_model_due == (not is_complete)


def test_load_study_migrates_legacy_fingerprint(study_directory):
    video = study_directory / "ann" / "1.mp4"
    serialized = serialize_clip(read_clip(video, ignore_progress), study_directory)
    serialized.state["fingerprint"] = f"{video.stat().st_size}-{zlib.crc32(video.read_bytes()):08x}"
    (clip,) = load_study(serialized, study_directory, ignore_progress).clips
    assert clip.source.fingerprint == compute_video_id(video)


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_load_study_migrates_absolute_queue_paths(study_directory, tmp_path, relocate):
    serialized = serialize_clip(read_clip(study_directory / "bo" / "1.mp4", ignore_progress), study_directory)
    del serialized.state["clips"]
    videos = {str(study_directory / name / "1.mp4"): name.title() for name in ("ann", "bo")}
    serialized.state["notes"]["queue"] = {"videos": videos}
    new_directory = tmp_path / "elsewhere"
    relocate(study_directory, new_directory)
    talkers = load_study(serialized, new_directory, ignore_progress).talkers
    assert [(clip.source.path, talker) for clip, talker in talkers.items()] == [
        (new_directory / "ann" / "1.mp4", "Ann"),
        (new_directory / "bo" / "1.mp4", "Bo"),
    ]


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (("guidance", "keyframes", "24"), CONTOUR, "keyframe at frame 24"),
        (("guidance", "keyframes", "-1"), CONTOUR, "keyframes"),
        (("guidance", "keyframes", "2"), CONTOUR[1:], "keyframes"),
        (("guidance", "starts", "0"), [[0, float("nan")], [1, 1]], "starts"),
        (("guidance", "method"), "magic", "got 'magic'"),
        (("size",), [0, 180], "size"),
        (("pixel_aspect",), 0, "pixel_aspect"),
        (("video",), "a\0.mp4", "video"),
        (("notes", "calibration", "length_mm"), -1, "calibration"),
        (("notes", "calibration", "frame"), -1, "frame"),
        (("notes", "tiers"), [["phones", [[0, "x", "a"]]]], "tiers"),
        (("clips", 1, "position"), None, "position"),
    ],
)
def test_load_study_rejects_invalid_value(released, keys, value, message):
    reduce(getitem, keys[:-1], released.state)[keys[-1]] = value
    with pytest.raises(SchemaError, match=message):
        load_released(released)


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("times", lambda array: array[::-1]),
        ("times", lambda array: array[1:]),
        ("contours", lambda array: array[:, 1:]),
        ("confidence", lambda array: array.astype(str)),
        ("keyframes", lambda array: array.astype(float)),
        ("clip0/head", lambda array: array[1:]),
        ("clip1/inner", lambda array: np.full_like(array, np.inf)),
    ],
)
def test_load_study_rejects_invalid_array(released, name, corrupt):
    released.arrays[name] = corrupt(released.arrays[name])
    with pytest.raises(SchemaError, match=name):
        load_released(released)


def iter_key_paths(value, prefix=()):
    """Yield the keys that lead to each JSON value. The first element of a list represents the others."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 1)):
            yield (*prefix, key)
            yield from iter_key_paths(value[key], (*prefix, key))


@pytest.mark.parametrize("value", [None, -1, 10**30, float("nan"), "", "x", [], [[]], {"x": 1}])
def test_load_study_raises_only_schema_error(released, value):
    released.state["clips"] = []
    released.state["notes"]["queue"]["videos"] = {released.state["video"]: "Zoë"}
    for keys in iter_key_paths(released.state):
        corrupted = copy.deepcopy(released)
        reduce(getitem, keys[:-1], corrupted.state)[keys[-1]] = value
        with suppress(SchemaError):
            load_released(corrupted)
