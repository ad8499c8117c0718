"""The card that previews the grid, a table's own rows, and the files that are skipped."""

from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRect, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QFrame, QStackedWidget, QTableView

from bilinear_studio.gui import theme
from bilinear_studio.gui.importing.draft import ImportDraft
from bilinear_studio.gui.widgets.grid_view import GridView, GridViewData
from bilinear_studio.gui.widgets.layout import Card, ElidedLabel, create_label, create_row, create_tab_bar
from bilinear_studio.io.grids.source_index import LazyImageSet, SourceIndex
from bilinear_studio.io.tables.table import Table

TABLE_TAB = 1
SKIPPED_TAB = 2
MAX_PREVIEW_ROWS = 1000
CURVE_CELL_SHAPE = (2, 3)
"""The relative height and width of a cell that shows a curve."""

type _ModelIndex = QModelIndex | QPersistentModelIndex


class TextTableModel(QAbstractTableModel):
    """Rows of text under a header, with a colour for each column."""

    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    colours: Sequence[str] = ()

    def set_rows(self, header: Sequence[str], rows: Sequence[Sequence[str]], colours: Sequence[str]) -> None:
        self.beginResetModel()
        self.header = header
        self.rows = rows
        self.colours = colours
        self.endResetModel()

    @override
    def rowCount(self, parent: _ModelIndex | None = None) -> int:
        return len(self.rows)

    @override
    def columnCount(self, parent: _ModelIndex | None = None) -> int:
        return len(self.header)

    @override
    def data(self, index: _ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> QColor | str | None:
        if role == Qt.ItemDataRole.ForegroundRole:
            return QColor(self.colours[index.column()])
        return self.rows[index.row()][index.column()] if role == Qt.ItemDataRole.DisplayRole else None

    @override
    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> str | None:
        is_column_title = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.header[section] if is_column_title else None


class PreviewCard(Card):
    def __init__(self, draft: ImportDraft) -> None:
        self.tabs = create_tab_bar("Preview", "Grid", "Table", "Skipped")
        self.summary_label = ElidedLabel(role="title")
        self.notes_label = create_label(role="muted", wrap=True)
        self.grid_view = GridView("Preview of the grid", side_range=(48, 110))
        self.table_model = TextTableModel()
        self.skipped_model = TextTableModel()
        self._skipped_view = _create_table_view("Skipped files", self.skipped_model)
        pages = QStackedWidget()
        for page in (self.grid_view, _create_table_view("The table", self.table_model), self._skipped_view):
            pages.addWidget(page)
        super().__init__(create_row(self.tabs, None, self.summary_label), (pages, 1), self.notes_label)
        self._draft = draft
        self._marked_file_names: set[str] = set()
        self._listed_unreadable_count = 0
        self.tabs.currentChanged.connect(pages.setCurrentIndex)
        self.tabs.setTabVisible(TABLE_TAB, False)
        self.tabs.setTabVisible(SKIPPED_TAB, False)
        self.grid_view.describe_cell = draft.get_file_name
        self.grid_view.paint_cell_overlay = self._paint_marked_indicator
        self.grid_view.cell_selected.connect(draft.select_cell)
        self.grid_view.row_selected.connect(lambda row: draft.select_cell(row, draft.current_cell[1]))
        self.grid_view.column_selected.connect(
            lambda column: draft.select_cell(draft.current_cell[0], column)
        )
        draft.preview_changed.connect(self._on_preview_changed)
        draft.thumbnails_changed.connect(self._update_cells)
        draft.current_cell_changed.connect(self._update_selection)

    def _on_preview_changed(self) -> None:
        preview = self._draft.preview
        source = self._draft.source
        if preview and isinstance(preview.contents, Table):
            self._show_table(preview.contents)
        self._marked_file_names = {points[0] for points in source.points if source.align == "points"}
        self._update_cells()
        self._update_skipped_files()
        if not (preview and (source_index := preview.source_index)):
            self.summary_label.clear()
            self.notes_label.clear()
            return
        summary = " × ".join(map(str, source_index.shape)) + " cells"
        if missing_count := source_index.cell_count - preview.filled_cell_count:
            summary += f", {missing_count:,} missing"
        self.summary_label.setText(summary)
        notes = [_describe_observations(source_index), *source_index.notes]
        if preview.observation_indices.shape != source_index.shape[:2]:
            row_count, column_count = preview.observation_indices.shape
            notes.append(f"The preview shows the first {row_count} × {column_count}.")
        self.notes_label.setText(" ".join(notes))
        self._update_selection()

    def _update_cells(self) -> None:
        draft = self._draft
        cells = GridViewData()
        if (preview := draft.preview) and preview.source_index:
            row_count, column_count = preview.observation_indices.shape
            row_factor, column_factor = preview.source_index.factors[:2]
            left, top, right, bottom = draft.crop_box
            height, width = preview.images.shape[:2] if preview.images else CURVE_CELL_SHAPE
            aspect = width * (right - left) / (height * (bottom - top))
            cells = GridViewData(
                row_factor.labels[:row_count],
                column_factor.labels[:column_count],
                draft.get_observation,
                aspect,
            )
        self.grid_view.show_cells(cells)
        if len(draft.unreadable_files) != self._listed_unreadable_count:
            self._update_skipped_files()

    def _show_table(self, table: Table) -> None:
        source = self._draft.source
        colours = theme.get_colours()
        colour_by_column = dict.fromkeys(source.features, colours.text)
        for factor, name in enumerate(source.factors):
            colour_by_column[name] = colours.get_factor_colour(factor)
        unused_colour = theme.with_opacity(colours.muted, 0.55).name(QColor.NameFormat.HexArgb)
        self.table_model.set_rows(
            header=table.header,
            rows=list(table.cells[:MAX_PREVIEW_ROWS]),
            colours=[colour_by_column.get(name, unused_colour) for name in table.header],
        )
        if not self.tabs.isTabVisible(TABLE_TAB):
            self.tabs.setTabVisible(TABLE_TAB, True)
            self.tabs.setCurrentIndex(TABLE_TAB)

    def _update_skipped_files(self) -> None:
        draft = self._draft
        colours = theme.get_colours()
        self._listed_unreadable_count = len(draft.unreadable_files)
        skipped_files = list(draft.unreadable_files.values())
        if draft.preview and draft.preview.source_index:
            skipped_files += draft.preview.source_index.skipped
        self.skipped_model.set_rows(
            header=("File", "Reason"),
            rows=[(entry.file, entry.reason) for entry in skipped_files],
            colours=(colours.text, colours.muted),
        )
        self._skipped_view.setColumnWidth(0, 330)
        self.tabs.setTabText(SKIPPED_TAB, f"Skipped ({len(skipped_files):,})")
        self.tabs.setTabVisible(SKIPPED_TAB, bool(skipped_files))

    def _update_selection(self) -> None:
        if self._draft.preview and self._draft.preview.images:
            self.grid_view.set_current_cell(*self._draft.current_cell)
            self.grid_view.scroll_to_cell(*self._draft.current_cell)

    def _paint_marked_indicator(self, painter: QPainter, rect: QRect, row: int, column: int) -> None:
        """Underline a cell whose image has alignment points."""
        if self._marked_file_names and self._draft.get_file_name(row, column) in self._marked_file_names:
            painter.fillRect(rect.adjusted(0, rect.height() - 3, 0, 0), QColor(theme.get_colours().fourth))


def _describe_observations(source_index: SourceIndex) -> str:
    count = len(source_index.label_indices)
    observations = source_index.observations
    if isinstance(observations, LazyImageSet):
        return f"{count:,} pictures of {observations.shape[1]} × {observations.shape[0]} px."
    return f"{count:,} observations of {len(observations.features):,} features."


def _create_table_view(name: str, model: TextTableModel) -> QTableView:
    view = QTableView(showGrid=False, wordWrap=False)
    view.setTabKeyNavigation(False)
    view.setAccessibleName(name)
    view.setFrameShape(QFrame.Shape.NoFrame)
    view.setModel(model)
    view.verticalHeader().hide()
    view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + theme.SPACING)
    header = view.horizontalHeader()
    header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    header.setDefaultSectionSize(84)
    header.setStretchLastSection(True)
    header.setStyleSheet(
        "QHeaderView::section { background: palette(base); border: none; padding: 3px; font-weight: 600; }"
    )
    return view
