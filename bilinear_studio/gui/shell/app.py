"""Starting the application. Qt is imported late, so that the first demo loads concurrently."""

import ctypes
import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from threading import Thread, main_thread
from typing import TYPE_CHECKING

from bilinear_studio.io.grids.demo_strips import prefetch_demo_strips
from bilinear_studio.io.resources import get_resource_path

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

# Each call into Qt releases the GIL, which a busy worker would then hold for the default 5 ms.
THREAD_SWITCH_SECONDS = 0.0002
# By then the window is idle, so importing the other panes does not slow the launch.
PRELOAD_DELAY_MS = 1000
M_ARENA_MAX = -8  # A parameter of glibc's mallopt.
BLAS_TIMEOUT_SETTING = ("OPENBLAS_THREAD_TIMEOUT", "18")
"""An environment variable, read when NumPy loads, that stops idle BLAS threads from busy-waiting."""


def run_application(path: Path | None) -> int:
    """Show a window that opens `path`, or else the first demo, and return the event loop's exit code."""
    _configure_threading()
    if path is None:
        prefetch_demo_strips("lit")
    # PySide iterates over sys.modules as it initializes, and aborts if a worker imports anything meanwhile.
    import_module("PySide6")
    from threadpoolctl import threadpool_limits

    # Imported first, since the limit holds only for a BLAS that is already loaded.
    from bilinear_studio.documents.explore.loading import open_first_demo_early

    # Qt may fork as it starts, to find D-Bus. A fork during a threaded OpenBLAS call never returns.
    with threadpool_limits(1):
        if path is None:
            open_first_demo_early()
        app = get_application()
        from PySide6.QtCore import QTimer

        from bilinear_studio.gui.shell.runtime import Application
        from bilinear_studio.gui.shell.session.exception_reporter import ExceptionReporter
        from bilinear_studio.gui.shell.session.lifecycle import (
            create_session_window,
            get_user_data_directory,
            install_termination_handlers,
        )

        window = create_session_window(path, get_user_data_directory())
    ExceptionReporter(window, get_user_data_directory() / "faults.log").install_hooks()
    if isinstance(app, Application):
        app.file_opened.connect(window.open_path)
    QTimer.singleShot(PRELOAD_DELAY_MS, Thread(target=preload_modules).start)
    signal.signal(signal.SIGINT, lambda *_: window.close())
    install_termination_handlers(window)
    return app.exec()


def preload_modules() -> None:
    """Import every pane. It runs on a worker thread, so no pane's module may create a Qt object on import."""
    from bilinear_studio.gui.framework.paged_pane import PagedPane
    from bilinear_studio.gui.framework.pane import import_pane_class
    from bilinear_studio.gui.framework.registry import PANES

    import_module("pyqtgraph")
    locations = [entry.location for entry in PANES.values()]
    for location in locations:
        if not main_thread().is_alive():
            return
        pane_class = import_pane_class(location)
        if issubclass(pane_class, PagedPane):
            locations.extend(page_location for page_location, _ in pane_class.PAGES.values())


def get_application() -> QApplication:
    """Return the application object, creating it and installing the theme on the first call."""
    from PySide6.QtGui import QIcon
    from PySide6.QtWidgets import QApplication

    from bilinear_studio.gui import theme
    from bilinear_studio.gui.shell.runtime import Application, GarbageCollector

    app = QApplication.instance() or Application()
    assert isinstance(app, QApplication)
    if app.applicationName() != "Bilinear Studio":
        app.setApplicationName("Bilinear Studio")
        app.setWindowIcon(QIcon(str(get_resource_path("icons/studio.svg"))))
        theme.install_theme()
        _configure_threading()
        GarbageCollector(app)
    return app


def _configure_threading() -> None:
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    gc.disable()
    os.environ.setdefault(*BLAS_TIMEOUT_SETTING)
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        # Otherwise glibc gives each job's thread its own arena, whose freed memory no other thread reuses.
        libc.mallopt(M_ARENA_MAX, 1)
