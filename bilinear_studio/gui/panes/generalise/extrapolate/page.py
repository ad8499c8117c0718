"""The Extrapolate page: hide cells, and compare each method's prediction of them."""

from functools import partial

from bilinear_studio.bilinear.extrapolate.extrapolator import EXTRAPOLATION_METHODS, Extrapolation
from bilinear_studio.documents.generalise.extrapolate import (
    DEFAULT_METHOD,
    ExtrapolateDocument,
    ExtrapolateResult,
)
from bilinear_studio.gui.framework.actions import create_action_button
from bilinear_studio.gui.panes.generalise.extrapolate.views import FilledGridView, MethodComparisonView
from bilinear_studio.gui.panes.generalise.grid_page import GridTaskPage
from bilinear_studio.gui.widgets.layout import ElidedLabel, create_row
from bilinear_studio.gui.widgets.prompts import IMAGE_EXPORT_FORMATS, TABLE_EXPORT_FORMATS
from bilinear_studio.gui.widgets.tiles import ObservationNormalizer
from bilinear_studio.workflows.exports.extrapolation import export_errors, export_extrapolation
from bilinear_studio.workflows.exports.slides import export_strip


class ExtrapolatePage(GridTaskPage[ExtrapolateDocument]):
    TITLE = "Extrapolate"
    HINT = "Double-click a cell or a label to hide it, or to show it again"

    def __init__(self) -> None:
        super().__init__(ExtrapolateDocument)
        document = self.document
        self._normalizer: ObservationNormalizer
        self.grid_view = FilledGridView(document)
        self.score_label = ElidedLabel()
        reset_weight_action = self.create_data_action(
            "Cross-validate the prior’s weight", document.reset_weight, "Edit", "Ctrl+R", icon="target"
        )
        self.comparison = MethodComparisonView(document, self.create_job(), reset_weight_action)
        self.create_data_action("Filled cells…", self._export_cells, "File/Export", "Ctrl+Shift+E")
        self.create_data_action("Comparison…", self._export_comparison, "File/Export", "Ctrl+E")
        self.create_data_action("Errors…", self._export_errors, "File/Export", "Ctrl+Shift+C")
        self._create_layout()
        self.grid_view.cell_selected.connect(self.select_cell)
        self.grid_view.row_selected.connect(lambda row: self.grid_view.set_current_cell(row, None))
        self.grid_view.column_selected.connect(lambda column: self.grid_view.set_current_cell(None, column))
        self.grid_view.toggle_requested.connect(self.toggle_cells)
        document.source_changed.connect(self._on_source_changed)
        document.result_changed.connect(self._on_result_changed)

    def select_cell(self, row: int, column: int) -> None:
        self.grid_view.set_current_cell(row, column)
        self.comparison.show_cell(self.document.state.solver.get_cell(row, column))

    def toggle_cells(self, row: int | None, column: int | None) -> None:
        """Hide or show a cell, row or column, and compare one of the newly hidden cells."""
        newly_hidden = self.document.toggle_cells(row, column)
        if not newly_hidden or self.comparison.cell in newly_hidden:
            return
        if None in self.grid_view.current_cell:  # A selected row or column stays selected.
            self.comparison.show_cell(min(newly_hidden))
        else:
            self.select_cell(*self.document.state.solver.locate_cell(min(newly_hidden)))

    def _toggle_selection(self, is_whole_row: bool = False, is_whole_column: bool = False) -> None:
        solver = self.document.state.solver
        compared_position = solver.locate_cell(self.comparison.cell or solver.get_cell(0, 0))
        row, column = (
            compared if selected is None else selected
            for selected, compared in zip(self.grid_view.current_cell, compared_position, strict=True)
        )
        self.toggle_cells(None if is_whole_column else row, None if is_whole_row else column)

    def _create_layout(self) -> None:
        toggle_row = partial(self._toggle_selection, is_whole_row=True)
        toggle_column = partial(self._toggle_selection, is_whole_column=True)
        buttons = []
        for noun, callback, shortcut, icon, tooltip in (
            ("cell", partial(self._toggle_selection), "Ctrl+K", "eye-slash", "Hide the chosen cell"),
            ("row", toggle_row, "Ctrl+Shift+K", "rows", "Hide two thirds of its row"),
            ("column", toggle_column, "Ctrl+Alt+K", "columns", "Hide two thirds of its column"),
        ):
            action = self.create_data_action(
                f"Hide or show {noun}",
                callback,
                "Edit",
                shortcut,
                icon=icon,
                tooltip=f"{tooltip}, or show it again",
            )
            buttons.append(create_action_button(action, f"Hide {noun}"))
        show_all_action = self.create_data_action(
            "Show all", self.document.show_all_cells, "Edit", "Ctrl+Shift+A", icon="eye"
        )
        button_row = create_row(*buttons, create_action_button(show_all_action, "Show all"), None)
        self.lay_out_views(
            [(self.grid_view, 1), button_row, self.score_label],
            upper=(self.comparison.result_card, 49),
            lower=(self.comparison.models_card, 51),
        )

    def _on_source_changed(self) -> None:
        if self.document.has_data:
            self._normalizer = ObservationNormalizer(self.document.state.solver.grid)
            self.comparison.set_normalizer(self._normalizer)

    def _on_result_changed(self) -> None:
        result = self.document.result
        state = self.document.result_state
        if result is None or state is None:
            return
        solver = state.solver
        self.grid_view.show_result(result, self._normalizer)
        if self.comparison.cell:
            self.comparison.show_cell(self.comparison.cell)
        else:
            row, column = solver.locate_cell(min(result.prediction_indices, default=solver.get_cell(0, 0)))
            self.select_cell(row, column)
            self.grid_view.scroll_to_cell(row, column)
        self.score_label.setText(self._format_score(result, state.method))
        shape = " × ".join(map(str, state.layout.shape))
        hidden_count = len(state.hidden_cells)
        missing_count = len(result.prediction_indices) - hidden_count
        self.set_status(f"{shape} cells, {hidden_count} hidden, {missing_count} missing")

    def _format_score(self, result: ExtrapolateResult, method: str) -> str:
        error = result.by_chosen_method.error
        default_error = result.by_default_method.error
        if error is None or default_error is None:
            return "Hide some cells to measure the error against the truth"
        unit = " grey levels" if self._normalizer.shape else ""
        score = f"Mean error of the hidden cells: {self._normalizer.format_error_value(error)}{unit}"
        if method != DEFAULT_METHOD:
            score += f" (default method: {self._normalizer.format_error_value(default_error)})"
        return score

    def _require_predictions(self) -> Extrapolation | None:
        """Return the chosen method's predictions, or report that there are none."""
        result = self.document.result
        if result and result.prediction_indices:
            return result.by_chosen_method
        self.failed.emit("There is nothing to export: no cell is missing or hidden.")
        return None

    def _export_cells(self) -> None:
        inputs = self.document.input_paths
        if predictions := self._require_predictions():
            self.prompt_directory_export(
                "filled cells",
                lambda directory, progress: export_extrapolation(directory, predictions, inputs, progress),
            )

    def _export_errors(self) -> None:
        if predictions := self._require_predictions():
            self.prompt_export(
                "errors",
                TABLE_EXPORT_FORMATS,
                lambda path, _: export_errors(path, predictions),
                self.document.input_paths,
            )

    def _export_comparison(self) -> None:
        cell = self.comparison.cell
        observations = {
            EXTRAPOLATION_METHODS.get_method(method).title: values
            for method, values in self.comparison.predictions.items()
        }
        if not (cell and observations):
            self.failed.emit("Choose a hidden or missing cell to export its comparison.")
            return
        solver = self.document.state.solver
        if solver.observed_mask[cell]:
            observations["Truth"] = solver.grid.values[cell]
        title = self.comparison.title.text()
        self.prompt_export(
            "comparison",
            IMAGE_EXPORT_FORMATS,
            lambda path, _: export_strip(path, solver.grid.layout, title, observations),
            self.document.input_paths,
        )
