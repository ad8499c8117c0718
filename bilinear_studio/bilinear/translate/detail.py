"""Restoration of the detail that the model's blurred images lack: by additive terms, or by relighting.

The terms are described for the new column, which is the image's content in the training styles. The new
row is the same computation with the factors exchanged. Their images are [channels, H, W].
"""

import re
from collections.abc import Iterator

import numpy as np

from bilinear_studio.bilinear.grid import Layout
from bilinear_studio.bilinear.translate.filters import (
    blur_planes,
    downscale_planes,
    resize_planes,
    split_frequency_bands,
)

PATCH_SCALES = ((3, 0.5), (8, 1.0), (20, 1.0))
"""Each patch's Gaussian sigma, and its ridge penalty as a fraction of the training patches' variance."""
BLOCK_SIDE = 4
MAX_PATCH_NEIGHBOURS = 64
DEFAULT_TERM_COEFFICIENTS = np.array([0, 0.5, 0.5, 0, *[0.5] * 4, *[0] * 11])
"""The prior mean of each term's coefficient, which dominates when the grid is small."""
RELIGHTING_SIGMA = 0.75
# Below these fractions of the mean brightness, a ratio of two images is mostly noise.
DETAIL_BRIGHTNESS_FLOOR = 0.1
RELIGHTING_BRIGHTNESS_FLOOR = 0.05


def iterate_detail_terms(
    target_cells: np.ndarray, source_row: np.ndarray, content_weights: np.ndarray, image: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the mean image of each target style [T, ...], then the terms that can be added to it.

    Args:
        target_cells: The training contents in the target styles, [T, C, ...].
        source_row: The training contents in the style of `image`, [C, ...].
        content_weights: The weights [C] of `image` on the training contents.
        image: The image to translate.
    """
    mean = target_cells.mean(axis=1)
    yield mean
    yield np.einsum("tc...,c->t...", target_cells, content_weights) - mean

    # Each patch is a separate combination of the training contents.
    if len(source_row) > MAX_PATCH_NEIGHBOURS:
        neighbours = np.square(source_row - image).sum(axis=(1, 2, 3)).argsort()[:MAX_PATCH_NEIGHBOURS]
        source_row = source_row[neighbours]
        target_cells = target_cells[:, neighbours]
    weight_maps = _fit_patch_weights(source_row, image)
    patch_predictions = [np.einsum("tckhw,chw->tkhw", target_cells, weights) for weights in weight_maps]
    yield from (prediction - mean for prediction in patch_predictions)

    # The residual is transferred: scaled by the brightness ratio, unscaled, and reflected into shadows.
    source = np.einsum("ckhw,chw->khw", source_row, (weight_maps[0] + weight_maps[1]) / 2)
    target = (patch_predictions[0] + patch_predictions[1]) / 2
    residual = image - source
    floor = DETAIL_BRIGHTNESS_FLOOR * float(np.abs(source_row).mean()) + 1e-3
    target_brightness, source_brightness = (
        blur_planes(planes, 1).clip(0) + floor for planes in (target, source)
    )
    inverse_brightness = source_brightness / (source_brightness**2 + (2 * floor) ** 2)
    shadow_weight = 1 / (1 + (source_brightness / source_brightness[..., ::-1]) ** 2)
    bands = split_frequency_bands(residual)
    yield from (target_brightness * (inverse_brightness * band) for band in bands)
    yield from (np.broadcast_to(band, mean.shape) for band in bands)
    for band in split_frequency_bands(inverse_brightness * residual):
        yield target_brightness * (shadow_weight * band[..., ::-1])
    yield from (target_brightness * (shadow_weight * inverse_brightness * band) for band in bands[1:])


def sum_detail_terms(terms: Iterator[np.ndarray], coefficients: np.ndarray) -> np.ndarray:
    """Return the first of `terms` [T, ...] plus the others weighted by `coefficients`."""
    total = next(terms).copy()
    for coefficient, term in zip(coefficients.astype(np.float32), terms, strict=True):
        total += coefficient * term
    return total


def find_light_factor(layout: Layout) -> int | None:
    """Return the index of the first factor with "light", "illum" or "lamp" in its name, or None."""
    for index, factor in enumerate(layout.factors):
        if re.search("light|illum|lamp", factor.name.lower()):
            return index
    return None


def relight_image(image: np.ndarray, rendering: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Multiply `image` [H, W, ...] by the ratio of the model's `targets` [T, H, W, ...] to its `rendering`.

    The model supplies only the change of shading, so the image's own features are preserved.
    """
    planes = np.moveaxis(np.concatenate([rendering[None], targets]).clip(0), (1, 2), (-2, -1))
    shading = np.moveaxis(blur_planes(planes, RELIGHTING_SIGMA), (-2, -1), (1, 2))
    floor = RELIGHTING_BRIGHTNESS_FLOOR * float(shading.mean()) + 1e-3
    relit: np.ndarray = (image + floor) * shading[1:] / (shading[0] + floor)
    # A photo that is exposed for diffuse light would saturate under directional light.
    exposure = 255 / max(255, float(np.quantile(relit, 0.998)))
    relit *= exposure
    return relit.clip(0, 255)


def _fit_patch_weights(source_row: np.ndarray, image: np.ndarray) -> list[np.ndarray]:
    """Return, for each of PATCH_SCALES, the local ridge regression [C, H, W] of `image` on `source_row`."""
    content_count = len(source_row)
    images = downscale_planes(np.concatenate([source_row, image[None]]))
    images = images - images[:-1].mean(axis=0)
    images = np.pad(
        images, [(0, 0), (0, 0), *((0, -side % BLOCK_SIDE) for side in images.shape[2:])], mode="edge"
    )
    image_count, channel_count, height, width = images.shape
    block_rows = height // BLOCK_SIDE
    block_columns = width // BLOCK_SIDE
    blocks = images.reshape(image_count, channel_count, block_rows, BLOCK_SIDE, block_columns, BLOCK_SIDE)
    blocks = blocks.transpose(2, 4, 0, 1, 3, 5).reshape(block_rows, block_columns, image_count, -1)
    products = np.ascontiguousarray((blocks @ blocks.swapaxes(2, 3)).transpose(2, 3, 0, 1))
    weight_maps = []
    for sigma, ridge in PATCH_SCALES:
        pooled = np.ascontiguousarray(blur_planes(products, sigma).transpose(2, 3, 0, 1))
        gram = pooled[..., :-1, :-1]
        variance = np.einsum("...ii", gram)[..., None, None] / content_count
        penalty = (ridge * (variance + 0.1 * variance.mean()) + 1e-3) * np.eye(
            content_count, dtype=np.float32
        )
        weights = np.linalg.solve(gram + penalty, pooled[..., :-1, -1:])[..., 0].transpose(2, 0, 1)
        weight_maps.append(resize_planes(weights - weights.mean(axis=0) + 1 / content_count, image.shape[1:]))
    return weight_maps
