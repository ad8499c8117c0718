import subprocess
import sys

import pytest
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox

from bilinear_studio.gui import theme

PRELOAD_PROGRAM = """
import gc, sys, threading
from PySide6.QtCore import QObject
from bilinear_studio.gui.shell import app, window
application = app.get_application()
worker = threading.Thread(target=app.preload_modules)
worker.start()
worker.join()
assert any(name.startswith("bilinear_studio.gui.panes.fonts.warp") for name in sys.modules)
qt_objects = [item for item in gc.get_objects() if issubclass(type(item), QObject)]
assert not [item for item in qt_objects if item.thread() is not application.thread()]
"""
LAUNCH_PROGRAM = """
import os, sys
from bilinear_studio.gui.shell import app
def exit_on_explore_import(event, arguments):
    if event == "import" and ".explore" in arguments[0]:
        os._exit("shiboken6" not in sys.modules)
sys.addaudithook(exit_on_explore_import)
app.run_application(None)
"""


def test_run_application_initializes_pyside_before_loading_explore_demo():
    subprocess.run([sys.executable, "-c", LAUNCH_PROGRAM], check=True, timeout=120)


def test_preload_modules_creates_no_qt_object_on_worker_thread():
    subprocess.run([sys.executable, "-c", PRELOAD_PROGRAM], check=True, timeout=120)


@pytest.mark.parametrize("scheme", [theme.DARK, theme.LIGHT])
def test_style_sheet_gives_unchecked_box_contrast_with_card(qtbot, scheme):
    theme.set_scheme(scheme)
    qtbot.addWidget(box := QCheckBox())
    theme.apply_style_sheet(box)
    image = box.grab().toImage()
    theme.set_scheme(None)
    lightnesses = [image.pixelColor(x, image.height() // 2).lightness() for x in range(image.width())]
    assert max(abs(lightness - QColor(scheme.card).lightness()) for lightness in lightnesses) > 100
