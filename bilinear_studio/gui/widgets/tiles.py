"""Titled tiles that each show one observation, as an image, a curve or an outline."""

from typing import override

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from bilinear_studio.bilinear.grid import Grid, Layout
from bilinear_studio.gui import theme
from bilinear_studio.gui.widgets.grid_view import paint_synthesized_mark
from bilinear_studio.gui.widgets.image import ImageView, to_qpolygon
from bilinear_studio.gui.widgets.layout import ElidedLabel, create_column
from bilinear_studio.gui.widgets.outline import is_outline, paint_outlines, to_display_values

MAX_CURVE_MARKERS = 24


def get_thumbnail_aspect(layout: Layout) -> float:
    """Return the width-to-height ratio of an observation's thumbnail."""
    return shape[1] / shape[0] if (shape := layout.picture_shape) else 1.0


class ObservationNormalizer:
    """Scales the observations of `grid` to the ranges that the views expect."""

    def __init__(self, grid: Grid) -> None:
        self.layout = grid.layout
        self.shape = grid.layout.picture_shape
        self.features = grid.layout.features
        self.aspect = get_thumbnail_aspect(grid.layout)
        low, high = (0, 255) if self.shape else (float(np.nanmin(grid.values)), float(np.nanmax(grid.values)))
        self.limits = (low, high) if high > low else (low - 1, high + 1)
        self._difference_origin: np.ndarray | float
        if is_outline(self.features):
            self._difference_origin = grid.values[grid.counts > 0].mean(axis=0)
        else:
            self._difference_origin = sum(self.limits) / 2

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        """Return `observation` [K] as an image from 0 to 255, or as a curve or outline from 0 to 1."""
        if self.shape:
            return observation.reshape(self.shape)
        low, high = self.limits
        return to_display_values((observation - low) / (high - low), self.features)

    def normalize_difference(self, change: np.ndarray) -> np.ndarray:
        """Normalize twice `change` [K], added to mid grey, the middle of `limits` or the mean outline."""
        return self(self._difference_origin + 2 * change)

    def format_error_value(self, rmse: float) -> str:
        if self.shape:
            return f"{rmse:.1f}"
        return f"{rmse:,.0f}" if 100 <= rmse < 1e6 else f"{rmse:.3g}"


class ObservationView(ImageView):
    """Shows `observation`, with a dashed `reference` if it is not an image. Without one, shows `note`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.observation: np.ndarray | None = None
        self.reference: np.ndarray | None = None
        self.note = ""
        self.is_synthesized = False
        self.features: tuple[str, ...] = ()
        self.aspect: float | None = None
        """An image's width-to-height ratio, or None for a curve or outline, which fills the view."""

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_colours()
        size = QRectF(self.rect()).size()
        if self.aspect:
            size = QRectF(0, 0, self.aspect, 1).size().scaled(size, Qt.AspectRatioMode.KeepAspectRatio)
        frame = QRectF(QPointF(), size)
        frame.moveCenter(QRectF(self.rect()).center())
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.card))
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.fillRect(frame, QColor(colours.control))
            if self.observation is None:
                painter.setPen(QColor(colours.muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(frame.adjusted(8, 0, -8, 0), flags, self.note)
                return
            if self.aspect:
                painter.drawImage(frame, self.image)
            elif np.iscomplexobj(self.observation):
                paint_outlines(painter, frame, self.observation, self.reference)
            else:
                self._paint_curves(painter, frame, self.observation)
            if self.is_synthesized:
                paint_synthesized_mark(painter, frame)

    def _paint_curves(self, painter: QPainter, frame: QRectF, curve: np.ndarray) -> None:
        colours = theme.get_colours()
        plot_rect = frame.adjusted(12, 12, -12, -26)
        x_positions = plot_rect.left() + plot_rect.width() * (np.arange(len(curve)) + 0.5) / len(curve)
        if names := self.features:
            painter.setPen(QColor(colours.muted))
            painter.setFont(theme.get_small_font())
            strip = frame.adjusted(12, 0, -12, -6)
            for name, alignment in (
                (names[0], Qt.AlignmentFlag.AlignLeft),
                (names[-1], Qt.AlignmentFlag.AlignRight),
            ):
                text = painter.fontMetrics().elidedText(
                    name, Qt.TextElideMode.ElideRight, int(strip.width() / 2)
                )
                painter.drawText(strip, alignment | Qt.AlignmentFlag.AlignBottom, text)
        painter.setClipRect(frame)
        for heights, pen in (
            (self.reference, QPen(QColor(colours.muted), 1.2, Qt.PenStyle.DashLine)),
            (curve, QPen(QColor(colours.style), 2)),
        ):
            if heights is not None:
                line = to_qpolygon(np.c_[x_positions, plot_rect.bottom() - plot_rect.height() * heights])
                painter.setPen(pen)
                painter.drawPolyline(line)
        if len(curve) <= MAX_CURVE_MARKERS:
            painter.setPen(QPen(QColor(colours.style), 6, c=Qt.PenCapStyle.RoundCap))
            painter.drawPoints(line)


class ObservationTile(QWidget):
    """An `ObservationView` between a title and a caption."""

    def __init__(self, title: str, tooltip: str = "") -> None:
        super().__init__()
        self.view = ObservationView(title)
        self.title = ElidedLabel(title)
        self.caption = ElidedLabel(role="muted")
        self.caption.setFont(theme.get_small_font())
        for label in (self.title, self.caption):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setToolTip(tooltip)
        self.setLayout(create_column(None, self.title, (self.view, 1000), self.caption, None, spacing=2))

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._limit_view_height()

    def _limit_view_height(self) -> None:
        """Keep the title and caption adjacent to an image that cannot fill the height."""
        self.view.setMaximumHeight(
            max(self.view.minimumHeight(), round(self.width() / (self.view.aspect or 0.01)))
        )

    def show_observation(
        self,
        layout: Layout,
        observation: np.ndarray | None,
        caption: str = "",
        *,
        note: str = "",
        is_synthesized: bool = False,
        reference: np.ndarray | None = None,
    ) -> None:
        """Show `observation` and `reference`, both from an `ObservationNormalizer`, or else `note`."""
        view = self.view
        view.observation = observation
        view.reference = reference
        view.note = note
        view.is_synthesized = is_synthesized
        view.features = layout.features
        view.aspect = get_thumbnail_aspect(layout) if layout.picture_shape else None
        if observation is not None and view.aspect:
            view.show_image(observation)
        view.update()
        self._limit_view_height()
        self.caption.setText(caption)


def paint_fade(painter: QPainter, rect: QRect, opacity: float) -> None:
    """Cover the cell at `rect` with the card colour at `opacity`."""
    painter.fillRect(rect, theme.with_opacity(theme.get_colours().card, opacity))


def paint_error(painter: QPainter, rect: QRect, error: str) -> None:
    """Paint the text `error` along the bottom of the cell at `rect`, if it fits."""
    metrics = painter.fontMetrics()
    colours = theme.get_colours()
    if error and metrics.horizontalAdvance(error) <= rect.width() and 2.5 * metrics.ascent() < rect.height():
        strip = rect.adjusted(0, rect.height() - metrics.ascent() - 1, 0, 0)
        painter.fillRect(strip, QColor(colours.third))
        painter.setPen(QColor(colours.card))
        painter.drawText(strip, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, error)
