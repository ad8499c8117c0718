"""Estimation of one image's style and content vectors (equations 22 and 23), and mirror augmentation.

At the paper's ranks, I = S and J = C, the model reproduces the grid. So the cells can serve as its basis,
and a vector is one weight for each label.
"""

from dataclasses import dataclass

import numpy as np

from bilinear_studio.bilinear.tensors import iterate_column_blocks
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.linalg import solve_ridge
from bilinear_studio.core.progress import Progress

type LabelWeights = tuple[np.ndarray, np.ndarray]
"""One weight for each style [S], and one for each content [C]."""

MAX_LEAST_SQUARES_CELLS = 10_000
MAX_LEAST_SQUARES_ITERATIONS = 500
LEAST_SQUARES_TOLERANCE = 1e-5
MAP_ITERATION_COUNT = 8
EFFECTIVE_PIXEL_COUNT = 50
"""Errors of neighbouring pixels are correlated, so an image counts as this many independent samples."""
UNIT_SUM_PRECISION = 100


class LeastSquaresEstimator:
    """The paper's method, computed from the inner products between `cells` [S, C, K]."""

    def __init__(self, cells: np.ndarray, progress: Progress) -> None:
        self._rows = rows = cells.reshape(-1, cells.shape[-1])
        if len(rows) > MAX_LEAST_SQUARES_CELLS:
            raise InputError(
                f"The paper's method translates on grids of at most {MAX_LEAST_SQUARES_CELLS:,} cells, "
                f"got {len(rows):,}."
            )
        gram = np.zeros((len(rows), len(rows)))
        for columns in iterate_column_blocks(rows, min_width=1024, progress=progress):
            block = rows[:, columns].astype(float)
            gram += block @ block.T
        self._gram = gram.reshape(cells.shape[:2] * 2)

    def estimate_weights(self, image: np.ndarray) -> LabelWeights:
        """Alternate equations 22 and 23 on `image` [K], from the mean content, until convergence."""
        gram = self._gram
        products = np.einsum("nk,k", self._rows, image, dtype=float).reshape(gram.shape[:2])
        style, content = (np.full(label_count, 1 / label_count) for label_count in products.shape)
        for _ in range(MAX_LEAST_SQUARES_ITERATIONS):
            previous_weights = np.outer(style, content)
            style = _invert_gram(content @ (gram @ content)) @ (products @ content)
            content = _invert_gram(style @ np.tensordot(style, gram, 1)) @ (style @ products)
            if np.abs(np.outer(style, content) - previous_weights).max() < LEAST_SQUARES_TOLERANCE:
                break
        return style.astype(np.float32), content.astype(np.float32)


@dataclass(frozen=True, eq=False)
class MirrorAugmentation:
    """Doubles the labels of one factor with their horizontal reflections.

    A reflected face is a new face, but it is lit from the other side. So each reflected label of the other
    factor is first expressed as a combination of that factor's own labels.

    Attributes:
        factor: The index of the doubled factor, or None for no augmentation.
        reflection_weights: Those combinations [n, n], with one row for each label of the other factor.
    """

    factor: int | None
    reflection_weights: np.ndarray

    @classmethod
    def fit(cls, cells: np.ndarray, factor: int | None) -> MirrorAugmentation:
        """Regress each reflected mean image of `cells` [S, C, channels, H, W] on the unreflected ones."""
        if factor is None:
            return cls(None, np.empty((0, 0)))
        means = cells.mean(axis=factor, dtype=float)
        originals = means.reshape(len(means), -1)
        reflections = means[..., ::-1].reshape(len(means), -1)
        weights = solve_ridge(originals @ originals.T, originals @ reflections.T, ridge=1e-4, epsilon=1e-9)
        return cls(factor, weights.T.astype(np.float32))

    def augment_cells(self, cells: np.ndarray) -> np.ndarray:
        """Return `cells`, at any resolution, with the reflected labels appended to the original ones."""
        if self.factor is None:
            return np.ascontiguousarray(cells)
        shape = list(cells.shape)
        shape[self.factor] *= 2
        augmented = np.empty(shape, cells.dtype)
        originals, reflections = np.split(np.moveaxis(augmented, self.factor, 0), 2)
        sources = np.moveaxis(cells, self.factor, 0)
        for source, original, reflection in zip(sources, originals, reflections, strict=True):
            original[...] = source
            reflection[...] = (self.reflection_weights @ original.reshape(len(original), -1)).reshape(
                original.shape
            )[..., ::-1]
        return augmented

    def combine_cells(self, cells: np.ndarray, axis: int, weights: np.ndarray) -> np.ndarray:
        """Contract `axis` of the implicit `augment_cells(cells)` with `weights` [T, m], to [T, n, ...]."""

        def contract_axis(matrix: np.ndarray) -> np.ndarray:
            flat = cells.reshape(*cells.shape[:2], -1)
            sums: np.ndarray = (matrix @ flat).swapaxes(0, 1) if axis else np.tensordot(matrix, flat, 1)
            return sums.reshape(len(matrix), -1, *cells.shape[2:])

        if self.factor is None:
            return contract_axis(weights)
        if axis != self.factor:
            stacked_weights = np.concatenate([weights, weights @ self.reflection_weights])
            original, reflected = np.split(contract_axis(stacked_weights), 2)
            return np.concatenate([original, reflected[..., ::-1]], axis=1)
        original, reflected = np.split(contract_axis(np.concatenate(np.split(weights, 2, axis=1))), 2)
        reflected = (self.reflection_weights @ reflected.reshape(*original.shape[:2], -1)).reshape(
            original.shape
        )
        combined: np.ndarray = original + reflected[..., ::-1]
        return combined


def estimate_map_weights(cells: np.ndarray, image: np.ndarray) -> LabelWeights:
    """Solve equations 22 and 23 for `image` [...] and `cells` [S, C, ...], under Gaussian priors."""
    cells = cells.reshape(*cells.shape[:2], -1)
    image = image.ravel()
    style, content = (np.full(label_count, 1 / label_count, np.float32) for label_count in cells.shape[:2])
    for _ in range(MAP_ITERATION_COUNT):
        style_basis = content @ cells
        noise_variance = float(np.square(image - style @ style_basis).sum()) / EFFECTIVE_PIXEL_COUNT
        style = _solve_with_prior(style_basis, image, noise_variance)
        content = _solve_with_prior(np.tensordot(style, cells, 1), image, noise_variance)
    return style, content


def contract_factor(cells: np.ndarray, weights: LabelWeights, factor: int) -> np.ndarray:
    """Return the sum of `cells` [S, C, ...] over `factor`, weighted by `weights[factor]`."""
    flat = cells.reshape(*cells.shape[:2], -1)
    images: np.ndarray = weights[1] @ flat if factor else weights[0] @ flat.swapaxes(0, 1)
    return images.reshape(-1, *cells.shape[2:])


def _solve_with_prior(basis: np.ndarray, image: np.ndarray, noise_variance: float) -> np.ndarray:
    """Return the MAP weights [n] of `image` [K] on `basis` [n, K].

    The training vectors are the rows of the identity, so the prior has mean 1/n, variance 1/n and sum 1.
    """
    label_count = len(basis)
    basis = basis.astype(float)
    gram = basis @ basis.T
    scale = (noise_variance + 1e-10 * gram.trace() + 1e-12) * label_count
    precision = scale * (np.eye(label_count) + UNIT_SUM_PRECISION)
    return np.linalg.solve(gram + precision, basis @ image + precision.mean(axis=1)).astype(np.float32)


def _invert_gram(gram: np.ndarray) -> np.ndarray:
    return np.linalg.pinv(gram, 1e-10, hermitian=True)
