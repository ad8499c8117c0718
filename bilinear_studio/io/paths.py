"""The paths by which a saved file refers to other files."""

import os
import re
from pathlib import Path

HOME_PREFIX = "~"
# A null character, or a surrogate that does not stand for an undecodable byte.
_INVALID_CHARACTER_PATTERN = re.compile(r"\0" if os.name == "nt" else r"[\0\ud800-\udc7f\udd00-\udfff]")


def normalize_path(path: Path) -> Path:
    """Return the absolute form of `path` without "..". Only the symbolic links that ".." leaves are resolved.

    The names of links are kept because they carry meaning: a video's path gives its talker.
    """
    normalized = Path()
    for part in path.absolute().parts:
        if part != os.pardir:
            normalized /= part
        else:
            normalized = (normalized.resolve() if normalized.is_symlink() else normalized).parent
    return normalized


def get_relative_path(path: Path, base_directory: Path) -> str:
    """Return the target of `path` relative to `base_directory`. All links to one file give one string."""
    return _format_relative_path(path.resolve(), base_directory.resolve())


def _format_relative_path(path: Path, base_directory: Path) -> str:
    """Return `path` relative to `base_directory` with forward slashes, or absolute if on another drive."""
    if path.drive == base_directory.drive:
        path = Path(os.path.relpath(path, base_directory))
    return path.as_posix()


def encode_path(path: Path, base_directory: Path) -> str:
    """Return the string that a shareable file in `base_directory` stores for `path`.

    It is relative, unless it would then name the home directory: such a path starts with "~". Symbolic links
    are kept, except those that lead to `base_directory` or to one of its ancestors.
    """
    base_directory = base_directory.resolve()
    path = normalize_path(path)
    for ancestor in (path, *path.parents):
        if base_directory.is_relative_to(target := ancestor.resolve()):
            path = target / path.relative_to(ancestor)
            break
    home = Path.home().resolve()
    if not base_directory.is_relative_to(home):
        for ancestor in (path, *path.parents):
            if ancestor.resolve() == home:
                return (HOME_PREFIX / path.relative_to(ancestor)).as_posix()
    return _format_relative_path(path, base_directory)


def decode_path(stored_path: str, base_directory: Path) -> Path:
    """Return the absolute path for `stored_path`, from `encode_path`, of a file now in `base_directory`.

    A "~" path that is absent from the home directory is also searched for in `base_directory`, where data
    that was moved or shared together with the file is.

    Raises:
        SchemaError: If `stored_path` contains a character that no path can.
    """
    check_stored_path(stored_path)
    path = Path(stored_path)
    if path.is_absolute() and path.drive == base_directory.absolute().drive:
        return path.resolve()  # Only release 0.1.0 stored these, beside relative paths that it had resolved.
    parts = path.parts
    if parts[:1] != (HOME_PREFIX,):
        return normalize_path(base_directory / stored_path)
    home_path = Path.home().joinpath(*parts[1:])
    candidates = [home_path, *(base_directory.joinpath(*parts[start:]) for start in range(len(parts)))]
    return normalize_path(next(filter(os.path.exists, candidates), home_path))


def check_stored_path(stored_path: str) -> None:
    """Raise `SchemaError` if `stored_path` contains a character that the operating system rejects."""
    from bilinear_studio.io.schema import check_stored  # The commands import this module without NumPy.

    is_valid = not _INVALID_CHARACTER_PATTERN.search(stored_path)
    check_stored(is_valid, f"the path {stored_path!a} contains an invalid character")


def resolve_moved_path(path: Path, old_path: Path, new_path: Path) -> Path | None:
    """Return the new location of `path`, if it moved along with `old_path`, which is now `new_path`."""
    if path == old_path:
        return new_path
    for old_parent, new_parent in zip(old_path.parents, new_path.parents, strict=False):
        if path.is_relative_to(old_parent):
            candidate = new_parent / path.relative_to(old_parent)
            if candidate.exists():
                return None if candidate == path else candidate
        if old_parent.name != new_parent.name:
            break
    return None
