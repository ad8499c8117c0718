"""Compare translation with the paper's method: python -m tests.benchmarks.translate [--data DIR]

DIR contains the Cropped Yale B directory, CroppedYale.
"""

import argparse
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from skimage.metrics import structural_similarity

from bilinear_studio import Factor, Grid, Translator
from bilinear_studio.io.grids.demos import load_heads
from tests.benchmarks.extrapolate import load_yale_grid


def score_images(images, expected_images):
    """Return the mean RMSE and the mean SSIM."""
    channel_axis = 2 if expected_images.ndim == 4 else None
    scores = [
        (
            np.sqrt(np.mean((actual - expected) ** 2)),
            structural_similarity(actual, expected, data_range=255, channel_axis=channel_axis),
        )
        for actual, expected in zip(images.clip(0, 255).round(), expected_images, strict=True)
    ]
    return np.mean(scores, axis=0)


def compare_methods(name, grid, test_people, test_lights):
    """Hold these indices out of a person × light `grid`, and translate each of their combinations."""
    layout = grid.layout
    people = np.delete(np.arange(layout.shape[0]), test_people)
    lights = np.delete(np.arange(layout.shape[1]), test_lights)
    factors = tuple(
        Factor(factor.name, tuple(factor.labels[index] for index in indices))
        for factor, indices in zip(layout.factors, (people, lights), strict=True)
    )
    cells = np.ix_(people, lights)
    training_grid = Grid(replace(layout, factors=factors), grid.values[cells], grid.counts[cells])
    photos = grid.values.reshape(*layout.shape, *layout.picture_shape)
    for method in ("default", "paper"):
        start = time.perf_counter()
        translator = Translator(training_grid, method)
        fit_seconds = time.perf_counter() - start
        durations = []
        scores = []
        for person, light in product(test_people, test_lights):
            start = time.perf_counter()
            translation = translator.translate(photos[person, light])
            durations.append(time.perf_counter() - start)
            row_scores = score_images(translation.row, photos[person, lights])
            column_scores = score_images(translation.column, photos[people, light])
            scores.append([*row_scores, *column_scores])
        face_rmse, face_ssim, light_rmse, _ = np.mean(scores, axis=0)
        print(
            f"{name}, {method}: new face RMSE {face_rmse:.1f}, SSIM {face_ssim:.3f}; "
            f"new light RMSE {light_rmse:.1f}; "
            f"fit {fit_seconds:.2f} s, then {np.mean(durations):.2f} s an image"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path)
    if data_directory := parser.parse_args().data:
        print("Target for Yale: new face RMSE 25.0, SSIM 0.70; new light RMSE 21.5; 1 s an image")
        grid, _ = load_yale_grid(data_directory)
        person_count, light_count = grid.layout.shape
        compare_methods("Yale", grid, range(1, person_count, 4), range(1, light_count, 2))
    compare_methods("Heads", load_heads(), range(1, 24, 4), range(1, 15, 5))
