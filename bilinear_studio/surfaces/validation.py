"""Leave-one-out validation of patches, to select their hyperparameters and to detect outliers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from bilinear_studio.core.progress import Progress
from bilinear_studio.surfaces.dimension import list_neighbourhood_sizes, subsample_indices
from bilinear_studio.surfaces.patches import (
    LocalPlanes,
    PatchParameters,
    add_ridge_penalty,
    compute_curvature_prior,
    compute_taper_weights,
    count_monomials,
)
from bilinear_studio.surfaces.polynomials import evaluate_monomials

_SOFT_MAX_NEIGHBOURS = 500  # The search exceeds this only while the largest neighbourhood is the best.
_MAX_NEIGHBOURS = 2000
# Thickness is a neighbourhood's residual standard deviation over its radius. Above this, noise dominates.
_MAX_THICKNESS = 0.1
_MAX_TERMS = 70
_CURVED_DEGREES = (2, 4, 6)
_RIDGES = (3e-2, 1e-2, 2e-3, 2e-4, 1e-6)
_PATCHES_PER_SAMPLE = (8, 16, 32)
_DEGREE_PENALTY = 0.02  # The relative gain that each degree must bring when patches extrapolate.
_MAX_PATCHES = 4000
_VALIDATION_ELEMENTS = 8000
_RADIUS_SAMPLE_COUNT = 100
_MAX_VALIDATION_BATCH_ELEMENTS = 2**19
_MIN_OUTLIER_TEST_SAMPLES = 80  # With fewer, an outlier is indistinguishable from curvature.
_MAX_OUTLIER_TEST_ELEMENTS = 2**18  # In larger sets, each patch has enough samples to tolerate an outlier.


def select_patch_parameters(
    tree: KDTree, dimension: int, neighbour_count: int | None, *, curved: bool, progress: Progress
) -> PatchParameters:
    """Select the degree, ridge and, if it is None, `neighbour_count` by leave-one-out error."""
    if tree.n < dimension + 3 or (neighbour_count and not curved):
        return PatchParameters(dimension, min(neighbour_count or tree.n, tree.n))
    sizes = [min(neighbour_count, tree.n - 1)] if neighbour_count else _list_candidate_sizes(tree, dimension)
    held_out = _select_validation_samples(tree)
    errors: dict[PatchParameters, float] = {}
    thicknesses: dict[int, float] = {}
    radii: dict[int, float] = {}
    for index, size in enumerate(sizes):
        progress(index / len(sizes))
        candidates = (
            list(_generate_candidates(dimension, size)) if curved else [PatchParameters(dimension, size)]
        )
        residuals = _compute_held_out_residuals(
            tree, held_out, tree.data[held_out], candidates, curved=curved
        )
        errors |= zip(candidates, _compute_winsorized_mse(residuals).tolist(), strict=True)
        noise = np.sqrt(min(errors[candidate] for candidate in candidates) / max(tree.m - dimension, 1))
        radii[size] = np.median(tree.query(tree.data[held_out[:_RADIUS_SAMPLE_COUNT]], [size + 1])[0])
        thicknesses[size] = noise / radii[size]
        best = _select_best_candidate(errors, thicknesses, tree.n)
        best_thickness = thicknesses[best.neighbour_count]
        is_conclusive = best_thickness <= _MAX_THICKNESS or thicknesses[size] > 1.5 * best_thickness
        if is_conclusive and size > 2.5 * best.neighbour_count and size > 2 * candidates[-1].term_count:
            break
        if size >= _SOFT_MAX_NEIGHBOURS and size > best.neighbour_count:
            break
    if neighbour_count:
        return best
    return replace(best, min_radius=radii[best.neighbour_count] * min(best_thickness / _MAX_THICKNESS, 0.7))


def select_patch_count(tree: KDTree, parameters: PatchParameters, *, curved: bool) -> int:
    """Return the smallest number of patches whose leave-one-out error is within 3 % of the best."""
    counts = [
        min(tree.n, _MAX_PATCHES, -(-overlap * tree.n // parameters.neighbour_count))
        for overlap in _PATCHES_PER_SAMPLE
    ]
    if counts[0] == counts[-1] or tree.n <= parameters.neighbour_count:
        return counts[-1]
    errors = []
    for count in counts:
        anchors = tree.data[subsample_indices(tree.n, tree.n)[-count:]]
        errors.append(_validate_at_anchors(tree, anchors, [parameters], curved=curved)[0])
    return next(count for count, error in zip(counts, errors, strict=True) if error <= 1.03 * min(errors))


def select_degree_and_ridge(
    tree: KDTree, anchors: np.ndarray, parameters: PatchParameters, *, max_quadratic: bool
) -> PatchParameters:
    """Select the degree and ridge for a few patches at `anchors` [P, D], evaluated far from their centres.

    `max_quadratic` excludes the higher degrees, which diverge beyond their samples.
    """
    if tree.n < parameters.dimension + 3:
        return parameters
    size = min(parameters.neighbour_count, tree.n - 1, _MAX_NEIGHBOURS)
    candidates = [
        candidate
        for candidate in _generate_candidates(parameters.dimension, size)
        if candidate.degree <= 2 or not max_quadratic
    ]
    errors = _validate_at_anchors(tree, anchors, candidates, curved=True)
    best = candidates[
        np.argmin(errors * [1 + _DEGREE_PENALTY * candidate.degree for candidate in candidates])
    ]
    return replace(parameters, degree=best.degree, ridge=best.ridge)


def remove_outliers(tree: KDTree, dimension: int) -> KDTree:
    """Return a tree without the samples whose leave-one-out residuals are far above the typical one."""
    term_count = count_monomials(dimension, 2)
    wide = PatchParameters(dimension, neighbour_count=4 * term_count, degree=2, ridge=1e-2)
    narrow = replace(wide, neighbour_count=term_count + dimension**2)
    min_samples = max(_MIN_OUTLIER_TEST_SAMPLES, 2 * wide.neighbour_count)
    if tree.n < min_samples or tree.data.size > _MAX_OUTLIER_TEST_ELEMENTS:
        return tree
    for _ in range(2):  # One outlier can mask another.
        # A wide neighbourhood may include another sheet, so the narrow one's residual must be large too.
        wide_residuals, narrow_residuals = (
            _compute_held_out_residuals(tree, np.arange(tree.n), tree.data, [parameters], curved=True)[0]
            for parameters in (wide, narrow)
        )
        residuals = np.minimum(wide_residuals, 2 * narrow_residuals)
        spacing = np.median(tree.query(tree.data, [5])[0])
        threshold = max(3.5 * np.quantile(residuals, 0.85), spacing * (1 if dimension == 1 else 0.25))
        is_inlier = residuals <= threshold
        if is_inlier.all():
            break
        tree = KDTree(tree.data[is_inlier])
    return tree


def _list_candidate_sizes(tree: KDTree, dimension: int) -> list[int]:
    max_size = min(tree.n - 1, _MAX_NEIGHBOURS)
    soft_max_size = min(max_size, _SOFT_MAX_NEIGHBOURS)
    small_sizes = list_neighbourhood_sizes(2 * dimension + 2, soft_max_size)
    large_sizes = list_neighbourhood_sizes(soft_max_size, max_size)
    return [int(size) for size in np.union1d(small_sizes, large_sizes)]


def _generate_candidates(dimension: int, neighbour_count: int) -> Iterator[PatchParameters]:
    """Yield the combinations of degree and ridge that `neighbour_count` samples support, by degree."""
    yield PatchParameters(dimension, neighbour_count)
    for degree in _CURVED_DEGREES:
        if count_monomials(dimension, degree) <= min(2 * neighbour_count, _MAX_TERMS):
            yield from (PatchParameters(dimension, neighbour_count, degree, ridge) for ridge in _RIDGES)


def _select_best_candidate(
    errors: dict[PatchParameters, float], thicknesses: dict[int, float], sample_count: int
) -> PatchParameters:
    """Minimize the error among the sizes within `_MAX_THICKNESS`, or among the thinnest if there are none.

    A neighbourhood no wider than the noise is a ball around the held-out sample, so any patch fitted to it
    passes near that sample. Its low error is selection bias.
    """
    # A large part of a sparse shape can be thinner than any small part, so it counts only if it is thin.
    informative = [
        thickness
        for size, thickness in thicknesses.items()
        if size <= sample_count / 4 or thickness <= _MAX_THICKNESS
    ]
    limit = max(_MAX_THICKNESS, 1.15 * min(informative, default=np.inf))

    def penalize_error(candidate: PatchParameters) -> float:
        relative_thickness = thicknesses[candidate.neighbour_count] / _MAX_THICKNESS
        return errors[candidate] * (1 + 0.002 * candidate.degree) * (1 + 0.1 * relative_thickness**2)

    eligible = (candidate for candidate in errors if thicknesses[candidate.neighbour_count] <= limit)
    return min(eligible, key=penalize_error)


def _validate_at_anchors(
    tree: KDTree, anchors: np.ndarray, candidates: list[PatchParameters], *, curved: bool
) -> np.ndarray:
    """Return each candidate's error [R] when a sample is predicted from the nearest of `anchors` [P, D]."""
    held_out = _select_validation_samples(tree)
    nearest_anchors = anchors[KDTree(anchors).query(tree.data[held_out])[1]]
    residuals = _compute_held_out_residuals(tree, held_out, nearest_anchors, candidates, curved=curved)
    return _compute_winsorized_mse(residuals)


def _compute_held_out_residuals(
    tree: KDTree,
    held_out: np.ndarray,
    anchors: np.ndarray,
    candidates: list[PatchParameters],
    *,
    curved: bool,
) -> np.ndarray:
    """Return the distance [R, n] of each sample `held_out` [n] from a patch fitted without it.

    Each patch is centred on the sample's row of `anchors` [n, D]. The R `candidates` have the same
    `neighbour_count`, and the last has the highest degree.
    """
    elements_per_sample = candidates[-1].neighbour_count * max(candidates[-1].term_count, tree.m)
    batch_size = max(1, _MAX_VALIDATION_BATCH_ELEMENTS // elements_per_sample)
    batches = (slice(start, start + batch_size) for start in range(0, len(held_out), batch_size))
    return np.hstack(
        [
            _compute_batch_residuals(tree, held_out[rows], anchors[rows], candidates, curved)
            for rows in batches
        ]
    )


def _compute_batch_residuals(
    tree: KDTree, held_out: np.ndarray, anchors: np.ndarray, candidates: list[PatchParameters], curved: bool
) -> np.ndarray:
    largest = candidates[-1]
    distances, indices = tree.query(anchors, largest.neighbour_count + 1)
    weights = (compute_taper_weights(distances) if curved else 1.0) * (indices != held_out[:, None])
    planes = LocalPlanes(tree.data[indices], weights, largest.dimension)
    gram, moments = planes.build_normal_equations(largest.term_count)
    coordinates, targets = planes.decompose_points(tree.data[held_out, None])
    monomials = evaluate_monomials(coordinates, largest.term_count).mT
    prior = compute_curvature_prior(planes, gram, moments)
    residual_moments = moments - gram @ prior
    predictions = []
    for candidate in candidates:
        terms = slice(candidate.term_count)
        moment_weights = np.linalg.solve(add_ridge_penalty(gram, candidate), monomials[:, terms]).mT
        if candidate.degree < 4:
            predictions.append(moment_weights @ moments[:, terms])
        else:
            predictions.append(moment_weights @ residual_moments[:, terms] + monomials.mT @ prior)
    residuals: np.ndarray = np.linalg.norm(targets - np.array(predictions), axis=-1)[..., 0]
    return residuals


def _select_validation_samples(tree: KDTree) -> np.ndarray:
    return subsample_indices(tree.n, int(np.clip(_VALIDATION_ELEMENTS // tree.m, 100, 500)))


def _compute_winsorized_mse(residuals: np.ndarray) -> np.ndarray:
    """Return the mean square [...] of `residuals` [..., n], capped at their 99th percentile."""
    return np.mean(np.minimum(residuals, np.quantile(residuals, 0.99, axis=-1, keepdims=True)) ** 2, axis=-1)
