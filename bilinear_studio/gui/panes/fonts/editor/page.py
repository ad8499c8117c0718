"""The editor page: the glyph table, the canvas, the text strip and the side panel."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from textwrap import fill
from typing import override

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QLineEdit, QTabWidget

from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.fonts.editor.completion import CompletedFont
from bilinear_studio.documents.fonts.editor.document import FontDocument
from bilinear_studio.documents.fonts.editor.loading import create_blank_snapshot, create_demo_snapshot
from bilinear_studio.documents.fonts.editor.state import FontState, GlyphStatus
from bilinear_studio.glyphs.brushes import make_stroke
from bilinear_studio.glyphs.characters import CHARACTERS
from bilinear_studio.glyphs.styling import Style
from bilinear_studio.gui.framework.actions import Action
from bilinear_studio.gui.framework.document_pane import DocumentPane
from bilinear_studio.gui.panes.fonts.editor.dialogs import MAX_FAMILY_LENGTH, FontExportDialog
from bilinear_studio.gui.panes.fonts.editor.glyph_pickers import AlternativesBar, GlyphTable, GlyphTableLegend
from bilinear_studio.gui.panes.fonts.editor.opening import FontOpener
from bilinear_studio.gui.panes.fonts.editor.style_panel import StylePanel
from bilinear_studio.gui.panes.fonts.editor.text_strip import TextStrip
from bilinear_studio.gui.panes.fonts.editor.toolbar import GlyphToolbar
from bilinear_studio.gui.panes.fonts.editor.tools import GlyphTool, ToolCanvas
from bilinear_studio.gui.panes.fonts.editor.training_panel import TrainingPanel
from bilinear_studio.gui.widgets.layout import (
    Card,
    create_label,
    create_row,
    create_scroll_area,
    create_splitter,
    escape_tooltip,
)
from bilinear_studio.io.fonts.licences import get_licence_terms
from bilinear_studio.io.fonts.metadata import create_postscript_name
from bilinear_studio.io.suffixes import FONT_OUTPUT_FORMATS

SIDE_PANEL_WIDTH = 290
TRACER_PRELOAD_DELAY_MS = 500
OFL_SUMMARY = "Share this font only under the SIL Open Font License. Use it in any work."
NO_TERMS_SUMMARY = "These drafts carry no terms beyond those of your own fonts."


class EditorPage(DocumentPane[FontDocument]):
    HINT = "Drop your own letters here: SVG, PNG or a font"
    SUBJECT = "font"

    def __init__(self) -> None:
        super().__init__(FontDocument)
        document = self.document
        self._export_format = ""
        self.opener = FontOpener(self)
        self.table = GlyphTable(document)
        self.canvas = ToolCanvas(document)
        self.strip = TextStrip()
        self.alternatives_bar = AlternativesBar(document, self.create_job())
        self.style_panel = StylePanel(self.strip)
        self.training_panel = TrainingPanel(document, self.opener.prompt_add_training_fonts)
        self.family_edit = QLineEdit(placeholderText="Family name", maxLength=MAX_FAMILY_LENGTH)
        self.family_edit.setAccessibleName("Family name")
        self.family_edit.setToolTip("Family name")
        self.terms_label = create_label(role="muted", wrap=True)
        self._create_actions()
        self._build_layout()
        self.setFocusProxy(self.table)

        self.family_edit.textEdited.connect(document.set_pending_family)
        self.family_edit.editingFinished.connect(self._commit_family)
        self.strip.text_edited.connect(document.set_sample_text)
        self.canvas.edit_rejected.connect(self.notice_posted)
        self.style_panel.job.failed.connect(self.failed)
        self.style_panel.style_changed.connect(self._on_style_changed)
        document.glyphs_changed.connect(self._update_views)
        document.result_changed.connect(self._preload_tracer)
        self._update_views()

    @override
    def open_demo(self) -> None:
        """The demo's letters are bundled, and load fast enough for the GUI thread."""
        self.reset_document(create_demo_snapshot())

    @override
    def reset_document(self, snapshot: Snapshot[FontState, CompletedFont]) -> None:
        self.opener.training_job.cancel()
        super().reset_document(snapshot)
        self.strip.set_text(self.document.sample_text)

    @override
    def open_path(self, path: Path) -> None:
        self.opener.open_paths([path])

    @override
    def open_paths(self, paths: Sequence[Path]) -> None:
        self.opener.open_paths(paths)

    def open_blank_font(self) -> None:
        self.replace_source("new font", create_blank_snapshot(self.document.state))
        self.toolbar.select_tool(GlyphTool.BRUSH)

    def _reopen_demo(self) -> None:
        self.replace_source("demo", create_demo_snapshot(self.document.state))

    def _create_actions(self) -> None:
        add_open_action = partial(Action, self, menu="File", section="open")
        add_open_action("Open letters…", self.opener.prompt_open_letters, shortcut="Ctrl+I")
        add_open_action("Paint a new font", self.open_blank_font, shortcut="Ctrl+N")
        add_open_action("Add training fonts…", self.opener.prompt_add_training_fonts, shortcut="Ctrl+T")
        self._export_action = Action(
            self, "Export font…", self._prompt_format, "File/Export", shortcut="Ctrl+E"
        )
        Action(self, "Eight letters of Young Serif", self._reopen_demo, "File/Open demo")
        Action(self, "Next glyph", partial(self._move_selection, 1), "View", shortcut="Ctrl+]")
        Action(self, "Previous glyph", partial(self._move_selection, -1), "View", shortcut="Ctrl+[")
        self.toolbar = GlyphToolbar(self, self.canvas)  # Its actions come next in the menus.
        Action(self, "Resume drafting", self._resume_drafting, "Edit", shortcut="F5")

    def _build_layout(self) -> None:
        self.tabs = QTabWidget()
        self.tabs.addTab(create_scroll_area(self.style_panel), "Style")
        self.tabs.addTab(create_scroll_area(self.style_panel.blend_tab), "Blend")
        self.tabs.addTab(self.training_panel, "Training")
        side_card = Card((self.tabs, 1), self.terms_label)
        side_card.setFixedWidth(SIDE_PANEL_WIDTH)
        table_card = Card(self.family_edit, (self.table, 1), GlyphTableLegend())
        table_card.setMinimumWidth(270)
        canvas_row = create_row(self.toolbar.tool_column, (self.canvas, 1))
        canvas_card = Card(self.toolbar, (canvas_row, 1), self.alternatives_bar)
        upper_splitter = create_splitter(Qt.Orientation.Horizontal, (table_card, 3), (canvas_card, 6))
        main_splitter = create_splitter(Qt.Orientation.Vertical, (upper_splitter, 7), (Card(self.strip), 2))
        self.setLayout(create_row((main_splitter, 1), side_card))

    def _update_views(self) -> None:
        document = self.document
        state = document.state
        result = document.result
        if document.pending_family is None:
            self.family_edit.setText(state.family)
        self.terms_label.setText(OFL_SUMMARY if state.is_under_ofl else NO_TERMS_SUMMARY)
        self.terms_label.setToolTip(escape_tooltip(fill(get_licence_terms(state.is_under_ofl))))
        self._export_action.setEnabled(bool(state.examples))
        self.strip.set_glyphs(document.glyphs)
        self.strip.set_kerning(result.kerning if result else {})
        self.style_panel.set_styler(result.styler if result and state.examples else None)
        self.style_panel.set_style(state.style)
        self._update_status()

    def _update_status(self) -> None:
        document = self.document
        counts = Counter(map(document.get_status, CHARACTERS))
        parts = [f"{counts[status]} {status.value.lower()}" for status in GlyphStatus if counts[status]]
        if document.state.locked_glyphs:
            parts.append(f"{len(document.state.locked_glyphs)} locked")
        if document.result and document.result.kerning:
            parts.append(f"{len(document.result.kerning):,} kerning pairs")
        if document.is_stale:
            parts.append("drafts out of date (F5)")
        self.set_status(" · ".join(parts))

    def _resume_drafting(self) -> None:
        self.document.update_result()
        self._update_status()

    def _preload_tracer(self) -> None:
        """Load the tracer once the first drafts are painted. Otherwise the first stroke blocks on it."""
        if self.document.result:
            self.document.result_changed.disconnect(self._preload_tracer)
            start_job = partial(self.create_job().start, lambda _: make_stroke([0, 0], 0.04), lambda _: None)
            QTimer.singleShot(TRACER_PRELOAD_DELAY_MS, self, start_job)

    def _on_style_changed(self, style: Style) -> None:
        if self.document.state.style.is_neutral and not (style.is_neutral or style.own_letters):
            checkbox_text = self.style_panel.own_letters_checkbox.text()
            self.notice_posted.emit(f"Only the drafts changed. For the whole font, tick “{checkbox_text}”.")
        self.document.set_style(style)

    def _commit_family(self) -> None:
        if self.document.pending_family is not None:
            self.document.rename_family(self.document.pending_family)
            self.family_edit.setText(self.document.state.family)

    def _move_selection(self, offset: int) -> None:
        index = CHARACTERS.index(self.document.character) + offset
        self.document.select_character(CHARACTERS[index % len(CHARACTERS)])

    def _prompt_format(self) -> None:
        self._commit_family()
        dialog = FontExportDialog(self, self.document.state, self._export_format)
        dialog.accepted.connect(
            lambda: self._export_font(dialog.family_edit.text(), dialog.format_box.currentData())
        )
        dialog.open()

    def _export_font(self, family: str, format_title: str) -> None:
        self._export_format = format_title
        self.document.rename_family(family)
        state = self.document.state
        file_stem = create_postscript_name(state.family, "").removesuffix("-Regular").replace(".", "")
        self.prompt_export(
            f"{file_stem}-draft",
            {format_title: FONT_OUTPUT_FORMATS[format_title]},
            self.document.create_export_task(),
            inputs=state.input_paths,
        )
