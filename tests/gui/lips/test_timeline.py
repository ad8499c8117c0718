from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from bilinear_studio.documents.lips.clip_state import DEMO_PATH
from bilinear_studio.gui.panes.lips import playback
from bilinear_studio.gui.panes.lips.drawing import format_time
from bilinear_studio.gui.panes.lips.lanes import CurveLane, TimeAxis
from bilinear_studio.gui.panes.lips.readings import list_quantities


@pytest.mark.parametrize("measured_count", [0, 500, 1000])
def test_curve_lane_paints_only_measured_frames(qapp, measured_count):
    lane = CurveLane(list_quantities("px")[0], np.linspace(0, 40, 1000), np.ones(measured_count))
    image = QImage(300, 40, QImage.Format.Format_ARGB32)
    image.fill(0)
    box = QRectF(200, 0, 100, 40)
    with QPainter(image) as painter:
        lane.paint(painter, box, TimeAxis(0, 40, box))
    painted_count = sum(image.pixelColor(x, 30).alpha() > 0 for x in range(200, 300))
    assert painted_count == pytest.approx(measured_count / 10, abs=1)


@pytest.mark.parametrize(
    ("seconds", "decimals", "expected"), [(59.9996, 3, "1:00.000"), (4.12, 1, "0:04.1"), (3723, 0, "1:02:03")]
)
def test_format_time_carries_rounding(seconds, decimals, expected):
    assert format_time(seconds, decimals) == expected


def test_open_textgrid_rejects_invalid_file(qtbot, window, lips, tmp_path):
    path = tmp_path / "bad.TextGrid"
    path.write_text("nothing")
    with qtbot.waitSignal(lips.failed) as failure:
        window.open_path(path)
    assert "is not a TextGrid" in failure.args[0]
    assert lips.history.step_count == 0


def test_playback_follows_clock_and_stops_at_end(qtbot, monkeypatch, window, lips, clip):
    clock = SimpleNamespace(seconds=100.0)
    monkeypatch.setattr(playback, "monotonic", lambda: clock.seconds)
    qtbot.keyClick(window.windowHandle(), Qt.Key.Key_Space)
    clock.seconds += 0.5
    qtbot.waitUntil(lambda: lips.view.frame_image.time == pytest.approx(12 / 25))
    clock.seconds += 5
    qtbot.waitUntil(lambda: not lips.view.transport.is_playing)
    assert clip.current_frame == 23


def test_sound_player_streams_from_start_time(qtbot, lips, monkeypatch):
    written_blocks = []
    stream = SimpleNamespace(samplerate=8000, latency=0.25, write=written_blocks.append)
    device = SimpleNamespace(OutputStream=lambda channels: nullcontext(stream), PortAudioError=OSError)
    monkeypatch.setattr(playback, "_import_sounddevice", lambda: device)
    monkeypatch.setattr(playback, "sound_blocks", lambda *arguments: iter([arguments]))
    job = lips.create_job()
    player = playback.SoundPlayer(job)
    with qtbot.waitSignal(player.started) as started:
        player.play_sound(DEMO_PATH, 1.0)
    qtbot.waitUntil(lambda: not job.is_busy)
    assert started.args == [0.75]
    assert written_blocks == [(DEMO_PATH, 1.0, 8000)]
