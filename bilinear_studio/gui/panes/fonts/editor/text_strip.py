"""The text strip: the user's text, laid out in the font as it changes."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple, override

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QTransform
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from bilinear_studio.glyphs.kerning import Kerning
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.fonts.paths import get_glyph_path
from bilinear_studio.gui.widgets.layout import create_column, create_row

DEFAULT_TEXT = "Two joyful zebras vex Mr. Quick and the pig"
MAX_TEXT_LENGTH = 300
MAX_LINE_COUNT = 5
SMALL_PIXELS_PER_EM = 15  # The line at reading size.
# These are in ems.
LINE_HEIGHT = 1.25
ASCENT = 0.95
DEFAULT_SPACE_ADVANCE = 0.25
DEFAULT_ADVANCE = 0.6


class PositionedCharacter(NamedTuple):
    character: str
    x: float
    line_index: int


def lay_out_text(
    text: str, glyphs: Mapping[str, Glyph], kerning: Kerning, line_width: float
) -> Iterator[PositionedCharacter]:
    """Yield the visible characters of `text`, wrapped at spaces to `line_width`. Lengths are in ems."""
    x = 0.0
    line_index = 0
    for match in re.finditer(r"\S+|\s", text):
        word = match[0]
        advances = [
            _get_advance(character, glyphs) + kerning.get(text[index : index + 2], 0)
            for index, character in enumerate(word, match.start())
        ]
        if x and not word.isspace() and x + sum(advances) > line_width:
            x = 0.0
            line_index += 1
        for character, advance in zip(word, advances, strict=True):
            if not character.isspace():
                if x and x + advance > line_width:  # The word is longer than a line.
                    x = 0.0
                    line_index += 1
                yield PositionedCharacter(character, x, line_index)
            x += advance


def _get_advance(character: str, glyphs: Mapping[str, Glyph]) -> float:
    if character in glyphs:
        return glyphs[character].advance
    return DEFAULT_SPACE_ADVANCE if character.isspace() else DEFAULT_ADVANCE


class SpecimenView(QWidget):
    """Draws `text` large, and below that at reading size. A character that `glyphs` lacks is a box."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self.glyphs: Mapping[str, Glyph] = {}
        self.kerning: Kerning = {}
        self.setAccessibleName("Your text, set in the font")
        self.setMinimumSize(200, 76)
        theme.changed.connect(self.update)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.glyphs:
            return
        small_height = SMALL_PIXELS_PER_EM * LINE_HEIGHT
        large_height = self.height() - small_height - theme.SPACING_SMALL
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw_text(painter, self._compute_large_scale(large_height), top=0, height=large_height)
            self._draw_text(
                painter, SMALL_PIXELS_PER_EM, top=self.height() - small_height, height=small_height
            )

    def _compute_large_scale(self, height: float) -> float:
        """Return the pixels per em that fill `height`. Advances are ignored, so sliders do not change it."""
        text_width = DEFAULT_ADVANCE * max(len(self.text), 1)
        return max(
            min(
                height / (line_count * LINE_HEIGHT),
                line_count * self.width() / (text_width + 4 * line_count - 4),
            )
            for line_count in range(1, MAX_LINE_COUNT + 1)
        )

    def _draw_text(self, painter: QPainter, pixels_per_em: float, top: float, height: float) -> None:
        colours = theme.get_colours()
        ink_colour = QColor(colours.text)
        line_count = int(height / (pixels_per_em * LINE_HEIGHT) + 1e-6)
        # A single line is clipped, because wrapping would hide all of its last word.
        line_width = self.width() / pixels_per_em - 0.2 if line_count > 1 else math.inf
        painter.setPen(QPen(QColor(colours.muted), 0, Qt.PenStyle.DotLine))
        for character, x, line_index in lay_out_text(self.text, self.glyphs, self.kerning, line_width):
            if line_index < line_count and x * pixels_per_em < self.width():
                origin_x = (x + 0.1) * pixels_per_em
                baseline_y = round(top + pixels_per_em * (ASCENT + line_index * LINE_HEIGHT))
                painter.setTransform(QTransform(pixels_per_em, 0, 0, -pixels_per_em, origin_x, baseline_y))
                if character in self.glyphs:
                    painter.fillPath(get_glyph_path(self.glyphs[character]), ink_colour)
                else:
                    painter.drawRect(QRectF(0.08, 0, DEFAULT_ADVANCE - 0.16, 0.7))


class TextStrip(QWidget):
    """A specimen, with the field for its text and a switch for kerning."""

    text_edited = Signal(str)
    """The user typed. `set_text` does not emit this."""

    def __init__(self) -> None:
        super().__init__()
        self._font_glyphs: dict[str, Glyph] = {}
        self._kerning: Kerning = {}
        self.specimen = SpecimenView()
        self.text_edit = QLineEdit(placeholderText="Type to see your font", maxLength=MAX_TEXT_LENGTH)
        self.text_edit.setAccessibleName("Text to set in the font")
        self.text_edit.textChanged.connect(self._on_text_changed)
        self.text_edit.textEdited.connect(self.text_edited)
        self.kerning_checkbox = QCheckBox("Show kerning")
        self.kerning_checkbox.setToolTip(
            "Turn it off to judge the side bearings alone. Exports are always kerned."
        )
        self.kerning_checkbox.setChecked(True)
        self.kerning_checkbox.toggled.connect(lambda: self.set_kerning(self._kerning))
        controls = create_row((self.text_edit, 1), self.kerning_checkbox)
        self.setLayout(create_column((self.specimen, 1), controls, spacing=theme.SPACING_SMALL))
        self._on_text_changed()

    @property
    def displayed_text(self) -> str:
        """The text of the specimen: `DEFAULT_TEXT` while the field is empty."""
        return self.specimen.text

    def set_text(self, text: str) -> None:
        if text != self.text_edit.text():
            self.text_edit.setText(text)

    def set_glyphs(self, glyphs: Mapping[str, Glyph]) -> None:
        """Show the font's `glyphs`. If they are unchanged, a preview stays, since the font still lags it."""
        if glyphs != self._font_glyphs:
            self._font_glyphs = dict(glyphs)
            self.preview_glyphs({})

    def set_kerning(self, kerning: Kerning) -> None:
        self._kerning = kerning
        self.specimen.kerning = kerning if self.kerning_checkbox.isChecked() else {}
        self.specimen.update()

    def preview_glyphs(self, glyphs: Mapping[str, Glyph]) -> None:
        """Show `glyphs` instead of the font's glyphs of the same characters."""
        self.specimen.glyphs = {**self._font_glyphs, **glyphs}
        self.specimen.update()

    def _on_text_changed(self) -> None:
        self.specimen.text = unicodedata.normalize("NFC", self.text_edit.text()) or DEFAULT_TEXT
        self.specimen.update()
