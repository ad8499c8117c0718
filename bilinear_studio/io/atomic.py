"""Atomic writes: a crash leaves the complete old file or the complete new one."""

import ctypes
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from bilinear_studio.core.errors import InputError

TEMPORARY_PREFIX = ".bstudio-unfinished-"
STALE_TEMPORARY_SECONDS = 3600
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2  # macOS's RENAME_SWAP has the same value.


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    A symbolic link's target is replaced, not the link, and the old file's permissions are kept.
    """
    if path.name.startswith(TEMPORARY_PREFIX):  # An enclosing writer renames it to the real path.
        yield path
        return
    with _reserve_temporary_path(path) as (target_path, temporary_path):
        if target_path.exists() and not target_path.is_file():
            raise InputError(f"{path} is not a file. Choose another name for the result.")
        temporary_path.touch()
        _copy_permissions(target_path, temporary_path)
        yield temporary_path
        _sync_path(temporary_path)
        temporary_path.replace(target_path)


@contextmanager
def write_directory_atomically(path: Path, marker: str) -> Iterator[Path]:
    """As `write_atomically`, for a directory format. A directory without the file `marker` is kept."""
    with _reserve_temporary_path(path) as (target_path, temporary_path):
        check_directory_format(path, marker)
        yield temporary_path
        for member in (*temporary_path.rglob("*"), temporary_path):
            if not member.is_symlink():
                _sync_path(member)
        _copy_permissions(target_path, temporary_path)
        if not target_path.exists():
            temporary_path.rename(target_path)
        elif not _exchange_paths(temporary_path, target_path):
            _replace_by_two_renames(temporary_path, target_path)


def check_writable(path: Path) -> None:
    """Raise `InputError` if `path` is read-only. A rename would check only its directory's permissions."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(f"{path} cannot be written: it is read-only.")


def check_directory_format(path: Path, marker: str) -> None:
    """Raise `InputError` unless `path` is absent, an empty directory, or contains the file `marker`."""
    if path.exists() and not (path / marker).exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} already holds something else. Choose another name for the result.")


@contextmanager
def _reserve_temporary_path(path: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the resolved `path`, and an unused path in the same directory that is removed afterwards."""
    target_path = Path(os.path.realpath(path))
    directory = target_path.parent
    temporary_path = directory / f"{TEMPORARY_PREFIX}{secrets.token_hex(6)}{path.suffix}"
    try:
        check_writable(path)
        with suppress(FileExistsError):  # An ancestor is a file. The write gives a clearer error for that.
            directory.mkdir(parents=True, exist_ok=True)
        _remove_stale_temporaries(directory)
        yield target_path, temporary_path
        _sync_path(directory)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        _remove_path(temporary_path)


@lru_cache
def _remove_stale_temporaries(directory: Path) -> None:
    """Remove what killed processes left. It is cached, since an export may write thousands of files."""
    with suppress(OSError):
        for path in directory.glob(f"{TEMPORARY_PREFIX}*"):
            if time.time() - path.stat().st_mtime > STALE_TEMPORARY_SECONDS:
                _remove_path(path)


def _remove_path(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _copy_permissions(old_path: Path, new_path: Path) -> None:
    with suppress(OSError):  # `old_path` may not exist, and FAT file systems have no permissions.
        shutil.copymode(old_path, new_path)


def _sync_path(path: Path) -> None:
    """Call fsync on `path`. A network file system reports a full disk only at this point."""
    if path.is_file() and os.access(path, os.W_OK):
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        return
    with suppress(OSError):  # Windows cannot sync a directory or a read-only file.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _exchange_paths(first: Path, second: Path) -> bool:
    """Exchange two paths atomically, and return whether that is supported. Python has no call for it."""
    if sys.platform == "win32":
        return False
    libc = ctypes.CDLL(None)
    if hasattr(libc, "renamex_np"):  # macOS
        return bool(libc.renamex_np(bytes(first), bytes(second), _RENAME_EXCHANGE) == 0)
    if hasattr(libc, "renameat2"):  # Linux
        return bool(libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0)
    return False


def _replace_by_two_renames(new_path: Path, target_path: Path) -> None:
    """Between the renames, the old directory has a visible name that is never removed as stale."""
    backup_stem = f"{target_path.stem} previous {secrets.token_hex(2)}"
    backup_path = target_path.rename(target_path.with_stem(backup_stem))
    try:
        new_path.rename(target_path)
    except BaseException:
        backup_path.rename(target_path)
        raise
    _remove_path(backup_path)
