"""The editor's dialogs: a font's face, the characters and guides of drawings, and export."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import override

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QTransform
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QGridLayout,
    QLineEdit,
    QWidget,
)

from bilinear_studio.documents.fonts.editor.state import FontState
from bilinear_studio.glyphs.drawing_layout import CAP_HEIGHT, Guides
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import escape_menu_text
from bilinear_studio.gui.panes.fonts.editor.canvas import EmViewport
from bilinear_studio.gui.panes.fonts.paths import get_glyph_path
from bilinear_studio.gui.widgets.layout import (
    Card,
    LayoutItem,
    create_column,
    create_label,
    create_scroll_area,
    escape_tooltip,
    wrap_layout,
)
from bilinear_studio.io.fonts.drawings import Drawings
from bilinear_studio.io.fonts.licences import get_licence_terms
from bilinear_studio.io.suffixes import FONT_OUTPUT_FORMATS

MAX_FAMILY_LENGTH = 60
THUMBNAIL_SIZE = 72  # Pixels.
THUMBNAIL_COLUMN_COUNT = 8
REFERENCE_LETTERS = "HEInxohpgaO"
"""The drawings that show the baseline and the cap height most clearly, which are listed first."""
MAX_FITTED_DRAWINGS = 10

type FontFace = tuple[str, list[str]]
"""The name of a face, and its named instances if it is variable."""


class _FontDialog(QDialog):
    """A form, a label for the licence terms, and buttons. A subclass fills them and calls `build_layout`."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(460)
        self.form = QFormLayout()
        self.terms_label = create_label(role="muted", wrap=True)

    def build_layout(self, accept_text: str, *header_items: LayoutItem) -> None:
        buttons = QDialogButtonBox()
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        self.accept_button = buttons.addButton(accept_text, QDialogButtonBox.ButtonRole.AcceptRole)
        self.accept_button.setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = create_column(
            *header_items, self.form, self.terms_label, buttons, spacing=theme.SPACING_LARGE
        )
        layout.setContentsMargins(*[theme.SPACING_LARGE] * 4)
        self.setLayout(layout)

    def add_combo_box(self, title: str) -> QComboBox:
        combo_box = QComboBox()
        combo_box.setAccessibleName(title)
        self.form.addRow(title, combo_box)
        return combo_box


class _DraftingDialog(_FontDialog):
    """States the terms of the drafts, and offers to draft from the training fonts of `state` alone."""

    def __init__(self, parent: QWidget, title: str, state: FontState) -> None:
        super().__init__(parent, title)
        self.only_own_checkbox = QCheckBox("Draft from my training fonts only")
        self.only_own_checkbox.setChecked(state.only_own)
        self.only_own_checkbox.toggled.connect(self._update_terms)
        self.form.addRow(self.only_own_checkbox)
        self.form.setRowVisible(self.only_own_checkbox, bool(state.training_fonts))
        self._update_terms(state.only_own)

    def _update_terms(self, only_own: bool) -> None:
        self.terms_label.setText(get_licence_terms(not only_own))


class FontFaceDialog(_DraftingDialog):
    """Asks which of the `faces` of the font `file_name` to complete."""

    def __init__(self, parent: QWidget, state: FontState, file_name: str, faces: Sequence[FontFace]) -> None:
        super().__init__(parent, "Open font", state)
        self._faces = faces
        self.face_box = self.add_combo_box("Face")
        self.instance_box = self.add_combo_box("Instance")
        self.face_box.currentIndexChanged.connect(self._on_face_changed)
        self.face_box.addItems([name for name, _ in faces])
        self.form.setRowVisible(self.face_box, len(faces) > 1)
        instructions = f"Draft what {file_name} lacks. Its own glyphs stay as they are."
        self.build_layout("Draft", create_label(instructions, wrap=True))

    def _on_face_changed(self, face_index: int) -> None:
        _, instances = self._faces[face_index]
        self.instance_box.clear()
        self.instance_box.addItems(instances)
        self.form.setRowVisible(self.instance_box, bool(instances))


class FontExportDialog(_FontDialog):
    """Asks for the family name and a format. `initial_format` is a key of `FONT_OUTPUT_FORMATS`, or empty."""

    def __init__(self, parent: QWidget, state: FontState, initial_format: str) -> None:
        super().__init__(parent, "Export font")
        self.family_edit = QLineEdit(state.family, maxLength=MAX_FAMILY_LENGTH)
        self.family_edit.setAccessibleName("Family name")
        self.form.addRow("Family name", self.family_edit)
        self.format_box = self.add_combo_box("Format")
        for title, suffix in FONT_OUTPUT_FORMATS.items():
            self.format_box.addItem(f"{title} ({suffix})" if suffix else title, title)
        self.format_box.setCurrentIndex(max(0, self.format_box.findData(initial_format)))
        terms = get_licence_terms(state.is_under_ofl)
        if state.is_under_ofl:
            terms += " Your own copyright and licence stay, and the credits are added after them."
        self.terms_label.setText(terms)
        self.build_layout("Export…")
        self.family_edit.textChanged.connect(lambda text: self.accept_button.setEnabled(bool(text.strip())))


class _DrawingThumbnail(QWidget):
    def __init__(self, ink: Glyph, file_name: str) -> None:
        super().__init__()
        self._ink = ink
        self.setFixedSize(THUMBNAIL_SIZE, THUMBNAIL_SIZE)
        self.setToolTip(escape_tooltip(file_name))

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        path = get_glyph_path(self._ink)
        bounds = path.boundingRect()
        scale = 0.8 * THUMBNAIL_SIZE / max(bounds.width(), bounds.height())
        path = QTransform.fromScale(scale, -scale).map(path.translated(-bounds.center()))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(path.translated(QRectF(self.rect()).center()), QColor(theme.get_colours().text))


class DrawingNamesDialog(_FontDialog):
    """Asks for the character of each drawing whose file name gives none. `inks` has their outlines."""

    def __init__(self, parent: QWidget, inks: Mapping[Path, Glyph]) -> None:
        super().__init__(parent, "Name the drawings")
        self.character_edits = {path: self._create_character_edit(path.name) for path in inks}
        grid = QGridLayout()
        for index, (path, line_edit) in enumerate(self.character_edits.items()):
            row, column = divmod(index, THUMBNAIL_COLUMN_COUNT)
            grid.addLayout(
                create_column(_DrawingThumbnail(inks[path], path.name), line_edit, None), row, column
            )
        self.terms_label.hide()
        scroll_area = create_scroll_area(wrap_layout(grid))
        grid_size = grid.sizeHint()
        scroll_area.setMinimumSize(grid_size.width() + 2 * theme.SPACING_LARGE, min(grid_size.height(), 400))
        instructions = "Type the character under each drawing. Any that you leave empty is left out."
        self.build_layout("Continue", create_label(instructions, wrap=True), (scroll_area, 1))
        next(iter(self.character_edits.values())).setFocus()

    @property
    def characters(self) -> dict[Path, str]:
        """The character of each drawing that the user has named."""
        return {path: edit.text() for path, edit in self.character_edits.items() if edit.text().strip()}

    def _create_character_edit(self, file_name: str) -> QLineEdit:
        line_edit = QLineEdit(maxLength=1, alignment=Qt.AlignmentFlag.AlignCenter)
        line_edit.setAccessibleName(f"The character in {file_name}")
        line_edit.setFixedWidth(THUMBNAIL_SIZE)
        line_edit.textEdited.connect(self._on_character_typed)
        return line_edit

    def _on_character_typed(self, text: str) -> None:
        """Focus the next empty field, so that a row of letters can be typed as one word."""
        if text:
            empty_edits = (edit for edit in self.character_edits.values() if not edit.text())
            next(empty_edits, self.accept_button).setFocus()


class DrawingsCanvas(EmViewport):
    """Shows `drawings` in a row, in units of their canvas's height. A drag moves a drawing or a guide.

    Attributes:
        drawings: The drawings, at the heights that the user has dragged them to.
    """

    def __init__(
        self, drawings: Drawings, baseline_box: QDoubleSpinBox, cap_height_box: QDoubleSpinBox
    ) -> None:
        super().__init__("Drawings")
        self.drawings = drawings
        self._baseline_box = baseline_box
        self._cap_height_box = cap_height_box
        self._is_dragging_baseline = True
        self._dragged_character: str | None = None
        self._drag_y = 0.0
        self._paths: dict[str, QPainterPath] = {}
        normalization = QTransform.fromScale(1 / drawings.height, 1 / drawings.height)
        left_edges = [0.45]
        for character in dict.fromkeys(
            c for c in (*REFERENCE_LETTERS, *drawings.shapes) if c in drawings.shapes
        ):
            path = normalization.map(get_glyph_path(drawings.shapes[character].ink))
            self._paths[character] = path.translated(left_edges[-1] - path.boundingRect().left(), 0)
            left_edges.append(left_edges[-1] + path.boundingRect().width() + 0.1)
        self.setMinimumSize(760, 240)
        self.setCursor(Qt.CursorShape.SplitVCursor)
        self.fit_rect(QRectF(0, -1.05, left_edges[min(len(self._paths), MAX_FITTED_DRAWINGS)], 1.1))
        for spin_box in (baseline_box, cap_height_box):
            spin_box.valueChanged.connect(lambda: self.update())

    @property
    def baseline_y(self) -> float:
        return -self._baseline_box.value() / self.drawings.height

    @property
    def cap_line_y(self) -> float:
        return self.baseline_y + self._cap_height_box.value() / self.drawings.height

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        x, y = self.map_to_ems(event.position())
        self._drag_y = y
        self._is_dragging_baseline = y < (self.baseline_y + self.cap_line_y) / 2
        is_on_guide = min(abs(y - self.baseline_y), abs(y - self.cap_line_y)) < self.hit_distance
        hits = (c for c, path in self._paths.items() if path.boundingRect().contains(QPointF(x, y)))
        self._dragged_character = None if is_on_guide else next(hits, None)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if not event.buttons() & Qt.MouseButton.LeftButton:
            return
        _, y = self.map_to_ems(event.position())
        height = self.drawings.height
        if self._dragged_character:
            offset = y - self._drag_y
            self._drag_y = y
            self._paths[self._dragged_character].translate(0, offset)
            self.drawings = self.drawings.lifted(self._dragged_character, offset * height)
        elif self._is_dragging_baseline:
            cap_line_y = self.cap_line_y
            self._baseline_box.setValue(-y * height)
            self._cap_height_box.setValue((cap_line_y - y) * height)
        else:
            self._cap_height_box.setValue((y - self.baseline_y) * height)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.get_colours()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(colours.muted))
            for character, path in self._paths.items():
                pixel_path = self.get_transform().map(path)
                painter.fillPath(pixel_path, QColor(colours.text))
                caption_rect = QRectF(pixel_path.boundingRect().center().x() - 20, self.height() - 24, 40, 24)
                painter.drawText(caption_rect, Qt.AlignmentFlag.AlignCenter, character)
            self.draw_horizontal_line(painter, self.baseline_y, "Baseline", QColor(colours.style))
            self.draw_horizontal_line(painter, self.cap_line_y, "Cap height", QColor(colours.content))


class DrawingGuidesDialog(_DraftingDialog):
    """Asks for the baseline and the cap height of drawings, and whether to add them to the open font.

    Args:
        parent: The dialog's parent.
        state: The open font.
        drawings: The drawings, whose `guides` are proposed for a new font.
        font_guides: The guides that align `drawings` with the open font. Without them, adding is not offered.
        font_cap_height: The open font's cap height in ems. The line is drawn there, while `Guides` assume
            `CAP_HEIGHT`.
    """

    def __init__(
        self,
        parent: QWidget,
        state: FontState,
        drawings: Drawings,
        font_guides: Guides | None = None,
        font_cap_height: float = CAP_HEIGHT,
    ) -> None:
        super().__init__(parent, "Open drawings", state)
        self._estimated_guides = drawings.guides
        self._font_guides = font_guides
        self._font_cap_height = font_cap_height
        height = drawings.height
        self.baseline_box = self._add_spin_box("Baseline, down from the top", height, minimum=-height)
        self.cap_height_box = self._add_spin_box(
            "Cap height, up from the baseline", height, minimum=height / 20
        )
        self.add_to_font_checkbox = QCheckBox(escape_menu_text(f"Add to {state.family}"))
        self.add_to_font_checkbox.setToolTip("Untick to start a new font from these drawings")
        self.add_to_font_checkbox.setChecked(font_guides is not None)
        self.add_to_font_checkbox.toggled.connect(self._propose_guides)
        self.form.addRow(self.add_to_font_checkbox)
        self.form.setRowVisible(self.add_to_font_checkbox, font_guides is not None)
        self._propose_guides()
        self.canvas = DrawingsCanvas(drawings, self.baseline_box, self.cap_height_box)
        instructions = (
            "Check the baseline and the cap height. Drag a line, or any letter that sits too high or low."
        )
        self.build_layout("Draft", create_label(instructions, wrap=True), (Card(self.canvas), 1))

    @property
    def is_adding_to_font(self) -> bool:
        return self.add_to_font_checkbox.isChecked()

    @property
    def guides(self) -> Guides:
        return Guides(self.baseline_box.value(), self.cap_height_box.value() / self._get_cap_ratio())

    def _get_cap_ratio(self) -> float:
        return self._font_cap_height / CAP_HEIGHT if self.is_adding_to_font else 1.0

    def _propose_guides(self) -> None:
        guides = self._font_guides if self._font_guides and self.is_adding_to_font else self._estimated_guides
        self.baseline_box.setValue(guides.baseline)
        self.cap_height_box.setValue(guides.cap_height * self._get_cap_ratio())

    def _add_spin_box(self, title: str, canvas_height: float, minimum: float) -> QDoubleSpinBox:
        spin_box = QDoubleSpinBox(decimals=1 if canvas_height >= 200 else 3, singleStep=canvas_height / 500)
        spin_box.setAccessibleName(title)
        spin_box.setRange(minimum, 2 * canvas_height)
        spin_box.setMaximumWidth(120)
        self.form.addRow(title, spin_box)
        return spin_box
