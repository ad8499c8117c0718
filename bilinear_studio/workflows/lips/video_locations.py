"""Finding the videos of stored results, whose paths give the talkers.

A path counts only if the file there has the recorded `video_id`: a directory may have been reused, as a
camera's card is, and results may have been copied beside another study's videos.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from bilinear_studio.io.paths import encode_path, normalize_path
from bilinear_studio.workflows.lips.clip_labels import SUBSTITUTE_NAME
from bilinear_studio.workflows.lips.result_index import StoredResult

_PATH_PREFIX = re.compile(r"^(\.\./|~/|(\w:)?/+)+")


class VideoLocation(NamedTuple):
    path: Path
    """The path from which the labels are inferred. It is the video's only if `is_found`."""
    is_found: bool


class _Origin(NamedTuple):
    """Equal for the results whose videos were in one directory at the same time."""

    result_directory: Path
    directory_suffix: PurePosixPath
    generation: int


def locate_videos(results: Sequence[StoredResult], known_videos: Sequence[Path] = ()) -> list[VideoLocation]:
    """Return the location of each result's video. The ancestors of `known_videos` are also searched.

    A missing video stays in the directory of a found one of the same origin. Otherwise it has a substitute
    directory below the results, which no other origin shares.
    """
    videos = _search_videos(results, known_videos)
    origins = [_get_origin(result) for result in results]
    directories = {origin: video.parent for origin, video in zip(origins, videos, strict=True) if video}
    locations = []
    for result, origin, video in zip(results, origins, videos, strict=True):
        directory = directories.get(origin) or _get_substitute_directory(origin)
        locations.append(VideoLocation(video or directory / result.record.video, is_found=bool(video)))
    return locations


def assign_generations(
    videos: Sequence[Path],
    output_directory: Path,
    results: Sequence[StoredResult],
    locations: Sequence[VideoLocation],
) -> list[int]:
    """Return the `directory_generation` of each of `videos`, given the `results` in `output_directory`.

    It increases when a directory no longer holds any of the videos that were tracked from it.
    """
    current_generations = {}
    next_generations: defaultdict[PurePosixPath, int] = defaultdict(int)
    for result, location in zip(results, locations, strict=True):
        _, suffix, generation = _get_origin(result)
        next_generations[suffix] = max(next_generations[suffix], generation + 1)
        if location.is_found:
            current_generations[location.path.parent] = generation
    generations = []
    for video in videos:
        directory = normalize_path(video).parent
        suffix = _get_directory_suffix(encode_path(video, output_directory), directory.name)
        generations.append(current_generations.get(directory, next_generations[suffix]))
    return generations


def _search_videos(results: Sequence[StoredResult], known_videos: Sequence[Path]) -> list[Path | None]:
    """Try each recorded path, then its suffix below every ancestor of the results and the other videos."""
    videos = []
    for result in results:
        path = result.get_recorded_path()
        videos.append(path if path and result.matches_video(path) else None)
    known_paths = [*known_videos, *filter(None, videos), *(result.table for result in results)]
    roots = sorted({root for path in known_paths for root in normalize_path(path).parents}, reverse=True)

    @cache
    def list_directories(suffix: PurePosixPath) -> list[Path]:
        return [root / suffix for root in roots if (root / suffix).is_dir()]

    def search_video(result: StoredResult) -> Path | None:
        directories = list_directories(_get_origin(result).directory_suffix) if result.record.video_id else []
        candidates = (directory / result.record.video for directory in directories)
        return next(filter(result.matches_video, candidates), None)

    return [video or search_video(result) for result, video in zip(results, videos, strict=True)]


def _get_directory_suffix(stored_path: str, directory_name: str) -> PurePosixPath:
    """Return the directories of `stored_path` after any leading "..", or `directory_name` if none remain."""
    suffix = PurePosixPath(_PATH_PREFIX.sub("", stored_path)).parent
    return suffix if suffix.parts else PurePosixPath(directory_name)


def _get_origin(result: StoredResult) -> _Origin:
    record = result.record
    return _Origin(
        result_directory=normalize_path(result.table).parent,
        directory_suffix=_get_directory_suffix(record.video_path or "", record.folder or ""),
        generation=record.directory_generation,
    )


def _get_substitute_directory(origin: _Origin) -> Path:
    name = f"{SUBSTITUTE_NAME}-{origin.generation}" if origin.generation else SUBSTITUTE_NAME
    return origin.result_directory / name / origin.directory_suffix
