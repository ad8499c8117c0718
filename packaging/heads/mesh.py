"""The MakeHuman head and its morphs.

Lengths are centimetres from the point between the eyes: x to the viewer's right, y up, z forwards.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from .geometry import subdivide_quads

CENTIMETRES = 10
CUT = -21
EYE_GRID = 24
EYE_RADIUS = 1.44


@dataclass(frozen=True)
class Body:
    """The whole base mesh: points [V, 3], and by group name its quads [Q, 4] and their uvs [Q, 4, 2]."""

    points: np.ndarray
    quads: dict[str, np.ndarray]
    uvs: dict[str, np.ndarray]


class Head:
    """A control cage of skin and eyeballs, with the two subdivisions that smooth it."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.body = _read_body(directory / "3dobjs/base.obj")
        quads = self.body.quads["body"]
        self._kept = self.body.points[quads, 1].min(1) > CUT
        self._skin, skin_quads = np.unique(quads[self._kept], return_inverse=True)
        self._skin_quads = skin_quads.reshape(-1, 4)
        self._ball, ball_quads = _create_eyeball()
        starts = len(self._skin), len(self._skin) + len(self._ball)
        cage_quads = np.vstack([self._skin_quads, *(ball_quads + start for start in starts)])
        self.to_coarse, self.coarse_quads = subdivide_quads(cage_quads)
        self.to_fine, self.fine_quads = subdivide_quads(self.coarse_quads)
        self.rest = self.subdivide_values(self.build_cage(self.body.points))
        self.is_eye = self.subdivide_values(np.arange(cage_quads.max() + 1) >= len(self._skin))

    def subdivide_values(self, cage_values: np.ndarray) -> np.ndarray:
        """Carry values on the cage [C, ...] to the fine mesh."""
        return self.to_fine @ (self.to_coarse @ cage_values)

    def get_group_vertices(self, name: str) -> np.ndarray:
        return np.unique(self.body.quads[name])

    def apply_morphs(self, weights: Mapping[str, float]) -> np.ndarray:
        """The body's points [V, 3] under MakeHuman targets, named as in "nose/nose-hump-incr"."""
        points = self.body.points.copy()
        for name, weight in weights.items():
            moved, offsets = _read_target(self.directory / f"targets/{name}.target.gz")
            points[moved] += weight * offsets
        return points

    def build_cage(self, points: np.ndarray) -> np.ndarray:
        """The cage [C, 3] of a body's points [V, 3]."""
        parts = [points[self._skin]]
        for eye in (self.get_group_vertices("helper-l-eye"), self.get_group_vertices("helper-r-eye")):
            size = points[eye].std(0).mean() / self.body.points[eye].std(0).mean()
            middle = (points[eye].min(0) + points[eye].max(0)) / 2
            parts.append(middle + EYE_RADIUS * size * self._ball)
        return np.vstack(parts)

    def read_mask(self, name: str) -> np.ndarray:
        """How far each fine vertex belongs to "lips", "ears", "eyelids" or "inside-mouth", from 0 to 1."""
        texture = np.asarray(Image.open(self.directory / f"textures/mpfb_{name}.jpg").convert("L")) / 255
        u, v = self.body.uvs["body"][self._kept].reshape(-1, 2).T
        height, width = texture.shape
        values = np.zeros(self.to_coarse.shape[1])
        values[self._skin_quads.ravel()] = ndimage.map_coordinates(
            texture, [(1 - v) * height - 0.5, u * width - 0.5], order=1
        )
        return self.subdivide_values(values)


def _read_body(path: Path) -> Body:
    numbers, faces, group = defaultdict(list), defaultdict(list), ""
    for line in path.read_text(encoding="utf-8").splitlines():
        match line.split():
            case ["v" | "vt" as kind, *words]:
                numbers[kind].append([float(word) for word in words])
            case ["g", name]:
                group = name
            case ["f", *corners]:
                faces[group].append([[int(n) - 1 for n in corner.split("/")[:2]] for corner in corners])
    points, uvs = np.array(numbers["v"]) * CENTIMETRES, np.array(numbers["vt"])
    quads = {name: np.array(rows)[..., 0] for name, rows in faces.items()}
    points -= points[np.unique(quads["joint-l-eye"])].mean(0) * [0, 1, 1]
    return Body(points, quads, {name: uvs[np.array(rows)[..., 1]] for name, rows in faces.items()})


@cache
def _read_target(path: Path) -> tuple[np.ndarray, np.ndarray]:
    rows = np.loadtxt(path, ndmin=2)
    return rows[:, 0].astype(int), rows[:, 1:] * CENTIMETRES


def _create_eyeball() -> tuple[np.ndarray, np.ndarray]:
    """The front of a unit sphere, as points and quads."""
    up, across = np.meshgrid(np.linspace(-1, 1, EYE_GRID), np.linspace(-1.5, 1.5, EYE_GRID), indexing="ij")
    points = np.stack([np.sin(across) * np.cos(up), np.sin(up), np.cos(across) * np.cos(up)], -1)
    corners = np.arange(EYE_GRID**2).reshape(EYE_GRID, -1)[:-1, :-1].reshape(-1, 1)
    return points.reshape(-1, 3), corners + np.array([0, 1, EYE_GRID + 1, EYE_GRID])
