"""What leaves Explore: exported files, and the grid sent to the pages of Generalise."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QWidget

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.documents.explore.positions import compute_point
from bilinear_studio.documents.explore.renderer import (
    compute_basis_vector,
    get_basis_table_factors,
    list_coefficient_names,
)
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.messages import OpenGridMessage
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.panes.explore.controls import SweepPlayer
from bilinear_studio.gui.panes.explore.display import normalize_basis_vector
from bilinear_studio.gui.panes.explore.mixture_view import MixtureView
from bilinear_studio.gui.widgets.layout import create_row
from bilinear_studio.gui.widgets.prompts import IMAGE_EXPORT_FORMATS, TABLE_EXPORT_FORMATS, prompt_open_file
from bilinear_studio.io.models import find_model_inputs, is_model_file, save_model
from bilinear_studio.io.overwrite import protect_files
from bilinear_studio.io.suffixes import IMAGE_SUFFIXES, VIDEO_OUTPUT_FORMATS
from bilinear_studio.workflows.exports.model_outputs import (
    export_coefficients,
    export_contact_sheet,
    export_picture,
    export_sweep,
)
from bilinear_studio.workflows.exports.slides import export_matrix, export_strip

# The part of the basis table that fits a slide.
MAX_FIGURE_ROWS = 4
MAX_FIGURE_COLUMNS = 8


class ExploreExporter:
    """Each `export_*` method captures what is on show, asks for a file, and writes it in the background."""

    def __init__(
        self, pane: Pane, document: ExploreDocument, sweep_player: SweepPlayer, mixture_view: MixtureView
    ) -> None:
        self._pane = pane
        self._document = document
        self._sweep_player = sweep_player
        self._mixture_view = mixture_view

    def export_figure(self) -> None:
        layout = self._document.layout
        title, panels = self._mixture_view.create_figure()
        self._prompt_export(
            "figure", IMAGE_EXPORT_FORMATS, lambda path, _: export_strip(path, layout, title, panels)
        )

    def export_basis_figure(self) -> None:
        renderer = self._document.renderer
        model = renderer.model
        point = self._document.point
        row_factor, column_factor = get_basis_table_factors(model)
        row_names = list_coefficient_names(model, row_factor)[:MAX_FIGURE_ROWS]
        column_names = list_coefficient_names(model, column_factor)[:MAX_FIGURE_COLUMNS]
        shape = (len(row_names), len(column_names))

        def render_cell(row: int, column: int) -> np.ndarray:
            vector = compute_basis_vector(model, point, row, column)
            if model.layout.picture_shape:
                return normalize_basis_vector(renderer, vector, model).ravel()
            return vector

        def write_figure(path: Path, _: Progress) -> None:
            cells = np.array([render_cell(row, column) for row, column in np.ndindex(shape)])
            title = f"The first {shape[0]} × {shape[1]} of the basis, each with its own contrast"
            export_matrix(path, model.layout, title, row_names, column_names, cells.reshape(*shape, -1))

        self._prompt_export("basis", IMAGE_EXPORT_FORMATS, write_figure)

    def export_mixture(self) -> None:
        model = self._document.model
        point = self._document.point
        formats = self._add_table_formats(IMAGE_EXPORT_FORMATS)
        self._prompt_export("mixture", formats, lambda path, _: export_picture(path, model, point))

    def export_contact_sheet(self) -> None:
        model = self._document.model
        formats = self._add_table_formats(IMAGE_EXPORT_FORMATS)
        self._prompt_export(
            "contact sheet", formats, lambda path, progress: export_contact_sheet(path, model, progress)
        )

    def export_sweep(self) -> None:
        model = self._document.model
        try:
            sweep = self._sweep_player.create_sweep()
        except InputError as error:
            self._pane.failed.emit(str(error))
            return

        def write_sweep(path: Path, progress: Progress) -> None:
            points = []
            captions = []
            for position in sweep.positions:
                progress(0)  # Frames on a surface are slow to compute, so check for cancellation at each.
                points.append(compute_point(model, position))
                captions.append(sweep.format_caption(position))
            export_sweep(path, model, points, progress, captions)

        self._prompt_export("sweep", self._add_table_formats(VIDEO_OUTPUT_FORMATS), write_sweep)

    def export_coefficients(self) -> None:
        model = self._document.model
        self._prompt_export(
            "coefficients", TABLE_EXPORT_FORMATS, lambda path, _: export_coefficients(path, model)
        )

    def export_model(self) -> None:
        model = self._document.model
        source = self._document.grid_source
        grid_path = source.path if source else None
        self._prompt_export("model", {"Model": ".npz"}, lambda path, _: save_model(path, model, grid_path))

    def _add_table_formats(self, formats: dict[str, str]) -> dict[str, str]:
        """Return `formats`, and the table formats too unless the observations are images."""
        return formats if self._document.layout.picture_shape else formats | TABLE_EXPORT_FORMATS

    def _prompt_export(
        self, name: str, formats: dict[str, str], write: Callable[[Path, Progress], None]
    ) -> None:
        """Run `write`, which may replace neither the open files nor the grid of an open model file."""
        input_path = self._document.dataset.path

        def write_protected(output_path: Path, progress: Progress) -> None:
            model_inputs = []
            if input_path and is_model_file(input_path):
                model_inputs = find_model_inputs(input_path, output_path)
            with protect_files(inputs=model_inputs):
                write(output_path, progress)

        self._pane.prompt_export(name, formats, write_protected, inputs=[input_path] if input_path else [])


class SendBar(QWidget):
    """The actions that send the grid to Generalise. Two buttons fit, so Classify's replaces Translate's."""

    def __init__(self, pane: Pane, document: ExploreDocument) -> None:
        super().__init__()
        self._pane = pane
        self._document = document
        self._translate_action = Action(
            pane,
            "Translate a new photo…",
            self._prompt_photo,
            "File",
            shortcut="Ctrl+Shift+P",
            icon="image",
            tooltip="Relight or turn a photo that is not in the grid",
        )
        self._extrapolate_action = Action(
            pane,
            "Extrapolate this grid",
            partial(self.send_grid, "extrapolate"),
            "File",
            shortcut="Ctrl+Shift+X",
            icon="squares-four",
            tooltip="Fill this grid’s holes, or hide cells to test the models",
        )
        self._classify_action = Action(
            pane,
            "Classify this grid",
            partial(self.send_grid, "classify"),
            "File",
            shortcut="Ctrl+Shift+L",
            icon="question",
            tooltip="Hold some styles out, and name their content",
        )
        self._translate_button = create_action_button(self._translate_action, "Translate a photo…")
        self._classify_button = create_action_button(self._classify_action, "Classify")
        extrapolate_button = create_action_button(self._extrapolate_action, "Extrapolate")
        self.setLayout(create_row(self._translate_button, self._classify_button, extrapolate_button, None))
        self._update_actions()
        document.source_changed.connect(self._update_actions)

    def accepts_photo(self, path: Path) -> bool:
        """Return whether `path` is an image to translate with the open grid, which must not be a demo."""
        return (
            path.suffix.lower() in IMAGE_SUFFIXES
            and self._translate_action.isEnabled()
            and self._document.dataset.path is not None
        )

    def send_grid(self, page_name: str, photo_path: Path | None = None) -> None:
        if origin := self._document.origin:
            self._pane.message_sent.emit("generalise", OpenGridMessage(origin, page_name, photo_path))

    def _prompt_photo(self) -> None:
        if photo_path := prompt_open_file(self, "Open a photo", "Pictures", IMAGE_SUFFIXES):
            self.send_grid("translate", photo_path)

    def _update_actions(self) -> None:
        document = self._document
        has_grid = document.is_open and document.dataset.fitter is not None
        can_classify = has_grid and document.grid_source is not None
        can_translate = has_grid and bool(document.layout.picture_shape) and len(document.layout.factors) == 2
        self._extrapolate_action.setEnabled(has_grid)
        self._classify_action.setEnabled(can_classify)
        self._translate_action.setEnabled(can_translate)
        shows_classify = can_classify and not can_translate
        self._translate_button.setHidden(shows_classify)
        self._classify_button.setHidden(not shows_classify)
