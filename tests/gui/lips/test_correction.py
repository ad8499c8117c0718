import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.lips.storage import load_study
from bilinear_studio.gui.panes.lips import comparison_dialog, training_dialog
from bilinear_studio.io.lips.model import save_lip_model, shipped_lip_model
from bilinear_studio.lips.contours import MAX_REPROJECTION_DISTANCE
from bilinear_studio.workflows.lips.exports import LipOutput
from tests.clips import write_clip
from tests.gui.lips.helpers import click_point, drag_point

SHIFT = Qt.KeyboardModifier.ShiftModifier


@pytest.fixture(autouse=True)
def reduced_adaptation(monkeypatch):
    monkeypatch.setattr("bilinear_studio.lips.adaptation._AUGMENTED_COUNT", 12)


@pytest.fixture
def original_contours(wait_until_idle, window, lips, clip):
    """The contours before any edit. Frame 8 is on show."""
    lips.view.transport.seek_frame(8)
    wait_until_idle(window)
    return clip.contours.copy()


def reload_clip(lips, directory):
    return load_study(lips.serialize_state(directory), directory, ignore_progress).clips[0]


def test_drag_makes_keyframe_that_tracking_and_export_follow(
    wait_until_idle, window, lips, clip, original_contours, tmp_path
):
    edits = []
    lips.edited.connect(lambda: edits.append(True))
    point = original_contours[8, 30]
    click_point(lips.view.mouth, point)
    assert not edits
    assert lips.history.step_count == 0

    drag_point(lips.view.mouth, point, (0, 3))
    keyframe = clip.contours[8].copy()
    assert edits
    assert keyframe[30] == pytest.approx(np.add(point, (0, 3)))
    assert keyframe[27, 1] > original_contours[8, 27, 1] + 1
    lips.exporter.export_output(tmp_path / "a.csv", LipOutput("frames"), [clip])
    unfinished = reload_clip(lips, tmp_path)
    assert unfinished.status.is_outdated
    assert np.array_equal(unfinished.annotations.keyframes[8], keyframe)
    wait_until_idle(window)
    assert ((clip.contours - original_contours)[[7, 9], 30, 1] > 1).all()
    assert "keyframe" in (tmp_path / "a.csv").read_text().splitlines()[9]
    assert np.array_equal(clip.contours[8], keyframe)
    assert lips.view.mouth.badge == "Keyframe"


def test_undo_and_redo_restore_tracks_without_tracking_again(
    wait_until_idle, trigger_action, window, lips, clip, original_contours
):
    drag_point(lips.view.mouth, original_contours[8, 30], (0, 3))
    wait_until_idle(window)
    corrected = clip.contours.copy()
    trigger_action(window, "Remove keyframe")
    wait_until_idle(window)
    assert np.array_equal(clip.contours, original_contours)
    assert not clip.arrays.keyframes.any()
    history = lips.history
    for step, expected in (
        (history.undo, corrected),
        (history.undo, original_contours),
        (history.redo, corrected),
    ):
        lips.view.transport.seek_frame(0)
        step()
        assert clip.is_finished
        assert clip.current_frame == 8
        assert np.array_equal(clip.contours, expected)


def test_keyframe_survives_saving_and_change_of_method(
    wait_until_idle, trigger_action, window, lips, clip, original_contours, tmp_path
):
    drag_point(lips.view.mouth, original_contours[8, 30], (0, 3))
    wait_until_idle(window)
    window.project.save_to(tmp_path / "a.bstudio")
    wait_until_idle(window)
    window.open_path(tmp_path / "a.bstudio")
    wait_until_idle(window)
    reopened = lips.document.current_clip
    assert reopened is not clip
    assert np.array_equal(reopened.contours, clip.contours)
    trigger_action(window, "Plain snake")
    wait_until_idle(window)
    assert "snake" in reopened.model.name
    assert np.array_equal(reopened.contours[8], clip.contours[8])
    assert not np.array_equal(reopened.contours[9], clip.contours[9])


def test_escape_cancels_drag(trigger_action, window, lips, clip):
    contour = clip.contours[0].copy()
    drag_point(lips.view.mouth, contour[10], (0, -2), should_release=False)
    trigger_action(window, "Back to the tracked shape")
    assert np.array_equal(lips.view.mouth.contour, contour)
    assert lips.history.step_count == 0


def test_drag_with_modifier_moves_one_point_that_later_drags_keep(wait_until_idle, window, lips, clip):
    mouth = lips.view.mouth
    contour = clip.contours[0].copy()
    drag_point(mouth, contour[10], (0, -2), SHIFT)
    assert np.flatnonzero((clip.contours[0] != contour).any(axis=1)).tolist() == [10]
    drag_point(mouth, contour[30], (0, 2))
    assert clip.contours[0, 10] == pytest.approx(contour[10] + (0, -2))
    clip.arrays.inner[0] = inner = (contour + contour.mean(axis=0)) / 2
    lips.view.refresh_frame()
    drag_point(mouth, inner[30], (0, 1))
    wait_until_idle(window)
    assert (clip.arrays.inner[0] - inner)[[10, 30], 1] == pytest.approx([0, 1])


def test_seeking_ends_unfinished_drag(wait_until_idle, window, lips, clip):
    lips.view.video.drag_started.emit()
    assert lips.view.draft
    lips.view.transport.seek_frame(5)
    wait_until_idle(window)
    assert lips.view.displayed_frame == 5
    assert not np.shares_memory(lips.view.video.contour, clip.contours)


def test_next_doubtful_frame_cycles_through_least_confident_frames(trigger_action, window, clip):
    # Ordinary speech is under the limit, but not by much.
    assert MAX_REPROJECTION_DISTANCE / 4 < clip.arrays.pull.max() < MAX_REPROJECTION_DISTANCE
    clip.arrays.pull[:] = 0
    clip.arrays.confidence[:] = 1
    clip.arrays.confidence[[5, 6, 7, 15]] = 0.4, 0.2, 0.3, 0.1
    for expected_frame in (6, 15, 6):
        trigger_action(window, "Next doubtful frame")
        assert clip.current_frame == expected_frame


def test_spot_check_reports_error_without_changing_track(wait_until_idle, trigger_action, window, lips, clip):
    contours = clip.contours.copy()
    trigger_action(window, "Start a spot check")
    for distance in (4, 0):
        wait_until_idle(window)
        drag_point(lips.view.mouth, contours[clip.current_frame, 0], (-distance, 0), SHIFT)
        trigger_action(window, "Accept this frame")
    trigger_action(window, "End the spot check")
    text = QGuiApplication.clipboard().text()
    assert text.startswith("On 2 randomly")
    assert " 2.1" in text.partition("absolute")[2]
    assert np.array_equal(clip.contours, contours)
    assert clip.is_finished


def test_frames_marked_as_no_mouth_stay_empty(wait_until_idle, trigger_action, window, lips, clip, tmp_path):
    for frame, title in ((3, "Mark as no mouth"), (5, "Mark as no mouth since the last mark")):
        lips.view.transport.seek_frame(frame)
        wait_until_idle(window)
        trigger_action(window, title)
    wait_until_idle(window)
    assert np.flatnonzero(~clip.track.seen).tolist() == [3, 4, 5]
    assert np.isnan(clip.arrays.inner[4]).all()
    assert lips.view.mouth.badge == "Marked as no mouth"
    assert reload_clip(lips, tmp_path).annotations.empty_frames == {3, 4, 5}
    trigger_action(window, "Remove keyframe")
    wait_until_idle(window)
    assert np.flatnonzero(~clip.track.seen).tolist() == [3, 4]


def test_clicked_face_is_tracked_compared_and_trained_on(
    open_videos, wait_until_idle, trigger_action, two_face_video, monkeypatch
):
    window, lips = open_videos(two_face_video)
    clip = lips.document.current_clip
    was_right_face = clip.contours[0, 0, 0] > 180
    lips.view.transport.seek_frame(2)
    trigger_action(window, "Choose a face…")
    wait_until_idle(window)
    click_point(lips.view.video, (90 if was_right_face else 270, 90))
    wait_until_idle(window)
    assert clip.detected_count == 4
    assert ((clip.contours[..., 0] > 180) != was_right_face).all()

    for title, dialog_class in (
        ("Compare the methods…", comparison_dialog.MethodComparisonDialog),
        ("Train for this talker…", training_dialog.TrainingDialog),
    ):
        references = record_reference_contours(monkeypatch)
        trigger_action(window, title)
        wait_until_idle(window)
        lips.findChild(dialog_class).reject()
        assert np.array_equal(references, clip.contours[[2]])


def record_reference_contours(monkeypatch):
    """Return a list that receives the `reference_contour` of each comparison and proposal."""
    references = []
    compare_methods = comparison_dialog.compare_methods_on_frame

    def record_comparison(seeker, frame, model, lead_in, reference_contour, progress):
        references.append(reference_contour)
        return compare_methods(seeker, frame, model, lead_in, reference_contour, progress)

    def record_proposal(path, time, model, reference_contour, progress, user_contours):
        references.append(reference_contour)
        return []

    monkeypatch.setattr(comparison_dialog, "compare_methods_on_frame", record_comparison)
    monkeypatch.setattr(training_dialog, "propose_examples", record_proposal)
    return references


def test_marked_corners_start_close_up_with_any_model(wait_until_idle, window, lips, clip, images, tmp_path):
    corners = clip.contours[2, ::20]
    x, y = origin = corners.mean(axis=0).astype(int) - (36, 24)
    window.open_path(
        write_clip(tmp_path / "close.mp4", [image[y : y + 48, x : x + 72] for image in images[:4]])
    )
    wait_until_idle(window)
    close_up = lips.document.current_clip
    assert "corners" in window.banner.message.text()
    lips.view.transport.seek_frame(2)
    for corner in corners[::-1] - origin:
        click_point(lips.view.video, corner + 1)
    wait_until_idle(window)
    assert close_up.detected_count == 4
    assert close_up.contours[2, ::20] == pytest.approx(corners - origin, abs=2.5)

    save_lip_model(tmp_path / "mine.npz", shipped_lip_model())
    lips.tracker_settings.use_model(tmp_path / "mine.npz")
    wait_until_idle(window)
    assert close_up.model.name.startswith("mine.npz")
    assert close_up.detected_count == 4
