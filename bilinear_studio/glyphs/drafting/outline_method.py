"""The default drafting method: predict a glyph's descriptor, then deform and snap the best donor outline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bilinear_studio.glyphs.characters import DRAFTED
from bilinear_studio.glyphs.drafting.deformation import OutlineFit
from bilinear_studio.glyphs.drafting.descriptors import (
    WIDTH,
    FontCatalogue,
    GlyphDescriptor,
    describe_examples,
    describe_glyphs,
)
from bilinear_studio.glyphs.drafting.examples import (
    infer_pitch,
    infer_slant,
    normalize_examples,
    shift_examples,
)
from bilinear_studio.glyphs.drafting.font_similarity import compute_font_dissimilarity
from bilinear_studio.glyphs.drafting.metric_snapping import MetricSnapper
from bilinear_studio.glyphs.drafting.prediction import GlyphPrediction, GlyphPredictor
from bilinear_studio.glyphs.font_metrics import MIN_SLANT, get_tabular_advance, is_all_caps
from bilinear_studio.glyphs.outlines import (
    add_extrema,
    compute_signed_area,
    scale_glyph,
    slant_glyph,
    transform_glyph,
)
from bilinear_studio.glyphs.raster import rasterise
from bilinear_studio.glyphs.typeface import Glyph

_MAX_DONORS = 4  # Training glyphs that are fitted for a letter or digit.
_MAX_CREDITED_FONTS = 5
_EXAMPLE_DONOR = -1  # The donor index of an outline that comes from the examples.
_SYMMETRY_GROUPS = {
    (1, 1): ("Oo0", "Cc", "Ss", "Vv", "Ww", "Xx", "Zz", "Il", "-\u2013\u2014", ",\u2019"),
    (-1, -1): ("nu", "bq", "dp", "69", "()", "[]", "{}", "<>", "\u2018\u2019", "\u201c\u201d"),
    (-1, 1): ("bd", "pq", "`\u00b4"),
}
"""Groups of characters that are similar after scaling x and y by the key's signs."""


@dataclass(frozen=True, eq=False)
class Draft:
    """A drafted glyph and its sources.

    Attributes:
        glyph: The outline and advance.
        leans_on: The names and weights of training fonts, in decreasing order of weight. With the default
            method, the first supplied the outline, unless one of the examples did.
    """

    glyph: Glyph
    leans_on: tuple[tuple[str, float], ...]


def _find_symmetric_donors(
    character: str, examples: Mapping[str, GlyphDescriptor]
) -> Iterator[GlyphDescriptor]:
    """Yield the `examples` that resemble `character`, rotated or reflected as required, such as n for u."""
    for (x_sign, y_sign), groups in _SYMMETRY_GROUPS.items():
        for other in (c for group in groups if character in group for c in group):
            if other != character and (example := examples.get(other)):
                upright = slant_glyph(example.glyph, -example.slant)
                yield from describe_glyphs([transform_glyph(upright, ((x_sign, 0), (0, y_sign)))], [0.0])


def _has_stable_topology(glyph: Glyph) -> bool:
    """Return whether rendering preserves the Euler number, so that no hairline breaks and no gap closes."""
    ink = rasterise(glyph, 128) >= 0.5
    vertical_edges = ink[:, 1:] | ink[:, :-1]
    horizontal_edges = ink[1:] | ink[:-1]
    vertices = vertical_edges[1:] | vertical_edges[:-1]
    euler_number = vertices.sum() - vertical_edges.sum() - horizontal_edges.sum() + ink.sum()
    return bool(euler_number == sum(np.sign(compute_signed_area(contour)) for contour in glyph.contours))


class OutlineDrafter:
    """Drafts glyphs in the style of `examples`, offset by `shift`, which has weights by font name."""

    def __init__(
        self, catalogue: FontCatalogue, examples: Mapping[str, Glyph], shift: Mapping[str, float]
    ) -> None:
        self._is_all_caps = is_all_caps(examples)
        if self._is_all_caps:
            examples = {c.upper(): examples[c] for c in sorted(examples, reverse=True) if c in DRAFTED}
        glyphs, self._scale = normalize_examples(examples, catalogue)
        self._font_names = [font.name for font in catalogue.fonts]
        self._slant = infer_slant(glyphs, catalogue)
        descriptors = describe_examples(glyphs, self._slant)
        self._pitch = infer_pitch(descriptors, catalogue)
        self._digit_pitch = get_tabular_advance(glyphs)
        font_weights = np.array([shift.get(name, 0.0) for name in self._font_names])
        # With a shift, the examples are not in the target style, so they supply no outlines or metrics.
        self._example_donors = {} if font_weights.any() else descriptors
        self._snapper = MetricSnapper()
        for character, example in self._example_donors.items():
            self._snapper.add_example(character, slant_glyph(example.glyph, -self._slant))
        if font_weights.any():
            descriptors = shift_examples(descriptors, font_weights, catalogue)
            slant_change = float(font_weights @ catalogue.slants)
            self._slant += slant_change if abs(slant_change) > MIN_SLANT else 0.0
        self._predictor = GlyphPredictor(
            catalogue, descriptors, self._slant, is_monospaced=self._pitch is not None
        )
        self._font_dissimilarity = compute_font_dissimilarity(
            catalogue, self._predictor.ranked_font_indices, descriptors
        )

    def draft_character(self, character: str) -> Draft | None:
        """Return the draft, or None if no training font has `character`."""
        character = self._resolve_case(character)
        prediction = self._predictor.predict(character)
        return self._build_draft(character, prediction, use_example_donors=True) if prediction else None

    def draft_variants(self, character: str, max_count: int) -> list[Draft]:
        """Return the default draft, then one for each cluster of fonts with another glyph structure."""
        character = self._resolve_case(character)
        default = self._predictor.predict(character)
        if default is None:
            return []
        variants = [
            self._predictor.predict(character, fonts)
            for fonts in default.find_variant_clusters(max_count - 1)
        ]
        return [
            self._build_draft(character, prediction, use_example_donors=prediction is default)
            for prediction in (default, *variants)
            if prediction
        ]

    def _resolve_case(self, character: str) -> str:
        return character.upper() if self._is_all_caps and character.isascii() else character

    def _build_draft(self, character: str, prediction: GlyphPrediction, use_example_donors: bool) -> Draft:
        """Use the best fit with a stable topology, or the best fit if none has one."""
        pitch = self._pitch or (self._digit_pitch if character.isdigit() else None)
        if pitch and prediction.metrics[WIDTH] > pitch and character.isalnum():
            prediction = replace(prediction, metrics=np.append(pitch, prediction.metrics[WIDTH + 1 :]))
        candidates = []
        for fit, donor_index in self._fit_donors(character, prediction, use_example_donors):
            glyph = slant_glyph(fit.build_glyph(self._snapper.snap_outline(character, fit)), self._slant)
            if character.isalnum() and _has_stable_topology(glyph):
                break
            candidates.append((glyph, donor_index))
        else:
            glyph, donor_index = candidates[0]
        glyph = add_extrema(glyph, min_overshoot=0.002)
        if pitch:
            glyph = transform_glyph(glyph, offset=((pitch - glyph.advance) / 2, 0), advance=pitch)
        return Draft(scale_glyph(glyph, self._scale), self._rank_source_fonts(prediction, donor_index))

    def _fit_donors(
        self, character: str, prediction: GlyphPrediction, use_example_donors: bool
    ) -> list[tuple[OutlineFit, int]]:
        """Return the fits, best first, with indices into `prediction.font_indices` or `_EXAMPLE_DONOR`."""
        # Full stops, commas and quotes must match each other, so symbols weight similarity more.
        donor_count, exponent = (_MAX_DONORS, 1.3) if character.isalnum() else (1, 3)
        penalties = (
            prediction.style_distances**0.5 * self._font_dissimilarity[prediction.font_indices] ** exponent
        )
        images = np.array([descriptor.image for descriptor in prediction.descriptors])
        image_errors = ((images - prediction.image) ** 2).sum(axis=1)
        donors = [
            (prediction.descriptors[index], penalties[index], int(index))
            for index in (image_errors * penalties).argsort()[:donor_count]
        ]
        if use_example_donors:
            symmetric_donors = _find_symmetric_donors(character, self._example_donors)
            donors += [(donor, 0.3 * penalties.min(), _EXAMPLE_DONOR) for donor in symmetric_donors]
        scored_fits = []
        for donor, penalty, donor_index in donors:
            fit = OutlineFit(donor, prediction.metrics, prediction.image)
            scored_fits.append((fit.cost * penalty**0.8, fit, donor_index))
        scored_fits.sort(key=lambda entry: entry[0])
        return [(fit, donor_index) for _, fit, donor_index in scored_fits]

    def _rank_source_fonts(
        self, prediction: GlyphPrediction, donor_index: int
    ) -> tuple[tuple[str, float], ...]:
        """Return font names and weights, with half the weight for the donor and half for the prediction."""
        weights = prediction.weights.clip(0)
        weights = weights / weights.sum() + (np.arange(len(weights)) == donor_index)
        credited = [index for index in np.argsort(-weights)[:_MAX_CREDITED_FONTS] if weights[index] > 0]
        total = weights[credited].sum()
        return tuple(
            (self._font_names[prediction.font_indices[index]], float(weights[index] / total))
            for index in credited
        )
