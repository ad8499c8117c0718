"""The latency of stepping and seeking in the Lips pane, from the input event to the painted overlay."""

import time
from functools import partial

import av
import numpy as np
from PySide6.QtCore import QEvent, QEventLoop, QObject, Qt, QTimer
from PySide6.QtTest import QTest

from bilinear_studio.gui.shell.app import get_application
from tests.benchmarks.measurement import time_fastest_run
from tests.benchmarks.report import TargetRow
from tests.benchmarks.window_driver import create_window

STEP_COUNT = 60
SEEK_COUNTS = {"demo": 25, "1080p": 12, "4K": 6}
KEY_REPEAT_MS = 33


class PaintTimer(QObject):
    """Times an action until the pane has painted the requested frame."""

    def __init__(self, pane):
        super().__init__()
        self.pane = pane
        self.painted_frame = pane.view.frame_image
        pane.view.video.installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            self.painted_frame = self.pane.view.frame_image
        return False

    def time_action(self, action):
        """Return the seconds to the first new image and to the exact one, at the pace of key repeat."""
        previous_frame = self.painted_frame
        first_paint_seconds = None
        start = time.perf_counter()
        action()
        while True:
            elapsed = time.perf_counter() - start
            frame = self.painted_frame
            if frame is not previous_frame:
                first_paint_seconds = first_paint_seconds or elapsed
                if not frame.is_preview and frame.time == self.pane.document.current_clip.position:
                    run_event_loop(KEY_REPEAT_MS - round(1000 * elapsed))
                    return first_paint_seconds, elapsed
            # This follows the check, since `action` itself may have painted.
            get_application().processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def run_event_loop(milliseconds):
    """Unlike `QTest.qWait`, this releases the GIL to the other threads."""
    loop = QEventLoop()
    QTimer(loop, timerType=Qt.TimerType.PreciseTimer, timeout=loop.quit).start(max(0, milliseconds))
    loop.exec()


def seek_with_pyav(container, seconds):
    stream = container.streams.video[0]
    timestamp = stream.start_time + round(seconds / stream.time_base)
    container.seek(timestamp, stream=stream)
    next(frame for frame in container.decode(stream) if frame.pts >= timestamp).to_ndarray(format="rgb24")


def measure_navigation(path, name):
    window = create_window(path)
    pane = window.panes["lips"]
    timer = PaintTimer(pane)
    frame_times = pane.document.current_clip.times
    press_right = partial(QTest.keyClick, window.windowHandle(), Qt.Key.Key_Right)
    step_seconds = np.percentile([timer.time_action(press_right)[1] for _ in range(STEP_COUNT)], 95)
    yield TargetRow(f"Video, {name}: next frame with overlay, p95", step_seconds, max_value=0.016)

    seek_timings = []
    baseline_timings = []
    with av.open(str(path)) as container:
        frames = np.random.default_rng(0).permutation(np.delete(np.arange(len(frame_times)), STEP_COUNT))
        for frame in frames[: SEEK_COUNTS[name]].tolist():
            seek_timings.append(timer.time_action(partial(pane.view.timeline.setValue, frame)))
            run_event_loop(100)  # The pane's background work must not slow the baseline.
            baseline_timings.append(
                time_fastest_run(partial(seek_with_pyav, container, frame_times[frame]), 1)
            )
    first_paint_seconds, exact_seconds = np.array(seek_timings).T
    yield TargetRow(
        f"Video, {name}: any frame, exactly",
        exact_seconds.mean(),
        np.mean(baseline_timings),
        "bare PyAV",
        max_slowdown=1.2,
    )
    yield TargetRow(
        f"Video, {name}: first picture of a jump, p95", np.percentile(first_paint_seconds, 95), max_value=0.05
    )
