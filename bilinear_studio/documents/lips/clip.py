"""One video of the study, with a track that is computed incrementally and can be resumed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.documents.lips.clip_state import (
    DEMO_PATH,
    ClipNotes,
    ClipState,
    TrackingAnnotations,
    TrackRevision,
    VideoSource,
)
from bilinear_studio.io.video.seeking import TIME_TOLERANCE_SECONDS
from bilinear_studio.lips.contours import (
    NO_CONTOUR,
    POINT_COUNT,
    RIGHT_CORNER,
    Sighting,
    Track,
    normalize_contours,
)
from bilinear_studio.lips.measures import Measures, measure
from bilinear_studio.lips.methods import get_tracking_method
from bilinear_studio.lips.model import LipModel
from bilinear_studio.surfaces.chart import Chart
from bilinear_studio.workflows.lips.pipeline import TrackingPipeline

CHART_DIMENSION = 5  # Further directions of the lip surface change a contour imperceptibly.
MAX_CACHED_FRAMES = 3000  # A longer track is recomputed after undo, rather than cached for every step.


class TrackingStage(Enum):
    """The next work that a clip's track needs."""

    ADAPT_MODEL = auto()
    RETRACK_FRAMES = auto()
    TRACK_REMAINING_FRAMES = auto()
    MEASURE_HEAD = auto()
    FINISHED = auto()


@dataclass(frozen=True)
class TrackingStatus:
    """How far tracking has progressed.

    Attributes:
        is_model_due: Whether the model has yet to be loaded and adapted. Until then only its name is valid.
        is_outdated: Whether the tracked frames predate the current annotations.
        is_complete: Whether every frame has been tracked at least once.
        is_head_due: Whether the head's scale and rotation have yet to be measured.
        error_message: The error that stopped tracking, if any.
    """

    is_model_due: bool = False
    is_outdated: bool = False
    is_complete: bool = False
    is_head_due: bool = True
    error_message: str = ""

    @property
    def stage(self) -> TrackingStage:
        if self.is_model_due:
            return TrackingStage.ADAPT_MODEL
        if self.is_outdated:
            return TrackingStage.RETRACK_FRAMES
        if not self.is_complete:
            return TrackingStage.TRACK_REMAINING_FRAMES
        return TrackingStage.MEASURE_HEAD if self.is_head_due else TrackingStage.FINISHED


class FrameArrays(NamedTuple):
    """A row for each frame, NaN until it is tracked. The first six arrays are those of `Track`.

    Attributes:
        measures: The fields of `Measures` in pixels, shape [T, field_count].
        chart_coordinates: The position on the lip surface, shape [T, dimension].
    """

    contours: np.ndarray
    confidence: np.ndarray
    inner: np.ndarray
    pull: np.ndarray
    keyframes: np.ndarray
    head: np.ndarray
    measures: np.ndarray
    chart_coordinates: np.ndarray

    @classmethod
    def create_blank(cls, frame_count: int, dimension: int) -> Self:
        return cls(
            contours=np.full((frame_count, POINT_COUNT, 2), np.nan),
            confidence=np.full(frame_count, np.nan),
            inner=np.full((frame_count, POINT_COUNT, 2), np.nan),
            pull=np.full(frame_count, np.nan),
            keyframes=np.zeros(frame_count, bool),
            head=np.full((frame_count, 2), np.nan),
            measures=np.full((frame_count, len(Measures._fields)), np.nan),
            chart_coordinates=np.full((frame_count, dimension), np.nan),
        )


class Clip:
    """The mutable companion of a `ClipState`: its track, and what the views remember about it.

    Each `TrackingStage` has a method that computes on any thread, and one that stores its results.

    Attributes:
        state: The clip's part of the current study. `StudyDocument` updates it through `apply_state`.
        times: The time of each frame in seconds, shape [T].
        arrays: The track. Its first `tracked_count` rows are valid.
        position: The time of the current frame.
        toggled_lanes: The keys of the timeline lanes whose default visibility the user has inverted.
        textgrid_path: The TextGrid that the user opened for this clip since the project was loaded.
        model_errors: For each model file that could not be read, the error message.
    """

    def __init__(self, state: ClipState, times: np.ndarray, model: LipModel) -> None:
        self.state = state
        self.times = times
        self.model = model
        self.chart = Chart(model.surface, CHART_DIMENSION)
        self.status = TrackingStatus()
        self.tracked_count = 0
        self.arrays = FrameArrays.create_blank(len(times), self.chart.dimension)
        self.position = 0.0
        self.toggled_lanes: frozenset[str] = frozenset()
        self.textgrid_path: Path | None = None
        self.model_errors: dict[Path, str] = {}
        # Undo and redo restore these. An entry is freed when its revision leaves the history.
        self._cached_tracks = WeakKeyDictionary[TrackRevision, tuple[FrameArrays, LipModel]]()

    @property
    def source(self) -> VideoSource:
        return self.state.source

    @property
    def annotations(self) -> TrackingAnnotations:
        return self.state.annotations

    @property
    def notes(self) -> ClipNotes:
        return self.state.notes

    @property
    def title(self) -> str:
        return "Demo video" if self.source.path == DEMO_PATH else self.source.path.name

    @property
    def contours(self) -> np.ndarray:
        return self.arrays.contours

    @property
    def current_frame(self) -> int:
        return self.find_frame(self.position)

    @property
    def track(self) -> Track:
        """The tracked frames. Once `is_finished`, later edits do not change the returned arrays."""
        return self._slice_track(slice(self.tracked_count))

    @property
    def is_finished(self) -> bool:
        return self.status.stage is TrackingStage.FINISHED

    @property
    def is_batch_trackable(self) -> bool:
        """Whether `track_video` with its default arguments is all that the clip needs."""
        is_unstarted = not self.tracked_count and self.status.stage is TrackingStage.TRACK_REMAINING_FRAMES
        return is_unstarted and self.annotations.has_default_method and not self.annotations.model_path

    @property
    def detected_count(self) -> int:
        """The number of frames that have a mouth."""
        return int(np.isfinite(self.arrays.chart_coordinates[:, 0]).sum())

    @property
    def review_mask(self) -> np.ndarray:
        """Whether each tracked frame is doubtful or has no mouth, and has not been reviewed."""
        track = self.track
        mask: np.ndarray = track.doubtful | ~track.seen
        mask[list(self.annotations.empty_frames | self.annotations.accepted_frames)] = False
        return mask

    def needs_review(self, frame: int) -> bool:
        """Return `review_mask[frame]` in constant time, or False if `frame` is not tracked."""
        annotations = self.annotations
        is_reviewed = frame in annotations.empty_frames or frame in annotations.accepted_frames
        if is_reviewed or frame >= self.tracked_count:
            return False
        row = self._slice_track(slice(frame, frame + 1))
        return bool(row.doubtful[0] or not row.seen[0])

    def find_frame(self, time: float) -> int:
        """Return the index of the frame that is displayed at `time`, in seconds."""
        return max(0, int(np.searchsorted(self.times, time + TIME_TOLERANCE_SECONDS)) - 1)

    def get_contour(self, frame: int) -> np.ndarray | None:
        """Return the outer contour [40, 2] of `frame`, or None if it has no mouth."""
        return self.contours[frame] if np.isfinite(self.contours[frame, 0, 0]) else None

    def find_nearest_contour(self, frame: int) -> np.ndarray | None:
        """Return a copy of the contour [40, 2] that is nearest in time to `frame`, if there is any."""
        detected = np.flatnonzero(self.track.seen)
        return self.contours[detected[np.abs(detected - frame).argmin()]].copy() if len(detected) else None

    def describe_frame(self, frame: int) -> str:
        """Return the most important remark about the tracked `frame`, or an empty string."""
        row = self._slice_track(slice(frame, frame + 1))
        remarks = {
            "Keyframe": row.keyframes[0],
            "Tracking starts here": frame in self.annotations.start_corners,
            "Accepted": frame in self.annotations.accepted_frames,
            "Pulled far by the surface": row.pulled[0],
            "Doubtful": row.doubtful[0],
        }
        return next((text for text, applies in remarks.items() if applies), "")

    def apply_state(self, state: ClipState) -> None:
        """Adopt `state`. With another revision, the track is restored from the cache or is invalidated."""
        previous_revision = self.state.revision
        self.state = state
        if state.revision is previous_revision:
            return
        if self.is_finished and self.tracked_count <= MAX_CACHED_FRAMES:
            self._cached_tracks[previous_revision] = (self.arrays, self.model)
        if cached := self._cached_tracks.pop(state.revision, None):
            self.arrays, self.model = cached
            self.status = TrackingStatus(is_complete=True, is_head_due=False)
            return
        self.status = replace(self.status, is_model_due=True, is_outdated=True, is_head_due=True)
        # A running export and the cache keep the previous arrays.
        self.arrays = FrameArrays(*(array.copy() for array in self.arrays))
        self.arrays.keyframes[:] = False
        self._write_annotated_rows({*self.annotations.keyframes, *self.annotations.empty_frames})

    def set_error(self, message: str) -> None:
        """Record the error that stopped tracking. An empty `message` clears it."""
        self.status = replace(self.status, error_message=message)

    def set_times(self, times: np.ndarray) -> None:
        """Adopt the `times` [T] of a copy of the video, whose container may round them differently."""
        self.position = float(times[self.current_frame])
        self.times = times
        self._reserve_rows(len(times))

    def adapt_model(self, progress: Progress) -> LipModel:
        """Return the selected model, adapted to the keyframes. Its name includes a non-default method."""
        annotations = self.annotations
        try:
            model = annotations.load_model()
        except OSError as error:
            raise InputError(
                f"The model {annotations.model_path} cannot be read. Locate it, or choose another."
            ) from error
        model = self._create_pipeline().adapt_to_keyframes(model, self.times, scale_progress(progress, 0, 0))
        if annotations.has_default_method:
            return model
        return replace(model, name=f"{model.name}, method {annotations.method}")

    def set_model(self, model: LipModel) -> None:
        """Store the result of `adapt_model`. Frames that a model of another name tracked become outdated."""
        is_outdated = self.status.is_outdated or model.name != self.model.name
        self.status = replace(self.status, is_outdated=is_outdated, is_model_due=False)
        self.model = model

    def retrack_frames(self, progress: Progress) -> Iterator[tuple[int, Sighting]]:
        """Yield a new result for each tracked frame, with its index, beginning near the current frame."""
        times = self.times[: self.tracked_count]
        return self._create_pipeline().track_frames(self.model, times, progress, self.current_frame)

    def replace_frames(self, results: Sequence[tuple[int, Sighting]]) -> None:
        """Store a batch from `retrack_frames`."""
        frames = [frame for frame, _ in results]
        self._write_sightings(frames, [sighting for _, sighting in results])
        self._write_annotated_rows(frames)

    def mark_up_to_date(self) -> None:
        """Record that `retrack_frames` has ended."""
        self.status = replace(self.status, is_outdated=False)

    def track_remaining_frames(self, progress: Progress) -> Iterator[tuple[float, Sighting]]:
        """Yield the time and result of each frame from `tracked_count` on."""
        contour = self.find_nearest_contour(self.tracked_count) if self.annotations.anchor_frames else None
        corners = None if contour is None else contour[::RIGHT_CORNER]
        pipeline = self._create_pipeline()
        return pipeline.track_remaining_frames(self.model, self.tracked_count, corners, progress)

    def append_frames(self, results: Sequence[tuple[float, Sighting]]) -> None:
        """Store a batch from `track_remaining_frames`."""
        times, sightings = zip(*results, strict=True)
        self.append_track(_stack_sightings(np.array(times), sightings))

    def append_track(self, track: Track) -> None:
        """Append the frames of `track` to those already tracked."""
        # Decoded times replace the container's, so that no contour is shown on a neighbouring frame.
        later_times = self.times[self.find_frame(track.times[-1]) + 1 :]
        self.times = np.concatenate([self.times[: self.tracked_count], track.times, later_times])
        self._reserve_rows(len(self.times))
        frames = slice(self.tracked_count, self.tracked_count + len(track.times))
        self._write_rows(frames, track)
        self.arrays.head[frames] = track.head
        self.tracked_count = frames.stop

    def mark_complete(self) -> None:
        """Record that the last frame is tracked, and drop listed frames that the decoder never produced."""
        self.times = self.times[: self.tracked_count]
        self.status = replace(self.status, is_complete=True)

    def measure_head(self, progress: Progress) -> np.ndarray:
        """Return `Track.head` [T, 2] for the tracked frames."""
        return self._create_pipeline().measure_head(self.track.contours, progress)

    def set_head(self, head: np.ndarray) -> None:
        """Store the result of `measure_head`."""
        self.arrays.head[: len(head)] = head
        self.status = replace(self.status, is_head_due=False)

    def set_finished_track(self, track: Track) -> None:
        """Store the result of `track_video` in a clip that `is_batch_trackable`."""
        self.append_track(track)
        self.mark_complete()
        self.set_head(track.head)

    def _create_pipeline(self) -> TrackingPipeline:
        state = self.state
        return TrackingPipeline(
            open_video=state.source.open_video,
            method=get_tracking_method(state.annotations.method),
            keyframes=state.annotations.keyframes,
            start_corners=state.annotations.start_corners,
        )

    def _slice_track(self, frames: slice) -> Track:
        arrays = self.arrays
        return Track(
            times=self.times[frames],
            contours=arrays.contours[frames],
            confidence=arrays.confidence[frames],
            pixel_aspect=self.source.pixel_aspect,
            inner=arrays.inner[frames],
            pull=arrays.pull[frames],
            keyframes=arrays.keyframes[frames],
            head=arrays.head[frames],
        )

    def _write_annotated_rows(self, frames: Collection[int]) -> None:
        """Overwrite those of `frames` that are keyframes or are marked as having no mouth."""
        annotations = self.annotations
        for frame in annotations.keyframes.keys() & frames:
            inner = annotations.inner_contours.get(frame, self.arrays.inner[frame])
            keyframe = Sighting(annotations.keyframes[frame], confidence=1.0, inner=inner, keyframe=True)
            self._write_sightings([frame], [keyframe])
        if empty_frames := list(annotations.empty_frames.intersection(frames)):
            self._write_sightings(empty_frames, [Sighting(NO_CONTOUR, confidence=0.0)] * len(empty_frames))

    def _write_sightings(self, frames: list[int], sightings: Sequence[Sighting]) -> None:
        self._write_rows(frames, _stack_sightings(self.times[frames], sightings))

    def _write_rows(self, frames: slice | list[int], track: Track) -> None:
        """Copy `track` to `frames`, except for `head`, which is measured in a pass of its own."""
        arrays = self.arrays
        aspect = self.source.pixel_aspect
        arrays.contours[frames] = track.contours
        arrays.confidence[frames] = track.confidence
        arrays.inner[frames] = track.inner
        arrays.pull[frames] = track.pull
        arrays.keyframes[frames] = track.keyframes
        contours = arrays.contours[frames]
        arrays.measures[frames] = np.column_stack(measure(contours, aspect))
        shapes, _ = normalize_contours(contours, aspect)
        arrays.chart_coordinates[frames] = self.chart.compute_coordinates(shapes)

    def _reserve_rows(self, frame_count: int) -> None:
        if (missing_count := frame_count - len(self.contours)) > 0:
            blank = FrameArrays.create_blank(missing_count, self.chart.dimension)
            self.arrays = FrameArrays(*map(np.concatenate, zip(self.arrays, blank, strict=True)))


def find_runs(mask: np.ndarray) -> list[slice]:
    """Return the maximal ranges in which `mask` [N] is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _stack_sightings(times: np.ndarray, sightings: Sequence[Sighting]) -> Track:
    return Track(
        times=times,
        contours=np.array([sighting.contour for sighting in sightings]),
        confidence=np.array([sighting.confidence for sighting in sightings]),
        inner=np.array([sighting.inner for sighting in sightings]),
        pull=np.array([sighting.pull for sighting in sightings]),
        keyframes=np.array([sighting.keyframe for sighting in sightings]),
    )
