"""Draft marks: the record, inside an exported font, of which glyphs are drafts.

The marks are a JSON object from each drafted character to its glyph's checksum. A glyph that no longer
matches has been edited, and counts as the user's own.
"""

import json
import zlib
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from fontTools.ttLib import TTFont, newTable

from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts import originals
from bilinear_studio.io.schema import SchemaError, check_stored

if TYPE_CHECKING:
    import ufoLib2

_UFO_LIB_KEY = "org.bilinearstudio.drafts"
_META_TAG = "BLST"  # Uppercase tags are for private use.

type DraftMarks = dict[str, int]


def find_drafted_characters(marks: DraftMarks, glyphs: Mapping[str, Glyph]) -> str:
    """Return the characters whose `glyphs` still match their `marks`."""
    return "".join(
        character
        for character in glyphs
        if character in marks and marks[character] == _compute_checksum(glyphs[character])
    )


def mark_ufo_drafts(ufo: ufoLib2.Font, drafted: Collection[str]) -> None:
    ufo.lib[_UFO_LIB_KEY] = _serialize_marks(originals.read_ufo_glyphs(ufo), drafted)


def mark_binary_drafts(font: TTFont, drafted: Collection[str]) -> TTFont:
    """Return a copy of `font` with marks. The checksums are of the outlines as read back, after rounding."""
    binary = originals.serialize_binary(font)
    font = originals.open_binary(binary)
    if "meta" in font:
        font["meta"].data.pop(_META_TAG, None)
    if drafted:
        glyphs = originals.read_binary_glyphs(binary, frozenset(drafted))
        font["meta"] = font.get("meta") or newTable("meta")
        font["meta"].data[_META_TAG] = _serialize_marks(glyphs, drafted).encode()
    return font


def read_draft_marks(font: TTFont | ufoLib2.Font) -> DraftMarks:
    """Return the marks of `font`, which may have none. Malformed marks raise `SchemaError`."""
    if isinstance(font, TTFont):
        key = _META_TAG
        stored = font["meta"].data.get(key) if "meta" in font else None
    else:
        key = _UFO_LIB_KEY
        stored = font.lib.get(key)
    if stored is None:
        return {}
    check_stored(isinstance(stored, str | bytes), f"the draft marks under {key} are not text")
    try:
        marks: DraftMarks = msgspec.json.decode(stored, type=DraftMarks)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SchemaError(f"the draft marks under {key} are invalid: {error}") from error
    return marks


def _serialize_marks(glyphs: Mapping[str, Glyph], drafted: Collection[str]) -> str:
    marks = {
        character: _compute_checksum(glyph) for character, glyph in glyphs.items() if character in drafted
    }
    return json.dumps(marks)


def _compute_checksum(glyph: Glyph) -> int:
    numbers = np.concatenate([[glyph.advance], *(contour.ravel() for contour in glyph.contours)])
    return zlib.crc32(np.rint(numbers * 1e5).astype("<i8").tobytes())
