"""Lip records: the JSON file beside each lip table, which says how it was made and proves it unedited.

A frame table's record also lists its extras: the resampled tables, intervals and overlay written beside it.
"""

import glob
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.overwrite import compute_digest, protect_files, write_output
from bilinear_studio.io.suffixes import TABLE_OUTPUT_DELIMITERS
from bilinear_studio.io.versions import format_newer_version_message, get_program_version
from bilinear_studio.lips.calibration import Calibration

RECORD_VERSION = 1
"""Records without a `version` key count as version 0."""
INTERVALS_SUFFIX = ".intervals.csv"
OVERLAY_SUFFIX = ".overlay.mp4"
_RESAMPLED_SUFFIX = re.compile(r"\.\d+(\.\d+)?Hz\.csv")
_CLIP_FORMAT = "bilinear-studio-lip-record"
_STUDY_FORMAT = "bilinear-studio-lip-study"
_MAX_RECORD_BYTES = 10**8
_TABLE_SUFFIXES = (*TABLE_OUTPUT_DELIMITERS, ".txt")


class ClipLabels(NamedTuple):
    """The values of the `talker`, `session` and `clip` columns. `session` may be empty."""

    talker: str
    session: str
    clip: str


class StoredCalibration(Struct):
    """The `calibration` key of a record."""

    frame: int
    start: tuple[float, float]
    end: tuple[float, float]
    length_mm: float
    marked_on: str | None = None
    head_size: float = 1.0
    follows_head: bool = False

    @classmethod
    def from_calibration(cls, calibration: Calibration, follows_head: bool = False) -> Self:
        return cls(
            frame=calibration.frame,
            start=calibration.start,
            end=calibration.end,
            length_mm=calibration.length_mm,
            marked_on=calibration.marked_on,
            head_size=calibration.head_size,
            follows_head=follows_head,
        )

    def to_calibration(self) -> Calibration:
        return Calibration(
            frame=self.frame,
            start=self.start,
            end=self.end,
            length_mm=self.length_mm,
            marked_on=self.marked_on,
            head_size=self.head_size,
        )


class ClipDescription(Struct, kw_only=True):
    """How one video was tracked and measured. docs/formats.md describes the keys. None is unknown."""

    video: str
    video_id: str | None = None
    talker: str | None = None
    session: str | None = None
    clip: str | None = None
    frames: int
    frames_tracked: int
    doubtful: int = 0
    keyframes: int = 0
    pixel_aspect: float
    model: str = ""
    method: str | None = None
    face: int | None = None
    filter: dict[str, str | float] | None = None
    calibration: StoredCalibration | None = None
    rate_hz: float | None = None
    closed_below_mouth_widths: float | None = None
    doubtful_below_confidence: float | None = None
    folder: str | None = None
    """The name of the video's directory. Only `track_queue` sets it."""
    intervals: bool = False

    def replace_labels(self, labels: ClipLabels) -> Self:
        return replace(self, talker=labels.talker, session=labels.session, clip=labels.clip)


class ClipRecord(ClipDescription, kw_only=True, tag_field="format", tag=_CLIP_FORMAT):
    """The record of a table of one video. Only `track_queue` sets the keys from `video_path` on."""

    version: int = RECORD_VERSION
    program: str = ""
    table_sha256: str = ""
    previous_table_sha256: str | None = None
    record_sha256: str | None = None
    video_path: str | None = None
    """Relative to the table's directory, or to `~`."""
    directory_generation: int = 0
    """How many times the video's directory had been emptied and reused, as a camera's card is."""
    textgrid_path: str | None = None
    """Stored like `video_path`. None if the TextGrid is the one beside the video."""
    video_place_sha256: str | None = None
    video_start_sha256: str | None = None
    inputs_sha256: str | None = None
    keyframes_sha256: str | None = None
    calibration_sha256: str | None = None
    overlay_sha256: str | None = None
    extras: dict[str, str] = {}
    """The suffix of each file that matches the table, with the SHA-256 of its TextGrid if it has one."""


class StudyRecord(Struct, kw_only=True, tag_field="format", tag=_STUDY_FORMAT):
    version: int = RECORD_VERSION
    program: str = ""
    clips: list[ClipDescription]
    table_sha256: str = ""
    previous_table_sha256: str | None = None
    record_sha256: str | None = None


type Record = ClipRecord | StudyRecord


def serialize_record(record: Struct) -> dict[str, Any]:
    """Return `record` as a JSON object. NumPy values, as in a caller's calibration, are converted."""
    stored: dict[str, Any] = msgspec.to_builtins(record, enc_hook=lambda number: number.tolist())
    return stored


def get_record_path(table_path: Path) -> Path:
    name = table_path.name
    return table_path.with_name(f"{name[:-4] if name.lower().endswith('.csv') else name}.json")


def read_record(table_path: Path) -> Record | None:
    """Return the record beside a table, or None if there is none or the file is something else.

    A record of a newer version raises `InputError`. One of version 0 keeps that number, and gains defaults
    for the keys that it lacks.
    """
    return _read_record_file(get_record_path(table_path))[0]


def _read_record_file(path: Path) -> tuple[Record | None, bool]:
    """Return the record at `path`, and whether it is unedited."""
    if not path.is_file():
        return None, False
    try:
        with path.open("rb") as file:
            # Unlike msgspec's decoder, this one accepts the lone surrogates of undecodable file names.
            stored = json.loads(file.read(_MAX_RECORD_BYTES))
    except ValueError, RecursionError:
        return None, False
    match stored:
        case {"format": str(name), "version": int(version)} if name in (_CLIP_FORMAT, _STUDY_FORMAT):
            if version > RECORD_VERSION:
                raise InputError(
                    f"{path} {format_newer_version_message(version, RECORD_VERSION, stored.get('program'))}."
                )
        case {"table_sha256": str()} if "format" not in stored:
            stored |= {"format": _STUDY_FORMAT if "clips" in stored else _CLIP_FORMAT, "version": 0}
        case _:
            return None, False
    try:
        record = msgspec.convert(stored, ClipRecord | StudyRecord)
    except msgspec.ValidationError, UnicodeEncodeError:
        return None, False
    if record.version == 0:
        return record, stored.keys() <= {"format", *record.__struct_fields__}
    return record, record.record_sha256 == _compute_record_digest(stored)


def _compute_record_digest(stored: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(stored | {"record_sha256": None}, sort_keys=True).encode()).hexdigest()


def is_table_unedited(table_path: Path) -> bool:
    """Return whether the record beside a table proves that neither has been edited."""
    record, is_record_unedited = _read_record_file(get_record_path(table_path))
    if not (record and is_record_unedited and table_path.is_file()):
        return False
    return compute_digest(table_path) in (record.table_sha256, record.previous_table_sha256)


def check_table_output(path: Path, record: Record, inputs: Sequence[Path] = ()) -> list[Path]:
    """Raise `InputError` unless the active policy lets a table like `record`'s replace what is at `path`.

    Returns the existing files that their own record proves to be replaceable, whatever the ledger holds.
    """
    if not all(target.name.lower().endswith(_TABLE_SUFFIXES) for target in (path, path.resolve())):
        raise InputError(f"{path}: the name of a lip table must end in {' or '.join(_TABLE_SUFFIXES)}.")
    record_path = get_record_path(path)
    previous, is_record_unedited = _read_record_file(record_path)
    # A save dialog asks only about the table, so its record follows it.
    proven_paths = [record_path] if is_record_unedited else []
    if previous and _has_same_subject(previous, record) and is_table_unedited(path):
        proven_paths.append(path)
    with protect_files(inputs=inputs, confirmed_paths=proven_paths) as policy:
        policy.check_outputs(path, record_path)
    return proven_paths


def _has_same_subject(previous: Record, record: Record) -> bool:
    if isinstance(previous, StudyRecord) or isinstance(record, StudyRecord):
        return type(previous) is type(record)
    # The new table must not lose keyframes, a calibration or its entry among a queue's results.
    if (
        (previous.keyframes and not record.keyframes)
        or (previous.calibration and not record.calibration)
        or (previous.folder and not record.folder)
    ):
        return False
    if previous.video_id and record.video_id:
        return previous.video_id == record.video_id
    return previous.video == record.video


@contextmanager
def write_recorded_table(path: Path, record: Record, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path for a table, and on success put it at `path` with `record` beside it."""
    proven_paths = check_table_output(path, record, inputs)
    # After a crash between the two renames, the previous table is still there.
    previous_digest = compute_digest(path) if is_table_unedited(path) else None
    with protect_files(inputs=inputs, confirmed_paths=proven_paths), write_output(path) as temporary_path:
        yield temporary_path
        digest = compute_digest(temporary_path)
        write_record(path, replace(record, table_sha256=digest, previous_table_sha256=previous_digest))


def write_record(table_path: Path, record: Record) -> None:
    """Write `record` beside a table, in the current version. It may replace any unedited record."""
    stored = serialize_record(replace(record, version=RECORD_VERSION, program=get_program_version()))
    stored = {key: stored[key] for key in ("format", "version", "program")} | stored
    stored["record_sha256"] = _compute_record_digest(stored)
    path = get_record_path(table_path)
    proven_paths = [path] if _read_record_file(path)[1] else []
    with protect_files(confirmed_paths=proven_paths), write_output(path) as temporary_path:
        temporary_path.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")


def get_extra_path(table: Path, suffix: str) -> Path:
    return table.with_name(table.name.removesuffix(".csv") + suffix)


def find_extras(table: Path, record: ClipRecord) -> dict[str, Path]:
    """Return the existing files that were written beside `table`, whose record is `record`, by suffix."""
    stem = table.name.removesuffix(".csv")
    extras = {}
    for path in table.parent.glob(f"{glob.escape(stem)}.*.csv"):
        suffix = path.name.removeprefix(stem)
        if suffix == INTERVALS_SUFFIX or _RESAMPLED_SUFFIX.fullmatch(suffix):
            extra_record = read_record(path)
            if isinstance(extra_record, ClipRecord) and extra_record.folder is None:
                extras[suffix] = path
    # Version 0 does not record whether there is an overlay.
    overlay = get_extra_path(table, OVERLAY_SUFFIX)
    if overlay.is_file() and (
        record.version == 0 or record.overlay_sha256 or OVERLAY_SUFFIX in record.extras
    ):
        extras[OVERLAY_SUFFIX] = overlay
    return extras


def is_extra_unedited(path: Path, table: Path, record: ClipRecord) -> bool:
    """Return whether the extra at `path` is as it was written beside `table`."""
    if not path.name.endswith(OVERLAY_SUFFIX):
        return is_table_unedited(path)
    if record.version == 0:  # It has no digest of the overlay, which was written between these two files.
        start, end = (
            file.stat().st_mtime_ns if file.exists() else 0 for file in (table, get_record_path(table))
        )
        return start <= path.stat().st_mtime_ns <= end
    return compute_digest(path) == record.overlay_sha256


def remove_extra(path: Path) -> None:
    path.unlink()
    if not path.name.endswith(OVERLAY_SUFFIX):
        get_record_path(path).unlink()
