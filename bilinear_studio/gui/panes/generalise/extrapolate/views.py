"""The views of the Extrapolate page: the filled grid, and one cell by every method (figure 9)."""

import math
from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from bilinear_studio.bilinear.extrapolate.extrapolator import EXTRAPOLATION_METHODS
from bilinear_studio.bilinear.extrapolate.paper import PRIOR_WEIGHTS
from bilinear_studio.bilinear.grid import CellIndex
from bilinear_studio.documents.generalise.extrapolate import (
    DEFAULT_METHOD,
    ExtrapolateDocument,
    ExtrapolateResult,
)
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.widgets.grid_view import HEADER_INDEX, GridView, GridViewData
from bilinear_studio.gui.widgets.layout import Card, ElidedLabel, create_label, create_row
from bilinear_studio.gui.widgets.sliders import FloatSlider
from bilinear_studio.gui.widgets.tiles import ObservationNormalizer, ObservationTile, paint_error, paint_fade

TOGGLE_KEYS = (Qt.Key.Key_Space, Qt.Key.Key_Return, Qt.Key.Key_Delete, Qt.Key.Key_Backspace)


class FilledGridView(GridView):
    """The grid with its missing and hidden cells predicted. Cells are selected and hidden here."""

    toggle_requested = Signal(object, object)
    """A row and a column, either of which is None for all."""

    def __init__(self, document: ExtrapolateDocument) -> None:
        super().__init__("Grid", side_range=(40, 120))
        self._document = document
        self._hidden_cells = frozenset[CellIndex]()
        self._normalizer: ObservationNormalizer
        self.paint_cell_overlay = self._paint_overlay
        self.describe_cell = self._get_cell_hint
        document.state_changed.connect(self._on_state_changed)

    def show_result(self, result: ExtrapolateResult, normalizer: ObservationNormalizer) -> None:
        self._normalizer = normalizer
        solver = self._document.state.solver

        def get_observation(row: int, column: int) -> np.ndarray:
            cell = solver.get_cell(row, column)
            index = result.prediction_indices.get(cell)
            return normalizer(
                solver.grid.values[cell] if index is None else result.by_chosen_method.values[index]
            )

        predicted_mask = np.zeros(solver.observed_mask.shape, bool)
        for cell in result.prediction_indices:
            predicted_mask[cell] = True
        predicted_mask = predicted_mask.reshape(len(predicted_mask), -1)
        self.show_cells(
            GridViewData(
                solver.row_labels, solver.column_labels, get_observation, normalizer.aspect, predicted_mask
            )
        )

    @override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if cell := self.find_cell_at(event.position().toPoint()):
            self.toggle_requested.emit(*(None if index == HEADER_INDEX else index for index in cell))

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in TOGGLE_KEYS and self.current_cell != (None, None):
            self.toggle_requested.emit(*self.current_cell)
        else:
            super().keyPressEvent(event)

    def _on_state_changed(self) -> None:
        if self._document.has_data and self._hidden_cells != self._document.state.hidden_cells:
            self._hidden_cells = self._document.state.hidden_cells
            self.viewport().update()

    def _format_cell_error(self, cell: CellIndex) -> str:
        result = self._document.result
        if result is None or cell not in result.prediction_indices:
            return ""
        error = result.by_chosen_method.errors[result.prediction_indices[cell]]
        return "" if np.isnan(error) else self._normalizer.format_error_value(error)

    def _get_cell_hint(self, row: int, column: int) -> str:
        solver = self._document.state.solver
        cell = solver.get_cell(row, column)
        if error := self._format_cell_error(cell):
            return f"error {error}; double-click to show it again"
        return "double-click to hide it" if solver.observed_mask[cell] else "never observed"

    def _paint_overlay(self, painter: QPainter, rect: QRect, row: int, column: int) -> None:
        result = self._document.result
        result_state = self._document.result_state
        if result is None or result_state is None:
            return
        cell = result_state.solver.get_cell(row, column)
        if (cell in self._hidden_cells) != (cell in result_state.hidden_cells):
            paint_fade(painter, rect, 0.85)  # Its result is pending.
        elif cell in result.prediction_indices:
            paint_error(painter, rect, self._format_cell_error(cell))


class MethodComparisonView:
    """One cell as each method predicts it, in two cards.

    Attributes:
        result_card: The default method, the truth and their difference.
        models_card: The other methods, and the slider of the prior's weight.
        cell: The cell on show.
        predictions: Its prediction [K] by each method's name. Empty if the cell is not missing or hidden.
    """

    def __init__(self, document: ExtrapolateDocument, job: Job, reset_weight_action: Action) -> None:
        self._document = document
        self._job = job
        self._reset_weight_action = reset_weight_action
        self._normalizer: ObservationNormalizer
        self.cell: CellIndex | None = None
        self.predictions: dict[str, np.ndarray] = {}
        self.tiles = {
            method.name: ObservationTile(method.title, method.description) for method in EXTRAPOLATION_METHODS
        }
        self.truth_tile = ObservationTile("Truth")
        self.difference_tile = ObservationTile("Difference", "The result less the truth, doubled.")
        self.title = ElidedLabel(role="title")
        self._rank_label = ElidedLabel(role="muted")
        self._weight_label = create_label()
        self._weight_label.setFixedWidth(self._weight_label.fontMetrics().horizontalAdvance("0.000000"))
        self.slider = FloatSlider(
            "Weight of the prior", math.log10(PRIOR_WEIGHTS[0]), math.log10(PRIOR_WEIGHTS[-1])
        )
        self.slider.setToolTip(
            "λ in equation 21: from the asymmetric model on the left to the prior on the right."
        )
        default_item, *other_items = ((tile, 1) for tile in self.tiles.values())
        self.result_card = Card(
            self.title, (create_row(default_item, (self.truth_tile, 1), (self.difference_tile, 1)), 1)
        )
        self.models_card = Card(
            create_row(create_label("The paper’s three models", "title"), None, self._rank_label),
            (create_row(*other_items), 1),
            create_row(
                create_label("Prior’s weight", "muted"),
                (self.slider, 1),
                self._weight_label,
                create_action_button(reset_weight_action, "Auto"),
            ),
        )
        self.slider.moved.connect(self._on_slider_moved)
        self.slider.sliderReleased.connect(document.commit_weight)
        document.source_changed.connect(self._on_source_changed)
        document.state_changed.connect(self._request_predictions)

    def set_normalizer(self, normalizer: ObservationNormalizer) -> None:
        self._normalizer = normalizer

    def show_cell(self, cell: CellIndex) -> None:
        self.cell = cell
        factors = self._document.state.layout.factors
        names = [f"{factor.name} {factor.labels[index]}" for factor, index in zip(factors, cell, strict=True)]
        self.title.setText(" · ".join(names))
        self._request_predictions()

    def _on_source_changed(self) -> None:
        self._job.cancel()
        self.cell = None
        self.predictions = {}

    def _on_slider_moved(self, exponent: float) -> None:
        self._document.preview_weight(10**exponent)
        if not self.slider.isSliderDown():
            self._document.commit_weight()

    def _request_predictions(self) -> None:
        cell = self.cell
        result = self._document.result
        if cell is None or result is None:
            return
        chosen_weight = self._document.state.weight
        weight = result.validated_weight if chosen_weight is None else chosen_weight
        self.slider.default_value = math.log10(result.validated_weight)
        self.slider.set_float_value(math.log10(weight))
        self.slider.update()
        rounded_weight = float(f"{weight:.2g}")
        self._weight_label.setText(f"{rounded_weight:g}")
        self._rank_label.setText(f"rank {result.extrapolator.rank}" if result.prediction_indices else "")
        self._reset_weight_action.setEnabled(chosen_weight is not None)
        methods = EXTRAPOLATION_METHODS.names if cell in result.prediction_indices else ()
        self._job.start(
            lambda _: {method: result.extrapolator.predict(cell, method, weight) for method in methods},
            partial(self._show_predictions, cell, result),
        )

    def _show_predictions(
        self, cell: CellIndex, result: ExtrapolateResult, predictions: dict[str, np.ndarray]
    ) -> None:
        self.predictions = predictions
        normalizer = self._normalizer
        layout = normalizer.layout
        state = self._document.state
        truth = state.solver.grid.values[cell] if state.solver.observed_mask[cell] else None
        normalized_truth = None if truth is None else normalizer(truth)
        for method, tile in self.tiles.items():
            if predictions:
                caption = self._format_caption(method, result.extrapolator.error(cell, predictions[method]))
                observation = normalizer(predictions[method])
                tile.show_observation(
                    layout, observation, caption, is_synthesized=True, reference=normalized_truth
                )
            else:
                note = "Hide this cell to test the models on it" if method == DEFAULT_METHOD else ""
                tile.show_observation(layout, None, note=note)
        caption = ""
        if truth is not None:
            caption = "hidden from every fit" if predictions else "seen by the fit"
        self.truth_tile.show_observation(layout, normalized_truth, caption, note="Never observed")
        if predictions and truth is not None:
            difference = normalizer.normalize_difference(predictions[state.method] - truth)
            title = EXTRAPOLATION_METHODS.get_method(state.method).title
            self.difference_tile.show_observation(layout, difference, f"{title.lower()}, × 2")
        else:
            self.difference_tile.show_observation(layout, None)

    def _format_caption(self, method: str, error: float | None) -> str:
        parts = []
        if method == "asymmetric" and self._normalizer.shape:
            # A free fit is zero in every direction that the visible cells do not determine.
            brightness = self.predictions[method].clip(0, 255).mean()
            if brightness < 0.25 * self.predictions[DEFAULT_METHOD].clip(0, 255).mean():
                parts.append("too few cells to fit")
        if error is not None:
            parts.append(f"error {self._normalizer.format_error_value(error)}")
        return " · ".join(parts)
