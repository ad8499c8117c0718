"""Changes of weight, width and slant that move a glyph's existing nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from bilinear_studio.glyphs.font_metrics import estimate_slant
from bilinear_studio.glyphs.outlines import (
    XY_TO_COMPLEX,
    add_extrema,
    compute_bounds,
    get_line_mask,
    transform_glyph,
)
from bilinear_studio.glyphs.styling.strokes import measure_thicknesses, offset_outline, remove_overlaps
from bilinear_studio.glyphs.styling.style import Style
from bilinear_studio.glyphs.typeface import Glyph

_MAX_THINNING = 0.25  # The fraction of a horizontal stroke that each of its edges may remove.
_WIDENING_RATE = 0.6  # The relative widening per em of added stem width, which keeps counters open.
_DOUBLE_MARK_WIDENING_RATE = 4.0  # The same for `_DOUBLE_MARKS`, which keeps their two parts separate.
_DOUBLE_MARKS = '"\u201c\u201d\u00a8'
_BEARING_COMPENSATION = 0.7  # The fraction of a stem's growth that is added to the advance.
_MAX_WIDTH_SCALE = 1.3  # At `Style.width` = 1.


@dataclass(frozen=True)
class FontProportions:
    """A font's vertical and horizontal stroke widths and its heights, in ems, and its `slant` as dx/dy."""

    stem_width: float
    bar_width: float
    slant: float
    x_height: float
    cap_height: float

    @classmethod
    def from_glyphs(cls, glyphs: Mapping[str, Glyph]) -> FontProportions:
        glyphs = {character: glyph for character, glyph in glyphs.items() if glyph.contours}
        slant = estimate_slant(glyphs)

        def measure_stroke_width(letters: str, direction: complex, default: float) -> float:
            samples = [np.zeros(0)]
            for letter in glyphs.keys() & set(letters):
                upright = transform_glyph(glyphs[letter], ((1, -slant), (0, 1)))
                depths, tangents = measure_thicknesses(remove_overlaps(upright))
                samples.append(depths[(np.abs((tangents / direction).real) > 0.9) & (depths < 0.3)])
            widths = np.concatenate(samples)
            return float(np.median(widths)) if len(widths) else default

        def measure_height(letters: str, default: float) -> float:
            return next(
                (compute_bounds(glyphs[letter])[3] for letter in letters if letter in glyphs), default
            )

        stem_width = measure_stroke_width("odbqO", direction=1j, default=0.08)
        x_height = max(measure_height("xzvo", default=0.5), 0.1)
        return cls(
            stem_width=stem_width,
            bar_width=min(measure_stroke_width("oO", direction=1, default=stem_width), stem_width),
            slant=slant,
            x_height=x_height,
            cap_height=max(measure_height("HEI", default=0.7), x_height + 0.05),
        )


@dataclass(frozen=True, eq=False)
class MeasuredGlyph:
    """An unslanted glyph with the measurements that `reshape_glyphs` needs, which do not depend on the style.

    Attributes:
        points: The complex node and handles [n, 3] of each segment of the concatenated contours.
        segment_counts: The number of segments in each contour.
        line_mask: Which segments [n] are lines.
        depths: The stroke thickness [n, 2] at both ends of each segment.
        height_compensation: The vertical shift [n, 3] per unit of offset that preserves the letter's height.
        min_bar_width: The width of the thinnest horizontal stroke.
        widening_rate: The relative widening per em of added stem width.
        advance: The advance width.
    """

    points: np.ndarray
    segment_counts: list[int]
    line_mask: np.ndarray
    depths: np.ndarray
    height_compensation: np.ndarray
    min_bar_width: float
    widening_rate: float
    advance: float

    @classmethod
    def from_glyph(cls, character: str, glyph: Glyph, font: FontProportions) -> MeasuredGlyph:
        glyph = transform_glyph(glyph, ((1, -font.slant), (0, 1)), (font.slant * font.x_height / 2, 0))
        glyph = add_extrema(remove_overlaps(glyph))
        if not glyph.contours:
            return cls(
                points=np.zeros((0, 3)),
                segment_counts=[],
                line_mask=np.zeros(0, bool),
                depths=np.zeros((0, 2)),
                height_compensation=np.zeros((0, 3)),
                min_bar_width=font.bar_width,
                widening_rate=_WIDENING_RATE,
                advance=glyph.advance,
            )
        points = np.concatenate(glyph.contours) @ XY_TO_COMPLEX
        line_mask = np.concatenate([get_line_mask(contour) for contour in glyph.contours])
        depths, tangents = measure_thicknesses(glyph)
        median_depths = np.median(depths, axis=1, keepdims=True)
        is_horizontal_line = line_mask & (np.abs(tangents[:, 1].imag) < 1e-3)
        height = font.x_height if character.islower() else font.cap_height
        return cls(
            points=points,
            segment_counts=[len(contour) for contour in glyph.contours],
            line_mask=line_mask,
            depths=np.where(line_mask[:, None], median_depths, depths[:, ::2]),
            height_compensation=np.interp(points.imag, (0, height), (1, -1)),
            min_bar_width=median_depths[is_horizontal_line].min(initial=font.bar_width),
            widening_rate=_DOUBLE_MARK_WIDENING_RATE if character in _DOUBLE_MARKS else _WIDENING_RATE,
            advance=glyph.advance,
        )


def reshape_glyphs(glyphs: Sequence[MeasuredGlyph], font: FontProportions, style: Style) -> list[Glyph]:
    """Apply the weight, width and slant of `style` in one batch. Heights are kept; contours may overlap."""
    if not glyphs:
        return []
    max_stem_change = (
        np.clip(0.4 * (0.23 - font.stem_width), 0.015, 0.06) if style.weight > 0 else 0.45 * font.stem_width
    )
    stem_change = style.weight * max_stem_change
    width_scale = _MAX_WIDTH_SCALE**style.width

    # One value per glyph.
    x_scales = width_scale * (1 + stem_change * np.array([glyph.widening_rate for glyph in glyphs]))
    x_offsets = ((font.stem_width + stem_change) * width_scale**0.25 - font.stem_width * x_scales) / 2
    bar_offset = stem_change / 2 * font.bar_width / font.stem_width * (0.7 if stem_change > 0 else 1)
    y_offsets = np.maximum(bar_offset, [-_MAX_THINNING * glyph.min_bar_width for glyph in glyphs])
    advances = np.maximum(
        x_scales * [glyph.advance for glyph in glyphs] + 2 * _BEARING_COMPENSATION * x_offsets, 0
    )

    # One row per segment.
    points = np.concatenate([glyph.points for glyph in glyphs])
    line_mask = np.concatenate([glyph.line_mask for glyph in glyphs])
    depths = np.concatenate([glyph.depths for glyph in glyphs])
    height_compensation = np.concatenate([glyph.height_compensation for glyph in glyphs])
    glyph_lengths = [len(glyph.line_mask) for glyph in glyphs]
    x_scales, x_offsets, y_offsets = np.repeat([x_scales, x_offsets, y_offsets], glyph_lengths, axis=1)[
        ..., None
    ]
    x = x_scales * points.real + _BEARING_COMPENSATION * x_offsets
    y = points.imag + y_offsets * height_compensation
    # Hairlines change less than stems, which preserves the contrast and prevents breaks.
    stem_offsets = x_offsets * np.minimum(depths / (0.85 * font.stem_width), 1)
    bar_offsets = np.maximum(y_offsets, -_MAX_THINNING * depths)
    segment_counts = np.array([count for glyph in glyphs for count in glyph.segment_counts], int)
    points = offset_outline(x + 1j * y, segment_counts, line_mask, stem_offsets + 1j * bar_offsets)

    slant = np.tan(np.arctan(font.slant) + np.radians(style.slant))
    segments = np.stack([points.real + slant * (points.imag - font.x_height / 2), points.imag], axis=-1)
    contours = iter(np.split(segments, segment_counts.cumsum()))
    return [
        Glyph(tuple(islice(contours, len(glyph.segment_counts))), float(advance))
        for glyph, advance in zip(glyphs, advances, strict=True)
    ]
