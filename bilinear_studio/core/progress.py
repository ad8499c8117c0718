"""Progress reporting and cancellation of long operations."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called with the completed fraction, 0 to 1. It cancels the caller by raising `OperationCancelledError`."""


class OperationCancelledError(Exception):
    """The user cancelled the operation."""


def ignore_progress(fraction: float) -> None:
    """The default `Progress` callback, which does nothing."""


def scale_progress(progress: Progress, start: float, end: float) -> Progress:
    """Return the callback for a step that covers the fractions `start` to `end` of `progress`."""
    return lambda fraction: progress(start + fraction * (end - start))
