"""Drives the real window, and measures how long its event loop is blocked."""

import atexit
import sys
import time

import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QFileDialog, QMessageBox

from bilinear_studio.gui.framework import pane
from bilinear_studio.gui.shell.app import get_application, preload_modules
from bilinear_studio.gui.shell.window import MainWindow
from bilinear_studio.gui.widgets.banner import Banner
from tests.benchmarks.measurement import BlockingTime, Cost, get_peak_megabytes, read_clocks

HEARTBEAT_INTERVAL_MS = 2
POLL_INTERVAL_MS = 20
MIN_IDLE_POLLS = 8  # Some views update after a short delay when their job ends.

_errors = []


def create_window(path=None):
    """Return an idle window, as it is a few seconds after launch. An error in its banner fails the case."""
    get_application()
    QMessageBox.question = lambda *_: QMessageBox.StandardButton.Discard
    Banner.show_error = lambda _, message: _errors.append(RuntimeError(message))
    sys.excepthook = lambda _type, error, _traceback: _errors.append(error)
    window = MainWindow(path)
    window.show()
    window.activateWindow()
    atexit.register(window.close)
    preload_modules()
    run_until_idle(window)
    return window


def run_until_idle(window, action=lambda: None, accept_dialogs=True):
    """Call `action`, and wait until `window` is idle.

    Returns:
        The elapsed wall-clock and CPU seconds, and the `BlockingTime`.
    """
    loop = QEventLoop()
    heartbeats = []
    idle_times = []

    def record_heartbeat():
        heartbeats.append((time.perf_counter(), time.thread_time()))

    def poll_window():
        if window.is_busy:
            idle_times.clear()
        elif accept_dialogs and isinstance(dialog := get_application().activeModalWidget(), QDialog):
            dialog.accept()
            idle_times.clear()
        else:
            idle_times.append(read_clocks())
        if _errors or len(idle_times) >= MIN_IDLE_POLLS:
            loop.quit()

    timers = [
        QTimer(interval=interval, timerType=Qt.TimerType.PreciseTimer, timeout=slot)
        for interval, slot in ((HEARTBEAT_INTERVAL_MS, record_heartbeat), (POLL_INTERVAL_MS, poll_window))
    ]
    start_times = read_clocks()
    record_heartbeat()
    action()
    record_heartbeat()
    for timer in timers:
        timer.start()
    loop.exec()
    for timer in timers:
        timer.stop()
    if _errors:
        raise _errors.pop(0)
    # The first idle poll may precede the painting of the result.
    elapsed = np.subtract(idle_times[1], start_times)
    return elapsed, BlockingTime(*np.diff(heartbeats, axis=0).max(axis=0).tolist())


class WindowDriver:
    """Performs steps in a new window. Each step returns when the window is idle."""

    def __init__(self):
        self.window = create_window()
        self._step_timings = []

    def run_step(self, action, accept_dialogs=True):
        self._step_timings.append(run_until_idle(self.window, action, accept_dialogs))

    def show_pane(self, name, page=None, open_demo=True):
        self.run_step(lambda: self.window.show_pane(name, open_demo))
        if page:
            self.run_step(lambda: self.window.get_pane(name).show_page(page, open_demo))

    def open_path(self, path, accept_dialogs=True):
        self.run_step(lambda: self.window.open_path(path), accept_dialogs)

    def hover_over(self, view):
        position = view.mapTo(self.window, view.rect().center())
        self.run_step(lambda: QTest.mouseMove(self.window.windowHandle(), position))

    def trigger_file_action(self, title_prefix, path):
        """Trigger the first File action that starts with `title_prefix`. Its file dialog returns `path`."""
        pane.prompt_save_path = lambda *_: path
        QFileDialog.getOpenFileName = lambda *_, **__: (str(path), "")
        actions = (
            action for action in self.window.get_active_actions() if action.menu_path.startswith("File")
        )
        self.run_step(next(action for action in actions if action.text().startswith(title_prefix)).trigger)

    def measure_steps(self, run_steps):
        """Return the total `Cost` and the longest `BlockingTime` of the steps that `run_steps` performs."""
        self._step_timings.clear()
        run_steps()
        elapsed, blocking_times = zip(*self._step_timings, strict=True)
        cost = Cost(*np.sum(elapsed, axis=0).tolist(), get_peak_megabytes())
        return cost, BlockingTime(*np.max(blocking_times, axis=0).tolist())
