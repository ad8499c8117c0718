"""Deferring a hidden widget's update until it is shown."""

from collections.abc import Callable
from typing import override

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QWidget


class DeferredUpdate(QObject):
    """`request_update` calls `callback` immediately if `widget` is visible, or else when it is shown."""

    def __init__(self, widget: QWidget, callback: Callable[[], object]) -> None:
        super().__init__(widget)
        self._widget = widget
        self._callback = callback
        self._is_pending = False
        widget.installEventFilter(self)

    def request_update(self) -> None:
        self._is_pending = not self._widget.isVisible()
        if not self._is_pending:
            self._callback()

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and self._is_pending:
            self.request_update()
        return False
