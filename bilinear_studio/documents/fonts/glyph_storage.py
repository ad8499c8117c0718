"""Glyphs in a project file: a JSON record for each glyph, and all contours in two arrays."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated

import msgspec
import numpy as np

from bilinear_studio.glyphs.typeface import Contour, Glyph
from bilinear_studio.io.schema import FiniteFloat, Index, check_stored, get_stored_array

Character = Annotated[str, msgspec.Meta(min_length=1, max_length=1)]


class StoredGlyph(msgspec.Struct):
    """The field names are the stored keys: see docs/formats.md.

    Attributes:
        contours: The start and stop indices of the glyph's contours in the array `lengths`.
        advance: The advance width in ems.
    """

    contours: tuple[Index, Index]
    advance: FiniteFloat


class GlyphEncoder:
    """Converts glyphs to records, and accumulates their contours for `create_arrays`."""

    def __init__(self) -> None:
        self._contours: list[Contour] = []

    def encode_glyph(self, glyph: Glyph) -> StoredGlyph:
        start_index = len(self._contours)
        self._contours.extend(glyph.contours)
        return StoredGlyph(contours=(start_index, len(self._contours)), advance=float(glyph.advance))

    def encode_glyphs(self, glyphs: Mapping[str, Glyph]) -> dict[str, StoredGlyph]:
        return {character: self.encode_glyph(glyph) for character, glyph in glyphs.items()}

    def create_arrays(self) -> dict[str, np.ndarray]:
        """Return `segments` [segment_count, 3, 2], in ems, and each contour's segment count, `lengths`."""
        return {
            "segments": np.concatenate([np.zeros((0, 3, 2)), *self._contours]),
            "lengths": np.array([len(contour) for contour in self._contours], int),
        }


class GlyphDecoder:
    """The inverse of `GlyphEncoder`. Inconsistent arrays or records raise a `SchemaError`."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        lengths = get_stored_array(arrays, "lengths", (None,), kinds="iu").tolist()
        check_stored(all(length > 0 for length in lengths), "the array lengths must be positive")
        segments = get_stored_array(arrays, "segments", (sum(lengths), 3, 2)).astype(float, copy=False)
        offsets = np.cumsum([0, *lengths])
        self._contours = [segments[start:stop] for start, stop in pairwise(offsets)]

    def decode_glyph(self, record: StoredGlyph) -> Glyph:
        start_index, stop_index = record.contours
        check_stored(
            start_index <= stop_index <= len(self._contours),
            f"contours must be a range of the {len(self._contours)} stored contours, got {record.contours}",
        )
        return Glyph(tuple(self._contours[start_index:stop_index]), record.advance)

    def decode_glyphs(self, records: Mapping[str, StoredGlyph]) -> dict[str, Glyph]:
        return {character: self.decode_glyph(record) for character, record in records.items()}
