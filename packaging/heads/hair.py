"""Grows head hair and eyebrows as strands that lie along the skin."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from .geometry import apply_smoothstep, compute_normals, normalize_vectors, sample_noise
from .mesh import Head
from .people import HAIRSTYLES, Person, convert_to_linear_rgb

KNOT_COUNT = 12


@dataclass(frozen=True)
class Strands:
    """points [S, KNOT_COUNT, 3], and per knot: colour, gloss, opacity and the vertex that lights it."""

    points: np.ndarray
    colour: np.ndarray
    gloss: np.ndarray
    opacity: np.ndarray
    anchor: np.ndarray


def compute_scalp_density(person: Person, rest_positions: np.ndarray) -> np.ndarray:
    x, y, z = rest_positions.T
    around = np.degrees(np.arctan2(abs(x), z + 7))
    angles = [0, 20, 36, 48, 58, 68, 78, 84, 104, 120, 180]
    female = np.interp(around, angles, [7, 6.8, 6, 4.6, 2.8, 0.8, -0.8, 1, 1, -4, -7])
    male = np.interp(around, angles, [7, 6.9, 6.6, 5.1, 2.9, 0.8, -2, 1, 1, -4, -7])
    line = female + person.male * (male - female + 0.6 * person.age * apply_smoothstep(around, 60, 30))
    return apply_smoothstep(y - line + 0.12 * sample_noise(rest_positions, 0.5, person.seed), -1.0, 0.9)


def compute_brow_density(person: Person, rest_positions: np.ndarray) -> np.ndarray:
    random = np.random.default_rng(person.seed)
    x, y, z = abs(rest_positions[:, 0]), rest_positions[:, 1], rest_positions[:, 2]
    arch = random.uniform(0.35, 0.55) - 0.18 * person.male
    middle = 1.72 - 0.02 * person.male + arch * (1 - ((x - 3.9) / np.where(x < 3.9, 2.9, 1.45)) ** 2)
    thickness = (random.uniform(0.26, 0.36) + 0.1 * person.male) * np.interp(
        x, [1, 3.8, 5.7], [1.1, 0.9, 0.3]
    )
    return (
        apply_smoothstep(abs(y - middle) / thickness, 1.25, 0.45)
        * apply_smoothstep(x, 0.6, 1.7)
        * apply_smoothstep(x, 5.8, 4.9)
        * (z > -2.5)
    )


def compute_brow_colour(person: Person) -> np.ndarray:
    """Darker than the skin even when the hair is grey."""
    hair = convert_to_linear_rgb(person.hair)
    return hair * min(0.35, 0.2 * convert_to_linear_rgb(person.skin).sum() / hair.sum())


def generate_hair(head: Head, person: Person, points: np.ndarray) -> Strands:
    """The hair of a person whose fine vertices are `points` [V, 3]."""
    generator = _StrandGenerator(head, person, points)
    parts = generator.generate_scalp_hair(), generator.generate_brows()
    return Strands(*(np.concatenate(pair) for pair in zip(*parts, strict=True)))


class _StrandGenerator:
    def __init__(self, head: Head, person: Person, points: np.ndarray) -> None:
        self.head, self.person, self.points = head, person, points
        self.normals = compute_normals(points, head.fine_quads)
        self.random = np.random.default_rng(person.seed)

    def generate_scalp_hair(self) -> tuple[np.ndarray, ...]:
        length, height, curl, sweep, parting = HAIRSTYLES[self.person.hairstyle]
        roots, rest_positions, skin = self._sample_roots(compute_scalp_density, int(14000 + 30000 / length))
        top = apply_smoothstep(rest_positions[:, 1], 1, 8)
        depth = self.random.random(len(roots))
        lock = sample_noise(rest_positions, 0.7, self.person.seed)
        side = np.sign(rest_positions[:, 0] - parting)

        def compute_direction(positions: np.ndarray) -> np.ndarray:
            flow = np.column_stack(
                [
                    side * sweep * apply_smoothstep(positions[:, 1], 2, 8),
                    0.7 * apply_smoothstep(positions[:, 2], -5, 1),
                    np.full(len(positions), -1),
                ]
            )
            flow[:, 1] -= apply_smoothstep(abs(positions[:, 0]), 4, 7) * 0.6 + apply_smoothstep(
                positions[:, 2], -8, -13
            )
            swirl = np.column_stack(
                [sample_noise(positions, 0.6 if curl > 0.4 else 1.5, axis) for axis in range(3)]
            )
            return normalize_vectors(flow) + 1.5 * curl * swirl + 0.06 * jitter

        jitter = self.random.standard_normal(roots.shape)
        edge = compute_scalp_density(self.person, rest_positions - [0, 0.6, 0])
        lengths = length * (0.4 + 0.6 * top) * (0.35 + 0.65 * edge)
        heights = (
            height
            * (0.15 + 0.85 * apply_smoothstep(rest_positions[:, 1], 0, 9))
            * (0.35 + 0.65 * edge)
            * depth
            * (1 + 0.22 * lock)
        )
        points, anchor = self._trace_strands(roots, skin, compute_direction, lengths, heights)
        streak = np.exp(0.45 * lock + 0.25 * self.random.standard_normal(len(roots)))
        shade = (streak * (0.3 + 0.75 * depth))[:, None] * np.linspace(0.65, 1.1, KNOT_COUNT)
        colour = shade.reshape(-1, 1) * convert_to_linear_rgb(self.person.hair)
        opacity = np.outer(0.45 + 0.55 * edge, np.linspace(0.8, 1.6, KNOT_COUNT)).clip(0, 1)
        return points, colour, shade.ravel() ** 2 * 1.1 / (1 + 3 * curl), opacity.ravel(), anchor

    def generate_brows(self) -> tuple[np.ndarray, ...]:
        roots, rest_positions, skin = self._sample_roots(
            compute_brow_density, int(600 + 200 * self.person.male)
        )
        rise = np.interp(abs(rest_positions[:, 0]), [1, 1.8, 3.6, 5.5], [2, 0.5, 0.1, -0.6])
        flow = np.column_stack([np.sign(rest_positions[:, 0]), rise, 0 * rise])
        flow += 0.2 * self.random.standard_normal(flow.shape)
        ones = np.ones(len(roots))
        points, anchor = self._trace_strands(
            roots - 0.2 * normalize_vectors(flow), skin, lambda _: flow, 0.5 * ones, 0.08 * ones
        )
        colour = np.tile(compute_brow_colour(self.person), (len(anchor), 1))
        opacity = np.outer(self.random.uniform(0.35, 0.85, len(roots)), np.linspace(1, 0.5, KNOT_COUNT))
        return points, colour, np.zeros(len(anchor)), opacity.ravel(), anchor

    def _sample_roots(
        self, density: Callable[[Person, np.ndarray], np.ndarray], count: int
    ) -> tuple[np.ndarray, ...]:
        """Random points on the skin, the same on the unmorphed head, and the vertices under the hair."""
        quads, rest = self.head.fine_quads, self.head.rest
        cover = density(self.person, rest) * (self.head.read_mask("ears") < 0.05)
        a, b, c, d = rest[quads.T]
        probabilities = np.linalg.norm(np.cross(c - a, d - b), axis=1) * cover[quads].mean(1) ** 2
        chosen = quads[self.random.choice(len(quads), count, p=probabilities / probabilities.sum())]
        weights = self.random.dirichlet(np.ones(4), count)[..., None]
        return (self.points[chosen] * weights).sum(1), (rest[chosen] * weights).sum(1), np.flatnonzero(cover)

    def _trace_strands(
        self,
        positions: np.ndarray,
        skin: np.ndarray,
        compute_direction: Callable[[np.ndarray], np.ndarray],
        lengths: np.ndarray,
        heights: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Trace `compute_direction` over the vertices `skin`, up to `heights`. Return knots and anchors."""
        tree, knots, anchors = KDTree(self.points[skin]), [], []
        for along in np.linspace(0, 1, KNOT_COUNT):
            distance, nearest = tree.query(positions)
            anchor = skin[nearest]
            normal = self.normals[anchor]
            positions = positions - normal * ((positions - self.points[anchor]) * normal).sum(
                1, keepdims=True
            )
            knots.append(positions + normal * (0.03 + heights * np.sin(along * 2) ** 0.7)[:, None])
            anchors.append(anchor)
            flow = compute_direction(positions)
            flow = normalize_vectors(flow - normal * (flow * normal).sum(1, keepdims=True))
            positions = positions + flow * (lengths / (KNOT_COUNT - 1) * (distance < 0.5))[:, None]
        return np.stack(knots, 1), np.stack(anchors, 1).ravel()
