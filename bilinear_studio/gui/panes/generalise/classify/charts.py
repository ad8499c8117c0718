"""The custom-painted charts of the Classify page: bars, the task's grid and the confusion matrix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from bilinear_studio.bilinear.grid import Factor
from bilinear_studio.gui import theme
from bilinear_studio.gui.widgets.layout import escape_tooltip

# The first seven are Okabe and Ito's. Classes are also named where they are drawn, so colours may repeat.
CLASS_COLOURS = (
    "#56b4e9", "#e69f00", "#1fb58b", "#cc79a7", "#d9c92e", "#3d7fe0", "#e8662a",
    "#9b87f5", "#8dc153", "#ee6677", "#33c3cf", "#b58b62",
)  # fmt: skip
MAX_MEASURED_LABELS = 200
MAX_ROWS_PER_SET = 24
MAX_COLUMNS = 100
MAX_TILE_SIZE = 34
MIN_LABELLED_TILE_SIZE = 11

_LEFT = Qt.AlignmentFlag.AlignLeft
_RIGHT = Qt.AlignmentFlag.AlignRight


def get_class_colour(class_index: int) -> QColor:
    colour = QColor(CLASS_COLOURS[class_index % len(CLASS_COLOURS)])
    return colour.darker(120) if theme.get_colours() is theme.LIGHT else colour


def draw_elided_text(
    painter: QPainter,
    rect: QRectF,
    text: str,
    colour: str | QColor,
    alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignHCenter,
) -> None:
    """Draw one line of plain text, elided to the width of `rect`."""
    painter.setPen(QColor(colour))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(rect.width()) + 1)
    painter.drawText(rect, alignment | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip, text)


def fill_rounded_rect(painter: QPainter, rect: QRectF, colour: str | QColor, radius: float = 3) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    radius = min(radius, max(rect.width(), rect.height()) / 5)
    painter.drawRoundedRect(rect, radius, radius)


class ChartView(QWidget):
    """A subclass gives `draw_chart`, and `get_tooltip` if its tooltip depends on the position."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFont(theme.get_small_font())
        self.setMinimumSize(120, 80)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def draw_chart(self, painter: QPainter) -> None:
        raise NotImplementedError

    def get_tooltip(self, position: QPointF) -> str:
        return ""

    def measure_labels(self, labels: Sequence[str], max_width: float) -> float:
        """Return the width in pixels of the widest of `labels`, up to `max_width`."""
        widths = map(self.fontMetrics().horizontalAdvance, labels[:MAX_MEASURED_LABELS])
        return min(max_width, max(widths, default=0) + 2)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.draw_chart(painter)

    @override
    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            tooltip = self.get_tooltip(QPointF(event.pos()))
            QToolTip.showText(event.globalPos(), escape_tooltip(tooltip) if tooltip else "", self)
            return True
        return super().event(event)


@dataclass(frozen=True)
class FractionBar:
    """One row of a `BarChart`.

    Attributes:
        name: The label.
        fraction: The length, from 0 to 1.
        baseline: A second fraction, drawn as a thin bar beneath.
        class_index: The class whose colour the bar takes.
    """

    name: str
    fraction: float
    baseline: float | None = None
    class_index: int | None = None


class BarChart(ChartView):
    """Labelled horizontal bars from 0 to 100 %, in rows of `row_height` pixels."""

    def __init__(self, name: str, row_height: int) -> None:
        super().__init__(name)
        self.bars: Sequence[FractionBar] = ()
        self._row_height = row_height

    def show_bars(self, bars: Sequence[FractionBar]) -> None:
        self.bars = bars
        self.setMinimumHeight(self._row_height * len(bars))
        self.update()

    @override
    def draw_chart(self, painter: QPainter) -> None:
        colours = theme.get_colours()
        row_height = self._row_height
        name_width = self.measure_labels([bar.name for bar in self.bars], self.width() / 3)
        number_width = self.measure_labels(["100 %"], 60) + 6
        has_baselines = any(bar.baseline is not None for bar in self.bars)
        left = name_width + theme.SPACING
        right = self.width() - number_width * (2 if has_baselines else 1)
        track_width = right - left
        visible_rect = self.visibleRegion().boundingRect() if len(self.bars) > 100 else self.rect()
        stop_index = min(len(self.bars), visible_rect.bottom() // row_height + 1)
        for index in range(visible_rect.top() // row_height, stop_index):
            bar = self.bars[index]
            top = index * row_height
            draw_elided_text(painter, QRectF(0, top, name_width, row_height), bar.name, colours.text, _RIGHT)
            y = top + row_height / 2 - (6 if has_baselines else 4)
            fill_rounded_rect(painter, QRectF(left, y, track_width, 7), colours.control)
            colour = colours.style if bar.class_index is None else get_class_colour(bar.class_index)
            fill_rounded_rect(painter, QRectF(left, y, track_width * bar.fraction, 7), colour)
            number_rect = QRectF(right, top, number_width, row_height)
            draw_elided_text(painter, number_rect, f"{100 * bar.fraction:.0f} %", colours.text, _RIGHT)
            if bar.baseline is not None:
                baseline_rect = QRectF(left, y + 9, track_width * bar.baseline, 3)
                fill_rounded_rect(painter, baseline_rect, colours.muted, radius=1.5)
                number_rect.translate(number_width, 0)
                draw_elided_text(painter, number_rect, f"{100 * bar.baseline:.0f} %", colours.muted, _RIGHT)


class CountMatrixView(ChartView):
    """A matrix of counts as labelled tiles. A subclass gives `draw_tile`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.row_factor = Factor("", ())
        self.column_factor = Factor("", ())
        self.counts: np.ndarray = np.zeros((0, 0), int)
        self._rows: Sequence[int] = ()
        self._columns: Sequence[int] = ()

    def show_counts(self, row_factor: Factor, column_factor: Factor, counts: np.ndarray) -> None:
        self.row_factor = row_factor
        self.column_factor = column_factor
        self.counts = counts
        self._rows, self._columns = self.select_visible_indices()
        self.update()

    def select_visible_indices(self) -> tuple[Sequence[int], Sequence[int]]:
        """Return the rows and the columns to draw."""
        return range(len(self.row_factor.labels)), range(len(self.column_factor.labels))

    def draw_tile(self, painter: QPainter, rect: QRectF, row: int, column: int) -> None:
        raise NotImplementedError

    def get_row_colour(self, row: int) -> str:
        return theme.get_colours().muted

    def measure_first_tile(self) -> tuple[QRectF, bool]:
        """Return the top left tile, and whether the column labels must be rotated to fit."""
        row_label_width = self.measure_labels(self.row_factor.labels, self.width() / 4) + 6
        width = min(MAX_TILE_SIZE, (self.width() - row_label_width) / len(self._columns))
        column_label_width = self.measure_labels(self.column_factor.labels, 64)
        is_rotated = column_label_width > width + 1
        top = (column_label_width if is_rotated else self.fontMetrics().height()) + 4
        height = min(max(width, 22), (self.height() - top) / len(self._rows))
        left = (row_label_width + self.width() - width * len(self._columns)) / 2
        return QRectF(left, top, width, height), is_rotated

    def find_cell_at(self, position: QPointF) -> tuple[int, int] | None:
        """Return the row and column at `position`. A row's label counts as its first column."""
        if not self.counts.size:
            return None
        tile, _ = self.measure_first_tile()
        y = math.floor((position.y() - tile.top()) / tile.height())
        x = max(0, math.floor((position.x() - tile.left()) / tile.width()))
        is_inside = 0 <= y < len(self._rows) and x < len(self._columns)
        return (self._rows[y], self._columns[x]) if is_inside else None

    @override
    def draw_chart(self, painter: QPainter) -> None:
        if not self.counts.size:
            return
        tile, is_rotated = self.measure_first_tile()
        line_height = self.fontMetrics().height() * 0.9
        for x in range(0, len(self._columns), math.ceil(line_height / tile.width())):
            label = self.column_factor.labels[self._columns[x]]
            _draw_column_label(painter, tile.translated(x * tile.width(), 0), label, is_rotated)
        margin = min(1.0, tile.height() / 10, tile.width() / 10)
        for y, row in enumerate(self._rows):
            row_tile = tile.translated(0, y * tile.height())
            if y % math.ceil(line_height / tile.height()) == 0:
                rect = QRectF(0, row_tile.top(), row_tile.left() - 6, row_tile.height())
                draw_elided_text(painter, rect, self.row_factor.labels[row], self.get_row_colour(row), _RIGHT)
            for x, column in enumerate(self._columns):
                if len(self._columns) > MAX_COLUMNS and not self.counts[row, column]:
                    continue
                rect = row_tile.translated(x * tile.width(), 0).adjusted(margin, margin, -margin, -margin)
                self.draw_tile(painter, rect, row, column)


class SplitMatrixView(CountMatrixView):
    """Style × content. The rows in `test_rows` are the styles to classify (figure 1)."""

    row_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__("The task's grid")
        self.test_rows: frozenset[int] = frozenset()

    @override
    def select_visible_indices(self) -> tuple[Sequence[int], Sequence[int]]:
        """Of a large grid, return evenly spaced columns, and evenly spaced rows of each set."""
        rows, columns = super().select_visible_indices()
        if len(rows) > 2 * MAX_ROWS_PER_SET:
            train_rows = _subsample_indices(
                [row for row in rows if row not in self.test_rows], MAX_ROWS_PER_SET
            )
            rows = sorted([*train_rows, *_subsample_indices(sorted(self.test_rows), MAX_ROWS_PER_SET)])
        return rows, _subsample_indices(columns, MAX_COLUMNS)

    @override
    def get_row_colour(self, row: int) -> str:
        colours = theme.get_colours()
        return colours.content if row in self.test_rows else colours.muted

    @override
    def draw_tile(self, painter: QPainter, rect: QRectF, row: int, column: int) -> None:
        colours = theme.get_colours()
        if row not in self.test_rows:
            colour = theme.with_opacity(colours.style, 0.5) if self.counts[row, column] else colours.control
            fill_rounded_rect(painter, rect, colour)
            return
        painter.setPen(QPen(theme.with_opacity(colours.content, 0.5), 1))
        painter.setBrush(theme.with_opacity(colours.content, 0.1))
        painter.drawRoundedRect(rect.adjusted(0.5, 0.5, -0.5, -0.5), 3, 3)
        if min(rect.width(), rect.height()) >= MIN_LABELLED_TILE_SIZE:
            draw_elided_text(painter, rect, "?", colours.content)

    @override
    def get_tooltip(self, position: QPointF) -> str:
        if not (cell := self.find_cell_at(position)):
            return ""
        row, column = cell
        style = f"{self.row_factor.name} {self.row_factor.labels[row]}"
        if row in self.test_rows:
            return f"{style}: new"
        content = f"{self.column_factor.name} {self.column_factor.labels[column]}"
        return f"{style}, {content}: {self.counts[cell]:,} to learn from"

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (cell := self.find_cell_at(event.position())):
            self.row_clicked.emit(cell[0])


class ConfusionMatrixView(CountMatrixView):
    """The rows are the true classes, and the columns the predicted ones."""

    cell_clicked = Signal(int, int)

    def __init__(self) -> None:
        super().__init__("Confusion matrix")

    @override
    def draw_tile(self, painter: QPainter, rect: QRectF, row: int, column: int) -> None:
        colours = theme.get_colours()
        count = int(self.counts[row, column])
        if not count:
            fill_rounded_rect(painter, rect, theme.with_opacity(colours.control, 0.6))
            return
        opacity = 0.15 + 0.85 * math.sqrt(count / self.counts[row].sum())
        colour = colours.style if row == column else colours.error
        fill_rounded_rect(painter, rect, theme.with_opacity(colour, opacity))
        text_width = painter.fontMetrics().horizontalAdvance(str(count))
        if rect.height() >= MIN_LABELLED_TILE_SIZE and text_width <= rect.width():
            draw_elided_text(painter, rect, str(count), colours.card if opacity > 0.7 else colours.text)

    @override
    def get_tooltip(self, position: QPointF) -> str:
        if not (cell := self.find_cell_at(position)):
            return ""
        row, column = cell
        classes = self.row_factor.labels
        return f"{self.counts[cell]:,} of {classes[row]} taken for {classes[column]}"

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if cell := self.find_cell_at(event.position()):
            self.cell_clicked.emit(*cell)


def _draw_column_label(painter: QPainter, tile: QRectF, label: str, is_rotated: bool) -> None:
    """Draw `label` above `tile`, which is in the first row."""
    colour = theme.get_colours().muted
    height = tile.top() - 4
    if is_rotated:
        painter.save()
        painter.rotate(-90)
        draw_elided_text(painter, QRectF(-height, tile.left(), height, tile.width()), label, colour, _LEFT)
        painter.restore()
    else:
        draw_elided_text(painter, QRectF(tile.left() - 1, 0, tile.width() + 2, height), label, colour)


def _subsample_indices(indices: Sequence[int], max_count: int) -> Sequence[int]:
    return indices[:: math.ceil(len(indices) / max_count) or 1]
