"""The interface between the window and a pane."""

import pkgutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.history import History
from bilinear_studio.gui.framework.exporting import run_export
from bilinear_studio.gui.framework.jobs import Job, find_jobs
from bilinear_studio.gui.framework.messages import PaneMessage
from bilinear_studio.gui.widgets.prompts import join_names, prompt_save_changes, prompt_save_path
from bilinear_studio.io.projects import SerializedState


class Pane(QWidget):
    """One workspace of the window. The `Action`s that it owns appear in the menus while it is current.

    The constructor builds the widgets. The window then calls `open_demo`, `open_path`, `receive_message`
    or `restore_state`.
    """

    HINT: ClassVar[str] = ""
    """A one-line suggestion of what to try first, shown in the status bar."""

    status_changed = Signal(str)
    failed = Signal(str)
    """An error message for the window's banner."""
    notice_posted = Signal(str)
    """An informational message for the window's banner. An empty one hides the banner."""
    busy_changed = Signal()
    edited = Signal()
    """The user changed state that cannot be recomputed, so the project is modified."""
    replacement_started = Signal()
    """The user began to open other data in this pane, which cancels a project that is still opening."""
    replaced = Signal()
    """Other data was opened in this pane, so it differs from the project file."""
    work_discarded = Signal(object)
    """The `ReplacedWork` that opening other data removed. A redo of that opening emits it again."""
    save_requested = Signal()
    """The user chose Save in `confirm_discard`. The slot returns only when the save has ended."""
    message_sent = Signal(str, object)
    """The name of another pane, and a `PaneMessage` for its `receive_message`."""
    active_page_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.history = History[Any](lambda state: None)  # Empty, unless the pane has a document.
        self.status = ""
        self._export_jobs: list[Job] = []
        self._discarded_names: list[str] = []

    def create_job(self, is_export: bool = False) -> Job:
        """Return a job whose errors appear in the banner, and which is shut down with the window."""
        job = Job(self, is_export)
        job.failed.connect(self.failed)
        job.busy_changed.connect(self.busy_changed)
        return job

    def set_status(self, status: str) -> None:
        self.status = status
        self.status_changed.emit(status)

    @property
    def active_page(self) -> Pane:
        """The pane whose history, actions and status the window shows: this one, or its current page."""
        return self

    @property
    def is_busy(self) -> bool:
        return any(job.is_busy for job in find_jobs(self))

    @property
    def is_exporting(self) -> bool:
        """Whether an export job is busy, so that closing would leave a requested file unwritten."""
        return any(job.is_busy and job.is_export for job in find_jobs(self))

    def confirm_discard(self, subject: str, names: list[str]) -> bool:
        """Return whether other data may replace `subject`, prompting if that would lose unsaved work.

        `names` has a plural noun for each kind of work that would be lost, such as "bookmarks". After Save,
        the result is true only if the project was written. Undo does not make the prompt unnecessary,
        since neither a saved project nor an autosave contains the history.
        """
        if names and self.window().isWindowModified():
            question = (
                f"This replaces the open {subject}, with its {join_names(names)}.\n\nSave your work first?"
            )
            answer = prompt_save_changes(self, question)
            if answer == QMessageBox.StandardButton.Save:
                self.save_requested.emit()
                if self.window().isWindowModified():
                    return False
            elif answer != QMessageBox.StandardButton.Discard:
                return False
        self._discarded_names = names
        return True

    def prompt_export(
        self,
        name: str,
        formats: dict[str, str],
        write: Callable[[Path, Progress], object],
        inputs: Sequence[Path] = (),
    ) -> None:
        """Prompt for a path in one of `formats`, and call `write` with it as `start_export` does."""
        if path := prompt_save_path(self, f"Export {name}", name, formats):
            self.start_export(name, path, partial(write, path), inputs)

    def start_export(
        self, name: str, path: Path, task: Callable[[Progress], object], inputs: Sequence[Path] = ()
    ) -> None:
        """Run `task`, which writes `path` and must not replace `inputs`, concurrently with other exports."""
        job = next((job for job in self._export_jobs if not job.is_busy), None)
        if job is None:
            job = self.create_job(is_export=True)
            self._export_jobs.append(job)
        protected_task = partial(run_export, path, task, inputs)
        job.start(protected_task, lambda _: self.notice_posted.emit(f"Exported {path}"), f"Exporting {name}")

    def open_demo(self) -> None:
        """Open the first demo without prompting."""
        raise NotImplementedError

    def accepts_path(self, path: Path) -> bool:
        """Return whether the open data makes this pane take `path`, overriding the pane registry."""
        return False

    def open_path(self, path: Path) -> None:
        """Open a dropped or chosen file. On failure, the open state is unchanged."""
        raise NotImplementedError

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Open several files that were dropped together."""
        self.open_path(paths[0])
        self.notice_posted.emit(f"Opening {paths[0].name} only. For a grid, drop its folder.")

    def serialize_state(self, base_directory: Path) -> SerializedState | None:
        """Return the pane's part of a project file in `base_directory`, or None if nothing is open.

        The result is written later, on another thread, so it must not be mutated afterwards.
        """
        raise NotImplementedError

    def receive_message(self, message: PaneMessage) -> None:
        """Handle a `message` that another pane emitted with `message_sent`."""
        raise NotImplementedError

    def prepare_to_restore(self, serialized: SerializedState) -> None:
        """Construct the widgets that `restore_state` needs. It runs on the GUI thread."""

    def restore_state(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> Callable[[], None]:
        """Validate and load `serialized` on a worker thread, without side effects.

        Returns:
            A callback that shows the loaded state. It runs on the GUI thread, once every pane has loaded.

        Raises:
            SchemaError: `serialized` is malformed. No other exception is reported as a damaged file.
        """
        raise NotImplementedError

    def prepare_screenshot(self) -> None:
        """Set up the loaded demo for its screenshot in the `tour` command."""

    def shut_down(self) -> None:
        """Release files and timers. Jobs have already stopped."""


def import_pane_class(location: str) -> type[Pane]:
    """Import the class at `location` under `gui.panes`, such as "lips.pane:LipsPane"."""
    pane_class: type[Pane] = pkgutil.resolve_name(f"bilinear_studio.gui.panes.{location}")
    return pane_class
