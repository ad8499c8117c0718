"""Mode products and unfoldings of an array [n_1, ..., n_F, D] whose last axis holds observations."""

from collections.abc import Iterator, Sequence

import numpy as np

from bilinear_studio.core.progress import Progress, ignore_progress

BLOCK_ELEMENT_COUNT = 2**19
"""A block of this many elements fits in the CPU cache."""


def iterate_column_blocks(
    tensor: np.ndarray, min_width: int = 16, progress: Progress = ignore_progress
) -> Iterator[slice]:
    """Yield slices of the last axis, so that no temporary array is as large as `tensor`."""
    length = tensor.shape[-1]
    width = max(BLOCK_ELEMENT_COUNT * length // tensor.size, min_width)
    for start in range(0, length, width):
        progress(start / length)
        yield slice(start, min(start + width, length))


def multiply_modes(tensor: np.ndarray, matrices: Sequence[np.ndarray | None]) -> np.ndarray:
    """Apply `matrices[f]` [m_f, n_f] along axis f. An axis whose matrix is None is unchanged."""
    products = [(axis, matrix) for axis, matrix in enumerate(matrices) if matrix is not None]
    # Cheap products that shrink the tensor go first.
    for axis, matrix in sorted(products, key=lambda item: 1 / item[1].shape[1] - 1 / item[1].shape[0]):
        tensor = (matrix @ tensor.swapaxes(axis, -2)).swapaxes(axis, -2)
    return tensor


def multiply_mode_inplace(tensor: np.ndarray, axis: int, matrix: np.ndarray) -> None:
    """Apply the square `matrix` along `axis`, overwriting `tensor`."""
    for columns in iterate_column_blocks(tensor):
        tensor[..., columns] = multiply_modes(tensor[..., columns], [None] * axis + [matrix])


def project_tensor(tensor: np.ndarray, vectors: Sequence[np.ndarray], skip: int | None = None) -> np.ndarray:
    """Map labels to components with `vectors` [n_f, r_f], along every factor but `skip`."""
    return multiply_modes(tensor, [None if factor == skip else rows.T for factor, rows in enumerate(vectors)])


def expand_core(core: np.ndarray, vectors: Sequence[np.ndarray], skip: int | None = None) -> np.ndarray:
    """Map components to labels with `vectors` [n_f, r_f] (equation 24), along every factor but `skip`."""
    return multiply_modes(core, [None if factor == skip else rows for factor, rows in enumerate(vectors)])


def unfold_tensor(tensor: np.ndarray, axis: int) -> np.ndarray:
    """Return the matrix with one row for each index of `axis`: the paper's stacking and vector transpose."""
    return np.moveaxis(tensor, axis, 0).reshape(tensor.shape[axis], -1)


def decompose_unfolding(
    tensor: np.ndarray,
    axis: int,
    vectors: Sequence[np.ndarray] | None = None,
    dtype: type[np.floating] = np.float64,
    progress: Progress = ignore_progress,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared singular values, descending, and left singular vectors of the `axis` unfolding.

    If `vectors` is given, the other factors are first projected onto it. Products are computed in `dtype`.
    An unfolding with more rows than columns gives one singular vector for each column.
    """
    projections: list[np.ndarray] = [rows.astype(dtype) for rows in vectors or ()]

    def project_columns(columns: slice) -> np.ndarray:
        return project_tensor(tensor[..., columns].astype(dtype, copy=False), projections, skip=axis)

    label_count = tensor.shape[axis]
    if label_count**2 > tensor.size:
        unfolding = unfold_tensor(project_columns(slice(None)), axis).astype(np.float64)
        left_vectors, singular_values, _ = np.linalg.svd(unfolding, full_matrices=False)
        return singular_values**2, left_vectors
    gram = np.zeros((label_count, label_count))
    for block in map(project_columns, iterate_column_blocks(tensor, progress=progress)):
        # A wide block is multiplied as a stack of matrices, which avoids the copy that unfolding makes.
        is_wide = block.shape[-1] > 4 * label_count
        matrices = block.swapaxes(axis, -2) if is_wide else unfold_tensor(block, axis)
        gram += (matrices @ matrices.mT).reshape(-1, label_count, label_count).sum(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    return eigenvalues[::-1].clip(0), eigenvectors[:, ::-1]


def select_leading_axes(axes: np.ndarray, rank: int) -> np.ndarray:
    """Return the first `rank` orthonormal columns of `axes`, completed arbitrarily if there are fewer."""
    if axes.shape[1] >= rank:
        return np.ascontiguousarray(axes[:, :rank])
    return np.linalg.qr(np.hstack([axes, np.eye(len(axes), rank - axes.shape[1])]))[0]
