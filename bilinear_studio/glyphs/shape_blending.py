"""Blending two shapes by their warps or their pixels (figure 7), and preparing square ink images for it."""

from dataclasses import dataclass

import numpy as np

from bilinear_studio.glyphs.outlines import compute_bounds
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.glyphs.warp import Warp, coulomb_warp

PRIMITIVE_NAMES = ("Disc", "Ring", "Square")
BLEND_SPAN = 1.1  # Ems. The side of a `LetterBlend` image.
_FILL_FRACTION = 0.76  # The size of a shape relative to the side of its image.
_MIN_CONTRAST = 16  # Grey levels. An image with less contrast is blank.


class LetterBlend:
    """An interpolation between two letters, by their Coulomb warps.

    Args:
        start: The glyph at blend factor 0.
        end: The glyph at blend factor 1.
        size: The side of the images, in pixels.
    """

    def __init__(self, start: Glyph, end: Glyph, size: int = 96) -> None:
        inks = [rasterise(glyph, Frame.around(glyph, size, BLEND_SPAN)) for glyph in (start, end)]
        self._warps = coulomb_warp(np.array(inks))

    def at(self, share: float) -> np.ndarray:
        """Render one blend.

        Args:
            share: The blend factor, from 0 (`start`) to 1 (`end`).

        Returns:
            The ink [size, size], from 0 to 1.
        """
        return self._warps.mix([1 - share, share]).render()


@dataclass(frozen=True, eq=False)
class ShapePair:
    """Two shapes, `inks` [2, H, W], and their `warps`. Blend factors run from 0 (the first) to 1."""

    inks: np.ndarray
    warps: Warp

    @classmethod
    def from_inks(cls, first: np.ndarray, second: np.ndarray) -> ShapePair:
        inks = np.stack([first, second])
        return cls(inks, coulomb_warp(inks))

    def blend_warps(self, blend_factors: np.ndarray) -> np.ndarray:
        """Return the ink [m, H, W] of the warps, interpolated at `blend_factors` [m]."""
        return self.warps.mix(np.c_[1 - blend_factors, blend_factors]).render()

    def blend_pixels(self, blend_factors: np.ndarray) -> np.ndarray:
        """Return the cross-fades [m, H, W] at `blend_factors` [m]."""
        return np.tensordot(np.c_[1 - blend_factors, blend_factors], self.inks, 1)


def render_primitive(name: str, size: int) -> np.ndarray:
    """Return the ink [size, size] of one of `PRIMITIVE_NAMES`. The ring and the square are hollow."""
    offsets = np.abs(np.indices((size, size)) - (size - 1) / 2)
    depth = _FILL_FRACTION * size / 2 - (offsets.max(axis=0) if name == "Square" else np.hypot(*offsets))
    stroke_width = np.inf if name == "Disc" else size / 10
    ink: np.ndarray = (np.clip(depth + 0.5, 0, 1) - np.clip(depth - stroke_width + 0.5, 0, 1)).astype(
        np.float32
    )
    return ink


def render_centred_glyph(glyph: Glyph, size: int, min_span: float = 0.65) -> np.ndarray:
    """Return the ink [size, size] of `glyph`, scaled to fit. `min_span`, in ems, keeps a full stop small."""
    left, bottom, right, top = compute_bounds(glyph)
    span = max(max(right - left, top - bottom) / _FILL_FRACTION, min_span)
    frame = Frame(
        shape=(size, size), scale=size / span, left=(left + right - span) / 2, top=(bottom + top + span) / 2
    )
    return rasterise(glyph, frame)


def extract_shape(image: np.ndarray, size: int) -> np.ndarray:
    """Return the cropped and centred ink [size, size] of `image` [H, W] or [H, W, 3], from 0 to 255.

    The darker region is the ink, unless it covers the whole border. A blank image gives zeros.
    """
    from skimage.transform import resize

    grey = image if image.ndim == 2 else image.mean(axis=2)
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    threshold = (grey.min() + grey.max()) / 2
    if (border < threshold).mean() > 0.98:
        grey = 2 * threshold - grey
    contrast = np.median(grey[grey >= threshold]) - grey
    result = np.zeros((size, size), np.float32)
    if contrast.max() < _MIN_CONTRAST:
        return result
    # Clip the variation of paper and ink. Otherwise a faint background would hold most of the charge.
    ink_contrast = np.median(contrast[contrast > contrast.max() / 2])
    ink = np.clip((contrast / ink_contrast - 0.2) / 0.7, 0, 1)
    rows, columns = np.nonzero(ink > 0.5)
    ink = ink[max(rows.min() - 1, 0) : rows.max() + 2, max(columns.min() - 1, 0) : columns.max() + 2]
    height, width = (max(1, round(side * _FILL_FRACTION * size / max(ink.shape))) for side in ink.shape)
    top = (size - height) // 2
    left = (size - width) // 2
    result[top : top + height, left : left + width] = resize(ink, (height, width), mode="edge")  # type: ignore[no-untyped-call, unused-ignore]
    return result
