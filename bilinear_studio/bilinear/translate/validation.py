"""Selection of the default method's settings, by translating cells with their row and column held out."""

from collections.abc import Iterator

import numpy as np

from bilinear_studio.bilinear.grid import CellIndex
from bilinear_studio.bilinear.translate.detail import DEFAULT_TERM_COEFFICIENTS, iterate_detail_terms
from bilinear_studio.bilinear.translate.weights import (
    MirrorAugmentation,
    contract_factor,
    estimate_map_weights,
)
from bilinear_studio.core.progress import Progress, scale_progress

MAX_VALIDATION_CELLS = 24
TARGETS_PER_CELL = 5
"""The number of images of its row, and of its column, on which each validation cell is scored."""
VALIDATION_ELEMENT_BUDGET = 10**8
"""Large grids get fewer validation cells, so that about this many elements are read in total."""
# A coefficient is regularized towards its default in proportion to its term's energy, and, so that weak
# terms are regularized too, to the energy of the model's term.
TERM_RIDGE = 0.01
MODEL_TERM_RIDGE = 0.003


def select_settings(
    downscaled: np.ndarray,
    coarse: np.ndarray,
    observed_mask: np.ndarray,
    *,
    record: np.ndarray | None,
    progress: Progress,
) -> tuple[int | None, np.ndarray, np.ndarray]:
    """Return the factor to mirror, the term coefficients [2, terms], and a record of both.

    `downscaled` and `coarse` are the cells [S, C, channels, h, w] at two resolutions. A record is the grid's
    fingerprint, the factor (-1 for None) and the coefficients. A `record` of the same grid skips the search.
    """
    probe = np.random.default_rng(0).random(coarse.size)
    fingerprint = [
        *observed_mask.shape,
        observed_mask.sum(),
        probe @ coarse.ravel(),
        probe @ np.square(coarse.ravel()),
    ]
    header_length = len(fingerprint)
    if (
        record is None
        or record.shape != (header_length + 1 + 2 * len(DEFAULT_TERM_COEFFICIENTS),)
        or not np.isfinite(record).all()
        or not np.allclose(record[:header_length], fingerprint, rtol=1e-6)
    ):
        cells = _select_validation_cells(observed_mask, downscaled.size)
        factor = _select_mirrored_factor(coarse, cells, scale_progress(progress, 0, 0.3))
        coefficients = _fit_term_coefficients(
            downscaled, coarse, factor, cells, scale_progress(progress, 0.3, 1)
        )
        record = np.concatenate([fingerprint, [-1 if factor is None else factor], *coefficients])
    mirrored_factor = int(record[header_length]) if record[header_length] in (0, 1) else None
    return mirrored_factor, record[header_length + 1 :].reshape(2, -1), record


def _select_validation_cells(observed_mask: np.ndarray, element_count: int) -> list[CellIndex]:
    """Return observed cells that cover the rows and columns evenly. `element_count` is the grid's size."""
    candidates = np.random.default_rng(0).permutation(np.argwhere(observed_mask))
    affordable_count = max(VALIDATION_ELEMENT_BUDGET // element_count, MAX_VALIDATION_CELLS // 3)
    overlap_counts = np.zeros(len(candidates))
    cells = []
    for _ in range(min(len(candidates), MAX_VALIDATION_CELLS, affordable_count)):
        index = overlap_counts.argmin()
        cells.append(tuple(candidates[index].tolist()))
        overlap_counts += (candidates == candidates[index]).sum(axis=1)
        overlap_counts[index] = np.inf
    return cells


def _select_mirrored_factor(
    coarse: np.ndarray, validation_cells: list[CellIndex], progress: Progress
) -> int | None:
    """Return the factor whose mirror augmentation gives the least error on `coarse` [S, C, ...], or None."""
    errors: dict[int | None, float] = {None: 0, 0: 0, 1: 0}
    for index, cell in enumerate(validation_cells):
        progress(index / len(validation_cells))
        training = _remove_row_and_column(coarse, cell)
        for mirrored_factor in errors:
            augmented = MirrorAugmentation.fit(training, mirrored_factor).augment_cells(training)
            weights = estimate_map_weights(augmented, coarse[cell])
            for factor, targets in enumerate(_iterate_row_and_column(coarse, cell)):
                predictions = contract_factor(augmented, weights, factor)[: len(targets)]
                errors[mirrored_factor] += np.square(predictions - targets).mean()
    return min(errors, key=errors.__getitem__)


def _fit_term_coefficients(
    downscaled: np.ndarray,
    coarse: np.ndarray,
    mirrored_factor: int | None,
    validation_cells: list[CellIndex],
    progress: Progress,
) -> list[np.ndarray]:
    """Return the least-squares coefficients of the detail terms, for the new row and for the new column."""
    term_count = len(DEFAULT_TERM_COEFFICIENTS)
    products = np.zeros((2, term_count + 1, term_count + 1))
    rng = np.random.default_rng(0)
    for index, cell in enumerate(validation_cells):
        progress(index / len(validation_cells))
        coarse_training = _remove_row_and_column(coarse, cell)
        augmentation = MirrorAugmentation.fit(coarse_training, mirrored_factor)
        weights = estimate_map_weights(augmentation.augment_cells(coarse_training), coarse[cell])
        training = _remove_row_and_column(downscaled, cell)
        for factor, targets in enumerate(_iterate_row_and_column(downscaled, cell)):
            target_indices = rng.permutation(len(targets))[:TARGETS_PER_CELL]
            source_weights = weights[1 - factor]
            target_weights = np.eye(len(source_weights), dtype=np.float32)[target_indices]
            rows = augmentation.combine_cells(
                training, 1 - factor, np.vstack([source_weights, target_weights])
            )
            mean, *terms = iterate_detail_terms(rows[1:], rows[0], weights[factor], downscaled[cell])
            design = np.reshape([*terms, targets[target_indices] - mean], (term_count + 1, -1))
            products[factor] += design @ design.T
    return [_solve_coefficients(sums[:-1, :-1], sums[:-1, -1]) for sums in products]


def _solve_coefficients(gram: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    penalties = TERM_RIDGE * gram.diagonal() + MODEL_TERM_RIDGE * gram[0, 0] + 1e-3
    return np.linalg.solve(gram + np.diag(penalties), right_side + penalties * DEFAULT_TERM_COEFFICIENTS)


def _remove_row_and_column(cells: np.ndarray, cell: CellIndex) -> np.ndarray:
    return cells[np.ix_(*(np.arange(cells.shape[factor]) != cell[factor] for factor in (0, 1)))]


def _iterate_row_and_column(cells: np.ndarray, cell: CellIndex) -> Iterator[np.ndarray]:
    """Yield the other cells of the row of `cell`, then those of its column."""
    yield np.delete(cells[cell[0]], cell[1], axis=0)
    yield np.delete(cells[:, cell[1]], cell[0], axis=0)
