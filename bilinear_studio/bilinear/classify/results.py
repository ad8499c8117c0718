"""A classifier's result, its iteration history and its accuracy."""

from dataclasses import dataclass, replace
from typing import Literal, override

import numpy as np

from bilinear_studio.bilinear.classify.observations import Observations, encode_labels
from bilinear_studio.bilinear.classify.style_prior import fit_style_prior
from bilinear_studio.bilinear.classify.training_set import (
    create_training_set,
    estimate_principal_axes,
    reduce_features,
)

# Stored projects are validated against these two, which `get_origin` cannot do through a `type` statement.
Iterations = int | Literal["converged"]

MIN_HISTORY_ROWS = 500
MAX_HISTORY_ROWS = 1500
HISTORY_ELEMENTS_PER_STEP = 30_000


@dataclass(frozen=True)
class MixtureSettings:
    """The free parameters of the paper's separable mixture model.

    Attributes:
        rank: J, the length of a content vector.
        variance: σ², in squared feature units.
        iterations: t_max, the number of EM iterations, or "converged".
    """

    rank: int
    variance: float
    iterations: Iterations

    @override
    def __str__(self) -> str:
        iterations = "until converged" if self.iterations == "converged" else f"iterations {self.iterations}"
        return f"rank {self.rank}, variance {self.variance:g}, {iterations}"


@dataclass(frozen=True, eq=False)
class IterationHistory:
    """The iterations of a bounded sample of the test rows.

    Attributes:
        rows: The sampled row indices [n], ascending.
        probabilities: Class probabilities [T, n, C]. Step 0 is the initialization, and the last the result.
    """

    rows: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True, eq=False)
class Score:
    """The accuracy on the test rows whose content is known.

    Attributes:
        accuracy: The fraction that is correct, from 0 to 1.
        by_style: That fraction for each style label.
        confusion: Counts [C, C], with true classes as rows and predictions as columns. A true label that
            is not in the training set counts as an error, and is not in this matrix.
    """

    accuracy: float
    by_style: dict[str, float]
    confusion: np.ndarray


@dataclass(frozen=True, eq=False)
class Classification:
    """The result of `classify`.

    Attributes:
        method: The name of the method that ran.
        classes: The C content labels of the training set.
        probabilities: The probability of each class for each test row, [N, C].
        history: The iterations of a sample of the rows.
        settings: The parameters of the method "paper", or None for another method.
    """

    method: str
    classes: tuple[str, ...]
    probabilities: np.ndarray
    history: IterationHistory
    settings: MixtureSettings | None = None

    @property
    def predicted(self) -> np.ndarray:
        """The most probable label of each row, [N]."""
        labels: np.ndarray = np.array(self.classes)[self.probabilities.argmax(axis=1)]
        return labels

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each predicted label, [N]."""
        maxima: np.ndarray = self.probabilities.max(axis=1)
        return maxima

    def score(self, test: Observations) -> Score | None:
        """Compare the predictions with the true contents.

        Args:
            test: The N observations that were classified.

        Returns:
            The accuracy, or None if no row of `test` has a content label.
        """
        return compute_score(self.classes, self.probabilities, test)


@dataclass(frozen=True, eq=False)
class Playback:
    """A classification's history, projected to two dimensions.

    Attributes:
        centres: The class means over the training styles, [C, 2].
        points: The position of each row of the history at each step, [T, n, 2].
    """

    centres: np.ndarray
    points: np.ndarray


class HistoryRecorder:
    """Collects the result and the history from batches of rows, which may stop at different steps."""

    def __init__(self, row_count: int, class_count: int) -> None:
        sample_size = min(MAX_HISTORY_ROWS, max(HISTORY_ELEMENTS_PER_STEP // class_count, MIN_HISTORY_ROWS))
        self._sampled_rows = np.sort(np.random.default_rng(0).permutation(row_count)[:sample_size])
        self._sample_indices = np.full(row_count, -1)
        self._sample_indices[self._sampled_rows] = np.arange(len(self._sampled_rows))
        self._steps: list[np.ndarray] = []
        self.probabilities: np.ndarray = np.zeros((row_count, class_count))

    def record_step(self, step: int, rows: np.ndarray, probabilities: np.ndarray) -> None:
        """Set the `probabilities` [..., C] of `rows` [...] at `step` and at every later step."""
        self.probabilities[rows] = probabilities
        if step == len(self._steps):
            self._steps.append(self.probabilities[self._sampled_rows].astype(np.float32))
        indices = self._sample_indices[rows]
        for step_probabilities in self._steps[step:]:
            step_probabilities[indices[indices >= 0]] = probabilities[indices >= 0]

    def get_history(self) -> IterationHistory:
        return IterationHistory(self._sampled_rows, np.array(self._steps))


def compute_score(classes: tuple[str, ...], probabilities: np.ndarray, test: Observations) -> Score | None:
    """Compare `probabilities` [N, C] over `classes` with the contents of `test`; None if none is known."""
    if test.contents is None or not (is_labelled := test.contents != "").any():
        return None
    class_indices = {label: index for index, label in enumerate(classes)}
    targets = np.array([class_indices.get(label, -1) for label in test.contents[is_labelled].tolist()])
    predictions = probabilities[is_labelled].argmax(axis=1)
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (targets[targets >= 0], predictions[targets >= 0]), 1)
    is_correct = targets == predictions
    by_style = {}
    if test.styles is not None:
        style_labels, styles = encode_labels(test.styles[is_labelled])
        accuracies = np.bincount(styles, is_correct) / np.bincount(styles)
        by_style = dict(zip(style_labels, accuracies.tolist(), strict=True))
    return Score(float(is_correct.mean()), by_style, confusion)


def playback(train: Observations, test: Observations, result: Classification) -> Playback:
    """Project a classification's history onto the plane that best separates the classes.

    Step 0 has the rows as measured. Each later step subtracts the style that its probabilities imply.

    Args:
        train: The training set that was passed to `classify`.
        test: The test set that was passed to `classify`.
        result: The result of that call.

    Returns:
        The class means and the rows of `result.history`, in whitened units.

    Raises:
        InputError: `train` is not a valid training set.
    """
    test = test.take(result.history.rows)
    training_set, values = reduce_features(create_training_set(train, min_style_count=1)[1], test.features)
    whitening = fit_style_prior(training_set, shrinkage=0.5).whitening
    projection = whitening @ estimate_principal_axes(training_set.class_means @ whitening, 2)
    projection = np.pad(projection, ((0, 0), (0, 2 - projection.shape[1])))
    centres = replace(training_set, values=training_set.values @ projection).class_means
    initial_points = values @ projection
    styles = np.zeros(len(test), int) if test.styles is None else encode_labels(test.styles)[1]
    points = [initial_points]
    for step, weights in enumerate(result.history.probabilities[1:], 1):
        counts = np.zeros((styles.max() + 1, len(centres), 1))
        sums = np.zeros((styles.max() + 1, *centres.shape))
        np.add.at(counts, styles, weights[..., None])
        np.add.at(sums, styles, weights[..., None] * (initial_points[:, None] - centres))
        offsets = sums.sum(axis=1, keepdims=True) / (counts.sum(axis=1, keepdims=True) + 1)
        shifts = (sums + offsets / 2) / (counts + 1 / 2)
        # Easing distributes the displacement over the steps; otherwise the first would have nearly all of it.
        easing = 1 if step == len(result.history.probabilities) - 1 else 1 - 0.6**step
        points.append(initial_points - easing * np.einsum("nc,nck->nk", weights, shifts[styles]))
    return Playback(centres - centres.mean(axis=0), np.array(points) - centres.mean(axis=0))
