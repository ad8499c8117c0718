"""Fitting patches to neighbourhoods of samples: a local PCA, then a polynomial fit to its residuals."""

from dataclasses import dataclass, replace
from math import comb

import numpy as np
from scipy.spatial import KDTree

from bilinear_studio.core.linalg import compute_principal_axes
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.surfaces.polynomials import evaluate_monomials, get_monomial_exponents
from bilinear_studio.surfaces.surface import Surface

# The radius of influence over the neighbourhood's radius. With more, distant patches flatten the curvature.
_INFLUENCE_FRACTION = 0.4
_MAX_DOUBLINGS = 4
_EPSILON = 1e-9
_MAX_FIT_BATCH_ELEMENTS = 2**21


@dataclass(frozen=True)
class PatchParameters:
    """The hyperparameters that all patches of a surface are fitted with.

    Attributes:
        dimension: The dimension d of each patch.
        neighbour_count: The number of samples that each patch is fitted to.
        degree: The polynomial's degree.
        ridge: The penalty on the quadratic coefficients. It is five times larger for each higher degree.
        min_radius: Where samples are dense, as when a pen slows, a patch takes more to cover this radius.
        margin: How far the bounds extend beyond the outermost samples, in mean sample spacings.
    """

    dimension: int
    neighbour_count: int
    degree: int = 1
    ridge: float = 0.0
    min_radius: float = 0.0
    margin: float = 5.0

    @property
    def term_count(self) -> int:
        return count_monomials(self.dimension, self.degree)


def count_monomials(dimension: int, degree: int) -> int:
    """Return the number of monomials in `dimension` variables of at most this `degree`."""
    return comb(dimension + degree, degree)


class LocalPlanes:
    """The principal planes of B `neighbourhoods` [B, k, D], whose samples have `weights` [B, k].

    Attributes:
        weights: Normalized to sum to 1, shape [B, k].
        centres: The weighted means, shape [B, D].
        axes: The principal axes, shape [B, d, D].
        radii: The root mean square distances from the centres, shape [B].
        spreads: The standard deviations along the axes, shape [B, d].
        coordinates: The samples' local coordinates, shape [B, k, d].
        residuals: The samples' offsets from the planes, shape [B, k, D].
    """

    def __init__(self, neighbourhoods: np.ndarray, weights: np.ndarray, dimension: int) -> None:
        self.weights = weights / weights.sum(axis=1, keepdims=True)
        self.centres = (self.weights[:, None] @ neighbourhoods)[:, 0]
        weighted = (neighbourhoods - self.centres[:, None]) * np.sqrt(self.weights)[..., None]
        self.axes = compute_principal_axes(weighted, dimension)
        self.radii = np.maximum(np.linalg.norm(weighted, axis=(1, 2)), _EPSILON)
        spreads = np.linalg.norm(weighted @ self.axes.mT, axis=1)
        self.spreads = np.maximum(spreads, _EPSILON * self.radii[:, None])
        self.coordinates, self.residuals = self.decompose_points(neighbourhoods)

    def decompose_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split `points` [B, n, D] into local coordinates [B, n, d] and residuals [B, n, D]."""
        offsets = points - self.centres[:, None]
        components = offsets @ self.axes.mT
        return components / self.spreads[:, None], offsets - components @ self.axes

    def build_normal_equations(self, term_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the Gram matrices [B, T, T] and moments [B, T, D] of a polynomial fit to the residuals."""
        design = evaluate_monomials(self.coordinates, term_count)
        weighted = design.mT * self.weights[:, None]
        return weighted @ design, weighted @ self.residuals


def compute_curvature_prior(planes: LocalPlanes, gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Return the prior mean [B, T, D] of the coefficients, which extrapolates a circle and not a parabola.

    On a sphere the height is h = q + c h², for a quadratic q with mean coefficient c. The prior is
    therefore quartic, and is zero for a lower degree.
    """
    dimension = planes.axes.shape[1]
    term_count = gram.shape[1]
    prior = np.zeros_like(moments)
    if term_count < count_monomials(dimension, 4):
        return prior
    exponents = get_monomial_exponents(dimension, term_count)
    quadratic = PatchParameters(dimension, neighbour_count=0, degree=2, ridge=1e-4)
    second_degree = slice(dimension + 1, quadratic.term_count)
    product_exponents = exponents[second_degree] + exponents[second_degree, None]
    is_product = (exponents[:, None, None] == product_exponents).all(axis=-1).reshape(term_count, -1)
    mean_weights = planes.spreads**-2 @ (exponents[second_degree] == 2).T / dimension
    quadratic_gram = add_ridge_penalty(gram, quadratic)
    for _ in range(2):
        residual_moments = (moments - gram @ prior)[:, : quadratic.term_count]
        coefficients = np.linalg.solve(quadratic_gram, residual_moments)[:, second_degree]
        curvature = np.vecmat(mean_weights, coefficients)
        # A radius of curvature smaller than the patch itself is due to noise.
        curvature /= np.maximum(1, 1.5 * np.linalg.norm(curvature, axis=1) * planes.radii)[:, None]
        squared_height = (coefficients @ coefficients.mT).reshape(len(coefficients), -1) @ is_product.T
        prior = squared_height[..., None] * curvature[:, None]
    return prior


def add_ridge_penalty(gram: np.ndarray, parameters: PatchParameters) -> np.ndarray:
    """Return the leading `term_count` rows and columns of `gram`, plus a ridge that grows with degree."""
    term_count = parameters.term_count
    degrees = get_monomial_exponents(parameters.dimension, term_count).sum(axis=1)
    penalties = parameters.ridge * np.where(degrees > 1, 5.0 ** (degrees - 2), 0) + _EPSILON
    penalized: np.ndarray = gram[:, :term_count, :term_count] + np.diag(penalties)
    return penalized


def compute_taper_weights(distances: np.ndarray) -> np.ndarray:
    """Return biweight kernel weights for ascending `distances` [B, k], which favour a patch's centre."""
    weights: np.ndarray = (1 - (distances / (1.1 * distances[:, -1:] + _EPSILON)) ** 2) ** 2
    return weights


def fit_patches(
    tree: KDTree,
    anchors: np.ndarray,
    parameters: PatchParameters,
    *,
    curved: bool,
    progress: Progress = ignore_progress,
) -> Surface:
    """Fit a patch to the samples of `tree` that are nearest to each of `anchors` [P, D]."""
    fit_batch = _fit_curved_batch if curved else _fit_flat_batch
    neighbour_counts = _count_neighbours(tree, anchors, parameters)
    batches = []
    fitted_count = 0
    for neighbour_count in map(int, np.unique(neighbour_counts)):
        group = anchors[neighbour_counts == neighbour_count]
        batch_size = max(1, _MAX_FIT_BATCH_ELEMENTS // (neighbour_count * max(tree.m, parameters.term_count)))
        for batch in np.split(group, range(batch_size, len(group), batch_size)):
            progress(fitted_count / len(anchors))
            batches.append(
                fit_batch(tree, batch, replace(parameters, neighbour_count=neighbour_count)).arrays()
            )
            fitted_count += len(batch)
    return Surface(**{name: np.concatenate([arrays[name] for arrays in batches]) for name in batches[0]})


def _count_neighbours(tree: KDTree, anchors: np.ndarray, parameters: PatchParameters) -> np.ndarray:
    """Return each patch's number of samples [P]: `neighbour_count`, doubled until it covers `min_radius`."""
    counts_in_radius = tree.query_ball_point(anchors, parameters.min_radius, return_length=True)
    doublings = np.ceil(np.log2(np.maximum(counts_in_radius / parameters.neighbour_count, 1))).astype(int)
    counts: np.ndarray = np.minimum(
        parameters.neighbour_count * 2 ** np.minimum(doublings, _MAX_DOUBLINGS), tree.n
    )
    return counts


def _fit_flat_batch(tree: KDTree, anchors: np.ndarray, parameters: PatchParameters) -> Surface:
    distances, indices = tree.query(anchors, parameters.neighbour_count)
    planes = LocalPlanes(tree.data[indices], np.ones_like(distances), parameters.dimension)
    return Surface(
        centres=planes.centres,
        axes=planes.axes,
        spreads=planes.spreads,
        radii=_INFLUENCE_FRACTION * planes.radii,
        bounds=_compute_bounds(planes.coordinates, parameters.margin),
    )


def _fit_curved_batch(tree: KDTree, anchors: np.ndarray, parameters: PatchParameters) -> Surface:
    distances, indices = tree.query(anchors, parameters.neighbour_count)
    planes = LocalPlanes(tree.data[indices], compute_taper_weights(distances), parameters.dimension)
    gram, moments = planes.build_normal_equations(parameters.term_count)
    prior = compute_curvature_prior(planes, gram, moments)
    coefficients = prior + np.linalg.solve(add_ridge_penalty(gram, parameters), moments - gram @ prior)
    # The origin moves from the mean to the point of the patch that has the anchor's local coordinates.
    origins = planes.decompose_points(anchors[:, None])[0]
    coefficients = _shift_polynomials(coefficients, origins[:, 0])
    centres = planes.centres + np.vecmat(origins[:, 0] * planes.spreads, planes.axes) + coefficients[:, 0]
    coefficients[:, 0] = 0
    return Surface(
        centres=centres,
        axes=planes.axes,
        spreads=planes.spreads,
        radii=_INFLUENCE_FRACTION * planes.radii,
        bounds=_compute_bounds(planes.coordinates - origins, parameters.margin),
        bends=coefficients,
    )


def _shift_polynomials(coefficients: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Expand polynomials [B, T, D] about `origins` [B, d], by the binomial theorem."""
    exponents = get_monomial_exponents(origins.shape[1], coefficients.shape[1])
    binomials = np.vectorize(comb)(exponents, exponents[:, None]).prod(axis=-1)
    origin_exponents = np.abs(exponents - exponents[:, None])
    shifted: np.ndarray = (
        binomials * (origins[:, None, None] ** origin_exponents).prod(axis=-1)
    ) @ coefficients
    return shifted


def _compute_bounds(coordinates: np.ndarray, margin: float) -> np.ndarray:
    """Return the bounding boxes [B, 2, d] of `coordinates` [B, k, d], padded by `margin` mean spacings."""
    low = coordinates.min(axis=1)
    high = coordinates.max(axis=1)
    padding = (high - low) * min(margin / coordinates.shape[1], 0.5)
    return np.stack([low - padding, high + padding], axis=1)
