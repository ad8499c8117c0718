"""Tracking one mouth through a clip, and detecting it again when it is lost."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import groupby, islice, takewhile
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from bilinear_studio.lips.contours import (
    NO_CONTOUR,
    POINT_COUNT,
    RIGHT_CORNER,
    Pose,
    Sighting,
    denormalize_contours,
    normalize_contours,
)
from bilinear_studio.lips.crops import CROP_MOUTH_WIDTH, Crop, crop_frames, to_luma_redness
from bilinear_studio.lips.model import FEATURE_RADII, LipModel, Relaxed
from bilinear_studio.lips.regression import NEUTRAL_SHAPE

if TYPE_CHECKING:
    from skimage.feature import Cascade

MIN_MOUTH_WIDTH = 8
"""In square pixels."""

# Hysteresis: acquiring a track requires a higher confidence than retaining it.
_ACQUIRE_CONFIDENCE = 0.7
_RETAIN_CONFIDENCE = 0.5
_MIN_REFINE_CONFIDENCE = 0.1  # At or below this, a candidate is rejected without refinement.
# Below this, a contour takes several frames to converge, so each frame of a batch gets an extra step.
_CONVERGED_CONFIDENCE = 0.9
# A batch takes half the time of its frames one by one, so all its frames start from one contour.
_MAX_BATCH_FRAMES = 12
_MAX_BATCH_PIXELS = 17_000_000
# Displacements, in mouth widths.
_MAX_FRAME_DISPLACEMENT = 0.1  # After more between two frames, the fit is refined again in a new crop.
_EXTRA_STEP_DISPLACEMENT = 0.05  # A frame this far from its batch's initial contour gets an extra step.
_MAX_BATCH_DISPLACEMENT = 0.2  # A frame this far from it ends the batch.
# In frames. Face detection costs as much as tracking dozens of frames.
_DETECTION_INTERVAL = 6
# Pairs of (tilt in degrees, zoom), used in rotation while the mouth is lost.
_DETECTION_SCHEDULE = ((0, 1), (25, 1), (0, 1), (-25, 1), (0, 1), (0, 2))
_ALL_DETECTION_SETTINGS = tuple(dict.fromkeys(_DETECTION_SCHEDULE))
# A mouth that is rotated further from its face is a bad fit to a partly occluded one.
_MAX_RELATIVE_TILT_DEGREES = 20

_DETECTION_IMAGE_PIXELS = 320 * 240
_MIN_FACE_PIXELS = 40
_MAX_FACES = 8
# The mouth's offset from the centre of a detected face, and its width, in face widths.
_RELATIVE_MOUTH_OFFSET = 0.315j
_RELATIVE_MOUTH_WIDTH = 0.29

_LAST_STEP = len(FEATURE_RADII) - 1
_NO_SIGHTING = Sighting(NO_CONTOUR, 0.0)


class _Fit(NamedTuple):
    sighting: Sighting
    shape: np.ndarray
    pose: Pose

    @property
    def confidence(self) -> float:
        return self.sighting.confidence

    def is_continued_by(self, later: _Fit, max_displacement: float) -> bool:
        """Return whether a `later` fit is confident, and within `max_displacement` mouth widths."""
        return bool(
            later.confidence >= _ACQUIRE_CONFIDENCE
            and _compute_displacements(later.sighting.contour, self.sighting.contour) < max_displacement
        )


def track(
    frames: Iterable[np.ndarray],
    model: LipModel,
    pixel_aspect: float = 1.0,
    corners: np.ndarray | None = None,
    keyframes: Mapping[int, np.ndarray] | None = None,
) -> Iterator[Sighting]:
    """Track one mouth through frames in memory.

    Args:
        frames: uint8 RGB images, shape [H, W, 3]. Up to twelve are read at a time.
        model: The lip model, such as `shipped_lip_model()`.
        pixel_aspect: A stored pixel's width over its height.
        corners: The approximate (x, y) of the mouth's left and right corner in the first frame, shape
            [2, 2]. By default the mouth of the largest face is tracked.
        keyframes: Contours of shape [40, 2], by index in `frames`. Each is yielded unchanged, and tracking
            continues from it.

    Yields:
        The result for each frame.
    """
    last_fit: _Fit | None = None
    last_fitter: _FrameFitter | None = None
    lost_frame_count = 0
    pending_fits: list[_Fit] = []
    is_steady = False
    for index, (frame, *later_frames) in enumerate(_iterate_with_lookahead(frames)):
        fitter = _FrameFitter(frame, model, pixel_aspect)
        fit: _Fit | None
        if keyframes and index in keyframes:
            fit = fitter.accept_keyframe(keyframes[index])
            pending_fits = []
        elif corners is not None and index == 0:
            left, right = np.asarray(corners, float) @ (pixel_aspect, 1j)
            last_fit = _Fit(_NO_SIGHTING, NEUTRAL_SHAPE, Pose((left + right) / 2, right - left))
            last_fitter = fitter
            fit = fitter.acquire_mouth(last_fit.pose, _RETAIN_CONFIDENCE)
        elif pending_fits:
            fit = pending_fits.pop(0)
        elif last_fit and not lost_frame_count:
            fit, pending_fits = fitter.track_mouth(last_fit, later_frames if is_steady else [])
        else:
            fit = fitter.acquire_mouth(last_fit.pose) if last_fit else None
        if not fit and lost_frame_count % _DETECTION_INTERVAL == 0:
            attempt = lost_frame_count // _DETECTION_INTERVAL % len(_DETECTION_SCHEDULE)
            settings = _ALL_DETECTION_SETTINGS if index == 0 else [_DETECTION_SCHEDULE[attempt]]
            for candidate in fitter.detect_mouths(settings):
                if not (
                    last_fit and last_fitter and last_fitter.is_other_mouth(candidate.pose, last_fit.pose)
                ):
                    fit = candidate
                    break
        is_steady = bool(
            pending_fits or (fit and last_fit and last_fit.is_continued_by(fit, _MAX_FRAME_DISPLACEMENT))
        )
        if fit:
            last_fit = fit
            last_fitter = fitter
            lost_frame_count = 0
        else:
            lost_frame_count += 1
        yield fit.sighting if fit else _NO_SIGHTING


def find_mouths(frame: np.ndarray, model: LipModel, pixel_aspect: float = 1.0) -> list[np.ndarray]:
    """Detect the mouth of every face in a frame.

    Args:
        frame: A uint8 RGB image, shape [H, W, 3].
        model: The lip model, such as `shipped_lip_model()`.
        pixel_aspect: A stored pixel's width over its height.

    Returns:
        Contours in stored pixels, each of shape [40, 2], from left to right.
    """
    fits = _FrameFitter(frame, model, pixel_aspect).all_mouths
    return [fit.sighting.contour for fit in sorted(fits, key=lambda fit: complex(fit.pose.centre).real)]


def propose_mouth_poses(frame: np.ndarray, pixel_aspect: float, tilt: float, zoom: float) -> Pose:
    """Return the mouth poses [N] of detected faces tilted by about `tilt` degrees, largest first.

    Many are false positives. A `zoom` above 1 searches at that much higher a resolution, and only for the
    faces that are too small to detect without it.
    """
    height, width = frame.shape[:2]
    scale = zoom * (_DETECTION_IMAGE_PIXELS / (height * width * pixel_aspect)) ** 0.5
    stride = max(1, int(0.5 / scale))
    size = max(1, round(width * pixel_aspect * scale)), max(1, round(height * scale))
    image = Image.fromarray(frame[::stride, ::stride, 1]).resize(size, Image.Resampling.BILINEAR)
    image = image.rotate(tilt, Image.Resampling.BILINEAR)
    max_face_pixels = min(size) if zoom == 1 else round(48 * zoom)
    faces = _load_face_detector().detect_multi_scale(
        np.asarray(image),
        scale_factor=1.2,
        step_ratio=1,
        min_size=(_MIN_FACE_PIXELS, _MIN_FACE_PIXELS),
        max_size=(max_face_pixels, max_face_pixels),
        min_neighbor_number=2,
    )
    faces = sorted(faces, key=lambda face: -face["width"])[:_MAX_FACES]
    widths = np.array([face["width"] for face in faces])
    corners = np.array([face["c"] + 1j * face["r"] for face in faces])
    image_centre = complex(*size) / 2
    rotation = np.exp(1j * np.radians(tilt))
    centres = (
        corners + widths * (0.5 + 0.5j + _RELATIVE_MOUTH_OFFSET) - image_centre
    ) * rotation + image_centre
    return Pose(centres / scale, widths * _RELATIVE_MOUTH_WIDTH * rotation / scale)


@cache
def _load_face_detector() -> Cascade:
    from skimage import data, feature

    get_cascade_path: Callable[[], str] = data.lbp_frontal_face_cascade_filename
    return feature.Cascade(get_cascade_path())


def _iterate_with_lookahead(frames: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Yield each frame, followed by the rest of its batch. They are copies: a camera may reuse its buffer."""
    for (height, width, _), same_size_frames in groupby(map(np.array, frames), np.shape):
        batch_size = min(_MAX_BATCH_FRAMES, max(1, _MAX_BATCH_PIXELS // (height * width)))
        while batch := list(islice(same_size_frames, batch_size)):
            yield from (batch[start:] for start in range(len(batch)))


def _compute_displacements(contours: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return the mean distance [...] of `contours` [..., 40, 2] from `start` [40, 2], in its widths."""
    offsets = contours - start
    width = math.dist(*start[::RIGHT_CORNER])
    displacements: np.ndarray = np.hypot(offsets[..., 0], offsets[..., 1]).sum(axis=-1) / (
        POINT_COUNT * width
    )
    return displacements


def _compute_centre_distance(first: Pose, second: Pose) -> float:
    return abs(complex(first.centre - second.centre))


class _FrameFitter:
    """Fits the lip model to one frame. A method returns None for a fit of too low a confidence."""

    def __init__(self, frame: np.ndarray, model: LipModel, pixel_aspect: float) -> None:
        self._frame = frame
        self._model = model
        self._pixel_aspect = pixel_aspect

    def accept_keyframe(self, contour: np.ndarray) -> _Fit:
        """Keep the outer `contour` unchanged, and estimate only the inner one."""
        shape, pose = normalize_contours(contour, self._pixel_aspect)
        inner = self._run_steps(shape, pose, first_step=_LAST_STEP).sighting.inner
        return _Fit(Sighting(contour, 1.0, inner, keyframe=True), shape, pose)

    def track_mouth(
        self, previous: _Fit, later_frames: Sequence[np.ndarray]
    ) -> tuple[_Fit | None, list[_Fit]]:
        """Return this frame's fit from `previous`, and those of `later_frames` while they stay near it."""
        fits = self._refine_fit(previous, later_frames)
        nearby_fits = list(
            takewhile(lambda fit: previous.is_continued_by(fit, _MAX_BATCH_DISPLACEMENT), fits)
        )
        fit = fits[0]
        displacement = (
            _compute_centre_distance(fit.pose, previous.pose) + abs(fit.pose.span - previous.pose.span) / 2
        )
        if displacement > _MAX_FRAME_DISPLACEMENT * abs(previous.pose.span):
            fit = self._refine_fit(fit)[0]
        if fit.confidence < _ACQUIRE_CONFIDENCE and (reacquired := self.acquire_mouth(previous.pose)):
            return reacquired, []
        return (fit, nearby_fits[1:]) if fit.confidence >= _RETAIN_CONFIDENCE else (None, [])

    def acquire_mouth(self, pose: Pose, min_confidence: float = _ACQUIRE_CONFIDENCE) -> _Fit | None:
        """Fit from the neutral shape at an approximate `pose`."""
        fit = self._run_steps(NEUTRAL_SHAPE, pose, first_step=0)
        if fit.confidence > _MIN_REFINE_CONFIDENCE:
            fit = self._refine_fit(self._run_steps(NEUTRAL_SHAPE, fit.pose, first_step=0))[0]
        return fit if fit.confidence >= min_confidence else None

    def detect_mouths(self, settings: Iterable[tuple[int, int]]) -> Iterator[_Fit]:
        """Yield the confident fits to the faces detected at each (tilt, zoom), largest first."""
        for tilt, zoom in settings:
            for centre, span in zip(
                *propose_mouth_poses(self._frame, self._pixel_aspect, tilt, zoom), strict=True
            ):
                fit = self.acquire_mouth(Pose(centre, span))
                if fit and abs(np.angle(fit.pose.span / span, deg=True)) < _MAX_RELATIVE_TILT_DEGREES:
                    yield fit

    @cached_property
    def all_mouths(self) -> list[_Fit]:
        """Every detectable mouth, without duplicates."""
        fits: list[_Fit] = []
        for fit in self.detect_mouths(_ALL_DETECTION_SETTINGS):
            if all(_compute_centre_distance(fit.pose, other.pose) > abs(other.pose.span) for other in fits):
                fits.append(fit)
        return fits

    def is_other_mouth(self, candidate: Pose, tracked: Pose) -> bool:
        """Return whether a later `candidate` is nearer to another mouth of this frame than to `tracked`."""
        width = abs(complex(tracked.span))
        distance = _compute_centre_distance(candidate, tracked)
        return distance > width and any(
            _compute_centre_distance(other.pose, tracked) > width
            and _compute_centre_distance(other.pose, candidate) < distance
            for other in self.all_mouths
        )

    def _refine_fit(self, start: _Fit, later_frames: Sequence[np.ndarray] = ()) -> list[_Fit]:
        """Return fits to this frame and `later_frames`, all initialized from `start`."""
        crop, images = self._crop_for_step(start.pose, 1, later_frames)
        initial = crop.from_frame(denormalize_contours(start.shape, start.pose, self._pixel_aspect))
        contours = self._model.approach(
            images, *normalize_contours(initial[None].repeat(len(images), axis=0))
        )
        has_moved = _compute_displacements(contours, initial) > _EXTRA_STEP_DISPLACEMENT
        needs_step = has_moved | (start.confidence < _CONVERGED_CONFIDENCE)
        needs_step[0] = False  # `track_mouth` refines this frame again in a new crop if necessary.
        if needs_step.any():
            contours[needs_step] = self._model.approach(
                images[needs_step], *normalize_contours(contours[needs_step])
            )
        return self._create_fits(crop, self._model.relax(images, contours, _LAST_STEP))

    def _run_steps(self, shape: np.ndarray, pose: Pose, first_step: int) -> _Fit:
        crop, images = self._crop_for_step(pose, first_step)
        initial = crop.from_frame(denormalize_contours(shape, pose, self._pixel_aspect))
        return self._create_fits(crop, self._model.relax(images, initial[None], first_step))[0]

    def _crop_for_step(
        self, pose: Pose, step_index: int, later_frames: Sequence[np.ndarray] = ()
    ) -> tuple[Crop, np.ndarray]:
        """Return the crop around `pose` that a step needs, and its luma and redness [N, 2, S, S]."""
        crop = crop_frames(
            [self._frame, *later_frames],
            centre=complex(pose.centre),
            width=abs(complex(pose.span)),
            pixel_aspect=self._pixel_aspect,
            side=int(2.5 * FEATURE_RADII[step_index] * CROP_MOUTH_WIDTH),
        )
        return crop, to_luma_redness(crop.pixels.transpose(3, 0, 1, 2)).swapaxes(0, 1).copy()

    def _create_fits(self, crop: Crop, relaxed: Relaxed) -> list[_Fit]:
        contours = crop.to_frame(relaxed.contours)
        inner = crop.to_frame(relaxed.inner)
        shapes, poses = normalize_contours(contours, self._pixel_aspect)
        fits = []
        for index, pose in enumerate(map(Pose, *poses, strict=True)):
            confidence = float(relaxed.confidence[index]) if self._is_valid_pose(pose) else 0.0
            sighting = Sighting(contours[index], confidence, inner[index], float(relaxed.pull[index]))
            fits.append(_Fit(sighting, shapes[index], pose))
        return fits

    def _is_valid_pose(self, pose: Pose) -> bool:
        """Return whether the mouth is at least `MIN_MOUTH_WIDTH` wide, with both corners in the frame."""
        height, width = self._frame.shape[:2]
        centre = complex(pose.centre)
        half_span = complex(pose.span) / 2
        return 2 * abs(half_span) >= MIN_MOUTH_WIDTH and all(
            0 <= corner.real / self._pixel_aspect < width and 0 <= corner.imag < height
            for corner in (centre - half_span, centre + half_span)
        )
