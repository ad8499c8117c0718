"""Images of rotated and translated glyphs. The images of one character lie on a three-dimensional surface."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter

from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.typeface import Glyph, Typeface

SAMPLE_IMAGE_SIZE = 16  # Pixels.
SAMPLE_SPAN = 1.2  # Ems.
_BLUR_SIGMA = 0.8  # Pixels. Sharp edges would give the surface a high curvature at every pixel.


@dataclass(frozen=True, eq=False)
class PoseSamples:
    """Labelled images of glyphs in random poses.

    Attributes:
        pictures: The ink [N, rows, columns], from 0 to 1.
        labels: The character [N] of each image.
    """

    pictures: np.ndarray
    labels: np.ndarray

    @property
    def points(self) -> np.ndarray:
        """The flattened images [N, rows * columns]."""
        return self.pictures.reshape(len(self.pictures), -1)


def turned_glyphs(
    typeface: Typeface,
    characters: str = "CGOQ0B68",
    count: int = 100,
    *,
    turn: float = 45.0,
    shift: float = 0.15,
    seed: int = 0,
) -> PoseSamples:
    """Render glyphs with uniformly random rotations and translations.

    Args:
        typeface: The source of the glyphs.
        characters: The characters to render.
        count: The number of images per character.
        turn: The maximum rotation in either direction, in degrees.
        shift: The maximum translation in either direction along each axis, in ems.
        seed: The seed of the random poses.

    Returns:
        The images, 16 pixels square, and their characters.

    Raises:
        InputError: If `typeface` has no outline for one of `characters`.
    """
    if missing := [c for c in characters if c not in typeface.glyphs or not typeface.glyphs[c].contours]:
        raise InputError(
            f"The typeface {typeface.name} has no outline for the characters “{''.join(missing)}”."
        )
    labels = np.repeat(list(characters), count)
    poses = np.random.default_rng(seed).uniform(-1, 1, (len(labels), 3)) * (turn, shift, shift)
    images = [render_pose(typeface.glyphs[c], *pose) for c, pose in zip(labels, poses, strict=True)]
    return PoseSamples(np.array(images, float), labels)


def render_pose(glyph: Glyph, degrees: float, dx: float, dy: float) -> np.ndarray:
    """Render `glyph` rotated anticlockwise about its centre, then translated by (`dx`, `dy`) ems."""
    points = np.concatenate(glyph.contours).reshape(-1, 2)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    cos = np.cos(np.radians(degrees))
    sin = np.sin(np.radians(degrees))
    rotation = np.array([[cos, sin], [-sin, cos]])
    contours = tuple((contour - centre) @ rotation + (dx, dy) for contour in glyph.contours)
    frame = Frame(
        shape=(SAMPLE_IMAGE_SIZE, SAMPLE_IMAGE_SIZE),
        scale=SAMPLE_IMAGE_SIZE / SAMPLE_SPAN,
        left=-SAMPLE_SPAN / 2,
        top=SAMPLE_SPAN / 2,
    )
    return gaussian_filter(rasterise(replace(glyph, contours=contours), frame), _BLUR_SIGMA)
