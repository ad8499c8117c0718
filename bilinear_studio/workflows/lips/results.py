"""Bringing the output files of one video of a queue up to date, without losing earlier work."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import structs

from bilinear_studio.core.errors import InputError, ProtectedOutputError, format_error
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.io.lips.contours import read_contours
from bilinear_studio.io.lips.records import (
    INTERVALS_SUFFIX,
    OVERLAY_SUFFIX,
    ClipLabels,
    ClipRecord,
    StoredCalibration,
    find_extras,
    get_extra_path,
    get_record_path,
    is_extra_unedited,
    is_table_unedited,
    read_record,
    remove_extra,
    write_record,
)
from bilinear_studio.io.lips.tables import relabel_frame_table
from bilinear_studio.io.lips.textgrid import find_sibling_textgrid, read_textgrid
from bilinear_studio.io.overwrite import compute_digest, protect_files
from bilinear_studio.io.paths import encode_path
from bilinear_studio.io.versions import get_program_version
from bilinear_studio.io.video.identity import compute_video_id
from bilinear_studio.lips.calibration import Calibration
from bilinear_studio.lips.contours import Track
from bilinear_studio.workflows.lips.exports import LipOutput, TrackedClip, write_clip_output
from bilinear_studio.workflows.lips.measurement import MAX_SAME_MOUTH_DISTANCE, measure_contour_distance
from bilinear_studio.workflows.lips.recipe import Recipe, list_extra_outputs
from bilinear_studio.workflows.lips.result_index import read_video_identity
from bilinear_studio.workflows.lips.tracking import track_video

_COMMAND = "lips track"
_MAX_SAME_TRACK_DISTANCE = 0.02  # In mouth widths.


class Outcome(NamedTuple):
    """The result of one video of `track_queue`.

    Attributes:
        video: The video's path.
        table: The path of its frame table.
        frames: The number of frames.
        seen: The number of frames in which a mouth was detected.
        skipped: Whether an earlier run's result was up to date, and was kept.
        error: Why the video failed. Empty on success.
        doubtful: The number of frames of low confidence.
        is_protected: Whether `error` is one that `Recipe.overwrite` would override.
        talker: The `talker` column of `table`. Empty if no table was written or kept.
        discarded: What the earlier result had and the new one lacks: "keyframes", "calibration", and the
            names of removed files.
    """

    video: Path
    table: Path
    frames: int = 0
    seen: int = 0
    skipped: bool = False
    error: str = ""
    doubtful: int = 0
    is_protected: bool = False
    talker: str = ""
    discarded: tuple[str, ...] = ()


def process_video(
    video: Path, table: Path, labels: ClipLabels, generation: int, recipe: Recipe, progress: Progress
) -> Outcome:
    """Write `table` and its extras, unless they are up to date. Bad input is returned as `Outcome.error`."""
    if recipe.intervals and not recipe.textgrid:
        recipe = replace(recipe, textgrid=find_sibling_textgrid(video) or video.with_suffix(".TextGrid"))
    try:
        outcome = _ResultUpdate(video, table, labels, generation, recipe).run(progress)
    except (InputError, OSError, MemoryError) as error:
        return Outcome(
            video, table, error=format_error(error), is_protected=isinstance(error, ProtectedOutputError)
        )
    if outcome.seen:
        return outcome
    return outcome._replace(error=f"No face was found in {video}, so {table} has no contours.")


def update_labels(table: Path, record: ClipRecord, labels: ClipLabels) -> None:
    """Give `labels` to the unedited frame tables of a result, without tracking it again."""
    if record.talker is None or (record.talker, record.session, record.clip) == labels:
        return
    resampled_tables = [
        path
        for suffix, path in find_extras(table, record).items()
        if suffix not in (INTERVALS_SUFFIX, OVERLAY_SUFFIX)
    ]
    with protect_files(_COMMAND, subject=record.video_id):
        for path in (*resampled_tables, table):
            if is_table_unedited(path):
                relabel_frame_table(path, labels)


class _ResultUpdate:
    """Brings one video's table and extras up to date. Nothing is changed until every check has passed."""

    def __init__(self, video: Path, table: Path, labels: ClipLabels, generation: int, recipe: Recipe) -> None:
        self._video = video
        self._table = table
        self._labels = labels
        self._generation = generation
        self._recipe = recipe
        input_paths = video, recipe.model, recipe.keyframes, recipe.textgrid, recipe.calibrated_on
        self._inputs = [Path(path) for path in input_paths if path]
        self._model = recipe.load_model()
        self._identity = read_video_identity(video)
        record = read_record(table)
        self._previous = record if isinstance(record, ClipRecord) else None
        # The unedited result of the same recording, whose keyframes and calibration carry over.
        self._protected = None
        if self._previous and is_table_unedited(table) and self._identity.matches_content(self._previous):
            self._protected = self._previous
        self._keyframes_digest = compute_digest(recipe.keyframes) if recipe.keyframes else None
        self._calibration_digest = None
        if recipe.calibration:
            marked_video = recipe.calibrated_on or video
            stored_calibration = StoredCalibration.from_calibration(recipe.calibration)
            self._calibration_digest = _hash_values(stored_calibration, compute_video_id(marked_video))
        if self._protected:
            self._keyframes_digest = self._keyframes_digest or self._protected.keyframes_sha256
            if self._protected.calibration and not recipe.calibration:
                self._calibration_digest = self._protected.calibration_sha256 or _hash_values(
                    self._protected.calibration
                )
        textgrid_digest = compute_digest(recipe.textgrid) if recipe.textgrid else ""
        self._extra_outputs = list_extra_outputs(recipe)
        # The entries that `ClipRecord.extras` will have.
        self._requested_extras = {
            suffix: textgrid_digest if suffix == INTERVALS_SUFFIX else "" for suffix in self._extra_outputs
        }

    def run(self, progress: Progress) -> Outcome:
        self._check_previous_result()
        existing_extras = find_extras(self._table, self._previous) if self._previous else {}
        current_extras = self._find_current_extras(existing_extras)
        missing_suffixes = [suffix for suffix in self._requested_extras if suffix not in current_extras]
        if self._previous and self._is_table_current() and not missing_suffixes:
            self._update_location(self._previous)
            return self._create_outcome(self._previous, skipped=True)
        self._check_previous_keyframes()
        stale_extras = [path for suffix, path in existing_extras.items() if suffix not in current_extras]
        removable_extras = self._select_removable_extras(stale_extras)
        tables = [self._table, *(self._get_extra_path(suffix) for suffix in missing_suffixes)]
        proven_paths = [*filter(is_table_unedited, tables), *removable_extras]
        proven_paths += [get_record_path(path) for path in proven_paths]
        proven_paths += [
            get_record_path(path) for path in tables if not path.exists() and read_record(path) is not None
        ]
        with protect_files(
            _COMMAND,
            inputs=self._inputs,
            overwrite=self._recipe.overwrite,
            subject=self._identity.video_id,
            confirmed_paths=proven_paths,
        ) as policy:
            policy.check_outputs(
                *tables, *(get_record_path(path) for path in tables if path.name.endswith(".csv"))
            )
            record = self._write_result(current_extras, missing_suffixes, removable_extras, progress)
        discarded = [path.name for path in removable_extras if not path.exists()]
        if self._previous and self._previous.keyframes and not record.keyframes:
            discarded.append("keyframes")
        if self._previous and self._previous.calibration and not record.calibration:
            discarded.append("calibration")
        return self._create_outcome(record, skipped=False)._replace(discarded=tuple(discarded))

    def _check_previous_result(self) -> None:
        if not self._table.exists() or self._recipe.overwrite:
            return
        if not self._previous:
            raise ProtectedOutputError(f"{self._table} exists, and is not an earlier result.")
        if not is_table_unedited(self._table):
            raise ProtectedOutputError(f"{self._table} or its record has been edited since it was tracked.")
        if not self._identity.matches_content(self._previous):
            raise self._create_other_video_error()

    def _check_previous_keyframes(self) -> None:
        """Keyframes are discarded only with `overwrite`, and only from a table that is out of date."""
        if self._recipe.keyframes or not (self._protected and self._protected.keyframes):
            return
        if not self._recipe.overwrite or self._has_same_inputs():
            raise InputError(
                f"{self._table} holds corrections, which tracking again would lose. "
                "Give the keyframes again, or use another output directory."
            )
        self._keyframes_digest = None

    def _create_other_video_error(self) -> ProtectedOutputError:
        return ProtectedOutputError(f"{self._table} is the result for another video of that name.")

    def _compute_inputs_digest(self) -> str:
        return _hash_values(
            get_program_version(),
            self._identity.video_id,
            self._model.name,
            self._recipe.method,
            self._recipe.face,
            self._recipe.corners,
            self._recipe.filtered,
            self._keyframes_digest,
            self._calibration_digest,
        )

    def _has_same_inputs(self) -> bool:
        return bool(self._previous and self._previous.inputs_sha256 == self._compute_inputs_digest())

    def _is_table_current(self) -> bool:
        if not (self._previous and self._has_same_inputs() and is_table_unedited(self._table)):
            return False
        return compute_digest(self._table) == self._previous.table_sha256

    def _has_same_tracker_settings(self) -> bool:
        if not (previous := self._previous) or previous.keyframes or self._recipe.keyframes:
            return False
        settings = self._model.name, self._recipe.method, self._recipe.face
        return (previous.model, previous.method, previous.face) == settings

    def _find_current_extras(self, existing_extras: dict[str, Path]) -> dict[str, str]:
        """Return the entries of `ClipRecord.extras` for the files that will still match the table."""
        if not (previous := self._previous):
            return {}
        if previous.version == 0:
            # A copy loses the times that prove an overlay unedited, but it shows the same contours.
            overlay = existing_extras.get(OVERLAY_SUFFIX)
            is_unproven = overlay and not is_extra_unedited(overlay, self._table, previous)
            is_same_track = (
                self._protected and not self._recipe.overwrite and self._has_same_tracker_settings()
            )
            return {OVERLAY_SUFFIX: ""} if is_unproven and is_same_track else {}
        if not self._has_same_inputs():
            return {}
        return {
            suffix: digest
            for suffix, digest in previous.extras.items()
            if suffix in existing_extras
            and self._requested_extras.get(suffix, digest) == digest
            and not (
                self._recipe.overwrite
                and suffix in self._requested_extras
                and not is_extra_unedited(existing_extras[suffix], self._table, previous)
            )
        }

    def _select_removable_extras(self, stale_extras: list[Path]) -> list[Path]:
        """An edited file is never removed. Without `overwrite`, it stops the table from being replaced."""
        removable_extras = []
        for path in stale_extras:
            if any(source.exists() and path.samefile(source) for source in self._inputs):
                continue
            if self._previous and is_extra_unedited(path, self._table, self._previous):
                removable_extras.append(path)
            elif not self._recipe.overwrite:
                raise ProtectedOutputError(
                    f"{path} has been edited, and would not match a new {self._table}."
                )
        return removable_extras

    def _update_location(self, previous: ClipRecord) -> None:
        record = self._add_location(previous)
        if record != previous:
            with protect_files(_COMMAND, subject=record.video_id):
                write_record(self._table, record)
        update_labels(self._table, record, self._labels)

    def _add_location(self, record: ClipRecord) -> ClipRecord:
        return structs.replace(
            self._identity.apply_to_record(record),
            video_path=encode_path(self._video, self._table.parent),
            directory_generation=self._generation,
            textgrid_path=self._encode_textgrid_path(),
        )

    def _encode_textgrid_path(self) -> str | None:
        if not (textgrid := self._recipe.textgrid):
            return self._previous.textgrid_path if self._previous else None
        is_sibling = textgrid == find_sibling_textgrid(self._video)
        return None if is_sibling else encode_path(Path(textgrid), self._table.parent)

    def _write_result(
        self,
        current_extras: dict[str, str],
        missing_suffixes: list[str],
        removable_extras: list[Path],
        progress: Progress,
    ) -> ClipRecord:
        recipe = self._recipe
        tiers = read_textgrid(recipe.textgrid, self._video) if recipe.textgrid else []
        tracking_fraction = 0.5 if OVERLAY_SUFFIX in missing_suffixes else 1
        track = self._track_video(scale_progress(progress, 0, tracking_fraction))
        self._check_unversioned_result(track)
        calibration = recipe.calibration_for(self._video, track) or self._get_previous_calibration(track)
        if not calibration:
            self._calibration_digest = None
        for path in removable_extras:
            remove_extra(path)
        if self._previous and current_extras:
            update_labels(self._table, self._previous, self._labels)
        clip = TrackedClip(
            video=self._video,
            track=track,
            model=self._model,
            method=recipe.method,
            labels=self._labels,
            calibration=calibration,
            tiers=tiers,
            face=recipe.face,
        )
        frame_output = LipOutput("frames", filtered=recipe.filtered)
        record = structs.replace(
            self._add_location(clip.create_record(frame_output)),
            inputs_sha256=self._compute_inputs_digest(),
            keyframes_sha256=self._keyframes_digest,
            calibration_sha256=self._calibration_digest,
            extras=dict(current_extras),
            intervals=INTERVALS_SUFFIX in current_extras,
        )
        if self._previous and OVERLAY_SUFFIX in current_extras:
            record.overlay_sha256 = self._previous.overlay_sha256
        write_clip_output(self._table, clip, frame_output, record=record)
        record.table_sha256 = compute_digest(self._table)
        # Each extra is recorded once it is written, so an interrupted run resumes with the next.
        for suffix in missing_suffixes:
            output = self._extra_outputs[suffix]
            output_progress: Progress = ignore_progress
            if output.kind == "overlay":
                output_progress = scale_progress(progress, tracking_fraction, 1)
            write_clip_output(self._get_extra_path(suffix), clip, output, output_progress)
            record.extras[suffix] = self._requested_extras[suffix]
            record.intervals = INTERVALS_SUFFIX in record.extras
            if suffix == OVERLAY_SUFFIX:
                record.overlay_sha256 = compute_digest(self._get_extra_path(suffix))
            write_record(self._table, record)
        return record

    def _track_video(self, progress: Progress) -> Track:
        recipe = self._recipe
        keyframes = read_contours(recipe.keyframes) if recipe.keyframes else None
        if recipe.keyframes and not keyframes:
            raise InputError(f"{recipe.keyframes} has no contours, so it gives no keyframes.")
        return track_video(
            self._video,
            self._model,
            progress,
            keyframes=keyframes,
            face=recipe.face,
            corners=np.reshape(recipe.corners, (2, 2)) if recipe.corners else None,
            method=recipe.method,
        )

    def _check_unversioned_result(self, track: Track) -> None:
        """Version 0 hashes only the first megabyte of its video, which other recordings may share."""
        if not self._protected or self._protected.video_id or not self._protected.video_start_sha256:
            return
        if self._protected.frames != len(track.times) or (
            self._has_same_tracker_settings() and self._measure_distance(track) > _MAX_SAME_TRACK_DISTANCE
        ):
            if not self._recipe.overwrite:
                raise self._create_other_video_error()
            self._protected = None

    def _get_previous_calibration(self, track: Track) -> Calibration | None:
        if not (self._protected and self._protected.calibration):
            return None
        if self._measure_distance(track) <= MAX_SAME_MOUTH_DISTANCE:
            return self._protected.calibration.to_calibration()
        if not self._recipe.overwrite:
            raise ProtectedOutputError(f"{self._table} is calibrated for another face, and would lose that.")
        return None

    def _measure_distance(self, track: Track) -> float:
        contours = {int(frame): track.contours[frame] for frame in np.flatnonzero(track.seen)}
        return measure_contour_distance(read_contours(self._table), contours)

    def _get_extra_path(self, suffix: str) -> Path:
        return get_extra_path(self._table, suffix)

    def _create_outcome(self, record: ClipRecord, *, skipped: bool) -> Outcome:
        return Outcome(
            self._video,
            self._table,
            frames=record.frames,
            seen=record.frames_tracked,
            skipped=skipped,
            doubtful=record.doubtful,
            talker=self._labels.talker,
        )


def _hash_values(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
