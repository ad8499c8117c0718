"""Preprocessing of the example glyphs: outlier removal, size, slant, pitch and style shift."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.characters import DRAFTED
from bilinear_studio.glyphs.drafting.descriptors import (
    FontCatalogue,
    GlyphDescriptor,
    decode_metrics,
    describe_examples,
    encode_metrics,
)
from bilinear_studio.glyphs.drafting.font_similarity import compare_all_fonts
from bilinear_studio.glyphs.font_metrics import has_equal_advances, measure_stem_slant
from bilinear_studio.glyphs.outlines import compute_bounds, compute_signed_area, scale_glyph
from bilinear_studio.glyphs.typeface import Glyph

_LOG_SCALE_TOLERANCE = 0.2  # Examples within this log height of the training fonts are not rescaled.
_MAX_LOG_HEIGHT_DEVIATION = 0.6  # A letter this far from the median is accidental or unfinished.
_CANDIDATE_SLANTS = (0.0, 0.12, 0.16, 0.2, 0.25, 0.31)


def normalize_examples(
    examples: Mapping[str, Glyph], catalogue: FontCatalogue
) -> tuple[dict[str, Glyph], float]:
    """Return the usable `examples` at the size of the training fonts, and the scale that restores them."""
    glyphs = {
        c: examples[c]
        for c in DRAFTED
        if c in examples and catalogue.has_character(c) and _has_ink(examples[c])
    }
    if not glyphs:
        raise InputError(
            f"The examples “{''.join(examples)[:20]}” have no letter in common with the training fonts."
        )
    sample_fonts = catalogue.fonts[:: len(catalogue.fonts) // 5 + 1]
    log_ratios = {}
    for c in filter(str.isalnum, glyphs):
        if reference_heights := [
            _measure_height(font.glyphs[c]) for font in sample_fonts if c in font.glyphs
        ]:
            log_ratios[c] = np.log(_measure_height(glyphs[c]) / np.median(reference_heights))
    # Appending 0 to an even count breaks a tie in favour of the normally sized example.
    median = float(
        np.median([*log_ratios.values(), 0] if len(log_ratios) % 2 == 0 else list(log_ratios.values()))
    )
    scale = float(np.exp(median)) if abs(median) > _LOG_SCALE_TOLERANCE else 1.0
    inliers = [c for c in glyphs if abs(log_ratios.get(c, median) - median) < _MAX_LOG_HEIGHT_DEVIATION]
    return {c: scale_glyph(glyphs[c], 1 / scale) for c in inliers or glyphs}, scale


def _has_ink(glyph: Glyph) -> bool:
    return any(abs(compute_signed_area(contour)) > 1e-5 for contour in glyph.contours)


def _measure_height(glyph: Glyph) -> float:
    _, bottom, _, top = compute_bounds(glyph)
    return top - bottom + 1e-6


def infer_slant(glyphs: Mapping[str, Glyph], catalogue: FontCatalogue) -> float:
    """Return the slant of the stems or, without stems, the one that best matches the training fonts."""
    if (stem_slant := measure_stem_slant(glyphs)) is not None:
        return stem_slant

    def compute_mismatch(slant: float) -> float:
        distances = compare_all_fonts(catalogue, describe_examples(glyphs, slant)).compute_example_distances()
        distances = distances * (1 + 4 * np.abs(catalogue.slants - slant))
        return float(np.sort(distances)[:3].mean()) * (1.15 if slant else 1)

    return min(_CANDIDATE_SLANTS, key=compute_mismatch)


def infer_pitch(examples: Mapping[str, GlyphDescriptor], catalogue: FontCatalogue) -> float | None:
    """Return the advance of a monospaced font, or None for a proportional font."""
    glyphs = {c: example.glyph for c, example in examples.items() if c.isalnum()}
    if not glyphs or (len(glyphs) > 1 and not has_equal_advances(glyphs, list(glyphs))):
        return None
    # Equal advances are weak evidence if, like those of n and u, they are similar in proportional fonts too.
    letters = [c for c in glyphs if c.isalpha()]
    advance_ranges = [
        np.ptp([font.glyphs[c].advance for c in letters if c in font.glyphs] or [0])
        for font, is_monospaced in zip(catalogue.fonts, catalogue.monospaced_mask, strict=True)
        if not is_monospaced
    ]
    is_conclusive = bool(advance_ranges) and np.median(advance_ranges) * (len(letters) - 1) > 0.15
    if not is_conclusive:
        nearest_fonts = compare_all_fonts(catalogue, examples).compute_example_distances().argsort()[:3]
        if not catalogue.monospaced_mask[nearest_fonts].all():
            return None
    return next(iter(glyphs.values())).advance


def shift_examples(
    examples: Mapping[str, GlyphDescriptor], font_weights: np.ndarray, catalogue: FontCatalogue
) -> dict[str, GlyphDescriptor]:
    """Add the training fonts' metrics and images, weighted by `font_weights` [font_count], to `examples`."""
    font_indices = np.flatnonzero(font_weights)
    shifted = dict(examples)
    for character, example in examples.items():
        mask, descriptors = catalogue.get_descriptors(character, font_indices)
        if descriptors:
            weights = font_weights[font_indices[mask]] - font_weights[font_indices[mask]].mean()
            metrics = np.array([descriptor.metrics for descriptor in descriptors])
            images = np.array([descriptor.image for descriptor in descriptors])
            shifted[character] = replace(
                example,
                metrics=decode_metrics(encode_metrics(example.metrics) + weights @ encode_metrics(metrics)),
                image=example.image + weights.astype(np.float32) @ images,
            )
    return shifted
