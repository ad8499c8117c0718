"""Filtering, differentiating and resampling a track in time. No operation crosses a gap."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.lips.contours import Pose, Track, denormalize_contours, normalize_contours
from bilinear_studio.lips.model import MAX_PATCH_COORDINATE
from bilinear_studio.surfaces.surface import Surface

FILTER_CUTOFF_HZ = 10.0
FILTER_ORDER = 4
MAX_SAMPLE_RATE = 1000
"""In hertz."""

_MIN_GAP_FRAMES = 2.5  # A step between timestamps of this many median frame intervals is a gap.
_MIN_STEP_FRAMES = 0.2
_TIME_TOLERANCE = 1e-4  # In seconds.


def compute_frame_interval(times: np.ndarray) -> float:
    """Return the median positive step between `times` [T], or 1 if there is none."""
    steps = np.diff(times)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 1.0


def label_segments(track: Track) -> np.ndarray:
    """Return labels [T] that are equal for frames with no gap between. A frame with no mouth has its own."""
    is_detected = track.seen
    is_short_step = np.diff(track.times) < _MIN_GAP_FRAMES * compute_frame_interval(track.times)
    is_continuous = is_detected[1:] & is_detected[:-1] & is_short_step
    return np.cumsum(np.r_[False, ~is_continuous])[: len(is_detected)]


def apply_low_pass_filter(
    values: np.ndarray, times: np.ndarray, segments: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Filter each run of finite `values` within a segment, with zero phase.

    The gain at frequency f is 1 / (1 + (f / FILTER_CUTOFF_HZ) ** (2 * FILTER_ORDER)): that of a Butterworth
    filter applied forwards and backwards.

    Args:
        values: Shape [T], NaN where unknown.
        times: In seconds, shape [T]. They need not be evenly spaced.
        segments: Labels from `label_segments`, shape [T].

    Returns:
        The filtered values [T], and their derivative per second [T], which is NaN at the ends of each run.
    """
    filtered = values.astype(float)
    velocities = np.full(len(values), np.nan)
    is_finite = np.isfinite(values)
    is_boundary = (np.diff(segments) != 0) | ~is_finite[1:] | ~is_finite[:-1]
    boundaries = np.r_[0, np.flatnonzero(is_boundary) + 1, len(values)]
    for start, stop in pairwise(boundaries.tolist()):
        if stop - start > 2 and times[stop - 1] > times[start]:
            run = slice(start, stop)
            filtered[run], velocities[run] = _filter_run(filtered[run], times[run])
    return filtered, velocities


def _filter_run(values: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the filtered `values` [N] and their derivative [N], for N > 2 frames with no gap.

    Values and times are both filtered as functions of the frame index, and the chain rule gives the
    derivative. Uniform motion is therefore unchanged, however uneven the timestamps are.
    """
    step_count = len(values) - 1
    signals = np.stack([values, times])
    slopes = (signals[:, -1:] - signals[:, :1]) / step_count
    trends = signals[:, :1] + slopes * np.arange(len(values))
    residuals = signals - trends
    # The odd extension is periodic with a continuous slope, so the ends cause no transient.
    spectra = np.fft.rfft(np.hstack([residuals, -residuals[:, -2:0:-1]]))
    cycles_per_frame = np.fft.rfftfreq(2 * step_count)
    frame_interval = slopes[1, 0]
    spectra /= 1 + (cycles_per_frame / frame_interval / FILTER_CUTOFF_HZ) ** (2 * FILTER_ORDER)
    smooth_values, smooth_times = trends + np.fft.irfft(spectra)[:, : len(values)]
    value_steps, time_steps = slopes + np.fft.irfft(2j * np.pi * cycles_per_frame * spectra)[:, : len(values)]
    # Repeated timestamps leave no time over which to differentiate.
    is_valid = time_steps > _MIN_STEP_FRAMES * frame_interval
    velocities = value_steps / np.where(is_valid, time_steps, np.nan)
    filtered = np.where(is_valid, smooth_values + velocities * (times - smooth_times), values)
    velocities[[0, -1]] = np.nan
    return filtered, velocities


def compute_velocity(values: np.ndarray, times: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Return the central differences [T] of `values` per second. NaN at the ends of each segment."""
    durations = times[2:] - times[:-2]
    differences = (values[2:] - values[:-2]) / np.where(durations > 0, durations, np.nan)
    is_valid = (segments[2:] == segments[:-2]) & np.isfinite(values[1:-1])
    velocities = np.full(len(values), np.nan)
    velocities[1:-1] = np.where(is_valid, differences, np.nan)
    return velocities


class ResamplingBlock(NamedTuple):
    """N output times, and their positions between frames.

    Attributes:
        times: In seconds, shape [N].
        before: The index of the frame at or before each time, shape [N].
        after: The index of the frame at or after each time, shape [N].
        fractions: The position between those frames, from 0 to 1, shape [N]. NaN in a gap.
    """

    times: np.ndarray
    before: np.ndarray
    after: np.ndarray
    fractions: np.ndarray

    def interpolate_frames(self, values: np.ndarray) -> np.ndarray:
        """Interpolate per-frame `values` [T, ...] linearly to [N, ...]."""
        return self.interpolate_pairs(values[self.before], values[self.after])

    def interpolate_pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Interpolate linearly between `first` [N, ...] and `second` [N, ...]."""
        interpolated: np.ndarray = first + self.fractions.reshape(-1, *[1] * (first.ndim - 1)) * (
            second - first
        )
        return interpolated


def iterate_resampling_blocks(
    track: Track, rate: float | None, block_size: int = 1024
) -> Iterator[ResamplingBlock]:
    """Yield the multiples of 1 / `rate` up to the last frame, or the frames' own times if `rate` is None."""
    if rate is not None and not 1 <= rate <= MAX_SAMPLE_RATE:
        raise InputError(f"The rate must be from 1 to {MAX_SAMPLE_RATE} Hz, not {rate:g}.")
    frame_times = track.times
    segments = label_segments(track)
    is_detected = track.seen
    count = (
        int((frame_times[-1] + _TIME_TOLERANCE) * rate) + 1 if rate and len(frame_times) else len(frame_times)
    )
    for start in range(0, count, block_size):
        indices = np.arange(start, min(start + block_size, count))
        times = indices / rate if rate else frame_times[indices]
        before = (np.searchsorted(frame_times, times + _TIME_TOLERANCE) - 1).clip(0) if rate else indices
        is_on_frame = np.abs(times - frame_times[before]) <= _TIME_TOLERANCE
        after = np.where(is_on_frame, before, np.minimum(before + 1, len(frame_times) - 1))
        durations = np.maximum(frame_times[after] - frame_times[before], 1e-9)
        fractions = np.where(is_on_frame, 0, (times - frame_times[before]) / durations)
        is_valid = is_detected[before] & (segments[before] == segments[after]) & (fractions >= 0)
        yield ResamplingBlock(times, before, after, np.where(is_valid, fractions, np.nan))


def interpolate_contours(
    track: Track, block: ResamplingBlock, surface: Surface
) -> tuple[np.ndarray, np.ndarray]:
    """Return the outer and inner contours [N, 40, 2] at the times of `block`.

    The outer path between two frames has the curvature of the lip `surface`, but keeps their offsets from
    it, so that it is continuous at a keyframe off the surface.
    """
    outer = block.interpolate_frames(track.contours)
    inner = block.interpolate_frames(track.inner)
    if (is_between := block.fractions > 0).any():
        between = ResamplingBlock(*(field[is_between] for field in block))
        first_shapes, first_poses = normalize_contours(track.contours[between.before], track.pixel_aspect)
        second_shapes, second_poses = normalize_contours(track.contours[between.after], track.pixel_aspect)
        endpoints = [
            surface.project(shapes, MAX_PATCH_COORDINATE) for shapes in (first_shapes, second_shapes)
        ]
        chord = between.interpolate_pairs(*endpoints)
        shapes = between.interpolate_pairs(first_shapes, second_shapes)
        shapes = shapes + surface.project(chord, MAX_PATCH_COORDINATE) - chord
        # Projection is not exactly idempotent, so its effect on the endpoints is subtracted.
        drifts = [surface.project(endpoint, MAX_PATCH_COORDINATE) - endpoint for endpoint in endpoints]
        shapes -= between.interpolate_pairs(*drifts)
        poses = Pose(*map(between.interpolate_pairs, first_poses, second_poses, strict=True))
        outer[is_between] = denormalize_contours(shapes, poses, track.pixel_aspect)
    return outer, inner
