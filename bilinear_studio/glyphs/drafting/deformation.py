"""Fitting a donor outline to a target descriptor, by Gauss-Newton steps over linear deformation modes.

The modes keep lines straight, stems vertical and corners sharp.
"""

import numpy as np

from bilinear_studio.glyphs.drafting.descriptors import (
    AREA,
    BOTTOM,
    DESCRIPTOR_SIZE,
    LEFT,
    MARGIN,
    RIGHT,
    WIDTH,
    GlyphDescriptor,
    compute_frame_scale,
    get_blur_kernels,
    get_ink_size,
    render_blurred,
    subdivide_curves,
)
from bilinear_studio.glyphs.outlines import SLANT_PIVOT, compute_union, concatenate_segments, simplify_glyph
from bilinear_studio.glyphs.typeface import Glyph

_SEPARABLE_KNOTS = np.linspace(0.08, 0.92, 7)
_REGIONAL_KNOTS = np.array([0.12, 0.5, 0.88])
_STEP_COUNT = 4

# Penalty weights, relative to a squared pixel error.
_MODE_PENALTY = 0.15  # For one unit of any mode.
_BOUNDS_PENALTY = 3.0  # For moving an outermost node by one pixel.
_CONSTRAINT_PENALTY = 300.0  # For an error of one pixel in a snapped height or stroke width.


def find_straight_curves(curves: np.ndarray) -> np.ndarray:
    """Return a mask [n] of the lines in `curves` [n, 4, 2], with a tolerance relative to their extent."""
    line_mask: np.ndarray = np.abs(np.diff(curves, 2, axis=1)).max(axis=(1, 2)) < 1e-4 * np.ptp(curves)
    return line_mask


def compute_end_tangents(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the unit tangents [n, 2] at the start and end of each curve, even if a handle is on its node."""
    tangents = np.array([[1, 1e-4, 1e-8], [1e-8, 1e-4, 1]]) @ np.diff(curves, axis=1)
    tangents /= np.hypot(tangents[..., :1], tangents[..., 1:]) + 1e-30
    return tangents[:, 0], tangents[:, 1]


def _evaluate_gaussian_basis(coordinates: np.ndarray, knots: np.ndarray) -> np.ndarray:
    basis: np.ndarray = np.exp(-(((coordinates[..., None] - knots) / (knots[1] - knots[0])) ** 2))
    return basis


def _compute_thickening(incoming: np.ndarray, outgoing: np.ndarray) -> np.ndarray:
    """Return displacements [n, 2, 3] that thicken stems, bars and one diagonal, from tangents [n, 2]."""
    normals = np.stack([incoming, outgoing], axis=1)[..., ::-1] * (1, -1)
    x = normals[..., 0]
    y = normals[..., 1]
    normal_offsets = np.stack([x * x, y * y, x * y], axis=-1)
    transposed = normals.swapaxes(1, 2)
    return np.linalg.solve(transposed @ normals + 0.02 * np.eye(2), transposed @ normal_offsets)


def _compute_modes(curves: np.ndarray, successors: np.ndarray) -> np.ndarray:
    """Return the displacements [n, 4, 2, mode_count] of `curves` [n, 4, 2], in pixels per typical change."""
    line_mask = find_straight_curves(curves)
    start_tangents, end_tangents = compute_end_tangents(curves)
    chords = curves[:, 3] - curves[:, 0]
    lengths = np.hypot(*chords.T)
    is_axis_aligned = np.abs(chords) < 0.03 * lengths[:, None]  # [n, 2]: vertical, horizontal.
    diagonal_fraction = lengths[line_mask & ~is_axis_aligned.any(axis=1)].sum() / lengths.sum()
    nonlinear_scale = 0.5 * max(1 - 2 * diagonal_fraction, 0.25)  # Nonlinear modes kink crossing diagonals.
    coordinates = curves / DESCRIPTOR_SIZE

    # Separable modes: dx is a function of x alone, and dy of y alone.
    profiles = np.concatenate([
        np.full((*coordinates.shape, 1), 2.0),
        4 * (coordinates[..., None] - 0.5),
        _evaluate_gaussian_basis(coordinates, _SEPARABLE_KNOTS) * nonlinear_scale,
    ], axis=-1)  # fmt: skip
    separable_modes = np.concatenate([profiles * [[1], [0]], profiles * [[0], [1]]], axis=-1)

    # Node modes: stroke thickness and small regional translations. Handles keep their directions.
    incoming_tangents = np.empty_like(end_tangents)
    incoming_tangents[successors] = end_tangents
    thickening = _compute_thickening(incoming_tangents, start_tangents)
    nodes = coordinates[:, 0]
    axis_weights = _evaluate_gaussian_basis(nodes, _REGIONAL_KNOTS)
    region_weights = (axis_weights[:, 0, :, None] * axis_weights[:, 1, None]).reshape(-1, 1, 9) * 0.3
    offsets = np.concatenate([
        thickening @ np.array([[0.8, 0.4, 0], [0.5, -0.4, 0], [0, 0, 0.4]]),  # Weight, contrast and stress.
        thickening[..., :2] * (nodes[:, None] - 0.5) * 0.3,
        region_weights * [[1], [0]],
        region_weights * [[0], [1]],
    ], axis=-1)  # fmt: skip
    for axis in (0, 1, 0, 1):  # Both ends of an axis-aligned line move equally across it.
        starts = np.flatnonzero(line_mask & is_axis_aligned[:, axis])
        ends = successors[starts]
        offsets[starts, axis] = offsets[ends, axis] = (offsets[starts, axis] + offsets[ends, axis]) / 2
    node_modes = np.stack([offsets, offsets, offsets[successors], offsets[successors]], axis=1)
    chord_changes = offsets[successors] - offsets
    handles = curves[:, 1:3] - curves[:, ::3]
    for end, tangents in enumerate((start_tangents, end_tangents)):
        projected_lengths = np.maximum((chords * tangents).sum(axis=1), 0.4 * lengths + 0.05)
        node_modes[:, 1 + end] += (
            handles[:, end, :, None] * (tangents[:, None] @ chord_changes) / projected_lengths[:, None, None]
        )

    # Tension modes: longer handles make bowls squarer.
    tension_modes = np.zeros((*curves.shape, 2))
    turn_sines = (
        start_tangents[:, 0] * end_tangents[:, 1] - start_tangents[:, 1] * end_tangents[:, 0]
    ) * ~line_mask
    tension_weights = np.column_stack([turn_sines**2, 0.4 * turn_sines**3])
    tension_modes[:, 1:3] = handles[..., None] * tension_weights[:, None, None] * 0.08

    modes = np.concatenate([separable_modes, node_modes, tension_modes], axis=-1)
    line_starts = modes[line_mask, 0]
    line_ends = modes[line_mask, 3]
    modes[line_mask, 1] = (2 * line_starts + line_ends) / 3
    modes[line_mask, 2] = (line_starts + 2 * line_ends) / 3
    return modes


class OutlineFit:
    """The outline of `donor`, deformed to match the target `metrics` [6] and `image`.

    Attributes:
        advance: The target's advance width in ems.
        successors: The index [n] of the segment that follows each segment.
        cost: The squared image error plus the deformation penalty, divided by the norm of `image`.
    """

    def __init__(self, donor: GlyphDescriptor, metrics: np.ndarray, image: np.ndarray) -> None:
        self._segment_counts = [len(contour) for contour in donor.glyph.contours]
        self._scale = compute_frame_scale(metrics)
        self._origin = metrics[[LEFT, BOTTOM]] - MARGIN
        self.advance = float(metrics[[LEFT, WIDTH, RIGHT]].sum())
        curves, self.successors = concatenate_segments([donor.glyph])
        curves[..., 0] -= donor.slant * (curves[..., 1] - SLANT_PIVOT)
        size_ratio = get_ink_size(metrics) / get_ink_size(donor.metrics)
        self._initial_curves = ((curves - donor.metrics[[LEFT, BOTTOM]]) * size_ratio + MARGIN) * self._scale
        self._modes = _compute_modes(self._initial_curves, self.successors)
        self._fit_coefficients(
            image.reshape(DESCRIPTOR_SIZE, DESCRIPTOR_SIZE), metrics[AREA] * self._scale.prod()
        )

    def _fit_coefficients(self, image: np.ndarray, area: float) -> None:
        """Fit the mode coefficients to `image` and `area`, in square pixels."""
        mode_count = self._modes.shape[-1]
        segment_indices, midpoint_weights, chord_weights = subdivide_curves(self._initial_curves)
        weights = np.stack([midpoint_weights, chord_weights], axis=1)
        # The x, y, dx and dy of the outline's m steps, [4, m], and their derivatives [4, m, mode_count].
        initial_steps = (weights @ self._initial_curves[segment_indices]).reshape(-1, 4).T
        step_modes = weights @ self._modes.reshape(-1, 4, 2 * mode_count)[segment_indices]
        step_modes = step_modes.reshape(-1, 4, mode_count).swapaxes(0, 1)
        nodes = self._initial_curves[:, 0]
        bounds_modes = self._modes[[*nodes.argmin(axis=0), *nodes.argmax(axis=0)], 0, [0, 1, 0, 1]]
        regularizer = _BOUNDS_PENALTY * bounds_modes.T @ bounds_modes + _MODE_PENALTY * np.eye(mode_count)
        area_weight = 1 / (area + 1)
        self._coefficients = np.zeros(mode_count)
        for iteration in range(_STEP_COUNT + 1):
            x, y, dx, dy = initial_steps + step_modes @ self._coefficients
            image_error = render_blurred(x, y, dy) - image
            if iteration == _STEP_COUNT:
                break
            area_error = x @ dy - area
            x_kernels = get_blur_kernels(x)
            y_kernels = get_blur_kernels(y)
            swept_areas = step_modes[0] * dy[:, None] - step_modes[1] * dx[:, None]
            area_gradient = swept_areas.sum(axis=0)
            if iteration % 2 == 0:  # Each Hessian serves two iterations.
                kernel_gram = (x_kernels @ x_kernels.T) * (y_kernels @ y_kernels.T)
                swept_float32 = swept_areas.astype(np.float32)
                image_hessian = swept_float32.T @ kernel_gram @ swept_float32
                self._hessian = (
                    image_hessian + area_weight * np.outer(area_gradient, area_gradient) + regularizer
                )
                inverse_hessian = np.linalg.inv(self._hessian)
            image_gradient = ((y_kernels @ image_error) * x_kernels).sum(axis=1) @ swept_areas
            gradient = (
                image_gradient + area_weight * area_error * area_gradient + regularizer @ self._coefficients
            )
            self._coefficients -= inverse_hessian @ gradient
        penalty = _MODE_PENALTY * self._coefficients @ self._coefficients
        self.cost = float((image_error**2).sum() + penalty) / float((image**2).sum() + 1e-6) ** 0.5

    def compute_curves(self) -> np.ndarray:
        """Return the deformed, unslanted curves [n, 4, 2], in ems."""
        curves: np.ndarray = (
            self._initial_curves + self._modes @ self._coefficients
        ) / self._scale + self._origin
        return curves

    def compute_node_jacobian(self) -> np.ndarray:
        """Return the derivatives [n, 2, mode_count] of the nodes, in ems, by the mode coefficients."""
        jacobian: np.ndarray = self._modes[:, 0] / self._scale[:, None]
        return jacobian

    def apply_constraints(self, jacobian: np.ndarray, changes: np.ndarray) -> None:
        """Change m functions of the nodes, `jacobian` [m, mode_count], by `changes` [m] at minimum cost."""
        weight = _CONSTRAINT_PENALTY * self._scale.prod()
        hessian = self._hessian + weight * jacobian.T @ jacobian
        self._coefficients += np.linalg.solve(hessian, weight * jacobian.T @ changes)

    def build_glyph(self, curves: np.ndarray) -> Glyph:
        """Return the glyph of `curves` [n, 4, 2], merging any loop where thickening reversed a short edge."""
        glyph = Glyph(tuple(np.split(curves[:, :3], np.cumsum(self._segment_counts)[:-1])), self.advance)
        initial_chords = self._initial_curves[:, 3] - self._initial_curves[:, 0]
        is_reversed = ((curves[:, 3] - curves[:, 0]) * initial_chords).sum(axis=1) < 0
        return simplify_glyph(compute_union(glyph), min_area=2e-4) if is_reversed.any() else glyph
