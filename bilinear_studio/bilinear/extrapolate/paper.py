"""The paper's three models of a style that is observed in only some contents (equations 20 and 21)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

PRIOR_WEIGHTS = np.logspace(-4, 2, 25)
"""The candidate values of λ. Content vectors are orthonormal, so λ is dimensionless."""
FEATURE_BLOCK_WIDTH = 4096


@dataclass(frozen=True, eq=False)
class AdaptedStyle:
    """One new style, fitted to its M observed contents.

    Attributes:
        vectors: The content vectors b, [C, J].
        seen: A mask [C] that is true for the M observed contents.
        observed: Their observations [M, K].
        shares: The weight α of each training style in the optimal linear combination, [S].
        prior: That combination's prediction A_OLC b of every content, [C, K].
    """

    vectors: np.ndarray
    seen: np.ndarray
    observed: np.ndarray
    shares: np.ndarray
    prior: np.ndarray

    def asymmetric(self, content: int) -> np.ndarray:
        """Predict by equation 20 alone. If J exceeds M, A is the minimum-norm solution.

        Args:
            content: The index of the content to predict.

        Returns:
            The observation [K].
        """
        coefficients = self.vectors[content] @ np.linalg.pinv(self.vectors[self.seen], 1e-6)
        prediction: np.ndarray = coefficients.astype(self.observed.dtype) @ self.observed
        return prediction

    def combination(self, content: int) -> np.ndarray:
        """Predict by the optimal linear combination of the training styles.

        Args:
            content: The index of the content to predict.

        Returns:
            The observation [K].
        """
        prediction: np.ndarray = self.prior[content]
        return prediction

    def hybrid(self, content: int, weight: float) -> np.ndarray:
        """Predict by equation 21.

        Args:
            content: The index of the content to predict.
            weight: λ, the dimensionless weight of the prior.

        Returns:
            The observation [K].
        """
        gains = _compute_residual_gains(self.vectors, self.seen, np.array([weight], float))[0, content]
        residuals = self.observed - self.prior[self.seen]
        prediction: np.ndarray = self.prior[content] + gains.astype(self.observed.dtype) @ residuals
        return prediction


def adapt_style(training: np.ndarray, cells: np.ndarray, seen: np.ndarray, rank: int) -> AdaptedStyle:
    """Fit a new style with an asymmetric model of the training styles.

    Args:
        training: The complete training styles [S, C, K].
        cells: The new style's observations [C, K]. Only the rows in `seen` are read.
        seen: A boolean mask [C] of the observed contents.
        rank: J, the length of a content vector.

    Returns:
        The fitted style, which predicts any content by each of the three models.
    """
    return _fit_style(training, _compute_content_vectors(training)[:, :rank], cells, seen)


def select_rank_and_weight(splits: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> tuple[int, float]:
    """Return the J and λ with the least squared error in the unobserved contents of `splits`.

    Each split is the training styles [S, C, K], a held-out style [C, K], and its observed mask [C].
    """
    errors = []
    for training, cells, observed_mask in splits:
        # At J = C the content vectors are mutually orthogonal, and equation 21 reduces to its prior.
        ranks = np.unique(np.geomspace(1, len(observed_mask) - 1, 10).round().astype(int))
        vectors = _compute_content_vectors(training)
        styles = (_fit_style(training, vectors[:, :rank], cells, observed_mask) for rank in ranks)
        errors.append([_compute_hybrid_errors(style, cells) for style in styles])
    total_errors = np.sum(errors, axis=0)
    rank_index, weight_index = np.unravel_index(total_errors.argmin(), total_errors.shape)
    return int(ranks[rank_index]), float(PRIOR_WEIGHTS[weight_index])


def _compute_content_vectors(training: np.ndarray) -> np.ndarray:
    """Return the right singular vectors [C, C] of the stacked styles (equation 10), in descending order."""
    gram = (training @ training.transpose(0, 2, 1)).sum(axis=0, dtype=float)
    return np.linalg.eigh(gram)[1][:, ::-1]


def _fit_style(
    training: np.ndarray, vectors: np.ndarray, cells: np.ndarray, observed_mask: np.ndarray
) -> AdaptedStyle:
    style_count = len(training)
    observed = cells[observed_mask].astype(training.dtype)
    # The model's observed contents span only min(M, J) directions, so the products are taken in that basis.
    left_vectors, singular_values, right_vectors = np.linalg.svd(vectors[observed_mask], full_matrices=False)
    projection = (singular_values[:, None] * right_vectors @ vectors.T).astype(training.dtype)
    gram = np.zeros((style_count, style_count))
    right_side = np.zeros(style_count)
    for start in range(0, training.shape[2], FEATURE_BLOCK_WIDTH):  # Blocks limit the float64 temporaries.
        columns = slice(start, start + FEATURE_BLOCK_WIDTH)
        design = (projection @ training[..., columns]).reshape(style_count, -1).astype(float)
        gram += design @ design.T
        right_side += design @ (left_vectors.T @ observed[:, columns]).ravel()
    style_weights = np.linalg.lstsq(gram, right_side, rcond=1e-10)[0]
    combination = np.tensordot(style_weights.astype(training.dtype), training, 1)
    prior = (vectors @ vectors.T).astype(training.dtype) @ combination
    return AdaptedStyle(vectors, observed_mask, observed, style_weights, prior)


def _compute_residual_gains(
    vectors: np.ndarray, observed_mask: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return equation 21's map [W, C, M] from prior residuals to corrections, for each λ in `weights`."""
    left_vectors, singular_values, right_vectors = np.linalg.svd(vectors[observed_mask], full_matrices=False)
    filter_factors = singular_values / (singular_values**2 + weights.clip(1e-12)[:, None, None])
    gains: np.ndarray = vectors @ right_vectors.T * filter_factors @ left_vectors.T
    return gains


def _compute_hybrid_errors(style: AdaptedStyle, cells: np.ndarray) -> np.ndarray:
    """Return the squared error of equation 21 in the unobserved `cells`, for each of PRIOR_WEIGHTS."""
    residuals = (cells - style.prior).astype(float)
    error_maps = np.tile(np.eye(len(residuals))[~style.seen], (len(PRIOR_WEIGHTS), 1, 1))
    error_maps[..., style.seen] -= _compute_residual_gains(style.vectors, style.seen, PRIOR_WEIGHTS)[
        :, ~style.seen
    ]
    errors: np.ndarray = (error_maps @ (residuals @ residuals.T) * error_maps).sum(axis=(1, 2))
    return errors
