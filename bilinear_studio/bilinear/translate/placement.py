"""Registration of a photo of any size with a grid's mean image."""

from dataclasses import dataclass

import numpy as np

TEMPLATE_SIDE = 40
"""The maximum side of the mean image during the search, in pixels."""
PLACEMENT_SCALES = 1.06 ** np.arange(-6, 26)
MIN_CORRELATION_GAIN = 0.04
"""The margin by which a placement's correlation must exceed that of the default placement."""


@dataclass(frozen=True)
class Placement:
    """The position and size of a photo in the grid's frame.

    Attributes:
        shift: The offset (right, down) from the frame's centre to the photo's, in the grid's pixels.
        scale: The photo's relative size. At 1 it just covers the frame.
    """

    shift: tuple[float, float] = (0.0, 0.0)
    scale: float = 1.0

    def zoom(self, photo_shape: tuple[int, ...], shape: tuple[int, ...]) -> float:
        """Compute the magnification of the photo.

        Args:
            photo_shape: The photo's shape, (h, w, ...).
            shape: The shape of the grid's images, (H, W, ...).

        Returns:
            The number of grid pixels that one photo pixel spans.
        """
        return self.scale * max(shape[0] / photo_shape[0], shape[1] / photo_shape[1])


def guess_placement(photo: np.ndarray, mean: np.ndarray) -> Placement:
    """Find the shift and scale at which a photo's edges best correlate with those of the grid's mean image.

    Args:
        photo: An image [h, w] or [h, w, 3] of any size, in grey levels.
        mean: The grid's mean image [H, W] or [H, W, 3], such as `Translator.mean`.

    Returns:
        The best placement, or `Placement()` if no other is clearly better.
    """
    from skimage.feature import match_template

    template_pixel_size = max(1, max(mean.shape[:2]) / TEMPLATE_SIDE)
    template = _extract_edges(_convert_to_grey(mean), 1 / template_pixel_size)
    grey = _convert_to_grey(photo)
    margin = min(template.shape) // 5
    if not margin:
        return Placement()
    max_zoom = Placement(scale=PLACEMENT_SCALES[-1]).zoom(grey.shape, template.shape)
    grey = _rescale_plane(grey, min(1, 2 * max_zoom))
    best_score = 0.0
    best_placement = Placement()
    for scale in PLACEMENT_SCALES:
        edges = _extract_edges(grey, Placement(scale=scale).zoom(grey.shape, template.shape))
        is_too_small = np.less(np.add(edges.shape, 2 * margin), template.shape).any()
        if is_too_small or max(edges.shape) > 40 * TEMPLATE_SIDE:
            continue
        scores = match_template(np.pad(edges, margin), template)
        centre = (np.array(scores.shape) - 1) / 2
        peak = np.unravel_index(scores.argmax(), scores.shape)
        if scores[peak] > best_score:
            down, right = (centre - peak) * template_pixel_size
            best_score = scores[peak]
            best_placement = Placement((float(right), float(down)), float(scale))
        if scale == 1:
            default_score = scores[tuple(centre.round().astype(int))] + MIN_CORRELATION_GAIN
            if default_score > best_score:
                best_score = default_score
                best_placement = Placement()
    return best_placement


def _convert_to_grey(image: np.ndarray) -> np.ndarray:
    grey: np.ndarray = np.atleast_3d(image).mean(axis=2, dtype=np.float32)
    return grey


def _rescale_plane(plane: np.ndarray, zoom: float) -> np.ndarray:
    from skimage.transform import downscale_local_mean, resize

    size = [max(1, round(side * zoom)) for side in plane.shape]
    if (block_size := int(0.5 / zoom)) > 1:
        plane = downscale_local_mean(plane, block_size)
    resized: np.ndarray = resize(plane, size, order=1, mode="edge", preserve_range=True)
    return resized


def _extract_edges(plane: np.ndarray, zoom: float) -> np.ndarray:
    """Rescale `plane` by `zoom`, band-pass it and normalize its local contrast, to suppress lighting."""
    from scipy.ndimage import gaussian_filter

    plane = _rescale_plane(plane, zoom)
    band = gaussian_filter(plane, 0.7) - gaussian_filter(plane, 2.5)
    edges: np.ndarray = band / np.sqrt(gaussian_filter(band**2, 4) + 0.2 * np.mean(band**2) + 1e-6)
    return edges
