"""Transferring a calibration to a talker's other videos, in which they may sit nearer or further.

Normalized cross-correlation of the face, or of a close-up of the mouth, verifies that the talker is the same.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.linalg import create_gaussian_weights
from bilinear_studio.io.lips.model import shipped_lip_model
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.seeking import Seeker
from bilinear_studio.lips import tracker
from bilinear_studio.lips.calibration import Calibration, HeadFollower
from bilinear_studio.lips.contours import RIGHT_CORNER, Track, normalize_contours
from bilinear_studio.lips.crops import CROP_MOUTH_WIDTH, crop_frame, sample_images

_SAMPLE_FRACTIONS = (0.5, 0.25, 0.75, 0.05, 0.95)
# A ruler may hide the mouth in the marked frame.
_REFERENCE_FRAME_OFFSETS = (0, -5, 5, -15, 15, -45, 45)
_FOLLOWER_CALL_COUNT = 12  # A `HeadFollower` skips most frames, and converges over the rest.
_MAX_CLOSE_UP_WIDTH_RATIO = 1.2
_FACE_RADIUS = 2.0  # In mouth widths, around the nose.

_PATCH_SIDE = 72
_MAX_SHIFT = 8
_SCALES = 1.035 ** np.arange(-6, 7)
_ROTATIONS = np.radians([-4, 0, 4])
_LUMA = np.array([0.3, 0.59, 0.11])
_FINE_BLUR = create_gaussian_weights(np.arange(_PATCH_SIDE), _PATCH_SIDE, 0.7)
_COARSE_BLUR = create_gaussian_weights(np.arange(_PATCH_SIDE), _PATCH_SIDE, 2.5)
_CONTRAST_BLUR = create_gaussian_weights(np.arange(_PATCH_SIDE), _PATCH_SIDE, 5)


class _Region(NamedTuple):
    """An ellipse to compare. Lengths are in mouth widths."""

    height: float
    """Of its centre, above the mouth."""
    radius_x: float
    radius_y: float
    min_similarity: float
    """The similarity from which two images are taken to show one person."""


# Between different GRID talkers, faces reach a similarity of 0.67 and mouths 0.70.
_FACE_REGION = _Region(height=1.1, radius_x=1.15, radius_y=1.0, min_similarity=0.72)
_MOUTH_REGION = _Region(height=0.0, radius_x=0.8, radius_y=0.55, min_similarity=0.78)


class _FaceImage(NamedTuple):
    image: np.ndarray
    """RGB [H, W, 3]."""
    contour: np.ndarray
    """The outer lip contour [40, 2], NaN if no mouth was found."""


class _AppearanceMatcher:
    """Scores images against `references`, which show one person and all have a contour."""

    def __init__(self, references: Sequence[_FaceImage], region: _Region, pixel_aspect: float) -> None:
        self.region = region
        self._pixel_aspect = pixel_aspect
        self._pitch = region.radius_x / (_PATCH_SIDE / 2 - _MAX_SHIFT)
        y, x = (np.indices((_PATCH_SIDE, _PATCH_SIDE)) - (_PATCH_SIDE - 1) / 2) * self._pitch
        self._grid = (x + 1j * y).ravel()
        mask = np.hypot(x / region.radius_x, y / region.radius_y) < 1
        templates = np.concatenate([self._extract_patches(face, np.ones(1)) for face in references]) * mask
        templates /= np.linalg.norm(templates, axis=(1, 2), keepdims=True) + 1e-6
        self._template_spectra = np.fft.rfft2(templates).conj()
        self._mask_spectrum = np.fft.rfft2(mask.astype(np.float32)).conj()

    def compute_similarity(self, face: _FaceImage) -> float:
        """Return the highest correlation with any reference, over small shifts, rotations and scalings."""
        warps = np.array([scale * np.exp(1j * angle) for scale, angle in product(_SCALES, _ROTATIONS)])
        patches = self._extract_patches(face, warps)
        energies = _compute_correlations(np.fft.rfft2(patches**2), self._mask_spectrum)
        norms = np.sqrt(energies.clip(1e-6))
        spectra = np.fft.rfft2(patches)
        return max(
            float((_compute_correlations(spectra, template) / norms).max())
            for template in self._template_spectra
        )

    def _extract_patches(self, face: _FaceImage, warps: np.ndarray) -> np.ndarray:
        """Return band-passed patches [N, S, S] of even contrast, one for each complex factor of `warps`."""
        mouth_centre, span = map(complex, normalize_contours(face.contour, self._pixel_aspect)[1])
        centre = mouth_centre - 1j * self.region.height * span
        window = crop_frame(
            face.image,
            centre,
            abs(span) * self._pitch * CROP_MOUTH_WIDTH,
            self._pixel_aspect,
            2 * _PATCH_SIDE,
        )
        points = (centre + span * warps[:, None] * self._grid).ravel()
        coordinates = window.from_frame(np.column_stack([points.real / self._pixel_aspect, points.imag]))
        luma = np.sqrt(window.pixels @ _LUMA)
        patches = sample_images(luma[None, None], (coordinates @ (1, 1j))[None]).reshape(
            -1, _PATCH_SIDE, _PATCH_SIDE
        )
        detail = _blur_patches(patches, _FINE_BLUR) - _blur_patches(patches, _COARSE_BLUR)
        # Without this, the strong edges that all faces share would dominate the correlation.
        energy = _blur_patches(detail**2, _CONTRAST_BLUR)
        normalized: np.ndarray = detail / np.sqrt(
            energy + 0.1 * energy.mean(axis=(1, 2), keepdims=True) + 1e-6
        )
        return normalized


def _blur_patches(patches: np.ndarray, weights: np.ndarray) -> np.ndarray:
    blurred: np.ndarray = weights @ patches @ weights.T
    return blurred


def _compute_correlations(spectra: np.ndarray, conjugate_spectrum: np.ndarray) -> np.ndarray:
    """Return the cross-correlations [N, K, K] at the K shifts of up to `_MAX_SHIFT` pixels on each axis."""
    shifts = np.arange(-_MAX_SHIFT, _MAX_SHIFT + 1)
    return np.fft.irfft2(spectra * conjugate_spectrum)[:, shifts[:, None], shifts]


class Lender:
    """Transfers a calibration from the video on which it was marked to other videos of the same talker.

    Args:
        known: The calibration.
        video: The video on which it was marked.
        track: The track of `video`, which selects the face.
        corners: Without `track`, the approximate corners of the mouth in stored pixels, shape [2, 2].
            Without either, the largest face is used.

    Raises:
        InputError: `video` does not have the marked frame, or the length is marked on another face.
    """

    def __init__(
        self,
        known: Calibration,
        video: Path,
        track: Track | None = None,
        *,
        corners: np.ndarray | None = None,
    ) -> None:
        self._calibration = replace(known, marked_on=video.name)
        self._video_name = video.name
        self._corners = corners
        with Video(video) as reader:
            self._pixel_aspect = reader.pixel_aspect
            self._frame_size = reader.size
            seeker = Seeker(reader)
            if not 0 <= known.frame < len(seeker.times):
                raise InputError(f"The known length is on frame {known.frame}, which {video} does not have.")
            self._references = self._read_references(seeker, track)

    def lend(self, video: Path, track: Track | None = None) -> Calibration:
        """Transfer the calibration to another video.

        Args:
            video: A video of the same talker, with the same frame size.
            track: Its track, which selects the face.

        Returns:
            The calibration for `video`, scaled by the eyes and nose unless it was marked on a close-up.

        Raises:
            InputError: `video` differs in frame size, or its face does not match in appearance.
        """
        if not self._references:
            raise InputError(
                f"No mouth was found in {self._video_name} to compare with {video}. Mark a length in it."
            )
        with Video(video) as reader:
            if (reader.size, reader.pixel_aspect) != (self._frame_size, self._pixel_aspect):
                raise InputError(
                    f"{video} differs in frame size from {self._video_name}, which has the length."
                )
            seeker = Seeker(reader)
            faces = self._read_faces(seeker, _select_sample_frames(seeker, track), track)
        if self._is_close_up(self._references[0]):
            if self._matches_close_up(list(faces.values())):
                return replace(self._calibration, frame=0)
        elif calibration := self._scale_to_matching_face(faces):
            return calibration
        raise InputError(
            f"The face in {video} does not match that in {self._video_name}. Mark a length in it."
        )

    def _read_references(self, seeker: Seeker, track: Track | None) -> list[_FaceImage]:
        """Return the face nearest to the marked frame, and for a close-up further mouth shapes."""
        marked_frame = self._calibration.frame
        if track and track.seen.any():
            tracked_frames = np.flatnonzero(track.seen)
            frames = [int(tracked_frames[np.abs(tracked_frames - marked_frame).argmin()])]
        else:
            frames = [marked_frame + offset for offset in _REFERENCE_FRAME_OFFSETS]
        for frame in frames:
            if face := self._read_faces(seeker, [frame], track).get(frame):
                _check_marked_face(self._calibration, face, seeker.video)
                other_frames = _select_sample_frames(seeker, track) if self._is_close_up(face) else []
                return [face, *self._read_faces(seeker, other_frames, track).values()]
        return []

    def _read_faces(
        self, seeker: Seeker, frames: Iterable[int], track: Track | None
    ) -> dict[int, _FaceImage]:
        """Return the image and contour of each of `frames` that exists and has a mouth."""
        faces = {}
        for frame in frames:
            if track and 0 <= frame < len(track.times):
                image = seeker.frame_at(track.times[frame])[1].copy()
                contour = track.contours[frame]
            elif 0 <= frame < len(seeker.times):
                image = seeker.frame_at(seeker.times[frame])[1].copy()
                contour = next(
                    tracker.track([image], shipped_lip_model(), self._pixel_aspect, self._corners)
                ).contour
            else:
                continue
            if np.isfinite(contour).all():
                faces[frame] = _FaceImage(image, contour)
        return faces

    def _is_close_up(self, face: _FaceImage) -> bool:
        return bool(np.isnan(HeadFollower(self._pixel_aspect).follow(*face)[0]))

    def _matches_close_up(self, faces: list[_FaceImage]) -> bool:
        """A close-up has nothing rigid to scale by, so the mouth must also keep its size."""
        if not faces:
            return False
        width, reference_width = (
            np.median([_measure_mouth_width(face.contour, self._pixel_aspect) for face in group])
            for group in (faces, self._references)
        )
        if not 1 / _MAX_CLOSE_UP_WIDTH_RATIO < width / reference_width < _MAX_CLOSE_UP_WIDTH_RATIO:
            return False
        matcher = _AppearanceMatcher(self._references, _MOUTH_REGION, self._pixel_aspect)
        return bool(np.median([*map(matcher.compute_similarity, faces)]) >= _MOUTH_REGION.min_similarity)

    def _scale_to_matching_face(self, faces: dict[int, _FaceImage]) -> Calibration | None:
        """Return the calibration at the first matching frame, provided that most of `faces` match."""
        matcher = _AppearanceMatcher(self._references, _FACE_REGION, self._pixel_aspect)
        matching_frames = [
            frame
            for frame, face in faces.items()
            if matcher.compute_similarity(face) >= _FACE_REGION.min_similarity
        ]
        if 2 * len(matching_frames) <= len(faces):
            return None
        for frame in matching_frames:
            follower = HeadFollower(self._pixel_aspect)
            follower.follow(*self._references[0])
            sizes = np.array([follower.follow(*faces[frame])[0] for _ in range(_FOLLOWER_CALL_COUNT)])
            if np.isfinite(sizes).any():
                return replace(self._calibration, frame=frame, head_size=float(sizes[np.isfinite(sizes)][-1]))
        return None


def check_calibration_subject(calibration: Calibration, video: Path, track: Track) -> None:
    """Raise `InputError` if `calibration` is marked on another face of `video` than `track` follows."""
    frame = calibration.frame
    if 0 <= frame < len(track.times) and track.seen[frame]:
        with Video(video) as reader:
            image = Seeker(reader).frame_at(track.times[frame])[1]
            _check_marked_face(calibration, _FaceImage(image, track.contours[frame]), reader)


def _check_marked_face(calibration: Calibration, face: _FaceImage, video: Video) -> None:
    """Raise `InputError` if the two points of `calibration` lie on another face than `face`."""
    aspect = video.pixel_aspect
    midpoint = np.mean([calibration.start, calibration.end], axis=0) @ (aspect, 1j)

    def measure_distance(contour: np.ndarray) -> float:
        left, right = contour[::RIGHT_CORNER] @ (aspect, 1j)
        nose = (left + right) / 2 - 0.7j * (right - left)
        return float(abs(midpoint - nose) / abs(right - left))

    if measure_distance(face.contour) <= _FACE_RADIUS:
        return
    centre = face.contour.mean(axis=0) @ (aspect, 1j)
    width = _measure_mouth_width(face.contour, aspect)
    for mouth in tracker.find_mouths(face.image, shipped_lip_model(), aspect):
        if (
            abs(mouth.mean(axis=0) @ (aspect, 1j) - centre) > width
            and measure_distance(mouth) <= _FACE_RADIUS
        ):
            raise InputError(
                f"The known length in {video.path} is marked on another face than the tracked one. "
                "Mark a length on the tracked face."
            )


def _select_sample_frames(seeker: Seeker, track: Track | None) -> list[int]:
    frames = np.flatnonzero(track.seen) if track and track.seen.any() else np.arange(len(seeker.times))
    return list(dict.fromkeys(int(frames[int(fraction * len(frames))]) for fraction in _SAMPLE_FRACTIONS))


def _measure_mouth_width(contour: np.ndarray, pixel_aspect: float) -> float:
    return float(abs((contour[RIGHT_CORNER] - contour[0]) @ (pixel_aspect, 1j)))
