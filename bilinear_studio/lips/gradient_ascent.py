"""Tracking by ascent of the gradient magnitude, from coarse to fine (section 3 of the surface paper).

The snake and the paper's tracker take the same steps. They differ only in the regularizer that follows
each: the snake's smoothness, or projection on to the lip surface.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from bilinear_studio.lips.contours import (
    POINT_COUNT,
    compute_contour_error,
    denormalize_contours,
    normalize_contours,
)
from bilinear_studio.lips.crops import CROP_MOUTH_WIDTH, crop_frame
from bilinear_studio.lips.regression import NEUTRAL_SHAPE
from bilinear_studio.surfaces.surface import Surface

type Regularizer = Callable[[np.ndarray], np.ndarray]
"""Maps a contour [40, 2] in square pixels to one of lower internal energy."""

_BLUR_SIGMAS = (0.04, 0.025, 0.015)  # In mouth widths.
_STEPS_PER_BLUR = 6
ASCENT_STEP_COUNT = len(_BLUR_SIGMAS) * _STEPS_PER_BLUR
_STEP_SIZE = 0.5  # In blur sigmas, for a point with the mean force.
_ASCENT_MOUTH_WIDTH = 48  # In crop pixels.
_ASCENT_CROP_SIDE = 88
_TENSION = 0.02
_STIFFNESS = 0.5
_MAX_ASCENT_PATCH_COORDINATE = 2.5  # In standard deviations.
_RESTART_ERROR = 0.25  # In mouth widths from the reference contour.
_LUMA_WEIGHTS = np.array([0.3, 0.59, 0.11])


class Relaxation(NamedTuple):
    """The iterates of `relax_contour`.

    Attributes:
        contours: The initial contour, then the result of each step, in stored pixels, shape [S, 40, 2].
        blurs: The Gaussian filter's standard deviation at each, in mouth widths, shape [S].
    """

    contours: np.ndarray
    blurs: np.ndarray


class GradientAscentTracker:
    """Relaxes a contour in each frame from the result of the previous frame, as the paper does.

    Attributes:
        previous_contour: The next frame's initial contour, shape [40, 2], or None to initialize again.
        initialization_count: How often the contour has been initialized from the neutral shape.
    """

    def __init__(self, regularize: Regularizer, pixel_aspect: float = 1.0) -> None:
        self._regularize = regularize
        self._pixel_aspect = pixel_aspect
        self.previous_contour: np.ndarray | None = None
        self.initialization_count = 0

    def track_frame(self, frame: np.ndarray, reference: np.ndarray) -> Relaxation | None:
        """Apply `relax_frame`, or reset and return None if `reference` is NaN because there is no mouth."""
        if np.isnan(reference).any():
            self.previous_contour = None
            return None
        return self.relax_frame(frame, reference)

    def relax_frame(self, frame: np.ndarray, reference: np.ndarray) -> Relaxation:
        """Relax the previous contour. If it is far from `reference` [40, 2], start from that one's pose."""
        start = self.previous_contour
        if start is None or not compute_contour_error(start, reference) < _RESTART_ERROR:
            shape = self._regularize(NEUTRAL_SHAPE.reshape(-1, 2)).ravel()
            _, pose = normalize_contours(reference, self._pixel_aspect)
            start = denormalize_contours(shape, pose, self._pixel_aspect)
            self.initialization_count += 1
        relaxation = relax_contour(frame, start, self._regularize, self._pixel_aspect)
        self.previous_contour = relaxation.contours[-1]
        return relaxation


def relax_contour(
    frame: np.ndarray, start: np.ndarray, regularize: Regularizer, pixel_aspect: float = 1.0
) -> Relaxation:
    """Maximize the summed gradient magnitude of an RGB `frame` [H, W, 3] along a contour, from `start`."""
    from scipy import ndimage

    _, pose = normalize_contours(start, pixel_aspect)
    width = abs(complex(pose.span)) * CROP_MOUTH_WIDTH / _ASCENT_MOUTH_WIDTH
    crop = crop_frame(frame, complex(pose.centre), width, pixel_aspect, _ASCENT_CROP_SIDE)
    luma = crop.pixels[..., :3] @ _LUMA_WEIGHTS
    contours = [crop.from_frame(start)]
    for sigma in _BLUR_SIGMAS:
        y_force, x_force = np.gradient(ndimage.gaussian_gradient_magnitude(luma, sigma * _ASCENT_MOUTH_WIDTH))
        for _ in range(_STEPS_PER_BLUR):
            coordinates = contours[-1].T[::-1]
            forces = np.column_stack(
                [ndimage.map_coordinates(field, coordinates, order=1) for field in (x_force, y_force)]
            )
            forces = _remove_tangential_component(forces, contours[-1])
            forces /= np.linalg.norm(forces, axis=1).mean() + 1e-3
            contours.append(regularize(contours[-1] + _STEP_SIZE * sigma * _ASCENT_MOUTH_WIDTH * forces))
    sigmas = np.r_[_BLUR_SIGMAS[0], np.repeat(_BLUR_SIGMAS, _STEPS_PER_BLUR)]
    return Relaxation(crop.to_frame(np.array(contours)), sigmas)


def create_surface_regularizer(surface: Surface) -> Regularizer:
    """Return the paper's regularizer, which projects a contour's shape on to the lip `surface`."""

    def project_contour(contour: np.ndarray) -> np.ndarray:
        shape, pose = normalize_contours(contour)
        return denormalize_contours(surface.project(shape, _MAX_ASCENT_PATCH_COORDINATE), pose)

    return project_contour


def smooth_contour(contour: np.ndarray) -> np.ndarray:
    """Apply the snake's regularizer: an implicit step on its first and second derivatives (Kass, 1987)."""
    smoothed: np.ndarray = _get_smoothing_matrix() @ contour
    return smoothed


@cache
def _get_smoothing_matrix() -> np.ndarray:
    identity = np.eye(POINT_COUNT)
    laplacian = 2 * identity - np.roll(identity, 1, axis=0) - np.roll(identity, -1, axis=0)
    return np.linalg.inv(identity + _TENSION * laplacian + _STIFFNESS * laplacian @ laplacian)


def _remove_tangential_component(forces: np.ndarray, contour: np.ndarray) -> np.ndarray:
    """Return the normal part of `forces` [40, 2]. The rest would cluster the points at the strongest edge."""
    tangents = np.roll(contour, -1, axis=0) - np.roll(contour, 1, axis=0)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-9
    normal_forces: np.ndarray = forces - tangents * np.vecdot(forces, tangents)[:, None]
    return normal_forces
