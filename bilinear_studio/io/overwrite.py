"""The overwrite policy: a command replaces only its own unedited output, and never an input.

Every writer goes through `write_output` or `write_output_directory`, which apply the active policy. A ledger
in the user's state directory holds the name and SHA-256 of each output, with the command that wrote it.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bilinear_studio.core.errors import InputError, ProtectedOutputError
from bilinear_studio.io.atomic import (
    TEMPORARY_PREFIX,
    check_writable,
    write_atomically,
    write_directory_atomically,
)

STATE_DIRECTORY_VARIABLE = "BILINEAR_STUDIO_STATE"
LEDGER_NAME = "outputs.sqlite"
# File managers create these files in any directory that they display.
_FILE_MANAGER_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini"}
_CREATE_LEDGER = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS outputs (
        fingerprint BLOB, command TEXT, subject TEXT, PRIMARY KEY (fingerprint, command, subject)
    ) WITHOUT ROWID;
"""


type FileId = tuple[int, int]


@dataclass(frozen=True)
class OverwritePolicy:
    """Which existing paths one run of a command may replace.

    Attributes:
        command: The name under which outputs are recorded. A command does not replace another's output.
        inputs: Files and directories that are never replaced, nor are the files inside these directories.
        overwrite: Whether to replace paths that were edited, or that `command` did not write.
        subject: Identifies the input of an output whose name is derived from the input's name, so that
            a second input with the same name does not replace the first one's output.
        confirmed_paths: Files that the user has agreed to replace, as in a save dialog. A directory is
            never confirmed, since a dialog does not show what it contains.
    """

    command: str = "python"
    inputs: tuple[Path, ...] = ()
    overwrite: bool = False
    subject: str = ""
    confirmed_paths: tuple[Path, ...] = ()

    def check_outputs(self, *paths: Path) -> None:
        """Raise `InputError` unless all of `paths` may be written. Call it before any long computation."""
        for path in paths:
            if path.exists():
                self._check_existing_output(path)
                check_writable(path)
            elif file := next((parent for parent in path.parents if parent.is_file()), None):
                raise InputError(f"{path} cannot be written: {file} is not a directory.")

    def check_outside_inputs(self, *paths: Path) -> None:
        """Raise `InputError` if a path is in an input directory, where a later run would read it as data."""
        for path in paths:
            if _is_within(path, self._input_ids):
                problem = (
                    "is an input" if _get_file_id(path) in self._input_ids else "would be inside the grid"
                )
                raise InputError(f"{path} {problem}. Choose another name for the result.")

    def check_not_input(self, path: Path) -> None:
        """Raise `InputError` if `path` is one of `inputs`, under any name."""
        if _get_file_id(path) in self._input_ids:
            raise InputError(f"{path} is an input. Choose another name for the result.")

    def is_own_output(self, path: Path) -> bool:
        """Return whether `command` wrote the present content of `path`, for any subject."""
        return any(command == self.command for command, _ in _find_writers(path.resolve()))

    def remove_stale_outputs(self, paths: Iterable[Path]) -> None:
        """Delete those of `paths` that are unedited output files of `command`, and not inputs or links."""
        for path in paths:
            is_regular_file = path.is_file() and not path.is_symlink()
            if is_regular_file and self.is_own_output(path) and not self._is_input_data(path):
                path.unlink(missing_ok=True)

    def _check_existing_output(self, path: Path) -> None:
        self.check_not_input(path)
        resolved_path = path.resolve()
        if path.is_dir() and any(source.resolve().is_relative_to(resolved_path) for source in self.inputs):
            raise InputError(f"{path} contains an input. Choose another name for the result.")
        if _is_empty(path):
            return
        writers = _find_writers(resolved_path)
        if (self.command, ascii(self.subject)) in writers:
            return
        if self._is_input_data(path):
            raise InputError(
                f"{path} is an input, as part of a directory. Choose another name for the result."
            )
        if self.overwrite or (path in self.confirmed_paths and not path.is_dir()):
            return
        if self.command in {command for command, _ in writers}:
            raise ProtectedOutputError(f"{path} is the result for another input of the same name.")
        raise ProtectedOutputError(f"{path} exists, and is not an unedited result of this command.")

    def _is_input_data(self, path: Path) -> bool:
        return _is_within(path, self._input_ids) or _is_within(path, self._linked_input_ids)

    @cached_property
    def _input_ids(self) -> set[FileId]:
        return _get_file_ids(self.inputs)

    @cached_property
    def _linked_input_ids(self) -> set[FileId]:
        """The targets of the symbolic links in the input directories."""
        members = (member for source in self.inputs if source.is_dir() for member in source.rglob("*"))
        return _get_file_ids(member for member in members if member.is_symlink())


_active_policy: ContextVar[OverwritePolicy | None] = ContextVar("overwrite_policy", default=None)


def get_active_policy() -> OverwritePolicy:
    """Return the policy of the innermost `protect_files` block in this thread, or the default policy."""
    return _active_policy.get() or OverwritePolicy()


@contextmanager
def protect_files(
    command: str | None = None,
    *,
    inputs: Iterable[Path] = (),
    overwrite: bool = False,
    subject: str | None = None,
    confirmed_paths: Iterable[Path] = (),
) -> Iterator[OverwritePolicy]:
    """Activate a policy for the writers in this block. `OverwritePolicy` describes the parameters.

    A nested block keeps the enclosing block's inputs and permissions, and by default its `command` and
    `subject`. Other threads and processes do not inherit the policy.
    """
    outer = get_active_policy()
    policy = replace(
        outer,
        command=outer.command if command is None else command,
        inputs=(*outer.inputs, *inputs),
        overwrite=outer.overwrite or overwrite,
        subject=outer.subject if subject is None else subject,
        confirmed_paths=(*outer.confirmed_paths, *confirmed_paths),
    )
    with _active_policy.set(policy):
        yield policy


@contextmanager
def allow_overwrite() -> Iterator[None]:
    """Let the writers in this block replace edited files and other programs' files, but not their inputs."""
    with protect_files(overwrite=True):
        yield


@contextmanager
def write_output(path: Path) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces the file `path`, if the active policy allows it."""
    if path.name.startswith(TEMPORARY_PREFIX):  # An enclosing writer has applied the policy to the real path.
        yield path
        return
    with write_atomically(path) as temporary_path, _apply_policy(path, temporary_path):
        yield temporary_path


@contextmanager
def write_output_directory(path: Path, marker: str) -> Iterator[Path]:
    """As `write_output`, for a directory format. A directory without the file `marker` is never replaced."""
    with write_directory_atomically(path, marker) as temporary_path, _apply_policy(path, temporary_path):
        yield temporary_path


def compute_digest(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, or of the names and contents of a directory's files."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    members = [
        (member.relative_to(path).as_posix(), compute_digest(member))
        for member in path.rglob("*")
        if member.is_file() and member.name not in _FILE_MANAGER_NAMES
    ]
    return hashlib.sha256(ascii(sorted(members)).encode()).hexdigest()


@contextmanager
def _apply_policy(path: Path, temporary_path: Path) -> Iterator[None]:
    policy = get_active_policy()
    policy.check_outputs(path)
    yield
    policy.check_outputs(path)  # The user may have edited `path` during a long write.
    # Recorded before the rename, so that a crash leaves a recorded file under either version.
    fingerprint = _compute_fingerprint(path.resolve().name, temporary_path)
    _query_ledger(
        "INSERT OR IGNORE INTO outputs VALUES (?, ?, ?)", fingerprint, policy.command, ascii(policy.subject)
    )


def _find_writers(path: Path) -> set[tuple[str, str]]:
    """Return each (command, ascii(subject)) that has written the present content of `path` under its name."""
    if not (path.is_file() or path.is_dir()):
        return set()
    fingerprint = _compute_fingerprint(path.name, path)
    return set(_query_ledger("SELECT command, subject FROM outputs WHERE fingerprint = ?", fingerprint))


def _query_ledger(statement: str, *parameters: bytes | str) -> list[tuple[str, str]]:
    """Run `statement`. An unusable ledger acts as an empty one, which protects every existing file."""
    from platformdirs import user_state_path

    directory = Path(os.environ.get(STATE_DIRECTORY_VARIABLE) or user_state_path("bilinear-studio", False))
    ledger_path = directory / LEDGER_NAME
    with suppress(OSError, sqlite3.Error):
        directory.mkdir(parents=True, exist_ok=True)
        try:
            return _execute_statement(ledger_path, statement, parameters)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                ledger_path.unlink()  # Otherwise no output would ever be recorded again.
                return _execute_statement(ledger_path, statement, parameters)
    return []


def _execute_statement(
    ledger_path: Path, statement: str, parameters: tuple[bytes | str, ...]
) -> list[tuple[str, str]]:
    with closing(sqlite3.connect(ledger_path, timeout=10, autocommit=True)) as ledger:
        ledger.executescript(_CREATE_LEDGER)
        return ledger.execute(statement, parameters).fetchall()


def _compute_fingerprint(name: str, content_path: Path) -> bytes:
    """The directory is left out, so outputs can be moved. The name is not: a renamed copy is the user's."""
    return hashlib.sha256(ascii((name, compute_digest(content_path))).encode()).digest()


def _get_file_id(path: Path) -> FileId | None:
    if not path.exists():
        return None
    status = path.stat()
    return status.st_dev, status.st_ino


def _get_file_ids(paths: Iterable[Path]) -> set[FileId]:
    return set(filter(None, map(_get_file_id, paths)))


def _is_within(path: Path, file_ids: set[FileId]) -> bool:
    """Return whether `path` or an ancestor is in `file_ids`, with or without following symbolic links."""
    ancestors = {*Path(os.path.normpath(path.absolute())).parents, *path.resolve().parents}
    return not file_ids.isdisjoint(_get_file_ids([path, *ancestors]))


def _is_empty(path: Path) -> bool:
    return not any(path.iterdir()) if path.is_dir() else path.stat().st_size == 0
