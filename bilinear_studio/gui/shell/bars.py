"""The bars around the current pane: the navigation rail at the left, and the status bar below."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtWidgets import QMenu, QStatusBar, QToolButton, QWidget

from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.job_progress import JobProgressWidget
from bilinear_studio.gui.widgets.layout import ElidedLabel, create_column

RAIL_WIDTH = 76


class NavigationRail(QWidget):
    """A button for each pane, and at the bottom the commands that all panes share."""

    def __init__(self, pane_actions: Iterable[Action], save_action: Action, manual_action: Action) -> None:
        super().__init__()
        open_button = ActionMenuButton(
            "Open", "folder-open", lambda action: action.section == "open" and action.menu_path == "File"
        )
        demos_button = ActionMenuButton(
            "Demos", "sparkle", lambda action: action.menu_path == "File/Open demo"
        )
        export_button = ActionMenuButton("Export", "export", lambda action: action.menu_path == "File/Export")
        self.menu_buttons = {button.text(): button for button in (open_button, demos_button, export_button)}
        tool_buttons = [
            open_button,
            demos_button,
            create_action_button(save_action, "Save"),
            export_button,
            create_action_button(manual_action),
        ]
        pane_buttons = [create_action_button(action) for action in pane_actions]
        for button in pane_buttons:
            _apply_rail_style(button, role="pane", icon_side=26)
        for button in tool_buttons:
            _apply_rail_style(button, role="tool", icon_side=16)
        self.setLayout(create_column(*pane_buttons, None, *tool_buttons, spacing=2))

    def set_actions(self, actions: list[Action]) -> None:
        """Fill the menu buttons from the window's active `actions`."""
        for button in self.menu_buttons.values():
            button.select_actions(actions)


class ActionMenuButton(QToolButton):
    """Pops up the actions that satisfy `predicate`. A sole action that opens a dialog is run directly."""

    def __init__(self, title: str, icon: str, predicate: Callable[[Action], bool]) -> None:
        super().__init__()
        self.setText(title)
        self.setAccessibleName(title)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        theme.set_icon(self, icon)
        self._predicate = predicate
        self.popup_menu = QMenu(self)
        self.clicked.connect(self._on_clicked)

    def select_actions(self, actions: list[Action]) -> None:
        for old_action in self.popup_menu.actions():
            self.popup_menu.removeAction(old_action)
            old_action.enabledChanged.disconnect(self._update_enabled)
        for action in filter(self._predicate, actions):
            self.popup_menu.addAction(action)
            action.enabledChanged.connect(self._update_enabled)
        self._update_enabled()

    def _update_enabled(self) -> None:
        self.setEnabled(any(action.isEnabled() for action in self.popup_menu.actions()))

    def _on_clicked(self) -> None:
        actions = self.popup_menu.actions()
        if len(actions) == 1 and actions[0].text().endswith("…"):
            actions[0].trigger()
        else:
            self.popup_menu.popup(self.mapToGlobal(self.rect().topRight()))


class StatusBar(QStatusBar):
    """The page's status at the left. At the right, its hint or the progress of a job under `job_owner`."""

    def __init__(self, job_owner: QObject) -> None:
        super().__init__(sizeGripEnabled=False)
        self.status_label = ElidedLabel(role="muted")
        self.hint_label = ElidedLabel(role="hint")
        self.hint_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.job_progress = JobProgressWidget(job_owner, reserve_space=False)
        self.job_progress.visibility_changed.connect(self.hint_label.setHidden)
        self.setContentsMargins(RAIL_WIDTH + theme.SPACING_LARGE, 0, theme.SPACING, 0)
        self.addWidget(self.status_label, 1)
        self.addPermanentWidget(self.hint_label)
        self.addPermanentWidget(self.job_progress)
        self.setFixedHeight(self.sizeHint().height())  # Otherwise the pane is resized when a job starts.
        self.job_progress.hide()


def _apply_rail_style(button: QToolButton, role: str, icon_side: int) -> None:
    button.setProperty("rail", role)
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
    button.setFont(theme.get_small_font())
    button.setIconSize(QSize(icon_side, icon_side))
    button.setFixedWidth(RAIL_WIDTH)
