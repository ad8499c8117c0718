"""Contact sheets: every cell of a model on one labelled page."""

from collections.abc import Callable
from itertools import product
from math import ceil, prod, sqrt

import numpy as np
from PIL import Image, ImageDraw

from bilinear_studio.bilinear.mixing import Mixer
from bilinear_studio.bilinear.model import Model
from bilinear_studio.core.progress import Progress
from bilinear_studio.workflows.exports.drawing import (
    HIGHLIGHT_COLOUR,
    SECONDARY_TEXT_COLOUR,
    TEXT_COLOUR,
    Size,
    compute_value_limits,
    elide_text,
    load_label_font,
    render_curve,
    render_image,
)

MAX_SHEET_CELLS = 6000
MAX_SHEET_LABELS = 100
# In pixels.
MAX_TILED_SIDE = 4096
MAX_LABEL_WIDTH = 180
MAX_CAPTION_WIDTH = 900
GAP = 4
MARGIN = 24
FONT_SIZE = 14
LINE_HEIGHT = 26


def render_contact_sheet(model: Model, progress: Progress) -> Image.Image:
    """Return a sheet with factor 0 as rows and factor 1 as columns, in a panel for each further label."""
    factors = model.layout.factors
    label_indices = _select_label_indices(model.layout.shape)
    rows, columns = label_indices[:2]
    panels = list(product(*label_indices[2:]))
    panel_column_count = int(np.clip(round(sqrt(len(panels) * len(rows) / len(columns))), 1, len(panels)))
    panel_row_count = ceil(len(panels) / panel_column_count)
    tile_width, tile_height = _compute_tile_size(
        model, column_count=panel_column_count * len(columns), row_count=panel_row_count * len(rows)
    )
    render_tile = _create_tile_renderer(model, label_indices, (tile_width, tile_height))

    row_labels = [factors[0].labels[index] for index in rows]
    column_labels = [factors[1].labels[index] for index in columns]
    column_label_width = _measure_max_width(column_labels)
    has_rotated_labels = column_label_width > tile_width
    left_inset = _measure_max_width(row_labels) + 2 * GAP
    top_inset = column_label_width + 2 * GAP if has_rotated_labels else LINE_HEIGHT
    if len(factors) > 2:
        top_inset += LINE_HEIGHT  # For the panel's title.
    panel_width = left_inset + len(columns) * (tile_width + GAP) + MARGIN
    panel_height = top_inset + len(rows) * (tile_height + GAP) + MARGIN

    caption = _format_caption(model, label_indices)
    caption_height = MARGIN + LINE_HEIGHT * len(caption)
    width = max(
        MARGIN + panel_column_count * panel_width, 2 * MARGIN + _measure_max_width(caption, MAX_CAPTION_WIDTH)
    )
    sheet = Image.new("RGB", (width, caption_height + panel_row_count * panel_height), "white")
    draw = ImageDraw.Draw(sheet)
    font = load_label_font(FONT_SIZE)
    for index, line in enumerate(caption):
        text = elide_text(line, FONT_SIZE, MAX_CAPTION_WIDTH)
        colour = SECONDARY_TEXT_COLOUR if index else TEXT_COLOUR
        draw.text((MARGIN, MARGIN + index * LINE_HEIGHT), text, fill=colour, font=font, anchor="lm")

    for panel_index, further_indices in enumerate(panels):
        panel_row, panel_column = divmod(panel_index, panel_column_count)
        left = MARGIN + panel_column * panel_width + left_inset
        top = caption_height + panel_row * panel_height + top_inset
        title = ", ".join(
            f"{factor.name} {factor.labels[index]}"
            for factor, index in zip(factors[2:], further_indices, strict=True)
        )
        draw.text(
            (left, top - top_inset),
            elide_text(title, FONT_SIZE, panel_width - left_inset),
            fill=TEXT_COLOUR,
            font=font,
        )
        column_lefts = [left + column * (tile_width + GAP) for column in range(len(columns))]
        for x, text in zip(column_lefts, column_labels, strict=True):
            label = _render_label(text)
            if has_rotated_labels:
                label = label.rotate(90, expand=True)
            sheet.paste(label, (x + (tile_width - label.width) // 2, top - GAP - label.height))
        for row, row_index in enumerate(rows):
            progress((panel_index + row / len(rows)) / len(panels))
            y = top + row * (tile_height + GAP)
            label = _render_label(row_labels[row])
            sheet.paste(label, (left - 2 * GAP - label.width, y + (tile_height - label.height) // 2))
            for x, column_index in zip(column_lefts, columns, strict=True):
                sheet.paste(render_tile((row_index, column_index, *further_indices)), (x, y))
    return sheet


def _select_label_indices(shape: tuple[int, ...]) -> list[list[int]]:
    """Return each factor's label indices: all of them, or an evenly spaced subset within the limits."""
    selected_counts = [min(label_count, MAX_SHEET_LABELS) for label_count in shape]
    while prod(selected_counts) > MAX_SHEET_CELLS:
        selected_counts[selected_counts.index(max(selected_counts))] -= 1
    return [
        np.linspace(0, label_count - 1, selected_count).round().astype(int).tolist()
        for label_count, selected_count in zip(shape, selected_counts, strict=True)
    ]


def _compute_tile_size(model: Model, column_count: int, row_count: int) -> Size:
    height, width = (model.layout.picture_shape or (72, 112))[:2]
    scale = float(np.clip(max(height, width), 96, 256)) / max(height, width)
    scale = min(scale, MAX_TILED_SIDE / (column_count * width), MAX_TILED_SIDE / (row_count * height))
    return max(round(width * scale), 16), max(round(height * scale), 16)


def _create_tile_renderer(
    model: Model, label_indices: list[list[int]], size: Size
) -> Callable[[tuple[int, ...]], Image.Image]:
    """Return a function from a cell's index to its tile. All curves have the same value limits."""
    mixer = Mixer(model)
    limits = None
    if model.layout.picture_shape is None:
        observations = (mixer.render(model.cell(cell)) for cell in product(*label_indices))
        limits = compute_value_limits([np.percentile(observation, (0, 100)) for observation in observations])

    def render_tile(cell: tuple[int, ...]) -> Image.Image:
        observation = mixer.render(model.cell(cell))
        if limits is None:
            tile = (
                render_image(model.layout, observation).resize(size, Image.Resampling.LANCZOS).convert("RGB")
            )
        else:
            tile = render_curve(observation, limits, size)
        if not model.counts[cell]:
            _mark_imputed_tile(tile)
        return tile

    return render_tile


def _mark_imputed_tile(tile: Image.Image) -> None:
    """Draw a border, and a filled corner that remains visible in a greyscale print."""
    draw = ImageDraw.Draw(tile)
    corner_side = min(tile.size) / 4
    draw.rectangle(
        (0, 0, tile.width - 1, tile.height - 1), outline=HIGHLIGHT_COLOUR, width=max(2, min(tile.size) // 40)
    )
    draw.polygon([(0, 0), (corner_side, 0), (0, corner_side)], fill=HIGHLIGHT_COLOUR)


def _format_caption(model: Model, label_indices: list[list[int]]) -> list[str]:
    factors = model.layout.factors
    model_type = "Symmetric model" if model.style is None else f"A basis for each {factors[model.style].name}"
    ranks = " × ".join(str(rank) for index, rank in enumerate(model.ranks) if index != model.style)
    axes = f"{factors[0].name} (down) × {factors[1].name} (across)"
    lines = [f"{axes}. {model_type}, rank {ranks}, {model.explained:.1%} explained."]
    if not model.counts.all():
        lines.append("Cells with an orange corner had no observation: the model filled them.")
    for factor, indices in zip(factors, label_indices, strict=True):
        if len(indices) < len(factor.labels):
            lines.append(f"{len(indices)} of the {len(factor.labels)} labels of {factor.name} are shown.")
    return lines


def _measure_max_width(texts: list[str], max_width: int = MAX_LABEL_WIDTH) -> int:
    """Return the width in pixels of the widest of `texts`, with padding, limited to `max_width`."""
    font = load_label_font(FONT_SIZE)
    return min(int(max(font.getlength(" ".join(text.split())) for text in texts)) + 2, max_width)


def _render_label(text: str) -> Image.Image:
    text = elide_text(text, FONT_SIZE, MAX_LABEL_WIDTH - 2)
    image = Image.new("RGB", (_measure_max_width([text]), FONT_SIZE + 4), "white")
    ImageDraw.Draw(image).text(
        (1, image.height / 2), text, fill=TEXT_COLOUR, font=load_label_font(FONT_SIZE), anchor="lm"
    )
    return image
