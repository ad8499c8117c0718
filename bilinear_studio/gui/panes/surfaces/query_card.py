"""The card that runs the current tool's query as the mouse moves, and shows its parameters and result."""

import math
from collections.abc import Callable
from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from bilinear_studio.documents.base import Task
from bilinear_studio.documents.surfaces.document import SurfacesDocument
from bilinear_studio.documents.surfaces.queries import (
    SurfaceQuery,
    SurfaceQueryResult,
    SurfaceTool,
    run_query,
)
from bilinear_studio.documents.surfaces.state import IMAGE_DEMOS, LIPS_DEMO
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.panes.surfaces.painting import create_pen
from bilinear_studio.gui.panes.surfaces.view import SurfaceView
from bilinear_studio.gui.widgets.image import to_qpolygon
from bilinear_studio.gui.widgets.layout import (
    Card,
    ElidedLabel,
    create_column,
    create_label,
    create_row,
    create_scroll_area,
    wrap_layout,
)
from bilinear_studio.gui.widgets.sliders import FloatSlider

TOOL_HINTS = {
    SurfaceTool.DRAW: "Drag to add samples. The surface follows.",
    SurfaceTool.ERASE: "Drag over samples to remove them.",
    SurfaceTool.NEAREST: "The point of the surface nearest to the mouse.",
    SurfaceTool.COMPLETE: "The mouse gives the ticked columns; the surface, the rest.",
    SurfaceTool.RANGE: "Ticked columns lie near the mouse; the surface narrows the rest.",
    SurfaceTool.INTERPOLATE: "The way along the surface. Click to start elsewhere.",
    SurfaceTool.PREDICT: "Click points in turn; the surface carries on. Esc starts again.",
    SurfaceTool.CLASSIFY: "The class whose surface is nearest to the mouse.",
}
_BODY_LINE_COUNT = 3
_MAX_THUMBNAILS = 4


class QueryCard(Card):
    """Queries the document's surfaces, on `job`, at the points that `view` emits or the user types."""

    def __init__(self, document: SurfacesDocument, view: SurfaceView, job: Job) -> None:
        self._title_label = create_label(role="title")
        self._hint_label = ElidedLabel(role="muted")
        self.point_edit = QLineEdit(placeholderText="Or type: 0.5 -1")
        self.point_edit.setAccessibleName("A point to ask about")
        self.point_edit.setToolTip("A number for each column, or for each ticked one. Enter acts as a click.")
        self.point_edit.setFixedWidth(170)
        heading = wrap_layout(create_row(self._title_label, (self._hint_label, 1), self.point_edit))
        heading.setFixedHeight(self.point_edit.sizeHint().height())

        self.known_list = _create_column_list()
        self.width_slider = FloatSlider("Width of the range", 0.02, 1, default_value=0.25, accent=2)
        self._width_row = wrap_layout(create_row(create_label("Width", "muted"), self.width_slider))
        self._parameter_panel = wrap_layout(create_column((self.known_list, 1), self._width_row, spacing=0))
        self._parameter_panel.setFixedWidth(250)
        self.result_label = create_label(wrap=True)
        self.result_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.result_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        result_area = create_scroll_area(wrap_layout(create_row(self.result_label)))
        self._thumbnails = _PointThumbnails()
        body = wrap_layout(
            create_row(self._parameter_panel, (result_area, 1), self._thumbnails, spacing=theme.SPACING_LARGE)
        )
        body.setFixedHeight(_BODY_LINE_COUNT * self.result_label.fontMetrics().lineSpacing())
        super().__init__(heading, body)

        self._document = document
        self._view = view
        self._job = CoalescingJob(job)
        self._point: np.ndarray | None = None
        self._anchors: tuple[np.ndarray, ...] = ()
        view.hovered.connect(self.query_point)
        view.clicked.connect(self._add_anchor)
        self.known_list.itemChanged.connect(self._start_query)
        self.width_slider.moved.connect(self._start_query)
        self.point_edit.returnPressed.connect(self._on_point_typed)
        document.source_changed.connect(self._on_source_changed)
        document.result_changed.connect(self._start_query)

    def set_tool(self, tool: SurfaceTool) -> None:
        self._view.tool = tool
        self._title_label.setText(tool.value)
        self._hint_label.setText(TOOL_HINTS[tool])
        self._parameter_panel.setVisible(tool in (SurfaceTool.COMPLETE, SurfaceTool.RANGE))
        self._width_row.setVisible(tool is SurfaceTool.RANGE)
        self.point_edit.setVisible(tool.is_query)
        self.clear_anchors()

    def query_point(self, point: np.ndarray) -> None:
        """Run the current tool's query at `point` [D]."""
        self._point = point
        self._start_query()

    def clear_anchors(self) -> None:
        self._anchors = ()
        self._clear_result()
        self._start_query()

    def _add_anchor(self, point: np.ndarray) -> None:
        self._anchors = (*self._anchors, point) if self._view.tool is SurfaceTool.PREDICT else (point,)
        self.query_point(point)

    def _start_query(self) -> None:
        fit_result = self._document.displayed_result
        if self._point is None or not fit_result.class_fits or not self._view.tool.is_query:
            self._clear_result()
            return
        query = SurfaceQuery(
            tool=self._view.tool,
            point=self._point,
            known_mask=self._get_known_mask(),
            anchors=self._anchors,
            half_width=self.width_slider.get_float_value(),
        )
        self._job.submit_task(lambda _: run_query(fit_result, query), self._show_result)

    def _get_known_mask(self) -> np.ndarray:
        items = map(self.known_list.item, range(self.known_list.count()))
        return np.array([item.checkState() == Qt.CheckState.Checked for item in items])

    def _clear_result(self) -> None:
        self._job.cancel_tasks()
        self._show_result(None)

    def _show_result(self, result: SurfaceQueryResult | None) -> None:
        self._view.show_query_result(result)
        title, *details = (result.text if result else "").split("\n")
        self.result_label.setText(f"{title}\n{'  ·  '.join(details)}".strip())
        demo_name = self._document.state.samples.demo_name
        self._thumbnails.show_points(demo_name, result.rows if result else np.empty((0, 0)))

    def _on_source_changed(self) -> None:
        columns = self._document.state.samples.source.columns
        class_fits = self._document.displayed_result.class_fits
        known_count = min(class_fits[0].dimension if class_fits else 1, len(columns) - 1)
        with QSignalBlocker(self.known_list):
            self.known_list.clear()
            for index, name in enumerate(columns):
                item = QListWidgetItem(name)
                item.setCheckState(Qt.CheckState.Checked if index < known_count else Qt.CheckState.Unchecked)
                self.known_list.addItem(item)
        self._point = None
        self.clear_anchors()

    def _on_point_typed(self) -> None:
        point = self._view.projection.basis.centre.copy()
        typed_mask = self._get_known_mask() if self.known_list.isVisible() else np.ones(len(point), bool)
        words = self.point_edit.text().replace(";", " ").replace("−", "-").split()
        try:
            numbers = [float(word.rstrip(",").replace(",", ".")) for word in words]
            point[typed_mask] = np.asarray_chkfinite(numbers).reshape(typed_mask.sum())
        except ValueError:
            self.result_label.setText(
                f"Type a number for each of {typed_mask.sum()} columns, with spaces between."
            )
        else:
            self._add_anchor(point)


class CoalescingJob:
    """Lets the running task finish, then runs only the newest of those submitted meanwhile.

    `Job.start` cancels the running task, so a continuously moving mouse would never get a result.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._start_pending: Callable[[], None] | None = None
        job.busy_changed.connect(lambda _: self._start_if_idle())

    def submit_task[Value](self, task: Task[Value], on_done: Callable[[Value], object]) -> None:
        self._start_pending = partial(self._job.start, task, on_done)
        self._start_if_idle()

    def cancel_tasks(self) -> None:
        self._start_pending = None
        self._job.cancel()

    def _start_if_idle(self) -> None:
        if (start_task := self._start_pending) and not self._job.is_busy:
            self._start_pending = None
            start_task()


class _PointThumbnails(QWidget):
    """Draws points of the `IMAGE_DEMOS` as lip contours or glyph images, and is hidden for other samples."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("The answer as a picture")
        self.setFixedWidth(200)
        self._demo_name = ""
        self._points = np.empty((0, 0))

    def show_points(self, demo_name: str, points: np.ndarray) -> None:
        """Show up to `_MAX_THUMBNAILS` evenly spaced rows of `points` [K, D]."""
        indices = np.linspace(0, len(points) - 1, min(_MAX_THUMBNAILS, len(points))).round().astype(int)
        self._demo_name = demo_name
        self._points = points[indices]
        self.setVisible(demo_name in IMAGE_DEMOS)
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        width = self.width() / max(1, len(self._points))
        paint_point = _paint_lip_contour if self._demo_name == LIPS_DEMO else _paint_glyph_image
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            for index, point in enumerate(self._points):
                paint_point(painter, QRectF(index * width, 0, width, self.height()), point)


def _paint_lip_contour(painter: QPainter, box: QRectF, point: np.ndarray) -> None:
    contour = point.reshape(-1, 2)
    colour = theme.get_colours().third
    scale = min(0.85 * box.width(), 1.2 * box.height()) / (np.ptp(contour[:, 0]) or 1)
    painter.setPen(create_pen(colour, 2))
    painter.setBrush(theme.with_opacity(colour, 0.25))
    centre = (box.center().x(), box.center().y())
    painter.drawPolygon(to_qpolygon((contour - contour.mean(axis=0)) * scale + centre))


def _paint_glyph_image(painter: QPainter, box: QRectF, point: np.ndarray) -> None:
    side = math.isqrt(len(point))
    colour = QColor(theme.get_colours().text)
    pixels = np.empty((len(point), 4), np.uint8)
    pixels[:, :3] = (colour.red(), colour.green(), colour.blue())
    pixels[:, 3] = 255 * point.clip(0, 1)
    target_side = min(box.width(), box.height())
    target = QRectF(0, 0, target_side, target_side)
    target.moveCenter(box.center())
    painter.drawImage(target, QImage(pixels.data, side, side, 4 * side, QImage.Format.Format_RGBA8888))


def _create_column_list() -> QListWidget:
    column_list = QListWidget()
    column_list.setAccessibleName("Known columns")
    column_list.setFlow(QListWidget.Flow.LeftToRight)
    column_list.setWrapping(True)
    column_list.setMinimumHeight(1)
    column_list.setFrameShape(QListWidget.Shape.NoFrame)
    column_list.setResizeMode(QListWidget.ResizeMode.Adjust)
    column_list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
    return column_list
