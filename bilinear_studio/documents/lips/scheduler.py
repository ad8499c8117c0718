"""Scheduling the background work that brings every clip's track up to date."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bilinear_studio.core.errors import InputError, format_error
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Task, TaskRunner
from bilinear_studio.documents.events import Event
from bilinear_studio.documents.lips.clip import Clip, TrackingStage
from bilinear_studio.lips.contours import Sighting, Track
from bilinear_studio.workflows.lips.batch import track_videos

CHECKPOINT_FRAME_COUNT = 3000  # Tracking this many frames takes long enough to count as unsaved work.


class PendingExport(NamedTuple):
    """An export to `path` that `start` begins once all of `clips` are tracked."""

    path: Path
    clips: Sequence[Clip]
    start: Callable[[], object]


class TrackingScheduler:
    """Tracks one clip at a time in stages, current clip first, and unstarted clips in a parallel batch.

    Cancelling loses nothing, since each clip records which stages are due. A clip that cannot be tracked
    gets an error message, and does not stop the others.

    Attributes:
        track_changed: Emitted with a clip whose track or status changed.
        clip_finished: Emitted with a clip whose last stage ended, unless an export is pending.
        activity_changed: Emitted when a task starts or stops.
        checkpoint_reached: Emitted when enough has been tracked to be worth saving.
        failed: Emitted with an error message for the user.
    """

    def __init__(self, stage_runner: TaskRunner, batch_runner: TaskRunner) -> None:
        self.track_changed = Event[Clip]()
        self.clip_finished = Event[Clip]()
        self.activity_changed = Event[()]()
        self.checkpoint_reached = Event[()]()
        self.failed = Event[str]()
        self.pending_exports: list[PendingExport] = []
        self._stage_runner = stage_runner
        self._batch_runner = batch_runner
        self._clips: Sequence[Clip] = ()
        self._active_clip: Clip | None = None
        self._is_batch_running = False
        self._batch_clips: set[Clip] = set()

    @property
    def is_busy(self) -> bool:
        return self._active_clip is not None or self._is_batch_running

    def is_tracking_clip(self, clip: Clip) -> bool:
        return clip is self._active_clip or (self._is_batch_running and clip in self._batch_clips)

    def set_clips(self, clips: Sequence[Clip], invalidated_clips: Iterable[Clip] = ()) -> None:
        """Track `clips`, the current one first. Work in progress on `invalidated_clips` is abandoned."""
        self._clips = clips
        for clip in invalidated_clips:
            clip.set_error("")
            if clip is self._active_clip:
                self._cancel_stage()
        self._schedule_tasks()

    def resume_tracking(self) -> None:
        """Continue after a stop, and retry the clips that failed."""
        for clip in self._clips:
            clip.set_error("")
        self._schedule_tasks()

    def stop_tracking(self) -> None:
        self._cancel_stage()
        self._cancel_batch()
        self._report_activity()

    def defer_export(self, export: PendingExport) -> None:
        """Resume tracking, and start `export` when its clips are finished. Emit `failed` if they are not."""
        self.pending_exports.append(export)
        self.resume_tracking()

    def _schedule_tasks(self) -> None:
        due_clips = [clip for clip in self._clips if not (clip.is_finished or clip.status.error_message)]
        batch_clips = dict.fromkeys(filter(self._belongs_in_batch, due_clips))
        staged_clip = next((clip for clip in due_clips if clip not in batch_clips), None)
        if staged_clip is None:
            self._cancel_stage()
        elif staged_clip is not self._active_clip:
            self._start_next_stage(staged_clip)
        if not batch_clips:
            self._cancel_batch()
        elif not self._is_batch_running or self._batch_clips.isdisjoint(batch_clips):
            self._start_batch(list(batch_clips))
        self._report_activity()

    def _belongs_in_batch(self, clip: Clip) -> bool:
        """The current clip is excluded, since only a stage streams its frames."""
        return clip.is_batch_trackable and clip is not self._clips[0]

    def _start_next_stage(self, clip: Clip) -> None:
        match clip.status.stage:
            case TrackingStage.ADAPT_MODEL:
                self._start_single_result_stage(clip, "Adapting", clip.adapt_model, clip.set_model)
            case TrackingStage.RETRACK_FRAMES:
                self._start_stage(
                    clip, "Tracking again", clip.retrack_frames, clip.replace_frames, clip.mark_up_to_date
                )
            case TrackingStage.TRACK_REMAINING_FRAMES:
                store_batch = partial(self._append_frames, clip)
                self._start_stage(
                    clip, "Tracking", clip.track_remaining_frames, store_batch, clip.mark_complete
                )
            case TrackingStage.MEASURE_HEAD:
                store_head = partial(self._store_head, clip)
                self._start_single_result_stage(clip, "Following the head", clip.measure_head, store_head)

    def _start_single_result_stage[Value](
        self, clip: Clip, title: str, task: Task[Value], store_result: Callable[[Value], object]
    ) -> None:
        results: list[Value] = []
        self._start_stage(
            clip, title, lambda progress: [task(progress)], results.extend, lambda: store_result(results[0])
        )

    def _start_stage[Value](
        self,
        clip: Clip,
        title: str,
        task: Task[Iterable[Value]],
        store_batch: Callable[[list[Value]], object],
        finish_stage: Callable[[], object],
    ) -> None:
        error_message = ""

        def run_task(progress: Progress) -> Iterator[Value]:
            nonlocal error_message
            try:
                yield from task(progress)
            except (InputError, OSError, MemoryError) as error:
                error_message = format_error(error)

        def on_batch(batch: list[Value]) -> None:
            store_batch(batch)
            self.track_changed.emit(clip)

        def on_done() -> None:
            self._active_clip = None
            if error_message:
                clip.set_error(error_message)
            else:
                finish_stage()
            self.track_changed.emit(clip)
            if error_message and clip.source.is_available:  # The relink bar reports a missing video.
                self.failed.emit(error_message)
            if clip.is_finished and not self.pending_exports:
                self.clip_finished.emit(clip)
            self._schedule_tasks()

        self._active_clip = clip
        self._stage_runner.start_stream(run_task, on_batch, on_done, title, self._on_stage_stopped)

    def _append_frames(self, clip: Clip, results: list[tuple[float, Sighting]]) -> None:
        previous_count = clip.tracked_count
        clip.append_frames(results)
        if clip.tracked_count // CHECKPOINT_FRAME_COUNT > previous_count // CHECKPOINT_FRAME_COUNT:
            self.checkpoint_reached.emit()

    def _store_head(self, clip: Clip, head: np.ndarray) -> None:
        clip.set_head(head)
        if clip.tracked_count > CHECKPOINT_FRAME_COUNT:
            self.checkpoint_reached.emit()

    def _cancel_stage(self) -> None:
        self._active_clip = None  # First, so that `_on_stage_stopped` ignores this cancellation.
        self._stage_runner.cancel()

    def _on_stage_stopped(self) -> None:
        if self._active_clip:
            self._active_clip = None
            self._report_activity()

    def _start_batch(self, clips: list[Clip]) -> None:
        self._batch_clips = set(clips)
        self._is_batch_running = True
        self._batch_runner.start_stream(
            partial(_track_clips, clips),
            on_batch=self._on_tracks_ready,
            on_done=self._on_batch_done,
            title="Tracking clips",
            on_stop=self._on_batch_stopped,
        )

    def _on_tracks_ready(self, results: list[tuple[Clip, Track | str]]) -> None:
        for clip, result in results:
            self._batch_clips.discard(clip)
            if not self._belongs_in_batch(clip):
                continue
            if isinstance(result, str):
                clip.set_error(result)
            else:
                clip.set_finished_track(result)
            self.track_changed.emit(clip)
        if any(clip.is_finished for clip, _ in results):
            self.checkpoint_reached.emit()
        self._resolve_exports()

    def _on_batch_done(self) -> None:
        self._is_batch_running = False
        self._schedule_tasks()

    def _cancel_batch(self) -> None:
        self._is_batch_running = False  # First, so that `_on_batch_stopped` ignores this cancellation.
        self._batch_runner.cancel()

    def _on_batch_stopped(self) -> None:
        if self._is_batch_running:
            self._is_batch_running = False
            self._report_activity()

    def _report_activity(self) -> None:
        self.activity_changed.emit()
        self._resolve_exports()

    def _resolve_exports(self) -> None:
        exports = self.pending_exports
        self.pending_exports = []
        for export in exports:
            errors = [clip.status.error_message for clip in export.clips if clip.status.error_message]
            if all(clip.is_finished for clip in export.clips):
                export.start()
            elif errors:
                self.failed.emit(f"{export.path.name} was not written. {errors[0]}")
            elif self.is_busy:
                self.pending_exports.append(export)
            else:
                self.failed.emit(f"{export.path.name} was not written, because tracking did not end.")


def _track_clips(clips: Sequence[Clip], progress: Progress) -> Iterator[tuple[Clip, Track | str]]:
    """Yield each of `clips` with its track or an error message."""
    clips_by_path = {clip.source.path: clip for clip in clips if clip.source.is_available}
    for clip in clips:
        if clips_by_path.get(clip.source.path) is not clip:
            yield clip, f"{clip.source.path} has gone or changed."
    for path, result in track_videos(list(clips_by_path), progress):
        yield clips_by_path[path], result
