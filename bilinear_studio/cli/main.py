"""The entry points of both programs, and the one place where errors become exit codes."""

import io
import os
import sys
from pathlib import Path

from bilinear_studio.core.errors import InputError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Labels may not fit the encoding of a pipe.
    try:
        if not sys.argv[1:] and _has_display():  # The window need not wait for the commands to load.
            from bilinear_studio.gui.shell.app import run_application

            sys.exit(run_application(None))
        from bilinear_studio.cli.commands import run_command

        sys.exit(run_command(sys.argv[1:]))
    except (InputError, OSError, MemoryError) as error:
        from bilinear_studio.cli.terminal import BAD_INPUT_EXIT_CODE, print_error

        print_error(error)
        sys.exit(BAD_INPUT_EXIT_CODE)


def _has_display() -> bool:
    from bilinear_studio.gui.display import require_display

    try:
        require_display()
    except InputError:
        return False
    return True


def run_window_program() -> None:
    """`bilinear-studio-window [PATH]`, for menus and icons. It has no console, so the window shows errors."""
    from bilinear_studio.gui.display import require_display

    provide_streams()
    try:
        require_display()
    except InputError as error:
        sys.exit(f"Error: {error}")
    from bilinear_studio.gui.shell.app import run_application

    sys.exit(run_application(Path(sys.argv[1]) if sys.argv[1:] else None))


def provide_streams() -> None:
    """Give a Windows program without a console its standard streams, to which libraries write regardless."""
    if sys.stdout is None or sys.stderr is None:
        null_stream = Path(os.devnull).open("w", encoding="utf-8", errors="replace")  # noqa: SIM115
        sys.stdout = sys.stdout or null_stream
        sys.stderr = sys.stderr or null_stream
