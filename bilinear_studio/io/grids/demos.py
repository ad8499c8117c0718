"""The demo grids: bundled portraits, and a rendered turntable whose content factor is periodic."""

import json

import numpy as np

from bilinear_studio.bilinear.grid import Factor, Grid, Layout
from bilinear_studio.io.grids.demo_strips import take_demo_strips
from bilinear_studio.io.resources import get_resource_path

TURNTABLE_SIDE = 128
TURNTABLE_STEP_DEGREES = 10
CAMERA_TILT = np.radians(42)
LIGHT_DIRECTION = np.array([-0.4, 0.6, 0.69])
BACKGROUND_COLOUR = (30, 33, 40)
TOY_COLOURS = {
    "orrery": ((255, 196, 84), (86, 180, 233), (232, 120, 90)),
    "berries": ((120, 200, 130), (226, 80, 110), (150, 110, 220)),
    "ice": ((235, 240, 250), (70, 130, 230), (90, 215, 210)),
    "embers": ((150, 150, 160), (255, 140, 60), (250, 220, 120)),
}
"""For each toy, the colours of the central sphere and of the two that orbit it."""


def load_heads() -> Grid:
    """Return synthetic colour portraits, person × light."""
    return _load_portraits("lit")


def load_posed_heads() -> Grid:
    """Return synthetic colour portraits, person × pose × light."""
    return _load_portraits("posed")


def render_turntable() -> Grid:
    """Return synthetic colour images, toy × angle. A linear blend of two angles cross-fades, not rotates."""
    angles = range(0, 360, TURNTABLE_STEP_DEGREES)
    factors = (Factor("toy", tuple(TOY_COLOURS)), Factor("angle", tuple(f"{angle}°" for angle in angles)))
    image_shape = (TURNTABLE_SIDE, TURNTABLE_SIDE, 3)
    layout = Layout(factors, image_shape)
    values = np.empty((*layout.shape, *image_shape), np.float32)
    for angle_index, angle in enumerate(np.radians(angles)):
        images = values[:, angle_index]
        images[...] = BACKGROUND_COLOUR
        spheres = [(0, 0, 0.26), (0.56, angle, 0.38), (0.6, angle + 2.6, 0.15)]
        depths = [orbit_radius * np.cos(azimuth) for orbit_radius, azimuth, _ in spheres]
        for index in np.argsort(depths):
            colours = np.array([toy[index] for toy in TOY_COLOURS.values()])
            _draw_sphere(images, colours, *spheres[index])
    return Grid(layout, values.reshape(*layout.shape, -1), np.ones(layout.shape, int))


def _load_portraits(name: str) -> Grid:
    directory = get_resource_path(f"demos/heads/{name}")
    index = json.loads((directory / "index.json").read_text(encoding="utf-8"))
    factors = tuple(Factor(factor, tuple(labels)) for factor, labels in index["factors"].items())
    layout = Layout(factors, tuple(index["picture_shape"]))
    values = np.empty((*layout.shape, np.prod(index["picture_shape"])), np.float32)
    strips = take_demo_strips(name)
    for person, cells in zip(factors[0].labels, values, strict=True):
        cells[...] = np.asarray(strips.pop(person).result()).reshape(cells.shape)
    return Grid(layout, values, np.ones(layout.shape, int))


def _draw_sphere(
    images: np.ndarray, colours: np.ndarray, orbit_radius: float, azimuth: float, radius: float
) -> None:
    """Draw a shaded sphere on `images` [T, H, W, 3] in `colours` [T, 3]. An image is two units wide."""
    axis = np.linspace(-1, 1, TURNTABLE_SIDE)
    centre_x = orbit_radius * np.sin(azimuth)
    centre_y = orbit_radius * np.cos(azimuth) * np.sin(CAMERA_TILT)
    x, y = np.meshgrid(axis - centre_x, centre_y - axis)
    coverage = ((radius - np.hypot(x, y)) * TURNTABLE_SIDE / 4).clip(0, 1)
    mask = coverage > 0
    x = x[mask] / radius
    y = y[mask] / radius
    normals = np.c_[x, y, np.sqrt((1 - x**2 - y**2).clip(0))]
    diffuse = (normals @ LIGHT_DIRECTION).clip(0)[:, None]
    shaded = (colours[:, None] * (0.22 + 0.75 * diffuse) + 60 * diffuse**24).clip(0, 255)
    images[:, mask] += coverage[mask, None] * (shaded - images[:, mask])
