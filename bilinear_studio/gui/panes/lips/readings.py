"""The quantities that the pane reports, and their values in the current frame."""

from dataclasses import dataclass
from typing import override

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from bilinear_studio.gui import theme
from bilinear_studio.lips.measures import MeasureColumns

ROW_COUNT = 2
COLUMN_COUNT = 3


@dataclass(frozen=True)
class Quantity:
    """A measure as the pane shows it.

    Attributes:
        column: Its key in `MeasureColumns`.
        colour_index: The index of its factor colour, or None for grey.
        value_range: The range of its lane, or None to follow the values.
    """

    title: str
    column: str
    unit: str
    decimals: int
    colour_index: int | None = None
    value_range: tuple[float, float] | None = None

    @property
    def colour(self) -> str:
        colours = theme.get_colours()
        return colours.muted if self.colour_index is None else colours.get_factor_colour(self.colour_index)

    def format_value(self, value: float) -> str:
        return f"{value:z,.{self.decimals}f}" if np.isfinite(value) else "–"


def list_quantities(unit: str) -> tuple[Quantity, ...]:
    """Return every quantity in `unit`, "px" or "mm". `ReadingsView` shows the first six."""
    return (
        Quantity("Width", f"width_{unit}", unit, decimals=1, colour_index=0),
        Quantity("Outer height", f"outer_height_{unit}", unit, decimals=1, colour_index=1),
        Quantity("Aperture", f"aperture_{unit}", unit, decimals=1, colour_index=2),
        Quantity("Area", f"area_{unit}2", f"{unit}²", decimals=0, colour_index=3),
        Quantity("Aperture rate", f"aperture_{unit}_per_s", f"{unit}/s", decimals=0, colour_index=2),
        Quantity("Confidence", "confidence", "", decimals=2, value_range=(0, 1)),
        Quantity("Width rate", f"width_{unit}_per_s", f"{unit}/s", decimals=0, colour_index=0),
        Quantity("Height rate", f"outer_height_{unit}_per_s", f"{unit}/s", decimals=0, colour_index=1),
        Quantity("Head turn", "head_turn_deg", "°", decimals=0),
    )


class ReadingsView(QWidget):
    """The current frame's values."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Measures of this frame")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._frame = 0
        self.show_columns({}, "px")

    @property
    def texts(self) -> list[str]:
        return [quantity.format_value(self._get_value(quantity)) for quantity in self.quantities]

    def show_columns(self, columns: MeasureColumns, unit: str) -> None:
        self._columns = columns
        self.quantities = list_quantities(unit)[: ROW_COUNT * COLUMN_COUNT]
        self.update()

    def show_frame(self, frame: int) -> None:
        self._frame = frame
        self.update()

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(17 * self.fontMetrics().height(), round(5.4 * self.fontMetrics().height()))

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_colours()
        line_height = self.fontMetrics().height()
        value_font = self.font()
        value_font.setPointSizeF(value_font.pointSizeF() * 1.45)
        value_font.setWeight(QFont.Weight.Medium)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours.card))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index, (quantity, text) in enumerate(zip(self.quantities, self.texts, strict=True)):
                row, column = divmod(index, COLUMN_COUNT)
                left = column * self.width() / COLUMN_COUNT
                top = row * self.height() / ROW_COUNT + 2
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(quantity.colour))
                painter.drawRoundedRect(QRectF(left, top + 2, 3, 2.2 * line_height), 1.5, 1.5)
                text_left = left + theme.SPACING + 3
                baseline = top + 2.2 * line_height
                painter.setFont(value_font)
                painter.setPen(QColor(colours.text))
                painter.drawText(QPointF(text_left, baseline), text)
                unit_left = text_left + painter.fontMetrics().horizontalAdvance(text) + theme.SPACING_SMALL
                painter.setFont(theme.get_small_font())
                painter.setPen(QColor(colours.muted))
                painter.drawText(QPointF(unit_left, baseline), quantity.unit)
                painter.drawText(QPointF(text_left, top + 0.85 * line_height), quantity.title)

    def _get_value(self, quantity: Quantity) -> float:
        values = self._columns.get(quantity.column, np.empty(0))
        return float(values[self._frame]) if self._frame < len(values) else np.nan
