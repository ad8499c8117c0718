"""Starting a window with the user's preferences and autosaves, and handling termination signals."""

import signal
from pathlib import Path
from types import FrameType

from PySide6.QtCore import QStandardPaths, QTimer

from bilinear_studio.gui import theme
from bilinear_studio.gui.shell.session.preferences import Preferences, open_settings, read_stored_theme
from bilinear_studio.gui.shell.session.recovery import RecoveryController
from bilinear_studio.gui.shell.window import MainWindow


def get_user_data_directory() -> Path:
    """Return the platform's directory for this user's preferences, autosaves and log."""
    location = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(location) / "bilinear-studio"


def create_session_window(path: Path | None, data_directory: Path) -> MainWindow:
    """Show a window that opens `path`, with its preferences and autosaves in `data_directory`."""
    settings = open_settings(data_directory)
    if scheme := read_stored_theme(settings):
        theme.set_scheme(scheme)
    window = MainWindow(path)
    preferences = Preferences(window, settings)
    if path:
        preferences.add_recent_path(path)
    recovery = RecoveryController(window, data_directory / "recovery")
    window.show()
    QTimer.singleShot(0, recovery, recovery.offer_recovery)
    return window


def install_termination_handlers(window: MainWindow) -> None:
    """Autosave on SIGTERM and SIGHUP (logout, or a closed terminal), which leave no time for a prompt."""

    def autosave_and_terminate(signal_number: int) -> None:
        try:
            if window.isVisible() and (recovery := window.findChild(RecoveryController)):
                recovery.write_final_autosave()
        finally:
            signal.signal(signal_number, signal.SIG_DFL)
            signal.raise_signal(signal_number)

    def on_signal(signal_number: int, frame: FrameType | None) -> None:
        # A handler may interrupt an edit in progress, so the autosave is deferred to the event loop.
        QTimer.singleShot(0, lambda: autosave_and_terminate(signal_number))

    for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        if signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:  # As under nohup.
            signal.signal(signal.Signals[name], on_signal)
