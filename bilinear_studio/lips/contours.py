"""Lip contours, and their decomposition into a pose in the image and a shape in lip space.

A contour is [40, 2] in (x, y) pixels. Point 0 is the image-left corner, 1-19 the upper lip, 20 the right
corner and 21-39 the lower lip.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

POINT_COUNT = 40
RIGHT_CORNER = POINT_COUNT // 2
UPPER_LIP = np.arange(RIGHT_CORNER + 1)
"""Point indices from the left corner to the right, inclusive."""
LOWER_LIP = -UPPER_LIP % POINT_COUNT
"""The index of the point opposite each of `UPPER_LIP`."""
NO_CONTOUR = np.broadcast_to(np.nan, (POINT_COUNT, 2))
MIN_RELIABLE_CONFIDENCE = 0.8
"""Ordinary speech stays above this, and nearly every contour with an error of 0.1 widths falls below."""
MAX_REPROJECTION_DISTANCE = 0.006
"""In mouth widths: about twice the largest value in ordinary speech."""


@dataclass(frozen=True)
class Sighting:
    """The tracker's result for one frame.

    Attributes:
        contour: The outer contour in stored pixels, shape [40, 2]. NaN if no mouth is detected.
        confidence: From 0 to 1.
        inner: The inner contour in the same point order, shape [40, 2]. NaN if it is unknown.
        pull: The mean distance that reprojection on to the lip surface moved the points, in mouth widths.
        keyframe: Whether the user specified the contour.
    """

    contour: np.ndarray
    confidence: float
    inner: np.ndarray = field(default_factory=lambda: NO_CONTOUR)
    pull: float = 0.0
    keyframe: bool = False

    @property
    def seen(self) -> bool:
        """Whether a mouth is detected."""
        return bool(np.isfinite(self.contour[0, 0]))


def _create_empty_array() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True)
class Track:
    """The contours of a clip's T decoded frames. An omitted array is filled with a read-only default.

    Attributes:
        times: Seconds since the first frame, shape [T].
        contours: Outer contours in stored pixels, shape [T, 40, 2]. NaN where no mouth is detected.
        confidence: From 0 to 1, shape [T].
        pixel_aspect: A stored pixel's width over its height.
        inner: Inner contours, shape [T, 40, 2]. NaN where unknown.
        pull: The mean distance that reprojection moved each contour's points, in mouth widths, shape [T].
        keyframes: Whether the user specified each contour, shape [T].
        head: The results of `HeadFollower.follow`, shape [T, 2]. NaN where not measured.
    """

    times: np.ndarray
    contours: np.ndarray
    confidence: np.ndarray
    pixel_aspect: float = 1.0
    inner: np.ndarray = field(default_factory=_create_empty_array)
    pull: np.ndarray = field(default_factory=_create_empty_array)
    keyframes: np.ndarray = field(default_factory=_create_empty_array)
    head: np.ndarray = field(default_factory=_create_empty_array)

    def __post_init__(self) -> None:
        defaults: dict[str, ArrayLike] = {
            "inner": NO_CONTOUR,
            "pull": 0.0,
            "keyframes": False,
            "head": (np.nan, np.nan),
        }
        for name, default in defaults.items():
            if not len(getattr(self, name)):
                object.__setattr__(
                    self, name, np.broadcast_to(default, (len(self.times), *np.shape(default)))
                )

    @property
    def seen(self) -> np.ndarray:
        """Whether each frame has a contour, shape [T]."""
        return np.isfinite(self.contours[:, 0, 0])

    @property
    def source(self) -> np.ndarray:
        """The origin of each contour, shape [T]: "tracked", "keyframe" or "none"."""
        return np.where(self.seen, np.where(self.keyframes, "keyframe", "tracked"), "none")

    @property
    def pulled(self) -> np.ndarray:
        """Whether reprojection moved each contour far enough to have lost an unusual shape, shape [T]."""
        is_pulled: np.ndarray = self.seen & ~self.keyframes & (self.pull > MAX_REPROJECTION_DISTANCE)
        return is_pulled

    @property
    def doubtful(self) -> np.ndarray:
        """Whether each tracked frame needs review because it has low confidence or is `pulled`, shape [T]."""
        is_doubtful: np.ndarray = (
            self.seen & ~self.keyframes & (self.confidence < MIN_RELIABLE_CONFIDENCE) | self.pulled
        )
        return is_doubtful


class Pose(NamedTuple):
    """Similarity transforms in square pixels, as complex numbers x + iy: a product rotates and scales.

    Attributes:
        centre: The contour's centroid, shape [...].
        span: The vector from the left corner to the right, shape [...].
    """

    centre: np.ndarray
    span: np.ndarray


def normalize_contours(contours: np.ndarray, pixel_aspect: float = 1.0) -> tuple[np.ndarray, Pose]:
    """Split `contours` [..., 40, 2] into shapes [..., 80], centred, horizontal and of width 1, and poses."""
    points = np.multiply(contours, (pixel_aspect, 1.0), order="C").view(complex)[..., 0]
    pose = Pose(points.sum(axis=-1) / POINT_COUNT, points[..., RIGHT_CORNER] - points[..., 0])
    with np.errstate(invalid="ignore"):
        return ((points - pose.centre[..., None]) / pose.span[..., None]).view(float), pose


def denormalize_contours(shapes: np.ndarray, pose: Pose, pixel_aspect: float = 1.0) -> np.ndarray:
    """Return contours [..., 40, 2] from `shapes` [..., 80]. This inverts `normalize_contours`."""
    points = np.ascontiguousarray(shapes, float).view(complex) * pose.span[..., None] + pose.centre[..., None]
    contours: np.ndarray = points.view(float).reshape(*points.shape, 2) / (pixel_aspect, 1)
    return contours


def remove_pose(contours: np.ndarray, pose: Pose) -> np.ndarray:
    """Return `contours` [N, 40, 2], in square pixels, as shapes [N, 80] relative to a given `pose`."""
    shapes: np.ndarray = ((contours @ np.array([1, 1j]) - pose.centre[:, None]) / pose.span[:, None]).view(
        float
    )
    return shapes


def compute_contour_error(contours: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the symmetric mean point-to-curve distance [...] of two [..., 40, 2], in reference widths."""
    points = contours @ np.array([1, 1j])
    reference_points = reference @ np.array([1, 1j])
    width = np.abs(reference_points[..., RIGHT_CORNER] - reference_points[..., 0])
    with np.errstate(invalid="ignore"):
        forward = _compute_mean_curve_distance(points, reference_points)
        backward = _compute_mean_curve_distance(reference_points, points)
        errors: np.ndarray = (forward + backward) / (2 * width)
        return errors


def _compute_mean_curve_distance(points: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """Return the mean distance [...] from complex `points` [..., 40] to the polygon `curve` [..., 40]."""
    edges = (np.roll(curve, -1, axis=-1) - curve)[..., None, :]
    offsets = points[..., None] - curve[..., None, :]
    fractions = ((offsets * edges.conj()).real / (np.abs(edges) ** 2 + 1e-12)).clip(0, 1)
    distances: np.ndarray = np.abs(offsets - fractions * edges).min(axis=-1).mean(axis=-1)
    return distances
