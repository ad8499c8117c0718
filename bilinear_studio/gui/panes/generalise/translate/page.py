"""The Translate page: one image, and the new row and column that it gives the grid."""

from pathlib import Path
from typing import override

import numpy as np
from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter

from bilinear_studio.bilinear.translate.detail import find_light_factor
from bilinear_studio.bilinear.translate.placement import Placement, guess_placement
from bilinear_studio.documents.generalise.translate import TranslateDocument, load_photo
from bilinear_studio.gui.framework.actions import create_action_button
from bilinear_studio.gui.framework.messages import OpenGridMessage, OpenMixtureMessage
from bilinear_studio.gui.framework.registry import is_grid_source
from bilinear_studio.gui.panes.generalise.grid_page import GridTaskPage
from bilinear_studio.gui.panes.generalise.translate.input_card import InputCard
from bilinear_studio.gui.widgets.grid_view import GridView, GridViewData
from bilinear_studio.gui.widgets.layout import Card, ElidedLabel, create_row
from bilinear_studio.gui.widgets.prompts import IMAGE_EXPORT_FORMATS, prompt_open_file
from bilinear_studio.gui.widgets.tiles import ObservationNormalizer, ObservationTile, paint_fade
from bilinear_studio.io.suffixes import IMAGE_SUFFIXES, VIDEO_OUTPUT_FORMATS
from bilinear_studio.workflows.exports.slides import export_strip
from bilinear_studio.workflows.exports.translations import export_row_sweep, export_translation
from bilinear_studio.workflows.translation import (
    TranslationEvaluation,
    compute_image_rmse,
    is_relighting_method,
)

NEW_LABEL = "new"


class TranslatePage(GridTaskPage[TranslateDocument]):
    """In `grid_view`, row 0 and column 0 are the new ones, and cell (0, 0) is the input."""

    TITLE = "Translate"
    HINT = "Drop a photo, or click a cell of the new row or column"

    def __init__(self) -> None:
        super().__init__(TranslateDocument)
        document = self.document
        self._photo_job = self.create_job()
        self._normalizer: ObservationNormalizer
        self._is_first_result = True
        self.grid_view = GridView("Grid with its new row and column", side_range=(40, 120))
        self.grid_view.paint_cell_overlay = _fade_training_cell
        self.score_label = ElidedLabel()
        self._cell_title = ElidedLabel(role="title")
        self.result_tile = ObservationTile(
            "With detail", "The model’s picture, with the input’s own detail carried over."
        )
        self.rendering_tile = ObservationTile(
            "Model’s own", "What the two coefficient vectors of equations 22 and 23 render."
        )
        self.truth_tile = ObservationTile("Truth")
        create_action = self.create_data_action
        self.input_card = InputCard(
            document,
            open_action=create_action("Open a photo…", self._prompt_photo, "File", "Ctrl+Shift+P", "image"),
            align_action=create_action("Line up the photo", self._align_photo, "Edit", "Ctrl+L", "target"),
            remove_action=create_action(
                "Remove the photo", document.remove_photo, "Edit", "Ctrl+Shift+D", "trash"
            ),
        )
        create_action("New row, column and weights…", self._export_translation, "File/Export", "Ctrl+Shift+E")
        create_action("Comparison…", self._export_comparison, "File/Export", "Ctrl+E")
        create_action("Sweep of the new row…", self._export_sweep, "File/Export", "Ctrl+Shift+V")
        self._create_layout()
        self.input_card.failed.connect(self.failed)
        self.grid_view.cell_selected.connect(self.select_cell)
        self.grid_view.row_selected.connect(lambda row: self.select_cell(row, 0))
        self.grid_view.column_selected.connect(lambda column: self.select_cell(0, column))
        self.opening_job.busy_changed.connect(self._load_pending_photo)
        document.source_changed.connect(self._on_source_changed)
        document.result_changed.connect(self._on_result_changed)

    @override
    def open_path(self, path: Path) -> None:
        if is_grid_source(path):
            super().open_path(path)
        else:
            self.document.pending_photo_path = path
            self._load_pending_photo()

    @override
    def receive_message(self, message: object) -> None:
        assert isinstance(message, OpenGridMessage)
        super().receive_message(message)
        if message.photo and (self.opening_job.is_busy or self.document.origin == message.origin):
            self.open_path(message.photo)

    def select_cell(self, row: int, column: int) -> None:
        self.grid_view.set_current_cell(row, column)
        result = self._get_result()
        layout = self._normalizer.layout
        images = result.get_cell_images(row, column)
        names = [
            f"{factor.name} {factor.labels[index - 1]}" if index else f"{NEW_LABEL} {factor.name}"
            for factor, index in zip(result.training_grid.layout.factors, (row, column), strict=True)
        ]
        self._cell_title.setText(" · ".join(names))
        is_input = (row, column) == (0, 0)
        self.result_tile.title.setText("Input" if is_input else self._get_result_title(row))
        for tile, image, is_synthesized in (
            (self.result_tile, images.result, not is_input),
            (self.rendering_tile, images.rendering, True),
        ):
            caption = ""
            if image is not None and images.truth is not None:
                error = compute_image_rmse(image, images.truth)
                caption = f"error {self._normalizer.format_error_value(error)}"
            note = "Choose a cell of the new row or column"
            tile.show_observation(layout, image, caption, note=note, is_synthesized=is_synthesized)
        self.truth_tile.setVisible(images.truth is not None)
        truth_caption = "seen by the fit" if row and column else "left out of the fit"
        self.truth_tile.show_observation(layout, images.truth, truth_caption)

    def _get_result(self) -> TranslationEvaluation:
        """Return the result, which exists whenever the page's views and actions are enabled."""
        assert self.document.result
        return self.document.result

    def _get_result_title(self, row: int) -> str:
        state = self.document.result_state
        assert state
        is_along_light = (row > 0) == (find_light_factor(state.layout) == 0)
        if is_relighting_method(state.method) and is_along_light:
            return "Relit"
        return "With detail" if self._get_result().has_detail else "Result"

    def _create_layout(self) -> None:
        send_action = self.create_data_action(
            "Send to Explore",
            self._send_to_explore,
            "Edit",
            "Ctrl+Return",
            icon="sliders-horizontal",
            tooltip="Move Explore’s sliders to this picture’s coefficients",
        )
        cell_card = Card(
            create_row((self._cell_title, 1), create_action_button(send_action, "Send to Explore")),
            (create_row((self.result_tile, 1), (self.rendering_tile, 1), (self.truth_tile, 1)), 1),
        )
        self.lay_out_views(
            [(self.grid_view, 1), self.score_label], upper=(self.input_card, 42), lower=(cell_card, 58)
        )

    def _on_source_changed(self) -> None:
        self._photo_job.cancel()
        self._is_first_result = True
        if self.document.has_data:
            self._normalizer = ObservationNormalizer(self.document.state.solver.grid)

    def _on_result_changed(self) -> None:
        if not (result := self.document.result):
            return
        style, content = result.training_grid.layout.factors
        row_labels = (NEW_LABEL, *style.labels)
        column_labels = (NEW_LABEL, *content.labels)
        synthesized_mask = np.zeros((len(row_labels), len(column_labels)), bool)
        synthesized_mask[0, 1:] = synthesized_mask[1:, 0] = True

        def get_observation(row: int, column: int) -> np.ndarray | None:
            images = result.get_cell_images(row, column)
            return images.truth if row and column else images.result

        aspect = self._normalizer.aspect
        self.grid_view.show_cells(
            GridViewData(
                row_labels, column_labels, get_observation, aspect, synthesized_mask, "made by translation"
            )
        )
        if self._is_first_result:
            self._is_first_result = False
            example_column = result.select_example_column()
            self.select_cell(0, example_column)
            self.grid_view.scroll_to_cell(0, example_column)
        else:
            row, column = self.grid_view.current_cell
            self.select_cell(min(row or 0, len(style.labels)), min(column or 0, len(content.labels)))
        errors = [
            f"{self._normalizer.format_error_value(error)} in the new {name}"
            for name, error in result.mean_errors.items()
        ]
        if errors:
            self.score_label.setText(f"Mean error in grey levels: {', '.join(errors)}")
        else:
            self.score_label.setText(f"Top row: the new {style.name}. First column: the new {content.name}.")
        self.set_status(f"{len(style.labels)} × {len(content.labels)} known cells")

    def _prompt_photo(self) -> None:
        if path := prompt_open_file(self, "Open a photo", "Pictures", IMAGE_SUFFIXES):
            self.open_path(path)

    def _load_pending_photo(self) -> None:
        """A photo that is dropped while a grid is opening waits for that grid."""
        document = self.document
        path = document.pending_photo_path
        if path and document.has_data and not self.opening_job.is_busy:
            document.pending_photo_path = None
            solver = document.state.solver
            self._photo_job.start(
                lambda _: load_photo(path, solver), lambda loaded: document.set_photo(*loaded), "Lining up"
            )

    def _align_photo(self) -> None:
        document = self.document
        photo = document.state.photo
        mean_image = document.state.solver.mean_image

        def apply_placement(placement: Placement) -> None:
            if document.state.photo is photo:
                document.preview_placement(placement)
                document.commit_placement()

        if photo:
            self._photo_job.start(
                lambda _: guess_placement(photo.pixels, mean_image), apply_placement, "Lining up"
            )

    def _send_to_explore(self) -> None:
        result = self._get_result()
        factors = result.training_grid.layout.factors
        weights = [
            dict(zip(factor.labels, factor_weights.tolist(), strict=True))
            for factor, factor_weights in zip(factors, result.translation.weights, strict=True)
        ]
        self.message_sent.emit("explore", OpenMixtureMessage(self.document.state.source.origin, weights))

    def _export_translation(self) -> None:
        result = self._get_result()
        self.prompt_directory_export(
            "translation",
            lambda directory, _: export_translation(
                directory, result.translation, result.training_grid.layout
            ),
        )

    def _export_comparison(self) -> None:
        result = self._get_result()
        images = {"Input": result.translation.picture}
        for tile in (self.result_tile, self.rendering_tile, self.truth_tile):
            if tile.view.observation is not None:
                images[tile.title.text()] = tile.view.observation
        title = self._cell_title.text()
        self.prompt_export(
            "comparison",
            IMAGE_EXPORT_FORMATS,
            lambda path, _: export_strip(path, result.training_grid.layout, title, images),
            self.document.input_paths,
        )

    def _export_sweep(self) -> None:
        result = self._get_result()
        layout = result.training_grid.layout
        self.prompt_export(
            "sweep",
            VIDEO_OUTPUT_FORMATS,
            lambda path, progress: export_row_sweep(path, result.translation, layout, progress),
            self.document.input_paths,
        )


def _fade_training_cell(painter: QPainter, rect: QRect, row: int, column: int) -> None:
    if row and column:
        paint_fade(painter, rect, 0.4)
