"""Small line and scatter plots for the report, drawn with Pillow."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from bilinear_studio.workflows.exports.drawing import (
    CURVE_COLOUR,
    HIGHLIGHT_COLOUR,
    SECONDARY_TEXT_COLOUR,
    SUPERSAMPLING_FACTOR,
    TEXT_COLOUR,
    load_label_font,
)

GREEN = "#009e73"
_GRID_COLOUR = "#e3e6eb"
# In pixels.
_PANEL_SIZE = 440
_MARGIN = 24
_FONT_SIZE = 14


class PlotPanel:
    """A titled plot. Points are in data units, and radii and widths in pixels unless stated otherwise.

    Args:
        title: The heading.
        low: The data point [2] at the lower left corner of `box`.
        high: The data point [2] at its upper right corner.
        box: The left, top, right and bottom of the plot area, in pixels.
        width: The width of the image, in pixels.
    """

    def __init__(
        self,
        title: str,
        low: np.ndarray,
        high: np.ndarray,
        box: tuple[int, int, int, int],
        width: int = _PANEL_SIZE,
    ) -> None:
        size = (SUPERSAMPLING_FACTOR * width, SUPERSAMPLING_FACTOR * (_PANEL_SIZE + _MARGIN))
        self._image = Image.new("RGB", size, "white")
        self._draw = ImageDraw.Draw(self._image, "RGBA")
        left, top, right, bottom = box
        self._scale = np.array([right - left, top - bottom]) / (high - low)
        self._offset = np.array([left, bottom]) - low * self._scale
        title_position = (SUPERSAMPLING_FACTOR * _MARGIN, SUPERSAMPLING_FACTOR * 14)
        self._draw.text(
            title_position, title, TEXT_COLOUR, load_label_font(SUPERSAMPLING_FACTOR * _FONT_SIZE)
        )

    @classmethod
    def from_points(cls, title: str, points: np.ndarray) -> PlotPanel:
        """Return an empty square panel, with equal scales, that just contains `points` [N, 2]."""
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        half_side = np.ptp(points, axis=0).max() / 2
        box = (_MARGIN, 2 * _MARGIN, _PANEL_SIZE - _MARGIN, _PANEL_SIZE)
        return cls(title, centre - half_side, centre + half_side, box)

    def draw_line(self, points: np.ndarray, colour: str, width: float = 2, opacity: float = 1) -> None:
        coordinates = self._to_pixels(points).ravel().tolist()
        self._draw.line(coordinates, _to_rgba(colour, opacity), round(SUPERSAMPLING_FACTOR * width), "curve")

    def draw_dots(self, points: np.ndarray, colour: str, radius: float = 2, opacity: float = 1) -> None:
        for centre in self._to_pixels(points).tolist():
            self._draw.circle(centre, SUPERSAMPLING_FACTOR * radius, _to_rgba(colour, opacity))

    def draw_disc(self, centre: np.ndarray, radius: float, colour: str) -> None:
        """Draw a translucent disc, whose `radius` is in data units."""
        self._draw.circle(
            self._to_pixels(centre).tolist(),
            SUPERSAMPLING_FACTOR * radius * self._scale[0],
            fill=_to_rgba(colour, 0.12),
            outline=_to_rgba(colour, 0.7),
            width=SUPERSAMPLING_FACTOR,
        )

    def draw_text(
        self,
        point: Sequence[float],
        text: str,
        *,
        offset: Sequence[float],
        anchor: str,
        colour: str = SECONDARY_TEXT_COLOUR,
    ) -> None:
        """Draw `text` at `offset` pixels from `point`. `anchor` is one of Pillow's, such as "ma"."""
        position = self._to_pixels(np.array(point)) + SUPERSAMPLING_FACTOR * np.array(offset)
        font = load_label_font(SUPERSAMPLING_FACTOR * (_FONT_SIZE - 1))
        self._draw.text(position.tolist(), text, colour, font, anchor)

    def render_image(self) -> Image.Image:
        return self._image.reduce(SUPERSAMPLING_FACTOR)

    def _to_pixels(self, points: np.ndarray) -> np.ndarray:
        pixels: np.ndarray = SUPERSAMPLING_FACTOR * (points * self._scale + self._offset)
        return pixels


def render_log_chart(
    title: str, x_title: str, x_values: Sequence[int], series: Mapping[str, np.ndarray]
) -> Image.Image:
    """Plot up to three named `series` over `x_values`, on logarithmic axes."""
    log_x = np.log10(x_values)
    log_series = np.log10(list(series.values()))
    left, right = log_x[[0, -1]]
    bottom = np.floor(log_series.min())
    top = np.ceil(log_series.max())
    box = (76, 3 * _MARGIN + 8, 620, _PANEL_SIZE - 32)
    panel = PlotPanel(title, np.array([left, bottom]), np.array([right, top]), box, width=660)
    for exponent in range(int(bottom), int(top) + 1):
        label = f"{10.0**exponent:g}" if exponent > -4 else f"1e{exponent}"
        panel.draw_line(np.array([[left, exponent], [right, exponent]]), _GRID_COLOUR, width=1)
        panel.draw_text((left, exponent), label, offset=(-10, 0), anchor="rm")
    for value, x in zip(x_values, log_x, strict=True):
        panel.draw_text((x, bottom), str(value), offset=(0, 8), anchor="ma")
    panel.draw_text(((left + right) / 2, bottom), x_title, offset=(0, 30), anchor="ma")
    for index, (name, log_y, colour) in enumerate(
        zip(series, log_series, (HIGHLIGHT_COLOUR, CURVE_COLOUR, GREEN), strict=False)
    ):
        points = np.column_stack([log_x, log_y])
        panel.draw_line(points, colour)
        panel.draw_dots(points, colour, radius=3.5)
        panel.draw_text((left, top), f"● {name}", offset=(180 * index, -20), anchor="lm", colour=colour)
    return panel.render_image()


def _to_rgba(colour: str, opacity: float) -> tuple[int, ...]:
    return (*ImageColor.getrgb(colour), round(255 * opacity))
