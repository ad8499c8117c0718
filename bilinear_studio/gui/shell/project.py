"""Saving the state of every pane to a project file, and restoring it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QEventLoop, QObject, Signal
from PySide6.QtWidgets import QMainWindow, QMessageBox

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import ReplacedWork
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.framework.registry import PANES
from bilinear_studio.gui.widgets.prompts import join_names, prompt_save_changes, prompt_save_path
from bilinear_studio.io.projects import (
    PROJECT_SUFFIX,
    Project,
    create_damaged_project_error,
    read_project,
    write_project,
)
from bilinear_studio.io.schema import SchemaError

SAVED_MESSAGE_MS = 3000

type Callback = Callable[[], object]


class PaneHost(Protocol):
    """The owner of the panes whose state a project stores."""

    panes: dict[str, Pane]
    current_pane_name: str

    def get_pane(self, name: str) -> Pane: ...

    def show_pane(self, name: str, open_demo: bool = True) -> Pane: ...


@dataclass(frozen=True)
class _OpenRequest:
    """A project file that is being opened. `revision` is that of the work which the user agreed to close."""

    path: Path
    on_opened: Callback
    revision: int


class ProjectController(QObject):
    """Saves and opens the window's project, and tracks whether it is modified.

    Attributes:
        path: The project file, if any. It changes only when a project is opened or saved under another name.
        modification_time: That of `path` when this window last read or wrote it, in nanoseconds.
        changed: Emitted when the work is edited, saved or replaced.
        saved: Emitted with the path that was written.
    """

    changed = Signal()
    saved = Signal(object)
    failed = Signal(str)
    notice_posted = Signal(str)

    def __init__(self, window: QMainWindow, host: PaneHost) -> None:
        super().__init__(window)
        self.path: Path | None = None
        self.modification_time: int | None = None
        self._replaced_work: list[ReplacedWork] = []
        self._window = window
        self._host = host
        self._revision = 0  # Incremented by every edit.
        self._saved_revision = 0
        self._pending_save_path: Path | None = None
        self._after_save_callback: Callback | None = None
        self._save_job = Job(self)
        self._save_job.failed.connect(self._on_save_failed)
        self._open_job = Job(self)
        self._open_job.failed.connect(self.failed)
        self._set_saved_state(path=None, saved_revision=0)

    @property
    def is_modified(self) -> bool:
        return self._revision != self._saved_revision

    @property
    def discarded_names(self) -> list[str]:
        """The kinds of work that were replaced since the last save, and may exist only in `path`."""
        return [name for work in self._replaced_work if not work.is_restored for name in work.names]

    def mark_modified(self) -> None:
        self._revision += 1
        self._window.setWindowModified(True)
        self.changed.emit()

    def clear_modified(self) -> None:
        self._set_saved_state(self.path, self._revision)

    def mark_replaced(self) -> None:
        """Record that a pane opened other data, which is a modification only if there is a project file."""
        if self.path or self._save_job.is_busy:
            self.mark_modified()

    def record_discarded_work(self, work: ReplacedWork) -> None:
        """Make the next Save ask before it removes `work` from the project file, unless undo restores it."""
        if self.path or self._save_job.is_busy:
            self._replaced_work.append(work)
            self.changed.emit()

    def confirm_discard(self, on_done: Callback) -> bool:
        """Return whether the open work may be closed now, prompting if it is modified.

        If a save must end first, the result is false, and `on_done` is called when that save succeeds.
        """
        if not self._save_job.is_busy:
            if not self.is_modified:
                return True
            answer = prompt_save_changes(self._window, "Save your work first?")
            if answer != QMessageBox.StandardButton.Save:
                return answer == QMessageBox.StandardButton.Discard
            self.save_project()
        self._after_save_callback = on_done if self._save_job.is_busy else None
        return False

    def create_snapshot(self, base_directory: Path) -> Project:
        """Return the state of every pane, for a project file in `base_directory`."""
        panes = {
            name: serialized
            for name, pane in self._host.panes.items()
            if (serialized := pane.serialize_state(base_directory))
        }
        return Project(panes, self._host.current_pane_name)

    def save_project(self) -> None:
        """Start saving to `path`. Prompt for a path if there is none, or if the file changed on disk."""
        if self._save_job.is_busy and self._pending_save_path:
            self._overwrite_project(self._pending_save_path)
        elif not self.path:
            self.save_as()
        elif get_modification_time(self.path) in (self.modification_time, None):
            self._overwrite_project(self.path)
        else:
            self.notice_posted.emit(
                f"{self.path.name} has changed since this window read it. Choose where to save your version."
            )
            self.save_as()

    def save_and_wait(self) -> None:
        """As `save`, but return only when the write has ended. The window repaints, and takes no input."""
        self.save_project()
        loop = QEventLoop()
        self._save_job.busy_changed.connect(loop.quit)
        while self._save_job.is_busy:
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)

    def save_as(self) -> None:
        name = self.path.stem if self.path else "Untitled"
        formats = {"Bilinear Studio project": PROJECT_SUFFIX}
        if path := prompt_save_path(self._window, "Save project", name, formats):
            self.save_to(path)

    def save_to(self, path: Path) -> None:
        """Start writing the current state to `path`. Edits made during the write remain unsaved."""
        project = self.create_snapshot(path.parent)
        revision = self._revision
        discarded_count = len(self._replaced_work)
        self._pending_save_path = path
        self._save_job.start(
            lambda _: write_project(path, project), lambda _: self._on_saved(path, revision, discarded_count)
        )

    def open_project(self, path: Path) -> None:
        """Start opening `path`. If that fails for any reason, the open work is unchanged."""

        def on_opened() -> None:
            self.modification_time = get_modification_time(path)
            self._set_saved_state(path, self._revision)

        self._start_opening(path, on_opened)

    def recover_autosave(self, autosave_path: Path, origin: Path | None, on_done: Callback) -> None:
        """Open `autosave_path` as unsaved changes to the project file `origin`, and then call `on_done`."""

        def on_opened() -> None:
            on_done()
            self.modification_time = get_modification_time(origin) if origin else None
            self._revision += 1
            self._set_saved_state(origin, self._revision - 1)

        self._start_opening(autosave_path, on_opened)

    def cancel_opening(self) -> None:
        self._open_job.cancel()

    def _overwrite_project(self, path: Path) -> None:
        """Save to the project's own `path`, asking first if that removes replaced work from the file."""
        button = QMessageBox.StandardButton
        answer = button.Yes
        if self.discarded_names:
            question = (
                f"You have replaced work since the project was saved: {join_names(self.discarded_names)}."
                "\n\nRemove that work from the project file too? Choose No to save under another name."
            )
            options = button.Yes | button.No | button.Cancel
            answer = QMessageBox.question(self._window, "Save project", question, options, button.No)
        if answer == button.Yes:
            self.save_to(path)
        elif answer == button.No:
            self.save_as()

    def _on_saved(self, path: Path, revision: int, discarded_count: int) -> None:
        self.modification_time = get_modification_time(path)
        del self._replaced_work[:discarded_count]
        self._set_saved_state(path, revision)
        self.saved.emit(path)
        self._window.statusBar().showMessage(f"Saved {path.name}", SAVED_MESSAGE_MS)
        if callback := self._after_save_callback:
            self._after_save_callback = None
            callback()

    def _on_save_failed(self, message: str) -> None:
        self._after_save_callback = None
        self.failed.emit(message)

    def _start_opening(self, path: Path, on_opened: Callback) -> None:
        if self.confirm_discard(on_done=partial(self._start_opening, path, on_opened)):
            request = _OpenRequest(path, on_opened, self._revision)
            on_read = partial(self._on_project_read, request)
            self._open_job.start(lambda _: read_project(path), on_read, "Opening")

    def _on_project_read(self, request: _OpenRequest, project: Project) -> None:
        """Have each pane load its part. Nothing on screen changes until all have succeeded."""
        if not {*project.panes, project.current_pane} <= PANES.keys():
            self.failed.emit(
                f"{request.path} has work for a pane that this version lacks. Update to open it."
            )
            return
        panes = {name: self._host.get_pane(name) for name in project.panes}
        for name, pane in panes.items():
            pane.prepare_to_restore(project.panes[name])
        self._open_job.start(
            partial(_load_panes, panes, project, request.path),
            partial(self._on_panes_loaded, request, project.current_pane),
            "Opening",
        )

    def _on_panes_loaded(
        self, request: _OpenRequest, current_pane_name: str, show_callbacks: dict[str, Callback]
    ) -> None:
        was_edited_meanwhile = self._revision != request.revision or self._save_job.is_busy
        restart_opening = partial(self._start_opening, request.path, request.on_opened)
        if was_edited_meanwhile and not self.confirm_discard(on_done=restart_opening):
            return
        for name, pane in self._host.panes.items():
            if name in show_callbacks:
                self._host.show_pane(name, open_demo=False)
                show_callbacks[name]()
            else:
                pane.open_demo()
            pane.history.clear()
        self._host.show_pane(current_pane_name)
        self._replaced_work = []
        request.on_opened()

    def _set_saved_state(self, path: Path | None, saved_revision: int) -> None:
        self.path = path
        self._saved_revision = saved_revision
        self._window.setWindowTitle(f"{path.stem}[*] – Bilinear Studio" if path else "Bilinear Studio[*]")
        self._window.setWindowModified(self.is_modified)
        self.changed.emit()


def get_modification_time(path: Path) -> int | None:
    """Return when `path` last changed, in nanoseconds, or None if it is inaccessible."""
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


def _load_panes(
    panes: dict[str, Pane], project: Project, path: Path, progress: Progress
) -> dict[str, Callback]:
    """Return the result of each pane's `restore_state`, by name. It runs on a worker thread.

    Only a `SchemaError` means that `path` is damaged. An unexpected exception is a bug, and propagates.
    """
    try:
        return {
            name: pane.restore_state(project.panes[name], path.parent, progress)
            for name, pane in panes.items()
        }
    except InputError as error:
        raise InputError(f"{path} cannot be opened. {error}") from error
    except SchemaError as error:
        raise create_damaged_project_error(path, error) from error
