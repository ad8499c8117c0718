"""A fitted model: basis observations, and a coefficient vector for every label of every factor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bilinear_studio.bilinear.grid import Layout
from bilinear_studio.bilinear.tensors import expand_core, iterate_column_blocks

type Point = tuple[np.ndarray, ...]
"""One coefficient vector [r_f] for each factor."""


@dataclass(frozen=True, eq=False)
class Model:
    """The bilinear model of equation 3, or of equation 24 with more than two factors.

    In the asymmetric model (equation 7), factor `style` has a separate basis for each label, so its
    vectors are the identity matrix.

    Attributes:
        layout: The layout of the fitted grid.
        vectors: For each factor, the coefficients [n_f, r_f], with one row for each label.
        basis: Basis observations [r_1, ..., r_F, K], in the grid's units.
        counts: The observation count of each cell [n_1, ..., n_F]; 0 where the model imputes the cell.
        explained: The fraction of the variance about the mean observation that the model explains.
        spectra: For each factor [n_f], that fraction at ranks 1 to n_f, with the other factors at full rank.
        style: The index of the style factor of an asymmetric model, or None for a symmetric model.
    """

    layout: Layout
    vectors: tuple[np.ndarray, ...]
    basis: np.ndarray
    counts: np.ndarray
    explained: float
    spectra: tuple[np.ndarray, ...]
    style: int | None = None

    @property
    def ranks(self) -> tuple[int, ...]:
        """The rank of each factor, (r_1, ..., r_F)."""
        return self.basis.shape[:-1]

    @cached_property
    def deviations(self) -> tuple[np.ndarray, ...]:
        """For each factor [r_f], the standard deviation of its training coefficients: the sliders' unit.

        A constant coefficient gets a tenth of its magnitude instead, so that its slider has an effect.
        """
        return tuple(
            np.where(rows.std(axis=0) > 1e-9, rows.std(axis=0), 0.1 / np.sqrt(len(rows)))
            for rows in self.vectors
        )

    def cell(self, index: Sequence[int]) -> Point:
        """Return the point of one cell.

        Args:
            index: One label index for each factor.

        Returns:
            The coefficient vector [r_f] of each of those labels.
        """
        return tuple(rows[label] for rows, label in zip(self.vectors, index, strict=True))

    def mean(self) -> Point:
        """Return the mean coefficient vector [r_f] of each factor."""
        return tuple(rows.mean(axis=0) for rows in self.vectors)

    def fills(self, point: Point) -> bool:
        """Test whether a point is an imputed cell.

        Args:
            point: One coefficient vector [r_f] for each factor.

        Returns:
            True if `point` exactly equals the point of a cell that had no observation.
        """
        label_masks = [(rows == vector).all(axis=1) for rows, vector in zip(self.vectors, point, strict=True)]
        counts = self.counts[np.ix_(*label_masks)]
        return bool(counts.size) and not counts.any()

    def partial(self, point: Point, factor: int) -> np.ndarray:
        """Contract the basis with the coefficients of every factor but one.

        Args:
            point: One coefficient vector [r_f] for each factor.
            factor: The index of the factor that is not contracted.

        Returns:
            The observation that each coefficient of `factor` multiplies, [r_f, K].
        """
        contracted = self.basis
        for vector in point[:factor]:
            contracted = np.tensordot(vector.astype(contracted.dtype), contracted, axes=1)
        for vector in reversed(point[factor + 1 :]):
            contracted = vector.astype(contracted.dtype) @ contracted
        return contracted

    def render(self, point: Point) -> np.ndarray:
        """Evaluate the model at a point.

        Args:
            point: One coefficient vector [r_f] for each factor.

        Returns:
            The observation [K], in the grid's units.
        """
        observation: np.ndarray = point[-1].astype(self.basis.dtype) @ self.partial(point, len(point) - 1)
        return observation

    def reconstruct(self) -> np.ndarray:
        """Return the model's value of every cell, observed or missing: [n_1, ..., n_F, K] in grid units."""
        vectors = [rows.astype(self.basis.dtype) for rows in self.vectors]
        cells = np.empty((*self.counts.shape, self.basis.shape[-1]), self.basis.dtype)
        for columns in iterate_column_blocks(cells):
            cells[..., columns] = expand_core(self.basis[..., columns], vectors)
        return cells
