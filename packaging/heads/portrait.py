"""Photographs one person: camera, skin, hair, catchlights and backdrop."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from . import hair, skin
from .geometry import apply_smoothstep, build_gather_matrix, normalize_vectors, triangulate_quads
from .lights import Lamp
from .mesh import Head
from .people import Person, convert_to_linear_rgb
from .raster import compute_barycentric_weights, draw_strands, draw_triangles
from .shading import Shader

FINE_HEIGHT = 720
FRAME_HEIGHT = 27.5
CAMERA_DISTANCE = 110
# Turning about a point just behind the eyes keeps the features of neighbouring poses together.
PIVOT = np.array([0, -0.7, -2.0])


class PortraitRenderer:
    """A person with the shape `body` [V, 3], ready to be photographed in any pose and light."""

    def __init__(self, head: Head, person: Person, body: np.ndarray) -> None:
        self.head, self.person = head, person
        self.shader = Shader(head, head.build_cage(body))
        self.strands = hair.generate_hair(head, person, self.shader.points)
        self.regions = skin.compute_regions(head)

    def render_images(
        self, yaw: float, lights: Sequence[Sequence[Lamp]], size: tuple[int, int]
    ) -> np.ndarray:
        """sRGB images [L, H, W, 3] of `size` (H, W), turned `yaw` degrees to the viewer's right."""
        shape = FINE_HEIGHT, round(FINE_HEIGHT * size[1] / size[0])
        rotation = Rotation.from_euler("y", yaw, degrees=True).as_matrix()
        screen, faces = (
            _project_points(self.shader.points, rotation, shape),
            triangulate_quads(self.head.fine_quads),
        )
        depth, face = draw_triangles(screen, faces, *shape)
        knot = draw_strands(_project_points(self.strands.points, rotation, shape), depth).ravel()
        on_skin, on_hair = np.flatnonzero(face >= 0), np.flatnonzero(knot >= 0)
        corners, knot = faces[face.ravel()[on_skin]], knot[on_hair]
        pixels = np.column_stack(np.unravel_index(on_skin, shape)[::-1])
        sample = build_gather_matrix(
            corners, compute_barycentric_weights(screen[corners, :2], pixels), len(screen)
        )

        rest_positions, regions = sample @ self.head.rest, sample @ self.regions
        colour, gloss = (
            part.astype(np.float32) for part in skin.paint_skin(self.person, rest_positions, regions)
        )
        presence = apply_smoothstep(pixels[:, 1:] / shape[0], 1.03, 0.86).astype(np.float32)
        eye = regions[:, 0] > 0.5
        anchor, opacity = self.strands.anchor[knot], self.strands.opacity[knot, None]
        hair_colour, hair_gloss = self.strands.colour[knot], self.strands.gloss[knot, None]
        sheen = (
            0.6
            + 0.4 * convert_to_linear_rgb(self.person.hair) / convert_to_linear_rgb(self.person.hair).max()
        )
        diffuse, specular = (
            np.hsplit(part, len(lights)) for part in self.shader.shade_vertices(lights, rotation)
        )

        backdrop, images = _create_backdrop(shape), []
        for lamps, matt, shine in zip(lights, diffuse, specular, strict=True):
            lit = colour * (sample @ matt) + gloss[:, None] * (sample @ shine)
            lit[eye] += _compute_catchlights(rest_positions[eye], lamps, rotation)
            image = backdrop.copy()
            image[on_skin] += presence**2 * (lit - image[on_skin])
            lit = hair_colour * matt[anchor] + hair_gloss * sheen * shine[anchor]
            image[on_hair] += opacity * (lit - image[on_hair])
            images.append(_encode_image(image.reshape(*shape, 3), size))
        return np.array(images)


def _project_points(points: np.ndarray, rotation: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    x, y, z = np.moveaxis((points - PIVOT) @ rotation.T, -1, 0)
    scale = shape[0] / FRAME_HEIGHT * CAMERA_DISTANCE / (CAMERA_DISTANCE - z)
    return np.stack([shape[1] / 2 + x * scale, shape[0] / 2 - y * scale, z], -1)


def _compute_catchlights(
    rest_positions: np.ndarray, lamps: Sequence[Lamp], rotation: np.ndarray
) -> np.ndarray:
    """The lamps' reflections [N, 3] in the cornea."""
    offsets = rest_positions - np.sign(rest_positions[:, :1]) * skin.EYE_CENTRE
    cornea = normalize_vectors(offsets * [1, 1, 0] + [0, 0.05, 0.8]) @ rotation.T
    glints = np.zeros_like(rest_positions)
    for lamp in lamps:
        if abs(lamp.azimuth) < 90 and lamp.spread < 30:
            angle = np.arccos((cornea @ normalize_vectors(lamp.direction + np.array([0, 0, 1]))).clip(-1, 1))
            glints += np.outer(apply_smoothstep(angle, 0.145, 0.07), lamp.rgb * lamp.direction[2])
    return glints


def _create_backdrop(shape: tuple[int, int]) -> np.ndarray:
    rows, columns = np.indices(shape).reshape(2, -1, 1)
    glow = np.exp(-(((rows / shape[0] - 0.42) / 0.42) ** 2) - ((columns / shape[1] - 0.5) / 0.5) ** 2)
    return (convert_to_linear_rgb("#14171d") + glow * convert_to_linear_rgb("#303844")).astype(np.float32)


def _encode_image(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Roll off the highlights, encode and shrink."""
    image = image.clip(0)
    encoded = (image / np.cbrt(1 + image * image * image)) ** (1 / 2.2)
    fine = Image.fromarray(np.rint(255 * encoded).astype(np.uint8))
    return np.asarray(fine.resize(size[::-1], Image.Resampling.LANCZOS))
