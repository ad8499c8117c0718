"""The main window: a rail of panes, the menus, and a status bar."""

from functools import partial
from pathlib import Path
from typing import override

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QActionGroup, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QMessageBox, QStackedWidget

from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, escape_menu_text, find_actions, populate_menus
from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.framework.messages import PaneMessage
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.framework.registry import (
    OPENABLE_SUFFIXES,
    PANES,
    is_font_source,
    select_pane_for_path,
)
from bilinear_studio.gui.shell.bars import NavigationRail, StatusBar
from bilinear_studio.gui.shell.help_dialogs import ShortcutDialog, show_about
from bilinear_studio.gui.shell.project import ProjectController
from bilinear_studio.gui.widgets.banner import Toast
from bilinear_studio.gui.widgets.layout import create_row, wrap_layout
from bilinear_studio.gui.widgets.prompts import prompt_directory, prompt_open_files
from bilinear_studio.io.projects import PROJECT_SUFFIX


class MainWindow(QMainWindow):
    """Opens `path` in a pane that accepts it, or else shows the first pane's demo."""

    active_page_shown = Signal(object)
    """The pane or page whose actions and status the window now shows."""
    opened = Signal(object)
    """The path of a file or directory that the user opened, or of a project that they saved."""
    closed = Signal()

    def __init__(self, path: Path | None = None) -> None:
        super().__init__()
        theme.apply_style_sheet(self)
        self.panes: dict[str, Pane] = {}
        self.current_pane_name = next(iter(PANES))
        self._opened_pane_names: set[str] = set()
        self._stack = QStackedWidget()
        self._observed_pages: set[Pane] = set()
        self._pane_actions: dict[str, Action] = {}
        self.status_bar = StatusBar(self)
        self.project = ProjectController(window=self, host=self)
        self._create_actions()
        self._create_layout()
        self.banner = Toast(self._stack)
        self.project.failed.connect(self.banner.show_error)
        self.project.notice_posted.connect(self.banner.show_notice)
        self.project.saved.connect(self.opened)
        for job in find_jobs(self.project):
            job.busy_changed.connect(self.status_bar.job_progress.start_polling)
        self.setAcceptDrops(True)
        self.resize(QSize(1440, 900).boundedTo(self.screen().availableSize() - QSize(8, 40)))
        if path and path.suffix.lower() != PROJECT_SUFFIX:
            self.current_pane_name = select_pane_for_path(path, self.current_pane_name)
        self.show_pane(self.current_pane_name)
        if path:
            self.open_path(path)

    @property
    def is_busy(self) -> bool:
        return any(job.is_busy for job in find_jobs(self))

    @property
    def active_page(self) -> Pane:
        """The current pane, or its current page if it has pages."""
        return self.panes[self.current_pane_name].active_page

    def get_pane(self, name: str) -> Pane:
        """Return the pane called `name`, constructing it on first use."""
        if name not in self.panes:
            pane = self.panes[name] = PANES[name].create_pane()
            self._stack.addWidget(pane)
            pane.active_page_changed.connect(self.show_active_page)
            pane.message_sent.connect(self._on_message_sent)
            pane.busy_changed.connect(self.status_bar.job_progress.start_polling)
            pane.failed.connect(self.banner.show_error)
            pane.notice_posted.connect(self.banner.show_notice)
            pane.edited.connect(self.project.mark_modified)
            pane.replacement_started.connect(self.project.cancel_opening)
            pane.replaced.connect(self.project.mark_replaced)
            pane.work_discarded.connect(self.project.record_discarded_work)
            pane.save_requested.connect(self.project.save_and_wait)
            pane.status_changed.connect(self._show_status)
        return self.panes[name]

    def show_pane(self, name: str, open_demo: bool = True) -> Pane:
        """Make the pane `name` current, and return it. On its first showing, `open_demo` opens its demo."""
        pane = self.get_pane(name)
        self.current_pane_name = name
        self._stack.setCurrentWidget(pane)
        self._pane_actions[name].setChecked(True)
        self.show_active_page()
        if name not in self._opened_pane_names:
            self._opened_pane_names.add(name)
            if open_demo:
                pane.open_demo()
        return pane

    def get_active_actions(self) -> list[Action]:
        """Return the actions of the window, of the current pane and of its current page."""
        pane = self.panes[self.current_pane_name]
        return [
            action
            for owner in dict.fromkeys((self, pane, pane.active_page))
            for action in find_actions(owner)
        ]

    def show_active_page(self) -> None:
        """Bind the menus, the rail, the status bar and the focus to `active_page`."""
        page = self.active_page
        if page not in self._observed_pages:
            self._observed_pages.add(page)
            page.history.changed.connect(self._update_history_actions)
        self._update_history_actions()
        actions = self.get_active_actions()
        populate_menus(self.menuBar(), actions)
        self.rail.set_actions(actions)
        self.status_bar.hint_label.setText(page.HINT)
        self._show_status()
        page.setFocus()
        self.active_page_shown.emit(page)

    def open_path(self, path: Path | None) -> None:
        """Open a project, or pass `path` to the pane that accepts it. None means a cancelled dialog."""
        if path is None:
            return
        self.banner.hide()
        if not path.exists():
            self.banner.show_error(f"{path} does not exist.")
            return
        self.opened.emit(path)
        if path.suffix.lower() == PROJECT_SUFFIX:
            self.project.open_project(path)
        elif (pane := self.panes[self.current_pane_name]).accepts_path(path):
            pane.open_path(path)
        else:
            self.show_pane(select_pane_for_path(path, self.current_pane_name)).open_path(path)

    def open_paths(self, paths: list[Path]) -> None:
        """Open `paths` that were dropped or chosen together, such as glyph drawings or a study's videos."""
        if len(paths) > 1 and paths[0].suffix.lower() != PROJECT_SUFFIX:
            self.banner.hide()
            routing_path = next(filter(is_font_source, paths), paths[0])
            self.show_pane(select_pane_for_path(routing_path, self.current_pane_name)).open_paths(paths)
        elif paths:
            self.open_path(paths[0])

    def _create_actions(self) -> None:
        create_file_action = partial(Action, self, menu="File")
        create_file_action("Open…", self._prompt_for_files, shortcut="Ctrl+O", section="open")
        create_file_action(
            "Open folder…", self._prompt_for_directory, shortcut="Ctrl+Shift+O", section="open"
        )
        save_action = create_file_action(
            "Save project", self.project.save_project, shortcut="Ctrl+S", icon="floppy-disk", section="save"
        )
        create_file_action("Save project as…", self.project.save_as, shortcut="Ctrl+Shift+S", section="save")
        create_file_action("Quit", self.close, shortcut="Ctrl+Q", section="quit")

        create_history_action = partial(Action, self, menu="Edit", section="history")
        self._undo_action = create_history_action("Undo", self._undo_step, shortcut="Ctrl+Z")
        self._redo_action = create_history_action("Redo", self._redo_step, shortcut="Ctrl+Shift+Z; Ctrl+Y")

        self._create_view_actions()

        create_help_action = partial(Action, self, menu="Help")
        manual_action = create_help_action("Manual", self._show_manual, shortcut="F1", icon="book-open")
        create_help_action("Keyboard shortcuts", self._show_shortcuts, shortcut="Ctrl+/")
        create_help_action("About and credits", lambda: show_about(self))
        self.rail = NavigationRail(self._pane_actions.values(), save_action, manual_action)

    def _create_view_actions(self) -> None:
        pane_group = QActionGroup(self)
        for number, (name, entry) in enumerate(PANES.items(), 1):
            action = self._pane_actions[name] = Action(
                self,
                entry.title,
                partial(self.show_pane, name),
                menu="View",
                shortcut=f"Ctrl+{number}",
                icon=entry.icon,
                section="panes",
            )
            action.setCheckable(True)
            pane_group.addAction(action)
        scheme_group = QActionGroup(self)
        for title, scheme in theme.SCHEMES.items():
            action = Action(self, title, partial(theme.set_scheme, scheme), "View/Theme", section="settings")
            action.setCheckable(True)
            action.setChecked(title == theme.get_scheme_name())
            scheme_group.addAction(action)

    def _on_message_sent(self, pane_name: str, message: PaneMessage) -> None:
        self.show_pane(pane_name, open_demo=False).receive_message(message)

    def _undo_step(self) -> None:
        self.active_page.history.undo()

    def _redo_step(self) -> None:
        self.active_page.history.redo()

    def _update_history_actions(self) -> None:
        history = self.active_page.history
        self._undo_action.setEnabled(history.can_undo)
        self._undo_action.setText(escape_menu_text(f"Undo {history.undo_title}".strip()))
        self._redo_action.setEnabled(history.can_redo)
        self._redo_action.setText(escape_menu_text(f"Redo {history.redo_title}".strip()))

    def _create_layout(self) -> None:
        layout = create_row(self.rail, (self._stack, 1))
        layout.setContentsMargins(theme.SPACING, theme.SPACING_SMALL, theme.SPACING, 0)
        self.setCentralWidget(wrap_layout(layout))
        self.setStatusBar(self.status_bar)

    def _show_status(self) -> None:
        self.status_bar.status_label.setText(self.active_page.status)

    def _prompt_for_files(self) -> None:
        suffixes = (PROJECT_SUFFIX, *OPENABLE_SUFFIXES)
        self.open_paths(prompt_open_files(self, "Open", "Files that the studio opens", suffixes))

    def _prompt_for_directory(self) -> None:
        self.open_path(prompt_directory(self, "Open a folder"))

    def _show_manual(self) -> None:
        # Imported here, since the Markdown parser would slow the launch.
        from bilinear_studio.gui.shell.manual import ManualDialog

        (self.findChild(ManualDialog) or ManualDialog(self)).show_page(self.current_pane_name)

    def _show_shortcuts(self) -> None:
        ShortcutDialog(self, PANES[self.current_pane_name].title, self.get_active_actions()).show()

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        event.acceptProposedAction()
        self.open_paths([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def _confirm_cancel_exports(self) -> bool:
        """Return whether the window may close, prompting if an export is unfinished."""
        if not any(pane.is_exporting for pane in self.panes.values()):
            return True
        button = QMessageBox.StandardButton
        question = "An export is still being written. Quit without it?"
        answer = QMessageBox.question(self, "Unfinished export", question, button.Yes | button.No, button.No)
        return answer == button.Yes

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        if not (self._confirm_cancel_exports() and self.project.confirm_discard(on_done=self.close)):
            event.ignore()
            return
        self.hide()  # A job may take a moment to stop, and the window would look frozen.
        jobs = find_jobs(self)
        for job in jobs:
            job.cancel()
        for job in jobs:
            job.shut_down()
        for pane in self.panes.values():
            pane.shut_down()
        self.closed.emit()
