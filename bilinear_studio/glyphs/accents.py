"""Composition of Latin-1's accented letters from base letters and marks."""

from collections.abc import Iterable, Mapping

import numpy as np

from bilinear_studio.glyphs.characters import (
    ACCENTED_CHARACTERS,
    ACUTE,
    CEDILLA,
    CIRCUMFLEX,
    DIAERESIS,
    DOTLESS_I,
    GRAVE,
    RING,
    decompose_accented,
)
from bilinear_studio.glyphs.font_metrics import estimate_slant
from bilinear_studio.glyphs.outlines import (
    compute_bounds,
    compute_difference,
    compute_signed_area,
    compute_union,
    flatten_contour,
    make_polygon,
    transform_glyph,
)
from bilinear_studio.glyphs.typeface import Glyph

_HORIZONTAL_OFFSETS = {GRAVE: -0.17, ACUTE: 0.17}
"""Each mark's offset from the letter's axis, in mark widths, so that its lower end points at the letter."""
_GAP_ADJUSTMENTS = {DIAERESIS: 0.02, RING: -0.01}  # Ems.
_CAPITAL_MARK_SCALE = 0.85  # Marks on capitals are flattened, to clear the line above.


def compose_accents(
    glyphs: Mapping[str, Glyph], characters: Iterable[str] = ACCENTED_CHARACTERS
) -> dict[str, Glyph]:
    """Compose those `characters` whose base and mark are in `glyphs`. Each has the advance of its base."""
    slant = estimate_slant(glyphs)
    x_height = next((compute_bounds(glyphs[c])[3] for c in "xzvwuoen" if c in glyphs), 0.5)
    # The gap between the font's acute and the x-height applies to all marks.
    acute = glyphs.get(ACUTE)
    default_gap = float(np.clip(compute_bounds(acute)[1] - x_height if acute else 0.07, 0.05, 0.1))
    composed = {}
    for character in characters:
        letter, mark_character = decompose_accented(character)
        base = glyphs.get(letter)
        mark = glyphs.get(mark_character)
        if not (base and mark and base.contours and mark.contours):
            continue
        if mark_character == CEDILLA:
            composed[character] = _attach_cedilla(base, mark)
            continue
        if letter == "i":
            base = glyphs.get(DOTLESS_I) or _remove_dot(base, x_height)
        top = compute_bounds(base)[3]
        # Marks ignore the overshoot of round letters, so that they align across the font.
        anchor_y = compute_bounds(glyphs["H"])[3] if letter.isupper() and "H" in glyphs else x_height
        if not -0.02 < top - anchor_y < 0.035:
            anchor_y = top
        gap = default_gap + _GAP_ADJUSTMENTS.get(mark_character, 0)
        if letter.isupper():
            gap *= 0.75
            if mark_character in (GRAVE, ACUTE, CIRCUMFLEX):
                mark = transform_glyph(mark, ((1, 0), (0, _CAPITAL_MARK_SCALE)))
        if letter in "iI":
            mark = _condense_mark(mark, base.advance)
        left, right = _measure_horizontal_extent(mark, slant)
        anchor_x = _find_anchor_x(letter, base, top, slant)
        dy = anchor_y + gap - compute_bounds(mark)[1]
        dx = (
            anchor_x
            + _HORIZONTAL_OFFSETS.get(mark_character, 0) * (right - left)
            - (left + right) / 2
            + slant * dy
        )
        positioned_mark = transform_glyph(mark, offset=(dx, dy))
        composed[character] = Glyph(base.contours + positioned_mark.contours, base.advance)
    return composed


def _find_anchor_x(letter: str, base: Glyph, top: float, slant: float) -> float:
    """Return the x of the unslanted letter's axis, ignoring the serifs and tails below its upper part."""
    if letter == "i":
        extent = _measure_horizontal_extent(base, slant, min_y=0.45 * top, max_y=0.6 * top)
    elif letter == "A":
        extent = _measure_horizontal_extent(base, slant, min_y=0.9 * top)
    else:
        extent = _measure_horizontal_extent(base, slant, min_y=0.55 * top if letter in "auyUY" else -1.0)
    return float(np.mean(extent))


def _measure_horizontal_extent(
    glyph: Glyph, slant: float, min_y: float = -9.0, max_y: float = 9.0
) -> tuple[float, float]:
    """Return the left and right of the ink between `min_y` and `max_y`, after removing `slant`."""
    x, y = np.concatenate([flatten_contour(contour, 16) for contour in glyph.contours]).T
    in_range = (y >= min_y) & (y <= max_y)
    upright_x = (x - slant * y)[in_range if in_range.sum() > 1 else slice(None)]
    return float(upright_x.min()), float(upright_x.max())


def _condense_mark(mark: Glyph, advance: float) -> Glyph:
    """Narrow `mark` towards `advance`. Separate contours are translated, not scaled, so dots stay round."""
    left, _, right, _ = compute_bounds(mark)
    x_scale = float(np.clip(advance / (right - left), 0.85, 1))
    if len(mark.contours) == 1:
        return transform_glyph(mark, ((x_scale, 0), (0, 1)))
    contours = (
        contour - (1 - x_scale) * np.array([flatten_contour(contour)[:, 0].mean(), 0])
        for contour in mark.contours
    )
    return Glyph(tuple(contours), mark.advance)


def _remove_dot(letter_i: Glyph, x_height: float) -> Glyph:
    """Return `letter_i` without its dot, or unchanged if it has none, as in an all-caps font."""
    stem = tuple(
        contour for contour in letter_i.contours if flatten_contour(contour)[:, 1].min() < 0.9 * x_height
    )
    if stem and len(stem) < len(letter_i.contours):
        return Glyph(stem, letter_i.advance)
    if compute_bounds(letter_i)[3] < 1.15 * x_height:
        return letter_i
    above_x_height = make_polygon(np.array([[-2, x_height], [2, x_height], [2, 2], [-2, 2]]))
    clipped = compute_difference(letter_i, Glyph((above_x_height,), 0.0))
    return clipped if sum(map(compute_signed_area, clipped.contours)) > 0 else letter_i


def _attach_cedilla(base: Glyph, cedilla: Glyph) -> Glyph:
    """Join the top of `cedilla` to the lowest part of `base`."""
    base_bottom = compute_bounds(base)[1]
    cedilla_top = compute_bounds(cedilla)[3]
    dy = 0.0 if 0.008 < cedilla_top - base_bottom < 0.03 else base_bottom + 0.012 - cedilla_top
    cedilla_x = float(np.mean(_measure_horizontal_extent(cedilla, 0, min_y=cedilla_top - 0.03)))
    base_x = float(np.mean(_measure_horizontal_extent(base, 0, max_y=base_bottom + 0.01)))
    return compute_union(base, [transform_glyph(cedilla, offset=(base_x - cedilla_x, dy))])
