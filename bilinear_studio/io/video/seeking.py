"""Random access to the frames of a video, with exactly the results of sequential decoding.

A frame is addressed by its time, because in a damaged file only a full decode determines its index.
A group is a group of pictures: a keyframe and the packets up to the next.
"""

from array import array
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice

import av
import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.video.reading import MIN_FRAME_SECONDS, Packet, TimedFrame, TimedImage, Video

MAX_CACHE_BYTES = 192 << 20  # The cache makes stepping and scrubbing backwards fast.
MAX_CACHED_FRAMES = 300
MAX_DAMAGED_GROUPS = 4
TIME_TOLERANCE_SECONDS = MIN_FRAME_SECONDS / 4

type FrameCallback = Callable[[float, av.VideoFrame], None]
type _PacketId = tuple[int | None, int | None, int]


class Seeker:
    """Random access to a video. Construction indexes the whole file, without decoding it.

    Args:
        video: An open video that nothing else is reading.
        progress: Receives the fraction of the file that has been indexed.

    Attributes:
        video: The video.
        times: The time of each frame in seconds since frame 0, shape [N]. In a damaged file, some of these
            frames may not decode.
        interval: The median time between consecutive frames, in seconds.
    """

    def __init__(self, video: Video, progress: Progress = ignore_progress) -> None:
        self.video = video
        self._timestamps = array("q")
        self._keyframe_indices: list[int] = []
        self._keyframe_indices_by_id: dict[_PacketId, int] = {}
        is_shown = bytearray()
        for index, packet in enumerate(video.packets(progress)):
            self._timestamps.append(packet.pts or 0)
            is_shown.append(not packet.is_discard)
            if packet.is_keyframe or index == 0:
                self._keyframe_indices.append(index)
                self._keyframe_indices_by_id[_get_packet_id(packet)] = index
        times = np.array(self._timestamps) * video.tick - video.start
        self.times = np.unique(times[np.frombuffer(is_shown, bool) & (times > -TIME_TOLERANCE_SECONDS)])
        self.interval = float(np.median(np.diff(self.times))) if len(self.times) > 1 else 1.0
        self._keyframe_times = np.maximum.accumulate(times[self._keyframe_indices])

        self._capacity = _compute_cache_capacity(video)
        # The latest frames since decoding last restarted, without gaps.
        self._consecutive_cache: deque[TimedFrame] = deque(maxlen=self._capacity)
        # The latest frames from anywhere. They can be found only if timestamps are unique.
        has_unique_times = len(np.unique(times)) == len(times)
        self._sparse_cache: deque[TimedFrame] = deque(maxlen=self._capacity if has_unique_times else 0)
        self._pending_frames: Iterator[TimedFrame] = iter(())
        self._decoded_time = np.inf
        # Non-reference frames before this time may be skipped.
        self._required_start_time = -np.inf
        # No frame after this time has been skipped.
        self._consecutive_start_time = -np.inf
        # Frames after this time were decoded with all their references.
        self._valid_start_time = -np.inf

    def frame_at(self, time: float, passing: FrameCallback | None = None) -> TimedImage:
        """Get the last frame at or before a time.

        Args:
            time: Seconds since frame 0. A time outside the video selects its first or last frame.
            passing: Receives the time and PyAV frame of each earlier frame that is decoded. It may raise to
                cancel the seek.

        Returns:
            The frame's own time, and its uint8 RGB image, shape [H, W, 3].

        Raises:
            InputError: No frame at or before `time` can be decoded.
        """
        time = max(time, 0.0)
        group = max(0, int(np.searchsorted(self._keyframe_times, time + TIME_TOLERANCE_SECONDS)) - 1)
        result = self._find_consecutive_frame(time) or self._find_sparse_frame(time)
        if result is None:
            # One step backwards predicts more, so the preceding frames are cached too.
            cache = self._consecutive_cache
            is_stepping_back = bool(cache) and 0 < cache[0][0] - time < 10 * self.interval
            self._required_start_time = time - (self._capacity if is_stepping_back else 2) * self.interval
            if not self._keyframe_times[group] - 2 * self.interval <= self._decoded_time <= time:
                self._restart_decoding(group)
            result = self._decode_until(time, passing)
        while result is None and group >= 0:  # The frame was lost, or its group depends on an earlier one.
            self._required_start_time = -np.inf
            self._restart_decoding(group)
            result = self._decode_until(time, passing)
            group -= 1
        if result is None:
            raise InputError(f"{self.video.path} cannot be decoded at {time:.2f} s.")
        frame_time, frame = result
        return frame_time, self.video.picture(frame)

    def _find_consecutive_frame(self, time: float) -> TimedFrame | None:
        if time > self._decoded_time + TIME_TOLERANCE_SECONDS:
            return None
        for frame_time, frame in reversed(self._consecutive_cache):
            if frame_time < time + TIME_TOLERANCE_SECONDS:
                return (frame_time, frame) if frame_time > self._consecutive_start_time else None
        return None

    def _find_sparse_frame(self, time: float) -> TimedFrame | None:
        for frame_time, frame in reversed(self._sparse_cache):
            if abs(frame_time - time) < TIME_TOLERANCE_SECONDS:
                return frame_time, frame
        return None

    def _decode_until(self, time: float, on_frame: FrameCallback | None) -> TimedFrame | None:
        for file_time, frame in self._pending_frames:
            self._decoded_time = file_time - self.video.start
            if self._decoded_time > self._valid_start_time:
                self._sparse_cache.append((self._decoded_time, frame))
            if self._decoded_time > self._consecutive_start_time:
                self._consecutive_cache.append((self._decoded_time, frame))
            if self._decoded_time > time - TIME_TOLERANCE_SECONDS:
                break
            if on_frame:
                on_frame(self._decoded_time, frame)
        else:
            self._decoded_time = np.inf
        return self._find_consecutive_frame(time)

    def _restart_decoding(self, group: int) -> None:
        self._consecutive_cache.clear()
        # The decoder conceals errors in a keyframe from the previous frame, so that must be decoded too.
        for start_group in range(group, max(-1, group - MAX_DAMAGED_GROUPS - 1), -1):
            start_time = self._keyframe_times[start_group] if start_group else 0.0
            self._decoded_time = start_time - TIME_TOLERANCE_SECONDS
            # In an open group, the frames shown before the keyframe refer to the previous group.
            self._consecutive_start_time = self._valid_start_time = self._decoded_time
            # Without presentation timestamps, those frames must be decoded so that they are counted.
            first_group = max(0, start_group - 1) if self.video.stamps_in_coded_order else start_group
            frames = self.video.decode(self._feed_decoder(first_group))
            first_frames = list(islice(frames, 1))
            self._pending_frames = chain(first_frames, frames)
            if first_frames and not first_frames[0][1].is_corrupt:
                break

    def _feed_decoder(self, group: int) -> Iterator[Packet]:
        """Yield the packets from the start of `group`, setting the decoder to skip unrequired frames."""
        packets = self._seek_to_group(group)
        decoder = self.video.stream.codec_context
        can_skip = decoder.name == "h264" and not self.video.stamps_in_coded_order
        timestamps = memoryview(self._timestamps)[self._keyframe_indices[group] :]
        for timestamp, packet in zip(timestamps, packets, strict=False):
            packet.pts = timestamp
            time = timestamp * self.video.tick - self.video.start
            is_skippable = can_skip and time < self._required_start_time and not packet.is_keyframe
            decoder.skip_frame = "NONREF" if is_skippable else "DEFAULT"
            if is_skippable:
                self._consecutive_start_time = max(
                    self._consecutive_start_time, time + TIME_TOLERANCE_SECONDS
                )
            yield packet

    def _seek_to_group(self, group: int) -> Iterator[Packet]:
        """Return the packets from the start of `group`. Seeks can overshoot, so count from an indexed one."""
        target_index = self._keyframe_indices[group]
        for seek_group in (group, group - 1, group - 3):
            if seek_group < 1:
                break
            packets = self.video.packets_near(self._timestamps[self._keyframe_indices[seek_group]])
            max_packet_count = 2 * (target_index - self._keyframe_indices[seek_group - 1]) + 1
            for packet in islice(packets, max_packet_count):
                if (index := self._keyframe_indices_by_id.get(_get_packet_id(packet))) is not None:
                    if index <= target_index:
                        return islice(chain([packet], packets), target_index - index, None)
                    break
        packets = self.video.packets()
        # Reading one packet reopens the file now, so that the caller configures the new decoder.
        return chain(list(islice(packets, target_index, target_index + 1)), packets)


def _compute_cache_capacity(video: Video) -> int:
    """Return the number of decoded frames that each cache holds."""
    pixel_format = video.stream.codec_context.format
    bits_per_pixel = (pixel_format and pixel_format.padded_bits_per_pixel) or 32
    frame_bytes = video.size[0] * video.size[1] * bits_per_pixel // 8
    return min(MAX_CACHED_FRAMES, max(3, MAX_CACHE_BYTES // frame_bytes))


def _get_packet_id(packet: Packet) -> _PacketId:
    """Return a key that identifies `packet`, whether it was reached by seeking or sequentially."""
    return packet.pos, packet.pts if packet.pos is None else None, packet.size
