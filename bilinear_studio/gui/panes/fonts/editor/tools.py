"""The editing tools: mouse and keyboard input on the glyph canvas. Each drag is one undo step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen, QPolygonF

from bilinear_studio.documents.fonts.editor.document import FontDocument
from bilinear_studio.documents.fonts.editor.outline_editing import (
    PointIndex,
    add_node,
    adjust_side_bearings,
    find_nearest_point,
    find_nodes_in_box,
    move_points,
    remove_nodes,
)
from bilinear_studio.documents.fonts.editor.state import Y_AXIS, Guideline
from bilinear_studio.glyphs.brushes import erase_stroke, paint_stroke, warp_along_stroke
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.fonts.editor.canvas import (
    DISPLAY_UNITS_PER_EM,
    HIT_RADIUS,
    BearingSide,
    GlyphCanvas,
)

NUDGE_DIRECTIONS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}
DELETE_KEYS = (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)
DRAG_THRESHOLD = 2  # Pixels that the mouse may move before a click becomes a drag.


class GlyphTool(Enum):
    """The values are the titles of the actions and of their undo steps."""

    NODES = "Nodes"
    BRUSH = "Brush"
    ERASER = "Eraser"
    WARP = "Warp brush"


@dataclass
class _CanvasDrag:
    """A drag in progress.

    Attributes:
        start: The position of the press, in pixels.
        on_move: Called with the mouse's offset [2] from `start`, in ems.
        on_release: Commits the drag.
        trajectory: The positions [2] of the mouse so far, in ems.
        is_stroke: Whether `trajectory` is a brush or eraser stroke that is not yet part of the outline.
    """

    start: QPointF
    on_move: Callable[[np.ndarray], object] = lambda offset: None
    on_release: Callable[[], object] = lambda: None
    trajectory: list[np.ndarray] = field(default_factory=list)
    is_stroke: bool = False


class ToolCanvas(GlyphCanvas):
    """The glyph canvas with its active `tool`. `brush_radii` has the radius of each brush tool, in ems."""

    edit_rejected = Signal(str)
    """The user tried to edit a locked glyph. The argument is a message for them."""

    def __init__(self, document: FontDocument) -> None:
        super().__init__(document)
        self.tool = GlyphTool.NODES
        self.brush_radii = {GlyphTool.BRUSH: 0.04, GlyphTool.ERASER: 0.04, GlyphTool.WARP: 0.16}
        self._drag: _CanvasDrag | None = None
        self._hover_position: QPointF | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        document.selection_changed.connect(self._reset_drag)
        document.source_changed.connect(self._reset_drag)

    def set_tool(self, tool: GlyphTool) -> None:
        self._reset_drag()
        self.clear_selection()
        self.tool = tool
        self.are_nodes_visible = tool in (GlyphTool.NODES, GlyphTool.WARP)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self._drag = self._start_drag(event.position())
            self.update()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        position = event.position()
        self._hover_position = position
        if not (drag := self._drag):
            self.setCursor(self._select_cursor(position))
        elif drag.trajectory or (position - drag.start).manhattanLength() > DRAG_THRESHOLD:
            offset = self.map_to_ems(position) - self.map_to_ems(drag.start)
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                offset[np.abs(offset).argmin()] = 0
                del drag.trajectory[1:]
            drag.trajectory.append(self.map_to_ems(drag.start) + offset)
            drag.on_move(offset)

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self._drag:
            self._drag.on_release()
            self._reset_drag()

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        is_left_button = event.button() == Qt.MouseButton.LeftButton
        if is_left_button and self.tool is GlyphTool.NODES and not self.active_point:
            glyph = add_node(self.glyph, self.map_to_ems(event.position()), self.hit_distance)
            if glyph is not self.glyph and self._check_unlocked():
                self.document.edit_glyph("Add node", glyph)
        self.mousePressEvent(event)

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self._hover_position = None
        self.update()

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        has_idle_selection = bool(self.selected_points) and not self._drag
        if key == Qt.Key.Key_Escape:
            self.clear_selection()
            self._reset_drag()
        elif key in NUDGE_DIRECTIONS and has_idle_selection and self._check_unlocked():
            distance = 10 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1
            offset = np.array(NUDGE_DIRECTIONS[key]) * distance / DISPLAY_UNITS_PER_EM
            self.document.edit_glyph("Nudge", move_points(self.glyph, self.selected_points, offset))
        elif key in DELETE_KEYS and has_idle_selection and self._check_unlocked():
            if (glyph := remove_nodes(self.glyph, self.selected_points)) is not self.glyph:
                self.clear_selection()
                self.document.edit_glyph("Remove node", glyph)
        else:
            super().keyPressEvent(event)

    @override
    def draw_contents(self, painter: QPainter) -> None:
        super().draw_contents(painter)
        if self.tool is GlyphTool.NODES:
            return
        colours = theme.get_colours()
        radius = self.brush_radii[self.tool] * self.pixels_per_em
        if self._drag and self._drag.is_stroke:
            colour = QColor(colours.text if self.tool is GlyphTool.BRUSH else colours.card)
            painter.setPen(QPen(colour, 2 * radius, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
            painter.drawPoint(self._drag.start)
            painter.drawPolyline(QPolygonF([self.map_to_pixels(*point) for point in self._drag.trajectory]))
        if self._hover_position is not None and self._find_bearing(self._hover_position) is None:
            painter.setPen(QPen(QColor(colours.content), 1.2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawEllipse(self._hover_position, radius, radius)

    def _reset_drag(self) -> None:
        """End any drag, and discard its previews."""
        self._drag = None
        self.preview_glyph = None
        self.selection_rect = None
        self.guidelines = self.document.state.guidelines
        self.update()

    def _check_unlocked(self) -> bool:
        """Return whether the glyph may be edited, and emit `edit_rejected` if not."""
        if self.document.is_selection_locked:
            self.edit_rejected.emit(f"{self.document.character} is locked. Unlock it to change it.")
        return not self.document.is_selection_locked

    # Hit testing. Each `position` is in pixels.

    def _find_point(self, position: QPointF) -> PointIndex | None:
        if self.tool is not GlyphTool.NODES:
            return None
        return find_nearest_point(self.glyph, self.map_to_ems(position), self.hit_distance)

    def _find_guideline_index(self, position: QPointF) -> int | None:
        if self.tool is GlyphTool.NODES:
            coordinates = self.map_to_ems(position)
            for index, guideline in enumerate(self.guidelines):
                if abs(coordinates[guideline.axis] - guideline.position) < self.hit_distance:
                    return index
        return None

    def _find_bearing(self, position: QPointF) -> BearingSide | None:
        """A stroke may start on a bearing's line, so the brush tools hit only its handle."""
        for side in (BearingSide.RIGHT, BearingSide.LEFT):
            is_on_line = abs(position.x() - self.get_bearing_x(side)) < HIT_RADIUS
            if self.get_bearing_handle(side).contains(position) or (
                is_on_line and self.tool is GlyphTool.NODES
            ):
                return side
        return None

    def _select_cursor(self, position: QPointF) -> Qt.CursorShape:
        if self._find_point(position):
            return Qt.CursorShape.PointingHandCursor
        if (index := self._find_guideline_index(position)) is not None:
            is_horizontal = self.guidelines[index].axis == Y_AXIS
            return Qt.CursorShape.SplitVCursor if is_horizontal else Qt.CursorShape.SplitHCursor
        if self._find_bearing(position) is not None:
            return Qt.CursorShape.SizeHorCursor
        return Qt.CursorShape.ArrowCursor if self.tool is GlyphTool.NODES else Qt.CursorShape.CrossCursor

    # Drags. Each `start` is in pixels.

    def _start_drag(self, start: QPointF) -> _CanvasDrag | None:
        point = self._find_point(start)
        self.active_point = point
        if point not in self.box_selection:
            self.box_selection = frozenset()
        if not point and (guideline_index := self._find_guideline_index(start)) is not None:
            return self._start_guideline_drag(start, guideline_index)
        side = self._find_bearing(start)
        if self.tool is GlyphTool.NODES and not point and side is None:
            return self._start_box_drag(start)
        if not self._check_unlocked():
            return None
        if point:
            return self._start_point_drag(start, point)
        if side is not None:
            return self._start_bearing_drag(start, side)
        return self._start_warp(start) if self.tool is GlyphTool.WARP else self._start_stroke(start)

    def _start_outline_drag(
        self, start: QPointF, title: str, compute_glyph: Callable[[np.ndarray], Glyph]
    ) -> _CanvasDrag:
        """Preview `compute_glyph(offset)`. The preview also hides a draft that arrives during the drag."""
        initial_glyph = self.glyph
        self.preview_glyph = initial_glyph

        def update_preview(offset: np.ndarray) -> None:
            self.preview_glyph = compute_glyph(offset)

        def commit_preview() -> None:
            if self.glyph is not initial_glyph:
                self.document.edit_glyph(title, self.glyph)

        return _CanvasDrag(start, on_move=update_preview, on_release=commit_preview)

    def _start_point_drag(self, start: QPointF, point: PointIndex) -> _CanvasDrag:
        """`point` snaps to whole display units, metric lines and guidelines. The selection follows it."""
        glyph = self.glyph
        selected_points = self.selected_points
        origin = point.get_position(glyph)
        snap_lines = [*(Guideline(Y_AXIS, y) for y in self.document.metrics), *self.guidelines]

        def compute_glyph(offset: np.ndarray) -> Glyph:
            target = np.round((origin + offset) * DISPLAY_UNITS_PER_EM) / DISPLAY_UNITS_PER_EM
            for axis, position in snap_lines:
                if offset[axis] and abs(target[axis] - position) < self.hit_distance / 2:
                    target[axis] = position
            return move_points(glyph, selected_points, np.where(offset == 0, 0, target - origin))

        return self._start_outline_drag(start, "Move point", compute_glyph)

    def _start_bearing_drag(self, start: QPointF, side: BearingSide) -> _CanvasDrag:
        glyph = self.glyph
        centre_x = self._centre[0]

        def compute_glyph(offset: np.ndarray) -> Glyph:
            shift = round(offset[0] * DISPLAY_UNITS_PER_EM) / DISPLAY_UNITS_PER_EM
            if side is BearingSide.RIGHT:
                return adjust_side_bearings(glyph, right=shift)
            self._centre[0] = centre_x - shift  # On the screen, the ink stays fixed and the line moves.
            return adjust_side_bearings(glyph, left=-shift)

        return self._start_outline_drag(start, "Change side bearing", compute_glyph)

    def _start_warp(self, start: QPointF) -> _CanvasDrag:
        initial_glyph = self.glyph
        radius = self.brush_radii[GlyphTool.WARP]
        trajectory = [self.map_to_ems(start)]

        def compute_glyph(offset: np.ndarray) -> Glyph:
            # Each move warps the previous preview, unless Shift has reduced the trajectory to one line.
            glyph = self.glyph if len(trajectory) > 2 else initial_glyph
            return warp_along_stroke(glyph, trajectory[-2:], radius)

        drag = self._start_outline_drag(start, GlyphTool.WARP.value, compute_glyph)
        drag.trajectory = trajectory
        return drag

    def _start_stroke(self, start: QPointF) -> _CanvasDrag:
        tool = self.tool
        glyph = self.glyph
        radius = self.brush_radii[tool]
        trajectory = [self.map_to_ems(start)]
        self.preview_glyph = glyph

        def commit_stroke() -> None:
            if tool is GlyphTool.BRUSH:
                self.document.edit_glyph(tool.value, paint_stroke(glyph, trajectory, radius))
            elif glyph.contours:
                self.document.edit_glyph(tool.value, erase_stroke(glyph, trajectory, radius))

        return _CanvasDrag(start, on_release=commit_stroke, trajectory=trajectory, is_stroke=True)

    def _start_box_drag(self, start: QPointF) -> _CanvasDrag:
        def update_selection(offset: np.ndarray) -> None:
            corner = self.map_to_ems(start)
            self.selection_rect = QRectF(start, self.map_to_pixels(*(corner + offset))).normalized()
            self.box_selection = find_nodes_in_box(self.glyph, np.array([corner, corner + offset]))

        return _CanvasDrag(start, on_move=update_selection)

    def _start_guideline_drag(self, start: QPointF, index: int) -> _CanvasDrag:
        """The guideline at `index` is removed if it is dragged off the canvas."""
        guidelines = self.guidelines
        axis, position = guidelines[index]

        def update_preview(offset: np.ndarray) -> None:
            is_inside = self._hover_position is not None and self.rect().contains(
                self._hover_position.toPoint()
            )
            moved = [Guideline(axis, round(float(position + offset[axis]), 3))] if is_inside else []
            self.guidelines = (*guidelines[:index], *moved, *guidelines[index + 1 :])

        def commit_preview() -> None:
            self.document.set_guidelines("Move guide", self.guidelines)

        return _CanvasDrag(start, on_move=update_preview, on_release=commit_preview)
