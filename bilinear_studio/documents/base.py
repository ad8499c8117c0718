"""The document model of every pane: an immutable state, its history, and a result computed from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, Protocol

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.events import Event
from bilinear_studio.documents.history import History
from bilinear_studio.io.projects import SerializedState

type Task[Value] = Callable[[Progress], Value]


class TaskRunner(Protocol):
    """Runs one task at a time in the background, and calls back on the caller's thread.

    A new task supersedes the running one, whose callbacks are then never called. `on_stop` is called if
    the task fails or is cancelled. A task with a `title` shows its progress to the user.
    """

    def start[Value](
        self,
        task: Task[Value],
        on_done: Callable[[Value], object],
        title: str = "",
        on_stop: Callable[[], object] | None = None,
    ) -> None: ...

    def start_stream[Value](
        self,
        task: Task[Iterable[Value]],
        on_batch: Callable[[list[Value]], object],
        on_done: Callable[[], object],
        title: str = "",
        on_stop: Callable[[], object] | None = None,
    ) -> None: ...

    def cancel(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Snapshot[State, Result]:
    """What a document opens.

    Attributes:
        state: The state to show.
        result: The result of `state`, if it is already computed.
        notes: Sentences for the user.
        is_edited: Whether `state` holds unsaved choices of the user's, such as import settings.
    """

    state: State
    result: Result | None = None
    notes: tuple[str, ...] = ()
    is_edited: bool = False


@dataclass(eq=False)
class ReplacedWork:
    """The user work that opening other data removed from a document.

    Attributes:
        names: A plural noun for each kind of work, as from `list_user_work`.
        is_restored: Whether the opening has been undone, and not redone.
    """

    names: tuple[str, ...] = ()
    is_restored: bool = False


class Document[State, Result](ABC):
    """The work in one pane. Views call its methods, and redraw on its events.

    `State` is immutable and holds all that the user chose or made, including the opened data, its *source*.
    It is compared with `==`, so any part that holds arrays is a dataclass with `eq=False`. `Result` is
    computed from a state in the background, and may lag behind it, but never belongs to another source.

    Attributes:
        state: The state on show, including an uncommitted preview. It exists once `is_open`.
        result: The latest result for the current source, if there is one.
        result_state: The state that `result` was computed from.
        history: The committed states. It reaches back through the previous source, and no further.
        replaced_work: That of the latest `open_snapshot`. Its caller sets the names.
        source_changed: Emitted first when other data is opened, also by undo and redo.
        state_changed: Emitted for every new `state`, and when `is_stale` becomes true.
        result_changed: Emitted for every new `result`.
        edited: Emitted when a step changes something that a project stores and that cannot be recomputed.
    """

    TASK_TITLE: ClassVar[str] = ""
    """The progress text while a result is computed."""

    state: State

    def __init__(self, runner: TaskRunner) -> None:
        self.source_changed = Event[()]()
        self.state_changed = Event[()]()
        self.result_changed = Event[()]()
        self.edited = Event[()]()
        self.history = History[State](self._apply_step)
        self.replaced_work = ReplacedWork()
        self.is_open = False
        self.result: Result | None = None
        self.result_state: State | None = None
        self.runner = runner
        self._committed_state: State
        self._task_state: State | None = None
        self._is_live_preview = False
        self._other_source: Snapshot[State, Result] | None = None

    @abstractmethod
    def create_task(self, state: State) -> Task[Result]:
        """Return the computation of the result of `state`. It runs on another thread."""

    @abstractmethod
    def get_source(self, state: State) -> object:
        """Return the opened data in `state`, which is compared by identity."""

    @abstractmethod
    def list_user_work(self, state: State) -> list[str]:
        """Return a plural noun for each kind of work that opening other data would lose: "bookmarks"."""

    @abstractmethod
    def serialize_state(self, base_directory: Path) -> SerializedState:
        """Return the open document's part of a project file in `base_directory`."""

    @abstractmethod
    def load_snapshot(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> Snapshot[State, Result]:
        """Validate and load the output of `serialize_state`, on another thread, without side effects."""

    def has_same_result(self, first: State, second: State) -> bool:
        """Return whether two states of one source have the same result, so that one serves both."""
        return first == second

    def is_user_edit(self, before: State, after: State) -> bool:
        """Return whether the step from `before` to `after`, within one source, leaves something to save."""
        return True

    def revert_settings(self, state: State, result_state: State) -> State:
        """Return the state to keep when the computation for `state` is cancelled or fails.

        Settings return to those of `result_state`, so that the controls match the result on show. What the
        user has drawn or typed stays, even though the result is then stale.
        """
        return result_state

    def start_task(self, state: State) -> None:
        """Start computing the result of `state`. Override it to stream results through `set_result`."""
        on_done = partial(self.set_result, state)
        self.runner.start(self.create_task(state), on_done, self.get_task_title(), self.on_task_stopped)

    def get_task_title(self) -> str:
        """Return the progress text of the task that is about to start. A live preview shows none."""
        return "" if self._is_live_preview else self.TASK_TITLE

    @property
    def is_current(self) -> bool:
        """Whether `result` is that of `state`."""
        return self.result_state is not None and self.has_same_result(self.result_state, self.state)

    @property
    def is_stale(self) -> bool:
        """Whether the computation was cancelled or failed, so that `result` will not catch up by itself."""
        return self.is_open and not self.is_current and not self.is_previewing and self._task_state is None

    @property
    def is_previewing(self) -> bool:
        return self.state is not self._committed_state

    def reset_to(self, snapshot: Snapshot[State, Result]) -> None:
        """Show `snapshot` with an empty history, as for a first demo or a project."""
        self.is_open = True
        self.history.reset_to(snapshot.state)
        self.replaced_work = ReplacedWork()
        self.result_state = None
        self._switch_source(snapshot.state, snapshot)

    def open_snapshot(self, title: str, snapshot: Snapshot[State, Result]) -> None:
        """Show `snapshot`, which has another source, as an undo step called `title`."""
        if self.is_open:
            source = self.get_source(self._committed_state)
            # A source can take gigabytes, so the history keeps at most two.
            self.history.truncate_before(lambda state: self.get_source(state) is source)
            self.history.append_state(title, snapshot.state)
            self.replaced_work = ReplacedWork()
            self._switch_source(snapshot.state, snapshot)
        else:
            self.reset_to(snapshot)
        if snapshot.is_edited:
            self.edited.emit()

    def preview_state(self, state: State, is_live: bool = False) -> None:
        """Show `state` without an undo step. `commit_state` then makes one step of the whole drag.

        If `is_live`, the result follows as fast as it can be computed. Otherwise it waits for the commit.
        """
        self.state = state
        self._is_live_preview = is_live
        if is_live and self._task_state is None:
            self.update_result()
        self.state_changed.emit()

    def commit_state(self, title: str, state: State | None = None) -> None:
        """Make `state`, or else the preview, an undo step called `title`, unless it changes nothing."""
        state = self.state if state is None else state
        if state != self._committed_state:
            self.history.append_state(title, state)
            self._apply_step(state)
        elif self.is_previewing:
            self.cancel_preview()
        else:
            self.update_result()

    def amend_history(self, amend: Callable[[State], State]) -> None:
        """Apply `amend` to every state in the history, for a change that undo must not revert.

        An example is the new path of a moved file. `amend` must not change the source of a state.
        """
        self._show_state(self.history.amend_entries(amend))

    def cancel_preview(self) -> None:
        if self.is_previewing:
            self._show_state(self._committed_state)

    def update_result(self) -> None:
        """Compute the result of `state`, unless it is current or already being computed."""
        if self.is_current:
            self._cancel_task()
        elif self._task_state is None or not self.has_same_result(self._task_state, self.state):
            self._task_state = self.state
            self.start_task(self.state)

    def set_result(self, state: State, result: Result, is_complete: bool = True) -> None:
        """Show the `result` of `state`. An incomplete result is shown, but does not count as current."""
        self.result = result
        self.result_state = state if is_complete else None
        if is_complete:
            self._task_state = None
            if self._is_live_preview:
                self.update_result()
        self.result_changed.emit()

    def on_task_stopped(self) -> None:
        """Handle the cancellation or failure of the computation, as `revert_settings` describes."""
        if self._task_state is None:
            return
        self._task_state = None
        if self.result_state is not None and not self.is_previewing:
            reverted = self.revert_settings(self.state, self.result_state)
            if self.has_same_result(reverted, self.result_state):
                self.history.return_to("cancellation", reverted)
                return
        self.state_changed.emit()

    def _apply_step(self, state: State) -> None:
        before = self._committed_state
        if self.get_source(state) is not self.get_source(before):
            self.replaced_work.is_restored = not self.replaced_work.is_restored
            self._switch_source(state, self._other_source)
            self.edited.emit()
            return
        self._show_state(state)
        if self.is_user_edit(before, state):
            self.edited.emit()

    def _switch_source(self, state: State, snapshot: Snapshot[State, Result] | None) -> None:
        """Show `state` with the result in `snapshot`, and keep the outgoing result for undo or redo."""
        self._cancel_task()
        self._other_source = None if self.result_state is None else Snapshot(self.result_state, self.result)
        self.result = self.result_state = None
        if (
            snapshot
            and snapshot.result is not None
            and self.get_source(snapshot.state) is self.get_source(state)
        ):
            self.result = snapshot.result
            self.result_state = snapshot.state
        self._set_committed_state(state)
        self.source_changed.emit()
        self.result_changed.emit()
        self.state_changed.emit()

    def _show_state(self, state: State) -> None:
        self._set_committed_state(state)
        self.state_changed.emit()

    def _set_committed_state(self, state: State) -> None:
        self.state = self._committed_state = state
        self._is_live_preview = False
        self.update_result()

    def _cancel_task(self) -> None:
        if self._task_state is not None:
            self._task_state = None  # First, so that `on_task_stopped` ignores this cancellation.
            self.runner.cancel()
