"""Exporting the comparison of figure 7, for any two shapes, as an image or a movie."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.glyphs.shape_blending import ShapePair
from bilinear_studio.io.images import write_picture
from bilinear_studio.workflows.exports.report import render_image_grid

BLEND_METHOD_TITLES = ("Coulomb warp", "Pixel cross-fade")
BLEND_FRACTIONS = np.linspace(0, 1, 7)
FRAME_COUNT = 100
FPS = 25


def export_warp_steps(path: Path | str, pair: ShapePair) -> None:
    """Save a row of blended warps above a row of blended pixels."""
    rows = [list(images) for images in _render_blends(pair, BLEND_FRACTIONS)]
    column_labels = [f"{fraction:.0%}" for fraction in BLEND_FRACTIONS]
    page = render_image_grid(rows, BLEND_METHOD_TITLES, column_labels, height=pair.inks.shape[1])
    write_picture(path, np.asarray(page))


def export_warp_movie(path: Path | str, pair: ShapePair, progress: Progress = ignore_progress) -> None:
    """Save both blends side by side as MP4 or GIF, from the first shape to the second and back."""
    from bilinear_studio.io.video.writing import write_movie  # PyAV is slow to import.

    def render_frames() -> Iterator[np.ndarray]:
        for phase in np.arange(FRAME_COUNT) / FRAME_COUNT:
            progress(phase)
            tiles = [images[0] for images in _render_blends(pair, np.sin([np.pi * phase]) ** 2)]
            yield np.asarray(render_image_grid([tiles], [], BLEND_METHOD_TITLES, height=2 * len(tiles[0])))

    write_movie(path, render_frames(), FPS)


def _render_blends(pair: ShapePair, fractions: np.ndarray) -> list[np.ndarray]:
    """Return grey levels [N, H, W] for each of `BLEND_METHOD_TITLES`, at the blend `fractions` [N]."""
    return [255 * (1 - inks) for inks in (pair.blend_warps(fractions), pair.blend_pixels(fractions))]
