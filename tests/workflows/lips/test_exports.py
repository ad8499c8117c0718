import json
from dataclasses import replace
from pathlib import Path

import pytest

from bilinear_studio import Calibration, InputError, Interval, Tier, shipped_lip_model
from bilinear_studio.io.lips.records import ClipLabels
from bilinear_studio.workflows.lips.exports import LipOutput, TrackedClip, export_clips, write_talker_grid
from tests.clips import generate_numbered_frames, write_clip
from tests.io.lips.samples import create_track_with_gap, read_rows


@pytest.fixture
def clips(tmp_path):
    return [
        TrackedClip(
            video=write_clip(tmp_path / f"{talker}.mp4", generate_numbered_frames(5)),
            track=create_track_with_gap(),
            model=shipped_lip_model(),
            method="default",
            labels=ClipLabels(talker, "day1", "take"),
            tiers=[Tier("words", (Interval(0, 1, "bin"),)), Tier("phones", (Interval(0, 0.05, "b"),))],
        )
        for talker in ("ann", "bo")
    ]


@pytest.mark.parametrize(
    ("output", "expected_names"),
    [
        (LipOutput("frames"), "ann.csv ann.json"),
        (LipOutput("resampled", rate=50, filtered=False), "ann-50Hz-unfiltered.csv ann-50Hz-unfiltered.json"),
        (LipOutput("overlay", filtered=False), "ann-overlay.mp4"),
    ],
)
def test_export_clips_writes_files_of_each_clip_into_directory(tmp_path, clips, output, expected_names):
    export_clips(tmp_path / "out", clips, output)
    expected = {*expected_names.split(), *expected_names.replace("ann", "bo").split()}
    assert {path.name for path in (tmp_path / "out").iterdir()} == expected


def test_export_clips_writes_single_clip_to_path_with_its_settings(tmp_path, clips):
    clip = replace(clips[0], calibration=Calibration(0, (0, 0), (0, 10), 20), face=2)
    export_clips(path := tmp_path / "a.csv", [clip], LipOutput("resampled", rate=50, filtered=False))
    rows = read_rows(path)
    assert [float(row["time"]) for row in rows] == pytest.approx([index / 50 for index in range(9)])
    assert (rows[0]["width_mm"], rows[0]["talker"], rows[0]["session"]) == ("80.00", "ann", "day1")
    record = json.loads(path.with_suffix(".json").read_text())
    assert (record["rate_hz"], record["filter"], record["method"], record["face"]) == (50, None, "default", 2)


def test_export_clips_joins_intervals_in_one_table(tmp_path, clips):
    export_clips(path := tmp_path / "study.csv", clips, LipOutput("intervals"))
    labels = [(row["talker"], row["label"]) for row in read_rows(path)]
    assert labels == [("ann", "bin"), ("ann", "b"), ("bo", "bin"), ("bo", "b")]


def test_write_talker_grid_uses_only_named_tier(tmp_path, clips):
    write_talker_grid(path := tmp_path / "grid.csv", clips, "phones")
    assert [(row["talker"], row["label"]) for row in read_rows(path)] == [("ann", "b"), ("bo", "b")]


def test_joined_tables_reject_different_methods(tmp_path, clips):
    clips[1] = replace(clips[1], method="snake", video=Path("bo/take.mp4"))
    with pytest.raises(InputError, match=r"different methods .*ann\.mp4.*bo/take\.mp4"):
        export_clips(tmp_path / "study.csv", clips, LipOutput("intervals"))
    with pytest.raises(InputError, match="different methods"):
        write_talker_grid(tmp_path / "grid.csv", clips, "words")
    assert not list(tmp_path.glob("*.csv"))
