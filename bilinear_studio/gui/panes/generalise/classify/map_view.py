"""The animated map of the test observations, and the player of its iterations."""

import math
from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QAbstractAnimation, QLineF, QPointF, QRectF, Qt, QVariantAnimation, Signal
from PySide6.QtGui import QColor, QHideEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QWidget

from bilinear_studio.documents.generalise.class_map import MapLayout
from bilinear_studio.documents.generalise.classify import ClassifyDocument
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.panes.generalise.classify.charts import (
    ChartView,
    draw_elided_text,
    fill_rounded_rect,
    get_class_colour,
)
from bilinear_studio.gui.widgets.image import to_qpolygon
from bilinear_studio.gui.widgets.layout import create_label, create_row
from bilinear_studio.gui.widgets.sliders import FloatSlider
from bilinear_studio.workflows.classification import ClassificationEvaluation

PICK_RADIUS = 16
CROSS_RADIUS = 3.5
MAX_LABELLED_CLASSES = 60
FIRST_STEP_MS = 1200
STEP_MS = 500
MAX_LATER_STEPS_MS = 6000


class ClassMapView(ChartView):
    """A point has its true class's colour, or else its predicted class's. A misclassified one is a cross.

    Attributes:
        time: The position of the animation, as in `IterationPlayer`.
        selected_index: The circled row of the evaluation's `sample`.
        layout_index: The index in the result's `map_layouts`.
    """

    observation_clicked = Signal(int)

    def __init__(self, document: ClassifyDocument) -> None:
        super().__init__("Map of the observations")
        self._document = document
        self.time = 0.0
        self.selected_index = 0
        self.layout_index = 0

    def set_layout_index(self, index: int) -> None:
        self.layout_index = index
        self.update()

    def compute_positions(self) -> np.ndarray:
        """Return the position of each sampled observation at `time`, [n, 2] in pixels."""
        return self._interpolate_steps(self._get_map_layout().points)

    def find_observation_at(self, position: QPointF) -> int | None:
        if not self._document.result:
            return None
        distances = np.linalg.norm(self.compute_positions() - (position.x(), position.y()), axis=1)
        return int(distances.argmin()) if distances.min() <= PICK_RADIUS else None

    @override
    def draw_chart(self, painter: QPainter) -> None:
        if not (evaluation := self._document.evaluation):
            return
        centres = self._interpolate_steps(self._get_map_layout().centres)
        positions = self.compute_positions()
        self._draw_discs(painter, centres)
        self._draw_points(painter, positions, evaluation)
        if len(centres) <= MAX_LABELLED_CLASSES:
            self._draw_class_labels(painter, centres, evaluation.classification.classes)
        painter.setPen(QPen(QColor(theme.get_colours().text), 1.6))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawEllipse(QPointF(*positions[self.selected_index]), 8, 8)

    @override
    def get_tooltip(self, position: QPointF) -> str:
        index = self.find_observation_at(position)
        evaluation = self._document.evaluation
        return evaluation.describe_observation(index) if evaluation and index is not None else ""

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (index := self.find_observation_at(event.position())) is not None:
            self.observation_clicked.emit(index)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def _get_map_layout(self) -> MapLayout:
        assert self._document.result
        return self._document.result.map_layouts[self.layout_index]

    def _interpolate_steps(self, coordinates: np.ndarray) -> np.ndarray:
        """Convert `coordinates` [steps, n, 2] from 0 to 1 into pixels [n, 2] at `time`."""
        before = min(int(self.time), len(coordinates) - 1)
        after = min(before + 1, len(coordinates) - 1)
        fraction = self.time % 1
        eased = fraction * fraction * (3 - 2 * fraction)
        blended = (1 - eased) * coordinates[before] + eased * coordinates[after]
        positions: np.ndarray = blended * (self.width(), self.height())
        return positions

    def _draw_discs(self, painter: QPainter, centres: np.ndarray) -> None:
        radius = self._get_map_layout().disc_radius
        painter.setOpacity(min(1.0, self.time))
        for class_index, centre in enumerate(centres):
            colour = get_class_colour(class_index).name()
            painter.setPen(QPen(theme.with_opacity(colour, 0.3), 1))
            painter.setBrush(theme.with_opacity(colour, 0.07))
            painter.drawEllipse(QPointF(*centre), radius * self.width(), radius * self.height())
        painter.setOpacity(1)

    def _draw_points(
        self, painter: QPainter, positions: np.ndarray, evaluation: ClassificationEvaluation
    ) -> None:
        step = round(self.time)
        true_classes = evaluation.true_classes
        predicted_classes = evaluation.get_probabilities(step).argmax(axis=1)
        is_misclassified = (true_classes >= 0) & (true_classes != predicted_classes) & (step > 0)
        colour_indices = np.where(true_classes >= 0, true_classes, predicted_classes if step else -1)
        point_size = _select_point_size(len(positions))
        round_cap = Qt.PenCapStyle.RoundCap
        for index in np.unique(colour_indices).tolist():
            colour = get_class_colour(index) if index >= 0 else QColor(theme.get_colours().muted)
            has_colour = colour_indices == index
            painter.setPen(QPen(theme.with_opacity(colour.name(), 0.85), point_size, c=round_cap))
            painter.drawPoints(to_qpolygon(positions[has_colour & ~is_misclassified]))
            painter.setPen(QPen(colour, 1.7, c=round_cap))
            cross_lines = [
                QLineF(x - CROSS_RADIUS, y - rise, x + CROSS_RADIUS, y + rise)
                for x, y in positions[has_colour & is_misclassified].tolist()
                for rise in (-CROSS_RADIUS, CROSS_RADIUS)
            ]
            painter.drawLines(cross_lines)

    def _draw_class_labels(self, painter: QPainter, centres: np.ndarray, classes: tuple[str, ...]) -> None:
        colours = theme.get_colours()
        for class_index, (label, centre) in enumerate(zip(classes, centres, strict=True)):
            rect = QRectF(0, 0, self.measure_labels([label], 110) + 8, self.fontMetrics().height() + 1)
            rect.moveCenter(QPointF(*centre))
            tint = theme.with_opacity(get_class_colour(class_index).name(), 0.25)
            fill_rounded_rect(painter, rect, theme.with_opacity(colours.card, 0.85), radius=5)
            fill_rounded_rect(painter, rect, tint, radius=5)
            draw_elided_text(painter, rect, label, colours.text)


class IterationPlayer(QWidget):
    """Plays and scrubs the steps. `time` is 0 for the observations as measured, and n for step n."""

    time_changed = Signal(float)

    def __init__(self, action_owner: QWidget) -> None:
        super().__init__()
        self.time = 0.0
        self._titles: tuple[str, ...] = ("",)
        self.slider = FloatSlider("Iteration", 0, 1, accent=1)
        self.slider.moved.connect(self.seek_to)
        self.slider.sliderReleased.connect(partial(self._step_by, 0))
        self._title_label = create_label(role="muted")
        self._title_label.setFixedWidth(self.fontMetrics().horizontalAdvance("Nearest neighbour  "))
        self._animation = QVariantAnimation(self)
        self._animation.valueChanged.connect(self._on_animation_value_changed)
        self._animation.stateChanged.connect(self._update_play_icon)
        create_action = partial(Action, action_owner, menu="View")
        self._play_action = create_action(
            "Play the iterations", self._toggle_playback, shortcut="Space; Ctrl+P", icon="play-fill"
        )
        previous_action = create_action(
            "Previous iteration", partial(self._step_by, -1), shortcut="Ctrl+[", icon="caret-left"
        )
        next_action = create_action(
            "Next iteration", partial(self._step_by, 1), shortcut="Ctrl+]", icon="caret-right"
        )
        play_button = create_action_button(self._play_action)
        play_button.setAutoRaise(False)
        play_button.setMinimumWidth(44)
        buttons = create_row(
            create_action_button(previous_action), play_button, create_action_button(next_action), spacing=0
        )
        self.setLayout(create_row(buttons, (self.slider, 1), self._title_label))

    @property
    def last_step(self) -> int:
        return len(self._titles) - 1

    @property
    def is_playing(self) -> bool:
        return self._animation.state() == QAbstractAnimation.State.Running

    def show_steps(self, first_title: str, step_count: int) -> None:
        """Offer `step_count` steps, of which the first is the initialization, and seek to the last."""
        iteration_count = step_count - 1
        iteration_titles = (f"Step {number} of {iteration_count}" for number in range(1, step_count))
        self._titles = ("As measured", first_title, *iteration_titles)
        self.slider.high = step_count
        self.slider.tick_values = range(step_count + 1)
        self.slider.setSingleStep(math.ceil(self.slider.maximum() / step_count))
        self.seek_to(step_count)

    def seek_to(self, time: float) -> None:
        self._animation.stop()
        self._set_time(time)

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        if self.is_playing:
            self.seek_to(self.last_step)

    def _step_by(self, offset: int) -> None:
        self.seek_to(round(self.time) + offset)

    def _toggle_playback(self) -> None:
        if self.is_playing or not self.last_step:
            self._step_by(0)
            return
        start = 0.0 if self.time >= self.last_step else float(self.time)
        first_step_ms = FIRST_STEP_MS * max(0.0, 1 - start)
        total_ms = first_step_ms + min(MAX_LATER_STEPS_MS, STEP_MS * (self.last_step - max(start, 1)))
        first_step_keys = [(first_step_ms / total_ms, 1.0)] if 0 < first_step_ms < total_ms else []
        self._animation.setKeyValues([(0.0, start), *first_step_keys, (1.0, float(self.last_step))])
        self._animation.setDuration(math.ceil(total_ms))
        self._animation.start()

    def _on_animation_value_changed(self, time: float) -> None:
        if self.is_playing:
            self._set_time(time)

    def _update_play_icon(self) -> None:
        theme.set_icon(self._play_action, "pause-fill" if self.is_playing else "play-fill")

    def _set_time(self, time: float) -> None:
        self.time = min(max(time, 0), self.last_step)
        self.slider.set_float_value(self.time)
        self.slider.update()
        self._title_label.setText(self._titles[round(self.time)])
        self.time_changed.emit(self.time)


def _select_point_size(point_count: int) -> int:
    if point_count < 150:
        return 8
    return 6 if point_count < 700 else 4
