"""The card for cropping, aligning and resizing images, with one image and a mean that show the effect."""

from dataclasses import replace
from typing import NamedTuple, override

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPainterPath, QPen, QTransform
from PySide6.QtWidgets import QSpinBox, QToolButton

from bilinear_studio.bilinear.alignment import IDENTITY_TRANSFORM
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.importing.draft import ImportDraft
from bilinear_studio.gui.widgets.grid_view import ARROW_KEY_OFFSETS
from bilinear_studio.gui.widgets.image import ImageView
from bilinear_studio.gui.widgets.layout import Card, ElidedLabel, create_label, create_row, create_tab_bar
from bilinear_studio.io.grids.framing import FULL_CROP_BOX, ImageFraming
from bilinear_studio.io.grids.source import Alignment, CropBox

ALIGNMENT_TITLES: dict[Alignment, str] = {"none": "As they are", "auto": "Automatic", "points": "Two clicks"}
MAX_DISPLAYED_SIDE = 640
MAX_IMPORTED_SIDE = 16384
HANDLE_RADIUS = 8
MIN_CROP_FRACTION = 0.03
KEY_STEP_FRACTION = 0.01

type _Edges = tuple[int, ...]
"""Indices into a `CropBox`. An index modulo 2 is the axis along which that edge moves."""

LEFT, TOP, RIGHT, BOTTOM = range(4)
ALL_EDGES = (LEFT, TOP, RIGHT, BOTTOM)
CURSOR_BY_EDGES: dict[_Edges, Qt.CursorShape] = {
    (): Qt.CursorShape.CrossCursor,
    ALL_EDGES: Qt.CursorShape.SizeAllCursor,
    **dict.fromkeys([(LEFT,), (RIGHT,)], Qt.CursorShape.SizeHorCursor),
    **dict.fromkeys([(TOP,), (BOTTOM,)], Qt.CursorShape.SizeVerCursor),
    **dict.fromkeys([(LEFT, TOP), (RIGHT, BOTTOM)], Qt.CursorShape.SizeFDiagCursor),
    **dict.fromkeys([(RIGHT, TOP), (LEFT, BOTTOM)], Qt.CursorShape.SizeBDiagCursor),
}


class _CropDrag(NamedTuple):
    start_point: QPointF
    edges: _Edges
    start_box: CropBox


class CropView(ImageView):
    """An image on which the user drags a crop box, or clicks two alignment points.

    Coordinates are fractions of the image's size. Arrow keys move the box, and with Shift resize it.

    Attributes:
        crop_box: The box to draw.
        point_coordinates: The x, y of each alignment point so far, or None while cropping.
    """

    crop_previewed = Signal(object)
    """The box, during a drag."""
    crop_committed = Signal(object)
    points_marked = Signal(tuple)
    """x, y, x, y, after the second click."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.overlay = self._paint_overlay
        self.crop_box: CropBox = FULL_CROP_BOX
        self.point_coordinates: tuple[float, ...] | None = None
        self._drag: _CropDrag | None = None

    def get_fraction_transform(self) -> QTransform:
        """Return the transform from fractions of the image to widget coordinates."""
        to_pixels = QTransform(max(self.image.width(), 1), 0, 0, max(self.image.height(), 1), -0.5, -0.5)
        return to_pixels * self.get_image_transform()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or self.image.isNull():
            return
        point = self._map_to_fractions(event.position())
        if self.point_coordinates is not None:
            self._add_alignment_point(self.point_coordinates, point)
        elif edges := self._find_edges(event.position()):
            self._drag = _CropDrag(point, edges, self.crop_box)
        else:
            self._drag = _CropDrag(point, (RIGHT, BOTTOM), (point.x(), point.y(), point.x(), point.y()))

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._drag:
            edges = self._find_edges(event.position()) if self.point_coordinates is None else ()
            self.setCursor(CURSOR_BY_EDGES[edges])
            return
        offset = self._map_to_fractions(event.position()) - self._drag.start_point
        if box := _move_edges(self._drag.start_box, self._drag.edges, offset):
            self.crop_previewed.emit(box)

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag:
            self._drag = None
            self.crop_committed.emit(self.crop_box)

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ARROW_KEY_OFFSETS:
            super().keyPressEvent(event)
            return
        dy, dx = ARROW_KEY_OFFSETS[Qt.Key(event.key())]
        edges = (RIGHT, BOTTOM) if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else ALL_EDGES
        box = _move_edges(self.crop_box, edges, QPointF(dx, dy) * KEY_STEP_FRACTION)
        self.crop_committed.emit(box or self.crop_box)

    def _add_alignment_point(self, coordinates: tuple[float, ...], point: QPointF) -> None:
        """Complete the pair in `coordinates`, or else start a new pair."""
        is_second = len(coordinates) == 2
        self.point_coordinates = (*coordinates, point.x(), point.y()) if is_second else (point.x(), point.y())
        self.update()
        if is_second:
            self.points_marked.emit(self.point_coordinates)

    def _map_to_fractions(self, position: QPointF) -> QPointF:
        inverse, _ = self.get_fraction_transform().inverted()
        point = inverse.map(position)
        return QPointF(_clamp_fraction(point.x()), _clamp_fraction(point.y()))

    def _map_box_to_widget(self, box: CropBox) -> QRectF:
        return self.get_fraction_transform().mapRect(QRectF(QPointF(*box[:2]), QPointF(*box[2:])))

    def _find_edges(self, position: QPointF) -> _Edges:
        """Return the edges that a drag from `position` would move, or none if it would start a new box."""
        rect = self._map_box_to_widget(self.crop_box)
        hit_rect = rect.adjusted(-HANDLE_RADIUS, -HANDLE_RADIUS, HANDLE_RADIUS, HANDLE_RADIUS)
        if self.crop_box == FULL_CROP_BOX or not hit_rect.contains(position):
            return ()
        sides = (rect.left(), rect.top(), rect.right(), rect.bottom())
        distances = [abs(side - position.toTuple()[edge % 2]) for edge, side in enumerate(sides)]
        nearest_edges = (min(pair, key=distances.__getitem__) for pair in ((LEFT, RIGHT), (TOP, BOTTOM)))
        return tuple(edge for edge in nearest_edges if distances[edge] <= HANDLE_RADIUS) or ALL_EDGES

    def _paint_overlay(self, painter: QPainter) -> None:
        colours = theme.get_colours()
        painter.resetTransform()
        if (coordinates := self.point_coordinates) is not None:
            painter.setPen(QPen(QColor("white"), 1.5))
            for index, (x, y) in enumerate(zip(coordinates[::2], coordinates[1::2], strict=True)):
                painter.setBrush(QColor(colours.get_factor_colour(index + 2)))
                painter.drawEllipse(self.get_fraction_transform().map(QPointF(x, y)), 4, 4)
        elif self.crop_box != FULL_CROP_BOX:
            rect = self._map_box_to_widget(self.crop_box)
            outside = QPainterPath()
            outside.addRect(self._map_box_to_widget(FULL_CROP_BOX))
            outside.addRect(rect)
            painter.fillPath(outside, theme.with_opacity(colours.card, 0.65))
            painter.setPen(QPen(QColor(colours.style), 1.5))
            painter.drawRect(rect)
            painter.setBrush(QColor("white"))
            for corner in (rect.topLeft(), rect.topRight(), rect.bottomLeft(), rect.bottomRight()):
                painter.drawEllipse(corner, 3.5, 3.5)


class FramingCard(Card):
    """Hidden until the preview has images."""

    def __init__(self, draft: ImportDraft) -> None:
        alignments = list(ALIGNMENT_TITLES)
        self.alignment_tabs = create_tab_bar("Alignment", *ALIGNMENT_TITLES.values())
        self.alignment_tabs.setCurrentIndex(alignments.index(draft.source.align))
        self.image_view = CropView("The chosen picture")
        self.mean_view = CropView("The mean picture")
        self._hint_label = ElidedLabel(role="muted")
        self._mean_caption = ElidedLabel(role="muted")
        self._reset_crop_button = _create_text_button("Reset crop")
        self._clear_points_button = _create_text_button("Clear marks")
        size_box = QSpinBox(minimum=1, maximum=MAX_IMPORTED_SIDE, singleStep=32, suffix=" px")
        size_box.setKeyboardTracking(False)
        size_box.setValue(draft.source.size)
        size_box.setAccessibleName("Longest side")
        size_box.setToolTip("Larger pictures are reduced to this longest side")
        super().__init__(
            create_row(create_label("Align", "heading"), self.alignment_tabs, None),
            (self.image_view, 1),
            create_row((self._hint_label, 1), self._clear_points_button),
            (self.mean_view, 1),
            self._mean_caption,
            create_row(create_label("At most", "muted"), size_box, None, self._reset_crop_button),
        )
        self._draft = draft
        self._image_key: tuple[object, ...] = ()
        """The file name, transform and alignment points of the image in `image_view`."""
        self._image_job = Job(self)
        self._image_job.failed.connect(self._clear_image)
        self.alignment_tabs.currentChanged.connect(
            lambda index: draft.set_source(replace(draft.source, align=alignments[index]))
        )
        size_box.valueChanged.connect(lambda size: draft.set_source(replace(draft.source, size=size)))
        self._reset_crop_button.clicked.connect(lambda: draft.commit_crop(FULL_CROP_BOX))
        self._clear_points_button.clicked.connect(lambda: draft.set_source(replace(draft.source, points=())))
        self.image_view.points_marked.connect(draft.set_alignment_points)
        for view in (self.image_view, self.mean_view):
            view.crop_previewed.connect(draft.preview_crop)
            view.crop_committed.connect(draft.commit_crop)
        for signal in (draft.preview_changed, draft.thumbnails_changed, draft.current_cell_changed):
            signal.connect(self._update_views)
        self.hide()

    def _update_views(self) -> None:
        draft = self._draft
        preview = draft.preview
        if not (preview and preview.source_index and preview.images):
            self.setEnabled(False)
            return
        self.show()
        self.setEnabled(True)
        is_marking = draft.source.align == "points"
        self._reset_crop_button.setEnabled(draft.crop_box != FULL_CROP_BOX)
        self._clear_points_button.setVisible(is_marking)
        self._hint_label.setText("Click two points, like the eyes" if is_marking else "Drag a box to crop")
        for view in (self.image_view, self.mean_view):
            view.crop_box = draft.crop_box
            view.update()
        self._update_image(is_marking)
        _, column = draft.current_cell
        thumbnails = [draft.get_thumbnail(row, column) for row in range(len(preview.observation_indices))]
        column_images = [thumbnail.pixels for thumbnail in thumbnails if thumbnail]
        self.mean_view.show_image(np.array(column_images).mean(axis=0) if column_images else QImage())
        content = preview.source_index.factors[1]
        self._mean_caption.setText(f"Mean of {content.name} {content.labels[column]}: sharp if aligned")

    def _update_image(self, is_marking: bool) -> None:
        """Show the current cell's image: unaligned while points are marked, and aligned for cropping."""
        draft = self._draft
        name = draft.get_file_name(*draft.current_cell)
        thumbnail = draft.get_thumbnail(*draft.current_cell)
        transform = thumbnail.transform if thumbnail and not is_marking else IDENTITY_TRANSFORM
        coordinates: tuple[float, ...] | None = None
        if is_marking:
            coordinates = next((points[1:] for points in draft.source.points if points[0] == name), ())
        image_key = (name, *transform, coordinates)
        if image_key == self._image_key:
            return
        self._image_key = image_key
        self.image_view.point_coordinates = coordinates
        index = draft.get_observation_index(*draft.current_cell)
        images = draft.preview.images if draft.preview else None
        if index is None or not images:
            self._clear_image()
            return
        framing = ImageFraming.from_shape(images.shape, None, MAX_DISPLAYED_SIDE)
        self._image_job.start(
            lambda _: framing.read_image(images, index, transform), self.image_view.show_image
        )

    def _clear_image(self) -> None:
        self._image_job.cancel()
        self.image_view.show_image(QImage())


def _create_text_button(text: str) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    return button


def _clamp_fraction(value: float) -> float:
    return min(max(value, 0), 1)


def _move_edges(box: CropBox, edges: _Edges, offset: QPointF) -> CropBox | None:
    """Return `box` with `edges` moved by `offset` within the image, or None if it would be too small."""
    shifts = [offset.x(), offset.y()]
    if edges == ALL_EDGES:  # A translation stops at the border, and so keeps the size.
        shifts = [min(max(shifts[axis], -box[axis]), 1 - box[axis + 2]) for axis in (0, 1)]
    sides = list(box)
    for edge in edges:
        sides[edge] = _clamp_fraction(sides[edge] + shifts[edge % 2])
    left, right = sorted(round(side, 4) for side in sides[::2])
    top, bottom = sorted(round(side, 4) for side in sides[1::2])
    return (left, top, right, bottom) if min(right - left, bottom - top) >= MIN_CROP_FRACTION else None
