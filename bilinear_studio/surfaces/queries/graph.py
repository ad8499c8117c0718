"""A neighbour graph over evenly spaced surface points. Queries start from it, to avoid local optima."""

from dataclasses import replace
from functools import cached_property
from weakref import finalize

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.spatial.distance import cdist

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.linalg import sample_farthest_points
from bilinear_studio.surfaces.surface import Surface

_NODE_COUNTS = (300, 2000)  # For a curve, and for any higher dimension.
_MIN_EDGE_COSINE = 0.7  # Between an edge and the tangent space at both of its ends.
_MIN_COLLINEAR_COSINE = 0.9
_MIN_FORWARD_COSINE = 0.5  # Lower, because a patch around a bend also shows that there is no gap.
_MIN_GAP_RATIO = 0.5  # Half a gap over the distance to its midpoint. Less is ordinary patch spacing.
_BRIDGE_NEIGHBOUR_COUNT = 8  # Projections are blended, so every patch near a gap must extend across it.
_MAX_GAP_DEVIATIONS = 25  # The longest gap that random sampling leaves, in patch standard deviations.
_MAX_START_ELEMENTS = 12_000  # Starting points times the number of elements in each one's tangents.


class SurfaceGraph:
    """A graph that covers a surface. Its points are in graph units: the samples' own, divided by `units`.

    Attributes:
        units: The unit of each column, shape [D].
        dimension: The surface's dimension d.
        nodes: Surface points, shape [N, D].
        radius: The root mean square distance of the nodes from their mean.
        spacing: An upper bound on the distance from a surface point to its nearest node.
        tolerance: The residual up to which a point satisfies a query's constraints.
        max_start_count: The limit on starting points for one query.
        varying_columns: Whether each column varies over the surface, shape [D].
    """

    def __init__(self, surface: Surface) -> None:
        self._surface = _bridge_sampling_gaps(surface)
        self.units = surface.units
        self.dimension = surface.dimension
        curve_node_count, sheet_node_count = _NODE_COUNTS
        min_node_count = sheet_node_count if self.dimension > 1 else curve_node_count
        node_count = max(min_node_count, min(2 * len(surface.centres), 2 * sheet_node_count))
        candidates = surface.spread_points(4 * node_count) / self.units
        if self.dimension == 1 and surface.bounds is not None:
            bridge_candidates = self._surface.spread_points(8 * node_count, reach=np.inf) / self.units
            candidates = np.vstack([candidates, bridge_candidates])
        indices, covering_radius = sample_farthest_points(candidates, node_count)
        self.nodes: np.ndarray = candidates[indices]
        self.radius = max(float(np.linalg.norm(self.nodes.std(axis=0))), float(np.finfo(float).tiny))
        self.spacing = max(1.5 * covering_radius, 0.01 * self.radius)
        # Only a curve can be disconnected by a random gap between its samples.
        patch_length = min(4 * float(np.median(surface.spreads[:, 0])), self.radius / 2)
        self._max_edge_length = max(4 * self.spacing, patch_length if self.dimension == 1 else 0)
        self.tolerance = 0.01 * self.radius
        self.max_start_count = max(24, _MAX_START_ELEMENTS // (self.dimension * self.nodes.shape[1]))
        self.varying_columns = np.ptp(self.nodes, axis=0) > 1e-9 * self.radius

    def to_graph_units(self, points: np.ndarray, *, allow_missing: bool = False) -> np.ndarray:
        """Validate and scale a query's `points` [..., D], which must be finite unless `allow_missing`."""
        points = np.atleast_1d(np.asarray(points, float))
        if points.shape[-1] != self.nodes.shape[1]:
            raise InputError(
                f"The query has {points.shape[-1]} coordinates and the surface has {self.nodes.shape[1]}."
            )
        if not allow_missing and not np.isfinite(points).all():
            invalid_value = points[~np.isfinite(points)][0]
            raise InputError(f"This query needs a finite value for every coordinate, got {invalid_value}.")
        scaled: np.ndarray = points / self.units
        return scaled

    def project_points(self, points: np.ndarray) -> np.ndarray:
        """Return the surface points [M, D] nearest to `points` [M, D]."""
        projections: np.ndarray = self._surface.project(points * self.units) / self.units
        return projections

    def compute_tangents(self, points: np.ndarray) -> np.ndarray:
        """Return orthonormal tangent vectors [M, d, D] at surface `points` [M, D]."""
        tangents: np.ndarray = self._surface.tangents(points * self.units) / self.units
        return tangents if (self.units == 1).all() else np.linalg.qr(tangents.mT).Q.mT

    @cached_property
    def edges(self) -> csr_array:
        """Symmetric edge lengths, shape [N, N]. An edge is tangent to the surface, so none crosses a fold."""
        node_count = len(self.nodes)
        distances = cdist(self.nodes, self.nodes)
        np.fill_diagonal(distances, np.inf)
        degree = min(6 * self.dimension + 6, 30, node_count - 1)
        sources = np.repeat(np.arange(node_count), degree)
        targets = np.argpartition(distances, degree - 1, axis=1)[:, :degree].ravel()
        tangents = self.compute_tangents(self.nodes)

        # Beside a gap all the nearest nodes are on one side, so add the nearest along each tangent direction.
        forward_offsets = _compute_forward_offsets(self.nodes, tangents[:, 0])
        for sign in (1, -1):
            is_collinear = sign * forward_offsets > _MIN_COLLINEAR_COSINE * distances
            sources = np.r_[sources, np.arange(node_count)]
            targets = np.r_[targets, np.where(is_collinear, distances, np.inf).argmin(axis=1)]
        lengths = distances[sources, targets]
        chords = (self.nodes[targets] - self.nodes[sources])[..., None]
        tangential_lengths = np.minimum(
            np.linalg.norm(tangents[sources] @ chords, axis=(1, 2)),
            np.linalg.norm(tangents[targets] @ chords, axis=(1, 2)),
        )
        is_tangential = tangential_lengths >= _MIN_EDGE_COSINE * lengths
        is_edge = (lengths < self.spacing) | ((lengths < self._max_edge_length) & is_tangential)
        sources, targets = np.unique([sources[is_edge], targets[is_edge]], axis=1)
        edges = csr_array((distances[sources, targets], (sources, targets)), shape=distances.shape)
        return edges.maximum(edges.T)

    def label_components(self, node_indices: np.ndarray) -> np.ndarray:
        """Return each node's connected component [M], from 0, in the subgraph on `node_indices` [M]."""
        return csgraph.connected_components(self.edges[node_indices][:, node_indices], directed=False)[1]

    def compute_box_distances(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return each node's distance [N] from the box between `low` [D] and `high` [D]."""
        is_bounded = np.isfinite(low) | np.isfinite(high)
        nodes = self.nodes[:, is_bounded]
        distances: np.ndarray = np.linalg.norm(nodes.clip(low[is_bounded], high[is_bounded]) - nodes, axis=1)
        return distances

    def move_into_boxes(
        self, points: np.ndarray, low: np.ndarray, high: np.ndarray, max_iterations: int = 12
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move `points` [M, D] along the surface towards boxes, by trust-region Gauss-Newton steps.

        `low` and `high` have shape [M, D] or [D]. Returns the final points [M, D], and the residual
        distance [M] of each from its box.
        """
        points = points.copy()
        low = np.broadcast_to(low, points.shape)
        high = np.broadcast_to(high, points.shape)
        residuals = np.linalg.norm(points.clip(low, high) - points, axis=1)
        trust_radii = np.full(len(points), 2 * self.spacing)
        for _ in range(max_iterations):
            active = np.flatnonzero((residuals > 1e-5 * self.radius) & (trust_radii > 1e-3 * self.radius))
            if not len(active):
                break
            current = points[active]
            active_low = low[active]
            active_high = high[active]
            tangents = self.compute_tangents(current)
            jacobians = tangents * ((current <= active_low) | (current >= active_high))[:, None]
            descent = jacobians @ (current.clip(active_low, active_high) - current)[..., None]
            steps = np.linalg.solve(jacobians @ jacobians.mT + 1e-6 * np.eye(self.dimension), descent)
            full_lengths = np.linalg.norm(steps, axis=(1, 2)) + 1e-12 * self.radius
            lengths = np.minimum(full_lengths, trust_radii[active])
            trial = self.project_points(
                current + (steps.mT @ tangents)[:, 0] * (lengths / full_lengths)[:, None]
            )
            trial_residuals = np.linalg.norm(trial.clip(active_low, active_high) - trial, axis=1)
            improved = trial_residuals < residuals[active]
            trust_radii[active] = np.where(
                trial_residuals < 0.99 * residuals[active], 2 * lengths, lengths / 4
            )
            points[active[improved]] = trial[improved]
            residuals[active[improved]] = trial_residuals[improved]
        return points, residuals

    def select_solutions(
        self, residuals: np.ndarray, *, prefer_exact: bool, tolerance: float = 0.0
    ) -> np.ndarray:
        """Return a mask [M] of the `residuals` within tolerance, or with `prefer_exact` of any near zero."""
        is_exact = residuals <= 1e-3 * self.radius
        return is_exact if prefer_exact and is_exact.any() else residuals <= max(tolerance, self.tolerance)


def _bridge_sampling_gaps(surface: Surface) -> Surface:
    """Return a copy in which a curve's patches extend to the middle of each random gap in its samples."""
    if surface.dimension > 1 or surface.bounds is None:
        return replace(surface)  # A reference to the original would keep it in the cache for ever.
    centres = surface.centres / surface.units
    distances = cdist(centres, centres)
    forward_offsets = _compute_forward_offsets(centres, surface.axes[:, 0])
    radius = float(np.linalg.norm(centres.std(axis=0)))
    max_gap = min(_MAX_GAP_DEVIATIONS * float(np.median(surface.spreads)), radius / 2)
    extents = np.abs(surface.bounds[..., 0]) * surface.spreads
    is_collinear = (
        np.minimum(np.abs(forward_offsets), np.abs(forward_offsets.T)) > _MIN_COLLINEAR_COSINE * distances
    )
    for side, sign in enumerate((-1, 1)):
        forward_distances = np.where(
            sign * forward_offsets > _MIN_FORWARD_COSINE * distances, distances, np.inf
        )
        neighbours = np.argsort(forward_distances)[:, :_BRIDGE_NEIGHBOUR_COUNT]
        neighbour_distances = np.take_along_axis(forward_distances, neighbours, 1).clip(max=max_gap)
        # Up to the midpoint of a gap, a projection blends only the patches on this side.
        midpoints = (np.c_[np.zeros(len(centres)), neighbour_distances[:, :-1]] + neighbour_distances) / 2
        is_gap = (
            (neighbour_distances < max_gap)
            & np.take_along_axis(is_collinear, neighbours, 1)
            & (neighbour_distances - midpoints > _MIN_GAP_RATIO * midpoints)
        )
        extents[:, side] = np.maximum(extents[:, side], np.where(is_gap, 1.2 * midpoints, 0).max(axis=1))
    return replace(surface, bounds=(extents * [-1, 1] / surface.spreads)[..., None])


def _compute_forward_offsets(points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return [N, N], where entry (i, j) is (points[j] − points[i]) · directions[i]."""
    products = points @ directions.T
    offsets: np.ndarray = (products - products.diagonal()).T
    return offsets


_graph_cache: dict[int, SurfaceGraph] = {}


def get_surface_graph(surface: Surface) -> SurfaceGraph:
    """Return the graph of `surface`, which is built on first use and cached for the surface's lifetime."""
    if id(surface) not in _graph_cache:
        _graph_cache[id(surface)] = SurfaceGraph(surface)
        finalize(surface, _graph_cache.pop, id(surface), None)
    return _graph_cache[id(surface)]


def prepare_queries(surface: Surface) -> None:
    """Build the graph and its edges now, so that the first query is fast."""
    _ = get_surface_graph(surface).edges
