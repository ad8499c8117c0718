"""A bar across the top of a pane that lists its missing files, and lets the user locate them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.widgets.layout import (
    clear_layout,
    create_column,
    create_label,
    create_row,
    escape_tooltip,
)
from bilinear_studio.gui.widgets.prompts import prompt_directory, prompt_open_file
from bilinear_studio.io.paths import resolve_moved_path
from bilinear_studio.io.suffixes import ARRAY_SUFFIXES, TABLE_SUFFIXES

MovedPaths = Mapping[Path, Path]
"""The current path of each stored path that has moved."""


@dataclass(frozen=True)
class BrokenLink:
    """A stored path that is missing, or whose contents do not match the project.

    Attributes:
        path: The stored path.
        cause: A sentence that says why it cannot be used, shown if `path` exists.
        suffixes: The file types to offer in the dialog, or none for a directory.
        preserved_note: A sentence that says what remains of the user's work.
    """

    path: Path
    cause: str
    suffixes: tuple[str, ...] = ()
    preserved_note: str = "Your work is kept."

    @property
    def message(self) -> str:
        cause = self.cause if self.path.exists() else f"{self.path.name} is no longer in {self.path.parent}"
        return f"{cause.rstrip('.')}. {self.preserved_note}"


class RelinkBar(QWidget):
    """`relink` validates the new paths, uses them, and calls `set_broken_links` with those that remain."""

    def __init__(self, pane: Pane, title: str, relink: Callable[[MovedPaths], object]) -> None:
        super().__init__(pane)
        self.broken_links: tuple[BrokenLink, ...] = ()
        self._pane = pane
        self._title = title
        self._relink = relink
        self._rows = create_column(spacing=theme.SPACING_SMALL)
        self._rows.setContentsMargins(0, 0, 0, theme.SPACING)
        self.setLayout(self._rows)
        self.hide()

    def set_broken_links(self, broken_links: Iterable[BrokenLink] = ()) -> None:
        """Show one row for each of `broken_links`, and hide the bar if there are none."""
        before = self.broken_links
        self.broken_links = tuple(broken_links)
        if self.broken_links == before:
            return
        clear_layout(self._rows)
        for link in self.broken_links:
            self._rows.addWidget(self._create_row(link))
        if layout := self._pane.layout():
            layout.setMenuBar(self)  # Above whatever the pane has laid out.
        self.setVisible(bool(self.broken_links))
        if len(self.broken_links) > len(before):
            QTimer.singleShot(0, self, self._post_hidden_links_notice)

    def relink_path(self, old_path: Path, new_path: Path) -> None:
        """Relink `old_path` to `new_path`, and every path in any pane that moved with it."""
        for bar in self.window().findChildren(RelinkBar):
            resolved_paths = {
                link.path: resolve_moved_path(link.path, old_path, new_path) for link in bar.broken_links
            }
            if moved_paths := {path: resolved for path, resolved in resolved_paths.items() if resolved}:
                bar._relink(moved_paths)

    def _prompt_new_path(self, link: BrokenLink) -> None:
        title = f"Locate {link.path.name}"
        new_path = (
            prompt_open_file(self, title, "Files", link.suffixes)
            if link.suffixes
            else prompt_directory(self, title)
        )
        if new_path:
            self._pane.notice_posted.emit("")
            self._pane.setFocus()  # The button is about to be deleted.
            self.relink_path(link.path, new_path.resolve())

    def _post_hidden_links_notice(self) -> None:
        """Name the panes with broken links that no visible bar shows."""
        bars = self.window().findChildren(RelinkBar)
        visible_paths = {link.path for bar in bars if bar.isVisible() for link in bar.broken_links}
        if titles := [
            bar._title for bar in bars if any(link.path not in visible_paths for link in bar.broken_links)
        ]:
            self._pane.notice_posted.emit(
                f"Some files have moved or changed. Locate them in: {', '.join(titles)}."
            )

    def _create_row(self, link: BrokenLink) -> QFrame:
        message = create_label(link.message, wrap=True)
        message.setMinimumWidth(1)  # A long path must not widen the window.
        button = QPushButton("Locate…")
        button.setAccessibleName(f"Locate {link.path.name}")
        button.setToolTip(escape_tooltip(f"Say where {link.path.name} is now"))
        button.clicked.connect(lambda: self._prompt_new_path(link))
        layout = create_row((message, 1), button)
        layout.setContentsMargins(
            theme.SPACING + 4, theme.SPACING_SMALL, theme.SPACING_SMALL, theme.SPACING_SMALL
        )
        frame = QFrame()
        frame.setObjectName("banner")
        frame.setProperty("error", True)
        frame.setLayout(layout)
        return frame


def create_broken_grid_link(path: Path, cause: str, preserved_note: str) -> BrokenLink:
    """Return the link of a missing grid. Only the suffix of `path` tells whether it was a file."""
    suffixes = (*TABLE_SUFFIXES, *ARRAY_SUFFIXES)
    return BrokenLink(path, cause, suffixes if path.suffix.lower() in suffixes else (), preserved_note)
