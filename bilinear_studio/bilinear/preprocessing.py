"""Preprocessing of a grid for fitting: imputation of missing cells, and dimension reduction."""

from collections.abc import Iterator, Sequence

import numpy as np

from bilinear_studio.bilinear.grid import Grid
from bilinear_studio.bilinear.tensors import iterate_column_blocks, project_tensor
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress

MIN_REDUCTION_RATIO = 4
"""Exact reduction is used when the observation length exceeds the cell count times this."""
MAX_REDUCED_CELLS = 1024
"""The time and memory of exact reduction are quadratic in the cell count."""
MAX_DOUBLE_PRECISION_MULTIPLICATIONS = 10**9
MIN_SINGLE_PRECISION_CELLS = 200
MIN_SINGLE_PRECISION_ELEMENTS = 2**20
MIN_SKETCHED_ELEMENTS = 2**22
MIN_SKETCH_WIDTH = 512
SKETCH_ELEMENTS_PER_LABEL = 4096
BACKFITTING_SWEEP_COUNT = 3


class PreprocessedGrid:
    """A grid with its missing cells imputed and its observations reduced in dimension.

    The squared error depends only on the inner products between cells, so N observations of any length can
    be replaced by N coordinates each. Reducing many cells costs more than it saves in a single fit, so with
    `allow_single_precision` a large balanced grid keeps its length and is converted to float32 instead.

    Attributes:
        counts: Observation counts [n_1, ..., n_F]; 0 for every cell that contains a NaN.
        coordinates: Reduced cells [n_1, ..., n_F, D], with the additive estimate in each missing cell.
        variance: Their sum of squares about the mean, weighted by `counts`; 0 if it is only rounding error.
        imputation_errors: The squared error [n_1, ..., n_F] of the additive estimate of each observed cell.
        observation_length: K.
        basis_dtype: The dtype of the fitted basis.
        compute_dtype: The dtype of products of `coordinates`.
        is_balanced: Whether all counts are equal.
        is_single_precision: Whether the grid was converted to float32 instead of being reduced.
        is_sketched: Whether `coordinates` preserve inner products only approximately, as they do for an
            unbalanced grid with too many cells to reduce exactly. The sketch determines the vectors, and
            the basis is then fitted to `iterate_imputed_blocks`.
    """

    def __init__(self, grid: Grid, progress: Progress, *, allow_single_precision: bool) -> None:
        self._values = values = np.ascontiguousarray(grid.values)
        self._rows = rows = values.reshape(-1, values.shape[-1])
        self.basis_dtype = np.result_type(values.dtype, np.float32)
        self.observation_length = length = rows.shape[1]
        self.counts, max_squared_norm = _validate_cells(rows, grid.counts, scale_progress(progress, 0, 0.15))
        self._observed_indices = np.flatnonzero(self.counts)
        observed_count = len(self._observed_indices)
        self.is_balanced = bool(self.counts.min() == self.counts.max())

        fits_float32 = 1e-20 < max_squared_norm < 1e30
        is_large = observed_count > MIN_SINGLE_PRECISION_CELLS and values.size > MIN_SINGLE_PRECISION_ELEMENTS
        self.is_single_precision = allow_single_precision and is_large and self.is_balanced and fits_float32
        self.compute_dtype: type[np.floating] = np.float32 if self.is_single_precision else np.float64
        can_reduce = fits_float32 and not self.is_single_precision
        has_few_cells = observed_count <= MAX_REDUCED_CELLS
        self._is_reduced = can_reduce and has_few_cells and length > MIN_REDUCTION_RATIO * observed_count
        width = max(MIN_SKETCH_WIDTH, SKETCH_ELEMENTS_PER_LABEL * max(self.counts.shape) // observed_count)
        benefits_from_sketch = values.size > MIN_SKETCHED_ELEMENTS and length >= 2 * width
        self.is_sketched = can_reduce and not has_few_cells and not self.is_balanced and benefits_from_sketch

        reduction_progress = scale_progress(progress, 0.15, 0.9)
        self.coordinates: np.ndarray
        if self._is_reduced:
            self.coordinates = np.zeros((*self.counts.shape, observed_count))
            self.coordinates[self.counts > 0] = _reduce_rows(rows, self._observed_indices, reduction_progress)
        elif self.is_sketched:
            self.coordinates = sketch_rows(rows, width, reduction_progress).reshape(*self.counts.shape, width)
        elif self.is_single_precision:
            self.basis_dtype = np.dtype(np.float32)
            self.coordinates = self._values = values.astype(np.float32, copy=False)
        else:
            self.coordinates = values.astype(self.basis_dtype, copy=not self.counts.all())

        variance = compute_sum_of_squares(self.coordinates, self.counts, scale_progress(progress, 0.9, 0.95))
        self.variance = variance if variance > 1e-22 * max_squared_norm * self.counts.sum() else 0.0
        self.imputation_errors = np.zeros(self.counts.shape)
        if not self.counts.all():
            for columns in iterate_column_blocks(
                self.coordinates, progress=scale_progress(progress, 0.95, 1)
            ):
                block = self.coordinates[..., columns]
                residuals = _impute_missing_cells(block, self.counts > 0) - block
                self.imputation_errors += np.vecdot(residuals, residuals)

    def iterate_imputed_blocks(self, progress: Progress) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield column slices, each with a copy of those unreduced columns with missing cells imputed."""
        for columns in iterate_column_blocks(self._values, min_width=64, progress=progress):
            block = self._values[..., columns].astype(self.basis_dtype)
            if not self.counts.all():
                _impute_missing_cells(block, self.counts > 0)
            yield columns, block

    def project_observations(self, vectors: list[np.ndarray], progress: Progress) -> np.ndarray:
        """Return the least-squares basis [r_1, ..., r_F, K] of a balanced grid for orthonormal `vectors`."""
        vectors = [rows.astype(self.basis_dtype) for rows in vectors]
        basis = np.empty((*(rows.shape[1] for rows in vectors), self.observation_length), self.basis_dtype)
        for columns in iterate_column_blocks(self._values, progress=progress):
            block = self._values[..., columns].astype(self.basis_dtype, copy=False)
            basis[..., columns] = project_tensor(block, vectors)
        return basis

    def recover_basis(self, core: np.ndarray, progress: Progress) -> np.ndarray:
        """Return the basis [r_1, ..., r_F, K] whose exact coordinates are `core` [r_1, ..., r_F, D]."""
        if not self._is_reduced:
            return core.astype(self.basis_dtype, copy=False)
        observed = self.coordinates[self.counts > 0]
        weights = np.linalg.solve(observed.T, core.reshape(-1, len(observed)).T).T.astype(self.basis_dtype)
        basis = np.empty((len(weights), self.observation_length), self.basis_dtype)
        for columns in iterate_column_blocks(self._rows, min_width=512, progress=progress):
            np.matmul(weights, self._rows[self._observed_indices, columns], out=basis[:, columns])
        return basis.reshape(*core.shape[:-1], -1)


def compute_sum_of_squares(
    coordinates: np.ndarray, weights: np.ndarray, progress: Progress = ignore_progress
) -> float:
    """Return the weighted sum of squares about the weighted mean cell. Cells of weight 0 may contain NaN."""
    rows = coordinates.reshape(weights.size, -1)
    row_indices = slice(None) if weights.all() else np.flatnonzero(weights)
    weights = weights.ravel()[row_indices].astype(rows.dtype)
    total = 0.0
    for columns in iterate_column_blocks(coordinates, progress=progress):
        block = rows[row_indices, columns]
        block = block - block[0]  # Avoids cancellation when the offset is much larger than the variation.
        mean_term = np.square(weights @ block / weights.sum() ** 0.5).sum()
        total += float(weights @ np.vecdot(block, block) - mean_term)
    return total


def fit_additive_model(
    values: np.ndarray, observed_mask: np.ndarray, update_order: Sequence[int]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the mean [K] and each factor's label effects [n_f, K], fitted to the observed cells.

    `values` [n_1, ..., n_F, K] must be 0 where `observed_mask` is false. Backfitting updates the factors
    in `update_order`, and needs only each label's sum and the number of cells that two labels have in common.
    """
    factors = range(observed_mask.ndim)

    def compute_marginal(cells: np.ndarray, *kept_axes: int) -> np.ndarray:
        marginal: np.ndarray = cells.sum(tuple(axis for axis in factors if axis not in kept_axes), np.float64)
        return marginal

    def count_label_pairs(factor: int, other: int) -> np.ndarray:
        counts = compute_marginal(observed_mask, factor, other)
        return counts if factor < other else counts.T

    label_sums = [compute_marginal(values, factor) for factor in factors]
    mean = label_sums[0].sum(axis=0) / observed_mask.sum()
    effects = [np.zeros_like(sums) for sums in label_sums]
    for factor in update_order:
        counts = compute_marginal(observed_mask, factor)[:, None]
        other_sums = sum(
            count_label_pairs(factor, other) @ effects[other] for other in factors if other != factor
        )
        effects[factor] = (label_sums[factor] - counts * mean - other_sums) / counts.clip(1)
    return mean, effects


def sketch_rows(rows: np.ndarray, width: int, progress: Progress) -> np.ndarray:
    """Return a random-sign sketch [N, width] of `rows` [N, K], which preserves expected inner products."""
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), size=(rows.shape[1],))
    sketch = np.zeros((len(rows), width))
    with np.errstate(invalid="ignore"):
        for start in range(0, len(signs), width):
            progress(start / len(signs))
            block = rows[:, start : start + width] * signs[start : start + width]
            sketch[:, : block.shape[1]] += block
    return sketch


def _impute_missing_cells(block: np.ndarray, observed_mask: np.ndarray) -> np.ndarray:
    """Overwrite the missing cells of `block` with the additive estimate, and return it for every cell."""
    block[~observed_mask] = 0
    update_order = list(range(observed_mask.ndim)) * BACKFITTING_SWEEP_COUNT
    mean, effects = fit_additive_model(block, observed_mask, update_order)
    estimates = mean.astype(block.dtype)
    for label_effects in effects:
        estimates = estimates[..., None, :] + label_effects.astype(block.dtype)
    block[~observed_mask] = estimates[~observed_mask]
    return estimates


def _reduce_rows(rows: np.ndarray, row_indices: np.ndarray, progress: Progress) -> np.ndarray:
    """Return coordinates [N, N] with the same inner products as `rows[row_indices]` [N, K].

    Large products use float32, which halves their time. That is accurate enough because the first row is
    subtracted from the others beforehand, so that a common offset causes no cancellation.
    """
    row_count = len(row_indices)
    gram = np.zeros((row_count, row_count))
    selection = slice(None) if row_count == len(rows) else row_indices
    dtype = np.float32 if gram.size * rows.shape[1] > MAX_DOUBLE_PRECISION_MULTIPLICATIONS else np.float64
    subtraction_dtype = np.result_type(rows.dtype, dtype)
    for columns in iterate_column_blocks(rows, min_width=min(2 * row_count, 1024), progress=progress):
        source = rows[selection, columns]
        block = np.empty(source.shape, dtype)
        np.subtract(source, source[0], out=block, dtype=subtraction_dtype)
        block[0] = source[0]
        gram += block @ block.T
    coordinates = _compute_jittered_cholesky(gram, jitter=float(np.finfo(dtype).eps))
    coordinates[1:] += coordinates[0]
    return coordinates


def _compute_jittered_cholesky(gram: np.ndarray, jitter: float) -> np.ndarray:
    """Return an invertible Cholesky factor, increasing the relative `jitter` until it exceeds rounding."""
    diagonal = gram.diagonal().copy()
    scale = diagonal + diagonal[1:].sum() / len(gram) + 1e-24 * diagonal.max() + 1e-100
    while True:
        np.fill_diagonal(gram, diagonal + jitter * scale)
        try:
            return np.linalg.cholesky(gram)
        except np.linalg.LinAlgError:
            jitter *= 5


def _validate_cells(rows: np.ndarray, counts: np.ndarray, progress: Progress) -> tuple[np.ndarray, float]:
    """Return `counts` with 0 for each cell that contains a NaN, and the maximum squared norm of the rest."""
    squared_norms = np.zeros(len(rows))
    dtype = np.result_type(rows.dtype, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        for columns in iterate_column_blocks(rows, min_width=2048, progress=progress):
            block = rows[:, columns].astype(dtype, copy=False)
            squared_norms += np.vecdot(block, block)
    counts = np.where(np.isnan(squared_norms).reshape(counts.shape), 0, counts)
    if not counts.any():
        raise InputError(
            f"The grid has nothing to fit: all {counts.size:,} cells are empty or have a missing value."
        )
    max_squared_norm = squared_norms[counts.ravel() > 0].max()
    if np.isinf(max_squared_norm):
        cell = tuple(np.argwhere(np.isinf(squared_norms).reshape(counts.shape) & (counts > 0))[0].tolist())
        raise InputError(f"Cell {cell} of the grid has a value that is infinite, or too large to square.")
    return counts, float(max_squared_norm)
