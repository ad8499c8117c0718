"""A surface as local patches, blended by a partition of unity (section 1 of the paper)."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.surfaces.polynomials import (
    differentiate_monomials,
    evaluate_monomials,
    get_monomial_recurrence,
)

if TYPE_CHECKING:
    from scipy.spatial import KDTree

# The number of nearest patches that a projection blends.
_FLAT_BLEND_COUNT = 12
_CURVED_BLEND_COUNT = 4
# Within these limits, one matrix product finds the nearest centres faster than a k-d tree.
_MIN_BRUTE_FORCE_COLUMNS = 32
_MAX_BRUTE_FORCE_PATCHES = 1000
_MAX_QUERY_BATCH_ELEMENTS = 2**21


@dataclass(frozen=True)
class Surface:
    """P patches of dimension d in a space of D columns. Lengths are in `units`.

    Attributes:
        centres: A point of each patch, in the samples' own units, shape [P, D].
        axes: Each patch's orthonormal principal axes, by decreasing variance, shape [P, d, D].
        spreads: The standard deviation of the samples along each axis, shape [P, d].
        radii: The standard deviation of each patch's Gaussian influence, shape [P].
        bounds: Each patch's lower and upper local coordinates, in standard deviations, shape [P, 2, d].
            None if the patches are unbounded.
        bends: The coefficients of each patch's offset from its plane, as a polynomial in its local
            coordinates, shape [P, T, D]. None if the patches are flat.
        scales: The unit of each column in distances, shape [D]. None if the columns are not scaled.
    """

    centres: np.ndarray
    axes: np.ndarray
    spreads: np.ndarray
    radii: np.ndarray
    bounds: np.ndarray | None = None
    bends: np.ndarray | None = None
    scales: np.ndarray | None = None

    @property
    def dimension(self) -> int:
        """The intrinsic dimension d."""
        return int(self.axes.shape[1])

    @cached_property
    def units(self) -> np.ndarray:
        """The unit of each column in distances, shape [D]: `scales`, or ones."""
        return np.ones(self.centres.shape[1]) if self.scales is None else self.scales

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the attributes that are not None, by name, as `from_arrays` reads them."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> Self:
        """Construct a surface from stored arrays.

        Args:
            arrays: The result of `Surface.arrays`. Other keys are ignored.
            prefix: The text before each attribute's name in the keys.

        Raises:
            ValueError: An array is not finite, or the shapes are inconsistent.
        """
        patch_count, dimension, column_count = np.shape(arrays[prefix + "axes"])
        shapes = {
            "centres": (patch_count, column_count),
            "axes": (patch_count, dimension, column_count),
            "radii": (patch_count,),
            "spreads": (patch_count, dimension),
            "bounds": (patch_count, 2, dimension),
            "scales": (column_count,),
            "bends": (patch_count, -1, column_count),
        }
        attributes = {
            name: np.asarray_chkfinite(arrays[prefix + name]).reshape(shape)
            for name, shape in shapes.items()
            if prefix + name in arrays
        }
        return cls(**attributes)

    def project(self, points: np.ndarray, reach: float = np.inf) -> np.ndarray:
        """Find the nearest surface points.

        Args:
            points: Shape [..., D].
            reach: A limit on local coordinates, in standard deviations, applied in addition to `bounds`.

        Returns:
            Surface points, shape [..., D].

        Raises:
            InputError: `points` does not have D columns, or is not finite.
        """
        points = np.asarray(points)
        rows = self._to_scaled_rows(points)
        project_batch = self._project_flat if self.bends is None else self._project_curved
        batch_size = max(1, _MAX_QUERY_BATCH_ELEMENTS // (_FLAT_BLEND_COUNT * self.axes[0].size))
        batches = [
            project_batch(rows[start : start + batch_size], reach)
            for start in range(0, len(rows), batch_size)
        ]
        projections: np.ndarray = (np.concatenate(batches or [rows]) * self.units).reshape(points.shape)
        return projections

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Measure the distance to the surface.

        Args:
            points: Shape [..., D].

        Returns:
            Distances in `units`, shape [...].
        """
        distances: np.ndarray = np.linalg.norm((points - self.project(points)) / self.units, axis=-1)
        return distances

    def tangents(self, points: np.ndarray) -> np.ndarray:
        """Compute the tangent space of the nearest patch.

        Args:
            points: Points on the surface, shape [..., D].

        Returns:
            Orthonormal tangent vectors, shape [..., d, D].
        """
        points = np.asarray(points)
        rows = self._to_scaled_rows(points)
        patch = self._find_nearest_centres(rows, 1)[1][:, 0]
        jacobians = self.axes[patch] * self.spreads[patch, :, None]
        if self.bends is not None:
            coordinates = (
                np.matvec(self.axes[patch], rows - self._scaled_centres[patch]) / self.spreads[patch]
            )
            coordinates = coordinates.clip(*self._clip_bounds(np.inf)[patch].swapaxes(0, 1))
            derivatives = differentiate_monomials(coordinates, self.bends.shape[1])
            jacobians = jacobians + derivatives @ self.bends[patch]
        tangents = np.linalg.qr((jacobians * self.units).mT).Q.mT
        return tangents.reshape(*points.shape[:-1], *self.axes.shape[1:])

    def spread_points(self, count: int, seed: int = 0, reach: float = 2.5) -> np.ndarray:
        """Sample random surface points, equally many from each patch.

        Args:
            count: The number of points.
            seed: The random seed.
            reach: A limit on local coordinates, in standard deviations.

        Returns:
            Surface points, shape [count, D].
        """
        patch = np.arange(count) * len(self.centres) // max(count, 1)
        low, high = self._clip_bounds(reach)[patch].swapaxes(0, 1)
        coordinates = np.random.default_rng(seed).uniform(low, high, low.shape)
        points = self._scaled_centres[patch] + np.vecmat(coordinates * self.spreads[patch], self.axes[patch])
        if self.bends is not None:
            points += np.vecmat(evaluate_monomials(coordinates, self.bends.shape[1]), self.bends[patch])
        return self.project(points * self.units)

    def influence(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Evaluate the partition of unity.

        Args:
            rows: Points divided by `units`, shape [N, D].

        Returns:
            The indices of the K nearest patches, shape [N, K], or [1, K] if those are all the patches,
            and their weights, shape [N, K], which sum to 1.
        """
        patch_indices, _, weights = self._weight_nearest_patches(rows)
        return np.arange(len(self.centres))[patch_indices], weights

    def _weight_nearest_patches(self, rows: np.ndarray) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
        """Return patch indices [N, K], the offsets [N, K, D] from their centres, and weights [N, K].

        The indices are None if every patch is used, because indexing with None copies nothing.
        """
        uses_all = len(self.centres) <= _FLAT_BLEND_COUNT
        indices = None if uses_all else self._tree.query(rows, _FLAT_BLEND_COUNT)[1]
        offsets = rows[:, None] - self._scaled_centres[indices]
        exponents = np.vecdot(offsets, offsets) / (-2 * self.radii[indices] ** 2)
        weights = np.exp(exponents - exponents.max(axis=-1, keepdims=True))
        return indices, offsets, weights / weights.sum(axis=-1, keepdims=True)

    def _project_flat(self, rows: np.ndarray, max_coordinate: float) -> np.ndarray:
        """Blend the projections of `rows` [N, D] on to the nearest planes (equation 1)."""
        indices, offsets, weights = self._weight_nearest_patches(rows)
        axes = self.axes[indices]
        spreads = self.spreads[indices]
        coordinates = (axes @ offsets[..., None])[..., 0] / spreads
        if self.bounds is None:
            low, high = -max_coordinate, max_coordinate
        else:
            low, high = np.moveaxis(self._clip_bounds(max_coordinate)[indices], 2, 0)
        components = np.minimum(np.maximum(coordinates, low), high) * spreads * weights[..., None]
        in_plane = components.reshape(len(rows), 1, -1) @ axes.reshape(len(axes), -1, axes.shape[-1])
        projections: np.ndarray = (weights[:, None] @ self._scaled_centres[indices] + in_plane)[:, 0]
        return projections

    def _project_curved(self, rows: np.ndarray, max_coordinate: float) -> np.ndarray:
        from bilinear_studio.surfaces.projection_kernel import project_on_curved_patches

        centre_distances, patch_indices = self._find_nearest_centres(rows, _CURVED_BLEND_COUNT + 1)
        projections: np.ndarray = project_on_curved_patches(
            rows,
            patch_indices=patch_indices,
            centre_distances=centre_distances,
            polynomials=self._polynomials,
            dual_axes=self._dual_axes,
            bounds=self._clip_bounds(max_coordinate),
            radii=self.radii,
            recurrence=get_monomial_recurrence(self.dimension, self._polynomials.shape[2]),
        )
        return projections

    def _find_nearest_centres(self, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances [N, count] from `rows` [N, D] to the nearest centres, and their indices."""
        if (
            rows.shape[1] < _MIN_BRUTE_FORCE_COLUMNS
            or not count < len(self.centres) <= _MAX_BRUTE_FORCE_PATCHES
        ):
            distances, indices = self._tree.query(rows, range(1, count + 1))
            return distances, indices
        rows = rows - self._scaled_centres[0]
        centres = self._scaled_centres - self._scaled_centres[0]
        # A row's own squared norm does not affect the ranking, so it is added after the selection.
        scores = np.vecdot(centres, centres) - 2 * rows @ centres.T
        indices = (
            scores.argmin(axis=1)[:, None] if count == 1 else scores.argpartition(range(count))[:, :count]
        )
        squared_distances = np.take_along_axis(scores, indices, 1) + np.vecdot(rows, rows)[:, None]
        return np.sqrt(squared_distances.clip(0)), np.ascontiguousarray(indices)

    def _to_scaled_rows(self, points: np.ndarray) -> np.ndarray:
        """Validate `points` [..., D], and return them as contiguous rows [N, D] divided by `units`."""
        column_count = self.centres.shape[1]
        if points.shape[-1:] != (column_count,):
            raise InputError(
                f"The surface has {column_count} columns, but the points have {np.shape(points.T)[0]}."
            )
        if not (is_finite := np.isfinite(points)).all():
            raise InputError(
                f"points must be finite, got {points[~is_finite][0]}. Complete a point with missing values."
            )
        return np.ascontiguousarray(points.reshape(-1, column_count) / self.units, float)

    def _clip_bounds(self, max_coordinate: float) -> np.ndarray:
        if self.bounds is None:
            limits = [[-max_coordinate], [max_coordinate]]
            return np.full((len(self.centres), 2, self.dimension), limits, float)
        return self.bounds.clip(-max_coordinate, max_coordinate)

    @cached_property
    def _scaled_centres(self) -> np.ndarray:
        centres: np.ndarray = self.centres / self.units
        return centres

    @cached_property
    def _tree(self) -> KDTree:
        from scipy.spatial import KDTree

        return KDTree(self._scaled_centres)

    @cached_property
    def _polynomials(self) -> np.ndarray:
        """Each patch's centre, plane and curvature as one polynomial, shape [P, D, T]."""
        coefficients = np.array(self.bends, float)
        coefficients[:, 0] += self._scaled_centres
        coefficients[:, 1 : self.dimension + 1] += self.axes * self.spreads[..., None]
        return np.ascontiguousarray(coefficients.mT)

    @cached_property
    def _dual_axes(self) -> np.ndarray:
        """The maps from an offset to each patch's local coordinates, shape [P, d, D]."""
        return np.ascontiguousarray(self.axes / self.spreads[..., None], float)


def nearest_points(surface: Surface, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Project a batch of queries, some of which may have missing values.

    Args:
        surface: The surface to project on to.
        queries: Shape [M, D].

    Returns:
        The nearest surface points, shape [M, D], and their distances in `surface.units`, shape [M]. Both
        are NaN for a query that is not finite.
    """
    is_finite = np.isfinite(queries).all(axis=1)
    points = np.full(queries.shape, np.nan)
    points[is_finite] = surface.project(queries[is_finite])
    return points, np.linalg.norm((points - queries) / surface.units, axis=1)
