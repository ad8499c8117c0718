"""Adding and relinking videos keeps each clip's identity and work."""

import shutil

import av
import numpy as np
import pytest

from bilinear_studio.io.projects import Project, read_project, write_project
from bilinear_studio.io.resources import get_resource_path
from bilinear_studio.io.video.identity import compute_video_id
from bilinear_studio.io.video.reading import Video
from bilinear_studio.workflows.lips.exports import LipOutput
from tests.clips import generate_numbered_frames, write_clip
from tests.gui.lips.helpers import click_point, compute_crc_fingerprint, get_banner_text, open_serialized
from tests.trials.damage import SAMPLES

BLACK_FRAME_COUNT = 11  # More than 1 MiB of uncompressed frames.


@pytest.fixture
def black_start_videos(images, tmp_path):
    """Two uncompressed recordings of equal size, whose first megabytes are equal."""
    paths = [tmp_path / "first.avi", tmp_path / "second.avi"]
    for path, shift in zip(paths, (0, 12), strict=True):
        frames = [np.zeros_like(images[0])] * BLACK_FRAME_COUNT + [*np.roll(images[:4], shift, axis=2)]
        with av.open(str(path), "w") as container:
            stream = container.add_stream("rawvideo", rate=25, width=180, height=180, pix_fmt="bgr24")
            for image in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            container.mux(stream.encode())
    assert compute_crc_fingerprint(paths[0]) == compute_crc_fingerprint(paths[1])
    return paths


def list_broken_names(lips):
    return sorted(link.path.name for link in lips.relinker.bar.broken_links)


def test_add_gives_two_clips_when_uncompressed_videos_start_in_black(open_videos, black_start_videos):
    _, lips = open_videos(*black_start_videos)
    first, second = lips.document.clips
    assert [first.source.path, second.source.path] == black_start_videos
    assert (second.contours[-1] - first.contours[-1]).mean(axis=0) == pytest.approx([12, 0], abs=1.5)


def test_add_relinks_legacy_clip_only_to_its_own_recording(
    open_videos, wait_until_idle, black_start_videos, tmp_path
):
    original, other = black_start_videos
    window, lips = open_videos(original)
    serialized = lips.serialize_state(tmp_path)
    serialized.state["fingerprint"] = compute_crc_fingerprint(original)
    moved = original.rename(tmp_path / "moved.avi")
    open_serialized(window, wait_until_idle, tmp_path / "old.bstudio", serialized)
    clip = lips.document.current_clip
    for path in (other, moved):
        window.open_path(path)
        wait_until_idle(window)
    assert [each.source.path for each in lips.document.clips] == [moved, other]
    assert lips.document.current_clip is clip
    assert clip.source.fingerprint == compute_video_id(moved)


def test_add_keeps_original_clip_when_file_is_a_copy(open_videos, write_recording, tmp_path):
    original = write_recording("ann/take.mp4")
    window, lips = open_videos(original, shutil.copy(original, tmp_path / "copy.mp4"))
    assert [clip.source.path for clip in lips.document.clips] == [original]
    assert "copy.mp4 is already in the study: it is a copy of ann/take.mp4" in window.banner.message.text()
    assert lips.history.step_count == 0


def test_add_gives_two_talkers_for_equal_file_names_until_undone(open_videos, write_recording):
    _, lips = open_videos(write_recording("ann/take.mp4"), write_recording("bo/take.mp4"))
    assert list(lips.document.state.talkers.values()) == ["ann", "bo"]
    lips.history.undo()
    assert list(lips.document.state.talkers.values()) == ["ann"]


@pytest.mark.parametrize("adds_directory", [True, False])
def test_add_separates_talkers_from_sessions(
    open_videos, write_recording, wait_until_idle, tmp_path, adds_directory
):
    expected = [(talker, day, "take") for talker in ("ann", "bo") for day in ("day1", "day2")]
    videos = [write_recording("/".join(parts) + ".mp4") for parts in expected]
    window, lips = open_videos(*(videos[:1] if adds_directory else videos))
    if adds_directory:
        lips.open_path(tmp_path / "recordings")
        wait_until_idle(window)
    assert list(lips.document.state.labels.values()) == expected


def test_add_keeps_earlier_paths_that_are_still_loading(window, lips, write_recording, wait_until_idle):
    videos = [write_recording("ann/1.mp4"), write_recording("ann/2.mp4")]
    for path in videos:
        lips.open_path(path)
    wait_until_idle(window)
    assert [clip.source.path for clip in lips.document.clips] == videos


def test_add_does_not_abandon_project_opened_after_it(window, lips, write_recording, wait_until_idle):
    requests = []
    lips.replacement_started.connect(lambda: requests.append(True))
    path = write_recording("ann/1.mp4")
    lips.open_path(path)
    assert len(requests) == 1
    wait_until_idle(window)
    assert lips.document.current_clip.source.path == path
    assert len(requests) == 1


@pytest.mark.parametrize("cause", ["damaged", "No face"])
def test_add_names_bad_video_and_keeps_open_work(wait_until_idle, window, lips, clip, tmp_path, cause):
    image = lips.view.video.image
    path = write_clip(tmp_path / "bad.mp4", generate_numbered_frames(6))
    if cause == "damaged":
        path.write_bytes(path.read_bytes()[:900])
    window.open_path(path)
    wait_until_idle(window)
    assert cause in get_banner_text(window)
    assert "bad.mp4" in get_banner_text(window)
    if cause == "No face":
        lips.history.undo()
        wait_until_idle(window)
    assert lips.document.current_clip is clip
    assert lips.view.video.image == image


def test_launch_with_broken_video_shows_demo(open_videos, video, tmp_path):
    (tmp_path / "empty.mp4").touch()
    window, lips = open_videos(tmp_path / "empty.mp4")
    assert "empty.mp4" in get_banner_text(window)
    assert lips.document.current_clip.source.path == video


def test_open_demo_asks_before_discarding_keyframes(
    wait_until_idle, trigger_action, expect_prompt, window, lips, clip
):
    trigger_action(window, "Make a keyframe")
    expect_prompt("Cancel", "corrections")
    trigger_action(window, "Talking face")
    wait_until_idle(window)
    assert lips.document.current_clip is clip


def test_open_demo_asks_before_discarding_mouth_corners(
    wait_until_idle, trigger_action, expect_prompt, window, lips, clip
):
    trigger_action(window, "Mark the mouth’s corners…")
    for corner in clip.contours[0, ::20]:
        click_point(lips.view.video, corner)
    wait_until_idle(window)
    assert window.isWindowModified()
    expect_prompt("Cancel", "mouth marks")
    trigger_action(window, "Talking face")
    wait_until_idle(window)
    assert lips.document.current_clip is clip
    assert list(clip.annotations.start_corners) == [0]


def test_open_demo_asks_before_discarding_uncorrected_clips(
    wait_until_idle, trigger_action, expect_prompt, open_videos, study_directory
):
    window, lips = open_videos(study_directory)
    expect_prompt("Cancel", "with its clips.")
    trigger_action(window, "Talking face")
    wait_until_idle(window)
    assert len(lips.document.clips) == 3


def test_save_asks_before_removing_uncorrected_clips_from_project(
    wait_until_idle, trigger_action, expect_prompt, save_project_as, open_videos, study_directory, tmp_path
):
    window, _ = open_videos(study_directory)
    path = save_project_as(window, tmp_path / "study.bstudio")
    saved_content = path.read_bytes()
    trigger_action(window, "Talking face")
    wait_until_idle(window)
    expect_prompt("Cancel", "saved: clips.")
    trigger_action(window, "Save project")
    wait_until_idle(window)
    assert path.read_bytes() == saved_content


def test_open_project_without_lips_discards_corrections_and_history(
    wait_until_idle, trigger_action, window, lips, tmp_path
):
    trigger_action(window, "Make a keyframe")
    window.project.clear_modified()
    path = tmp_path / "other.bstudio"
    write_project(path, Project({}, "lips"))
    window.open_path(path)
    wait_until_idle(window)
    assert lips.document.current_clip.annotations.keyframes == {}
    assert lips.history.step_count == 0
    assert window.project.path == path


@pytest.mark.parametrize("change", ["moved with the project", "deleted", "replaced"])
def test_open_project_keeps_track_when_video_changes(create_window, wait_until_idle, video, tmp_path, change):
    name = "顔 a.b.mp4"
    directory = tmp_path / "Müller [1]"
    directory.mkdir()
    first_window = create_window(shutil.copy(video, directory / name))
    wait_until_idle(first_window)
    first_pane = first_window.panes["lips"]
    first_pane.view.transport.seek_frame(7)
    first_window.project.save_to(directory / "a.bstudio")
    wait_until_idle(first_window)
    first_window.close()
    directory = directory.rename(tmp_path / "elsewhere")
    if change == "deleted":
        (directory / name).unlink()
    if change == "replaced":
        write_clip(directory / name, generate_numbered_frames(24))
    is_intact = change == "moved with the project"

    window = create_window(video)
    window.open_path(directory / "a.bstudio")
    wait_until_idle(window)
    lips = window.panes["lips"]
    clip = lips.document.current_clip
    assert np.array_equal(clip.contours, first_pane.document.current_clip.contours)
    assert np.array_equal(lips.view.video.contour, clip.contours[7])
    assert list_broken_names(lips) == ([] if is_intact else [name])

    window.open_path(video)
    wait_until_idle(window)
    assert lips.document.current_clip is clip
    assert clip.source.path == (directory / name if is_intact else video)
    assert lips.view.video.image == first_pane.view.video.image


@pytest.mark.parametrize("returns_to_stored_path", [False, True])
def test_add_relinks_broken_video_and_keeps_keyframes(
    open_videos, write_recording, wait_until_idle, trigger_action, tmp_path, returns_to_stored_path
):
    path = write_recording("ann/take.mp4")
    window, lips = open_videos(path)
    trigger_action(window, "Make a keyframe")
    wait_until_idle(window)
    expected_keyframe = lips.document.current_clip.contours[0]
    content = path.read_bytes()
    path.write_bytes(content[:900])
    open_serialized(window, wait_until_idle, tmp_path / "a.bstudio", lips.serialize_state(tmp_path))
    clip = lips.document.current_clip
    assert "missing" in lips.view.video.badge
    assert clip.arrays.keyframes[0]

    new_path = path if returns_to_stored_path else tmp_path / "copy.mp4"
    new_path.write_bytes(content)
    window.open_path(new_path)
    wait_until_idle(window)
    assert lips.document.require_video() is clip
    assert not lips.view.video.badge
    assert not list_broken_names(lips)
    assert np.array_equal(clip.annotations.keyframes[0], expected_keyframe)


def test_locate_accepts_transcoded_copy_and_rejects_other_videos(
    window, lips, wait_until_idle, expect_prompt, tmp_path
):
    serialized = read_project(SAMPLES / "work.bstudio").panes["lips"]
    serialized.state["guidance"]["model"] = "gone.npz"
    open_serialized(window, wait_until_idle, tmp_path / "work.bstudio", serialized)
    clip = lips.document.current_clip
    with Video(SAMPLES / "data" / "talk.mp4") as video:
        images = [image for _, image in video.frames()]

    def locate_first_link(path):
        lips.relinker.bar.relink_path(lips.relinker.bar.broken_links[0].path, path)
        wait_until_idle(window)

    locate_first_link(write_clip(tmp_path / "short.mp4", images[1:]))
    assert "7 frames" in window.banner.message.text()
    expect_prompt("Cancel", "same recording")
    locate_first_link(write_clip(tmp_path / "other.mp4", np.roll(images, 9, axis=2)))
    assert list_broken_names(lips) == ["gone.npz", "talk.mp4"]
    contours = clip.contours.copy()
    locate_first_link(write_clip(tmp_path / "copy.mkv", images, "mpeg4", {}))
    assert list_broken_names(lips) == ["gone.npz"]
    locate_first_link(get_resource_path("lips/lip-model.npz"))
    assert list_broken_names(lips) == []
    assert lips.serialize_state(tmp_path).state["video"] == "copy.mkv"
    assert np.allclose(clip.contours, contours, atol=2)


def test_open_project_turns_legacy_queue_into_clips_and_relinks_missing_one(
    study_window, study_pane, wait_until_idle, study_directory, tmp_path
):
    document = study_pane.document
    serialized = study_pane.serialize_state(tmp_path)
    del serialized.state["clips"]
    (study_directory / "bo").rename(study_directory / "moved")
    open_serialized(study_window, wait_until_idle, tmp_path / "old.bstudio", serialized)
    assert [clip.is_finished for clip in document.clips] == [True, True, False]
    study_pane.exporter.export_output(tmp_path / "words.csv", LipOutput(), document.clips)
    wait_until_idle(study_window)
    assert "words.csv was not written" in study_window.banner.message.text()

    missing_clip = document.clips[2]
    document.select_clip(missing_clip)
    wait_until_idle(study_window)
    study_pane.relinker.bar.relink_path(missing_clip.source.path, study_directory / "moved" / "1.mp4")
    wait_until_idle(study_window)
    assert missing_clip.is_finished
    assert missing_clip.detected_count == 9
    assert missing_clip.notes.tiers
    assert not list_broken_names(study_pane)
