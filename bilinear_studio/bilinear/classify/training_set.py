"""The training set in numeric form, and the operations that all classifiers use."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bilinear_studio.bilinear.classify.observations import Observations, encode_labels
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.linalg import compute_principal_axes, compute_squared_distances
from bilinear_studio.core.progress import Progress, ignore_progress

BATCH_ELEMENT_COUNT = 2_000_000
MAX_CLASSES = 500
MAX_FOLDS = 16
MAX_HELD_OUT_ROWS = 400
IMPUTATION_ITERATION_COUNT = 20
MIN_REDUCED_DIMENSION = 24
MAX_REDUCED_DIMENSION = 64
MAX_PCA_ROWS = 1500


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """`values` [N, K], with consecutive style indices `styles` [N] and class indices `contents` [N]."""

    values: np.ndarray
    styles: np.ndarray
    contents: np.ndarray
    class_count: int

    @cached_property
    def cell_counts(self) -> np.ndarray:
        """The number of observations in each cell, [S, C]."""
        counts = np.zeros((self.styles.max() + 1, self.class_count))
        np.add.at(counts, (self.styles, self.contents), 1)
        return counts

    @cached_property
    def cell_means(self) -> np.ndarray:
        """Cell means [S, C, K] (equation 9). A missing cell is its class mean plus its style's offset."""
        cells = np.zeros((*self.cell_counts.shape, self.values.shape[1]))
        np.add.at(cells, (self.styles, self.contents), self.values)
        cells /= np.maximum(self.cell_counts, 1)[..., None]
        if (missing_mask := self.cell_counts == 0).any():
            cells[missing_mask] = self.values.mean(axis=0)
            for _ in range(IMPUTATION_ITERATION_COUNT):
                additive = cells.mean(axis=0) + cells.mean(axis=1, keepdims=True) - cells.mean(axis=(0, 1))
                cells[missing_mask] = additive[missing_mask]
        return cells

    @property
    def class_means(self) -> np.ndarray:
        """Each class's mean over the styles, [C, K]."""
        means: np.ndarray = self.cell_means.mean(axis=0)
        return means

    @property
    def fold_count(self) -> int:
        return min(len(self.cell_counts), MAX_FOLDS)

    def iterate_folds(self) -> Iterator[tuple[TrainingSet, np.ndarray, np.ndarray]]:
        """Yield leave-one-style-out folds: the other styles, and the held-out values and class indices.

        Styles are sampled down to MAX_FOLDS, and each one's rows to MAX_HELD_OUT_ROWS.
        """
        rng = np.random.default_rng(0)
        for style in rng.permutation(len(self.cell_counts))[:MAX_FOLDS]:
            is_training = self.styles != style
            held_out_rows = rng.permutation(np.flatnonzero(~is_training))[:MAX_HELD_OUT_ROWS]
            styles = self.styles[is_training] - (self.styles[is_training] > style)
            fold = TrainingSet(self.values[is_training], styles, self.contents[is_training], self.class_count)
            yield fold, self.values[held_out_rows], self.contents[held_out_rows]


def create_training_set(train: Observations, min_style_count: int = 2) -> tuple[tuple[str, ...], TrainingSet]:
    """Validate `train`, and return its class labels and its numeric form."""
    if train.styles is None or train.contents is None or (train.contents == "").any():
        raise InputError(
            f"Every training observation needs a {train.style_name} label and a {train.content_name} label."
        )
    style_labels, styles = encode_labels(train.styles)
    class_labels, contents = encode_labels(train.contents)
    for name, labels, min_count in (
        (train.style_name, style_labels, min_style_count),
        (train.content_name, class_labels, 2),
    ):
        if len(labels) < min_count:
            raise InputError(f"The training set has only one {name}, “{labels[0]}”. It needs at least two.")
    if len(class_labels) > MAX_CLASSES:
        raise InputError(
            f"{train.content_name} has {len(class_labels):,} labels, over the limit of {MAX_CLASSES} classes."
        )
    if (train.features == train.features[0]).all():
        raise InputError(
            "Every feature is constant in the training set, so the classes cannot be distinguished."
        )
    values = train.features.astype(float, copy=False)
    return class_labels, TrainingSet(values, styles, contents, len(class_labels))


def estimate_principal_axes(values: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` leading principal axes [K, D] of a sample of the rows of `values` [N, K]."""
    sample = values[np.random.default_rng(0).permutation(len(values))[:MAX_PCA_ROWS]]
    return compute_principal_axes(sample - sample.mean(axis=0), count, normalize=False).T


def reduce_features(training_set: TrainingSet, values: np.ndarray) -> tuple[TrainingSet, np.ndarray]:
    """Project `training_set` and test `values` [N, K] onto the training principal axes, if K is large."""
    dimension = max(MIN_REDUCED_DIMENSION, min(3 * training_set.class_count // 2, MAX_REDUCED_DIMENSION))
    if values.shape[1] <= dimension:
        return training_set, values
    axes = estimate_principal_axes(training_set.values, dimension)
    return replace(training_set, values=training_set.values @ axes), values @ axes


def compute_softmax(scores: np.ndarray) -> np.ndarray:
    """Return probabilities along the last axis. None is exactly zero, so that they can be rescaled."""
    weights: np.ndarray = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -200))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def classify_nearest(
    training_set: TrainingSet, values: np.ndarray, progress: Progress = ignore_progress
) -> np.ndarray:
    """Return one-hot probabilities [N, C] of the class of the training row nearest to each of `values`."""
    centre = training_set.values.mean(axis=0)  # Uncentred squared norms would cause cancellation.
    examples = training_set.values - centre
    batch_size = BATCH_ELEMENT_COUNT // len(examples) + 1
    neighbour_indices = []
    for start in range(0, len(values), batch_size):
        progress(start / len(values))
        batch = values[start : start + batch_size] - centre
        neighbour_indices.append(compute_squared_distances(batch, examples).argmin(axis=1))
    labels = training_set.contents[np.concatenate(neighbour_indices)]
    probabilities: np.ndarray = np.eye(training_set.class_count)[labels]
    return probabilities


def iterate_style_batches(
    styles: np.ndarray, elements_per_row: int, progress: Progress
) -> Iterator[np.ndarray]:
    """Yield row indices [B, n] of B styles with n rows each, so that small styles are solved together.

    `elements_per_row` is the size of the caller's arrays for one row, and limits B.
    """
    order = np.argsort(styles, kind="stable")
    sizes = np.bincount(styles)
    starts = np.cumsum(sizes) - sizes
    processed_count = 0
    for size in np.unique(sizes[sizes > 0]):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        batch_size = BATCH_ELEMENT_COUNT // (max(size, 16) * elements_per_row) + 1
        for start in range(0, len(rows), batch_size):
            progress(processed_count / len(styles))
            batch = rows[start : start + batch_size]
            yield batch
            processed_count += batch.size
