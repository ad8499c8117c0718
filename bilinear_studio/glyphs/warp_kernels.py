"""The compiled loops of the Coulomb warp. This module loads numba, so import it on first use."""

import numpy as np

from bilinear_studio.core.jit import jit_compile

_OVERSHOOT = 1e-5  # Pixels by which a step passes a cell's side, so that the next starts in the neighbour.
_STIFFNESS = 2.5  # The time step is at most 1 / (_STIFFNESS × the largest velocity gradient in the cell).


@jit_compile(fastmath=True)
def advect_particles(cells: np.ndarray, particles: np.ndarray, max_steps: int) -> int:
    """Move particles along the field, at most one cell per step, and return the number still moving.

    Within a cell, each coordinate follows a linear equation (Pollock's method), solved by the midpoint rule.
    The inner loop is over particles, so that the CPU can pipeline their divisions.

    Args:
        cells: [H, W, 5]: the flux through the top, bottom, left and right sides, and the charge density.
        particles: [n, 3], updated in place: the row and column from the image's corner, and the remaining
            gap between the plate (1) and the ink's plane (0).
        max_steps: The maximum number of steps for each particle.
    """
    height, width = cells.shape[:2]
    active_indices = np.arange(len(particles))
    active_count = len(active_indices)
    for _ in range(max_steps):
        remaining_count = 0
        for slot in range(active_count):
            n = np.uint64(active_indices[slot])
            y = particles[n, 0]
            x = particles[n, 1]
            gap = particles[n, 2]
            row = min(max(int(y), 0), height - 1)
            column = min(max(int(x), 0), width - 1)
            i = np.uint64(row)
            j = np.uint64(column)
            top_flux = cells[i, j, 0]
            left_flux = cells[i, j, 2]
            charge = cells[i, j, 4]
            slope_y = cells[i, j, 1] - top_flux
            slope_x = cells[i, j, 3] - left_flux
            slope_gap = charge - 1
            velocity_y = top_flux + slope_y * (y - row)
            velocity_x = left_flux + slope_x * (x - column)
            velocity_gap = charge - slope_gap * gap
            distance_y = 0.5 + _OVERSHOOT - np.copysign(1.0, velocity_y) * (y - row - 0.5)
            distance_x = 0.5 + _OVERSHOOT - np.copysign(1.0, velocity_x) * (x - column - 0.5)
            # The reciprocals of the times to reach a side of the cell and the ink's plane.
            exit_rate = max(
                abs(velocity_y) / distance_y + slope_y / 2, abs(velocity_x) / distance_x + slope_x / 2
            )
            arrival_rate = velocity_gap / max(gap, 1e-200) + slope_gap / 2
            rate = max(max(exit_rate, arrival_rate), _STIFFNESS * max(abs(slope_y), abs(slope_x)) + 1e-9)
            is_active = (arrival_rate < rate) & (gap > 0)
            particles[n, 0] = y + velocity_y / (rate - slope_y / 2)
            particles[n, 1] = x + velocity_x / (rate - slope_x / 2)
            particles[n, 2] = (gap - velocity_gap / (rate - slope_gap / 2)) * is_active
            active_indices[remaining_count] = n
            remaining_count += is_active
        active_count = remaining_count
        if active_count == 0:
            break
    return active_count


@jit_compile(fastmath=True)
def splat_particles(displacement: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> None:
    """Accumulate the particles of `displacement` [H, W, 2] in `counts` [H + 1, W + 1], padded at the end.

    A particle is one pixel of the plate, sampled at `offsets` [n, 2] and deformed by the warp's Jacobian.
    That uses the shorter one-sided difference, so no ink is spread across a discontinuity between strokes.
    """
    height, width = displacement.shape[:2]
    sample_weight = 1 / len(offsets)
    jacobian = np.zeros((2, 2))
    for i in range(height):
        for j in range(width):
            dy = displacement[i, j, 0]
            dx = displacement[i, j, 1]
            for axis in range(2):
                min_squared_length = 1e30
                jacobian[axis, 0] = 1 - axis
                jacobian[axis, 1] = axis
                for sign in (-1, 1):
                    row = i + sign * (1 - axis)
                    column = j + sign * axis
                    if 0 <= row < height and 0 <= column < width:
                        side_y = sign * (displacement[row, column, 0] - dy) + 1 - axis
                        side_x = sign * (displacement[row, column, 1] - dx) + axis
                        squared_length = side_y * side_y + side_x * side_x
                        if squared_length < min_squared_length:
                            min_squared_length = squared_length
                            jacobian[axis, 0] = side_y
                            jacobian[axis, 1] = side_x
            yy = jacobian[0, 0]
            yx = jacobian[0, 1]
            xy = jacobian[1, 0]
            xx = jacobian[1, 1]
            for n in range(len(offsets)):
                y = min(max(i + dy + offsets[n, 0] * yy + offsets[n, 1] * xy, 0.0), height - 1.0)
                x = min(max(j + dx + offsets[n, 0] * yx + offsets[n, 1] * xx, 0.0), width - 1.0)
                top = np.uint64(int(y))
                left = np.uint64(int(x))
                bottom = top + np.uint64(1)
                right = left + np.uint64(1)
                # A sample is half a pixel wide: a smaller one adds noise, and a larger one blurs edges.
                bottom_weight = min(max(2 * (y - int(y)) - 0.5, 0.0), 1.0) * sample_weight
                right_fraction = min(max(2 * (x - int(x)) - 0.5, 0.0), 1.0)
                counts[top, left] += (sample_weight - bottom_weight) * (1 - right_fraction)
                counts[top, right] += (sample_weight - bottom_weight) * right_fraction
                counts[bottom, left] += bottom_weight * (1 - right_fraction)
                counts[bottom, right] += bottom_weight * right_fraction
