"""Training a lip model: the lip surface, then a cascade of steps, each on the output of the previous one."""

import numpy as np

from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.lips.contours import Pose, denormalize_contours, normalize_contours, remove_pose
from bilinear_studio.lips.model import FEATURE_RADII, LipModel, reproject_contours, to_seam
from bilinear_studio.lips.regression import NEUTRAL_SHAPE, extract_features, fit_regression
from bilinear_studio.lips.training_samples import (
    Example,
    TrainingSamples,
    generate_training_samples,
    perturb_poses,
)
from bilinear_studio.surfaces.learn import learn_surface

MAX_TRAINING_SAMPLES = 32_000
_SAMPLES_PER_EXAMPLE = 100
_SURFACE_PATCH_COUNT = 12
_SURFACE_DIMENSION = 8
_MAX_SURFACE_SAMPLES = 4000
_CHUNK_SIZE = 16  # Small enough for a chunk's arrays to stay in the processor's cache.
_HALF_CONFIDENCE_ERROR = 0.09  # The mean point error, in mouth widths, at which the target confidence is 0.5.


def train_model(talkers: list[list[Example]], name: str, progress: Progress = ignore_progress) -> LipModel:
    """Train a model on augmentations of each talker's examples."""
    samples = generate_talker_samples(talkers, scale_progress(progress, 0, 0.6))
    return fit_lip_model(samples, name, scale_progress(progress, 0.6, 1))


def generate_talker_samples(
    talkers: list[list[Example]], progress: Progress = ignore_progress, max_count: int = MAX_TRAINING_SAMPLES
) -> list[TrainingSamples]:
    """Generate equally many samples for each talker, at most `max_count` in total."""
    count = min(max_count, _SAMPLES_PER_EXAMPLE * sum(map(len, talkers))) // len(talkers)
    fraction = 1 / len(talkers)
    return [
        generate_training_samples(
            examples, count, seed, scale_progress(progress, seed * fraction, (seed + 1) * fraction)
        )
        for seed, examples in enumerate(talkers)
    ]


def fit_lip_model(
    talkers: list[TrainingSamples], name: str, progress: Progress = ignore_progress
) -> LipModel:
    """Fit the surface and the regressors to each talker's samples."""
    rng = np.random.default_rng(0)
    targets = np.concatenate([samples.contours for samples in talkers])
    visible = np.concatenate([samples.visible for samples in talkers])
    target_shapes, target_pose = normalize_contours(targets)
    surface_samples = rng.permutation(target_shapes)[:_MAX_SURFACE_SAMPLES]
    surface = learn_surface(
        surface_samples,
        method="paper",
        dimension=_SURFACE_DIMENSION,
        patches=_SURFACE_PATCH_COUNT,
        neighbours=max(len(surface_samples) // 6, 2 * _SURFACE_DIMENSION),
    )
    contours = denormalize_contours(NEUTRAL_SHAPE, perturb_poses(target_pose, 0.14, rng))
    steps = []
    for index, radius in enumerate(FEATURE_RADII):
        sub_progress = scale_progress(progress, index / len(FEATURE_RADII), (index + 1) / len(FEATURE_RADII))
        if index:
            contours = _reinitialize_contours(contours, targets, index, rng)
        shapes, pose = normalize_contours(contours)
        features = _extract_talker_features(talkers, shapes, pose, radius, sub_progress)
        updates = remove_pose(targets, pose) - shapes
        steps.append(fit_regression(features[visible], updates[visible], rng, ridge_weight=0.5))
        contours = denormalize_contours(shapes + steps[-1](features), pose)
        contours = np.concatenate(
            [reproject_contours(chunk, surface) for chunk in _split_into_chunks(contours)]
        )
    errors = np.abs((remove_pose(targets, pose) - remove_pose(contours, pose)).view(complex)).mean(axis=1)
    confidence = visible / (1 + (errors / _HALF_CONFIDENCE_ERROR) ** 2)
    confidence_regressor = fit_regression(features, confidence[:, None], rng, ridge_weight=0)
    inner = remove_pose(np.concatenate([samples.inner for samples in talkers]), target_pose)
    has_inner = visible & np.isfinite(inner).all(axis=1)
    seam_regressor = None
    if has_inner.any():
        seam_regressor = fit_regression(features[has_inner], to_seam(inner[has_inner]), rng, ridge_weight=0.3)
    return LipModel(name, surface, tuple(steps), judge=confidence_regressor, seam=seam_regressor)


def _reinitialize_contours(
    contours: np.ndarray, targets: np.ndarray, step_index: int, rng: np.random.Generator
) -> np.ndarray:
    """Replace some `contours` with perturbed `targets`, like a previous frame's, less so for later steps.

    A step is more accurate on its training samples than on new talkers, so without this the later steps
    would be trained on errors that are too small.
    """
    shapes, pose = normalize_contours(targets)
    fractions = rng.random((len(targets), 1)) / step_index
    shapes = shapes + fractions * (rng.permutation(shapes) - shapes)
    perturbed = denormalize_contours(shapes, perturb_poses(pose, 0.06 / step_index, rng))
    return np.where(rng.random((len(targets), 1, 1)) < 0.6 / step_index, perturbed, contours)


def _split_into_chunks(array: np.ndarray) -> list[np.ndarray]:
    return [array[start : start + _CHUNK_SIZE] for start in range(0, len(array), _CHUNK_SIZE)]


def _extract_talker_features(
    talkers: list[TrainingSamples], shapes: np.ndarray, pose: Pose, radius: float, progress: Progress
) -> np.ndarray:
    features = []
    start = 0
    for images in (chunk for samples in talkers for chunk in _split_into_chunks(samples.images)):
        progress(start / len(shapes))
        rows = slice(start, start + len(images))
        features.append(
            extract_features(images, shapes[rows], Pose(pose.centre[rows], pose.span[rows]), radius)
        )
        start = rows.stop
    return np.concatenate(features)
