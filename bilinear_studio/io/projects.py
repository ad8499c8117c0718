"""Project files: a zip archive of a versioned JSON index and .npy arrays, with a state for each pane."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.archives import (
    DESERIALIZATION_ERRORS,
    append_error_cause,
    detect_corruption,
    format_size,
    open_archive,
    parse_stored_json,
    read_archive_arrays,
)
from bilinear_studio.io.atomic import write_atomically
from bilinear_studio.io.schema import Index, SchemaError, check_file_format, check_stored, decode_record
from bilinear_studio.io.versions import get_program_version

PROJECT_SUFFIX = ".bstudio"
PROJECT_FORMAT = "bilinear-studio project"
PROJECT_FORMAT_VERSION = 1
INDEX_MEMBER_NAME = "project.json"
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_INDEX_BYTES = 256 * 2**20
_MAX_ARRAY_HEADER_BYTES = 256


@dataclass(frozen=True)
class SerializedState:
    """The stored form of one pane: a JSON object, and arrays by name."""

    state: dict[str, Any]
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    """The state of each pane by name, and the name of the visible pane."""

    panes: Mapping[str, SerializedState]
    current_pane: str


class StoredProjectIndex(msgspec.Struct, frozen=True, kw_only=True):
    """The member project.json. Each pane validates its own entry of `panes`."""

    format: str
    version: Index
    program: str | None = None
    current: str
    arrays: tuple[str, ...] = ()
    panes: dict[str, dict[str, Any]]


def write_project(path: Path, project: Project) -> None:
    """Write `project` to `path`. Only a project is ever replaced, so no input of any pane can be."""
    if path.is_file() and path.stat().st_size and not _is_project_file(path):
        raise InputError(f"{path} is not a project, and may be an input. Choose another name.")
    arrays = {
        f"{pane_name}/{name}": array
        for pane_name, serialized in project.panes.items()
        for name, array in serialized.arrays.items()
    }
    index = StoredProjectIndex(
        format=PROJECT_FORMAT,
        version=PROJECT_FORMAT_VERSION,
        program=get_program_version(),
        current=project.current_pane,
        arrays=tuple(arrays),
        panes={name: serialized.state for name, serialized in project.panes.items()},
    )
    # The panes' states are already JSON values, and may be large, so they are not copied by `encode_record`.
    text = json.dumps(msgspec.structs.asdict(index))
    array_bytes = sum(array.nbytes + _MAX_ARRAY_HEADER_BYTES for array in arrays.values())
    if len(text) > MAX_INDEX_BYTES or len(text) + array_bytes > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} was not saved: it would be over a project's limit, and not open again.")
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        archive.writestr(INDEX_MEMBER_NAME, text)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_project(path: Path) -> Project:
    """Read the project at `path`. Raises `InputError` if it is damaged, too large, or of a newer format."""
    with open_archive(path, MAX_UNPACKED_BYTES, create_damaged_project_error(path)) as archive:
        index = _read_index(path, archive)
        arrays = read_archive_arrays(archive)
        for name in index.arrays:
            check_stored(name in arrays, f"the array {name} is missing")
    panes = {
        name: SerializedState(state, _select_pane_arrays(name, arrays)) for name, state in index.panes.items()
    }
    return Project(panes, index.current)


def create_damaged_project_error(path: Path, cause: SchemaError | None = None) -> InputError:
    """Return the error for a damaged project. With `cause`, the message names the invalid key."""
    error = InputError(f"{path} is damaged, or is not a Bilinear Studio project.")
    return error if cause is None else append_error_cause(error, cause)


def _read_index(path: Path, archive: zipfile.ZipFile) -> StoredProjectIndex:
    check_stored(INDEX_MEMBER_NAME in archive.namelist(), f"{INDEX_MEMBER_NAME} is missing")
    size = archive.getinfo(INDEX_MEMBER_NAME).file_size
    if size > MAX_INDEX_BYTES:
        raise InputError(f"{path} has an index over the limit of {format_size(MAX_INDEX_BYTES)}.")
    with detect_corruption(INDEX_MEMBER_NAME), archive.open(INDEX_MEMBER_NAME) as member:
        content = member.read(size)  # Without `size`, zipfile decompresses everything before it truncates.
    stored = parse_stored_json(content, INDEX_MEMBER_NAME)
    check_file_format(path, stored, PROJECT_FORMAT, PROJECT_FORMAT_VERSION)
    return decode_record(StoredProjectIndex, stored)


def _is_project_file(path: Path) -> bool:
    """Return whether `path` has a project's suffix, as a damaged project still does, or a project's index."""
    if path.resolve().suffix.lower() == PROJECT_SUFFIX:
        return True
    try:
        archive = zipfile.ZipFile(path)
    except DESERIALIZATION_ERRORS:
        return False
    with archive:
        return INDEX_MEMBER_NAME in archive.namelist()


def _select_pane_arrays(pane_name: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    prefix = f"{pane_name}/"
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
