"""The paper's separable mixture model (section 4.2), its cross-validation, and an ensemble of such models."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bilinear_studio.bilinear.classify.kernel_classifier import classify_by_kernel
from bilinear_studio.bilinear.classify.results import HistoryRecorder, Iterations, MixtureSettings
from bilinear_studio.bilinear.classify.training_set import (
    TrainingSet,
    classify_nearest,
    compute_softmax,
    iterate_style_batches,
)
from bilinear_studio.core.linalg import compute_squared_distances
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress

MAX_EM_ITERATIONS = 100
EM_TOLERANCE = 1e-3
MAX_RECORDED_STEP = 40
MAX_VALIDATED_ITERATIONS = 20
MAX_VALIDATED_RANK = 10

ENSEMBLE_SIZE = 6
ENSEMBLE_TRIAL_COUNT = 5
MAX_ENSEMBLE_TRIAL_ROWS = 2000
ENSEMBLE_ACCURACY_MARGIN = 0.03
"""A trial has fewer training styles, which penalizes the ensemble more than the kernel classifier."""


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The leave-one-style-out accuracy of the paper's method over a grid of settings.

    Attributes:
        ranks: The values of J.
        variances: The values of σ², in squared feature units.
        iterations: The values of t_max.
        accuracy: The mean fraction correct over the held-out styles, [ranks, variances, iterations].
    """

    ranks: tuple[int, ...]
    variances: tuple[float, ...]
    iterations: tuple[Iterations, ...]
    accuracy: np.ndarray

    @property
    def best(self) -> MixtureSettings:
        """The settings with the highest accuracy."""
        rank, variance, iterations = np.unravel_index(self.accuracy.argmax(), self.accuracy.shape)
        return MixtureSettings(self.ranks[rank], self.variances[variance], self.iterations[iterations])


def run_mixture(
    training_set: TrainingSet,
    values: np.ndarray,
    styles: np.ndarray | int,
    *,
    settings: MixtureSettings,
    seed: int,
    recorder: HistoryRecorder,
    progress: Progress,
) -> None:
    """Classify `values` [N, K]. `styles` is each row's style index [N], or only the number of styles."""
    initial_weights = classify_nearest(training_set, values, scale_progress(progress, 0, 0.2))
    all_rows = np.arange(len(values))
    recorder.record_step(0, all_rows, initial_weights)
    vectors = _compute_content_vectors(training_set)[:, : settings.rank]
    if isinstance(styles, int):
        steps = _iterate_em(
            values[None],
            _split_among_styles(initial_weights, styles, seed),
            vectors,
            variance=settings.variance,
            iterations=settings.iterations,
            infer_styles=True,
        )
        for step, weights in enumerate(steps, 1):
            progress(1 - 0.8 * 0.9**step)
            recorder.record_step(min(step, MAX_RECORDED_STEP), all_rows, weights.sum(axis=0))
        return
    for rows in iterate_style_batches(
        styles, training_set.class_count + values.shape[1], scale_progress(progress, 0.2, 1)
    ):
        steps = _iterate_em(
            values[rows],
            initial_weights[rows],
            vectors,
            variance=settings.variance,
            iterations=settings.iterations,
        )
        for step, weights in enumerate(steps, 1):
            recorder.record_step(min(step, MAX_RECORDED_STEP), rows, weights)


def cross_validate_mixture(
    training_set: TrainingSet,
    *,
    rank: int | None = None,
    variance: float | None = None,
    iterations: Iterations | None = None,
    progress: Progress = ignore_progress,
) -> CrossValidation:
    """Run leave-one-style-out validation over a range of each setting that is None."""
    ranks = (rank,) if rank else tuple(range(1, min(training_set.class_count, MAX_VALIDATED_RANK) + 1))
    variances = (variance,) if variance else _list_candidate_variances(training_set)
    iteration_limits = (iterations,) if iterations else tuple(range(1, MAX_VALIDATED_ITERATIONS + 1))
    accuracy = np.zeros((len(ranks), len(variances), len(iteration_limits)))
    for fold_index, (fold, values, targets) in enumerate(training_set.iterate_folds()):
        vectors = _compute_content_vectors(fold)
        initial_weights = np.tile(classify_nearest(fold, values), (len(variances), 1, 1))
        if values.shape[1] > len(
            values
        ):  # Fitted means lie in the span of the rows, so distances are preserved.
            values = np.transpose(np.linalg.qr(values.T, "r"))
        for rank_index, candidate_rank in enumerate(ranks):
            progress((fold_index + rank_index / len(ranks)) / training_set.fold_count)
            steps = _iterate_em(
                values,
                initial_weights,
                vectors[:, :candidate_rank],
                variance=np.reshape(variances, (-1, 1, 1)),
                iterations=iteration_limits[-1],
            )
            step_accuracies = [(weights.argmax(axis=2) == targets).mean(axis=1) for weights in steps]
            step_count = len(step_accuracies)
            last_steps = [
                step_count if limit == "converged" else min(limit, step_count) for limit in iteration_limits
            ]
            accuracy[rank_index] += np.transpose([step_accuracies[step - 1] for step in last_steps])
    return CrossValidation(ranks, variances, iteration_limits, accuracy / training_set.fold_count)


def run_mixture_ensemble(
    training_set: TrainingSet,
    values: np.ndarray,
    style_count: int,
    *,
    seed: int,
    recorder: HistoryRecorder,
    progress: Progress,
) -> None:
    """Classify `values` [N, K] that contain `style_count` unlabelled styles: the default method for those.

    The style prior partitions unlabelled rows poorly. So several mixtures are averaged with the kernel
    classifier, unless that classifier alone is clearly more accurate on held-out training styles.
    """
    all_rows = np.arange(len(values))
    kernel_probabilities = classify_by_kernel(training_set, values, scale_progress(progress, 0, 0.2))
    recorder.record_step(0, all_rows, kernel_probabilities)
    settings = cross_validate_mixture(training_set, progress=scale_progress(progress, 0.2, 0.5)).best
    total_gain = 0.0
    for trial in range(ENSEMBLE_TRIAL_COUNT):
        progress(0.5)
        total_gain += _estimate_ensemble_gain(training_set, style_count, settings, seed=trial)
    if total_gain / ENSEMBLE_TRIAL_COUNT > -ENSEMBLE_ACCURACY_MARGIN:
        averages = _iterate_ensemble_averages(
            training_set, values, kernel_probabilities, style_count=style_count, settings=settings, seed=seed
        )
        for step, average in enumerate(averages, 1):
            progress((1 + step / ENSEMBLE_SIZE) / 2)
            recorder.record_step(step, all_rows, average)


def fit_class_means(values: np.ndarray, weights: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return A^s b^c [S, C, K] from `values` [S, N, K] and p(s, c | y) [S, N, C] (M-step, equation 19)."""
    scatter = vectors.T @ (weights.sum(axis=1)[..., None] * vectors)
    # A^s is underdetermined for a style with fewer than J contents: take the minimum-norm solution.
    inverse = np.linalg.pinv(scatter, 1e-10, hermitian=True)
    means: np.ndarray = vectors @ inverse @ vectors.T @ (weights.swapaxes(1, 2) @ values)
    return means


def _compute_content_vectors(training_set: TrainingSet) -> np.ndarray:
    """Return every b^c [C, C] from the SVD of the stacked cell means. Rank J uses the first J columns."""
    stacked = training_set.cell_means.swapaxes(0, 1).reshape(training_set.class_count, -1)
    return np.linalg.eigh(stacked @ stacked.T)[1][:, ::-1]


def _iterate_em(
    values: np.ndarray,
    weights: np.ndarray,
    vectors: np.ndarray,
    *,
    variance: float | np.ndarray,
    iterations: Iterations,
    infer_styles: bool = False,
) -> Iterator[np.ndarray]:
    """Yield p(s, c | y) [S, N, C] after each EM iteration. `infer_styles` normalizes over styles too."""
    for _ in range(MAX_EM_ITERATIONS if iterations == "converged" else iterations):
        scores = compute_squared_distances(values, fit_class_means(values, weights, vectors)) / (
            -2 * variance
        )
        previous_weights = weights
        weights = _compute_joint_softmax(scores) if infer_styles else compute_softmax(scores)
        yield weights
        if np.abs(weights - previous_weights).max() < EM_TOLERANCE:
            return


def _compute_joint_softmax(scores: np.ndarray) -> np.ndarray:
    """Return probabilities [S, N, C] that sum to 1 over styles and classes jointly."""
    style_count, row_count, class_count = scores.shape
    probabilities = compute_softmax(scores.swapaxes(0, 1).reshape(row_count, -1))
    return probabilities.reshape(row_count, style_count, class_count).swapaxes(0, 1)


def _split_among_styles(probabilities: np.ndarray, style_count: int, seed: int) -> np.ndarray:
    """Divide `probabilities` [N, C] equally among the styles, with 10 % random jitter: [S, N, C]."""
    fractions = np.random.default_rng(seed).uniform(0.9, 1.1, (style_count, len(probabilities), 1))
    weights: np.ndarray = fractions / fractions.sum(axis=0) * probabilities
    return weights


def _list_candidate_variances(training_set: TrainingSet) -> tuple[float, ...]:
    """Return six powers of 4, up to about the mean squared distance of an observation from its class mean."""
    residuals = training_set.values - training_set.class_means[training_set.contents]
    max_exponent = round(np.log2((residuals**2).sum(axis=1).mean() or 1) / 2)
    return tuple(4.0**exponent for exponent in range(max_exponent - 5, max_exponent + 1))


def _iterate_ensemble_averages(
    training_set: TrainingSet,
    values: np.ndarray,
    kernel_probabilities: np.ndarray,
    *,
    style_count: int,
    settings: MixtureSettings,
    seed: int,
) -> Iterator[np.ndarray]:
    """Yield the running mean [N, C] of `kernel_probabilities` and each further mixture."""
    total = kernel_probabilities * ENSEMBLE_SIZE / 2
    for member in range(ENSEMBLE_SIZE):
        recorder = HistoryRecorder(len(values), training_set.class_count)
        run_mixture(
            training_set,
            values.astype(float, copy=False),
            style_count,
            settings=settings,
            seed=seed + member,
            recorder=recorder,
            progress=ignore_progress,
        )
        total += recorder.probabilities
        yield total / total.sum(axis=1, keepdims=True)


def _estimate_ensemble_gain(
    training_set: TrainingSet, style_count: int, settings: MixtureSettings, seed: int
) -> float:
    """Return the ensemble's accuracy minus the kernel classifier's, on random held-out training styles."""
    training_style_count = len(training_set.cell_counts)
    held_out_count = min(style_count, 2 * training_style_count // 5)
    if held_out_count < 2:
        return -1
    # Files are often sorted (men, then women, then children), so the last styles would be a biased sample.
    styles = np.random.default_rng(seed).permutation(training_style_count)[training_set.styles]
    is_training = styles < training_style_count - held_out_count
    fold = TrainingSet(
        values=training_set.values[is_training],
        styles=styles[is_training],
        contents=training_set.contents[is_training],
        class_count=training_set.class_count,
    )
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~is_training))[:MAX_ENSEMBLE_TRIAL_ROWS]
    values = training_set.values[rows]
    kernel_probabilities = classify_by_kernel(fold, values, ignore_progress)
    *_, ensemble_probabilities = _iterate_ensemble_averages(
        fold, values, kernel_probabilities, style_count=held_out_count, settings=settings, seed=0
    )
    kernel_accuracy, ensemble_accuracy = (
        (probabilities.argmax(axis=1) == training_set.contents[rows]).mean()
        for probabilities in (kernel_probabilities, ensemble_probabilities)
    )
    return float(ensemble_accuracy - kernel_accuracy)
