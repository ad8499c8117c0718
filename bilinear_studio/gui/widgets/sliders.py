"""Sliders and spin boxes for floating-point values."""

from collections.abc import Sequence
from typing import override

import numpy as np
from PySide6.QtCore import QLineF, QLocale, QPointF, QRectF, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QValidator, QWheelEvent
from PySide6.QtWidgets import QAbstractSlider, QDoubleSpinBox, QLabel, QSizePolicy, QWidget

from bilinear_studio.gui import theme
from bilinear_studio.gui.widgets.image import render_icon
from bilinear_studio.gui.widgets.layout import ElidedLabel, create_row, escape_tooltip

SLIDER_STEP_COUNT = 1200
HANDLE_RADIUS = 7


class FloatSlider(QAbstractSlider):
    """A slider from `low` to `high`, in the colour of the factor at index `accent`.

    The track is filled from `default_value` to the handle. A double click restores `default_value`.
    """

    moved = Signal(float)
    """The user changed the value. `set_float_value` does not emit this."""

    def __init__(
        self, name: str, low: float, high: float, default_value: float = 0.0, accent: int = 0
    ) -> None:
        super().__init__()
        self.low = low
        self.high = high
        self.default_value = default_value
        self.accent = accent
        self.tick_values: Sequence[float] = ()
        """The values that get a tick mark under the track, such as those of the training data."""
        self.setAccessibleName(name)
        self.setOrientation(Qt.Orientation.Horizontal)
        self.setRange(0, SLIDER_STEP_COUNT)
        self.setSingleStep(SLIDER_STEP_COUNT // 60)
        self.setPageStep(SLIDER_STEP_COUNT // 6)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.set_float_value(default_value)
        self.valueChanged.connect(self._on_value_changed)

    def get_float_value(self) -> float:
        return self.low + (self.high - self.low) * self.value() / SLIDER_STEP_COUNT

    def set_float_value(self, number: float) -> None:
        with QSignalBlocker(self):
            self.setValue(round(SLIDER_STEP_COUNT * self._value_to_fraction(number)))

    def value_to_x(self, number: float) -> float:
        """Return the x coordinate, in pixels, of the handle's centre at the value `number`."""
        return HANDLE_RADIUS + 2 + self._value_to_fraction(number) * (self.width() - 2 * HANDLE_RADIUS - 4)

    def _value_to_fraction(self, number: float) -> float:
        return min(1.0, max(0.0, (number - self.low) / (self.high - self.low)))

    def _on_value_changed(self) -> None:
        self.moved.emit(self.get_float_value())

    @override
    def sizeHint(self) -> QSize:
        return QSize(120, 26)

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(60, 26)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setSliderDown(True)
            self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            left = self.value_to_x(self.low)
            right = self.value_to_x(self.high)
            self.setSliderPosition(round(SLIDER_STEP_COUNT * (event.position().x() - left) / (right - left)))

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            self.setSliderDown(False)

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.setValue(round(SLIDER_STEP_COUNT * self._value_to_fraction(self.default_value)))

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling a list of sliders must not move them.

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_colours()
        accent = QColor(colours.get_factor_colour(self.accent) if self.isEnabled() else colours.line)
        x = self.value_to_x(self.get_float_value())
        y = self.height() / 2
        default_x = self.value_to_x(self.default_value)
        tick_positions = map(self.value_to_x, self.tick_values)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.with_opacity(colours.muted, 0.45), 1))
            painter.drawLines([QLineF(tick_x, y + 6, tick_x, y + 9) for tick_x in tick_positions])
            painter.setPen(QPen(QColor(colours.line), 4, c=Qt.PenCapStyle.RoundCap))
            painter.drawLine(QLineF(self.value_to_x(self.low), y, self.value_to_x(self.high), y))
            painter.setPen(QPen(accent, 4, c=Qt.PenCapStyle.RoundCap))
            painter.drawLine(QLineF(default_x, y, x, y))
            painter.fillRect(QRectF(default_x - 0.5, y - 5, 1, 10), QColor(colours.muted))
            painter.setPen(QPen(QColor(colours.text if self.hasFocus() else colours.card), 2))
            painter.setBrush(accent)
            painter.drawEllipse(QPointF(x, y), HANDLE_RADIUS, HANDLE_RADIUS)


class NumberBox(QDoubleSpinBox):
    """A frameless spin box from -`limit` to `limit`, which accepts a decimal point or a decimal comma."""

    def __init__(self, name: str, limit: float, unit: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setProperty("bare", True)
        self.setLocale(QLocale.c())
        self.setRange(-limit, limit)
        self.setSingleStep(0.1)
        self.setSuffix(unit)
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.setFixedWidth(self.fontMetrics().horizontalAdvance(f"-00.00{unit}") + 6)

    @override
    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        return super().validate(text.replace(",", "."), position)

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class SliderRow(QWidget):
    """A thumbnail, a short title, a slider over `span` and a spin box. `name` is the accessible name."""

    moved = Signal(float)
    released = Signal()
    """A drag, a key press or a typed value has ended, which completes one undo step."""

    def __init__(
        self, name: str, title: str, accent: int = 0, span: tuple[float, float] = (-3, 3), unit: str = " σ"
    ) -> None:
        super().__init__()
        self.thumbnail_label = QLabel()
        self.thumbnail_label.hide()
        self.title = ElidedLabel(title, "muted")
        self.title.setToolTip(escape_tooltip(name))
        self.title.setFixedWidth(self.fontMetrics().horizontalAdvance("00") + 2)
        self.slider = FloatSlider(name, *span, accent=accent)
        self.spin_box = NumberBox(f"{name}, typed", limit=99, unit=unit)
        self.setLayout(
            create_row(
                self.thumbnail_label,
                self.title,
                (self.slider, 1),
                self.spin_box,
                spacing=theme.SPACING_SMALL + 2,
            )
        )
        self.slider.moved.connect(self._on_value_edited)
        self.spin_box.valueChanged.connect(self._on_value_edited)
        self.slider.sliderReleased.connect(self.released)

    def set_float_value(self, number: float) -> None:
        self.slider.set_float_value(number)
        if abs(self.spin_box.value() - number) >= 0.005:
            with QSignalBlocker(self.spin_box):
                self.spin_box.setValue(round(number, 2) + 0.0)  # Adding 0.0 turns -0.0 into 0.0.

    def show_thumbnail(self, observation: np.ndarray, side: int = 32) -> None:
        """Show the slider's basis vector: an image from 0 to 255, or a curve from 0 to 1."""
        self.thumbnail_label.setPixmap(render_icon(observation, side, self))
        self.thumbnail_label.show()

    def _on_value_edited(self, number: float) -> None:
        self.set_float_value(number)
        self.moved.emit(number)
        if not self.slider.isSliderDown():
            self.released.emit()
