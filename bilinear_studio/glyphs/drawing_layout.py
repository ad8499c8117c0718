"""Conversion of drawings to glyphs: baseline alignment, scale and side bearings."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bilinear_studio.glyphs.font_metrics import estimate_slant
from bilinear_studio.glyphs.outlines import SLANT_PIVOT, compute_bounds, flatten_contour, transform_glyph
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.typeface import Glyph

CAP_HEIGHT = 0.7  # Ems.

# Typical vertical extents in cap heights, in decreasing order of reliability.
_BOTTOM_GROUPS = (
    ("ABDEFHIKLMPRTXYZfhiklmnrxz1247", 0),
    ("CGOSUVWNabcdeostuvw035689", -0.015),
    ("J", -0.05),
    ("Q", -0.15),
    ("gjpqy", -0.3),
)
_TOP_GROUPS = (
    ("BDEFHIJKLMNPRTUVWXYZ", 1),
    ("ACGOQS", 1.015),
    ("0123456789", 1.0),
    ("bdfhkl", 1.05),
    ("uvwxyz", 0.72),
    ("acegmnopqrs", 0.735),
    ("ij", 1.03),
    ("t", 0.9),
)
_BOTTOMS = {c: bottom for characters, bottom in _BOTTOM_GROUPS for c in characters}
_TOPS = {c: top for characters, top in _TOP_GROUPS for c in characters}
_DESCENDER_THRESHOLD = -0.03  # Cap heights.
_MAX_SIZE_RATIO = 1.45  # A letter this many times too large or too small was saved at another scale.
_CANVAS_HEIGHT = 1.8  # Cap heights.
_CANVAS_BASELINE = 1.3  # Cap heights below the top of the canvas.


@dataclass(frozen=True)
class Guides:
    """The vertical metrics of a set of drawings, in canvas units.

    Attributes:
        baseline: The distance from the top of the canvas down to the baseline.
        cap_height: The height of capitals above the baseline.
    """

    baseline: float
    cap_height: float


@dataclass(frozen=True)
class Spacing:
    """The metrics that are stored in a drawing that was exported from a glyph, in canvas units.

    Attributes:
        baseline: The distance from the top of the canvas down to the baseline.
        em: The size of the em.
        left: The x of the glyph's origin.
        advance: The advance width.
    """

    baseline: float
    em: float
    left: float
    advance: float


@dataclass(frozen=True)
class Drawing:
    """One character on its canvas.

    Attributes:
        ink: The outline in canvas units, with y up and y = 0 at the top edge.
        height: The height of the canvas.
        spacing: The stored metrics, if the drawing was exported from a glyph.
    """

    ink: Glyph
    height: float
    spacing: Spacing | None = None


def estimate_guides(drawings: Mapping[str, Drawing]) -> Guides | None:
    """Return the guides of stored metrics, else an estimate from letters and digits, else None."""
    for drawing in drawings.values():
        if drawing.spacing:
            return Guides(drawing.spacing.baseline, CAP_HEIGHT * drawing.spacing.em)
    bounds = {character: compute_bounds(drawing.ink) for character, drawing in drawings.items()}
    levels = []
    for groups, side in ((_BOTTOM_GROUPS, 1), (_TOP_GROUPS, 3)):
        for characters, typical_level in groups:
            if measured_levels := [
                bounds[character][side] for character in characters if character in bounds
            ]:
                levels.append((float(np.median(measured_levels)), typical_level))
                break
    if len(levels) < 2 or levels[1][0] <= levels[0][0]:
        return None
    (bottom, typical_bottom), (top, typical_top) = levels
    cap_height = (top - bottom) / (typical_top - typical_bottom)
    return Guides(typical_bottom * cap_height - bottom, cap_height)


def convert_to_glyphs(drawings: Mapping[str, Drawing], guides: Guides) -> dict[str, Glyph]:
    """Convert `drawings` to ems according to `guides`, and set their side bearings."""
    scale = CAP_HEIGHT / guides.cap_height
    glyphs = {
        character: transform_glyph(drawing.ink, np.eye(2) * scale, (0, guides.baseline * scale))
        for character, drawing in drawings.items()
    }
    slant = estimate_slant(glyphs)
    for character, glyph in glyphs.items():
        if spacing := drawings[character].spacing:
            start = spacing.left * scale
            end = (spacing.left + spacing.advance) * scale
        else:
            start, end = _estimate_advance_interval(character, glyph, slant)
        glyphs[character] = transform_glyph(glyph, offset=(-start, 0), advance=end - start)
    return glyphs


def _estimate_advance_interval(character: str, glyph: Glyph, slant: float) -> tuple[float, float]:
    """Return the x of the origin and of the advance. A more indented side gets a smaller side bearing."""
    upright = transform_glyph(glyph, ((1, -slant), (0, 1)), (slant * SLANT_PIVOT, 0))
    left, bottom, right, top = compute_bounds(upright)
    if character.isalpha():  # Ascenders and descenders may overhang their neighbours.
        body_bottom = max(bottom, 0)
        body_top = min(top, 0.5 if character.islower() else CAP_HEIGHT)
        if body_top - body_bottom > 0.1:
            bottom = body_bottom
            top = body_top
    scale = 400
    shape = int((top - bottom) * scale) + 1, int((right - left) * scale) + 2
    ink = rasterise(upright, Frame(shape, scale, left, top)) > 0.3
    ink = ink[ink.any(axis=1)]
    if not len(ink):
        return left - 0.05, right + 0.05
    bearing = 0.07 if character.islower() else 0.085
    profiles = np.array([ink.argmax(axis=1), ink[:, ::-1].argmax(axis=1)]) / scale
    min_insets = profiles.min(axis=1)
    insets = min_insets + 0.8 * np.minimum(profiles - min_insets[:, None], 0.1).mean(axis=1)
    return left + insets[0] - bearing, left + shape[1] / scale - insets[1] + bearing


def are_individually_cropped(drawings: Mapping[str, Drawing]) -> bool:
    """Return whether the canvas heights differ, or letters of different typical extents are all centred."""
    canvas_heights = np.array([drawing.height for drawing in drawings.values()])
    if np.ptp(canvas_heights) > 0.01 * canvas_heights.max():
        return True
    letters = [character for character in drawings if character in _BOTTOMS]
    centres = np.array([np.mean(compute_bounds(drawings[c].ink)[1::2]) for c in letters]) / canvas_heights[0]
    typical_centres = [(_BOTTOMS[c] + _TOPS[c]) / 2 for c in letters]
    return bool(letters and np.ptp(typical_centres) > 0.1 and np.abs(centres + 0.5).max() < 0.015)


def align_to_baseline(
    drawings: Mapping[str, Drawing], reference_glyphs: Mapping[str, Glyph]
) -> dict[str, Drawing]:
    """Move cropped `drawings` to a common canvas. Symbols get the vertical position of `reference_glyphs`."""
    heights = {c: float(np.ptp(compute_bounds(drawing.ink)[1::2])) for c, drawing in drawings.items()}
    cap_estimates = {c: heights[c] / (_TOPS[c] - _BOTTOMS[c]) for c in drawings if c in _BOTTOMS}
    capital_estimates = [
        size for c, size in cap_estimates.items() if c.isupper() and _BOTTOMS[c] > _DESCENDER_THRESHOLD
    ]
    cap_height = float(
        np.median(capital_estimates or list(cap_estimates.values()) or [max(heights.values())])
    )
    # Letters that were each scaled to fill an image have lost their relative sizes.
    are_scaled_to_fit = (
        len(cap_estimates) > 1
        and np.ptp([heights[c] for c in cap_estimates])
        < 0.01 * cap_height
        < np.ptp([*cap_estimates.values()]) / 15
    )
    scales = dict.fromkeys(drawings, 1.0) | {
        c: cap_height / size
        for c, size in cap_estimates.items()
        if are_scaled_to_fit or not 1 / _MAX_SIZE_RATIO < size / cap_height < _MAX_SIZE_RATIO
    }
    relative_heights = {c: heights[c] * scales[c] / cap_height for c in drawings}
    aligned = {}
    for character, drawing in drawings.items():
        scale = scales[character]
        bottom = (
            _estimate_bottom(character, relative_heights, reference_glyphs) - _CANVAS_BASELINE
        ) * cap_height
        if character == "g":
            bottom += scale * _measure_ear_height(drawing.ink)
        dy = bottom - scale * compute_bounds(drawing.ink)[1]
        aligned[character] = Drawing(
            transform_glyph(drawing.ink, np.eye(2) * scale, (0, dy)), _CANVAS_HEIGHT * cap_height
        )
    return aligned


def _measure_ear_height(letter_g: Glyph) -> float:
    """Return the height of the ear of `letter_g` above its bowl."""
    x, y = np.concatenate([flatten_contour(contour) for contour in letter_g.contours]).T
    return float(y.max() - y[x <= x.min() + 0.55 * np.ptp(x)].max())


def _estimate_bottom(
    character: str, heights: Mapping[str, float], reference_glyphs: Mapping[str, Glyph]
) -> float:
    """Return the bottom of `character` in cap heights, which is also the unit of `heights`.

    A letter with a descender is aligned by its top, with the letters of the same typical top.
    """
    if character not in _BOTTOMS:
        _, bottom, _, top = (
            np.array(compute_bounds(reference_glyphs.get(character, Glyph((), 0)))) / CAP_HEIGHT
        )
        return float(bottom if abs(bottom) < 0.05 else (bottom + top - heights[character]) / 2)
    if _BOTTOMS[character] > _DESCENDER_THRESHOLD and not (character == "f" and heights["f"] > 1.25):
        return _BOTTOMS[character]
    on_baseline = [c for c in heights if _BOTTOMS.get(c, -1) > _DESCENDER_THRESHOLD and c != character]
    tops = [_BOTTOMS[c] + heights[c] for c in on_baseline if abs(_TOPS[c] - _TOPS[character]) < 0.02]
    return float(np.median(tops or [_TOPS[character]])) - heights[character]
