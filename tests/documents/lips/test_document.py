from dataclasses import replace

import numpy as np
import pytest

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.lips import scheduler
from bilinear_studio.documents.lips.calibration import name_talker
from bilinear_studio.documents.lips.clip import TrackingStage
from bilinear_studio.documents.lips.clip_state import TrackingAnnotations
from bilinear_studio.documents.lips.corrections import choose_method, set_keyframe
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.documents.lips.loading import read_clip
from bilinear_studio.documents.lips.storage import load_study, serialize_study
from bilinear_studio.documents.lips.study import Study
from bilinear_studio.workflows.lips.tracking import track_video
from tests.runners import ManualRunner

SENTINEL_CONFIDENCE = 0.625


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("keyframe_indices", [(), (1, 5)])
def test_document_track_matches_track_video(document, method, keyframe_indices):
    clip = document.current_clip
    keyframes = {frame: clip.contours[frame] + 1 for frame in keyframe_indices}
    document.retrack_with("correcting", TrackingAnnotations(keyframes=keyframes, method=method))
    document.runner.finish_tasks()
    expected = track_video(clip.source.path, keyframes=keyframes, method=method)
    # `track_video` stores single precision.
    np.testing.assert_array_equal(clip.contours.astype(np.float32), expected.contours)
    np.testing.assert_array_equal(clip.track.confidence.astype(np.float32), expected.confidence)
    np.testing.assert_allclose(clip.track.head, expected.head, atol=1e-3)


def test_keyframe_runs_each_stage_in_order(document):
    clip = document.current_clip
    set_keyframe(document, 2, clip.contours[2] + 1)
    stages = []
    while document.runner.is_busy:
        stages.append(clip.status.stage)
        document.runner.finish_task()
    assert stages == [TrackingStage.ADAPT_MODEL, TrackingStage.RETRACK_FRAMES, TrackingStage.MEASURE_HEAD]
    assert document.is_current


def test_cancel_keeps_edit_and_only_resume_continues(document):
    clip = document.current_clip
    set_keyframe(document, 2, clip.contours[2] + 1)
    document.runner.cancel()
    name_talker(document, [clip], "Zoë")
    assert list(clip.annotations.keyframes) == [2]
    assert document.is_stale
    document.toggle_tracking()
    document.runner.finish_tasks()
    assert clip.is_finished


def test_cancel_reports_pending_export(untracked_document, batch_runner, tmp_path):
    errors = []
    untracked_document.failed.connect(errors.append)
    untracked_document.export_when_tracked(tmp_path / "a.csv", untracked_document.clips, pytest.fail)
    untracked_document.runner.cancel()
    assert not errors
    batch_runner.cancel()
    assert errors == ["a.csv was not written, because tracking did not end."]


def test_missing_video_fails_only_its_own_clip(untracked_document, batch_runner):
    untracked_document.clips[0].source.path.unlink()
    untracked_document.runner.finish_tasks()
    batch_runner.finish_tasks()
    assert [bool(clip.status.error_message) for clip in untracked_document.clips] == [True, False, False]
    assert [clip.is_finished for clip in untracked_document.clips] == [False, True, True]


def test_undo_does_not_revert_relinking(document, tmp_path):
    clip = document.current_clip
    choose_method(document, "snake")
    moved_path = clip.source.path.rename(tmp_path / "moved.mp4")
    document.relink_clips({clip: replace(clip.source, path=moved_path)})
    document.runner.finish_tasks()
    assert clip.is_finished
    document.history.undo()
    assert clip.annotations.method == "default"
    assert clip.source.path == moved_path
    assert not document.history.can_undo


def test_undo_of_opening_returns_to_previous_study_and_clip(document):
    clips = document.clips
    document.select_clip(clips[2])
    other_study = Study.from_clips([read_clip(clips[0].source.path, ignore_progress)])
    document.open_snapshot("Open", Snapshot(other_study))
    document.history.undo()
    assert document.clips == clips
    assert document.current_clip is clips[2]
    assert not document.scheduler.is_busy


def test_undo_keeps_toggled_lanes(document):
    name_talker(document, document.clips, "Zoë")
    document.toggle_lane("Area")
    document.history.undo()
    assert [clip.toggled_lanes for clip in document.clips] == [{"Area"}] * 3


@pytest.mark.parametrize("has_same_model", [True, False])
def test_loaded_partial_track_resumes_only_with_same_model(study_directory, monkeypatch, has_same_model):
    monkeypatch.setattr(scheduler, "CHECKPOINT_FRAME_COUNT", 6)
    clip = read_clip(study_directory / "ann" / "1.mp4", ignore_progress)
    clip.append_frames(list(clip.track_remaining_frames(ignore_progress))[:4])
    clip.apply_state(
        clip.state.revise_annotations(TrackingAnnotations(keyframes={0: clip.contours[0] + 0.5}))
    )
    adapted_model = clip.adapt_model(ignore_progress)
    clip.set_model(adapted_model if has_same_model else replace(adapted_model, name="older"))
    clip.mark_up_to_date()
    clip.arrays.confidence[2] = SENTINEL_CONFIDENCE
    serialized = serialize_study(Study.from_clips([clip]), clip, study_directory)

    document = StudyDocument(ManualRunner(), ManualRunner())
    document.reset_to(Snapshot(load_study(serialized, study_directory, ignore_progress)))
    reopened = document.current_clip
    checkpoints = []
    document.edited.connect(lambda: checkpoints.append(reopened.status.is_complete))
    document.runner.finish_tasks()
    assert (reopened.arrays.confidence[2] == SENTINEL_CONFIDENCE) == has_same_model
    assert reopened.model.name == adapted_model.name
    assert checkpoints == [False, True]
    if has_same_model:
        clip.append_frames(list(clip.track_remaining_frames(ignore_progress)))
        np.testing.assert_array_equal(reopened.contours, clip.contours)
