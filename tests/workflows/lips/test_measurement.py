import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest

from bilinear_studio import (
    Calibration,
    Interval,
    Tier,
    read_grid,
    shipped_lip_model,
    write_intervals,
    write_lip_grid,
    write_track,
)
from tests.io.lips.samples import (
    TRACK,
    create_track_with_gap,
    read_rows,
)


@pytest.fixture
def track():
    return create_track_with_gap()


def test_write_track_marks_resampled_rows_and_leaves_gaps_empty(tmp_path, track):
    calibration = Calibration(0, (0, 0), (0, 10), 20)
    write_track(
        path := tmp_path / "a.csv", track, "a.mp4", shipped_lip_model(), calibration, filtered=False, rate=100
    )
    rows = read_rows(path)
    between = ["interpolated"] * 3
    sources = ["tracked", *between, "keyframe", *["none"] * 7, "tracked", *between, "tracked"]
    assert [row["source"] for row in rows] == sources
    assert [row["x0"] == row["width_mm"] == "" for row in rows] == [source == "none" for source in sources]
    assert (rows[2]["frame"], rows[2]["time"], rows[2]["outer_height_mm"]) == ("", "0.020000", "32.00")
    assert float(rows[14]["y10"]) == pytest.approx(16, abs=0.01)
    record = json.loads(path.with_suffix(".json").read_text())
    assert (record["filter"], record["rate_hz"], record["calibration"]["length_mm"]) == (None, 100, 20)


@pytest.mark.variant
def test_write_intervals_escapes_formula_label_and_counts_frames(tmp_path, track):
    tiers = [Tier("words", (Interval(0, 1, "=a"),))]
    write_intervals(path := tmp_path / "a.csv", track, tiers, "a.mp4", shipped_lip_model())
    (row,) = read_rows(path)
    assert (row["label"], row["frames"], row["valid_frames"], row["closed_frames"]) == ("'=a", "5", "4", "")


def test_write_lip_grid_writes_normalized_shapes_as_grid(tmp_path, track):
    tier = Tier("vowels", (Interval(0, 0.03, "i"), Interval(0.03, 0.1, "a")))
    nearer = replace(track, contours=2 * track.contours)
    source = write_lip_grid(path := tmp_path / "grid.csv", [("s1", track, tier), ("s2", nearer, tier)])
    assert [float(row["y30"]) for row in read_rows(path)] == pytest.approx([0.15, 0.25] * 2)
    assert read_grid(source).grid.values.shape == (2, 2, 80)


@pytest.fixture
def lip_file(tmp_path):
    write_track(tmp_path / "a.b.csv", TRACK, Path("a.b.mp4"), shipped_lip_model())
    return tmp_path / "a.b.csv"


def test_write_track_writes_row_per_frame_and_record(lip_file):
    first, lost, last = csv.DictReader(lip_file.read_text().splitlines())
    assert list(first.values())[:6] == ["0", "0.000000", "tracked", "0.900", "120.00", "30.00"]
    assert (first["x0"], last["time"]) == ("70.00", "0.500000")
    assert list(lost.values())[2:] == ["none", "0.000"] + [""] * (len(lost) - 7) + list(first.values())[-3:]
    record = json.loads(lip_file.with_suffix(".json").read_text())
    assert (record["model"], record["pixel_aspect"]) == (shipped_lip_model().name, 2)
