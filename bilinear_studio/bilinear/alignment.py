"""Image alignment. Mixtures of unaligned images show ghosting.

An image point is the complex number x + iy, relative to the centre, in units of the longest side.
A transform is the complex pair (a, b) of a similarity: the aligned image at z is the original at a × z + b.
"""

from collections.abc import Sequence

import numpy as np

from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress

IDENTITY_TRANSFORM = np.array([1, 0], complex)
# The band-pass filter, in pixels.
FINE_SIGMA = 0.7
COARSE_SIGMA = 3.0
ALIGNMENT_SCALES = 1.09 ** np.arange(-2, 3)
# The search radius and the Gaussian window, as fractions of the box.
MAX_SHIFT_FRACTION = 0.22
WINDOW_SIGMA_FRACTION = 0.18
DISPLACEMENT_PENALTY = 0.03
"""The correlation that is subtracted at the maximum shift, and at the maximum change of scale."""
CONGEALING_SWEEP_COUNT = 3
MAX_TOTAL_ERROR_RATIO = 0.92
"""Any transform fits slightly better than none, so a more flexible model must reduce the error below this."""
MAX_OUTLIER_ERROR_RATIO = 0.3
"""An image whose individual transform reduces its error below this ratio always gets that transform."""


def align_by_landmarks(landmarks: np.ndarray, style_indices: np.ndarray) -> np.ndarray:
    """Return the transforms [N, 2] that map two landmarks of each image, such as the eyes, to their means.

    Args:
        landmarks: Complex points [N, 2], NaN for an image without landmarks. Such an image takes the
            transform of the previous annotated image of its style, or else of the first, so that one
            annotated image suffices for a style with a fixed camera.
        style_indices: The style of each image [N].
    """
    transforms = np.tile(IDENTITY_TRANSFORM, (len(landmarks), 1))
    is_annotated = np.abs(landmarks[:, 1] - landmarks[:, 0]) > 1e-3
    if not is_annotated.any():
        return transforms
    first_target, second_target = landmarks[is_annotated].mean(axis=0)
    if abs(second_target - first_target) < 1e-3:
        first_target, second_target = landmarks[is_annotated][0]
    for style in np.unique(style_indices[is_annotated]):
        members = np.flatnonzero(style_indices == style)
        annotated = members[is_annotated[members]]
        references = annotated[np.maximum(np.searchsorted(annotated, members, side="right") - 1, 0)]
        sources = landmarks[references]
        multipliers = (sources[:, 1] - sources[:, 0]) / (second_target - first_target)
        transforms[members] = np.column_stack([multipliers, sources[:, 0] - multipliers * first_target])
    return transforms


def align_images(
    images: np.ndarray,
    cell_indices: np.ndarray,
    box: Sequence[float] = (0, 0, 1, 1),
    progress: Progress = ignore_progress,
) -> np.ndarray:
    """Return the transforms [N, 2] that shift and scale each image onto the same content in other styles.

    Images of one content have the same pose and shadows, so neither is mistaken for a displacement.

    Args:
        images: Greyscale images [N, H, W], with about 40 pixels across `box`.
        cell_indices: Each image's label indices [N, F]: style, content and any further factors.
        box: The left, top, right and bottom of the region of interest, as fractions of the image.
        progress: Called with the fraction done.
    """
    styles = cell_indices[:, 0]
    contents = np.unique(cell_indices[:, 1:], axis=0, return_inverse=True)[1].ravel()
    groups = [np.flatnonzero(contents == content) for content in np.unique(contents)]
    identities = np.tile(IDENTITY_TRANSFORM, (len(images), 1))
    image_transforms = identities.copy()
    for index, members in enumerate(groups):
        if len(members) > 1:
            group_progress = scale_progress(progress, index / len(groups), (index + 1) / len(groups))
            image_transforms[members] = _congeal_images(_filter_band(images[members]), box, group_progress)
    style_transforms = identities.copy()
    for style in np.unique(styles):
        samples = image_transforms[styles == style]
        style_transforms[styles == style] = np.median(samples.real, axis=0) + 1j * np.median(
            samples.imag, axis=0
        )

    transforms = identities
    errors = _compute_alignment_errors(images, identities, groups, box)
    for candidates in (style_transforms, image_transforms):
        candidate_errors = _compute_alignment_errors(images, candidates, groups, box)
        if candidate_errors.sum() < MAX_TOTAL_ERROR_RATIO * errors.sum():
            transforms = candidates
            errors = candidate_errors
    is_outlier = candidate_errors < MAX_OUTLIER_ERROR_RATIO * errors
    return np.where(is_outlier[:, None], image_transforms, transforms)


def _compute_alignment_errors(
    images: np.ndarray, transforms: np.ndarray, groups: list[np.ndarray], box: Sequence[float]
) -> np.ndarray:
    """Return each transformed image's squared distance [N] from its group's mean, within `box`."""
    left, top, right, bottom = np.multiply(box, np.tile(images.shape[:0:-1], 2)).astype(int)
    crop = np.s_[top : bottom + 1, left : right + 1]
    errors = np.zeros(len(images))
    for members in groups:
        aligned = np.array([_transform_image(images[index], *transforms[index])[crop] for index in members])
        errors[members] = np.square(aligned - aligned.mean(axis=0)).sum(axis=(1, 2))
    return errors


def _filter_band(images: np.ndarray) -> np.ndarray:
    """Band-pass `images` [n, H, W] at the scale of facial features, and normalize the local contrast."""
    from scipy.ndimage import gaussian_filter

    def blur_images(values: np.ndarray, sigma: float) -> np.ndarray:
        return gaussian_filter(values, (0, sigma, sigma), mode="nearest")

    band = blur_images(images, FINE_SIGMA) - blur_images(images, COARSE_SIGMA)
    contrast_floor = band.std(axis=(1, 2), keepdims=True) + 1e-3
    normalized: np.ndarray = band / (np.sqrt(blur_images(band**2, 4)) + contrast_floor)
    return normalized


def _congeal_images(images: np.ndarray, box: Sequence[float], progress: Progress) -> np.ndarray:
    """Return transforms [n, 2] by iteratively aligning each of `images` [n, H, W] to the others' mean."""
    image_count, height, width = images.shape
    left, top, right, bottom = np.multiply(box, (width, height, width, height))
    matcher = _TemplateMatcher(
        images.shape[1:], centre=complex(left + right, top + bottom) / 2, extent=(bottom - top, right - left)
    )
    transforms = np.tile(IDENTITY_TRANSFORM, (image_count, 1))
    aligned = images.copy()
    for sweep in range(CONGEALING_SWEEP_COUNT):
        template = aligned.sum(axis=0)
        for index, image in enumerate(images):
            progress((sweep + index / image_count) / CONGEALING_SWEEP_COUNT)
            template -= aligned[index]
            transforms[index] = matcher.find_transform(image, template)
            aligned[index] = _transform_image(image, *transforms[index])
            template += aligned[index]
        # Remove the mean transform, so that the group does not drift.
        transforms[:, 0] /= np.exp(np.log(transforms[:, 0]).mean())
        transforms[:, 1] -= transforms[:, 0] * transforms[:, 1].mean() / transforms[:, 0].mean()
        aligned = np.array(
            [_transform_image(image, *transform) for image, transform in zip(images, transforms, strict=True)]
        )
    return transforms


class _TemplateMatcher:
    """Gaussian-windowed correlation with a template, at every nearby shift and each of ALIGNMENT_SCALES."""

    def __init__(self, shape: tuple[int, ...], centre: complex, extent: tuple[float, float]) -> None:
        from scipy import fft

        self._fft = fft
        self._longest_side = max(shape)
        radius = max(2, round(MAX_SHIFT_FRACTION * min(extent)))
        self._padded_shape = [fft.next_fast_len(side + radius, real=True) for side in shape]
        rows, columns = (np.arange(side) + 0.5 for side in shape)
        squared_distances = np.add.outer(
            ((rows - centre.imag) / extent[0]) ** 2, ((columns - centre.real) / extent[1]) ** 2
        )
        self._window = np.exp(-squared_distances / (2 * WINDOW_SIGMA_FRACTION**2)).astype(np.float32)
        self._window_spectrum = fft.rfft2(self._window, self._padded_shape).conj()
        self._row_scalers, self._column_scalers = (
            np.array([_create_resampling_matrix(side, scale, shift=0) for scale in ALIGNMENT_SCALES])
            for side in shape
        )
        self._lags = np.arange(-radius, radius + 1)
        squared_shifts = np.add.outer(self._lags**2, self._lags**2) / radius**2
        squared_scales = (np.log(ALIGNMENT_SCALES) / np.log(ALIGNMENT_SCALES[-1]))[:, None, None] ** 2
        self._penalties = DISPLACEMENT_PENALTY * (squared_shifts + squared_scales)

    def find_transform(self, image: np.ndarray, template: np.ndarray) -> np.ndarray:
        """Return the transform [2] that best maps `image` [H, W] onto `template` [H, W]."""
        scaled = self._row_scalers @ image @ self._column_scalers.transpose(0, 2, 1)
        windowed = self._window * template
        products = self._correlate_images(scaled, self._fft.rfft2(windowed, self._padded_shape).conj())
        energies = self._correlate_images(scaled**2, self._window_spectrum) * np.vdot(windowed, template)
        scores = products / np.sqrt(np.maximum(energies, 1e-6)) - self._penalties
        level, row, column = np.unravel_index(scores.argmax(), scores.shape)
        scale = np.exp(_interpolate_peak(scores[:, row, column], np.log(ALIGNMENT_SCALES)))
        lag = complex(
            _interpolate_peak(scores[level, row], self._lags),
            _interpolate_peak(scores[level, :, column], self._lags),
        )
        return np.array([scale, scale * lag / self._longest_side])

    def _correlate_images(self, images: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
        correlation = self._fft.irfft2(
            self._fft.rfft2(images, self._padded_shape) * spectrum, self._padded_shape
        )
        return correlation[:, self._lags[:, None], self._lags]


def _interpolate_peak(scores: np.ndarray, positions: np.ndarray) -> float:
    """Return the position of the maximum of the parabola through the highest score and its neighbours."""
    index = int(scores.argmax())
    if index in (0, len(scores) - 1):
        return float(positions[index])
    before, peak, after = scores[index - 1 : index + 2]
    spacing = positions[1] - positions[0]
    return float(positions[index] + spacing * (after - before) / (2 * (2 * peak - before - after) + 1e-12))


def _transform_image(image: np.ndarray, scale: complex, shift: complex) -> np.ndarray:
    """Resample `image` [H, W] by a transform that has no rotation."""
    shift *= max(image.shape)
    height, width = image.shape
    row_matrix = _create_resampling_matrix(height, scale.real, shift.imag)
    column_matrix = _create_resampling_matrix(width, scale.real, shift.real)
    transformed: np.ndarray = row_matrix @ image @ column_matrix.T
    return transformed


def _create_resampling_matrix(side: int, scale: float, shift: float) -> np.ndarray:
    """Return the matrix [side, side] of cubic interpolation at scale × position + shift, about the centre."""
    positions = np.arange(side) - (side - 1) / 2
    sources = np.clip(scale * positions + shift, positions[0], positions[-1])
    distances = np.minimum(np.abs(sources[:, None] - positions), 2).astype(np.float32)
    weights: np.ndarray = np.where(
        distances < 1, (1.5 * distances - 2.5) * distances**2 + 1, (1 - distances) * (2 - distances) ** 2 / 2
    )
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
