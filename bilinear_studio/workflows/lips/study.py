"""Joining the intervals of many clips in one table, with a row for each labelled interval."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from bilinear_studio.core.errors import InputError, format_name_list
from bilinear_studio.io.lips.contours import read_contours
from bilinear_studio.io.lips.records import (
    INTERVALS_SUFFIX,
    ClipDescription,
    ClipLabels,
    ClipRecord,
    StudyRecord,
    find_extras,
    get_extra_path,
    read_record,
    serialize_record,
)
from bilinear_studio.io.lips.tables import IntervalRow, write_interval_table
from bilinear_studio.io.lips.textgrid import find_sibling_textgrid
from bilinear_studio.io.overwrite import compute_digest
from bilinear_studio.io.paths import decode_path
from bilinear_studio.io.tables.table import read_table
from bilinear_studio.lips.calibration import Calibration
from bilinear_studio.lips.contours import Track
from bilinear_studio.lips.intervals import Tier, measure_intervals
from bilinear_studio.lips.model import LipModel
from bilinear_studio.workflows.lips.clip_labels import infer_clip_labels
from bilinear_studio.workflows.lips.measurement import (
    MAX_SAME_MOUTH_DISTANCE,
    create_clip_record,
    measure_contour_distance,
)
from bilinear_studio.workflows.lips.result_index import StoredResult
from bilinear_studio.workflows.lips.video_locations import VideoLocation, locate_videos

# Record keys that change the meaning of a column. Each talker may have their own model and calibration.
_MAX_SAME_TRACK_DISTANCE = 1e-3  # In mouth widths: the rounding of stored coordinates.
_SHARED_SETTINGS = ("method", "filter", "closed_below_mouth_widths", "doubtful_below_confidence")


class MeasuredClip(NamedTuple):
    """One clip's part of a study table.

    Attributes:
        talker: The `talker` column.
        name: The `clip` column.
        source: The video or table that `rows` came from.
        rows: The measures of each labelled interval, by column name.
        record: The clip's entry in the study's JSON record.
        session: The `session` column.
    """

    talker: str
    name: str
    source: Path
    rows: Sequence[IntervalRow]
    record: dict[str, Any]
    session: str = ""


class StoredStudy(NamedTuple):
    clips: list[MeasuredClip]
    duplicates: dict[Path, Path]
    """Each table that was left out, with the table of the same recording that was used."""
    input_paths: list[Path]
    """Every table of the results, which the study's table must not replace."""
    missing_inputs: dict[Path, Path]
    """Each table whose video or TextGrid has been deleted or replaced, with the path of that file."""


def measure_clip(
    talker: str,
    track: Track,
    tiers: Sequence[Tier],
    video: Path | str,
    model: LipModel,
    calibration: Calibration | None = None,
    filtered: bool = True,
    *,
    session: str | None = None,
    clip: str | None = None,
    method: str | None = None,
) -> MeasuredClip:
    """Measure the labelled intervals of one clip, for `write_study`.

    Args:
        talker: The `talker` column.
        track: The contours of each frame.
        tiers: The intervals, in seconds since the first frame.
        video: The path of the tracked video, which the record identifies.
        model: The lip model that made `track`.
        calibration: A known length, which adds measures in millimetres.
        filtered: Whether the measures are low-pass filtered.
        session: The `session` column. By default it is inferred from the path of `video`.
        clip: The `clip` column, likewise.
        method: The name of the tracking method, with which `write_study` can refuse to mix methods.

    Returns:
        The clip's rows, and the record of how they were measured.
    """
    video = Path(video)
    (inferred,) = infer_clip_labels([video])
    labels = ClipLabels(talker, inferred.session if session is None else session, clip or inferred.clip)
    record = create_clip_record(
        track, video, model, calibration=calibration, filtered=filtered, labels=labels, method=method
    )
    rows = measure_intervals(track, list(tiers), calibration, filtered)
    return _create_measured_clip(labels, video, rows, record)


def _create_measured_clip(
    labels: ClipLabels, source: Path, rows: Sequence[IntervalRow], record: ClipRecord
) -> MeasuredClip:
    stored = serialize_record(record.replace_labels(labels))
    description = {key: stored[key] for key in ClipDescription.__struct_fields__}
    return MeasuredClip(
        talker=labels.talker,
        name=labels.clip,
        source=source,
        rows=rows,
        record=description,
        session=labels.session,
    )


def write_study(path: Path | str, clips: Sequence[MeasuredClip]) -> None:
    """Write every clip's rows in one table, and beside it a record of how each clip was measured.

    Args:
        path: The table to write.
        clips: Results of `measure_clip`.

    Raises:
        InputError: `clips` have no rows or differ in a setting that changes the meaning of a column, or
            `path` may not be replaced.
    """
    _check_shared_settings(clips)
    rows = [
        {"talker": clip.talker, "clip": clip.name, **row, "session": clip.session}
        for clip in clips
        for row in clip.rows
    ]
    descriptions = [
        clip.record | {"talker": clip.talker, "session": clip.session, "clip": clip.name} for clip in clips
    ]
    record = StudyRecord(clips=msgspec.convert(descriptions, list[ClipDescription]))
    write_interval_table(Path(path), rows, record, [clip.source for clip in clips])


def _check_shared_settings(clips: Sequence[MeasuredClip]) -> None:
    for key in _SHARED_SETTINGS:
        sources: defaultdict[str, list[str]] = defaultdict(list)
        for clip in clips:
            value = clip.record.get(key)
            if value is not None or key == "filter":  # For the other keys, None is an unknown value.
                sources[_format_setting(value)].append(f"{clip.source.parent.name}/{clip.source.name}")
        if len(sources) > 1:
            groups = "; ".join(f"{value} in {format_name_list(names, 3)}" for value, names in sources.items())
            raise InputError(f"The clips differ in {key}: {groups}. Track them again with the same settings.")


def _format_setting(value: object) -> str:
    if isinstance(value, dict):
        parameters = ", ".join(f"{key} {item}" for key, item in sorted(value.items()) if key != "applied_to")
        return f"filtered ({parameters})"
    return "unfiltered" if value is None else str(value)


def read_stored_study(directories: Sequence[Path]) -> StoredStudy:
    """Read the intervals that `track_queue` left in or below `directories`, each recording once.

    Raises:
        InputError: A directory has no intervals, the clips differ in a setting, or a TextGrid was edited.
    """
    results = _find_interval_results(directories)
    locations = dict(zip((result.table for result in results), locate_videos(results), strict=True))
    all_labels = infer_clip_labels([location.path for location in locations.values()])
    clips = {}
    for result, labels in zip(results, all_labels, strict=True):
        table = read_table(get_extra_path(result.table, INTERVALS_SUFFIX))
        rows = [dict(zip(table.header, row, strict=True)) for row in table.cells.tolist()]
        clips[result.table] = _create_measured_clip(labels, table.path, rows, result.record)
    duplicates: dict[Path, Path] = {}
    face_suffixes = {}
    for group in _group_by_recording(results, clips):
        mouths = _group_by_mouth(group)
        for number, (kept, *others) in enumerate(mouths, 1):
            duplicates |= {other.table: kept.table for other in others}
            if len(mouths) > 1:
                face_suffixes[kept.table] = f" (face {number})"
    # An unversioned duplicate is obsolete, and no rerun would update its settings.
    current_results = [
        result for result in results if result.record.video_id or result.table not in duplicates
    ]
    _check_shared_settings([clips[result.table] for result in current_results])
    kept_results = [result for result in results if result.table not in duplicates]
    _check_textgrids(kept_results, locations)
    # A duplicate's path must not lengthen the labels of the others.
    kept_labels = infer_clip_labels([locations[result.table].path for result in kept_results])
    kept_clips = []
    for result, labels in zip(kept_results, kept_labels, strict=True):
        clip = clips[result.table]
        kept_clips.append(
            clip._replace(talker=labels.talker + face_suffixes.get(result.table, ""), name=labels.clip)
        )
    input_paths = [path for result in results for path in (result.table, *_get_extra_paths(result))]
    missing_inputs = {
        result.table: path
        for result in kept_results
        if (path := _find_missing_input(result, locations[result.table]))
    }
    return StoredStudy(kept_clips, duplicates, input_paths, missing_inputs)


def _get_textgrid_path(result: StoredResult, video: Path) -> Path:
    if result.record.textgrid_path:
        return decode_path(result.record.textgrid_path, result.table.parent)
    return find_sibling_textgrid(video) or video.with_suffix(".TextGrid")


def _check_textgrids(results: Sequence[StoredResult], locations: Mapping[Path, VideoLocation]) -> None:
    """Without its video, a TextGrid at the recorded path may be another recording's, and is not compared."""
    stale_names = []
    for result in results:
        video, is_found = locations[result.table]
        if not is_found:
            continue
        textgrid = _get_textgrid_path(result, video)
        if textgrid.is_file() and compute_digest(textgrid) != result.record.extras.get(INTERVALS_SUFFIX):
            stale_names.append(f"{result.table} ({textgrid})")
    if stale_names:
        raise InputError(
            "The TextGrid has been edited since the intervals were measured for "
            f"{format_name_list(stale_names, 3)}. Track the videos again with the intervals option."
        )


def _find_missing_input(result: StoredResult, location: VideoLocation) -> Path | None:
    """Return None also if the directory is absent, as when results are shared without their videos."""
    if location.is_found:
        textgrid = _get_textgrid_path(result, location.path)
        return None if textgrid.is_file() else textgrid
    paths = filter(None, [location.path, result.get_recorded_path()])
    return next((path for path in paths if path.parent.is_dir()), None)


def _get_extra_paths(result: StoredResult) -> list[Path]:
    if result.record.version == 0:
        return list(find_extras(*result).values())
    return [get_extra_path(result.table, suffix) for suffix in result.record.extras]


def _find_interval_results(directories: Sequence[Path]) -> list[StoredResult]:
    results = {}
    for directory in directories:
        paths = sorted(directory.rglob(f"[!.]*{INTERVALS_SUFFIX}"))
        paths = [path for path in paths if not isinstance(read_record(path), StudyRecord)]
        if not paths:
            raise InputError(
                f"{directory} has no measured intervals. Track the videos with the intervals option first."
            )
        for path in paths:
            table = path.with_name(path.name.removesuffix(INTERVALS_SUFFIX) + ".csv")
            record = read_record(table)
            if not (isinstance(record, ClipRecord) and record.intervals):
                raise InputError(
                    f"{path} is not from its video's latest run. Track it again with the intervals option."
                )
            results[table.resolve()] = StoredResult(table, record)
    return list(results.values())


def _group_by_recording(
    results: Sequence[StoredResult], clips: Mapping[Path, MeasuredClip]
) -> list[list[StoredResult]]:
    """Group the results of one recording in one session, with the most reliable result first."""
    groups: defaultdict[tuple[str | Path, int, str], list[list[StoredResult]]] = defaultdict(list)

    def is_same_recording(first: StoredResult, second: StoredResult) -> bool:
        if first.record.video_id and second.record.video_id:
            return first.record.video_id == second.record.video_id
        # Version 0 hashes only the first megabyte of its video.
        if first.record.video_place_sha256 == second.record.video_place_sha256:
            return True
        # Contours are compared, because measures also depend on the filter.
        distance = measure_contour_distance(read_contours(first.table), read_contours(second.table))
        return distance <= _MAX_SAME_TRACK_DISTANCE

    for result in sorted(results, key=_rank_result):
        record = result.record
        candidates = groups[
            record.video_start_sha256 or result.table, record.frames, clips[result.table].session
        ]
        if group := next((group for group in candidates if is_same_recording(group[0], result)), None):
            group.append(result)
        else:
            candidates.append([result])
    return [group for candidates in groups.values() for group in candidates]


def _rank_result(result: StoredResult) -> tuple[int, ...]:
    """A copy usually has the longer path."""
    record = result.record
    return -record.keyframes, not record.calibration, -record.version, len(record.video_path or "")


def _group_by_mouth(results: list[StoredResult]) -> list[list[StoredResult]]:
    """Split the results of one recording by the person that they track, from left to right."""
    if len(results) == 1:
        return [results]
    contours = {result.table: read_contours(result.table) for result in results}
    groups: list[list[StoredResult]] = []
    for result in results:
        for group in groups:
            distance = measure_contour_distance(contours[result.table], contours[group[0].table])
            if distance <= MAX_SAME_MOUTH_DISTANCE:
                group.append(result)
                break
        else:
            groups.append([result])

    def measure_mean_x(group: list[StoredResult]) -> float:
        left_corners = [contour[0, 0] for contour in contours[group[0].table].values()]
        return float(np.mean(left_corners or 0))

    return sorted(groups, key=measure_mean_x)
