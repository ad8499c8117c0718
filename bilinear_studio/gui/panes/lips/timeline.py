"""Measures, sound and tiers on one time axis, which is also the scrubbing slider."""

from collections.abc import Sequence
from itertools import pairwise
from typing import override

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QBrush, QColor, QMouseEvent, QPainter, QPaintEvent, QRegion, QWheelEvent
from PySide6.QtWidgets import QAbstractSlider, QSizePolicy

from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.lips.drawing import CachedLayer, create_pen
from bilinear_studio.gui.panes.lips.lanes import (
    CurveLane,
    Lane,
    TimeAxis,
    draw_keyframe_markers,
    draw_review_bands,
    draw_ticks,
)

# These are in screen pixels.
RULER_HEIGHT = 22
OVERVIEW_HEIGHT = 8
HANDLE_RADIUS = 6
LANE_SPACING = 3

MIN_VISIBLE_SECONDS = 0.4
WHEEL_STEP = 120  # Qt's `angleDelta` for one notch.


class Timeline(QAbstractSlider):
    """Its value is the current frame. `valueChanged` is emitted only when the user moves it."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Timeline")
        self.setOrientation(Qt.Orientation.Horizontal)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.lanes: Sequence[Lane] = ()
        self._clip: Clip | None = None
        self._lane_layer = CachedLayer(self, self._paint_lanes)
        self._visible_range = (0.0, 1.0)
        self._playhead_time = 0.0

    @property
    def axis(self) -> TimeAxis:
        margin = self.fontMetrics().horizontalAdvance("Outer height 00 to 00 mm")
        area = QRectF(self.rect()).adjusted(margin, RULER_HEIGHT, -HANDLE_RADIUS, -OVERVIEW_HEIGHT)
        return TimeAxis(*self._visible_range, area)

    def show_clip(self, clip: Clip) -> None:
        self._clip = clip
        self._set_visible_range(0, np.inf)
        self.show_track()

    def show_lanes(self, lanes: Sequence[Lane]) -> None:
        self.lanes = lanes
        self._lane_layer.invalidate_cache()

    def show_track(self) -> None:
        self.show_position()
        self._lane_layer.invalidate_cache()

    def show_position(self) -> None:
        """Move the playhead to the clip's position, and scroll if that is out of view."""
        if not (clip := self._clip):
            return
        with QSignalBlocker(self):
            self.setMaximum(len(clip.times) - 1)
            self.setValue(clip.current_frame)
        start, stop = self._visible_range
        duration = stop - start
        look_ahead = 0 if self.isSliderDown() else 0.8 * duration
        if clip.position > stop:
            self._set_visible_range(clip.position + look_ahead - duration, duration)
        elif clip.position < start:
            self._set_visible_range(clip.position - look_ahead, duration)
        self.update(self._get_playhead_region(self._playhead_time) + self._get_playhead_region(clip.position))
        self._playhead_time = clip.position

    def zoom_by(self, factor: float, fixed_time: float | None = None) -> None:
        """Enlarge by `factor` about `fixed_time`, which is by default the playhead's."""
        fixed_time = self._playhead_time if fixed_time is None else fixed_time
        start, stop = self._visible_range
        duration = max((stop - start) / factor, MIN_VISIBLE_SECONDS)
        self._set_visible_range(fixed_time - (fixed_time - start) * duration / (stop - start), duration)

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(320, RULER_HEIGHT + OVERVIEW_HEIGHT + 120)

    @override
    def sliderChange(self, change: QAbstractSlider.SliderChange) -> None:
        """Do nothing: the base class would repaint everything when only the playhead has moved."""

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_on_axis = event.position().x() > self.axis.area.left() - HANDLE_RADIUS
        if event.button() == Qt.MouseButton.LeftButton and is_on_axis:
            self.setSliderDown(True)
            self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown() and (clip := self._clip):
            time = self.axis.x_to_time(event.position().x())
            frame = clip.find_frame(time)
            self.setSliderPosition(frame + int(np.abs(clip.times[frame : frame + 2] - time).argmin()))

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(False)

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        x_steps = event.angleDelta().x() / WHEEL_STEP
        y_steps = event.angleDelta().y() / WHEEL_STEP
        start, stop = self._visible_range
        if abs(x_steps) > abs(y_steps) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._set_visible_range(start - 0.1 * (x_steps + y_steps) * (stop - start), stop - start)
        else:
            self.zoom_by(1.3**y_steps, self.axis.x_to_time(event.position().x()))

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        background = self._lane_layer.get_pixmap()
        colours = theme.get_colours()
        axis = self.axis
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, background)
            if not self._clip or not axis.start <= self._playhead_time <= axis.stop:
                return
            x = axis.time_to_x(self._playhead_time)
            top = RULER_HEIGHT - HANDLE_RADIUS - 3
            frame = self._clip.find_frame(self._playhead_time)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(QRectF(x - 0.75, top, 1.5, axis.area.bottom() - top), QColor(colours.text))
            painter.setPen(create_pen(colours.card, 1.5))
            painter.setBrush(QColor(colours.text if self.hasFocus() else colours.muted))
            painter.drawEllipse(QPointF(x, top), HANDLE_RADIUS - 1, HANDLE_RADIUS - 1)
            for lane, box in self._compute_lane_boxes():
                if isinstance(lane, CurveLane) and np.isfinite(y := lane.compute_frame_y(box, frame)):
                    painter.setBrush(QColor(lane.quantity.colour))
                    painter.drawEllipse(QPointF(x, y), 3.5, 3.5)

    @property
    def _total_duration(self) -> float:
        return max(float(self._clip.times[-1]) if self._clip else 0, MIN_VISIBLE_SECONDS)

    def _set_visible_range(self, start: float, duration: float) -> None:
        duration = min(duration, self._total_duration)
        start = min(max(start, 0.0), self._total_duration - duration)
        # Rounding must not leave the last frame just out of view.
        self._visible_range = (start, start + duration + 1e-9)
        self._lane_layer.invalidate_cache()

    def _get_playhead_region(self, time: float) -> QRegion:
        x = min(max(self.axis.time_to_x(time), 0), self.width())
        return QRegion(int(x) - HANDLE_RADIUS - 1, 0, 2 * HANDLE_RADIUS + 4, self.height())

    def _compute_lane_boxes(self) -> list[tuple[Lane, QRectF]]:
        """A tier is one line of text high, if that fits. The other lanes divide the rest by weight."""
        area = self.axis.area
        tier_count = sum(not lane.weight for lane in self.lanes)
        tier_height = min(self.fontMetrics().height() + 4, area.height() / max(len(self.lanes), 1))
        total_weight = sum(lane.weight for lane in self.lanes) or 1
        height_per_weight = (area.height() - tier_count * tier_height) / total_weight
        heights = [height_per_weight * lane.weight or tier_height for lane in self.lanes]
        edges = np.cumsum([area.top(), *heights]).round().tolist()
        return [
            (lane, QRectF(area.left(), top, area.width(), max(bottom - top - LANE_SPACING, 1)))
            for lane, (top, bottom) in zip(self.lanes, pairwise(edges), strict=True)
        ]

    def _paint_lanes(self, painter: QPainter) -> None:
        if not (clip := self._clip):
            return
        axis = self.axis
        colours = theme.get_colours()
        track = clip.track
        tracked_x = np.inf
        if not clip.status.is_complete:
            tracked_x = axis.time_to_x(clip.times[max(0, clip.tracked_count - 1)])
        draw_ticks(painter, axis)
        for lane, box in self._compute_lane_boxes():
            painter.fillRect(box, theme.with_opacity(colours.muted, 0.06))
            if isinstance(lane, CurveLane) and tracked_x < box.right():
                untracked_box = box.adjusted(max(0, tracked_x - box.left()), 0, 0, 0)
                painter.fillRect(untracked_box, QBrush(QColor(colours.line), Qt.BrushStyle.BDiagPattern))
            lane.paint(painter, box, axis)
        draw_review_bands(painter, axis, track.times, clip.review_mask)
        draw_keyframe_markers(painter, axis, track.times[track.keyframes])
        if axis.stop - axis.start < self._total_duration:
            self._paint_overview(painter, axis)

    def _paint_overview(self, painter: QPainter, axis: TimeAxis) -> None:
        """Paint a bar that shows the visible range within the whole clip."""
        colours = theme.get_colours()
        full_axis = TimeAxis(0, self._total_duration, axis.area)
        y = self.height() - OVERVIEW_HEIGHT / 2
        for colour, bar in ((colours.control, full_axis), (colours.muted, axis)):
            painter.setPen(create_pen(colour, 4))
            painter.drawLine(
                QPointF(full_axis.time_to_x(bar.start), y), QPointF(full_axis.time_to_x(bar.stop), y)
            )
