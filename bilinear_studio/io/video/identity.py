"""Identifying a video by its content. This module does not import FFmpeg."""

import hashlib
from functools import lru_cache
from pathlib import Path

_BLOCK_COUNT = 512
_BLOCK_BYTES = 128 << 10
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def compute_video_id(path: Path | str) -> str:
    """Return a SHA-256 that identifies the content of the file at `path`, wherever it is stored.

    A file of up to 64 MiB is hashed whole. A larger one is identified by its size and 64 MiB of blocks
    spread over it. The result is cached until the file's status changes.
    """
    status = Path(path).stat()
    return _hash_video(Path(path), status.st_size, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=16384)
def _hash_video(path: Path, size: int, _cache_key: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        if size <= _BLOCK_COUNT * _BLOCK_BYTES:
            return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256(size.to_bytes(8))
        last_offset = size - _BLOCK_BYTES
        # Irregular offsets cannot alias with the frame size of uncompressed video.
        fractions = ((index + index * _GOLDEN_RATIO % 1) / _BLOCK_COUNT for index in range(_BLOCK_COUNT))
        for fraction in (*fractions, 1):
            file.seek(int(fraction * last_offset))
            digest.update(file.read(_BLOCK_BYTES))
        return digest.hexdigest()
