"""The light and dark themes: colours, spacing, the style sheet and icons."""

from dataclasses import asdict, dataclass

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QColor, QFont, QGuiApplication, QPalette
from PySide6.QtWidgets import QAbstractButton, QApplication, QWidget

from bilinear_studio.gui.icons import create_icon
from bilinear_studio.io.resources import get_resource_path

SPACING_SMALL = 4
SPACING = 8
SPACING_LARGE = 16
CORNER_RADIUS = 8


@dataclass(frozen=True)
class ColourScheme:
    """The colours of one theme, as "#rrggbb". The last four are the accents of a grid's factors."""

    window: str
    card: str
    control: str
    line: str
    text: str
    muted: str
    error: str
    # After Okabe and Ito, so that colour-blind users can distinguish the factors.
    style: str
    content: str
    third: str
    fourth: str

    def get_factor_colour(self, index: int) -> str:
        """Return the accent of the factor at `index`. The accents repeat after four factors."""
        return (self.style, self.content, self.third, self.fourth)[index % 4]


DARK = ColourScheme(
    window="#131417", card="#1c1e23", control="#2a2d34", line="#383c45", text="#e7e9ed", muted="#969ca8",
    error="#ff8a70", style="#5cb8f0", content="#f2ab3c", third="#dd8fbb", fourth="#3cc59c",
)  # fmt: skip
LIGHT = ColourScheme(
    window="#eceef2", card="#ffffff", control="#eff1f5", line="#d0d4dc", text="#1b1e24", muted="#636a77",
    error="#b8350f", style="#0a6fb5", content="#b86500", third="#a8487f", fourth="#00805d",
)  # fmt: skip

SCHEMES = {"System": None, "Light": LIGHT, "Dark": DARK}

_STYLE_SHEET_TEMPLATE = """
QFrame[card="true"] {{ background: {card}; border-radius: {radius}px; }}
QLabel[role="heading"] {{ color: {muted}; font-weight: 600; }}
QLabel[role="muted"] {{ color: {muted}; }}
QLabel[role="hint"] {{ color: {style}; }}
QLabel[role="title"] {{ font-weight: 600; }}
QPushButton, QToolButton {{
    background: {control}; border: 1px solid transparent; border-radius: 6px; padding: 4px 10px; }}
QToolButton {{ padding: 4px 6px; }}
QToolButton[autoRaise="true"] {{ background: transparent; }}
QPushButton:hover, QToolButton:hover, QPushButton:checked, QToolButton:checked {{ background: {line}; }}
QPushButton:focus, QToolButton:focus {{ border-color: {style}; }}
QPushButton:default {{ background: {style}; color: {card}; }}
QPushButton:default:disabled {{ background: {control}; color: {muted}; }}
QToolButton::menu-indicator {{ image: none; }}
QToolButton[rail] {{ background: transparent; color: {muted}; padding: 8px 0 6px 0; }}
QToolButton[rail="tool"] {{ padding: 4px 0 1px 0; }}
QToolButton[rail]:hover {{ background: {line}; }}
QToolButton[rail]:disabled {{ color: {line}; }}
QToolButton[rail]:checked {{ background: {card}; color: {text}; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QTreeView::item {{ padding: 2px 0; }}
QMenu {{ background: {card}; border: 1px solid {line}; padding: 4px; }}
QMenu::item {{ padding: 4px 20px 4px 14px; border-radius: 4px; }}
QMenu::item:selected {{ background: {line}; }}
QMenu::item:disabled {{ color: {muted}; background: none; }}
QMenu::separator {{ height: 1px; background: {line}; margin: 4px 8px; }}
QMenu::indicator {{ left: 6px; }}
QComboBox, QSpinBox, QDoubleSpinBox, QLineEdit {{
    background: {control}; border: 1px solid transparent; border-radius: 6px; padding: 3px 4px 3px 7px; }}
QComboBox {{ combobox-popup: 0; }}
QComboBox:focus, QSpinBox:focus, QDoubleSpinBox:focus, QLineEdit:focus {{ border-color: {style}; }}
QComboBox QAbstractItemView {{ background: {card}; border: 1px solid {line}; }}
QComboBox::drop-down {{ border: none; width: 20px; }}
QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{ border: none; width: 18px; }}
QComboBox::down-arrow, QAbstractSpinBox::down-arrow {{ image: url("{icons}/down.svg"); width: 12px; }}
QAbstractSpinBox::up-arrow {{ image: url("{icons}/up.svg"); width: 12px; }}
QCheckBox::indicator, QAbstractItemView::indicator {{
    width: 12px; height: 12px; background: {control}; border: 1px solid {muted}; border-radius: 3px; }}
QCheckBox::indicator:checked, QAbstractItemView::indicator:checked {{
    background: {style}; border-color: {style}; image: url("{icons}/tick.svg"); }}
QCheckBox::indicator:focus, QCheckBox::indicator:hover {{ border-color: {text}; }}
QCheckBox::indicator:disabled {{ border-color: {line}; }}
QCheckBox::indicator:checked:disabled {{ background: {muted}; }}
QTabWidget, QTabWidget > QStackedWidget {{ background: {card}; }}
QTabWidget::pane {{ border: none; margin-top: 6px; }}
QTabBar::tab {{ color: {muted}; padding: 5px 10px; border-bottom: 2px solid transparent; }}
QTabBar::tab:hover, QTabBar::tab:selected {{ color: {text}; }}
QTabBar::tab:selected {{ border-color: {text}; }}
QTabBar::tab:selected:focus {{ border-color: {style}; }}
QTabBar::tab:disabled {{ color: {line}; }}
QScrollArea, QScrollArea > QWidget > QWidget#scroll_content {{ background: transparent; border: none; }}
QScrollBar {{ background: transparent; border: none; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: {line}; border-radius: 3px; margin: 2px; min-width: 6px; min-height: 6px; }}
QScrollBar::handle:vertical {{ min-height: 28px; }}
QScrollBar::handle:horizontal {{ min-width: 28px; }}
QScrollBar::handle:hover {{ background: {muted}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page, QAbstractScrollArea::corner {{ background: none; border: none; }}
QSplitter::handle {{ background: transparent; }}
QMenuBar, QStatusBar {{ background: {window}; border: none; }}
QMenuBar::item {{ padding: 4px 10px; border-radius: 4px; }}
QMenuBar::item:selected {{ background: {line}; }}
QStatusBar::item {{ border: none; }}
QProgressBar {{ background: {line}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {style}; border-radius: 3px; }}
QToolTip {{ background: {card}; color: {text}; border: 1px solid {line}; padding: 4px; }}
QFrame#banner {{ background: {card}; border: 1px solid {style}; border-radius: {radius}px; }}
QFrame#banner[floating="true"] {{ background: {control}; border-width: 2px; }}
QFrame#banner[error="true"] {{ border-color: {error}; }}
QDoubleSpinBox[bare="true"] {{ background: transparent; padding: 1px 0; }}
QDoubleSpinBox[bare="true"]:hover, QDoubleSpinBox[bare="true"]:focus {{ border-color: {line}; }}
"""


class _ThemeState(QObject):
    changed = Signal()
    colours = DARK
    follows_system = True


_Role = QPalette.ColorRole
_theme = _ThemeState()
changed = _theme.changed
"""Emitted after `set_scheme`. Connect a widget's bound method, so that Qt disconnects it on destruction."""


def get_colours() -> ColourScheme:
    return _theme.colours


def get_scheme_name() -> str:
    """Return the key in `SCHEMES` of the selected scheme."""
    scheme = None if _theme.follows_system else _theme.colours
    return next(name for name in SCHEMES if SCHEMES[name] is scheme)


def install_theme() -> None:
    """Set the application's style and palette, following the system's light or dark setting."""
    QApplication.setStyle("Fusion")
    QGuiApplication.styleHints().colorSchemeChanged.connect(_on_system_scheme_changed)
    set_scheme(None)


def _on_system_scheme_changed() -> None:
    if _theme.follows_system:
        set_scheme(None)


def set_scheme(scheme: ColourScheme | None) -> None:
    """Switch to `LIGHT` or `DARK`, or to the system's setting if `scheme` is None."""
    _theme.follows_system = scheme is None
    is_system_light = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Light
    _theme.colours = scheme or (LIGHT if is_system_light else DARK)
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    application.setPalette(_create_palette(_theme.colours))
    for window in application.topLevelWidgets():
        if window.property("has_theme"):
            apply_style_sheet(window)
        for target in window.findChildren(QObject):
            if isinstance(target, QAction | QAbstractButton) and (name := target.property("icon_name")):
                set_icon(target, name)
    changed.emit()


def apply_style_sheet(window: QWidget) -> None:
    """Style `window` and its dialogs. An application-wide sheet would be reapplied at each reparenting."""
    window.setProperty("has_theme", True)
    window.setStyleSheet(
        _STYLE_SHEET_TEMPLATE.format(
            radius=CORNER_RADIUS, icons=get_resource_path("icons").as_posix(), **asdict(get_colours())
        )
    )


def set_icon(target: QAction | QAbstractButton, name: str) -> None:
    """Show the Phosphor icon `name`, such as "play", in a colour that follows the theme."""
    target.setProperty("icon_name", name)
    target.setIcon(create_icon(name, get_colours().text, get_colours().line))


def with_opacity(colour: str, opacity: float) -> QColor:
    """Return `colour` with an alpha of `opacity`, from 0 to 1."""
    translucent = QColor(colour)
    translucent.setAlphaF(opacity)
    return translucent


def get_small_font() -> QFont:
    font = QApplication.font()
    font.setPointSizeF(font.pointSizeF() * 0.88)
    return font


def _create_palette(scheme: ColourScheme) -> QPalette:
    palette = QPalette(QColor(scheme.control), QColor(scheme.window))
    for roles, colour in (
        ((_Role.Base, _Role.ToolTipBase, _Role.HighlightedText), scheme.card),
        ((_Role.AlternateBase,), scheme.control),
        ((_Role.Text, _Role.WindowText, _Role.ButtonText, _Role.ToolTipText), scheme.text),
        ((_Role.PlaceholderText,), scheme.muted),
        ((_Role.Highlight, _Role.Link, _Role.Accent), scheme.style),
    ):
        for role in roles:
            palette.setColor(role, QColor(colour))
    for role in (_Role.Text, _Role.WindowText, _Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, with_opacity(scheme.muted, 0.6))
    return palette
