"""Compare extrapolation with the paper's method: python -m tests.benchmarks.extrapolate [--data DIR]

DIR contains the Cropped Yale B directory, CroppedYale.
"""

import argparse
import re
import time
from pathlib import Path

import numpy as np

from bilinear_studio import Extrapolator, Factor, Grid, Layout, read_picture
from bilinear_studio.io.grids.demos import load_heads

OBSERVED_LIGHTS = [(-35, 15), (0, -35), (0, 0), (0, 45), (35, 15)]


def load_yale_grid(data_directory):
    """Return a person × light grid, and the indices of OBSERVED_LIGHTS in it.

    It has the lights within 52° of the camera under which every person was photographed.
    """
    paths = {}
    for path in data_directory.glob("CroppedYale/*/*E[+-]??.pgm"):
        light = tuple(map(int, re.findall(r"[+-]\d+", path.name)))
        if np.cos(np.radians(light)).prod() >= np.cos(np.radians(52)):
            paths[path.parent.name, light] = path
    people = sorted({person for person, _ in paths})
    lights = sorted({light for _, light in paths if all((person, light) in paths for person in people)})
    photos = np.array([[read_picture(paths[person, light]) for light in lights] for person in people])
    factors = Factor("person", tuple(people)), Factor("light", tuple(map(str, lights)))
    shape = photos.shape[:2]
    grid = Grid(Layout(factors, photos.shape[2:]), photos.reshape(*shape, -1), np.ones(shape, int))
    return grid, [lights.index(light) for light in OBSERVED_LIGHTS]


def select_held_out_cells(shape, observed_lights):
    """Return the (person, light) indices to hold out, by the name of their pattern."""
    person_count, light_count = shape
    held_out_lights = [light for light in range(light_count) if light not in observed_lights]
    return {
        "rows": [(person, light) for person in range(1, person_count, 4) for light in held_out_lights],
        "columns": [
            (person, light) for person in range(5, person_count) for light in range(1, light_count, 6)
        ],
        "scattered": np.argwhere(np.random.default_rng(0).random(shape) < 0.1).tolist(),
    }


def compare_methods(name, grid, observed_lights):
    for pattern, cells in select_held_out_cells(grid.layout.shape, observed_lights).items():
        start = time.perf_counter()
        extrapolator = Extrapolator(grid, cells)
        error = extrapolator.fill().error
        seconds = time.perf_counter() - start
        baselines = ", ".join(
            f"{method} {extrapolator.fill(method).error:.2f}"
            for method in ("paper", "asymmetric", "combination")
        )
        print(f"{name}, {pattern}: {len(cells)} cells in {seconds:.2f} s; RMSE {error:.2f} ({baselines})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path)
    if data_directory := parser.parse_args().data:
        print("Target for Yale's rows: RMSE 12.0, in 1 s")
        compare_methods("Yale", *load_yale_grid(data_directory))
    compare_methods("Heads", load_heads(), [0, 1, 3, 6, 9])
