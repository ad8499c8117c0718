"""Selecting the mouth to track, and verifying that a video shows a tracked mouth."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.seeking import Seeker
from bilinear_studio.lips.contours import RIGHT_CORNER, Pose, Track, denormalize_contours
from bilinear_studio.lips.model import LipModel
from bilinear_studio.lips.regression import NEUTRAL_SHAPE
from bilinear_studio.lips.tracker import MIN_MOUTH_WIDTH, find_mouths, track

# Several frames are searched, since a face that is missed in one frame would renumber the others.
_INITIAL_FRAME_COUNT = 25
_INITIAL_FRAME_STRIDE = 8
_MAX_COMPARED_FRAMES = 12


class MarkedMouth(NamedTuple):
    """A mouth whose corners the user marked.

    Attributes:
        corners: The left and right corner, shape [2, 2], in stored pixels.
        fallback_contour: If the tracker finds no lips there, a neutral contour [40, 2] between `corners`.
    """

    corners: np.ndarray
    fallback_contour: np.ndarray | None


def find_initial_mouths(path: Path, model: LipModel) -> list[np.ndarray]:
    """Return the contours [40, 2] of the mouths at the start of the video `path`, from left to right."""
    with Video(path) as video:
        frames = islice(video.frames(), 0, _INITIAL_FRAME_COUNT, _INITIAL_FRAME_STRIDE)
        return max((find_mouths(image, model, video.pixel_aspect) for _, image in frames), key=len)


def find_mouth_corners(path: Path, model: LipModel, face: int) -> np.ndarray:
    """Return the left and right corner [2, 2] of the mouth of `face`, counted from 1 and from the left."""
    mouths = find_initial_mouths(path, model)
    if not 0 < face <= len(mouths):
        raise InputError(f"{path} has no face {face}. Faces found at its start: {len(mouths)}.")
    return mouths[face - 1][::RIGHT_CORNER]


def validate_corners(video: Video, corners: np.ndarray) -> np.ndarray:
    """Return `corners` as [2, 2] with the left first. Raise `InputError` if they do not suit `video`."""
    points = np.reshape(corners, (2, 2)).astype(float)
    if not ((points >= 0) & (points < video.size)).all():
        width, height = video.size
        raise InputError(
            f"A corner of {points.round(1).tolist()} lies outside {video.path}, "
            f"which is {width} × {height} pixels."
        )
    return _sort_corners(points)


def _sort_corners(corners: np.ndarray) -> np.ndarray:
    if (distance := np.hypot(*(corners[1] - corners[0]))) < MIN_MOUTH_WIDTH:
        raise InputError(
            f"The corners of the mouth must be at least {MIN_MOUTH_WIDTH} pixels apart, got {distance:.3g}."
        )
    return corners[corners[:, 0].argsort()]


def fit_marked_mouth(
    image: np.ndarray, model: LipModel, pixel_aspect: float, corners: np.ndarray
) -> MarkedMouth:
    """Test whether the tracker finds lips between `corners` [2, 2], in either order, in `image` [H, W, 3].

    Raises:
        InputError: `corners` are less than `MIN_MOUTH_WIDTH` pixels apart.
    """
    corners = _sort_corners(corners)
    contour = next(track([image], model, pixel_aspect, corners)).contour
    if np.abs(contour[::RIGHT_CORNER] - corners).max() < np.ptp(corners, axis=0).max() / 2:
        return MarkedMouth(corners, None)
    left, right = corners @ np.array([pixel_aspect, 1j])
    pose = Pose(centre=np.array((left + right) / 2), span=np.array(right - left))
    return MarkedMouth(corners, denormalize_contours(NEUTRAL_SHAPE, pose, pixel_aspect))


def is_another_mouth(corners: np.ndarray, contour: np.ndarray) -> bool:
    """Return whether `corners` [2, 2] are centred more than their own distance from `contour` [40, 2]."""
    offset = corners.mean(axis=0) - contour.mean(axis=0)
    return bool(np.hypot(*offset) > np.hypot(*corners[1] - corners[0]))


def compute_track_deviation(
    seeker: Seeker, stored_track: Track, model: LipModel, progress: Progress
) -> float:
    """Return the distance between `stored_track` and the lips in the video of `seeker`, in mouth widths.

    It is the median, over a sample of frames, of the mean distance between corresponding points. It is 0
    for a track without a mouth.
    """
    detected_frames = np.flatnonzero(stored_track.seen)
    deviations = []
    for frame in detected_frames[:: 1 + len(detected_frames) // _MAX_COMPARED_FRAMES]:
        progress(frame / len(seeker.times))
        expected = stored_track.contours[frame]
        _, image = seeker.frame_at(seeker.times[frame])
        actual = next(track([image], model, stored_track.pixel_aspect, expected[::RIGHT_CORNER])).contour
        deviations.append(np.hypot(*(actual - expected).T).mean() / np.ptp(expected, axis=0).max())
    return float(np.median(np.nan_to_num(deviations, nan=1))) if deviations else 0.0
