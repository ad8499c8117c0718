"""Undo and redo over immutable states."""

from collections.abc import Callable
from typing import NamedTuple

from bilinear_studio.documents.events import Event


class _Entry[State](NamedTuple):
    title: str
    state: State


class History[State]:
    """A sequence of states, each with the title of the edit that produced it, and the current position.

    Attributes:
        changed: Emitted when the available undo or redo step changes.
        current_index: The number of steps that can be undone.
    """

    def __init__(self, apply_state: Callable[[State], object]) -> None:
        """Call `apply_state` with the state to show after each undo and redo."""
        self.changed = Event[()]()
        self.current_index = 0
        self._apply_state = apply_state
        self._entries: list[_Entry[State]] = []

    @property
    def step_count(self) -> int:
        return max(len(self._entries) - 1, 0)

    @property
    def can_undo(self) -> bool:
        return self.current_index > 0

    @property
    def can_redo(self) -> bool:
        return self.current_index < self.step_count

    @property
    def undo_title(self) -> str:
        return self._entries[self.current_index].title if self.can_undo else ""

    @property
    def redo_title(self) -> str:
        return self._entries[self.current_index + 1].title if self.can_redo else ""

    def reset_to(self, state: State) -> None:
        """Make `state` the only entry, without applying it."""
        self._entries = [_Entry("", state)]
        self.current_index = 0
        self.changed.emit()

    def clear(self) -> None:
        """Keep only the current entry."""
        self._entries = self._entries[self.current_index : self.current_index + 1]
        self.current_index = 0
        self.changed.emit()

    def append_state(self, title: str, state: State) -> None:
        """Record `state` as a new step, without applying it. The steps that could be redone are dropped."""
        self._entries[self.current_index + 1 :] = [_Entry(title, state)]
        self.current_index = len(self._entries) - 1
        self.changed.emit()

    def undo(self) -> None:
        if self.can_undo:
            self.move_to_index(self.current_index - 1)

    def redo(self) -> None:
        if self.can_redo:
            self.move_to_index(self.current_index + 1)

    def return_to(self, title: str, state: State) -> None:
        """Move to the nearest entry that equals `state`. If there is none, record it as the step `title`."""
        indices = [index for index, entry in enumerate(self._entries) if entry.state == state]
        if indices:
            self.move_to_index(min(indices, key=lambda index: abs(index - self.current_index)))
        else:
            self.append_state(title, state)
            self._apply_state(state)

    def truncate_before(self, is_retained: Callable[[State], bool]) -> None:
        """Drop the newest undoable entry whose state fails `is_retained`, and all older ones."""
        start = self.current_index
        while start > 0 and is_retained(self._entries[start - 1].state):
            start -= 1
        del self._entries[:start]
        self.current_index -= start
        self.changed.emit()

    def amend_entries(self, amend: Callable[[State], State]) -> State:
        """Replace every entry's state by `amend(state)`, and return the current one without applying it."""
        self._entries = [_Entry(title, amend(state)) for title, state in self._entries]
        return self._entries[self.current_index].state

    def move_to_index(self, index: int) -> None:
        self.current_index = index
        self._apply_state(self._entries[index].state)
        self.changed.emit()
