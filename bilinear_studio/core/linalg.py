"""Numerical routines that several packages share: ridge regression, PCA, distances and sampling."""

import numpy as np


def solve_ridge(
    gram: np.ndarray, right_hand_side: np.ndarray, ridge: float, *, epsilon: float = 1e-6
) -> np.ndarray:
    """Solve (G + λI) x = b, with λ = `ridge` · trace(G) / F + `epsilon`.

    Scaling by the trace makes `ridge` independent of the units and the number of the samples.

    Args:
        gram: The Gram matrices G, shape [..., F, F]. They are not modified.
        right_hand_side: b, shape [..., F, K].
        ridge: The penalty, as a fraction of the mean diagonal entry of each G.
        epsilon: An absolute penalty, which keeps the system solvable when G is zero.

    Returns:
        x, shape [..., F, K].
    """
    diagonal = np.arange(gram.shape[-1])
    penalty = ridge * gram.diagonal(axis1=-2, axis2=-1).mean(axis=-1, keepdims=True) + epsilon
    regularized = gram.copy()
    regularized[..., diagonal, diagonal] += penalty
    solution: np.ndarray = np.linalg.solve(regularized, right_hand_side)
    return solution


def normalize_signs(axes: np.ndarray) -> np.ndarray:
    """Negate each of `axes` [..., D] whose entry of largest magnitude is negative.

    The sign of an eigenvector is arbitrary. Without this convention, a refit could reverse a slider.
    """
    largest_entries = np.take_along_axis(axes, np.abs(axes).argmax(axis=-1, keepdims=True), axis=-1)
    normalized: np.ndarray = axes * np.sign(largest_entries)
    return normalized


def compute_principal_axes(centered: np.ndarray, count: int, *, normalize: bool = True) -> np.ndarray:
    """Return the leading principal axes of zero-mean samples.

    Args:
        centered: Samples from which their mean has been subtracted, shape [..., N, D].
        count: The maximum number of axes.
        normalize: Whether to apply `normalize_signs`. Otherwise the signs are those of LAPACK.

    Returns:
        Orthonormal rows in order of decreasing variance, shape [..., min(count, N, D), D].
    """
    leading = slice(None, -count - 1, -1)
    if centered.shape[-2] < centered.shape[-1]:  # The [N, N] Gram matrix is the smaller problem.
        sample_weights = np.linalg.eigh(centered @ centered.mT).eigenvectors[..., leading]
        axes = np.linalg.qr(centered.mT @ sample_weights).Q.mT
    else:
        axes = np.linalg.eigh(centered.mT @ centered).eigenvectors[..., leading].mT
    return normalize_signs(axes) if normalize else axes


def compute_squared_distances(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean distances [..., N, C] from `points` [..., N, D] to `centers` [..., C, D].

    They come from one matrix product, so rounding can make the distance of equal rows slightly negative.
    """
    squared_distances: np.ndarray = points @ (-2 * centers.mT)
    squared_distances += np.einsum("...k,...k->...", points, points)[..., None]
    squared_distances += np.einsum("...k,...k->...", centers, centers)[..., None, :]
    return squared_distances


def compute_pairwise_squared_distances(points: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean distances [..., N, N] among `points` [..., N, D].

    Unlike those of `compute_squared_distances`, none is negative, and the diagonal is exactly zero.
    """
    gram = points @ points.mT
    squared_norms = np.diagonal(gram, axis1=-1, axis2=-2)
    distances: np.ndarray = np.maximum(squared_norms[..., None] + squared_norms[..., None, :] - 2 * gram, 0)
    return distances


def sample_farthest_points(
    points: np.ndarray, max_count: int, min_distance: float = 0.0
) -> tuple[list[int], float]:
    """Select rows greedily, starting at row 0: each is the farthest from those already selected.

    Args:
        points: Shape [N, D].
        max_count: The maximum number of rows to select. Duplicate rows are never selected.
        min_distance: Selection stops when every row is within this distance of a selected one.

    Returns:
        The row indices in order of selection, and the covering radius: the largest distance from a row
        to its nearest selected row.
    """
    points = points - points[0]
    squared_norms = np.vecdot(points, points)
    squared_distances = squared_norms.copy()
    threshold = max(min_distance**2, 1e-12 * squared_norms.max())
    indices = [0]
    while squared_distances[row := int(squared_distances.argmax())] > threshold and len(indices) < max_count:
        indices.append(row)
        to_new_row = squared_norms + squared_norms[row] - points @ (2 * points[row])
        np.minimum(squared_distances, to_new_row, out=squared_distances)
    return indices, float(np.sqrt(max(squared_distances[row], 0)))


def create_gaussian_weights(
    centers: np.ndarray, length: int, sigma: float, *, min_weight: float = 1e-4
) -> np.ndarray:
    """Return the matrix that blurs a signal of `length` samples and evaluates it at `centers`.

    Args:
        centers: Positions in samples, shape [C].
        length: The number of samples in the signal.
        sigma: The standard deviation of the Gaussian, in samples.
        min_weight: Weights below this fraction of the Gaussian's peak are set to zero, because arithmetic
            on denormal numbers is very slow.

    Returns:
        float32 weights, shape [C, length]. Each row sums to 1.
    """
    weights = np.exp(-0.5 * ((centers[:, None] - np.arange(length)) / sigma) ** 2)
    weights[weights < min_weight] = 0
    normalized: np.ndarray = weights / weights.sum(axis=1, keepdims=True)
    return normalized.astype(np.float32)
