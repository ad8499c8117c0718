"""Least-squares solvers for a model's vectors and basis (equations 8 and 13).

`fit_balanced` is the paper's iterated SVD (section 3.2), which is exact when all cell counts are equal.
`fit_weighted` handles missing cells and unequal counts by alternating least squares: it solves for each
factor's vectors exactly, then for the core by conjugate gradients.
"""

from itertools import cycle, islice

import numpy as np

from bilinear_studio.bilinear.preprocessing import PreprocessedGrid, compute_sum_of_squares
from bilinear_studio.bilinear.tensors import (
    decompose_unfolding,
    expand_core,
    iterate_column_blocks,
    multiply_mode_inplace,
    multiply_modes,
    project_tensor,
    select_leading_axes,
    unfold_tensor,
)
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress

MAX_SVD_STEPS = 300
SVD_TOLERANCE = 5e-5
MAX_ALS_ITERATIONS = 300
ALS_TOLERANCE = 1e-5
LARGE_GRID_ELEMENTS = 10**6
LARGE_GRID_TOLERANCE = 1e-4
"""Above LARGE_GRID_ELEMENTS coordinates, converging to ALS_TOLERANCE would take many seconds."""
CORE_STEP_COUNT = 3
MAX_BASIS_STEPS = 30
NOISE_PROBE_COUNT = 16
NOISE_PROBE_STEP_COUNT = 15
WEAK_REGULARIZATION = 1e-3
STRONG_REGULARIZATION = 0.5
DIVERGENCE_RATIO = 2
"""A missing cell diverges when its squared distance from its imputed value exceeds this times the usual."""


def fit_balanced(
    grid: PreprocessedGrid, initial_vectors: list[np.ndarray], energy: float, progress: Progress
) -> tuple[list[np.ndarray], float]:
    """Return orthonormal vectors [n_f, r_f] for each factor, and their squared error.

    `energy` is the uncentred sum of squares of the cells. Every cell has weight 1 and missing cells have
    their imputed values, so for an unbalanced grid the result is only an initialization.
    """
    vectors = list(initial_vectors)
    error = 0.0
    converged_count = 0
    truncated_factors = [factor for factor, rows in enumerate(vectors) if rows.shape[1] < len(rows)]
    for step, factor in enumerate(islice(cycle(truncated_factors), MAX_SVD_STEPS)):
        step_progress = scale_progress(progress, step / (step + 4), (step + 1) / (step + 5))
        energies, axes = decompose_unfolding(
            grid.coordinates, factor, vectors=vectors, dtype=grid.compute_dtype, progress=step_progress
        )
        rank = vectors[factor].shape[1]
        previous_retained = energies @ np.square(axes.T @ vectors[factor]).sum(axis=1)
        retained = energies[:rank].sum()
        vectors[factor] = select_leading_axes(axes, rank)
        error = max(energy - retained, 0.0)
        has_converged = step > 0 and retained - previous_retained <= SVD_TOLERANCE * error + 1e-14 * energy
        converged_count = converged_count + 1 if has_converged else 0
        # A factor is optimal given the others, so it is sufficient that the others have converged.
        if converged_count >= len(truncated_factors) - 1:
            break
    return vectors, error


def fit_weighted(
    grid: PreprocessedGrid, initial_vectors: list[np.ndarray], progress: Progress
) -> tuple[list[np.ndarray], np.ndarray, float, np.ndarray]:
    """Return orthonormal vectors [n_f, r_f], the core [r_1, ..., r_F, D], the squared error and cell weights.

    At high ranks the squared error often has no minimum: it decreases while the missing cells diverge. So
    each missing cell is regularized towards its imputed value. The regularization is negligible unless
    missing cells diverge and amplified noise is sufficient to explain that. Then the imputed value counts as
    an observation, weighted by the ratio of the model's error to its own, which is 0 for an exact fit.
    """
    coordinates = grid.coordinates
    counts = grid.counts
    missing_mask = counts == 0
    min_count = counts[~missing_mask].min()
    vectors = list(initial_vectors)
    core = np.empty((*(rows.shape[1] for rows in vectors), coordinates.shape[-1]))
    for columns in iterate_column_blocks(coordinates):
        core[..., columns] = project_tensor(coordinates[..., columns], vectors)
    weights = np.where(missing_mask, 0.1 * min_count, counts)
    # Each basis observation can absorb the error of one cell.
    degrees_of_freedom = max(int(np.count_nonzero(counts)) - core[..., 0].size, 1)
    tolerance = LARGE_GRID_TOLERANCE if coordinates.size > LARGE_GRID_ELEMENTS else ALS_TOLERANCE
    regularization = WEAK_REGULARIZATION
    error = np.inf
    for iteration in range(MAX_ALS_ITERATIONS):
        step_progress = scale_progress(
            progress, iteration / (iteration + 10), (iteration + 1) / (iteration + 11)
        )
        _whiten_vectors(vectors, core, weights)
        cell_errors = _update_core(
            coordinates, weights, vectors, core, step_count=CORE_STEP_COUNT, progress=step_progress
        )
        previous_error = error
        error = float((counts * cell_errors).sum())
        is_exact = error <= 1e-15 * grid.variance or not grid.variance
        if abs(previous_error - error) <= tolerance * error or is_exact:
            break
        if missing_mask.any():
            observed_errors = cell_errors[~missing_mask]
            usual_errors = grid.imputation_errors[~missing_mask] + observed_errors
            error_ratio = min(observed_errors.sum() / degrees_of_freedom / (usual_errors.mean() + 1e-300), 1)
            has_diverged = any(
                statistic(cell_errors[missing_mask]) > DIVERGENCE_RATIO * statistic(usual_errors)
                for statistic in (np.mean, np.max)
            )
            if (
                regularization == WEAK_REGULARIZATION
                and has_diverged
                and error_ratio * _estimate_noise_gain(weights, missing_mask, vectors) > 1
            ):
                # Scaled by the observed fraction, so that many imputed cells cannot outweigh the data.
                regularization = STRONG_REGULARIZATION * np.mean(~missing_mask) ** 2
            weights[missing_mask] = min_count * max(regularization * error_ratio, 1e-10)
        for factor, rows in enumerate(vectors):
            if rows.shape[1] < len(rows):
                vectors[factor] = _solve_factor_vectors(coordinates, weights, vectors, core, factor)
    _whiten_vectors(vectors, core, np.ones_like(weights))
    for factor, rows in enumerate(vectors):
        rotation = select_leading_axes(decompose_unfolding(core, factor)[1], rows.shape[1])
        vectors[factor] = rows @ rotation
        multiply_mode_inplace(core, factor, rotation.T)
    return vectors, core, error, weights


def fit_basis(
    grid: PreprocessedGrid, vectors: list[np.ndarray], weights: np.ndarray, progress: Progress
) -> tuple[np.ndarray, float, float]:
    """Return the basis [r_1, ..., r_F, K] for orthonormal `vectors`, its squared error, and the variance."""
    dtype = grid.basis_dtype
    ranks = [rows.shape[1] for rows in vectors]
    whitened = list(vectors)
    _whiten_vectors(whitened, np.zeros((*ranks, 1)), weights)
    unwhitening = [(rows.T @ other).astype(dtype) for rows, other in zip(vectors, whitened, strict=True)]
    duals = [np.linalg.pinv(rows).T.astype(dtype) for rows in whitened]
    whitened = [rows.astype(dtype) for rows in whitened]
    weights = weights.astype(dtype)
    basis = np.empty((*ranks, grid.observation_length), dtype)
    error = 0.0
    variance = 0.0
    for columns, block in grid.iterate_imputed_blocks(progress):
        core = project_tensor(block, duals)
        cell_errors = _run_conjugate_gradients(
            block, weights, whitened, core, max_steps=MAX_BASIS_STEPS, tolerance=LARGE_GRID_TOLERANCE
        )
        basis[..., columns] = multiply_modes(core, unwhitening)
        error += float((grid.counts * cell_errors).sum())
        variance += compute_sum_of_squares(block, grid.counts)
    return basis, error, variance


def _estimate_noise_gain(weights: np.ndarray, missing_mask: np.ndarray, vectors: list[np.ndarray]) -> float:
    """Return the maximum variance that unit noise in the observed cells causes in a missing cell."""
    noise = np.random.default_rng(0).standard_normal((*missing_mask.shape, NOISE_PROBE_COUNT))
    noise = noise * ~missing_mask[..., None]
    core = np.zeros((*(rows.shape[1] for rows in vectors), NOISE_PROBE_COUNT))
    cell_errors = _update_core(noise, weights, vectors, core, step_count=NOISE_PROBE_STEP_COUNT)
    return float(cell_errors[missing_mask].max()) / NOISE_PROBE_COUNT


def _whiten_vectors(vectors: list[np.ndarray], core: np.ndarray, weights: np.ndarray) -> None:
    """Make `vectors` orthonormal under each label's mean weight, and update `core` to preserve the model.

    This preconditions the core's normal equations, exactly if `weights` is a product over the factors.
    """
    for factor, rows in enumerate(vectors):
        root_weights = np.sqrt(unfold_tensor(weights, factor).mean(axis=1, keepdims=True))
        orthonormal, triangular = np.linalg.qr(root_weights * rows)
        vectors[factor] = orthonormal / root_weights
        multiply_mode_inplace(core, factor, triangular)


def _update_core(
    coordinates: np.ndarray,
    weights: np.ndarray,
    vectors: list[np.ndarray],
    core: np.ndarray,
    *,
    step_count: int,
    progress: Progress = ignore_progress,
) -> np.ndarray:
    """Move `core` in place towards the least-squares solution, and return each cell's squared error."""
    cell_errors = np.zeros(weights.shape)
    for columns in iterate_column_blocks(coordinates, progress=progress):
        cell_errors += _run_conjugate_gradients(
            coordinates[..., columns], weights, vectors, core[..., columns], max_steps=step_count
        )
    return cell_errors


def _run_conjugate_gradients(
    block: np.ndarray,
    weights: np.ndarray,
    vectors: list[np.ndarray],
    core: np.ndarray,
    *,
    max_steps: int,
    tolerance: float = 0,
) -> np.ndarray:
    """Update `core` in place for one column block, and return each cell's squared error.

    Iteration stops early when a step reduces the error by less than the fraction `tolerance`.
    """

    def sum_float64(values: np.ndarray) -> float:
        return float(values.sum(dtype=np.float64))

    residual = block - expand_core(core, vectors)
    direction: np.ndarray = np.zeros((), block.dtype)
    slope = np.inf
    for _ in range(max_steps):
        gradient = project_tensor(weights[..., None] * residual, vectors)
        previous_slope = slope
        slope = sum_float64(_compute_squared_norms(gradient))
        if slope < 1e-250 or 1e24 * slope < previous_slope < np.inf:
            break
        direction = gradient + slope / previous_slope * direction
        change = expand_core(direction, vectors)
        step_size = slope / (sum_float64(weights * _compute_squared_norms(change)) or np.inf)
        core += step_size * direction
        change *= step_size
        residual -= change
        if tolerance and step_size * slope < tolerance * sum_float64(
            weights * _compute_squared_norms(residual)
        ):
            break
    return _compute_squared_norms(residual)


def _compute_squared_norms(tensor: np.ndarray) -> np.ndarray:
    squared_norms: np.ndarray = np.einsum("...d,...d->...", tensor, tensor)
    return squared_norms


def _solve_factor_vectors(
    coordinates: np.ndarray, weights: np.ndarray, vectors: list[np.ndarray], core: np.ndarray, factor: int
) -> np.ndarray:
    """Return the least-squares vectors [n_f, r_f] of `factor`, with `core` and the other factors fixed."""
    rows = vectors[factor]
    label_count, rank = rows.shape
    label_weights = unfold_tensor(weights, factor)
    cell_grams = np.zeros((label_weights.shape[1], rank, rank))
    right_sides = np.zeros((label_count, rank))
    for columns in iterate_column_blocks(coordinates):
        design = unfold_tensor(expand_core(core[..., columns], vectors, skip=factor), factor)
        cell_designs = design.reshape(rank, len(cell_grams), -1).swapaxes(0, 1)
        cell_grams += cell_designs @ cell_designs.swapaxes(1, 2)
        right_sides += unfold_tensor(weights[..., None] * coordinates[..., columns], factor) @ design.T
    normal_matrices = np.tensordot(label_weights, cell_grams, axes=1)
    # Slight damping keeps an undetermined component at its current value.
    damping = 1e-14 * np.trace(normal_matrices, axis1=1, axis2=2)[:, None] + 1e-250
    normal_matrices[:, range(rank), range(rank)] += damping
    return np.linalg.solve(normal_matrices, (right_sides + damping * rows)[..., None])[..., 0]
