"""Projection on to curved patches. This module loads numba, so import it on first use."""

import numpy as np

from bilinear_studio.core.jit import jit_compile

_MAX_ITERATIONS = 24
_STEP_TOLERANCE = 2e-3  # In standard deviations. A shorter step ends the iteration.
_OVERSHOOT_SCALE = 0.01  # A patch loses weight when the nearest point lies this far outside its bounds.


# Infinities mark missing neighbours and unbounded patches, so fastmath must not assume finite values.
@jit_compile(fastmath={"reassoc", "contract", "arcp"})
def project_on_curved_patches(
    points: np.ndarray,
    patch_indices: np.ndarray,
    centre_distances: np.ndarray,
    polynomials: np.ndarray,
    dual_axes: np.ndarray,
    bounds: np.ndarray,
    radii: np.ndarray,
    recurrence: np.ndarray,
) -> np.ndarray:
    """Project each point on to its K nearest patches by Gauss-Newton steps, and blend the projections.

    A projection far from the nearest one is on another sheet of the surface, and gets no weight.

    Args:
        points: Shape [N, D].
        patch_indices: The patches with the nearest centres, shape [N, K + 1].
        centre_distances: The distances to those centres, shape [N, K + 1]. Weights fall to zero at the
            last, so that the result is continuous.
        polynomials: Each patch as a polynomial in its local coordinates, shape [P, D, T].
        dual_axes: The maps from an offset to local coordinates, shape [P, d, D].
        bounds: The lower and upper local coordinates, shape [P, 2, d].
        radii: The radii of influence, shape [P].
        recurrence: From `get_monomial_recurrence`, shape [T, 2].

    Returns:
        Surface points, shape [N, D].
    """
    patch_count, column_count, term_count = polynomials.shape
    dimension = dual_axes.shape[1]
    blend_count = min(patch_indices.shape[1] - 1, patch_count)
    blended = np.zeros_like(points)
    projections = np.empty((blend_count, column_count))
    weights = np.empty(blend_count)
    coordinates = np.empty(dimension)
    step = np.empty(dimension)
    previous_step = np.empty(dimension)
    # The rows of both are the derivative along each axis, then the value.
    monomials = np.zeros((dimension + 1, term_count))
    local = np.empty((dimension + 1, column_count))
    monomials[dimension, 0] = 1
    for n in range(len(points)):
        nearest = 0
        min_squared_distance = np.inf
        for k in range(blend_count):
            patch = patch_indices[n, k]
            for a in range(dimension):
                total = 0.0
                for x in range(column_count):
                    total += dual_axes[patch, a, x] * (points[n, x] - polynomials[patch, x, 0])
                if k > 0:  # The first projection is a better initial value than the point itself.
                    for x in range(column_count):
                        total += dual_axes[patch, a, x] * (projections[0, x] - points[n, x])
                coordinates[a] = min(max(total, bounds[patch, 0, a]), bounds[patch, 1, a])
                previous_step[a] = 0
            step_scale = 1.0
            squared_overshoot = 0.0
            for _ in range(_MAX_ITERATIONS):
                for t in range(1, term_count):
                    parent = recurrence[t, 0]
                    axis = recurrence[t, 1]
                    for a in range(dimension + 1):
                        monomials[a, t] = monomials[a, parent] * coordinates[axis]
                    monomials[axis, t] += monomials[dimension, parent]
                for a in range(dimension + 1):
                    for x in range(column_count):
                        total = 0.0
                        for t in range(term_count):
                            total += monomials[a, t] * polynomials[patch, x, t]
                        local[a, x] = total
                for x in range(column_count):
                    projections[k, x] = local[dimension, x]
                squared_step = 0.0
                squared_overshoot = 0.0
                step_product = 0.0
                squared_previous_step = 1e-30
                # The tangents are nearly orthogonal, so coordinate descent replaces a linear solve.
                for a in range(dimension):
                    residual = 0.0
                    squared_tangent = 1e-300
                    for x in range(column_count):
                        residual += local[a, x] * (points[n, x] - projections[k, x])
                        squared_tangent += local[a, x] ** 2
                    target = coordinates[a] + min(max(step_scale * residual / squared_tangent, -1.0), 1.0)
                    step[a] = min(max(target, bounds[patch, 0, a]), bounds[patch, 1, a]) - coordinates[a]
                    coordinates[a] += step[a]
                    squared_overshoot += ((target - coordinates[a]) / step_scale) ** 2
                    squared_step += step[a] ** 2
                    step_product += step[a] * previous_step[a]
                    squared_previous_step += previous_step[a] ** 2
                    previous_step[a] = step[a]
                    for x in range(column_count):
                        projections[k, x] += step[a] * local[a, x]
                if squared_step < (_STEP_TOLERANCE * step_scale) ** 2:
                    break
                # Full steps oscillate when the point is far from the convex side of a patch.
                if step_product < -0.3 * squared_previous_step:
                    step_scale /= 1 - step_product / squared_previous_step
            squared_distance = 0.0
            for x in range(column_count):
                squared_distance += (points[n, x] - projections[k, x]) ** 2
            taper = 1 - (centre_distances[n, k] / (centre_distances[n, blend_count] + 1e-300)) ** 2 + 1e-9
            radial_penalty = 1.0  # A polynomial is most accurate at its origin.
            for a in range(dimension):
                radial_penalty += coordinates[a] ** 2 / (2 * dimension)
            weights[k] = taper / (radial_penalty**2 * (1 + squared_overshoot / _OVERSHOOT_SCALE**2)) ** 2
            if squared_distance < min_squared_distance:
                nearest = k
                min_squared_distance = squared_distance
        total_weight = 0.0
        for k in range(blend_count):
            squared_separation = 0.0
            for x in range(column_count):
                squared_separation += (projections[k, x] - projections[nearest, x]) ** 2
            agreement = max(0.0, 1 - squared_separation / radii[patch_indices[n, nearest]] ** 2)
            weight = weights[k] * agreement**2
            total_weight += weight
            for x in range(column_count):
                blended[n, x] += weight * projections[k, x]
        for x in range(column_count):
            blended[n, x] /= total_weight
    return blended
