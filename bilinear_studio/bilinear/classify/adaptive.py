"""The default classifier for labelled styles: annealed EM under a style prior, then balanced assignment."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bilinear_studio.bilinear.classify.kernel_classifier import classify_by_kernel
from bilinear_studio.bilinear.classify.results import HistoryRecorder
from bilinear_studio.bilinear.classify.style_prior import StylePrior, fit_style_prior
from bilinear_studio.bilinear.classify.training_set import (
    MAX_HELD_OUT_ROWS,
    TrainingSet,
    compute_softmax,
    iterate_style_batches,
)
from bilinear_studio.core.linalg import compute_squared_distances
from bilinear_studio.core.progress import Progress, scale_progress

ANNEALING_STEP_COUNT = 14
SINKHORN_ITERATION_COUNT = 20
COVARIANCE_SHRINKAGE = 0.4
RANDOM_RESTART_COUNT = 4
KERNEL_WEIGHT = 0.5
"""The weight of the kernel classifier's log probabilities in the E-step."""
MIN_CLASS_COVERAGE = 0.75
"""A style with less than this fraction of the classes is sparse, and uses the two settings below."""
SPARSE_MIN_NOISE_VARIANCE = 0.5
SPARSE_KERNEL_WEIGHT = 1.0

MIN_ASSIGNMENT_ACCURACY = 0.9
MIN_ASSIGNMENT_FIT_RATIO = 0.92
"""Unconstrained labels nearly always fit better than balanced ones, so this ratio is below 1."""
ASSIGNMENT_WEIGHT = 0.6
"""Above 0.5, so that the assignment decides the label; below 1, so that disagreement lowers confidence."""


def run_adaptive_em(
    training_set: TrainingSet,
    values: np.ndarray,
    styles: np.ndarray,
    recorder: HistoryRecorder,
    progress: Progress,
) -> None:
    """Classify `values` [N, K] with style indices `styles` [N], and record every step in `recorder`."""
    prior = fit_style_prior(training_set, COVARIANCE_SHRINKAGE)
    points = prior.whiten_values(values)
    kernel_probabilities = classify_by_kernel(training_set, values, scale_progress(progress, 0, 0.3))
    recorder.record_step(0, np.arange(len(values)), kernel_probabilities)
    repeat_count = int(np.median(training_set.cell_counts[training_set.cell_counts > 0]))
    elements_per_row = ANNEALING_STEP_COUNT * training_set.class_count + points.shape[1]
    for rows in iterate_style_batches(styles, elements_per_row, scale_progress(progress, 0.3, 1)):
        if rows.shape[1] > 1:
            trajectory = _adapt_styles(prior, points[rows], kernel_probabilities[rows], repeat_count)
            for step, weights in enumerate(trajectory, 1):
                recorder.record_step(step, rows, weights)


def apply_balanced_assignment(
    training_set: TrainingSet,
    values: np.ndarray,
    styles: np.ndarray,
    recorder: HistoryRecorder,
    progress: Progress,
) -> None:
    """Revise the labels of unreduced `values` [N, K] in sparse styles whose row count allows equal classes.

    The principal axes of a few training styles omit much of a new style. With fixed class counts, the
    optimal assignment to the class means is invariant to the style's offset and gain. No label changes
    unless that assignment reaches MIN_ASSIGNMENT_ACCURACY on held-out training styles.
    """
    class_count = training_set.class_count
    labels = recorder.probabilities.argmax(axis=1)
    groups = [
        rows
        for rows in np.split(np.argsort(styles, kind="stable"), np.bincount(styles).cumsum()[:-1])
        if len(rows) <= MAX_HELD_OUT_ROWS
        and len(rows) % class_count == 0
        and len(set(labels[rows])) < MIN_CLASS_COVERAGE * class_count
    ]
    if not groups:
        return
    accuracies = []
    for fold_index, (fold, held_out, targets) in enumerate(training_set.iterate_folds()):
        progress(fold_index / training_set.fold_count / 2)
        accuracies.append((_assign_labels(held_out, fold.class_means, targets) == targets).mean())
    if np.mean(accuracies) < MIN_ASSIGNMENT_ACCURACY:
        return
    means = training_set.class_means
    for index, rows in enumerate(groups):
        progress((1 + index / len(groups)) / 2)
        balanced_labels = _assign_labels(values[rows], means, np.arange(len(rows)) % class_count)
        balanced_fit = _measure_affine_fit(values[rows], means[balanced_labels])
        unconstrained_fit = _measure_affine_fit(values[rows], means[labels[rows]])
        if balanced_fit > MIN_ASSIGNMENT_FIT_RATIO * unconstrained_fit:
            one_hot = np.eye(class_count)[balanced_labels]
            revised = ASSIGNMENT_WEIGHT * one_hot + (1 - ASSIGNMENT_WEIGHT) * recorder.probabilities[rows]
            recorder.record_step(ANNEALING_STEP_COUNT, rows, revised)


def _adapt_styles(
    prior: StylePrior, points: np.ndarray, kernel_probabilities: np.ndarray, repeat_count: int
) -> np.ndarray:
    """Return the EM trajectory [T, B, n, C] of B styles, from `points` [B, n, D] and probabilities [B, n, C].

    Few classes constrain a style weakly, so a sparse style gets a higher noise variance and kernel weight.
    """
    row_count, class_count = kernel_probabilities.shape[1:]
    trajectory: np.ndarray = np.zeros((ANNEALING_STEP_COUNT, *kernel_probabilities.shape), np.float32)
    is_sparse = np.ones(len(points), bool)
    if row_count >= MIN_CLASS_COVERAGE * class_count:
        trajectory = _find_best_trajectory(
            prior,
            points,
            kernel_probabilities,
            kernel_weight=KERNEL_WEIGHT / repeat_count,
            repeat_count=repeat_count,
        )
        coverage = np.eye(class_count)[trajectory[-1].argmax(axis=2)].any(axis=1).mean(axis=1)
        is_sparse = coverage < MIN_CLASS_COVERAGE
    if is_sparse.any():
        trajectory[:, is_sparse] = _find_best_trajectory(
            replace(prior, noise_variance=max(prior.noise_variance, SPARSE_MIN_NOISE_VARIANCE)),
            points[is_sparse],
            kernel_probabilities[is_sparse],
            kernel_weight=SPARSE_KERNEL_WEIGHT,
            repeat_count=repeat_count,
        )
    return trajectory


def _find_best_trajectory(
    prior: StylePrior,
    points: np.ndarray,
    kernel_probabilities: np.ndarray,
    *,
    kernel_weight: float,
    repeat_count: int,
) -> np.ndarray:
    """Return each style's trajectory [T, B, n, C] with the most probable final labels, over all restarts."""
    row_count, class_count = kernel_probabilities.shape[1:]
    centred = points - points.mean(axis=1, keepdims=True) + prior.class_means.mean(axis=0)
    shifts = np.random.default_rng(0).normal(size=(RANDOM_RESTART_COUNT, points.shape[2]))
    restarts = [  # Initial probabilities and initial variance.
        (kernel_probabilities, 1.0),
        (kernel_probabilities, 4.0),
        (compute_softmax(prior.compute_log_likelihoods(centred)), 1.0),
        *((compute_softmax(prior.compute_log_likelihoods(centred + shift)), 0.7) for shift in shifts),
    ]
    kernel_scores = kernel_weight * np.log(kernel_probabilities)
    balanced_size = math.ceil(row_count / class_count)
    best_trajectory = np.zeros((ANNEALING_STEP_COUNT, *kernel_probabilities.shape), np.float32)
    best_scores = np.full(len(points), -np.inf)
    for max_class_size in sorted(
        {row_count, balanced_size, min(max(balanced_size, repeat_count), row_count)}
    ):
        for initial_weights, initial_variance in restarts:
            steps = _iterate_annealed_em(
                prior,
                points,
                initial_weights,
                kernel_scores=kernel_scores,
                initial_variance=initial_variance,
                max_class_size=max_class_size,
            )
            trajectory = np.array(list(steps), np.float32)
            labels = np.eye(class_count)[trajectory[-1].argmax(axis=2)]
            # Repeats are rarely independent, so their evidence is discounted.
            scores = prior.compute_evidence(points, labels) / math.sqrt(repeat_count)
            scores += (labels * kernel_scores).sum(axis=(1, 2))
            scores += _compute_labelling_log_prior(labels.sum(axis=1))
            is_better = scores > best_scores
            best_trajectory[:, is_better] = trajectory[:, is_better]
            best_scores[is_better] = scores[is_better]
    return best_trajectory


def _iterate_annealed_em(
    prior: StylePrior,
    points: np.ndarray,
    weights: np.ndarray,
    *,
    kernel_scores: np.ndarray,
    initial_variance: float,
    max_class_size: int,
) -> Iterator[np.ndarray]:
    """Yield probabilities [B, n, C] as the variance falls, with class sizes limited to `max_class_size`."""
    scales: np.ndarray = np.ones((len(weights), weights.shape[2], 1))
    for variance in np.geomspace(initial_variance, prior.noise_variance, ANNEALING_STEP_COUNT):
        means = prior.adapt_means(points, weights, variance)[0]
        weights = compute_softmax(kernel_scores - compute_squared_distances(points, means) / (2 * variance))
        if max_class_size < points.shape[1]:
            for _ in range(SINKHORN_ITERATION_COUNT):  # Only classes that exceed the limit are scaled.
                scales = np.clip(
                    max_class_size / (weights.swapaxes(1, 2) @ (1 / (weights @ scales))), 1e-80, 1
                )
            weights = weights * scales.swapaxes(1, 2) / (weights @ scales)
        yield weights


def _compute_labelling_log_prior(counts: np.ndarray) -> np.ndarray:
    """Return the log probability [B] of a labelling with class `counts` [B, C], up to a constant.

    Three designs are equally likely: any class proportions; all classes equally frequent, with rows missing
    at random; and a subset of the classes, equally frequent.
    """
    counts = counts.astype(int)
    row_count = int(counts[0].sum())
    class_count = counts.shape[1]
    balanced_size = math.ceil(row_count / class_count)
    log_factorials = np.concatenate([[0], np.log(np.arange(1, row_count + class_count + 1)).cumsum()])

    def compute_log_binomial(n: int, k: np.ndarray | int) -> np.ndarray:
        log_binomial: np.ndarray = log_factorials[n] - log_factorials[k] - log_factorials[n - k]
        return log_binomial

    present_counts = np.count_nonzero(counts, axis=1)
    max_counts = counts.max(axis=1)
    unconstrained = -compute_log_binomial(row_count + class_count - 1, row_count)
    balanced = compute_log_binomial(balanced_size, np.minimum(counts, balanced_size)).sum(axis=1)
    balanced -= compute_log_binomial(balanced_size * class_count, row_count)
    subset = -compute_log_binomial(class_count, present_counts) - math.log(class_count)
    constrained = np.logaddexp(
        np.where(max_counts <= balanced_size, balanced, -np.inf),
        np.where(max_counts * present_counts == row_count, subset, -np.inf),
    )
    log_prior: np.ndarray = np.logaddexp(unconstrained, constrained) + log_factorials[counts].sum(axis=1)
    return log_prior


def _measure_affine_fit(values: np.ndarray, fitted: np.ndarray) -> float:
    """Return the signed norm of the part of `values` [n, K] that `fitted` explains up to offset and gain."""
    fitted = fitted - fitted.mean(axis=0)
    return float(((values - values.mean(axis=0)) * fitted).sum() / (np.linalg.norm(fitted) or 1))


def _assign_labels(values: np.ndarray, class_means: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the permutation of `labels` [n] that minimizes the distance of `values` to `class_means`."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and needed only for long observations.

    labels = np.sort(labels)  # Ties must not depend on the input order, which can be the truth.
    similarities = (values - values.mean(axis=0)) @ (class_means - class_means.mean(axis=0)).T
    return labels[linear_sum_assignment(similarities[:, labels], maximize=True)[1]]
