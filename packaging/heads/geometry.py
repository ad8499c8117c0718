"""Small tools for quad meshes and for patterns in space."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, sparse

_LATTICE = np.random.default_rng(0).standard_normal((48, 48, 48))


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def apply_smoothstep(values: np.ndarray, start: float, stop: float) -> np.ndarray:
    """A smooth step from 0 at `start` to 1 at `stop`."""
    t = np.clip((values - start) / (stop - start), 0, 1)
    return t * t * (3 - 2 * t)


def evaluate_gaussian(points: np.ndarray, centre: ArrayLike, radii: ArrayLike) -> np.ndarray:
    return np.exp(-(((points - np.asarray(centre)) / np.asarray(radii)) ** 2).sum(-1))


def sample_noise(points: np.ndarray, feature_size: float, seed: int = 0) -> np.ndarray:
    """Smooth noise at points [N, 3], with features about `grain` across."""
    return ndimage.map_coordinates(_LATTICE, points.T / feature_size + 7.3 * seed, order=1, mode="grid-wrap")


def triangulate_quads(quads: np.ndarray) -> np.ndarray:
    return np.vstack([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])


def list_edges(quads: np.ndarray) -> np.ndarray:
    return np.stack([quads, np.roll(quads, -1, 1)], -1).reshape(-1, 2)


def build_gather_matrix(indices: np.ndarray, weights: ArrayLike, count: int) -> sparse.csr_array:
    """The matrix [N, count] whose row n sums the items `indices[n]` with `weights[n]`."""
    data = np.broadcast_to(weights, indices.shape).astype(np.float32).ravel()
    starts = np.arange(0, indices.size + 1, indices.shape[1])
    return sparse.csr_array((data, indices.flatten(), starts), shape=(len(indices), count))


def normalize_rows(matrix: sparse.csr_array | sparse.csc_array) -> sparse.csr_array:
    """`matrix` with its rows scaled to sum to one."""
    return (sparse.diags_array(1 / matrix.sum(1)) @ matrix).tocsr()


def compute_normals(points: np.ndarray, quads: np.ndarray) -> np.ndarray:
    a, b, c, d = points[quads.T]
    return normalize_vectors(build_gather_matrix(quads, 1, len(points)).T @ np.cross(c - a, d - b))


def subdivide_quads(quads: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """One Catmull–Clark step: the matrix from old vertices to new, and the new quads."""
    count = quads.max() + 1
    ends, side = np.unique(np.sort(list_edges(quads)), axis=0, return_inverse=True)
    side = side.reshape(-1, 4)
    centres, middles = build_gather_matrix(quads, 1 / 4, count), build_gather_matrix(ends, 1 / 2, count)
    on_edges = (middles + normalize_rows(build_gather_matrix(side, 1, len(ends)).T) @ centres) / 2
    inverse_valence = sparse.diags_array(1 / np.bincount(ends.ravel()))
    identity = sparse.eye_array(count)
    displacement = (
        normalize_rows(centres.T) @ centres + 2 * normalize_rows(middles.T) @ middles - 3 * identity
    )
    matrix = sparse.vstack([identity + inverse_valence @ displacement, on_edges, centres])
    centre = np.broadcast_to(count + len(ends) + np.arange(len(quads))[:, None], quads.shape)
    finer = np.stack([quads, count + side, centre, count + np.roll(side, 1, 1)], -1)
    return matrix.tocsr().astype(np.float32), finer.reshape(-1, 4)
