"""Logging and showing unhandled exceptions, while the window stays open."""

import faulthandler
import platform
import sys
import threading
import traceback
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QPlainTextEdit, QWidget

from bilinear_studio.gui import theme
from bilinear_studio.gui.widgets.layout import create_column, create_label
from bilinear_studio.io.versions import get_program_version


class ExceptionReporter(QObject):
    """A repeated exception, as from a paint event, is logged once, and listed once in the open dialog."""

    _report_posted = Signal(str)

    def __init__(self, window: QWidget, log_path: Path) -> None:
        super().__init__(window)
        self._window = window
        self._log_path = log_path
        self._logged_reports: set[str] = set()
        self.dialog: ExceptionDialog | None = None
        self._report_posted.connect(self._on_report_posted, Qt.ConnectionType.QueuedConnection)

    def install_hooks(self) -> None:
        """Report the uncaught exceptions of every thread, and log the traceback of a native crash."""
        sys.excepthook = lambda error_type, error, trace: self.report_exception(error)
        threading.excepthook = lambda arguments: self.report_exception(arguments.exc_value)
        with suppress(OSError):  # An unwritable log must not prevent the launch.
            self._log_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            faulthandler.enable(self._log_path.open("ab"))

    def report_exception(self, error: BaseException | None) -> None:
        """Log `error` and show it in the dialog. It may be called on any thread."""
        environment = f"{get_program_version()}, Python {platform.python_version()}, {platform.platform()}"
        report = f"{environment}\n{''.join(traceback.format_exception(error))}"
        if report not in self._logged_reports:
            self._logged_reports.add(report)
            with suppress(OSError), self._log_path.open("a", encoding="utf-8", errors="replace") as file:
                print(f"{datetime.now():%Y-%m-%d %H:%M:%S}", report, file=file)
        self._report_posted.emit(report)

    def _on_report_posted(self, report: str) -> None:
        self.dialog = self.dialog or ExceptionDialog(self._window, self._log_path)
        if not self.dialog.isVisible():
            self.dialog.details.clear()
        if report not in self.dialog.details.toPlainText():
            self.dialog.details.appendPlainText(report)
        self.dialog.show()


class ExceptionDialog(QDialog):
    def __init__(self, window: QWidget, log_path: Path) -> None:
        super().__init__(window)
        self.setWindowTitle("Something went wrong")
        self.details = QPlainTextEdit(readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.details.setAccessibleName("Details of the fault")
        self.details.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.copy_button = buttons.addButton("Copy details", QDialogButtonBox.ButtonRole.ActionRole)
        self.copy_button.clicked.connect(
            lambda: QGuiApplication.clipboard().setText(self.details.toPlainText())
        )
        buttons.rejected.connect(self.reject)
        layout = create_column(
            create_label("The last step failed because of a fault in the studio.", "title"),
            create_label(
                "Your work is still open, and you can carry on. Please report it with these details."
            ),
            self.details,
            create_label(f"They are also in {log_path}", "muted", wrap=True),
            buttons,
        )
        layout.setContentsMargins(*[theme.SPACING_LARGE] * 4)
        self.setLayout(layout)
        self.resize(720, 420)
