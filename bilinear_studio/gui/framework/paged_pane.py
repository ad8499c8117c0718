"""A pane made of pages, each of which is itself a pane."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, override

import msgspec
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QStackedWidget

from bilinear_studio.core.progress import Progress
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action
from bilinear_studio.gui.framework.pane import Pane, import_pane_class
from bilinear_studio.gui.widgets.layout import ElidedLabel, create_column, create_row, create_tab_bar
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import check_stored, decode_record


class _StoredPages(msgspec.Struct):
    """The name of the current page, and the JSON state of each page that has one, by name."""

    current: str
    pages: dict[str, dict[str, Any]]


class PagedPane(Pane):
    """A page is constructed when it is first shown, except that opening a project constructs them all."""

    PAGES: ClassVar[dict[str, tuple[str, str]]]
    """For each page's name, its location for `import_pane_class` and a one-line summary."""

    def __init__(self) -> None:
        super().__init__()
        self.pages: dict[str, Pane] = {}
        self._opened_page_names: set[str] = set()
        self._page_stack = QStackedWidget()
        self._tab_bar = create_tab_bar("Page", *(name.capitalize() for name in self.PAGES))
        self._summary_label = ElidedLabel(role="muted")
        header = create_row(self._tab_bar, (self._summary_label, 1), spacing=theme.SPACING_LARGE)
        self.setLayout(create_column(header, (self._page_stack, 1), spacing=theme.SPACING))
        self._tab_bar.currentChanged.connect(lambda index: self.show_page(list(self.PAGES)[index]))
        for number, name in enumerate(self.PAGES, 1):
            Action(self, name.capitalize(), partial(self.show_page, name), "View", f"Ctrl+Alt+{number}")

    @property
    def current_page_name(self) -> str:
        return list(self.PAGES)[self._tab_bar.currentIndex()]

    @property
    @override
    def active_page(self) -> Pane:
        return self.pages.get(self.current_page_name, self)

    def get_page(self, name: str) -> Pane:
        """Return the page called `name`, constructing it on first use."""
        if name not in self.pages:
            location, _ = self.PAGES[name]
            page = self.pages[name] = import_pane_class(location)()
            self._page_stack.addWidget(page)
            self._forward_signals(page)
        return self.pages[name]

    def show_page(self, name: str, open_demo: bool = True) -> Pane:
        """Make the page `name` current, and return it. On its first showing, `open_demo` opens its demo."""
        page = self.get_page(name)
        with QSignalBlocker(self._tab_bar):
            self._tab_bar.setCurrentIndex(list(self.PAGES).index(name))
        self._page_stack.setCurrentWidget(page)
        _, summary = self.PAGES[name]
        self._summary_label.setText(summary)
        self.active_page_changed.emit()
        if name not in self._opened_page_names:
            self._opened_page_names.add(name)
            if open_demo:
                page.open_demo()
        return page

    def select_page_for_path(self, path: Path) -> str:
        """Return the name of the page that opens `path`."""
        return self.current_page_name

    @override
    def open_demo(self) -> None:
        for name in self._opened_page_names:
            self.pages[name].open_demo()
            self.pages[name].history.clear()
        self.show_page(self.current_page_name)

    @override
    def open_path(self, path: Path) -> None:
        self.show_page(self.select_page_for_path(path)).open_path(path)

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState:
        stored = _StoredPages(current=self.current_page_name, pages={})
        arrays = {}
        for name, page in self.pages.items():
            if serialized := page.serialize_state(base_directory):
                stored.pages[name] = serialized.state
                arrays.update({f"{name}/{key}": array for key, array in serialized.arrays.items()})
        # A shallow conversion, since the pages' states are JSON already and may be large.
        return SerializedState(msgspec.structs.asdict(stored), arrays)

    @override
    def prepare_to_restore(self, serialized: SerializedState) -> None:
        for name in self.PAGES:
            self.get_page(name)

    @override
    def restore_state(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> Callable[[], None]:
        stored = decode_record(_StoredPages, serialized.state)
        for name in (stored.current, *stored.pages):
            check_stored(name in self.PAGES, f"a page must be one of {', '.join(self.PAGES)}, got {name!r}")
        show_callbacks = {}
        for name, state in stored.pages.items():
            prefix = f"{name}/"
            arrays = {
                key.removeprefix(prefix): array
                for key, array in serialized.arrays.items()
                if key.startswith(prefix)
            }
            page_state = SerializedState(state, arrays)
            show_callbacks[name] = self.pages[name].restore_state(page_state, base_directory, progress)
        return partial(self._show_restored_pages, show_callbacks, stored.current)

    @override
    def prepare_screenshot(self) -> None:
        self.pages[self.current_page_name].prepare_screenshot()

    @override
    def shut_down(self) -> None:
        for page in self.pages.values():
            page.shut_down()

    def _forward_signals(self, page: Pane) -> None:
        page.status_changed.connect(self.status_changed)
        page.failed.connect(self.failed)
        page.notice_posted.connect(self.notice_posted)
        page.busy_changed.connect(self.busy_changed)
        page.edited.connect(self.edited)
        page.replacement_started.connect(self.replacement_started)
        page.replaced.connect(self.replaced)
        page.work_discarded.connect(self.work_discarded)
        page.save_requested.connect(self.save_requested)
        page.message_sent.connect(self.message_sent)

    def _show_restored_pages(self, show_callbacks: dict[str, Callable[[], None]], current_name: str) -> None:
        """Show the restored pages. An opened page that the project lacks returns to its demo."""
        for name, page in self.pages.items():
            if name in show_callbacks:
                self._opened_page_names.add(name)
                show_callbacks[name]()
            elif name in self._opened_page_names:
                page.open_demo()
            page.history.clear()
        self.show_page(current_name)
