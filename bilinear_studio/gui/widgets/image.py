"""Converting arrays to Qt images, and displaying them."""

from collections.abc import Callable
from typing import Any, override

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen, QPixmap, QPolygonF, QTransform
from PySide6.QtWidgets import QSizePolicy, QWidget
from shiboken6 import VoidPtr

from bilinear_studio.gui import theme
from bilinear_studio.gui.widgets.outline import paint_outlines


def to_qimage(pixels: np.ndarray) -> QImage:
    """Convert `pixels`, [H, W] or [H, W, 3] from 0 to 255, to RGB32, the format that Qt scales fastest."""
    if pixels.dtype != np.uint8:
        levels = pixels + np.float32(0.5)
        pixels = np.clip(levels, 0, 255, out=levels).astype(np.uint8)
    pixels = np.ascontiguousarray(pixels)
    image_format = QImage.Format.Format_Grayscale8 if pixels.ndim == 2 else QImage.Format.Format_RGB888
    image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], image_format)
    return image.convertToFormat(QImage.Format.Format_RGB32)


def to_qpolygon(points: np.ndarray) -> QPolygonF:
    """Convert `points` [N, 2], each (x, y), to a polygon."""
    polygon = QPolygonF()
    if len(points):  # Writing to its memory is much faster than constructing a QPointF per point.
        polygon.resize(len(points))
        memory: Any = VoidPtr(polygon.data(), 16 * len(points), True)  # type: ignore[call-arg, arg-type]
        np.frombuffer(memory).reshape(-1, 2)[:] = points
    return polygon


def render_thumbnail(observation: np.ndarray, size: QSize) -> QImage:
    """Render `observation` at `size`: an image from 0 to 255, or a curve [K] or outline from 0 to 1."""
    if observation.ndim > 1:
        step = max(1, observation.shape[1] // (2 * size.width()))
        return to_qimage(observation[::step, ::step]).scaled(
            size, Qt.AspectRatioMode.IgnoreAspectRatio, Qt.TransformationMode.SmoothTransformation
        )
    image = QImage(size, QImage.Format.Format_RGB32)
    image.fill(QColor(theme.get_colours().control))
    if np.iscomplexobj(observation):
        with QPainter(image) as painter:
            paint_outlines(painter, QRectF(image.rect()), observation)
        return image
    heights = np.resize(observation, max(2, len(observation)))[:: max(1, len(observation) // size.width())]
    x_positions = np.linspace(0.1, 0.9, len(heights)) * size.width()
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.get_colours().text), max(1, size.height() / 40)))
        painter.drawPolyline(to_qpolygon(np.c_[x_positions, (0.9 - 0.8 * heights) * size.height()]))
    return image


def render_icon(observation: np.ndarray, side: int, widget: QWidget) -> QPixmap:
    """Return a thumbnail that fits a square of `side` pixels, at the device pixel ratio of `widget`."""
    height, width = observation.shape[:2] if observation.ndim > 1 else (1, 1)
    ratio = widget.devicePixelRatioF()
    size = QSize(width, height).scaled(QSize(side, side) * ratio, Qt.AspectRatioMode.KeepAspectRatio)
    pixmap = QPixmap.fromImage(render_thumbnail(observation, size.expandedTo(QSize(1, 1))))
    pixmap.setDevicePixelRatio(ratio)
    return pixmap


class ImageView(QWidget):
    """Shows an image scaled to fit, with an optional overlay.

    Image coordinates are (x, y) in pixels, with pixel centres at integers.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(80, 80)
        # The view paints all of itself, so Qt need not repaint the panels behind it.
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.image = QImage()
        self.pixel_aspect = 1.0
        self.region: QRectF | None = None
        """The visible rectangle in image coordinates, or None for the whole image."""
        self.overlay: Callable[[QPainter], None] | None = None
        """Called with a painter in image coordinates. Use cosmetic pens."""

    def show_image(self, pixels: np.ndarray | QImage) -> None:
        self.image = pixels if isinstance(pixels, QImage) else to_qimage(pixels)
        self.update()

    def get_visible_region(self) -> QRectF:
        return self.region or QRectF(self.image.rect()).translated(-0.5, -0.5)

    def get_image_transform(self) -> QTransform:
        """Return the transform from image coordinates to widget coordinates."""
        region = self.get_visible_region()
        width = max(region.width(), 1) * self.pixel_aspect
        scale = min(self.width() / width, self.height() / max(region.height(), 1))
        transform = QTransform.fromTranslate(self.width() / 2, self.height() / 2)
        transform.scale(scale * self.pixel_aspect, scale)
        return transform.translate(-region.center().x(), -region.center().y())

    def map_to_image(self, position: QPointF) -> QPointF:
        return self.get_image_transform().inverted()[0].map(position)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.get_colours().card))
            if self.image.isNull():
                return
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setTransform(self.get_image_transform())
            painter.drawImage(QPointF(-0.5, -0.5), self.image)
            if self.overlay:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                self.overlay(painter)
