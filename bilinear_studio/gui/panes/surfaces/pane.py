"""The Surfaces pane: it lays out the views of a `SurfacesDocument`, and declares the actions."""

from functools import partial
from pathlib import Path
from typing import override

import numpy as np
from PySide6.QtGui import QActionGroup

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.surfaces.document import SurfacesDocument
from bilinear_studio.documents.surfaces.queries import SurfaceTool
from bilinear_studio.documents.surfaces.sources import (
    DEMOS,
    FIRST_DEMO,
    ColumnChoice,
    ColumnProposal,
    SurfacesSnapshot,
    create_empty_drawing,
    load_named_demo,
    load_table,
    propose_columns,
)
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.document_pane import DocumentPane
from bilinear_studio.gui.framework.registry import POINT_SUFFIXES
from bilinear_studio.gui.panes.surfaces.columns_dialog import ColumnsDialog
from bilinear_studio.gui.panes.surfaces.controls import SurfaceSettingsCard, SurfaceViewBar
from bilinear_studio.gui.panes.surfaces.exports import SurfaceExporter
from bilinear_studio.gui.panes.surfaces.plots import create_error_card, create_principal_value_card
from bilinear_studio.gui.panes.surfaces.query_card import TOOL_HINTS, QueryCard
from bilinear_studio.gui.panes.surfaces.view import SurfaceView
from bilinear_studio.gui.widgets.layout import Card, create_column, create_row, wrap_layout
from bilinear_studio.gui.widgets.prompts import prompt_open_file
from bilinear_studio.io.projects import SerializedState

_TOOL_ICONS = {
    SurfaceTool.DRAW: "pencil-simple",
    SurfaceTool.ERASE: "eraser",
    SurfaceTool.NEAREST: "crosshair-simple",
    SurfaceTool.COMPLETE: "git-commit",
    SurfaceTool.RANGE: "bounding-box",
    SurfaceTool.INTERPOLATE: "path",
    SurfaceTool.PREDICT: "trend-up",
    SurfaceTool.CLASSIFY: "tag",
}
_ZOOM_STEP = 1.4


class SurfacesPane(DocumentPane[SurfacesDocument]):
    """Each view connects itself to the document's events, and reads no state before the first one."""

    SUBJECT = "surface"
    HINT = "Move the mouse near the samples, then try another tool"

    def __init__(self) -> None:
        super().__init__(SurfacesDocument)
        document = self.document
        self.view = SurfaceView(document)
        self.view_bar = SurfaceViewBar(document, self.view)
        self.settings_card = SurfaceSettingsCard(document)
        self.query_card = QueryCard(document, self.view, self.create_job())
        self.principal_value_card = create_principal_value_card(document, self.create_job())
        self.error_card = create_error_card(document, self.create_job())
        fit_action = self._create_view_actions()
        self.tool_actions = self._create_tool_actions()
        self._create_export_actions()
        self._create_open_actions()
        self._create_layout(fit_action)
        document.source_changed.connect(self._select_default_tool)
        document.state_changed.connect(self._update_status)
        document.result_changed.connect(self._update_status)
        document.reset_to(create_empty_drawing())

    def select_tool(self, tool: SurfaceTool) -> None:
        self.tool_actions[tool].setChecked(True)
        self.query_card.set_tool(tool)

    @override
    def load_demo(self, progress: Progress) -> SurfacesSnapshot:
        return load_named_demo(FIRST_DEMO, progress)

    @override
    def open_path(self, path: Path) -> None:
        self.replacement_started.emit()
        self.opening_job.start(partial(propose_columns, path), self._on_table_read, f"Reading {path.name}")

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState | None:
        has_samples = len(self.document.state.samples.points) > 0
        return super().serialize_state(base_directory) if has_samples else None

    @override
    def prepare_screenshot(self) -> None:
        self.select_tool(SurfaceTool.COMPLETE)
        self.query_card.query_point(np.array([0.5, 0.1]))

    def _create_layout(self, fit_action: Action) -> None:
        tool_buttons = [
            create_action_button(action, tool.value) for tool, action in self.tool_actions.items()
        ]
        toolbar = create_row(
            *tool_buttons, None, create_action_button(fit_action), spacing=theme.SPACING_SMALL
        )
        view_card = Card(toolbar, (self.view, 1), self.view_bar)
        sidebar = wrap_layout(
            create_column(self.settings_card, (self.principal_value_card, 1), (self.error_card, 1))
        )
        sidebar.setFixedWidth(312)
        self.setLayout(create_row((create_column((view_card, 1), self.query_card), 1), sidebar))

    def _create_view_actions(self) -> Action:
        """Return the action that also has a toolbar button."""
        Action(self, "Zoom in", partial(self.view.zoom_by, _ZOOM_STEP), "View", "Ctrl+=")
        Action(self, "Zoom out", partial(self.view.zoom_by, 1 / _ZOOM_STEP), "View", "Ctrl+-")
        return Action(self, "Fit samples", self.view.reset_camera, "View", "Ctrl+0", icon="corners-out")

    def _create_tool_actions(self) -> dict[SurfaceTool, Action]:
        group = QActionGroup(self)
        actions = {}
        for number, tool in enumerate(SurfaceTool, 1):
            action = actions[tool] = Action(
                self,
                tool.value,
                partial(self.select_tool, tool),
                menu="Edit/Tool",
                shortcut=f"Alt+{number}",
                icon=_TOOL_ICONS[tool],
                tooltip=TOOL_HINTS[tool],
            )
            action.setCheckable(True)
            group.addAction(action)
        Action(self, "Abandon stroke or clicked points", self._cancel_input, "Edit", "Esc")
        return actions

    def _create_export_actions(self) -> None:
        exporter = SurfaceExporter(self, self.view, (self.principal_value_card, self.error_card))
        Action(self, "Picture…", exporter.export_image, "File/Export", "Ctrl+E")
        Action(self, "Samples…", exporter.export_samples, "File/Export", "Ctrl+Shift+E")
        Action(self, "Surface points…", exporter.export_surface_points, "File/Export", "Ctrl+Alt+E")
        Action(self, "Answer…", exporter.export_query_result, "File/Export", "Ctrl+Alt+A")
        Action(self, "Plotted numbers…", exporter.export_plot_values, "File/Export", "Ctrl+Alt+P")

    def _create_open_actions(self) -> None:
        Action(self, "New drawing", self._open_empty_drawing, "File", "Ctrl+N", section="open")
        Action(self, "Open samples…", self._prompt_open_table, "File", "Ctrl+Alt+O", section="open")
        for number, name in enumerate(DEMOS, 1):
            open_demo = partial(self.open_source, name, partial(load_named_demo, name))
            Action(self, name, open_demo, "File/Open demo", f"Ctrl+Alt+{number}", section="open")

    def _cancel_input(self) -> None:
        self.view.cancel_stroke()
        self.query_card.clear_anchors()

    def _open_empty_drawing(self) -> None:
        self.replace_source("a new drawing", create_empty_drawing())

    def _prompt_open_table(self) -> None:
        if path := prompt_open_file(self, "Open samples", "Tables and arrays", POINT_SUFFIXES):
            self.open_path(path)

    def _on_table_read(self, proposal: ColumnProposal) -> None:
        path = proposal.table.path
        if proposal.is_unambiguous:
            choice = ColumnChoice(tuple(proposal.table.header))
            self._open_table(path, choice, proposed_choice=choice)
        else:
            dialog = ColumnsDialog(self, proposal)
            proposed_choice = dialog.choice
            dialog.accepted.connect(lambda: self._open_table(path, dialog.choice, proposed_choice))
            dialog.open()

    def _open_table(self, path: Path, choice: ColumnChoice, proposed_choice: ColumnChoice) -> None:
        is_edited = choice != proposed_choice
        self.open_source(path.name, partial(load_table, path, choice, is_edited))

    def _select_default_tool(self) -> None:
        samples = self.document.state.samples
        self.tool_actions[SurfaceTool.CLASSIFY].setEnabled(samples.source.has_classes)
        if not len(samples.points):
            self.select_tool(SurfaceTool.DRAW)
        elif samples.source.has_classes:
            self.select_tool(SurfaceTool.CLASSIFY)
        else:
            self.select_tool(SurfaceTool.NEAREST)

    def _update_status(self) -> None:
        samples = self.document.state.samples
        result = self.document.displayed_result
        parts = [f"{len(samples.points):,} samples in {len(samples.source.columns)} dimensions"]
        if class_fits := result.class_fits:
            surfaces = "a surface" if len(class_fits) == 1 else f"{len(class_fits)} surfaces"
            dimensions = " or ".join(map(str, sorted({fit.dimension for fit in class_fits})))
            parts += [f"{surfaces} of dimension {dimensions}", f"{result.patch_count:,} patches"]
        self.set_status(" · ".join(parts))
