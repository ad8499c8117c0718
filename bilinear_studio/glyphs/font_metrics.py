"""Font-wide properties that are measured directly from glyphs: slant, fixed pitch, letter case and serifs."""

import string
from collections.abc import Mapping, Sequence

import numpy as np

from bilinear_studio.glyphs.outlines import compute_bounds, concatenate_segments
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.typeface import Glyph

MIN_SLANT = 0.015  # dx/dy. A slant up to this magnitude counts as upright.
ADVANCE_TOLERANCE = 0.0015  # Ems. Advances closer than this count as equal.
_STEM_LETTERS = "HnhlIEimFTLpbdruPBDUqkKRNtfjJ"
"""Letters whose longest near-vertical edges give the slant, in decreasing order of reliability."""


def measure_stem_slant(glyphs: Mapping[str, Glyph]) -> float | None:
    """Return the weighted median slope dx/dy of the stems, or None if `glyphs` has no stems."""
    stem_glyphs = [glyphs[c] for c in _STEM_LETTERS if c in glyphs and glyphs[c].contours][:5]
    if not stem_glyphs:
        return None
    control_edges = np.diff(concatenate_segments(stem_glyphs)[0], axis=1).reshape(-1, 2)
    dx, dy = control_edges[np.abs(control_edges[:, 0]) < 0.6 * np.abs(control_edges[:, 1])].T
    if not len(dy):
        return None
    slopes = dx / dy
    weights = np.abs(dy) ** 1.5
    order = slopes.argsort()
    median = slopes[order][np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]
    return float(median) if abs(median) > MIN_SLANT else 0.0


def estimate_slant(glyphs: Mapping[str, Glyph]) -> float:
    """Return the slope dx/dy of the stems, or 0 if `glyphs` has no stems."""
    return measure_stem_slant(glyphs) or 0.0


def has_equal_advances(glyphs: Mapping[str, Glyph], characters: Sequence[str]) -> bool:
    """Return whether `glyphs` has at least two of `characters`, all with the same advance."""
    advances = [glyphs[c].advance for c in characters if c in glyphs]
    return len(advances) > 1 and max(advances) - min(advances) < ADVANCE_TOLERANCE


def get_tabular_advance(glyphs: Mapping[str, Glyph]) -> float | None:
    """Return the common advance of tabular figures, or None unless three or more digits all have one."""
    digits = [c for c in string.digits if c in glyphs]
    return glyphs[digits[0]].advance if len(digits) > 2 and has_equal_advances(glyphs, digits) else None


def is_all_caps(glyphs: Mapping[str, Glyph]) -> bool:
    """Return whether the lowercase glyphs are copies of the capitals, as in many display faces."""
    pairs = [(glyphs[c], glyphs[c.upper()]) for c in "acemnorsuvwxz" if c in glyphs and c.upper() in glyphs]
    return bool(pairs) and all(
        np.allclose(compute_bounds(lower), compute_bounds(upper), atol=0.001) for lower, upper in pairs
    )


def has_serifs(capital_h: Glyph) -> bool:
    """Return whether `capital_h` has more ink at the baseline than 0.15 em above it."""
    row_sums = rasterise(capital_h, Frame(shape=(32, 64), scale=40, left=-0.2, top=0.8)).sum(axis=1)
    return bool(row_sums[-1] > 1.1 * row_sums[-7])
