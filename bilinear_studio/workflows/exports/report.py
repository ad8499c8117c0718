"""A report: one Markdown page, with a CSV for each of its tables and a PNG for each of its figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from bilinear_studio.io.images import quantize_pixels, write_picture
from bilinear_studio.io.overwrite import get_active_policy, write_output
from bilinear_studio.io.tables.table import write_table
from bilinear_studio.workflows.exports.drawing import (
    SECONDARY_TEXT_COLOUR,
    TEXT_COLOUR,
    elide_text,
    load_label_font,
)

# In pixels.
GAP = 4
MARGIN = 20
FONT_SIZE = 14
COLUMN_FONT_SIZE = 12
LINE_HEIGHT = 24
MAX_ROW_LABEL_WIDTH = 220

REPORT_NAME = "report.md"


@dataclass(frozen=True)
class ReportTable:
    """A table of a report. `name` is the stem of its CSV file."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    @property
    def file_name(self) -> str:
        return f"{self.name}.csv"


@dataclass(frozen=True)
class ReportFigure:
    """A figure of a report. `name` is the stem of its PNG file."""

    name: str
    caption: str
    image: Image.Image

    @property
    def file_name(self) -> str:
        return f"{self.name}.png"


@dataclass(frozen=True)
class ReportSection:
    """A section of a report. A string in `parts` is a paragraph."""

    title: str
    parts: Sequence[str | ReportTable | ReportFigure]


def check_report_outputs(directory: Path, sections: Sequence[ReportSection]) -> None:
    """Raise `InputError` unless the page and the files of `sections` may all be written in `directory`."""
    names = [part.file_name for section in sections for part in section.parts if not isinstance(part, str)]
    paths = [directory / name for name in (REPORT_NAME, *names)]
    policy = get_active_policy()
    policy.check_outside_inputs(*paths)
    policy.check_outputs(*paths)


def write_report(output_directory: Path, title: str, sections: Sequence[ReportSection]) -> Path:
    """Write the page, tables and figures into `output_directory`, and return the page's path."""
    check_report_outputs(output_directory, sections)
    blocks = [f"# {title}"]
    for section in sections:
        blocks.append(f"## {section.title}")
        for part in section.parts:
            if isinstance(part, ReportTable):
                write_table(output_directory / part.file_name, part.header, part.rows)
                lines = (part.header, ["---"] * len(part.header), *part.rows)
                blocks.append("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines))
            elif isinstance(part, ReportFigure):
                write_picture(output_directory / part.file_name, np.asarray(part.image))
                blocks.append(f"![]({part.file_name})\n\n{part.caption}")
            else:
                blocks.append(part)
    path = output_directory / REPORT_NAME
    with write_output(path) as temporary_path:
        temporary_path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return path


def render_image_grid(
    images: Sequence[Sequence[np.ndarray | None]],
    rows: Sequence[str],
    columns: Sequence[str],
    title: str = "",
    height: int = 128,
) -> Image.Image:
    """Return a labelled grid of images.

    Args:
        images: Rows of grey levels from 0 to 255, all of one shape. None is an empty cell.
        rows: A label for each row, or none.
        columns: A label for each column, or none.
        title: The text above the grid.
        height: The height of each image, in pixels.
    """
    shape = next(pixels.shape for row_images in images for pixels in row_images if pixels is not None)
    width = max(1, round(height * shape[1] / shape[0]))
    font = load_label_font(FONT_SIZE)
    row_labels = [elide_text(label, FONT_SIZE, MAX_ROW_LABEL_WIDTH) for label in rows]
    left = MARGIN + round(max(map(font.getlength, row_labels), default=0)) + 2 * GAP
    top = MARGIN + (LINE_HEIGHT if title else 0) + (LINE_HEIGHT if columns else 0)
    right = left + max(max(map(len, images)) * (width + GAP), round(font.getlength(title)))
    bottom = top + len(images) * (height + GAP)
    page = Image.new("RGB", (right + MARGIN, bottom + MARGIN), "white")
    draw = ImageDraw.Draw(page)
    draw.text((left, MARGIN), title, fill=TEXT_COLOUR, font=font)
    for column, label in enumerate(columns):
        position = (left + column * (width + GAP) + width / 2, top - GAP)
        text = elide_text(label, COLUMN_FONT_SIZE, width)
        draw.text(
            position, text, fill=SECONDARY_TEXT_COLOUR, font=load_label_font(COLUMN_FONT_SIZE), anchor="md"
        )
    for row, row_images in enumerate(images):
        y = top + row * (height + GAP)
        if row_labels:
            draw.text(
                (left - 2 * GAP, y + height / 2),
                row_labels[row],
                fill=SECONDARY_TEXT_COLOUR,
                font=font,
                anchor="rm",
            )
        for column, pixels in enumerate(row_images):
            if pixels is not None:
                tile = Image.fromarray(quantize_pixels(pixels)).resize(
                    (width, height), Image.Resampling.LANCZOS
                )
                page.paste(tile, (left + column * (width + GAP), y))
    return page


def stack_horizontally(*images: Image.Image) -> Image.Image:
    """Return `images` from left to right, aligned at the top, on white."""
    size = (sum(image.width for image in images), max(image.height for image in images))
    page = Image.new("RGB", size, "white")
    left = 0
    for image in images:
        page.paste(image, (left, 0))
        left += image.width
    return page
