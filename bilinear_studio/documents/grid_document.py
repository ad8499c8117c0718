"""The base class of documents whose source is a demo grid or the user's imported files."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import override
from weakref import WeakSet

from bilinear_studio.documents.base import Document, Snapshot, Task, TaskRunner
from bilinear_studio.documents.grid_origin import GridOrigin
from bilinear_studio.io.grids.source import GridSource

IMPORT_SETTINGS = "import settings"
"""The name of that kind of work in a prompt."""


class GridDocument[State, Result](Document[State, Result]):
    """A document that `GridPane` opens, imports again and relinks.

    The `create_*_task` methods are called on the document's thread, and may read `state`. Their tasks run on
    another thread, and return a snapshot with a new source. `get_source` must return an object that can be
    weakly referenced and is hashed by identity, such as a dataclass with `eq=False`.
    """

    def __init__(self, runner: TaskRunner) -> None:
        super().__init__(runner)
        self._sources_with_import_settings = WeakSet[object]()

    @abstractmethod
    def get_origin(self, state: State) -> GridOrigin | None:
        """Return the demo name or the files that `state` was read from, or None if it has no grid."""

    @abstractmethod
    def create_open_task(self, origin: GridOrigin) -> Task[Snapshot[State, Result]]:
        """Return the task that reads `origin` and starts new work on it."""

    @abstractmethod
    def create_reimport_task(self, source: GridSource) -> Task[Snapshot[State, Result]]:
        """Return the task that reads the open files as `source` says, and carries the work over by label."""

    @abstractmethod
    def create_relink_task(self, moved_paths: Mapping[Path, Path]) -> Task[Snapshot[State, Result]]:
        """Return the task that reads the open files from their new paths. It raises if they do not match."""

    @abstractmethod
    def list_work_on_grid(self, state: State) -> list[str]:
        """As `list_user_work`, without the import settings."""

    @abstractmethod
    def list_lost_work(self, before: State, after: State) -> list[str]:
        """As `list_work_on_grid`, for the work in `before` that a re-import did not carry over to `after`."""

    @property
    def has_data(self) -> bool:
        """Whether there is something to work on. Override it if a project can open without its data."""
        return self.is_open

    @property
    def origin(self) -> GridOrigin | None:
        return self.get_origin(self.state) if self.is_open else None

    @property
    def grid_source(self) -> GridSource | None:
        """The open files with their import settings, or None for a demo."""
        origin = self.origin
        return origin if isinstance(origin, GridSource) else None

    def has_import_settings(self, state: State) -> bool:
        """Return whether `state` has import settings that the user made here, or that a project holds."""
        return self.get_source(state) in self._sources_with_import_settings

    def mark_import_settings(self, state: State) -> None:
        """Count the import settings of the source of `state`, if it has any, as the user's work."""
        if isinstance(self.get_origin(state), GridSource):
            self._sources_with_import_settings.add(self.get_source(state))

    @override
    def list_user_work(self, state: State) -> list[str]:
        names = self.list_work_on_grid(state)
        return [*names, IMPORT_SETTINGS] if self.has_import_settings(state) else names

    @override
    def open_snapshot(self, title: str, snapshot: Snapshot[State, Result]) -> None:
        if snapshot.is_edited:
            self.mark_import_settings(snapshot.state)
        super().open_snapshot(title, snapshot)
