"""The errors that are shown to users, and helpers that format their messages."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class InputError(ValueError):
    """Invalid input. The message is one line that names the file or parameter, and the cause."""


class ProtectedOutputError(InputError):
    """An output path holds work that only `overwrite` may replace. Each interface adds its own remedy."""


def format_error(error: InputError | OSError | MemoryError) -> str:
    """Return a one-line message for a command's standard error or a pane's banner."""
    if isinstance(error, MemoryError):
        return "There is not enough memory for this."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def format_name_list(names: Sequence[object], max_count: int = 20) -> str:
    """Return the first `max_count` of `names` on one line, followed by a count of the others."""
    remainder = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return _CONTROL_CHARACTER_PATTERN.sub(" ", ", ".join(map(str, names[:max_count]))) + remainder


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return text such as "1 clip" or "1,200 clips". `plural` defaults to `noun` with an s."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


@contextmanager
def add_error_context(*inputs: object) -> Iterator[None]:
    """Prefix an `InputError` from numerical code, which sees only arrays, with the names of `inputs`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{', '.join(map(str, inputs))}: {error}") from error
