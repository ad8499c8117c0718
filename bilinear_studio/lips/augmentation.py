"""Data augmentation for training: lip shape and colour, teeth, facial hair, occlusions, lighting and cameras.

Every image is float32 RGB [3, CROP_SIDE, CROP_SIDE] from 0 to 255, with a horizontal mouth at its centre.
`lips` is complex [80], in mouth widths from that centre: the outer contour, then the inner.
"""

from functools import cache

import numpy as np

from bilinear_studio.core.linalg import create_gaussian_weights
from bilinear_studio.lips.contours import LOWER_LIP, POINT_COUNT, RIGHT_CORNER, UPPER_LIP
from bilinear_studio.lips.crops import CROP_MOUTH_WIDTH, CROP_SIDE

CROP_AXIS = ((np.arange(CROP_SIDE) - (CROP_SIDE - 1) / 2) / CROP_MOUTH_WIDTH).astype(np.float32)
"""The coordinate of each row or column of a crop, in mouth widths from its centre."""
_X, _Y = CROP_AXIS[None, :], CROP_AXIS[:, None]
_HAND_PIXELS = (CROP_AXIS + 1j * CROP_AXIS[:, None]).astype(np.complex64)
_MAX_HAND_ATTEMPTS = 8
_LIP_EDGES = (UPPER_LIP, POINT_COUNT + UPPER_LIP, POINT_COUNT + LOWER_LIP[1:-1], LOWER_LIP[1:-1])


def augment_appearance(image: np.ndarray, lips: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Randomize the lip colour, skin, creases and facial hair of `image`, without moving `lips`."""
    top, bottom = interpolate_lip_edges(lips)
    above, below = top - _Y, _Y - bottom
    beside = np.maximum(float(lips[0].real) - _X, _X - float(lips[RIGHT_CORNER].real))
    outside = np.maximum(np.maximum(above, below), beside)
    if rng.random() < 0.6:
        image = _recolour_lips(image, outside, above - below, rng)
    if rng.random() < 0.14 and np.isfinite(lips).all():
        image = _darken_skin(image, outside, interpolate_lip_edges(lips[POINT_COUNT:])[0] - _Y, rng)
    if rng.random() < 0.3:
        image = image * _compute_crease_shading(outside, rng)
    if rng.random() < 0.35:
        image = _add_facial_hair(image, outside, above, below, rng)
    return image


def interpolate_lip_edges(contour: np.ndarray) -> np.ndarray:
    """Return the y [2, CROP_SIDE] at which each column meets the upper and lower half of `contour` [40]."""
    return np.array(
        [np.interp(CROP_AXIS, contour.real[half], contour.imag[half]) for half in (UPPER_LIP, LOWER_LIP)], "f"
    )


def augment_imaging(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Randomize the lighting and the camera."""
    return _simulate_camera(_vary_lighting(image, rng), rng)


def add_occlusion(
    image: np.ndarray, other: np.ndarray, rng: np.random.Generator, *, ridged: bool
) -> np.ndarray:
    """Occlude most of the mouth with a blob of the image `other`, with finger-like ridges if `ridged`."""
    x, y = rng.normal(0, 0.15, 2).tolist()
    distance = np.hypot((_X - x) / rng.uniform(0.6, 1.5), (_Y - y) / rng.uniform(0.5, 1.5))
    angle, pitch = rng.uniform(0, np.pi), rng.uniform(0.25, 0.6)
    across = (
        _X * float(np.cos(angle)) + _Y * float(np.sin(angle)) + 0.03 * generate_smooth_noise(10, 10, rng)
    ) / pitch
    gaps = np.abs(np.sin(np.pi * across + rng.uniform(0, np.pi))) ** rng.uniform(0.1, 0.6)
    fingers = other * (1 - ridged * rng.uniform(0, 0.8) * (1 - gaps))
    occluded: np.ndarray = image + (fingers - image) * soft_threshold(
        1 - distance + 0.1 * generate_smooth_noise(8, 8, rng), 0.06
    )
    return occluded


def soft_threshold(depth: np.ndarray, softness: float) -> np.ndarray:
    """Return a ramp from 0 to 1 of width `softness`, which is 0.5 where `depth` is zero."""
    ramp: np.ndarray = (depth / softness + 0.5).clip(0, 1)
    return ramp


@cache
def _get_noise_basis(size: float) -> np.ndarray:
    """Return the matrix [CROP_SIDE, n] that maps n random numbers to smooth noise of unit variance."""
    count = int(CROP_SIDE / size / 1.5) + 2
    weights = create_gaussian_weights(np.linspace(0, count - 1, CROP_SIDE), count, 0.67)
    basis: np.ndarray = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    return basis


def generate_smooth_noise(blob_height: float, blob_width: float, rng: np.random.Generator) -> np.ndarray:
    """Return noise [CROP_SIDE, CROP_SIDE] with about these correlation lengths, in pixels."""
    rows, columns = _get_noise_basis(blob_height), _get_noise_basis(blob_width)
    noise: np.ndarray = rows @ rng.standard_normal((rows.shape[1], columns.shape[1]), np.float32) @ columns.T
    return noise


def _generate_tint(sigma: float, rng: np.random.Generator) -> np.ndarray:
    return np.exp(sigma * rng.standard_normal((3, 1, 1), np.float32))


def _recolour_lips(
    image: np.ndarray, outside: np.ndarray, upward: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Vary the lips between the skin's colour and lipstick, and the brightness of each."""
    grey = image.mean(axis=0) + 1
    lips = image + (grey * _estimate_skin_colour(image, grey, outside) - image) * rng.uniform(-0.7, 1.0)
    lips *= np.exp(rng.normal(-0.02, 0.16) + rng.normal(-0.03, 0.15) * (upward * 8).clip(-1, 1))
    if rng.random() < 0.15:
        lips[1:] *= rng.uniform(0.5, 0.9)
    teeth = soft_threshold(-outside - 0.11, 0.05) * soft_threshold(
        grey / grey[_get_skin_mask(outside)].mean() - 0.7, 0.3
    )
    lips += (grey * rng.uniform(1, 1.6) - lips) * teeth * rng.uniform(0, 1) ** 2
    recoloured: np.ndarray = image + (lips - image) * soft_threshold(-outside, rng.uniform(0.04, 0.12))
    return recoloured


def _darken_skin(
    image: np.ndarray, outside: np.ndarray, over_seam: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Darken the skin and upper lip. The lower lip stays pinker and lighter towards the seam."""
    grey = image.mean(axis=0) + 1
    dark = grey * _estimate_skin_colour(image, grey, outside) * rng.uniform(0.5, 0.9)
    pink = soft_threshold(-outside - rng.uniform(0, 0.07), 0.1) * soft_threshold(
        rng.uniform(0, 0.07) - over_seam, 0.06
    )
    darkened: np.ndarray = dark + (image - dark) * pink
    return darkened


def _estimate_skin_colour(image: np.ndarray, grey: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Return the colour [3, 1, 1] around the lips, at a grey level of 1."""
    skin_mask = _get_skin_mask(outside)
    colour: np.ndarray = (image[:, skin_mask].mean(axis=1) / grey[skin_mask].mean())[:, None, None]
    return colour


def _get_skin_mask(outside: np.ndarray) -> np.ndarray:
    return (outside > 0.05) & (outside < 0.25)


def _compute_crease_shading(outside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the shading of the folds beside the mouth and of the hollow under it."""
    fold = np.abs(_X) - rng.uniform(0.55, 0.8) + rng.uniform(0.3, 0.9) * (_Y - 0.1) ** 2
    folds = np.exp(-np.minimum((fold / rng.uniform(0.03, 0.07)) ** 2, 20)) * soft_threshold(
        0.6 - np.abs(_Y + 0.1), 0.4
    )
    hollow = soft_threshold(0.08 - np.abs(outside - rng.uniform(0.05, 0.18)), 0.12) * soft_threshold(
        0.35 - np.abs(_X), 0.3
    )
    shading: np.ndarray = (1 - rng.uniform(0, 0.4) * folds) * (
        1 - rng.uniform(-0.15, 0.5) * hollow * (_Y > 0)
    )
    return shading


def _add_facial_hair(
    image: np.ndarray, outside: np.ndarray, above: np.ndarray, below: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Add a moustache, and sometimes a beard, of random density."""
    jitter = 0.02 * generate_smooth_noise(2, 1.5, rng)
    moustache = soft_threshold(rng.uniform(0.14, 0.34) - above + jitter, 0.1) * soft_threshold(
        above + rng.uniform(0, 0.25), 0.1
    )
    hair = moustache * soft_threshold(rng.uniform(0.5, 0.8) - np.abs(_X) + jitter, 0.12)
    if rng.random() < 0.5:
        chin = soft_threshold(below - rng.uniform(-0.05, 0.3) + jitter, 0.15)
        hair = np.maximum(hair, chin * soft_threshold(rng.uniform(0.15, 1.4) - np.abs(_X), 0.2))
    if rng.random() < 0.4:  # The moustache extends around the corners.
        ends = soft_threshold(rng.uniform(0.12, 0.3) - outside + jitter, 0.1) * soft_threshold(
            rng.uniform(0, 0.4) - _Y, 0.15
        )
        hair = np.maximum(
            hair,
            ends * np.maximum(soft_threshold(np.abs(_X) - 0.42, 0.1), soft_threshold(above - below, 0.1)),
        )
    overhang = rng.uniform(0, 0.07) * soft_threshold(above - below, 0.1) * (rng.random() < 0.4)
    hair *= soft_threshold(outside + overhang - rng.uniform(0, 0.05) + jitter / 2, 0.05) * rng.uniform(0.3, 1)
    hair = (hair * (1 + rng.uniform(0, 0.2) * generate_smooth_noise(1.5, 0.7, rng))).clip(0, 1)
    shade = rng.uniform(0.1, 0.6) if rng.random() < 0.85 else rng.uniform(0.9, 1.4)
    skin = image[:, CROP_MOUTH_WIDTH:-CROP_MOUTH_WIDTH, CROP_MOUTH_WIDTH:-CROP_MOUTH_WIDTH].mean(
        axis=(1, 2), keepdims=True
    )
    colour = shade * (skin + (skin.mean() - skin) * rng.random())
    blended: np.ndarray = image + (colour - image) * hair
    return blended


def _vary_lighting(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shading = rng.uniform(0, 0.25) * generate_smooth_noise(20, 16, rng) + rng.uniform(
        0, 0.07
    ) * generate_smooth_noise(4, 5, rng)
    image = image * np.exp(shading) * _generate_tint(0.1, rng)
    level = float(image[:, CROP_MOUTH_WIDTH:-CROP_MOUTH_WIDTH, CROP_MOUTH_WIDTH:-CROP_MOUTH_WIDTH].mean()) + 1
    relit: np.ndarray = (image.clip(1, None) / level) ** float(np.exp(rng.normal(0, 0.3))) * rng.uniform(
        45, 150
    )
    return relit


def _simulate_camera(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    grey = image.mean(axis=0)
    colour = (image - grey) * (0 if rng.random() < 0.15 else rng.uniform(0.3, 1.3))
    if colour.any():
        colour[0] += rng.uniform(0, 2.5) * generate_smooth_noise(2, 2, rng)
    image = grey + colour + rng.uniform(0, 2) * generate_smooth_noise(0.7, 0.7, rng)
    if rng.random() < 0.2:  # Low resolution, with chroma subsampling.
        fine, coarse = _get_blur_matrix(rng.choice([0.7, 1.0])), _get_blur_matrix(rng.choice([1.4, 2.0]))
        grey = image.mean(axis=0) + rng.uniform(0, 3) * generate_smooth_noise(1.5, 1.5, rng)
        downsampled: np.ndarray = (fine @ grey @ fine.T + coarse @ (image - grey) @ coarse.T).clip(0, 255)
        return downsampled
    blur = _get_blur_matrix(rng.choice([0.7, 1.0, 1.4]))
    softness = rng.uniform(0, 1) if rng.random() < 0.25 else -rng.uniform(0, 1.5)  # Negative sharpens.
    filtered: np.ndarray = (image + softness * (blur @ image @ blur.T - image)).clip(0, 255)
    return filtered


@cache
def _get_blur_matrix(sigma: float) -> np.ndarray:
    return create_gaussian_weights(np.arange(CROP_SIDE), CROP_SIDE, sigma)


def add_hand_occlusion(image: np.ndarray, lips: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw fingers over at least a sixth of the contour `lips` [40], as a negative example for confidence."""
    for _ in range(_MAX_HAND_ATTEMPTS):
        fingers = _generate_fingers(lips, rng)
        if (
            np.mean(np.min([_compute_finger_distance(lips, *finger) for finger in fingers], axis=0) < 1)
            > 1 / 6
        ):
            break
    skin = image[
        :, CROP_MOUTH_WIDTH // 2 : CROP_MOUTH_WIDTH, CROP_MOUTH_WIDTH // 2 : -CROP_MOUTH_WIDTH // 2
    ].mean(axis=(1, 2), keepdims=True)
    skin = (
        skin
        * rng.uniform(0.8, 1.25)
        * (1 + 0.04 * generate_smooth_noise(2, 2, rng) + 0.07 * generate_smooth_noise(8, 8, rng))
    )
    shadow, roundness, shadow_offset = (
        rng.uniform(0, 0.6),
        rng.uniform(0.05, 0.5),
        complex(*rng.normal(0, 0.04, 2)),
    )
    for tip, direction, radius in fingers:
        distance = _compute_finger_distance(_HAND_PIXELS, tip, direction, radius)
        shade = 1 - shadow * soft_threshold(
            1.2 - _compute_finger_distance(_HAND_PIXELS, tip + shadow_offset, direction, radius), 0.8
        )
        opacity = soft_threshold(1 - distance, 0.25)
        image = image * (shade * (1 - opacity)) + skin * ((1.1 - roundness * distance**2) * opacity)
    return image.clip(0, 255)


def _generate_fingers(lips: np.ndarray, rng: np.random.Generator) -> list[tuple[complex, complex, float]]:
    """Return each finger's tip, direction towards the palm, and radius. The first crosses the contour."""
    contact_point = complex(rng.choice(lips[[0, 20]] if rng.random() < 0.6 else lips)) * rng.uniform(0.6, 1.1)
    angle, radius, fan = rng.normal(np.pi / 2, 0.9), rng.uniform(0.11, 0.2), rng.uniform(0, 0.15)
    direction = complex(np.exp(1j * angle))
    outward = 1j * direction * (1 if (1j * direction * contact_point.conjugate()).real > 0 else -1)
    outward *= 1 if rng.random() < 0.8 else -1
    first, pitch = contact_point - direction * rng.uniform(0, 1), radius * rng.uniform(1.8, 2.6)
    return [
        (
            first + index * (outward * pitch + direction * rng.normal(0, 0.1)),
            direction * complex(np.exp(1j * rng.normal(0, fan))),
            radius,
        )
        for index in range(rng.choice([1, 2, 3, 4, 4]))
    ]


def _compute_finger_distance(
    points: np.ndarray, tip: complex, direction: complex, radius: float
) -> np.ndarray:
    """Return the distance of `points` from a finger's axis, in radii."""
    offsets = (points - tip) * (direction.conjugate() / radius)
    distances: np.ndarray = np.sqrt(np.minimum(offsets.real, 0) ** 2 + offsets.imag**2)
    return distances


def deform_lips(
    source: np.ndarray, lips: np.ndarray, smile: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Randomize each lip's thickness, and open the mouth by `smile` mouth widths.

    `source` [CROP_SIDE, CROP_SIDE] holds each pixel's source position. Returns the new `source` and `lips`.
    """
    old = _interpolate_lip_boundaries(lips)
    upper, gap, lower = np.diff(old, axis=0)
    thickness = np.exp(rng.normal(0, (0.2, 0.17))) * (
        1 - smile * rng.uniform(0.8, 1.2) * np.array([1.5, 0.8])
    )
    parting = smile * (1 - _compute_inner_abscissa(lips) ** 2).clip(0) ** 0.8
    opened = gap * np.exp(rng.normal(0, 0.15)) + parting
    top = old[1] - (opened - gap) * rng.uniform(-0.1, 0.4)
    new = np.cumsum([top - upper * thickness[0], upper * thickness[0], opened, lower * thickness[1]], axis=0)
    offsets, new = (old - new).astype(np.float32), new.astype(np.float32)
    shift = offsets[0] * soft_threshold(_Y - new[0] + 0.3, 0.6)
    for index in range(3):
        fraction = ((_Y - new[index]) / (new[index + 1] - new[index] + 1e-4)).clip(0, 1)
        shift += (offsets[index + 1] - offsets[index]) * fraction
    shift -= offsets[3] * soft_threshold(_Y - new[3] - 0.5, 1.0)
    rows = (np.arange(CROP_SIDE, dtype=np.float32)[:, None] + shift * CROP_MOUTH_WIDTH).clip(
        0, CROP_SIDE - 1.001
    )
    floor_rows = np.floor(rows)
    above = floor_rows.astype(np.intp) * CROP_SIDE + np.arange(CROP_SIDE)
    first, moved = source.take(above), lips.copy()
    for points, change in zip(_LIP_EDGES, offsets, strict=True):
        moved.imag[points] -= np.interp(lips.real[points], CROP_AXIS, change)
    return first + (source.take(above + CROP_SIDE) - first) * (rows - floor_rows), moved


def paint_teeth(image: np.ndarray, lips: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fill the inner contour with a dark cavity, a tongue and two rows of teeth."""
    _, top, bottom, _ = _interpolate_lip_boundaries(lips)
    abscissa = np.abs(_compute_inner_abscissa(lips))
    skin = image[:, CROP_MOUTH_WIDTH:-CROP_MOUTH_WIDTH, CROP_MOUTH_WIDTH:-CROP_MOUTH_WIDTH].mean(
        axis=(1, 2), keepdims=True
    )
    flesh = skin * np.array([1, 0.65, 0.7], np.float32)[:, None, None]
    tongue = soft_threshold(_Y - bottom + rng.uniform(-0.1, 0.25) - 0.2 * abscissa**2, 0.08) * rng.uniform(
        0, 0.7
    )
    interior = flesh * (rng.uniform(0.08, 0.35) + tongue)
    upper = soft_threshold(top + rng.uniform(0.04, 0.19) * (1 - 0.4 * abscissa**2) - _Y, 0.03)
    lower = soft_threshold(_Y - bottom + rng.uniform(-0.08, 0.09), 0.03) * rng.uniform(0.5, 1)
    teeth = np.maximum(upper, lower) * soft_threshold(rng.uniform(0.65, 1.05) - abscissa, 0.3)
    gaps = np.abs(np.sin(abscissa * (1 + abscissa / 2) * rng.uniform(7, 11))) ** rng.uniform(0, 0.15)
    enamel = (skin + (skin.mean() - skin) * rng.uniform(0.3, 1)) * rng.uniform(0.9, 1.8)
    interior += (enamel * gaps * (1 - 0.35 * abscissa**2) - interior) * teeth
    interior *= 1 + 0.06 * generate_smooth_noise(2, 2, rng)
    softness = rng.uniform(0.03, 0.06)
    painted: np.ndarray = image + (interior - image) * (
        soft_threshold(_Y - top, softness) - soft_threshold(_Y - bottom, softness)
    )
    return painted


def _interpolate_lip_boundaries(lips: np.ndarray) -> np.ndarray:
    """Return each column's y [4, CROP_SIDE] at the top and bottom of the upper lip, then of the lower."""
    top, bottom = interpolate_lip_edges(lips[:POINT_COUNT])
    return np.maximum.accumulate(
        [top, *np.clip(interpolate_lip_edges(lips[POINT_COUNT:]), top, bottom), bottom]
    )


def _compute_inner_abscissa(lips: np.ndarray) -> np.ndarray:
    """Return each column's position [CROP_SIDE] between the inner corners, which are at −1 and 1."""
    left, right = lips.real[POINT_COUNT + UPPER_LIP[[0, -1]]].tolist()
    abscissa: np.ndarray = ((2 * CROP_AXIS - left - right) / max(right - left, 0.1)).clip(-1, 1)
    return abscissa
