"""Paints skin and eyes. Every pattern is a function of a position on the unmorphed head."""

import numpy as np
from scipy.spatial import KDTree

from .geometry import apply_smoothstep, evaluate_gaussian, sample_noise, subdivide_quads
from .hair import compute_brow_colour, compute_brow_density, compute_scalp_density
from .mesh import Head
from .people import Person, convert_to_linear_rgb

EYE_CENTRE = np.array([3.08, 0, 0])
IRIS_RADIUS = 0.62


def mirror_positions(rest_positions: np.ndarray) -> np.ndarray:
    return np.column_stack([abs(rest_positions[:, 0]), rest_positions[:, 1:]])


def mix_colours(colours: np.ndarray, other: np.ndarray, amount: np.ndarray) -> np.ndarray:
    return colours + (other - colours) * np.clip(amount, 0, 1)[:, None]


def compute_regions(head: Head) -> np.ndarray:
    """For each fine vertex [V, 5]: eyeball, lips, ears, and the distances to upper and lower lashes."""
    distances = []
    for lid in ("helper-l-eyelashes-2", "helper-l-eyelashes-1"):
        used, quads = np.unique(head.body.quads[lid], return_inverse=True)
        points = head.body.points[used]
        for _ in range(2):
            matrix, quads = subdivide_quads(quads.reshape(-1, 4))
            points = matrix @ points
        distances.append(
            KDTree(points).query(mirror_positions(head.rest), distance_upper_bound=2)[0].clip(0, 2)
        )
    return np.column_stack([head.is_eye, head.read_mask("lips"), head.read_mask("ears"), *distances])


def paint_skin(
    person: Person, rest_positions: np.ndarray, region: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Linear colour [N, 3] and gloss [N] at `rest_positions` [N, 3], from their rows of `compute_regions`."""
    eye, lips, ears, upper_lash, lower_lash = region.T
    half, female = mirror_positions(rest_positions), 1 - person.male
    tone, hair = convert_to_linear_rgb(person.skin), convert_to_linear_rgb(person.hair)
    pores = sample_noise(rest_positions, 0.06)
    mottle = (
        0.025 * sample_noise(rest_positions, 1.1, person.seed)
        + 0.025 * sample_noise(rest_positions, 0.25)
        + 0.04 * pores
    )
    colour = tone * (1 + mottle[:, None] * [0.8, 1.1, 1.2] * (1 + person.age))

    flush = (0.45 + 0.3 * female) * evaluate_gaussian(half, (4.2, -3.2, 1), (2, 1.9, 4))
    flush += 0.5 * evaluate_gaussian(half, (0, -3.3, 4), (1.7, 1.4, 2.5)) + 0.55 * ears
    colour = mix_colours(colour, colour * [0.98, 0.7, 0.72], flush)
    colour = mix_colours(
        colour, colour * [0.66, 0.56, 0.6], 0.7 * evaluate_gaussian(half, (3.1, 0.15, 1), (1.9, 1.1, 3))
    )

    lips = apply_smoothstep(lips, 0.25, 0.98)
    lip_tone = tone * np.dot([person.male, female], [[0.76, 0.5, 0.58], [0.7, 0.35, 0.43]])
    creases = sample_noise(rest_positions * [1, 0.15, 0.15], 0.07)
    colour = mix_colours(colour, lip_tone * (1 + 0.08 * creases[:, None]), lips)

    beard = person.stubble * _compute_beard_density(half) * (1 - lips) * (1 - ears)
    colour = mix_colours(
        colour, 0.7 * hair, beard * (0.85 + 0.25 * sample_noise(rest_positions * [1, 0.5, 1], 0.045))
    )
    scalp = compute_scalp_density(person, rest_positions) * (1 - ears)
    colour = mix_colours(colour, 0.5 * hair, 0.92 * scalp**2)
    brows = compute_brow_density(person, rest_positions)
    colour = mix_colours(colour, compute_brow_colour(person), 0.55 * brows)
    lashes = 0.95 * apply_smoothstep(upper_lash, 0.15 + 0.1 * female, 0.05) + 0.4 * apply_smoothstep(
        lower_lash, 0.14, 0.02
    )
    colour = mix_colours(colour, convert_to_linear_rgb("#1c1210"), lashes)

    gloss = (
        0.7
        + 0.6 * evaluate_gaussian(half, (0, -2, 4), (1.5, 3, 3))
        + lips * (0.3 + 0.5 * female + 0.5 * creases)
    )
    gloss *= (1 + 0.3 * pores) * (1 - 0.9 * scalp) * (1 - 0.8 * beard) * (1 - brows) * (1 - lashes.clip(0, 1))
    on_eye = eye > 0.5
    colour[on_eye], gloss[on_eye] = _compute_eye_colour(person, half[on_eye] - EYE_CENTRE), 0.1
    return colour, gloss


def _compute_beard_density(half: np.ndarray) -> np.ndarray:
    x, y, z = half.T
    top = np.interp(x, [0, 1.6, 3, 4.5, 6.2, 7], [-4.9, -4.8, -5.6, -5.6, -3.8, -1])
    under_lip = evaluate_gaussian(half, (1.5, -8, 2.5), (1.2, 0.8, 3))
    jaw = apply_smoothstep(y, -13, -10.5) * apply_smoothstep(z, -7, -4.5)
    return apply_smoothstep((top - y) / (0.5 + 0.25 * x), -0.5, 0.8) * jaw * (1 - 0.7 * under_lip)


def _compute_eye_colour(person: Person, offsets: np.ndarray) -> np.ndarray:
    flat = (offsets - [-0.02, 0.03, 0]) * [1, 1, 0]
    radius = np.linalg.norm(flat, axis=1) / IRIS_RADIUS
    fibres = sample_noise(flat / (radius[:, None] + 1e-6), 0.06)
    iris = convert_to_linear_rgb(person.iris) * (0.8 + 0.25 * fibres - 0.8 * flat[:, 1])[:, None]
    iris = mix_colours(iris, iris * [1.1, 0.75, 0.4], apply_smoothstep(radius, 0.65, 0.35))
    iris = mix_colours(iris, 0.2 * iris, apply_smoothstep(radius, 0.72, 0.98))
    iris = mix_colours(iris, np.full(3, 0.002), apply_smoothstep(radius, 0.4, 0.32))
    white = 0.55 * convert_to_linear_rgb("#d8d2cd") + 0.3 * convert_to_linear_rgb(person.skin)
    white = mix_colours(white, convert_to_linear_rgb("#b87e76"), apply_smoothstep(radius, 1.4, 2.5))
    return mix_colours(iris, white, apply_smoothstep(radius, 0.94, 1.08))
