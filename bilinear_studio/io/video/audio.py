"""Reading a video's audio. Times are in seconds since the first video frame."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.video.containers import open_media
from bilinear_studio.io.video.reading import CLOCK_RESET_SECONDS, Video

_ENVELOPE_SAMPLE_RATE = 16000
_ENVELOPE_BIN_SAMPLES = 32  # An hour then takes 14 MB.
_JITTER_SECONDS = 0.02  # How far rounded timestamps may differ from the sample count.
_SEEK_MARGIN_SECONDS = 2


class Envelope(NamedTuple):
    """The extremes of a waveform in consecutive bins, from time 0.

    Attributes:
        step: The duration of a bin, in seconds.
        low: The lowest sample of each bin, shape [N].
        high: The highest sample of each bin, shape [N].
    """

    step: float
    low: np.ndarray
    high: np.ndarray


def read_audio_start_time(path: Path | str) -> float | None:
    """Return the time of the first audio sample, or None if the video has no audio."""
    blocks = _decode_audio(Path(path), rate=_ENVELOPE_SAMPLE_RATE, start=0, progress=ignore_progress)
    return next((time for time, _ in blocks), None)


def sound_blocks(
    path: Path | str, start: float = 0.0, rate: int = 44100, progress: Progress = ignore_progress
) -> Iterator[np.ndarray]:
    """Decode a video's audio, filling a late start and any gap with silence.

    Args:
        path: The video.
        start: The time of the first sample, in seconds since the first frame.
        rate: The sample rate, in Hz.
        progress: Receives the fraction of the file that has been read.

    Yields:
        Consecutive blocks of mono float32 samples, shape [N]. There are none if the video has no audio.

    Raises:
        InputError: `path` is not a readable video.
    """
    position = round(start * rate)
    tolerance = 0.0  # The first block is aligned exactly.
    for time, samples in _decode_audio(Path(path), rate=rate, start=start, progress=progress):
        gap = round(time * rate) - position
        if gap > tolerance:
            yield from (np.zeros(min(rate, gap - offset), np.float32) for offset in range(0, gap, rate))
            position += gap
        elif gap < -tolerance:
            samples = samples[-gap:]
        if len(samples):
            position += len(samples)
            tolerance = _JITTER_SECONDS * rate
            yield samples


def read_envelope(path: Path | str, progress: Progress = ignore_progress) -> Envelope | None:
    """Compute the envelope of a video's audio, for drawing its waveform.

    Args:
        path: The video.
        progress: Receives the fraction of the file that has been read.

    Returns:
        The envelope, or None if the video has no audio.

    Raises:
        InputError: `path` is not a readable video.
    """
    extremes = bytearray()
    remainder = np.empty(0, np.float32)
    for block in sound_blocks(path, start=0, rate=_ENVELOPE_SAMPLE_RATE, progress=progress):
        samples = np.concatenate([remainder, block])
        binned_count = len(samples) - len(samples) % _ENVELOPE_BIN_SAMPLES
        bins = samples[:binned_count].reshape(-1, _ENVELOPE_BIN_SAMPLES)
        remainder = samples[binned_count:]
        extremes += np.column_stack([bins.min(axis=1), bins.max(axis=1)]).tobytes()
    if not extremes:
        return None
    low, high = np.frombuffer(extremes, np.float32).reshape(-1, 2).T
    return Envelope(_ENVELOPE_BIN_SAMPLES / _ENVELOPE_SAMPLE_RATE, low, high)


def _decode_audio(
    path: Path, *, rate: int, start: float, progress: Progress
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the time and mono samples of each audio frame, from shortly before `start` seconds."""
    with Video(path) as video:
        video_start = video.start
    with open_media(path) as container, suppress(av.FFmpegError):
        stream = next((stream for stream in container.streams.audio if stream.codec_context), None)
        if stream is None:
            return
        if start > _SEEK_MARGIN_SECONDS:  # Seeks can overshoot, and fail in a file without an index.
            with suppress(av.FFmpegError):
                container.seek(round((video_start + start - _SEEK_MARGIN_SECONDS) * av.time_base))
        resampler = av.AudioResampler("flt", "mono", rate)
        input_format = None
        time_offset = -video_start
        expected_time = None
        for packet in container.demux(stream):
            if packet.pos is not None:
                progress(min(1.0, packet.pos / (container.size or 1)))
            frames = []
            with suppress(av.FFmpegError):  # The audio after a damaged packet is still usable.
                frames = stream.decode(packet)
            for frame in frames:
                if (frame_format := (frame.format.name, frame.layout.name, frame.rate)) != input_format:
                    input_format = frame_format
                    resampler = av.AudioResampler("flt", "mono", rate)
                time = (expected_time or 0.0) if frame.time is None else frame.time + time_offset
                if expected_time is not None and time < expected_time - CLOCK_RESET_SECONDS:
                    time_offset += expected_time - time
                    time = expected_time
                expected_time = time + frame.samples / frame.rate
                if blocks := [resampled.to_ndarray()[0] for resampled in resampler.resample(frame)]:
                    yield time, np.concatenate(blocks)
