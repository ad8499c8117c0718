"""A dialog that compares the tracking methods on one frame, with each step of the gradient ascent."""

from functools import partial
from itertools import cycle
from pathlib import Path
from typing import override

import numpy as np
from PySide6.QtCore import QRectF, QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPixmap
from PySide6.QtWidgets import QCheckBox, QPushButton, QSpinBox, QWidget

from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.lips.drawing import create_pen
from bilinear_studio.gui.panes.lips.job_dialog import JobDialog
from bilinear_studio.gui.panes.lips.video_view import SHADOW_COLOUR
from bilinear_studio.gui.widgets.image import ImageView, to_qpolygon
from bilinear_studio.gui.widgets.layout import Card, create_column, create_label, create_row, create_tab_bar
from bilinear_studio.gui.widgets.sliders import FloatSlider
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.seeking import Seeker
from bilinear_studio.lips.contours import compute_contour_error, normalize_contours
from bilinear_studio.lips.gradient_ascent import ASCENT_STEP_COUNT
from bilinear_studio.lips.methods import LIP_METHODS
from bilinear_studio.lips.model import LipModel
from bilinear_studio.workflows.lips.excerpts import MethodComparison, compare_methods_on_frame

COMPARED_METHOD_NAMES = tuple(
    method.name
    for method in LIP_METHODS
    if method is LIP_METHODS.default or method.implementation.create_regularizer
)
"""The default method, and the gradient ascent methods, whose iterates can be shown."""
METHOD_COLOURS = dict(
    zip(COMPARED_METHOD_NAMES, cycle((theme.DARK.style, theme.DARK.content, theme.DARK.fourth)), strict=False)
)
LEAD_IN_SECONDS = {"From a crude start": 0.0, "After following for a second": 1.0}
STEP_INTERVAL_MS = 140


class MethodComparisonDialog(JobDialog):
    def __init__(
        self,
        parent: QWidget,
        video: Path,
        time: float,
        model: LipModel,
        reference_contour: np.ndarray | None = None,
    ) -> None:
        """Start comparing at `time`. `reference_contour` [40, 2] selects the mouth, if there are several."""
        super().__init__(parent, "Compare tracking methods")
        self._model = model
        self._reference_contour = reference_contour
        self._seeker: Seeker | None = None
        self.comparison: MethodComparison | None = None

        self.view = ImageView("The mouth, with each method’s contour")
        self.view.overlay = self._draw_contours
        self.frame_box = QSpinBox()
        self.frame_box.setKeyboardTracking(False)
        self.frame_box.setAccessibleName("Frame")
        self.lead_in_tabs = create_tab_bar("Where the relaxation starts", *LEAD_IN_SECONDS)
        self.step_slider = FloatSlider("Step of the relaxation", 0, ASCENT_STEP_COUNT, accent=1)
        self.step_slider.tick_values = range(ASCENT_STEP_COUNT + 1)
        self.step_slider.setSingleStep(round(self.step_slider.maximum() / ASCENT_STEP_COUNT))
        self.step_slider.set_float_value(ASCENT_STEP_COUNT)
        self.caption = create_label(role="muted")
        self._legend_boxes = {name: _create_legend_box(name) for name in COMPARED_METHOD_NAMES}
        self._distance_labels = {name: create_label(role="muted") for name in COMPARED_METHOD_NAMES}
        play_button = QPushButton("Play the steps", default=True)
        close_button = QPushButton("Close", autoDefault=False)
        self._timer = QTimer(self, interval=STEP_INTERVAL_MS)

        legend = [
            (create_column(self._legend_boxes[name], self._distance_labels[name], spacing=2), 1)
            for name in COMPARED_METHOD_NAMES
        ]
        self.set_content(
            create_row(self.lead_in_tabs, None, create_label("Frame", "muted"), self.frame_box),
            (Card((self.view, 1), create_row(*legend)), 1),
            create_row(play_button, (self.step_slider, 1)),
            create_row(self.caption, None, self.activity, close_button),
        )
        self.resize(820, 660)
        self.step_slider.setFocus()

        self.frame_box.valueChanged.connect(self._start_comparison)
        self.lead_in_tabs.currentChanged.connect(self._start_comparison)
        self.step_slider.valueChanged.connect(self._show_step)
        for box in self._legend_boxes.values():
            box.toggled.connect(self._show_step)
        play_button.clicked.connect(self._play_steps)
        self._timer.timeout.connect(self._on_timer)
        close_button.clicked.connect(self.reject)
        self.job.start(lambda progress: Seeker(Video(video), progress), partial(self._on_video_opened, time))

    @property
    def contours(self) -> dict[str, np.ndarray]:
        """Each method's contour [40, 2] at the selected step, by name."""
        if not (self.comparison and self.comparison.relaxations):
            return {}
        iterates = {name: each.contours[self._step] for name, each in self.comparison.relaxations.items()}
        return {LIP_METHODS.default.name: self.comparison.default_contour} | iterates

    @override
    def done(self, result: int) -> None:
        seeker = self._seeker
        self._seeker = None
        super().done(result)
        if seeker:
            seeker.video.close()

    @property
    def _step(self) -> int:
        return round(self.step_slider.get_float_value())

    def _on_video_opened(self, time: float, seeker: Seeker) -> None:
        self._seeker = seeker
        with QSignalBlocker(self.frame_box):
            self.frame_box.setMaximum(len(seeker.times) - 1)
            self.frame_box.setValue(int(np.abs(seeker.times - time).argmin()))
        self._start_comparison()

    def _start_comparison(self) -> None:
        if self._seeker:
            frame = self.frame_box.value()
            lead_in = list(LEAD_IN_SECONDS.values())[self.lead_in_tabs.currentIndex()]
            task = partial(
                compare_methods_on_frame, self._seeker, frame, self._model, lead_in, self._reference_contour
            )
            self.job.start(task, self._on_comparison_ready, "Comparing")

    def _on_comparison_ready(self, comparison: MethodComparison) -> None:
        self.comparison = comparison
        self.view.pixel_aspect = comparison.pixel_aspect
        self.view.region = None
        if comparison.relaxations:
            contour = self._reference_contour = comparison.default_contour
            _, pose = normalize_contours(contour, comparison.pixel_aspect)
            size = abs(complex(pose.span)) * np.array([1.9 / comparison.pixel_aspect, 1.3])
            self.view.region = QRectF(*(contour.mean(axis=0) - size / 2), *size)
        self.view.show_image(comparison.image)
        self._show_step()

    def _show_step(self) -> None:
        contours = self.contours
        default_name = LIP_METHODS.default.name
        for name, label in self._distance_labels.items():
            if not contours:
                label.setText("")
            elif name == default_name:
                label.setText("The default, as it ends")
            else:
                distance = compute_contour_error(contours[name], contours[default_name])
                label.setText(f"{100 * distance:.1f} % of the width from the default")
        if self.comparison:
            self.caption.setText(_describe_step(self.comparison, self._step))
        self.view.update()

    def _draw_contours(self, painter: QPainter) -> None:
        transform = painter.transform()
        painter.resetTransform()
        for name, contour in self.contours.items():
            if self._legend_boxes[name].isChecked():
                for pen in (create_pen(SHADOW_COLOUR, 4), create_pen(METHOD_COLOURS[name], 2.5)):
                    painter.setPen(pen)
                    painter.drawPolygon(transform.map(to_qpolygon(contour)))

    def _set_step(self, step: int) -> None:
        self.step_slider.set_float_value(step)
        self._show_step()

    def _play_steps(self) -> None:
        self._set_step(0)
        self._timer.start()

    def _on_timer(self) -> None:
        if self._step == ASCENT_STEP_COUNT or self.step_slider.isSliderDown():
            self._timer.stop()
        else:
            self._set_step(self._step + 1)


def _describe_step(comparison: MethodComparison, step: int) -> str:
    if not comparison.relaxations:
        return "No mouth is seen in this frame."
    if step == 0:
        return "The start"
    blur = comparison.relaxations["paper"].blurs[step]
    return f"Step {step} of {ASCENT_STEP_COUNT}, with a blur of {100 * blur:.1f} % of the mouth’s width"


def _create_legend_box(method_name: str) -> QCheckBox:
    swatch = QPixmap(32, 32)
    swatch.fill(Qt.GlobalColor.transparent)
    with QPainter(swatch) as painter:
        painter.fillRect(0, 12, 32, 8, QColor(METHOD_COLOURS[method_name]))
    box = QCheckBox(LIP_METHODS.get_method(method_name).title)
    box.setIcon(swatch)
    box.setChecked(True)
    return box
