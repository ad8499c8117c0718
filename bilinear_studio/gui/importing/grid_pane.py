"""The base class of panes whose source is a grid: opening, importing again and relinking it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, override

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Snapshot, Task
from bilinear_studio.documents.grid_changes import has_same_path
from bilinear_studio.documents.grid_document import IMPORT_SETTINGS, GridDocument
from bilinear_studio.documents.grid_origin import GridOrigin, get_origin_name
from bilinear_studio.gui.framework.actions import Action
from bilinear_studio.gui.framework.document_pane import DocumentPane
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.framework.relink import BrokenLink, MovedPaths, RelinkBar
from bilinear_studio.gui.importing.import_prompt import prompt_import_options
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.projects import SerializedState

type _AnySnapshot = Snapshot[Any, Any]
type _SnapshotTransform = Callable[[_AnySnapshot], _AnySnapshot]


class GridPane[DocumentType: GridDocument[Any, Any]](DocumentPane[DocumentType]):
    """A subclass builds its views on `document`, and gives `TITLE` and `list_broken_links`.

    Attributes:
        links: The bar that shows `list_broken_links`, and lets the user locate those files.
        reimport_action: "Change import settings…".
    """

    SUBJECT = "grid"

    TITLE: ClassVar[str]
    """The pane's name in the notice that lists the panes with missing files."""

    FIRST_DEMO: ClassVar[str] = "heads"

    def __init__(self, create_document: Callable[[Job], DocumentType]) -> None:
        super().__init__(create_document)
        self._data_controls: list[QAction | QWidget] = []
        self._file_controls: list[QAction | QWidget] = []
        self.links = RelinkBar(self, self.TITLE, self._relink_paths)
        self.reimport_action = Action(
            self, "Change import settings…", self._prompt_reimport, "File", "Ctrl+I"
        )
        self.enable_with_files(self.reimport_action)
        self.document.source_changed.connect(self._update_controls)
        self.document.state_changed.connect(self._update_links)

    def list_broken_links(self) -> list[BrokenLink]:
        """Return the files of the open document that are missing or do not match it."""
        raise NotImplementedError

    def enable_with_data(self, *controls: QAction | QWidget) -> None:
        """Keep `controls` enabled exactly while the document has data."""
        self._data_controls += controls
        self._update_controls()

    def enable_with_files(self, *controls: QAction | QWidget) -> None:
        """Keep `controls` enabled exactly while the document has data from the user's files."""
        self._file_controls += controls
        self._update_controls()

    def create_data_action(
        self,
        title: str,
        callback: Callable[[], object],
        menu: str,
        shortcut: str,
        icon: str = "",
        tooltip: str = "",
    ) -> Action:
        """Return an `Action` that is enabled while the document has data."""
        action = Action(self, title, callback, menu, shortcut, icon, tooltip=tooltip)
        self.enable_with_data(action)
        return action

    def create_demo_action(self, title: str, demo_name: str) -> Action:
        return Action(self, title, partial(self.open_origin, demo_name), "File/Open demo", section="open")

    @override
    def open_demo(self) -> None:
        self.reset_to_origin(self.FIRST_DEMO)

    def reset_to_origin(self, origin: GridOrigin) -> None:
        """Open `origin` with an empty history and without a prompt, as for the first demo."""
        self.opening_job.start(self.document.create_open_task(origin), self.reset_document, "Opening")

    @override
    def open_path(self, path: Path) -> None:
        self._prompt_import(path)

    def open_origin(self, origin: GridOrigin, transform: _SnapshotTransform = lambda same: same) -> None:
        """Open `origin` as an undo step, if the user agrees. If its files are open, their work is kept.

        `transform` may change the snapshot before it is shown, and runs on another thread.
        """
        self._open_origin(origin, transform, keeps_import_settings=origin == self.document.origin)

    def reload_source(
        self, name: str, create_task: Callable[[], Task[_AnySnapshot]], keeps_import_settings: bool = True
    ) -> None:
        """Open another reading of the open files as an undo step. Only work that it loses is asked about.

        Args:
            name: The name of the files, for the user.
            create_task: Returns the task that reads them and carries the current state over.
            keeps_import_settings: Whether the new import settings derive from the open ones.
        """
        document = self.document

        def on_loaded(snapshot: _AnySnapshot) -> None:
            lost_work = document.list_lost_work(document.state, snapshot.state)
            if document.has_import_settings(document.state):
                if keeps_import_settings:
                    document.mark_import_settings(snapshot.state)
                else:
                    lost_work = [*lost_work, IMPORT_SETTINGS]
            if self.confirm_discard(self.SUBJECT, lost_work):
                self._on_source_loaded(name, None, snapshot)

        self.replacement_started.emit()
        self._start_from_current_state(create_task, on_loaded, f"Opening {name}")

    @override
    def restore_state(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> Callable[[], None]:
        snapshot = self.document.load_snapshot(serialized, base_directory, progress)

        def show_snapshot() -> None:
            self.document.mark_import_settings(snapshot.state)
            self.reset_document(snapshot)

        return show_snapshot

    def _prompt_import(self, origin: Path | GridSource) -> None:
        prompt_import_options(
            self,
            origin,
            self._on_import_accepted,
            opening_job=self.opening_job,
            get_open_source=self._get_readable_source,
        )

    def _prompt_reimport(self) -> None:
        if source := self._get_readable_source():
            self._prompt_import(source)

    def _get_readable_source(self) -> GridSource | None:
        return self.document.grid_source if self.document.has_data else None

    def _on_import_accepted(self, source: GridSource, is_edited: bool) -> None:
        self._open_origin(source, partial(replace, is_edited=is_edited), keeps_import_settings=True)

    def _open_origin(
        self, origin: GridOrigin, transform: _SnapshotTransform, keeps_import_settings: bool
    ) -> None:
        def append_transform(task: Task[_AnySnapshot]) -> Task[_AnySnapshot]:
            return lambda progress: transform(task(progress))

        document = self.document
        name = get_origin_name(origin)
        if isinstance(origin, GridSource) and has_same_path(origin, self._get_readable_source()):
            self.reload_source(
                name, lambda: append_transform(document.create_reimport_task(origin)), keeps_import_settings
            )
        else:
            self.open_source(name, append_transform(document.create_open_task(origin)))

    def _relink_paths(self, moved_paths: MovedPaths) -> None:
        def on_loaded(snapshot: _AnySnapshot) -> None:
            self.document.open_snapshot("relinking", replace(snapshot, is_edited=True))
            self._post_notes(snapshot)

        create_task = partial(self.document.create_relink_task, moved_paths)
        self._start_from_current_state(create_task, on_loaded, "Relinking")

    def _start_from_current_state(
        self,
        create_task: Callable[[], Task[_AnySnapshot]],
        on_loaded: Callable[[_AnySnapshot], object],
        title: str,
    ) -> None:
        """Run a task that carries the state over. It restarts if the user edits the state meanwhile."""
        document = self.document
        initial_state = document.state

        def on_done(snapshot: _AnySnapshot) -> None:
            if document.get_source(document.state) is not document.get_source(initial_state):
                return  # Undo or redo has shown other data.
            if document.state is not initial_state and document.is_user_edit(initial_state, document.state):
                self._start_from_current_state(create_task, on_loaded, title)
            else:
                on_loaded(snapshot)

        self.opening_job.start(create_task(), on_done, title)

    def _update_controls(self) -> None:
        for control in self._data_controls:
            control.setEnabled(self.document.has_data)
        for control in self._file_controls:
            control.setEnabled(self._get_readable_source() is not None)

    def _update_links(self) -> None:
        self.links.set_broken_links(self.list_broken_links())
