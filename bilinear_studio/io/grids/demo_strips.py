"""Decoding the demo heads' JPEG strips. It does not import NumPy, so that launch can overlap the two."""

import os
from concurrent.futures import Future, ThreadPoolExecutor

from PIL.JpegImagePlugin import JpegImageFile

from bilinear_studio.io.resources import get_resource_path

StripFutures = dict[str, Future[JpegImageFile]]
_prefetched_strips: dict[str, StripFutures] = {}


def prefetch_demo_strips(name: str) -> None:
    """Start decoding the strips of the demo `name` for `take_demo_strips`. The workers import nothing."""
    executor = ThreadPoolExecutor(os.cpu_count())
    paths = sorted(get_resource_path(f"demos/heads/{name}").glob("*.jpg"))
    _prefetched_strips[name] = {
        path.stem: executor.submit(_decode_strip, JpegImageFile(path)) for path in paths
    }
    executor.shutdown(wait=False)


def take_demo_strips(name: str) -> StripFutures:
    """Return each person's strip: their images from top to bottom, in the order of the grid's cells."""
    while not (strips := _prefetched_strips.pop(name, None)):  # Another thread may take them first.
        prefetch_demo_strips(name)
    return strips


def _decode_strip(strip: JpegImageFile) -> JpegImageFile:
    strip.load()
    return strip
