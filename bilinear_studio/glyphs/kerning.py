"""Kerning prediction. Each commonly kerned pair has a linear model of the gap between its two glyphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bilinear_studio.glyphs.characters import ACCENTED_CHARACTERS, decompose_accented
from bilinear_studio.glyphs.font_metrics import estimate_slant
from bilinear_studio.glyphs.outlines import SLANT_PIVOT, flatten_contour
from bilinear_studio.glyphs.typeface import Glyph

type Kerning = Mapping[str, float]
"""The advance adjustment of each character pair, in ems, such as {"AV": -0.06}."""

_PROFILE_HEIGHTS = np.arange(-0.29, 1.0, 0.02)  # Ems. The heights at which side profiles are sampled.
_MAX_GAP = 0.4  # Ems. Wider gaps are clipped to this.
_VERTICAL_DISTANCE_WEIGHT = 1.5  # Ink at another height counts as this many ems further per em of height.
_MIN_CLEARANCE = 0.03  # Ems that kerning leaves between two glyphs.
_KERNING_STEP = 0.005  # Ems. Predictions are rounded to multiples of this.
_MIN_KERNING = 0.015  # Ems. Smaller magnitudes count as zero.
_MIN_KERNED_FRACTION = 0.2  # A pair is modelled if this fraction of the training fonts kerns it.
_RIDGE_PENALTY = 0.002
_REWEIGHTING_ITERATIONS = 10


@dataclass(frozen=True)
class KerningModel:
    """Linear `weights` [pair_count, 9] for each of `pairs`, and output `limits` [pair_count, 2]."""

    pairs: Sequence[str]
    weights: np.ndarray
    limits: np.ndarray

    def predict_kerning(self, glyphs: Mapping[str, Glyph]) -> dict[str, float]:
        """Return the non-zero pairs. An accented letter kerns as its base, if its mark has clearance."""
        profiles = _measure_side_profiles(glyphs)
        rows = [row for row, pair in enumerate(self.pairs) if set(pair) <= profiles.keys()]
        if not (rows and {"n", "o"} <= profiles.keys()):
            return {}
        pairs = [self.pairs[row] for row in rows]
        amounts = np.clip(
            (_extract_features(profiles, pairs) * self.weights[rows]).sum(axis=1), *self.limits[rows].T
        )
        kerning_groups = {character: [character] for character in profiles}
        for accented in ACCENTED_CHARACTERS:
            if accented in profiles and (base := decompose_accented(accented)[0]) in profiles:
                kerning_groups[base].append(accented)
        predicted = {
            left + right: amount
            for pair, amount in zip(pairs, amounts, strict=True)
            for left in kerning_groups[pair[0]]
            for right in kerning_groups[pair[1]]
        }
        max_tightening = np.maximum(_compute_gaps(profiles, list(predicted)).min(axis=1) - _MIN_CLEARANCE, 0)
        amounts = (
            np.rint(np.maximum(list(predicted.values()), -max_tightening) / _KERNING_STEP) * _KERNING_STEP
        )
        return {
            pair: float(amount)
            for pair, amount in zip(predicted, amounts, strict=True)
            if abs(amount) > _MIN_KERNING - _KERNING_STEP / 2
        }


def fit_kerner(fonts: Sequence[tuple[Mapping[str, Glyph], Kerning]]) -> KerningModel:
    """Fit the model to `fonts`, each a complete set of glyphs with its designer's kerning."""
    pairs = sorted({pair for _, kerning in fonts for pair in kerning})
    targets = np.array([[kerning.get(pair, 0.0) for _, kerning in fonts] for pair in pairs])
    is_common = (np.abs(targets) >= _MIN_KERNING).mean(axis=1) >= _MIN_KERNED_FRACTION
    pairs = [pair for pair, keep in zip(pairs, is_common, strict=True) if keep]
    targets = targets[is_common]
    features = np.stack(
        [_extract_features(_measure_side_profiles(glyphs), pairs) for glyphs, _ in fonts], axis=1
    )
    ridge = _RIDGE_PENALTY * np.diag(np.arange(features.shape[2]) > 0)
    # Iterative reweighting minimizes the absolute error, which limits the influence of outlying fonts.
    errors = np.ones_like(targets)
    for _ in range(_REWEIGHTING_ITERATIONS):
        weighted = (features * (errors.min() / errors)[..., None]).transpose(0, 2, 1)
        weights = np.linalg.solve(weighted @ features + ridge, weighted @ targets[..., None])
        errors = np.maximum(np.abs((features @ weights)[..., 0] - targets), _MIN_KERNING)
    return KerningModel(pairs, weights[..., 0], np.quantile(targets, [0.03, 0.97], axis=1).T)


def _measure_side_profiles(glyphs: Mapping[str, Glyph]) -> dict[str, np.ndarray]:
    """Return each unslanted glyph's distances [2, height_count] from its origin and advance to its ink."""
    slant = estimate_slant(glyphs)
    vertical_distances = _VERTICAL_DISTANCE_WEIGHT * np.abs(_PROFILE_HEIGHTS[:, None] - _PROFILE_HEIGHTS)
    profiles = {}
    for character, glyph in glyphs.items():
        if not glyph.contours:
            continue
        polygons = [flatten_contour(contour, 4) for contour in glyph.contours]
        x, y = np.vstack(polygons).T
        next_x, next_y = np.vstack([np.roll(polygon, -1, axis=0) for polygon in polygons]).T
        levels, edges = np.nonzero((y <= _PROFILE_HEIGHTS[:, None]) != (next_y <= _PROFILE_HEIGHTS[:, None]))
        heights = _PROFILE_HEIGHTS[levels]
        crossing_x = x[edges] + (heights - y[edges]) * (next_x - x)[edges] / (next_y - y)[edges]
        crossing_x -= slant * (heights - SLANT_PIVOT)
        margins = np.full((2, len(_PROFILE_HEIGHTS)), 9.0)
        np.minimum.at(margins[0], levels, crossing_x)
        np.minimum.at(margins[1], levels, glyph.advance - crossing_x)
        profiles[character] = (margins[:, None] + vertical_distances).min(axis=2)
    return profiles


def _compute_gaps(profiles: Mapping[str, np.ndarray], pairs: Sequence[str]) -> np.ndarray:
    """Return the unkerned gaps [pair_count, height_count] in ems."""
    return np.array([profiles[pair[0]][1] + profiles[pair[1]][0] for pair in pairs])


def _extract_features(profiles: Mapping[str, np.ndarray], pairs: Sequence[str]) -> np.ndarray:
    """Return [pair_count, 9]: a constant, four statistics of the pair's gap, and their means over "noon"."""
    gaps = _compute_gaps(profiles, [*pairs, "no", "oo", "on"])
    soft_minima = [-scale * np.log(np.exp(-gaps / scale).mean(axis=1)) for scale in (0.03, 0.1)]
    mean_gaps = np.minimum(gaps[:, (_PROFILE_HEIGHTS > 0) & (_PROFILE_HEIGHTS < 0.7)], _MAX_GAP).mean(axis=1)
    statistics = np.column_stack([np.minimum(gaps.min(axis=1), _MAX_GAP), *soft_minima, mean_gaps])
    reference = np.tile(statistics[-3:].mean(axis=0), (len(pairs), 1))
    return np.column_stack([np.ones(len(pairs)), statistics[:-3], reference])
