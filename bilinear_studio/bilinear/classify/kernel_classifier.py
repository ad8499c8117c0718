"""A kernel classifier for independent observations, tuned by leave-one-style-out validation."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from bilinear_studio.bilinear.classify.style_prior import fit_style_prior
from bilinear_studio.bilinear.classify.training_set import BATCH_ELEMENT_COUNT, TrainingSet, compute_softmax
from bilinear_studio.core.linalg import compute_squared_distances
from bilinear_studio.core.progress import Progress

COVARIANCE_SHRINKAGES = (1.0, 0.5, 0.1)
MEAN_SHRINKAGES = (0.0, 0.5, 0.9)
KERNEL_VARIANCES = 2.0 ** np.arange(-3, 2)
MAX_EXAMPLES = 1500
LABEL_SMOOTHING = 1e-3


@dataclass(frozen=True, eq=False)
class _KernelClassifier:
    """Gaussian kernels on whitened `examples` [M, D]. `class_weights` [M, C] sums to 1 for each class."""

    whitening: np.ndarray
    centre: np.ndarray
    examples: np.ndarray
    class_weights: np.ndarray

    @classmethod
    def fit(
        cls, training_set: TrainingSet, whitening: np.ndarray, mean_shrinkage: float
    ) -> _KernelClassifier:
        """Sample the examples, and move each towards its class mean by the fraction `mean_shrinkage`."""
        rows = np.random.default_rng(0).permutation(len(training_set.values))[:MAX_EXAMPLES]
        rows = np.union1d(rows, np.unique(training_set.contents, return_index=True)[1])
        contents = training_set.contents[rows]
        means = training_set.class_means
        centre = means.mean(axis=0)
        examples = (
            (1 - mean_shrinkage) * training_set.values[rows] + mean_shrinkage * means[contents] - centre
        )
        one_hot = np.eye(training_set.class_count)[contents]
        return cls(whitening, centre, examples @ whitening, one_hot / np.maximum(one_hot.sum(axis=0), 1))

    def predict(self, values: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return the class probabilities [V, N, C] of `values` [N, K] for each of `variances` [V]."""
        distances = compute_squared_distances((values - self.centre) @ self.whitening, self.examples)
        densities: np.ndarray = (
            compute_softmax(distances / (-2 * variances[:, None, None])) @ self.class_weights
        )
        densities /= densities.sum(axis=2, keepdims=True)
        return densities


def classify_by_kernel(training_set: TrainingSet, values: np.ndarray, progress: Progress) -> np.ndarray:
    """Return the class probabilities [N, C] of `values` [N, K], each independent of the other rows.

    The narrowest kernel approximates nearest neighbour.
    """
    class_count = training_set.class_count
    fold_count = training_set.fold_count
    losses = np.zeros((fold_count, len(COVARIANCE_SHRINKAGES), len(MEAN_SHRINKAGES), len(KERNEL_VARIANCES)))
    for fold_index, (fold, held_out, targets) in enumerate(training_set.iterate_folds()):
        progress(fold_index / fold_count / 2)
        whitenings = [fit_style_prior(fold, shrinkage).whitening for shrinkage in COVARIANCE_SHRINKAGES]
        for (row, whitening), (column, shrinkage) in product(
            enumerate(whitenings), enumerate(MEAN_SHRINKAGES)
        ):
            probabilities = _KernelClassifier.fit(fold, whitening, shrinkage).predict(
                held_out, KERNEL_VARIANCES
            )
            is_wrong = probabilities.argmax(axis=2) != targets
            brier_scores = ((probabilities - np.eye(class_count)[targets]) ** 2).sum(axis=2)
            losses[fold_index, row, column] = (is_wrong + brier_scores / 2).mean(axis=1)
    # The isotropic kernel is the baseline. Another setting must beat it by two standard errors.
    baseline_losses = losses[:, 0, 0, losses[:, 0, 0].mean(axis=0).argmin()]
    differences = losses - baseline_losses[:, None, None, None]
    upper_bounds = differences.mean(axis=0) + 2 * differences.std(axis=0, ddof=1) / np.sqrt(len(differences))
    covariance_index, mean_index, variance_index = np.unravel_index(upper_bounds.argmin(), upper_bounds.shape)

    whitening = fit_style_prior(training_set, COVARIANCE_SHRINKAGES[covariance_index]).whitening
    classifier = _KernelClassifier.fit(training_set, whitening, MEAN_SHRINKAGES[mean_index])
    batch_size = BATCH_ELEMENT_COUNT // len(classifier.examples)
    batches = []
    for start in range(0, len(values), batch_size):
        progress((1 + start / len(values)) / 2)
        batches.append(
            classifier.predict(values[start : start + batch_size], KERNEL_VARIANCES[[variance_index]])[0]
        )
    smoothed: np.ndarray = (1 - LABEL_SMOOTHING) * np.concatenate(batches) + LABEL_SMOOTHING / class_count
    return smoothed
