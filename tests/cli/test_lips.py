import csv
import json

import numpy as np
import pytest

from bilinear_studio import InputError, Track, read_contours, shipped_lip_model, write_track
from bilinear_studio.io.overwrite import allow_overwrite
from bilinear_studio.lips.contours import compute_contour_error
from tests.clips import generate_numbered_frames, write_clip
from tests.talker import get_talking_contours, load_talking_frames


@pytest.fixture
def clip(tmp_path):
    (directory := tmp_path / "Müller [1]").mkdir()
    return write_clip(directory / "顔 a.b.mp4", load_talking_frames())


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def measure_error(path):
    return compute_contour_error(np.array(list(read_contours(path).values())), get_talking_contours()).mean()


def write_labels(clip, contours):
    times = np.arange(len(contours)) / 25
    write_track(clip.with_suffix(".csv"), Track(times, contours, 0 * times), clip, shipped_lip_model())
    clip.with_suffix(".json").unlink()


@pytest.mark.variant
def test_track_writes_row_with_timestamp_for_each_decoded_frame(run_cli, tmp_path):
    frames = [*load_talking_frames()[:3], np.zeros_like(load_talking_frames()[0]), load_talking_frames()[3]]
    clip = write_clip(tmp_path / "phone.mkv", frames, times=[200, 240, 300, 1300, 1333])
    assert run_cli("lips", "track", clip, "-o", tmp_path).returncode == 0
    rows = read_rows(tmp_path / "phone.csv")
    assert [float(row["time"]) for row in rows] == pytest.approx([0, 0.04, 0.1, 1.1, 1.133])
    assert [row["source"] for row in rows] == ["tracked"] * 3 + ["none", "tracked"]


@pytest.mark.variant
def test_track_keeps_frames_of_truncated_video(run_cli, tmp_path):
    clip = write_clip(tmp_path / "cut.mkv", load_talking_frames(), "mjpeg", {})
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    assert run_cli("lips", "track", clip, "-o", tmp_path).returncode == 0
    assert 4 <= len(read_contours(tmp_path / "cut.csv")) < len(load_talking_frames())


def test_track_continues_after_invalid_and_faceless_videos(run_cli, clip, tmp_path):
    (broken := tmp_path / "broken.mp4").write_bytes(b"not a video")
    faceless = write_clip(tmp_path / clip.name, generate_numbered_frames(3))
    run = run_cli("lips", "track", broken, faceless, clip, "-o", tmp_path / "out")
    assert run.returncode == 2
    assert "broken.mp4" in run.stderr
    assert f"No face was found in {faceless}" in run.stderr
    assert measure_error(tmp_path / "out" / "Müller [1]-顔 a.b.csv") < 0.015
    assert [row["x0"] for row in read_rows(tmp_path / "out" / f"{tmp_path.name}-顔 a.b.csv")] == [""] * 3


def test_track_replaces_own_result_but_not_labels(run_cli, clip):
    for _ in range(2):
        assert run_cli("lips", "track", clip, "-o", clip.parent).returncode == 0
    with allow_overwrite():
        write_labels(clip, get_talking_contours()[:1])
    assert "not an earlier result" in run_cli("lips", "track", clip, "-o", clip.parent).stderr
    assert len(read_rows(clip.with_suffix(".csv"))) == 1


def test_train_writes_model_that_tracks_its_talker(run_cli, clip, tmp_path, monkeypatch):
    monkeypatch.setattr("bilinear_studio.lips.training._SAMPLES_PER_EXAMPLE", 30)
    write_labels(clip, get_talking_contours())
    assert run_cli("lips", "train", clip.parent, "-o", tmp_path / "own.npz").returncode == 0
    assert run_cli("lips", "track", clip, "-o", tmp_path, "--model", tmp_path / "own.npz").returncode == 0
    assert measure_error(tmp_path / "顔 a.b.csv") < 0.02
    assert json.loads((tmp_path / "顔 a.b.json").read_text())["model"].startswith("own.npz")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (None, "no video with a contour file"),
        (lambda contours: contours[:2], "2 labelled frames"),
        (lambda contours: contours * 3, "outside the picture"),
        (lambda contours: np.tile(contours, (2, 1, 1)), "ends at frame 11"),
    ],
)
def test_train_reports_invalid_labels(run_cli, clip, tmp_path, change, cause):
    if change:
        write_labels(clip, change(get_talking_contours()))
    run = run_cli("lips", "train", clip.parent, "-o", tmp_path / "own.npz")
    assert run.returncode == 2
    assert cause in run.stderr


def test_track_keeps_edited_table_and_unrelated_json(run_cli, clip):
    table, record = clip.with_suffix(".csv"), clip.with_suffix(".json")
    record.write_text('{"talker": "s1"}')
    assert "not an unedited result" in run_cli("lips", "track", clip, "-o", clip.parent).stderr
    with pytest.raises(InputError, match="not an unedited result"):
        write_labels(clip, get_talking_contours())
    assert json.loads(record.read_text()) == {"talker": "s1"}
    record.unlink()
    write_track(
        str(table),
        Track(np.zeros(1), get_talking_contours()[:1], np.zeros(1)),
        str(clip),
        shipped_lip_model(),
    )
    table.write_text(edited := table.read_text() + "1,0.04\n")
    assert "has been edited" in run_cli("lips", "track", clip, "-o", clip.parent).stderr
    assert table.read_text() == edited
