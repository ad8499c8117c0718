"""Light at each vertex, summed over the directions of a sphere from which it is not in shadow."""

from collections.abc import Sequence

import numpy as np

from .geometry import (
    build_gather_matrix,
    compute_normals,
    list_edges,
    normalize_rows,
    normalize_vectors,
    triangulate_quads,
)
from .lights import Lamp
from .mesh import Head
from .raster import draw_triangles

SHADOW_SIZE = 400
SHADOW_SCALE = 11
SHADOW_CENTRE = np.array([0, -3, -6])
BOUNCE = np.array([0.065, 0.032, 0.025])
SCATTERED = np.array([0.45, 0.2, 0.14])


def _sample_sphere(count: int) -> np.ndarray:
    index = np.arange(count) + 0.5
    y, turn = 1 - 2 * index / count, np.pi * (1 + 5**0.5) * index
    ring = np.sqrt(1 - y * y)
    return np.column_stack([ring * np.cos(turn), y, ring * np.sin(turn)]).astype(np.float32)


DIRECTIONS = _sample_sphere(320)


class Shader:
    """Holds one shape's shadows, so that any number of lamps and poses cost little more."""

    def __init__(self, head: Head, cage: np.ndarray) -> None:
        self.head = head
        coarse = head.to_coarse @ cage
        self.points = head.to_fine @ coarse
        self.normals = compute_normals(coarse, head.coarse_quads).astype(np.float32)
        self.facing = np.maximum(self.normals @ DIRECTIONS.T, 0)
        faces = triangulate_quads(head.coarse_quads)
        self.lit = np.array(
            [_compute_visibility(coarse, self.normals, faces, towards) for towards in DIRECTIONS]
        ).T
        links = build_gather_matrix(list_edges(head.coarse_quads), 1, len(coarse))
        self.blur = normalize_rows(links.T @ links)

    def shade_vertices(
        self, lights: Sequence[Sequence[Lamp]], rotation: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Diffuse and specular light [V, 3 L] on the fine mesh, with the head turned by `rotation` [3, 3]."""
        sky = np.hstack(
            [sum(_compute_radiance(lamp, rotation) for lamp in lamps) for lamps in lights]
        ).astype(np.float32)
        transfer = self.facing * self.lit
        direct = self.blur @ (transfer @ sky)
        # Red travels furthest under the skin, and is most of what bounces into its shadows.
        spread = direct
        for _ in range(24):
            spread = self.blur @ spread
        openness = transfer.sum(1, keepdims=True) / self.facing.sum(1, keepdims=True)
        bounced = (0.6 * self.facing @ sky + 0.3 * sky.sum(0)) * np.sqrt(openness)
        diffuse = direct + np.tile(SCATTERED, len(lights)) * (spread - direct)
        diffuse += np.tile(BOUNCE, len(lights)) * bounced
        specular = self.blur @ ((transfer * self._compute_reflectance(rotation[2].astype(np.float32))) @ sky)
        return self.head.to_fine @ diffuse.astype(np.float32), self.head.to_fine @ specular.astype(np.float32)

    def _compute_reflectance(self, view: np.ndarray) -> np.ndarray:
        """Two GGX lobes with Schlick's Fresnel term, [V, directions]."""
        halfway = normalize_vectors(DIRECTIONS + view)
        aligned = (self.normals @ halfway.T) ** 2
        lobes = sum(0.5 * width / (aligned * (width - 1) + 1) ** 2 for width in (0.05, 0.17))
        cosine = halfway @ view
        return lobes * (0.045 + 0.955 * (1 - cosine) ** 5) / (4 * np.maximum(cosine**2, 0.1))


def _compute_radiance(lamp: Lamp, rotation: np.ndarray) -> np.ndarray:
    weights = np.exp((DIRECTIONS @ (lamp.direction @ rotation) - 1) / np.radians(lamp.spread) ** 2)
    return np.outer(weights / weights.sum(), lamp.rgb)


def _compute_visibility(
    points: np.ndarray, outward: np.ndarray, faces: np.ndarray, towards: np.ndarray
) -> np.ndarray:
    right = normalize_vectors(np.cross([0, 1, 0], towards))
    frame = SHADOW_SCALE * np.column_stack([right, np.cross(right, towards), towards])
    projected_points = (points - SHADOW_CENTRE) @ frame + SHADOW_SIZE / 2
    depth, _ = draw_triangles(projected_points, faces, SHADOW_SIZE, SHADOW_SIZE)
    probes = projected_points + outward @ (0.07 * frame)
    columns, rows = np.rint(probes[:, :2]).astype(int).clip(0, SHADOW_SIZE - 1).T
    return probes[:, 2] + 0.04 * SHADOW_SCALE > depth[rows, columns]
