"""Frames and contours of the demo video, for tests."""

from functools import cache
from itertools import islice

import numpy as np

from bilinear_studio.io.lips.model import shipped_lip_model
from bilinear_studio.io.resources import get_resource_path
from bilinear_studio.io.video.reading import Video
from bilinear_studio.lips.tracker import track


@cache
def load_talking_frames():
    """Twelve frames, 400 × 300, in which the mouth opens."""
    with Video(get_resource_path("demos/cap13_edit2.mp4")) as video:
        return [image for _, image in islice(video.frames(), 20, 32)]


def track_contours(frames, model=None, pixel_aspect=1.0):
    return np.array(
        [detection.contour for detection in track(frames, model or shipped_lip_model(), pixel_aspect)]
    )


@cache
def get_talking_contours():
    return track_contours(load_talking_frames())


def create_ellipse(width, height, degrees=0, centre=100 + 80j):
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    points = -(width * np.cos(angles) + 1j * height * np.sin(angles)) / 2
    points = points * np.exp(1j * np.radians(degrees)) + centre
    return np.column_stack([points.real, points.imag])
