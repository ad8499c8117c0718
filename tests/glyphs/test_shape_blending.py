import numpy as np

from bilinear_studio import rasterise
from bilinear_studio.glyphs.raster import Frame
from bilinear_studio.glyphs.shape_blending import (
    BLEND_SPAN,
    LetterBlend,
    ShapePair,
    extract_shape,
    render_primitive,
)
from bilinear_studio.io.fonts.library import bundled_library


def compute_mask_overlap(a, b):
    return ((a >= 0.5) & (b >= 0.5)).sum() / ((a >= 0.5) | (b >= 0.5)).sum()


def test_extract_shape_ignores_background_polarity_and_margins():
    shape = np.zeros((60, 60))
    shape[:, :12] = shape[:, -12:] = shape[24:36] = 1
    wide = np.pad(shape, ((10, 70), (40, 5)))
    noise = np.random.default_rng(0).normal(0, 3, wide.shape)
    clean = extract_shape(255 - 255 * wide, 64)
    for image in (255 - 255 * shape, 255 * wide, 200 - 140 * wide + noise):
        assert compute_mask_overlap(extract_shape(image, 64), clean) > 0.88
    assert not extract_shape(240 + noise / 3, 64).any()


def test_blend_warps_of_disc_and_square_gives_thick_rounded_square():
    pair = ShapePair.from_inks(render_primitive("Disc", 64), render_primitive("Square", 64))
    mean = pair.blend_warps(np.array([0.5]))[0] > 0.5
    assert pair.inks[1][32].sum() * 2 < mean[32].sum() < pair.inks[0][32].sum()
    assert (mean[32, 32], mean[9, 9], mean[13, 13]) == (False, False, True)


def test_letter_blend_reproduces_end_letters():
    glyphs = next(font for font in bundled_library().typefaces if font.name == "Arimo Bold").glyphs
    blend = LetterBlend(glyphs["a"], glyphs["T"], 48)
    for blend_factor, character in enumerate("aT"):
        assert (
            np.abs(
                blend.at(blend_factor)
                - rasterise(glyphs[character], Frame.around(glyphs[character], 48, BLEND_SPAN))
            ).mean()
            < 0.02
        )
