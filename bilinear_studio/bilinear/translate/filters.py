"""Separable filters on stacks of image planes [..., H, W], as one matrix product for each axis."""

from functools import lru_cache

import numpy as np

from bilinear_studio.core.linalg import create_gaussian_weights

REFERENCE_SIDE = 96
"""Filter sizes are in pixels of an image whose longest side is this, whatever the grid's resolution."""
COARSE_SIDE = 40
MIN_GAUSSIAN_WEIGHT = 3.7267e-6
"""Truncates a Gaussian at five standard deviations."""


def blur_planes(planes: np.ndarray, sigma: float) -> np.ndarray:
    """Apply a Gaussian blur with a standard deviation of `sigma` pixels at REFERENCE_SIDE."""
    height, width = planes.shape[-2:]
    pixel_sigma = sigma * max(height, width) / REFERENCE_SIDE
    return _apply_separable_filter(
        planes,
        _create_filter_matrix(height, height, pixel_sigma),
        _create_filter_matrix(width, width, pixel_sigma),
    )


def split_frequency_bands(planes: np.ndarray) -> list[np.ndarray]:
    """Return four bands that sum to `planes`, from the highest frequencies to the lowest."""
    levels = [planes, *(blur_planes(planes, sigma) for sigma in (1, 3, 9))]
    return [*(levels[index] - levels[index + 1] for index in range(3)), levels[-1]]


def resize_planes(planes: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Resample `planes` to `size` (h, w) with a Gaussian kernel."""
    if planes.shape[-2:] == size:
        return planes
    row_matrix, column_matrix = (
        _create_filter_matrix(output_length, input_length, max(0.4 * input_length / output_length, 0.5))
        for output_length, input_length in zip(size, planes.shape[-2:], strict=True)
    )
    return _apply_separable_filter(planes, row_matrix, column_matrix)


def downscale_planes(planes: np.ndarray, max_side: int = REFERENCE_SIDE) -> np.ndarray:
    """Resize `planes` so that no side exceeds `max_side` pixels."""
    zoom = min(1, max_side / max(planes.shape[-2:]))
    return resize_planes(planes, tuple(max(1, round(zoom * length)) for length in planes.shape[-2:]))


def extract_coarse_features(planes: np.ndarray) -> np.ndarray:
    """Downscale to COARSE_SIDE and attenuate low frequencies, in which a model's errors are correlated."""
    coarse = downscale_planes(planes, COARSE_SIDE)
    features: np.ndarray = coarse - 0.4 * blur_planes(coarse, 4) - 0.4 * blur_planes(coarse, 16)
    return features


def _apply_separable_filter(
    planes: np.ndarray, row_matrix: np.ndarray, column_matrix: np.ndarray
) -> np.ndarray:
    filtered_rows = planes.reshape(-1, planes.shape[-1]) @ column_matrix.T
    filtered: np.ndarray = row_matrix @ filtered_rows.reshape(*planes.shape[:-1], -1)
    return filtered


@lru_cache(maxsize=128)
def _create_filter_matrix(output_length: int, input_length: int, sigma: float) -> np.ndarray:
    """Return normalized Gaussian weights [output_length, input_length]. `sigma` is in input pixels."""
    centres = (np.arange(output_length) + 0.5) * input_length / output_length - 0.5
    return create_gaussian_weights(centres, input_length, sigma, min_weight=MIN_GAUSSIAN_WEIGHT)
