"""Edits of the current clip's annotations: corrections, the choice of mouth, review and spot checks."""

from dataclasses import replace

import numpy as np

from bilinear_studio.documents.lips.clip import Clip, find_runs
from bilinear_studio.documents.lips.clip_state import TrackingAnnotations, omit_frames
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.lips.measures import spot_check, spot_check_frames
from bilinear_studio.workflows.lips.mouth_selection import MarkedMouth, is_another_mouth


def set_keyframe(
    document: StudyDocument, frame: int, outer: np.ndarray, inner: np.ndarray | None = None
) -> None:
    """Make `frame` a keyframe with the contours `outer` and, if it is given, `inner`, each [40, 2]."""
    if clip := document.current_clip:
        annotations = replace(clip.annotations, keyframes={**clip.annotations.keyframes, frame: outer})
        if inner is not None:
            annotations = replace(annotations, inner_contours={**annotations.inner_contours, frame: inner})
        document.retrack_with(f"correcting frame {frame:,}", annotations)


def correct_contour(document: StudyDocument, frame: int, outer: np.ndarray, inner: np.ndarray | None) -> None:
    """As `set_keyframe`, unless a spot check is waiting for `frame`: `outer` is then its reference."""
    clip = document.current_clip
    if clip and clip.annotations.is_checking_frame(frame):
        contours = {**clip.annotations.checked_contours, frame: outer}
        annotations = replace(clip.annotations, checked_contours=contours)
        _commit_review(document, clip, f"checking frame {frame:,}", annotations)
    else:
        set_keyframe(document, frame, outer, inner)


def remove_mark(document: StudyDocument, frame: int) -> None:
    """Remove the no-mouth mark of `frame`, or else its keyframe and start corners."""
    if not (clip := document.current_clip):
        return
    previous = clip.annotations
    if frame in previous.empty_frames:
        annotations = replace(previous, empty_frames=previous.empty_frames - {frame})
    else:
        annotations = previous.clear_frame(frame)
    title = f"removing keyframe {frame:,}"
    if previous.start_corners and not annotations.start_corners:  # The tracker returns to the largest face.
        _change_face(document, title, annotations)
    else:
        document.retrack_with(title, annotations)


def mark_empty_frames(document: StudyDocument, first_frame: int, last_frame: int) -> None:
    """Mark the frames from `first_frame` to `last_frame`, inclusive, as having no mouth."""
    if not (clip := document.current_clip):
        return
    if last_frame >= clip.tracked_count:
        document.notice_posted.emit("Tracking has not reached this frame.")
        return
    annotations = clip.annotations.mark_empty(range(first_frame, last_frame + 1))
    if annotations.empty_frames != clip.annotations.empty_frames:
        document.retrack_with("marking no mouth", annotations)


def extend_empty_frames(document: StudyDocument, frame: int) -> None:
    """Mark every frame from the previous no-mouth mark to `frame` as having no mouth."""
    if not (clip := document.current_clip):
        return
    if earlier_frames := [each for each in clip.annotations.empty_frames if each < frame]:
        mark_empty_frames(document, max(earlier_frames), frame)
    else:
        document.notice_posted.emit("Mark the stretch’s first frame as no mouth, then come back here.")


def choose_method(document: StudyDocument, name: str) -> None:
    """Track the current clip with the method `name` of `LIP_METHODS`."""
    if (clip := document.current_clip) and name != clip.annotations.method:
        document.retrack_with("choosing a method", replace(clip.annotations, method=name))


def choose_face(document: StudyDocument, frame: int, corners: np.ndarray, is_tracked_face: bool) -> None:
    """Track the mouth with `corners` [2, 2] in `frame`. For another face, the annotations are reset."""
    if not (clip := document.current_clip):
        return
    previous = clip.annotations
    title = "choosing a face"
    if is_tracked_face:
        start_corners = {**previous.start_corners, frame: corners}
        document.retrack_with(title, replace(previous, start_corners=start_corners))
    else:
        annotations = TrackingAnnotations(
            start_corners={frame: corners}, method=previous.method, model_path=previous.model_path
        )
        _change_face(document, title, annotations)


def mark_mouth(document: StudyDocument, frame: int, mouth: MarkedMouth) -> None:
    """Start tracking from `mouth` in `frame`. If no lips were found there, it becomes a neutral keyframe."""
    if not (clip := document.current_clip):
        return
    annotations = clip.annotations.clear_frame(frame)
    if mouth.fallback_contour is None:
        annotations = replace(annotations, start_corners={**annotations.start_corners, frame: mouth.corners})
    else:
        annotations = replace(annotations, keyframes={**annotations.keyframes, frame: mouth.fallback_contour})
        document.notice_posted.emit("No lips were recognised there. Drag this plain outline on to them.")
    title = "marking the corners"
    tracked_contour = clip.find_nearest_contour(frame)
    if tracked_contour is not None and is_another_mouth(mouth.corners, tracked_contour):
        _change_face(document, title, annotations)
    else:
        document.retrack_with(title, annotations)


def _change_face(document: StudyDocument, title: str, annotations: TrackingAnnotations) -> None:
    """Track another face, and remove the clip's calibration in the same undo step."""
    if not (clip := document.require_video()):
        return
    removed_names = []
    if clip.annotations.keyframes.keys() - annotations.keyframes.keys():
        removed_names.append("keyframes")
    if clip.notes.calibration:
        removed_names.append("known length")
    state = clip.state.revise_annotations(annotations).replace_calibration(None)
    document.commit_clip_states(title, {clip: state}, clip.current_frame)
    if removed_names:
        names = " and ".join(removed_names)
        document.notice_posted.emit(f"Removed the previous face’s {names}. Undo restores that work.")


def go_to_keyframe(document: StudyDocument, direction: int) -> None:
    """Show the next anchor frame for `direction` 1, or the previous one for -1."""
    if not (clip := document.current_clip):
        return
    if frames := _list_frames_ahead(clip, clip.annotations.anchor_frames, direction):
        document.seek_requested.emit(frames[0])
    else:
        document.notice_posted.emit(
            f"There is no keyframe {'after' if direction > 0 else 'before'} this one."
        )


def go_to_doubtful_frame(document: StudyDocument, direction: int) -> None:
    """Show the next run that needs review, for `direction` 1 or -1, searching all clips cyclically."""
    if not (current_clip := document.current_clip):
        return
    if frames := _list_frames_ahead(current_clip, _list_review_frames(current_clip), direction):
        document.seek_requested.emit(frames[0])
        return
    for clip in (*document.list_other_clips(direction), current_clip):
        if frames := _list_review_frames(clip)[::direction]:
            if clip is not current_clip:
                clip.position = float(clip.times[frames[0]])
                document.select_clip(clip)
            document.seek_requested.emit(frames[0])
            return
    qualifier = " so far" if document.scheduler.is_busy else ""
    document.notice_posted.emit(f"No doubtful frame is left{qualifier}.")


def accept_doubtful_run(document: StudyDocument, frame: int) -> None:
    """Confirm the run of doubtful frames that contains `frame`, and show the next."""
    if not (clip := document.current_clip):
        return
    for run in find_runs(clip.review_mask):
        if run.start <= frame < run.stop:
            accepted_frames = clip.annotations.accepted_frames.union(range(run.start, run.stop))
            annotations = replace(clip.annotations, accepted_frames=accepted_frames)
            _commit_review(document, clip, f"accepting frame {frame:,}", annotations)
            go_to_doubtful_frame(document, 1)


def _list_review_frames(clip: Clip) -> list[int]:
    """Return the least confident frame of each run that needs review."""
    return [run.start + int(np.argmin(clip.arrays.confidence[run])) for run in find_runs(clip.review_mask)]


def _list_frames_ahead(clip: Clip, sorted_frames: list[int], direction: int) -> list[int]:
    current_frame = clip.current_frame
    return [frame for frame in sorted_frames[::direction] if (frame - current_frame) * direction > 0]


def start_spot_check(document: StudyDocument) -> None:
    """Select random frames for the user to correct, in order to estimate the tracker's error."""
    if not (clip := document.require_video()):
        return
    if not clip.is_finished:
        document.notice_posted.emit("A spot check can start once tracking has ended.")
    elif len(frames := spot_check_frames(clip.track)) < 2:
        document.failed.emit("A spot check needs at least two tracked frames.")
    else:
        annotations = replace(clip.annotations, unchecked_frames=tuple(map(int, frames)), checked_contours={})
        _commit_review(document, clip, "starting a spot check", annotations)


def accept_checked_frame(document: StudyDocument, clip: Clip) -> None:
    """Complete the spot check's current frame. If it was not corrected, its tracked contour is exact."""
    frame, *later_frames = clip.annotations.unchecked_frames
    contours = dict(clip.annotations.checked_contours)
    if (contour := clip.get_contour(frame)) is not None:
        contours.setdefault(frame, contour.copy())
    annotations = replace(clip.annotations, unchecked_frames=tuple(later_frames), checked_contours=contours)
    _commit_review(document, clip, f"accepting frame {frame:,}", annotations)


def end_spot_check(document: StudyDocument, clip: Clip) -> None:
    """End the spot check early, keeping the frames that were accepted."""
    contours = omit_frames(clip.annotations.checked_contours, clip.annotations.unchecked_frames)
    annotations = replace(clip.annotations, unchecked_frames=(), checked_contours=contours)
    _commit_review(document, clip, "ending the spot check", annotations)


def summarize_spot_check(clip: Clip) -> tuple[str, str]:
    """Return a sentence that states the error of the finished `clip`, and its unit: "mm" or "px".

    Raises:
        InputError: Too few checked frames remain, since those that became keyframes are excluded.
    """
    keyframes = set(np.flatnonzero(clip.arrays.keyframes).tolist())
    contours = omit_frames(clip.annotations.checked_contours, keyframes)
    result = spot_check(clip.track, contours, clip.notes.calibration)
    return result.sentence, result.unit


def _commit_review(document: StudyDocument, clip: Clip, title: str, annotations: TrackingAnnotations) -> None:
    """Commit `annotations` that differ only in fields that the tracker does not read."""
    document.commit_clip_states(title, {clip: replace(clip.state, annotations=annotations)})
