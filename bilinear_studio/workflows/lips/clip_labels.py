"""Inferring the talker, session and clip labels of videos from their paths."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from bilinear_studio.io.lips.records import ClipLabels
from bilinear_studio.io.paths import normalize_path

SUBSTITUTE_NAME = "unknown"
"""In the path of a missing video, this name, with an optional number, precedes its recorded directories."""

_NUMBER = r"[-_ ]?\d+"
_SESSION_NAME = re.compile(
    rf"(day|session|sess?|visit|week|month|year|block|run|phase|wave|round|time|timepoint){_NUMBER}[a-z]?"
    r"|(session|ses|visit|day)[-_ ]\w+|(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d|\d\d?[-_.]\d\d?[-_.](19|20)\d\d"
    r"|(pre|post)([-_ ]?(test|op|treatment))?|before|after|baseline|follow[-_ ]?up|retest"
    r"|morning|afternoon|evening|(mon|tues|wednes|thurs|fri|satur|sun)day",
    re.IGNORECASE,
)
# Directories that describe their files, and may lie inside a talker's directory.
_MEDIA_NAME = re.compile(
    r"((video|clip|movie|recording|(re)?take|file|original|session)s?|raw|media|footage|data|mp4|mpg|avi|mov"
    rf"|cam(era)?|front(al)?|side|profile|dcim|private|avchd|bdmv|stream|m4root)({_NUMBER})?",
    re.IGNORECASE,
)
# A camera's numbered directory, such as DCIM/100CANON.
_CAMERA_PATH = re.compile(r"dcim/\d{3}\w{5}", re.IGNORECASE)
# Directories whose subdirectories are talkers.
_STUDY_NAME = re.compile(
    rf"(study|corpus|experiment|(talker|speaker|participant|subject)s)({_NUMBER})?", re.IGNORECASE
)
_SUBSTITUTE_NAME = re.compile(rf"{SUBSTITUTE_NAME}({_NUMBER})?")
# Other directories that hold several people.
_COLLECTION_NAME = re.compile(
    r"(downloads|desktop|documents|demos|te?mp|project|results|unknown|pilot|mixed|all|misc|(sd[-_ ]?)?card"
    r"|batch|group|cohort|site|lab|class|controls|patients|children|adults|males?|females?|men|women)"
    rf"({_NUMBER}|[-_ ][a-z])?|group[a-z]|control|(group|cohort|batch)[-_ ]\w+",
    re.IGNORECASE,
)
_TALKER_CODE = re.compile(
    rf"(?<![a-z\d])((talker|speaker|spk|participant|subject|subj?|patient|child|id|pp|[spfm]){_NUMBER}|\d+[fm])"
    r"(?![a-z\d])",
    re.IGNORECASE,
)
# File names that cameras and recording scripts reuse for every talker.
_TAKE_NAME = re.compile(
    r"(take|clip|video|vid|movie|mov|mvi|img|dsc|gopr|gh|gx|c|rec|recording|trial|item|sentence)?[-_ \d]*",
    re.IGNORECASE,
)

type _Key = tuple[str, ...]


class _Location(NamedTuple):
    """A video's path, split at the nearest directory that could be a talker's."""

    owner: _Key
    """The path of that directory, without session directories. Empty if there is none."""
    directories: _Key
    """The path of the video's directory, without session directories."""
    session: str
    stem: str
    suffix: str


def infer_clip_labels(videos: Sequence[Path]) -> list[ClipLabels]:
    """Return the labels of each of `videos`, which are all the clips of one study. No file is read.

    The talker is the nearest directory that is not named like a session (`day1`) or a kind of file
    (`video`). If that directory may hold several people, each video is a talker of its own. Different
    talkers never share a label: equal names are prefixed with their parent directories.
    """
    locations = [_parse_location(video) for video in videos]
    talker_directories = _find_talker_directories(locations)
    talker_keys = [
        location.owner if location.owner in talker_directories else _get_file_key(location)
        for location in locations
    ]
    talker_names = _name_uniquely(talker_keys)
    groups: defaultdict[tuple[_Key, str], list[_Location]] = defaultdict(list)
    for key, location in zip(talker_keys, locations, strict=True):
        groups[key, location.session].append(location)
    clip_names = {
        location: name for group in groups.values() for location, name in _name_clips(group).items()
    }
    return [
        ClipLabels(talker_names[key], location.session, clip_names[location])
        for key, location in zip(talker_keys, locations, strict=True)
    ]


def _parse_location(video: Path) -> _Location:
    path = normalize_path(video)
    home = Path.home()
    # The name of the home directory must not become a label.
    parts = ("~", *path.parent.relative_to(home).parts) if path.is_relative_to(home) else path.parent.parts
    owner_end = len(parts)
    while owner_end > 1 and (
        _matches_any(parts[owner_end - 1], _SESSION_NAME, _MEDIA_NAME)
        or _CAMERA_PATH.fullmatch("/".join(parts[owner_end - 2 : owner_end]))
    ):
        owner_end -= 1
    has_owner = owner_end > 1 and not _matches_any(parts[owner_end - 1], _STUDY_NAME, _COLLECTION_NAME)
    # Sessions lie below the talker's directory (ann/day1), or directly above it (day1/ann).
    session_start = owner_end
    if has_owner and _matches_any(parts[owner_end - 2], _SESSION_NAME):
        session_start = owner_end - 2
    sessions = [part for part in parts[session_start:] if _matches_any(part, _SESSION_NAME)]
    directories = (*parts[:session_start], *(part for part in parts[session_start:] if part not in sessions))
    owner = directories[: owner_end - (session_start < owner_end)] if has_owner else ()
    return _Location(owner, directories, "/".join(sessions), path.stem, path.suffix)


def _matches_any(name: str, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(name) for pattern in patterns)


def _find_talker_directories(locations: Iterable[_Location]) -> set[_Key]:
    """Return the `owner` directories for which there is evidence that they hold one person."""
    members: defaultdict[_Key, set[_Location]] = defaultdict(set)
    for location in locations:
        if location.owner:
            members[location.owner].add(location)
    ancestors = {owner[:length] for owner in members for length in range(len(owner))}
    # An ancestor of another owner may be the study's root, unless a sibling has recorded the same item.
    leaf_items = {
        (owner[:-1], location.stem) for owner in members.keys() - ancestors for location in members[owner]
    }
    candidates = {
        owner: group
        for owner, group in members.items()
        if any((owner[:-1], location.stem) in leaf_items for location in group)
        and not _has_several_talker_codes(group)
    }
    if _has_several_directories(candidates):
        return set(candidates)
    return {owner for owner, group in candidates.items() if _is_single_talker_directory(owner, group)}


def _has_several_directories(owners: Iterable[_Key]) -> bool:
    """A directory and its substitutes count once: its reuse is no evidence that it holds one person."""
    suffixes = [
        list(takewhile(lambda part: not _SUBSTITUTE_NAME.fullmatch(part), reversed(owner)))
        for owner in owners
    ]
    longest = max(suffixes, key=len, default=[])
    return any(suffix != longest[: len(suffix)] for suffix in suffixes)


def _has_several_talker_codes(locations: Iterable[_Location]) -> bool:
    codes = (_TALKER_CODE.search(location.stem) for location in locations)
    return len({code[0].casefold() for code in codes if code}) > 1


def _is_single_talker_directory(owner: _Key, locations: set[_Location]) -> bool:
    """With no other talker's directory to compare with, `owner` could also be the whole study."""
    if len(locations) == 1 or _TALKER_CODE.search(owner[-1]):
        return True
    return _matches_any(owner[-2], _STUDY_NAME) and all(
        location.session or _matches_any(location.stem, _TAKE_NAME) for location in locations
    )


def _get_file_key(location: _Location) -> _Key:
    """Equal stems in two sessions may be one person (ann.mp4) or one task (vowels.mp4), so they are split."""
    return *location.directories, *filter(None, [location.session]), location.stem


def _name_clips(locations: Sequence[_Location]) -> dict[_Location, str]:
    """Name the clips of one talker's session by their stems, with as much more as tells them apart."""
    stem_counts = Counter((location.directories, location.stem) for location in set(locations))
    keys = {}
    for location in locations:
        suffix = location.suffix if stem_counts[location.directories, location.stem] > 1 else ""
        keys[location] = (*location.directories, location.stem + suffix)
    names = _name_uniquely(keys.values())
    return {location: names[key] for location, key in keys.items()}


def _name_uniquely(keys: Iterable[_Key]) -> dict[_Key, str]:
    """Name each key by its shortest suffix that no other key has."""
    suffixes = {key: [key[-length:] for length in range(1, len(key) + 1)] for key in keys}
    counts = Counter(suffix for key_suffixes in suffixes.values() for suffix in key_suffixes)
    return {
        key: "/".join(next((suffix for suffix in key_suffixes if counts[suffix] == 1), key))
        for key, key_suffixes in suffixes.items()
    }
