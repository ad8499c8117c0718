"""The user's original font as bytes: one static OpenType face or a zipped UFO."""

import io
import logging
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from fontTools.pens.basePen import MissingComponentError
from fontTools.ttLib import TTFont

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import OperationCancelledError
from bilinear_studio.glyphs.outlines import OutlinePen, compute_signed_area, reverse_contour
from bilinear_studio.glyphs.typeface import Glyph

if TYPE_CHECKING:
    import ufoLib2

UFO_MARKER = "metainfo.plist"
DEFAULT_UNITS_PER_EM = 1000
# Glyphs from this code point on are exported but not read: there can be tens of thousands, and none is used.
_CJK_START = 0x2E80

# These libraries log details of a font that its user cannot act on.
for _library in ("fontTools", "ufo2ft", "extractor"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


@contextmanager
def wrap_font_errors(message: str, *, include_cause: bool = False) -> Iterator[None]:
    """Raise `InputError(message)` for an error of any type, since font libraries have none for bad data."""
    try:
        yield
    except InputError, OperationCancelledError, MemoryError, FileNotFoundError, PermissionError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"{message}: {cause}" if include_cause else message) from error


def is_ufo(original: bytes) -> bool:
    return original.startswith(b"PK")


def open_binary(original: bytes) -> TTFont:
    return TTFont(io.BytesIO(original), recalcTimestamp=False)


def serialize_binary(font: TTFont) -> bytes:
    stream = io.BytesIO()
    font.save(stream)
    return stream.getvalue()


def open_ufo(original: bytes) -> ufoLib2.Font:
    import ufoLib2

    with TemporaryDirectory() as directory:
        path = Path(directory, "font.ufoz")
        path.write_bytes(original)
        return ufoLib2.Font.open(path, lazy=False)


def serialize_ufo(ufo: ufoLib2.Font) -> bytes:
    with TemporaryDirectory() as directory:
        path = Path(directory, "font.ufoz")
        ufo.save(path, structure="zip")
        return path.read_bytes()


def get_ufo_character_map(ufo: ufoLib2.Font) -> dict[int, str]:
    """Return the glyph name of each code point."""
    return {code_point: str(glyph.name) for glyph in ufo for code_point in glyph.unicodes}


def get_ufo_units_per_em(ufo: ufoLib2.Font) -> float:
    return ufo.info.unitsPerEm or DEFAULT_UNITS_PER_EM


@lru_cache(2)  # Reading, kerning and exporting all call this, and a large font takes seconds.
def read_binary_glyphs(original: bytes, characters: frozenset[str] | None = None) -> Mapping[str, Glyph]:
    """Return the glyphs of `characters`, or by default all, from the OpenType font `original`."""
    font = open_binary(original)
    notdef_name = font.getGlyphName(0)
    glyph_names = {
        code_point: name
        for code_point, name in (font.getBestCmap() or {}).items()
        if name != notdef_name and (characters is None or chr(code_point) in characters)
    }
    return _read_glyphs(font.getGlyphSet(), glyph_names, font["head"].unitsPerEm)


def read_ufo_glyphs(ufo: ufoLib2.Font) -> dict[str, Glyph]:
    return _read_glyphs(ufo, get_ufo_character_map(ufo), get_ufo_units_per_em(ufo))


def orient_anticlockwise(glyph: Glyph) -> Glyph:
    """Reverse `glyph` if it winds clockwise, as TrueType outlines do and drawings may."""
    if sum(map(compute_signed_area, glyph.contours)) < 0:
        return Glyph(tuple(map(reverse_contour, glyph.contours)), glyph.advance)
    return glyph


def _read_glyphs(glyph_set: Any, glyph_names: Mapping[int, str], units_per_em: float) -> dict[str, Glyph]:
    """Return the spaces and non-empty glyphs of a fontTools glyph set or a UFO, in ems, by character."""
    if not 16 <= units_per_em <= 16384:
        raise ValueError(f"unitsPerEm must be from 16 to 16384, not {units_per_em}.")
    glyphs = {}
    for code_point, name in sorted(glyph_names.items()):
        if code_point >= _CJK_START or unicodedata.category(character := chr(code_point)) == "Cc":
            continue
        source_glyph = glyph_set[name]
        pen = OutlinePen(glyph_set)
        pen.skipMissingComponents = False  # By default, part of the letter would silently be left out.
        try:
            source_glyph.draw(pen)
        except MissingComponentError as error:
            raise ValueError(f"the glyph {name} uses a component, {error}, that does not exist.") from error
        glyph = pen.get_glyph(source_glyph.width, units_per_em)
        if not all(abs(values).max() < 1000 for values in (np.array(glyph.advance), *glyph.contours)):
            raise ValueError(f"the glyph {name} has a coordinate of 1000 ems or more.")
        glyph = orient_anticlockwise(glyph)
        if any(abs(compute_signed_area(contour)) > 1e-9 for contour in glyph.contours) or character.isspace():
            glyphs[character] = glyph
    return glyphs
