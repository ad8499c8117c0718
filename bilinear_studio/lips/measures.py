"""Phonetic measures of contours and tracks, and the tracker's error against corrected frames."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.lips.calibration import Calibration, interpolate_head_pose
from bilinear_studio.lips.contours import Track, compute_contour_error, normalize_contours
from bilinear_studio.lips.time_series import (
    FILTER_CUTOFF_HZ,
    FILTER_ORDER,
    apply_low_pass_filter,
    compute_velocity,
    label_segments,
)
from bilinear_studio.surfaces.surface import Surface

type MeasureColumns = dict[str, np.ndarray]

CLOSED_APERTURE = 0.03
"""In mouth widths."""
FLAG_NAMES = ("closed", "doubtful", "pulled", "turned")
FILTER_METADATA = {
    "kind": "Butterworth low-pass, forwards and backwards",
    "applied_to": "measures of tracked frames; never contours, closure or keyframes",
    "cutoff_hz": FILTER_CUTOFF_HZ,
    "order": FILTER_ORDER,
}

_MAX_FRONTAL_DEGREES = 15.0
_UPPER_MIDLINE = slice(9, 12)
_LOWER_MIDLINE = slice(29, 32)
_LENGTH_EXPONENTS = {"width": 1, "outer_height": 1, "area": 2, "aperture": 1}
_MEASURE_BLOCK_FRAMES = 2048


class Measures(NamedTuple):
    """Sizes of shape [...], in square pixels as tall as the stored ones, named as in a lip file.

    Attributes:
        width_px: The distance between the corners.
        outer_height_px: From the top of the upper lip to the bottom of the lower, normal to the width.
        area_px2: The area inside the outer contour.
    """

    width_px: np.ndarray
    outer_height_px: np.ndarray
    area_px2: np.ndarray


def measure(contours: np.ndarray, pixel_aspect: float = 1.0) -> Measures:
    """Measure outer contours along the mouth's own axes.

    Args:
        contours: In stored pixels, shape [..., 40, 2]. A NaN contour has NaN measures.
        pixel_aspect: A stored pixel's width over its height.
    """
    shapes, pose = normalize_contours(contours, pixel_aspect)
    x, y = shapes[..., 0::2], shapes[..., 1::2]
    width = np.abs(pose.span)
    area = np.abs(np.vecdot(x, np.roll(y, -1, axis=-1)) - np.vecdot(y, np.roll(x, -1, axis=-1))) / 2
    return Measures(width, np.ptp(y, axis=-1) * width, area * width**2)


def measure_aperture(inner: np.ndarray, contours: np.ndarray, pixel_aspect: float = 1.0) -> np.ndarray:
    """Return the midline gap [...] of `inner` [..., 40, 2], normal to the width of the outer `contours`."""
    span = normalize_contours(contours, pixel_aspect)[1].span
    gap = (inner[..., _LOWER_MIDLINE, :] - inner[..., _UPPER_MIDLINE, :]).mean(axis=-2)
    with np.errstate(invalid="ignore"):
        aperture: np.ndarray = np.maximum((gap @ np.array([pixel_aspect, 1j]) / span).imag * np.abs(span), 0)
        return aperture


def compute_surface_coordinates(
    contours: np.ndarray, surface: Surface, pixel_aspect: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest patch [N] of `contours` [N, 40, 2], and their local coordinates [N, d] in it.

    Coordinates are in standard deviations. Both results are NaN for a NaN contour.
    """
    shapes = normalize_contours(contours, pixel_aspect)[0] / surface.units
    centres = surface.centres / surface.units
    patch = (np.vecdot(centres, centres) - 2 * shapes @ centres.T).argmin(axis=1)
    coordinates = np.matvec(surface.axes[patch], shapes - centres[patch]) / surface.spreads[patch]
    return np.where(np.isnan(shapes[:, 0]), np.nan, patch), coordinates


def list_size_columns(unit: str) -> list[str]:
    """Return the column names of width, outer height, area and aperture in `unit`, "px" or "mm"."""
    return [
        f"{name}_{unit}" if exponent == 1 else f"{name}_{unit}{exponent}"
        for name, exponent in _LENGTH_EXPONENTS.items()
    ]


def measure_track(
    track: Track, calibration: Calibration | None = None, filtered: bool = True
) -> MeasureColumns:
    """Measure every frame of a track.

    Args:
        track: The contours of T frames.
        calibration: A known length, to add sizes in millimetres.
        filtered: Whether to low-pass the sizes at 10 Hz. Keyframes and flags are never filtered.

    Returns:
        Columns of shape [T], NaN where unknown: `width_px`, `outer_height_px`, `area_px2` and
        `aperture_px`; the same in mm if calibrated; the velocity of each, such as `width_px_per_s`;
        `head_scale` and `head_turn_deg`; and the flags `closed`, `doubtful`, `pulled` and `turned`, 0 or 1.

    Raises:
        InputError: `track` does not have the frame of `calibration`.
    """
    raw_sizes = np.empty((len(_LENGTH_EXPONENTS), len(track.times)))
    for start in range(0, len(track.times), _MEASURE_BLOCK_FRAMES):
        block = slice(start, start + _MEASURE_BLOCK_FRAMES)
        raw_sizes[:-1, block] = measure(track.contours[block], track.pixel_aspect)
        raw_sizes[-1, block] = measure_aperture(track.inner[block], track.contours[block], track.pixel_aspect)
    width, _, _, aperture = raw_sizes
    segments = label_segments(track)
    is_closed = aperture < CLOSED_APERTURE * width
    if filtered:
        sizes, velocities = _filter_sizes(raw_sizes, track, segments, is_closed)
    else:
        sizes = raw_sizes
        velocities = np.array([compute_velocity(size, track.times, segments) for size in sizes])
    names = list_size_columns("px")
    if calibration:
        scales = calibration.mm_per_pixel(track) ** np.array([*_LENGTH_EXPONENTS.values()])[:, None]
        scale_rates = np.array([compute_velocity(scale, track.times, segments) for scale in scales])
        names += list_size_columns("mm")
        velocities = np.vstack([velocities, velocities * scales + sizes * scale_rates])
        sizes = np.vstack([sizes, sizes * scales])
    columns = dict(zip(names, sizes, strict=True))
    columns |= {f"{name}_per_s": velocity for name, velocity in zip(names, velocities, strict=True)}
    head_scale, head_rotation = interpolate_head_pose(track)
    return columns | {
        "head_scale": head_scale,
        "head_turn_deg": head_rotation,
        "closed": _create_flag_column(is_closed, inputs=aperture),
        "doubtful": _create_flag_column(track.doubtful, inputs=width),
        "pulled": _create_flag_column(track.pulled, inputs=width),
        "turned": _create_flag_column(head_rotation > _MAX_FRONTAL_DEGREES, inputs=head_rotation + width),
    }


def _filter_sizes(
    raw_sizes: np.ndarray, track: Track, segments: np.ndarray, is_closed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the filtered `raw_sizes` [4, T] and their velocities [4, T]. The last row is the aperture."""
    sizes, velocities = np.swapaxes(
        [apply_low_pass_filter(size, track.times, segments) for size in raw_sizes], 0, 1
    )
    # The filter rounds off a closure: it must neither open the lips there nor push them through each other.
    sizes[-1] = np.clip(sizes[-1], 0, np.where(is_closed, raw_sizes[-1], np.inf))
    return np.where(track.keyframes, raw_sizes, sizes), velocities


def _create_flag_column(flags: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Return `flags` [T] as 0 or 1, and NaN where the `inputs` [T] that they depend on are NaN."""
    return np.where(np.isnan(inputs), np.nan, flags)


class SpotCheck(NamedTuple):
    """The tracker's error. A contour's error is its mean distance from the corrected contour.

    Attributes:
        frames: The number of frames compared.
        unit: "mm" or "px", for all the errors.
        mean: The mean contour error.
        deviation: Its sample standard deviation.
        worst: Its maximum.
        width: The mean absolute error of the width.
        outer_height: The mean absolute error of the outer height.
    """

    frames: int
    unit: str
    mean: float
    deviation: float
    worst: float
    width: float
    outer_height: float

    @property
    def sentence(self) -> str:
        """The result as text for a publication."""
        return (
            f"On {self.frames} randomly chosen frames, the tracked outer contour lay a mean of "
            f"{self.mean:.2f} {self.unit} (SD {self.deviation:.2f}, maximum {self.worst:.2f}) from the "
            f"corrected one. Mean absolute error was {self.width:.2f} {self.unit} in width and "
            f"{self.outer_height:.2f} {self.unit} in outer height."
        )


def spot_check_frames(track: Track, count: int = 20, seed: int | None = None) -> list[int]:
    """Select tracked frames uniformly at random, excluding keyframes.

    Args:
        track: The track to check.
        count: The maximum number of frames.
        seed: The random seed. By default every call selects different frames.

    Returns:
        Frame indices in ascending order.
    """
    tracked_frames = np.flatnonzero(track.seen & ~track.keyframes)
    return sorted(np.random.default_rng(seed).permutation(tracked_frames)[:count].tolist())


def spot_check(
    track: Track, corrected: Mapping[int, np.ndarray], calibration: Calibration | None = None
) -> SpotCheck:
    """Measure the tracker's error against corrected contours.

    Args:
        track: The track as it was before the corrections.
        corrected: Contours of shape [40, 2], by frame index. Include the frames that needed no correction,
            or the error is overestimated.
        calibration: A known length, to give the errors in millimetres.

    Raises:
        InputError: A frame is outside `track`, or fewer than two of the frames can be measured.
    """
    frame_count = len(track.times)
    scales = calibration.mm_per_pixel(track) if calibration else np.ones(frame_count)
    if invalid_frames := [frame for frame in corrected if not 0 <= frame < frame_count]:
        raise InputError(
            f"Frame {invalid_frames[0]} was checked, but the track ends at frame {frame_count - 1}."
        )
    is_measurable = track.seen & np.isfinite(scales)
    frames = [frame for frame in corrected if is_measurable[frame]]
    if len(frames) < 2:
        raise InputError(f"A spot check needs at least two tracked frames, and has {len(frames)}.")
    pixel_sizes = (track.pixel_aspect, 1) * scales[frames, None, None]
    tracked = track.contours[frames] * pixel_sizes
    reference = np.array([corrected[frame] for frame in frames]) * pixel_sizes
    errors = compute_contour_error(tracked, reference) * measure(reference).width_px
    width_error, height_error, _ = (
        np.abs(np.subtract(measure(tracked), measure(reference))).mean(axis=1).tolist()
    )
    return SpotCheck(
        frames=len(frames),
        unit="mm" if calibration else "px",
        mean=float(errors.mean()),
        deviation=float(errors.std(ddof=1)),
        worst=float(errors.max()),
        width=width_error,
        outer_height=height_error,
    )
