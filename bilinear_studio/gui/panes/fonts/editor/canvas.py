"""The zoomable view of one glyph, with its neighbours, control points, guidelines and side bearings."""

from enum import IntEnum
from typing import override

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QTransform, QWheelEvent
from PySide6.QtWidgets import QWidget

from bilinear_studio.documents.fonts.editor.document import FontDocument
from bilinear_studio.documents.fonts.editor.outline_editing import PointIndex, compute_smooth_mask
from bilinear_studio.documents.fonts.editor.state import Y_AXIS
from bilinear_studio.glyphs.outlines import compute_bounds, get_cubics, get_line_mask
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.fonts.paths import get_glyph_path

DISPLAY_UNITS_PER_EM = 1000
"""Lengths are shown in thousandths of an em, whatever the font's own units."""
HIT_RADIUS = 7  # Pixels within which a click hits a point or a line.
MIN_ZOOM = 0.25
MAX_ZOOM = 40.0
PAN_BUTTONS = Qt.MouseButton.MiddleButton | Qt.MouseButton.RightButton
BEARING_HANDLE_WIDTH = 46
BEARING_HANDLE_HEIGHT = 20
METRIC_TITLES = ("Baseline", "Cap height", "x-height", "Descender")
"""In the order of the fields of `VerticalMetrics`."""


class BearingSide(IntEnum):
    """A side bearing. Its line is at x = value * advance."""

    LEFT = 0
    RIGHT = 1


class EmViewport(QWidget):
    """A plane in ems with y up. The wheel zooms it, and the middle or right button pans it."""

    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self.setMouseTracking(True)
        self.setMinimumSize(300, 200)
        self._fitted_rect = QRectF(0, 0, 1, 1)
        self._centre = np.array([0.5, 0.5])
        self._zoom = 1.0
        self._mouse_position = QPointF()
        theme.changed.connect(self.update)

    @property
    def pixels_per_em(self) -> float:
        rect = self._fitted_rect
        return self._zoom * min(self.width() / rect.width(), self.height() / rect.height())

    @property
    def hit_distance(self) -> float:
        """`HIT_RADIUS` in ems."""
        return HIT_RADIUS / self.pixels_per_em

    def get_transform(self) -> QTransform:
        """Return the transform from ems to pixels."""
        scale = self.pixels_per_em
        x, y = self._centre
        return QTransform(scale, 0, 0, -scale, self.width() / 2 - scale * x, self.height() / 2 + scale * y)

    def map_to_pixels(self, x: float, y: float) -> QPointF:
        return self.get_transform().map(QPointF(x, y))

    def map_to_ems(self, position: QPointF) -> np.ndarray:
        point = self.get_transform().inverted()[0].map(position)
        return np.array([point.x(), point.y()])

    def fit_rect(self, rect: QRectF) -> None:
        """Show all of `rect`, which is in ems."""
        self._fitted_rect = rect
        self._zoom = 1.0
        self._centre = np.array([rect.center().x(), rect.center().y()])
        self.update()

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        """Multiply the zoom by `factor`, keeping the pixel `anchor`, or else the centre, fixed."""
        anchor = QRectF(self.rect()).center() if anchor is None else anchor
        anchor_in_ems = self.map_to_ems(anchor)
        self._zoom = float(np.clip(self._zoom * factor, MIN_ZOOM, MAX_ZOOM))
        self._centre += anchor_in_ems - self.map_to_ems(anchor)
        self.update()

    def draw_horizontal_line(
        self, painter: QPainter, y: float, title: str, colour: QColor, is_dashed: bool = False
    ) -> None:
        """Draw a line across the view at `y` ems, labelled with `title`."""
        pixel_y = round(self.map_to_pixels(0, y).y()) + 0.5
        painter.setPen(QPen(colour, 1, Qt.PenStyle.DashLine if is_dashed else Qt.PenStyle.SolidLine))
        painter.drawLine(QLineF(0, pixel_y, self.width(), pixel_y))
        painter.setPen(QColor(colour.rgb()))
        painter.setFont(theme.get_small_font())
        painter.drawText(QPointF(2, pixel_y - 4), title)

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(1.0015 ** event.angleDelta().y(), event.position())

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._mouse_position = event.position()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & PAN_BUTTONS:
            self._centre += self.map_to_ems(self._mouse_position) - self.map_to_ems(event.position())
        self._mouse_position = event.position()
        self.update()


class GlyphCanvas(EmViewport):
    """Draws the selected glyph. `ToolCanvas` adds the editing.

    Attributes:
        are_nodes_visible: Whether the outline is drawn with its control points, and not only filled.
        preview_glyph: The glyph during a drag, before it is committed.
        guidelines: The document's guidelines, or their preview during a drag.
        active_point: The control point that was last clicked.
        box_selection: The nodes that were selected with a box, and move together.
        selection_rect: That box during its drag, in pixels.
    """

    def __init__(self, document: FontDocument) -> None:
        super().__init__("Glyph canvas")
        self.document = document
        self.are_nodes_visible = True
        self.preview_glyph: Glyph | None = None
        self.guidelines = document.state.guidelines
        self.active_point: PointIndex | None = None
        self.box_selection: frozenset[PointIndex] = frozenset()
        self.selection_rect: QRectF | None = None
        document.glyphs_changed.connect(self._on_glyphs_changed)
        document.selection_changed.connect(self.fit_glyph)
        document.glyph_loaded.connect(self.fit_glyph)

    @property
    def glyph(self) -> Glyph:
        return self.preview_glyph or self.document.selected_glyph

    @property
    def selected_points(self) -> frozenset[PointIndex]:
        return self.box_selection or frozenset([self.active_point] if self.active_point else [])

    def clear_selection(self) -> None:
        self.active_point = None
        self.box_selection = frozenset()

    def fit_glyph(self) -> None:
        """Show the glyph's ink, its advance and the metric lines, with a margin."""
        self.clear_selection()
        left, bottom, right, top = compute_bounds(self.glyph)
        cap_height = self.document.metrics.cap_height
        lower_corner = QPointF(min(left, 0) - 0.12, min(bottom, -0.33 * cap_height) - 0.12)
        upper_corner = QPointF(max(right, self.glyph.advance) + 0.12, max(top, 1.12 * cap_height) + 0.08)
        self.fit_rect(QRectF(lower_corner, upper_corner))

    def get_bearing_x(self, side: BearingSide) -> float:
        """Return the x of the line of the bearing on `side`, in pixels."""
        return self.map_to_pixels(side * self.glyph.advance, 0).x()

    def get_bearing_handle(self, side: BearingSide) -> QRectF:
        """Return the drag handle of the bearing on `side`, in pixels. It lies outside the advance."""
        left = self.get_bearing_x(side) - (BEARING_HANDLE_WIDTH if side is BearingSide.LEFT else 0)
        top = self.height() - BEARING_HANDLE_HEIGHT - 1
        return QRectF(left, top, BEARING_HANDLE_WIDTH, BEARING_HANDLE_HEIGHT)

    def _on_glyphs_changed(self) -> None:
        self.guidelines = self.document.state.guidelines
        if not all(point.exists_in(self.glyph) for point in self.selected_points):
            self.clear_selection()
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.draw_contents(painter)

    def draw_contents(self, painter: QPainter) -> None:
        colours = theme.get_colours()
        self._draw_neighbours(painter)
        line_colour = theme.with_opacity(colours.muted, 0.45)
        for title, y in zip(METRIC_TITLES, self.document.metrics, strict=True):
            self.draw_horizontal_line(painter, y, title, line_colour, is_dashed=y != 0)
        path = self.get_transform().map(get_glyph_path(self.glyph))
        painter.fillPath(path, theme.with_opacity(colours.text, 0.2 if self.are_nodes_visible else 1))
        if self.are_nodes_visible:
            painter.strokePath(path, QPen(QColor(colours.text), 1.2))
            self._draw_control_points(painter)
            self._draw_selection(painter)
        self._draw_bearings(painter)
        self._draw_guidelines(painter)
        if self.active_point:
            x, y = self.active_point.get_position(self.glyph)
            label = f"{x * DISPLAY_UNITS_PER_EM:.0f}, {y * DISPLAY_UNITS_PER_EM:.0f}"
            painter.setPen(QColor(colours.content))
            painter.drawText(self.map_to_pixels(x, y) + QPointF(9, -9), label)

    def _draw_neighbours(self, painter: QPainter) -> None:
        """Draw n or H on both sides, because spacing is judged between straight-sided letters."""
        if neighbour := self.document.glyphs.get("n" if self.document.character.islower() else "H"):
            colour = theme.with_opacity(theme.get_colours().text, 0.055)
            for x in (-neighbour.advance, self.glyph.advance):
                transform = QTransform.fromTranslate(x, 0) * self.get_transform()
                painter.fillPath(transform.map(get_glyph_path(neighbour)), colour)

    def _draw_guidelines(self, painter: QPainter) -> None:
        colour = QColor(theme.get_colours().fourth)
        for axis, position in self.guidelines:
            label = f"{position * DISPLAY_UNITS_PER_EM:.0f}"
            if axis == Y_AXIS:
                # The indent clears the title of a metric line at the same height.
                self.draw_horizontal_line(painter, position, f"{'':24}{label}", colour)
            else:
                x = round(self.map_to_pixels(position, 0).x()) + 0.5
                painter.setPen(colour)
                painter.drawLine(QLineF(x, 0, x, self.height()))
                painter.drawText(QPointF(x + 4, 12), label)

    def _draw_bearings(self, painter: QPainter) -> None:
        colours = theme.get_colours()
        glyph = self.glyph
        left, _, right, _ = compute_bounds(glyph)
        for side, bearing in ((BearingSide.LEFT, left), (BearingSide.RIGHT, glyph.advance - right)):
            x = round(self.get_bearing_x(side)) + 0.5
            handle = self.get_bearing_handle(side)
            painter.setPen(theme.with_opacity(colours.style, 0.7))
            painter.drawLine(QLineF(x, 0, x, handle.center().y()))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.style))
            painter.drawRoundedRect(handle, 4, 4)
            painter.setPen(QColor(colours.card))
            label = str(round(bearing * DISPLAY_UNITS_PER_EM)) if glyph.contours else ""
            painter.drawText(handle, Qt.AlignmentFlag.AlignCenter, f"\u2039 {label} \u203a")
        label_rect = QRectF(
            self.get_bearing_handle(BearingSide.LEFT).topRight(),
            self.get_bearing_handle(BearingSide.RIGHT).bottomLeft(),
        )
        painter.setPen(QColor(colours.muted))
        label = f"Width {glyph.advance * DISPLAY_UNITS_PER_EM:.0f}"
        painter.drawText(label_rect, Qt.AlignmentFlag.AlignCenter, label)

    def _draw_control_points(self, painter: QPainter) -> None:
        """Draw the handles, smooth nodes as circles, and corner nodes as squares."""
        colours = theme.get_colours()
        transform = self.get_transform()
        scale = [transform.m11(), transform.m22()]
        offset = [transform.dx(), transform.dy()]
        for contour in self.glyph.contours:
            curves = get_cubics(contour) * scale + offset
            curved_segments = curves[~get_line_mask(contour)]
            painter.setPen(theme.with_opacity(colours.muted, 0.8))
            painter.setBrush(QColor(colours.card))
            painter.drawLines([QLineF(*tangent) for tangent in curved_segments.reshape(-1, 4).tolist()])
            for handle in curved_segments[:, 1:3].reshape(-1, 2).tolist():
                painter.drawEllipse(QPointF(*handle), 2.2, 2.2)
            painter.setPen(QColor(colours.card))
            painter.setBrush(QColor(colours.style))
            for (x, y), is_smooth in zip(curves[:, 0].tolist(), compute_smooth_mask(contour), strict=True):
                if is_smooth:
                    painter.drawEllipse(QPointF(x, y), 4, 4)
                else:
                    painter.drawRect(QRectF(x - 3.5, y - 3.5, 7, 7))

    def _draw_selection(self, painter: QPainter) -> None:
        colours = theme.get_colours()
        painter.setBrush(QColor(colours.content))
        for point in self.selected_points:
            painter.drawEllipse(self.map_to_pixels(*point.get_position(self.glyph)), 5.5, 5.5)
        if self.selection_rect:
            painter.setPen(QColor(colours.content))
            painter.setBrush(theme.with_opacity(colours.content, 0.12))
            painter.drawRect(self.selection_rect)
