"""The views of the Warp page: a shape, its picker, the steps of a blend, and the particles."""

from collections.abc import Sequence
from typing import override

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QComboBox, QLineEdit, QSizePolicy, QWidget

from bilinear_studio.documents.fonts.warp import ShapeSource, WarpShape
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.widgets.image import to_qpolygon
from bilinear_studio.gui.widgets.layout import Card, create_column, create_label, create_row
from bilinear_studio.workflows.exports.warps import BLEND_FRACTIONS

_RENDER_HINTS = QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
_FORCE_LINE_INDICES = slice(1, None, 3)  # Every third row and column of particles shows its path.


class _SquareView(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(48, 48)

    @property
    def content_rect(self) -> QRectF:
        """The largest centred square."""
        side = min(self.width(), self.height())
        return QRectF((self.width() - side) // 2, (self.height() - side) // 2, side, side)


class InkView(_SquareView):
    """One shape, in the accent colour of `slot` (0 or 1), or in the text colour if that is None."""

    def __init__(self, name: str, slot: int | None = None) -> None:
        super().__init__(name)
        self.ink: np.ndarray | None = None
        self._slot = slot

    def show_ink(self, ink: np.ndarray) -> None:
        self.ink = ink
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        if self.ink is not None:
            colour = QColor(theme.get_colours().text) if self._slot is None else _blend_accents(self._slot)
            with QPainter(self) as painter:
                _paint_ink(painter, self.content_rect, self.ink, colour)


class ShapePicker(Card):
    """Shows the shape in one slot, with controls for its source and its letter.

    Attributes:
        source_selected: Emitted with the chosen `ShapeSource`.
        letter_typed: Emitted with the typed character.
    """

    source_selected = Signal(object)
    letter_typed = Signal(str)

    def __init__(self, title: str, slot: int, open_action: Action) -> None:
        self._thumbnail = InkView(title, slot)
        self._thumbnail.setFixedSize(60, 60)
        self.source_box = QComboBox()
        self.source_box.setAccessibleName(f"{title}: figure, font or picture")
        self.source_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.source_box.setMinimumContentsLength(8)
        self.source_box.setMaxVisibleItems(18)
        self.letter_edit = QLineEdit()
        self.letter_edit.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.letter_edit.setAccessibleName(f"{title}: letter")
        self.letter_edit.setToolTip("Type a letter")
        self.letter_edit.setFixedWidth(40)
        heading = create_row(create_label(title, "title"), None, create_action_button(open_action))
        controls = create_column(heading, create_row(self.letter_edit, (self.source_box, 1)), spacing=4)
        super().__init__(create_row(self._thumbnail, (controls, 1)))
        self._sources: Sequence[ShapeSource] = ()
        self.source_box.activated.connect(lambda index: self.source_selected.emit(self._sources[index]))
        self.letter_edit.textEdited.connect(self._on_text_edited)

    def show_shape(self, shape: WarpShape, sources: Sequence[ShapeSource]) -> None:
        """Show `shape`, whose source is among the selectable `sources`."""
        if sources is not self._sources:
            self._sources = sources
            self.source_box.clear()
            self.source_box.addItems([source.name for source in sources])
        self.source_box.setCurrentIndex(sources.index(shape.source))
        self.letter_edit.setVisible(shape.is_letter)
        self.letter_edit.setText(shape.letter)
        self._thumbnail.show_ink(shape.ink)

    def _on_text_edited(self, text: str) -> None:
        """The character just typed replaces the letter, on whichever side of it the cursor was."""
        index = max(0, self.letter_edit.cursorPosition() - 1)
        if letter := text[index : index + 1] or text[-1:]:
            self.letter_typed.emit(letter)


class BlendStepsView(QWidget):
    """The blends at `BLEND_FRACTIONS`, in a row. A click emits `fraction_clicked`."""

    fraction_clicked = Signal(float)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._inks = np.zeros((0, 1, 1))

    def show_steps(self, inks: np.ndarray) -> None:
        """Show `inks` [steps, H, W]."""
        self._inks = inks
        self.update()

    @override
    def sizeHint(self) -> QSize:
        return QSize(280, 52)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            step_count = len(BLEND_FRACTIONS)
            index = min(int(event.position().x() / self.width() * step_count), step_count - 1)
            self.fraction_clicked.emit(BLEND_FRACTIONS[index])

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        cell_width = self.width() / len(BLEND_FRACTIONS)
        side = int(min(cell_width, self.height()))
        top = (self.height() - side) // 2
        with QPainter(self) as painter:
            for index, ink in enumerate(self._inks):
                left = int((index + 0.5) * cell_width - side / 2)
                _paint_ink(painter, QRectF(left, top, side, side), ink, QColor(theme.get_colours().text))


class ParticleView(_SquareView):
    """Particles between the uniform plate (time 0) and a shape (time 1), over their force lines."""

    def __init__(self) -> None:
        super().__init__("Particles and force lines")
        self._paths = np.zeros((0, 0, 2, 2))
        self._ink: np.ndarray | None = None
        self._blend_fraction = 0.0
        self._time = 0.0
        self._has_force_lines = True
        self._cached_background = QPixmap()
        theme.changed.connect(self._invalidate_background)

    @property
    def positions(self) -> np.ndarray:
        """The (x, y) of each particle at the current time, from 0 to 1, shape [N, 2]."""
        point_count = self._paths.shape[2]
        weights = np.maximum(0, 1 - np.abs(np.arange(point_count) - self._time * (point_count - 1)))
        positions: np.ndarray = (weights @ self._paths).reshape(-1, 2)
        return positions

    def show_paths(self, paths: np.ndarray, ink: np.ndarray, blend_fraction: float) -> None:
        """Show `paths` [rows, columns, T, 2], in (row, column) pixels of `ink`.

        `blend_fraction` sets the colour of the particles.
        """
        self._paths = (paths[..., ::-1] + 0.5) / len(ink)
        self._ink = ink
        self._blend_fraction = blend_fraction
        self._invalidate_background()

    def set_force_lines_visible(self, is_visible: bool) -> None:
        self._has_force_lines = is_visible
        self._invalidate_background()

    def set_time(self, time: float) -> None:
        self._time = time
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        if self._ink is None:
            return
        rect = self.content_rect
        if self._cached_background.size() != (rect.size() * self.devicePixelRatioF()).toSize():
            self._cached_background = self._render_background(rect.width(), self._ink)
        # Copying one sprite is many times faster than filling thousands of circles.
        sprite = self._render_sprite(diameter=max(2.0, rect.width() / 150))
        origin = np.array(rect.topLeft().toTuple()) - sprite.deviceIndependentSize().width() / 2
        with QPainter(self) as painter:
            painter.drawPixmap(rect.topLeft(), self._cached_background)
            for x, y in (self.positions * rect.width() + origin).tolist():
                painter.drawPixmap(QPointF(x, y), sprite)

    def _invalidate_background(self) -> None:
        self._cached_background = QPixmap()
        self.update()

    def _create_pixmap(self, side: float) -> QPixmap:
        pixmap = QPixmap(QSize(round(side), round(side)) * self.devicePixelRatioF())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        pixmap.fill(Qt.GlobalColor.transparent)
        return pixmap

    def _render_sprite(self, diameter: float) -> QPixmap:
        side = int(diameter) + 2
        pixmap = self._create_pixmap(side)
        with QPainter(pixmap) as painter:
            painter.setRenderHints(_RENDER_HINTS)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(_blend_accents(self._blend_fraction))
            painter.drawEllipse(QPointF(side / 2, side / 2), diameter / 2, diameter / 2)
        return pixmap

    def _render_background(self, side: float, ink: np.ndarray) -> QPixmap:
        pixmap = self._create_pixmap(side)
        rect = QRectF(0, 0, side, side)
        colours = theme.get_colours()
        with QPainter(pixmap) as painter:
            painter.setRenderHints(_RENDER_HINTS)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.with_opacity(colours.window, 0.55))
            painter.drawRoundedRect(rect, theme.SPACING_SMALL, theme.SPACING_SMALL)
            _paint_ink(painter, rect, 0.16 * ink, QColor(colours.text))
            if self._has_force_lines:
                painter.setPen(QPen(theme.with_opacity(colours.muted, 0.4), 0))
                paths = self._paths[_FORCE_LINE_INDICES, _FORCE_LINE_INDICES]
                for path in paths.reshape(-1, *paths.shape[2:]):
                    painter.drawPolyline(to_qpolygon(path * side))
        return pixmap


def _paint_ink(painter: QPainter, rect: QRectF, ink: np.ndarray, colour: QColor) -> None:
    """Fill `rect` with `colour`, at the opacities `ink` [H, W]."""
    alpha = np.ascontiguousarray(ink * 255 + 0.5, np.uint8)
    height, width = alpha.shape
    image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(colour)
    image.setAlphaChannel(QImage(alpha.data, width, height, width, QImage.Format.Format_Alpha8))
    device_size = (rect.size() * painter.device().devicePixelRatioF()).toSize()
    painter.drawImage(rect, image.scaled(device_size, mode=Qt.TransformationMode.SmoothTransformation))


def _blend_accents(fraction: float) -> QColor:
    """Interpolate from the first shape's accent to the second's through a third, as their mean is grey."""
    colours = theme.get_colours()
    stops = np.array([QColor(colours.get_factor_colour(factor)).getRgbF() for factor in (0, 2, 1)])
    return QColor.fromRgbF(*(float(np.interp(fraction, (0, 0.5, 1), channel)) for channel in stops.T))
