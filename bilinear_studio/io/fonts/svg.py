"""Reading and writing glyphs as SVG files."""

import zlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from fontTools.pens.svgPathPen import SVGPathPen

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.glyphs.drawing_layout import Drawing, Spacing
from bilinear_studio.glyphs.outlines import compute_bounds, draw_glyph, transform_glyph
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts.metadata import compute_vertical_extent, get_drawing_file_stem
from bilinear_studio.io.fonts.originals import wrap_font_errors
from bilinear_studio.io.overwrite import get_active_policy, write_output

_UNITS_PER_EM = 1000
_MARGIN = 100
NOTICE_FILE = "LICENCE.txt"
_SPACING_ATTRIBUTES = ("data-baseline", "data-em", "data-left", "data-advance")
MAX_SVG_BYTES = 5 * 10**6


def write_svg_glyphs(
    path: Path, glyphs: Mapping[str, Glyph], drafted: Collection[str], notice: str, progress: Progress
) -> None:
    """Write each non-empty glyph into the directory `path`, on a shared canvas, with any licence `notice`.

    An earlier export's other files are removed if unedited, since they would be read as part of this font.
    """
    top, bottom = compute_vertical_extent(glyphs, _UNITS_PER_EM)
    baseline = top + _MARGIN
    height = top - bottom + 2 * _MARGIN
    texts = {NOTICE_FILE: notice + "\n"} if notice else {}
    for character, glyph in glyphs.items():
        if not glyph.contours:
            continue
        left, _, right, _ = compute_bounds(glyph)
        origin = _MARGIN + round(max(0, -left) * _UNITS_PER_EM)
        width = origin + round(max(right, glyph.advance) * _UNITS_PER_EM) + _MARGIN
        pen = SVGPathPen(None, lambda number: f"{round(number, 3):.7g}")
        draw_glyph(transform_glyph(glyph, ((_UNITS_PER_EM, 0), (0, -_UNITS_PER_EM)), (origin, baseline)), pen)
        values = baseline, _UNITS_PER_EM, origin, round(glyph.advance * _UNITS_PER_EM, 3)
        attributes = " ".join(
            f'{key}="{value}"' for key, value in zip(_SPACING_ATTRIBUTES, values, strict=True)
        )
        body = f'\n<path d="{pen.getCommands()}"/>\n</svg>\n'
        mark = _format_draft_mark(body) if character in drafted else 'data-drafted="false"'
        head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {attributes} {mark}>'
        texts[_get_file_name(character)] = head + body
    policy = get_active_policy()
    paths = [path / name for name in texts]
    policy.check_outputs(*paths)
    for index, (name, text) in enumerate(texts.items()):
        progress(index / len(texts))
        with write_output(path / name) as temporary_path:
            temporary_path.write_text(text, "utf-8")
    policy.remove_stale_outputs({*path.glob("*.svg"), path / NOTICE_FILE} - set(paths))


def list_glyph_paths(directory: Path, characters: Iterable[str]) -> list[Path]:
    """Return the paths to which `write_svg_glyphs` writes `characters`."""
    return [directory / _get_file_name(character) for character in characters]


def _get_file_name(character: str) -> str:
    return f"{get_drawing_file_stem(character)}.svg"


def _format_draft_mark(body: str) -> str:
    return f'data-drafted="true" data-checksum="{zlib.crc32(body.encode())}"'


def is_draft(path: Path) -> bool:
    """Return whether the SVG at `path` is an exported draft that has not been edited since."""
    head, _, body = path.read_text("utf-8", "replace").partition(">")
    return _format_draft_mark(body) in head


def read_svg(path: Path) -> Drawing:
    """Read a drawing, in the units of its view box."""
    from bilinear_studio.io.fonts.svg_ink import extract_ink  # svgelements is slow to import.
    from bilinear_studio.io.fonts.svg_tree import parse_svg

    if path.stat().st_size > MAX_SVG_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_SVG_BYTES // 10**6} MB for an SVG glyph.")
    with wrap_font_errors(f"{path} is not a valid SVG", include_cause=True):
        svg = parse_svg(path)
        ink, height = extract_ink(path, svg)
        spacing_values = [float(svg.values[key]) for key in _SPACING_ATTRIBUTES if key in svg.values]
        has_spacing = len(spacing_values) == len(_SPACING_ATTRIBUTES) and all(
            abs(value) < 1e7 for value in spacing_values
        )
        return Drawing(ink, height, Spacing(*spacing_values) if has_spacing else None)
