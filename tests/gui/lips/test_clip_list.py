import json
import os
import signal

import numpy as np
import pytest

from bilinear_studio.documents.lips.calibration import name_talker
from bilinear_studio.documents.lips.corrections import set_keyframe
from bilinear_studio.workflows.lips import batch
from bilinear_studio.workflows.lips.exports import LipOutput
from bilinear_studio.workflows.lips.tracking import track_video
from tests.gui.lips.helpers import INTERVALS, open_serialized, read_rows


def test_study_is_reviewed_calibrated_exported_and_reopened(
    study_window, study_pane, wait_until_idle, trigger_action, tmp_path
):
    document = study_pane.document
    clip_list = study_pane.clips_card.clip_list
    first, second, other = clips = document.clips
    assert list(clip_list.review_counts.values()) == [0, 2, 0]
    document.select_clip(other)
    trigger_action(study_window, "Next doubtful frame")
    assert document.current_clip is second
    assert second.current_frame == 6
    trigger_action(study_window, "Accept this stretch")
    assert not any(clip_list.review_counts.values())

    document.select_clip(first)
    keyframe = first.contours[2] + (0, 1)
    set_keyframe(document, 2, keyframe)
    trigger_action(study_window, "Next clip")
    study_pane.calibration.mark_length(second, 0, np.array([[0, 0], [0, 100]]), 50, [first])
    wait_until_idle(study_window)
    assert document.current_clip is second
    assert first.is_finished
    for renamed in (first, second):
        name_talker(document, [renamed], "Cy")
        assert second.notes.calibration
        assert not first.notes.calibration
        document.history.undo()
    name_talker(document, [other], "Bo")
    study_pane.exporter.export_output(tmp_path / "words.csv", LipOutput(filtered=False), clips)
    wait_until_idle(study_window)
    rows = read_rows(tmp_path / "words.csv")[:: len(INTERVALS)]
    assert [(row["talker"], row["clip"], row["keyframes"]) for row in rows] == [
        ("ann", "1", "1"),
        ("ann", "2", "0"),
        ("Bo", "1", "0"),
    ]
    assert float(rows[0]["mean_width_mm"]) == pytest.approx(first.arrays.measures[:8, 0].mean() / 2, rel=0.04)
    assert float(rows[2]["mean_width_px"]) == pytest.approx(other.arrays.measures[:8, 0].mean())
    assert rows[2]["mean_width_mm"] == ""
    record = json.loads((tmp_path / "words.json").read_text())
    assert record["clips"][0]["calibration"]["marked_on"] == "2.mp4"

    open_serialized(
        study_window, wait_until_idle, tmp_path / "a.bstudio", study_pane.serialize_state(tmp_path)
    )
    assert list(document.state.talkers.values()) == ["ann", "ann", "Bo"]
    assert document.current_clip is document.clips[1]
    for original, reopened in zip(clips, document.clips, strict=True):
        assert reopened is not original
        assert reopened.notes == original.notes
        assert reopened.annotations.accepted_frames == original.annotations.accepted_frames
        np.testing.assert_array_equal(reopened.contours, original.contours)
    np.testing.assert_array_equal(document.clips[0].annotations.keyframes[2], keyframe)


def test_undo_restores_removed_clip_and_returns_to_edited_clip(study_window, study_pane, trigger_action):
    document = study_pane.document
    clips = document.clips
    corrected = document.current_clip
    trigger_action(study_window, "Make a keyframe")
    trigger_action(study_window, "Remove the selected clips")
    assert corrected not in document.clips
    document.history.undo()
    assert document.clips == clips
    assert corrected.annotations.keyframes
    document.select_clip(clips[2])
    trigger_action(study_window, "Remove the selected clips")
    assert list(document.state.talkers.values()) == ["ann", "ann"]
    document.history.undo()
    document.history.undo()
    assert document.current_clip is corrected
    assert not corrected.annotations.keyframes


def test_name_talker_keeps_labels_distinct_when_talkers_merge(open_videos, write_recording):
    _, lips = open_videos(write_recording("ann/take.mp4"), write_recording("anne/take.mp4"))
    name_talker(lips.document, lips.document.clips, "Ann")
    assert list(lips.document.state.labels.values()) == [("Ann", "", "take"), ("Ann", "", "take (2)")]


def track_or_kill_worker(video, progress):
    if video.parent.name == "bo":
        os.kill(os.getpid(), signal.SIGTERM)
    return video, track_video(video, progress=progress)


def test_tracking_fails_only_clip_of_killed_worker(open_videos, study_directory, monkeypatch):
    monkeypatch.setattr(batch, "_MIN_PARALLEL_BYTES", 0)
    monkeypatch.setattr(batch, "_try_tracking", track_or_kill_worker)
    _, lips = open_videos(study_directory)
    clips = lips.document.clips
    assert [clip.is_finished for clip in clips] == [True, True, False]
    assert "was killed" in clips[2].status.error_message
