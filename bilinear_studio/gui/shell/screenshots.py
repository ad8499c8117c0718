"""Capturing a screenshot of each pane's demo, for the `tour` command."""

import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import override

from PySide6.QtCore import QEvent, QEventLoop, QObject, QTimer

from bilinear_studio.core.errors import InputError
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.jobs import has_pending_work
from bilinear_studio.gui.framework.paged_pane import PagedPane
from bilinear_studio.gui.framework.pane import Pane, import_pane_class
from bilinear_studio.gui.framework.registry import PANES
from bilinear_studio.gui.shell.app import get_application
from bilinear_studio.gui.shell.window import MainWindow
from bilinear_studio.io.overwrite import get_active_policy, write_output

IDLE_INTERVAL_MS = 40
"""How long the window must be idle. It covers short `QTimer.singleShot` calls, which cannot be detected."""
MAX_REDRAW_DELAY_MS = 250


def capture_screenshots(
    output_directory: Path, size: tuple[int, int] = (1440, 900), light: bool = False
) -> list[Path]:
    """Write `<pane>.png` for each pane, and `<pane>-<page>.png` for its other pages, and return the paths.

    Args:
        output_directory: Where to write the files.
        size: The window's width and height in pixels.
        light: Whether to use the light theme instead of the dark one.

    Raises:
        InputError: A demo reported an error, raised an exception or showed nothing.
    """
    get_application()
    targets = _list_targets(output_directory)
    get_active_policy().check_outputs(*targets)
    theme.set_scheme(theme.LIGHT if light else theme.DARK)
    with _collect_exceptions() as failures:
        window = MainWindow()
        # With a variable size, each new pane sends size hints, of which the offscreen platform warns.
        window.setFixedSize(*size)
        window.show()
        try:
            for path, (pane_name, page_name) in targets.items():
                window.get_pane(pane_name).failed.connect(failures.append)
                pane = window.show_pane(pane_name)
                if page_name and isinstance(pane, PagedPane):
                    pane = pane.show_page(page_name)
                _wait_for_demo(window, pane, path.stem, failures)
                pane.prepare_screenshot()
                _wait_for_demo(window, pane, path.stem, failures)
                _save_screenshot(window, path)
        finally:
            window.project.clear_modified()
            window.close()
    if failures:
        raise InputError(f"The tour failed after its last demo: {failures[0]}")
    return list(targets)


def _list_targets(directory: Path) -> dict[Path, tuple[str, str | None]]:
    """Return the pane name and the page name of each screenshot. The latter is None for a first page."""
    targets: dict[Path, tuple[str, str | None]] = {}
    for pane_name, entry in PANES.items():
        targets[directory / f"{pane_name}.png"] = pane_name, None
        if issubclass(pane_class := import_pane_class(entry.location), PagedPane):
            for page_name in list(pane_class.PAGES)[1:]:
                targets[directory / f"{pane_name}-{page_name}.png"] = pane_name, page_name
    return targets


@contextmanager
def _collect_exceptions() -> Iterator[list[str]]:
    """Yield a list that receives each uncaught exception of a slot or thread, which Qt would only print."""
    failures: list[str] = []

    def record_exception(error: BaseException | None) -> None:
        traceback.print_exception(error)
        failures.append(repr(error))

    previous_hooks = sys.excepthook, threading.excepthook
    sys.excepthook = lambda error_type, error, trace: record_exception(error)
    threading.excepthook = lambda arguments: record_exception(arguments.exc_value)
    try:
        yield failures
    finally:
        sys.excepthook, threading.excepthook = previous_hooks


def _wait_for_demo(window: MainWindow, pane: Pane, name: str, failures: list[str]) -> None:
    _wait_until_idle(window)
    if window.banner.isVisible() and window.banner.property("error"):
        failures.append(window.banner.message.text())
    if not pane.active_page.status:  # Every page sets its status when it shows something.
        failures.append("it shows nothing.")
    if failures:
        raise InputError(f"The {name} demo failed: {failures[0]}")


def _save_screenshot(window: MainWindow, path: Path) -> None:
    with write_output(path) as temporary_path:
        if not window.grab().save(str(temporary_path)):
            raise OSError("the disk may be full")


class _RepaintMonitor(QObject):
    """An event filter that records whether a top-level window was repainted."""

    has_repainted = False

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.UpdateRequest:
            self.has_repainted = True
        return False


def _wait_until_idle(window: MainWindow) -> None:
    """Process events until an interval has no job, no delayed redraw, no progress display and no repaint."""

    def is_working() -> bool:
        return has_pending_work(window, MAX_REDRAW_DELAY_MS) or window.status_bar.job_progress.isVisible()

    monitor = _RepaintMonitor()
    window.installEventFilter(monitor)
    is_idle = False
    while not is_idle:
        was_working = is_working()
        monitor.has_repainted = False
        loop = QEventLoop()
        QTimer.singleShot(IDLE_INTERVAL_MS, loop.quit)
        loop.exec()
        is_idle = not (was_working or is_working() or monitor.has_repainted)
    window.removeEventFilter(monitor)
