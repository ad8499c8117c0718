"""Section 4.3 of the bilinear paper: classifying vowels and head poses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from bilinear_studio.bilinear.classify.classifier import classify, cross_validate
from bilinear_studio.bilinear.classify.observations import Observations, encode_labels
from bilinear_studio.bilinear.classify.results import Iterations, MixtureSettings
from bilinear_studio.bilinear.grid import Grid
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.workflows.exports.report import ReportSection, ReportTable
from bilinear_studio.workflows.observations import load_demo_vowels

RANDOM_START_COUNT = 10
"""With unlabelled styles, the paper reports the mean of this many random initializations."""
_TOLERANCE = 1.5
"""The percentage points within which an accuracy reproduces, unless its standard error is larger."""
_TABLE_HEADER = ("classifier", "published %", "here %", "verdict")
_POSE_IMAGE_SIZE = (22, 32)
_MAX_POSE_STYLES = 15
_TEST_SPEAKER_COUNT = 7
# Table 1: J, 1/σ², t_max and the published accuracy. The first row of each is the cross-validated one.
_LABELLED_RESULTS: tuple[tuple[int, int, Iterations, float], ...] = (
    (3, 64, 2, 75.8),
    (3, 32, "converged", 68.2),
    (4, 16, "converged", 77.3),
)
_UNLABELLED_RESULTS: tuple[tuple[int, int, Iterations, float], ...] = (
    (3, 64, 2, 69.8),
    (3, 32, "converged", 59.9),
    (3, 64, "converged", 63.2),
)


@dataclass(frozen=True)
class _Trial:
    """One row of a table: the arguments of `classify`, and the paper's accuracy and its error in percent."""

    title: str
    published_accuracy: float | None = None
    standard_error: float = 0.0
    method: str = "paper"
    rank: int | None = None
    variance: float | None = None
    iterations: Iterations | None = None
    unlabelled_style_count: int | None = None

    @classmethod
    def from_settings(
        cls,
        title: str,
        published_accuracy: float,
        settings: MixtureSettings,
        unlabelled_style_count: int | None = None,
    ) -> _Trial:
        return cls(
            title,
            published_accuracy,
            rank=settings.rank,
            variance=settings.variance,
            iterations=settings.iterations,
            unlabelled_style_count=unlabelled_style_count,
        )

    def measure_accuracy(self, train: Observations, test: Observations) -> float:
        """Return the percentage of `test` that is classified correctly."""
        is_correct = []
        for seed in range(RANDOM_START_COUNT if self.unlabelled_style_count else 1):
            classification = classify(
                train,
                test,
                self.method,
                rank=self.rank,
                variance=self.variance,
                iterations=self.iterations,
                styles=self.unlabelled_style_count,
                seed=seed,
            )
            is_correct.append(classification.predicted == test.contents)
        return 100 * float(np.mean(is_correct))

    def create_table_row(self, accuracy: float, uses_paper_data: bool = True) -> list[object]:
        if self.published_accuracy is None:
            return [self.title, "", f"{accuracy:.1f}", "not in the paper"]
        difference = accuracy - self.published_accuracy
        if not uses_paper_data:
            verdict = "other pictures"
        elif abs(difference) <= max(_TOLERANCE, self.standard_error):
            verdict = "reproduces"
        else:
            verdict = f"does not reproduce ({difference:+.1f})"
        return [self.title, self.published_accuracy, f"{accuracy:.1f}", verdict]


def reproduce_vowel_table(progress: Progress) -> ReportSection:
    """Table 1: train on Deterding's eight training speakers, and classify the other seven's vowels."""
    train, test = _load_vowels()
    validated_settings = cross_validate(train, progress=scale_progress(progress, 0, 0.3)).best
    trials = [_Trial("1-nearest neighbour", 56.3, method="nearest")]
    for prefix, style_count, published_results in (
        ("speakers labelled", None, _LABELLED_RESULTS),
        ("speakers not labelled", _TEST_SPEAKER_COUNT, _UNLABELLED_RESULTS),
    ):
        for rank, precision, iterations, accuracy in published_results:
            title = f"{prefix}: J = {rank}, σ² = 1/{precision}, t = {iterations}"
            settings = MixtureSettings(rank, 1 / precision, iterations)
            trials.append(_Trial.from_settings(title, accuracy, settings, style_count))
        *_, validated_accuracy = published_results[0]
        trials += [
            _Trial.from_settings(
                f"{prefix}: our cross-validation", validated_accuracy, validated_settings, style_count
            ),
            _Trial(f"{prefix}: the studio's default", method="default", unlabelled_style_count=style_count),
        ]
    rows = []
    for index, trial in enumerate(trials):
        progress(0.3 + 0.7 * index / len(trials))
        rows.append(trial.create_table_row(trial.measure_accuracy(train, test)))
    return ReportSection(
        "Table 1: vowels of seven new speakers",
        [
            "Deterding's benchmark, trained on eight speakers. The separable mixture runs with each "
            "published setting, and with those that our own cross-validation chose "
            f"({validated_settings}). A figure reproduces if it is within {_TOLERANCE} points, or within its "
            "published standard error.",
            ReportTable("table-1", _TABLE_HEADER, rows),
        ],
    )


def reproduce_speaker_validation(progress: Progress) -> ReportSection:
    """Section 4.3.3: leave out each of the 15 speakers in turn."""
    train, test = _load_vowels()
    assert train.styles is not None and train.contents is not None
    assert test.styles is not None and test.contents is not None
    observations = Observations(
        np.concatenate([train.features, test.features]),
        np.concatenate([train.styles, test.styles]),
        np.concatenate([train.contents, test.contents]),
    )
    trials = [
        _Trial("1-nearest neighbour", 63.9, standard_error=3.4, method="nearest"),
        _Trial("all settings cross-validated", 74.3, standard_error=4.2),
        _Trial("converged, J and σ² cross-validated", 73.5, standard_error=4.4, iterations="converged"),
        _Trial(
            "converged, J = 3, σ² = 1/16",
            75.6,
            standard_error=4.0,
            rank=3,
            variance=1 / 16,
            iterations="converged",
        ),
        _Trial("the studio's default", method="default"),
    ]
    rows = _leave_one_style_out(observations, trials, progress, uses_paper_data=True)
    return ReportSection(
        "Section 4.3.3: one new speaker at a time",
        [
            "Each of the 15 speakers, trained on the other 14.",
            ReportTable("leave-one-speaker-out", _TABLE_HEADER, rows),
        ],
    )


def reproduce_pose_validation(grid: Grid, progress: Progress) -> ReportSection:
    """Section 4.3.4: leave out each person in turn. `grid` has people as styles and poses as contents."""
    cells = np.argwhere(grid.counts[:_MAX_POSE_STYLES] > 0)
    features = []
    for style, content in cells:
        pixels = grid.values[style, content].reshape(grid.layout.picture_shape or -1).astype(np.uint8)
        image = Image.fromarray(pixels).convert("L").resize(_POSE_IMAGE_SIZE, Image.Resampling.BILINEAR)
        features.append(np.array(image, float).ravel())
    observations = Observations(np.array(features), *cells.T)
    validation = cross_validate(
        observations, iterations="converged", progress=scale_progress(progress, 0, 0.1)
    )
    trials = [
        _Trial("1-nearest neighbour", 53.9, method="nearest"),
        _Trial("all settings cross-validated", 73.9),
        _Trial("converged, J and σ² cross-validated", 75.8, iterations="converged"),
        _Trial.from_settings(f"the best settings in hindsight ({validation.best})", 80.6, validation.best),
        _Trial("the studio's default", method="default"),
    ]
    rows = _leave_one_style_out(observations, trials, scale_progress(progress, 0.1, 1), uses_paper_data=False)
    return ReportSection(
        "Section 4.3.4: poses of one new person at a time",
        [
            "The paper's photographs, of 11 people in 15 poses, are not to hand, so these figures cannot "
            f"confirm or refute its own. Here there are {len(set(cells[:, 0]))} styles and "
            f"{grid.layout.shape[1]} contents, in grey at 22 × 32 pixels.",
            ReportTable("poses", _TABLE_HEADER, rows),
        ],
    )


def _load_vowels() -> tuple[Observations, Observations]:
    vowels = load_demo_vowels()
    assert vowels.test
    return vowels.train, vowels.test


def _leave_one_style_out(
    observations: Observations, trials: Sequence[_Trial], progress: Progress, *, uses_paper_data: bool
) -> list[list[object]]:
    """Return each trial's table row. Cross-validation is nested, so it never sees the held-out style."""
    assert observations.styles is not None
    style_names, style_indices = encode_labels(observations.styles)
    accuracies = []
    for held_out_index in range(len(style_names)):
        progress(held_out_index / len(style_names))
        train = observations.take(style_indices != held_out_index)
        test = observations.take(style_indices == held_out_index)
        accuracies.append([trial.measure_accuracy(train, test) for trial in trials])
    return [
        trial.create_table_row(accuracy, uses_paper_data)
        for trial, accuracy in zip(trials, np.mean(accuracies, axis=0), strict=True)
    ]
