"""The dialog that selects a table's coordinate columns and its class column."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QListWidget, QListWidgetItem, QWidget

from bilinear_studio.documents.surfaces.sources import ColumnChoice, ColumnProposal
from bilinear_studio.gui import theme
from bilinear_studio.gui.widgets.layout import create_column, create_label, create_row


class ColumnsDialog(QDialog):
    """Starts with the columns of `proposal` selected, and deletes itself when it closes."""

    def __init__(self, parent: QWidget, proposal: ColumnProposal) -> None:
        super().__init__(parent)
        table = proposal.table
        self.setWindowTitle(f"Samples from {table.path.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.coordinate_list = QListWidget()
        self.coordinate_list.setAccessibleName("Coordinates")
        for index in proposal.numeric_indices:
            is_proposed = index in proposal.proposed_indices
            item = QListWidgetItem(table.header[index], self.coordinate_list)
            item.setCheckState(Qt.CheckState.Checked if is_proposed else Qt.CheckState.Unchecked)
        self.class_box = QComboBox()
        self.class_box.setAccessibleName("Classes")
        self.class_box.addItem("None: one surface")
        for name in table.header:
            self.class_box.addItem(name, name)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        self._accept_button = buttons.button(QDialogButtonBox.StandardButton.Ok)
        self._accept_button.setText("Learn")
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.coordinate_list.itemChanged.connect(self._update_accept_button)
        self.class_box.currentIndexChanged.connect(self._update_accept_button)
        layout = create_column(
            create_label(f"{len(table.cells):,} rows. Tick two or more columns as coordinates."),
            self.coordinate_list,
            create_row(create_label("Classes", "muted"), (self.class_box, 1)),
            buttons,
        )
        layout.setContentsMargins(*[theme.SPACING_LARGE] * 4)
        self.setLayout(layout)
        self._update_accept_button()

    @property
    def choice(self) -> ColumnChoice:
        """The current selection. The class column is never also a coordinate."""
        class_column = self.class_box.currentData()
        items = map(self.coordinate_list.item, range(self.coordinate_list.count()))
        checked_names = [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]
        return ColumnChoice(tuple(name for name in checked_names if name != class_column), class_column)

    def _update_accept_button(self) -> None:
        self._accept_button.setEnabled(len(self.choice.coordinates) >= 2)
