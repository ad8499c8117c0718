"""A browser for the Markdown pages in docs/."""

import html
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import override

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererProtocol
from markdown_it.token import Token
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import QDialog, QFrame, QLineEdit, QListWidget, QTextBrowser, QWidget

from bilinear_studio.gui import theme
from bilinear_studio.gui.widgets.layout import Card, create_column, create_row, wrap_layout
from bilinear_studio.io.resources import get_manual_directory

MAX_IMAGE_WIDTH = 740
_STYLE_SHEET_TEMPLATE = """
p, li {{ line-height: 125%; }}
h2 {{ margin-top: 22px; }}
a {{ color: {style}; text-decoration: none; }}
pre {{ background: {control}; white-space: pre-wrap; }}
table {{ border-collapse: collapse; margin: 8px 0; }}
td, th {{ padding: 5px 12px 5px 0; border-bottom: 1px solid {line}; }}
th {{ color: {muted}; text-align: left; }}
"""


class ManualDialog(QDialog):
    """Shows index.md and the pages that it links to, with a table of contents and a search field."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Manual – Bilinear Studio")
        linked_names = re.findall(r"\]\(([\w-]+)\.md", _read_page("index"))
        self._names = list(dict.fromkeys(["index", *linked_names]))
        self.contents = QListWidget()
        self.contents.setSpacing(2)
        self.contents.setAccessibleName("Pages")
        self.contents.setFrameShape(QFrame.Shape.NoFrame)
        self.contents.addItems([_read_page_title(name) for name in self._names])
        self.contents.currentRowChanged.connect(self._render_current_page)
        self.search_field = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search_field.setAccessibleName("Search the manual")
        self.search_field.textChanged.connect(self._on_query_changed)
        self.search_field.returnPressed.connect(self._find_next)
        QShortcut(QKeySequence.StandardKey.Find, self, self.search_field.setFocus)
        self.page = _PageBrowser()
        self.page.anchorClicked.connect(self._on_link_clicked)
        sidebar = wrap_layout(create_column(self.search_field, Card(self.contents)))
        sidebar.setFixedWidth(200)
        layout = create_row(sidebar, (Card(self.page), 1))
        layout.setContentsMargins(*[theme.SPACING] * 4)
        self.setLayout(layout)
        self.resize(MAX_IMAGE_WIDTH + 300, 660)
        theme.changed.connect(self._render_current_page)

    def show_page(self, name: str) -> None:
        self.contents.setCurrentRow(self._names.index(name))
        self.show()
        self.raise_()
        self.activateWindow()

    def _render_current_page(self, *_: int) -> None:
        self.page.document().setDefaultStyleSheet(_STYLE_SHEET_TEMPLATE.format(**asdict(theme.get_colours())))
        name = self._names[self.contents.currentRow()]
        self.page.setHtml(_render_html(_read_page(name)))
        self.page.find(self.search_field.text())

    def _on_link_clicked(self, url: QUrl) -> None:
        path = Path(url.path())
        if not url.isRelative():
            QDesktopServices.openUrl(url)
        elif url.path() and not (path.parent == Path() and path.stem in self._names):
            QDesktopServices.openUrl(QUrl.fromLocalFile((get_manual_directory() / path).resolve()))
        else:
            if url.path():
                self.contents.setCurrentRow(self._names.index(path.stem))
            self.page.scrollToAnchor(url.fragment())

    def _on_query_changed(self, query: str) -> None:
        """List only the pages that contain `query`, and select its first occurrence."""
        rows = [
            row for row, name in enumerate(self._names) if query.casefold() in _read_page(name).casefold()
        ]
        for row in range(len(self._names)):
            self.contents.setRowHidden(row, row not in rows)
        if rows and self.contents.currentRow() not in rows:
            self.contents.setCurrentRow(rows[0])
        self._find_first()

    def _find_next(self) -> None:
        if not self.page.find(self.search_field.text()):
            self._find_first()

    def _find_first(self) -> None:
        self.page.moveCursor(QTextCursor.MoveOperation.Start)
        self.page.find(self.search_field.text())


class _PageBrowser(QTextBrowser):
    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName("Page")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.document().setDocumentMargin(theme.SPACING_LARGE)

    @override
    def loadResource(self, resource_type: int, name: QUrl | str) -> QImage:
        """Return the image `name`, scaled here because Qt would scale it without filtering."""
        image = QImage(get_manual_directory() / QUrl(name).path())
        ratio = self.devicePixelRatioF()
        width = round(min(MAX_IMAGE_WIDTH, image.width()) * ratio)
        image = image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        image.setDevicePixelRatio(ratio)
        return image


def _read_page(name: str) -> str:
    return (get_manual_directory() / f"{name}.md").read_text(encoding="utf-8")


def _read_page_title(name: str) -> str:
    return _read_page(name).partition("\n")[0].lstrip("# ")


def _render_html(markdown: str) -> str:
    def render_heading_with_anchor(
        renderer: RendererProtocol, tokens: Sequence[Token], index: int, *_: object
    ) -> str:
        anchor = re.sub(r"[^\w -]", "", tokens[index + 1].content.lower()).replace(" ", "-")
        return f'<{tokens[index].tag}><a name="{html.escape(anchor)}"></a>'

    parser = MarkdownIt(options_update={"html": False}).enable("table")
    parser.add_render_rule("heading_open", render_heading_with_anchor)
    page: str = parser.render(markdown).replace("\n</code></pre>", "</code></pre>")
    # Line spacing is proportional to the line's height, which would leave a large gap around an image.
    return page.replace("<p><img", '<p style="line-height: 100%"><img')
