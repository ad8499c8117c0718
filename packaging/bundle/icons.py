"""The studio's icon in the formats of Windows and macOS."""

from pathlib import Path

from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from bundle import ROOT

SIDE = 1024


def draw_icons(directory: Path) -> None:
    drawing = QImage(SIDE, SIDE, QImage.Format.Format_RGBA8888)
    drawing.fill(Qt.GlobalColor.transparent)
    with QPainter(drawing) as painter:
        QSvgRenderer(str(ROOT / "resources/icons/studio.svg")).render(painter)
    image = Image.frombytes("RGBA", (SIDE, SIDE), bytes(drawing.constBits()))
    image.save(directory / "studio.ico")
    image.save(directory / "studio.icns")
