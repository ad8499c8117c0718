"""Adapting a trained model to one talker, from a few keyframes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bilinear_studio.core.linalg import solve_ridge
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.lips.augmentation import CROP_AXIS
from bilinear_studio.lips.contours import Pose, denormalize_contours, normalize_contours, remove_pose
from bilinear_studio.lips.crops import CROP_MOUTH_WIDTH, CROP_SIDE, sample_images, to_luma_redness
from bilinear_studio.lips.model import FEATURE_RADII, LipModel, reproject_contours
from bilinear_studio.lips.regression import NEUTRAL_SHAPE, Regression, extract_features
from bilinear_studio.lips.training_samples import Example, perturb_poses
from bilinear_studio.surfaces.surface import Surface

MAX_KEYFRAMES = 60
"""More do not improve the adaptation, so callers need not decode their frames."""

_AUGMENTED_COUNT = 120
_STARTS_PER_IMAGE = 3
_ADAPTATION_CHUNK_SIZE = 12
_ADAPTATION_RIDGE = 0.4
_DEFORMATION_SIGMA = 0.08
_POSE_SIGMAS = (0.1, 0.04)  # For the first steps. Later steps start from the previous step's output.
_PIXEL_POSITIONS = (CROP_AXIS + 1j * CROP_AXIS[:, None]).ravel()


def adapt_model(
    model: LipModel, keyframes: Sequence[Example], progress: Progress = ignore_progress
) -> LipModel:
    """Return `model` corrected by ridge regression on its errors on deformed copies of `keyframes`.

    The result tracks as fast as `model`, which must be an original and not an adapted one.
    """
    if not keyframes:
        return model
    rng = np.random.default_rng(0)
    augmented = [_deform_example(keyframes[index % len(keyframes)], rng) for index in range(_AUGMENTED_COUNT)]
    images, targets = map(np.array, zip(*augmented, strict=True))
    targets = np.tile(targets, (_STARTS_PER_IMAGE, 1, 1))
    target_shapes, target_pose = normalize_contours(targets)
    keyframe_shapes, _ = normalize_contours(np.array([keyframe.contour for keyframe in keyframes]))
    surface = _translate_surface(model.surface, keyframe_shapes)
    steps = []
    contours = targets
    for index, (radius, step) in enumerate(zip(FEATURE_RADII, model.steps, strict=True)):
        progress(index / len(FEATURE_RADII))
        if index < len(_POSE_SIGMAS):
            initial_shapes = (NEUTRAL_SHAPE + rng.permutation(target_shapes)) / 2 if index else NEUTRAL_SHAPE
            contours = denormalize_contours(
                initial_shapes, perturb_poses(target_pose, _POSE_SIGMAS[index], rng)
            )
        shapes, pose = normalize_contours(contours)
        features = _extract_features_in_chunks(images, shapes, pose, radius)
        steps.append(_correct_regression(step, features, remove_pose(targets, pose) - shapes))
        contours = reproject_contours(denormalize_contours(shapes + steps[-1](features), pose), surface)
    return replace(model, name=f"{model.name}, adapted to keyframes", surface=surface, steps=tuple(steps))


def _translate_surface(surface: Surface, shapes: np.ndarray) -> Surface:
    """Translate `surface` towards this talker's `shapes` [N, 80], so that projection preserves them."""
    offset = (shapes - surface.project(shapes)).sum(axis=0) / (len(shapes) + 0.5)
    return replace(surface, centres=surface.centres + offset)


def _correct_regression(step: Regression, features: np.ndarray, targets: np.ndarray) -> Regression:
    """Add a ridge regression of the residuals to `step`, in dual form because the samples are few."""
    residuals = targets - step(features)
    mean = features.mean(axis=0)
    centred = features - mean
    weights = centred.T @ solve_ridge(
        centred @ centred.T, residuals - residuals.mean(axis=0), _ADAPTATION_RIDGE
    )
    bias = residuals.mean(axis=0) - mean @ weights
    return replace(
        step,
        direct=(step.direct + weights).astype(np.float32),
        output_bias=(step.output_bias + bias).astype(np.float32),
    )


def _extract_features_in_chunks(
    images: np.ndarray, shapes: np.ndarray, pose: Pose, radius: float
) -> np.ndarray:
    features = []
    for rows in np.arange(len(shapes)).reshape(-1, _ADAPTATION_CHUNK_SIZE):
        poses = Pose(pose.centre[rows], pose.span[rows])
        features.append(extract_features(images[rows % len(images)], shapes[rows], poses, radius))
    return np.concatenate(features)


def _deform_example(example: Example, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return luma and redness [2, S, S] and a contour [40, 2], deformed as by speech and head rotation."""
    shape, pose = normalize_contours(example.contour)
    stretch, smile, yaw, shear = _DEFORMATION_SIGMA * rng.standard_normal(4, np.float32).clip(-2, 2)

    def compute_displacements(points: np.ndarray) -> np.ndarray:
        parabola = np.minimum(points.real**2, 0.5) - 0.1
        displacements: np.ndarray = (1.5j * stretch + 0.5 * shear) * points.imag + (
            1j * smile + yaw
        ) * parabola
        return displacements

    deformed = _PIXEL_POSITIONS + compute_displacements(_PIXEL_POSITIONS)
    source = deformed * complex(pose.span) + complex(pose.centre)
    rgb = sample_images(example.rgb[None], source[None]).reshape(3, CROP_SIDE, CROP_SIDE)
    gain = 1 + 0.1 * rng.standard_normal() + 0.1 * rng.standard_normal() * CROP_AXIS
    points = original = shape.view(complex)
    for _ in range(8):  # The deformation maps to source positions, so the contour needs its inverse.
        points = original - compute_displacements(points)
    contour = np.column_stack([points.real, points.imag]) * CROP_MOUTH_WIDTH + (CROP_SIDE - 1) / 2
    return to_luma_redness((rgb * gain).clip(0, 255)), contour
