"""Writing a sequence of images as an MP4 or an animated GIF."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace
from numpy.typing import NDArray
from PIL import Image

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.overwrite import write_output
from bilinear_studio.io.suffixes import VIDEO_OUTPUT_FORMATS

MIN_GIF_FRAME_MS = 20  # Browsers show any shorter frame for 100 ms.


def write_movie(path: Path | str, frames: Iterable[NDArray[np.uint8]], fps: float) -> None:
    """Write images as an MP4 or an animated GIF.

    Args:
        path: The file to write. Its suffix selects the format.
        frames: uint8 images of one size: grey, shape [H, W], or RGB, shape [H, W, 3].
        fps: Frames per second.

    Raises:
        InputError: The suffix is unsupported, `fps` is not positive, `frames` is empty, or `path` may not
            be replaced.
    """
    path = Path(path)
    if path.suffix.lower() not in VIDEO_OUTPUT_FORMATS.values():
        raise InputError(f"{path}: a movie's name must end in {' or '.join(VIDEO_OUTPUT_FORMATS.values())}.")
    if not fps > 0:
        raise InputError(f"{path}: the frame rate (fps) must be more than 0, not {fps:g}.")
    images = map(_convert_to_rgb, frames)
    first_image = next(images, None)
    if first_image is None:
        raise InputError(f"{path}: a movie needs at least one picture.")
    write_format = _write_gif if path.suffix.lower() == ".gif" else _write_mp4
    with write_output(path) as temporary_path:
        write_format(temporary_path, first_image, images, fps)


def _convert_to_rgb(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return image if image.shape[2:] == (3,) else np.dstack([image] * 3)


def add_video_stream(container: OutputContainer, size: tuple[int, int], fps: float) -> av.VideoStream:
    """Add an H.264 stream for the results of `convert_to_video_frame`. `size` is (width, height)."""
    stream = container.add_stream(
        "libx264", Fraction(fps).limit_denominator(1001), {"crf": "16", "preset": "superfast"}
    )
    stream.codec_context.width, stream.codec_context.height = (side + side % 2 for side in size)
    stream.codec_context.pix_fmt = "yuv420p"
    # Without these tags, players infer the colour space from the frame size, and disagree.
    stream.codec_context.colorspace = Colorspace.ITU709
    stream.codec_context.color_range = ColorRange.MPEG
    return stream


def convert_to_video_frame(image: NDArray[np.uint8]) -> av.VideoFrame:
    """Convert RGB [H, W, 3] to YUV 4:2:0, which all players support, padding odd sides as that requires."""
    padding = ((0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0))
    frame = av.VideoFrame.from_ndarray(np.pad(image, padding, mode="edge"), format="rgb24")
    return frame.reformat(format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG)


def _write_mp4(
    path: Path, first_image: NDArray[np.uint8], other_images: Iterator[NDArray[np.uint8]], fps: float
) -> None:
    with av.open(str(path.absolute()), "w", options={"movflags": "+faststart"}) as container:
        stream = add_video_stream(container, (first_image.shape[1], first_image.shape[0]), fps)
        for image in chain([first_image], other_images):
            container.mux(stream.encode(convert_to_video_frame(image)))
        container.mux(stream.encode(None))


def _write_gif(
    path: Path, first_image: NDArray[np.uint8], other_images: Iterator[NDArray[np.uint8]], fps: float
) -> None:
    frames = [first_image, *other_images]
    if all((frame == frame[..., :1]).all() for frame in frames):
        images = (Image.fromarray(frame[..., 0]) for frame in frames)
    else:  # One palette is far faster than one for each frame, and does not flicker.
        sample = np.concatenate([frame[::4, ::4] for frame in frames[:: 1 + len(frames) // 16]])
        palette = Image.fromarray(sample).quantize()
        images = (
            Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames
        )
    next(images).save(
        path,
        save_all=True,
        append_images=images,
        duration=max(MIN_GIF_FRAME_MS, round(1000 / fps, -1)),
        loop=0,
    )
