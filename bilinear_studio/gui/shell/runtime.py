"""The process-wide Qt objects: the application, its keyboard filter and its garbage collector."""

import gc
import sys
from pathlib import Path
from typing import override

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

COLLECTION_INTERVAL_MS = 500
FREEZE_MODULE_COUNT = 100
"""The number of newly imported modules above which the existing objects are exempted from collection."""


class Application(QApplication):
    file_opened = Signal(Path)
    """macOS passes a double-clicked file, or one dropped on the icon, as an event and not as an argument."""

    def __init__(self) -> None:
        super().__init__(["bilinear-studio"])
        self.setDesktopFileName("bilinear-studio")
        self._shortcut_filter = TextInputShortcutFilter(self)
        self.focusChanged.connect(self._shortcut_filter.on_focus_changed)

    @override
    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):
            self.file_opened.emit(Path(event.file()))
            return True
        return super().event(event)


class TextInputShortcutFilter(QObject):
    """Gives a text field the characters typed with AltGr or Option, such as @ or ę, instead of a shortcut.

    Windows reports AltGr as Ctrl+Alt, and macOS reports Option as Alt.
    """

    def on_focus_changed(self, old_widget: QWidget | None, new_widget: QWidget | None) -> None:
        if new_widget and new_widget.testAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled):
            new_widget.installEventFilter(self)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride):
            return False
        text = event.text()
        has_alt = bool(event.modifiers() & Qt.KeyboardModifier.AltModifier)
        if has_alt and text and text.isprintable() and not (text.isascii() and text.isalnum()):
            event.accept()
            return True
        return False


class GarbageCollector(QTimer):
    """Runs the cyclic collector on the GUI thread.

    Automatic collection runs on any thread, and destroying a widget on a worker thread crashes Qt.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, interval=COLLECTION_INTERVAL_MS)
        self._frozen_module_count = 0
        self.timeout.connect(self._collect_garbage)
        self.start()

    def _collect_garbage(self) -> None:
        if len(sys.modules) > self._frozen_module_count + FREEZE_MODULE_COUNT:
            # Objects created by imports are never freed, and traversing them blocks the window for 100 ms.
            self._frozen_module_count = len(sys.modules)
            gc.freeze()
            return
        counts = gc.get_count()
        thresholds = gc.get_threshold()
        due_generations = [index for index in range(3) if counts[index] > thresholds[index]]
        if due_generations:
            gc.collect(max(due_generations))
