"""What every command shows on a terminal besides its result."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bilinear_studio.core.errors import InputError, ProtectedOutputError, format_error
from bilinear_studio.core.progress import Progress, ignore_progress

BAD_INPUT_EXIT_CODE = 2
OVERWRITE_REMEDY = "Choose another name, or pass --overwrite."


def print_diagnostic(message: str) -> None:
    """Print `message` to standard error, apart from the result on standard output."""
    print(message, file=sys.stderr)


def print_error(error: InputError | OSError | MemoryError) -> None:
    """Print `error` in one line, with the command line's remedy if it is a `ProtectedOutputError`."""
    remedy = f" {OVERWRITE_REMEDY}" if isinstance(error, ProtectedOutputError) else ""
    print_diagnostic(f"Error: {format_error(error)}{remedy}")


@contextmanager
def show_progress(description: str) -> Iterator[Progress]:
    """Yield a callback that drives a transient progress bar, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    from rich import console, markup, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(markup.escape(description), total=1)
        yield lambda fraction: bar.update(task, completed=fraction)
