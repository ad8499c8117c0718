"""The views that offer glyphs as thumbnails: the glyph table with its legend, and a draft's alternatives."""

import unicodedata
from collections.abc import Hashable
from enum import Enum
from functools import partial
from typing import override

from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QPointF,
    QRectF,
    QSize,
    Qt,
)
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPen, QResizeEvent, QTransform
from PySide6.QtWidgets import (
    QFrame,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolButton,
    QWidget,
)

from bilinear_studio.documents.fonts.editor.completion import draft_alternatives
from bilinear_studio.documents.fonts.editor.document import FontDocument
from bilinear_studio.documents.fonts.editor.state import GlyphStatus
from bilinear_studio.glyphs.characters import CHARACTERS
from bilinear_studio.glyphs.drafting import Draft
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.icons import create_icon
from bilinear_studio.gui.panes.fonts.paths import get_glyph_path
from bilinear_studio.gui.widgets.layout import (
    ElidedLabel,
    clear_layout,
    create_label,
    create_row,
    escape_tooltip,
)

CELL_SIZE = QSize(35, 43)
BADGE_SIZE = 11
ALTERNATIVE_SIZE = QSize(38, 44)
MAX_TOOLTIP_FONTS = 12

type _ItemIndex = QModelIndex | QPersistentModelIndex


class _Badge(Enum):
    """A sign in the corner of a cell. The values are the titles in the legend."""

    IMPORTED = GlyphStatus.IMPORTED.value
    EDITED = GlyphStatus.EDITED.value
    LOCKED = "Locked"
    DRAFTED = GlyphStatus.DRAFTED.value


_STATUS_BADGES = {GlyphStatus.IMPORTED: _Badge.IMPORTED, GlyphStatus.EDITED: _Badge.EDITED}


def _draw_badge(painter: QPainter, badge: _Badge, top_left: QPointF) -> None:
    """Draw a dot, a pencil or a padlock. A draft's cell has no badge, so the legend shows a plain cell."""
    colours = theme.get_colours()
    rect = QRectF(top_left, QSize(BADGE_SIZE, BADGE_SIZE))
    match badge:
        case _Badge.IMPORTED:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.style))
            painter.drawEllipse(rect.center(), 2.8, 2.8)
        case _Badge.EDITED:
            create_icon("pencil-simple-fill", colours.content, colours.line).paint(painter, rect.toRect())
        case _Badge.LOCKED:
            create_icon("lock-simple-fill", colours.text, colours.line).paint(painter, rect.toRect())
        case _Badge.DRAFTED:
            painter.setPen(QColor(colours.line))
            painter.setBrush(QColor(colours.control))
            painter.drawRoundedRect(rect.adjusted(0.5, 1.5, -1.5, -0.5), 2, 2)


def _draw_thumbnail(painter: QPainter, glyph: Glyph, rect: QRectF) -> None:
    """Draw `glyph` in `rect`. Equal rectangles have one baseline and scale, unless a glyph would overflow."""
    path = get_glyph_path(glyph)
    bounds = path.boundingRect()
    scale = min(
        rect.height() / 1.25,
        rect.width() / max(bounds.width(), 1e-3),
        0.76 * rect.height() / max(bounds.bottom(), 1e-3),
        0.26 * rect.height() / max(-bounds.top(), 1e-3),
    )
    origin_x = rect.center().x() - scale * bounds.center().x()
    baseline_y = rect.top() + 0.74 * rect.height()
    transform = QTransform(scale, 0, 0, -scale, origin_x, baseline_y)
    painter.fillPath(transform.map(path), QColor(theme.get_colours().text))


class _GlyphListModel(QAbstractListModel):
    def __init__(self, parent: QObject, document: FontDocument) -> None:
        super().__init__(parent)
        self._document = document

    @override
    def rowCount(self, parent: _ItemIndex | None = None) -> int:
        return len(CHARACTERS)

    @override
    def data(self, index: _ItemIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role not in (Qt.ItemDataRole.AccessibleTextRole, Qt.ItemDataRole.ToolTipRole):
            return None
        character = CHARACTERS[index.row()]
        text = (
            f"{unicodedata.name(character).capitalize()}: {self._document.format_status(character).lower()}"
        )
        return escape_tooltip(text) if role == Qt.ItemDataRole.ToolTipRole else text


class _GlyphCellDelegate(QStyledItemDelegate):
    def __init__(self, table: QListView, document: FontDocument) -> None:
        super().__init__(table)
        self._table = table
        self._document = document

    @override
    def sizeHint(self, option: QStyleOptionViewItem, index: _ItemIndex) -> QSize:
        return self._table.gridSize()

    @override
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _ItemIndex) -> None:
        if option.rect.top() > self._table.viewport().height() - CELL_SIZE.height() / 2:
            return  # The remainder of dividing the height into whole rows stays blank.
        colours = theme.get_colours()
        character = CHARACTERS[index.row()]
        status = self._document.get_status(character)
        glyph = self._document.glyphs.get(character)
        rect = QRectF(option.rect).adjusted(1.5, 1.5, -1.5, -1.5)
        accent = {GlyphStatus.IMPORTED: colours.style, GlyphStatus.EDITED: colours.content}.get(status)
        is_selected = option.state & QStyle.StateFlag.State_Selected
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(
            theme.with_opacity(accent, 0.2) if accent else theme.with_opacity(colours.control, 0.6)
        )
        painter.setPen(QPen(QColor(colours.text), 1.5) if is_selected else QPen(Qt.PenStyle.NoPen))
        painter.drawRoundedRect(rect, 5, 5)
        if glyph and glyph.contours:
            _draw_thumbnail(painter, glyph, rect.adjusted(2, 7, -2, -1))
        else:
            painter.setPen(theme.with_opacity(colours.muted, 0.7))
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, character)
        if status in _STATUS_BADGES:
            _draw_badge(painter, _STATUS_BADGES[status], rect.topLeft() + QPointF(1, 1))
        if character in self._document.state.locked_glyphs:
            _draw_badge(painter, _Badge.LOCKED, rect.topRight() + QPointF(-BADGE_SIZE - 1, 1))
        painter.restore()


class GlyphTable(QListView):
    """Every glyph of the font, with its status. Clicking a cell or typing its character selects it."""

    def __init__(self, document: FontDocument) -> None:
        super().__init__()
        self._document = document
        self.setAccessibleName("Glyphs")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setUniformItemSizes(True)
        self.setGridSize(CELL_SIZE)
        self.setModel(_GlyphListModel(self, document))
        self.setItemDelegate(_GlyphCellDelegate(self, document))
        self.selectionModel().currentChanged.connect(
            lambda index: document.select_character(CHARACTERS[index.row()])
        )
        document.selection_changed.connect(self._on_selection_changed)
        document.glyphs_changed.connect(self.viewport().update)
        self._on_selection_changed()

    def get_index(self, character: str) -> QModelIndex:
        return self.model().index(CHARACTERS.index(character), 0)

    def _on_selection_changed(self) -> None:
        self.setCurrentIndex(self.get_index(self._document.character))

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Stretch the cells, so that no row or column is clipped."""
        width = self.viewport().width() - 1
        height = self.viewport().height()
        column_count = max(1, width // CELL_SIZE.width())
        row_count = max(1, round(height / CELL_SIZE.height()))
        self.setGridSize(QSize(width // column_count, height // row_count))
        super().resizeEvent(event)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if len(event.text()) == 1 and event.text() in CHARACTERS:
            self._document.select_character(event.text())
        else:
            super().keyPressEvent(event)


class GlyphTableLegend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(18)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(theme.get_small_font())
            x = 0
            for badge in _Badge:
                _draw_badge(painter, badge, QPointF(x, 3))
                painter.setPen(QColor(theme.get_colours().muted))
                painter.drawText(x + BADGE_SIZE + 2, 13, badge.value)
                x += BADGE_SIZE + painter.fontMetrics().horizontalAdvance(badge.value) + theme.SPACING


class _AlternativeButton(QToolButton):
    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self._glyph = draft.glyph
        font_name, _ = draft.leans_on[0]
        text = f"Use this alternative, after {font_name}"
        self.setAccessibleName(text)
        self.setToolTip(escape_tooltip(text))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedSize(ALTERNATIVE_SIZE)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            _draw_thumbnail(painter, self._glyph, QRectF(self.rect()).adjusted(3, 1, -3, -1))


class AlternativesBar(QWidget):
    """Names the source fonts of the selected glyph, and offers the variants that `job` drafts of it."""

    def __init__(self, document: FontDocument, job: Job) -> None:
        super().__init__()
        self._document = document
        self._job = job
        self._request_key: Hashable = None
        self.source_label = ElidedLabel(role="muted")
        self._caption = create_label("Or use", "muted")
        self._button_row = create_row(spacing=theme.SPACING_SMALL)
        self.setLayout(create_row((self.source_label, 1), self._caption, self._button_row))
        self.setFixedHeight(ALTERNATIVE_SIZE.height())
        document.glyphs_changed.connect(self._on_glyphs_changed)
        document.selection_changed.connect(self._on_glyph_replaced)
        document.glyph_loaded.connect(self._on_glyph_replaced)

    def _on_glyphs_changed(self) -> None:
        self._update_controls()
        if self._document.is_current and self._request_key != self._document.state.result_key:
            self._request_alternatives()

    def _on_glyph_replaced(self) -> None:
        self._show_alternatives([])
        self._request_alternatives()

    def _request_alternatives(self) -> None:
        state = self._document.state
        result = self._document.result
        character = self._document.character
        # A request with a lagging result is repeated once the result is current.
        self._request_key = state.result_key if self._document.is_current else None
        if result is None:
            self._job.cancel()
        else:
            self._job.start(lambda _: draft_alternatives(state, result, character), self._show_alternatives)

    def _show_alternatives(self, drafts: list[Draft]) -> None:
        clear_layout(self._button_row)
        if len(drafts) > 1:
            for draft in drafts:
                button = _AlternativeButton(draft)
                button.clicked.connect(partial(self._document.use_alternative, draft))
                self._button_row.addWidget(button)
        self._update_controls()

    def _update_controls(self) -> None:
        draft = self._document.get_draft(self._document.character)
        font_weights = draft.leans_on[:MAX_TOOLTIP_FONTS] if draft else ()
        source_lines = [f"{name} {weight:.0%}" for name, weight in font_weights]
        text = f"Leans on {source_lines[0]}" if source_lines else self._describe_glyph_without_sources()
        self.source_label.setText(text)
        self.source_label.setToolTip(escape_tooltip("\n".join(source_lines) or text))
        self._caption.setVisible(self._button_row.count() > 0)
        for button in self.findChildren(_AlternativeButton):
            button.setEnabled(not self._document.is_selection_locked)

    def _describe_glyph_without_sources(self) -> str:
        document = self._document
        state = document.state
        if document.character in state.examples:
            return "An example that the unlocked drafts follow"
        if document.character in state.partial_font.earlier_drafts:
            return "A draft from an earlier export"
        if document.selected_glyph.contours:
            return "Composed from its base letter and its mark"
        if document.drafts is None and state.examples and document.character not in state.edited_glyphs:
            return "Waiting for its draft"
        return "Paint it with the brush, and the rest of the font follows"
