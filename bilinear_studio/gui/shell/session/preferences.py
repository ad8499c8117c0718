"""Persisting the theme, the window's layout and the recent files."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QObject, QSettings
from PySide6.QtWidgets import QSplitter

from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, escape_menu_text
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.shell.window import MainWindow

MAX_RECENT_FILES = 10


def open_settings(data_directory: Path) -> QSettings:
    return QSettings(str(data_directory / "preferences.ini"), QSettings.Format.IniFormat)


def read_stored_theme(settings: QSettings) -> theme.ColourScheme | None:
    return theme.SCHEMES.get(str(settings.value("theme")))


class Preferences(QObject):
    """Stores each preference when it changes, so that a crash loses only the window's geometry."""

    def __init__(self, window: MainWindow, settings: QSettings) -> None:
        super().__init__(window)
        self._window = window
        self._settings = settings
        self._listed_paths: list[Path] = []
        self._restored_page_names: set[str] = set()
        self._recent_actions = [
            Action(window, "", partial(self._open_recent_path, index), "File/Open recent", section="open")
            for index in range(MAX_RECENT_FILES)
        ]
        self._clear_action = Action(
            window, "Clear this list", self._clear_recent_paths, "File/Open recent", section="open"
        )
        self._update_recent_actions(self.get_recent_paths())
        window.restoreGeometry(self._read_bytes("geometry"))
        window.active_page_shown.connect(self._restore_splitters)
        window.opened.connect(self.add_recent_path)
        window.closed.connect(self._store_geometry)
        theme.changed.connect(self._store_theme)
        window.show_active_page()

    def get_recent_paths(self) -> list[Path]:
        paths = self._settings.value("recent", [], list)
        assert isinstance(paths, list)
        return [Path(path) for path in paths if isinstance(path, str) and path][:MAX_RECENT_FILES]

    def add_recent_path(self, path: Path) -> None:
        self._settings.sync()  # Another window may have added paths.
        paths = list(dict.fromkeys([path.resolve(), *self.get_recent_paths()]))
        self._store_recent_paths(paths[:MAX_RECENT_FILES])

    def _clear_recent_paths(self) -> None:
        self._store_recent_paths([])

    def _store_recent_paths(self, paths: list[Path]) -> None:
        self._settings.setValue("recent", list(map(str, paths)))
        self._update_recent_actions(paths)

    def _update_recent_actions(self, paths: list[Path]) -> None:
        self._listed_paths = paths
        for index, action in enumerate(self._recent_actions):
            action.setVisible(index < len(paths))
        for action, path in zip(self._recent_actions, paths, strict=False):
            action.setText(escape_menu_text(f"{path.name}  –  {path.parent.name}"))
            action.setStatusTip(str(path))
        self._clear_action.setEnabled(bool(paths))

    def _open_recent_path(self, index: int) -> None:
        self._window.open_path(self._listed_paths[index])

    def _restore_splitters(self, pane: Pane) -> None:
        name = type(pane).__name__
        if name in self._restored_page_names:
            return
        self._restored_page_names.add(name)
        for index, splitter in enumerate(pane.findChildren(QSplitter)):
            key = f"{name}/splitter{index}"
            splitter.restoreState(self._read_bytes(key))
            splitter.splitterMoved.connect(partial(self._store_splitter, key, splitter))

    def _store_splitter(self, key: str, splitter: QSplitter, *_: int) -> None:
        self._settings.setValue(key, splitter.saveState())

    def _store_theme(self) -> None:
        self._settings.setValue("theme", theme.get_scheme_name())

    def _store_geometry(self) -> None:
        self._settings.setValue("geometry", self._window.saveGeometry())
        self._settings.sync()

    def _read_bytes(self, key: str) -> QByteArray:
        value = self._settings.value(key)
        return value if isinstance(value, QByteArray) else QByteArray()
