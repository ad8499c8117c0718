"""The two plots of figure 6, which are computed whenever the fit is current and no stroke is under way."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import override

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QStackedLayout

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.surfaces.diagnostics import (
    DiagnosticCurves,
    compute_error_curves,
    compute_principal_value_curves,
)
from bilinear_studio.documents.surfaces.document import SurfacesDocument
from bilinear_studio.documents.surfaces.fitting import SurfaceFitResult
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.widgets.layout import Card, ElidedLabel, create_label, create_row
from bilinear_studio.gui.widgets.plot import ThemedPlot

_DRAW_DELAY_MILLISECONDS = 20
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class _LogLogPlot(ThemedPlot):
    """Draws `curves` on logarithmic axes, the highlighted ones in the accent colour."""

    curves: DiagnosticCurves | None = None

    @override
    def apply_theme(self) -> None:
        super().apply_theme()
        self.plotItem.clear()
        for side in ("left", "bottom"):
            self.getAxis(side).setTicks([[]])
        if curves := self.curves:
            log_counts = np.log10(curves.counts)
            log_values = np.log10(curves.values.clip(1e-12 * curves.values.max() + 1e-300))
            self._add_curves(curves, log_counts, log_values)
            self._set_axes(curves, log_counts, log_values)

    def _add_curves(self, curves: DiagnosticCurves, x: np.ndarray, log_values: np.ndarray) -> None:
        colours = theme.get_colours()
        for index, y in enumerate(log_values.T):
            colour = colours.style if index < curves.highlighted_count else colours.muted
            pen = pg.mkPen(colour, width=2 * self.devicePixelRatioF())
            self.plotItem.plot(x, y, pen=pen, symbol="o", symbolSize=5, symbolPen=None, symbolBrush=colour)
            if not curves.has_labels:
                continue
            label = pg.TextItem(curves.names[index], colour)
            label.setFont(theme.get_small_font())
            if y.mean() >= log_values.mean():  # Above the right half of the upper curve.
                label.setAnchor((1, 1))
                label.setPos(x[-1], y[(len(y) - 1) // 2 :].max())
            else:  # Below the left end of the lower curve.
                label.setAnchor((0, 0))
                label.setPos(x[0], y[:2].min())
            self.plotItem.addItem(label, ignoreBounds=True)

    def _set_axes(self, curves: DiagnosticCurves, x: np.ndarray, log_values: np.ndarray) -> None:
        label_margin = 0.2 * np.ptp(log_values) if curves.has_labels else 0
        low = np.floor(log_values.min() - label_margin)
        high = np.ceil(log_values.max())
        exponents = np.arange(low, high + 1, 1 + (high - low) // 4)
        self.getAxis("left").setTicks([[(value, _format_power_of_ten(int(value))) for value in exponents]])
        x_ticks = list(zip(x, map(str, curves.counts), strict=True))
        self.getAxis("bottom").setTicks([x_ticks[:: 1 + len(x) // 7]])
        self.plotItem.setRange(
            xRange=(x[0], x[-1] + 0.04 * np.ptp(x)),
            yRange=(low, max(high, log_values.max() + (high - low) / 5)),
        )


def _format_power_of_ten(exponent: int) -> str:
    return f"{10.0**exponent:g}" if -2 <= exponent <= 3 else "10" + str(exponent).translate(_SUPERSCRIPTS)


class DiagnosticCard(Card):
    """Runs `compute_curves` on `job` for each fit, and shows the curves or the reason why there are none."""

    def __init__(
        self,
        document: SurfacesDocument,
        job: Job,
        compute_curves: Callable[[SurfaceFitResult, Progress], DiagnosticCurves | str],
        *,
        title: str,
        x_title: str,
        tooltip: str,
    ) -> None:
        self.summary_label = ElidedLabel(role="muted")
        self.summary_label.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.message_label = create_label(role="muted", wrap=True)
        self.message_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._stack = QStackedLayout()
        self._stack.addWidget(self.message_label)
        super().__init__(create_row(create_label(title, "title"), (self.summary_label, 1)), (self._stack, 1))
        self.setToolTip(tooltip)
        self.title = title
        self.curves: DiagnosticCurves | None = None
        self._x_title = x_title
        self._document = document
        self._job = job
        self._compute_curves = compute_curves
        document.source_changed.connect(partial(self._show_curves, "Measuring…"))
        document.state_changed.connect(self._restart_job)
        document.result_changed.connect(self._restart_job)

    def _restart_job(self) -> None:
        self._job.cancel()
        if self._document.is_current and not self._document.is_previewing:
            self._job.start(partial(self._compute_curves, self._document.displayed_result), self._show_curves)

    def _show_curves(self, curves: DiagnosticCurves | str) -> None:
        if isinstance(curves, str):
            self.curves = None
            self.summary_label.setText("")
            self.message_label.setText(curves)
            self._stack.setCurrentWidget(self.message_label)
        else:
            self.curves = curves
            self.summary_label.setText(curves.summary)
            # The delay keeps the plot out of the event-loop iteration that paints the new surface.
            QTimer.singleShot(_DRAW_DELAY_MILLISECONDS, self, self._draw_curves)

    def _draw_curves(self) -> None:
        if self.curves:
            self._plot.curves = self.curves
            self._plot.apply_theme()
            self._stack.setCurrentWidget(self._plot)

    @cached_property
    def _plot(self) -> _LogLogPlot:
        """The plot is slow to construct, so that waits for the first curves."""
        plot = _LogLogPlot(self.title)
        self._stack.addWidget(plot)
        plot.set_axis_titles(self._x_title)
        return plot


def create_principal_value_card(document: SurfacesDocument, job: Job) -> DiagnosticCard:
    return DiagnosticCard(
        document,
        job,
        compute_principal_value_curves,
        title="Principal values",
        x_title="Neighbours",
        tooltip="Figure 6b: the mean spread along each local principal axis.\n"
        "Those along the surface are large, and grow with the neighbourhood.",
    )


def create_error_card(document: SurfacesDocument, job: Job) -> DiagnosticCard:
    return DiagnosticCard(
        document,
        job,
        compute_error_curves,
        title="Squared error",
        x_title="Samples",
        tooltip="Figure 6a: the mean squared error of nearest-point queries.\n"
        "Where the true shape is unknown, it is measured at samples left out of learning.",
    )
