"""Estimating a surface's dimension from the growth of local principal values (figure 6b)."""

import numpy as np
from scipy.spatial import KDTree

from bilinear_studio.core.errors import InputError

_NEIGHBOURHOOD_COUNT = 100
_MAX_NEIGHBOURHOOD_SIZE = 512
_MAX_DIMENSION = 12


def compute_principal_values(
    samples: np.ndarray, sizes: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return neighbourhood sizes [S], and the mean local standard deviations [S, D], largest first."""
    tree = KDTree(samples)
    if sizes is None:
        sizes = list_neighbourhood_sizes(3, min(tree.n, _MAX_NEIGHBOURHOOD_SIZE))
    else:
        sizes = np.minimum(sizes, tree.n)
    return sizes, np.array([_compute_local_deviations(tree, size).mean(axis=0) for size in sizes])


def list_neighbourhood_sizes(min_size: int, max_size: int) -> np.ndarray:
    """Return integers from `min_size` to `max_size`, in geometric steps of about √2."""
    min_size = min(min_size, max_size)
    size_count = 1 + round(2 * np.log2(max_size / min_size))
    return np.unique(np.geomspace(min_size, max_size, size_count).round().astype(int))


def subsample_indices(sample_count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` distinct indices below `sample_count`, in a fixed random order."""
    return np.random.default_rng(0).permutation(sample_count)[:max_count]


def estimate_dimension(tree: KDTree) -> int:
    """Return the position of the first spectral gap that appears as the neighbourhood grows.

    Noise hides the gap in small neighbourhoods, and curvature closes it in large ones. If no size has a
    gap, the growth rate decides: the radius of k samples in d dimensions is proportional to k^(1/d).
    """
    min_size = min(8, max(3, tree.n // 3))
    for size in list_neighbourhood_sizes(min_size, min(tree.n, _MAX_NEIGHBOURHOOD_SIZE)):
        deviations = np.median(_compute_local_deviations(tree, size), axis=0)[: max(size // 3, 1) + 1]
        is_gap = deviations[:-1] > deviations[1:] * max(1 + 3.3 / np.sqrt(size), 1.7)
        if is_gap.any():
            return int(is_gap.argmax()) + 1
    queries = tree.data[subsample_indices(tree.n, 5 * _NEIGHBOURHOOD_COUNT)]
    distances = tree.query(queries, min(tree.n, 11))[0][:, 1:]
    growth_rate = np.log(distances[:, -1:] / distances[:, :-1]).mean()
    if growth_rate * min(0.7 * tree.m, _MAX_DIMENSION) <= 1:
        raise InputError(
            f"The {tree.n:,} samples fill their {tree.m} dimensions like noise, and show no surface. "
            "Add samples, or set the dimension to fit one anyway."
        )
    return max(1, round(1 / growth_rate))


def _compute_local_deviations(tree: KDTree, size: int) -> np.ndarray:
    """Return the principal standard deviations [B, D] of B random neighbourhoods of `size` samples."""
    queries = tree.data[subsample_indices(tree.n, _NEIGHBOURHOOD_COUNT)]
    neighbourhoods = tree.data[tree.query(queries, range(1, size + 1))[1]]
    centred = neighbourhoods - neighbourhoods.mean(axis=1, keepdims=True)
    scatter = centred @ centred.mT if size < tree.m else centred.mT @ centred
    deviations = np.sqrt(np.linalg.eigvalsh(scatter / size)[:, ::-1].clip(0))
    return np.pad(deviations, ((0, 0), (0, tree.m - deviations.shape[1])))
