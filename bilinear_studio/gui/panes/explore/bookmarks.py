"""The list of saved positions, as thumbnails."""

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QFrame, QListView, QListWidget, QListWidgetItem

from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.documents.explore.positions import compute_point
from bilinear_studio.documents.explore.state import Bookmark
from bilinear_studio.gui.panes.explore.display import StateThrottle, render_thumbnail
from bilinear_studio.gui.widgets.image import render_icon
from bilinear_studio.gui.widgets.layout import escape_tooltip

ICON_SIDE = 96


class BookmarkList(QListWidget):
    """A click moves to a bookmark, and a double click renames it."""

    def __init__(self, document: ExploreDocument, throttle: StateThrottle) -> None:
        super().__init__()
        self._document = document
        self._listed_bookmarks: tuple[Bookmark, ...] | None = None
        self.setAccessibleName("Bookmarks")
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setIconSize(QSize(ICON_SIDE, ICON_SIDE))
        self.setGridSize(QSize(ICON_SIDE + 16, ICON_SIDE + 28))
        self.itemClicked.connect(self._on_item_activated)
        self.itemActivated.connect(self._on_item_activated)
        self.itemChanged.connect(self._on_item_renamed)
        document.result_changed.connect(self._invalidate_items)
        throttle.state_changed.connect(self._update_items)

    @property
    def _is_up_to_date(self) -> bool:
        """Updates are throttled, so a click can arrive while the items are stale."""
        return self._document.state.bookmarks is self._listed_bookmarks

    def add_bookmark(self) -> None:
        self._document.add_bookmark()
        self._update_items()
        self.setCurrentRow(self.count() - 1)

    def remove_current_bookmark(self) -> None:
        self._update_items()
        if self.currentRow() >= 0:
            self._document.remove_bookmark(self.currentRow())

    def step_bookmark(self, offset: int) -> None:
        """Move to the bookmark `offset` rows from the current one, wrapping at the ends."""
        self._update_items()
        if self.count():
            self.setCurrentRow(max(self.currentRow() + offset, -1) % self.count())
            self._document.move_to_bookmark(self.currentRow())

    def _on_item_activated(self, item: QListWidgetItem) -> None:
        if self._is_up_to_date:
            self._document.move_to_bookmark(self.row(item))

    def _on_item_renamed(self, item: QListWidgetItem) -> None:
        if self._is_up_to_date:
            self._document.rename_bookmark(self.row(item), item.text())

    def _invalidate_items(self) -> None:
        self._listed_bookmarks = None

    def _update_items(self) -> None:
        if self._is_up_to_date:
            return
        document = self._document
        current_row = self.currentRow()
        self._listed_bookmarks = document.state.bookmarks
        with QSignalBlocker(self):
            self.clear()
            for bookmark in self._listed_bookmarks:
                point = compute_point(document.model, bookmark.position)
                pixmap = render_icon(render_thumbnail(document.renderer, point), ICON_SIDE, self)
                icon = QIcon(pixmap)
                icon.addPixmap(pixmap, QIcon.Mode.Selected)
                item = QListWidgetItem(icon, bookmark.name, self)
                item.setToolTip(escape_tooltip(bookmark.name))
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            self.setCurrentRow(min(current_row, self.count() - 1))
