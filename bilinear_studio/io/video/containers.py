"""Opening one local file with FFmpeg, which by default also follows playlists, URLs and name patterns."""

import re
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from bilinear_studio.core.errors import InputError

MAX_FRAME_SIZE = (8192, 4320)
_PLAYLIST_FORMATS = {"concat", "dash", "hls", "imf", "sdp"}
_PLAYLIST_SIGNATURE = re.compile(rb"#EXTM3U|ffconcat |<MPD|<CompositionPlaylist|^v=0\s")
_CONTAINER_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": ",".join(sorted(av.formats_available - _PLAYLIST_FORMATS)),
}
# FFmpeg decodes a frame to probe a file, and its pixel count includes the decoder's padding.
_DECODER_OPTIONS = {"max_pixels": str(round(1.1 * MAX_FRAME_SIZE[0] * MAX_FRAME_SIZE[1]))}


def open_media(path: Path) -> InputContainer:
    """Open the audio or video file at `path`, or raise an `InputError` that gives the cause."""
    if path.exists() and not path.is_file():  # Opening a pipe would block.
        raise InputError(f"{path} is a folder or a device, not a video.")
    try:
        return av.open(path, options=_DECODER_OPTIONS, container_options=_CONTAINER_OPTIONS)
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    except av.FFmpegError as error:
        with path.open("rb") as file:
            if _PLAYLIST_SIGNATURE.search(file.read(1000)):
                raise InputError(f"{path} is a playlist. Open the video itself, as one file.") from error
        raise InputError(f"{path} is not a video, or is damaged or unfinished.") from error


def open_video_stream(path: Path) -> tuple[InputContainer, av.VideoStream]:
    """Return the open container, and the video stream that a player would show."""
    container = open_media(path)
    # FFmpeg also exposes an audio file's cover art, and a text file, as video streams.
    streams = [
        stream
        for stream in container.streams.video
        if container.format.name != "tty" and not stream.disposition & Disposition.attached_pic
    ]
    if decodable_streams := [stream for stream in streams if stream.codec_context]:
        stream = min(decodable_streams, key=_rank_stream)
        stream.codec_context.options = dict(_DECODER_OPTIONS)
        return container, stream
    if streams:
        cause = "has pictures in a codec that cannot be read. Convert it to H.264"
    else:
        cause = "has sound but no picture" if container.streams.audio else "is not a video"
    container.close()
    raise InputError(f"{path} {cause}.")


def _rank_stream(stream: av.VideoStream) -> tuple[bool, bool, bool]:
    """Return a sort key that puts posters and thumbnails last, since they are not always flagged."""
    has_image_codec = stream.codec_context.name in ("png", "mjpeg")
    return stream.frames == 1, has_image_codec, not stream.disposition & Disposition.default


def check_frame_size(path: Path, width: int, height: int) -> None:
    """Raise `InputError` if frames of `width` × `height` exceed `MAX_FRAME_SIZE` in either orientation."""
    long_side, short_side = MAX_FRAME_SIZE
    if max(width, height) > long_side or width * height > long_side * short_side:
        raise InputError(
            f"{path} has frames of {width} × {height}. The limit is 8K ({long_side} × {short_side})."
        )
