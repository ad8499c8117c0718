"""The views of the Compare page: the picker of observed letters, and the table of results."""

from collections.abc import Sequence
from enum import Enum
from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QHelpEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip, QWidget

from bilinear_studio.glyphs.characters import LETTERS_AND_DIGITS
from bilinear_studio.glyphs.model_comparison import MODEL_TITLES, ComparisonRow, ScoredGlyph
from bilinear_studio.glyphs.paper import RasterGlyph
from bilinear_studio.glyphs.typeface import Glyph, Typeface
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.fonts.paths import get_glyph_path
from bilinear_studio.gui.widgets.layout import escape_tooltip

_PICKER_COLUMN_COUNT = 7
_PICKER_ROW_COUNT = 9
_LABEL_WIDTH = 168  # Pixels for the titles and scores.
_MODEL_SUBTITLES = {
    MODEL_TITLES["pixel"]: "The hybrid, without warps",
    MODEL_TITLES["asymmetric"]: "A free style, with no prior",
    MODEL_TITLES["combination"]: "A mix of training fonts",
    MODEL_TITLES["hybrid"]: "The paper’s method",
    MODEL_TITLES["default"]: "What the editor drafts",
}


class GlyphDisplayMode(Enum):
    """The values are the titles of the tabs. A project stores the index, so the order is fixed."""

    INK = "Ink"
    OUTLINES = "Outlines"
    DIFFERENCE = "Difference"


class LetterPicker(QWidget):
    """Toggles letters between observed and held out, by a click, a drag across several, or a key press.

    Attributes:
        selection_changed: Emitted with all the characters that are now to be observed.
    """

    selection_changed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._font = Typeface("", {})
        self._selected: set[str] = set()
        self._is_dragging = False
        self._is_drag_selecting = False
        self.setAccessibleName("Seen letters")
        self.setToolTip("Click, drag across or type letters to hide them or show them")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_font(self, font: Typeface, observed_characters: str) -> None:
        self._font = font
        self._selected = set(observed_characters)
        self.update()

    def get_cell_rect(self, character: str) -> QRectF:
        row, column = divmod(LETTERS_AND_DIGITS.index(character), _PICKER_COLUMN_COUNT)
        width = self.width() / _PICKER_COLUMN_COUNT
        height = min(self.height() / _PICKER_ROW_COUNT, 1.4 * width)
        return QRectF(column * width, row * height, width, height)

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(_PICKER_COLUMN_COUNT * 28, _PICKER_ROW_COUNT * 24)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        characters = self._find_characters_at(event.position())
        if event.button() == Qt.MouseButton.LeftButton and characters:
            self._is_dragging = True
            self._is_drag_selecting = not characters <= self._selected
            self.mouseMoveEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_dragging:
            characters = self._find_characters_at(event.position())
            if self._is_drag_selecting:
                self._selected |= characters
            else:
                self._selected -= characters
            self.update()

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._is_dragging:
            self._is_dragging = False
            self.selection_changed.emit("".join(self._selected))

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text() in set(LETTERS_AND_DIGITS):
            self.selection_changed.emit("".join(self._selected ^ {event.text()}))
        else:
            super().keyPressEvent(event)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_colours()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for character in self._characters:
                if character in self._selected:
                    painter.setPen(Qt.PenStyle.NoPen)
                    painter.setBrush(theme.with_opacity(colours.style, 0.26 if self.hasFocus() else 0.18))
                    glyph_colour = QColor(colours.text)
                else:
                    painter.setPen(QPen(theme.with_opacity(colours.content, 0.45), 1, Qt.PenStyle.DashLine))
                    painter.setBrush(Qt.BrushStyle.NoBrush)
                    glyph_colour = theme.with_opacity(colours.muted, 0.6)
                cell = self.get_cell_rect(character).adjusted(1.5, 1.5, -1.5, -1.5)
                painter.drawRoundedRect(cell, 5, 5)
                path = _fit_glyph_path(self._font.glyphs[character], cell.adjusted(2, 2, -2, -2))
                painter.fillPath(path, glyph_colour)

    @property
    def _characters(self) -> list[str]:
        return [character for character in LETTERS_AND_DIGITS if character in self._font.glyphs]

    def _find_characters_at(self, position: QPointF) -> set[str]:
        return {
            character for character in self._characters if self.get_cell_rect(character).contains(position)
        }


class ComparisonTable(QAbstractScrollArea):
    """A row of held-out letters for each model or training font, above the true ones."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[ComparisonRow] = ()
        self._display_mode = GlyphDisplayMode.INK
        self._font_name = ""
        self.setAccessibleName("Each model’s letters")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.viewport().setAutoFillBackground(False)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumSize(_LABEL_WIDTH + 200, 340)

    def show_rows(
        self, rows: Sequence[ComparisonRow], display_mode: GlyphDisplayMode, font_name: str
    ) -> None:
        """Show `rows`, of which the last is the truth. An empty row is drawn as placeholders."""
        self.rows = rows
        self._display_mode = display_mode
        self._font_name = font_name
        self._update_scroll_range()
        self.viewport().update()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_scroll_range()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        scroll_bar = self.horizontalScrollBar()
        scroll_bar.setValue(scroll_bar.value() - (event.angleDelta().x() or event.angleDelta().y()))

    @override
    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        text = self._get_tooltip(QPointF(event.pos()))
        QToolTip.showText(event.globalPos(), escape_tooltip(text) if text else "", self)
        return True

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_colours()
        width = self.viewport().width()
        best_overlap = max((row.overlap or 0 for row in self.rows[:-1]), default=0)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            for row_index, row in enumerate(self.rows):
                first_cell = self._get_cell_rect(row_index, 0)
                row_rect = QRectF(0, first_cell.top(), width, first_cell.height())
                painter.setClipping(False)
                if row is self.rows[-1]:
                    painter.setPen(Qt.PenStyle.NoPen)
                    painter.setBrush(QColor(colours.control))
                    painter.drawRoundedRect(row_rect, theme.CORNER_RADIUS, theme.CORNER_RADIUS)
                elif row_index > 0:
                    separator = QRectF(0, round(row_rect.top()), width, 1)
                    painter.fillRect(separator, theme.with_opacity(colours.line, 0.5))
                self._paint_label(painter, row, row_rect, is_best=row.overlap == best_overlap)
                painter.setClipRect(QRectF(_LABEL_WIDTH, 0, self.width(), self.height()))
                for column_index, character in enumerate(self._characters):
                    cell = self._get_cell_rect(row_index, column_index)
                    if cell.right() > _LABEL_WIDTH and cell.left() < width:
                        self._paint_letter(painter, row.letters.get(character), character, cell)

    @property
    def _characters(self) -> list[str]:
        return list(self.rows[-1].letters) if self.rows else []

    def _get_cell_rect(self, row_index: int, column_index: int) -> QRectF:
        height = (self.height() - 10) / max(len(self.rows), 6)
        available_width = (self.width() - _LABEL_WIDTH) / max(len(self._characters), 1)
        width = min(max(available_width, 0.78 * height), 1.25 * height)
        left = _LABEL_WIDTH + column_index * width - self.horizontalScrollBar().value()
        return QRectF(left, row_index * height, width, height)

    def _update_scroll_range(self) -> None:
        scroll_bar = self.horizontalScrollBar()
        cell_width = self._get_cell_rect(0, 0).width()
        content_width = round(_LABEL_WIDTH + cell_width * len(self._characters))
        scroll_bar.setRange(0, max(0, content_width - self.width()))
        scroll_bar.setSingleStep(round(cell_width / 2))
        scroll_bar.setPageStep(self.width() - _LABEL_WIDTH)

    def _get_tooltip(self, position: QPointF) -> str:
        row_index = int(position.y() / self._get_cell_rect(0, 0).height())
        if row_index >= len(self.rows):
            return ""
        row = self.rows[row_index]
        if position.x() <= _LABEL_WIDTH:
            return row.title  # The label may be elided.
        for column_index, character in enumerate(self._characters):
            is_scored = row is not self.rows[-1] and character in row.letters
            if is_scored and self._get_cell_rect(row_index, column_index).contains(position):
                overlap = row.letters[character].overlap
                return f"{row.title}: {character} overlaps the true letter by {overlap:.2f}"
        return ""

    def _paint_label(self, painter: QPainter, row: ComparisonRow, row_rect: QRectF, is_best: bool) -> None:
        colours = theme.get_colours()
        is_truth = row is self.rows[-1]
        left = theme.SPACING + 2
        width = _LABEL_WIDTH - 2 * theme.SPACING - 6
        centre_y = row_rect.center().y() + (9 if is_truth else 0)  # The truth has no score bar.
        title_font = self.font()
        title_font.setWeight(QFont.Weight.DemiBold)
        subtitle = self._font_name if is_truth else _MODEL_SUBTITLES.get(row.title, "Training font")
        for text, font, colour, y_offset in (
            (row.title, title_font, colours.text, -12),
            (subtitle, theme.get_small_font(), colours.muted, 4),
        ):
            painter.setFont(font)
            painter.setPen(QColor(colour))
            elided_text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, width)
            painter.drawText(QPointF(left, centre_y + y_offset), elided_text)
        if not is_truth:
            _paint_score_bar(painter, QRectF(left, centre_y + 16, width - 36, 4), row.overlap, is_best)

    def _paint_letter(
        self, painter: QPainter, letter: ScoredGlyph | None, character: str, cell: QRectF
    ) -> None:
        colours = theme.get_colours()
        truth = self.rows[-1].letters[character]
        if letter is None:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.with_opacity(colours.control, 0.6))
            painter.drawRoundedRect(cell.adjusted(8, 14, -8, -14), theme.CORNER_RADIUS, theme.CORNER_RADIUS)
        elif self._display_mode is GlyphDisplayMode.DIFFERENCE and letter is not truth:
            _paint_difference(painter, letter.glyph, truth.glyph, cell)
        elif self._display_mode is GlyphDisplayMode.INK and letter.grey:
            _paint_raster(painter, letter.grey, cell, QColor(colours.text))
        else:
            painter.fillPath(_fit_glyph_path(letter.glyph, cell), QColor(colours.text))


def _paint_score_bar(painter: QPainter, track: QRectF, overlap: float | None, is_best: bool) -> None:
    colours = theme.get_colours()
    accent = QColor(colours.style if is_best else colours.muted)
    if overlap is not None:
        painter.setPen(accent)
        painter.drawText(QPointF(track.right() + theme.SPACING, track.bottom() + 2), f"{overlap:.2f}")
    painter.setPen(Qt.PenStyle.NoPen)
    for fill, fraction in ((QColor(colours.line), 1.0), (accent, overlap or 0.0)):
        painter.setBrush(fill)
        painter.drawRoundedRect(track.adjusted(0, 0, (fraction - 1) * track.width(), 0), 2, 2)


def _paint_difference(painter: QPainter, glyph: Glyph, truth: Glyph, cell: QRectF) -> None:
    """Paint the ink that only `glyph` has, that only `truth` has, and that both have, in three colours."""
    colours = theme.get_colours()
    path = _fit_glyph_path(glyph, cell)
    true_path = _fit_glyph_path(truth, cell)
    painter.fillPath(path, QColor(colours.content))
    painter.fillPath(true_path, QColor(colours.style))
    painter.save()
    painter.setClipPath(true_path, Qt.ClipOperation.IntersectClip)
    painter.fillPath(path, QColor(colours.line))
    painter.restore()


def _paint_raster(painter: QPainter, raster: RasterGlyph, cell: QRectF, colour: QColor) -> None:
    pixels = np.empty((*raster.ink.shape, 4), np.uint8)
    pixels[..., :3] = (colour.red(), colour.green(), colour.blue())
    pixels[..., 3] = 255 * raster.ink
    image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888)
    side = len(pixels) / raster.frame.scale  # In ems.
    target = _create_em_transform(cell, side / 2).mapRect(QRectF(0, raster.frame.top - side, side, side))
    painter.drawImage(target, image)


def _fit_glyph_path(glyph: Glyph, cell: QRectF) -> QPainterPath:
    """Return the outline of `glyph` in pixels, centred horizontally in `cell`."""
    path = get_glyph_path(glyph)
    return _create_em_transform(cell, path.boundingRect().center().x()).map(path)


def _create_em_transform(cell: QRectF, centre_x: float) -> QTransform:
    """Return the map from ems, with y up, to pixels, which puts `centre_x` in the middle of `cell`."""
    scale = 0.86 * min(cell.width(), cell.height())
    origin = cell.center() + QPointF(-centre_x, 0.29) * scale
    return QTransform(scale, 0, 0, -scale, origin.x(), origin.y())
