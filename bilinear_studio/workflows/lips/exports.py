"""Writing the outputs of tracked clips. The window and `track_queue` both export through this module."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.io.grids.choices import format_name_list
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.lips.contours import write_frame_table
from bilinear_studio.io.lips.exports import write_interval_table, write_lip_grid
from bilinear_studio.io.lips.identity import ClipLabels
from bilinear_studio.io.lips.overlay import write_overlay
from bilinear_studio.io.lips.records import ClipRecord, create_clip_record
from bilinear_studio.lips.calibration import Calibration
from bilinear_studio.lips.contours import Track
from bilinear_studio.lips.intervals import Tier
from bilinear_studio.lips.methods import LIP_METHODS
from bilinear_studio.lips.model import LipModel
from bilinear_studio.workflows.lips.study import measure_clip, write_study
from bilinear_studio.workflows.lips.tracking import generate_lip_file_names

type LipOutputKind = Literal["intervals", "frames", "resampled", "overlay"]


@dataclass(frozen=True)
class LipOutput:
    """One kind of output, with its settings.

    Attributes:
        kind: A table with a row for each labelled interval, for each frame, or for each multiple of
            1 / `rate` seconds, or a copy of the video with the contours drawn on it.
        rate: The sample rate in Hz, if `kind` is "resampled".
        filtered: Whether the measures of a table are low-pass filtered.
    """

    kind: LipOutputKind = "intervals"
    rate: float = 100
    filtered: bool = True

    @property
    def suffix(self) -> str:
        return ".mp4" if self.kind == "overlay" else ".csv"

    def format_stem(self, stem: str) -> str:
        """Return `stem` with the settings appended, so that different outputs do not replace each other."""
        if self.kind == "resampled":
            stem += f"-{self.rate:g}Hz"
        elif self.kind != "frames":
            stem += f"-{self.kind}"
        return stem if self.filtered or self.kind == "overlay" else f"{stem}-unfiltered"

    def needs_directory(self, clip_count: int) -> bool:
        """Return whether `export_clips` writes several files for `clip_count` clips."""
        return clip_count > 1 and self.kind != "intervals"


@dataclass(frozen=True, kw_only=True)
class TrackedClip:
    """A finished track, with everything that its outputs record.

    Attributes:
        video: The recording that was tracked. The caller ensures that the file has not been replaced since.
        method: The name of the tracking method.
        face: The face that was selected, counted from 1 at the left.
    """

    video: Path
    track: Track
    model: LipModel
    method: str
    labels: ClipLabels
    calibration: Calibration | None = None
    tiers: Sequence[Tier] = ()
    face: int | None = None

    def create_record(self, output: LipOutput) -> ClipRecord:
        """Return the record of this clip's table of the kind `output`."""
        record = create_clip_record(
            self.track,
            self.video,
            self.model,
            calibration=self.calibration,
            filtered=output.filtered,
            rate=output.rate if output.kind == "resampled" else None,
            labels=self.labels,
            method=self.method,
        )
        record.face = self.face
        return record


def write_clip_output(
    path: Path,
    clip: TrackedClip,
    output: LipOutput,
    progress: Progress = ignore_progress,
    *,
    record: ClipRecord | None = None,
) -> None:
    """Write one output of one clip. A table's `record` is by default `clip.create_record(output)`."""
    if output.kind == "overlay":
        write_overlay(path, clip.track, clip.video, progress)
        return
    record = record or clip.create_record(output)
    if output.kind == "intervals":
        write_interval_table(path, clip.track, list(clip.tiers), record, inputs=[clip.video])
    else:
        write_frame_table(path, clip.track, clip.model, record, inputs=[clip.video], progress=progress)


def export_clips(
    path: Path, clips: Sequence[TrackedClip], output: LipOutput, progress: Progress = ignore_progress
) -> None:
    """Write `output` for all `clips`. Their intervals are joined in one table, as by `write_study`.

    `path` is a directory if `output.needs_directory(len(clips))`, and otherwise the file to write.
    """
    if output.kind == "intervals":
        _write_study_table(path, clips, output.filtered, progress)
        return
    paths = [path]
    if output.needs_directory(len(clips)):
        names = generate_lip_file_names([clip.video for clip in clips])
        paths = [path / (output.format_stem(name.removesuffix(".csv")) + output.suffix) for name in names]
    for index, (clip, clip_path) in enumerate(zip(clips, paths, strict=True)):
        clip_progress = scale_progress(progress, index / len(clips), (index + 1) / len(clips))
        write_clip_output(clip_path, clip, output, clip_progress)


def _write_study_table(path: Path, clips: Sequence[TrackedClip], filtered: bool, progress: Progress) -> None:
    _check_same_method(clips)
    measured_clips = []
    for index, clip in enumerate(clips):
        progress(index / len(clips))
        measured_clip = measure_clip(
            talker=clip.labels.talker,
            track=clip.track,
            tiers=clip.tiers,
            video=clip.video,
            model=clip.model,
            calibration=clip.calibration,
            filtered=filtered,
            session=clip.labels.session,
            clip=clip.labels.clip,
            method=clip.method,
        )
        measured_clips.append(measured_clip)
    write_study(path, measured_clips)


def write_talker_grid(path: Path, clips: Sequence[TrackedClip], tier_name: str) -> GridSource:
    """Write the mean lip shape of each interval of the tiers called `tier_name`, as `write_lip_grid` does."""
    _check_same_method(clips)
    tiers = [
        (clip.labels.talker, clip.track, tier)
        for clip in clips
        for tier in clip.tiers
        if tier.name == tier_name
    ]
    return write_lip_grid(path, tiers)


def describe_method_conflict(clips: Iterable[tuple[str, str]]) -> str:
    """Return why `clips`, each a (title, method name), cannot share a table. Empty if they can."""
    titles_by_method: defaultdict[str, list[str]] = defaultdict(list)
    for title, method in clips:
        titles_by_method[method].append(title)
    if len(titles_by_method) < 2:
        return ""
    groups = "; ".join(
        f"{LIP_METHODS.get_method(method).title}: {format_name_list(titles, 3)}"
        for method, titles in titles_by_method.items()
    )
    return f"One table cannot join different methods ({groups}). Track all clips with the same method."


def _check_same_method(clips: Sequence[TrackedClip]) -> None:
    titled_methods = ((f"{clip.video.parent.name}/{clip.video.name}", clip.method) for clip in clips)
    if conflict := describe_method_conflict(titled_methods):
        raise InputError(conflict)
