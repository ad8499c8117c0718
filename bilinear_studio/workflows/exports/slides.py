"""Labelled figures and movies at the resolution of a presentation slide."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from bilinear_studio.bilinear.grid import Layout
from bilinear_studio.io.images import write_picture
from bilinear_studio.workflows.exports.drawing import (
    MIN_VIDEO_SIDE,
    SECONDARY_TEXT_COLOUR,
    TEXT_COLOUR,
    Limits,
    Size,
    compute_value_limits,
    elide_text,
    load_label_font,
    render_chart,
    render_curve,
    render_image,
)

FPS = 25
CHARTS_PER_ROW = 3
# In pixels.
SLIDE_WIDTH = 1920
SLIDE_HEIGHT = 1080
MOVIE_SIDE = 672
MARGIN = 48
GAP = 24
LINE_HEIGHT = 64
ROW_LABEL_WIDTH = 200
TITLE_FONT_SIZE = 40
MAX_LABEL_FONT_SIZE = 30
MIN_LABEL_FONT_SIZE = 18
MAX_TILE_HEIGHT = SLIDE_HEIGHT - 2 * (MARGIN + LINE_HEIGHT)


def export_strip(path: Path, layout: Layout, title: str, observations: Mapping[str, np.ndarray]) -> None:
    """Save `observations`, each [K], side by side above their names. All curves have the same limits."""
    column_count = len(observations) if layout.picture_shape else min(len(observations), CHARTS_PER_ROW)
    row_count = math.ceil(len(observations) / column_count)
    max_size = ((SLIDE_WIDTH - 2 * MARGIN + GAP) // column_count - GAP, MAX_TILE_HEIGHT)
    limits = compute_value_limits(list(observations.values()))
    tiles = [_render_tile(layout, observation, max_size, limits) for observation in observations.values()]
    column_pitch = tiles[0].width + GAP
    row_pitch = tiles[0].height + LINE_HEIGHT
    page, draw = _create_page(title, column_count * column_pitch - GAP, row_count * row_pitch - GAP)
    for index, (name, tile) in enumerate(zip(observations, tiles, strict=True)):
        row, column = divmod(index, column_count)
        left = MARGIN + column * column_pitch
        top = MARGIN + LINE_HEIGHT + row * row_pitch
        page.paste(tile, (left, top))
        _draw_label(draw, name, (left + tile.width / 2, top + tile.height + LINE_HEIGHT / 2), tile.width)
    write_picture(path, np.asarray(page))


def export_matrix(
    path: Path, layout: Layout, title: str, rows: Sequence[str], columns: Sequence[str], cells: np.ndarray
) -> None:
    """Save `cells` [len(rows), len(columns), K] as a labelled grid. Each curve has its own limits."""
    gap = GAP // 3
    max_size = (
        (SLIDE_WIDTH - 2 * MARGIN - ROW_LABEL_WIDTH) // len(columns) - gap,
        MAX_TILE_HEIGHT // len(rows) - gap,
    )

    def render_cell(observation: np.ndarray) -> Image.Image:
        if layout.picture_shape:
            return _render_tile(layout, observation, max_size)
        return render_curve(observation, compute_value_limits([observation]), max_size)

    tiles = {index: render_cell(cells[index]) for index in np.ndindex(cells.shape[:2])}
    column_pitch = tiles[0, 0].width + gap
    row_pitch = tiles[0, 0].height + gap
    page, draw = _create_page(
        title,
        width=ROW_LABEL_WIDTH + len(columns) * column_pitch - gap,
        height=LINE_HEIGHT + len(rows) * row_pitch - gap,
    )
    left = MARGIN + ROW_LABEL_WIDTH
    top = MARGIN + 2 * LINE_HEIGHT
    for (row, column), tile in tiles.items():
        page.paste(tile, (left + column * column_pitch, top + row * row_pitch))
    for column, label in enumerate(columns):
        position = (left + (column + 0.5) * column_pitch, top - MAX_LABEL_FONT_SIZE)
        _draw_label(draw, label, position, max_width=column_pitch - gap)
    for row, label in enumerate(rows):
        _draw_label(draw, label, (left - GAP, top + (row + 0.5) * row_pitch), ROW_LABEL_WIDTH, anchor="rm")
    write_picture(path, np.asarray(page))


def export_captioned_movie(
    path: Path, layout: Layout, frames: Iterable[tuple[np.ndarray, str]], limits: Limits = (0, 255)
) -> None:
    """Save `frames`, each an observation [K] and its caption. A GIF is smaller. `limits` is for curves."""
    from bilinear_studio.io.video.writing import write_movie  # PyAV is slow to import.

    side = MIN_VIDEO_SIDE if path.suffix.lower() == ".gif" else MOVIE_SIDE
    background_colour = "black" if layout.picture_shape else "white"
    text_colour = "white" if layout.picture_shape else TEXT_COLOUR

    def render_frames() -> Iterator[np.ndarray]:
        for observation, caption in frames:
            tile = _render_tile(layout, observation, (side, side), limits)
            font_size = max(14, tile.height // 30)
            frame = Image.new(tile.mode, (tile.width, tile.height + 2 * font_size), background_colour)
            frame.paste(tile)
            ImageDraw.Draw(frame).text(
                (tile.width / 2, tile.height + font_size),
                elide_text(caption, font_size, tile.width - font_size),
                fill=text_colour,
                font=load_label_font(font_size),
                anchor="mm",
            )
            yield np.asarray(frame)

    write_movie(path, render_frames(), FPS)


def _render_tile(
    layout: Layout, observation: np.ndarray, max_size: Size, limits: Limits = (0, 255)
) -> Image.Image:
    """Return an image scaled to fit `max_size`, or for measurements a chart, whose size is fixed."""
    if not layout.picture_shape:
        return render_chart(layout, observation, limits)
    image = render_image(layout, observation)
    scale = min(max_size[0] / image.width, max_size[1] / image.height)
    width, height = (max(1, round(side * scale)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC)


def _create_page(title: str, width: int, height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    """Return a white page with `width` × `height` pixels of space below `title`, and its drawing context."""
    page = Image.new("RGB", (width + 2 * MARGIN, height + LINE_HEIGHT + 2 * MARGIN), "white")
    draw = ImageDraw.Draw(page)
    text = elide_text(title, TITLE_FONT_SIZE, width)
    draw.text((MARGIN, MARGIN), text, fill=TEXT_COLOUR, font=load_label_font(TITLE_FONT_SIZE), anchor="lt")
    return page, draw


def _draw_label(
    draw: ImageDraw.ImageDraw, text: str, position: tuple[float, float], max_width: int, anchor: str = "mm"
) -> None:
    """Draw `text` in the largest font that fits `max_width` pixels, or elided in the smallest."""
    sizes = range(MAX_LABEL_FONT_SIZE, MIN_LABEL_FONT_SIZE, -2)
    size = next(
        (size for size in sizes if load_label_font(size).getlength(text) <= max_width), MIN_LABEL_FONT_SIZE
    )
    draw.text(
        position,
        elide_text(text, size, max_width),
        fill=SECONDARY_TEXT_COLOUR,
        font=load_label_font(size),
        anchor=anchor,
    )
