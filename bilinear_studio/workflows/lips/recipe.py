"""The options of a tracking queue: their validation, and the outputs that they request."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.lips.model import load_lip_model, shipped_lip_model
from bilinear_studio.io.lips.records import (
    INTERVALS_SUFFIX,
    OVERLAY_SUFFIX,
    get_extra_path,
)
from bilinear_studio.io.video.identity import compute_video_id
from bilinear_studio.lips.calibration import Calibration
from bilinear_studio.lips.contours import Track
from bilinear_studio.lips.methods import get_tracking_method
from bilinear_studio.lips.model import LipModel
from bilinear_studio.lips.time_series import MAX_SAMPLE_RATE
from bilinear_studio.workflows.lips.calibration_transfer import Lender, check_calibration_subject
from bilinear_studio.workflows.lips.exports import LipOutput
from bilinear_studio.workflows.lips.mouth_selection import find_mouth_corners


@dataclass(frozen=True)
class Recipe:
    """How `track_queue` tracks each video, and which files it writes.

    Attributes:
        model: A lip model file. None selects the bundled model.
        method: The name of the tracking method.
        keyframes: A table of corrected contours of the only video.
        face: The face to track, counted from 1 at the left.
        corners: The mouth's corners (x, y, x, y) in the first frame, in stored pixels.
        calibration: A known length, which adds measures in millimetres.
        filtered: Whether the measures are low-pass filtered.
        rate: A sample rate in Hz, at which a resampled table is also written.
        intervals: Whether to measure the intervals of the TextGrid that has each video's stem.
        textgrid: A TextGrid of the only video, whose intervals are measured.
        overlay: Whether to write a copy of each video with its contours drawn on it.
        calibrated_on: The video on which `calibration` was marked, to transfer it to the talker's others.
        overwrite: Whether to replace edited files and another video's result, and to discard the keyframes
            or calibration of a result that they would otherwise protect. An unedited result that is up to
            date keeps both, and an input is never replaced.
    """

    model: Path | None = None
    method: str = "default"
    keyframes: Path | None = None
    face: int | None = None
    corners: tuple[float, float, float, float] | None = None
    calibration: Calibration | None = None
    filtered: bool = True
    rate: float | None = None
    intervals: bool = False
    textgrid: Path | None = None
    overlay: bool = False
    calibrated_on: Path | None = None
    overwrite: bool = False

    def load_model(self) -> LipModel:
        """Return the lip model that `model` names."""
        return load_lip_model(self.model) if self.model else shipped_lip_model()

    def check(self, videos: int) -> None:
        """Validate the options before any video is tracked.

        Args:
            videos: The number of videos.

        Raises:
            InputError: An option is invalid, conflicts with another, or applies to only one video.
        """
        self.load_model()
        get_tracking_method(self.method)
        mouth_options = {"keyframes": self.keyframes, "face": self.face, "corners": self.corners}
        if len(names := [name for name, value in mouth_options.items() if value is not None]) > 1:
            raise InputError(f"{' and '.join(names)} each select the mouth to track. Give only one.")
        if videos > 1 and (single_video_path := self.keyframes or self.textgrid):
            raise InputError(f"{single_video_path} belongs to one video, but {videos} are given.")
        if videos > 1 and self.calibration and not self.calibrated_on:
            raise InputError(
                f"A known length belongs to one video, but {videos} are given. If they show one talker, "
                "name the video on which the length was marked (calibrated_on)."
            )
        if self.calibrated_on and not self.calibration:
            raise InputError(f"No known length (calibration) is given for {self.calibrated_on}.")
        if self.rate is not None and not 1 <= self.rate <= MAX_SAMPLE_RATE:
            raise InputError(f"The rate must be from 1 to {MAX_SAMPLE_RATE} Hz, not {self.rate:g}.")

    def calibration_for(self, video: Path, track: Track) -> Calibration | None:
        """Get the calibration of one video.

        Args:
            video: A video of the queue.
            track: Its track.

        Returns:
            `calibration`, transferred to `video` if it was marked on another. None if there is none.

        Raises:
            InputError: `calibration` was marked on another face than that of `track`.
        """
        if not self.calibration:
            return None
        if not self.calibrated_on or compute_video_id(self.calibrated_on) == compute_video_id(video):
            check_calibration_subject(self.calibration, video, track)
            return self.calibration
        corners = np.reshape(self.corners, (2, 2)) if self.corners else None
        if self.face:
            corners = find_mouth_corners(self.calibrated_on, self.load_model(), self.face)
        return Lender(self.calibration, self.calibrated_on, corners=corners).lend(video, track)

    def extras(self, table: Path) -> dict[str, Path]:
        """List the files that are written beside a frame table.

        Args:
            table: The frame table's path.

        Returns:
            The paths, under the keys "resampled", "intervals" and "overlay".
        """
        outputs = list_extra_outputs(self)
        return {output.kind: get_extra_path(table, suffix) for suffix, output in outputs.items()}


def list_extra_outputs(recipe: Recipe) -> dict[str, LipOutput]:
    """Return the outputs that `recipe` requests besides the frame table, by file name suffix."""
    outputs = {}
    if recipe.rate:
        outputs[f".{recipe.rate:g}Hz.csv"] = LipOutput(
            "resampled", rate=recipe.rate, filtered=recipe.filtered
        )
    if recipe.intervals or recipe.textgrid:
        outputs[INTERVALS_SUFFIX] = LipOutput("intervals", filtered=recipe.filtered)
    if recipe.overlay:
        outputs[OVERLAY_SUFFIX] = LipOutput("overlay")
    return outputs
