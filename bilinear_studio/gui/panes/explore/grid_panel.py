"""The grid of observations. With more than two factors, it shows the slice that the others are nearest."""

import numpy as np
from PySide6.QtWidgets import QWidget

from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.documents.explore.positions import find_dominant_cell, find_exact_labels
from bilinear_studio.documents.grid_origin import get_origin_name
from bilinear_studio.gui.panes.explore.display import StateThrottle, normalize_observation, render_thumbnail
from bilinear_studio.gui.widgets.grid_view import GridView, GridViewData
from bilinear_studio.gui.widgets.layout import Card, ElidedLabel, create_row
from bilinear_studio.gui.widgets.tiles import get_thumbnail_aspect


class GridPanel(Card):
    def __init__(self, document: ExploreDocument, throttle: StateThrottle, footer: QWidget) -> None:
        self.title_label = ElidedLabel(role="title")
        self.origin_label = ElidedLabel(role="muted")
        self.view = GridView("Grid", side_range=(38, 120))
        super().__init__(create_row(self.title_label, None, self.origin_label), (self.view, 1), footer)
        self._document = document
        self._slice_labels: tuple[int, ...] | None = None
        """The label index of each factor after the second, or None if the cells must be rebuilt."""
        self.view.cell_selected.connect(self._on_cell_selected)
        self.view.row_selected.connect(lambda label: document.select_labels({0: label}))
        self.view.column_selected.connect(lambda label: document.select_labels({1: label}))
        document.source_changed.connect(self._on_source_changed)
        document.result_changed.connect(self._on_result_changed)
        throttle.state_changed.connect(self._update_selection)

    def _on_cell_selected(self, row: int, column: int) -> None:
        self._document.select_labels(dict(enumerate((row, column, *(self._slice_labels or ())))))
        self._update_selection()

    def _on_source_changed(self) -> None:
        self.title_label.setText(" × ".join(factor.name for factor in self._document.layout.factors))
        self.origin_label.setText(get_origin_name(self._document.dataset.origin))
        self._slice_labels = None

    def _on_result_changed(self) -> None:
        is_fully_observed = self._document.dataset.fitter and self._document.model.counts.all()
        if not is_fully_observed:  # Some cells are drawn by the model.
            self._slice_labels = None

    def _update_selection(self) -> None:
        position = self._document.state.position
        cell = find_dominant_cell(position)
        if cell[2:] != self._slice_labels:
            self._slice_labels = cell[2:]
            self._show_slice(cell[2:])
        if (labels := find_exact_labels(position)[:2]) != self.view.current_cell:
            self.view.set_current_cell(*labels)
            if None not in labels:
                self.view.scroll_to_cell(*cell[:2])

    def _show_slice(self, slice_labels: tuple[int, ...]) -> None:
        document = self._document

        def render_cell(row: int, column: int) -> np.ndarray:
            cell = (row, column, *slice_labels)
            observation = document.get_observation(cell)
            if observation is None:
                return render_thumbnail(document.renderer, document.model.cell(cell))
            return normalize_observation(document.renderer, observation, document.model)

        row_labels, column_labels = (factor.labels for factor in document.layout.factors[:2])
        missing_mask = np.moveaxis(document.model.counts, (0, 1), (-2, -1))[slice_labels] == 0
        aspect = get_thumbnail_aspect(document.layout)
        self.view.show_cells(GridViewData(row_labels, column_labels, render_cell, aspect, missing_mask))
