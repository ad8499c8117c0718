"""The results of `track_queue` in a directory: which video each belongs to."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.atomic import TEMPORARY_PREFIX
from bilinear_studio.io.lips.records import ClipRecord, read_record
from bilinear_studio.io.paths import decode_path, normalize_path
from bilinear_studio.io.video.identity import compute_video_id
from bilinear_studio.workflows.lips.tracking import generate_lip_file_names

_START_BYTES = 1 << 20


class StoredResult(NamedTuple):
    table: Path
    record: ClipRecord

    def get_recorded_path(self) -> Path | None:
        """Return the path of the video when it was tracked, if the results have not been moved since."""
        stored_path = self.record.video_path
        return decode_path(stored_path, self.table.parent) if stored_path else None

    def matches_video(self, video: Path) -> bool:
        """Return whether the file at `video` is the recording that was tracked."""
        try:
            return video.is_file() and compute_video_id(video) == self.record.video_id
        except OSError:
            return False


class VideoIdentity(NamedTuple):
    """The keys by which a record identifies its video. Version 0 has no `video_id`."""

    video_id: str
    video_start_sha256: str
    video_path_sha256: str
    video_name: str
    directory_name: str

    def apply_to_record(self, record: ClipRecord) -> ClipRecord:
        """Return a copy of `record` that has this identity."""
        return structs.replace(
            record,
            video_id=self.video_id,
            video_start_sha256=self.video_start_sha256,
            video_place_sha256=self.video_path_sha256,
            video=self.video_name,
            folder=self.directory_name,
        )

    def matches_content(self, record: ClipRecord) -> bool:
        if record.video_id:
            return record.video_id == self.video_id
        return record.video == self.video_name and record.video_start_sha256 in (
            None,
            self.video_start_sha256,
        )


def read_video_identity(video: Path) -> VideoIdentity:
    with video.open("rb") as file:
        start = file.read(_START_BYTES)
    directory = normalize_path(video).parent
    return VideoIdentity(
        video_id=compute_video_id(video),
        video_start_sha256=hashlib.sha256(start).hexdigest(),
        video_path_sha256=hashlib.sha256(bytes(video.resolve())).hexdigest(),
        video_name=video.name,
        directory_name="~" if directory.resolve() == Path.home().resolve() else directory.name,
    )


def read_results(directory: Path) -> list[StoredResult]:
    """Return the frame tables that `track_queue` wrote directly in `directory`."""
    results = []
    for record_path in sorted(directory.glob("*.json")):
        if record_path.name.startswith(TEMPORARY_PREFIX):
            continue
        table = record_path.with_name(record_path.name.removesuffix("json") + "csv")
        # A record that cannot be read is reported when its own table is to be replaced.
        with suppress(InputError, OSError):
            if isinstance(record := read_record(table), ClipRecord) and record.folder is not None:
                results.append(StoredResult(table, record))
    return results


def assign_tables(videos: Sequence[Path], directory: Path, results: Sequence[StoredResult]) -> list[Path]:
    """Return the table of each of `videos`: that of its earlier result in `results`, or a new one."""
    identities = {}
    for video in videos:
        with suppress(OSError):  # It is reported as that video's outcome.
            identities[video] = read_video_identity(video)
    candidates: defaultdict[str | None, list[StoredResult]] = defaultdict(list)
    for result in results:
        for key in (result.record.video_start_sha256, result.record.video_place_sha256):
            candidates[key].append(result)
    tables: dict[Path, Path] = {}
    assigned_tables = set()
    for is_match in _MATCH_RULES:
        for video, identity in identities.items():
            for result in candidates[identity.video_start_sha256] + candidates[identity.video_path_sha256]:
                if video not in tables and result.table not in assigned_tables and is_match(identity, result):
                    tables[video] = result.table
                    assigned_tables.add(result.table)
    new_videos = [video for video in videos if video not in tables]
    names = generate_lip_file_names(
        new_videos, [result.table.name.removesuffix(".csv") for result in results]
    )
    tables |= {video: directory / name for video, name in zip(new_videos, names, strict=True)}
    return [tables[video] for video in videos]


def _has_same_path(identity: VideoIdentity, result: StoredResult) -> bool:
    return identity.video_path_sha256 == result.record.video_place_sha256


def _is_unmoved(identity: VideoIdentity, result: StoredResult) -> bool:
    return _has_same_path(identity, result) and identity.matches_content(result.record)


def _is_moved_with_directory(identity: VideoIdentity, result: StoredResult) -> bool:
    record = result.record
    has_same_names = (identity.video_name, identity.directory_name) == (record.video, record.folder)
    return has_same_names and identity.matches_content(record)


def _is_moved(identity: VideoIdentity, result: StoredResult) -> bool:
    if not identity.matches_content(result.record):
        return False
    original = result.get_recorded_path()
    return not (original and result.matches_video(original))


# In order of priority. The last is a new recording under an old path, which only `overwrite` may replace.
_MATCH_RULES: tuple[Callable[[VideoIdentity, StoredResult], bool], ...] = (
    _is_unmoved,
    _is_moved_with_directory,
    _is_moved,
    _has_same_path,
)
