"""Validating stored JSON and arrays against declared msgspec schemas."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.versions import format_newer_version_message

_MAX_INTEGER = 2**31 - 1  # The range of Qt's controls.

Integer = Annotated[int, msgspec.Meta(ge=-_MAX_INTEGER, le=_MAX_INTEGER)]
Index = Annotated[int, msgspec.Meta(ge=0, le=_MAX_INTEGER)]
FiniteFloat = Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)]
UnitFloat = Annotated[float, msgspec.Meta(ge=0, le=1)]


class SchemaError(Exception):
    """Stored data is missing, mistyped or inconsistent. Only this error means a damaged file."""


class StoredFileHeader(msgspec.Struct, frozen=True):
    """The keys that identify a project or a model in every version of its format."""

    format: str
    version: Index
    program: str | None = None


def decode_record[Record](schema: type[Record], stored: object) -> Record:
    """Convert the JSON value `stored` to `schema`, or raise a `SchemaError` that names the invalid key."""
    try:
        return msgspec.convert(stored, schema)
    except msgspec.ValidationError as error:
        raise SchemaError(str(error)) from error
    except UnicodeEncodeError as error:  # msgspec compares keys and literals as UTF-8.
        raise SchemaError(f"{error.object!a} is not valid Unicode") from error


def encode_record(record: msgspec.Struct) -> dict[str, Any]:
    """Return `record` as a JSON object."""
    encoded: dict[str, Any] = msgspec.to_builtins(record)
    return encoded


def check_stored(is_valid: object, requirement: str) -> None:
    """Raise a `SchemaError` unless `is_valid`. `requirement` names the keys and values concerned."""
    if not is_valid:
        raise SchemaError(requirement)


def check_file_format(path: Path, stored: object, expected_format: str, max_version: int) -> None:
    """Check the header keys of the JSON value `stored`, which was read from `path`.

    Call it before `decode_record`, because a newer format may have another schema.

    Raises:
        SchemaError: If `format` is not `expected_format`, or a header key is invalid.
        InputError: If `version` is greater than `max_version`.
    """
    header = decode_record(StoredFileHeader, stored)
    check_stored(
        header.format == expected_format, f"format must be {expected_format!a}, got {header.format!a}"
    )
    if header.version > max_version:
        message = format_newer_version_message(header.version, max_version, header.program)
        raise InputError(f"{path} {message}.")


def get_stored_array(
    arrays: Mapping[str, np.ndarray],
    name: str,
    shape: tuple[int | None, ...],
    kinds: str = "f",
    allow_nan: bool = False,
) -> np.ndarray:
    """Return `arrays[name]`, or raise a `SchemaError`.

    Args:
        arrays: The stored arrays by name.
        name: The array to return.
        shape: The required length of each axis, or None for any length.
        kinds: The permitted values of `dtype.kind`.
        allow_nan: Whether a float array may hold NaN. It may never hold an infinity.
    """
    check_stored(name in arrays, f"the array {name} is missing")
    array = arrays[name]
    has_shape = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    check_stored(has_shape, f"the array {name} must have shape {shape}, got {array.shape}")
    check_stored(array.dtype.kind in kinds, f"the array {name} has the unexpected type {array.dtype}")
    if array.dtype.kind == "f" and array.size:
        # The extremes need no temporary array, which matters for a basis of several gigabytes.
        is_finite = not np.isinf(array).any() if allow_nan else np.isfinite([array.min(), array.max()]).all()
        check_stored(is_finite, f"the array {name} has values that are not finite")
    return array
