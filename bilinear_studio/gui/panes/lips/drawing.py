"""Painting utilities and small widgets that the pane's views have in common."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from bilinear_studio.gui import theme


class CachedLayer:
    """What `paint_layer` draws for `widget`, cached until it is invalidated or the size or theme changes."""

    def __init__(self, widget: QWidget, paint_layer: Callable[[QPainter], None]) -> None:
        self._widget = widget
        self._paint_layer = paint_layer
        self._pixmap = QPixmap()
        self._cache_key: object = None

    def invalidate_cache(self) -> None:
        self._cache_key = None
        self._widget.update()

    def get_pixmap(self) -> QPixmap:
        size = self._widget.size()
        pixel_ratio = self._widget.devicePixelRatioF()
        colours = theme.get_colours()
        if self._cache_key != (size, pixel_ratio, colours):
            self._cache_key = (size, pixel_ratio, colours)
            self._pixmap = QPixmap(size * pixel_ratio)
            self._pixmap.setDevicePixelRatio(pixel_ratio)
            self._pixmap.fill(QColor(colours.card))
            with QPainter(self._pixmap) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setFont(theme.get_small_font())
                self._paint_layer(painter)
        return self._pixmap


def create_pen(colour: QColor | str, width: float = 1.0) -> QPen:
    return QPen(QColor(colour), width, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin)


def create_menu_button(text: str, icon: str, menu: QMenu) -> QToolButton:
    button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setText(text)
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setAccessibleName(text)
    button.setMenu(menu)
    theme.set_icon(button, icon)
    return button


def format_time(seconds: float, decimals: int) -> str:
    """Return text such as 0:04.120, or 1:02:03 after the first hour."""
    minutes, seconds = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    width = 3 + decimals if decimals else 2
    seconds_text = f"{seconds:0{width}.{decimals}f}"
    return f"{hours}:{minutes:02}:{seconds_text}" if hours else f"{minutes}:{seconds_text}"
