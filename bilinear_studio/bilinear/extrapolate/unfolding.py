"""A grid unfolded along the factor that concentrates its missing cells in the fewest rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bilinear_studio.bilinear.grid import CellIndex, Grid
from bilinear_studio.bilinear.preprocessing import fit_additive_model
from bilinear_studio.bilinear.tensors import unfold_tensor
from bilinear_studio.core.errors import InputError

MAX_VALIDATION_SPLITS = 12
MAX_TRAINING_ROWS = 150
MIN_RELATIVE_COVERAGE = 0.7
"""A training row has at least this fraction of the observed cells of the most complete row."""
PARTIAL_CELL_MESSAGE = "A cell has missing or infinite values. A missing cell must be NaN throughout."


class ValidationSplit(NamedTuple):
    """A well-observed row that is held out of `training_rows` [T], with an incomplete row's mask [C]."""

    training_rows: np.ndarray
    validation_row: int
    observed_mask: np.ndarray


@dataclass(frozen=True, eq=False)
class UnfoldedGrid:
    """A grid with factor `axis` as its S rows, and all combinations of the other factors as its C columns.

    Attributes:
        axis: The index of the row factor.
        grid_shape: The label count of each factor of the original grid.
        values: Cells [S, C, K], with an additive estimate in each missing cell.
        observed_mask: [S, C].
    """

    axis: int
    grid_shape: tuple[int, ...]
    values: np.ndarray
    observed_mask: np.ndarray

    def locate_cell(self, cell: CellIndex) -> tuple[int, int]:
        """Return the row and column of a cell of the original grid."""
        factors = [factor for factor in range(len(cell)) if factor != self.axis]
        column = np.ravel_multi_index(
            [cell[factor] for factor in factors], [self.grid_shape[factor] for factor in factors]
        )
        return cell[self.axis], int(column)

    def select_training_rows(self, row: int) -> np.ndarray:
        """Return the most complete rows other than `row`, plus rows that observe the columns those lack."""
        candidates = np.delete(np.arange(len(self.observed_mask)), row)
        masks = self.observed_mask[candidates]
        observed_counts = masks.sum(axis=1)
        is_selected = observed_counts >= MIN_RELATIVE_COVERAGE * observed_counts.max()
        is_selected[np.argsort(-observed_counts, kind="stable")[MAX_TRAINING_ROWS:]] = False
        is_uncovered = ~masks[is_selected].any(axis=0)
        is_selected[np.flatnonzero(masks[:, is_uncovered].any(axis=1))[:MAX_TRAINING_ROWS]] = True
        training_rows: np.ndarray = candidates[is_selected]
        return training_rows

    def create_validation_splits(self) -> list[ValidationSplit]:
        """Return splits that reproduce the missing-cell patterns of the incomplete rows, in rotation."""
        incomplete_rows = np.flatnonzero(~self.observed_mask.all(axis=1))
        split_count = MAX_VALIDATION_SPLITS if len(incomplete_rows) else 0
        splits = []
        for index, row in enumerate(np.resize(incomplete_rows, split_count).tolist()):
            training_rows = self.select_training_rows(row)
            observed_counts = self.observed_mask[training_rows].sum(axis=1)
            candidates = training_rows[observed_counts >= np.median(observed_counts)]
            validation_row = int(candidates[index * len(candidates) // MAX_VALIDATION_SPLITS])
            if len(training_rows) > 1:
                remaining_rows = training_rows[training_rows != validation_row]
                splits.append(ValidationSplit(remaining_rows, validation_row, self.observed_mask[row]))
        return splits


def compute_observed_mask(grid: Grid) -> np.ndarray:
    """Return a mask [n_1, ..., n_F] that is false for the missing cells of `grid`."""
    observed_mask: np.ndarray = (grid.counts > 0) & ~np.isnan(grid.values[..., 0])
    if not np.isnan(grid.values[(grid.counts > 0) & ~observed_mask]).all():
        raise InputError(PARTIAL_CELL_MESSAGE)
    return observed_mask


def unfold_grid(grid: Grid, observed_mask: np.ndarray) -> UnfoldedGrid:
    """Unfold along the factor with the highest fraction of complete labels, using only the observed cells."""
    factors = grid.layout.factors
    if len(factors) < 2 or min(observed_mask.shape[:2]) < 2:
        raise InputError(
            f"Extrapolation needs at least two rows and two columns, got shape {observed_mask.shape}."
        )
    masks = [unfold_tensor(observed_mask, axis) for axis in range(observed_mask.ndim)]
    for factor, mask in zip(factors, masks, strict=True):
        if not mask.any(axis=1).all():
            label = factor.labels[mask.any(axis=1).argmin()]
            raise InputError(f"The {factor.name} “{label}” has no cells. Each label needs at least one.")
    usable_axes = [axis for axis, mask in enumerate(masks) if mask.any(axis=0).all()]
    if not usable_axes:
        raise InputError(
            "Too many cells are missing: for each factor, some combination of the others is never observed. "
            "Use two factors."
        )
    axis = max(usable_axes, key=lambda axis: (masks[axis].all(axis=1).mean(), len(masks[axis])))
    dtype = np.float32 if grid.layout.picture_shape else np.result_type(grid.values, np.float32)
    values = np.array(np.moveaxis(grid.values, axis, 0), dtype, order="C").reshape(*masks[axis].shape, -1)
    _impute_rows(values, masks[axis])
    return UnfoldedGrid(axis, observed_mask.shape, values, masks[axis])


def _impute_rows(values: np.ndarray, observed_mask: np.ndarray) -> None:
    """Set each missing cell of `values` [S, C, K] to its column mean plus its row's mean residual."""
    values[~observed_mask] = 0
    if not np.isfinite(values.sum(axis=0)).all():
        raise InputError(PARTIAL_CELL_MESSAGE)
    mean, (row_effects, column_effects) = fit_additive_model(values, observed_mask, update_order=(1, 0))
    for row in np.flatnonzero(~observed_mask.all(axis=1)):
        is_missing = ~observed_mask[row]
        values[row, is_missing] = mean + row_effects[row] + column_effects[is_missing]
