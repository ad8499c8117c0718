"""Reading what earlier releases stored in a form that the current one no longer writes."""

import zlib
from collections.abc import Mapping
from pathlib import Path

from bilinear_studio.io.paths import resolve_moved_path
from bilinear_studio.io.video.identity import compute_video_id

_LEGACY_FINGERPRINT_BYTES = 2**20


def compute_legacy_fingerprint(path: Path) -> str:
    """Return a video's fingerprint as releases up to 0.2.0 did: its size, and the CRC-32 of its first MiB."""
    with path.open("rb") as file:
        return f"{path.stat().st_size}-{zlib.crc32(file.read(_LEGACY_FINGERPRINT_BYTES)):08x}"


def matches_fingerprint(path: Path, fingerprint: str) -> bool:
    """Return whether `path` is readable and has `fingerprint`, which is a video ID or a legacy one."""
    compute_fingerprint = compute_legacy_fingerprint if _is_legacy(fingerprint) else compute_video_id
    try:
        return compute_fingerprint(path) == fingerprint
    except OSError:
        return False


def migrate_fingerprint(path: Path, fingerprint: str) -> str:
    """Return the video ID of `path` if it matches a legacy `fingerprint`, and otherwise `fingerprint`."""
    if _is_legacy(fingerprint) and matches_fingerprint(path, fingerprint):
        return compute_video_id(path)
    return fingerprint


def _is_legacy(fingerprint: str) -> bool:
    return "-" in fingerprint


def migrate_queue_paths(
    talkers: Mapping[Path, str], stored_path: str, video_path: Path, fingerprint: str
) -> dict[Path, str]:
    """Return the video queue of a 0.1.0 project with current paths.

    That release stored one clip, with a relative path, and a queue of absolute paths. If the project has
    moved with its videos, the queue has the clip's former path, which shows how all the others moved.

    Args:
        talkers: The queue: the talker's name for each video.
        stored_path: The clip's relative path, as stored.
        video_path: The clip's current absolute path.
        fingerprint: The clip's fingerprint.
    """
    if video_path in talkers:
        return dict(talkers)
    suffix = tuple(part for part in Path(stored_path).parts if part != "..")
    candidates = [path for path in talkers if path.parts[-len(suffix) :] == suffix]
    candidates.sort(key=lambda path: path.parent.name != video_path.parent.name)
    for former_path in candidates:
        if not former_path.exists() or matches_fingerprint(former_path, fingerprint):
            return {
                resolve_moved_path(path, former_path, video_path) or path: talker
                for path, talker in talkers.items()
            }
    return dict(talkers)
