"""The cards that define the grid's axes: the file name pattern, the factors, and a table's features."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QComboBox, QFrame, QLineEdit, QListWidget, QListWidgetItem, QWidget

from bilinear_studio.bilinear.grid import Factor
from bilinear_studio.gui import theme
from bilinear_studio.gui.importing.draft import ImportDraft
from bilinear_studio.gui.widgets.layout import (
    Card,
    ElidedLabel,
    FactorDot,
    create_column,
    create_label,
    create_row,
    create_scroll_area,
    wrap_layout,
)
from bilinear_studio.io.grids.directories import DirectoryListing
from bilinear_studio.io.tables.table import Table

DEBOUNCE_MS = 300
FACTOR_ROLES = ("Style", "Content", "Third factor", "Fourth factor", "Fifth factor", "Sixth factor")
MIN_FACTOR_COUNT = 2
MAX_LISTED_LABELS = 20


class PatternCard(Card):
    """The pattern that extracts the factors from a directory's file names. An empty one is inferred again."""

    def __init__(self, draft: ImportDraft) -> None:
        self.pattern_edit = QLineEdit(draft.source.pattern or "", placeholderText="{style}/{content}")
        self.pattern_edit.setAccessibleName("Pattern of the file names")
        self.pattern_edit.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._example_label = ElidedLabel(role="muted")
        super().__init__(
            create_row(
                create_label("File names", "heading"),
                (self.pattern_edit, 3),
                (self._example_label, 2),
                create_label("{name} is a factor, * is any text", "muted"),
                spacing=theme.SPACING_LARGE,
            )
        )
        self._draft = draft
        self.debounce_timer = QTimer(self, singleShot=True, interval=DEBOUNCE_MS)
        self.debounce_timer.timeout.connect(self._apply_pattern)
        self.pattern_edit.textEdited.connect(self.debounce_timer.start)
        self.pattern_edit.editingFinished.connect(self._show_inferred_pattern)
        draft.preview_changed.connect(self._update_example)
        draft.current_cell_changed.connect(self._update_example)
        self.hide()

    def flush_pattern(self) -> None:
        """Apply a typed pattern now, without waiting for `debounce_timer`."""
        if self.debounce_timer.isActive():
            self.debounce_timer.stop()
            self._apply_pattern()

    def _apply_pattern(self) -> None:
        pattern = self.pattern_edit.text().strip() or None
        self._draft.set_source(replace(self._draft.source, pattern=pattern, factors=(), names=()))

    def _update_example(self) -> None:
        draft = self._draft
        if draft.preview and isinstance(listing := draft.preview.contents, DirectoryListing):
            self.show()
            self._example_label.setText(
                draft.get_file_name(*draft.current_cell) or next(iter(listing.headers))
            )
            if not self.pattern_edit.isModified():
                self._show_inferred_pattern()

    def _show_inferred_pattern(self) -> None:
        if not self.pattern_edit.text() and not self.debounce_timer.isActive():
            self.pattern_edit.setText(self._draft.source.pattern or "")


class FactorRow(QWidget):
    """The field (a table's column, an array's axis or part of a file name) for one role, and its new name."""

    def __init__(self, role_index: int) -> None:
        super().__init__()
        role = FACTOR_ROLES[role_index]
        self.field_box = QComboBox()
        self.field_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.field_box.setAccessibleName(role)
        self.name_edit = QLineEdit(placeholderText="Rename")
        self.name_edit.setAccessibleName(f"New name for the {role.lower()}")
        self._count_label = create_label(role="muted")
        self._labels_label = ElidedLabel(role="muted")
        self._labels_label.setFont(theme.get_small_font())
        self.setLayout(
            create_column(
                create_row(FactorDot(role_index), create_label(role, "title"), None, self._count_label),
                create_row((self.field_box, 1), (self.name_edit, 1)),
                self._labels_label,
                spacing=theme.SPACING_SMALL,
            )
        )

    def show_labels(self, factor: Factor | None) -> None:
        self._count_label.setText(f"{len(factor.labels):,} labels" if factor else "")
        self._labels_label.setText(", ".join(factor.labels[:MAX_LISTED_LABELS]) if factor else "")


class FactorsCard(Card):
    """A `FactorRow` for each role, and for a table the list of its feature columns."""

    def __init__(self, draft: ImportDraft) -> None:
        self.rows = [FactorRow(role_index) for role_index in range(len(FACTOR_ROLES))]
        self.feature_list = QListWidget()
        self.feature_list.setAccessibleName("Features")
        self.feature_list.setFrameShape(QFrame.Shape.NoFrame)
        self.feature_list.setSpacing(2)
        self.feature_list.setStyleSheet(
            "QListView::indicator:unchecked { border: 1px solid palette(placeholder-text);"
            " border-radius: 3px; width: 11px; height: 11px; }"
        )
        self._features_section = wrap_layout(
            create_column(create_label("Features", "title"), self.feature_list, spacing=theme.SPACING_SMALL)
        )
        content = create_column(*self.rows, (self._features_section, 100), None, spacing=theme.SPACING_LARGE)
        super().__init__(create_scroll_area(wrap_layout(content)))
        self._draft = draft
        for role_index, row in enumerate(self.rows):
            row.field_box.activated.connect(partial(self._on_field_selected, role_index))
            row.name_edit.textEdited.connect(self._on_name_edited)
            row.setVisible(role_index < MIN_FACTOR_COUNT)
        self.feature_list.itemChanged.connect(self._on_feature_toggled)
        self._features_section.hide()
        draft.preview_changed.connect(self._update_rows)

    def _on_field_selected(self, role_index: int, item_index: int) -> None:
        """Assign the selected field to a role. If another role had that field, the two are swapped."""
        source = self._draft.source
        selected_field = self.rows[role_index].field_box.itemData(item_index)
        roles = [
            (field, name)
            for field, name, _ in zip_longest(source.factors, source.names, FACTOR_ROLES, fillvalue="")
        ]
        if selected_field and selected_field in source.factors:
            other_index = source.factors.index(selected_field)
            roles[role_index], roles[other_index] = roles[other_index], roles[role_index]
        else:
            roles[role_index] = (selected_field, "")
        optional_roles = [(field, name) for field, name in roles[MIN_FACTOR_COUNT:] if field]
        fields, names = zip(*roles[:MIN_FACTOR_COUNT], *optional_roles, strict=True)
        features = tuple(feature for feature in source.features if feature != selected_field)
        self._draft.set_source(replace(source, factors=fields, names=names, features=features))

    def _on_name_edited(self) -> None:
        names = tuple(row.name_edit.text().strip() for row in self.rows)
        self._draft.set_source(replace(self._draft.source, names=names))

    def _on_feature_toggled(self, toggled_item: QListWidgetItem) -> None:
        items = map(self.feature_list.item, range(self.feature_list.count()))
        if features := tuple(item.text() for item in items if item.checkState() == Qt.CheckState.Checked):
            self._draft.set_source(replace(self._draft.source, features=features))
        else:
            toggled_item.setCheckState(Qt.CheckState.Checked)  # A grid needs at least one feature.

    def _update_rows(self) -> None:
        preview = self._draft.preview
        source = self._draft.source
        if not preview:
            return
        table = preview.contents if isinstance(preview.contents, Table) else None
        factors = dict(enumerate(preview.source_index.factors if preview.source_index else ()))
        fields = dict(enumerate(source.factors))
        names = dict(enumerate(source.names))
        self.setEnabled(bool(table or factors))
        visible_row_count = max(MIN_FACTOR_COUNT, len(fields))
        if table:
            visible_row_count += 1  # A spare row, to add a factor.
        for role_index, row in enumerate(self.rows):
            field = fields.get(role_index)
            name = names.get(role_index, "")
            row.setVisible(role_index < visible_row_count)
            row.field_box.clear()
            if table and (role_index >= MIN_FACTOR_COUNT or not field):
                row.field_box.addItem("None", "")
            for candidate in table.header if table else source.factors:
                row.field_box.addItem(candidate, candidate)
            row.field_box.setCurrentIndex(max(0, row.field_box.findData(field)))
            row.show_labels(factors.get(role_index))
            row.name_edit.setEnabled(bool(field))
            if row.name_edit.text().strip() != name:
                row.name_edit.setText(name)
        if table:
            self._update_features(table)

    def _update_features(self, table: Table) -> None:
        source = self._draft.source
        features = set(source.features)
        self._features_section.show()
        with QSignalBlocker(self.feature_list):
            if not self.feature_list.count():
                self.feature_list.addItems(table.header)
            for index, name in enumerate(table.header):
                item = self.feature_list.item(index)
                item.setCheckState(Qt.CheckState.Checked if name in features else Qt.CheckState.Unchecked)
                item.setHidden(name in source.factors)
