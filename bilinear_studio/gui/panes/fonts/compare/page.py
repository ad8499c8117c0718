"""The Compare page: hold out letters of a font, and see each model predict them (figures 8 and 9)."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import override

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.fonts.compare import (
    CompareDocument,
    CompareSnapshot,
    CompareTabs,
    load_demo_comparison,
    load_font_comparison,
)
from bilinear_studio.glyphs.model_comparison import PAPER_OBSERVED_CHARACTERS, ComparisonRow
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.document_pane import DocumentPane
from bilinear_studio.gui.panes.fonts.compare.views import ComparisonTable, GlyphDisplayMode, LetterPicker
from bilinear_studio.gui.widgets.layout import (
    Card,
    ElidedLabel,
    FactorDot,
    create_label,
    create_row,
    create_tab_bar,
    wrap_layout,
)
from bilinear_studio.gui.widgets.prompts import IMAGE_EXPORT_FORMATS, TABLE_EXPORT_FORMATS, prompt_open_file
from bilinear_studio.io.suffixes import FONT_SUFFIXES
from bilinear_studio.workflows.exports.font_comparison import export_font_comparison, export_overlaps

_EIGHT_CHARACTERS = "HOanoegR"


class ComparePage(DocumentPane[CompareDocument]):
    SUBJECT = "comparison"
    HINT = "Click letters to hide them, or drop any whole font here"

    def __init__(self) -> None:
        super().__init__(CompareDocument)
        Action(self, "Open font to compare…", self._prompt_open_font, "File", "Ctrl+Shift+F", section="open")
        open_demo = partial(self.open_source, "demo", load_demo_comparison)
        Action(self, "Young Serif, without A to I", open_demo, "File/Open demo")
        self.setLayout(create_row(self._create_letters_card(), (self._create_results_card(), 1)))
        Action(self, "Comparison…", self._export_image, "File/Export", "Ctrl+E")
        Action(self, "Overlaps…", self._export_overlaps, "File/Export", "Ctrl+Shift+C")
        self.document.source_changed.connect(self._show_tabs)
        self.document.state_changed.connect(self._on_state_changed)
        self.document.result_changed.connect(self._on_result_changed)

    @override
    def load_demo(self, progress: Progress) -> CompareSnapshot:
        return load_demo_comparison(progress)

    @override
    def open_path(self, path: Path) -> None:
        use_paper_training_set = self.training_box.currentData()
        self.open_source(path.name, partial(load_font_comparison, path, use_paper_training_set))

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self.document.set_visible(True)

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self.document.set_visible(False)

    @property
    def _display_mode(self) -> GlyphDisplayMode:
        return list(GlyphDisplayMode)[self.display_mode_tabs.currentIndex()]

    def _create_letters_card(self) -> Card:
        document = self.document
        self._name_label = ElidedLabel(role="title")
        self._count_label = create_label(role="muted")
        self.picker = LetterPicker()
        self.picker.selection_changed.connect(document.set_observed_characters)
        self.training_box = QComboBox()
        self.training_box.setAccessibleName("Training fonts")
        self.training_box.addItem("Every bundled font", False)
        self.training_box.addItem("Five, as in the paper", True)
        self.training_box.activated.connect(
            lambda _: document.set_training_set(self.training_box.currentData())
        )
        paper_action = Action(
            self,
            "Hide A to I, as in the paper",
            partial(document.set_observed_characters, PAPER_OBSERVED_CHARACTERS),
            menu="Edit",
            shortcut="Ctrl+K",
            icon="eye-slash",
        )
        eight_action = Action(
            self,
            "Show only eight letters",
            partial(document.set_observed_characters, _EIGHT_CHARACTERS),
            menu="Edit",
            shortcut="Ctrl+Shift+K",
            icon="eye",
        )
        card = Card(
            self._name_label,
            create_row(create_label("Letters that the models see", "heading"), None, self._count_label),
            (self.picker, 1),
            create_row(
                create_action_button(paper_action, "Hide A–I"),
                create_action_button(eight_action, "Show eight"),
                None,
            ),
            create_row(create_label("Train on", "muted"), (self.training_box, 1)),
        )
        card.setFixedWidth(292)
        return card

    def _create_results_card(self) -> Card:
        self.table = ComparisonTable()
        self.figure_tabs = create_tab_bar("Rows", "Models", "Training fonts")
        self.figure_tabs.currentChanged.connect(self._on_tab_changed)
        self.display_mode_tabs = create_tab_bar("Letters as", *(mode.value for mode in GlyphDisplayMode))
        self.display_mode_tabs.currentChanged.connect(self._on_tab_changed)
        self._legend = wrap_layout(
            create_row(
                FactorDot(1), create_label("extra", "muted"), FactorDot(0), create_label("missing", "muted")
            )
        )
        self._legend.hide()
        header = create_row(
            self.figure_tabs, None, self._legend, self.display_mode_tabs, spacing=theme.SPACING_LARGE
        )
        return Card(header, (self.table, 1))

    def _prompt_open_font(self) -> None:
        if path := prompt_open_file(self, "Open a font to compare", "Fonts", FONT_SUFFIXES):
            self.open_path(path)

    def _show_tabs(self) -> None:
        tabs = self.document.tabs
        self.figure_tabs.setCurrentIndex(tabs.figure_index)
        self.display_mode_tabs.setCurrentIndex(tabs.display_mode_index)

    def _on_tab_changed(self) -> None:
        self.document.tabs = CompareTabs(
            self.figure_tabs.currentIndex(), self.display_mode_tabs.currentIndex()
        )
        self._legend.setVisible(self._display_mode is GlyphDisplayMode.DIFFERENCE)
        self._show_rows()

    def _on_state_changed(self) -> None:
        state = self.document.state
        self._name_label.setText(state.font.typeface.name)
        self._count_label.setText(str(len(state.observed_characters)))
        self.picker.show_font(state.font.typeface, state.observed_characters)
        self.training_box.setCurrentIndex(self.training_box.findData(state.use_paper_training_set))
        self._update_status()

    def _on_result_changed(self) -> None:
        self._show_rows()
        self._update_status()

    def _show_rows(self) -> None:
        if comparison := self.document.result:
            rows = comparison.figure_8() if self.figure_tabs.currentIndex() else comparison.figure_9()
            self.table.show_rows(rows, self._display_mode, self.document.state.font.typeface.name)

    def _update_status(self) -> None:
        state = self.document.state
        if not state.is_comparable:
            self.set_status("Show the models at least one letter, and hide at least one")
        elif self.document.is_stale:
            self.set_status("Stopped, so the rows are out of date")
        else:
            observed_count = len(state.observed_characters)
            self.set_status(
                f"{observed_count} letters seen · scores are overlaps with the true letters, from 0 to 1"
            )

    def _export_image(self) -> None:
        write_image = partial(export_font_comparison, grey=self._display_mode is GlyphDisplayMode.INK)
        self._export_rows("comparison", IMAGE_EXPORT_FORMATS, write_image)

    def _export_overlaps(self) -> None:
        self._export_rows("overlaps", TABLE_EXPORT_FORMATS, export_overlaps)

    def _export_rows(
        self, name: str, formats: dict[str, str], write_rows: Callable[[Path, Sequence[ComparisonRow]], None]
    ) -> None:
        rows = self.table.rows
        if self.document.is_current and self.document.state.is_comparable:
            self.prompt_export(name, formats, lambda path, _: write_rows(path, rows))
        else:
            self.failed.emit("There is nothing to export until every model has drawn its letters.")
