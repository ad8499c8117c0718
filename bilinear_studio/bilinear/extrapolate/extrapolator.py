"""The entry points of extrapolation, the registry of its methods, and their errors on held-out cells."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bilinear_studio.bilinear.extrapolate.paper import AdaptedStyle, adapt_style, select_rank_and_weight
from bilinear_studio.bilinear.extrapolate.regional import predict_by_regions
from bilinear_studio.bilinear.extrapolate.unfolding import compute_observed_mask, unfold_grid
from bilinear_studio.bilinear.grid import CellIndex, Grid, Layout, as_grid
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.methods import Method, MethodRegistry
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress

MAX_VALIDATION_FEATURES = 1500
STYLE_CACHE_SIZE = 4


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """The N predicted cells of a grid.

    Attributes:
        layout: The layout of the grid.
        cells: The index of each cell, in the grid's row-major order.
        values: The predictions [N, K], in the grid's units.
        errors: The root-mean-square error [N] of each hidden cell; NaN where the true value is unknown.
    """

    layout: Layout
    cells: tuple[CellIndex, ...]
    values: np.ndarray
    errors: np.ndarray

    @property
    def error(self) -> float | None:
        """The mean of the hidden cells' errors, or None if no cell was hidden."""
        return None if np.isnan(self.errors).all() else float(np.nanmean(self.errors))


class Extrapolator:
    """Predicts the missing cells of one grid by any method. Fits are computed on first use, and cached.

    Args:
        data: A `Grid`, or an array [n_1, ..., n_F, K] in which a missing cell is NaN throughout.
        hidden: The indices of observed cells to hold out. No fit reads them, so they measure the error.

    Attributes:
        grid: The input, as a `Grid`.
        holes: The indices of the missing and hidden cells, in row-major order.

    Raises:
        InputError: A hidden index is outside the grid, a cell is partly missing, or too few cells remain.
    """

    def __init__(self, data: Grid | np.ndarray, hidden: Iterable[CellIndex] = ()) -> None:
        self.grid = as_grid(data)
        self._has_truth = compute_observed_mask(self.grid)
        observed_mask = self._has_truth.copy()
        shape = observed_mask.shape
        for cell in hidden:
            if len(cell) != len(shape) or not all(
                0 <= index < size for index, size in zip(cell, shape, strict=True)
            ):
                raise InputError(
                    f"hidden contains {tuple(cell)}, but a grid of shape {shape} has no cell there."
                )
            observed_mask[tuple(cell)] = False
        self.holes: tuple[CellIndex, ...] = tuple(map(tuple, np.argwhere(~observed_mask).tolist()))
        self._unfolded = unfold_grid(self.grid, observed_mask)
        self._style_cache: dict[int, AdaptedStyle] = {}
        self._regional_predictions: np.ndarray | None = None

    @property
    def axis(self) -> int:
        """The index of the factor that is the paper's style: the one whose labels are most often complete."""
        return self._unfolded.axis

    @property
    def rank(self) -> int:
        """The paper's J, selected by cross-validation."""
        return self._rank_and_weight[0]

    @property
    def weight(self) -> float:
        """The λ of equation 21, selected by cross-validation from 10⁻⁴ to 10²."""
        return self._rank_and_weight[1]

    def prepare(self, cell: CellIndex, progress: Progress = ignore_progress) -> None:
        """Run all fits for one cell, after which its `predict` takes milliseconds for any method and weight.

        Args:
            cell: One of `holes`.
            progress: Called with the fraction done.
        """
        self._get_regional_predictions(scale_progress(progress, 0, 0.8))
        self._get_adapted_style(self._unfolded.locate_cell(cell)[0])
        progress(1)

    def predict(self, cell: CellIndex, method: str = "default", weight: float | None = None) -> np.ndarray:
        """Predict one cell.

        Args:
            cell: One of `holes`.
            method: "default", "asymmetric" (equation 20), "combination" (the prior) or "paper" (equation 21).
            weight: λ of the method "paper". None uses the cross-validated value.

        Returns:
            The observation [K]. Images are clipped to grey levels 0 to 255.

        Raises:
            InputError: `cell` is not in `holes`, `method` is unknown, or `weight` is negative or not finite.
        """
        predictor = EXTRAPOLATION_METHODS.get_method(method).implementation
        _validate_weight(weight)
        if tuple(cell) not in self.holes:
            raise InputError(f"cell must be a missing or hidden cell, got {tuple(cell)}.")
        row, column = self._unfolded.locate_cell(cell)
        values = predictor.predict(self, row, column, weight)
        return values.clip(0, 255) if self.grid.layout.picture_shape else values.copy()

    def error(self, cell: CellIndex, values: np.ndarray) -> float | None:
        """Compare a prediction with a cell's true value.

        Args:
            cell: The index of the cell.
            values: The prediction [K].

        Returns:
            The root-mean-square error in the grid's units, or None if the grid has no value for `cell`.
        """
        if not self._has_truth[cell]:
            return None
        return float(np.sqrt(np.mean((values - self.grid.values[cell]) ** 2)))

    def fill(
        self,
        method: str = "default",
        weight: float | None = None,
        progress: Progress = ignore_progress,
    ) -> Extrapolation:
        """Predict every cell in `holes`.

        Args:
            method: As for `predict`.
            weight: As for `predict`.
            progress: Called with the fraction done.

        Returns:
            The predictions, with the errors of the hidden cells.

        Raises:
            InputError: `method` is unknown, or `weight` is negative or not finite.
        """
        predictor = EXTRAPOLATION_METHODS.get_method(method).implementation
        _validate_weight(weight)
        if predictor.precompute:
            predictor.precompute(self, progress)
        values = np.empty((len(self.holes), self._unfolded.values.shape[-1]), self._unfolded.values.dtype)
        # Cells are visited row by row, so that each row's style is fitted once.
        for step, index in enumerate(np.argsort([cell[self.axis] for cell in self.holes])):
            progress(1 if predictor.precompute else step / len(values))
            values[index] = self.predict(self.holes[index], method, weight)
        errors = np.array(list(map(self.error, self.holes, values, strict=True)), float)
        return Extrapolation(self.grid.layout, self.holes, values, errors)

    @cached_property
    def _rank_and_weight(self) -> tuple[int, float]:
        splits = self._unfolded.create_validation_splits()[::2]
        if not splits:  # With a single training style, none can be held out.
            return 1, 1.0
        values = self._unfolded.values
        features = np.sort(np.random.default_rng(0).permutation(values.shape[2])[:MAX_VALIDATION_FEATURES])
        sampled = values[..., features]
        return select_rank_and_weight(
            (sampled[split.training_rows], sampled[split.validation_row], split.observed_mask)
            for split in splits
        )

    def _get_regional_predictions(self, progress: Progress) -> np.ndarray:
        if self._regional_predictions is None:
            self._regional_predictions = predict_by_regions(
                self._unfolded, self.grid.layout.picture_shape, progress
            )
        return self._regional_predictions

    def _get_adapted_style(self, row: int) -> AdaptedStyle:
        style = self._style_cache.get(row)
        if style is None:
            unfolded = self._unfolded
            training = unfolded.values[unfolded.select_training_rows(row)]
            style = adapt_style(training, unfolded.values[row], unfolded.observed_mask[row], self.rank)
            self._style_cache = dict([*self._style_cache.items(), (row, style)][-STYLE_CACHE_SIZE:])
        return style

    def _predict_regional(self, row: int, column: int, weight: float | None) -> np.ndarray:
        observed_mask = self._unfolded.observed_mask
        index = np.count_nonzero(~observed_mask[:row]) + np.count_nonzero(~observed_mask[row, :column])
        prediction: np.ndarray = self._get_regional_predictions(ignore_progress)[index]
        return prediction

    def _predict_asymmetric(self, row: int, column: int, weight: float | None) -> np.ndarray:
        return self._get_adapted_style(row).asymmetric(column)

    def _predict_combination(self, row: int, column: int, weight: float | None) -> np.ndarray:
        return self._get_adapted_style(row).combination(column)

    def _predict_hybrid(self, row: int, column: int, weight: float | None) -> np.ndarray:
        return self._get_adapted_style(row).hybrid(column, self.weight if weight is None else weight)


@dataclass(frozen=True)
class _Predictor:
    """One method. `predict` takes a row, a column and λ. `precompute`, if any, fits all cells at once."""

    predict: Callable[[Extrapolator, int, int, float | None], np.ndarray]
    precompute: Callable[[Extrapolator, Progress], object] | None = None


# The last three are the columns of figure 9.
EXTRAPOLATION_METHODS: MethodRegistry[_Predictor] = MethodRegistry(
    Method(
        name="default",
        title="Default method",
        description="The studio’s own method, which has no setting.",
        implementation=_Predictor(Extrapolator._predict_regional, Extrapolator._get_regional_predictions),
    ),
    Method(
        name="asymmetric",
        title="Asymmetric",
        description="Equation 20: a free fit to the cells that are shown.",
        implementation=_Predictor(Extrapolator._predict_asymmetric),
    ),
    Method(
        name="combination",
        title="Prior alone",
        description="The best linear combination of the known styles.",
        implementation=_Predictor(Extrapolator._predict_combination),
    ),
    Method(
        name="paper",
        title="Asymmetric with prior",
        description="Equation 21, the paper’s method: the free fit, held near the prior.",
        implementation=_Predictor(Extrapolator._predict_hybrid),
    ),
)


def extrapolate(
    data: Grid | np.ndarray,
    method: str = "default",
    hidden: Iterable[CellIndex] = (),
    weight: float | None = None,
    progress: Progress = ignore_progress,
) -> Extrapolation:
    """Predict the missing cells of a grid. To compare methods on one grid, keep an `Extrapolator`.

    Args:
        data: A `Grid`, or an array [n_1, ..., n_F, K] in which a missing cell is NaN throughout.
        method: "default", "asymmetric" (equation 20), "combination" (the prior) or "paper" (equation 21).
        hidden: The indices of observed cells to hold out and predict.
        weight: λ of the method "paper". None cross-validates it.
        progress: Called with the fraction done.

    Returns:
        The predictions, with the errors of the hidden cells.

    Raises:
        InputError: The grid has too few usable cells, or `method`, `hidden` or `weight` is invalid.
    """
    return Extrapolator(data, hidden).fill(method, weight, progress)


def _validate_weight(weight: float | None) -> None:
    if weight is not None and not 0 <= weight < np.inf:
        raise InputError(f"The prior's weight must be finite and at least 0, got {weight}.")
