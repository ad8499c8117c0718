"""The coordinates of the classes and the observations on Classify's map."""

from dataclasses import dataclass

import numpy as np

from bilinear_studio.bilinear.classify.results import Playback

_EDGE_MARGIN = 0.015
_MAX_RELAXATION_STEPS = 100
_MAX_RELAXATION_PAIRS = 5_000_000


@dataclass(frozen=True, eq=False)
class MapLayout:
    """Coordinates (x, y) from 0 to 1, as measured and then at each of T steps.

    Attributes:
        centres: The C classes, [T + 1, C, 2].
        points: The n sampled observations, [T + 1, n, 2].
        disc_radius: The radius of the disc around each class, or 0 for none.
    """

    centres: np.ndarray
    points: np.ndarray
    disc_radius: float = 0.0


def lay_out_without_style(playback: Playback) -> MapLayout:
    """Return the observations less their estimated style. Outliers are clipped to the edge."""
    # An axis has an arbitrary sign. The first class is kept top left, so that no small change flips the map.
    signs = np.where(playback.centres[0] > playback.centres.mean(axis=0), -1, 1)
    centres = playback.centres * signs
    points = np.concatenate([playback.points[:1], playback.points]) * signs
    extremes = np.vstack([np.percentile(points[[0, -1]].reshape(-1, 2), [0.3, 99.7], axis=0), centres])
    midpoint = (extremes.min(axis=0) + extremes.max(axis=0)) / 2
    span = 1.12 * np.ptp(extremes, axis=0).clip(1e-9)
    centres, points = (
        ((coordinates - midpoint) / span + 0.5).clip(_EDGE_MARGIN, 1 - _EDGE_MARGIN)
        for coordinates in (centres, points)
    )
    return MapLayout(np.tile(centres, (len(points), 1, 1)), points)


def lay_out_by_class(measured: MapLayout, probabilities: np.ndarray) -> MapLayout:
    """Return each observation at the mean of the class centres, weighted by its `probabilities` [T, n, C].

    Each has a fixed random offset, or all confident observations of a class would coincide.
    """
    step_count, point_count, class_count = probabilities.shape
    random = np.random.default_rng(0)
    radius = min(0.13, 0.27 / class_count**0.5)
    centres = _separate_discs(measured.centres[0] + random.normal(0, 1e-3, (class_count, 2)), radius)
    angles = 2 * np.pi * random.random(point_count)
    distances = radius * np.sqrt(random.uniform(0.16, 0.8, (point_count, 1)))
    points = probabilities @ centres + distances * np.c_[np.cos(angles), np.sin(angles)]
    return MapLayout(
        centres=np.stack([measured.centres[0], *[centres] * step_count]),
        points=np.concatenate([measured.points[:1], points]),
        disc_radius=radius,
    )


def _separate_discs(centres: np.ndarray, radius: float) -> np.ndarray:
    """Return `centres` [C, 2], scaled to fill the map and repelled until discs of `radius` do not overlap."""
    margin = 1.15 * radius
    midpoint = (centres.min(axis=0) + centres.max(axis=0)) / 2
    span = np.ptp(centres, axis=0).clip(0.2)
    separated: np.ndarray = 0.5 + (centres - midpoint) * (1 - 2 * margin) / span
    for _ in range(min(_MAX_RELAXATION_STEPS, _MAX_RELAXATION_PAIRS // len(centres) ** 2)):
        offsets = separated[:, None] - separated
        distances = np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-9
        repulsion = (offsets / distances * (2.5 * radius - distances).clip(0)).sum(axis=1)
        separated = (separated + 0.3 * repulsion).clip(margin, 1 - margin)
    return separated
