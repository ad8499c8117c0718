"""Each factor's labels as points on two of its coefficients, with the current point draggable."""

from typing import override

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QSpinBox, QWidget

from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.explore.display import StateThrottle, normalize_observation
from bilinear_studio.gui.widgets.deferred_update import DeferredUpdate
from bilinear_studio.gui.widgets.grid_view import ARROW_KEY_OFFSETS
from bilinear_studio.gui.widgets.image import render_icon
from bilinear_studio.gui.widgets.layout import (
    ElidedLabel,
    FactorDot,
    clear_layout,
    create_column,
    create_label,
    create_row,
    create_scroll_area,
    wrap_layout,
)
from bilinear_studio.gui.widgets.outline import is_outline

MAX_THUMBNAIL_COUNT = 80
MAX_NAME_COUNT = 240
UNDO_TITLE = "move on the map"

# In pixels.
MARGIN = 22
ICON_SIDE = 28
DOT_CLEARANCE = 4.0
CLICK_RADIUS = 14
DRAG_THRESHOLD = 3
KEY_STEP = 8
MIN_TITLE_WIDTH = 44
AXIS_BOX_WIDTH = 60


class _CollisionMap:
    """The rectangles already used inside `bounds`."""

    def __init__(self, bounds: QRectF) -> None:
        self._bounds = bounds
        self._rects: list[QRectF] = []

    def try_reserve(self, rect: QRectF) -> bool:
        """Reserve `rect` and return True, if it is inside the bounds and overlaps no other."""
        is_free = self._bounds.contains(rect) and not any(map(rect.intersects, self._rects))
        if is_free:
            self._rects.append(rect)
        return is_free


class FactorMap(QWidget):
    """A drag anywhere sets the two plotted coefficients. A click on a label selects it."""

    def __init__(self, document: ExploreDocument, factor: int) -> None:
        super().__init__()
        self.setAccessibleName(f"Map of {document.layout.factors[factor].name}")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setFont(theme.get_small_font())
        self._document = document
        self._factor = factor
        self._components = [0, 0]
        self._background: QPixmap | None = None
        self._background_interpolator = document.interpolator
        self._click_position: QPointF | None = None
        """Where the button was pressed, until the mouse moves far enough to start a drag."""
        theme.changed.connect(self._invalidate_background)

    def set_components(self, x_component: int, y_component: int) -> None:
        self._components = [x_component, y_component]
        self._invalidate_background()

    def map_to_pixels(self, vectors: np.ndarray) -> np.ndarray:
        """Return the widget coordinates [..., 2] of coefficient `vectors` [..., r_f]."""
        scale, offset = self._compute_transform()
        pixels: np.ndarray = vectors[..., self._components] * scale + offset
        return pixels

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._click_position = event.position()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        start = self._click_position
        if start is None or (event.position() - start).manhattanLength() > DRAG_THRESHOLD:
            self._click_position = None
            self._preview_pixel(np.clip(event.position().toTuple(), 0, self.size().toTuple()))

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._click_position is not None:
            pixel = np.array(self._click_position.toTuple())
            label_pixels = self.map_to_pixels(self._document.model.vectors[self._factor])
            distances = np.linalg.norm(label_pixels - pixel, axis=1)
            if distances.min() < CLICK_RADIUS:
                self._document.select_labels({self._factor: int(distances.argmin())})
                return
            self._preview_pixel(pixel)
        self._document.commit_state(UNDO_TITLE)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ARROW_KEY_OFFSETS:
            dy, dx = ARROW_KEY_OFFSETS[Qt.Key(event.key())]
            pixel = self.map_to_pixels(self._document.point[self._factor])
            self._preview_pixel(pixel + KEY_STEP * np.array([dx, dy]))
            self._document.commit_state(UNDO_TITLE)
        else:
            super().keyPressEvent(event)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._invalidate_background()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        document = self._document
        colours = theme.get_colours()
        if not self._background or self._background_interpolator is not document.interpolator:
            self._background = self._render_background()
            self._background_interpolator = document.interpolator
        pixel = np.clip(self.map_to_pixels(document.point[self._factor]), 0, self.size().toTuple())
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._background)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colours.text if self.hasFocus() else colours.card), 2))
            painter.setBrush(QColor(colours.get_factor_colour(self._factor)))
            painter.drawEllipse(QPointF(*pixel), 7, 7)

    def _invalidate_background(self) -> None:
        self._background = None
        self.update()

    def _compute_transform(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the scale [2] and the offset [2] from the plotted coefficients to widget coordinates."""
        model = self._document.model
        points = model.vectors[self._factor][:, self._components]
        low = points.min(axis=0)
        high = points.max(axis=0)
        size = np.array([self.width(), self.height()])
        extent = np.maximum(high - low, model.deviations[self._factor][self._components])
        scale = np.maximum(size - 2 * MARGIN, 1) / extent * [1, -1]
        return scale, size / 2 - scale * (low + high) / 2

    def _preview_pixel(self, pixel: np.ndarray) -> None:
        scale, offset = self._compute_transform()
        x, y = (pixel - offset) / scale
        x_component, y_component = self._components
        # If both axes plot the same component, x takes precedence.
        self._document.preview_coefficients(self._factor, {y_component: y, x_component: x})
        self.update()

    def _map_to_points(self, vectors: np.ndarray) -> list[QPointF]:
        return [QPointF(x, y) for x, y in self.map_to_pixels(vectors).tolist()]

    def _render_background(self) -> QPixmap:
        """Draw the axes, the surface, and a dot for each label, with a thumbnail and a name if they fit."""
        colours = theme.get_colours()
        factor_colour = colours.get_factor_colour(self._factor)
        vectors = self._document.model.vectors[self._factor]
        label_points = self._map_to_points(vectors)
        surface = self._document.interpolator.surface
        collisions = _CollisionMap(QRectF(self.rect()))
        background = QPixmap(self.size() * self.devicePixelRatioF())
        background.setDevicePixelRatio(self.devicePixelRatioF())
        background.fill(QColor(colours.card))
        with QPainter(background) as painter:
            painter.setFont(self.font())
            painter.setPen(QColor(colours.line))
            x, y = self.map_to_pixels(vectors.mean(axis=0))
            painter.drawLines([QLineF(x, 0, x, self.height()), QLineF(0, y, self.width(), y)])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if surface and surface.factor == self._factor:
                painter.setPen(QPen(theme.with_opacity(factor_colour, 0.3), 2.5, c=Qt.PenCapStyle.RoundCap))
                painter.drawPoints(self._map_to_points(surface.cloud))
            painter.setPen(QPen(theme.with_opacity(factor_colour, 0.7), 5, c=Qt.PenCapStyle.RoundCap))
            painter.drawPoints(label_points)
            clearances = self._paint_thumbnails(painter, label_points, collisions)
            painter.setPen(QColor(colours.muted))
            self._paint_names(painter, label_points, clearances, collisions)
        return background

    def _paint_thumbnails(
        self, painter: QPainter, label_points: list[QPointF], collisions: _CollisionMap
    ) -> list[float]:
        """Paint the thumbnails that fit, and return the distance from each point that its name must keep."""
        renderer = self._document.renderer
        model = renderer.thumbnail_model
        clearances = [DOT_CLEARANCE] * len(label_points)
        if not (model.layout.picture_shape or is_outline(model.layout.features)):
            return clearances
        partial_basis = model.partial(model.mean(), self._factor)
        for label, point in enumerate(label_points[:MAX_THUMBNAIL_COUNT]):
            rect = QRectF(0, 0, ICON_SIDE, ICON_SIDE)
            rect.moveCenter(point)
            if collisions.try_reserve(rect):
                observation = model.vectors[self._factor][label] @ partial_basis
                icon = render_icon(normalize_observation(renderer, observation, model), ICON_SIDE, self)
                size = icon.deviceIndependentSize()
                painter.drawPixmap((point - QPointF(size.width(), size.height()) / 2).toPoint(), icon)
                clearances[label] = ICON_SIDE / 2 + 1
        return clearances

    def _paint_names(
        self,
        painter: QPainter,
        label_points: list[QPointF],
        clearances: list[float],
        collisions: _CollisionMap,
    ) -> None:
        """Paint each name to the right of its point, or else left of, below or above it, if one is free."""
        names = self._document.layout.factors[self._factor].labels[:MAX_NAME_COUNT]
        height = self.fontMetrics().height() - 2
        for name, point, clearance in zip(names, label_points, clearances, strict=False):
            width = self.fontMetrics().horizontalAdvance(name) + 2
            offsets = (
                (clearance, -height / 2),
                (-clearance - width, -height / 2),
                (-width / 2, clearance),
                (-width / 2, -clearance - height),
            )
            candidates = (QRectF(point.x() + dx, point.y() + dy, width, height) for dx, dy in offsets)
            if rect := next(filter(collisions.try_reserve, candidates), None):
                painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, name)


class FactorMapPanel(QWidget):
    """One factor's map, under the choice of its two axes."""

    def __init__(self, document: ExploreDocument, factor: int, selected_axes: dict[int, list[int]]) -> None:
        """`selected_axes` keeps each factor's slider numbers, from 1, for the panels of the next fit."""
        super().__init__()
        self._factor = factor
        self._selected_axes = selected_axes
        name = document.layout.factors[factor].name
        rank = document.model.ranks[factor]
        self.map = FactorMap(document, factor)
        slider_numbers = selected_axes.get(factor)
        if slider_numbers is None or max(slider_numbers) > rank:
            # The first coefficient is mostly overall brightness, so the next two separate labels better.
            slider_numbers = [2, 3] if rank > 2 else [1, 2]
        self.axis_boxes = [QSpinBox(minimum=1, maximum=rank, value=number) for number in slider_numbers]
        for box, direction in zip(self.axis_boxes, ("across", "up"), strict=True):
            box.setAccessibleName(f"{name}: slider plotted {direction}")
            box.setToolTip(f"The slider plotted {direction}")
            box.setFixedWidth(AXIS_BOX_WIDTH)
            box.valueChanged.connect(self._on_axis_changed)
        self._apply_axes()
        title = ElidedLabel(name)
        title.setMinimumWidth(MIN_TITLE_WIDTH)
        header = create_row(
            FactorDot(factor),
            (title, 1),
            create_label("→", "muted"),
            self.axis_boxes[0],
            create_label("↑", "muted"),
            self.axis_boxes[1],
            spacing=theme.SPACING_SMALL,
        )
        self.setLayout(create_column(header, (self.map, 1), spacing=theme.SPACING_SMALL))

    def _on_axis_changed(self) -> None:
        self._selected_axes[self._factor] = [box.value() for box in self.axis_boxes]
        self._apply_axes()

    def _apply_axes(self) -> None:
        self.map.set_components(*(box.value() - 1 for box in self.axis_boxes))


class MapsView(QWidget):
    """A `FactorMapPanel` for each factor that has coefficients."""

    def __init__(self, document: ExploreDocument, throttle: StateThrottle) -> None:
        super().__init__()
        self._document = document
        self.panels: list[FactorMapPanel] = []
        self._selected_axes: dict[int, list[int]] = {}
        self._panel_layout = create_row(spacing=theme.SPACING_LARGE)
        # Many factors must not widen the window.
        scroll_area = create_scroll_area(wrap_layout(self._panel_layout))
        scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.setLayout(create_column(scroll_area))
        document.source_changed.connect(self._selected_axes.clear)
        document.result_changed.connect(DeferredUpdate(self, self._create_panels).request_update)
        throttle.state_changed.connect(self._update_maps)

    def _update_maps(self) -> None:
        for panel in self.panels:
            panel.map.update()

    def _create_panels(self) -> None:
        clear_layout(self._panel_layout)
        model = self._document.model
        self.panels = [
            FactorMapPanel(self._document, factor, self._selected_axes)
            for factor in range(len(model.ranks))
            if factor != model.style
        ]
        for panel in self.panels:
            self._panel_layout.addWidget(panel, 1)
