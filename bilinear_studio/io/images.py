"""The reader and writer of image files. Pixel values are grey levels from 0 to 255."""

import io
import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.overwrite import write_output
from bilinear_studio.io.suffixes import IMAGE_FORMATS

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

MAX_IMAGE_PIXELS = 150_000_000
IMAGE_OUTPUT_FORMATS = {
    ".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF", ".bmp": "BMP",
    ".webp": "WEBP", ".pgm": "PPM", ".ppm": "PPM",
}  # fmt: skip
TOO_LARGE_MESSAGE = f"is over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels"
EXIF_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
IMAGE_DECODE_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    TypeError,
    RuntimeError,
    IndexError,
    struct.error,
)
"""What Pillow's decoders raise on corrupt files."""

ValueRange = tuple[float, float]
"""The minimum and maximum of pixels that have no bit depth to define white, such as floats."""

# Pillow warns of corrupt metadata, and of sizes below MAX_IMAGE_PIXELS, which `_open_image` enforces.
# The filters are global, because catch_warnings is not safe in the threads that read a directory.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


class InvalidImageError(InputError):
    """A file cannot be read as an image. `reason` completes a sentence that starts with its name."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path} {reason}.")
        self.reason = reason


@dataclass(frozen=True)
class ImageHeader:
    """An image's metadata.

    Attributes:
        height: In pixels, after the EXIF orientation is applied.
        width: Likewise.
        has_colour: Whether the mode permits colour. The pixels may still all be grey.
        is_multipage: Whether the file has further pages or frames.
        value_range: The range of the pixels, only if they have no bit depth.
    """

    height: int
    width: int
    has_colour: bool
    is_multipage: bool = False
    value_range: ValueRange | None = None


def read_image_header(path: Path) -> ImageHeader:
    """Return the metadata of an image. Its pixels are decoded only if `value_range` needs them."""
    with _open_image(path) as image:
        width, height = image.size
        # Pillow would decode a PNG to search for EXIF after the pixels.
        has_early_metadata = image.format != "PNG" or image.info.keys() & {"exif", "xmp"}
        if has_early_metadata and _read_orientation(image) > 4:
            width, height = height, width
        return ImageHeader(
            height=height,
            width=width,
            has_colour=Image.getmodebase(image.mode) != "L",
            # The second frame of a phone's JPEG is a preview or a depth map.
            is_multipage=image.format != "MPO" and getattr(image, "is_animated", False),
            value_range=_find_value_range(_read_finite_values(image)) if _lacks_bit_depth(image) else None,
        )


def read_picture(path: Path | str, at_least: int | None = None, span: ValueRange | None = None) -> np.ndarray:
    """Read an image, upright, in sRGB, and composited on white.

    Args:
        path: An image file. Its format is detected from its content.
        at_least: If given, a large image may be downscaled, to no less than this many pixels on each side.
        span: The minimum and maximum pixel value of a whole grid, so that all its images without a bit
            depth are scaled equally. The default is the image's own range.

    Returns:
        Grey levels from 0 to 255 as float32: [H, W] if the image is grey, otherwise [H, W, 3].

    Raises:
        InputError: If the file is unreadable, damaged, of an unknown format, or over 150 megapixels.
    """
    with _open_image(Path(path)) as original:
        if at_least:
            original.draft(None, (at_least, at_least))
        original.load()
        image = _normalize_mode(original, span)
        if (transpose := EXIF_TRANSPOSES.get(_read_orientation(original))) is not None:
            image = image.transpose(transpose)
        if at_least and (reduction_factor := min(image.size) // (2 * at_least)) > 1:
            image = image.reduce(reduction_factor)
        pixels = np.asarray(image)
    if pixels.ndim == 3 and is_grey(pixels):
        pixels = pixels[..., 0]
    return pixels.astype(np.float32)


def write_picture(path: Path | str, pixels: np.ndarray) -> None:
    """Save an image with 8 bits for each channel.

    Args:
        path: The file to write. Its suffix selects PNG, JPEG, TIFF, BMP, WebP, PGM or PPM.
        pixels: Grey levels [H, W] or [H, W, 3]. They are clipped to 0 to 255, and NaN becomes 0.

    Raises:
        InputError: If the suffix is unknown, or `path` cannot be written or is protected.
    """
    path = Path(path)
    image_format = IMAGE_OUTPUT_FORMATS.get(path.suffix.lower())
    if image_format is None:
        raise InputError(f"{path} needs a picture's suffix: {', '.join(IMAGE_OUTPUT_FORMATS)}.")
    options = {"quality": 95} if image_format in ("JPEG", "WEBP") else {}
    # When writing to a file, Pillow's encoders ignore a short write, such as on a full disk.
    buffer = io.BytesIO()
    Image.fromarray(quantize_pixels(np.nan_to_num(pixels))).save(buffer, image_format, **options)
    with write_output(path) as temporary_path:
        temporary_path.write_bytes(buffer.getbuffer())


def quantize_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return `pixels` clipped to 0 to 255 and rounded, as uint8."""
    return np.asarray(pixels.clip(0, 255).round(), np.uint8)


def is_grey(pixels: np.ndarray) -> bool:
    """Return whether the channels of `pixels` [H, W, 3] are equal. A subsample is tested first, for speed."""
    return all(
        (sample[..., 0] == sample[..., channel]).all()
        for sample in (pixels[::16, ::16], pixels)
        for channel in (1, 2)
    )


def scale_to_grey_levels(pixels: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """Scale `pixels` to 0 to 255. `value_range` shows whether white is 1, 255 or 65535.

    A signed range is mapped linearly onto 0 to 255.
    """
    minimum, maximum = value_range
    if is_signed(value_range):
        return np.asarray((pixels - np.float32(minimum)) * np.float32(255 / ((maximum - minimum) or 1)))
    if maximum <= 2:
        divisor = 1 / 255
    elif maximum <= 300:
        divisor = 1
    else:
        divisor = max(257, maximum / 255)
    return np.asarray(pixels / np.float32(divisor))


def is_signed(value_range: ValueRange) -> bool:
    """Return whether the minimum is further below zero than resampling or noise would explain."""
    minimum, maximum = value_range
    return minimum < -0.25 * abs(maximum)


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    try:
        # Given a path, Pillow memory-maps an uncompressed TIFF and then loses its orientation.
        with path.open("rb") as file, Image.open(file, formats=tuple(IMAGE_FORMATS)) as image:
            if math.prod(image.size) > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise InvalidImageError(path, TOO_LARGE_MESSAGE) from error
    except UnidentifiedImageError as error:
        if path.suffix.lower() in (".heic", ".heif"):
            raise InvalidImageError(path, "is HEIC, which must be exported as JPEG first") from error
        raise InvalidImageError(path, "is not a picture in a known format") from error
    except IMAGE_DECODE_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            raise InvalidImageError(path, f"cannot be read: {error.strerror}") from error
        raise InvalidImageError(path, "is damaged") from error


def _read_orientation(image: Image.Image) -> int:
    """Return the EXIF or XMP orientation that is still to be applied. Pillow applies a TIFF's itself."""
    try:
        orientation = 1 if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation)
    except IMAGE_DECODE_ERRORS:  # The pixels are valid even if the metadata is not.
        return 1
    return orientation if orientation in EXIF_TRANSPOSES else 1


def _lacks_bit_depth(image: Image.Image) -> bool:
    return image.mode == "F" or (image.mode == "I" and image.format == "TIFF")


def _read_finite_values(image: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)


def _find_value_range(values: np.ndarray) -> ValueRange:
    return float(values.min()), float(values.max())


def _normalize_mode(image: Image.Image, value_range: ValueRange | None) -> Image.Image:
    """Return `image` in mode L or RGB, or in mode F if it has more than 8 bits."""
    if _lacks_bit_depth(image):
        values = _read_finite_values(image)
        return Image.fromarray(scale_to_grey_levels(values, value_range or _find_value_range(values)))
    if image.mode[0] == "I":
        return Image.fromarray(_scale_16_bit_image(image))
    profile = image.info.get("icc_profile")
    is_single_channel = Image.getmodebase(image.mode) == "L"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if is_single_channel:
        return image if image.mode == "L" else image.convert("L")
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    transform = _build_srgb_transform(profile, image.mode) if isinstance(profile, bytes) else None
    # Rounding errors in a profile would tint a grey image, and make its whole grid colour.
    if transform and len({band.tobytes() for band in image.split()}) > 1:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _scale_16_bit_image(image: Image.Image) -> np.ndarray:
    """Above 8 bits, Pillow applies neither a TIFF's bit depth and polarity nor a transparent value."""
    values = _read_finite_values(image)
    tags = getattr(image, "tag_v2", {})
    white_value = 2 ** tags.get(ExifTags.Base.BitsPerSample, (16,))[0] - 1
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:
        values = white_value - values
    values[values == image.info.get("transparency", -1)] = white_value
    return np.asarray(values / np.float32(white_value / 255))


@lru_cache(8)
def _build_srgb_transform(profile: bytes, mode: str) -> ImageCmsTransform | None:
    """Return the transform from an embedded ICC `profile`, or None if that is sRGB or invalid."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB"):
            return None
        target = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, target, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except OSError, ImageCms.PyCMSError:
        return None
