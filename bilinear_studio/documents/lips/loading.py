"""Reading videos as clips, and deciding whether a file holds the recording of an existing clip."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bilinear_studio.core.errors import InputError, format_count, format_error
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.clip_state import DEMO_PATH, ClipState, VideoSource
from bilinear_studio.documents.lips.study import Study
from bilinear_studio.documents.migrations import compute_legacy_fingerprint, migrate_fingerprint
from bilinear_studio.io.lips.model import shipped_lip_model
from bilinear_studio.io.lips.textgrid import find_sibling_textgrid, read_textgrid
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.seeking import Seeker
from bilinear_studio.workflows.lips.mouth_selection import compute_track_deviation
from bilinear_studio.workflows.lips.tracking import find_videos

DEMO_START_SECONDS = 1.6  # The demo's first frames are blurred.
MAX_TRACK_DEVIATION = 0.04  # Between a track and the lips of the same recording, in mouth widths.


class ReplacementVideo(NamedTuple):
    """A file that has the frame size and timing of a clip.

    Attributes:
        source: The file.
        times: Its frames' times in seconds, shape [T].
        matches_track: Whether it is the tracked file, or its lips are where the track has them.
    """

    source: VideoSource
    times: np.ndarray
    matches_track: bool


class LoadedVideo(NamedTuple):
    """A video that the user is adding.

    Attributes:
        clip: A new clip for it.
        original: The study's clip of the same recording, if there is one.
        is_original_missing: Whether the file of `original` is gone or has changed.
    """

    clip: Clip
    original: Clip | None
    is_original_missing: bool


@dataclass
class AdditionPlan:
    """The effect of adding videos to a study.

    Attributes:
        replaces_study: Whether `new_clips` start a new study, since the open one has only the demo.
        new_clips: The clips of new recordings.
        opened_clips: For each video, its new clip or the existing clip of the same recording.
        relinked_sources: The new file of each existing clip whose own was missing.
        duplicate_notices: A sentence for each video that is omitted as a copy.
    """

    replaces_study: bool
    new_clips: list[Clip] = field(default_factory=list)
    opened_clips: list[Clip] = field(default_factory=list)
    relinked_sources: dict[Clip, VideoSource] = field(default_factory=dict)
    duplicate_notices: list[str] = field(default_factory=list)


def describe_clips(clips: Sequence[Clip]) -> str:
    """Return the title of a single clip, or the number of several."""
    return clips[0].title if len(clips) == 1 else format_count(len(clips), "clip")


def load_demo_study(progress: Progress) -> Study:
    clip = read_clip(DEMO_PATH, progress)
    clip.position = float(clip.times[clip.find_frame(DEMO_START_SECONDS)])
    return Study.from_clips([clip])


def read_clip(path: Path, progress: Progress) -> Clip:
    """Return an untracked clip of the video `path`."""
    with Video(path) as video:
        state = ClipState(VideoSource.from_video(video))
        return Clip(state, Seeker(video, progress).times, shipped_lip_model())


def read_clips(paths: Sequence[Path], progress: Progress) -> tuple[list[Clip], list[str]]:
    """Return the clips of the videos and directories `paths`, and a message for each unreadable file.

    A clip has the tiers of the TextGrid beside its video, if there is one.
    """
    videos = list(dict.fromkeys(find_videos(paths)))
    clips = []
    errors = []
    for index, video in enumerate(videos):
        try:
            clip = read_clip(video, scale_progress(progress, index / len(videos), (index + 1) / len(videos)))
            clips.append(clip)
            if textgrid := find_sibling_textgrid(video):
                clip.apply_state(clip.state.replace_tiers(tuple(read_textgrid(textgrid, video))))
        except (InputError, OSError) as error:
            errors.append(format_error(error))
    return clips, errors


def load_videos(
    paths: Sequence[Path], existing_clips: Sequence[Clip], progress: Progress
) -> tuple[list[LoadedVideo], list[str]]:
    """As `read_clips`, and match each video with `existing_clips`."""
    clips, errors = read_clips(paths, progress)
    # The user's copy of the demo video starts a study of its own.
    user_clips = [clip for clip in existing_clips if not is_demo_clip(clip)]
    videos = []
    for clip in clips:
        candidates = existing_clips if is_demo_clip(clip) else user_clips
        original = _find_original(clip.source, candidates, scale_progress(progress, 1, 1))
        is_missing = original is not None and not original.source.is_available
        videos.append(LoadedVideo(clip, original, is_missing))
    return videos, errors


def plan_additions(study: Study, videos: Sequence[LoadedVideo]) -> AdditionPlan:
    """Decide which of `videos` are new recordings, which relink a missing clip, and which are copies."""
    plan = AdditionPlan(replaces_study=all(map(is_demo_clip, study.clips)))
    # Undo and redo may have changed the study since `load_videos` matched them.
    clips_by_id = {clip.source.fingerprint: clip for clip in study.clips if not is_demo_clip(clip)}
    for added, original, is_original_missing in videos:
        if original is not None and original in study.clip_states:
            clip = original
            if is_original_missing:
                plan.relinked_sources.setdefault(clip, added.source)
        else:
            clip = clips_by_id.setdefault(added.source.fingerprint, added)
        source = plan.relinked_sources.get(clip, clip.source)
        if clip is added:
            plan.new_clips.append(clip)
        elif source.path.resolve() != added.source.path.resolve():
            plan.duplicate_notices.append(
                f"{added.source.short_path} is already in the study: it is a copy of {source.short_path}."
            )
        plan.opened_clips.append(clip)
    return plan


def check_replacement(clip: Clip, path: Path, progress: Progress) -> ReplacementVideo:
    """Compare the video `path` with `clip`. Raise `InputError` if the frame count, size or rate differs."""
    with Video(path) as video:
        seeker = Seeker(video, progress)
        source = VideoSource.from_video(video)
        if clip.source.fingerprint in (source.fingerprint, ""):  # A queued video may never have been read.
            return ReplacementVideo(source, seeker.times, matches_track=True)
        actual = _describe_frames(source, seeker.times)
        expected = _describe_frames(clip.source, clip.times)
        if actual != expected:
            raise InputError(f"{path} has {actual}, but the video that was tracked had {expected}.")
        if np.abs(seeker.times - clip.times).max() > seeker.interval / 2:
            raise InputError(f"{path} does not play at the speed of the video that was tracked.")
        # The track's measures depend on the original pixel aspect, which converters often drop.
        source = replace(source, pixel_aspect=clip.source.pixel_aspect)
        # The clips of one corpus have equal sizes and lengths, so only the lips distinguish them.
        deviation = compute_track_deviation(seeker, clip.track, clip.model, progress)
        return ReplacementVideo(source, seeker.times, matches_track=deviation < MAX_TRACK_DEVIATION)


def is_demo_clip(clip: Clip) -> bool:
    return clip.source.path == DEMO_PATH


def _find_original(source: VideoSource, clips: Sequence[Clip], progress: Progress) -> Clip | None:
    """Return the one of `clips` that has the recording of `source`, preferring one with the same path."""
    legacy_fingerprint = compute_legacy_fingerprint(source.path)
    candidates = [
        clip
        for clip in clips
        if clip.source.fingerprint == source.fingerprint
        or (clip.source.fingerprint == legacy_fingerprint and _confirm_legacy_match(clip, source, progress))
    ]
    return min(candidates, key=lambda clip: clip.source.path.resolve() != source.path.resolve(), default=None)


def _confirm_legacy_match(clip: Clip, source: VideoSource, progress: Progress) -> bool:
    """Different recordings can have the same legacy fingerprint, so a match needs a second test."""
    if clip.source.is_available:
        return migrate_fingerprint(clip.source.path, clip.source.fingerprint) == source.fingerprint
    try:
        return check_replacement(clip, source.path, progress).matches_track
    except InputError:
        return False


def _describe_frames(source: VideoSource, times: np.ndarray) -> str:
    return f"{len(times):,} frames of {source.size[0]} × {source.size[1]}"
