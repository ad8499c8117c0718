"""A Gaussian prior on a new style, estimated from the training styles.

In whitened features, an observation is its class mean, plus the style's offset, plus a deviation of that
style for that class, plus noise. The deviations of different classes are correlated.
"""

from dataclasses import dataclass, replace

import numpy as np

from bilinear_studio.bilinear.classify.training_set import TrainingSet
from bilinear_studio.core.linalg import compute_squared_distances

DEGREES_OF_FREEDOM = 10
"""Of the Student's t distribution that results from integrating out a style's scale."""
MIN_NOISE_VARIANCE = 0.2
MAX_NOISE_VARIANCE = 0.8
WITHIN_CELL_WEIGHT = 3


@dataclass(frozen=True, eq=False)
class StylePrior:
    """The prior's parameters. All but `centre` and `whitening` are in whitened units.

    Attributes:
        centre: The mean training observation [K].
        whitening: The whitening matrix [K, D].
        class_means: [C, D].
        offset_variances: The variance of a style's offset [D].
        deviation_covariance: The covariance between the deviations of the classes [C, C].
        noise_variance: The variance of the observations within a cell.
    """

    centre: np.ndarray
    whitening: np.ndarray
    class_means: np.ndarray
    offset_variances: np.ndarray
    deviation_covariance: np.ndarray
    noise_variance: float

    def whiten_values(self, values: np.ndarray) -> np.ndarray:
        points: np.ndarray = (values - self.centre) @ self.whitening
        return points

    def compute_log_likelihoods(self, points: np.ndarray) -> np.ndarray:
        """Return the class log likelihoods [..., C] of whitened `points` [..., D], without adaptation."""
        scale = np.sqrt(1 + self.offset_variances)
        log_likelihoods: np.ndarray = compute_squared_distances(points / scale, self.class_means / scale) / -2
        return log_likelihoods

    def adapt_means(
        self, points: np.ndarray, weights: np.ndarray, noise_variance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Run the M-step for B styles, on whitened `points` [B, n, D] with class `weights` [B, n, C].

        Returns the MAP class means [B, C, D], the precision of the deviations relative to their prior
        [B, C, C], and the precision of the offset [B, D].
        """
        precision = weights.sum(axis=1)[..., None] / noise_variance
        gradient = weights.swapaxes(1, 2) @ points / noise_variance - precision * self.class_means
        relative_precision = np.eye(len(self.class_means)) + self.deviation_covariance * precision.swapaxes(
            1, 2
        )
        covariance = np.linalg.solve(relative_precision, self.deviation_covariance[None])
        offset_gain = 1 - covariance @ precision
        offset_precision = (precision * offset_gain).sum(axis=1) + 1 / self.offset_variances
        offset = (gradient * offset_gain).sum(axis=1) / offset_precision
        means = self.class_means + covariance @ gradient + offset_gain * offset[:, None]
        return means, relative_precision, offset_precision

    def compute_evidence(self, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the log marginal likelihood [B] of one-hot `labels` [B, n, C], up to a constant.

        The style is integrated out, and so is its scale, since some styles deviate far more than others.
        """
        means, relative_precision, offset_precision = self.adapt_means(points, labels, self.noise_variance)
        residual_products = (points - labels @ self.class_means) * (points - labels @ means)
        mahalanobis = residual_products.sum(axis=(1, 2)) / self.noise_variance
        log_determinant = points.shape[2] * np.linalg.slogdet(relative_precision)[1]
        log_determinant += np.log(offset_precision).sum(axis=1)
        data_term = (points[0].size + DEGREES_OF_FREEDOM) * np.log(DEGREES_OF_FREEDOM + mahalanobis)
        evidence: np.ndarray = -(log_determinant + data_term) / 2
        return evidence


def fit_style_prior(training_set: TrainingSet, shrinkage: float) -> StylePrior:
    """Estimate the prior. `shrinkage`, from 0 to 1, moves the whitening covariance towards isotropy."""
    values = training_set.values
    centre = values.mean(axis=0)
    offsets = (training_set.cell_means - training_set.class_means).mean(axis=1)
    residuals = values - training_set.class_means[training_set.contents] - offsets[training_set.styles]
    style_count, dimension = offsets.shape
    # Within-cell variance gets extra weight, or the repeats of one cell would be split between classes.
    cell_residuals = values - training_set.cell_means[training_set.styles, training_set.contents]
    total_covariance, within_covariance = (rows.T @ rows / len(rows) for rows in (residuals, cell_residuals))
    covariance = total_covariance + WITHIN_CELL_WEIGHT * within_covariance
    mean_variance = np.trace(covariance) / dimension + 1e-6 * values.var(axis=0).mean() or 1
    variances, axes = np.linalg.eigh(
        (1 - shrinkage) * covariance + shrinkage * mean_variance * np.eye(dimension)
    )
    # Residuals about fitted means underestimate those of a new style.
    whitening = axes / np.sqrt(variances * (style_count + 1) / max(style_count - 1, 1))
    offset_covariance = (offsets @ whitening).T @ (offsets @ whitening) / max(style_count - 1, 1)
    offset_variances, axes = np.linalg.eigh(offset_covariance)
    whitening = whitening @ axes
    sample_weight = style_count / (style_count + dimension)
    offset_variances = sample_weight * offset_variances + (1 - sample_weight) * offset_variances.mean() + 1e-3

    whitened = replace(training_set, values=(values - centre) @ whitening)
    deviations = whitened.cell_means - whitened.class_means - (offsets @ whitening)[:, None]
    repeat_count = max(len(values) - int(np.count_nonzero(training_set.cell_counts)), 1)
    within_variance = ((cell_residuals @ whitening) ** 2).sum() / dimension / repeat_count
    noise_variance = float(np.clip(within_variance, MIN_NOISE_VARIANCE, MAX_NOISE_VARIANCE))
    return StylePrior(
        centre=centre,
        whitening=whitening,
        class_means=whitened.class_means,
        offset_variances=offset_variances,
        deviation_covariance=(1 - noise_variance) * _estimate_correlation(deviations, whitened.class_means),
        noise_variance=noise_variance,
    )


def _estimate_correlation(deviations: np.ndarray, class_means: np.ndarray) -> np.ndarray:
    """Average the sample correlation [C, C] of `deviations` [S, C, D] with an RBF kernel on `class_means`."""
    scatter = np.einsum("sck,sdk->cd", deviations, deviations, optimize=True)
    distances = compute_squared_distances(class_means, class_means)
    kernel = 0.8 * np.exp(-distances / (1.5 * distances.mean() + 1e-12)) + 0.2 * np.eye(len(class_means))
    correlation: np.ndarray = (scatter / (scatter.diagonal().mean() + 1e-12) + kernel) / 2
    return correlation
