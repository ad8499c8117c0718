"""The overwrite policy for the window's exports."""

from collections.abc import Callable, Sequence
from pathlib import Path

from bilinear_studio.core.errors import InputError, ProtectedOutputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.gui.widgets.prompts import generate_numbered_names
from bilinear_studio.io.overwrite import protect_files


def run_export(
    path: Path, task: Callable[[Progress], object], inputs: Sequence[Path], progress: Progress
) -> None:
    """Run `task`, which writes `path`. Call it on the worker thread, since a policy holds for one thread.

    If `path` is a file, a save dialog has confirmed replacing it. That does not cover a directory, a
    companion file or any of `inputs`.
    """
    try:
        with protect_files("window", inputs=inputs, confirmed_paths=[path]) as policy:
            if path.is_file():
                policy.check_outputs(path)
            task(progress)
    except ProtectedOutputError as error:
        raise InputError(f"{error} Export under another name, or move it first.") from error


def create_numbered_directory(parent: Path, name: str) -> Path:
    """Create the first of `name`, `name-2`, `name-3`, ... that is unused in `parent`, and return its path.

    Creating it reserves the name, so two pending exports never get the same directory.

    Raises:
        OSError: `parent` is not writable. On the GUI thread, report it with
            `pane.failed.emit(format_error(error))`.
    """
    names = generate_numbered_names(name)
    while True:
        directory = parent / next(names)
        try:
            directory.mkdir()
        except FileExistsError:
            continue
        return directory
