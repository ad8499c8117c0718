"""Change notification without Qt."""

from collections.abc import Callable


class Event[*Arguments]:
    """A list of callbacks, which `emit` calls synchronously in the order of connection.

    It holds strong references: a listener that is destroyed before the event's owner must disconnect.
    """

    def __init__(self) -> None:
        self._callbacks: list[Callable[[*Arguments], object]] = []

    def connect(self, callback: Callable[[*Arguments], object]) -> None:
        self._callbacks.append(callback)

    def disconnect(self, callback: Callable[[*Arguments], object]) -> None:
        self._callbacks.remove(callback)

    def emit(self, *arguments: *Arguments) -> None:
        for callback in tuple(self._callbacks):
            callback(*arguments)
