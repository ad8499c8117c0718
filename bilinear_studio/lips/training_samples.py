"""Labelled mouths cropped from a talker's clips, and the augmented samples that are generated from them."""

from typing import NamedTuple

import numpy as np

from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.lips.augmentation import (
    CROP_AXIS,
    add_hand_occlusion,
    add_occlusion,
    augment_appearance,
    augment_imaging,
    deform_lips,
    paint_teeth,
)
from bilinear_studio.lips.contours import NO_CONTOUR, POINT_COUNT, RIGHT_CORNER, Pose, normalize_contours
from bilinear_studio.lips.crops import CROP_MOUTH_WIDTH, CROP_SIDE, crop_frame, sample_images, to_luma_redness

# Wide enough to include eyes, hair and background, which supply the negative samples.
_EXAMPLE_SIDE = 6 * CROP_MOUTH_WIDTH
_MAX_FRAMES_PER_TALKER = 400
_CROP_PIXELS = (CROP_AXIS + 1j * CROP_AXIS[:, None]).ravel()
_MIRROR_INDICES = (RIGHT_CORNER - np.arange(POINT_COUNT)) % POINT_COUNT
_NEGATIVE_FRACTION = 0.2
_SMILE_FRACTION = 0.25


class Example(NamedTuple):
    """A labelled mouth with its surroundings."""

    rgb: np.ndarray
    """[3, S, S], uint8."""
    contour: np.ndarray
    """[40, 2], in the pixels of `rgb`."""
    inner: np.ndarray = NO_CONTOUR
    """[40, 2], NaN if it was not labelled."""


def subsample_labels(clips: list[dict[int, np.ndarray]]) -> list[dict[int, np.ndarray]]:
    """Limit the number of a talker's labels, given by frame for each clip, favouring rare shapes."""
    keys = [(index, frame) for index, clip in enumerate(clips) for frame in clip]
    if len(keys) <= _MAX_FRAMES_PER_TALKER:
        return clips
    shapes, _ = normalize_contours(np.array([clips[index][frame][:POINT_COUNT] for index, frame in keys]))
    rarity = np.linalg.norm(shapes - shapes.mean(axis=0), axis=1) + 1e-9
    selected: list[dict[int, np.ndarray]] = [{} for _ in clips]
    for index, frame in np.random.default_rng(0).choice(
        keys, _MAX_FRAMES_PER_TALKER, False, rarity / rarity.sum()
    ):
        selected[index][frame] = clips[index][frame]
    return selected


def crop_example(frame: np.ndarray, label: np.ndarray, pixel_aspect: float = 1.0) -> Example:
    """Crop an RGB `frame` [H, W, 3] around `label`: a contour [40, 2], or an outer and an inner [80, 2]."""
    _, pose = normalize_contours(label[:POINT_COUNT], pixel_aspect)
    crop = crop_frame(frame, complex(pose.centre), abs(complex(pose.span)), pixel_aspect, _EXAMPLE_SIDE)
    return Example(crop.pixels.transpose(2, 0, 1).copy(), *crop.from_frame(label).reshape(-1, POINT_COUNT, 2))


class TrainingSamples(NamedTuple):
    images: np.ndarray
    """[N, 2, CROP_SIDE, CROP_SIDE], luma and redness."""
    contours: np.ndarray
    """[N, 40, 2], the outer contours, also where the mouth is not visible."""
    visible: np.ndarray
    """[N], false for negative samples: occluded mouths and background."""
    inner: np.ndarray
    """[N, 40, 2], NaN where the example has no inner contour."""


def generate_training_samples(
    examples: list[Example], count: int, seed: int = 0, progress: Progress = ignore_progress
) -> TrainingSamples:
    """Return `count` random augmentations of one talker's `examples`."""
    rng = np.random.default_rng(seed)
    outer, inner = np.empty((2, count, POINT_COUNT, 2))
    samples = TrainingSamples(
        np.empty((count, 2, CROP_SIDE, CROP_SIDE), np.uint8),
        outer,
        rng.random(count) > _NEGATIVE_FRACTION,
        inner,
    )
    for index in range(count):
        progress(index / count)
        example = examples[rng.integers(len(examples))]
        image, lips = _warp_example(example, rng)
        if samples.visible[index]:
            image = augment_appearance(image, lips, rng)
        elif rng.random() < 0.55:
            image = add_hand_occlusion(augment_appearance(image, lips, rng), lips[:POINT_COUNT], rng)
        else:
            other = _crop_background(example, rng)
            kind = rng.random()
            if kind < 0.3:  # A uniform occluder such as a mask, often of the skin's colour.
                other = (other if kind < 0.08 else image)[
                    :, CROP_MOUTH_WIDTH:-CROP_MOUTH_WIDTH, CROP_MOUTH_WIDTH:-CROP_MOUTH_WIDTH
                ]
                other = np.median(other, axis=(1, 2), keepdims=True)
            image = add_occlusion(image, other, rng, ridged=kind >= 0.3) if kind < 0.5 else other
        if rng.random() < 0.9:
            image = augment_imaging(image, rng)
        samples.images[index] = to_luma_redness(image)
        outer[index], inner[index] = (
            lips.view(float).reshape(2, POINT_COUNT, 2) * CROP_MOUTH_WIDTH + (CROP_SIDE - 1) / 2
        )
    return samples


def _compute_deformation_modes(points: np.ndarray) -> np.ndarray:
    """Return B modes of facial variation, as displacements [B, K] of `points` [K] by one deviation."""
    x, y = points.real, points.imag
    falloff = np.exp(-(x**2) / 1.2 - y**2 / 0.5)
    central_falloff = np.exp(-(x**2) / 0.08) * falloff
    return np.array([
        0.125j * y,  # a longer face
        0.200j * y * falloff,  # thicker lips
        0.125j * np.hypot(y, 0.05) * falloff,  # one lip thicker than the other
        0.213j * (x**2 - 0.1) * falloff,  # a smile, or a nod
        0.088j * y * central_falloff,  # pointed or square lips
        0.015j * np.exp(-(x**2) / 0.012 - (y + 0.2) ** 2 / 0.03),  # Cupid's bow
        0.075j * np.tanh(3 * np.minimum(y + 0.25, 0)),  # a nearer nose
        0.075j * np.tanh(3 * np.maximum(y - 0.3, 0)),  # a nearer chin
        0.100j * x**3 * falloff,  # a crooked mouth
        0.175 * (x**2 - 0.1) * falloff,  # a turned head
        0.062 * y,  # a slanted view
        0.060j * x * (1 - falloff),  # a face that leans another way than its mouth
        0.125 * x * (1 - falloff),  # a wider face
    ])  # fmt: skip


_PIXEL_MODES = _compute_deformation_modes(_CROP_PIXELS).astype(np.complex64)
# A broad smile: raised corners, and a mouth so wide that the rest of the face is relatively small.
_SMILE_AMPLITUDES = np.array([1.5, 0, 0, 1.3, -0.5, 0, 1, 0, 0, 0, 0, 0, 2], np.float32)


def _warp_example(example: Example, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a randomly deformed and mirrored image, and its outer and inner contour [80] in mouth widths."""
    _, pose = normalize_contours(example.contour)
    amplitudes = rng.standard_normal(len(_PIXEL_MODES), np.float32).clip(-2, 2)
    smiling = np.isfinite(example.inner).all() and rng.random() < _SMILE_FRACTION
    if smiling:
        amplitudes += rng.random() * (_SMILE_AMPLITUDES - amplitudes / 2)
    source = (_CROP_PIXELS + amplitudes @ _PIXEL_MODES) * complex(pose.span) + complex(pose.centre)
    points = np.vstack([example.contour, example.inner]).astype(float).view(complex)[:, 0]
    lips = original = (points - pose.centre) * (1 / pose.span)
    for _ in range(8):  # The deformation maps to source positions, so the contour needs its inverse.
        lips = lips + 0.8 * (original - amplitudes @ _compute_deformation_modes(lips) - lips)
    smile = 0.0
    if np.isfinite(lips).all():
        max_opening = 0.38 - np.ptp(lips[POINT_COUNT:].imag)
        smile = rng.uniform(0.3, 1) * max_opening if smiling and max_opening > 0 else 0.0
        source, lips = deform_lips(source.reshape(CROP_SIDE, CROP_SIDE), lips, smile, rng)
    image = sample_images(example.rgb[None], source.reshape(1, -1)).reshape(3, CROP_SIDE, CROP_SIDE)
    if smile:
        image = paint_teeth(image, lips, rng)
    if rng.random() < 0.5:
        return image[..., ::-1], -lips.reshape(2, POINT_COUNT)[:, _MIRROR_INDICES].ravel().conj()
    return image, lips


def _crop_background(example: Example, rng: np.random.Generator) -> np.ndarray:
    """Return a random region of `example` away from its mouth."""
    _, pose = normalize_contours(example.contour)
    centre = pose.centre + pose.span * rng.uniform(1.0, 2.3) * np.exp(2j * np.pi * rng.random())
    span = pose.span * rng.uniform(0.4, 1.1) * np.exp(1j * rng.normal(0, 0.8))
    return sample_images(example.rgb[None], (_CROP_PIXELS * span + centre)[None]).reshape(
        3, CROP_SIDE, CROP_SIDE
    )


def perturb_poses(pose: Pose, sigma: float, rng: np.random.Generator) -> Pose:
    """Add noise of deviation `sigma` to the position (in widths), log scale and angle of `pose` [N]."""
    translation, log_similarity = sigma * rng.standard_normal((2, len(pose.centre), 2)).view(complex)[..., 0]
    return Pose(pose.centre + translation * pose.span, pose.span * np.exp(log_similarity))
