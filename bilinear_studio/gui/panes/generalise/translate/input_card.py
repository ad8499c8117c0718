"""The input of the Translate page: a photo to align with the grid's mean, or one of the grid's cells."""

import math
from typing import override

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QComboBox, QFormLayout, QStackedWidget, QWidget

from bilinear_studio.bilinear.translate.placement import Placement
from bilinear_studio.core.errors import InputError
from bilinear_studio.documents.generalise.translate import TranslateDocument
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.widgets.grid_view import ARROW_KEY_OFFSETS
from bilinear_studio.gui.widgets.image import ImageView, to_qimage
from bilinear_studio.gui.widgets.layout import (
    Card,
    ElidedLabel,
    create_column,
    create_label,
    create_row,
    wrap_layout,
)
from bilinear_studio.gui.widgets.sliders import FloatSlider

MIN_SCALE = 0.25
MAX_SCALE = 8.0
ZOOM_KEY_FACTORS = {Qt.Key.Key_Plus: 1.02, Qt.Key.Key_Equal: 1.02, Qt.Key.Key_Minus: 1 / 1.02}

COMMIT_DELAY_MS = 250
"""Wheel events and key presses closer together than this make one undo step."""


class PhotoAligner(ImageView):
    """A photo over the grid's mean. Dragging and the arrow keys move it; the wheel, + and - scale it."""

    placement_changed = Signal(object)
    editing_finished = Signal()

    def __init__(self) -> None:
        super().__init__("Photo over the grid’s mean")
        self.placement = Placement()
        self.is_movable = False
        self.opacity = 0.65
        self._pixels: np.ndarray | None = None
        self._photo = QImage()
        self._drag_offset: QPointF | None = None
        self._commit_timer = QTimer(self, interval=COMMIT_DELAY_MS, singleShot=True)
        self._commit_timer.timeout.connect(self.editing_finished)
        self.overlay = self._paint_photo
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def show_photo(self, pixels: np.ndarray, placement: Placement, is_movable: bool) -> None:
        if pixels is not self._pixels:
            self._pixels = pixels
            self._photo = to_qimage(pixels)
        self.placement = placement
        self.is_movable = is_movable
        self.setCursor(Qt.CursorShape.OpenHandCursor if is_movable else Qt.CursorShape.ArrowCursor)
        self.update()

    def set_opacity(self, opacity: float) -> None:
        self.opacity = opacity
        self.update()

    def scale_photo(self, scale: float, pivot: QPointF | None = None) -> None:
        """Request `scale`. The point `pivot`, or else the frame's centre, stays fixed."""
        scale = min(max(scale, MIN_SCALE), MAX_SCALE)
        offset = pivot - self.get_visible_region().center() if pivot else QPointF()
        shift = offset + (QPointF(*self.placement.shift) - offset) * (scale / self.placement.scale)
        self._request_placement(shift, scale)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._drag_offset = self.map_to_image(event.position()) - QPointF(*self.placement.shift)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag_offset is not None:
            shift = self.map_to_image(event.position()) - self._drag_offset
            self._request_placement(shift, self.placement.scale)

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._drag_offset = None
        self.editing_finished.emit()

    @override
    def wheelEvent(self, event: QWheelEvent) -> None:
        scale = self.placement.scale * 1.04 ** (event.angleDelta().y() / 120)
        self.scale_photo(scale, self.map_to_image(event.position()))
        self._commit_timer.start()

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ARROW_KEY_OFFSETS:
            down, right = ARROW_KEY_OFFSETS[Qt.Key(event.key())]
            steps_per_height = 24 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 240
            step = QPointF(right, down) * (self.image.height() / steps_per_height)
            self._request_placement(QPointF(*self.placement.shift) + step, self.placement.scale)
        elif event.key() in ZOOM_KEY_FACTORS:
            self.scale_photo(self.placement.scale * ZOOM_KEY_FACTORS[Qt.Key(event.key())])
        else:
            super().keyPressEvent(event)
            return
        self._commit_timer.start()

    def _request_placement(self, shift: QPointF, scale: float) -> None:
        """Emit the placement, with `shift` limited so that the photo still overlaps the frame."""
        if not self.is_movable:
            return
        photo_size = self._get_photo_rect(Placement(scale=scale)).size()
        max_shift = (photo_size + self.get_visible_region().size() / 2) / 2
        right = min(max(shift.x(), -max_shift.width()), max_shift.width())
        down = min(max(shift.y(), -max_shift.height()), max_shift.height())
        self.placement_changed.emit(Placement((right, down), scale))

    def _get_photo_rect(self, placement: Placement) -> QRectF:
        photo_shape = (self._photo.height(), self._photo.width())
        zoom = placement.zoom(photo_shape, (self.image.height(), self.image.width()))
        rect = QRectF(QPointF(), self._photo.size().toSizeF() * zoom)
        rect.moveCenter(self.get_visible_region().center() + QPointF(*placement.shift))
        return rect

    def _paint_photo(self, painter: QPainter) -> None:
        if self._photo.isNull():
            return
        frame = self.get_visible_region()
        photo_rect = self._get_photo_rect(self.placement)
        painter.setOpacity(0.18 if self.is_movable else 0)
        painter.drawImage(photo_rect, self._photo)
        painter.setOpacity(1)
        painter.drawImage(frame, self.image)
        painter.setClipRect(frame)
        painter.setOpacity(self.opacity if self.is_movable else 1)
        painter.drawImage(photo_rect, self._photo)
        if self.is_movable:
            colours = theme.get_colours()
            pen = QPen(QColor(colours.style if self.hasFocus() else colours.line), 4)
            pen.setCosmetic(True)
            painter.setOpacity(1)
            painter.setPen(pen)
            painter.drawRect(frame)


class InputCard(Card):
    """The aligner, beside either the photo's controls or the choice of a cell."""

    failed = Signal(str)

    def __init__(
        self, document: TranslateDocument, *, open_action: Action, align_action: Action, remove_action: Action
    ) -> None:
        self._document = document
        self._photo_actions = (align_action, remove_action)
        self.aligner = PhotoAligner()
        self.label_boxes = (QComboBox(), QComboBox())
        self.scale_slider = FloatSlider("Size of the photo", math.log2(MIN_SCALE), math.log2(MAX_SCALE))
        self.scale_slider.setSingleStep(4)
        self._photo_name = ElidedLabel(role="muted")
        self._factor_labels = (ElidedLabel(role="muted"), ElidedLabel(role="muted"))
        self._controls = QStackedWidget()
        super().__init__(
            create_row(
                create_label("New picture", "title"),
                (self._photo_name, 1),
                create_action_button(open_action, "Open a photo…"),
            ),
            (create_row((self.aligner, 4), (self._controls, 6), spacing=theme.SPACING_LARGE), 1),
        )
        self._controls.addWidget(self._create_cell_controls())
        self._controls.addWidget(self._create_photo_controls(align_action, remove_action))
        self.scale_slider.moved.connect(self._on_scale_moved)
        self.scale_slider.sliderReleased.connect(document.commit_placement)
        self.aligner.placement_changed.connect(document.preview_placement)
        self.aligner.editing_finished.connect(document.commit_placement)
        document.source_changed.connect(self._on_source_changed)
        document.state_changed.connect(self._show_state)

    def _create_cell_controls(self) -> QWidget:
        form = QFormLayout()
        for noun, label, box in zip(("Row", "Column"), self._factor_labels, self.label_boxes, strict=True):
            box.setAccessibleName(f"{noun} to leave out")
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.activated.connect(self._on_label_activated)
            form.addRow(label, box)
        hint = create_label(
            "Until you drop a photo, one of the grid’s own stands in, with its row and column left out.",
            "muted",
            wrap=True,
        )
        return wrap_layout(create_column(None, hint, form, None))

    def _create_photo_controls(self, align_action: Action, remove_action: Action) -> QWidget:
        opacity_slider = FloatSlider("Opacity of the photo over the mean", 0, 1)
        opacity_slider.set_float_value(self.aligner.opacity)
        opacity_slider.moved.connect(self.aligner.set_opacity)
        form = QFormLayout()
        form.addRow(create_label("Size", "muted"), self.scale_slider)
        form.addRow(create_label("Opacity", "muted"), opacity_slider)
        hint = create_label("Drag it until it lies over the grid’s mean, eyes on eyes.", "muted", wrap=True)
        buttons = create_row(
            create_action_button(align_action, "Line up"), create_action_button(remove_action, "Remove"), None
        )
        return wrap_layout(create_column(None, hint, form, buttons, None))

    def _on_source_changed(self) -> None:
        if not self._document.has_data:
            return
        state = self._document.state
        self.aligner.show_image(state.solver.mean_image)
        for factor, label, box in zip(
            state.layout.factors, self._factor_labels, self.label_boxes, strict=True
        ):
            label.setText(factor.name)
            label.setFixedWidth(min(90, label.sizeHint().width()))
            box.clear()
            box.addItems(factor.labels)

    def _show_state(self) -> None:
        if not self._document.has_data:
            return
        state = self._document.state
        self._controls.setCurrentIndex(1 if state.photo else 0)
        self._photo_name.setText(state.photo.name if state.photo else "")
        for action in self._photo_actions:
            action.setEnabled(state.photo is not None)
        for box, index in zip(self.label_boxes, state.cell, strict=True):
            box.setCurrentIndex(index)
        if state.photo:
            self.scale_slider.set_float_value(math.log2(state.placement.scale))
            self.aligner.show_photo(state.photo.pixels, state.placement, is_movable=True)
        else:
            self.aligner.show_photo(state.solver.get_cell_image(state.cell), Placement(), is_movable=False)

    def _on_label_activated(self) -> None:
        try:
            self._document.set_input_cell(tuple(box.currentIndex() for box in self.label_boxes))
        except InputError as error:
            self.failed.emit(str(error))
            self._show_state()

    def _on_scale_moved(self, exponent: float) -> None:
        self.aligner.scale_photo(2**exponent)
        if not self.scale_slider.isSliderDown():
            self._document.commit_placement()
