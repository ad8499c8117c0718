"""Observations arranged by their factors (figure 1)."""

from dataclasses import dataclass

import numpy as np

from bilinear_studio.core.errors import InputError

type CellIndex = tuple[int, ...]
"""One label index for each factor of a grid."""


@dataclass(frozen=True)
class Factor:
    """One axis of a grid, such as person or light.

    Attributes:
        name: The name of the axis.
        labels: The name of each index along the axis.
    """

    name: str
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    """The meaning of a grid's axes.

    Attributes:
        factors: One entry for each axis but the last.
        picture_shape: (H, W) or (H, W, 3) if an observation is a flattened image in grey levels from
            0 to 255, otherwise None.
        features: The name of each value of an observation that is a table row.
    """

    factors: tuple[Factor, ...]
    picture_shape: tuple[int, ...] | None = None
    features: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """The label count of each factor, (n_1, ..., n_F)."""
        return tuple(len(factor.labels) for factor in self.factors)


@dataclass(frozen=True, eq=False)
class Grid:
    """The mean observation of every cell (equation 9).

    Attributes:
        layout: The meaning of the axes.
        values: Cell means [n_1, ..., n_F, K]. A missing cell is NaN throughout.
        counts: The number of observations in each mean [n_1, ..., n_F]; 0 for a missing cell.
    """

    layout: Layout
    values: np.ndarray
    counts: np.ndarray


def as_grid(data: Grid | np.ndarray) -> Grid:
    """Return a `Grid` unchanged, or wrap an array [n_1, ..., n_F, K] with numbered labels and unit counts."""
    if isinstance(data, Grid):
        return data
    values = np.asarray(data)
    if values.ndim < 3 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            "A grid must be a non-empty numeric array [styles, contents, features], "
            f"got dtype {values.dtype} and shape {values.shape}."
        )
    names = ["style", "content", *(f"factor {number}" for number in range(3, values.ndim))]
    factors = tuple(
        Factor(name, tuple(str(index + 1) for index in range(label_count)))
        for name, label_count in zip(names, values.shape[:-1], strict=True)
    )
    return Grid(Layout(factors), values, np.ones(values.shape[:-1], int))
