"""Compare on-surface with linear blends: python -m tests.benchmarks.surface_blending --data DIR

DIR contains COIL-20's processed images, coil-20-proc. Angles are held out of both the model and the surface.
A blend between two training angles is compared with the photos of the held-out angles between them.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from bilinear_studio import Factor, LabelSurface, blend, fit_symmetric, read_grid

CASES = ((2, 2), (3, 3), (2, 6), (2, 12), (2, 18), (2, 30))
"""The stride of the training angles and the span of a blend, in steps of 5°."""


def subsample_angles(grid, stride):
    objects, angles = grid.layout.factors
    layout = replace(grid.layout, factors=(objects, Factor(angles.name, angles.labels[::stride])))
    return replace(grid, layout=layout, values=grid.values[:, ::stride], counts=grid.counts[:, ::stride])


def compute_errors(grid, stride, span):
    """Return the RMSE in grey levels of the on-surface blend, the linear blend and the least-squares fit."""
    object_count, angle_count = grid.layout.shape
    model = fit_symmetric(subsample_angles(grid, stride), (object_count, min(24, angle_count // stride)))
    surface = LabelSurface(model, 1)
    angle_vectors = model.vectors[1]
    basis = np.einsum("oi,ijk->jok", model.vectors[0], model.basis).reshape(model.ranks[1], -1)
    pseudoinverse = np.linalg.solve(basis @ basis.T, basis)
    squared_errors = []
    for start_angle in range(0, angle_count, stride * max(1, span // 6)):
        start = angle_vectors[start_angle // stride]
        end = angle_vectors[(start_angle + span) % angle_count // stride]
        for offset in (offset for offset in range(span) if offset % stride):
            photos = grid.values[:, (start_angle + offset) % angle_count].ravel()
            fraction = offset / span
            estimates = [
                surface.blend(start, end, fraction),
                blend((start,), (end,), fraction)[0],
                pseudoinverse @ photos,
            ]
            squared_errors.append(((np.array(estimates) @ basis - photos) ** 2).mean(axis=1))
    return np.sqrt(np.mean(squared_errors, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, required=True)
    coil_grid = read_grid(parser.parse_args().data / "coil-20-proc").grid
    for stride, span in CASES:
        surface_error, linear_error, min_error = compute_errors(coil_grid, stride, span)
        print(
            f"Every {5 * stride}° kept, blends across {5 * span}°: "
            f"RMSE {surface_error:.1f} along the surface, {linear_error:.1f} straight "
            f"({min_error:.1f} at best)"
        )
