import subprocess
import sys

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QPushButton

from bilinear_studio.gui.shell.runtime import TextInputShortcutFilter

ALT_GR = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier
FILE_OPEN_PROGRAM = """
from PySide6.QtGui import QFileOpenEvent
from bilinear_studio.gui.shell.runtime import Application
app = Application()
app.file_opened.connect(lambda path: print(path.name))
app.sendEvent(app, QFileOpenEvent("/work in hand/talk 1.bstudio"))
"""


@pytest.mark.parametrize(
    ("widget_class", "text", "is_typed"),
    [(QLineEdit, "@", True), (QLineEdit, "ę", True), (QLineEdit, "2", False), (QPushButton, "@", False)],
)
def test_shortcut_filter_accepts_alt_gr_characters_only_in_text_fields(
    qtbot, qapp, widget_class, text, is_typed
):
    qtbot.addWidget(widget := widget_class())
    TextInputShortcutFilter(widget).on_focus_changed(None, widget)
    override_event = QKeyEvent(QEvent.Type.ShortcutOverride, Qt.Key.Key_2, ALT_GR, text)
    qapp.sendEvent(widget, override_event)
    assert override_event.isAccepted() == is_typed


def test_application_emits_file_opened_for_file_open_event():
    result = subprocess.run(
        [sys.executable, "-c", FILE_OPEN_PROGRAM], capture_output=True, text=True, timeout=60
    )
    assert (result.returncode, result.stdout) == (0, "talk 1.bstudio\n")
