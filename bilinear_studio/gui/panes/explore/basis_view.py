"""The basis images, each over a bar for its current weight (figures 2 to 4), and one of them enlarged."""

import operator

import numpy as np
from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QWidget

from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.documents.explore.renderer import (
    BasisExplanation,
    ModelRenderer,
    compute_basis_vector,
    get_basis_table_factors,
    list_coefficient_names,
)
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.explore.display import (
    StateThrottle,
    normalize_basis_vector,
    normalize_observation,
)
from bilinear_studio.gui.widgets.grid_view import GridView, GridViewData
from bilinear_studio.gui.widgets.layout import create_column, create_label, create_row
from bilinear_studio.gui.widgets.tiles import ObservationTile, get_thumbnail_aspect

WEIGHT_BAR_HEIGHT = 4
MIN_WEIGHT_TITLE = "Lowest weight"
MAX_WEIGHT_TITLE = "Highest weight"


class BasisView(GridView):
    def __init__(self, document: ExploreDocument, throttle: StateThrottle) -> None:
        super().__init__("Basis images", side_range=(58, 96))
        self._document = document
        self._weights = np.zeros((0, 0))
        self._typical_weight = 1.0
        self._further_weights: tuple[np.ndarray, ...] = ()
        """The position of the factors after the second, with which the thumbnails were rendered."""
        self.footer_height = 2 * WEIGHT_BAR_HEIGHT
        self.paint_cell_overlay = self._paint_weight_bar
        self.describe_cell = lambda row, column: f"weight {self._weights[row, column]:+.4f}; click to explain"
        document.result_changed.connect(self._show_model)
        throttle.state_changed.connect(self._update_weights)

    def _show_model(self) -> None:
        model = self._document.model
        row_factor, column_factor = get_basis_table_factors(model)
        self._typical_weight = float(np.prod([np.abs(rows).max(axis=1).mean() for rows in model.vectors[:2]]))
        factor_name = model.layout.factors[column_factor].name
        column_names = list_coefficient_names(model, column_factor)
        self.show_cells(
            GridViewData(
                list_coefficient_names(model, row_factor),
                tuple(name.removeprefix(f"{factor_name} ") for name in column_names),
                self._render_cell,
                get_thumbnail_aspect(model.layout),
                accent_factors=(row_factor, column_factor),
                corner_label=factor_name,
            )
        )

    def _update_weights(self) -> None:
        point = self._document.point
        self._weights = np.outer(*(point[factor] for factor in self.cells.accent_factors))
        further_weights = self._document.state.position[2:]
        is_unchanged = len(further_weights) == len(self._further_weights) and all(
            map(operator.is_, further_weights, self._further_weights, strict=True)
        )
        if not is_unchanged:
            self._further_weights = further_weights
            self.refresh_cells()
        self.refresh_footers()

    def _render_cell(self, row: int, column: int) -> np.ndarray:
        renderer = self._document.renderer
        vector = compute_basis_vector(renderer.thumbnail_model, self._document.point, row, column)
        return normalize_basis_vector(renderer, vector, renderer.thumbnail_model)

    def _paint_weight_bar(self, painter: QPainter, rect: QRect, row: int, column: int) -> None:
        colours = theme.get_colours()
        track = QRectF(rect.x(), rect.bottom() + 3, rect.width(), WEIGHT_BAR_HEIGHT)
        fraction = max(-1, min(1, 1.5 * float(self._weights[row, column]) / self._typical_weight))
        bar = QRectF(track.center().x(), track.y(), fraction * rect.width() / 2, WEIGHT_BAR_HEIGHT)
        painter.fillRect(track, QColor(colours.control))
        painter.fillRect(bar.normalized(), QColor(colours.text))


class BasisDetailView(QWidget):
    """One basis image, enlarged, beside its effect on the mean observation."""

    def __init__(self) -> None:
        super().__init__()
        tooltip = "The mean, with this one weight at its {} in the grid."
        self._vector_tile = ObservationTile("Basis image")
        self._min_tile = ObservationTile(MIN_WEIGHT_TITLE, tooltip.format("lowest"))
        self._max_tile = ObservationTile(MAX_WEIGHT_TITLE, tooltip.format("highest"))
        self._text_label = create_label(role="muted", wrap=True)
        for tile in (self._vector_tile, self._min_tile, self._max_tile):
            tile.caption.hide()
            tile.view.setMinimumSize(40, 40)
        for label in (self._text_label, self._min_tile.title, self._max_tile.title):
            label.setFont(theme.get_small_font())
        tiles = create_row((self._vector_tile, 7), (create_column(self._min_tile, self._max_tile), 3))
        self.setLayout(create_column((tiles, 1), self._text_label))

    def show_explanation(self, renderer: ModelRenderer, explanation: BasisExplanation) -> None:
        model = renderer.model
        self._vector_tile.title.setText(explanation.title)
        self._vector_tile.show_observation(
            model.layout, normalize_basis_vector(renderer, explanation.scaled_vector, model)
        )
        for tile, observation in (
            (self._min_tile, explanation.at_min_weight),
            (self._max_tile, explanation.at_max_weight),
        ):
            tile.show_observation(model.layout, normalize_observation(renderer, observation, model))
        self._text_label.setText(explanation.text)
