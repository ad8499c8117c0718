"""Learning a surface from samples: k-means places the prototypes, then a method fits a patch at each."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.linalg import sample_farthest_points
from bilinear_studio.core.methods import Method, MethodRegistry
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.surfaces.dimension import estimate_dimension, subsample_indices
from bilinear_studio.surfaces.patches import PatchParameters, fit_patches
from bilinear_studio.surfaces.refinement import (
    refine_flat_patches,
    remove_misaligned_patches,
    trim_patch_bounds,
)
from bilinear_studio.surfaces.surface import Surface
from bilinear_studio.surfaces.validation import (
    remove_outliers,
    select_degree_and_ridge,
    select_patch_count,
    select_patch_parameters,
)

type SurfaceLearner = Callable[[KDTree, int, int | None, int | None, Progress], Surface]
"""Takes the scaled samples, the dimension, the patch and neighbour counts (None to select), and progress."""

_MAX_DEVIATION_RATIO = 20
_MAX_SPARSE_SAMPLES = 250
# The fraction of its length by which a curve may extend beyond its samples before it diverges.
_MAX_EXTRAPOLATION_FRACTION = 0.05
_KMEANS_ITERATIONS = 5
# Within these limits, k-means is initialized by farthest-point sampling.
_MIN_SAMPLES_PER_PROTOTYPE = 6
_MAX_FARTHEST_POINT_PROTOTYPES = 250


def learn_surface(
    samples: np.ndarray,
    method: str = "default",
    dimension: int | None = None,
    patches: int | None = None,
    neighbours: int | None = None,
    scale: bool = False,
    progress: Progress = ignore_progress,
) -> Surface:
    """Learn the surface that samples lie on.

    Args:
        samples: One sample per row, shape [N, D]. Duplicate rows count once.
        method: "default" for curved patches, or "paper" for the paper's flat ones.
        dimension: The surface's dimension. By default it is estimated.
        patches: The number of patches. By default it is selected by leave-one-out error.
        neighbours: The number of samples per patch. By default it is selected likewise.
        scale: Whether to measure distances in standard deviations of each column.
        progress: Called with the completed fraction, from 0 to 1.

    Returns:
        The surface, whose points are in the units of `samples`.

    Raises:
        InputError: An argument is out of range, the samples are too few or not finite, or `dimension` is
            None and they fill their space.
    """
    samples = _deduplicate_samples(samples)
    learn = SURFACE_METHODS.get_method(method).implementation
    _validate_counts(samples, dimension, patches, neighbours)
    units = compute_column_units(samples, scale=scale)
    tree = KDTree(samples / units)
    dimension = dimension or min(estimate_dimension(tree), (neighbours or tree.n) - 1)
    surface = learn(tree, dimension, patches, neighbours, progress)
    progress(1)
    return replace(surface, centres=surface.centres * units, scales=units if scale else None)


def compute_column_units(samples: np.ndarray, *, scale: bool) -> np.ndarray:
    """Return the unit [D] of each column: its standard deviation if `scale` and it varies, otherwise 1."""
    if not scale:
        return np.ones(samples.shape[1])
    return np.where(np.ptp(samples, axis=0) > 0, samples.std(axis=0), 1)


def needs_scaling(samples: np.ndarray) -> bool:
    """Return whether some columns of `samples` [N, D] vary so much more that they dominate distances."""
    deviations = samples.std(axis=0)[np.ptp(samples, axis=0) > 0]
    return bool(len(deviations) and deviations.max() > _MAX_DEVIATION_RATIO * deviations.min())


def _learn_curved_patches(
    tree: KDTree, dimension: int, patch_count: int | None, neighbour_count: int | None, progress: Progress
) -> Surface:
    tree = remove_outliers(tree, dimension)
    parameters = select_patch_parameters(
        tree, dimension, neighbour_count, curved=True, progress=scale_progress(progress, 0.2, 0.6)
    )
    anchors = _find_prototypes(tree.data, patch_count or select_patch_count(tree, parameters, curved=True))
    if patch_count:
        # The patches must cover every sample, and a polynomial also needs samples beyond its own region.
        samples_per_patch = tree.n / len(anchors)
        covering_count = int(min(tree.n, max(2 * samples_per_patch, min(4 * samples_per_patch, tree.n / 4))))
        if not neighbour_count:
            parameters = replace(parameters, neighbour_count=max(parameters.neighbour_count, covering_count))
        parameters = select_degree_and_ridge(
            tree, anchors, parameters, max_quadratic=parameters.neighbour_count < covering_count
        )
        parameters = _limit_curve_margin(parameters, tree.n)
    surface = fit_patches(tree, anchors, parameters, curved=True, progress=scale_progress(progress, 0.7, 0.9))
    is_sparse = not patch_count and tree.n <= _MAX_SPARSE_SAMPLES
    if is_sparse:
        surface = _refit_evenly(surface, tree, _limit_curve_margin(parameters, tree.n))
    if dimension == 1 and (patch_count or is_sparse):
        surface = trim_patch_bounds(surface, tree, parameters.neighbour_count)
    return surface


def _learn_flat_patches(
    tree: KDTree, dimension: int, patch_count: int | None, neighbour_count: int | None, progress: Progress
) -> Surface:
    parameters = select_patch_parameters(
        tree, dimension, neighbour_count, curved=False, progress=scale_progress(progress, 0.2, 0.6)
    )
    anchors = _find_prototypes(tree.data, patch_count or select_patch_count(tree, parameters, curved=False))
    if patch_count and not neighbour_count:
        covering_count = int(min(tree.n, 2 * tree.n / len(anchors)))  # The patches must cover every sample.
        parameters = replace(parameters, neighbour_count=max(parameters.neighbour_count, covering_count))
    surface = fit_patches(
        tree, anchors, parameters, curved=False, progress=scale_progress(progress, 0.7, 0.9)
    )
    return refine_flat_patches(surface, tree, parameters.neighbour_count)


SURFACE_METHODS = MethodRegistry[SurfaceLearner](
    Method(
        name="default",
        title="Curved patches",
        description="Curved patches: a polynomial on each local principal plane.",
        implementation=_learn_curved_patches,
    ),
    Method(
        name="paper",
        title="Paper’s flat patches",
        description="Flat patches, refined by EM and gradient descent.",
        implementation=_learn_flat_patches,
    ),
)


def _limit_curve_margin(parameters: PatchParameters, sample_count: int) -> PatchParameters:
    """Reduce `margin` if the surface is a curve with few samples."""
    if parameters.dimension != 1:
        return parameters
    margin = float(np.clip(_MAX_EXTRAPOLATION_FRACTION * sample_count, 1.5, parameters.margin))
    return replace(parameters, margin=margin)


def _refit_evenly(surface: Surface, tree: KDTree, parameters: PatchParameters) -> Surface:
    """Fit as many patches as there are samples, evenly spaced over `surface`.

    A patch inside a gap between samples interpolates, where the patches around it could only extrapolate.
    """
    points = surface.spread_points(8 * len(surface.centres))
    anchors = points[sample_farthest_points(points, tree.n)[0]]
    refitted = fit_patches(tree, anchors, parameters, curved=True)
    return remove_misaligned_patches(refitted, reference=surface) if surface.dimension == 1 else refitted


def _find_prototypes(samples: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` k-means centres. A k-d tree assigns the samples, as there may be thousands."""
    samples = samples[subsample_indices(len(samples), max(10 * count, 5000))]
    # K-means never moves a prototype far, so a few need an even initialization. Many are even by chance.
    if count * _MIN_SAMPLES_PER_PROTOTYPE < len(samples) and count <= _MAX_FARTHEST_POINT_PROTOTYPES:
        centres: np.ndarray = samples[sample_farthest_points(samples, count)[0]]
    else:
        centres = samples[:count]
    for _ in range(_KMEANS_ITERATIONS):
        assignments = KDTree(centres).query(samples)[1]
        cluster_sizes = np.bincount(assignments, minlength=len(centres))
        sums = np.zeros_like(centres)
        np.add.at(sums, assignments, samples)
        centres = sums[cluster_sizes > 0] / cluster_sizes[cluster_sizes > 0, None]
    return centres


def _deduplicate_samples(samples: np.ndarray) -> np.ndarray:
    """Validate `samples` [N, D], and return their distinct rows."""
    samples = np.asarray(samples, float)
    if samples.ndim != 2 or samples.shape[1] < 2:
        raise InputError(
            f"The samples must have one row each and at least two columns, but have shape {samples.shape}."
        )
    if len(invalid_rows := np.flatnonzero(~np.isfinite(samples).all(axis=1))):
        raise InputError(
            f"A surface cannot be learned with missing values: sample {invalid_rows[0] + 1} has one."
        )
    return np.unique(samples, axis=0)


def _validate_counts(
    samples: np.ndarray, dimension: int | None, patch_count: int | None, neighbour_count: int | None
) -> None:
    sample_count, column_count = samples.shape
    if dimension is not None and not 0 < dimension <= column_count:
        raise InputError(
            f"The dimension must be from 1 to the number of columns, {column_count}, not {dimension}."
        )
    if patch_count is not None and patch_count < 1:
        raise InputError(f"The number of patches must be at least 1, not {patch_count}.")
    min_samples = dimension + 1 if dimension else 3
    if sample_count < min_samples:
        raise InputError(
            f"This surface needs at least {min_samples} different samples, and has {sample_count}."
        )
    if neighbour_count is not None and neighbour_count < min_samples:
        raise InputError(
            f"This surface needs at least {min_samples} neighbours for each patch, not {neighbour_count}."
        )
