"""Measuring a track by frame or by interval, for the tables that `io.lips.tables` writes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.lips.records import ClipLabels, ClipRecord, StoredCalibration
from bilinear_studio.io.lips.tables import (
    FrameRows,
    write_frame_table,
    write_interval_table,
    write_shape_table,
)
from bilinear_studio.io.video.identity import compute_video_id
from bilinear_studio.lips.calibration import Calibration
from bilinear_studio.lips.contours import MIN_RELIABLE_CONFIDENCE, RIGHT_CORNER, Track
from bilinear_studio.lips.intervals import Tier, compute_interval_shapes, measure_intervals
from bilinear_studio.lips.measures import (
    CLOSED_APERTURE,
    FILTER_METADATA,
    FLAG_NAMES,
    compute_surface_coordinates,
    measure_track,
)
from bilinear_studio.lips.model import LipModel
from bilinear_studio.lips.time_series import ResamplingBlock, interpolate_contours, iterate_resampling_blocks
from bilinear_studio.workflows.lips.clip_labels import infer_clip_labels

MAX_SAME_MOUTH_DISTANCE = 0.5
"""The largest `measure_contour_distance` between two tracks of one mouth."""


def write_track(
    path: Path | str,
    track: Track,
    video: Path | str,
    model: LipModel,
    calibration: Calibration | None = None,
    filtered: bool = True,
    rate: float | None = None,
    progress: Progress = ignore_progress,
    *,
    labels: ClipLabels | None = None,
    method: str | None = None,
) -> None:
    """Write a lip file: a table of contours and measures, with a JSON record of the same name.

    Args:
        path: The table to write.
        track: The contours of each frame.
        video: The path of the tracked video, which the record identifies.
        model: The lip model that made `track`.
        calibration: A known length, which adds measures in millimetres.
        filtered: Whether the measures are low-pass filtered.
        rate: A sample rate in Hz, for a row at each multiple of 1 / `rate` seconds. None gives a row for
            each frame.
        progress: Receives the completed fraction.
        labels: The talker, session and clip. By default they are inferred from `video`.
        method: The name of the tracking method, for the record.

    Raises:
        InputError: `path` has no table suffix, or may not be replaced.
    """
    video = Path(video)
    record = create_clip_record(
        track,
        video,
        model,
        calibration=calibration,
        filtered=filtered,
        rate=rate,
        labels=labels,
        method=method,
    )
    write_frame_measures(Path(path), track, model, record, inputs=[video], progress=progress)


def write_intervals(
    path: Path | str,
    track: Track,
    tiers: list[Tier],
    video: Path | str,
    model: LipModel,
    calibration: Calibration | None = None,
    filtered: bool = True,
) -> None:
    """Write a table with a row for each labelled interval, and a JSON record of the same name.

    Args:
        path: The table to write.
        track: The contours of each frame.
        tiers: The intervals, in seconds since the first frame.
        video: The path of the tracked video, which the record identifies.
        model: The lip model that made `track`.
        calibration: A known length, which adds measures in millimetres.
        filtered: Whether the measures are low-pass filtered.

    Raises:
        InputError: `tiers` has no labelled interval, or `path` has no table suffix or may not be replaced.
    """
    video = Path(video)
    record = create_clip_record(track, video, model, calibration=calibration, filtered=filtered)
    write_interval_measures(Path(path), track, tiers, record, inputs=[video])


def write_lip_grid(path: Path | str, clips: Iterable[tuple[str, Track, Tier]]) -> GridSource:
    """Write the mean normalized lip shape of each labelled interval, as a talker × label grid.

    Args:
        path: The table to write.
        clips: The talker, track and tier of each clip.

    Returns:
        The source from which `read_grid` reads the table.

    Raises:
        InputError: No labelled interval has a tracked frame, or `path` may not be replaced.
    """
    shapes = [
        (talker, label, shape)
        for talker, track, tier in clips
        for label, shape in compute_interval_shapes(track, tier)
    ]
    if not shapes:
        raise InputError("No labelled interval has a tracked frame.")
    return write_shape_table(Path(path), shapes)


def create_clip_record(
    track: Track,
    video: Path,
    model: LipModel,
    *,
    calibration: Calibration | None,
    filtered: bool,
    rate: float | None = None,
    labels: ClipLabels | None = None,
    method: str | None = None,
) -> ClipRecord:
    """Describe a table of `track`. Without `labels`, they are inferred from the path of `video` alone."""
    talker, session, clip = labels or infer_clip_labels([video])[0]
    follows_head = bool(np.isfinite(track.head).any())
    return ClipRecord(
        video=video.name,
        video_id=compute_video_id(video) if video.is_file() else None,
        talker=talker,
        session=session,
        clip=clip,
        frames=len(track.times),
        frames_tracked=int(track.seen.sum()),
        doubtful=int(track.doubtful.sum()),
        keyframes=int(track.keyframes.sum()),
        pixel_aspect=float(track.pixel_aspect),
        model=model.name,
        method=method,
        filter=msgspec.convert(FILTER_METADATA, dict[str, str | float]) if filtered else None,
        calibration=StoredCalibration.from_calibration(calibration, follows_head) if calibration else None,
        rate_hz=rate,
        closed_below_mouth_widths=CLOSED_APERTURE,
        doubtful_below_confidence=MIN_RELIABLE_CONFIDENCE,
    )


def write_interval_measures(
    path: Path, track: Track, tiers: Sequence[Tier], record: ClipRecord, *, inputs: Sequence[Path]
) -> None:
    """Write the intervals of `tiers`, with the calibration and filter that `record` states."""
    rows = measure_intervals(track, list(tiers), _get_calibration(record), record.filter is not None)
    write_interval_table(path, rows, record, inputs)


def write_frame_measures(
    path: Path,
    track: Track,
    model: LipModel,
    record: ClipRecord,
    *,
    inputs: Sequence[Path],
    progress: Progress,
) -> None:
    """Write a frame table with the calibration, filter, rate and labels that `record` states."""
    measures = measure_track(track, _get_calibration(record), record.filter is not None)
    write_frame_table(
        path,
        _generate_frame_rows(track, model, measures, record.rate_hz, progress),
        record,
        measure_names=measures.keys(),
        surface_dimension=model.surface.dimension,
        inputs=inputs,
    )


def _get_calibration(record: ClipRecord) -> Calibration | None:
    return record.calibration.to_calibration() if record.calibration else None


def _generate_frame_rows(
    track: Track, model: LipModel, measures: Mapping[str, np.ndarray], rate: float | None, progress: Progress
) -> Iterator[FrameRows]:
    frame_sources = track.source
    for block in iterate_resampling_blocks(track, rate):
        progress(block.before[0] / len(frame_sources))
        outer, inner = interpolate_contours(track, block, model.surface)
        patches, surface_coordinates = compute_surface_coordinates(outer, model.surface, track.pixel_aspect)
        is_on_frame = block.before == block.after
        resampled_sources = np.where(block.fractions > 0, "interpolated", "none")
        resampled_confidence = block.interpolate_frames(track.confidence)
        yield FrameRows(
            frames=np.where(is_on_frame, block.before, np.nan),
            times=block.times,
            sources=np.where(is_on_frame, frame_sources[block.before], resampled_sources),
            confidence=np.where(is_on_frame, track.confidence[block.before], resampled_confidence),
            measures=[_resample_measure(name, values, block) for name, values in measures.items()],
            patches=patches,
            surface_coordinates=surface_coordinates,
            outer=outer,
            inner=inner,
        )


def _resample_measure(name: str, values: np.ndarray, block: ResamplingBlock) -> np.ndarray:
    """Between two frames, `closed` is set if both frames set it, and any other flag if either does."""
    resampled = block.interpolate_frames(values)
    if name == "closed":
        resampled = np.floor(resampled)
    elif name in FLAG_NAMES:
        resampled = np.ceil(resampled)
    return resampled


def measure_contour_distance(first: Mapping[int, np.ndarray], second: Mapping[int, np.ndarray]) -> float:
    """Return the median distance between two tracks' contours [40, 2] in the same frame, in mouth widths.

    It is 0 if `first` has no contours, and otherwise infinite if the two share no frame.
    """
    distances = [
        np.linalg.norm(contour - second[frame], axis=1).mean()
        / np.linalg.norm(contour[RIGHT_CORNER] - contour[0])
        for frame, contour in first.items()
        if frame in second
    ]
    if distances:
        return float(np.median(distances))
    return np.inf if first else 0.0
