"""Decoding a video sequentially. `seeking` gives random access."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Self

import av
import numpy as np
from av.video.reformatter import ColorTrc, VideoReformatter
from numpy.typing import NDArray

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.video.containers import MAX_FRAME_SIZE, check_frame_size, open_video_stream

MIN_FRAME_SECONDS = 1e-4
"""The interval that separates frames with equal timestamps."""
CLOCK_RESET_SECONDS = 0.5
"""A larger decrease of the decoding timestamp marks the start of a concatenated recording."""
_MIN_THREADED_PIXELS = 500_000  # A smaller frame is converted sooner than other threads start.
_PREFETCH_PIXELS = 2_000_000
_MAX_PREFETCH_FRAMES = 32

type RgbImage = NDArray[np.uint8]
type Packet = av.Packet[av.VideoStream]
type TimedImage = tuple[float, RgbImage]
type TimedFrame = tuple[float, av.VideoFrame]


class Video:
    """An open video file, for one thread at a time. A still image is a video of one frame.

    Args:
        path: A local file. Playlists and URLs are refused.

    Attributes:
        path: The file's path.
        size: (width, height) in stored pixels, after rotation.
        pixel_aspect: A pixel's width over its height, after rotation.
        stream: The PyAV video stream.
        start: The timestamp of the first frame, in seconds.
        tick: The stream's time base, in seconds.
        stamps_in_coded_order: Whether the file has only decoding timestamps, so that presentation times
            must be inferred from the order in which frames are decoded.

    Raises:
        InputError: The file has no decodable video stream, or its frames are larger than 8K.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._container, self.stream = open_video_stream(self.path)
        self._is_unread = True
        self._reformatter = VideoReformatter()
        try:
            self._probe_stream()
        except InputError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file."""
        self._container.close()

    def frames(self, progress: Progress = ignore_progress, first: int = 0) -> Iterator[TimedImage]:
        """Decode the video from its start, skipping frames that are too damaged to decode.

        Args:
            progress: Receives the fraction of the file that has been read.
            first: The index of the first frame to yield.

        Yields:
            Each frame's time in seconds since frame 0, and its uint8 RGB image, shape [H, W, 3].
        """
        for time, frame in islice(self.decode(self.packets(progress)), first, None):
            yield time - self.start, self.picture(frame)

    def packets(self, progress: Progress = ignore_progress) -> Iterator[Packet]:
        """Demultiplex the video stream from its start.

        Args:
            progress: Receives the fraction of the file that has been read.

        Yields:
            Each packet, with a `pts` that continues across concatenated recordings.
        """
        if not self._is_unread:  # Seeking to zero misses the first frames of a program stream.
            self.close()
            self._container, self.stream = open_video_stream(self.path)
        self._is_unread = False
        default_duration = max(1, round(1 / (self._frame_rate * self.tick)))
        file_size = self._container.size or 1
        max_timestamp: int | None = None
        previous_dts = -np.inf
        offset = 0
        for packet in self._demux_packets():
            expected = 0 if max_timestamp is None else max_timestamp + (packet.duration or default_duration)
            stored = packet.dts if self.stamps_in_coded_order else packet.pts
            timestamp = expected if stored is None else stored + offset
            if packet.dts is not None:
                if packet.dts < previous_dts - CLOCK_RESET_SECONDS / self.tick:
                    offset += expected - timestamp
                    timestamp = expected
                previous_dts = packet.dts
            packet.pts = timestamp
            max_timestamp = timestamp if max_timestamp is None else max(max_timestamp, timestamp)
            if packet.pos is not None:
                progress(min(1.0, packet.pos / file_size))
            yield packet

    def packets_near(self, stamp: int) -> Iterator[Packet]:
        """Seek, and demultiplex from the position that the container reaches.

        Args:
            stamp: The timestamp to seek to, in units of `tick`.

        Yields:
            Each packet, with the file's own timestamps. There are none if the seek fails.
        """
        self._is_unread = False
        with suppress(av.FFmpegError):
            self._container.seek(stamp, stream=self.stream)
            yield from self._demux_packets()

    def decode(self, packets: Iterable[Packet]) -> Iterator[TimedFrame]:
        """Decode packets, and flush the decoder.

        Args:
            packets: Packets of `stream`, starting at a keyframe.

        Yields:
            Each frame in presentation order, after its strictly increasing time in the file's seconds.
        """
        queue = _TimestampQueue() if self.stamps_in_coded_order else None
        time = -np.inf
        for packet in chain(packets, [None]):
            if queue and packet is not None:
                queue.add_packet(packet)
            try:
                frames = self.stream.codec_context.decode(packet)
            except av.FFmpegError:
                continue  # The frames after a damaged packet are still usable.
            for frame in frames:
                timestamp = queue.pop_timestamp(frame) if queue else frame.pts
                if timestamp is None:
                    time = max(time + 1 / self._frame_rate, 0.0)
                else:
                    time = max(timestamp * self.tick, time + MIN_FRAME_SECONDS)
                yield time, frame

    def picture(self, frame: av.VideoFrame) -> RgbImage:
        """Convert a decoded frame to an image.

        Args:
            frame: A frame from `decode`.

        Returns:
            Upright, contiguous uint8 RGB of this video's `size`, shape [H, W, 3].

        Raises:
            InputError: The frame's pixel format cannot be converted.
        """
        rgb = self._convert_to_stored_size(frame)
        if frame.color_trc == ColorTrc.SMPTE2084:
            rgb = _PQ_TO_SDR[rgb]
        if self._orientation.is_transposed:
            rgb = rgb.swapaxes(0, 1)
        rgb = rgb[:: self._orientation.y_step, :: self._orientation.x_step]
        # Whole rows are copied fastest, and strided pixels several times faster than their single bytes.
        return np.ascontiguousarray(rgb if rgb.strides[1] == 3 else rgb.view("V3")).view(np.uint8)

    def _convert_to_stored_size(self, frame: av.VideoFrame) -> RgbImage:
        """Letterbox a frame whose aspect ratio has changed midstream. Stretching would distort the lips."""
        width, height = size = self._stored_size
        # If pixels are not square, a change of size only changes their aspect ratio.
        if self.pixel_aspect == 1 and abs(frame.width * height / (frame.height * width) - 1) > 0.01:
            scale = min(width / frame.width, height / frame.height)
            size = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
        thread_count = 1 if frame.width * frame.height < _MIN_THREADED_PIXELS else 0  # 0 is every core.
        try:
            rgb = self._reformatter.reformat(frame, *size, "rgb24", threads=thread_count).to_ndarray()
        except av.FFmpegError as error:
            raise InputError(f"{self.path} has colours that cannot be read. Convert it to H.264.") from error
        padding = [(total // 2, total - total // 2) for total in (height - size[1], width - size[0], 0)]
        return np.asarray(rgb if size == self._stored_size else np.pad(rgb, padding), np.uint8)

    def _demux_packets(self) -> Iterator[Packet]:
        with suppress(av.FFmpegError):  # A truncated file ends at the truncation.
            yield from (packet for packet in self._container.demux(self.stream) if packet.size)

    def _probe_stream(self) -> None:
        """Set the timing and geometry attributes, from the stream's header and first frame."""
        stream = self.stream
        check_frame_size(self.path, stream.codec_context.width, stream.codec_context.height)
        self._frame_rate = float(stream.guessed_rate or stream.average_rate or 25)
        self.tick = float(stream.time_base or 1 / self._frame_rate)
        # These containers omit presentation timestamps, which FFmpeg cannot infer for these codecs.
        lacks_pts = self._container.format.name in ("avi", "mpeg", "h264", "hevc")
        self.stamps_in_coded_order = lacks_pts and stream.codec_context.name in ("h264", "hevc")
        stored_aspect = float(stream.sample_aspect_ratio or 1)

        first_frame = next(self.decode(self.packets()), None)
        if first_frame is None:
            limit = "{} × {}".format(*MAX_FRAME_SIZE)
            raise InputError(f"{self.path} is damaged, or its frames are over the limit of 8K ({limit}).")
        self.start, frame = first_frame
        check_frame_size(self.path, frame.width, frame.height)
        self._stored_size = frame.width, frame.height
        self._orientation = _read_orientation(frame)
        self.size = (frame.height, frame.width) if self._orientation.is_transposed else self._stored_size
        self.pixel_aspect = 1 / stored_aspect if self._orientation.is_transposed else stored_aspect


@contextmanager
def prefetch_frames(video: Video, progress: Progress) -> Iterator[Iterator[TimedImage]]:
    """Provide `video.frames()`, decoded on another thread that has stopped when the context exits.

    `progress` is called on the caller's thread.
    """
    decoded_fraction = 0.0

    def record_progress(fraction: float) -> None:
        nonlocal decoded_fraction
        decoded_fraction = fraction

    frames = video.frames(record_progress)
    batch_size = min(_MAX_PREFETCH_FRAMES, 1 + _PREFETCH_PIXELS // (video.size[0] * video.size[1]))

    def decode_batch() -> list[TimedImage]:
        return list(islice(frames, batch_size))

    def iterate_frames() -> Iterator[TimedImage]:
        future = executor.submit(decode_batch)
        while batch := future.result():
            progress(decoded_fraction)
            future = executor.submit(decode_batch)
            yield from batch

    with ThreadPoolExecutor(1) as executor:
        yield iterate_frames()


class _TimestampQueue:
    """Assigns timestamps that increase in coded order to the frames in presentation order."""

    def __init__(self) -> None:
        self._timestamps: deque[int] = deque()
        self._keyframe_timestamps: deque[int] = deque()

    def add_packet(self, packet: Packet) -> None:
        self._timestamps.append(packet.pts or 0)
        if packet.is_keyframe:
            self._keyframe_timestamps.append(packet.pts or 0)

    def pop_timestamp(self, frame: av.VideoFrame) -> int | None:
        # Once a group of pictures has begun, the remaining earlier timestamps belong to lost frames.
        while self._keyframe_timestamps and self._keyframe_timestamps[0] <= (frame.pts or 0):
            keyframe_timestamp = self._keyframe_timestamps.popleft()
            while self._timestamps and self._timestamps[0] < keyframe_timestamp:
                self._timestamps.popleft()
        return self._timestamps.popleft() if self._timestamps else None


class _Orientation(NamedTuple):
    """How to make a frame upright: swap its axes or not, and then step by 1 or -1 along each."""

    is_transposed: bool = False
    x_step: int = 1
    y_step: int = 1


def _read_orientation(frame: av.VideoFrame) -> _Orientation:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return _Orientation()
    (xx, xy, _), (yx, yy, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    is_transposed = abs(xy) > abs(xx)
    x_scale, y_scale = (yx, xy) if is_transposed else (xx, yy)
    return _Orientation(is_transposed, x_step=-1 if x_scale < 0 else 1, y_step=-1 if y_scale < 0 else 1)


def _create_pq_lookup_table() -> NDArray[np.uint8]:
    """Return the table [256] that tone-maps HDR10 levels (SMPTE ST 2084) to standard dynamic range."""
    signal = np.linspace(0, 1, 256) ** (32 / 2523)
    nits = 1e4 * (np.maximum(signal - 107 / 128, 0) / (2413 / 128 - 299 / 16 * signal)) ** (8192 / 1305)
    level = (nits / 203) ** (1 / 2.4)  # Reference white is 203 nits. Highlights are rolled off.
    level = np.where(level < 0.8, level, 0.8 + 0.2 * np.tanh((level - 0.8) / 0.2))
    return np.rint(255 * level).astype(np.uint8)


_PQ_TO_SDR = _create_pq_lookup_table()
