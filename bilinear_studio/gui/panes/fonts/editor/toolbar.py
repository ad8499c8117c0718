"""The buttons around the glyph canvas, and their actions."""

from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from bilinear_studio.documents.fonts.editor.state import X_AXIS, Y_AXIS, Guideline
from bilinear_studio.glyphs.outlines import compute_bounds
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.panes.fonts.editor.canvas import DISPLAY_UNITS_PER_EM
from bilinear_studio.gui.panes.fonts.editor.tools import GlyphTool, ToolCanvas
from bilinear_studio.gui.widgets.layout import ElidedLabel, create_column, create_label, create_row
from bilinear_studio.gui.widgets.sliders import FloatSlider

ZOOM_STEP = 1.4


class _ToolAppearance(NamedTuple):
    shortcut: str
    icon: str
    tooltip: str


_TOOL_APPEARANCES = {
    GlyphTool.NODES: _ToolAppearance(
        "Alt+1", "cursor", "Move nodes, handles, side bearings and guides. Drag a box to choose several"
    ),
    GlyphTool.BRUSH: _ToolAppearance("Alt+2", "paint-brush", "Brush: hold Shift for a straight stroke"),
    GlyphTool.ERASER: _ToolAppearance("Alt+3", "eraser", "Eraser"),
    GlyphTool.WARP: _ToolAppearance(
        "Alt+4", "waves", "Warp brush: push the ink, moving the nodes that it has"
    ),
}


class GlyphToolbar(QWidget):
    """The row above `canvas`. `owner` gets the actions for its menus, and lays out `tool_column`."""

    def __init__(self, owner: QWidget, canvas: ToolCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._document = canvas.document
        self._tool_actions = self._create_tool_actions(owner)
        self.size_slider = FloatSlider("Brush size", 5, 500, default_value=5, accent=1)
        self.size_slider.setMaximumWidth(130)
        self.size_slider.moved.connect(self._set_brush_size)
        self._size_label = create_label(role="muted")
        self._size_label.setFixedWidth(self.fontMetrics().horizontalAdvance("Size 0000"))
        self.title_label = ElidedLabel(role="title")

        add_edit_action = partial(Action, owner, menu="Edit")
        self._lock_action = add_edit_action(
            "Lock glyph", self._document.toggle_lock, shortcut="Ctrl+L", icon="lock-simple"
        )
        self._lock_action.setCheckable(True)
        self._revert_action = add_edit_action(
            "Revert glyph", self._document.revert_glyph, shortcut="Ctrl+R", icon="arrow-counter-clockwise"
        )
        self._clear_action = add_edit_action(
            "Clear glyph", self._clear_glyph, shortcut="Ctrl+Del", icon="trash"
        )
        guideline_action = add_edit_action(
            "Add horizontal guide", partial(self._add_guideline, Y_AXIS), shortcut="Ctrl+G", icon="ruler"
        )
        add_edit_action("Add vertical guide", partial(self._add_guideline, X_AXIS), shortcut="Ctrl+Shift+G")
        add_view_action = partial(Action, owner, menu="View")
        add_view_action("Zoom in", partial(canvas.zoom_by, ZOOM_STEP), shortcut="Ctrl+=")
        add_view_action("Zoom out", partial(canvas.zoom_by, 1 / ZOOM_STEP), shortcut="Ctrl+-")
        fit_action = add_view_action("Fit glyph", canvas.fit_glyph, shortcut="Ctrl+0", icon="corners-out")

        self.tool_column = create_column(
            *(
                _create_column_button(action, tool.name.capitalize())
                for tool, action in self._tool_actions.items()
            ),
            None,
            _create_column_button(guideline_action, "Guide"),
            _create_column_button(fit_action, "Fit"),
            spacing=0,
        )
        self.setLayout(
            create_row(
                (self.title_label, 2),
                (self.size_slider, 2),
                self._size_label,
                _create_flat_button(self._clear_action, "Clear"),
                _create_flat_button(self._revert_action, "Revert"),
                _create_flat_button(self._lock_action, "Lock"),
                spacing=theme.SPACING_SMALL,
            )
        )
        self._document.glyphs_changed.connect(self._update_controls)
        self._document.selection_changed.connect(self._update_controls)
        self.select_tool(GlyphTool.NODES)

    def select_tool(self, tool: GlyphTool) -> None:
        self._canvas.set_tool(tool)
        self._tool_actions[tool].setChecked(True)
        has_size = tool in self._canvas.brush_radii
        self.size_slider.setVisible(has_size)
        self._size_label.setVisible(has_size)
        if has_size:
            diameter = 2 * DISPLAY_UNITS_PER_EM * self._canvas.brush_radii[tool]
            self.size_slider.set_float_value(diameter)
            self._set_brush_size(diameter)

    def _create_tool_actions(self, owner: QWidget) -> dict[GlyphTool, QAction]:
        group = QActionGroup(self)
        actions = {}
        for tool, appearance in _TOOL_APPEARANCES.items():
            action = Action(
                owner,
                tool.value,
                partial(self.select_tool, tool),
                menu="Edit/Tool",
                shortcut=appearance.shortcut,
                icon=appearance.icon,
                tooltip=appearance.tooltip,
            )
            action.setCheckable(True)
            actions[tool] = group.addAction(action)
        return actions

    def _set_brush_size(self, diameter: float) -> None:
        """`diameter` is in display units."""
        self._canvas.brush_radii[self._canvas.tool] = round(diameter) / DISPLAY_UNITS_PER_EM / 2
        self._size_label.setText(f"Size {diameter:.0f}")

    def _clear_glyph(self) -> None:
        self._document.clear_glyph()
        self.select_tool(GlyphTool.BRUSH)

    def _add_guideline(self, axis: int) -> None:
        """Add a guideline through the active point, or else through the middle of the glyph."""
        glyph = self._canvas.glyph
        if point := self._canvas.active_point:
            position = float(point.get_position(glyph)[axis])
        elif axis == X_AXIS:
            position = glyph.advance / 2
        else:
            position = compute_bounds(glyph)[3] / 2 or 0.25
        self._document.set_guidelines(
            "Add guide", (*self._document.state.guidelines, Guideline(axis, position))
        )
        if self._canvas.tool is not GlyphTool.NODES:
            self.select_tool(GlyphTool.NODES)

    def _update_controls(self) -> None:
        document = self._document
        is_locked = document.is_selection_locked
        has_ink = bool(document.selected_glyph.contours)
        self.title_label.setText(f"{document.character}   {document.format_status(document.character)}")
        self._lock_action.setChecked(is_locked)
        self._lock_action.setEnabled(is_locked or has_ink)
        self._revert_action.setEnabled(document.character in document.state.edited_glyphs and not is_locked)
        self._clear_action.setEnabled(has_ink and not is_locked)


def _create_flat_button(action: QAction, text: str) -> QToolButton:
    button = create_action_button(action, text)
    button.setAutoRaise(True)
    return button


def _create_column_button(action: QAction, text: str) -> QToolButton:
    button = _create_flat_button(action, text)
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
    button.setFont(theme.get_small_font())
    button.setSizePolicy(QSizePolicy.Policy.Minimum, QSizePolicy.Policy.Fixed)
    return button
