"""The exports of the Surfaces pane."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PySide6.QtGui import QImage

from bilinear_studio.documents.surfaces.document import SurfacesDocument
from bilinear_studio.gui.framework.document_pane import DocumentPane
from bilinear_studio.gui.panes.surfaces.plots import DiagnosticCard
from bilinear_studio.gui.panes.surfaces.view import SurfaceView
from bilinear_studio.gui.widgets.prompts import IMAGE_EXPORT_FORMATS, TABLE_EXPORT_FORMATS
from bilinear_studio.io.images import write_picture
from bilinear_studio.io.tables.table import write_table

_IMAGE_PIXEL_RATIO = 3


class SurfaceExporter:
    """Each method captures its data on the GUI thread, asks for a path, and writes in the background."""

    def __init__(
        self, pane: DocumentPane[SurfacesDocument], view: SurfaceView, plot_cards: Sequence[DiagnosticCard]
    ) -> None:
        self._pane = pane
        self._document = pane.document
        self._view = view
        self._plot_cards = plot_cards

    def export_image(self) -> None:
        image = self._view.render_image(_IMAGE_PIXEL_RATIO).convertToFormat(QImage.Format.Format_RGBX8888)
        pixels = np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3]
        self._pane.prompt_export(
            "surface", IMAGE_EXPORT_FORMATS, lambda path, _: write_picture(path, pixels), self._list_inputs()
        )

    def export_samples(self) -> None:
        samples = self._document.state.samples
        self._export_points("samples", samples.points, samples.labels)

    def export_surface_points(self) -> None:
        result = self._document.displayed_result
        labels = np.array([fit.label for fit in result.class_fits], int)
        node_counts = [len(fit.nodes) for fit in result.class_fits]
        self._export_points("surface points", result.nodes, labels.repeat(node_counts))

    def export_query_result(self) -> None:
        query_result = self._view.query_result
        rows = query_result.rows.tolist() if query_result else []
        self._export_table("answer", self._document.state.samples.source.columns, rows)

    def export_plot_values(self) -> None:
        rows = [
            [card.title, name, count, value]
            for card in self._plot_cards
            if (curves := card.curves)
            for name, values in zip(curves.names, curves.values.T, strict=True)
            for count, value in zip(curves.counts, values, strict=True)
        ]
        self._export_table("plots", ("plot", "curve", "count", "value"), rows)

    def _export_points(self, name: str, points: np.ndarray, labels: np.ndarray) -> None:
        source = self._document.state.samples.source
        if source.has_classes:
            class_names = np.array(source.classes, object)[labels]
            self._export_table(name, (*source.columns, "class"), np.column_stack([points, class_names]))
        else:
            self._export_table(name, source.columns, points)

    def _export_table(
        self, name: str, header: Sequence[str], rows: Sequence[Sequence[object]] | np.ndarray
    ) -> None:
        if len(rows):
            self._pane.prompt_export(
                name,
                TABLE_EXPORT_FORMATS,
                lambda path, _: write_table(path, header, rows),
                self._list_inputs(),
            )
        else:
            self._pane.notice_posted.emit(f"Nothing to export yet as {name}.")

    def _list_inputs(self) -> list[Path]:
        path = self._document.state.samples.source.path
        return [path] if path else []
