import json
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox, QWidget

from bilinear_studio.gui.framework import pane as pane_module
from bilinear_studio.gui.framework.jobs import find_jobs, has_pending_work
from bilinear_studio.gui.framework.messages import OpenGridMessage
from bilinear_studio.gui.framework.registry import PANES
from bilinear_studio.gui.shell import project as project_module
from bilinear_studio.gui.shell.app import get_application
from bilinear_studio.gui.shell.window import MainWindow
from bilinear_studio.io.grids.source import GridSource

IDLE_TIMEOUT_MS = 60_000
MAX_AWAITED_TIMER_MS = 50
"""Longer timers, such as those of the autosave and of a notice, do not count as pending work."""
EVENT_PASS_COUNT = 4
"""An event may post another: a queued signal changes a layout, which then requests a repaint."""


@pytest.fixture
def wait_until_idle(qtbot, qapp):
    """Wait until a window, pane or dialog has no busy job and no short timer, and events are delivered."""

    def is_idle(owner):
        for _ in range(EVENT_PASS_COUNT):
            qapp.processEvents()
            qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            if owner.is_busy or has_pending_work(owner, MAX_AWAITED_TIMER_MS):
                return False
        return True

    return lambda owner: qtbot.waitUntil(lambda: is_idle(owner), timeout=IDLE_TIMEOUT_MS)


@dataclass
class PromptLog:
    """`expected` has the (answer, text) of each prompt still to come, and `unexpected` each other's text."""

    expected: list = field(default_factory=list)
    unexpected: list = field(default_factory=list)

    def answer_prompt(self, parent, title, text, buttons, default_button):
        if self.expected and self.expected[0][0] & buttons and self.expected[0][1] in text:
            return self.expected.pop(0)[0]
        self.unexpected.append(text)
        return QMessageBox.StandardButton.Cancel


@pytest.fixture(autouse=True)
def expect_prompt(monkeypatch):
    """`expect_prompt("Save", text)` makes the next prompt, which must contain `text`, get that button.

    Any other prompt is cancelled and fails the test, as does an expected prompt that never appears.
    """
    log = PromptLog()
    monkeypatch.setattr(QMessageBox, "question", log.answer_prompt)
    yield lambda button_name, text="": log.expected.append((QMessageBox.StandardButton[button_name], text))
    assert log == PromptLog()


@pytest.fixture
def create_window(qapp):
    """Create real windows, which are closed after the test."""
    get_application()
    windows = []

    def open_window(path=None):
        windows.append(window := MainWindow(path))
        window.resize(1280, 720)
        window.show()
        window.activateWindow()
        return window

    yield open_window
    for window in windows:
        window.project.clear_modified()
        for job in find_jobs(window):
            job.cancel()
        window.close()
        window.deleteLater()


@pytest.fixture
def image_directory(tmp_path):
    """Five people under four lights, as smooth colour images. The last cell is missing."""
    rng = np.random.default_rng(0)
    people = rng.uniform(0.3, 1, (5, 4, 3, 3))
    lights = rng.uniform(0.3, 1, (4, 4, 3, 1))
    for person, light in list(np.ndindex(5, 4))[:-1]:
        path = tmp_path / "Müller [1]" / f"p{person}" / f"l{light}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray((255 * people[person] * lights[light]).astype(np.uint8))
        coarse.resize((36, 48), Image.Resampling.BICUBIC).save(path)
    return tmp_path / "Müller [1]"


@pytest.fixture
def use_small_demo(image_directory, monkeypatch):
    """A context manager in which Explore opens `image_directory` instead of its demo."""

    @contextmanager
    def patch_demo():
        explore_class = pane_module.import_pane_class(PANES["explore"].location)
        message = OpenGridMessage(GridSource(image_directory))
        with monkeypatch.context() as patch:
            patch.setattr(explore_class, "open_demo", lambda pane: pane.receive_message(message))
            yield

    return patch_demo


@pytest.fixture
def small_window(create_window, wait_until_idle, use_small_demo):
    """A window with `image_directory` in Explore instead of the demo."""
    with use_small_demo():
        window = create_window()
    wait_until_idle(window)
    return window


@pytest.fixture
def trigger_action():
    """Trigger an enabled menu action by its title."""

    def trigger_by_title(window, title):
        (action,) = [action for action in window.get_active_actions() if action.text() == title]
        assert action.isEnabled()
        action.trigger()

    return trigger_by_title


@pytest.fixture
def get_stored_state(tmp_path):
    """Return the JSON that a project in `tmp_path` would store for "pane" or "pane/page" of a window."""

    def get_state(window, part="explore"):
        pane_name, _, page_name = part.partition("/")
        state = window.project.create_snapshot(tmp_path).panes[pane_name].state
        return json.loads(json.dumps(state["pages"][page_name] if page_name else state))

    return get_state


@pytest.fixture
def set_project_path(monkeypatch):
    """Answer the file dialog of Save project. None cancels it."""
    return lambda path: monkeypatch.setattr(project_module, "prompt_save_path", lambda *_: path)


@pytest.fixture
def save_project_as(set_project_path, trigger_action, wait_until_idle):
    """Save a window's project from the File menu, and return the path."""

    def save_window(window, path):
        set_project_path(path)
        trigger_action(window, "Save project as…")
        wait_until_idle(window)
        return path

    return save_window


@pytest.fixture
def drop_path(wait_until_idle):
    """Drop a file or directory on a window, and wait for the jobs that this starts."""

    def drop_on_window(window, path):
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(path)])
        window.dropEvent(
            QDropEvent(
                QPointF(),
                Qt.DropAction.CopyAction,
                mime_data,
                Qt.MouseButton.LeftButton,
                Qt.KeyboardModifier.NoModifier,
            )
        )
        wait_until_idle(window)

    return drop_on_window


@pytest.fixture
def set_export_path(monkeypatch):
    """Answer the next export's file dialog."""
    return lambda path: monkeypatch.setattr(pane_module, "prompt_save_path", lambda *_: path)


@pytest.fixture(autouse=True)
def release_mouse_buttons(qapp):
    """Release any button that a test left pressed. That state is global, and it postpones autosaves."""
    yield
    for button in qapp.mouseButtons():
        QTest.mouseRelease(QWidget(), button)
    assert not qapp.mouseButtons()
