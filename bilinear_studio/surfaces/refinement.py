"""Refining fitted patches: optimizing flat ones as the paper does, and trimming those of a curve."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from bilinear_studio.surfaces.dimension import subsample_indices
from bilinear_studio.surfaces.patches import LocalPlanes
from bilinear_studio.surfaces.polynomials import differentiate_monomials
from bilinear_studio.surfaces.surface import Surface

_EM_ITERATIONS = 2
_DESCENT_ITERATIONS = 4
_PRIOR_WEIGHT = 0.1  # Added to every neighbour's weight, so that a patch cannot collapse on to a few.
_MAX_REFINEMENT_BATCH_ELEMENTS = 2**21

_OVERLAP_FACTOR = 1.2
_MIN_HALF_LENGTH = 1.0  # In standard deviations.
_MIN_TURN_COSINE = 0.9  # Limits how far a patch's tangent may rotate beyond its last sample.
_TURN_SAMPLE_COUNT = 16
_MIN_ALIGNMENT_COSINE = 0.95
_MAX_MISALIGNED_FRACTION = 0.1


def refine_flat_patches(surface: Surface, tree: KDTree, neighbour_count: int) -> Surface:
    """Reduce the squared projection error by EM, then gradient descent. A step that fails to is rejected."""
    max_samples = max(_MAX_REFINEMENT_BATCH_ELEMENTS // surface.axes[0].size, 1000) // 4
    samples = tree.data[subsample_indices(tree.n, max_samples)]
    error = _compute_projection_error(surface, samples)
    for iteration in range(_EM_ITERATIONS + _DESCENT_ITERATIONS):
        if iteration < _EM_ITERATIONS:
            candidate = _take_em_step(surface, tree, neighbour_count)
        else:
            candidate = _take_gradient_step(surface, samples)
        if (candidate_error := _compute_projection_error(candidate, samples)) < error:
            surface = candidate
            error = candidate_error
    return surface


def _compute_projection_error(surface: Surface, samples: np.ndarray) -> float:
    return float(np.mean(surface.distance(samples) ** 2))


def _take_em_step(surface: Surface, tree: KDTree, neighbour_count: int) -> Surface:
    """Refit each plane to its neighbours, weighted by the patch's responsibility for each."""
    axes = []
    patch_count = len(surface.centres)
    batch_count = 1 + patch_count * neighbour_count * tree.m * 12 // _MAX_REFINEMENT_BATCH_ELEMENTS
    for batch in np.array_split(np.arange(patch_count), min(patch_count, batch_count)):
        neighbourhoods = tree.data[tree.query(surface.centres[batch], neighbour_count)[1]]
        patch_indices, weights = surface.influence(neighbourhoods.reshape(-1, tree.m))
        is_own_patch = patch_indices == batch.repeat(neighbour_count)[:, None]
        responsibilities = (weights * is_own_patch).sum(axis=1).reshape(len(batch), -1)
        planes = LocalPlanes(neighbourhoods, responsibilities + _PRIOR_WEIGHT, surface.dimension)
        # Rotate the new basis on to the old axes (orthogonal Procrustes), so that the bounds still apply.
        left, _, right = np.linalg.svd(surface.axes[batch] @ planes.axes.mT)
        axes.append(left @ right @ planes.axes)
    return replace(surface, axes=np.concatenate(axes))


def _take_gradient_step(surface: Surface, samples: np.ndarray) -> Surface:
    """Translate each patch normal to its plane, down the error's gradient with the influences fixed."""
    patch_indices, weights = surface.influence(samples)
    patch_indices = np.broadcast_to(patch_indices, weights.shape)
    steps = np.zeros_like(surface.centres)
    np.add.at(steps, patch_indices, weights[..., None] * (samples - surface.project(samples))[:, None])
    steps -= np.vecmat(np.matvec(surface.axes, steps), surface.axes)
    total_weights = np.bincount(patch_indices.ravel(), weights.ravel(), len(steps))
    return replace(surface, centres=surface.centres + steps / (total_weights[:, None] + _PRIOR_WEIGHT))


def trim_patch_bounds(curve: Surface, tree: KDTree, neighbour_count: int) -> Surface:
    """End each patch of a curve shortly after the next becomes the nearest, or where it starts to diverge.

    A polynomial diverges far from its samples, which would add a spurious branch to the curve.
    """
    assert curve.bounds is not None
    # A patch whose centre lies outside its own bounds is pure extrapolation.
    curve = _select_patches(curve, curve.bounds[..., 0].prod(axis=1) < 0)
    assert curve.bounds is not None
    indices = tree.query(curve.centres, min(2 * neighbour_count, tree.n))[1]
    coordinates = np.vecdot(tree.data[indices] - curve.centres[:, None], curve.axes) / curve.spreads
    is_own = KDTree(curve.centres).query(tree.data)[1][indices] == np.arange(len(indices))[:, None]
    extents = np.abs(curve.bounds[..., 0])
    for side, sign in enumerate((-1, 1)):
        outward = sign * coordinates
        last_own = np.where(is_own, outward, 0).max(axis=1)
        first_other = np.where(~is_own & (outward > 0), outward.clip(last_own[:, None]), np.inf).min(axis=1)
        boundary = np.maximum(_OVERLAP_FACTOR * (last_own + first_other) / 2, _MIN_HALF_LENGTH)
        end = np.minimum(extents[:, side], boundary)
        extents[:, side] = sign * _find_turn_limits(curve, sign * np.minimum(last_own, end), sign * end)
    return replace(curve, bounds=(extents * [-1, 1])[..., None])


def remove_misaligned_patches(curve: Surface, reference: Surface) -> Surface:
    """Remove the patches of `curve` that are not parallel to `reference`, if they are few.

    Such patches were fitted partly to the samples of another branch.
    """
    cosines = np.vecdot(reference.tangents(curve.centres)[:, 0], curve.tangents(curve.centres)[:, 0])
    is_aligned = np.abs(cosines) > _MIN_ALIGNMENT_COSINE
    return _select_patches(curve, is_aligned) if is_aligned.mean() > 1 - _MAX_MISALIGNED_FRACTION else curve


def _find_turn_limits(curve: Surface, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the coordinate [P], from `start` [P] to `end` [P], up to which each tangent barely rotates."""
    assert curve.bends is not None
    coordinates = np.linspace(start, end, _TURN_SAMPLE_COUNT, axis=1)
    derivatives = differentiate_monomials(coordinates.reshape(-1, 1), curve.bends.shape[1])
    tangents = (
        curve.axes * curve.spreads[..., None] + derivatives.reshape(*coordinates.shape, -1) @ curve.bends
    )
    tangents /= np.linalg.norm(tangents, axis=2, keepdims=True)
    straight_counts = np.cumprod(np.vecdot(tangents, tangents[:, :1]) > _MIN_TURN_COSINE, axis=1).sum(axis=1)
    limits: np.ndarray = coordinates[np.arange(len(coordinates)), straight_counts - 1]
    return limits


def _select_patches(curve: Surface, mask: np.ndarray) -> Surface:
    """Return the patches where `mask` [P] is true, or all of them if it never is."""
    return Surface(**{name: array[mask] for name, array in curve.arrays().items()}) if mask.any() else curve
