"""Statistics of measures, and mean lip shapes, over labelled intervals of time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bilinear_studio.lips.calibration import Calibration, interpolate_head_pose
from bilinear_studio.lips.contours import POINT_COUNT, RIGHT_CORNER, Track, normalize_contours
from bilinear_studio.lips.measures import FLAG_NAMES, list_size_columns, measure_track
from bilinear_studio.lips.time_series import compute_frame_interval


class Interval(NamedTuple):
    """A labelled interval of time.

    Attributes:
        start: In seconds since the first frame.
        end: In seconds since the first frame. It equals `start` for a point.
        label: The text of the annotation.
    """

    start: float
    end: float
    label: str


class Tier(NamedTuple):
    """One tier of a TextGrid.

    Attributes:
        name: The tier's name.
        intervals: Its labelled intervals, in order.
    """

    name: str
    intervals: tuple[Interval, ...]


def measure_intervals(
    track: Track, tiers: list[Tier], calibration: Calibration | None = None, filtered: bool = True
) -> list[dict[str, str | float]]:
    """Summarize the measures of a track over each interval.

    Args:
        track: The contours to measure.
        tiers: The intervals. Each includes its start and excludes its end. A point uses the nearest frame.
        calibration: A known length, to give the sizes in millimetres instead of pixels.
        filtered: As in `measure_track`.

    Returns:
        A row for each interval, with its frame counts and each size's mean, minimum, maximum and peak speed.

    Raises:
        InputError: `track` does not have the frame of `calibration`.
    """
    columns = measure_track(track, calibration, filtered)
    size_names = list_size_columns("mm" if calibration else "px")
    is_valid = np.isfinite(columns[size_names[0]])
    rows = []
    for tier in tiers:
        for interval, frames in _iterate_interval_frames(tier, track.times):
            row: dict[str, str | float] = {
                "tier": tier.name,
                "label": interval.label,
                "start": interval.start,
                "end": interval.end,
                "frames": len(is_valid[frames]),
                "valid_frames": int(is_valid[frames].sum()),
            }
            for flag in FLAG_NAMES:
                count = _select_finite(columns[flag][frames]).sum()
                row[f"{flag}_frames"] = count if np.isnan(count) else int(count)
            row["keyframes"] = int(track.keyframes[frames].sum())
            for name in size_names:
                values = _select_finite(columns[name][frames])
                row[f"mean_{name}"] = values.mean()
                row[f"min_{name}"] = values.min()
                row[f"max_{name}"] = values.max()
                row[f"peak_{name}_per_s"] = np.abs(_select_finite(columns[f"{name}_per_s"][frames])).max()
            rows.append(row)
    return rows


def compute_interval_shapes(track: Track, tier: Tier) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the label and mean contour [40, 2] of each interval that has a tracked frame.

    Contours are centred and horizontal. Their unit is the clip's median mouth width, not each frame's own,
    so that lip rounding is preserved.
    """
    head_scales, _ = interpolate_head_pose(track)
    spans = track.contours[:, RIGHT_CORNER] - track.contours[:, 0]
    widths = np.hypot(spans[:, 0] * track.pixel_aspect, spans[:, 1])
    if np.isfinite(head_scales).any():
        widths = widths / head_scales
    widths = widths / np.median(_select_finite(widths))
    is_valid = track.seen & np.isfinite(widths)
    for interval, frames in _iterate_interval_frames(tier, track.times):
        if (mask := is_valid[frames]).any():
            shapes, _ = normalize_contours(track.contours[frames][mask], track.pixel_aspect)
            yield interval.label, (shapes * widths[frames][mask, None]).mean(axis=0).reshape(POINT_COUNT, 2)


def _iterate_interval_frames(tier: Tier, times: np.ndarray) -> Iterator[tuple[Interval, slice]]:
    """Yield each interval with its frames in [start, end). A point has the nearest frame."""
    half_frame = compute_frame_interval(times) / 2
    for interval in tier.intervals:
        padding = half_frame if interval.start == interval.end else 0
        # The offset keeps rounding from deciding on which side of a boundary a frame at that time lies.
        bounds = np.array([interval.start - padding, interval.end + padding]) - 1e-7
        yield interval, slice(*np.searchsorted(times, bounds))


def _select_finite(values: np.ndarray) -> np.ndarray:
    """Return the finite `values`, or a single NaN if there are none."""
    finite: np.ndarray = values[np.isfinite(values)]
    return finite if len(finite) else np.array([np.nan])
