"""The entry points of classification, and the registry of its methods."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bilinear_studio.bilinear.classify.adaptive import apply_balanced_assignment, run_adaptive_em
from bilinear_studio.bilinear.classify.observations import Observations, encode_labels
from bilinear_studio.bilinear.classify.results import (
    Classification,
    HistoryRecorder,
    Iterations,
    MixtureSettings,
)
from bilinear_studio.bilinear.classify.separable_mixture import (
    CrossValidation,
    cross_validate_mixture,
    run_mixture,
    run_mixture_ensemble,
)
from bilinear_studio.bilinear.classify.training_set import (
    TrainingSet,
    classify_nearest,
    create_training_set,
    reduce_features,
)
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.methods import Method, MethodRegistry
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress

MAX_POSTERIOR_ELEMENTS = 20_000_000
"""The maximum size of p(s, c | y) [S, N, C], which limits the number of unlabelled styles."""


@dataclass(frozen=True, eq=False)
class _Request:
    """The arguments of `classify`, with the training set in numeric form."""

    training_set: TrainingSet
    test: Observations
    rank: int | None
    variance: float | None
    iterations: Iterations | None
    style_count: int | None
    seed: int


@dataclass(frozen=True)
class _Classifier:
    """One method. `run` writes its probabilities to the recorder, and returns its settings if it has any."""

    run: Callable[[_Request, HistoryRecorder, Progress], MixtureSettings | None]
    min_style_count: int = 2
    accepts_settings: bool = False


def classify(
    train: Observations,
    test: Observations,
    method: str = "default",
    *,
    rank: int | None = None,
    variance: float | None = None,
    iterations: Iterations | None = None,
    styles: int | None = None,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> Classification:
    """Label observations in new styles with the contents of the training set.

    Args:
        train: Observations with style and content labels.
        test: N observations with the same features. Their content labels are never read.
        method: "default", "paper" (the separable mixture model) or "nearest" (nearest neighbour).
        rank: J of the method "paper". None cross-validates it.
        variance: σ² of the method "paper", in squared feature units. None cross-validates it.
        iterations: The number of EM iterations of the method "paper", or "converged" to run until the
            probabilities stop changing. None cross-validates it.
        styles: If given, the style labels of `test` are ignored, and this many styles are inferred.
        seed: The seed of the initialization of inferred styles.
        progress: Called with the fraction done.

    Returns:
        The class probabilities [N, C], and the iteration history.

    Raises:
        InputError: Labels are missing, the two sets have different features, or a parameter is out of range
            or does not apply to `method`.
    """
    classifier = CLASSIFICATION_METHODS.get_method(method).implementation
    if not classifier.accepts_settings and (rank, variance, iterations) != (None, None, None):
        raise InputError(
            f"rank, variance and iterations apply only to the paper's method, but method is “{method}”."
        )
    classes, training_set = create_training_set(train, classifier.min_style_count)
    _validate_matching_features(train, test)
    request = _Request(
        training_set, test, rank=rank, variance=variance, iterations=iterations, style_count=styles, seed=seed
    )
    recorder = HistoryRecorder(len(test), len(classes))
    settings = classifier.run(request, recorder, progress)
    progress(1)
    return Classification(method, classes, recorder.probabilities, recorder.get_history(), settings)


def cross_validate(
    train: Observations,
    *,
    rank: int | None = None,
    variance: float | None = None,
    iterations: Iterations | None = None,
    progress: Progress = ignore_progress,
) -> CrossValidation:
    """Measure the leave-one-style-out accuracy of the paper's method.

    Args:
        train: Observations with style and content labels.
        rank: J. None tries 1 to 10.
        variance: σ², in squared feature units. None tries six powers of 4.
        iterations: The number of EM iterations, or "converged". None tries 1 to 20.
        progress: Called with the fraction done.

    Returns:
        The accuracy of every combination of the settings.

    Raises:
        InputError: `train` is not a valid training set, or a parameter is out of range.
    """
    training_set = create_training_set(train)[1]
    _validate_settings(training_set.class_count, rank, variance, iterations)
    return cross_validate_mixture(
        training_set, rank=rank, variance=variance, iterations=iterations, progress=progress
    )


def _run_default_method(request: _Request, recorder: HistoryRecorder, progress: Progress) -> None:
    styles = _resolve_styles(request)
    values = request.test.features
    reduced_set, reduced_values = reduce_features(request.training_set, values)
    if isinstance(styles, int):
        run_mixture_ensemble(
            reduced_set, reduced_values, styles, seed=request.seed, recorder=recorder, progress=progress
        )
        return
    run_adaptive_em(reduced_set, reduced_values, styles, recorder, scale_progress(progress, 0, 0.9))
    if reduced_values.shape[1] < values.shape[1]:
        apply_balanced_assignment(
            request.training_set, values, styles, recorder, scale_progress(progress, 0.9, 1)
        )


def _run_paper_method(request: _Request, recorder: HistoryRecorder, progress: Progress) -> MixtureSettings:
    styles = _resolve_styles(request)
    _validate_settings(request.training_set.class_count, request.rank, request.variance, request.iterations)
    if request.rank and request.variance and request.iterations:
        settings = MixtureSettings(request.rank, request.variance, request.iterations)
    else:
        settings = cross_validate_mixture(
            request.training_set,
            rank=request.rank,
            variance=request.variance,
            iterations=request.iterations,
            progress=scale_progress(progress, 0, 0.8),
        ).best
        progress = scale_progress(progress, 0.8, 1)
    run_mixture(
        request.training_set,
        request.test.features.astype(float, copy=False),
        styles,
        settings=settings,
        seed=request.seed,
        recorder=recorder,
        progress=progress,
    )
    return settings


def _run_nearest_method(request: _Request, recorder: HistoryRecorder, progress: Progress) -> None:
    probabilities = classify_nearest(request.training_set, request.test.features, progress)
    recorder.record_step(0, np.arange(len(request.test)), probabilities)


CLASSIFICATION_METHODS = MethodRegistry(
    Method(
        name="default",
        title="Default",
        description="EM under a prior on styles, with nothing to tune.",
        implementation=_Classifier(_run_default_method),
    ),
    Method(
        name="paper",
        title="Paper’s",
        description="The separable mixture model as published (equation 19).",
        implementation=_Classifier(_run_paper_method, accepts_settings=True),
    ),
    Method(
        name="nearest",
        title="Nearest neighbour",
        description="The baseline, which does not model style.",
        implementation=_Classifier(_run_nearest_method, min_style_count=1),
    ),
)


def _validate_matching_features(train: Observations, test: Observations) -> None:
    train_count = train.features.shape[1]
    test_count = test.features.shape[1]
    if train_count != test_count:
        raise InputError(f"The training set has {train_count} features, but the test set has {test_count}.")
    for description, expected, actual in (
        ("feature names", train.feature_names, test.feature_names),
        ("picture shape", train.picture_shape, test.picture_shape),
    ):
        if not expected or not actual:
            continue
        if [str(item).casefold() for item in expected] != [str(item).casefold() for item in actual]:
            raise InputError(f"The training and test sets differ in {description}: {expected} and {actual}.")


def _validate_settings(
    class_count: int, rank: int | None, variance: float | None, iterations: Iterations | None
) -> None:
    if rank is not None and not 1 <= rank <= class_count:
        raise InputError(f"rank must be from 1 to {class_count}, the number of classes, got {rank}.")
    if variance is not None and not 1e-100 < variance < math.inf:
        raise InputError(f"variance must be finite and above zero, got {variance}.")
    if iterations not in (None, "converged") and (isinstance(iterations, str) or (iterations or 0) < 1):
        raise InputError(f"iterations must be a number from 1, or “converged”, not {iterations}.")


def _resolve_styles(request: _Request) -> np.ndarray | int:
    """Return each test row's style index [N], or the number of styles to infer."""
    test = request.test
    style_count = request.style_count
    if style_count is None:
        if test.styles is None:
            raise InputError(
                f"The test set has no {test.style_name} labels. Add them, or set styles to the number of "
                "styles that it contains."
            )
        return encode_labels(test.styles)[1]
    max_count = max(
        1, min(len(test), MAX_POSTERIOR_ELEMENTS // (len(test) * request.training_set.class_count))
    )
    if not 1 <= style_count <= max_count:
        raise InputError(f"For this test set, styles must be from 1 to {max_count:,}, got {style_count}.")
    return int(style_count) if style_count > 1 else np.zeros(len(test), int)
