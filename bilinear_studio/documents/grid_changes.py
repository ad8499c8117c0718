"""What differs between two imports of the same files: the marks, and the indices of factors and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from bilinear_studio.bilinear.grid import Layout
from bilinear_studio.io.grids.source import GridSource

NEGLIGIBLE_WEIGHT = 1e-9


def has_same_path(source: GridSource, other: GridSource | None) -> bool:
    return other is not None and source.path.resolve() == other.path.resolve()


def list_new_marks(source: GridSource, open_source: GridSource | None) -> list[str]:
    """Return the names of the kinds of marks that `source` has and `open_source` lacks."""
    if not (open_source and has_same_path(source, open_source)):
        open_source = GridSource(source.path)
    names = []
    if set(source.points) - set(open_source.points):
        names.append("alignment points")
    if source.crop not in (None, open_source.crop):
        names.append("crop")
    return names


@dataclass(frozen=True)
class LabelMap:
    """Where the factors and labels of an old layout are in a new one.

    Attributes:
        factor_indices: The new index of each old factor. Empty if the new layout has fewer factors.
        label_indices: For each old factor, the new index of each label, or None if the label is gone.
        new_shape: The label count of each new factor.
    """

    factor_indices: tuple[int, ...]
    label_indices: tuple[tuple[int | None, ...], ...]
    new_shape: tuple[int, ...]

    @property
    def is_bijective(self) -> bool:
        """Whether both layouts have the same factors and labels, in any order."""
        return len(self.factor_indices) == len(self.new_shape) and all(
            set(indices) == set(range(self.new_shape[factor]))
            for factor, indices in zip(self.factor_indices, self.label_indices, strict=True)
        )

    def map_cell(self, cell: Sequence[int]) -> tuple[int, ...] | None:
        """Return the new indices of `cell`, or None if no single new cell has its labels."""
        if len(self.factor_indices) != len(self.new_shape):
            return None
        new_cell = [0] * len(self.new_shape)
        for factor, indices, old_index in zip(self.factor_indices, self.label_indices, cell, strict=True):
            if (new_index := indices[old_index]) is None:
                return None
            new_cell[factor] = new_index
        return tuple(new_cell)

    def map_weights(self, weights: Sequence[np.ndarray]) -> tuple[np.ndarray, ...] | None:
        """Map `weights`, an array [label count] for each old factor. None if a weighted label is gone.

        An added factor gets equal weights, since the old cells were means over its labels.
        """
        if not self.factor_indices:
            return None
        new_weights = [np.full(size, 1 / size) for size in self.new_shape]
        for factor, indices, old_weights in zip(
            self.factor_indices, self.label_indices, weights, strict=True
        ):
            new_weights[factor][:] = 0
            for new_index, weight in zip(indices, old_weights, strict=True):
                if new_index is not None:
                    new_weights[factor][new_index] = weight
                elif abs(weight) > NEGLIGIBLE_WEIGHT:
                    return None
        return tuple(new_weights)


def match_labels(
    old_source: GridSource, old_layout: Layout, new_source: GridSource, new_layout: Layout
) -> LabelMap:
    """Pair each old factor with a new one, so that the most labels are kept.

    Factors may have been renamed or swapped. If they have the same labels, their columns or fields decide.
    """
    old_fields = dict(enumerate(old_source.factors))
    new_fields = dict(enumerate(new_source.factors))
    shared_counts = [
        [len(set(old.labels) & set(new.labels)) for new in new_layout.factors] for old in old_layout.factors
    ]

    def score_pairing(factor_indices: tuple[int, ...]) -> tuple[int, int]:
        label_count = sum(shared_counts[old][new] for old, new in enumerate(factor_indices))
        field_count = sum(
            old_fields.get(old) == new_fields.get(new) for old, new in enumerate(factor_indices)
        )
        return label_count, field_count

    pairings = permutations(range(len(new_layout.factors)), len(old_layout.factors))
    factor_indices = max(pairings, key=score_pairing, default=())
    label_indices = []
    for old_factor, factor_index in zip(old_layout.factors, factor_indices, strict=False):
        index_by_label = {label: index for index, label in enumerate(new_layout.factors[factor_index].labels)}
        label_indices.append(tuple(map(index_by_label.get, old_factor.labels)))
    return LabelMap(factor_indices, tuple(label_indices), new_layout.shape)
