import csv
import json
import os
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from bilinear_studio.io.lips.contours import COORDINATE_COLUMNS
from tests.cli.test_lip_queue import TEXTGRID
from tests.clips import write_clip
from tests.talker import get_talking_contours, load_talking_frames

SAMPLES = Path(__file__).parents[1] / "samples"
CALIBRATION = ("--calibrate", 0, 0, 0, 100, 0, 150)
EXTRAS = ("--intervals", "--rate", 100, "--overlay")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def track(run_cli):
    return partial(run_cli, "lips", "track", "-o", "results")


@pytest.fixture
def build_table(run_cli):
    def run_table(*directories):
        run = run_cli("lips", "table", *(directories or ["results"]), "-o", "table.csv")
        assert run.returncode == 0, run.stderr
        return sorted((row["talker"], row["session"], row["clip"]) for row in read_rows("table.csv"))

    return run_table


def add_video(name, first_frame=0, frames=None):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".TextGrid").write_text(TEXTGRID)
    return write_clip(path, frames or load_talking_frames()[first_frame : first_frame + 3])


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def read_files(directory="results"):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def edit_file(path):
    with Path(path).open("ab") as file:
        file.write(b"\n")


def copy_released_results():
    Path("ann").mkdir()
    shutil.copy(SAMPLES / "data/talk.mp4", "ann")
    Path("ann/talk.TextGrid").write_text(TEXTGRID)
    shutil.copytree(SAMPLES / "lips-0.2.0", "results")


def test_track_and_table_name_talkers_and_sessions(track, build_table):
    labels = [(talker, session, "take") for talker in ("bo", "nancy, j") for session in ("day1", "day2")]
    for index, (talker, session, clip) in enumerate(labels):
        add_video(f"study/{talker}/{session}/{clip}.mp4", index)
    assert track("study", "--intervals").returncode == 0
    assert build_table() == labels
    first_rows = [
        read_rows(path.with_suffix("").with_suffix(".csv"))[0] for path in Path().rglob("*.intervals.csv")
    ]
    assert sorted(tuple(row.values())[-3:] for row in first_rows) == labels
    assert list(first_rows[0])[-4:] == ["inner_y39", "talker", "session", "clip"]


@pytest.mark.parametrize("arguments", [["study", "study"], ["study/ann", "study/bo"]])
def test_growing_study_counts_each_clip_once(track, build_table, arguments):
    for index, (talker, argument) in enumerate(zip(["ann", "bo"], arguments, strict=True)):
        add_video(f"study/{talker}/take.mp4", index)
        assert track(argument, "--intervals").returncode == 0
    assert build_table() == [("ann", "", "take"), ("bo", "", "take")]
    assert track("study", "--intervals").stdout.count("already done") == 2


def test_track_relabels_earlier_results_when_study_grows(track):
    for index, name in enumerate(["ann/ba", "ann/bi", "bo/bu"]):
        add_video(f"{name}.mp4", index)
    track("ann", "--rate", 100)
    assert read_rows("results/ba.csv")[0]["talker"] == "ba"
    track("bo")
    assert {row["talker"] for name in ("ba", "bi.100Hz") for row in read_rows(f"results/{name}.csv")} == {
        "ann"
    }
    assert track("ann", "--rate", 100).stdout.count("already done") == 2


def test_track_finds_result_of_moved_and_renamed_video(track, build_table):
    video = add_video("study/ann/take.mp4")
    track("study", "--intervals")
    add_video("study/anna/first.mp4")
    video.replace("study/anna/first.mp4")
    assert "already done" in track("study", "--intervals").stdout
    assert build_table() == [("anna", "", "first")]


def test_table_counts_copy_of_video_once(track, build_table):
    shutil.copytree(add_video("study/ann/take.mp4").parent, "study/backup/ann")
    track("study", "--intervals")
    assert build_table() == [("ann", "", "take")]


def test_table_separates_talkers_whose_videos_shared_one_path(run_cli, build_table):
    for index, directory in enumerate(["first", "second"]):
        add_video("eos/C0001.mp4", index)
        run_cli("lips", "track", "eos", "--intervals", "-o", directory)
    assert len({talker for talker, _, _ in build_table("first", "second")}) == 2


def group_clips_by_talker(labels):
    talkers = {talker for talker, _, _ in labels}
    return sorted([clip for talker, _, clip in labels if talker == name] for name in talkers)


def test_table_separates_results_copied_beside_another_study(run_cli, build_table):
    for index, name in enumerate(["a/clips/s1/ba", "a/clips/s1/bi", "b/clips/s1/bo", "b/clips/s1/bu"]):
        add_video(f"{name}.mp4", index)
    for lab in "ab":
        run_cli("lips", "track", f"{lab}/clips", "--intervals", "-o", f"{lab}/results")
    shutil.move("b/results", "a/results_b")
    shutil.rmtree("b")
    assert group_clips_by_talker(build_table("a")) == [["ba", "bi"], ["bo", "bu"]]


@pytest.mark.parametrize("directories", [["res/ann", "res/bo", "res/cy"], ["res"] * 3])
def test_table_separates_talkers_whose_videos_passed_through_one_directory(run_cli, build_table, directories):
    run_cli("lips", "track", add_video("di/ba.mp4", 9), "--intervals", "-o", "res")
    for index, directory in enumerate(directories):
        shutil.rmtree("inbox", ignore_errors=True)
        add_video(f"inbox/C{index}1.mp4", 2 * index)
        add_video(f"inbox/C{index}2.mp4", 2 * index + 1)
        run_cli("lips", "track", "inbox", "--intervals", "-o", directory)
    expected = [["C01", "C02"], ["C11", "C12"], ["C21", "C22"], ["ba"]]
    assert group_clips_by_talker(build_table("res")) == expected


@pytest.mark.parametrize("study", ["st", "disk/st"])
def test_copied_results_are_relinked_by_video_id(run_cli, build_table, study):
    add_video(f"{study}/ann/ba.mp4")
    add_video(f"{study}/bo/ba.mp4", 1)
    run_cli("lips", "track", study, "--intervals", "-o", Path(study).with_name("r"))
    shutil.copytree(Path(study).with_name("r"), "arch/r")
    run_cli("lips", "track", add_video(f"{study}/ann/bi.mp4", 2), "--intervals", "-o", "arch/r")
    assert build_table("arch/r") == [("ann", "", "ba"), ("ann", "", "bi"), ("bo", "", "ba")]
    assert [read_rows(f"arch/r/{name}.csv")[0]["talker"] for name in ("ann-ba", "bi")] == ["ann", "ann"]


def test_track_and_table_print_talkers_of_linked_videos(run_cli, track):
    for index, name in enumerate(["ann/ba", "ann/bi", "bo/ba"]):
        video = add_video(f"raw/{index}.mp4", index)
        Path(f"st/{name}").parent.mkdir(parents=True, exist_ok=True)
        for suffix in (".mp4", ".TextGrid"):
            Path(f"st/{name}{suffix}").symlink_to(video.with_suffix(suffix).absolute())
    for run in (track("st", "--intervals"), run_cli("lips", "table", "results", "-o", "table.csv")):
        assert run.stdout.splitlines()[-1] == "Talkers (clips): ann (2), bo (1)"


@pytest.mark.parametrize(
    ("textgrid", "options"),
    [("ann/a.TextGrid", ["--intervals"]), ("b.TextGrid", ["--textgrid", "b.TextGrid"])],
)
def test_table_refuses_intervals_of_edited_textgrid(run_cli, track, build_table, textgrid, options):
    Path("b.TextGrid").write_text(TEXTGRID.replace("bin", "blue"))
    track(video := add_video("ann/a.mp4"), *options)
    track(video, "--rate", 50)
    build_table()
    Path(textgrid).write_text(TEXTGRID.replace("bin", "lay"))
    run = run_cli("lips", "table", "results", "-o", "table.csv")
    assert run.returncode == 2
    assert Path(textgrid).name in run.stderr and "Track the videos again" in run.stderr
    track(video, *options)
    build_table()
    assert read_rows("table.csv")[0]["label"] == "lay"


@pytest.mark.parametrize("name", ["bi.mp4", "bi.TextGrid"])
def test_table_reports_deleted_input_and_keeps_its_talker(run_cli, track, name):
    for index, stem in enumerate(["ann/ba", "ann/bi", "bo/bu"]):
        add_video(f"st/{stem}.mp4", index)
    track("st", "--intervals")
    Path("st/ann", name).unlink()
    run = run_cli("lips", "table", "results", "-o", "table.csv")
    (message,) = run.stderr.splitlines()
    assert f"{name} has been deleted" in message
    assert "ann (2), bo (1)" in run.stdout


def test_table_keeps_talkers_when_results_are_moved_alone(track, build_table):
    for index, talker in enumerate(["ann", "bo"]):
        add_video(f"study/{talker}/day1/take.mp4", index)
    track("study", "--intervals")
    shutil.move("results", "sent/by/mail")
    shutil.rmtree("study")
    assert build_table("sent") == [("ann", "day1", "take"), ("bo", "day1", "take")]


def test_track_distinguishes_uncompressed_videos_that_start_in_black(track):
    Path("card").mkdir()
    black_frames = [np.zeros_like(load_talking_frames()[0])] * 7
    write_clip("card/a.avi", [*black_frames, load_talking_frames()[0]], "rawvideo", {})
    track("card")
    files = read_files()
    write_clip("card/a.avi", [*black_frames, load_talking_frames()[9]], "rawvideo", {})
    assert "another video" in track("card").stderr
    assert read_files() == files


@pytest.mark.parametrize(
    ("options", "setting"), [(["--unfiltered"], "filter"), (["--method", "snake"], "method")]
)
def test_table_refuses_different_settings(run_cli, track, options, setting):
    track(add_video("ann/ba.mp4"), "--intervals")
    track(add_video("bo/bi.mp4", 1), "--intervals", *options)
    run = run_cli("lips", "table", "results", "-o", "table.csv")
    assert run.returncode == 2
    assert all(word in run.stderr for word in (f"differ in {setting}", "ba.intervals", "bi.intervals"))
    assert not Path("table.csv").exists()


@pytest.mark.parametrize(
    "output", ["ann/a.mp4", "ann/a.TextGrid", "results/a.csv", "results/a.json", "results/a.100Hz.csv"]
)
def test_table_never_replaces_inputs_even_with_overwrite(run_cli, track, output):
    track(add_video("ann/a.mp4"), "--intervals", "--rate", 100)
    content = Path(output).read_bytes()
    assert run_cli("lips", "table", "results", "-o", output, "--overwrite").returncode == 2
    assert Path(output).read_bytes() == content


def test_table_replaces_edited_table_only_with_overwrite(run_cli, track, build_table):
    track(add_video("ann/a.mp4"), "--intervals")
    build_table()
    edit_file("table.csv")
    assert run_cli("lips", "table", "results", "-o", "table.csv").returncode == 2
    assert run_cli("lips", "table", "results", "-o", "table.csv", "--overwrite").returncode == 0


def test_new_recording_replaces_result_only_with_overwrite_and_leaves_no_stale_files(track):
    track(add_video("card/C0001.mp4"), *EXTRAS)
    files = read_files()
    run = track(add_video("card/C0001.mp4", 5))
    assert run.returncode == 2
    assert "another video" in run.stderr and "--overwrite" in run.stderr
    assert read_files() == files
    assert track("card", "--overwrite").returncode == 0
    assert read_files().keys() == {"C0001.csv", "C0001.json"}


def test_rerun_keeps_matching_extras_and_removes_stale_ones(track):
    track(video := add_video("ann/a.mp4"), *EXTRAS)
    files = read_files()
    assert "already done" in track(video).stdout
    assert read_files() == files
    track(video, "--rate", 50)
    assert read_files().keys() == {*files, "a.50Hz.csv", "a.50Hz.json"}
    track(video, "--unfiltered")
    assert read_files().keys() == {"a.csv", "a.json"}


@pytest.mark.parametrize("name", ["a.100Hz.csv", "a.intervals.csv", "a.overlay.mp4"])
def test_rerun_never_removes_edited_extra(track, name):
    track(video := add_video("ann/a.mp4"), *EXTRAS)
    edit_file(f"results/{name}")
    files = read_files()
    assert "has been edited" in track(video, "--unfiltered").stderr
    assert read_files() == files
    assert track(video, "--unfiltered", "--overwrite").returncode == 0
    assert read_files()[name] == files[name]


def test_rerun_keeps_edited_record(track):
    track(video := add_video("ann/a.mp4"))
    record = Path("results/a.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"note": "has a cold"}))
    assert "has been edited" in track(video, "--unfiltered").stderr


def test_plain_rerun_keeps_calibration(track):
    track(video := add_video("ann/a.mp4"), *CALIBRATION)
    assert "already done" in track(video).stdout
    assert track(video, "--unfiltered", "--intervals").returncode == 0
    assert "mean_width_mm" in read_rows("results/a.intervals.csv")[0]
    assert track(video, "--overwrite").stderr == "Discarded from results/a.csv: a.intervals.csv\n"
    assert "width_mm" in read_rows("results/a.csv")[0]


def test_overwrite_keeps_calibration_of_unedited_result_and_reports_discarded_one(track):
    for index, name in enumerate(["t/ann/ba", "t/ann/bi", "t/bo/bu"]):
        add_video(f"{name}.mp4", index)
    assert track("t/ann", *CALIBRATION, "--calibrate-on", "t/ann/ba.mp4").returncode == 0
    edit_file("results/bi.csv")
    run = track("t", "--overwrite")
    assert (run.returncode, run.stderr) == (0, "Discarded from results/bi.csv: calibration\n")
    assert ["width_mm" in read_rows(f"results/{name}.csv")[0] for name in ("ba", "bi")] == [True, False]
    assert track("t").stdout.count("already done") == 3


def test_track_transfers_calibration_between_sessions_of_lone_talker(track):
    add_video("ann/day1/ba.mp4")
    add_video("ann/day2/bi.mp4", 1)
    assert track("ann", *CALIBRATION, "--calibrate-on", "ann/day1/ba.mp4").returncode == 0
    assert "width_mm" in read_rows("results/bi.csv")[0]


def write_keyframes():
    row = ",".join(map(str, [1, *get_talking_contours()[1].ravel()]))
    Path("keys.csv").write_text(f"frame,{','.join(COORDINATE_COLUMNS)}\n{row}\n")


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_rerun_asks_for_keyframes_when_only_textgrid_changed(track, options):
    write_keyframes()
    track(video := add_video("ann/a.mp4"), "--keyframes", "keys.csv", "--intervals")
    assert "already done" in track(video, "--intervals", *options).stdout
    edit_file("ann/a.TextGrid")
    files = read_files()
    run = track(video, "--intervals", *options)
    assert run.returncode == 2
    assert "Give the keyframes again" in run.stderr and "--overwrite" not in run.stderr
    assert read_files() == files
    assert track(video, "--intervals", "--keyframes", "keys.csv").returncode == 0


def test_overwrite_reports_keyframes_discarded_from_outdated_result(track):
    write_keyframes()
    track(video := add_video("ann/a.mp4"), "--keyframes", "keys.csv")
    assert track(video, "--unfiltered", "--overwrite").stderr == "Discarded from results/a.csv: keyframes\n"
    assert "already done" in track(video, "--unfiltered").stdout


def test_plain_rerun_keeps_keyframes(track):
    write_keyframes()
    track(video := add_video("ann/a.mp4"), "--keyframes", "keys.csv")
    files = read_files()
    assert "already done" in track(video).stdout
    assert "holds corrections" in track(video, "--unfiltered").stderr
    assert read_files() == files


def test_two_faces_of_one_video_share_neither_calibration_nor_talker(run_cli, track, build_table):
    video = add_video(
        "study/pair.mp4", frames=[np.hstack([frame, frame[:, ::-1]]) for frame in load_talking_frames()[:3]]
    )
    x, y = get_talking_contours()[0].mean(axis=0)
    calibration = "--calibrate", 0, x - 20, y - 40, x + 20, y - 40, 63
    assert track(video, "--face", 1, "--intervals", *calibration).returncode == 0
    assert "calibrated for another face" in track(video, "--face", 2).stderr
    assert "marked on another face" in track(video, "--face", 2, *calibration).stderr
    run_cli("lips", "track", video, "--face", 2, "--intervals", "-o", "second")
    assert [talker for talker, _, _ in build_table("results", "second")] == ["pair (face 1)", "pair (face 2)"]
    assert "calibration" in track(video, "--face", 2, "--overwrite").stderr
    assert "width_mm" not in read_rows("results/pair.csv")[0]
    assert "already done" in track(video, "--face", 2).stdout


def test_results_resume_on_another_machine(track, monkeypatch, tmp_path):
    track(add_video("study/ann/a.mp4"), *EXTRAS)
    for directory in ("study", "results"):
        shutil.copytree(directory, f"other/{directory}", copy_function=shutil.copyfile)
    monkeypatch.chdir("other")
    monkeypatch.setenv("BILINEAR_STUDIO_STATE", str(tmp_path / "other state"))
    assert "already done" in track("study", *EXTRAS).stdout
    assert track("study", "--unfiltered", *EXTRAS).returncode == 0


def test_table_reads_unversioned_records_and_replaces_unversioned_study(run_cli):
    copy_released_results()
    (expected,) = read_rows("results/study.csv")
    assert run_cli("lips", "table", "results", "-o", "results/study.csv").returncode == 0
    assert read_rows("results/study.csv") == [expected | {"talker": "ann", "session": ""}]
    record = json.loads(Path("results/study.json").read_text())
    assert (record["format"], record["version"]) == ("bilinear-studio-lip-study", 1)
    (previous,) = json.loads((SAMPLES / "lips-0.2.0/study.json").read_text())["clips"]
    del previous["program"], previous["talker"]
    assert previous.items() <= record["clips"][0].items()


@pytest.mark.parametrize("overlay_time", [2, 4], ids=["as written", "copied later"])
def test_track_migrates_unversioned_results(track, overlay_time):
    copy_released_results()
    for name, time in {"talk.csv": 1, "talk.overlay.mp4": overlay_time, "talk.json": 3}.items():
        os.utime(f"results/{name}", (time, time))
    names = read_files().keys()
    assert track("ann", "--intervals", "--rate", 10, "--overlay").returncode == 0
    assert read_files().keys() == names
    record = json.loads(Path("results/talk.json").read_text())
    assert (record["format"], record["version"]) == ("bilinear-studio-lip-record", 1)
    assert (record["talker"], record["calibration"]["length_mm"]) == ("ann", 150)
    assert "already done" in track("ann", "--intervals", "--rate", 10, "--overlay").stdout


def test_table_counts_unversioned_duplicate_once(track, build_table):
    copy_released_results()
    for path in list(Path("results").glob("talk.*")):
        shutil.copy(path, path.with_name(f"ann-{path.name}"))
    assert len(build_table()) == 1
    assert track("ann", "--intervals").returncode == 0
    assert build_table() == [("ann", "", "talk")]


def test_commands_refuse_newer_record(run_cli, track):
    track(video := add_video("ann/a.mp4"), "--intervals")
    record = Path("results/a.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 2}))
    for run in (track(video, "--overwrite"), run_cli("lips", "table", "results", "-o", "table.csv")):
        assert run.returncode == 2
        assert "newer version" in run.stderr


@pytest.mark.parametrize("directory", ["results", "homes/alice/results"])
def test_results_never_name_home_directory(run_cli, build_table, tmp_path, monkeypatch, directory):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "homes/alice"))
    for index, name in enumerate(["a.mp4", "Videos/a.mp4"]):
        add_video(f"homes/alice/{name}", index)
    assert run_cli("lips", "track", tmp_path / "homes/alice", "--intervals", "-o", directory).returncode == 0
    assert len(build_table(directory)) == 2
    files = read_files(directory) | {name: Path(name).read_bytes() for name in ("table.csv", "table.json")}
    assert "alice" not in repr(files)


@pytest.mark.variant
@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow only valid text in names.")
def test_track_resumes_video_with_undecodable_name(track, build_table):
    video = add_video("ann/a.mp4")
    for path in (video, video.with_suffix(".TextGrid")):
        path.rename(path.with_stem(os.fsdecode(b"\xe9")))
    track("ann", "--intervals")
    assert "already done" in track("ann", "--intervals").stdout
    assert build_table() == [("ann", "", "?")]
