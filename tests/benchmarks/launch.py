"""The time from starting Python to the painted demo, against an empty PySide6 and pyqtgraph window."""

import statistics
import subprocess
import sys
import time

from tests.benchmarks.report import TargetRow

PRELUDE = """
import os
def exit_after_paint(widget_class, is_ready):
    original_paint = widget_class.paintEvent
    def paint_and_exit(self, event):
        original_paint(self, event)
        if is_ready(self):
            print(flush=True)
            os._exit(0)
    widget_class.paintEvent = paint_and_exit
"""
STUDIO_SCRIPT = """
from bilinear_studio.cli.main import main
from bilinear_studio.gui.shell import app
def get_application(get_original=app.get_application):
    from bilinear_studio.gui.widgets.image import ImageView
    exit_after_paint(ImageView, lambda view: not view.image.isNull())
    return get_original()
app.get_application = get_application
main()
"""
BASELINE_SCRIPT = """
from PySide6.QtWidgets import QApplication
import pyqtgraph as pg
exit_after_paint(pg.PlotWidget, lambda view: True)
app = QApplication([])
view = pg.PlotWidget()
view.show()
app.exec()
"""


def time_first_paint(script):
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", PRELUDE + script], stdout=subprocess.PIPE) as process:
        if not process.stdout.readline():
            raise RuntimeError("The process exited before its window was painted.")
        return time.perf_counter() - start


def measure_launch():
    timings = [(time_first_paint(STUDIO_SCRIPT), time_first_paint(BASELINE_SCRIPT)) for _ in range(7)]
    seconds, baseline_seconds = map(statistics.median, zip(*timings, strict=True))
    yield TargetRow(
        "Launch to the demo, fitted and painted",
        seconds,
        baseline_seconds,
        "An empty pyqtgraph window",
        max_slowdown=2,
    )
