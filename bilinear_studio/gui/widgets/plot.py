"""A pyqtgraph plot that follows the theme."""

import html

import pyqtgraph as pg

from bilinear_studio.gui import theme

pg.setConfigOptions(antialias=True, imageAxisOrder="row-major")


class ThemedPlot(pg.PlotWidget):  # type: ignore[misc]  # pyqtgraph is untyped.
    """A plot with muted axes and without pyqtgraph's context menu, whose SVG export fails.

    A subclass overrides `apply_theme` to colour its own items, and calls it once they exist.
    """

    def __init__(self, name: str) -> None:
        super().__init__(enableMenu=False)
        self.setAccessibleName(name)
        self.setMinimumSize(80, 60)
        self.plotItem.hideButtons()
        self.plotItem.setMouseEnabled(False, False)
        for side in ("left", "bottom"):
            self.getAxis(side).setStyle(tickFont=theme.get_small_font(), tickLength=3, maxTickLevel=0)
            self.getAxis(side).enableAutoSIPrefix(False)
        ThemedPlot.apply_theme(self)
        theme.changed.connect(self.apply_theme)

    def set_axis_titles(self, bottom: str = "", left: str = "") -> None:
        """Set the titles of the axes, as plain text."""
        for side, title in (("bottom", bottom), ("left", left)):
            self.getAxis(side).setLabel(html.escape(title))
            self.getAxis(side).label.setFont(theme.get_small_font())

    def apply_theme(self) -> None:
        colours = theme.get_colours()
        self.setBackground(colours.card)
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(colours.line)
            self.getAxis(side).setTextPen(colours.muted)
