"""The `lips` part of a project file: its schema, and conversion to and from a `Study`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType, field, structs

from bilinear_studio.core.errors import InputError, format_error
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.lips.clip import Clip, FrameArrays, TrackingStatus
from bilinear_studio.documents.lips.clip_state import (
    DEMO_PATH,
    ClipNotes,
    ClipState,
    TrackingAnnotations,
    VideoSource,
)
from bilinear_studio.documents.lips.loading import read_clips
from bilinear_studio.documents.lips.study import Study
from bilinear_studio.documents.migrations import migrate_fingerprint, migrate_queue_paths
from bilinear_studio.io.lips.model import shipped_lip_model
from bilinear_studio.io.paths import decode_path, encode_path
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import (
    FiniteFloat,
    Index,
    Integer,
    SchemaError,
    check_stored,
    decode_record,
    encode_record,
    get_stored_array,
)
from bilinear_studio.lips.calibration import Calibration
from bilinear_studio.lips.contours import POINT_COUNT, Track
from bilinear_studio.lips.intervals import Interval, Tier
from bilinear_studio.lips.methods import LIP_METHODS
from bilinear_studio.workflows.lips.pipeline import PointsByFrame

MAX_FRAME_SIDE = 2**14
MAX_COORDINATE = 1e9  # In pixels.
PLACEHOLDER_FRAME_SIZE = (640, 480)  # For a queued video that cannot be read.

StoredPath = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")]
FrameKey = Annotated[str, Meta(pattern=r"\A[0-9]{1,9}\Z")]
FrameSide = Annotated[int, Meta(ge=1, le=MAX_FRAME_SIDE)]
Coordinate = Annotated[float, Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
StoredPoint = tuple[Coordinate, Coordinate]
StoredContour = Annotated[list[StoredPoint], Meta(min_length=POINT_COUNT, max_length=POINT_COUNT)]
StoredCorners = Annotated[list[StoredPoint], Meta(min_length=2, max_length=2)]
StoredTier = tuple[str, list[tuple[FiniteFloat, FiniteFloat, str]]]


class StoredAnnotations(Struct, kw_only=True):
    keyframes: dict[FrameKey, StoredContour]
    inner: dict[FrameKey, StoredContour]
    starts: dict[FrameKey, StoredCorners]
    checked: dict[FrameKey, StoredContour]
    to_check: list[Integer]
    empty: list[Integer] = field(default_factory=list)
    accepted: list[Integer] = field(default_factory=list)
    method: str
    model: StoredPath | None


class StoredClipCalibration(Struct):
    frame: Index
    start: StoredPoint
    end: StoredPoint
    length_mm: FiniteFloat
    marked_on: str | None = None
    head_size: FiniteFloat = 1.0


class StoredQueue(Struct):
    """The talker of each video, in the study's order. Only 0.1.0 used `folder`, for its results."""

    videos: dict[StoredPath, str]
    output_directory: str | None = field(name="folder", default=None)


class StoredNotes(Struct):
    """Only the current clip has a `queue`."""

    calibration: StoredClipCalibration | None = None
    tiers: list[StoredTier] | None = None
    switched: list[str] = field(default_factory=list)
    queue: StoredQueue | UnsetType | None = UNSET


class StoredClip(Struct, kw_only=True):
    """The current clip is the root record. It has the others in `clips`, except in a 0.1.0 project."""

    video: StoredPath | None
    size: tuple[FrameSide, FrameSide]
    pixel_aspect: Annotated[float, Meta(gt=0.01, lt=100)]
    fingerprint: str
    model: str
    position: FiniteFloat
    complete: bool
    head_due: bool = True
    outdated: bool = False
    guidance: StoredAnnotations | UnsetType = UNSET
    notes: StoredNotes = field(default_factory=StoredNotes)
    talker: str = ""
    clips: list[StoredClip] | UnsetType = UNSET


class _ValidatedClip(NamedTuple):
    record: StoredClip
    times: np.ndarray
    track: Track
    annotations: TrackingAnnotations
    notes: ClipNotes


def serialize_study(study: Study, current_clip: Clip, base_directory: Path) -> SerializedState:
    """Return the stored form of `study`, for a project file in `base_directory`."""
    records = {clip: _encode_clip(clip, base_directory) for clip in study.clips}
    other_clips = [clip for clip in study.clips if clip is not current_clip]
    root = structs.replace(records[current_clip], clips=[records[clip] for clip in other_clips])
    root.notes.queue = StoredQueue({each.video: each.talker for each in records.values() if each.video})
    arrays = _encode_arrays(current_clip)
    for index, clip in enumerate(other_clips):
        arrays |= {f"clip{index}/{name}": array for name, array in _encode_arrays(clip).items()}
    return SerializedState(encode_record(root), arrays)


def _encode_clip(clip: Clip, base_directory: Path) -> StoredClip:
    source = clip.source
    annotations = clip.annotations
    return StoredClip(
        video=None if source.path == DEMO_PATH else encode_path(source.path, base_directory),
        size=source.size,
        pixel_aspect=float(source.pixel_aspect),
        fingerprint=source.fingerprint,
        model=clip.model.name,
        position=float(clip.position),
        complete=clip.status.is_complete,
        head_due=clip.status.is_head_due,
        outdated=clip.status.is_outdated,
        guidance=StoredAnnotations(
            keyframes=_encode_points(annotations.keyframes),
            inner=_encode_points(annotations.inner_contours),
            starts=_encode_points(annotations.start_corners),
            checked=_encode_points(annotations.checked_contours),
            to_check=list(annotations.unchecked_frames),
            empty=sorted(annotations.empty_frames),
            accepted=sorted(annotations.accepted_frames),
            method=annotations.method,
            model=encode_path(annotations.model_path, base_directory) if annotations.model_path else None,
        ),
        notes=_encode_notes(clip),
        talker=clip.state.talker,
    )


def _encode_points(points: PointsByFrame) -> dict[str, list[StoredPoint]]:
    return {str(frame): value.tolist() for frame, value in points.items()}


def _encode_notes(clip: Clip) -> StoredNotes:
    record = StoredNotes(switched=sorted(clip.toggled_lanes))
    if calibration := clip.notes.calibration:
        record.calibration = StoredClipCalibration(
            frame=int(calibration.frame),
            start=calibration.start,
            end=calibration.end,
            length_mm=float(calibration.length_mm),
            marked_on=calibration.marked_on,
            head_size=float(calibration.head_size),
        )
    if clip.notes.tiers is not None:
        record.tiers = [
            (name, [(float(start), float(end), label) for start, end, label in intervals])
            for name, intervals in clip.notes.tiers
        ]
    return record


def _encode_arrays(clip: Clip) -> dict[str, np.ndarray]:
    track = clip.track
    arrays = {
        "contours": track.contours,
        "confidence": track.confidence,
        "inner": track.inner,
        "pull": track.pull,
        "keyframes": track.keyframes,
    }
    # The file is written on another thread. These rows change in place only while they are outdated.
    if clip.status.is_outdated or clip.status.is_model_due:
        arrays = {name: array.copy() for name, array in arrays.items()}
    return {"times": clip.times, **arrays, "head": track.head.copy()}


def load_study(serialized: SerializedState, base_directory: Path, progress: Progress) -> Study:
    """Return the study that `serialize_study` stored. A video that only the queue names is untracked.

    Raises:
        SchemaError: The stored data is invalid.
    """
    root = decode_record(StoredClip, serialized.state)
    validated = [_validate_clip(root, serialized.arrays, "", base_directory)]
    for index, record in enumerate(root.clips or []):
        validated.append(_validate_clip(record, serialized.arrays, f"clip{index}/", base_directory))
    clips = []
    for each in validated:
        progress(0)
        clips.append(_restore_clip(each, base_directory))
    current_clip = clips[0]
    stored_paths = {clip.source.path for clip in clips}

    queue = root.notes.queue.videos if root.notes.queue else {}
    talkers = {decode_path(video, base_directory): talker for video, talker in queue.items()}
    has_single_record = root.clips is UNSET
    if has_single_record and root.video is not None:
        source = current_clip.source
        talkers = migrate_queue_paths(talkers, root.video, source.path, source.fingerprint)
    queued_clips = [_read_queued_clip(path, progress) for path in talkers if path not in stored_paths]
    clips += queued_clips
    # Two recordings can have the same path, so a record's own talker is never taken from the queue.
    for clip in clips if has_single_record else queued_clips:
        clip.apply_state(replace(clip.state, talker=clip.state.talker or talkers.get(clip.source.path, "")))
    indices = {path: index for index, path in enumerate(talkers)}
    clips.sort(key=lambda clip: indices.get(clip.source.path, -1))
    return Study.from_clips(clips, current_clip)


def _validate_clip(
    record: StoredClip, arrays: Mapping[str, np.ndarray], prefix: str, base_directory: Path
) -> _ValidatedClip:
    times = get_stored_array(arrays, f"{prefix}times", (None,), kinds="fiu").astype(float)
    contours = get_stored_array(arrays, f"{prefix}contours", (None, POINT_COUNT, 2), allow_nan=True)
    tracked_count = len(contours)
    check_stored(
        len(times) >= max(tracked_count, 1) and (np.diff(times) >= 0).all(),
        f"the array {prefix}times must be sorted and cover {tracked_count} tracked frames, "
        f"got {len(times)} values",
    )
    blank = FrameArrays.create_blank(tracked_count, dimension=0)

    def get_optional_array(name: str, default: np.ndarray) -> np.ndarray:
        if not prefix and name not in arrays:  # Only the root record can predate an array.
            return default
        return get_stored_array(arrays, prefix + name, default.shape, default.dtype.kind, allow_nan=True)

    track = Track(
        times=times[:tracked_count],
        contours=contours,
        confidence=get_optional_array("confidence", blank.confidence),
        inner=get_optional_array("inner", blank.inner),
        pull=get_optional_array("pull", blank.pull),
        keyframes=get_optional_array("keyframes", blank.keyframes),
        head=get_optional_array("head", blank.head),
    )
    annotations = TrackingAnnotations()
    if record.guidance is not UNSET:
        annotations = _decode_annotations(record.guidance, tracked_count, base_directory)
    return _ValidatedClip(record, times, track, annotations, _decode_notes(record.notes))


def _decode_annotations(
    record: StoredAnnotations, tracked_count: int, base_directory: Path
) -> TrackingAnnotations:
    def decode_points(stored: Mapping[str, list[StoredPoint]]) -> PointsByFrame:
        points = {int(frame): np.array(value, float) for frame, value in stored.items()}
        last_frame = max(points, default=-1)
        check_stored(
            last_frame < tracked_count,
            f"there is a keyframe at frame {last_frame}, but the track has {tracked_count} frames",
        )
        return points

    def filter_frames(frames: list[int]) -> tuple[int, ...]:
        return tuple(frame for frame in frames if 0 <= frame < tracked_count)

    check_stored(
        record.method in LIP_METHODS.names,
        f"method must be one of {', '.join(LIP_METHODS.names)}, got {record.method!r}",
    )
    return TrackingAnnotations(
        keyframes=decode_points(record.keyframes),
        inner_contours=decode_points(record.inner),
        start_corners=decode_points(record.starts),
        empty_frames=frozenset(filter_frames(record.empty)),
        method=record.method,
        model_path=decode_path(record.model, base_directory) if record.model else None,
        accepted_frames=frozenset(filter_frames(record.accepted)),
        unchecked_frames=filter_frames(record.to_check),
        checked_contours=decode_points(record.checked),
    )


def _decode_notes(record: StoredNotes) -> ClipNotes:
    calibration = None
    if stored := record.calibration:
        try:
            calibration = Calibration(
                frame=stored.frame,
                start=stored.start,
                end=stored.end,
                length_mm=stored.length_mm,
                marked_on=stored.marked_on,
                head_size=stored.head_size,
            )
        except InputError as error:
            raise SchemaError(f"calibration is invalid: {str(error).rstrip('.')}") from error
    if record.tiers is None:
        return ClipNotes(calibration)
    tiers = (Tier(name, tuple(map(Interval._make, intervals))) for name, intervals in record.tiers)
    return ClipNotes(calibration, tuple(tiers))


def _restore_clip(validated: _ValidatedClip, base_directory: Path) -> Clip:
    record, times, track, annotations, notes = validated
    path = DEMO_PATH if record.video is None else decode_path(record.video, base_directory)
    source = VideoSource(
        path, record.size, record.pixel_aspect, migrate_fingerprint(path, record.fingerprint)
    )
    clip = Clip(ClipState(source, annotations, notes, record.talker), times, shipped_lip_model())
    if annotations.model_path:
        try:
            clip.model = annotations.load_model()
        except (InputError, OSError) as error:  # The track remains valid without its model.
            clip.model_errors[annotations.model_path] = format_error(error)
    if len(track.times):
        clip.append_track(track)
        if record.complete:
            clip.mark_complete()
    is_complete = clip.status.is_complete
    clip.status = TrackingStatus(
        is_model_due=record.outdated or (not is_complete and record.model != clip.model.name),
        is_outdated=record.outdated,
        is_complete=is_complete,
        is_head_due=record.head_due or record.outdated,
    )
    clip.model = replace(clip.model, name=record.model)
    clip.toggled_lanes = frozenset(record.notes.switched)
    clip.position = float(clip.times[clip.find_frame(record.position)])
    return clip


def _read_queued_clip(path: Path, progress: Progress) -> Clip:
    """Return the untracked clip of `path`, or a placeholder that can be relinked."""
    clips, _ = ([], []) if path.is_dir() else read_clips([path], progress)
    if clips:
        return clips[0]
    source = VideoSource(path, PLACEHOLDER_FRAME_SIZE, pixel_aspect=1.0, fingerprint="")
    return Clip(ClipState(source), np.zeros(1), shipped_lip_model())
