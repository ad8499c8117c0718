"""Distances between the examples and the training fonts, by their descriptors and by their structure."""

from collections.abc import Mapping

import numpy as np

from bilinear_studio.core.linalg import compute_pairwise_squared_distances
from bilinear_studio.glyphs.drafting.deformation import OutlineFit, compute_end_tangents
from bilinear_studio.glyphs.drafting.descriptors import (
    BOTTOM,
    METRIC_DEGREES,
    TOP,
    FontCatalogue,
    GlyphDescriptor,
    encode_metrics,
)
from bilinear_studio.glyphs.outlines import XY_TO_COMPLEX, concatenate_segments

_IMAGE_UNIT = 30  # The squared difference of images that counts as a distance of one.
_METRIC_UNIT = 0.2  # The same for metrics.
_METRIC_WEIGHTS = np.array([1.0, 1.0, 1.5, 2.0, 2.0, 0.6])  # Make the encoded metrics comparable.
_DISCRIMINATIVE_CHARACTERS = "HnaOgeSoRPkmsTNd3"
_MAX_RANKING_EXAMPLES = 8
_MAX_STRUCTURE_EXAMPLES = 3
_MAX_CANDIDATE_FONTS = 28
_CORNER_WEIGHT = 3.0
_CORNER_RADII = np.array([0.008, 0.025, 0.07])  # Ems: sharp, softened and round corners.


class DescriptorTable:
    """The descriptors of `examples` and of the same characters in n training fonts.

    Along each axis of length n + 1, the examples are last.

    Attributes:
        font_indices: The catalogue indices [n] of the fonts.
        scales: The factors [n + 1] that scale each font to the height of the examples.
        encoded_metrics: The scaled and encoded metrics [character_count, n + 1, 6].
    """

    def __init__(
        self, catalogue: FontCatalogue, font_indices: np.ndarray, examples: Mapping[str, GlyphDescriptor]
    ) -> None:
        self.font_indices = font_indices
        self._image_differences = []
        metric_rows = []
        present_masks = []
        for character, example in examples.items():
            mask, descriptors = catalogue.get_descriptors(character, font_indices)
            mask = np.append(mask, True)
            descriptors = [*descriptors, example]
            rows = np.where(mask, mask.cumsum() - 1, len(descriptors) - 1)  # The example fills missing cells.
            present_masks.append(mask)
            metric_rows.append(np.array([descriptor.metrics for descriptor in descriptors])[rows])
            self._image_differences.append(
                np.array([descriptor.image for descriptor in descriptors])[rows] - example.image
            )
        metrics = np.array(metric_rows)
        self._present_mask = np.array(present_masks)
        heights = (metrics[..., TOP] - metrics[..., BOTTOM] + 1e-3) * self._present_mask
        heights[[not c.isalnum() for c in examples]] = 0
        self.scales = ((heights[:, -1:] * self._present_mask).sum(axis=0) + 0.05) / (
            heights.sum(axis=0) + 0.05
        )
        self.encoded_metrics = encode_metrics(metrics * self.scales[:, None] ** METRIC_DEGREES)

    def compute_example_distances(self) -> np.ndarray:
        """Return each font's mean squared distance [n] from the examples. Missing glyphs are distant."""
        distances = (
            np.array([np.einsum("kp,kp->k", rows, rows) for rows in self._image_differences]) / _IMAGE_UNIT
        )
        metric_differences = (self.encoded_metrics - self.encoded_metrics[:, -1:]) * _METRIC_WEIGHTS
        distances += (metric_differences**2).sum(axis=2) / _METRIC_UNIT
        mean_distances: np.ndarray = np.where(self._present_mask, distances, distances.max() + 1).mean(
            axis=0
        )[:-1]
        return mean_distances

    def compute_pairwise_distances(self) -> np.ndarray:
        """Return squared distances [character_count, n + 1, n + 1], scaled to mean 1 for each character."""
        distances = (
            np.array([compute_pairwise_squared_distances(rows) for rows in self._image_differences])
            / _IMAGE_UNIT
        )
        weighted_metrics = (self.encoded_metrics * _METRIC_WEIGHTS).astype(np.float32)
        distances += compute_pairwise_squared_distances(weighted_metrics) / _METRIC_UNIT
        distances /= distances.mean(axis=(1, 2), keepdims=True) + 1e-9
        missing_mask = ~self._present_mask
        penalized_distances: np.ndarray = distances + (
            missing_mask[:, :, None] != missing_mask[:, None, :]
        ) * np.float32(2)
        return penalized_distances


def _rank_characters(examples: Mapping[str, GlyphDescriptor]) -> list[str]:
    """Return the characters of `examples`, those that best discriminate between fonts first."""
    order = _DISCRIMINATIVE_CHARACTERS
    return sorted(examples, key=lambda c: (c not in order, order.find(c), not c.isalpha(), c))


def compare_all_fonts(catalogue: FontCatalogue, examples: Mapping[str, GlyphDescriptor]) -> DescriptorTable:
    """Return the table of all training fonts, for the most discriminative of `examples`."""
    characters = _rank_characters(examples)[:_MAX_RANKING_EXAMPLES]
    return DescriptorTable(catalogue, np.arange(len(catalogue.fonts)), {c: examples[c] for c in characters})


def _extract_corner_features(descriptors: list[GlyphDescriptor]) -> np.ndarray:
    """Return [n, 6]: each outline's convex and concave turning, in revolutions, within each corner radius."""
    curves, successors = concatenate_segments([descriptor.glyph for descriptor in descriptors])
    start_tangents, end_tangents = (tangents @ XY_TO_COMPLEX for tangents in compute_end_tangents(curves))
    curve_angles = np.angle(end_tangents * start_tangents.conj())
    corner_angles = np.angle(start_tangents[successors] * end_tangents.conj())
    radii = np.hypot(*(curves[:, 3] - curves[:, 0]).T) / (np.abs(curve_angles) + 1e-6)
    radius_weights = 1 / (1 + (radii[:, None] / _CORNER_RADII) ** 2)
    angles = [
        (sign * curve_angles).clip(0)[:, None] * radius_weights + (sign * corner_angles).clip(0)[:, None]
        for sign in (1, -1)
    ]
    segment_counts = np.array([sum(map(len, descriptor.glyph.contours)) for descriptor in descriptors])
    return np.add.reduceat(np.hstack(angles), segment_counts.cumsum() - segment_counts) / (2 * np.pi)


def compute_font_dissimilarity(
    catalogue: FontCatalogue, ranked_font_indices: np.ndarray, examples: Mapping[str, GlyphDescriptor]
) -> np.ndarray:
    """Return each training font's structural dissimilarity [font_count] to `examples`, with minimum 1.

    It ignores weight and width. Preferring similar donors gives all drafts one kind of serif, terminal and
    corner. Only the first `_MAX_CANDIDATE_FONTS` of `ranked_font_indices` are scored. The others get the
    highest score.
    """
    candidates = ranked_font_indices[:_MAX_CANDIDATE_FONTS]
    fit_costs, corner_distances, glyph_counts = np.zeros((3, len(candidates)))
    for character in _rank_characters(examples)[:_MAX_STRUCTURE_EXAMPLES]:
        example = examples[character]
        mask, donors = catalogue.get_descriptors(character, candidates)
        if donors:
            log_costs = np.log(
                [OutlineFit(donor, example.metrics, example.image).cost + 1e-3 for donor in donors]
            )
            corners = _extract_corner_features([*donors, example])
            differences = np.abs(corners[:-1] - corners[-1]).sum(axis=1)
            fit_costs[mask] += log_costs - log_costs.mean()
            corner_distances[mask] += differences / (corners[:-1] + corners[-1] + 0.5).sum(axis=1)
            glyph_counts[mask] += 1
    candidate_scores = np.where(
        glyph_counts, (fit_costs + _CORNER_WEIGHT * corner_distances) / glyph_counts.clip(1), 3
    )
    scores = np.full(len(ranked_font_indices), candidate_scores.max())
    scores[candidates] = candidate_scores
    dissimilarity: np.ndarray = np.exp(scores - scores.min())
    return dissimilarity
