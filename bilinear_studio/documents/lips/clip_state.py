"""The immutable, undoable part of a clip: its file, annotations, notes and talker."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.migrations import matches_fingerprint
from bilinear_studio.io.lips.model import load_lip_model, shipped_lip_model
from bilinear_studio.io.resources import get_resource_path
from bilinear_studio.io.video.identity import compute_video_id
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.seeking import Seeker
from bilinear_studio.lips.calibration import Calibration
from bilinear_studio.lips.intervals import Tier
from bilinear_studio.lips.methods import LIP_METHODS
from bilinear_studio.lips.model import LipModel
from bilinear_studio.workflows.lips.pipeline import PointsByFrame

DEMO_PATH = get_resource_path("demos/cap13_edit2.mp4")


@dataclass(frozen=True)
class VideoSource:
    """The properties of a video that remain known when its file is missing.

    Attributes:
        path: The absolute path.
        size: The width and height of a frame, in stored pixels.
        pixel_aspect: A stored pixel's width over its height.
        fingerprint: The file's `compute_video_id`, or a legacy fingerprint. Empty if it was never read.
    """

    path: Path
    size: tuple[int, int]
    pixel_aspect: float
    fingerprint: str

    @classmethod
    def from_video(cls, video: Video) -> Self:
        return cls(video.path.absolute(), video.size, video.pixel_aspect, compute_video_id(video.path))

    @property
    def short_path(self) -> str:
        """The names of the directory and the file, since talkers often have equal file names."""
        return f"{self.path.parent.name}/{self.path.name}"

    @property
    def is_available(self) -> bool:
        """Whether the file exists and matches `fingerprint`."""
        return matches_fingerprint(self.path, self.fingerprint)

    def open_video(self) -> Video:
        """Open the file. Raise `InputError` if it is missing or has changed."""
        if self.path.exists() and not self.is_available:
            raise InputError(f"{self.path} is no longer the file that was tracked.")
        return Video(self.path)

    def check_available(self) -> None:
        """Raise the error of `open_video`, if any."""
        self.open_video().close()

    def create_seeker(self, progress: Progress) -> Seeker:
        return Seeker(self.open_video(), progress)


@dataclass(frozen=True, eq=False)
class TrackingAnnotations:
    """The user's input to the tracker, from which a track can be recomputed, and their review of it.

    Attributes:
        keyframes: Outer contours [40, 2] that the user specified.
        inner_contours: The inner contours [40, 2] of those keyframes where the user specified them too.
        start_corners: Approximate corners [2, 2] of the mouth to track. The model is not adapted to them.
        empty_frames: The frames that have no mouth, whatever the tracker detects.
        method: A name in `LIP_METHODS`.
        model_path: The lip model's file, or None for the shipped model.
        accepted_frames: Doubtful frames that the user has confirmed.
        unchecked_frames: The frames that a spot check has yet to show, in order.
        checked_contours: The spot check's reference contours [40, 2], which the tracker never reads.
    """

    keyframes: PointsByFrame = field(default_factory=dict)
    inner_contours: PointsByFrame = field(default_factory=dict)
    start_corners: PointsByFrame = field(default_factory=dict)
    empty_frames: frozenset[int] = frozenset()
    method: str = LIP_METHODS.default.name
    model_path: Path | None = None
    accepted_frames: frozenset[int] = frozenset()
    unchecked_frames: tuple[int, ...] = ()
    checked_contours: PointsByFrame = field(default_factory=dict)

    @property
    def anchor_frames(self) -> list[int]:
        """The frames that tracking starts from, in order."""
        return sorted({*self.keyframes, *self.start_corners})

    @property
    def has_default_method(self) -> bool:
        return self.method == LIP_METHODS.default.name

    def is_checking_frame(self, frame: int) -> bool:
        """Return whether `frame` is the one that a spot check is waiting for."""
        return frame in self.unchecked_frames[:1]

    def clear_frame(self, frame: int) -> Self:
        """Return a copy without the keyframe, start corners or no-mouth mark of `frame`."""
        return replace(
            self,
            keyframes=omit_frames(self.keyframes, {frame}),
            inner_contours=omit_frames(self.inner_contours, {frame}),
            start_corners=omit_frames(self.start_corners, {frame}),
            empty_frames=self.empty_frames - {frame},
        )

    def mark_empty(self, frames: range) -> Self:
        """Return a copy in which `frames` have no mouth. Start corners stay, since they select the face."""
        return replace(
            self,
            keyframes=omit_frames(self.keyframes, frames),
            inner_contours=omit_frames(self.inner_contours, frames),
            checked_contours=omit_frames(self.checked_contours, frames),
            empty_frames=self.empty_frames.union(frames),
        )

    def load_model(self) -> LipModel:
        return load_lip_model(self.model_path) if self.model_path else shipped_lip_model()


def omit_frames(points: PointsByFrame, frames: Container[int]) -> dict[int, np.ndarray]:
    """Return `points` without the entries of `frames`."""
    return {frame: value for frame, value in points.items() if frame not in frames}


@dataclass(frozen=True)
class ClipNotes:
    """What the user has added to a clip that does not affect tracking.

    Attributes:
        calibration: The known length, if there is one.
        tiers: The tiers of the clip's TextGrid, or None until one has been read.
    """

    calibration: Calibration | None = None
    tiers: tuple[Tier, ...] | None = None


class TrackRevision:
    """A token that identifies one request to track a clip. States with the same token have the same track."""


@dataclass(frozen=True, eq=False)
class ClipState:
    """One clip's part of the study. `talker` is empty until the user has named them."""

    source: VideoSource
    annotations: TrackingAnnotations = field(default_factory=TrackingAnnotations)
    notes: ClipNotes = ClipNotes()
    talker: str = ""
    revision: TrackRevision = field(default_factory=TrackRevision)

    def revise_annotations(self, annotations: TrackingAnnotations) -> Self:
        """Return a copy with `annotations` and a new revision, so that the clip is tracked again."""
        return replace(self, annotations=annotations, revision=TrackRevision())

    def replace_calibration(self, calibration: Calibration | None) -> Self:
        return replace(self, notes=replace(self.notes, calibration=calibration))

    def replace_tiers(self, tiers: tuple[Tier, ...]) -> Self:
        return replace(self, notes=replace(self.notes, tiers=tiers))
