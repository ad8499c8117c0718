"""Exporting a comparison of font models as an image or a table. The last row is the true font."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image

from bilinear_studio.glyphs.model_comparison import ComparisonRow, ScoredGlyph
from bilinear_studio.glyphs.raster import rasterise
from bilinear_studio.io.images import write_picture
from bilinear_studio.io.tables.table import write_table
from bilinear_studio.workflows.exports.report import render_image_grid

TILE_SIDE = 128
MAX_COLUMN_COUNT = 13  # Further characters wrap to another block of rows.


def render_font_comparison(rows: Sequence[ComparisonRow], grey: bool = True) -> Image.Image:
    """Return a row of glyphs for each model. With `grey`, the paper's models show rasters, not outlines."""
    true_row = rows[-1]
    titles = [row.title if row is true_row else f"{row.title}, {row.overlap or 0:.2f}" for row in rows]
    blocks = []
    for characters in batched(true_row.letters, MAX_COLUMN_COUNT, strict=False):
        tiles = [[_render_tile(row.letters.get(character), grey) for character in characters] for row in rows]
        blocks.append(render_image_grid(tiles, titles, characters, height=TILE_SIDE))
    page = Image.new("RGB", (blocks[0].width, blocks[0].height * len(blocks)), "white")
    for index, block in enumerate(blocks):
        page.paste(block, (0, index * block.height))
    return page


def export_font_comparison(path: Path, rows: Sequence[ComparisonRow], grey: bool = True) -> None:
    """Save the image of `render_font_comparison`."""
    write_picture(path, np.asarray(render_font_comparison(rows, grey)))


def export_overlaps(path: Path, rows: Sequence[ComparisonRow]) -> None:
    """Save a table row for each held-out character, with each model's overlap with the true glyph."""
    *model_rows, true_row = rows

    def list_overlaps(character: str) -> list[float | None]:
        glyphs = (row.letters.get(character) for row in model_rows)
        return [None if glyph is None else round(glyph.overlap, 4) for glyph in glyphs]

    table_rows = ([character, *list_overlaps(character)] for character in true_row.letters)
    write_table(path, ["character", *(row.title for row in model_rows)], table_rows)


def _render_tile(scored_glyph: ScoredGlyph | None, use_raster: bool) -> np.ndarray | None:
    if scored_glyph is None:
        return None
    ink = (
        scored_glyph.grey.ink
        if use_raster and scored_glyph.grey
        else rasterise(scored_glyph.glyph, TILE_SIDE)
    )
    return np.asarray(
        Image.fromarray(255 * (1 - ink)).resize((TILE_SIDE, TILE_SIDE), Image.Resampling.BICUBIC)
    )
