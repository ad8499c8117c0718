"""Fitting symmetric and asymmetric models to a grid (section 3, and equation 24), and rank selection."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import ClassVar

import numpy as np

from bilinear_studio.bilinear.grid import Grid, as_grid
from bilinear_studio.bilinear.model import Model
from bilinear_studio.bilinear.preprocessing import PreprocessedGrid, compute_sum_of_squares, sketch_rows
from bilinear_studio.bilinear.solvers import fit_balanced, fit_basis, fit_weighted
from bilinear_studio.bilinear.tensors import (
    decompose_unfolding,
    expand_core,
    multiply_mode_inplace,
    select_leading_axes,
)
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress

MIN_SINGLE_PRECISION_ERROR = 1e-4
"""Float32 rounding is negligible in an error above this fraction of the grid's sum of squares."""
# The last few per cent of the variance are identifying detail in an image, but noise in a table.
IMAGE_VARIANCE_FRACTION = 0.98
TABLE_VARIANCE_FRACTION = 0.9
MAX_DEFAULT_RANK = 24
MIN_NOISE_TAIL_LENGTH = 4
"""A shorter tail of a spectrum can be flat by chance."""
IMPUTATION_ERROR_RATIO = 2
"""Imputation may be the cause of a spectrum's tail that is below this times the expected imputation error."""
MAX_RANK_TRIALS = 3
RANK_TRIAL_SKETCH_WIDTH = 64


class Fitter:
    """Precomputes the decompositions that are common to all ranks, so that each `fit` is fast.

    Args:
        grid: A `Grid`, or an array [n_1, ..., n_F, K] in which NaN marks a missing cell.
        progress: Called with the fraction done.

    Attributes:
        grid: The input, as a `Grid`.
        spectra: For each factor [n_f], the fraction of variance explained at ranks 1 to n_f.
        sensible_ranks: The default rank of each factor, selected from `spectra`.

    Raises:
        InputError: `grid` is not numeric, has no observed cell, or contains an infinite value.
    """

    _ALLOW_SINGLE_PRECISION: ClassVar[bool] = False

    def __init__(self, grid: Grid | np.ndarray, progress: Progress = ignore_progress) -> None:
        self.grid = as_grid(grid)
        self._preprocessed = preprocessed = PreprocessedGrid(
            self.grid, scale_progress(progress, 0, 0.7), allow_single_precision=self._ALLOW_SINGLE_PRECISION
        )
        counts = preprocessed.counts
        variance = preprocessed.variance / counts.max()
        if variance and not preprocessed.is_balanced:
            variance = compute_sum_of_squares(preprocessed.coordinates, np.ones(counts.shape))
        self._axes: list[np.ndarray] = []
        spectra = []
        progress_bounds = np.linspace(0.7, 1, counts.ndim + 1).tolist()
        for factor, label_count in enumerate(counts.shape):
            energies, axes = decompose_unfolding(
                preprocessed.coordinates,
                factor,
                dtype=preprocessed.compute_dtype,
                progress=scale_progress(progress, progress_bounds[factor], progress_bounds[factor + 1]),
            )
            self._axes.append(axes)
            spectra.append(_compute_spectrum(energies, label_count, variance))
        self._energy = float(energies.sum())
        self.spectra = tuple(spectra)
        is_table = bool(self.grid.layout.features)
        self.sensible_ranks = tuple(_select_default_rank(spectrum, is_table) for spectrum in spectra)
        if variance and not counts.all():
            self.sensible_ranks = self._correct_ranks_for_imputation(variance, is_table)
        progress(1)

    def fit(
        self,
        ranks: Sequence[int] | None = None,
        style: int | None = None,
        progress: Progress = ignore_progress,
    ) -> Model:
        """Fit the least-squares model.

        Args:
            ranks: One rank for each factor. The default is `sensible_ranks`.
            style: The index of the style factor of an asymmetric model. That factor has a basis for each of
                its labels, and its entry in `ranks` is ignored. None fits a symmetric model.
            progress: Called with the fraction done.

        Returns:
            The fitted model.

        Raises:
            InputError: `ranks` has the wrong length, or a rank or `style` is out of range.
        """
        preprocessed = self._preprocessed
        initial_vectors = list(
            map(select_leading_axes, self._axes, self._resolve_ranks(ranks, style), strict=True)
        )
        variance = preprocessed.variance
        svd_fraction = 0.5 if preprocessed.is_balanced else 0.1
        basis_progress = scale_progress(progress, 0.5, 1)
        fitted_vectors, error = fit_balanced(
            preprocessed, initial_vectors, self._energy, scale_progress(progress, 0, svd_fraction)
        )
        if preprocessed.is_balanced:
            error *= preprocessed.counts.max()
            vectors = _normalize_signs(fitted_vectors, initial_vectors, style)
            basis = preprocessed.project_observations(vectors, basis_progress)
        else:
            fitted_vectors, core, error, weights = fit_weighted(
                preprocessed, fitted_vectors, scale_progress(progress, svd_fraction, 0.5)
            )
            vectors = _normalize_signs(fitted_vectors, initial_vectors, style)
            if preprocessed.is_sketched:
                basis, error, variance = fit_basis(preprocessed, vectors, weights, basis_progress)
            else:
                for factor, rows in enumerate(vectors):
                    multiply_mode_inplace(core, factor, rows.T @ fitted_vectors[factor])
                basis = preprocessed.recover_basis(core, basis_progress)
        explained = max(1 - error / variance, 0) if preprocessed.variance else 1
        progress(1)
        return Model(
            layout=self.grid.layout,
            vectors=tuple(vectors),
            basis=basis,
            counts=preprocessed.counts,
            explained=float(explained),
            spectra=self.spectra,
            style=style,
        )

    def _correct_ranks_for_imputation(self, variance: float, is_table: bool) -> tuple[int, ...]:
        """Return `sensible_ranks` without the components that additive imputation introduces.

        The ranks are lowered to the knees of the spectra, or below, if they suffice for a grid whose missing
        cells come from a model with those ranks.
        """
        preprocessed = self._preprocessed
        missing_mask = preprocessed.counts == 0
        knees = list(map(_find_knee, self.spectra, self.sensible_ranks, strict=True))
        unexplained = max(1 - spectrum[rank - 1] for spectrum, rank in zip(self.spectra, knees, strict=True))
        mean_imputation_error = preprocessed.imputation_errors[~missing_mask].mean()
        if unexplained * variance > IMPUTATION_ERROR_RATIO * mean_imputation_error * missing_mask.sum():
            return self.sensible_ranks
        rows = preprocessed.coordinates.reshape(missing_mask.size, -1)
        if rows.shape[1] > RANK_TRIAL_SKETCH_WIDTH:
            rows = sketch_rows(rows, RANK_TRIAL_SKETCH_WIDTH, ignore_progress)
        else:
            rows = rows.astype(float)
        trial_grid = replace(as_grid(rows.reshape(*missing_mask.shape, -1)), counts=preprocessed.counts)
        trial = PreprocessedGrid(trial_grid, ignore_progress, allow_single_precision=False)
        fitter = self
        for _ in range(MAX_RANK_TRIALS):
            initial_vectors = list(map(select_leading_axes, fitter._axes, knees, strict=True))
            vectors, core, _, _ = fit_weighted(trial, initial_vectors, ignore_progress)
            fitter = Fitter(np.where(missing_mask[..., None], expand_core(core, vectors), trial.coordinates))
            ranks = tuple(_select_default_rank(spectrum, is_table) for spectrum in fitter.spectra)
            if np.less_equal(ranks, knees).all():
                return ranks
            previous_knees = knees
            knees = list(map(_find_knee, fitter.spectra, ranks, strict=True))
            if knees == previous_knees:
                break
        return self.sensible_ranks

    def _resolve_ranks(self, requested_ranks: Sequence[int] | None, style: int | None) -> list[int]:
        """Return the validated rank of each factor, with full rank for factor `style`."""
        factors = self.grid.layout.factors
        ranks = list(self.sensible_ranks if requested_ranks is None else requested_ranks)
        if len(ranks) != len(factors):
            names = ", ".join(factor.name for factor in factors)
            raise InputError(
                f"ranks needs one rank for each factor ({names}): expected {len(factors)}, got {len(ranks)}."
            )
        if style is not None:
            if style not in range(len(factors)):
                raise InputError(f"style must be a factor index from 0 to {len(factors) - 1}, got {style}.")
            ranks[style] = len(factors[style].labels)
        for rank, factor in zip(ranks, factors, strict=True):
            if not isinstance(rank, Integral) or not 1 <= int(rank) <= len(factor.labels):
                raise InputError(
                    f"The rank of {factor.name} must be a whole number from 1 to {len(factor.labels)}, "
                    f"the number of its labels, got {rank}."
                )
        return ranks


def fit_symmetric(
    grid: Grid | np.ndarray, ranks: Sequence[int] | None = None, progress: Progress = ignore_progress
) -> Model:
    """Fit a symmetric model by minimizing equation 13.

    Args:
        grid: A `Grid`, or an array [S, C, K] or [n_1, ..., n_F, K] in which NaN marks a missing cell.
        ranks: One rank for each factor. By default they are selected from the spectra.
        progress: Called with the fraction done.

    Returns:
        The fitted model.

    Raises:
        InputError: `grid` has no usable cells, or `ranks` does not match its factors.
    """
    return _fit_single_model(as_grid(grid), ranks, style=None, progress=progress)


def fit_asymmetric(
    grid: Grid | np.ndarray, rank: int | None = None, style: int = 0, progress: Progress = ignore_progress
) -> Model:
    """Fit an asymmetric model by minimizing equation 8.

    Args:
        grid: A `Grid`, or an array [S, C, K] or [n_1, ..., n_F, K] in which NaN marks a missing cell.
        rank: The rank of every factor but `style`. By default each is selected from its spectrum.
        style: The index of the factor that has a basis for each of its labels.
        progress: Called with the fraction done.

    Returns:
        The fitted model.

    Raises:
        InputError: `grid` has no usable cells, or `rank` or `style` is out of range.
    """
    grid = as_grid(grid)
    ranks = None if rank is None else [rank] * grid.counts.ndim
    return _fit_single_model(grid, ranks, style=style, progress=progress)


class _SinglePrecisionFitter(Fitter):
    """A faster `Fitter` that may preprocess in float32, for callers that check each fit's accuracy."""

    _ALLOW_SINGLE_PRECISION = True

    def may_have_rounding_error(self, model: Model) -> bool:
        """Return whether float32 rounding may contribute to the error of `model`, a result of `fit`."""
        preprocessed = self._preprocessed
        error = (1 - model.explained) * preprocessed.variance / preprocessed.counts.max()
        return preprocessed.is_single_precision and not error > MIN_SINGLE_PRECISION_ERROR * self._energy


def _fit_single_model(
    grid: Grid, ranks: Sequence[int] | None, style: int | None, progress: Progress
) -> Model:
    """Fit in float32 where possible, and again in float64 if rounding may contribute to the error."""
    fitter = _SinglePrecisionFitter(grid, scale_progress(progress, 0, 0.3))
    model = fitter.fit(ranks, style, scale_progress(progress, 0.3, 0.7))
    if fitter.may_have_rounding_error(model):
        del fitter, model  # Free their memory before the second fit.
        model = Fitter(grid, scale_progress(progress, 0.7, 0.9)).fit(
            ranks, style, scale_progress(progress, 0.9, 1)
        )
    progress(1)
    return model


def _normalize_signs(
    vectors: list[np.ndarray], initial_vectors: list[np.ndarray], style: int | None
) -> list[np.ndarray]:
    """Return vectors that span the same spaces, with deterministic signs and the identity for `style`.

    Each component takes the sign of its initial axis, which is independent of the rank, so that no slider
    reverses after a refit. That axis is oriented so that its largest entry (the first, in a tie) is positive.
    """
    normalized = []
    for factor, (rows, axes) in enumerate(zip(vectors, initial_vectors, strict=True)):
        peak_indices = np.argmax(np.abs(axes) >= 0.999 * np.abs(axes).max(axis=0), axis=0)
        alignment = (rows * axes).sum(axis=0) * axes[peak_indices, range(len(peak_indices))]
        normalized.append(np.eye(len(rows)) if factor == style else np.where(alignment < 0, -rows, rows))
    return normalized


def _compute_spectrum(energies: np.ndarray, label_count: int, variance: float) -> np.ndarray:
    """Return the fraction of `variance` that squared singular values explain at ranks 1 to `label_count`."""
    residuals = np.zeros(label_count)
    residuals[: len(energies) - 1] = energies[:0:-1].cumsum()[::-1]
    return (1 - residuals / variance).clip(0) if variance else np.ones(label_count)


def _select_default_rank(spectrum: np.ndarray, is_table: bool) -> int:
    """Return the lowest rank that explains nearly all the variance that the first component leaves.

    The threshold is relative to each factor's own variance, which preserves a weak factor such as identity
    beside lighting. The rank is lower if the spectrum has a knee that is followed by a flat noise tail.
    """
    fraction = TABLE_VARIANCE_FRACTION if is_table else IMAGE_VARIANCE_FRACTION
    threshold = spectrum[0] + fraction * (1 - spectrum[0]) - 1e-4
    threshold_rank = min(int(np.argmax(spectrum >= threshold)) + 1, MAX_DEFAULT_RANK)
    gains = np.diff(spectrum, prepend=0)
    rank_limit = min(len(spectrum) // 2 + 1, len(spectrum) - MIN_NOISE_TAIL_LENGTH + 1, threshold_rank)
    for rank in range(2, rank_limit):
        is_knee = gains[rank - 1] > 3 * gains[rank]
        if is_knee and gains[rank] < 2 * _compute_median(gains[rank:]) < 4 * gains[-1]:
            return rank
    return threshold_rank


def _find_knee(spectrum: np.ndarray, max_rank: int) -> int:
    """Return the rank from 2 to `max_rank` after which the gain in explained variance falls most steeply."""
    gains = np.diff(spectrum[: max_rank + 1]) + 1e-12
    return int(np.argmax(gains[:-1] / gains[1:])) + 2 if len(gains) > 1 else max_rank


def _compute_median(values: np.ndarray) -> float:
    """Return the median without `np.median`, whose import of `numpy.ma` would slow the window's launch."""
    return float(np.sort(values)[[len(values) // 2, (len(values) - 1) // 2]].mean())
