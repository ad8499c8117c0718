"""Quit the real application during each kind of job: python -m tests.trials.closing"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

PAGE_CASES = ("explore", "generalise/classify", "generalise/extrapolate", "generalise/translate")
PAGE_CASES += ("fonts/editor", "fonts/compare", "fonts/warp", "surfaces", "lips")
ACTION_CASES = ("explore:Sweep…", "lips:Compare the methods…", "lips:Train for this talker…", "lips:queue")
QUIT_DELAY_MS = 30
QUEUE_QUIT_DELAY_MS = 2500


def quit_during_job(case, directory):
    """Run in the subprocess: quit while the page of `case` opens, or else during its action."""
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication, QMessageBox

    from bilinear_studio.gui.framework import pane
    from bilinear_studio.gui.framework.jobs import find_jobs
    from bilinear_studio.gui.shell import app
    from bilinear_studio.gui.shell.window import MainWindow

    location, _, action_title = case.partition(":")
    pane_name, _, page_name = location.partition("/")
    pane.prompt_save_path = lambda *_: directory / "sweep.mp4"

    def open_page():
        (window,) = (widget for widget in QApplication.topLevelWidgets() if isinstance(widget, MainWindow))
        current_pane = window.show_pane(pane_name, open_demo=not page_name)
        if page_name:
            current_pane.show_page(page_name)
        if action_title:
            trigger_when_idle(window)
        else:
            QTimer.singleShot(QUIT_DELAY_MS, lambda: close_window(window))

    def trigger_when_idle(window):
        if window.is_busy:
            QTimer.singleShot(50, lambda: trigger_when_idle(window))
        elif action_title == "queue":
            _queue_videos(window.panes["lips"], directory)
            QTimer.singleShot(QUEUE_QUIT_DELAY_MS, lambda: close_window(window))
        else:
            next(action for action in window.get_active_actions() if action.text() == action_title).trigger()
            QTimer.singleShot(QUIT_DELAY_MS, lambda: close_window(window))

    def close_window(window):
        print(sum(job.is_busy for job in find_jobs(window)), time.time(), flush=True)
        window.project.clear_modified()
        QTimer.singleShot(0, confirm_quit)
        window.close()

    def confirm_quit():
        if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
            next(button for button in box.buttons() if button is not box.defaultButton()).click()

    app.get_application()
    QTimer.singleShot(0, open_page)
    sys.exit(app.run_application(None))


def _queue_videos(lips_pane, directory):
    """Open enough videos for the queue to use worker processes."""
    from bilinear_studio.io.resources import get_resource_path

    content = get_resource_path("demos/cap13_edit2.mp4").read_bytes()
    paths = [directory / f"{index}.mp4" for index in range(10)]
    for index, path in enumerate(paths):
        path.write_bytes(content + bytes(index))  # Identical files would be deduplicated.
    lips_pane.open_paths(paths)


def main():
    failure_count = 0
    for case in (*PAGE_CASES, *ACTION_CASES):
        with TemporaryDirectory() as directory:
            xdg_variables = {f"XDG_{kind}_HOME": directory for kind in ("CONFIG", "STATE", "DATA")}
            process = subprocess.run(
                [sys.executable, "-m", __spec__.name, case, directory],
                env=os.environ | xdg_variables | {"QT_QPA_PLATFORM": "offscreen"},
                capture_output=True,
                text=True,
                timeout=90,
            )
        job_count, quit_time = process.stdout.split() or (0, "nan")
        seconds = time.time() - float(quit_time)
        print(f"{case:30} {job_count} running, exit {process.returncode} after {seconds:.1f} s", flush=True)
        if process.returncode or "Traceback" in process.stderr:
            failure_count += 1
            print(process.stderr)
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    if sys.argv[1:]:
        quit_during_job(sys.argv[1], Path(sys.argv[2]))
    else:
        main()
