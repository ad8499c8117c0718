"""Classifying a test set or held-out styles, and scoring each iteration against the baseline."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bilinear_studio.bilinear.classify.classifier import CLASSIFICATION_METHODS, classify
from bilinear_studio.bilinear.classify.observations import Observations, encode_labels, standardize_features
from bilinear_studio.bilinear.classify.results import (
    Classification,
    Iterations,
    Playback,
    Score,
    compute_score,
    playback,
)
from bilinear_studio.bilinear.grid import Factor
from bilinear_studio.core.errors import format_name_list
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.names import sort_naturally
from bilinear_studio.workflows.observations import LoadedObservations, load_demo_vowels, read_observations

BASELINE_METHOD = "nearest"
"""The method that every result is compared with. It does not model style."""


@dataclass(frozen=True)
class ClassificationOptions:
    """The arguments of `classify`, and how the observations are prepared for it.

    Attributes:
        method: A name in `CLASSIFICATION_METHODS`.
        rank: As for `classify`. It is ignored if the method has no settings, like the next two.
        variance: As for `classify`.
        iterations: As for `classify`.
        style_count: The number of styles to infer in the test set, or None to use its labels.
        is_standardized: Whether each feature is standardized first.
        held_out_styles: The styles to classify, or None for the separate test set.
    """

    method: str = CLASSIFICATION_METHODS.default.name
    rank: int | None = None
    variance: float | None = None
    iterations: Iterations | None = None
    style_count: int | None = None
    is_standardized: bool = False
    held_out_styles: frozenset[str] | None = None

    @property
    def accepts_settings(self) -> bool:
        """Whether `method` takes `rank`, `variance` and `iterations`."""
        return CLASSIFICATION_METHODS.get_method(self.method).implementation.accepts_settings


@dataclass(frozen=True, eq=False)
class ObservationSets:
    """A training set, an optional test set, and their files.

    Attributes:
        train: Observations with style and content labels.
        test: The separate test set, or None if styles of `train` are held out instead.
        source: The training files, or None for the demo.
        test_path: The file or directory of `test`.
        loaded: The rows of `test` as its file has them, for the exported table of labels.
        notes: Sentences for the user about the reading.
    """

    train: Observations
    test: Observations | None
    source: GridSource | None
    test_path: Path | None = None
    loaded: LoadedObservations | None = None
    notes: tuple[str, ...] = ()

    @property
    def input_paths(self) -> list[Path]:
        train_path = self.source.path if self.source else None
        return [path for path in (train_path, self.test_path) if path]

    @cached_property
    def pooled(self) -> Observations | None:
        """Both sets as one, if any style can be held out: all rows are labelled, and no style is in both."""
        train = self.train
        test = self.test
        if test is None:
            return train
        if test.styles is None or test.contents is None or (test.contents == "").any():
            return None
        if set(list_styles(train)) & set(list_styles(test)):
            return None
        assert train.styles is not None and train.contents is not None
        return replace(
            train,
            features=np.concatenate([train.features, test.features]),
            styles=np.concatenate([train.styles, test.styles]),
            contents=np.concatenate([train.contents, test.contents]),
        )

    def split_styles(self, held_out_styles: frozenset[str] | None) -> tuple[Observations, Observations]:
        """Return the training and test observations: `train` and `test` if `held_out_styles` is None."""
        if held_out_styles is None and self.test:
            return self.train, self.test
        assert self.pooled and self.pooled.styles is not None and held_out_styles
        is_held_out = np.isin(self.pooled.styles, list(held_out_styles))
        return self.pooled.take(~is_held_out), self.pooled.take(is_held_out)


@dataclass(frozen=True, eq=False)
class TrainingSplit:
    """The task as a grid of S styles and C classes (figure 1).

    Attributes:
        styles: The styles of both sets.
        classes: The contents of the training set.
        counts: The number of training observations in each cell, [S, C].
        test_rows: The indices in `styles` of the styles to classify.
    """

    styles: Factor
    classes: Factor
    counts: np.ndarray
    test_rows: frozenset[int]


@dataclass(frozen=True, eq=False)
class ClassificationEvaluation:
    """A classification of N test rows into C classes in T steps, with its scores.

    Attributes:
        split: Which styles were trained on, and which classified.
        test: The N rows, in their original units.
        classification: The result of `classify`.
        sample: The n rows of `test` that are in the classification's history.
        true_classes: The class index of each row of `sample`, [n], or -1 if it is unknown.
        playback: The history, projected to two dimensions.
        step_scores: The score at each step. All but the last count only `sample`. None without true labels.
        baseline_score: The score of `BASELINE_METHOD`.
    """

    split: TrainingSplit
    test: Observations
    classification: Classification
    sample: Observations
    true_classes: np.ndarray
    playback: Playback
    step_scores: tuple[Score | None, ...]
    baseline_score: Score | None

    @property
    def step_count(self) -> int:
        return len(self.step_scores)

    def get_probabilities(self, step: int) -> np.ndarray:
        """Return the class probabilities of `sample`, [n, C], at `step` from 1 to T. Step 0 is as step 1."""
        probabilities: np.ndarray = self.classification.history.probabilities[max(step, 1) - 1]
        return probabilities

    def get_score(self, step: int) -> Score | None:
        """Return the score at `step`, which is counted as in `get_probabilities`."""
        return self.step_scores[max(step, 1) - 1]

    def describe_observation(self, sample_index: int) -> str:
        """Return the row number and the labels of one row of `sample`."""
        sample = self.sample
        parts = [f"Observation {self.classification.history.rows[sample_index] + 1:,}"]
        for name, labels in ((sample.style_name, sample.styles), (sample.content_name, sample.contents)):
            if labels is not None and labels[sample_index]:
                parts.append(f"{name} {labels[sample_index]}")
        return "  ·  ".join(parts)


def list_styles(observations: Observations | None) -> tuple[str, ...]:
    """Return the distinct style labels of `observations`, if it has any."""
    if observations is None or observations.styles is None:
        return ()
    return encode_labels(observations.styles)[0]


def load_demo_sets() -> ObservationSets:
    loaded = load_demo_vowels()
    return ObservationSets(loaded.train, loaded.test, source=None, loaded=loaded)


def read_observation_sets(source: GridSource, test_path: Path | None, progress: Progress) -> ObservationSets:
    """Read the training set from `source`, and a test set from `test_path` with the same settings."""
    loaded = read_observations(source, test_path or source.path, progress)
    notes = [note for note in loaded.notes if test_path or not note.startswith("Test rows")]
    if skipped_files := list(dict.fromkeys(entry.file for entry in loaded.skipped)):
        notes.append(f"Files left out: {format_name_list(skipped_files, 3)}.")
    if test_path is None:
        return ObservationSets(loaded.train, None, loaded.source, notes=tuple(notes))
    if loaded.test.styles is None:
        notes.append(
            f"{test_path.name} names no {loaded.train.style_name}, so it is taken as one. "
            "If it has more, say so in New styles."
        )
    return ObservationSets(
        loaded.train, loaded.test, loaded.source, test_path=test_path, loaded=loaded, notes=tuple(notes)
    )


def evaluate_classification(
    sets: ObservationSets, options: ClassificationOptions, progress: Progress
) -> ClassificationEvaluation:
    """Classify by `options` and by `BASELINE_METHOD`. Raises an `InputError` as `classify` does."""
    train, test = sets.split_styles(options.held_out_styles)
    scaled_train, scaled_test = (
        standardize_features(train, test) if options.is_standardized else (train, test)
    )
    baseline = classify(scaled_train, scaled_test, BASELINE_METHOD, progress=scale_progress(progress, 0, 0.2))
    classification = baseline
    if options.method != BASELINE_METHOD:
        settings = options if options.accepts_settings else ClassificationOptions()
        classification = classify(
            scaled_train,
            scaled_test,
            options.method,
            rank=settings.rank,
            variance=settings.variance,
            iterations=settings.iterations,
            styles=options.style_count,
            progress=scale_progress(progress, 0.2, 1),
        )
    classes = classification.classes
    history = classification.history
    sample = test.take(history.rows)
    class_indices = {label: index for index, label in enumerate(classes)}
    true_labels = [""] * len(sample) if sample.contents is None else sample.contents.tolist()
    sample_scores = [compute_score(classes, step, sample) for step in history.probabilities[:-1]]
    return ClassificationEvaluation(
        split=_describe_split(train, test, is_sorted=sets.pooled is not None),
        test=test,
        classification=classification,
        sample=sample,
        true_classes=np.array([class_indices.get(label, -1) for label in true_labels]),
        playback=playback(scaled_train, scaled_test, classification),
        step_scores=(*sample_scores, classification.score(test)),
        baseline_score=baseline.score(test),
    )


def _describe_split(train: Observations, test: Observations, is_sorted: bool) -> TrainingSplit:
    """If `is_sorted`, the styles are in natural order, so that holding one out does not move its row."""
    assert train.styles is not None and train.contents is not None
    train_styles, style_indices = encode_labels(train.styles)
    classes, class_indices = encode_labels(train.contents)
    labels = (*train_styles, *(list_styles(test) or ("new",)))
    counts = np.zeros((len(labels), len(classes)), int)
    np.add.at(counts, (style_indices, class_indices), 1)
    order = list(range(len(labels)))
    if is_sorted:
        index_by_label = {label: index for index, label in enumerate(labels)}
        order = [index_by_label[label] for label in sort_naturally(labels)]
    return TrainingSplit(
        styles=Factor(train.style_name, tuple(labels[index] for index in order)),
        classes=Factor(train.content_name, classes),
        counts=counts[order],
        test_rows=frozenset(row for row, index in enumerate(order) if index >= len(train_styles)),
    )
