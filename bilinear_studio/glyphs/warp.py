"""The Coulomb warp (section 5.1): a shape as the displacements that map a plate of particles onto it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bilinear_studio.core.errors import InputError

MAX_WARP_PIXELS = 2048 * 2048
# Sixteen samples per pixel, as in the paper's fourfold grid, but with no two in the same row or column.
_SUBPIXEL_OFFSETS = (np.arange(16)[:, None] * (1, 7) % 16 + 0.5) / 16 - 0.5
_PARTICLE_BATCH_SIZE = 512  # Small enough that the cells of a batch stay in the CPU cache.
_SHARPENING = 0.08  # The fraction of each difference between neighbours that is added to undo sampling blur.
_SYMMETRY_BREAKING_OFFSET = (1e-4, 2e-4)  # Pixels. A particle exactly between equal charges would not move.


@dataclass(frozen=True, eq=False)
class Warp:
    """The warp of one shape, or of a stack of shapes.

    Attributes:
        displacement: The (row, column) displacement [..., H, W, 2] of each pixel's particle, in pixels.
        total: The sum [...] of the ink, which the displacements do not encode.
    """

    displacement: np.ndarray
    total: np.ndarray

    def __getitem__(self, index: int | slice | np.ndarray) -> Warp:
        """Index the first axis of a stack."""
        return Warp(self.displacement[index], self.total[index])

    def mix(self, weights: Sequence[float] | np.ndarray) -> Warp:
        """Compute weighted sums along the first axis of a stack of n warps.

        Args:
            weights: [n] for one mixture, or [m, n] for m mixtures.

        Returns:
            The mixture, or a stack of m mixtures.
        """
        weights = np.asarray(weights, self.displacement.dtype)
        return Warp(np.tensordot(weights, self.displacement, 1), np.tensordot(weights, self.total, 1))

    def render(self, size: int | tuple[int, int] | None = None) -> np.ndarray:
        """Render the particle density as ink.

        Args:
            size: The side, or the rows and columns, to resample to. None keeps the warp's H and W.

        Returns:
            The ink [..., rows, columns], from 0 to 1.

        Raises:
            InputError: If `displacement` or `total` is not finite.
        """
        *stack_shape, height, width, _ = self.displacement.shape
        if not (np.isfinite(self.displacement).all() and np.isfinite(self.total).all()):
            raise InputError("The warp's displacement and total must be finite, got NaN or infinity.")
        ink = np.empty((*stack_shape, height, width), np.float32)
        for index in np.ndindex(*stack_shape):
            ink_per_particle = np.asarray(self.total)[index] / (height * width)
            ink[index] = _compute_density(self.displacement[index]) * ink_per_particle
        np.clip(ink, 0, 1, out=ink)
        if size is None:
            return ink
        row_count, column_count = size if isinstance(size, tuple) else (size, size)
        row_weights = _make_resampling_matrix(height, row_count)
        column_weights = _make_resampling_matrix(width, column_count)
        resampled: np.ndarray = np.clip(row_weights @ ink @ column_weights.T, 0, 1)
        return resampled


def coulomb_warp(ink: np.ndarray) -> Warp:
    """Compute the Coulomb warp of a shape, or of each shape in a stack.

    Args:
        ink: [H, W] or [..., H, W], from 0 (paper) to 1.

    Returns:
        The warp. A blank image has zero displacement.

    Raises:
        InputError: If `ink` is not a numeric image from 0 to 1, or is over 4 megapixels.
    """
    ink = _validate_ink(ink)
    displacement = np.zeros((*ink.shape, 2), np.float32)
    for index in np.ndindex(ink.shape[:-2]):
        if (image := ink[index]).any():
            # One particle per pixel underfills some pixels, so a second pass increases their charge.
            rendered = _compute_density(_compute_displacement(image)) * image.mean()
            displacement[index] = _compute_displacement(np.clip(2 * image - rendered, image / 4, 4 * image))
    return Warp(displacement, np.asarray(ink.sum((-2, -1))))


def stack_warps(warps: Sequence[Warp]) -> Warp:
    """Stack warps along a new first axis, for `Warp.mix`.

    Args:
        warps: One or more warps of the same size.

    Returns:
        The stack.

    Raises:
        InputError: If `warps` is empty or its sizes differ.
    """
    sizes = {warp.displacement.shape[:-1] for warp in warps}
    if len(sizes) != 1:
        raise InputError(f"warps must all have one size, got sizes {sorted(sizes)}.")
    return Warp(np.stack([warp.displacement for warp in warps]), np.stack([warp.total for warp in warps]))


def force_lines(ink: np.ndarray, starts: np.ndarray, points: int = 32) -> np.ndarray:
    """Trace the field lines from positions on the plate to the ink.

    Args:
        ink: [H, W], from 0 (paper) to 1.
        starts: The (row, column) starting positions [n, 2], in pixels.
        points: The number of samples per line, evenly spaced by arc length.

    Returns:
        The (row, column) positions [n, points, 2].

    Raises:
        InputError: If `ink` is not a numeric image from 0 to 1, or is over 4 megapixels.
    """
    from bilinear_studio.glyphs.warp_kernels import advect_particles

    ink = _validate_ink(ink)
    cells = _solve_field(ink)
    particles = _make_particles(starts)
    positions = [particles[:, :2] - 0.5]
    for _ in range(_get_max_steps(ink)):
        active_count = advect_particles(cells, particles, 1)
        positions.append(particles[:, :2] - 0.5)
        if not active_count:
            break
    paths = np.stack(positions, axis=1) @ (1, 1j)
    arc_lengths = np.abs(np.diff(paths, prepend=paths[:, :1])).cumsum(axis=1)
    fractions = np.linspace(0, 1, points)
    lines = np.array(
        [
            np.interp(fractions * lengths[-1], lengths, path)
            for lengths, path in zip(arc_lengths, paths, strict=True)
        ]
    )
    return np.stack([lines.real, lines.imag], axis=-1)


def _validate_ink(ink: np.ndarray) -> np.ndarray:
    """Return `ink` as float64 from 0 to 1, or raise an `InputError`."""
    ink = np.asarray(ink)
    if ink.ndim < 2 or 0 in ink.shape[-2:] or ink.dtype.kind not in "biuf":
        raise InputError(
            f"ink must be a numeric array of rows and columns, got {ink.dtype} of shape {ink.shape}."
        )
    if ink.shape[-2] * ink.shape[-1] > MAX_WARP_PIXELS:
        raise InputError(f"ink must have at most 4 megapixels, got {ink.shape[-1]} × {ink.shape[-2]} pixels.")
    if not (is_valid := (ink > -1e-3) & (ink < 1 + 1e-3)).all():
        raise InputError(f"ink must be from 0 (paper) to 1, got {ink[~is_valid][0]}.")
    clipped: np.ndarray = np.clip(ink.astype(float), 0, 1)
    return clipped


def _compute_displacement(ink: np.ndarray) -> np.ndarray:
    """Return the displacement [H, W, 2] from each pixel to the end of its field line."""
    from bilinear_studio.glyphs.warp_kernels import advect_particles

    initial_particles = _make_particles(np.indices(ink.shape).reshape(2, -1).T)
    particles = initial_particles.copy()
    cells = _solve_field(ink)
    for start in range(0, len(particles), _PARTICLE_BATCH_SIZE):
        advect_particles(cells, particles[start : start + _PARTICLE_BATCH_SIZE], _get_max_steps(ink))
    displacement: np.ndarray = (particles - initial_particles)[:, :2].reshape(*ink.shape, 2)
    return displacement


def _compute_density(displacement: np.ndarray) -> np.ndarray:
    """Return the particle count [H, W] of each pixel, sharpened to undo the blur of subpixel sampling."""
    from bilinear_studio.glyphs.warp_kernels import splat_particles

    padded_counts = np.zeros(np.add(displacement.shape[:2], 1))
    splat_particles(np.ascontiguousarray(displacement, np.float32), _SUBPIXEL_OFFSETS, padded_counts)
    counts = padded_counts[:-1, :-1]
    for view in (counts, counts.T):
        flux = _SHARPENING * (view[1:] - view[:-1])
        view[1:] += flux
        view[:-1] -= flux
    return counts


def _make_particles(pixels: np.ndarray) -> np.ndarray:
    """Return the `advect_particles` state [n, 3] of particles on the plate at `pixels` [n, 2]."""
    particles = np.ones((len(pixels), 3))
    particles[:, :2] = pixels + np.add(_SYMMETRY_BREAKING_OFFSET, 0.5)
    return particles


def _get_max_steps(ink: np.ndarray) -> int:
    """Return a step limit that is far above the length of any field line."""
    return 8 * sum(ink.shape[-2:]) + 200


def _solve_field(ink: np.ndarray) -> np.ndarray:
    """Solve Poisson's equation with Neumann boundaries by DCT, giving `advect_particles`' cells [H, W, 5]."""
    from scipy.fft import dctn, idctn

    mean = ink.mean()
    charge = ink / mean if mean > 0 else np.ones_like(ink)
    row_eigenvalues, column_eigenvalues = (2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in ink.shape)
    eigenvalues = row_eigenvalues[:, None] + column_eigenvalues
    eigenvalues[0, 0] = np.inf
    potential = idctn(dctn(charge - 1) / eigenvalues)
    cells = np.zeros((*ink.shape, 5))
    cells[1:, :, 0] = cells[:-1, :, 1] = potential[1:] - potential[:-1]
    cells[:, 1:, 2] = cells[:, :-1, 3] = potential[:, 1:] - potential[:, :-1]
    cells[..., 4] = charge
    return cells


def _make_resampling_matrix(old_size: int, new_size: int) -> np.ndarray:
    """Return Catmull-Rom filter weights [new_size, old_size]. The filter is widened for downsampling."""
    centres = (np.arange(new_size)[:, None] + 0.5) * old_size / new_size - 0.5
    x = np.abs(centres - np.arange(old_size)) / max(old_size / new_size, 1)
    weights = np.where(x < 1, (1.5 * x - 2.5) * x**2 + 1, -0.5 * (x - 1) * (np.minimum(x, 2) - 2) ** 2)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
