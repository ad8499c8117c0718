"""The video and the enlarged mouth, with contours that the user can drag, and requests for clicks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QBrush,
    QColor,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPolygonF,
    QTransform,
)

from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.lips.drawing import create_pen
from bilinear_studio.gui.widgets.image import ImageView, to_qpolygon
from bilinear_studio.lips.calibration import Calibration
from bilinear_studio.lips.contours import POINT_COUNT, RIGHT_CORNER

# These are drawn over video, so they are the same in the light and dark themes.
TRACKED_COLOUR = theme.DARK.style
EXPLORED_COLOUR = theme.DARK.content
KEYFRAME_COLOUR = theme.DARK.fourth
INNER_COLOUR = "#ffe9a8"
SHADOW_COLOUR = theme.with_opacity("#000000", 0.3)

# These are in screen pixels.
CORNER_RADIUS = 6
PICK_RADIUS = 14
DRAG_THRESHOLD = 3  # A press that moves less than this is a click, and corrects nothing.
MAGNIFIER_RADIUS = 48

MAGNIFIER_ZOOM = 4
MOUTH_REGION_WIDTH = 1.7  # In mouth widths.


@dataclass
class ClickRequest:
    """A request that the user click on the image. All coordinates are in stored pixels.

    Attributes:
        prompt: The instruction to show.
        on_done: Called with the points, shape [click_count, 2].
        boxes: The regions to choose from. Without any, a magnifier follows the cursor.
        clicks: The points so far.
    """

    prompt: str
    on_done: Callable[[np.ndarray], object]
    click_count: int
    boxes: Sequence[QRectF] = ()
    clicks: list[QPointF] = field(default_factory=list)


class VideoView(ImageView):
    """A frame with overlays. Each contour is [40, 2] in stored pixels, or None.

    Attributes:
        contour: The track's outer contour.
        inner_contour: The track's inner contour.
        explored_contour: The shape that the user selected on the lip surface.
        calibration: The known length to draw.
        badge: A short text to show over the image, or instead of a null image.
    """

    def __init__(self, name: str, is_enlarged: bool = False) -> None:
        super().__init__(name)
        self.contour: np.ndarray | None = None
        self.inner_contour: np.ndarray | None = None
        self.explored_contour: np.ndarray | None = None
        self.calibration: Calibration | None = None
        self.contour_colour = TRACKED_COLOUR
        self.badge = ""
        self._is_enlarged = is_enlarged

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.image.isNull():
            self._paint_placeholder()
            return
        transform = self.get_image_transform()
        image_area = transform.mapRect(QRectF(self.image.rect()).translated(-0.5, -0.5))
        area = image_area.intersected(QRectF(self.rect()))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            _draw_rounded_corners(painter, area)
            if self.inner_contour is not None:
                painter.setPen(create_pen(INNER_COLOUR, 1.3 if self._is_enlarged else 0.8))
                painter.drawPolygon(transform.map(to_qpolygon(self.inner_contour)))
            if self.contour is not None:
                points = transform.map(to_qpolygon(self.contour))
                _draw_contour(painter, points, self.contour_colour)
                if self._is_enlarged:
                    _draw_handles(painter, points)
            if self.explored_contour is not None:
                _draw_contour(painter, transform.map(to_qpolygon(self.explored_contour)), EXPLORED_COLOUR)
            if calibration := self.calibration:
                line = transform.map(QLineF(*calibration.start, *calibration.end))
                _draw_known_length(painter, line, calibration.length_mm)
            if self.badge:
                _draw_badge(painter, area, self.badge)

    def _paint_placeholder(self) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.with_opacity(theme.get_colours().muted, 0.08))
            painter.drawRoundedRect(self.rect(), CORNER_RADIUS, CORNER_RADIUS)
            painter.setPen(QColor(theme.get_colours().muted))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self.badge)


class InteractiveVideoView(VideoView):
    """Points 0-39 are those of the outer contour. In an enlarged view, 40-79 are those of the inner one."""

    drag_started = Signal()
    point_dragged = Signal(int, np.ndarray, bool)
    """The point's index, its new position [2] in stored pixels, and whether it moves alone."""
    drag_finished = Signal()
    click_request_changed = Signal()

    def __init__(self, name: str, is_enlarged: bool = False) -> None:
        super().__init__(name, is_enlarged)
        self.setMouseTracking(True)
        self.click_request: ClickRequest | None = None
        self._active_point_index: int | None = None
        self._press_position: QPointF | None = None
        self._cursor_position: QPointF | None = None
        self._drag_offset = QPointF()
        self._is_dragging = False

    def set_click_request(self, request: ClickRequest | None) -> None:
        """Start collecting clicks for `request`, or stop for None."""
        self.click_request = request
        self._set_active_point(None)
        self.click_request_changed.emit()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or self.image.isNull():
            return
        if self.click_request:
            self._add_click(self.click_request, self.map_to_image(event.position()))
            return
        self._set_active_point(self._pick_point(event.position()))
        if self._active_point_index is not None:
            self._press_position = event.position()
            self._drag_offset = self._list_handle_positions()[self._active_point_index] - event.position()
            self.drag_started.emit()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = self._cursor_position = event.position()
        if self._press_position is None:
            self._set_active_point(None if self.click_request else self._pick_point(position))
        elif self._is_dragging or (position - self._press_position).manhattanLength() >= DRAG_THRESHOLD:
            self._is_dragging = True
            point = self.map_to_image(position + self._drag_offset)
            target = np.clip((point.x(), point.y()), 0, (self.image.width() - 1, self.image.height() - 1))
            moves_alone = event.modifiers() != Qt.KeyboardModifier.NoModifier
            self.point_dragged.emit(self._active_point_index, target, moves_alone)

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self._press_position is not None:
            self._press_position = None
            self._is_dragging = False
            self._set_active_point(None)
            self.drag_finished.emit()

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self._cursor_position = None
        if self._press_position is None:
            self._set_active_point(None)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        transform = self.get_image_transform()
        request = self.click_request
        highlighted_points = []
        if (index := self._active_point_index) is not None:
            highlighted_points = self._list_handle_positions()[index : index + 1]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if request:
                highlighted_points = [transform.map(click) for click in request.clicks]
                painter.setPen(create_pen(EXPLORED_COLOUR, 2))
                for box in request.boxes:
                    painter.drawRoundedRect(transform.mapRect(box), 6, 6)
                _draw_badge(painter, transform.mapRect(self.get_visible_region()), request.prompt)
            painter.setBrush(Qt.BrushStyle.NoBrush)
            for pen in (create_pen(SHADOW_COLOUR, 3.5), create_pen("white", 1.5)):
                painter.setPen(pen)
                for point in highlighted_points:
                    painter.drawEllipse(point, 6, 6)
            if request and not request.boxes and self._cursor_position:
                self._draw_magnifier(painter, self._cursor_position)

    def _draw_magnifier(self, painter: QPainter, cursor: QPointF) -> None:
        """Enlarge the image under `cursor`, since a click's error scales every calibrated measure."""
        direction = -1 if cursor.y() > 2.6 * MAGNIFIER_RADIUS else 1
        centre = cursor + QPointF(0, 1.6 * MAGNIFIER_RADIUS * direction)
        zoom = (
            QTransform.fromTranslate(centre.x(), centre.y())
            .scale(MAGNIFIER_ZOOM, MAGNIFIER_ZOOM)
            .translate(-cursor.x(), -cursor.y())
        )
        brush = QBrush(self.image)
        brush.setTransform(QTransform.fromTranslate(-0.5, -0.5) * self.get_image_transform() * zoom)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.setBrush(brush)
        painter.drawEllipse(centre, MAGNIFIER_RADIUS, MAGNIFIER_RADIUS)
        painter.setPen(create_pen("white", 1))
        for offset in (QPointF(8, 0), QPointF(0, 8)):
            painter.drawLine(centre - offset, centre + offset)

    def _add_click(self, request: ClickRequest, point: QPointF) -> None:
        if not self.get_visible_region().contains(point):
            return
        request.clicks.append(point)
        self.update()
        if len(request.clicks) == request.click_count:
            self.set_click_request(None)
            request.on_done(np.array([(click.x(), click.y()) for click in request.clicks]))

    def _list_handle_positions(self) -> list[QPointF]:
        transform = self.get_image_transform()
        contours = (self.contour, self.inner_contour if self._is_enlarged else None)
        return [
            transform.map(QPointF(*point)) for contour in contours if contour is not None for point in contour
        ]

    def _pick_point(self, position: QPointF) -> int | None:
        """Return the index of the nearest point within `PICK_RADIUS` of `position`."""
        distances = np.array([QLineF(handle, position).length() for handle in self._list_handle_positions()])
        distances[POINT_COUNT:] += DRAG_THRESHOLD  # The contours meet at the corners. The outer has priority.
        return int(distances.argmin()) if len(distances) and distances.min() <= PICK_RADIUS else None

    def _set_active_point(self, index: int | None) -> None:
        self._active_point_index = index
        if self.click_request:
            self.setCursor(Qt.CursorShape.CrossCursor)
        else:
            self.setCursor(Qt.CursorShape.ArrowCursor if index is None else Qt.CursorShape.PointingHandCursor)
        self.update()


def compute_mouth_region(clip: Clip, frame: int) -> QRectF | None:
    """Return the region to enlarge in `frame`. It is smoothed over time, so that the lips move within it."""
    if clip.get_contour(frame) is None:
        return None
    centre = np.nanmean(clip.contours[max(0, frame - 2) : frame + 3, ::RIGHT_CORNER], axis=(0, 1))
    width = MOUTH_REGION_WIDTH * np.nanmean(clip.arrays.measures[max(0, frame - 40) : frame + 41, 0])
    size = np.array([width / clip.source.pixel_aspect, 0.7 * width])
    return QRectF(*(centre - size / 2), *size)


def _draw_contour(painter: QPainter, points: QPolygonF, colour: str) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (create_pen(SHADOW_COLOUR, 3.5), create_pen(colour, 2)):
        painter.setPen(pen)
        painter.drawPolygon(points)


def _draw_handles(painter: QPainter, points: QPolygonF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor("white"))
    for index in range(points.size()):
        radius = 1.6 if index % RIGHT_CORNER else 3.0
        painter.drawEllipse(points.at(index), radius, radius)


def _draw_badge(painter: QPainter, area: QRectF, text: str) -> None:
    """Draw `text` at the top left of `area`, on a background that makes it legible over any image."""
    painter.setFont(theme.get_small_font())
    size = painter.fontMetrics().size(0, text)
    box = QRectF(
        area.left() + theme.SPACING, area.top() + theme.SPACING, size.width() + 18, size.height() + 8
    )
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(theme.with_opacity(theme.DARK.window, 0.8))
    painter.drawRoundedRect(box, box.height() / 2, box.height() / 2)
    painter.setPen(QColor(theme.DARK.text))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def _draw_known_length(painter: QPainter, line: QLineF, length_mm: float) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (create_pen(SHADOW_COLOUR, 3.5), create_pen("white", 1.5)):
        painter.setPen(pen)
        painter.drawLine(line)
        for endpoint in (line.p1(), line.p2()):
            painter.drawEllipse(endpoint, 2.5, 2.5)
    _draw_badge(painter, QRectF(line.center() - QPointF(40, 40), line.center()), f"{length_mm:g} mm")


def _draw_rounded_corners(painter: QPainter, area: QRectF) -> None:
    """Paint over each corner of `area`. Clipping the whole image would be slower, and aliased."""
    mask = QPainterPath(QPointF(-1, -1))
    mask.lineTo(CORNER_RADIUS, -1)
    mask.arcTo(0, 0, 2 * CORNER_RADIUS, 2 * CORNER_RADIUS, 90, 90)
    mask.lineTo(-1, CORNER_RADIUS)
    for index, corner in enumerate((area.topLeft(), area.topRight(), area.bottomRight(), area.bottomLeft())):
        painter.translate(corner)
        painter.rotate(90 * index)
        painter.fillPath(mask, QColor(theme.get_colours().card))
        painter.resetTransform()
