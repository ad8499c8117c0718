"""Generating small videos in which every frame is distinct."""

from fractions import Fraction

import av
import numpy as np

B_FRAMES = {"x264-params": "keyint=20:min-keyint=20:scenecut=0:bframes=3:b-adapt=0"}


def generate_numbered_frames(count, width=96, height=64):
    """Yield RGB images with their index in binary along the top, over a moving gradient."""
    for index in range(count):
        ramp = (np.arange(width) * 2 + np.arange(height)[:, None] + index * 3) % 200
        image = np.repeat(ramp[..., None], 3, axis=2).astype(np.uint8)
        image[:16, :64] = 255 * (index >> np.arange(8) & 1).repeat(8)[:, None]
        yield image


def decode_frame_number(image):
    return int((image[8, 4:64:8, 1] > 127) @ (1 << np.arange(8)))


def write_clip(path, images, codec="libx264", options=B_FRAMES, times=None, rotation=None, aspect=None):
    """`times` are in milliseconds, and `rotation` is (degrees anticlockwise, mirrored)."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options)
        stream.codec_context.pix_fmt = {"mjpeg": "yuvj420p", "ffv1": "gray"}.get(codec, "yuv420p")
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation[0], hflip=rotation[1])
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for index, image in enumerate(images):
            if not index:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts = index if times is None else times[index]
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
