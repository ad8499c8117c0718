"""Detecting and painting observations that are closed outlines."""

from collections.abc import Sequence
from typing import override

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from bilinear_studio.gui import theme

MIN_OUTLINE_POINTS = 8


def paint_outlines(
    painter: QPainter, frame: QRectF, outline: np.ndarray | None, reference: np.ndarray | None = None
) -> None:
    """Paint `outline` over a dashed `reference`. Both are complex x + iy [N] in the unit square, y down."""
    if reference is not None:
        _paint_polygon(painter, frame, reference, is_dashed=True)
    if outline is not None:
        _paint_polygon(painter, frame, outline, is_dashed=False)


def _paint_polygon(painter: QPainter, frame: QRectF, points: np.ndarray, is_dashed: bool) -> None:
    colours = theme.get_colours()
    side = 0.86 * min(frame.width(), frame.height())
    offsets = ((points - (0.5 + 0.5j)) * side).tolist()
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if is_dashed:
        painter.setPen(QPen(QColor(colours.muted), 1.2, Qt.PenStyle.DashLine))
    else:
        painter.setPen(QPen(QColor(colours.style), min(2.5, 1 + side / 100), j=Qt.PenJoinStyle.RoundJoin))
        painter.setBrush(theme.with_opacity(colours.style, 0.22))
    vertices = [frame.center() + QPointF(offset.real, offset.imag) for offset in offsets]
    painter.drawPolygon(QPolygonF(vertices))
    painter.restore()


class OutlineView(QWidget):
    """Shows an outline scaled to fit, over an optional dashed reference outline."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.outline: np.ndarray | None = None
        self._reference: np.ndarray | None = None

    def show_outline(self, outline: np.ndarray, reference: np.ndarray | None) -> None:
        self.outline = outline
        self._reference = reference
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_outlines(painter, QRectF(self.rect()), self.outline, self._reference)


def is_outline(features: Sequence[str]) -> bool:
    """Return whether `features` is x0, y0, x1, y1 and so on, for at least `MIN_OUTLINE_POINTS` points."""
    point_count = len(features) // 2
    if point_count < MIN_OUTLINE_POINTS or features[0] != "x0":
        return False
    return list(features) == [f"{axis}{index}" for index in range(point_count) for axis in "xy"]


def to_display_values(values: np.ndarray, features: Sequence[str]) -> np.ndarray:
    """Return `values` [K] as complex points [K / 2] if `features` describe an outline, else unchanged."""
    return values[0::2] + 1j * values[1::2] if is_outline(features) else values
