"""Dismissible error messages and notices, inline or floating."""

from typing import override

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QFrame, QToolButton, QWidget

from bilinear_studio.gui import theme
from bilinear_studio.gui.widgets.layout import create_label, create_row

MAX_TOAST_WIDTH = 760
MIN_NOTICE_DURATION_MS = 5000
NOTICE_MS_PER_CHARACTER = 70


class Banner(QFrame):
    """An inline message that stays until it is dismissed or replaced. An empty message hides it."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.message = create_label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setMinimumWidth(1)  # A long path must not widen the window.
        dismiss_button = QToolButton(autoRaise=True)
        dismiss_button.setAccessibleName("Dismiss the message")
        theme.set_icon(dismiss_button, "x")
        dismiss_button.clicked.connect(self.hide)
        layout = create_row((self.message, 1), dismiss_button)
        layout.setContentsMargins(
            theme.SPACING + 4, theme.SPACING_SMALL, theme.SPACING_SMALL, theme.SPACING_SMALL
        )
        self.setLayout(layout)
        self.hide()

    def show_error(self, message: str) -> None:
        self._show_message(message, is_error=True)

    def show_notice(self, message: str) -> None:
        self._show_message(message, is_error=False)

    def _show_message(self, message: str, is_error: bool) -> None:
        self.message.setText(message)
        self.setProperty("error", is_error)
        self.style().polish(self)
        self.setVisible(bool(message))


class Toast(Banner):
    """A banner that floats over `anchor`, so that it never shifts the layout under the pointer.

    An error stays until it is dismissed. A notice hides itself after a delay that grows with its length.
    """

    def __init__(self, anchor: QWidget) -> None:
        super().__init__()
        self.setParent(anchor.parentWidget())
        self.setProperty("floating", True)
        self._anchor = anchor
        self.dismiss_timer = QTimer(self, singleShot=True)
        self.dismiss_timer.timeout.connect(self._on_dismiss_timeout)
        anchor.installEventFilter(self)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._update_geometry()
        return False

    @override
    def _show_message(self, message: str, is_error: bool) -> None:
        super()._show_message(message, is_error)
        self._update_geometry()
        self.raise_()
        if is_error:
            self.dismiss_timer.stop()
        else:
            self.dismiss_timer.start(MIN_NOTICE_DURATION_MS + NOTICE_MS_PER_CHARACTER * len(message))

    def _on_dismiss_timeout(self) -> None:
        if self.underMouse() or not self.isActiveWindow():
            self.dismiss_timer.start(MIN_NOTICE_DURATION_MS)
        else:
            self.hide()

    def _update_geometry(self) -> None:
        bounds = self._anchor.geometry()
        unwrapped_width = self.fontMetrics().horizontalAdvance(self.message.text()) + 4 * theme.SPACING_LARGE
        width = min(unwrapped_width, MAX_TOAST_WIDTH, bounds.width() - 2 * theme.SPACING_LARGE)
        height = min(self.heightForWidth(width), bounds.height() // 2)
        self.setGeometry(bounds.center().x() - width // 2, bounds.top() + theme.SPACING, width, height)
