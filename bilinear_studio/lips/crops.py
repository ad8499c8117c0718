"""Square crops around a mouth, resized so that the cost of tracking is independent of the frame's size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

CROP_MOUTH_WIDTH = 32
"""A mouth's width in a crop, in pixels."""
CROP_SIDE = 3 * CROP_MOUTH_WIDTH

# The rows give luma, R − G and R + G.
_CHANNEL_MATRIX = np.array([[0.3, 0.59, 0.11], [1, -1, 0], [1, 1, 0]], np.float32)


class Crop(NamedTuple):
    """A resized square of a frame.

    Attributes:
        pixels: uint8 RGB, shape [S, S, 3], or [N, S, S, 3] if cropped from several frames.
        origin: The position (x, y) of its first pixel in the frame.
        pitch: Frame pixels per crop pixel, as (x, y).
    """

    pixels: np.ndarray
    origin: np.ndarray
    pitch: np.ndarray

    def from_frame(self, points: np.ndarray) -> np.ndarray:
        crop_points: np.ndarray = (points - self.origin) / self.pitch
        return crop_points

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        frame_points: np.ndarray = points * self.pitch + self.origin
        return frame_points


def crop_frame(
    frame: np.ndarray, centre: complex, width: float, pixel_aspect: float, side: int = CROP_SIDE
) -> Crop:
    """Crop around a mouth with this `centre` and `width` in square pixels, repeating the frame's edges."""
    pixels, origin, pitch = crop_frames([frame], centre, width, pixel_aspect, side)
    return Crop(pixels[0], origin, pitch)


def crop_frames(
    frames: Sequence[np.ndarray], centre: complex, width: float, pixel_aspect: float, side: int
) -> Crop:
    """Apply `crop_frame` at the same position in `frames` of equal size."""
    frame_height, frame_width, _ = frames[0].shape
    half_side = width * side / CROP_MOUTH_WIDTH / 2
    rows, row_padding = _compute_crop_slice(centre.imag, half_side, frame_height, side)
    columns, column_padding = _compute_crop_slice(
        centre.real / pixel_aspect, half_side / pixel_aspect, frame_width, side
    )
    regions = [frame[rows, columns] for frame in frames]
    if any(row_padding + column_padding):
        regions = list(np.pad(regions, ((0, 0), row_padding, column_padding, (0, 0)), mode="edge"))
    pixels = np.frombuffer(b"".join(_resize_region(region, side) for region in regions), np.uint8)
    strides = np.array([columns.step, rows.step])
    reduction = np.array(regions[0].shape[1::-1]) / side
    corner = np.array([columns.start, rows.start]) - strides * (column_padding[0], row_padding[0])
    return Crop(
        pixels.reshape(-1, side, side, 3), corner + strides * (reduction - 1) / 2, strides * reduction
    )


def _resize_region(region: np.ndarray, side: int) -> bytes:
    # Without the three-byte view, strided pixels are copied byte by byte, which is slower than the resize.
    pixels = region.view("V3") if region.strides[1] > 3 and region.strides[2] == 1 else region
    image = Image.frombytes("RGB", region.shape[1::-1], np.ascontiguousarray(pixels).data)
    return image.resize((side, side), Image.Resampling.BILINEAR).tobytes()


def _compute_crop_slice(
    centre: float, half_side: float, length: int, side: int
) -> tuple[slice, tuple[int, int]]:
    """Return the pixels to read along an axis of this `length`, and the padding needed at each end."""
    stride = max(1, int(1.5 * half_side / side))
    centre_pixel = min(max(round(centre), 0), length - 1)
    radius = max(1, round(half_side / stride))
    before = min(radius, centre_pixel // stride)
    after = min(radius, (length - 1 - centre_pixel) // stride)
    pixels = slice(centre_pixel - before * stride, centre_pixel + after * stride + 1, stride)
    return pixels, (radius - before, radius - after)


def to_luma_redness(rgb: np.ndarray) -> np.ndarray:
    """Convert `rgb` [3, ...], from 0 to 255, to uint8 [2, ...]: √luma, and redness (R − G) / (R + G)."""
    channels = _CHANNEL_MATRIX @ rgb.reshape(3, -1).astype(np.float32, copy=False)
    channels[0] = np.sqrt(channels[0]) * 15.9
    # The constant in the denominator suppresses the chroma noise of dark pixels.
    channels[1] = channels[1] / (channels[2] + 20) * 170 + 85
    return channels[:2].clip(0, 255).astype(np.uint8).reshape(2, *rgb.shape[1:])


def sample_images(images: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Interpolate `images` [N, C, S, S] bilinearly at complex `points` [N, K]. Returns float32 [N, C, K]."""
    return sample_images_at(images, np.stack([points.real, points.imag], axis=1, dtype=np.float32))


def sample_images_at(images: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Apply `sample_images` at float32 `coordinates` [N, 2, K]: a row of x, then a row of y."""
    image_count, channel_count, side, _ = images.shape
    fractions = coordinates.clip(0, side - 1.001)
    corners = np.floor(fractions)
    fractions -= corners
    x_fractions, y_fractions = fractions[:, :1], fractions[:, 1:]
    channel_offsets = np.arange(0, images.size, side * side).reshape(image_count, channel_count, 1)
    indices = (corners[:, 1:] * side + corners[:, :1]).astype(np.intp) + channel_offsets
    flat = images.reshape(-1)
    top_left, top_right, bottom_left, bottom_right = (
        flat[offset:].take(indices).astype(np.float32) for offset in (0, 1, side, side + 1)
    )
    top = top_left + (top_right - top_left) * x_fractions
    values: np.ndarray = top + (bottom_left + (bottom_right - bottom_left) * x_fractions - top) * y_fractions
    return values
