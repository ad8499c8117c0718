"""Converting pixels to millimetres: a marked length, and head tracking that corrects for changes of scale."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bilinear_studio.core.errors import InputError
from bilinear_studio.lips.contours import Track, normalize_contours
from bilinear_studio.lips.crops import CROP_MOUTH_WIDTH, crop_frame, sample_images

_HEAD_FRAME_INTERVAL = 4  # The head moves slowly compared with the lips.
_MAX_HEAD_INTERPOLATION_SECONDS = 0.5
_HEAD_CROP_SIDE = 56  # In pixels.
_HEAD_CROP_EXTENT = 3.2  # The same side in mouth widths.
_TEMPLATE_OFFSET = 1.1  # From the mouth up to the centre of the template, in mouth widths.
_MAX_ALIGNMENT_ITERATIONS = 8
_MIN_CORRELATION = 0.75  # Weaker matches can converge to the wrong scale.
# The nose protrudes, so yaw shears the template and pitch stretches it. These are degrees per unit of
# shear and of log stretch, fitted to model-labelled head poses.
_DEGREES_PER_DISTORTION = np.array([55.0, 38.0])
_NO_HEAD_POSE = np.broadcast_to(np.nan, 2)


@dataclass(frozen=True)
class Calibration:
    """A known length, marked between two points that are as far from the camera as the lips.

    Attributes:
        frame: The index of the frame in which the length applies.
        start: One end (x, y), in stored pixels.
        end: The other end.
        length_mm: The distance between them, in millimetres.
        marked_on: The name of the video that has the two points, if it is another of this talker's.
        head_size: The head's size in this video's `frame`, over its size where the points were marked.

    Raises:
        InputError: `length_mm` or `head_size` is not positive, or the ends are under 2 pixels apart.
    """

    frame: int
    start: tuple[float, float]
    end: tuple[float, float]
    length_mm: float
    marked_on: str | None = None
    head_size: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.length_mm < np.inf:
            raise InputError(f"The known length must be more than 0 mm and finite, not {self.length_mm:g}.")
        if not 0 < self.head_size < np.inf:
            raise InputError(f"head_size must be more than 0 and finite, not {self.head_size:g}.")
        if not (distance := np.hypot(*np.subtract(self.end, self.start))) >= 2:
            raise InputError(
                f"The two ends of the known length must be at least 2 pixels apart, not {distance:.2g}."
            )

    def mm_per_pixel(self, track: Track) -> np.ndarray:
        """Compute the size of a square pixel in each frame, corrected for the head's scale.

        Args:
            track: The track of the calibrated video.

        Returns:
            Millimetres per pixel, shape [T]. NaN where the head was lost, and constant if it was never
            detected.

        Raises:
            InputError: `track` does not have the frame `frame`.
        """
        if not 0 <= self.frame < len(track.times):
            last_frame = len(track.times) - 1
            raise InputError(f"The known length is on frame {self.frame}, past the last frame, {last_frame}.")
        length_px = np.hypot(*np.subtract(self.end, self.start) * (track.pixel_aspect, 1))
        marked_size = self.length_mm / length_px / self.head_size
        scales, _ = interpolate_head_pose(track)
        measured_frames = np.flatnonzero(np.isfinite(scales))
        if not len(measured_frames):
            return np.full(len(scales), marked_size)
        nearest_frame = measured_frames[np.abs(measured_frames - self.frame).argmin()]
        pixel_sizes: np.ndarray = marked_size * scales[nearest_frame] / scales
        return pixel_sizes


def _create_template_grid() -> np.ndarray:
    """Return homogeneous sample points [3, K] on the eyes and nose, in mouth widths."""
    x, y = np.meshgrid(np.linspace(-1, 1, 30), np.linspace(-0.52, 0.52, 16))
    is_rigid = (np.abs(x) < 0.8 - 0.5 * y).ravel()  # Narrower at the nose, because the cheeks move.
    return np.stack([x.ravel(), y.ravel(), np.ones(x.size)])[:, is_rigid]


_TEMPLATE_GRID = _create_template_grid()


class HeadFollower:
    """Tracks the scale and rotation of the eyes and nose, which speech does not change.

    Each frame is aligned with the first appearance of the upper face, by inverse compositional Lucas-Kanade
    steps. Results of different instances are not comparable, because each has its own template.

    Args:
        pixel_aspect: A stored pixel's width over its height.
    """

    def __init__(self, pixel_aspect: float = 1.0) -> None:
        self._pixel_aspect = pixel_aspect
        self._frames_to_skip = 0
        self._template = np.empty(0)
        self._steepest_descent = np.empty(0)
        self._template_width = 1.0
        self._warp = np.eye(3)
        self._mouth_centre = 0j
        self._angle_sum = np.zeros(2)
        self._angle_count = 1

    def follow(self, picture: np.ndarray, contour: np.ndarray) -> np.ndarray:
        """Measure the head. Call this for every frame in order, and store the results as `Track.head`.

        Args:
            picture: A uint8 RGB frame, shape [H, W, 3].
            contour: Its outer lip contour, shape [40, 2], or NaN.

        Returns:
            The scale relative to the template, and the rotation in degrees from the mean pose so far, shape
            [2]. NaN if the frame is skipped or does not match.
        """
        self._frames_to_skip -= 1
        if self._frames_to_skip > 0 or np.isnan(contour[0, 0]):
            return _NO_HEAD_POSE
        self._frames_to_skip = _HEAD_FRAME_INTERVAL
        mouth_centre, span = map(complex, normalize_contours(contour, self._pixel_aspect)[1])
        centre = mouth_centre - 1j * _TEMPLATE_OFFSET * span
        warp_from_mouth = np.array(
            [[span.real, -span.imag, centre.real], [span.imag, span.real, centre.imag], [0, 0, 1]]
        )
        if not len(self._template):
            return self._initialize_template(picture, warp_from_mouth, mouth_centre)
        translation = mouth_centre - self._mouth_centre
        translated_warp = self._warp.copy()
        translated_warp[:2, 2] += translation.real, translation.imag
        for initial_warp in (translated_warp, warp_from_mouth):
            if (warp := self._align_template(picture, initial_warp)) is not None:
                self._warp = warp
                self._mouth_centre = mouth_centre
                return self._update_head_pose()
        return _NO_HEAD_POSE

    def _update_head_pose(self) -> np.ndarray:
        """Return the current warp's scale and rotation [2], and add its angles to the running mean."""
        x_axis, y_axis = self._warp[0, :2] + 1j * self._warp[1, :2]
        ratio = y_axis / x_axis
        angles = _DEGREES_PER_DISTORTION * (ratio.real / abs(ratio), np.log(abs(ratio)))
        rotation = np.hypot(*angles - self._angle_sum / self._angle_count)
        self._angle_sum += angles
        self._angle_count += 1
        return np.array([abs(x_axis) / self._template_width, rotation])

    def _initialize_template(self, frame: np.ndarray, warp: np.ndarray, mouth_centre: complex) -> np.ndarray:
        x, y = warp[:2] @ _TEMPLATE_GRID
        height, width = frame.shape[:2]
        if min(x.min(), y.min()) < 0 or x.max() > width * self._pixel_aspect or y.max() > height:
            return _NO_HEAD_POSE  # A close-up of the mouth.
        image, to_crop = self._crop_upper_face(frame, warp)
        step = _HEAD_CROP_EXTENT / _HEAD_CROP_SIDE
        offsets = np.array([[0, 0, 0], [step, 0, 0], [-step, 0, 0], [0, step, 0], [0, -step, 0]])
        values, right, left, below, above = (
            _sample_warped(image, to_crop @ warp, _TEMPLATE_GRID + offset[:, None]) for offset in offsets
        )
        if values.std() < 2:
            return _NO_HEAD_POSE
        gradients = np.array([right - left, below - above]) / (2 * step * values.std())
        self._steepest_descent = (gradients[:, None] * _TEMPLATE_GRID).reshape(6, -1)
        self._template = _standardize_values(values)
        self._template_width = float(np.hypot(*warp[:2, 0]))
        self._warp = warp
        self._mouth_centre = mouth_centre
        return np.array([1.0, 0.0])

    def _align_template(self, frame: np.ndarray, warp: np.ndarray) -> np.ndarray | None:
        """Refine the affine `warp` [3, 3] from the template to `frame`. Returns None for a poor match."""
        image, to_crop = self._crop_upper_face(frame, warp)
        for _ in range(_MAX_ALIGNMENT_ITERATIONS):
            values = _standardize_values(_sample_warped(image, to_crop @ warp, _TEMPLATE_GRID))
            error = values - self._template
            # Cauchy weights keep a blink or a change of gaze from affecting the scale.
            weighted = self._steepest_descent / (1 + error**2 / (error @ error / len(error) + 1e-3))
            update = np.linalg.solve(weighted @ self._steepest_descent.T + 0.1 * np.eye(6), weighted @ error)
            warp = warp @ np.linalg.inv(np.eye(3) + np.eye(3, 2) @ update.clip(-0.2, 0.2).reshape(2, 3))
            if np.abs(update).max() < 0.004:
                break
        correlation = values @ self._template / len(values)
        x_scale, y_scale = np.hypot(*warp[:2, :2])
        return warp if correlation > _MIN_CORRELATION and 0.6 < x_scale / y_scale < 1.6 else None

    def _crop_upper_face(self, frame: np.ndarray, warp: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the crop's green channel [1, 1, S, S], and the map [2, 3] into it from square pixels."""
        width = np.hypot(*warp[:2, 0]) * _HEAD_CROP_EXTENT * CROP_MOUTH_WIDTH / _HEAD_CROP_SIDE
        crop = crop_frame(frame, complex(*warp[:2, 2]), width, self._pixel_aspect, _HEAD_CROP_SIDE)
        to_crop = np.column_stack([np.diag([1 / self._pixel_aspect, 1]), -crop.origin]) / crop.pitch[:, None]
        return crop.pixels[None, None, :, :, 1].copy(), to_crop


def _sample_warped(image: np.ndarray, warp: np.ndarray, points: np.ndarray) -> np.ndarray:
    values: np.ndarray = sample_images(image, (points.T @ warp.T).view(complex).T)[0, 0]
    return values


def _standardize_values(values: np.ndarray) -> np.ndarray:
    centred = values - values.sum() / len(values)
    standardized: np.ndarray = centred / (np.sqrt(centred @ centred / len(values)) + 1e-6)
    return standardized


def interpolate_head_pose(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Return the head's scale [T], and its rotation [T] in degrees from its mean pose. NaN where lost."""
    is_measured = np.isfinite(track.head[:, 0])
    if not is_measured.any():
        return np.full(len(is_measured), np.nan), np.full(len(is_measured), np.nan)
    times = track.times[is_measured]
    # A running median removes an isolated outlier, and preserves a steady zoom or a cut.
    padded = np.pad(track.head[is_measured], ((1, 1), (0, 0)), mode="edge")
    medians = np.median(sliding_window_view(padded, 3, axis=0), axis=-1).T
    nearest = np.rint(np.interp(track.times, times, np.arange(len(times)))).astype(int)
    is_lost = np.abs(times[nearest] - track.times) > _MAX_HEAD_INTERPOLATION_SECONDS
    scales, rotations = (
        np.where(is_lost, np.nan, np.interp(track.times, times, values)) for values in medians
    )
    return scales, rotations
