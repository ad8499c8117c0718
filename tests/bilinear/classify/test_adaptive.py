import numpy as np
import pytest

from bilinear_studio.bilinear.classify.adaptive import ANNEALING_STEP_COUNT, apply_balanced_assignment
from bilinear_studio.bilinear.classify.results import HistoryRecorder
from bilinear_studio.bilinear.classify.training_set import TrainingSet
from bilinear_studio.core.progress import ignore_progress


@pytest.mark.parametrize("expected", [[3, 1, 0, 2, 5, 4], [3, 1, 0, 3, 1, 0]])
def test_balanced_assignment_changes_labels_only_when_it_fits(expected):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(6, 80))
    styles, contents = np.indices((4, 6)).reshape(2, -1)
    training_set = TrainingSet(means[contents] + rng.normal(0, 0.2, (24, 80)), styles, contents, 6)
    recorder = HistoryRecorder(6, 6)
    for step in range(ANNEALING_STEP_COUNT + 1):
        recorder.record_step(step, np.arange(6), np.eye(6)[[3, 1, 0, 3, 1, 0]])
    apply_balanced_assignment(
        training_set, 3 * means[expected] + rng.normal(0, 5, 80), np.zeros(6, int), recorder, ignore_progress
    )
    assert recorder.probabilities.argmax(axis=1).tolist() == expected
