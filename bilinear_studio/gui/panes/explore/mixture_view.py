"""The main view: the live mixture, its nearest observation, their difference, or one basis image."""

from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QStackedWidget, QWidget

from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.documents.explore.positions import find_dominant_cell, find_exact_labels, format_labels
from bilinear_studio.documents.explore.renderer import BasisExplanation, explain_basis_vector
from bilinear_studio.gui.panes.explore.basis_view import (
    MAX_WEIGHT_TITLE,
    MIN_WEIGHT_TITLE,
    BasisDetailView,
    BasisView,
)
from bilinear_studio.gui.panes.explore.display import normalize_basis_vector, normalize_observation
from bilinear_studio.gui.widgets.grid_view import paint_synthesized_mark
from bilinear_studio.gui.widgets.image import ImageView
from bilinear_studio.gui.widgets.layout import Card, ElidedLabel, create_row, create_tab_bar
from bilinear_studio.gui.widgets.outline import OutlineView, is_outline

if TYPE_CHECKING:
    from bilinear_studio.gui.panes.explore.plots import CurvePlot

DIFFERENCE_GAIN = 3
MID_GREY = 128


class MixtureMode(IntEnum):
    """The index of each tab."""

    MODEL = 0
    PHOTO = 1
    DIFFERENCE = 2
    BASIS = 3

    @property
    def title(self) -> str:
        return self.name.capitalize()


class MixtureView(Card):
    def __init__(self, document: ExploreDocument, basis_view: BasisView) -> None:
        self.image_view = ImageView("Mixture")
        self.outline_view = OutlineView("Mixture")
        self.curve_plot: CurvePlot | None = None
        self.basis_detail = BasisDetailView()
        self.mode_tabs = create_tab_bar("What to show", *(mode.title for mode in MixtureMode))
        self.caption = ElidedLabel()
        self.caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pages = QStackedWidget()
        for page in (self.image_view, self.outline_view, self.basis_detail):
            self._pages.addWidget(page)
        super().__init__(self.caption, (self._pages, 1), create_row(None, self.mode_tabs, None))
        self._document = document
        self._basis_view = basis_view
        self._observation_page: QWidget = self.image_view
        self._basis_cell = (0, 1)
        self._is_imputed = False
        self.image_view.overlay = self._paint_imputed_mark
        self.mode_tabs.currentChanged.connect(self._on_mode_changed)
        basis_view.cell_selected.connect(self._show_basis_cell)
        document.source_changed.connect(self._on_source_changed)
        document.state_changed.connect(self._update_mixture)

    def set_mode(self, mode: MixtureMode) -> None:
        if self.mode_tabs.isTabEnabled(mode):
            self.mode_tabs.setCurrentIndex(mode)

    def create_figure(self) -> tuple[str, dict[str, np.ndarray]]:
        """Return a title and the observations [K] by caption, for a figure of what is on show."""
        if self.mode_tabs.currentIndex() == MixtureMode.BASIS:
            return self._create_basis_figure()
        document = self._document
        labels = find_exact_labels(document.state.position)
        mixture = document.model.render(document.point)
        observation = document.get_observation(find_dominant_cell(document.state.position))
        panels = {"Model": mixture}
        if None not in labels and observation is not None:
            panels[self.mode_tabs.tabText(MixtureMode.PHOTO)] = observation
            if document.layout.picture_shape:
                panels[f"Difference × {DIFFERENCE_GAIN}"] = _amplify_difference(mixture - observation)
        return format_labels(document.layout, labels), panels

    def _create_basis_figure(self) -> tuple[str, dict[str, np.ndarray]]:
        document = self._document
        explanation = self._explain_basis_cell()
        vector = explanation.scaled_vector
        if document.layout.picture_shape:
            panels = {"Basis image": normalize_basis_vector(document.renderer, vector, document.model)}
        else:
            panels = {"Basis curve": vector}
        panels[MIN_WEIGHT_TITLE] = explanation.at_min_weight
        panels[MAX_WEIGHT_TITLE] = explanation.at_max_weight
        return explanation.title, panels

    def _explain_basis_cell(self) -> BasisExplanation:
        return explain_basis_vector(self._document.renderer, self._document.point, *self._basis_cell)

    def _show_basis_cell(self, row: int, column: int) -> None:
        """Show one cell of the basis table, until the state next changes."""
        cells = self._basis_view.cells
        self._basis_cell = (min(row, len(cells.rows) - 1), min(column, len(cells.columns) - 1))
        self._basis_view.set_current_cell(*self._basis_cell)
        self.basis_detail.show_explanation(self._document.renderer, self._explain_basis_cell())
        self.mode_tabs.setCurrentIndex(MixtureMode.BASIS)

    def _on_mode_changed(self, mode: int) -> None:
        is_basis = mode == MixtureMode.BASIS
        self._pages.setCurrentWidget(self.basis_detail if is_basis else self._observation_page)
        self.caption.setVisible(not is_basis)
        if is_basis:
            self._show_basis_cell(*self._basis_cell)
        else:
            self._basis_view.set_current_cell(None, None)
            self._update_mixture()

    def _on_source_changed(self) -> None:
        layout = self._document.layout
        if layout.picture_shape:
            self._observation_page = self.image_view
        elif is_outline(layout.features):
            self._observation_page = self.outline_view
        else:
            if not self.curve_plot:
                from bilinear_studio.gui.panes.explore.plots import CurvePlot

                self.curve_plot = CurvePlot()
                self._pages.addWidget(self.curve_plot)
            self.curve_plot.set_feature_names(layout.features)
            self._observation_page = self.curve_plot
        self._pages.setCurrentWidget(self._observation_page)
        self.mode_tabs.setTabText(MixtureMode.PHOTO, "Photo" if layout.picture_shape else "Data")
        self.mode_tabs.setCurrentIndex(MixtureMode.MODEL)
        for mode in (MixtureMode.PHOTO, MixtureMode.DIFFERENCE):
            self.mode_tabs.setTabEnabled(mode, self._document.dataset.fitter is not None)

    def _update_mixture(self) -> None:
        """Redraw the view. This runs for every mouse move of a drag."""
        selected_mode = self.mode_tabs.currentIndex()
        if selected_mode == MixtureMode.BASIS:
            self.mode_tabs.setCurrentIndex(MixtureMode.MODEL)  # Calls this method again.
            return
        document = self._document
        labels = find_exact_labels(document.state.position)
        cell = find_dominant_cell(document.state.position)
        observation = document.get_observation(cell)
        mixture = document.renderer.mixer.render(document.point)
        mode = selected_mode
        if observation is None or mode == MixtureMode.MODEL:
            mode = MixtureMode.MODEL
            values = mixture
        elif mode == MixtureMode.PHOTO:
            values = observation
        else:
            values = mixture - observation

        self._is_imputed = None not in labels and not document.model.counts[cell]
        caption = format_labels(document.layout, labels if mode == MixtureMode.MODEL else cell)
        if self._is_imputed:
            caption = f"filled in by the model · {caption}"
        elif mode != selected_mode:
            caption = f"nothing to compare with · {caption}"
        elif mode == MixtureMode.DIFFERENCE:
            caption = f"RMS {np.sqrt(values @ values / len(values)):.3g} from {caption}"
        self.caption.setText(caption)

        if shape := document.layout.picture_shape:
            pixels = _amplify_difference(values) if mode == MixtureMode.DIFFERENCE else values
            self.image_view.show_image(pixels.reshape(shape))
        elif self._observation_page is not self.outline_view:
            reference = observation if mode == MixtureMode.MODEL else None
            self._show_curves(values, reference, is_difference=mode == MixtureMode.DIFFERENCE)
        elif mode == MixtureMode.PHOTO:
            self._show_outlines(values, None)
        else:  # Two outlines show their difference best when they are superimposed.
            self._show_outlines(mixture, observation)

    def _show_outlines(self, values: np.ndarray, reference: np.ndarray | None) -> None:
        renderer = self._document.renderer
        if reference is not None:
            reference = normalize_observation(renderer, reference, renderer.model)
        self.outline_view.show_outline(normalize_observation(renderer, values, renderer.model), reference)

    def _show_curves(self, values: np.ndarray, reference: np.ndarray | None, is_difference: bool) -> None:
        assert self.curve_plot
        low, high = self._document.renderer.value_range
        centre = 0 if is_difference else (low + high) / 2
        half_range = max((high - low) / 2, float(np.abs(values - centre).max()))
        self.curve_plot.setYRange(centre - half_range, centre + half_range)
        self.curve_plot.curve.setData(values)
        self.curve_plot.reference_curve.setData([] if reference is None else reference)

    def _paint_imputed_mark(self, painter: QPainter) -> None:
        if self._is_imputed:
            rect: QRectF = painter.transform().mapRect(self.image_view.get_visible_region())
            painter.resetTransform()
            paint_synthesized_mark(painter, rect)


def _amplify_difference(difference: np.ndarray) -> np.ndarray:
    """Return `difference` [K] in grey levels, with zero at mid grey."""
    pixels: np.ndarray = MID_GREY + DIFFERENCE_GAIN * difference
    return pixels
