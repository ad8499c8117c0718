from dataclasses import replace

import numpy as np
import pytest

from bilinear_studio import InputError, Observations, classify, cross_validate, playback
from bilinear_studio.bilinear.classify.results import MAX_HISTORY_ROWS, MixtureSettings
from bilinear_studio.bilinear.classify.separable_mixture import fit_class_means
from bilinear_studio.bilinear.classify.style_prior import DEGREES_OF_FREEDOM, fit_style_prior
from bilinear_studio.bilinear.classify.training_set import create_training_set
from bilinear_studio.workflows.observations import load_demo_vowels

PUBLISHED_SETTINGS = {"method": "paper", "rank": 3, "variance": 1 / 64, "iterations": 2}
CLASS_MEANS = np.random.default_rng(0).normal(size=(6, 4)) * 2
# One small data set can favour either method by chance, so comparisons use the mean over several.
DATASET_SEEDS = range(1, 21, 2)


@pytest.fixture(scope="module")
def demo():
    return load_demo_vowels()


def create_observations(styles, seed, repeats=2):
    """Return six classes, to which each style adds one random offset."""
    rng = np.random.default_rng(seed)
    style, content, _ = np.indices((styles, 6, repeats)).reshape(3, -1)
    values = CLASS_MEANS[content] + rng.normal(size=(styles, 4))[style] + rng.normal(0, 0.2, (len(style), 4))
    return Observations(values, style, content)


def measure_accuracy(train, test, **settings):
    return classify(train, test, **settings).score(test).accuracy


def test_classify_reproduces_published_vowel_accuracies_and_default_exceeds_them(demo):
    assert measure_accuracy(demo.train, demo.test, method="nearest") == pytest.approx(0.563, abs=0.001)
    assert measure_accuracy(demo.train, demo.test, **PUBLISHED_SETTINGS) == pytest.approx(0.758, abs=0.01)
    assert measure_accuracy(demo.train, demo.test, styles=7, **PUBLISHED_SETTINGS) == pytest.approx(
        0.698, abs=0.02
    )
    assert measure_accuracy(demo.train, demo.test) > 0.88


def test_cross_validate_searches_only_unspecified_settings(demo):
    assert cross_validate(demo.train).best == MixtureSettings(3, 1 / 64, 2)
    assert cross_validate(demo.train, rank=4, iterations="converged").accuracy.shape == (1, 6, 1)


def test_fit_class_means_equals_weighted_least_squares():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20, 3))
    vectors = rng.normal(size=(5, 2))
    labels = np.arange(20) % 5
    expected = vectors @ np.linalg.lstsq(vectors[labels], values)[0]
    assert np.allclose(fit_class_means(values[None], np.eye(5)[labels][None], vectors)[0], expected)


def test_compute_evidence_matches_full_covariance_up_to_constant():
    prior = fit_style_prior(create_training_set(create_observations(5, 1))[1], 0.4)
    points = np.random.default_rng(2).normal(size=(7, 4))

    def compute_evidence_difference(labels):
        log_determinant = mahalanobis = 0
        for offset, residual in zip(
            prior.offset_variances, (points - prior.class_means[labels]).T, strict=True
        ):
            covariance = (
                prior.deviation_covariance[np.ix_(labels, labels)] + offset + prior.noise_variance * np.eye(7)
            )
            log_determinant += np.linalg.slogdet(covariance)[1]
            mahalanobis += residual @ np.linalg.solve(covariance, residual)
        expected = (
            -(log_determinant + (points.size + DEGREES_OF_FREEDOM) * np.log(DEGREES_OF_FREEDOM + mahalanobis))
            / 2
        )
        return expected - prior.compute_evidence(points[None], np.eye(6)[labels][None])[0]

    assert compute_evidence_difference([0, 0, 0, 1, 1, 5, 5]) == pytest.approx(
        compute_evidence_difference([0, 1, 2, 3, 4, 5, 2])
    )


@pytest.mark.parametrize("class_count", [1, 2, 4])
def test_default_is_no_worse_than_nearest_neighbour_with_absent_classes(class_count):
    train, test = create_observations(12, 1), create_observations(40, 2)
    test = test.take((test.contents.astype(int) + test.styles.astype(int)) % 6 < class_count)
    assert measure_accuracy(train, test) >= measure_accuracy(train, test, method="nearest")


def test_default_is_no_worse_than_nearest_neighbour_with_one_row_per_style():
    accuracies = []
    baseline_accuracies = []
    for seed in DATASET_SEEDS:
        train = create_observations(12, seed)
        test = create_observations(40, seed + 1)
        test = replace(test, styles=np.arange(len(test)))
        accuracies.append(measure_accuracy(train, test))
        baseline_accuracies.append(measure_accuracy(train, test, method="nearest"))
    assert np.mean(accuracies) >= np.mean(baseline_accuracies)


@pytest.mark.parametrize("settings", [{}, {"styles": 1}, {"styles": 3}, {"method": "paper"}])
def test_classify_is_no_worse_than_nearest_neighbour_with_missing_cells_and_constant_feature(settings):
    accuracies = []
    baseline_accuracies = []
    for seed in DATASET_SEEDS:
        train, test = (
            replace(subset, features=np.c_[subset.features, np.full(len(subset), 7)])
            for subset in (
                create_observations(6, seed),
                create_observations(settings.get("styles", 3), seed + 1),
            )
        )
        train = train.take(np.arange(4, len(train)))
        result = classify(train, test, **settings)
        assert np.allclose(result.probabilities.sum(axis=1), 1)
        accuracies.append(result.score(test).accuracy)
        baseline_accuracies.append(measure_accuracy(train, test, method="nearest"))
    assert np.mean(accuracies) >= np.mean(baseline_accuracies)


def test_classify_ignores_test_contents_and_row_order():
    train, test = create_observations(6, 1), create_observations(4, 2)
    order = np.random.default_rng(0).permutation(len(test))
    unlabelled = replace(test.take(order), contents=None)
    assert (classify(train, unlabelled).predicted == classify(train, test).predicted[order]).all()


def test_history_is_bounded_and_converges_to_result():
    train, test = create_observations(6, 1), create_observations(5, 2, repeats=60).take(np.arange(1700))
    result = classify(train, test, "paper", rank=4, variance=0.5, iterations="converged")
    assert len(result.history.rows) == MAX_HISTORY_ROWS
    assert np.allclose(result.history.probabilities[-1], result.probabilities[result.history.rows])
    projection = playback(train, test, result)
    predicted_centres = projection.centres[result.history.probabilities[-1].argmax(axis=1)]
    first, *_, last = np.linalg.norm(projection.points - predicted_centres, axis=2).mean(axis=1)
    assert last < first / 2


@pytest.mark.parametrize(
    ("train", "test", "settings", "message"),
    [
        (create_observations(1, 1), create_observations(2, 2), {}, "only one style"),
        (create_observations(3, 1), Observations(np.ones((2, 3))), {}, "4 features, but the test set has 3"),
        (create_observations(3, 1), Observations(np.ones((2, 4))), {}, "no style labels"),
        (create_observations(3, 1), create_observations(2, 2), {"styles": 0}, "from 1 to 24"),
        (create_observations(3, 1), create_observations(2, 2), {"rank": 2}, "paper's method"),
        (create_observations(3, 1), create_observations(2, 2), {"method": "paper", "rank": 7}, "from 1 to 6"),
        (
            create_observations(3, 1),
            create_observations(2, 2),
            {"method": "paper", "variance": 0},
            "above zero",
        ),
    ],
)
def test_classify_rejects_invalid_input(train, test, settings, message):
    with pytest.raises(InputError, match=message):
        classify(train, test, **settings)
