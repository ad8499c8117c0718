"""The entry points of translation, and the registry of its methods."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, override

import numpy as np

from bilinear_studio.bilinear.fit import fit_symmetric
from bilinear_studio.bilinear.grid import Grid, Layout
from bilinear_studio.bilinear.translate.detail import (
    find_light_factor,
    iterate_detail_terms,
    relight_image,
    sum_detail_terms,
)
from bilinear_studio.bilinear.translate.filters import downscale_planes, extract_coarse_features
from bilinear_studio.bilinear.translate.validation import select_settings
from bilinear_studio.bilinear.translate.weights import (
    LabelWeights,
    LeastSquaresEstimator,
    MirrorAugmentation,
    contract_factor,
    estimate_map_weights,
)
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.methods import Method, MethodRegistry
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress


@dataclass(frozen=True, eq=False)
class Translation:
    """The new row and new column of one image. Every image has the grid's `picture_shape`, in grey levels.

    Attributes:
        picture: The input, converted to the grid's channels.
        rendering: The model's reconstruction of the input.
        row: Each training content (factor 1) in the input's style, with detail added, [C, ...].
        column: The input's content in each training style (factor 0), with detail added, [S, ...].
        model_row: `row` without added detail. The method "paper" adds none.
        model_column: `column` without added detail.
        weights: The weight of each style [S] and of each content [C]. `weights[f] @ model.vectors[f]` gives
            the coefficients in any model of the grid.
    """

    picture: np.ndarray
    rendering: np.ndarray
    row: np.ndarray
    column: np.ndarray
    model_row: np.ndarray
    model_column: np.ndarray
    weights: LabelWeights

    def relit(self, layout: Layout) -> Translation:
        """Replace the results along the light factor with the input itself under each training light.

        Args:
            layout: The grid's layout. The light factor is the one with "light", "illum" or "lamp" in its
                name, or else the content.

        Returns:
            A copy with a new `row` or `column`.
        """
        if find_light_factor(layout) == 0:
            return replace(self, column=relight_image(self.picture, self.rendering, self.model_column))
        return replace(self, row=relight_image(self.picture, self.rendering, self.model_row))


class _Solver(Protocol):
    """One method's fit to `cells` [S, C, channels, H, W]. `record` holds its validated settings, if any."""

    cells: np.ndarray
    record: np.ndarray | None

    def estimate_weights(self, planes: np.ndarray) -> LabelWeights:
        """Return the label weights of the image `planes` [channels, H, W]."""

    def predict_detailed(self, planes: np.ndarray) -> list[np.ndarray] | None:
        """Return the new row and column [n, channels, H, W] with added detail, or None if it adds none."""


class _PaperSolver(_Solver):
    """Equations 22 and 23 by least squares."""

    def __init__(
        self, cells: np.ndarray, observed_mask: np.ndarray, record: np.ndarray | None, progress: Progress
    ) -> None:
        self.cells = np.ascontiguousarray(cells)
        self.record = None
        self._estimator = LeastSquaresEstimator(self.cells.reshape(*cells.shape[:2], -1), progress)

    @override
    def estimate_weights(self, planes: np.ndarray) -> LabelWeights:
        return self._estimator.estimate_weights(planes.ravel())

    @override
    def predict_detailed(self, planes: np.ndarray) -> None:
        return None


class _DetailSolver(_Solver):
    """MAP weights, mirror augmentation and detail terms."""

    def __init__(
        self, cells: np.ndarray, observed_mask: np.ndarray, record: np.ndarray | None, progress: Progress
    ) -> None:
        downscaled = np.stack([downscale_planes(row) for row in cells])
        self._coarse = extract_coarse_features(downscaled)
        mirrored_factor, self._term_coefficients, self.record = select_settings(
            downscaled,
            self._coarse,
            observed_mask,
            record=record,
            progress=scale_progress(progress, 0, 0.875),
        )
        del downscaled
        augmentation = MirrorAugmentation.fit(self._coarse, mirrored_factor)
        self._augmented_cells = augmentation.augment_cells(cells)
        self._augmented_coarse = augmentation.augment_cells(self._coarse)
        self.cells = self._augmented_cells[: cells.shape[0], : cells.shape[1]]

    @override
    def estimate_weights(self, planes: np.ndarray) -> LabelWeights:
        return estimate_map_weights(self._coarse, extract_coarse_features(downscale_planes(planes)))

    @override
    def predict_detailed(self, planes: np.ndarray) -> list[np.ndarray]:
        cells = self._augmented_cells
        style_count, content_count = self.cells.shape[:2]
        weights = estimate_map_weights(
            self._augmented_coarse, extract_coarse_features(downscale_planes(planes))
        )
        predictions = []
        for factor, target_cells in enumerate((cells[:, :content_count].swapaxes(0, 1), cells[:style_count])):
            source_row = contract_factor(cells, weights, 1 - factor)
            terms = iterate_detail_terms(target_cells, source_row, weights[factor], planes)
            predictions.append(sum_detail_terms(terms, self._term_coefficients[factor]))
        return predictions


@dataclass(frozen=True)
class _Pipeline:
    """One method: the constructor of its solver, and whether the result is then relit."""

    create_solver: Callable[[np.ndarray, np.ndarray, np.ndarray | None, Progress], _Solver]
    relights: bool = False


TRANSLATION_METHODS = MethodRegistry(
    Method(
        name="default",
        title="Default method",
        description="Fits the model under a prior, and adds detail from the picture.",
        implementation=_Pipeline(_DetailSolver),
    ),
    Method(
        name="relight",
        title="Relight the photo",
        description="Keeps the picture’s own features, and takes only the change of shading from the model.",
        implementation=_Pipeline(_DetailSolver, relights=True),
    ),
    Method(
        name="paper",
        title="Paper’s method",
        description="Runs equations 22 and 23 alone.",
        implementation=_Pipeline(_PaperSolver),
    ),
)


class Translator:
    """Fits a grid once, so that each `translate` is fast.

    Args:
        grid: A grid of images with two factors. Its missing cells are imputed by a fitted model.
        method: "default", "relight" (the default, then `Translation.relit`) or "paper".
        progress: Called with the fraction done.
        learnt: The `learnt` of an earlier translator. If it is of the same grid, validation is skipped.

    Attributes:
        layout: The layout of the grid.
        mean: The grid's mean image, [H, W] or [H, W, 3].
        learnt: The validated settings as one vector, or None for the method "paper".

    Raises:
        InputError: `method` is unknown, or `grid` is not a grid of at least 2 × 2 images with two factors.
    """

    def __init__(
        self,
        grid: Grid,
        method: str = "default",
        progress: Progress = ignore_progress,
        learnt: np.ndarray | None = None,
    ) -> None:
        self.layout = grid.layout
        self._pipeline = TRANSLATION_METHODS.get_method(method).implementation
        self._image_shape = _validate_layout(grid.layout)
        values, observed_mask = _impute_grid(grid, scale_progress(progress, 0, 0.2))
        self.mean: np.ndarray = values.mean(axis=(0, 1)).reshape(self._image_shape)
        cells = np.moveaxis(values.reshape(*observed_mask.shape, *self._image_shape[:2], -1), -1, 2)
        self._solver = self._pipeline.create_solver(
            cells, observed_mask, learnt, scale_progress(progress, 0.2, 1)
        )
        self.learnt = self._solver.record
        progress(1)

    def translate(self, picture: np.ndarray) -> Translation:
        """Translate one image.

        Args:
            picture: An image of the grid's size, [H, W] or [H, W, 3], in grey levels from 0 to 255.

        Returns:
            Its new row and new column.

        Raises:
            InputError: `picture` has another size, or a value that is not finite.
        """
        image = self._match_channels(np.asarray(picture, np.float32))
        planes = np.moveaxis(np.atleast_3d(image), 2, 0).copy()
        weights = self._solver.estimate_weights(planes)
        model_row, model_column = (
            self._convert_to_images(contract_factor(self._solver.cells, weights, factor)) for factor in (0, 1)
        )
        detailed = self._solver.predict_detailed(planes)
        row, column = (
            (model_row, model_column) if detailed is None else map(self._convert_to_images, detailed)
        )
        translation = Translation(
            picture=image,
            rendering=np.tensordot(weights[1], model_row, 1),
            row=row,
            column=column,
            model_row=model_row,
            model_column=model_column,
            weights=weights,
        )
        return translation.relit(self.layout) if self._pipeline.relights else translation

    def _convert_to_images(self, planes: np.ndarray) -> np.ndarray:
        """Convert `planes` [n, channels, H, W] to images [n, H, W] or [n, H, W, 3]."""
        return np.ascontiguousarray(np.moveaxis(planes, 1, -1)).reshape(-1, *self._image_shape)

    def _match_channels(self, image: np.ndarray) -> np.ndarray:
        """Validate `image` and convert it to the grid's channels. Grey takes the chromaticity of `mean`."""
        height, width = self._image_shape[:2]
        if image.shape not in ((height, width), (height, width, 3)):
            raise InputError(
                f"picture must have the grid's shape {self._image_shape}, got {image.shape}. "
                "Resample it with place_photo first."
            )
        if not np.isfinite(image).all():
            raise InputError("picture has a missing or infinite value.")
        if image.ndim > self.mean.ndim:
            image = image.mean(axis=2)
        elif image.ndim < self.mean.ndim:
            colours = self.mean.clip(0) + 1
            image = image[..., None] * colours / colours.mean(axis=2, keepdims=True)
        return image


def translate(grid: Grid, picture: np.ndarray, method: str = "default") -> Translation:
    """Translate one image whose style and content are both new. For several images, keep a `Translator`.

    Args:
        grid: A grid of images with two factors.
        picture: An image of the grid's size, [H, W] or [H, W, 3], in grey levels from 0 to 255.
        method: "default", "relight" or "paper".

    Returns:
        The image's new row and new column.

    Raises:
        InputError: `method` is unknown, `grid` is unsuitable, or `picture` does not match it.
    """
    return Translator(grid, method).translate(picture)


def _validate_layout(layout: Layout) -> tuple[int, ...]:
    """Return the image shape of `layout`, or raise if such a grid cannot be used for translation."""
    if layout.picture_shape is None:
        raise InputError("Translation needs a grid of pictures, got a table of measurements.")
    if len(layout.factors) != 2:
        names = ", ".join(factor.name for factor in layout.factors)
        raise InputError(f"Translation needs a grid of two factors, got {len(layout.factors)}: {names}.")
    if min(layout.shape) < 2:
        raise InputError(
            f"Translation needs at least two rows and two columns, got a grid of shape {layout.shape}."
        )
    return layout.picture_shape


def _impute_grid(grid: Grid, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells [S, C, K], imputed by a fitted model where missing, and the observed mask [S, C]."""
    values = grid.values.astype(np.float32, copy=False)
    observed_mask = (grid.counts > 0) & np.isfinite(values.sum(axis=2))
    if not observed_mask.all():
        model = fit_symmetric(grid, progress=progress)
        values = values.copy()
        for cell in np.argwhere(~observed_mask).tolist():
            values[tuple(cell)] = model.render(model.cell(cell))
    return values, observed_mask
