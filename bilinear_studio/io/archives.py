"""Reading zip archives of .npy arrays (projects and models) without trusting their declared sizes."""

import errno
import json
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import IO

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.schema import SchemaError, check_stored

DESERIALIZATION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OverflowError,  # An offset or a length is out of range.
    RuntimeError,  # A member is flagged as encrypted, or needs an unsupported zip version.
    ValueError,
    SyntaxError,  # An .npy header is a Python literal.
    tokenize.TokenError,
)
"""What zipfile and NumPy raise on corrupt bytes. Catch them only around calls to those libraries."""

# zipfile decompresses the other methods without a size limit.
_BOUNDED_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@contextmanager
def detect_corruption(description: str) -> Iterator[None]:
    """Raise `SchemaError` if the zipfile or NumPy call in this block fails to decode `description`."""
    try:
        yield
    except (*DESERIALIZATION_ERRORS, OSError) as error:
        # A corrupt offset makes zipfile seek before the start. Any other errno is a real I/O error.
        if isinstance(error, OSError) and error.errno not in (errno.EINVAL, None):
            raise
        raise SchemaError(f"{description} cannot be decoded") from error


@contextmanager
def open_archive(path: Path, max_bytes: int, damaged_error: InputError) -> Iterator[zipfile.ZipFile]:
    """Open a zip archive whose members total at most `max_bytes`.

    A `SchemaError` in the block is raised as `damaged_error`, with its cause appended. No other
    exception is converted.
    """
    with path.open("rb") as file:
        try:
            with detect_corruption("the zip directory"):
                archive = zipfile.ZipFile(file)
            with archive:
                members = archive.infolist()
                if sum(member.file_size for member in members) > max_bytes:
                    raise InputError(f"{path} unpacks to more than the limit of {format_size(max_bytes)}.")
                check_stored(
                    all(member.compress_type in _BOUNDED_COMPRESSION_METHODS for member in members),
                    "the compression method is unsupported",
                )
                yield archive
        except SchemaError as error:
            raise append_error_cause(damaged_error, error) from error


def append_error_cause(damaged_error: InputError, cause: SchemaError) -> InputError:
    """Return `damaged_error` extended, on the same line, by the message of `cause`, which names the key."""
    return InputError(f"{damaged_error} Cause: {' '.join(str(cause).split())[:200]}.")


def read_archive_arrays(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    """Return every array by its member's name without the suffix, or raise `SchemaError`."""
    arrays = {}
    for member in archive.infolist():
        name = member.filename
        # Every member is opened, because that verifies its name, in which a suffix may be corrupt.
        with detect_corruption(name):
            stream = archive.open(member)
        with stream:
            if not name.endswith(".npy"):
                continue
            shape, dtype = read_array_header(stream, name)
            # The sizes must be equal, because zipfile verifies a checksum only at the end of a member.
            expected_size = stream.tell() + prod(shape) * dtype.itemsize
            check_stored(
                dtype.itemsize and expected_size == member.file_size,
                f"the header of {name} does not match its size",
            )
            with detect_corruption(name):
                stream.seek(0)
                array = np.lib.format.read_array(stream)
            arrays[name.removesuffix(".npy")] = array
    return arrays


def read_array_header(stream: IO[bytes], name: str) -> tuple[tuple[int, ...], np.dtype]:
    """Return the shape and dtype of the .npy file `name` in `stream`, or raise `SchemaError`."""
    try:
        with detect_corruption(name):
            if np.lib.format.read_magic(stream) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    except (TypeError, IndexError) as error:  # NumPy's parser raises these for a literal of the wrong form.
        raise SchemaError(f"{name} has an invalid header") from error
    check_stored(all(type(length) is int and length >= 0 for length in shape), f"{name} has shape {shape}")
    return shape, dtype


def map_array_file(path: Path) -> np.memmap:
    """Memory-map the .npy file at `path` for reading, or raise `SchemaError`."""
    with path.open("rb") as file:
        read_array_header(file, path.name)
    with detect_corruption(path.name):
        return np.lib.format.open_memmap(path, mode="r")


def parse_stored_json(text: str | bytes, name: str) -> object:
    """Return the JSON value in `text`, which is the member `name`, or raise `SchemaError`."""
    # msgspec's decoder rejects NaN and lone surrogates, which the json module writes.
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"{name} is not valid JSON") from error


def format_size(size: int) -> str:
    """Return `size`, in bytes, as whole gigabytes or megabytes."""
    return f"{size >> 30} GB" if size >> 30 else f"{size >> 20} MB"
