"""The view of the samples and their surfaces, with its mouse and keyboard handling."""

from dataclasses import replace
from enum import Enum
from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from bilinear_studio.documents.surfaces.document import SurfacesDocument
from bilinear_studio.documents.surfaces.queries import SurfaceQueryResult, SurfaceTool
from bilinear_studio.documents.surfaces.state import MAX_STATISTICS_SAMPLES, subsample_rows
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.surfaces import painting
from bilinear_studio.gui.panes.surfaces.camera import Camera, ViewBasis, ViewProjection, fit_view_basis

# Lengths in pixels.
_ERASER_RADIUS = 20
_STROKE_SPACING = 7
_MAX_CLICK_DISTANCE = 4
_ARROW_KEY_STEP = 15
_PIXELS_PER_RADIAN = 120

_MIN_ZOOM = 0.2
_MAX_ZOOM = 30
_MAX_FOREGROUND_PATCHES = 40
_NEAREST_DEPTH_OFFSET = 0.2  # In 3-D, a query point on the surface would be its own nearest point.
_DISC_COUNT = 2400
_DRAGGING_DISC_COUNT = 900
_ARROW_DIRECTIONS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


class SurfaceLayer(Enum):
    SAMPLES = "Samples"
    PATCHES = "Patches"
    INFLUENCE = "Influence"
    SURFACE = "Surface"


class SurfaceView(QWidget):
    """Paints the document. With a query tool it emits points, and with the others it edits the samples.

    Attributes:
        hovered: Emitted with the data point [D] under the moving mouse.
        clicked: Emitted with the data point [D] under a click.
    """

    hovered = Signal(object)
    clicked = Signal(object)

    def __init__(self, document: SurfacesDocument) -> None:
        super().__init__()
        self.setAccessibleName("Samples and surface")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(300, 240)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.camera = Camera()
        self.tool = SurfaceTool.NEAREST
        self.layers = set(SurfaceLayer)
        self.query_result: SurfaceQueryResult | None = None
        self._document = document
        self._cached_scene = QImage()
        # `_fit_basis` sets these three when the document opens.
        self._basis: ViewBasis
        self._half_extent: np.ndarray
        self._is_basis_scaled: bool
        self._mouse_position: np.ndarray | None = None
        self._drag_position = np.zeros(2)
        self._drag_distance = 0.0
        self._is_dragging = False
        self._stroke_label = 0
        self._is_stroke_cancelled = False
        document.source_changed.connect(self.reset_camera)
        document.state_changed.connect(self._on_state_changed)
        document.result_changed.connect(self.invalidate_scene)
        theme.changed.connect(self.invalidate_scene)

    @property
    def projection(self) -> ViewProjection:
        size = np.array([self.width(), self.height()])
        is_3d = self._basis.is_3d
        pixels_per_unit = 0.48 * size.min() if is_3d else 0.42 * (size / self._half_extent).min()
        matrix = self.camera.compute_rotation(is_3d) * pixels_per_unit * self.camera.zoom
        return ViewProjection(self._basis, matrix, origin=np.append(size / 2 + self.camera.pan, 0))

    def reset_camera(self) -> None:
        """Fit the samples into the view."""
        self.camera = Camera()
        self._fit_basis()
        self.invalidate_scene()

    def zoom_by(self, factor: float, fixed_offset: np.ndarray | float = 0.0) -> None:
        """Zoom by `factor` about the pixel that is `fixed_offset` [2] from the centre of the view."""
        camera = self.camera
        factor = float(np.clip(camera.zoom * factor, _MIN_ZOOM, _MAX_ZOOM)) / camera.zoom
        camera.zoom *= factor
        camera.pan = tuple(fixed_offset + (np.array(camera.pan) - fixed_offset) * factor)
        self.invalidate_scene()

    def invalidate_scene(self) -> None:
        self._cached_scene = QImage()
        self.update()

    def cancel_stroke(self) -> None:
        self._is_stroke_cancelled = True
        self._document.cancel_preview()

    def show_query_result(self, query_result: SurfaceQueryResult | None) -> None:
        self.query_result = query_result
        self.update()

    def render_image(self, pixel_ratio: float) -> QImage:
        """Return the scene and the query result, at `pixel_ratio` times the size of the view."""
        image = self._render_scene(pixel_ratio)
        if self.query_result:
            with QPainter(image) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painting.paint_query_result(painter, self.projection, self.query_result)
        return image

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        if self._cached_scene.size() != self.size() * self.devicePixelRatioF():
            self._cached_scene = self._render_scene(self.devicePixelRatioF())
        with QPainter(self) as painter:
            painter.drawImage(0, 0, self._cached_scene)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.query_result:
                painting.paint_query_result(painter, self.projection, self.query_result)
            if self.tool is SurfaceTool.ERASE and self._mouse_position is not None:
                painter.setPen(painting.create_pen(theme.get_colours().text))
                painter.drawEllipse(QPointF(*self._mouse_position), _ERASER_RADIUS, _ERASER_RADIUS)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        position = self._drag_position = _get_position(event)
        self._drag_distance = 0
        self._is_stroke_cancelled = False
        if self._is_stroke(event):
            self._stroke_label = self._find_nearest_label(position)
            self._extend_stroke(position[None])

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = self._mouse_position = _get_position(event)
        offset = position - self._drag_position
        distance = float(np.linalg.norm(offset))
        self._is_dragging = bool(event.buttons())
        if self._is_stroke(event):
            if step_count := int(distance / _STROKE_SPACING):
                self._extend_stroke(np.linspace(self._drag_position, position, step_count + 1)[1:])
                self._drag_position = position
        elif self._is_dragging:
            self._drag_position = position
            self._drag_distance += distance
            self._move_camera(offset, force_pan=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        elif self.tool.is_query:
            self.hovered.emit(self._unproject_position(position))
        self.update()

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._is_dragging:
            self._is_dragging = False
            self.invalidate_scene()
        self._document.commit_state(f"{self.tool.value} samples")
        is_click = event.button() == Qt.MouseButton.LeftButton and self._drag_distance < _MAX_CLICK_DISTANCE
        if is_click and self.tool.is_query:
            self.clicked.emit(self._unproject_position(_get_position(event)))

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self._mouse_position = None
        self.update()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        fixed_offset = _get_position(event) - (self.width() / 2, self.height() / 2)
        self.zoom_by(1.0015 ** event.angleDelta().y(), fixed_offset)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if direction := _ARROW_DIRECTIONS.get(Qt.Key(event.key())):
            self._move_camera(_ARROW_KEY_STEP * np.array(direction), force_pan=False)
        else:
            super().keyPressEvent(event)

    def _on_state_changed(self) -> None:
        # A stroke must not move the view under the mouse, so new samples alone keep the basis.
        state = self._document.state
        if state.axes != self._basis.axes or state.settings.scale_columns != self._is_basis_scaled:
            self._fit_basis()
        self.invalidate_scene()

    def _fit_basis(self) -> None:
        state = self._document.state
        points = state.samples.points
        self._basis = fit_view_basis(points, state.samples.source.columns, state.axes, state.column_units)
        self._is_basis_scaled = state.settings.scale_columns
        coordinates = self._basis.normalize_points(subsample_rows(points, MAX_STATISTICS_SAMPLES))
        self._half_extent = np.abs(coordinates[:, :2]).max(axis=0, initial=0.3)

    def _move_camera(self, offset: np.ndarray, force_pan: bool) -> None:
        if force_pan or not self._basis.is_3d:
            self.camera.pan = tuple(offset + self.camera.pan)
        else:
            self.camera.rotate_by(*offset / _PIXELS_PER_RADIAN)
        self.invalidate_scene()

    def _unproject_position(self, position: np.ndarray) -> np.ndarray:
        """Return the data point [D] under the pixel `position` [2], on or near the surface."""
        result = self._document.displayed_result
        sample_points = self._document.state.samples.points[:MAX_STATISTICS_SAMPLES]
        reference_points = result.nodes if result.class_fits else sample_points
        has_offset = self._basis.is_3d and self.tool is SurfaceTool.NEAREST
        depth_offset = _NEAREST_DEPTH_OFFSET if has_offset else 0.0
        return self.projection.unproject_position(position, reference_points, depth_offset)

    def _is_stroke(self, event: QMouseEvent) -> bool:
        return not self.tool.is_query and bool(event.buttons() & Qt.MouseButton.LeftButton)

    def _find_nearest_label(self, position: np.ndarray) -> int:
        samples = self._document.state.samples
        if not (samples.source.has_classes and len(samples.points)):
            return 0
        pixels = self.projection.project_points(samples.points)[:, :2]
        return int(samples.labels[np.linalg.norm(pixels - position, axis=1).argmin()])

    def _extend_stroke(self, positions: np.ndarray) -> None:
        """Add or erase samples at the pixels `positions` [K, 2]."""
        if self._is_stroke_cancelled:
            return
        samples = self._document.state.samples
        if self.tool is SurfaceTool.DRAW:
            points = np.array([self._unproject_position(position) for position in positions])
            # Undo may have restored a source with fewer classes since the stroke began.
            label = min(self._stroke_label, len(samples.source.classes) - 1)
            self._document.preview_samples(samples.append_points(points, label))
            return
        pixels = self.projection.project_points(samples.points)[:, :2]
        is_kept = np.all(
            [np.linalg.norm(pixels - position, axis=1) > _ERASER_RADIUS for position in positions], axis=0
        )
        if not is_kept.all():
            self._document.preview_samples(samples.select_points(is_kept))

    def _render_scene(self, pixel_ratio: float) -> QImage:
        image = QImage(self.size() * pixel_ratio, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(pixel_ratio)
        image.fill(QColor(theme.get_colours().card))
        source = self._document.state.samples.source
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painting.paint_axes(painter, self.projection, self.size())
            self._paint_layers(painter)
            if source.has_classes:
                painting.paint_legend(painter, source.classes, self.width())
            if message := self._document.displayed_result.message:
                painter.setPen(QColor(theme.get_colours().muted))
                painter.setFont(self.font())
                flags = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(40, 16, -40, 0), flags, message)
        return image

    def _paint_layers(self, painter: QPainter) -> None:
        projection = self.projection
        result = self._document.displayed_result
        fits_with_patches = result.class_fits if SurfaceLayer.PATCHES in self.layers else ()
        # Many patches would hide a curve, so they are painted beneath it.
        background_fits = [
            fit
            for fit in fits_with_patches
            if fit.dimension == 1 and fit.patch_count > _MAX_FOREGROUND_PATCHES
        ]
        for fit in background_fits:
            painting.paint_patches(painter, projection, fit)
        if SurfaceLayer.SURFACE in self.layers:
            disc_count = _DRAGGING_DISC_COUNT if self._is_dragging else _DISC_COUNT
            painting.paint_surfaces(painter, projection, result.class_fits, disc_count)
            if projection.basis.is_3d and any(fit.dimension == 2 for fit in result.class_fits):
                projection = replace(projection, occluders=projection.project_points(result.nodes))
        if SurfaceLayer.INFLUENCE in self.layers:
            for fit in result.class_fits:
                painting.paint_influence(painter, projection, fit)
        if SurfaceLayer.SAMPLES in self.layers:
            painting.paint_samples(painter, projection, self._document.state.samples)
        for fit in fits_with_patches:
            if fit not in background_fits:
                painting.paint_patches(painter, projection, fit)


def _get_position(event: QMouseEvent | QWheelEvent) -> np.ndarray:
    return np.array([event.position().x(), event.position().y()])
