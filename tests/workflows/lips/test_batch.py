from pathlib import Path

import pytest

from bilinear_studio import Calibration, InputError
from bilinear_studio.core.progress import OperationCancelledError
from bilinear_studio.workflows.lips import batch
from bilinear_studio.workflows.lips.recipe import Recipe
from tests.clips import write_clip
from tests.talker import load_talking_frames


@pytest.fixture
def clips(tmp_path):
    return [write_clip(tmp_path / f"{name}.mp4", load_talking_frames()[:4]) for name in "ab"]


def list_skipped(clips, **settings):
    return [
        outcome.skipped for outcome in batch.track_queue(clips, clips[0].parent / "out", Recipe(**settings))
    ]


def test_track_queue_tracks_only_unfinished_or_changed_videos(clips, tmp_path):
    def cancel_after_first_table(fraction):
        if (tmp_path / "out/a.csv").exists():
            raise OperationCancelledError

    with pytest.raises(OperationCancelledError):
        list(batch.track_queue(clips, tmp_path / "out", progress=cancel_after_first_table))
    assert list_skipped(clips) == [True, False]
    write_clip(clips[0], load_talking_frames()[:3])
    assert list_skipped(clips, overwrite=True) == [False, True]
    assert list_skipped(clips, filtered=False) == [False, False]


def test_track_queue_reports_results_and_failures_from_workers(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "_MIN_PARALLEL_BYTES", 0)
    good, missing = sorted(batch.track_queue([clips[0], tmp_path / "gone.mp4"], tmp_path / "out"))
    assert (good.seen, good.error) == (4, "")
    assert "gone.mp4" in missing.error


CALIBRATION = Calibration(0, (0, 0), (100, 0), 150)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (Recipe(calibration=CALIBRATION), r"but 2 are given.*\(calibrated_on\)"),
        (Recipe(calibrated_on=Path("ruler.mp4")), r"\(calibration\) is given for ruler\.mp4"),
        (Recipe(face=1, corners=(0, 0, 9, 0)), "face and corners each select"),
        (Recipe(rate=0.5), r"rate must be from 1 .*not 0\.5"),
    ],
)
def test_track_queue_names_invalid_parameter_and_no_flag(tmp_path, recipe, message):
    with pytest.raises(InputError, match=message) as error:
        list(batch.track_queue([tmp_path / "a.mp4", tmp_path / "b.mp4"], tmp_path / "out", recipe))
    assert "--" not in str(error.value)
