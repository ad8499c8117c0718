"""Prediction of a missing glyph's metrics and image from the examples' position among the training fonts.

This is the paper's linear combination of styles, with kriging weights. They sum to one and reconstruct the
examples, with most weight on the examples that vary across fonts as the missing glyph does.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bilinear_studio.core.linalg import compute_pairwise_squared_distances
from bilinear_studio.glyphs.drafting.descriptors import (
    BOTTOM,
    METRIC_DEGREES,
    TOP,
    FontCatalogue,
    GlyphDescriptor,
    decode_metrics,
    encode_metrics,
)
from bilinear_studio.glyphs.drafting.font_similarity import DescriptorTable, compare_all_fonts

_MAX_NEIGHBOURS = 110  # Fonts that predict a letter or digit.
_MAX_SYMBOL_NEIGHBOURS = 24  # Fonts that predict any other character, which the examples constrain less.


@dataclass(frozen=True, eq=False)
class GlyphPrediction:
    """The predicted descriptor of a glyph, and the n training fonts that it combines.

    Attributes:
        metrics: The predicted metrics [6].
        image: The predicted image [DESCRIPTOR_SIZE²].
        font_indices: The catalogue indices [n] of the fonts.
        descriptors: The fonts' descriptors of the character.
        weights: The fonts' weights [n] in `image`.
        style_distances: The fonts' squared distances [n] from the examples.
    """

    metrics: np.ndarray
    image: np.ndarray
    font_indices: np.ndarray
    descriptors: list[GlyphDescriptor]
    weights: np.ndarray
    style_distances: np.ndarray

    def find_variant_clusters(self, max_count: int) -> list[np.ndarray]:
        """Return the font indices of up to `max_count` clusters with another glyph structure."""
        images = np.array([*(descriptor.image for descriptor in self.descriptors), self.image])
        images -= images.mean(axis=1, keepdims=True)
        images /= np.linalg.norm(images, axis=1, keepdims=True) + 1e-9  # Reduces the effect of stroke weight.
        distances = compute_pairwise_squared_distances(images)[:, :-1]
        contour_counts = np.array([len(descriptor.glyph.contours) for descriptor in self.descriptors])
        contour_counts = np.append(contour_counts, contour_counts[distances[-1].argmin()])
        distances += 0.3 * (contour_counts[:, None] != contour_counts[:-1])
        medoids = [len(distances) - 1]
        for _ in range(max_count):
            gains = (
                np.maximum(distances[medoids].min(axis=0) - distances[:-1] - 0.1, 0)
                @ self.style_distances**-0.5
            )
            if gains.max() > 0:
                medoids.append(int(gains.argmax()))
        labels = distances[medoids].argmin(axis=0)
        return [self.font_indices[labels == label] for label in range(1, len(medoids))]


def _normalize_distance_matrices(distances: np.ndarray) -> np.ndarray:
    """Double-centre `distances` [..., n, n] and flatten them to unit vectors, for correlating."""
    centred = distances - distances.mean(axis=-1, keepdims=True)
    centred = (centred - centred.mean(axis=-2, keepdims=True)).reshape(*distances.shape[:-2], -1)
    unit_vectors: np.ndarray = centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-9)
    return unit_vectors


def _compute_kriging_weights(distances: np.ndarray, power: float, noise: np.ndarray | float) -> np.ndarray:
    """Return the weights [..., n] that predict the last point of the squared `distances` [..., n + 1, n + 1].

    A `power` of 1 is linear regression; lower is more local. `noise` is each font's relative nugget.
    """
    variogram = distances**power
    to_query = variogram[..., -1, :-1]
    covariance = (to_query[..., None] + to_query[..., None, :] - variogram[..., :-1, :-1]).astype(float)
    diagonal = np.arange(to_query.shape[-1])
    covariance[..., diagonal, diagonal] += noise * to_query + 1e-5
    weights = np.linalg.solve(covariance, np.ones((*to_query.shape, 1)))[..., 0]
    normalized_weights: np.ndarray = weights / weights.sum(axis=-1, keepdims=True)
    return normalized_weights


def _predict_metrics(
    target_metrics: np.ndarray, example_metrics: np.ndarray, distances: np.ndarray, outlier_scores: np.ndarray
) -> np.ndarray:
    """Predict metrics [6] from encoded `target_metrics` [n, 6] and `example_metrics` [characters, n + 1, 6].

    Each metric is predicted as an offset from the examples that it tracks most closely. So E is exactly as
    tall as H, and a weight or width outside the library's range is extrapolated.
    """
    offsets = target_metrics - example_metrics[:, :-1]
    bias_penalties = np.array([0.02, 0.3, 0.3, 0.1, 0.1, 0.002]) * offsets.mean(axis=1) ** 2
    anchor_weights = (offsets.var(axis=1) + bias_penalties + 1e-6) ** -2.0
    anchors = np.einsum("cm,ckm->km", anchor_weights / anchor_weights.sum(axis=0), example_metrics)
    # Anchor the bottom to the baseline unless an example explains much of its variation.
    anchors[:, BOTTOM] *= offsets[..., BOTTOM].std(axis=1).min() < 0.7 * target_metrics[:, BOTTOM].std()
    residuals = target_metrics - anchors[:-1]
    features = np.concatenate([example_metrics.transpose(1, 0, 2).reshape(len(anchors), -1), anchors], axis=1)
    features[:, :-6] -= np.tile(anchors, len(example_metrics))
    features = ((features - features.mean(axis=0)) / (features.std(axis=0) + 2e-3)).astype(np.float32)
    standardized = ((residuals - residuals.mean(axis=0)) / (residuals.std(axis=0) + 1e-9)).astype(np.float32)
    relevance = np.abs(standardized.T @ features[:-1] / len(residuals)) ** 3 + 1e-9
    relevance /= relevance.sum(axis=1, keepdims=True)
    metric_distances = (
        compute_pairwise_squared_distances(features * np.sqrt(relevance)[:, None]) / 2 + distances
    )
    weights = _compute_kriging_weights(metric_distances, power=0.85, noise=0.12 + outlier_scores)
    return decode_metrics(anchors[-1] + np.einsum("mk,km->m", weights, residuals))


class GlyphPredictor:
    """Predicts descriptors in the style of `examples`. `ranked_font_indices` has the nearest font first."""

    def __init__(
        self,
        catalogue: FontCatalogue,
        examples: Mapping[str, GlyphDescriptor],
        slant: float,
        is_monospaced: bool,
    ) -> None:
        self._catalogue = catalogue
        all_fonts = compare_all_fonts(catalogue, examples)
        font_features = np.column_stack([
            np.append(catalogue.slants, slant) * 3,
            np.append(catalogue.monospaced_mask, is_monospaced) * 0.5,
        ])  # fmt: skip
        distances = all_fonts.compute_example_distances()
        distances = (
            distances / (np.median(distances) + 1e-9)
            + ((font_features - font_features[-1]) ** 2).sum(axis=1)[:-1]
        )
        self.ranked_font_indices = distances.argsort(kind="stable")
        neighbour_indices = self.ranked_font_indices[:_MAX_NEIGHBOURS]
        self._neighbours = DescriptorTable(catalogue, neighbour_indices, examples)
        self._scales = all_fonts.scales
        self._scales[neighbour_indices] = self._neighbours.scales[:-1]
        feature_distances = compute_pairwise_squared_distances(
            font_features[np.append(neighbour_indices, -1)]
        )
        self._distances = self._neighbours.compute_pairwise_distances() + feature_distances.astype(np.float32)
        self._digit_font_indices = self._select_digit_fonts(examples)
        self._distance_cache: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def predict(self, character: str, allowed_fonts: np.ndarray | None = None) -> GlyphPrediction | None:
        """Predict from the neighbours, or those in `allowed_fonts`. None if no font has `character`."""
        neighbour_indices = self._neighbours.font_indices
        if allowed_fonts is None and character.isdigit():
            allowed_fonts = self._digit_font_indices
        if allowed_fonts is None:
            rows = np.arange(len(neighbour_indices))[
                : None if character.isalnum() else _MAX_SYMBOL_NEIGHBOURS
            ]
        else:
            rows = np.flatnonzero(np.isin(neighbour_indices, allowed_fonts))
        mask, descriptors = self._catalogue.get_descriptors(character, neighbour_indices[rows])
        if not descriptors:
            return self._copy_nearest_font(character)
        font_indices = neighbour_indices[rows[mask]]
        rows = np.append(rows[mask], -1)
        metrics = np.array([descriptor.metrics for descriptor in descriptors])
        encoded_metrics = encode_metrics(metrics * self._scales[font_indices, None] ** METRIC_DEGREES)
        images = np.array([descriptor.image for descriptor in descriptors])

        example_distances, normalized_distances = self._get_example_distances(rows)
        target_distances = compute_pairwise_squared_distances(images)
        correlations = normalized_distances @ _normalize_distance_matrices(np.sqrt(target_distances))
        relevance = np.maximum(correlations, 0.01) ** 8
        distances = np.tensordot(relevance / relevance.sum(), example_distances, 1)
        weights = _compute_kriging_weights(distances, power=0.95, noise=0.03)

        # Fonts with a different structure would blur the image, so a second pass gives them more noise.
        target_distances = target_distances + 3000 * compute_pairwise_squared_distances(
            encoded_metrics[:, [BOTTOM]]
        )
        outlier_scores = target_distances[(target_distances**0.5 @ weights).argmin()]
        outlier_scores = outlier_scores / (np.median(outlier_scores) + 1e-9)
        weights = _compute_kriging_weights(distances, power=0.95, noise=0.03 + 0.12 * outlier_scores)
        return GlyphPrediction(
            metrics=_predict_metrics(
                encoded_metrics, self._neighbours.encoded_metrics[:, rows], distances, outlier_scores
            ),
            image=weights.astype(np.float32) @ images,
            font_indices=font_indices,
            descriptors=descriptors,
            weights=weights,
            style_distances=distances[-1, :-1] + 1e-6,
        )

    def _select_digit_fonts(self, examples: Mapping[str, GlyphDescriptor]) -> np.ndarray:
        """Return the neighbours with the examples' figure style, lining by default. Styles do not mix."""
        font_indices = self._neighbours.font_indices
        old_style_mask = self._catalogue.get_old_style_mask(font_indices)
        heights = self._neighbours.encoded_metrics[[c.isdigit() for c in examples]][..., [BOTTOM, TOP]]
        is_old_style = False
        if len(heights):
            is_old_style = old_style_mask[np.abs(heights[:, :-1] - heights[:, -1:]).sum(axis=(0, 2)).argmin()]
        matches = old_style_mask == is_old_style
        return font_indices[matches] if matches.any() else font_indices

    def _get_example_distances(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each example's distance matrix for the neighbours `rows`, and its normalized form."""
        if (key := rows.tobytes()) not in self._distance_cache:
            distances = np.ascontiguousarray(self._distances[:, rows[:, None], rows])
            self._distance_cache[key] = (
                distances,
                _normalize_distance_matrices(np.sqrt(distances[:, :-1, :-1])),
            )
        return self._distance_cache[key]

    def _copy_nearest_font(self, character: str) -> GlyphPrediction | None:
        """Predict a character that no neighbour has, as the scaled glyph of the nearest font that has it."""
        mask, descriptors = self._catalogue.get_descriptors(character, self.ranked_font_indices)
        if not descriptors:
            return None
        font_indices = self.ranked_font_indices[mask][:1]
        return GlyphPrediction(
            metrics=descriptors[0].metrics * self._scales[font_indices] ** METRIC_DEGREES,
            image=descriptors[0].image,
            font_indices=font_indices,
            descriptors=descriptors[:1],
            weights=np.ones(1),
            style_distances=np.ones(1),
        )
