import csv
import json

import numpy as np
import pytest
from PIL import Image

from bilinear_studio import Track, shipped_lip_model, write_track
from bilinear_studio.io.lips.contours import COORDINATE_COLUMNS
from bilinear_studio.io.resources import get_resource_path
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.seeking import Seeker
from tests.clips import write_clip
from tests.talker import get_talking_contours, load_talking_frames

TEXTGRID = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n1\n<exists>\n1\n'
TEXTGRID += '"IntervalTier"\n"words"\n0\n1\n1\n0\n1\n"bin"\n'


@pytest.fixture
def clips(tmp_path):
    return [write_clip(tmp_path / f"{name}.mp4", load_talking_frames()[:4]) for name in "ab"]


def test_track_reports_keyframe_beyond_last_frame(run_cli, clips, tmp_path):
    row = [4, *get_talking_contours()[0].ravel()]
    (keyframes_path := tmp_path / "keys.csv").write_text(
        f"frame,{','.join(COORDINATE_COLUMNS)}\n{','.join(map(str, row))}\n"
    )
    run = run_cli("lips", "track", clips[0], "-o", tmp_path, "--keyframes", keyframes_path)
    assert run.returncode == 2
    assert f"keyframe at frame 4, but {clips[0]} ends at frame 3" in run.stderr
    assert not (tmp_path / "a.csv").exists()


def test_track_writes_every_requested_extra(run_cli, clips, tmp_path):
    clips[0].with_suffix(".TextGrid").write_text(TEXTGRID, encoding="utf-16")
    calibration = "--calibrate", 0, 10, 10, 110, 10, 150
    options = *calibration, "--unfiltered", "--rate", 100, "--intervals", "--overlay"
    assert run_cli("lips", "track", clips[0], "-o", tmp_path, *options).returncode == 0
    lines = {path.name: path.read_text().splitlines() for path in tmp_path.glob("*.csv")}
    assert {name: len(rows) - 1 for name, rows in lines.items()} == {
        "a.csv": 4,
        "a.100Hz.csv": 13,
        "a.intervals.csv": 1,
    }
    assert "width_mm" in lines["a.csv"][0]
    assert json.loads((tmp_path / "a.json").read_text())["filter"] is None
    assert (tmp_path / "a.overlay.mp4").exists()


def test_track_keeps_result_of_other_video_with_same_name(run_cli, clips, tmp_path):
    (tmp_path / "s2").mkdir()
    same_name_video = write_clip(tmp_path / "s2/a.mp4", load_talking_frames()[:2])
    run_cli("lips", "track", clips[0], "-o", tmp_path / "out")
    table = (tmp_path / "out/a.csv").read_bytes()
    assert "s2-a.csv" in run_cli("lips", "track", same_name_video, "-o", tmp_path / "out").stdout
    assert [row[:-3] for row in csv.reader(table.decode().splitlines())] == [
        row[:-3] for row in csv.reader((tmp_path / "out/a.csv").read_text().splitlines())
    ]
    assert run_cli("lips", "track", clips[0].replace(same_name_video), "-o", tmp_path / "out").returncode == 0


def test_track_refuses_to_replace_exported_corrections(run_cli, clips, tmp_path):
    corrected = Track(np.zeros(1), get_talking_contours()[:1], np.ones(1), keyframes=np.ones(1, bool))
    write_track(tmp_path / "a.csv", corrected, clips[0], shipped_lip_model())
    assert "holds corrections" in run_cli("lips", "track", clips[0], "-o", tmp_path).stderr


@pytest.mark.variant
@pytest.mark.parametrize("stem", ["..", "=1+1 [bold]&"])
def test_track_keeps_unusual_stem_inside_output_directory(run_cli, clips, tmp_path, stem):
    run = run_cli("lips", "track", clips[0].rename(tmp_path / f"{stem}.mp4"), "-o", tmp_path / "out")
    assert f"{stem}.csv" in run.stdout
    assert {path.name for path in (tmp_path / "out").iterdir()} == {f"{stem}.csv", f"{stem}.json"}


def test_track_transfers_calibration_to_video_at_other_distance(run_cli, tmp_path):
    with Video(get_resource_path("demos/cap13_edit2.mp4")) as video:
        image = Image.fromarray(Seeker(video).frame_at(2)[1])
    (directory := tmp_path / "ann").mkdir()
    for name, margin in (("far", 0), ("near", 24)):  # The second is 1.19 times as large.
        box = (margin * 4 / 3, margin, 400 - margin * 4 / 3, 300 - margin)
        write_clip(directory / f"{name}.mp4", [np.array(image.resize(image.size, box=box))] * 2)
        (directory / f"{name}.TextGrid").write_text(TEXTGRID)
    output_directory = tmp_path / "out"
    table = tmp_path / "words.csv"
    calibration = ["--calibrate", 0, 0, 0, 100, 0, 150, "--calibrate-on", directory / "far.mp4"]
    assert (
        run_cli("lips", "track", directory, "-o", output_directory, "--intervals", *calibration).returncode
        == 0
    )
    assert run_cli("lips", "table", output_directory, "-o", table).returncode == 0
    far, near = csv.DictReader(table.read_text().splitlines())
    assert (far["clip"], near["clip"], near["label"]) == ("far", "near", "bin")
    assert float(near["mean_width_mm"]) == pytest.approx(float(far["mean_width_mm"]), rel=0.03)
