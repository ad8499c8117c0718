"""Actions. One declaration supplies the menu entry, the buttons and the row in the list of shortcuts."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QToolButton, QWidget

from bilinear_studio.gui import theme

MENUS = ("File", "Edit", "View", "Help")
SECTIONS = ("open", "save", "history", "panes", "", "settings", "quit")
"""The order of a menu's sections, which separators divide. The unnamed section is the default."""


class Action(QAction):
    """An action that appears in the menus while `owner` is the window, the current pane or its active page.

    Args:
        owner: The parent widget.
        title: The menu text. It ends in "…" if `callback` opens a dialog.
        callback: Called without arguments when the action is triggered.
        menu: One of `MENUS`, optionally with a submenu: "File/Export".
        shortcut: Key sequences separated by "; ".
        icon: The name of a Phosphor icon, for buttons.
        section: One of `SECTIONS`.
        tooltip: Defaults to `title`. The first shortcut is appended.
    """

    def __init__(
        self,
        owner: QWidget,
        title: str,
        callback: Callable[[], object],
        menu: str,
        shortcut: str = "",
        icon: str = "",
        section: str = "",
        tooltip: str = "",
    ) -> None:
        super().__init__(title, owner)
        self.menu_path = menu
        self.section = section
        self.setShortcuts(QKeySequence.listFromString(shortcut) if shortcut else [])
        self.setIconVisibleInMenu(False)
        description = tooltip or title.rstrip("…")
        keys = self.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        self.setToolTip(f"{description}  ({keys})" if keys else description)
        if icon:
            theme.set_icon(self, icon)
        self.triggered.connect(lambda: callback())


def escape_menu_text(text: str) -> str:
    """Return `text` on one line, escaped so that Qt reads no "&" as a mnemonic and no tab as a shortcut."""
    return " ".join(text.replace("&", "&&").replace("\t", " ").splitlines())


def find_actions(owner: QWidget) -> list[Action]:
    """Return the actions that are direct children of `owner`."""
    return list(owner.findChildren(Action, options=Qt.FindChildOption.FindDirectChildrenOnly))


def create_action_button(action: QAction, text: str = "") -> QToolButton:
    """Return a button that shows the icon of `action`, with `text` beside it if given."""
    button = QToolButton()
    if text:
        action.setIconText(text)
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setDefaultAction(action)
    button.setAutoRaise(not text)
    button.setAccessibleName(action.text())
    return button


def populate_menus(menu_bar: QMenuBar, actions: Iterable[Action]) -> None:
    """Replace the contents of `menu_bar` by `actions`, whose shortcuts are then the only active ones."""
    for old_menu in menu_bar.findChildren(QMenu):
        # PySide's QMenu.clear would destroy every action that has no Python reference.
        for old_action in old_menu.actions():
            old_menu.removeAction(old_action)
        old_menu.deleteLater()
    menu_bar.clear()
    menus = {name: _add_submenu(menu_bar, f"&{name}") for name in MENUS}
    last_sections: dict[str, str] = {}
    for action in sorted(actions, key=lambda action: SECTIONS.index(action.section)):
        menu_name, _, submenu_name = action.menu_path.partition("/")
        if last_sections.setdefault(menu_name, action.section) != action.section:
            menus[menu_name].addSeparator()
            last_sections[menu_name] = action.section
        if action.menu_path not in menus:
            menus[action.menu_path] = _add_submenu(menus[menu_name], submenu_name)
        menus[action.menu_path].addAction(action)


def _add_submenu(parent: QMenu | QMenuBar, title: str) -> QMenu:
    """Avoids `addMenu`, whose Python wrapper PySide retains for the lifetime of `parent`."""
    menu = QMenu(title, parent)
    parent.addAction(menu.menuAction())
    return menu
