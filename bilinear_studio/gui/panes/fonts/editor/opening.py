"""The sequences of background reads and dialogs that bring letters and training fonts into the editor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMessageBox

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.fonts.editor.document import FontDocument
from bilinear_studio.documents.fonts.editor.loading import (
    FontImport,
    create_import_snapshot,
    list_conflicts,
    match_guides,
)
from bilinear_studio.documents.fonts.editor.state import DrawingCanvas
from bilinear_studio.glyphs.drawing_layout import CAP_HEIGHT
from bilinear_studio.glyphs.typeface import Glyph, Typeface
from bilinear_studio.gui.framework.document_pane import DocumentPane
from bilinear_studio.gui.panes.fonts.editor.dialogs import (
    DrawingGuidesDialog,
    DrawingNamesDialog,
    FontFace,
    FontFaceDialog,
)
from bilinear_studio.gui.widgets.prompts import prompt_open_files
from bilinear_studio.io.fonts.drawings import (
    Drawings,
    contains_drawings,
    read_drawings,
    read_unnamed_drawings,
)
from bilinear_studio.io.fonts.reading import list_faces, list_instances, read_font
from bilinear_studio.io.suffixes import DRAWING_SUFFIXES, FONT_SUFFIXES
from bilinear_studio.workflows.font_completion import PartialFont, read_training_fonts

MAX_LISTED_SKIPPED_FILES = 3


class FontOpener:
    """Opens files in the document of `pane`. Letters are read on its `opening_job`."""

    def __init__(self, pane: DocumentPane[FontDocument]) -> None:
        self._pane = pane
        self._document = pane.document
        self.training_job = pane.create_job()

    def prompt_open_letters(self) -> None:
        suffixes = (*FONT_SUFFIXES, *DRAWING_SUFFIXES)
        if paths := prompt_open_files(self._pane, "Open a font, or drawings of letters", "Letters", suffixes):
            self.open_paths(paths)

    def prompt_add_training_fonts(self) -> None:
        if paths := prompt_open_files(self._pane, "Add training fonts", "Fonts", FONT_SUFFIXES):
            self.add_training_fonts(paths)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Add several fonts to the training set, replace the open font by one font, or add drawings to it."""
        self._pane.replacement_started.emit()
        font_paths = [path for path in paths if path.suffix.lower() in FONT_SUFFIXES]
        if len(font_paths) > 1:
            self.add_training_fonts(font_paths)
        elif font_paths:
            self._open_font(font_paths[0])
        elif drawing_paths := [path for path in paths if contains_drawings(path)]:
            self._open_drawings(drawing_paths)
        else:
            self._open_font(paths[0])

    # Training fonts.

    def add_training_fonts(self, paths: Sequence[Path]) -> None:
        on_done = partial(self._on_training_fonts_read, paths)
        self.training_job.start(partial(read_training_fonts, paths), on_done, "Reading training fonts")

    def _on_training_fonts_read(self, paths: Sequence[Path], fonts: list[Typeface]) -> None:
        self._document.add_training_fonts(fonts, paths)
        self._pane.notice_posted.emit(
            f"Added to your training fonts: {', '.join(font.name for font in fonts)}."
        )

    # A font: list its faces, ask for one, and read it.

    def _open_font(self, path: Path) -> None:
        def read_faces(progress: Progress) -> list[FontFace]:
            return [(name, list_instances(path, index)) for index, name in enumerate(list_faces(path))]

        self._pane.opening_job.start(read_faces, partial(self._prompt_face, path), f"Reading {path.name}")

    def _prompt_face(self, path: Path, faces: list[FontFace]) -> None:
        dialog = FontFaceDialog(self._pane, self._document.state, path.name, faces)
        dialog.accepted.connect(lambda: self._on_face_accepted(path, dialog))
        dialog.open()

    def _on_face_accepted(self, path: Path, dialog: FontFaceDialog) -> None:
        face_index = dialog.face_box.currentIndex()
        instance = dialog.instance_box.currentText() or None
        only_own = dialog.only_own_checkbox.isChecked()

        def read_face(progress: Progress) -> FontImport:
            font = PartialFont.from_loaded_font(read_font(path, face_index, instance))
            return FontImport(font, input_paths=(path,), only_own=only_own)

        self._pane.opening_job.start(read_face, self._replace_font, f"Reading {path.name}")

    def _replace_font(self, font_import: FontImport) -> None:
        snapshot = create_import_snapshot(self._document.state, font_import)
        self._pane.replace_source(font_import.font.family, snapshot)

    # Drawings: ask for the characters of unnamed files, read them all, ask for the guides, and convert them.

    def _open_drawings(self, paths: Sequence[Path]) -> None:
        on_done = partial(self._prompt_characters, paths)
        self._pane.opening_job.start(partial(read_unnamed_drawings, paths), on_done, "Reading drawings")

    def _prompt_characters(self, paths: Sequence[Path], unnamed_inks: Mapping[Path, Glyph]) -> None:
        if unnamed_inks:
            dialog = DrawingNamesDialog(self._pane, unnamed_inks)
            dialog.accepted.connect(lambda: self._read_drawings(paths, dialog.characters))
            dialog.open()
        else:
            self._read_drawings(paths, {})

    def _read_drawings(self, paths: Sequence[Path], characters: Mapping[Path, str]) -> None:
        on_done = partial(self._prompt_guides, paths)
        self._pane.opening_job.start(
            partial(read_drawings, paths, names=characters), on_done, "Reading drawings"
        )

    def _prompt_guides(self, paths: Sequence[Path], drawings: Drawings) -> None:
        if drawings.skipped:
            message = f"Skipped: {' '.join(drawings.skipped[:MAX_LISTED_SKIPPED_FILES])}"
            if (unlisted_count := len(drawings.skipped) - MAX_LISTED_SKIPPED_FILES) > 0:
                message += f" {unlisted_count} more files were skipped."
            self._pane.notice_posted.emit(message)
        dialog = self._create_guides_dialog(drawings)
        dialog.accepted.connect(lambda: self._on_guides_accepted(paths, dialog))
        dialog.open()

    def _create_guides_dialog(self, drawings: Drawings) -> DrawingGuidesDialog:
        """The dialog offers to add `drawings` to the open font, unless that is the unedited demo."""
        document = self._document
        state = document.state
        if document.is_unedited_demo:
            return DrawingGuidesDialog(self._pane, state, drawings)
        glyphs = {**document.glyphs, **state.partial_font.user_glyphs}
        guides = match_guides(drawings, glyphs, state.drawing_canvases)
        cap_height = document.metrics.cap_height
        return DrawingGuidesDialog(
            self._pane,
            state,
            # The dialog limits its guides by the canvas's height, which is small for a cropped comma.
            replace(drawings, height=max(drawings.height, guides.cap_height)),
            font_guides=guides,
            font_cap_height=cap_height if cap_height > 0 else CAP_HEIGHT,
        )

    def _on_guides_accepted(self, paths: Sequence[Path], dialog: DrawingGuidesDialog) -> None:
        drawings = dialog.canvas.drawings
        guides = dialog.guides
        only_own = dialog.only_own_checkbox.isChecked()

        def convert_drawings(progress: Progress) -> FontImport:
            return FontImport(
                font=PartialFont.from_loaded_font(drawings.font(guides)),
                input_paths=tuple(dict.fromkeys(path if path.is_dir() else path.parent for path in paths)),
                only_own=only_own,
                drawing_canvases=(DrawingCanvas(drawings.height, guides.baseline, guides.cap_height),),
            )

        on_done = self._add_letters if dialog.is_adding_to_font else self._replace_font
        self._pane.opening_job.start(convert_drawings, on_done)

    def _add_letters(self, font_import: FontImport) -> None:
        """Add the glyphs to the open font. The user decides about those that replace an edit or a lock."""
        button = QMessageBox.StandardButton
        answer = button.Yes
        if conflicts := list_conflicts(self._document.state, font_import):
            question = (
                f"You have edited or locked: {' '.join(conflicts)}\n\n"
                "Replace these glyphs with the drawings? Choose No to keep them, and add only the others."
            )
            buttons = button.Yes | button.No | button.Cancel
            answer = QMessageBox.question(self._pane, "Add letters", question, buttons, button.No)
        if answer == button.Yes:
            self._document.add_letters(font_import)
        elif answer == button.No:
            self._document.add_letters(font_import, skipped_characters=conflicts)
