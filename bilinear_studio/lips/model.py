"""A trained lip model: the paper's loop of step and reprojection, with learned steps from coarse to fine."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bilinear_studio.lips.contours import (
    LOWER_LIP,
    POINT_COUNT,
    UPPER_LIP,
    Pose,
    denormalize_contours,
    normalize_contours,
)
from bilinear_studio.lips.regression import NEUTRAL_SHAPE, Regression, extract_features
from bilinear_studio.surfaces.surface import Surface

FEATURE_RADII = (1.15, 0.9, 0.8)
"""The radius of each step's features, in mouth widths. The first step is used only for detection."""
MAX_PATCH_COORDINATE = 3.5
"""Where the lip surface's patches end, in standard deviations."""

_GAP_GAIN = 0.6


class Relaxed(NamedTuple):
    """The result of `LipModel.relax`, in crop pixels.

    Attributes:
        contours: Outer contours, shape [N, 40, 2].
        confidence: From 0 to 1, shape [N].
        inner: Inner contours, shape [N, 40, 2]. NaN if the model was trained on outer contours alone.
        pull: The mean distance that the last reprojection moved the points, in mouth widths, shape [N].
    """

    contours: np.ndarray
    confidence: np.ndarray
    inner: np.ndarray
    pull: np.ndarray


class _StepResult(NamedTuple):
    features: np.ndarray
    regressed_shapes: np.ndarray
    projected_shapes: np.ndarray
    pose: Pose


@dataclass(frozen=True)
class LipModel:
    """A lip surface, and the regressors that move a contour on to the lips in an image.

    Attributes:
        name: The identifier that lip files record.
        surface: The surface of lip shapes, in the space of `normalize_contours`.
        steps: One regressor for each of `FEATURE_RADII`, from features to a change of shape.
        judge: The regressor from the last step's features to confidence.
        seam: The regressor from the last step's features to the inner contour, encoded by `to_seam`.
    """

    name: str
    surface: Surface
    steps: tuple[Regression, ...]
    judge: Regression
    seam: Regression | None = None

    def relax(self, pictures: np.ndarray, contours: np.ndarray, first: int) -> Relaxed:
        """Move contours on to the lips.

        Args:
            pictures: Crops converted by `to_luma_redness`, shape [N, 2, S, S].
            contours: Initial contours in crop pixels, shape [N, 40, 2].
            first: The index of the first step to run. All later steps run too.
        """
        for step_index in range(first, len(FEATURE_RADII)):
            step = self._run_step(pictures, contours, step_index)
            contours = denormalize_contours(step.projected_shapes, step.pose)
        if self.seam:
            inner = denormalize_contours(from_seam(self.seam(step.features)), step.pose)
        else:
            inner = np.full_like(contours, np.nan)
        distances = np.abs((step.projected_shapes - step.regressed_shapes).view(complex)).mean(axis=1)
        return Relaxed(contours, self.judge(step.features)[:, 0].clip(0, 1), inner, distances)

    def approach(self, pictures: np.ndarray, shapes: np.ndarray, pose: Pose) -> np.ndarray:
        """Run the penultimate step, from the contours of nearby frames.

        Args:
            pictures: Crops converted by `to_luma_redness`, shape [N, 2, S, S].
            shapes: Initial shapes, shape [N, 80].
            pose: Their poses in crop pixels, shape [N].

        Returns:
            Contours in crop pixels, shape [N, 40, 2].
        """
        # Averaging with the neutral shape keeps errors from accumulating over frames.
        contours = denormalize_contours((shapes + NEUTRAL_SHAPE) / 2, pose)
        step = self._run_step(pictures, contours, len(FEATURE_RADII) - 2)
        return denormalize_contours(step.projected_shapes, step.pose)

    def _run_step(self, images: np.ndarray, contours: np.ndarray, step_index: int) -> _StepResult:
        shapes, pose = normalize_contours(contours)
        features = extract_features(images, shapes, pose, FEATURE_RADII[step_index])
        shapes, pose = normalize_contours(
            denormalize_contours(shapes + self.steps[step_index](features), pose)
        )
        return _StepResult(features, shapes, self.surface.project(shapes, MAX_PATCH_COORDINATE), pose)


def reproject_contours(contours: np.ndarray, surface: Surface) -> np.ndarray:
    """Return the nearest contours [..., 40, 2] whose shapes lie on the lip `surface`."""
    shapes, pose = normalize_contours(contours)
    return denormalize_contours(surface.project(shapes, MAX_PATCH_COORDINATE), pose)


def to_seam(inner: np.ndarray) -> np.ndarray:
    """Encode `inner` shapes [N, 80] as [N, 84]: the midline between the lips, then the gap across it.

    The vertical gap is stored as its square root, so that a nearly closed mouth has the most weight.
    """
    upper = inner.view(complex)[:, UPPER_LIP]
    lower = inner.view(complex)[:, LOWER_LIP]
    gap = lower - upper
    gap.imag = _GAP_GAIN * np.sqrt(gap.imag.clip(0))
    return np.ascontiguousarray(np.hstack([(upper + lower) / 2, gap])).view(float)


def from_seam(seams: np.ndarray) -> np.ndarray:
    """Invert `to_seam`. A negative gap is clipped to zero, so that the lips never cross."""
    midline, gap = np.hsplit(np.array(seams, float, order="C").view(complex), 2)
    gap.imag = (np.maximum(gap.imag, 0) / _GAP_GAIN) ** 2
    inner = np.empty((len(seams), POINT_COUNT), complex)
    inner[:, LOWER_LIP] = midline + gap / 2
    inner[:, UPPER_LIP] = midline - gap / 2
    return inner.view(float)
