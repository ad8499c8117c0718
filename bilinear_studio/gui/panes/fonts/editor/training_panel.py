"""The Training tab: the drafting method and the user's training fonts."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QListWidget, QPushButton, QWidget

from bilinear_studio.documents.fonts.editor.document import FontDocument
from bilinear_studio.glyphs.drafting import DRAFTING_METHODS
from bilinear_studio.gui.widgets.layout import create_column, create_label, create_row


class TrainingPanel(QWidget):
    def __init__(self, document: FontDocument, prompt_add_fonts: Callable[[], object]) -> None:
        super().__init__()
        self._document = document
        self.method_box = QComboBox()
        self.method_box.setAccessibleName("Drafting method")
        for index, method in enumerate(DRAFTING_METHODS):
            self.method_box.addItem(method.title, method.name)
            self.method_box.setItemData(index, method.description, Qt.ItemDataRole.ToolTipRole)
        self.method_box.activated.connect(lambda: document.set_method(self.method_box.currentData()))
        self._empty_hint = create_label(
            "None yet. Add whole fonts for the drafts to learn from, or drop several at once.",
            "muted",
            wrap=True,
        )
        self.font_list = QListWidget()
        self.font_list.setAccessibleName("Your training fonts")
        self.font_list.setFrameShape(QListWidget.Shape.NoFrame)
        self.font_list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.font_list.setMinimumHeight(48)
        self.font_list.itemSelectionChanged.connect(self._on_font_selection_changed)
        self.add_button = QPushButton("Add fonts…")
        self.add_button.clicked.connect(lambda: prompt_add_fonts())
        self.remove_button = QPushButton("Remove")
        self.remove_button.setEnabled(False)
        self.remove_button.clicked.connect(self._on_remove_clicked)
        self.only_own_checkbox = QCheckBox("Use only my fonts")
        self.only_own_checkbox.clicked.connect(lambda is_checked: document.set_only_own(is_checked))
        self.setLayout(
            create_column(
                create_row(create_label("Method", "muted"), (self.method_box, 1)),
                create_label("Your training fonts", "heading"),
                self._empty_hint,
                (self.font_list, 1),
                create_row(self.add_button, self.remove_button),
                self.only_own_checkbox,
            )
        )
        document.state_changed.connect(self._on_state_changed)

    def _on_font_selection_changed(self) -> None:
        self.remove_button.setEnabled(bool(self.font_list.selectedItems()))

    def _on_remove_clicked(self) -> None:
        self._document.remove_training_fonts({item.text() for item in self.font_list.selectedItems()})

    def _on_state_changed(self) -> None:
        state = self._document.state
        self.method_box.setCurrentIndex(self.method_box.findData(state.method))
        names = [font.name for font in state.training_fonts]
        if names != [self.font_list.item(row).text() for row in range(self.font_list.count())]:
            self.font_list.clear()
            self.font_list.addItems(names)
        self.only_own_checkbox.setChecked(state.only_own)
        self.only_own_checkbox.setEnabled(bool(names))
        self._empty_hint.setVisible(not names)
