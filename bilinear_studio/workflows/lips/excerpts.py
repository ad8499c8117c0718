"""Work on an excerpt of a video: comparing the tracking methods, and proposing training examples."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.linalg import sample_farthest_points
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.seeking import Seeker
from bilinear_studio.lips.contours import POINT_COUNT, RIGHT_CORNER, normalize_contours
from bilinear_studio.lips.gradient_ascent import GradientAscentTracker, Relaxation
from bilinear_studio.lips.methods import LIP_METHODS, pair_frames_with_sightings
from bilinear_studio.lips.model import LipModel
from bilinear_studio.lips.training_samples import Example, crop_example
from bilinear_studio.workflows.lips.pipeline import read_images

_MAX_PROPOSALS = 60
_MAX_CANDIDATES = 400
_MAX_EXCERPT_FRAMES = 1500

type UserContours = Mapping[int, np.ndarray | None]
"""By frame index, the outer and inner contour [80, 2] that the user specified, or None for no mouth."""


class MethodComparison(NamedTuple):
    """Every method's result for one frame.

    Attributes:
        image: The frame, shape [H, W, 3].
        pixel_aspect: A stored pixel's width over its height.
        default_contour: The default method's contour, shape [40, 2]. NaN if no mouth is detected.
        relaxations: The iterates of each gradient ascent method, by name. Empty if no mouth is detected.
    """

    image: np.ndarray
    pixel_aspect: float
    default_contour: np.ndarray
    relaxations: dict[str, Relaxation]


def compare_methods_on_frame(
    seeker: Seeker,
    frame: int,
    model: LipModel,
    lead_in_seconds: float = 0.0,
    reference_contour: np.ndarray | None = None,
    progress: Progress = ignore_progress,
) -> MethodComparison:
    """Run every method on `frame`, after tracking for `lead_in_seconds` from a crude initial contour.

    `reference_contour` [40, 2] selects the mouth, where there are several.
    """
    aspect = seeker.video.pixel_aspect
    first_frame = int(seeker.times.searchsorted(seeker.times[frame] - lead_in_seconds))
    trackers = {
        method.name: GradientAscentTracker(create_regularizer(model.surface), aspect)
        for method in LIP_METHODS
        if (create_regularizer := method.implementation.create_regularizer)
    }
    images = read_images(seeker, seeker.times[first_frame : frame + 1], progress)
    for image, sighting in pair_frames_with_sightings(images, model, aspect, _get_corners(reference_contour)):
        relaxations = {
            name: relaxation
            for name, tracker in trackers.items()
            if (relaxation := tracker.track_frame(image, sighting.contour))
        }
        comparison = MethodComparison(image, aspect, sighting.contour, relaxations)
    return comparison


def propose_examples(
    path: Path,
    time: float,
    model: LipModel,
    reference_contour: np.ndarray | None = None,
    progress: Progress = ignore_progress,
    user_contours: UserContours | None = None,
) -> list[tuple[float, Example]]:
    """Return the most diverse mouths that `model` finds in the 1,500 frames around `time`, with their times.

    `reference_contour` [40, 2] selects the mouth, where there are several. Every contour in `user_contours`
    is included, wherever it is in the video.
    """
    user_contours = user_contours or {}
    with Video(path) as video:
        seeker = Seeker(video, scale_progress(progress, 0, 0.1))
        aspect = video.pixel_aspect
        frame_count = len(seeker.times)
        middle_frame = min(int(seeker.times.searchsorted(time)), frame_count - 1)
        first_frame = max(0, min(middle_frame - _MAX_EXCERPT_FRAMES // 2, frame_count - _MAX_EXCERPT_FRAMES))
        times = seeker.times[first_frame : first_frame + _MAX_EXCERPT_FRAMES]
        stride = -(-len(times) // _MAX_CANDIDATES)
        images = read_images(seeker, times, scale_progress(progress, 0.1, 1))
        tracked = pair_frames_with_sightings(images, model, aspect, _get_corners(reference_contour))
        candidates = [
            (float(times[index]), crop_example(image, np.r_[sighting.contour, sighting.inner], aspect))
            for index, (image, sighting) in enumerate(tracked)
            if sighting.seen and index % stride == 0 and first_frame + index not in user_contours
        ]
        user_examples = [
            _crop_user_example(seeker, frame, points)
            for frame, points in sorted(user_contours.items())
            if points is not None
        ]
    if candidates:
        shapes, _ = normalize_contours(np.array([example.contour for _, example in candidates]))
        indices, _ = sample_farthest_points(shapes, _MAX_PROPOSALS)
        candidates = [candidates[index] for index in indices]
    if not candidates and not user_examples:
        raise InputError(f"No mouth was found in this part of {path.name}.")
    return sorted(candidates + user_examples, key=lambda proposal: proposal[0])


def _crop_user_example(seeker: Seeker, frame: int, points: np.ndarray) -> tuple[float, Example]:
    time = float(seeker.times[frame])
    if np.isnan(points).any():  # The inner contour is unknown.
        points = points[:POINT_COUNT]
    return time, crop_example(seeker.frame_at(time)[1], points, seeker.video.pixel_aspect)


def _get_corners(contour: np.ndarray | None) -> np.ndarray | None:
    return None if contour is None else contour[::RIGHT_CORNER]
