"""A table of thumbnails with labelled rows and columns, which renders only the visible cells."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QRegion,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QScrollBar, QToolTip

from bilinear_studio.gui import theme
from bilinear_studio.gui.widgets.image import render_thumbnail
from bilinear_studio.gui.widgets.layout import escape_tooltip

HEADER_INDEX = -1
"""The row index of the column labels, and the column index of the row labels."""
CELL_SPACING = 2
MAX_LABEL_WIDTH = 84
SCROLL_BAR_ALLOWANCE = 12
SLANTED_LABEL_HEIGHT_RATIO = 0.72
MIN_CELL_SIDE = 4
PAINT_BUDGET_SECONDS = 0.02
MAX_CACHED_THUMBNAILS = 4000
ARROW_KEY_OFFSETS = {
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
}


@dataclass(frozen=True)
class GridViewData:
    """The content of a `GridView`.

    Attributes:
        rows: The row labels.
        columns: The column labels.
        get_observation: Returns, for (row, column), an image from 0 to 255, a curve [K] from 0 to 1, or None.
        aspect: The width-to-height ratio of a thumbnail.
        marked_mask: [row_count, column_count], true where a model synthesized the cell.
        mark_tooltip: The tooltip line of a marked cell.
        accent_factors: The indices of the factors whose colours the rows and the columns take.
        corner_label: The name of the columns, shown before their labels.
    """

    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    get_observation: Callable[[int, int], np.ndarray | None] = lambda row, column: None
    aspect: float = 1.0
    marked_mask: np.ndarray | None = None
    mark_tooltip: str = "filled in by the model"
    accent_factors: tuple[int, int] = (0, 1)
    corner_label: str = ""


class GridView(QAbstractScrollArea):
    """Thumbnails that fill the width, with their longer side within `side_range` pixels.

    Ctrl with the wheel zooms, Ctrl+0 resets the zoom, and the arrow keys select a cell.

    Attributes:
        current_cell: The highlighted (row, column). With one index None, a whole row or column.
        paint_cell_overlay: Called with a painter, a thumbnail's rectangle, its row and its column.
        footer: The height in pixels that is reserved under each thumbnail for `paint_cell_overlay`.
        describe_cell: Returns an extra tooltip line for (row, column).
    """

    cell_selected = Signal(int, int)
    row_selected = Signal(int)
    column_selected = Signal(int)

    def __init__(self, name: str, side_range: tuple[int, int] = (40, 120)) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFont(theme.get_small_font())
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.cells = GridViewData()
        self.current_cell: tuple[int | None, int | None] = (None, None)
        self.paint_cell_overlay: Callable[[QPainter, QRect, int, int], None] | None = None
        self.footer_height = 0
        self.describe_cell: Callable[[int, int], str] | None = None
        self._side_range = side_range
        self._zoom_factor = 1.0
        self._cell_size = QSize(1, 1)
        self._header_corner = QPoint()  # The bottom right of the label areas, in viewport coordinates.
        self._has_slanted_labels = False
        self._is_first_paint = False
        self._thumbnail_cache: dict[tuple[int, int], QImage | None] = {}
        theme.changed.connect(self.refresh_cells)

    def show_cells(self, cells: GridViewData) -> None:
        self._is_first_paint = (cells.rows, cells.columns) != (self.cells.rows, self.cells.columns)
        self.cells = cells
        self._update_cell_layout()
        self.refresh_cells()

    def refresh_cells(self) -> None:
        """Invalidate every cached thumbnail."""
        self._thumbnail_cache.clear()
        self.viewport().update()

    def refresh_footers(self) -> None:
        """Repaint only the strips under the thumbnails."""
        self.viewport().update(self._get_footer_region())

    def set_current_cell(self, row: int | None, column: int | None) -> None:
        if (row, column) != self.current_cell:
            self.current_cell = (row, column)
            self.viewport().update()

    def get_cell_rect(self, row: int, column: int) -> QRect:
        """Return a thumbnail's rectangle in viewport coordinates."""
        stride = self._get_cell_stride()
        offset = QPoint(column * stride.width(), row * stride.height())
        return QRect(self._get_grid_origin() + offset, self._cell_size)

    def find_cell_at(self, position: QPoint) -> tuple[int, int] | None:
        """Return the (row, column) at the viewport `position`, with `HEADER_INDEX` for a label."""
        offset = position - self._get_grid_origin()
        stride = self._get_cell_stride()
        row = HEADER_INDEX if position.y() < self._header_corner.y() else offset.y() // stride.height()
        column = HEADER_INDEX if position.x() < self._header_corner.x() else offset.x() // stride.width()
        if row >= len(self.cells.rows) or column >= len(self.cells.columns) or row == column == HEADER_INDEX:
            return None
        return row, column

    def scroll_to_cell(self, row: int, column: int) -> None:
        """Scroll just far enough to show a nearby cell, or centre a distant one."""
        rect = self.get_cell_rect(row, column)
        viewport_rect = self.viewport().rect()
        _scroll_into_view(
            self.horizontalScrollBar(),
            start_offset=rect.left() - self._header_corner.x(),
            end_offset=rect.right() + CELL_SPACING - viewport_rect.right(),
        )
        _scroll_into_view(
            self.verticalScrollBar(),
            start_offset=rect.top() - self._header_corner.y(),
            end_offset=rect.bottom() + CELL_SPACING - viewport_rect.bottom(),
        )

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        rows, columns = self._get_visible_ranges()
        viewport_rect = self.viewport().rect()
        is_overlay_only = event.region().subtracted(self._get_footer_region()).isEmpty()
        # A new grid arrives in an event-loop iteration that is long already, so it renders no thumbnail.
        deadline = 0 if self._is_first_paint else time.perf_counter() + PAINT_BUDGET_SECONDS
        self._is_first_paint = False
        if len(self._thumbnail_cache) > MAX_CACHED_THUMBNAILS + len(rows) * len(columns):
            self._thumbnail_cache.clear()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(viewport_rect, QColor(theme.get_colours().card))
            if not is_overlay_only:
                self._paint_labels(painter, rows, columns)
            painter.setClipRect(QRect(self._header_corner - QPoint(1, 1), viewport_rect.bottomRight()))
            x, y = self._get_grid_origin().toTuple()
            x_stride, y_stride = self._get_cell_stride().toTuple()
            for row, column in product(rows, columns):
                rect = QRect(QPoint(x + column * x_stride, y + row * y_stride), self._cell_size)
                if not is_overlay_only:
                    self._paint_cell(painter, rect, row, column, deadline)
                if self.paint_cell_overlay:
                    self.paint_cell_overlay(painter, rect, row, column)
            self._paint_current_cell(painter)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_cell_layout()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._set_zoom_factor(self._zoom_factor * 1.15 ** (event.angleDelta().y() / 120))
        else:
            super().wheelEvent(event)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        cell = self.find_cell_at(event.position().toPoint())
        if cell and event.button() == Qt.MouseButton.LeftButton:
            self._emit_selection(*cell)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_0 and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._set_zoom_factor(1)
            return
        if event.key() not in ARROW_KEY_OFFSETS or not (self.cells.rows and self.cells.columns):
            super().keyPressEvent(event)
            return
        row_offset, column_offset = ARROW_KEY_OFFSETS[Qt.Key(event.key())]
        row = _offset_index(self.current_cell[0], row_offset, len(self.cells.rows))
        column = _offset_index(self.current_cell[1], column_offset, len(self.cells.columns))
        self._emit_selection(row, column)
        self.scroll_to_cell(row, column)

    @override
    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            cell = self.find_cell_at(event.pos())
            tooltip = escape_tooltip(self._format_cell_tooltip(*cell)) if cell else ""
            QToolTip.showText(event.globalPos(), tooltip, self)
            return True
        return super().viewportEvent(event)

    def _get_cell_stride(self) -> QSize:
        return self._cell_size + QSize(CELL_SPACING, CELL_SPACING + self.footer_height)

    def _get_grid_origin(self) -> QPoint:
        """Return the top left of cell (0, 0) in viewport coordinates."""
        scroll_offset = QPoint(self.horizontalScrollBar().value(), self.verticalScrollBar().value())
        return self._header_corner - scroll_offset

    def _get_visible_ranges(self) -> tuple[range, range]:
        """Return the indices of the visible rows and of the visible columns."""
        origin = self._get_grid_origin()
        stride = self._get_cell_stride()
        start = self._header_corner - origin
        end = QPoint(self.viewport().width(), self.viewport().height()) - origin
        row_stop = min(len(self.cells.rows), math.ceil(end.y() / stride.height()))
        column_stop = min(len(self.cells.columns), math.ceil(end.x() / stride.width()))
        return range(start.y() // stride.height(), row_stop), range(start.x() // stride.width(), column_stop)

    def _get_footer_region(self) -> QRegion:
        region = QRegion()
        if self.footer_height:
            rows, _ = self._get_visible_ranges()
            for row in rows:
                top = self.get_cell_rect(row, 0).bottom() + 1
                region += QRect(self._header_corner.x(), top, self.viewport().width(), self.footer_height)
        return region

    def _set_zoom_factor(self, zoom_factor: float) -> None:
        self._zoom_factor = float(np.clip(zoom_factor, 0.4, 4))
        self._update_cell_layout()
        self.viewport().update()

    def _update_cell_layout(self) -> None:
        """Recompute the cell size, the label areas and the scroll ranges."""
        header_width = self._measure_label_width(self.cells.rows) + theme.SPACING_SMALL
        column_label_width = self._measure_label_width(self.cells.columns)
        slanted_height = SLANTED_LABEL_HEIGHT_RATIO * column_label_width
        line_height = self.fontMetrics().height()
        cell_size = self._compute_cell_size(header_width, line_height + slanted_height)
        if cell_size != self._cell_size:
            self._cell_size = cell_size
            self._thumbnail_cache.clear()
        self._has_slanted_labels = column_label_width > cell_size.width() + CELL_SPACING
        header_height = line_height + (int(slanted_height) if self._has_slanted_labels else 4)
        self._header_corner = QPoint(header_width, header_height)
        stride = self._get_cell_stride()
        content_width = header_width + len(self.cells.columns) * stride.width()
        content_height = header_height + len(self.cells.rows) * stride.height()
        _set_scroll_range(self.horizontalScrollBar(), content_width, self.viewport().width(), stride.width())
        _set_scroll_range(self.verticalScrollBar(), content_height, self.viewport().height(), stride.height())

    def _measure_label_width(self, labels: Sequence[str]) -> int:
        longest_label = max(labels, key=len, default="")
        return min(MAX_LABEL_WIDTH, self.fontMetrics().horizontalAdvance(longest_label) + 6)

    def _compute_cell_size(self, header_width: int, max_header_height: float) -> QSize:
        cells = self.cells
        min_width, max_width = (side * min(1.0, cells.aspect) for side in self._side_range)
        # The scroll bar's space is always reserved, so that its visibility does not affect the cell size.
        available_width = self.width() - header_width - SCROLL_BAR_ALLOWANCE
        fitted_width = available_width / max(1, len(cells.columns)) - CELL_SPACING
        if fitted_width < min_width:  # The columns must scroll, so the rows are fitted to the height.
            available_height = self.height() - max_header_height - SCROLL_BAR_ALLOWANCE
            fitted_height = available_height / max(1, len(cells.rows)) - CELL_SPACING - self.footer_height
            fitted_width = fitted_height * cells.aspect
        width = max(MIN_CELL_SIDE, int(self._zoom_factor * np.clip(fitted_width, min_width, max_width)))
        return QSize(width, max(MIN_CELL_SIDE, round(width / cells.aspect)))

    def _paint_cell(self, painter: QPainter, rect: QRect, row: int, column: int, deadline: float) -> None:
        if (row, column) not in self._thumbnail_cache:
            if time.perf_counter() < deadline:
                observation = self.cells.get_observation(row, column)
                size = self._cell_size * self.devicePixelRatioF()
                thumbnail = None if observation is None else render_thumbnail(observation, size)
                self._thumbnail_cache[row, column] = thumbnail
            else:
                self.viewport().update()  # The next paint continues, so input events are not delayed.
        if image := self._thumbnail_cache.get((row, column)):
            painter.drawImage(rect, image)
        else:
            painter.fillRect(rect, QColor(theme.get_colours().control))
        if self.cells.marked_mask is not None and self.cells.marked_mask[row, column]:
            paint_synthesized_mark(painter, QRectF(rect))

    def _paint_current_cell(self, painter: QPainter) -> None:
        row, column = self.current_cell
        colours = theme.get_colours()
        painter.setBrush(Qt.BrushStyle.NoBrush)
        if row is not None and column is not None:
            painter.setPen(QPen(QColor(colours.text), 2, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(self.get_cell_rect(row, column))
        elif row is not None or column is not None:
            last_row = len(self.cells.rows) - 1 if row is None else row
            last_column = len(self.cells.columns) - 1 if column is None else column
            factor_index = self.cells.accent_factors[1 if row is None else 0]
            painter.setPen(QPen(QColor(colours.get_factor_colour(factor_index)), 2))
            first_rect = self.get_cell_rect(row or 0, column or 0)
            painter.drawRect(first_rect.united(self.get_cell_rect(last_row, last_column)))

    def _paint_labels(self, painter: QPainter, rows: range, columns: range) -> None:
        corner = self._header_corner
        flag = Qt.AlignmentFlag
        painter.setPen(QColor(theme.get_colours().muted))
        corner_rect = QRect(0, 0, corner.x() - 6, corner.y() - 4)
        corner_text = self.fontMetrics().elidedText(
            self.cells.corner_label, Qt.TextElideMode.ElideRight, corner_rect.width()
        )
        painter.drawText(corner_rect, flag.AlignRight | flag.AlignBottom, corner_text)
        for column in columns:
            rect = self.get_cell_rect(0, column)
            if rect.center().x() < corner.x():
                continue
            text = self._elide_label(self.cells.columns[column])
            painter.setPen(self._get_label_colour(axis=1, index=column))
            if self._has_slanted_labels:
                painter.translate(rect.center().x(), corner.y() - 5)
                painter.rotate(-50)
                painter.drawText(0, 0, text)
                painter.resetTransform()
            else:
                label_rect = QRect(rect.x() - 2, 0, rect.width() + 4, corner.y() - 2)
                painter.drawText(label_rect, flag.AlignCenter, text)
        for row in rows:
            rect = self.get_cell_rect(row, 0)
            if rect.center().y() > corner.y():
                text = self._elide_label(self.cells.rows[row])
                painter.setPen(self._get_label_colour(axis=0, index=row))
                label_rect = QRect(0, rect.y(), corner.x() - 6, rect.height())
                painter.drawText(label_rect, flag.AlignRight | flag.AlignVCenter, text)

    def _get_label_colour(self, axis: int, index: int) -> QColor:
        """Return the colour of the label at `index` of `axis`, which is 0 for rows and 1 for columns."""
        colours = theme.get_colours()
        if self.current_cell[axis] == index:
            return QColor(colours.get_factor_colour(self.cells.accent_factors[axis]))
        return QColor(colours.muted)

    def _elide_label(self, label: str) -> str:
        return self.fontMetrics().elidedText(label, Qt.TextElideMode.ElideMiddle, MAX_LABEL_WIDTH - 4)

    def _emit_selection(self, row: int, column: int) -> None:
        if row == HEADER_INDEX:
            self.column_selected.emit(column)
        elif column == HEADER_INDEX:
            self.row_selected.emit(row)
        else:
            self.cell_selected.emit(row, column)

    def _format_cell_tooltip(self, row: int, column: int) -> str:
        cells = self.cells
        if HEADER_INDEX in (row, column):
            return cells.columns[column] if row == HEADER_INDEX else cells.rows[row]
        lines = [f"{cells.rows[row]} · {cells.columns[column]}"]
        if cells.marked_mask is not None and cells.marked_mask[row, column]:
            lines.append(cells.mark_tooltip)
        if self.describe_cell:
            lines.append(self.describe_cell(row, column))
        return "\n".join(lines)


def paint_synthesized_mark(painter: QPainter, rect: QRectF) -> None:
    """Paint the dashed border and corner triangle that mark the image in `rect` as synthesized."""
    colour = QColor(theme.get_colours().third)
    corner = rect.topRight()
    side = min(18, rect.width() / 3)
    painter.setPen(QPen(colour, 1, Qt.PenStyle.DashLine))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRect(rect.adjusted(0, 0, -1, -1))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawPolygon([corner, corner - QPointF(side, 0), corner + QPointF(0, side)])


def _offset_index(index: int | None, offset: int, count: int) -> int:
    """Return `index + offset` clamped to `range(count)`, or 0 if `index` is None."""
    return 0 if index is None else min(max(index + offset, 0), count - 1)


def _set_scroll_range(scroll_bar: QScrollBar, content_length: int, viewport_length: int, stride: int) -> None:
    scroll_bar.setRange(0, max(0, content_length - viewport_length))
    scroll_bar.setPageStep(viewport_length)
    scroll_bar.setSingleStep(stride // 2)


def _scroll_into_view(scroll_bar: QScrollBar, start_offset: int, end_offset: int) -> None:
    """Scroll along one axis. The offsets are those of a cell's edges from the visible area's, in pixels."""
    min_distance = min(start_offset, max(end_offset, 0))
    is_nearby = abs(min_distance) <= 3 * scroll_bar.singleStep()
    distance = min_distance if is_nearby else (start_offset + end_offset) // 2
    scroll_bar.setValue(scroll_bar.value() + distance)
