"""Painting the timeline's time axis, and its lanes of measures, sound and TextGrid tiers."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from bilinear_studio.documents.lips.clip import find_runs
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.lips.drawing import create_pen, format_time
from bilinear_studio.gui.panes.lips.readings import Quantity
from bilinear_studio.gui.widgets.image import to_qpolygon
from bilinear_studio.io.video.audio import Envelope
from bilinear_studio.lips.intervals import Tier

TICK_SECONDS = (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400)
# These are in screen pixels.
MIN_TICK_SPACING = 80
MAX_CURVE_PADDING = 5
MIN_LABEL_WIDTH = 7
MAX_POINT_LABEL_WIDTH = 60
KEYFRAME_MARKER = ((0, -6), (5, 0), (0, 6), (-5, 0))

type Lane = CurveLane | SoundLane | TierLane
"""Each has a `title`, `paint` and a `weight`: its relative height, or 0 for one line of text."""


@dataclass(frozen=True)
class TimeAxis:
    """Maps the seconds from `start` to `stop` across `area`."""

    start: float
    stop: float
    area: QRectF

    @property
    def pixels_per_second(self) -> float:
        return self.area.width() / (self.stop - self.start)

    def time_to_x(self, time: float) -> float:
        return self.area.left() + (time - self.start) * self.pixels_per_second

    def times_to_x(self, times: np.ndarray) -> np.ndarray:
        x: np.ndarray = self.area.left() + (times - self.start) * self.pixels_per_second
        return x

    def x_to_time(self, x: float) -> float:
        return self.start + (x - self.area.left()) / self.pixels_per_second


class CurveLane:
    """A quantity's `values` at `times` [T]. There are fewer than T values while they are being measured."""

    def __init__(self, quantity: Quantity, times: np.ndarray, values: np.ndarray) -> None:
        self.quantity = quantity
        self.times = times[: len(values)]
        self.values = values
        self.title = quantity.title
        self.weight = 0.55 if quantity.value_range else 1.0
        low, high = quantity.value_range or (
            np.fmin.reduce(values, initial=np.nan),
            np.fmax.reduce(values, initial=np.nan),
        )
        self._value_range = (low - 1, high + 1) if low == high else (low, high)

    def compute_frame_y(self, box: QRectF, frame: int) -> float:
        """Return the height of the curve at `frame` when it is painted in `box`, or NaN."""
        return float(self._values_to_y(box, self.values[frame])) if frame < len(self.values) else np.nan

    def paint(self, painter: QPainter, box: QRectF, axis: TimeAxis) -> None:
        colour = self.quantity.colour
        margin = _draw_title(painter, box, self.title, colour)
        low, high = self._value_range
        range_text = f"{low:z,.0f} to {high:z,.0f} {self.quantity.unit}".strip()
        if (
            np.isfinite(low)
            and painter.fontMetrics().horizontalAdvance(self.title + range_text) < margin.width()
        ):
            painter.setPen(QColor(theme.get_colours().muted))
            painter.drawText(margin, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, range_text)
        first, last = np.searchsorted(self.times, (axis.start, axis.stop))
        visible = slice(max(first - 1, 0), last + 1)
        x = axis.times_to_x(self.times[visible])
        y = self._values_to_y(box, self.values[visible])
        painter.save()
        painter.setClipRect(box)
        if len(x) > box.width():
            _draw_column_ranges(painter, box, colour, x, y)
        else:
            for run in find_runs(np.isfinite(y)):
                _draw_polyline(painter, box, colour, np.column_stack([x[run], y[run]]))
        painter.restore()

    def _values_to_y(self, box: QRectF, values: np.ndarray) -> np.ndarray:
        low, high = self._value_range
        padding = min(MAX_CURVE_PADDING, box.height() / 8)
        y: np.ndarray = box.bottom() - padding - (values - low) / (high - low) * (box.height() - 2 * padding)
        return y


class SoundLane:
    title = "Sound"
    weight = 0.9

    def __init__(self, envelope: Envelope) -> None:
        self.envelope = envelope
        self._peak = max(float(envelope.high.max()), -float(envelope.low.min()), 1e-3)

    def paint(self, painter: QPainter, box: QRectF, axis: TimeAxis) -> None:
        colour = theme.get_colours().muted
        seconds_per_bin, minima, maxima = self.envelope
        _draw_title(painter, box, self.title, colour)
        column_times = axis.start + np.arange(int(box.width()) + 1) / axis.pixels_per_second
        bin_edges = (column_times / seconds_per_bin).astype(int)
        first_bins = bin_edges[:-1][bin_edges[:-1] < len(minima)]
        bin_count = bin_edges[-1] + 1
        scale = (box.height() / 2 - 1) / self._peak
        tops = box.center().y() - scale * np.maximum.reduceat(maxima[:bin_count], first_bins)
        bottoms = box.center().y() - scale * np.minimum.reduceat(minima[:bin_count], first_bins)
        for x, (top, bottom) in enumerate(zip(tops.tolist(), bottoms.tolist(), strict=True)):
            painter.fillRect(QRectF(box.left() + x, top - 0.4, 1, bottom - top + 0.8), QColor(colour))


class TierLane:
    weight = 0.0

    def __init__(self, tier: Tier) -> None:
        self.title = tier.name
        self.tier = tier
        self._times = np.array([(interval.start, interval.end) for interval in tier.intervals]).reshape(-1, 2)

    def paint(self, painter: QPainter, box: QRectF, axis: TimeAxis) -> None:
        colours = theme.get_colours()
        _draw_title(painter, box, self.title, colours.text)
        edges = axis.times_to_x(self._times).round()
        visible = np.flatnonzero((edges[:, 1] >= box.left()) & (edges[:, 0] <= box.right()))
        # Of the intervals that start in one pixel column, only the last can be wide enough to see.
        visible = visible[np.diff(edges[visible, 0], append=np.inf) > 0]
        painter.save()
        painter.setClipRect(box)
        painter.setPen(QColor(colours.text))
        for index, (left, right) in zip(visible.tolist(), edges[visible].tolist(), strict=True):
            start, end, label = self.tier.intervals[index]
            cell = QRectF(left, box.top(), max(right - left - 1, 1), box.height()).intersected(box)
            painter.fillRect(cell, theme.with_opacity(colours.muted, 0.25 if end > start else 1))
            alignment = Qt.AlignmentFlag.AlignCenter
            if end == start:
                next_left = edges[index + 1, 0] if index + 1 < len(edges) else np.inf
                cell = QRectF(
                    left + 3, box.top(), min(MAX_POINT_LABEL_WIDTH, next_left - left - 4), box.height()
                )
                alignment = Qt.AlignmentFlag.AlignVCenter
            if cell.width() >= MIN_LABEL_WIDTH:
                text = " ".join(label.split())
                text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(cell.width()))
                painter.drawText(cell, alignment, text)
        painter.restore()


def draw_ticks(painter: QPainter, axis: TimeAxis) -> None:
    colours = theme.get_colours()
    area = axis.area
    steps = (step for step in TICK_SECONDS if step * axis.pixels_per_second >= MIN_TICK_SPACING)
    step = next(steps, TICK_SECONDS[-1])
    decimals = max(0, -int(np.floor(np.log10(step))))
    for time in np.arange(np.ceil(axis.start / step), axis.stop / step) * step:
        x = round(axis.time_to_x(time))
        text = format_time(time, decimals)
        painter.fillRect(
            QRectF(x, area.top() - 14, 1, area.height() + 14), theme.with_opacity(colours.line, 0.6)
        )
        if x + 5 + painter.fontMetrics().horizontalAdvance(text) < area.right():
            painter.setPen(QColor(colours.muted))
            painter.drawText(QPointF(x + 5, area.top() - 5), text)


def draw_review_bands(painter: QPainter, axis: TimeAxis, times: np.ndarray, review_mask: np.ndarray) -> None:
    """Draw a band across all lanes for each run of the frames at `times` [T] that `review_mask` [T] marks."""
    area = axis.area
    colour = theme.get_colours().error
    half_frame = np.ptp(times) / (len(times) - 1) / 2 if len(times) > 1 else 0
    columns = np.arange(int(area.left()), int(area.right()))
    left_times = axis.start + (columns - area.left()) / axis.pixels_per_second
    right_times = axis.start + (columns + 1 - area.left()) / axis.pixels_per_second
    first = np.searchsorted(times[review_mask], left_times - half_frame)
    last = np.searchsorted(times[review_mask], right_times + half_frame)
    for run in find_runs(last > first):
        left = int(columns[run.start])
        width = run.stop - run.start
        painter.fillRect(QRectF(left, area.top(), width, area.height()), theme.with_opacity(colour, 0.12))
        painter.fillRect(QRectF(left, area.top() - 3, width, 3), QColor(colour))


def draw_keyframe_markers(painter: QPainter, axis: TimeAxis, times: np.ndarray) -> None:
    colours = theme.get_colours()
    painter.setPen(create_pen(colours.card))
    painter.setBrush(QColor(colours.content))
    for time in times[(times >= axis.start) & (times <= axis.stop)]:
        painter.drawPolygon(to_qpolygon(np.add(KEYFRAME_MARKER, (axis.time_to_x(time), axis.area.top()))))


def _draw_title(painter: QPainter, box: QRectF, title: str, colour: str) -> QRectF:
    """Draw `title` in the margin to the left of the lane `box`, and return that margin."""
    margin = QRectF(0, box.top(), box.left() - theme.SPACING, box.height())
    text = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, int(margin.width()))
    painter.setPen(QColor(colour))
    painter.drawText(margin, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip, text)
    return margin


def _draw_column_ranges(painter: QPainter, box: QRectF, colour: str, x: np.ndarray, y: np.ndarray) -> None:
    """Draw a dense curve of `x` [N] and `y` [N] as the range of `y` in each pixel column, ignoring NaN."""
    columns, starts = np.unique(x.astype(int), return_index=True)
    # A column extends to the next one's first value, so that the curve is continuous.
    next_values = y[np.append(starts[1:], -1)]
    tops = np.minimum(np.fmin.reduceat(y, starts), np.nan_to_num(next_values, nan=np.inf))
    bottoms = np.maximum(np.fmax.reduceat(y, starts), np.nan_to_num(next_values, nan=-np.inf))
    ranges = np.column_stack([columns, tops, bottoms])[np.isfinite(tops)].tolist()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.with_opacity(colour, 0.13))
    painter.drawRects([QRectF(column, bottom, 1, box.height()) for column, _, bottom in ranges])
    painter.setBrush(QColor(colour))
    painter.drawRects([QRectF(column, top - 0.7, 1, bottom - top + 1.4) for column, top, bottom in ranges])


def _draw_polyline(painter: QPainter, box: QRectF, colour: str, points: np.ndarray) -> None:
    """Draw the curve through `points` [N, 2], filled down to the bottom of `box`."""
    base = [[points[-1, 0], box.bottom()], [points[0, 0], box.bottom()]]
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.with_opacity(colour, 0.13))
    painter.drawPolygon(to_qpolygon(np.vstack([points, base])))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    # Qt strokes separate lines far faster than one long, jagged path.
    painter.setPen(create_pen(colour, 1.5))
    painter.drawLines([QLineF(*start, *end) for start, end in pairwise(points.tolist())])
    if len(points) == 1 or np.ptp(points[:, 0]) > 12 * len(points):
        painter.setPen(create_pen(colour, 4.5))
        painter.drawPoints(to_qpolygon(points))
