import numpy as np
import pytest

from bilinear_studio.documents.fonts.glyph_storage import GlyphDecoder, GlyphEncoder, StoredGlyph
from bilinear_studio.glyphs.outlines import make_polygon
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.schema import SchemaError

TRIANGLE = make_polygon([[0, 0], [1, 0], [0, 1]])
SQUARE = make_polygon([[0, 0], [1, 0], [1, 1], [0, 1]])


def test_decoder_restores_encoded_glyphs():
    glyphs = {"a": Glyph((TRIANGLE, SQUARE), 0.5), " ": Glyph((), 0.25), "b": Glyph((SQUARE,), 0.6)}
    encoder = GlyphEncoder()
    records = encoder.encode_glyphs(glyphs)
    decoded = GlyphDecoder(encoder.create_arrays()).decode_glyphs(records)
    assert list(decoded) == list(glyphs)
    for character, expected in glyphs.items():
        assert decoded[character].advance == expected.advance
        np.testing.assert_equal(decoded[character].contours, expected.contours)


@pytest.mark.parametrize(
    "invalid_arrays",
    [
        {"lengths": np.array([2])},
        {"lengths": np.array([3, 0])},
        {"lengths": np.array([3.0])},
        {"segments": np.full((3, 3, 2), np.nan)},
        {"segments": np.zeros((3, 3, 2), int)},
    ],
)
def test_decoder_rejects_inconsistent_arrays(invalid_arrays):
    with pytest.raises(SchemaError):
        GlyphDecoder({"segments": TRIANGLE, "lengths": np.array([3])} | invalid_arrays)


@pytest.mark.parametrize("contours", [(0, 1), (1, 0)])
def test_decoder_rejects_contour_range_outside_arrays(contours):
    decoder = GlyphDecoder(GlyphEncoder().create_arrays())
    with pytest.raises(SchemaError, match="contours"):
        decoder.decode_glyph(StoredGlyph(contours, 0.5))
