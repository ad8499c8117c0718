import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialogButtonBox

from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.panes.lips.calibration import LengthDialog
from tests.gui.lips.helpers import INTERVALS, click_point, get_lanes, open_serialized, write_textgrid


def open_length_dialog(trigger_action, window):
    """Mark 100 pixels, and return the dialog with 50 mm typed."""
    lips = window.panes["lips"]
    trigger_action(window, "Mark a known length…")
    for y in (40, 140):
        click_point(lips.view.video, (90, y))
    dialog = lips.findChild(LengthDialog)
    dialog.length_box.setValue(50)
    return dialog


def test_length_and_tiers_are_shown_undone_and_saved(
    wait_until_idle, trigger_action, window, lips, clip, tmp_path
):
    widths_px = get_lanes(lips)["Width"].values
    open_length_dialog(trigger_action, window).accept()
    window.open_path(write_textgrid(tmp_path / "a.TextGrid", "utf-16"))
    wait_until_idle(window)
    assert get_lanes(lips)["Width"].values[0] == pytest.approx(widths_px[0] / 2, rel=0.02)
    assert lips.view.readings.quantities[0].unit == "mm"
    assert list(get_lanes(lips)["phones"].tier.intervals) == INTERVALS
    lane_menu = lips.timeline_controller.lane_menu
    lane_menu.aboutToShow.emit()
    next(action for action in lane_menu.actions() if action.text() == "Area").trigger()
    notes = clip.notes
    serialized = lips.serialize_state(tmp_path)

    lips.history.undo()
    lips.history.undo()
    wait_until_idle(window)
    assert "phones" not in get_lanes(lips)
    np.testing.assert_array_equal(get_lanes(lips)["Width"].values, widths_px)

    open_serialized(window, wait_until_idle, tmp_path / "a.bstudio", serialized)
    assert lips.document.current_clip.notes == notes
    assert {"Area", "phones"} <= set(get_lanes(lips))
    assert get_lanes(lips)["Area"].quantity.unit == "mm²"


def test_mark_length_rejects_equal_endpoints(qtbot, lips, clip):
    with qtbot.waitSignal(lips.failed):
        lips.calibration.mark_length(clip, 0, np.zeros((2, 2)), 10)
    assert lips.history.step_count == 0


@pytest.mark.parametrize("is_transferred", [False, True])
def test_length_dialog_transfers_length_only_when_asked(
    open_videos, write_recording, wait_until_idle, trigger_action, is_transferred
):
    window, lips = open_videos(*map(write_recording, ("bo/1.mp4", "ann/1.mp4", "ann/2.mp4")))
    dialog = open_length_dialog(trigger_action, window)
    if is_transferred:
        dialog.scope_box.setCurrentIndex(1)
    dialog.accept()
    wait_until_idle(window)
    assert [bool(clip.notes.calibration) for clip in lips.document.clips] == [False, is_transferred, True]


def test_length_dialog_asks_before_escape_discards_points(qtbot, trigger_action, expect_prompt, window):
    dialog = open_length_dialog(trigger_action, window)
    expect_prompt("Cancel", "Discard the two points that you marked?")
    qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    assert dialog.isVisible()
    dialog.findChild(QDialogButtonBox).rejected.emit()
    assert not dialog.isVisible()


def test_mark_length_keeps_mark_when_transfer_is_cancelled(open_videos, write_recording):
    window, lips = open_videos(write_recording("ann/1.mp4"), write_recording("ann/2.mp4"))
    first, second = lips.document.clips
    window.project.clear_modified()
    lips.calibration.mark_length(second, 0, np.array([[0, 0], [0, 100]]), 50, [first])
    for job in find_jobs(lips):
        job.cancel()
    assert second.notes.calibration.length_mm == 50
    assert window.isWindowModified()


def test_mark_length_rejects_untracked_face(open_videos, wait_until_idle, two_face_video):
    window, lips = open_videos(two_face_video)
    clip = lips.document.current_clip
    lips.calibration.mark_length(clip, 0, (clip.contours[0, ::20] + (180, 0)) % 360, 50)
    wait_until_idle(window)
    assert clip.notes.calibration is None
    assert "another face" in window.banner.message.text()


@pytest.mark.parametrize("action", ["Choose a face…", "Mark the mouth’s corners…"])
@pytest.mark.parametrize("is_same_face", [False, True])
def test_changing_face_removes_calibration_in_one_undo_step(
    open_videos, wait_until_idle, trigger_action, two_face_video, action, is_same_face
):
    window, lips = open_videos(two_face_video)
    clip = lips.document.current_clip
    lips.calibration.mark_length(clip, 0, clip.contours[0, ::20], 50)
    wait_until_idle(window)
    calibration = clip.notes.calibration
    corners = clip.contours[0, ::20].copy()
    if not is_same_face:
        corners[:, 0] = (corners[:, 0] + 180) % 360
    trigger_action(window, action)
    wait_until_idle(window)
    for point in corners if "corners" in action else corners[:1]:
        click_point(lips.view.video, point)
    wait_until_idle(window)
    assert clip.contours[0, ::20] == pytest.approx(corners, abs=3)
    assert clip.notes.calibration == (calibration if is_same_face else None)
    assert ("known length" in window.banner.message.text()) != is_same_face
    lips.history.undo()
    assert clip.notes.calibration == calibration
    assert clip.annotations.start_corners == {}
