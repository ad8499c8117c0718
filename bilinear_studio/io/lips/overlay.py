"""Writing a copy of a video, with its audio, that has the lip contours drawn on each frame."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.overwrite import protect_files, write_output
from bilinear_studio.io.video.audio import read_audio_start_time, sound_blocks
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.writing import add_video_stream, convert_to_video_frame
from bilinear_studio.lips.contours import Track
from bilinear_studio.lips.time_series import compute_frame_interval

_TIME_BASE = Fraction(1, 90000)
_SAMPLE_RATE = 48000
_SUPERSAMPLING = 4  # For antialiasing.
_TRACKED_COLOUR = (0, 225, 255)
_DOUBTFUL_COLOUR = (255, 170, 0)
_INNER_COLOUR = (255, 255, 255)


def write_overlay(
    path: Path | str, track: Track, video: Path | str, progress: Progress = ignore_progress
) -> None:
    """Write a copy of a video with its contours drawn on it, in square pixels.

    Frames keep their timestamps, so the audio stays synchronized.

    Args:
        path: The .mp4 file to write.
        track: The contours of each frame of `video`.
        video: The tracked video.
        progress: Receives the completed fraction.

    Raises:
        InputError: `path` does not end in .mp4 or may not be replaced, or `video` cannot be read.
    """
    path = Path(path)
    if path.suffix.lower() != ".mp4":
        raise InputError(f"{path}: the video's name must end in .mp4.")
    with (
        Video(video) as source,
        protect_files(inputs=[Path(video)]),
        write_output(path) as temporary_path,
        av.open(str(temporary_path.absolute()), "w", options={"movflags": "+faststart"}) as container,
    ):
        size = round(source.size[0] * source.pixel_aspect), source.size[1]
        scale = size[0] / source.size[0], 1
        video_stream = add_video_stream(container, size, 1 / compute_frame_interval(track.times))
        video_stream.codec_context.time_base = _TIME_BASE
        has_audio = read_audio_start_time(video) is not None
        audio_stream = container.add_stream("aac", _SAMPLE_RATE, layout="mono") if has_audio else None
        audio_frames = _generate_audio_frames(video)
        audio_time = 0.0
        is_doubtful = track.doubtful
        for index, (time, pixels) in enumerate(source.frames(progress)):
            image = Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)
            if index < len(track.times):
                colour = _DOUBTFUL_COLOUR if is_doubtful[index] else _TRACKED_COLOUR
                _draw_contour(image, (track.inner[index] + 0.5) * scale, _INNER_COLOUR)
                _draw_contour(image, (track.contours[index] + 0.5) * scale, colour)
            frame = convert_to_video_frame(np.asarray(image))
            frame.pts = round(time / _TIME_BASE)
            frame.time_base = _TIME_BASE
            container.mux(video_stream.encode(frame))
            while audio_stream and audio_time < time and (audio_frame := next(audio_frames, None)):
                audio_time += audio_frame.samples / _SAMPLE_RATE
                container.mux(audio_stream.encode(audio_frame))
        container.mux(video_stream.encode(None))
        if audio_stream:
            for audio_frame in audio_frames:
                container.mux(audio_stream.encode(audio_frame))
            container.mux(audio_stream.encode(None))


def _generate_audio_frames(video: Path | str) -> Iterator[av.AudioFrame]:
    sample_count = 0
    for samples in sound_blocks(video, start=0, rate=_SAMPLE_RATE):
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate = _SAMPLE_RATE
        frame.pts = sample_count
        frame.time_base = Fraction(1, _SAMPLE_RATE)
        sample_count += len(samples)
        yield frame


def _draw_contour(image: Image.Image, contour: np.ndarray, colour: tuple[int, int, int]) -> None:
    """Draw the closed `contour` [40, 2] on `image`, unless it has NaN."""
    if not np.isfinite(contour).all():
        return
    line_width = max(1.0, np.ptp(contour[:, 0]) / 70)
    origin = np.floor(contour.min(axis=0) - line_width).astype(int)
    width, height = (np.ceil(contour.max(axis=0) + line_width).astype(int) - origin).tolist()
    mask = Image.new("L", (width * _SUPERSAMPLING, height * _SUPERSAMPLING))
    points = (np.r_[contour, contour[:2]] - origin) * _SUPERSAMPLING - 0.5
    ImageDraw.Draw(mask).line(
        points.ravel().tolist(), fill=255, width=round(line_width * _SUPERSAMPLING), joint="curve"
    )
    image.paste(colour, tuple(origin.tolist()), mask.reduce(_SUPERSAMPLING))
