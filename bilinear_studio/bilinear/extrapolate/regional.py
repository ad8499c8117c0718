"""The default extrapolation method: one model for each of many overlapping image regions, blended smoothly.

Each model is equation 21 with both parts learned. The prior is a ridge-regularized combination of the
training rows. A regression predicts its residuals in the missing columns from those in the observed columns,
and is trained on the leave-one-out residuals of the training rows. A table is a single region.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, product

import numpy as np

from bilinear_studio.bilinear.extrapolate.unfolding import UnfoldedGrid
from bilinear_studio.core.linalg import solve_ridge
from bilinear_studio.core.progress import Progress, scale_progress

ROW_PENALTIES = (0.001, 0.01, 0.1, 0.5, 2, 8)
COLUMN_PENALTIES = (0.003, 0.03, 0.3, 3)
MAX_REGION_INTERVALS = 10
MIN_REGION_STRIDE = 8
MAX_REGION_FITS = 200
VALIDATION_REGION_COUNT = 12
IMAGE_SAMPLE_COUNT = 200
TABLE_SAMPLE_COUNT = 4000
MAX_AUGMENTED_COLUMNS = 8
"""With this many observed columns or fewer, the regression also gets neighbour and product features."""
NEIGHBOUR_OFFSETS = np.array(
    [(0, 1), (1, 0), (0, -1), (-1, 0), (2, 2), (2, -2), (-2, 2), (-2, -2), (0, 4), (4, 0), (0, -4), (-4, 0)]
)
OUTLIER_RESIDUAL_RATIO = 1.2
EPSILON = 1e-9

type _Window = tuple[tuple[slice, slice, int], np.ndarray]
"""A region's pixel rows, pixel columns and colour channel, and its blend weights [h, w]."""


@dataclass(frozen=True, eq=False)
class _RowGroup:
    """`rows` [R] that have the same `observed_mask` [C] and use the same `training_rows` [T]."""

    rows: np.ndarray
    training_rows: np.ndarray
    observed_mask: np.ndarray


@dataclass(frozen=True)
class _Penalties:
    """The ridge penalties of the combination of rows, and of the regression between columns."""

    rows: float = 2
    columns: float = 0.03


def predict_by_regions(
    grid: UnfoldedGrid, image_shape: tuple[int, ...] | None, progress: Progress
) -> np.ndarray:
    """Return the N missing cells [N, K] of `grid` in row-major order. `image_shape` is None for a table."""
    values = grid.values
    groups = _group_incomplete_rows(grid)
    predictions: np.ndarray
    if not groups:
        predictions = values[~grid.observed_mask]
    elif image_shape:
        cells = values.reshape(*grid.observed_mask.shape, *image_shape[:2], -1)
        predictions = _blend_regions(grid, groups, cells, is_image=True, progress=progress)
    else:
        # A table's features have different units, so they are standardized.
        observed = values[grid.observed_mask]
        mean = observed.mean(axis=0)
        scale = observed.std(axis=0)
        cells = ((values - mean) / np.where(scale > 0, scale, 1))[:, :, None, :, None]
        predictions = _blend_regions(grid, groups, cells, is_image=False, progress=progress) * scale + mean
    return predictions


def _blend_regions(
    grid: UnfoldedGrid, groups: list[_RowGroup], cells: np.ndarray, *, is_image: bool, progress: Progress
) -> np.ndarray:
    """Return the missing cells [N, K] of `cells` [S, C, H, W, channels], as a blend of each region's."""
    height, width, channel_count = cells.shape[2:]
    # If training rows have missing cells too, a second pass trains on the predictions of the first.
    pass_count = 1 if all(grid.observed_mask[group.training_rows].all() for group in groups) else 2
    fits_per_region = len(groups) * channel_count * pass_count
    interval_count = np.clip(np.sqrt(MAX_REGION_FITS / fits_per_region), 3, MAX_REGION_INTERVALS)
    stride = max(MIN_REGION_STRIDE, max(height, width) / interval_count) if is_image else np.inf
    neighbour_spacing = max(1, round(max(height, width) / 128)) if is_image else 0
    sample_count = IMAGE_SAMPLE_COUNT if is_image else TABLE_SAMPLE_COUNT
    windows: list[_Window] = [
        ((y_slice, x_slice, channel), np.outer(y_weights, x_weights).astype(cells.dtype))
        for (y_slice, y_weights), (x_slice, x_weights), channel in product(
            _create_triangular_windows(height, stride),
            _create_triangular_windows(width, stride),
            range(channel_count),
        )
    ]
    penalties = _select_penalties(grid, cells, windows, scale_progress(progress, 0, 0.15))

    missing_mask = ~grid.observed_mask
    blended = np.zeros((np.count_nonzero(missing_mask), height, width, channel_count), cells.dtype)
    for index, (pixels, weights) in enumerate(windows):
        progress(0.15 + 0.85 * index / len(windows))
        region = _Region(cells[..., *pixels], neighbour_spacing, sample_count)
        for _ in range(pass_count):
            for group, predictions in zip(groups, region.predict(groups, penalties), strict=True):
                region.values[np.ix_(group.rows, ~group.observed_mask)] = predictions
        blended[:, *pixels] += region.values[missing_mask].reshape(-1, *weights.shape) * weights
    return blended.reshape(len(blended), -1)


def _group_incomplete_rows(grid: UnfoldedGrid) -> list[_RowGroup]:
    """Group the incomplete rows by their observed mask, so that each group is fitted once."""
    rows_by_mask: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(~grid.observed_mask.all(axis=1)).tolist():
        rows_by_mask.setdefault(grid.observed_mask[row].tobytes(), []).append(row)
    return [
        _RowGroup(np.array(rows), grid.select_training_rows(rows[0]), grid.observed_mask[rows[0]])
        for rows in rows_by_mask.values()
    ]


def _create_triangular_windows(size: int, stride: float) -> list[tuple[slice, np.ndarray]]:
    """Return each window's support and weights. They are about `stride` apart, and sum to 1 over `size`."""
    if size <= stride:
        return [(slice(None), np.ones(size))]
    centres = np.linspace(0, size - 1, round(size / stride) + 1)
    windows = []
    for centre in centres:
        weights = 1 - abs(np.arange(size) - centre) / centres[1]
        support = np.flatnonzero(weights > 1e-6)
        windows.append((slice(support[0], support[-1] + 1), weights[support]))
    return windows


def _select_penalties(
    grid: UnfoldedGrid, cells: np.ndarray, windows: list[_Window], progress: Progress
) -> _Penalties:
    """Return the penalties with the least error on the validation splits, in a sample of the regions."""
    groups = [
        _RowGroup(np.array([split.validation_row]), split.training_rows, split.observed_mask)
        for split in grid.create_validation_splits()
    ]
    if not groups:
        return _Penalties()
    rng = np.random.default_rng(0)
    regions = []
    for index in np.resize(rng.permutation(len(windows)), VALIDATION_REGION_COUNT):
        block = cells[..., *windows[index][0]]
        y, x = np.divmod(rng.permutation(block[0, 0].size)[:IMAGE_SAMPLE_COUNT], block.shape[3])
        regions.append(_Region(block[:, :, y[None], x[None]], neighbour_spacing=0))

    @cache
    def compute_error(penalties: _Penalties) -> float:
        total = 0.0
        for region, group in zip(regions, cycle(groups)):
            held_out = np.ix_(group.rows, ~group.observed_mask)
            residuals = region.predict([group], penalties)[0] - region.values[held_out]
            total += np.linalg.norm(residuals, axis=2)[grid.observed_mask[held_out]].sum()
        return total

    progress(0)
    best = min((_Penalties(rows=penalty) for penalty in ROW_PENALTIES[::-1]), key=compute_error)
    progress(0.6)
    return min((replace(best, columns=penalty) for penalty in COLUMN_PENALTIES), key=compute_error)


class _Region:
    """The model of a copy of `block` [S, C, H, W], whose missing cells contain initial estimates.

    `neighbour_spacing` is the unit of NEIGHBOUR_OFFSETS in pixels; 0 disables neighbour and product features.
    The model is fitted to `sample_count` pixels.
    """

    def __init__(
        self, block: np.ndarray, neighbour_spacing: int, sample_count: int = IMAGE_SAMPLE_COUNT
    ) -> None:
        height, width = block.shape[2:]
        self.values: np.ndarray = block.copy().reshape(*block.shape[:2], -1)
        y, x = np.divmod(np.arange(height * width), width)
        # The sample is random, but biased towards the centre, where the region's blend weight is highest.
        centrality = np.minimum(y + 1, height - y) * np.minimum(x + 1, width - x) if neighbour_spacing else 1
        sort_keys = np.random.default_rng(0).random(len(y)) / centrality
        self._sampled_pixels = np.sort(np.argsort(sort_keys)[:sample_count])
        neighbour_count = len(NEIGHBOUR_OFFSETS) if neighbour_spacing else 0
        dy, dx = neighbour_spacing * NEIGHBOUR_OFFSETS.T[:, :neighbour_count, None]
        self._neighbour_indices = (y + dy).clip(0, height - 1) * width + (x + dx).clip(0, width - 1)

    def predict(self, groups: list[_RowGroup], penalties: _Penalties) -> list[np.ndarray]:
        """Return each group's missing cells, [R, missing columns, H * W]."""
        sampled = self.values[..., self._sampled_pixels]
        fits = [self._fit_group(group, sampled, penalties) for group in groups]
        priors = np.tensordot(np.concatenate([row_weights for row_weights, _ in fits]), self.values, 1)
        group_ends = np.cumsum([len(group.rows) for group in groups])
        predictions = []
        for group, (_, regressions), prior in zip(
            groups, fits, np.split(priors, group_ends[:-1]), strict=True
        ):
            observed = self.values[np.ix_(group.rows, group.observed_mask)]
            features = self._extract_features(observed, prior[:, group.observed_mask], slice(None))
            predictions.append(
                prior[:, ~group.observed_mask] + regressions @ features[:, : regressions.shape[2]]
            )
        return predictions

    def _fit_group(
        self, group: _RowGroup, sampled: np.ndarray, penalties: _Penalties
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each prior's row weights [R, S], and the regressions [R, missing columns, features]."""
        training_count = len(group.training_rows)
        observed_count = int(group.observed_mask.sum())
        observed = sampled[np.ix_(np.r_[group.training_rows, group.rows], group.observed_mask)]
        combinations, similarities = _fit_row_combinations(observed, training_count, penalties.rows)
        row_weights = np.zeros((len(group.rows), len(sampled)), sampled.dtype)
        row_weights[:, group.training_rows] = combinations[training_count:]

        if training_count == 1:  # No row can be held out, so the correction is the mean observed residual.
            shape = (len(group.rows), len(group.observed_mask) - observed_count, observed_count)
            return row_weights, np.full(shape, 1 / observed_count, sampled.dtype)

        pixels: np.ndarray | slice
        if self._augments_features(observed_count):
            inputs = self.values[np.ix_(group.training_rows, group.observed_mask)]
            pixels = self._sampled_pixels
        else:
            inputs = observed[:training_count]
            pixels = slice(None)
        leave_one_out = combinations[:training_count]
        features = self._extract_features(inputs, np.tensordot(leave_one_out, inputs, 1), pixels)
        targets = sampled[np.ix_(group.training_rows, ~group.observed_mask)]
        targets = _shrink_outliers(
            targets - np.tensordot(leave_one_out, targets, 1), features[:, :observed_count]
        )
        gram = np.tensordot(similarities, features @ features.mT, 1)
        right_side = np.tensordot(similarities, features @ targets.mT, 1)
        return row_weights, solve_ridge(
            gram, right_side, penalties.columns, epsilon=penalties.columns * EPSILON
        ).mT

    def _augments_features(self, observed_count: int) -> bool:
        return len(self._neighbour_indices) > 0 and observed_count <= MAX_AUGMENTED_COLUMNS

    def _extract_features(
        self, observed: np.ndarray, prior: np.ndarray, pixels: np.ndarray | slice
    ) -> np.ndarray:
        """Return features [N, F, pixels] of `observed` [N, M, H * W]. The first M are the prior's residuals.

        With few columns, one pixel's residuals are insufficient. Neighbouring residuals then model the
        displacement of edges, and products model shadows.
        """
        residuals: np.ndarray = observed - prior
        if not self._augments_features(observed.shape[1]):
            return residuals
        local = residuals[..., pixels]
        differences = (residuals.take(self._neighbour_indices[:, pixels], axis=2) - local[:, :, None]) / 2
        products = _compute_contrast_products(observed[..., pixels]) - _compute_contrast_products(
            prior[..., pixels]
        )
        return np.concatenate([local, differences.reshape(len(local), -1, local.shape[2]), products], axis=1)


def _fit_row_combinations(
    observed: np.ndarray, training_count: int, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Express each row of `observed` [T + R, M, n] as a combination of the first T rows, excluding itself.

    Returns the weights [T + R, T], which sum to 1, and the similarities [R, T] of the last R rows to those.
    """
    centred = observed - observed[:training_count].mean(axis=0)
    # What is common to a row's columns, such as a mole, is down-weighted: the regression transfers it.
    rows = (centred - 0.8 * centred.mean(axis=1, keepdims=True)).reshape(len(observed), -1)
    gram = (rows @ rows[:training_count].T).astype(float)
    scale = np.trace(gram) / training_count + EPSILON
    distances = (rows[training_count:] ** 2).sum(axis=1)[:, None] - 2 * gram[training_count:] + np.diag(gram)
    similarities = 1 / (distances.clip(0) / scale + 0.05)
    kernel = gram / scale + 1e3  # The constant exempts the mean row from the penalty.
    inverse = np.linalg.inv(kernel[:training_count] + penalty * np.eye(training_count))
    leave_one_out = np.eye(training_count) - inverse / np.diag(inverse)[:, None]
    weights = np.r_[leave_one_out, kernel[training_count:] @ inverse]
    weights += (1 - weights.sum(axis=1, keepdims=True)) / training_count
    return weights.astype(observed.dtype), similarities.astype(observed.dtype)


def _compute_contrast_products(observed: np.ndarray) -> np.ndarray:
    """Return pairwise products [N, pairs, n] of the columns' contrasts, scaled to be linear in brightness."""
    brightness = observed.mean(axis=1, keepdims=True)
    contrast = (observed - brightness) / np.sqrt(abs(brightness) / 2 + 2)
    first, second = np.triu_indices(observed.shape[1] - 1)
    products: np.ndarray = contrast[:, first] * contrast[:, second]
    return products


def _shrink_outliers(targets: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Shrink outlying cells of `targets` [T, missing columns, n], such as a blink, towards a linear fit."""
    penalty = 1e-3
    gram = (features @ features.mT).sum(axis=0)
    right_side = (features @ targets.mT).sum(axis=0)
    fitted = solve_ridge(gram, right_side, penalty, epsilon=penalty * EPSILON).T @ features
    residuals = targets - fitted
    squared_norms = np.einsum("thn,thn->th", residuals, residuals) + EPSILON
    scales = np.minimum(1, OUTLIER_RESIDUAL_RATIO**2 * np.median(squared_norms, axis=0) / squared_norms)
    shrunk: np.ndarray = fitted + residuals * scales[..., None]
    return shrunk
