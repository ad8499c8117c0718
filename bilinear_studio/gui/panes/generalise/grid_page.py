"""What the Extrapolate and Translate pages share: the frame, the method menu and the loading view."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, override

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from bilinear_studio.bilinear.grid import Layout
from bilinear_studio.core.errors import format_error
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.generalise.grid_task import GridTaskDocument
from bilinear_studio.documents.grid_origin import DEMO_GRIDS, GridLoadResult, get_origin_name
from bilinear_studio.gui.framework.exporting import create_numbered_directory
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.framework.messages import OpenGridMessage
from bilinear_studio.gui.framework.relink import BrokenLink, create_broken_grid_link
from bilinear_studio.gui.importing.grid_pane import GridPane
from bilinear_studio.gui.panes.generalise.method_box import MethodBox
from bilinear_studio.gui.widgets.grid_view import GridView, GridViewData
from bilinear_studio.gui.widgets.layout import (
    Card,
    ElidedLabel,
    LayoutItem,
    create_column,
    create_label,
    create_row,
    create_splitter,
)
from bilinear_studio.gui.widgets.prompts import prompt_directory
from bilinear_studio.gui.widgets.tiles import ObservationNormalizer


class LoadingView(QWidget):
    """What a page shows until it has a result: a message, and the grid as soon as it has been read."""

    def __init__(self) -> None:
        super().__init__()
        self.grid_view = GridView("Grid being opened")
        self._heading = ElidedLabel(role="title")
        self._origin_label = ElidedLabel(role="muted")
        self._message = create_label(role="muted", wrap=True)
        self._message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        card = Card(create_row(self._heading, self._origin_label, None), (self.grid_view, 1))
        splitter = create_splitter(Qt.Orientation.Horizontal, (card, 55), (Card(self._message), 45))
        self.setLayout(create_column(splitter))

    def show_message(self, message: str) -> None:
        self._heading.setText("")
        self._origin_label.setText("")
        self.grid_view.show_cells(GridViewData())
        self._message.setText(message)

    def show_grid(self, loaded: GridLoadResult) -> None:
        """Show the first two factors, at the first label of any others."""
        grid = loaded.grid
        normalizer = ObservationNormalizer(grid)
        row_factor, column_factor, *other_factors = grid.layout.factors

        def get_observation(row: int, column: int) -> np.ndarray | None:
            cell = (row, column, *[0] * len(other_factors))
            return normalizer(grid.values[cell]) if grid.counts[cell] else None

        self._heading.setText(_format_heading(grid.layout))
        self._origin_label.setText(get_origin_name(loaded.origin))
        self.grid_view.show_cells(
            GridViewData(row_factor.labels, column_factor.labels, get_observation, normalizer.aspect)
        )
        self._message.setText("Learning from the grid…")


class GridTaskPage[DocumentType: GridTaskDocument[Any, Any]](GridPane[DocumentType]):
    """A subclass builds its views, and passes them to `lay_out_views`."""

    _grid_loaded = Signal(object)

    def __init__(self, create_document: Callable[[Job], DocumentType]) -> None:
        super().__init__(create_document)
        document = self.document
        self.loading_view = LoadingView()
        self.method_box = MethodBox(document.METHODS, document.set_method)
        self._heading = ElidedLabel(role="title")
        self._origin_label = ElidedLabel(role="muted")
        self._stack = QStackedWidget()
        self.create_demo_action(DEMO_GRIDS[self.FIRST_DEMO][0], self.FIRST_DEMO)
        self.create_data_action("Switch method", self.method_box.activate_next_method, "Edit", "Ctrl+M")
        document.grid_loaded.connect(self._grid_loaded.emit)  # The signal crosses to the GUI thread.
        self._grid_loaded.connect(self._on_grid_loaded)
        self.opening_job.busy_changed.connect(self._update_stack)
        document.source_changed.connect(self._update_heading)
        document.result_changed.connect(self._on_result_available)
        document.state_changed.connect(lambda: self.method_box.show_method(document.state.method))

    def lay_out_views(
        self, grid_items: Sequence[LayoutItem], upper: tuple[QWidget, int], lower: tuple[QWidget, int]
    ) -> None:
        """Put `grid_items` under the heading on the left, and two cards with their stretch on the right."""
        card = Card(create_row(self._heading, self._origin_label, None, self.method_box), *grid_items)
        right = create_splitter(Qt.Orientation.Vertical, upper, lower)
        self._stack.addWidget(self.loading_view)
        self._stack.addWidget(create_splitter(Qt.Orientation.Horizontal, (card, 55), (right, 45)))
        self.setLayout(create_column(self._stack))
        self._update_stack()

    def prompt_directory_export(self, name: str, write: Callable[[Path, Progress], object]) -> None:
        """Call `write` with a new directory inside one that the user chooses, so that nothing is replaced."""
        if not (parent := prompt_directory(self, f"Export {name} to a new folder in")):
            return
        if any(parent.resolve().is_relative_to(path.resolve()) for path in self.document.input_paths):
            self.failed.emit(f"{parent} is part of the grid, where results would be read as observations.")
            return
        try:
            directory = create_numbered_directory(parent, name)
        except OSError as error:
            self.failed.emit(format_error(error))
        else:
            self.start_export(name, directory, partial(write, directory))

    @override
    def receive_message(self, message: object) -> None:
        assert isinstance(message, OpenGridMessage)
        document = self.document
        if message.origin != document.origin or not document.has_data or self.opening_job.is_busy:
            self.open_origin(message.origin, partial(replace, notes=()))  # The sender has shown the notes.

    @override
    def list_broken_links(self) -> list[BrokenLink]:
        state = self.document.state
        source = self.document.grid_source
        if source and not self.document.has_data:
            cause = state.source.error_message
            return [create_broken_grid_link(source.path, cause, "Your work on this page is kept.")]
        if source and state.has_unmatched_cells:
            cause = f"{source.path} lacks cells that you had chosen."
            return [create_broken_grid_link(source.path, cause, "Your choice is kept until you change it.")]
        return []

    def _on_grid_loaded(self, loaded: GridLoadResult) -> None:
        if self.opening_job.is_busy:
            self.loading_view.show_grid(loaded)
            self._stack.setCurrentWidget(self.loading_view)

    def _on_result_available(self) -> None:
        if not self.opening_job.is_busy:
            self._update_stack()

    def _update_stack(self) -> None:
        if self.opening_job.is_busy:
            self.loading_view.show_message("Reading the grid…")
        else:
            self.loading_view.show_message("Drop a folder of pictures here, or open a demo.")
        self._stack.setCurrentIndex(0 if self.document.result is None else 1)

    def _update_heading(self) -> None:
        if self.document.has_data:
            self._heading.setText(_format_heading(self.document.state.layout))
            self._origin_label.setText(get_origin_name(self.document.origin))
        else:
            self.set_status("The grid cannot be read")


def _format_heading(layout: Layout) -> str:
    return " × ".join(factor.name for factor in layout.factors)
