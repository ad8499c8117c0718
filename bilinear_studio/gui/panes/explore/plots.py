"""Explore's pyqtgraph views: a table's mixture, and the spectrum. It is slow to import, so do so lazily."""

from functools import partial
from typing import override

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt

from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.explore.display import StateThrottle
from bilinear_studio.gui.widgets.deferred_update import DeferredUpdate
from bilinear_studio.gui.widgets.plot import ThemedPlot

MAX_NAMED_FEATURES = 16
MAX_AXIS_CHARACTERS = 48


class CurvePlot(ThemedPlot):
    """An observation that is not an image, with the measured observation dashed behind it."""

    def __init__(self) -> None:
        super().__init__("Mixture")
        self.reference_curve = self.plot()
        self.curve = self.plot()
        self.apply_theme()

    @override
    def apply_theme(self) -> None:
        super().apply_theme()
        colours = theme.get_colours()
        self.curve.setPen(pg.mkPen(colours.style, width=2))
        self.reference_curve.setPen(pg.mkPen(colours.muted, style=Qt.PenStyle.DashLine))

    def set_feature_names(self, names: tuple[str, ...]) -> None:
        """Label the horizontal axis, omitting names that would overlap. Many features are numbered."""
        is_named = 0 < len(names) <= MAX_NAMED_FEATURES
        stride = 1 + len(names) * (max(map(len, names), default=0) + 1) // MAX_AXIS_CHARACTERS
        self.getAxis("bottom").setTicks([list(enumerate(names))[::stride]] if is_named else None)
        self.curve.setSymbol("o" if is_named else None)
        self.curve.setSymbolSize(7)
        self.curve.setSymbolPen(None)
        self.curve.setSymbolBrush(theme.get_colours().style)


class SpectrumPlot(ThemedPlot):
    """The variance explained at each rank, with each factor's rank as a draggable line."""

    def __init__(self, document: ExploreDocument, throttle: StateThrottle) -> None:
        super().__init__("Spectrum")
        self._document = document
        self.rank_lines: list[pg.InfiniteLine] = []
        self.set_axis_titles("rank, with the other factors kept whole", "% explained")
        document.source_changed.connect(DeferredUpdate(self, self._plot_spectra).request_update)
        throttle.state_changed.connect(self._update_rank_lines)
        self.apply_theme()

    @override
    def apply_theme(self) -> None:
        super().apply_theme()
        if self._document.is_open:
            self._plot_spectra()

    def _plot_spectra(self) -> None:
        spectra = self._document.model.spectra
        self.clear()
        self.rank_lines = []
        for factor, spectrum in enumerate(spectra):
            colour = theme.get_colours().get_factor_colour(factor)
            self.plot(
                np.arange(1, len(spectrum) + 1),
                100 * spectrum,
                pen=pg.mkPen(colour, width=2),
                symbol="o",
                symbolSize=5,
                symbolPen=None,
                symbolBrush=colour,
            )
            # The label is a format string, and the factor's name may contain braces.
            escaped_name = self._document.layout.factors[factor].name.replace("{", "{{").replace("}", "}}")
            line = pg.InfiniteLine(
                movable=self._document.dataset.fitter is not None,
                bounds=(1, len(spectrum)),
                pen=pg.mkPen(theme.with_opacity(colour, 0.6), width=2),
                hoverPen=pg.mkPen(colour, width=4),
                label=escaped_name + " {value:.0f}",
                labelOpts={"color": colour, "position": 0.1 + 0.14 * factor},
            )
            line.sigPositionChangeFinished.connect(partial(self._on_line_released, factor))
            self.addItem(line)
            self.rank_lines.append(line)
        self.setYRange(min(0, *(100 * spectrum[0] for spectrum in spectra)), 100)
        self._update_rank_lines()

    def _on_line_released(self, factor: int, line: pg.InfiniteLine) -> None:
        self._document.set_rank(factor, round(line.value()))
        self._update_rank_lines()

    def _update_rank_lines(self) -> None:
        settings = self._document.state.settings
        for factor, (line, rank) in enumerate(zip(self.rank_lines, settings.ranks, strict=False)):
            line.setVisible(factor != settings.style)
            if not line.moving:
                line.setValue(rank)
