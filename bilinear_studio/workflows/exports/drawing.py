"""Drawing primitives for exports: text, and observations as images or, for measurements, as curves."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bilinear_studio.bilinear.grid import Layout
from bilinear_studio.io.images import quantize_pixels

TEXT_COLOUR = "#20242b"
SECONDARY_TEXT_COLOUR = "#667080"
CURVE_COLOUR = "#0072b2"
HIGHLIGHT_COLOUR = "#e69f00"
PLOT_BACKGROUND_COLOUR = "#f5f6f8"
CHART_SIZE = (720, 450)
CHART_FONT_SIZE = 14
MAX_FEATURE_TICKS = 12
MAX_VALUE_INTERVALS = 7
MIN_VIDEO_SIDE = 384
SUPERSAMPLING_FACTOR = 3
"""Curves are drawn at this scale and then downscaled, because Pillow does not antialias lines."""

type Size = tuple[int, int]
"""Width and height in pixels."""
type Limits = tuple[float, float]
"""The minimum and maximum of a value axis."""


@cache
def load_label_font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Return a system font of `size` pixels with accents and phonetic letters, which Pillow's own lacks."""
    for name in ("DejaVuSans.ttf", "NotoSans-Regular.ttf", "segoeui.ttf", "Arial Unicode.ttf"):
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def elide_text(text: str, size: int, width: float) -> str:
    """Return `text` as one line within `width` pixels. The middle is elided: labels differ at the ends."""
    text = " ".join(text.split())
    elided = text
    end_length = min(len(text) // 2, int(width))
    while end_length and load_label_font(size).getlength(elided) > width:
        elided = f"{text[:end_length]}…{text[-end_length:]}"
        end_length -= 1
    return elided


def render_image(layout: Layout, observation: np.ndarray) -> Image.Image:
    """Return `observation` [K], in grey levels, as an image of `layout.picture_shape`."""
    return Image.fromarray(quantize_pixels(observation).reshape(layout.picture_shape))


def upscale_image(image: Image.Image) -> Image.Image:
    """Return `image` enlarged by an integer factor, so that its longer side is at least `MIN_VIDEO_SIDE`."""
    factor = math.ceil(MIN_VIDEO_SIDE / max(image.size))
    return image.resize((image.width * factor, image.height * factor), Image.Resampling.BICUBIC)


def compute_value_limits(observations: Sequence[np.ndarray] | np.ndarray) -> Limits:
    """Return the range of all values of `observations`, with a margin."""
    minimum = min(float(observation.min()) for observation in observations)
    maximum = max(float(observation.max()) for observation in observations)
    margin = 0.06 * (maximum - minimum) or 1
    return minimum - margin, maximum + margin


def render_curve(observation: np.ndarray, limits: Limits, size: Size) -> Image.Image:
    """Return `observation` [K] as a curve without axes. Each feature is centred in 1 / K of the width."""
    width, height = (SUPERSAMPLING_FACTOR * side for side in size)
    image = Image.new("RGB", (width, height), PLOT_BACKGROUND_COLOUR)
    draw = ImageDraw.Draw(image)
    x = (np.arange(len(observation)) + 0.5) * width / len(observation)
    y = np.interp(observation, limits, (height, 0))
    points = list(zip(x.tolist(), y.tolist(), strict=True))
    line_width = max(SUPERSAMPLING_FACTOR + 1, height // 160)
    draw.line(points, fill=CURVE_COLOUR, width=line_width)
    if len(points) * line_width * 6 < width:
        for point in points:
            draw.circle(point, radius=1.6 * line_width, fill=CURVE_COLOUR)
    return image.reduce(SUPERSAMPLING_FACTOR)


def render_chart(layout: Layout, observation: np.ndarray, limits: Limits) -> Image.Image:
    """Return `observation` [K] as a curve with a value axis and feature names, in `CHART_SIZE` pixels."""
    left = 84
    top = 20
    plot_width = CHART_SIZE[0] - left - 20
    plot_height = CHART_SIZE[1] - top - 44
    image = Image.new("RGB", CHART_SIZE, "white")
    image.paste(render_curve(observation, limits, (plot_width, plot_height)), (left, top))
    draw = ImageDraw.Draw(image)
    font = load_label_font(CHART_FONT_SIZE)
    for value in _compute_tick_values(*limits):
        y = top + float(np.interp(value, limits, (plot_height, 0)))
        draw.line([(left - 5, y), (left, y)], fill=SECONDARY_TEXT_COLOUR)
        draw.text((left - 9, y), f"{value:g}", fill=SECONDARY_TEXT_COLOUR, font=font, anchor="rm")
    feature_count = len(observation)
    stride = math.ceil(feature_count / MAX_FEATURE_TICKS)
    for index in range(0, feature_count, stride):
        name = layout.features[index] if layout.features else str(index + 1)
        text = elide_text(name, CHART_FONT_SIZE, plot_width * stride / feature_count - 4)
        x = left + (index + 0.5) * plot_width / feature_count
        draw.text((x, top + plot_height + 10), text, fill=TEXT_COLOUR, font=font, anchor="ma")
    return image


def _compute_tick_values(minimum: float, maximum: float) -> np.ndarray:
    """Return the multiples, within the range, of 1, 2 or 5 times a power of ten."""
    extent = maximum - minimum
    steps = 10 ** np.floor(np.log10(extent / MAX_VALUE_INTERVALS)) * np.array([1, 2, 5, 10])
    step = float(steps[np.argmax(extent / steps <= MAX_VALUE_INTERVALS)])
    return np.arange(math.ceil(minimum / step), math.floor(maximum / step) + 1) * step
