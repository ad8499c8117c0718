"""A simulated user, who sends real input events to randomly selected widgets."""

import time
from collections import Counter, deque
from itertools import count
from random import Random

from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QThread, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QDragEnterEvent, QDropEvent, QHelpEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QLabel,
    QLineEdit,
    QMenu,
    QMessageBox,
    QPushButton,
    QSplitterHandle,
    QWidget,
)
from shiboken6 import isValid

from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.framework.pane import import_pane_class
from bilinear_studio.gui.framework.registry import PANES

Key = Qt.Key
Button = Qt.MouseButton
Modifier = Qt.KeyboardModifier
KEYS = (
    *(Key.Key_Left, Key.Key_Right, Key.Key_Up, Key.Key_Down, Key.Key_Home, Key.Key_End, Key.Key_PageDown),
    *(Key.Key_Space, Key.Key_Return, Key.Key_Escape, Key.Key_Delete, Key.Key_Tab, Key.Key_F2, Key.Key_A),
)
INPUT_TEXTS = ("", "0", "1", "2", "3", "0,5", "-1", "99", "nan", "1 2", "n", "{a}/{b}")
# The relative frequency of each operation, by the name of its method in RandomUser.
WINDOW_OPERATION_WEIGHTS = {
    "trigger_action": 22, "click_widget": 20, "drag_mouse": 14, "press_key": 7, "type_text": 5,
    "select_option": 5, "scroll_wheel": 2, "hover_widget": 3, "press_undo": 6, "press_redo": 3,
    "switch_page": 3, "drop_files": 4, "cancel_job": 2, "resize_window": 0.3,
}  # fmt: skip
DIALOG_OPERATION_WEIGHTS = {
    "click_widget": 8, "drag_mouse": 2, "press_key": 2, "type_text": 2, "select_option": 2, "hover_widget": 1,
    "answer_prompt": 6,
}  # fmt: skip
ACTION_SECTION_WEIGHTS = {"panes": 0.1, "settings": 0.03, "open": 0.5}
PAGES = [
    (name, page) for name in PANES for page in getattr(import_pane_class(PANES[name].location), "PAGES", [""])
]
TIMEOUT_SECONDS = 120


def process_events():
    QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def wait_while(condition, timeout=TIMEOUT_SECONDS):
    deadline = time.monotonic() + timeout
    process_events()
    while condition() and time.monotonic() < deadline:
        time.sleep(0.003)
        process_events()


def show_page(window, pane_name, page_name):
    pane = window.show_pane(pane_name)
    if page_name:
        pane.show_page(page_name)


def find_visible_dialogs(window):
    return [dialog for dialog in window.findChildren(QDialog) if dialog.isVisible()]


class NoTargetError(Exception):
    """The window has no widget or job to which the operation applies."""


class RandomUser:
    """Operates `window`, opening `input_paths` and exporting to `output_directory`.

    Attributes:
        operation_counts: How often each operation was performed, by name.
        recent_steps: Descriptions of the latest steps.
    """

    def __init__(self, seed, input_paths, output_directory, markup):
        self.rng = Random(seed)
        self.input_paths = input_paths
        self.output_directory = output_directory
        self.window = None
        self.operation_counts = Counter()
        self.recent_steps = deque(maxlen=12)
        self._texts = (*INPUT_TEXTS, *[markup] * 3)
        self._output_paths = deque(maxlen=8)
        self._output_stems = (f"{markup}{index % 20}" for index in count())
        self._stub_file_dialogs()
        self._prompt_timer = QTimer(interval=10)
        self._prompt_timer.timeout.connect(self._answer_if_blocked)
        self._prompt_timer.start()

    def perform_step(self):
        """Perform one random operation, and return its name."""
        while True:
            weights = (
                DIALOG_OPERATION_WEIGHTS if find_visible_dialogs(self.window) else WINDOW_OPERATION_WEIGHTS
            )
            (name,) = self.rng.choices([*weights], [*weights.values()])
            if QApplication.activePopupWidget():
                name = "answer_prompt"
            self.recent_steps.append(f"{type(self.window.active_page).__name__}: {name}")
            try:
                getattr(self, name)()
                break
            except NoTargetError:
                self.recent_steps.pop()
        self.operation_counts[name] += 1
        process_events()
        return name

    def trigger_action(self):
        actions = [a for a in self.window.get_active_actions() if a.isEnabled() and a.section != "quit"]
        weights = [
            0.1 if a.menu_path == "Help" else ACTION_SECTION_WEIGHTS.get(a.section, 1) for a in actions
        ]
        (action,) = self.rng.choices(actions, weights)
        self._log_detail(action.text())
        action.trigger()

    def click_widget(self):
        handle, position = self._sample_position(self._select_widget())
        send_click = QTest.mouseDClick if self.rng.random() < 0.15 else QTest.mouseClick
        send_click(handle, Button.LeftButton, Modifier.NoModifier, position)

    def drag_mouse(self):
        """A shortcut or a job's result sometimes arrives while the button is pressed."""
        widget = self._select_widget(lambda w: not isinstance(w, QAbstractButton | QComboBox | QLineEdit))
        handle, start = self._sample_position(widget)
        _, end = self._sample_position(widget)
        button = self.rng.choice([*[Button.LeftButton] * 9, Button.RightButton, Button.MiddleButton])
        modifiers = Modifier.ShiftModifier if self.rng.random() < 0.1 else Modifier.NoModifier
        QTest.mousePress(handle, button, modifiers, start)
        for fraction in (0.3, 0.6, 1):
            if isValid(handle):
                QTest.mouseMove(handle, start + (end - start) * fraction)
            if self.rng.random() < 0.04 and not find_visible_dialogs(self.window):
                interrupt = self.rng.choice(
                    [self.press_undo, self.press_redo, self.trigger_action, self.wait_for_jobs]
                )
                self._log_detail(f"interrupted by {interrupt.__name__}")
                interrupt()
        if isValid(handle):
            QTest.mouseRelease(handle, button, modifiers, end)

    def press_key(self):
        widget = self._select_widget(lambda w: w.focusPolicy() != Qt.FocusPolicy.NoFocus)
        widget.setFocus()
        key = self.rng.choice(KEYS)
        self._log_detail(key.name)
        QTest.keyClick(widget.window().windowHandle(), key)

    def type_text(self):
        field = self._select_widget(lambda w: isinstance(w, QLineEdit | QAbstractSpinBox))
        field.setFocus()
        field.selectAll()
        text = self.rng.choice(self._texts)
        self._log_detail(text)
        QTest.keyClick(field, Key.Key_Backspace)
        QTest.keyClicks(field, text)
        if self.rng.random() < 0.8:
            QTest.keyClick(field, Key.Key_Return)

    def select_option(self):
        combo_box = self._select_widget(lambda w: isinstance(w, QComboBox))
        QTest.keyClick(combo_box, self.rng.choice([Key.Key_Up, Key.Key_Down, Key.Key_Home, Key.Key_End]))

    def scroll_wheel(self):
        handle, position = self._sample_position(self._select_widget())
        angle_delta = QPoint(0, 120 * self.rng.choice([-5, -1, 1, 5]))
        modifiers = self.rng.choice([Modifier.NoModifier, Modifier.ControlModifier])
        positions = QPointF(position), QPointF(handle.mapToGlobal(position))
        phase = Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(*positions, QPoint(), angle_delta, Button.NoButton, modifiers, phase, False)
        QApplication.sendEvent(handle, event)

    def hover_widget(self):
        widget = self._select_widget()
        handle, position = self._sample_position(widget)
        QTest.mouseMove(handle, position)
        local_position = widget.mapFrom(widget.window(), position)
        event = QHelpEvent(QEvent.Type.ToolTip, local_position, handle.mapToGlobal(position))
        QApplication.sendEvent(widget, event)

    def press_undo(self):
        QTest.keyClick(self.window.windowHandle(), Key.Key_Z, Modifier.ControlModifier)

    def press_redo(self):
        QTest.keyClick(
            self.window.windowHandle(), Key.Key_Z, Modifier.ControlModifier | Modifier.ShiftModifier
        )

    def switch_page(self):
        show_page(self.window, *self.rng.choice(PAGES))

    def drop_files(self):
        """Usually the current pane accepts the files."""
        candidates = [*self.input_paths, *self._output_paths]
        if self.rng.random() < 0.8:
            candidates = list(filter(PANES[self.window.current_pane_name].accepts_path, candidates))
        paths = self.rng.sample(candidates, 2 if self.rng.random() < 0.15 else 1)
        self._log_detail(", ".join(path.name for path in paths))
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        arguments = (Qt.DropAction.CopyAction, data, Button.LeftButton, Modifier.NoModifier)
        QApplication.sendEvent(self.window, QDragEnterEvent(QPoint(5, 5), *arguments))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(5, 5), *arguments))

    def cancel_job(self):
        """Equivalent to the status bar's Cancel button, without the delay before it appears."""
        if not (jobs := [job for job in find_jobs(self.window) if job.request and job.request.title]):
            raise NoTargetError
        job = self.rng.choice(jobs)
        self._log_detail(job.request.title)
        job.cancel()

    def resize_window(self):
        self.window.resize(self.rng.randint(1100, 1300), self.rng.randint(640, 760))

    def answer_prompt(self):
        """Select an item of the open menu, or close the open dialog, usually with its default button."""
        if popup := QApplication.activePopupWidget():
            actions = [a for a in popup.actions() if a.isEnabled()] if isinstance(popup, QMenu) else []
            if actions:
                popup.setActiveAction(self.rng.choice(actions))
            else:
                QTest.keyClick(popup, Key.Key_Down)
            QTest.keyClick(popup, Key.Key_Return)
            if isValid(popup) and popup is QApplication.activePopupWidget():
                popup.close()
        elif dialog := self._get_active_dialog():
            self._log_detail(dialog.windowTitle())
            buttons = [b for b in dialog.findChildren(QPushButton) if b.isVisible() and b.isEnabled()]
            if not isinstance(dialog, QMessageBox):
                buttons = [b for b in buttons if b.isDefault() and self.rng.random() < 0.8]
            if buttons:
                self.rng.choice(buttons).click()
            else:
                dialog.close()

    def wait_for_jobs(self, timeout=TIMEOUT_SECONDS):
        jobs = find_jobs(self.window)  # A search on every poll would dominate the run time.
        wait_while(lambda: any(job.is_busy for job in jobs), timeout)

    def dismiss_prompts(self):
        """Close every menu and dialog, and wait until the window is idle."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            while prompt := QApplication.activePopupWidget() or self._get_active_dialog():
                prompt.close()
                process_events()
            self.wait_for_jobs()
            if time.monotonic() > deadline:
                raise TimeoutError([job.request for job in find_jobs(self.window) if job.request])
            if not (self.window.is_busy or self._get_active_dialog()):
                break
        self.window.activateWindow()

    def _get_active_dialog(self):
        return QApplication.activeModalWidget() or next(iter(find_visible_dialogs(self.window)), None)

    def _log_detail(self, detail):
        if self.recent_steps:
            self.recent_steps[-1] += f" [{detail}]"

    def _select_widget(self, predicate=lambda _: True):
        """Return a visible, enabled widget. Its class is drawn first, weighted by instance count and area."""
        widgets_by_class = {}
        for widget in (self._get_active_dialog() or self.window.active_page).findChildren(QWidget):
            if widget.isVisible() and widget.isEnabled() and _accepts_input(widget) and predicate(widget):
                widgets_by_class.setdefault(type(widget), []).append(widget)
        if not widgets_by_class:
            raise NoTargetError
        groups = list(widgets_by_class.values())
        weights = [
            len(group) ** 0.5 + max(w.width() * w.height() for w in group) / 50_000 for group in groups
        ]
        widget = self.rng.choice(self.rng.choices(groups, weights)[0])
        self._log_detail(
            f"{type(widget).__name__} {widget.accessibleName() or widget.parent().accessibleName()}"
        )
        return widget

    def _sample_position(self, widget):
        """Return the window handle, and a point in its coordinates, biased to the centre of `widget`."""
        point = QPoint(*(int(side * self.rng.betavariate(2, 2)) for side in widget.size().toTuple()))
        return widget.window().windowHandle(), widget.mapTo(widget.window(), point)

    def _answer_if_blocked(self):
        """A prompt with a nested event loop blocks the step that opened it."""
        if QThread.currentThread().loopLevel():
            QTimer.singleShot(0, self.answer_prompt)

    def _stub_file_dialogs(self):
        """Replace the native dialogs, which do not receive Qt's test events."""

        def get_open_file_name(*_, filter="", **__):
            paths = [*self.input_paths, *self._output_paths]
            matching_paths = [path for path in paths if path.suffix and f"*{path.suffix}" in filter]
            path = self.rng.choice(matching_paths or paths)
            self._log_detail(path.name)
            return str(path), ""

        def get_open_file_names(*_, filter="", **__):
            return [get_open_file_name(filter=filter)[0] for _ in range(self.rng.randint(0, 2))], ""

        def get_existing_directory(parent, title, *_, **__):
            directories = [path for path in self.input_paths if path.is_dir()]
            return str(self.rng.choice(directories) if title.startswith("Open") else self.output_directory)

        def get_selected_files(dialog):
            suffix = self.rng.choice(dialog.nameFilters()).rpartition("*")[2].rstrip(")")
            path = self.output_directory / f"{next(self._output_stems)}{suffix}"
            self._output_paths.append(path)
            self._log_detail(path.name)
            return [str(path)]

        QFileDialog.getOpenFileName = get_open_file_name
        QFileDialog.getOpenFileNames = get_open_file_names
        QFileDialog.getExistingDirectory = get_existing_directory
        QFileDialog.selectedFiles = get_selected_files
        QFileDialog.exec = lambda _: self.rng.random() < 0.9
        QDesktopServices.openUrl = lambda _: True


def _accepts_input(widget):
    if isinstance(widget, QLabel | QSplitterHandle):
        return False
    is_leaf = not any(child.isWidgetType() for child in widget.children())
    return is_leaf or widget.focusPolicy() != Qt.FocusPolicy.NoFocus
