"""Translating a photo, or one of a grid's own cells with its row and column held out as the truth."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bilinear_studio.bilinear.grid import CellIndex, Factor, Grid
from bilinear_studio.bilinear.translate.translator import TRANSLATION_METHODS, Translation, Translator
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, scale_progress

MIN_HOLD_OUT_LABELS = 3
"""A translator needs two labels of each factor, besides the one that is held out."""

_PIXEL_STRIDE = 7
"""Choosing a cell to show needs only a sample of its pixels."""


class CellImages(NamedTuple):
    """The images of one cell of the extended grid, each [H, W] or [H, W, 3], or None if there is none.

    Attributes:
        result: The translation's result, or the input itself.
        rendering: The model's image, without added detail.
        truth: The grid's own image.
    """

    result: np.ndarray | None
    rendering: np.ndarray | None
    truth: np.ndarray | None


@dataclass(frozen=True, eq=False)
class TranslationEvaluation:
    """A translation, as an extended grid whose row 0 and column 0 are the new ones.

    Attributes:
        training_grid: The S × C cells that the model was fitted to.
        translation: The new row and column.
        validated_settings: The translator's `learnt`.
        true_row: The held-out row [C, K], if any. A missing cell is NaN.
        true_column: The held-out column [S, K], if any.
    """

    training_grid: Grid
    translation: Translation
    validated_settings: np.ndarray | None = None
    true_row: np.ndarray | None = None
    true_column: np.ndarray | None = None

    @property
    def has_detail(self) -> bool:
        """Whether the method adds detail to the model's images."""
        translation = self.translation
        return (
            translation.row is not translation.model_row
            and translation.column is not translation.model_column
        )

    def get_cell_images(self, row: int, column: int) -> CellImages:
        """Return the images at `row` (0 to S) and `column` (0 to C) of the extended grid."""
        translation = self.translation
        if row and column:
            return CellImages(None, None, self._get_truth(self.training_grid.values[row - 1], column - 1))
        if row:
            truth = self._get_truth(self.true_column, row - 1)
            return CellImages(translation.column[row - 1], translation.model_column[row - 1], truth)
        if column:
            truth = self._get_truth(self.true_row, column - 1)
            return CellImages(translation.row[column - 1], translation.model_row[column - 1], truth)
        return CellImages(translation.picture, translation.rendering, None)

    def select_example_column(self) -> int:
        """Return the column, 1 to C, that is least like the input among the new row's brightest third."""
        translation = self.translation
        row = translation.row.reshape(len(translation.row), -1)[:, ::_PIXEL_STRIDE]
        brightness = row.mean(axis=1)
        difference = (row - translation.picture.ravel()[::_PIXEL_STRIDE]).std(axis=1)
        return 1 + int((difference * (brightness >= np.quantile(brightness, 2 / 3))).argmax())

    @cached_property
    def mean_errors(self) -> dict[str, float]:
        """The mean RMSE in grey levels of the new "row" and "column". One with no truth is omitted."""
        row_count, column_count = self.training_grid.counts.shape
        cells_by_name = {
            "row": [self.get_cell_images(0, column + 1) for column in range(column_count)],
            "column": [self.get_cell_images(row + 1, 0) for row in range(row_count)],
        }
        mean_errors = {}
        for name, cells in cells_by_name.items():
            errors = [
                compute_image_rmse(cell.result, cell.truth)
                for cell in cells
                if cell.result is not None and cell.truth is not None
            ]
            if errors:
                mean_errors[name] = float(np.mean(errors))
        return mean_errors

    def _get_truth(self, cells: np.ndarray | None, index: int) -> np.ndarray | None:
        if cells is None or np.isnan(cells[index, 0]):
            return None
        image: np.ndarray = cells[index].reshape(self.translation.rendering.shape)
        return image


class _CachedFit(NamedTuple):
    held_out_cell: CellIndex | None
    method: str
    training_grid: Grid
    translator: Translator


class TranslationEvaluator:
    """Translates images with one grid. It caches the last fit, so that moving a photo needs no new one.

    Args:
        grid: A grid of images with two factors.
        validated_settings: Those of an earlier evaluation, which spare the validation if the grid matches.

    Attributes:
        image_shape: (H, W) or (H, W, 3).
        mean_image: The mean of the observed cells.

    Raises:
        InputError: `grid` is a table, or does not have two factors.
    """

    def __init__(self, grid: Grid, validated_settings: np.ndarray | None = None) -> None:
        if not grid.layout.picture_shape:
            raise InputError("Translate needs a grid of pictures, not a table.")
        if grid.counts.ndim != 2:
            names = ", ".join(factor.name for factor in grid.layout.factors)
            raise InputError(f"Translate needs a grid with two factors, and this one has {names}.")
        self.grid = grid
        self.image_shape = grid.layout.picture_shape
        self.observed_mask = grid.counts > 0
        mean = grid.values.mean(axis=(0, 1), where=self.observed_mask[..., None])
        self.mean_image: np.ndarray = mean.reshape(self.image_shape)
        self._validated_settings = validated_settings
        self._cached_fit: _CachedFit | None = None

    @cached_property
    def typical_cell(self) -> CellIndex:
        """The cell nearest to `mean_image`, which is well lit."""
        mean = self.mean_image.ravel()[::_PIXEL_STRIDE]
        distances = [np.abs(row[:, ::_PIXEL_STRIDE] - mean).mean(axis=1) for row in self.grid.values]
        row, column = np.unravel_index(np.nanargmin(distances), self.grid.counts.shape)
        return int(row), int(column)

    def get_cell_image(self, cell: CellIndex) -> np.ndarray:
        image: np.ndarray = self.grid.values[cell].reshape(self.image_shape)
        return image

    def translate_image(self, image: np.ndarray, method: str, progress: Progress) -> TranslationEvaluation:
        """Translate `image`, of `image_shape`, with a model of the whole grid."""
        return self._fit_and_translate(image, None, method, progress)

    def translate_cell(self, cell: CellIndex, method: str, progress: Progress) -> TranslationEvaluation:
        """Translate the observed `cell`. Its row and column are held out, if the grid is large enough."""
        image = self.get_cell_image(cell)
        if min(self.grid.counts.shape) < MIN_HOLD_OUT_LABELS:
            return self.translate_image(image, method, progress)
        row, column = cell
        return replace(
            self._fit_and_translate(image, cell, method, progress),
            true_row=np.delete(self.grid.values[row], column, 0),
            true_column=np.delete(self.grid.values[:, column], row, 0),
        )

    def clear_cache(self) -> None:
        """Release the last fit, which takes twice the grid's memory."""
        self._cached_fit = None

    def _fit_and_translate(
        self, image: np.ndarray, held_out_cell: CellIndex | None, method: str, progress: Progress
    ) -> TranslationEvaluation:
        fit_method = _find_method_without_relighting(method)
        fit = self._cached_fit
        if fit is None or (fit.held_out_cell, fit.method) != (held_out_cell, fit_method):
            fit = self._cached_fit = None  # Release it before the next is allocated.
            grid = _remove_row_and_column(self.grid, held_out_cell) if held_out_cell else self.grid
            translator = Translator(
                grid, fit_method, progress=scale_progress(progress, 0, 0.7), learnt=self._validated_settings
            )
            fit = self._cached_fit = _CachedFit(held_out_cell, fit_method, grid, translator)
        translation = fit.translator.translate(image)
        if fit_method != method:
            translation = translation.relit(self.grid.layout)
        return TranslationEvaluation(fit.training_grid, translation, fit.translator.learnt)


def is_relighting_method(method: str) -> bool:
    return TRANSLATION_METHODS.get_method(method).implementation.relights


def compute_image_rmse(image: np.ndarray, truth: np.ndarray) -> float:
    """Return the root-mean-square error in grey levels of `image`, clipped to 0 to 255 as it is shown."""
    return float(np.sqrt(np.mean((image.clip(0, 255) - truth) ** 2)))


def _find_method_without_relighting(method: str) -> str:
    """Return the method that differs from `method` only by not relighting, so that both share one fit."""
    if not is_relighting_method(method):
        return method
    pipeline = replace(TRANSLATION_METHODS.get_method(method).implementation, relights=False)
    return next((other.name for other in TRANSLATION_METHODS if other.implementation == pipeline), method)


def _remove_row_and_column(grid: Grid, cell: CellIndex) -> Grid:
    kept_indices = [
        np.delete(np.arange(size), index) for size, index in zip(grid.counts.shape, cell, strict=True)
    ]
    factors = tuple(
        Factor(factor.name, tuple(factor.labels[index] for index in indices))
        for factor, indices in zip(grid.layout.factors, kept_indices, strict=True)
    )
    selection = np.ix_(*kept_indices)
    return Grid(replace(grid.layout, factors=factors), grid.values[selection], grid.counts[selection])
