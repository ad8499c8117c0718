from pathlib import Path

import numpy as np
import pytest

from bilinear_studio import read_grid, translate
from bilinear_studio.bilinear.translate.translator import TRANSLATION_METHODS
from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.workflows.translation import TranslationEvaluator


@pytest.fixture
def evaluator():
    return TranslationEvaluator(read_grid(Path(__file__).parents[1] / "samples/data/faces").grid)


def test_translate_cell_holds_out_its_row_and_column(evaluator):
    evaluation = evaluator.translate_cell((1, 0), "default", ignore_progress)
    styles, contents = (factor.labels for factor in evaluation.training_grid.layout.factors)
    assert (styles, contents) == (("Ada", "Cy"), ("left", "right"))
    assert np.array_equal(evaluation.get_cell_images(0, 1).truth.ravel(), evaluator.grid.values[1, 1])
    assert np.array_equal(evaluation.get_cell_images(2, 0).truth.ravel(), evaluator.grid.values[2, 0])
    residuals = evaluation.translation.row.clip(0, 255).reshape(2, -1) - evaluator.grid.values[1, 1:]
    assert evaluation.mean_errors["row"] == pytest.approx(np.sqrt((residuals**2).mean(axis=1)).mean())


def test_translate_image_matches_translate_for_every_method(evaluator):
    image = evaluator.mean_image[::-1]
    for method in TRANSLATION_METHODS.names:
        actual = evaluator.translate_image(image, method, ignore_progress).translation
        assert np.array_equal(actual.row, translate(evaluator.grid, image, method).row)


def test_relighting_reuses_fit_of_default_method(evaluator):
    default = evaluator.translate_cell((1, 0), "default", ignore_progress)
    assert evaluator.translate_cell((1, 0), "relight", ignore_progress).training_grid is default.training_grid
