"""Stopping, resuming and repeating tracking in the window."""

import subprocess
import sys
import threading
from itertools import islice

import numpy as np
import pytest

from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.workflows.lips.exports import LipOutput
from bilinear_studio.workflows.lips.tracking import track_video
from tests.gui.lips.helpers import get_banner_text

CLOSE_WHILE_TRACKING = """
from PySide6.QtCore import QTimer
from bilinear_studio.documents.lips.clip_state import DEMO_PATH
from bilinear_studio.gui.shell.app import get_application
from bilinear_studio.gui.shell.window import MainWindow

app = get_application()
window = MainWindow(DEMO_PATH)
window.show()
document = window.panes["lips"].document
document.scheduler.track_changed.connect(lambda clip: QTimer.singleShot(0, window.close))
exit_code = app.exec()
assert 0 < document.current_clip.tracked_count < 765
raise SystemExit(exit_code)
"""


@pytest.fixture
def stalled_window(qtbot, monkeypatch, create_window, video):
    """A window whose tracker blocks after ten frames until it is cancelled."""
    track_remaining_frames = Clip.track_remaining_frames

    def track_then_stall(clip, progress):
        for result in islice(track_remaining_frames(clip, progress), 10):
            threading.Event().wait(0.002)
            yield result
        while True:
            progress(0.5)
            threading.Event().wait(0.002)

    with monkeypatch.context() as patch:
        patch.setattr(Clip, "track_remaining_frames", track_then_stall)
        patch.setattr("bilinear_studio.gui.framework.jobs.BATCH_SECONDS", 0)
        window = create_window(video)
        document = window.panes["lips"].document
        qtbot.waitUntil(
            lambda: document.is_open and document.current_clip.tracked_count == 10, timeout=60_000
        )
    return window


def test_export_finishes_stopped_tracking(stalled_window, wait_until_idle, trigger_action, video, tmp_path):
    lips = stalled_window.panes["lips"]
    trigger_action(stalled_window, "Stop tracking")
    lips.view.transport.seek_frame(15)
    wait_until_idle(stalled_window)
    assert lips.view.mouth.badge == "Not tracked yet"
    assert lips.view.video.contour is None
    assert "10 of 24 frames tracked" in lips.status

    lips.exporter.export_output(tmp_path / "a.csv", LipOutput("frames"), lips.document.clips)
    wait_until_idle(stalled_window)
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 25
    assert lips.view.video.contour is not None
    assert np.abs(lips.document.current_clip.contours - track_video(video).contours).mean() < 0.2


def test_stop_tracking_reports_unwritten_export(stalled_window, wait_until_idle, trigger_action, tmp_path):
    lips = stalled_window.panes["lips"]
    lips.exporter.export_output(tmp_path / "a.csv", LipOutput("frames"), lips.document.clips)
    assert lips.is_exporting
    trigger_action(stalled_window, "Stop tracking")
    assert "a.csv was not written" in get_banner_text(stalled_window)
    trigger_action(stalled_window, "Resume tracking")
    wait_until_idle(stalled_window)
    assert lips.document.current_clip.status.is_complete
    assert not list(tmp_path.iterdir())


def test_keyframe_added_during_tracking_is_kept(stalled_window, wait_until_idle, trigger_action):
    clip = stalled_window.panes["lips"].document.current_clip
    keyframe = clip.contours[0].copy()
    trigger_action(stalled_window, "Make a keyframe")
    wait_until_idle(stalled_window)
    assert clip.is_finished
    assert clip.detected_count == 24
    assert "adapted" in clip.model.name
    assert np.array_equal(clip.contours[clip.arrays.keyframes], [keyframe])


def test_project_saved_during_tracking_resumes(
    qtbot, stalled_window, create_window, wait_until_idle, video, short_demo, tmp_path
):
    stalled_window.project.save_to(tmp_path / "a.bstudio")
    qtbot.waitUntil(lambda: stalled_window.project.path is not None)
    window = create_window(video)
    window.open_path(tmp_path / "a.bstudio")
    wait_until_idle(window)
    clip = window.panes["lips"].document.current_clip
    assert clip.detected_count == 24
    assert np.array_equal(
        clip.contours[:10], stalled_window.panes["lips"].document.current_clip.contours[:10]
    )


def test_track_again_can_be_undone(wait_until_idle, trigger_action, window, lips, clip):
    contours = clip.contours
    trigger_action(window, "Track again")
    wait_until_idle(window)
    assert clip.contours is not contours
    assert clip.detected_count == 24
    lips.history.undo()
    assert clip.contours is contours


def test_closing_during_tracking_exits_cleanly():
    result = subprocess.run([sys.executable, "-c", CLOSE_WHILE_TRACKING], capture_output=True, timeout=60)
    assert result.returncode == 0, result.stderr
    assert b"Traceback" not in result.stderr, result.stderr
