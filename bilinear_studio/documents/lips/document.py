"""The document of the Lips pane: a study of clips, its history, and the tracking that follows it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import override

from bilinear_studio.core.errors import format_count
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Document, Snapshot, Task, TaskRunner
from bilinear_studio.documents.events import Event
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.clip_state import ClipState, TrackingAnnotations, VideoSource
from bilinear_studio.documents.lips.loading import ReplacementVideo, describe_clips, is_demo_clip
from bilinear_studio.documents.lips.scheduler import PendingExport, TrackingScheduler
from bilinear_studio.documents.lips.storage import load_study, serialize_study
from bilinear_studio.documents.lips.study import EditFocus, Study
from bilinear_studio.io.paths import resolve_moved_path
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.lips.intervals import Tier
from bilinear_studio.lips.model import LipModel


class StudyDocument(Document[Study, None]):
    """A lip study. It has no single result: tracks are large and resumable, so each `Clip` holds its own.

    The edits of one clip are in `corrections`, and those of known lengths and talkers in `calibration`.

    Attributes:
        current_clip: The clip on show, once the document `is_open`. Selecting a clip is not an undo step.
        video_error: Why the current clip's video cannot be opened. Empty if it can.
        scheduler: Keeps the tracks up to date.
        video_changed: Emitted when another clip becomes current, or the current clip is relinked.
        seek_requested: Emitted with the index of the current clip's frame to show.
        failed: Emitted with an error message for the user.
        notice_posted: Emitted with any other message for the user.
    """

    def __init__(self, runner: TaskRunner, batch_runner: TaskRunner) -> None:
        super().__init__(runner)
        self.video_changed = Event[()]()
        self.seek_requested = Event[int]()
        self.failed = Event[str]()
        self.notice_posted = Event[str]()
        self.state = Study()
        self.current_clip: Clip | None = None
        self.video_error = ""
        self.scheduler = TrackingScheduler(runner, batch_runner)
        self.scheduler.failed.connect(self.failed.emit)
        self.scheduler.checkpoint_reached.connect(self.edited.emit)
        self._applied_study = self.state
        self._other_study_clip: Clip | None = None  # The clip to show if opening a study is undone or redone.

    @property
    def clips(self) -> tuple[Clip, ...]:
        return self.state.clips

    @property
    @override
    def is_current(self) -> bool:
        return all(clip.is_finished for clip in self.clips)

    @property
    @override
    def is_stale(self) -> bool:
        return not self.is_current and not self.scheduler.is_busy

    @property
    def can_resume_tracking(self) -> bool:
        """Whether a clip is unfinished. One that failed counts only if it is the current clip."""
        return any(
            not clip.is_finished and (clip is self.current_clip or not clip.status.error_message)
            for clip in self.clips
        )

    @override
    def create_task(self, state: Study) -> Task[None]:
        """Return an empty task, since `update_result` delegates all work to the scheduler."""
        return lambda _progress: None

    @override
    def get_source(self, state: Study) -> object:
        return state.identity

    @override
    def list_user_work(self, state: Study) -> list[str]:
        clip_states = state.clip_states.values()
        annotations = [each.annotations for each in clip_states]
        presence = {
            "clips": not all(map(is_demo_clip, state.clips)),
            "corrections": any(each.keyframes or each.empty_frames for each in annotations),
            "spot checks": any(each.checked_contours for each in annotations),
            "mouth marks": any(each.start_corners for each in annotations),
            "reviews": any(each.accepted_frames for each in annotations),
            "talker names": any(each.talker for each in clip_states),
            "known lengths": any(each.notes.calibration for each in clip_states),
        }
        return [name for name, is_present in presence.items() if is_present]

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState:
        assert self.current_clip
        return serialize_study(self.state, self.current_clip, base_directory)

    @override
    def load_snapshot(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> Snapshot[Study, None]:
        return Snapshot(load_study(serialized, base_directory, progress))

    @override
    def update_result(self) -> None:
        """Apply `state` to the clips, show the location of the edit, and track what it invalidated."""
        previous = self._applied_study
        study = self._applied_study = self.state
        relinked_clips = [clip for clip, state in study.clip_states.items() if state.source != clip.source]
        revised_clips = [
            clip for clip, state in study.clip_states.items() if state.revision is not clip.state.revision
        ]
        for clip, state in study.clip_states.items():
            clip.apply_state(state)
        focused_clip, frame = self._find_focus(previous, study)
        if previous.identity is not study.identity:
            self._other_study_clip = self.current_clip
        has_new_video = focused_clip is not self.current_clip or focused_clip in relinked_clips
        if has_new_video:
            self._set_current_clip(focused_clip)
        if frame is not None:
            self.seek_requested.emit(frame)
        # Other edits must not resume tracking that the user has stopped.
        if has_new_video or relinked_clips or revised_clips or study.clips != previous.clips:
            self._schedule_tracking(relinked_clips + revised_clips)
        for clip in revised_clips:
            self.scheduler.track_changed.emit(clip)

    def list_other_clips(self, direction: int = 1) -> list[Clip]:
        """Return every clip but the current one, cyclically from it in `direction`, 1 or -1."""
        return self.state.list_other_clips(self.current_clip, direction)

    def select_clip(self, clip: Clip) -> None:
        if clip is not self.current_clip and clip in self.state.clip_states:
            self._set_current_clip(clip)
            self._schedule_tracking()
            self.state_changed.emit()

    def set_video_error(self, message: str) -> None:
        """Record why the current clip's video cannot be opened."""
        self.video_error = message
        self.state_changed.emit()

    def require_video(self) -> Clip | None:
        """Return the current clip if its video is available. If it is missing, emit `failed`."""
        if self.video_error:
            self.failed.emit("This needs the video. Choose Locate to say where it is now.")
            return None
        return self.current_clip

    def commit_clip_states(
        self, title: str, changes: Mapping[Clip, ClipState], frame: int | None = None
    ) -> None:
        """Apply `changes` as an undo step called `title`.

        If they include the current clip, undo and redo return to that clip, and to `frame` if it is given.
        """
        clip = self.current_clip if self.current_clip in changes else None
        self._commit_study(title, self.state.replace_clip_states(changes), clip, clip, frame)

    def retrack_with(self, title: str, annotations: TrackingAnnotations) -> None:
        """Give the current clip `annotations` as an undo step called `title`, and track it again."""
        if clip := self.require_video():
            revised = clip.state.revise_annotations(annotations)
            self.commit_clip_states(title, {clip: revised}, clip.current_frame)

    def toggle_tracking(self) -> None:
        """Stop tracking, or else resume it, or else track the current clip again."""
        if self.scheduler.is_busy:
            self.scheduler.stop_tracking()
        elif clip := self.require_video():
            if self.can_resume_tracking:
                self.scheduler.resume_tracking()
            else:
                self.retrack_with("tracking again", clip.annotations)

    def export_when_tracked(self, path: Path, clips: Sequence[Clip], start: Callable[[], object]) -> None:
        """Call `start`, which writes `path`, as soon as all of `clips` are tracked."""
        if all(clip.is_finished for clip in clips):
            start()
        else:
            self.notice_posted.emit(f"{path.name} will be written when tracking ends.")
            self.scheduler.defer_export(PendingExport(path, clips, start))

    def add_clips(self, clips: Sequence[Clip]) -> None:
        """Append `clips` as an undo step, and show the first."""
        clip_states = {**self.state.clip_states, **{clip: clip.state for clip in clips}}
        study = replace(self.state, clip_states=clip_states)
        self._commit_study(f"adding {describe_clips(clips)}", study, self.current_clip, clips[0])

    def remove_clips(self, clips: Sequence[Clip]) -> None:
        """Remove `clips` as an undo step, unless none would remain."""
        retained = {clip: state for clip, state in self.state.clip_states.items() if clip not in clips}
        if not retained:
            self.notice_posted.emit("One clip must stay. To start afresh, open the demo video.")
            return
        study = replace(self.state, clip_states=retained)
        # An inferred talker depends on the other clips' paths, so one that would change is made explicit.
        talkers = self.state.talkers
        pinned = {
            clip: replace(clip.state, talker=talkers[clip])
            for clip, talker in study.talkers.items()
            if talker != talkers[clip]
        }
        next_clip = next(clip for clip in (self.current_clip, *self.list_other_clips()) if clip in retained)
        count = format_count(len(clips), "clip")
        self._commit_study(
            f"removing {count}", study.replace_clip_states(pinned), self.current_clip, next_clip
        )
        self.notice_posted.emit(f"Removed {count}. Undo brings the work back.")

    def assign_textgrids(self, paths: Sequence[Path]) -> dict[Clip, Path]:
        """Match each TextGrid with the clip of its name. A single unmatched one goes to the current clip."""
        clips = [self.current_clip, *self.list_other_clips()] if self.current_clip else []
        assignments = {}
        for path in paths:
            candidates = [clip for clip in clips if clip.source.path.stem == path.stem]
            candidates.sort(key=lambda clip: clip.source.path.parent.name != path.parent.name)
            if len(paths) == 1:
                candidates += clips[:1]
            if candidates:
                assignments[candidates[0]] = path
            else:
                self.failed.emit(f"Open the video of {path.name} first, or drop the two together.")
        return assignments

    def set_tiers(self, tiers: Mapping[Clip, tuple[Tier, ...]], paths: Mapping[Clip, Path]) -> None:
        """Give clips the `tiers` that were read from `paths`, as an undo step."""
        if any(clip.notes.tiers != tiers[clip] for clip in tiers):
            changes = {clip: clip.state.replace_tiers(tiers[clip]) for clip in tiers}
            self.commit_clip_states("opening a TextGrid", changes)
        for clip, clip_tiers in tiers.items():
            clip.textgrid_path = paths[clip]
            end = max((interval.end for tier in clip_tiers for interval in tier.intervals), default=0)
            if end > clip.times[-1] + 1:
                self.notice_posted.emit(f"{paths[clip].name} runs to {end:.1f} s, past its video’s end.")

    def set_default_tiers(self, clip: Clip, tiers: tuple[Tier, ...]) -> None:
        """Give `clip` the `tiers` of the TextGrid beside its video, unless it has some. It is not an edit."""
        self._amend_clip(
            clip, lambda state: state.replace_tiers(tiers) if state.notes.tiers is None else state
        )

    def toggle_lane(self, key: str) -> None:
        """Show or hide the timeline lane `key` in every clip, so that all have the same layout."""
        if self.current_clip:
            toggled_lanes = self.current_clip.toggled_lanes ^ {key}
            for clip in self.clips:
                clip.toggled_lanes = toggled_lanes
            self.state_changed.emit()

    def relink_clips(self, sources: Mapping[Clip, VideoSource]) -> None:
        """Read clips from `sources`, which must hold the same recordings. Undo does not revert this."""

        def relink_study(study: Study) -> Study:
            states = study.clip_states
            return study.replace_clip_states(
                {clip: replace(states[clip], source=sources[clip]) for clip in sources.keys() & states.keys()}
            )

        if not sources:
            return
        unchanged_clips = [clip for clip, source in sources.items() if source == clip.source]
        self.amend_history(relink_study)
        if unchanged_clips:  # Their files are back at the stored paths.
            self.reopen_videos(unchanged_clips)
        self.edited.emit()

    def reopen_videos(self, clips: Sequence[Clip]) -> None:
        """Clear the errors of `clips`, and try their files again."""
        if self.current_clip in clips:
            self._set_current_clip(self.current_clip)
        self._schedule_tracking(clips)
        self.state_changed.emit()

    def use_replacement_video(self, clip: Clip, replacement: ReplacementVideo) -> None:
        """Relink `clip` to the result of `check_replacement`."""
        if replacement.source.fingerprint != clip.source.fingerprint:
            clip.set_times(replacement.times)
        self.relink_clips({clip: replacement.source})

    def relink_moved_clips(self, moves: Mapping[Path, Path]) -> None:
        """Relink the other missing clips that moved as in `moves`. Each is verified when it is opened."""
        sources = {}
        for clip in self.list_other_clips():
            if not clip.source.path.exists():
                candidates = (resolve_moved_path(clip.source.path, old, new) for old, new in moves.items())
                if path := next(filter(None, candidates), None):
                    sources[clip] = replace(clip.source, path=path)
        self.relink_clips(sources)

    def relink_model(self, clip: Clip, path: Path, model: LipModel) -> None:
        """Use `model`, read from `path`, for `clip`. Only other weights than before invalidate the track."""
        checksum = model.name.rpartition("(")[2]
        if checksum not in clip.model.name:
            self.choose_model(path)
            return
        old_path = clip.annotations.model_path

        def relink_state(state: ClipState) -> ClipState:
            if state.annotations.model_path != old_path:
                return state
            return replace(state, annotations=replace(state.annotations, model_path=path))

        clip.model = replace(model, name=clip.model.name)
        clip.model_errors.pop(path, None)
        self._amend_clip(clip, relink_state)
        self._schedule_tracking([clip])
        self.edited.emit()

    def choose_model(self, path: Path | None) -> None:
        """Track every clip of the current talker with the model `path`, or the shipped one for None."""
        if not (current_clip := self.require_video()):
            return
        talkers = self.state.talkers
        model_path = path.absolute() if path else None
        changes = {
            clip: clip.state.revise_annotations(replace(clip.annotations, model_path=model_path))
            for clip, talker in talkers.items()
            if talker == talkers[current_clip]
        }
        self.commit_clip_states("choosing a model", changes, current_clip.current_frame)

    def _commit_study(
        self,
        title: str,
        study: Study,
        undo_clip: Clip | None,
        redo_clip: Clip | None,
        frame: int | None = None,
    ) -> None:
        focus = EditFocus(self.state.focus.edit_count + 1, undo_clip, redo_clip, frame)
        self.commit_state(title, replace(study, focus=focus))

    def _amend_clip(self, clip: Clip, amend: Callable[[ClipState], ClipState]) -> None:
        def amend_study(study: Study) -> Study:
            state = study.clip_states.get(clip)
            return study.replace_clip_states({clip: amend(state)}) if state else study

        self.amend_history(amend_study)

    def _find_focus(self, previous: Study, study: Study) -> tuple[Clip | None, int | None]:
        """Return the clip to show after the step from `previous` to `study`, and its frame or None."""
        frame = None
        if previous.identity is not study.identity:
            is_return = self._other_study_clip in study.clip_states
            clip = self._other_study_clip if is_return else study.focus.redo_clip
        elif study.focus.edit_count > previous.focus.edit_count:
            clip = study.focus.redo_clip
            frame = study.focus.frame
        elif study.focus.edit_count < previous.focus.edit_count:
            clip = previous.focus.undo_clip
            frame = previous.focus.frame
        else:
            clip = None
        if clip in study.clip_states:
            return clip, frame
        fallbacks = (self.current_clip, *study.clips)
        return next((each for each in fallbacks if each in study.clip_states), None), None

    def _set_current_clip(self, clip: Clip | None) -> None:
        self.current_clip = clip
        self.video_error = ""
        self.video_changed.emit()

    def _schedule_tracking(self, invalidated_clips: Sequence[Clip] = ()) -> None:
        if self.current_clip:
            self.scheduler.set_clips([self.current_clip, *self.list_other_clips()], invalidated_clips)
