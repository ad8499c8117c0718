"""Autosaving unsaved work, and offering to recover it after a crash."""

import json
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMessageBox

from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.shell.project import get_modification_time
from bilinear_studio.gui.shell.window import MainWindow
from bilinear_studio.io.atomic import write_atomically
from bilinear_studio.io.projects import PROJECT_SUFFIX, Project, write_project

AUTOSAVE_DELAY_MS = 2000
AUTOSAVE_BACKOFF_FACTOR = 20
"""The delay is at least this multiple of the last write's duration, which matters for a large project."""


class Autosave:
    """A directory with one autosaved project. It belongs to the window that holds its lock file."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.project_path = directory / f"work{PROJECT_SUFFIX}"
        self._origin_record_path = directory / "origin"
        self._lock = QLockFile(f"{directory}.lock")
        self._lock.setStaleLockTime(0)  # The lock is stale only when its process has ended, never by age.

    @classmethod
    def create_new(cls, root: Path) -> Autosave:
        return cls(root / secrets.token_hex(6))

    def acquire_lock(self) -> bool:
        """Return whether this object holds the lock, after trying to take it without blocking."""
        return self._lock.isLocked() or self._lock.tryLock(0)

    def release_lock(self) -> None:
        self._lock.unlock()

    def write_snapshot(self, project: Project, origin: Path | None, modification_time: int | None) -> None:
        """Write `project`, which is based on the file `origin` as it was at `modification_time`."""
        self.directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.acquire_lock()
        # The record is removed first, so that a crash cannot leave the work with another project's path.
        self._origin_record_path.unlink(missing_ok=True)
        write_project(self.project_path, project)
        if origin:
            with write_atomically(self._origin_record_path) as temporary_path:
                temporary_path.write_text(json.dumps([str(origin.resolve()), modification_time]), "ascii")

    def get_origin_path(self) -> Path | None:
        """Return the project file that the work is based on, or None if that has changed since."""
        try:
            path, modification_time = json.loads(self._origin_record_path.read_bytes())
            return Path(path) if get_modification_time(Path(path)) == modification_time else None
        except OSError, ValueError:
            return None

    def delete_files(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
        self.release_lock()


def claim_abandoned_autosaves(root: Path) -> Iterator[Autosave]:
    """Lock and yield each autosave in `root` whose process has ended, the newest first."""
    for directory in sorted(root.glob("*/"), key=lambda path: get_modification_time(path) or 0, reverse=True):
        autosave = Autosave(directory)
        if autosave.acquire_lock():
            if autosave.project_path.exists():
                yield autosave
            else:
                autosave.delete_files()


class RecoveryController(QObject):
    """Keeps an autosave in `root` for as long as the project of `window` is modified."""

    def __init__(self, window: MainWindow, root: Path) -> None:
        super().__init__(window)
        self.autosave = Autosave.create_new(root)
        self._window = window
        self._root = root
        self._has_reported_failure = False
        self._write_job = Job(self)
        self._write_job.failed.connect(self._on_write_failed)
        self._delay_timer = QTimer(self, singleShot=True, interval=AUTOSAVE_DELAY_MS)
        self._delay_timer.timeout.connect(self._start_autosave)
        window.project.changed.connect(self._on_project_changed)
        window.closed.connect(self._on_window_closed)

    def offer_recovery(self) -> None:
        """Prompt for each abandoned autosave in turn, until the user recovers or postpones one."""
        if not (abandoned := next(claim_abandoned_autosaves(self._root), None)):
            return
        origin = abandoned.get_origin_path()
        project_name = f"“{origin.stem}”" if origin else "the untitled project"
        saved_time = datetime.fromtimestamp(abandoned.project_path.stat().st_mtime)
        box = QMessageBox(self._window, textFormat=Qt.TextFormat.PlainText)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.setWindowTitle("Recover your work")
        box.setText(
            "The studio stopped before your work was saved.\n\n"
            f"It kept a copy of {project_name} from {saved_time:%H:%M} on {saved_time.day} {saved_time:%B}."
        )
        recover_button = box.addButton("Recover", QMessageBox.ButtonRole.AcceptRole)
        discard_button = box.addButton("Discard", QMessageBox.ButtonRole.DestructiveRole)
        box.setEscapeButton(box.addButton("Ask next time", QMessageBox.ButtonRole.RejectRole))
        box.setDefaultButton(recover_button)

        def on_answered() -> None:
            if box.clickedButton() is recover_button:
                on_recovered = partial(self._on_recovered, abandoned)
                self._window.project.recover_autosave(abandoned.project_path, origin, on_recovered)
            elif box.clickedButton() is discard_button:
                abandoned.delete_files()
                self.offer_recovery()
            else:
                abandoned.release_lock()

        box.finished.connect(on_answered)
        box.open()

    def write_final_autosave(self) -> None:
        """Bring the autosave up to date synchronously, before the process is terminated without a prompt."""
        self._write_job.shut_down()
        if self._window.project.is_modified:
            write_snapshot = self._create_write_task()
            write_snapshot()
        else:
            self.autosave.delete_files()

    def _start_autosave(self) -> None:
        if self._write_job.is_busy or QGuiApplication.mouseButtons():  # Serializing would delay a drag.
            self._delay_timer.start()
            return
        start_time = time.monotonic()
        write_snapshot = self._create_write_task()
        self._write_job.start(lambda _: write_snapshot(), lambda _: self._on_written(start_time))

    def _create_write_task(self) -> Callable[[], None]:
        """Serialize the window's state, and return a function that writes it on any thread."""
        project = self._window.project
        # Recovered work must not silently overwrite a file that holds work which the autosave lacks.
        origin = None if project.discarded_names else project.path
        snapshot = project.create_snapshot(self.autosave.directory)
        return partial(self.autosave.write_snapshot, snapshot, origin, project.modification_time)

    def _delete_autosave(self) -> None:
        """Delete on the writing thread, so that a write in progress cannot recreate the files."""
        autosave = self.autosave
        self._write_job.start(lambda _: autosave.delete_files(), lambda _: None)

    def _on_recovered(self, recovered: Autosave) -> None:
        """Keep `recovered` until the work is saved or discarded, in case of a second crash."""
        self._delete_autosave()
        self.autosave = recovered

    def _on_project_changed(self) -> None:
        if not self._window.project.is_modified:
            self._delay_timer.stop()
            self._delete_autosave()
        elif not self._delay_timer.isActive():
            self._delay_timer.start()

    def _on_written(self, start_time: float) -> None:
        self._has_reported_failure = False
        duration_ms = 1000 * (time.monotonic() - start_time)
        self._delay_timer.setInterval(max(AUTOSAVE_DELAY_MS, round(AUTOSAVE_BACKOFF_FACTOR * duration_ms)))

    def _on_write_failed(self, message: str) -> None:
        if not self._has_reported_failure:
            self._window.banner.show_error(f"Autosave failed, so save your project elsewhere. {message}")
        self._has_reported_failure = True

    def _on_window_closed(self) -> None:
        self._window.project.changed.disconnect(self._on_project_changed)
        self._window.closed.disconnect(self._on_window_closed)
        self._delay_timer.stop()
        self.autosave.delete_files()
