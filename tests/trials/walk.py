"""A seeded random walk through the real window: python -m tests.trials.walk --steps 10000 --seed 1

The seed determines the operations, but not the timing of background jobs, so two runs may diverge.
"""

import argparse
import faulthandler
import os
import sys
import threading
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ |= {"QT_QPA_PLATFORM": "offscreen", "OPENBLAS_NUM_THREADS": "1"}

from PySide6.QtCore import QAbstractAnimation, QtMsgType, qInstallMessageHandler

from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.framework.paged_pane import PagedPane
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.framework.registry import PANES
from bilinear_studio.gui.framework.relink import RelinkBar
from bilinear_studio.gui.panes.lips.pane import LipsPane
from bilinear_studio.gui.panes.surfaces.pane import SurfacesPane
from bilinear_studio.gui.shell.app import get_application
from bilinear_studio.gui.shell.window import MainWindow
from bilinear_studio.io.projects import Project, SerializedState, write_project
from tests.trials.walk_support import invariants
from tests.trials.walk_support.fixtures import MARKUP, install_fixtures
from tests.trials.walk_support.random_user import PAGES, RandomUser, process_events, show_page, wait_while

IGNORED_QT_MESSAGES = ("This plugin does not support", "Mouse event at")  # From the offscreen platform.
MAX_GROWTH_FRACTIONS = {
    "Python objects": 0.01, "Qt objects": 0.05, "threads": 0.1, "MB allocated": 0.05, "MB resident": 0.1,
    "files": 0.25,
}  # fmt: skip
"""Some growth is no leak: bounded caches fill, and hidden tabs keep the views of their last grid."""
MAX_CLOSE_CPU_SECONDS = 5
MIN_LEAK_CHECK_STEPS = 2000


class RandomWalk:
    def __init__(self, seed, directory):
        self.directory = directory
        self.failures = Counter()
        self.coverage = Counter()
        self.markup = "R&D" if sys.platform == "win32" else MARKUP
        for name in ("in", "out"):
            (directory / name).mkdir()
        get_application().setCursorFlashTime(0)
        input_paths = install_fixtures(directory / "in", self.markup)
        self.user = RandomUser(seed, input_paths, directory / "out", self.markup)
        # For each page, by the id of a state in its history: that state, and what the page then saved.
        self._snapshots = {}
        self._install_error_hooks()
        self.window = self._show_window(MainWindow())

    def report_failure(self, summary, detail=""):
        if not self.failures[summary]:
            step = self.user.operation_counts.total()
            recent_steps = "".join(f"\n    {description}" for description in self.user.recent_steps)
            print(f"FAILURE at step {step}: {summary}\n{detail}\n  after:{recent_steps}", flush=True)
        self.failures[summary] += 1

    def run_steps(self, step_count, check_interval):
        """Return the resource usage half-way and at the end, or [] for fewer than MIN_LEAK_CHECK_STEPS."""
        usages = []
        steps_per_page = min(250, max(1, step_count // (len(PAGES) + 1)))
        for step in range(1, step_count + 1):
            if not step % steps_per_page:  # Even a short walk visits every page.
                self.user.dismiss_prompts()
                show_page(self.window, *PAGES[step // steps_per_page % len(PAGES)])
            self._record_snapshot()
            self._perform_step()
            if not step % check_interval:
                self._call_reporting_errors(self._check_invariants)
            if step in (step_count // 2, step_count) and step_count >= MIN_LEAK_CHECK_STEPS:
                usages.append(self._measure_resource_usage())
        self._close_window(self.window)
        return usages

    def _perform_step(self):
        if self._call_reporting_errors(self.user.perform_step) in ("hover_widget", "answer_prompt"):
            self._check_markup()
        self.coverage[type(self.user.window.active_page).__name__] += 1
        if self.user.rng.random() < 0.4:  # Otherwise the next step runs concurrently with the jobs.
            self.user.wait_for_jobs(0.15)

    def _call_reporting_errors(self, function):
        try:
            return function()
        except Exception as error:
            self._report_exception(error)
            return None

    def _install_error_hooks(self):
        sys.excepthook = lambda _type, error, _traceback: self._report_exception(error)
        threading.excepthook = sys.unraisablehook = lambda event: self._report_exception(event.exc_value)
        warnings.showwarning = lambda text, _, file, line, *__: self.report_failure(f"{file}:{line}: {text}")

        def on_qt_message(message_type, _context, text):
            if message_type != QtMsgType.QtDebugMsg and not text.startswith(IGNORED_QT_MESSAGES):
                self.report_failure(f"Qt: {text}", "".join(traceback.format_stack(limit=6)))

        qInstallMessageHandler(on_qt_message)

    def _report_exception(self, error):
        frames = traceback.extract_tb(error.__traceback__)[-1:]
        location = "".join(f" at {Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        self.report_failure(
            type(error).__name__ + location, "".join(traceback.format_exception(error, limit=-7))
        )

    def _report_differences(self, summary, actual, expected):
        for key, values in invariants.find_differences(actual, expected).items():
            self.report_failure(f"{summary}: {key}", f"{values}"[:600])

    def _show_window(self, window):
        self.user.window = window
        window.resize(1200, 700)
        window.show()
        self.user.dismiss_prompts()
        return window

    def _record_snapshot(self):
        """Record what the current page must save when undo returns it to its current state.

        Opening a third source truncates the history, so any state may become the oldest one.
        """
        page = self.window.active_page
        history_ids = {id(entry.state) for entry in page.history._entries}
        snapshots = {key: value for key, value in self._snapshots.get(page, {}).items() if key in history_ids}
        self._snapshots[page] = snapshots
        if not history_ids or self.window.is_busy or self._find_pause_actions():
            return
        state = page.document.state
        if id(state) in history_ids and (id(state) not in snapshots or not page.history.step_count):
            snapshots[id(state)] = state, invariants.capture_undoable_state(page, self.directory)

    def _find_pause_actions(self):
        """Return the actions that would stop a running playback."""
        actions = self.window.get_active_actions()
        return [action for action in actions if str(action.property("icon_name")).startswith("pause")]

    def _wait_until_idle(self):
        """Wait for the jobs, and for the timers and animations that follow them."""
        self.user.dismiss_prompts()
        for animation in self.user.window.findChildren(QAbstractAnimation):
            if animation.state() == QAbstractAnimation.State.Running and animation.totalDuration() > 0:
                animation.setCurrentTime(animation.totalDuration())
        wait_while(lambda: True, 0.12)
        self.user.dismiss_prompts()

    def _check_markup(self):
        for location in invariants.find_unescaped_markup(self.user.window, self.markup):
            self.report_failure(f"Unescaped markup: {location}")

    def _check_invariants(self):
        self._check_markup()
        self.user.dismiss_prompts()
        page = self.window.active_page
        page.setFocus()
        for action in self._find_pause_actions():
            action.trigger()
        self._wait_until_idle()
        for view_name in invariants.find_stale_views(self.window):
            self.report_failure(f"Not repainted: {view_name}")
        if page.serialize_state(self.directory):
            self._check_reopening(page)
            self._check_undo(page)

    def _check_reopening(self, page):
        """Compare `page` with its saved state in a second window, which is then closed during a job."""
        pane_name = self.window.current_pane_name
        serialized = page.serialize_state(self.directory)
        results = invariants.capture_results(page)
        if isinstance(pane := self.window.panes[pane_name], PagedPane):
            page_name = pane.current_page_name
            arrays = {f"{page_name}/{key}": array for key, array in serialized.arrays.items()}
            serialized = SerializedState(
                {"current": page_name, "pages": {page_name: serialized.state}}, arrays
            )
        write_project(path := self.directory / "check.bstudio", Project({pane_name: serialized}, pane_name))
        new_window = self._show_window(MainWindow(path))
        try:
            self._wait_until_idle()
            if self._is_comparable(page) and self._is_comparable(new_window.active_page):
                self.coverage["compared with a new window"] += 1
                expected = invariants.capture_results(new_window.active_page)
                self._report_differences(f"Stale on {type(page).__name__}", results, expected)
            for _ in range(12):
                self.user.perform_step()
                if new_window.is_busy:
                    self.coverage["closed during a job"] += 1
                    break
        finally:
            self._close_window(new_window)
            self.user.window = self.window
            self.user.dismiss_prompts()

    def _is_comparable(self, page):
        """Return False if `page` may correctly differ from its reopened project."""
        broken_paths = [link.path for bar in page.findChildren(RelinkBar) for link in bar.broken_links]
        if any(path.parent == self.user.output_directory for path in broken_paths):
            return False  # The walk reuses its export names, and an export has replaced this page's input.
        if isinstance(page, LipsPane) and page.spot_check.isVisible():
            return False  # A project opens at the next unchecked frame.
        if isinstance(page, SurfacesPane):
            return not page.document.is_stale
        return not any(text in page.status for text in ("out of date", "frames tracked"))

    def _check_undo(self, page):
        """Undo every step and compare with the recorded snapshot. Then redo them, and compare again."""
        history = page.history
        index = history.current_index
        if not index:
            return
        _, expected_initial = self._snapshots.get(page, {}).get(id(history._entries[0].state), (None, None))
        if not expected_initial:
            return
        self.coverage["undone to the start"] += 1
        self.coverage["steps undone"] += index
        page_name = type(page).__name__
        expected_final = invariants.capture_undoable_state(page, self.directory)
        while history.can_undo:
            history.undo()
        self._wait_until_idle()
        actual = invariants.capture_undoable_state(page, self.directory)
        self._report_differences(f"Undo leaves {page_name} changed", actual, expected_initial)
        history.move_to_index(index)
        self._wait_until_idle()
        actual = invariants.capture_undoable_state(page, self.directory)
        self._report_differences(f"Redo leaves {page_name} changed", actual, expected_final)

    def _close_window(self, window):
        start = time.process_time()
        for _ in range(20):
            window.project.clear_modified()
            if window.close():
                break
            self.user.dismiss_prompts()  # A save is in progress.
        else:
            self.report_failure("The window does not close")
        if (cpu_seconds := time.process_time() - start) > MAX_CLOSE_CPU_SECONDS:
            self.report_failure("Closing is slow", f"{cpu_seconds:.0f} s")
        process_events()
        if window.is_busy:
            self.report_failure("A job outlives its window")
        window.deleteLater()
        process_events()

    def _measure_resource_usage(self):
        """Measure with the demo open on every page and no undo history, so that results are comparable."""
        self.user.dismiss_prompts()
        self.window.project.clear_modified()
        write_project(path := self.directory / "demos.bstudio", Project({}, next(iter(PANES))))
        for pane_name, page_name in PAGES:
            show_page(self.window, pane_name, page_name)
        self.window.open_path(path)
        self._wait_until_idle()
        for pane in self.window.findChildren(Pane):
            pane.history.clear()
        self._snapshots.clear()
        for job in find_jobs(self.window):
            job._executor.submit(int)  # A job creates its thread on first use, which is not a leak.
        return invariants.measure_resource_usage()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--check-every", type=int, default=100)
    options = parser.parse_args()
    faulthandler.enable()
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        os.environ |= {f"XDG_{kind}_HOME": f"{directory}/{kind}" for kind in ("CONFIG", "STATE", "DATA")}
        walk = RandomWalk(options.seed, Path(directory).resolve())
        usages = walk.run_steps(options.steps, options.check_every)
    for title, counts in (("Operations", walk.user.operation_counts), ("Pages and checks", walk.coverage)):
        print(f"{title}: " + ", ".join(f"{name} {count:,}" for name, count in counts.most_common()))
    if usages:
        midpoint_usage, final_usage = usages
        for name, midpoint in midpoint_usage.items():
            final = final_usage[name]
            print(f"{name}: {midpoint.total():,} half-way, {final.total():,} at the end")
            if final.total() > midpoint.total() * (1 + MAX_GROWTH_FRACTIONS[name]):
                walk.report_failure(f"Growth in {name}", (final - midpoint).most_common(12))
    operation_count = walk.user.operation_counts.total()
    cpu_seconds = time.process_time()
    print(f"{operation_count:,} operations, {walk.failures.total()} failures, {cpu_seconds:.0f} s of CPU")
    for summary, count in walk.failures.most_common():
        print(f"{count:5} {summary}")
    sys.exit(bool(walk.failures))


if __name__ == "__main__":
    main()
