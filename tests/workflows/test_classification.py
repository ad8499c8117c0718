from pathlib import Path

import numpy as np
import pytest

from bilinear_studio import classify
from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.workflows.classification import (
    ClassificationOptions,
    evaluate_classification,
    read_observation_sets,
)

DATA = Path(__file__).parents[1] / "samples" / "data"


@pytest.fixture
def sets():
    source = GridSource(DATA / "train.csv", factors=("speaker", "vowel"))
    return read_observation_sets(source, DATA / "test.csv", ignore_progress)


def test_evaluate_classification_ignores_settings_that_method_lacks(sets):
    evaluation = evaluate_classification(sets, ClassificationOptions(rank=99), ignore_progress)
    expected = classify(sets.train, sets.test)
    assert np.array_equal(evaluation.classification.probabilities, expected.probabilities)


def test_evaluate_classification_trains_on_test_file_when_other_style_is_held_out(sets):
    options = ClassificationOptions(held_out_styles=frozenset({"s2"}))
    evaluation = evaluate_classification(sets, options, ignore_progress)
    split = evaluation.split
    assert set(evaluation.test.styles) == {"s2"}
    assert [split.styles.labels[row] for row in split.test_rows] == ["s2"]
    assert split.counts.sum() == len(sets.train) + len(sets.test) - len(evaluation.test)
