"""Phosphor icons, drawn from the font that QtAwesome ships.

Importing QtAwesome itself would load every Qt class and seven fonts, which takes a fifth of a second.
"""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPainter, QPixmap

ICON_SIZES = (16, 26, 32, 52)


@cache
def create_icon(name: str, colour: str, disabled_colour: str) -> QIcon:
    """Return the Phosphor icon `name`, rendered at each of `ICON_SIZES`."""
    family, code_points = _load_icon_font()
    character = chr(int(code_points[name], 16))
    icon = QIcon()
    font = QFont(family)
    for side in ICON_SIZES:
        font.setPixelSize(side)
        for mode, mode_colour in ((QIcon.Mode.Normal, colour), (QIcon.Mode.Disabled, disabled_colour)):
            pixmap = QPixmap(side, side)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                painter.setFont(font)
                painter.setPen(QColor(mode_colour))
                painter.drawText(pixmap.rect(), Qt.AlignmentFlag.AlignCenter, character)
            icon.addPixmap(pixmap, mode)
    return icon


@cache
def _load_icon_font() -> tuple[str, dict[str, str]]:
    """Register the font, and return its family and each icon's hexadecimal code point by name."""
    package = find_spec("qtawesome")
    assert package and package.submodule_search_locations
    # A bundle contains only this directory of the package.
    directory = Path(next(iter(package.submodule_search_locations)), "fonts")
    font_id = QFontDatabase.addApplicationFont(str(next(directory.glob("phosphor-*.ttf"))))
    code_points = json.loads(next(directory.glob("phosphor-charmap-*.json")).read_bytes())
    return QFontDatabase.applicationFontFamilies(font_id)[0], code_points
