"""The contour's coordinates on the lip surface: a map of shapes, and a slider for each direction."""

from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QPointF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QSizePolicy, QWidget

from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.lips.drawing import CachedLayer, create_pen
from bilinear_studio.gui.widgets.image import to_qpolygon
from bilinear_studio.gui.widgets.layout import clear_layout, create_column
from bilinear_studio.gui.widgets.sliders import SliderRow
from bilinear_studio.surfaces.chart import Chart

SLIDER_RANGE = (-4, 4)  # In standard deviations.
THUMBNAIL_SIZE = QSize(36, 28)
CELL_SIZE = 44  # In screen pixels.
HANDLE_RADIUS = 5.5
MAX_PLOTTED_FRAMES = 1500
TRAIL_FRAME_COUNT = 8


class LipSurfacePanel(QWidget):
    """Follows the current frame. Moving the handle or a slider explores from there, and edits nothing."""

    exploration_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.map = LipSurfaceMap()
        self.map.dragged.connect(lambda x, y: self._explore_coordinates(0, x, y))
        self.slider_rows: list[SliderRow] = []
        self._slider_layout = create_column(spacing=0)
        self.setLayout(create_column((self.map, 1), self._slider_layout))
        theme.changed.connect(self._update_thumbnails)

    @property
    def explored_coordinates(self) -> np.ndarray | None:
        """Shape [dimension], or None while the panel follows the track."""
        return self.map.explored_coordinates

    def show_clip(self, clip: Clip) -> None:
        self.map.clip = clip
        self.map.frame = 0
        self.map.explored_coordinates = None
        self.map.show_track()
        if len(self.slider_rows) != clip.chart.dimension:
            clear_layout(self._slider_layout)
            self.slider_rows = [
                SliderRow(f"Direction {number} of the lip surface", str(number), span=SLIDER_RANGE)
                for number in range(1, clip.chart.dimension + 1)
            ]
            for axis, row in enumerate(self.slider_rows):
                row.moved.connect(partial(self._explore_coordinates, axis))
                self._slider_layout.addWidget(row)
        self._update_thumbnails()

    def show_frame(self, frame: int) -> None:
        if frame != self.map.frame:
            self.map.frame = frame
            self.map.explored_coordinates = None
        self._show_coordinates()

    def stop_exploring(self) -> None:
        self._set_explored_coordinates(None)

    def _get_coordinates(self, clip: Clip) -> np.ndarray:
        if self.explored_coordinates is None:
            return np.array(clip.arrays.chart_coordinates[self.map.frame])
        return self.explored_coordinates.copy()

    def _explore_coordinates(self, first_axis: int, *values: float) -> None:
        if (clip := self.map.clip) and clip.get_contour(self.map.frame) is not None:
            coordinates = self._get_coordinates(clip)
            coordinates[first_axis : first_axis + len(values)] = values
            self._set_explored_coordinates(coordinates)

    def _set_explored_coordinates(self, coordinates: np.ndarray | None) -> None:
        self.map.explored_coordinates = coordinates
        self._show_coordinates()
        self.exploration_changed.emit()

    def _show_coordinates(self) -> None:
        if clip := self.map.clip:
            for row, value in zip(self.slider_rows, self._get_coordinates(clip).tolist(), strict=True):
                row.setEnabled(not np.isnan(value))
                row.slider.accent = 0 if self.explored_coordinates is None else 1
                row.set_float_value(0 if np.isnan(value) else value)
                row.slider.update()
            self.map.update()

    def _update_thumbnails(self) -> None:
        if clip := self.map.clip:
            for axis, row in enumerate(self.slider_rows):
                row.thumbnail_label.setPixmap(_render_thumbnail(clip.chart, axis, self.devicePixelRatioF()))
                row.thumbnail_label.show()


class LipSurfaceMap(QWidget):
    """The first two directions, with a grid of the shapes there and a dot for each tracked frame."""

    dragged = Signal(float, float)
    """The first two coordinates under the cursor."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Map of the lip surface")
        self.setToolTip("The first two directions of the lip surface. Drag to try other shapes.")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(160, 90)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.clip: Clip | None = None
        self.frame = 0
        self.explored_coordinates: np.ndarray | None = None
        self._plotted_coordinates = np.empty((0, 2))
        self._bounds = (np.full(2, -1.0), np.full(2, 1.0))
        self._shape_layer = CachedLayer(self, self._paint_shapes)
        self._dot_layer = CachedLayer(self, self._paint_dots)

    def show_track(self) -> None:
        """Redraw the dots, with bounds that contain 99 % of them on each axis."""
        if not (clip := self.clip):
            return
        stride = 1 + clip.tracked_count // MAX_PLOTTED_FRAMES
        coordinates = clip.arrays.chart_coordinates[: clip.tracked_count : stride, :2]
        self._plotted_coordinates = coordinates[np.isfinite(coordinates[:, 0])]
        low, high = np.quantile(np.vstack([self._plotted_coordinates, [0, 0]]), [0.005, 0.995], axis=0)
        bounds = (np.floor(2 * np.minimum(low - 0.4, -2)) / 2, np.ceil(2 * np.maximum(high + 0.4, 2)) / 2)
        if not np.array_equal(bounds, self._bounds):
            self._bounds = bounds
            self._shape_layer.invalidate_cache()
        self._dot_layer.invalidate_cache()

    def map_to_widget(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the pixels [..., 2] of `coordinates` [..., dimension], clamped to the widget."""
        low, high = self._bounds
        fractions = (coordinates[..., :2] - low) / (high - low) * (1, -1) + (0, 1)
        margin = HANDLE_RADIUS + 1
        positions: np.ndarray = (fractions * self._size).clip(margin, self._size - margin)
        return positions

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.dragged.emit(*self._map_to_chart(np.array([event.position().x(), event.position().y()])))

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        background = self._dot_layer.get_pixmap()
        colours = theme.get_colours()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, background)
            if not self.clip or self.clip.get_contour(self.frame) is None:
                return
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            recent_frames = slice(max(0, self.frame - TRAIL_FRAME_COUNT), self.frame + 1)
            trail = self.map_to_widget(self.clip.arrays.chart_coordinates[recent_frames])[::-1]
            for age in range(len(trail) - 1):
                if np.isnan(trail[age + 1, 0]):
                    break
                opacity = 0.8 * (1 - age / TRAIL_FRAME_COUNT)
                painter.setPen(create_pen(theme.with_opacity(colours.text, opacity), 1.5))
                painter.drawLine(QPointF(*trail[age]), QPointF(*trail[age + 1]))
            tracked_point = QPointF(*trail[0])
            handles = [(tracked_point, colours.style)]
            if self.explored_coordinates is not None:
                explored_point = QPointF(*self.map_to_widget(self.explored_coordinates))
                handles.append((explored_point, colours.content))
                painter.setPen(create_pen(colours.content, 1.5))
                painter.drawLine(tracked_point, explored_point)
            painter.setPen(create_pen(colours.text, 1.5))
            for centre, colour in handles:
                painter.setBrush(QColor(colour))
                painter.drawEllipse(centre, HANDLE_RADIUS, HANDLE_RADIUS)

    @property
    def _size(self) -> np.ndarray:
        return np.array([self.width(), self.height()])

    def _map_to_chart(self, positions: np.ndarray) -> np.ndarray:
        """Return the first two coordinates [..., 2] at the pixels `positions` [..., 2]."""
        low, high = self._bounds
        fractions = (positions / self._size).clip(0, 1) * (1, -1) + (0, 1)
        coordinates: np.ndarray = low + fractions * (high - low)
        return coordinates

    def _paint_shapes(self, painter: QPainter) -> None:
        if not self.clip:
            return
        chart = self.clip.chart
        colours = theme.get_colours()
        cell_counts = np.maximum(self._size // CELL_SIZE, 1)
        centres = (np.indices(cell_counts).reshape(2, -1).T + 0.5) * self._size / cell_counts
        shapes = chart.compute_points(np.pad(self._map_to_chart(centres), ((0, 0), (0, chart.dimension - 2))))
        painter.setPen(create_pen(theme.with_opacity(colours.muted, 0.5)))
        painter.setBrush(theme.with_opacity(colours.muted, 0.08))
        for centre, shape in zip(centres, shapes, strict=True):
            painter.drawPolygon(to_qpolygon(centre + 0.72 * CELL_SIZE * shape.reshape(-1, 2)))

    def _paint_dots(self, painter: QPainter) -> None:
        painter.drawPixmap(0, 0, self._shape_layer.get_pixmap())
        painter.setPen(create_pen(theme.with_opacity(theme.get_colours().style, 0.35), 3))
        painter.drawPoints(to_qpolygon(self.map_to_widget(self._plotted_coordinates)))


def _render_thumbnail(chart: Chart, axis: int, pixel_ratio: float) -> QPixmap:
    """Return the shape at -2 standard deviations along `axis`, filled, under the outline of that at +2."""
    pixmap = QPixmap(THUMBNAIL_SIZE * pixel_ratio)
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    shapes = chart.compute_points(np.outer([-2, 2], np.eye(chart.dimension)[axis])).reshape(2, -1, 2)
    centre = np.array([THUMBNAIL_SIZE.width(), THUMBNAIL_SIZE.height()]) / 2
    low_shape, high_shape = centre + shapes * ((centre - 2) / np.abs(shapes).max(axis=(0, 1))).min()
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.with_opacity(theme.get_colours().muted, 0.35))
        painter.drawPolygon(to_qpolygon(low_shape))
        painter.setPen(create_pen(theme.get_colours().style, 1.2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawPolygon(to_qpolygon(high_shape))
    return pixmap
