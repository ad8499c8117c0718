"""Videos as phones, browsers, cameras and editors save them."""

import io
import socket
import struct
import subprocess
import sys
import zlib
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.video.audio import read_audio_start_time, read_envelope
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.seeking import Seeker
from tests.clips import B_FRAMES, decode_frame_number, generate_numbered_frames, write_clip

pytestmark = pytest.mark.variant

FRAME_COUNT = 12
HEVC = {"x265-params": "log-level=none:pools=none", "preset": "ultrafast"}


def write_video(
    path,
    codec="libx264",
    options=B_FRAMES,
    *,
    muxing=None,
    first_pts=0,
    add_first_stream=None,
    images=None,
    **tags,
):
    with av.open(str(path), "w", options=muxing) as container:
        mux_first_stream = add_first_stream and add_first_stream(container)
        stream = container.add_stream(codec, 25, options, width=96, height=64)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        if mux_first_stream:
            mux_first_stream()
        for number, image in enumerate(images or generate_numbered_frames(FRAME_COUNT)):
            frame = av.VideoFrame.from_ndarray(image).reformat(
                format=stream.codec_context.pix_fmt,
                dst_colorspace=tags.get("colorspace"),
                dst_color_range=tags.get("color_range"),
            )
            frame.pts = first_pts + number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def create_poster_muxer(attached):
    def add_stream(container):
        stream = container.add_stream("mjpeg", 25, width=32, height=32, pix_fmt="yuvj420p")
        if attached:
            stream.disposition = av.stream.Disposition.attached_pic
        frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
        return lambda: container.mux([*stream.encode(frame), *stream.encode(None)])

    return add_stream


def create_tone_muxer(start, codec="aac"):
    """The audio starts at `start` seconds, and is silent until 0.3 s."""

    def add_stream(container):
        stream = container.add_stream(codec, 48000, layout="stereo")
        times = np.arange(round(start * 48000), 24000) / 48000
        tone = np.sin(3000 * times) * (times > 0.3) / 2
        frame = av.AudioFrame.from_ndarray(np.array([tone, tone], "f4"), format="fltp", layout="stereo")
        frame.sample_rate, frame.pts, frame.time_base = 48000, round(start * 48000), Fraction(1, 48000)
        return lambda: container.mux([*stream.encode(frame), *stream.encode(None)])

    return add_stream


def read_video(path):
    """Return the times and images, after checking that `Seeker` agrees with them."""
    with Video(path) as video:
        times, images = zip(*video.frames(), strict=True)
        seeker = Seeker(video)
        assert seeker.times == pytest.approx(times)
        assert np.array_equal(seeker.frame_at(times[-2])[1], images[-2])
    return times, np.array(images)


FORMATS = {
    "10-bit.mov": {"codec": "libx265", "options": HEVC, "pix_fmt": "yuv420p10le"},
    "hlg.mov": {"codec": "libx265", "options": HEVC, "pix_fmt": "yuv420p10le", "color_trc": 18},
    "raw.hevc": {"codec": "libx265", "options": HEVC},
    "raw.m2v": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "raw.y4m": {"codec": "rawvideo", "options": {}},
    "full-range.mp4": {"color_range": 2},
    "interlaced.mts": {"options": {"x264-params": "tff=1"}},
    "interlaced.vob": {"codec": "mpeg2video", "options": {"flags": "+ildct+ilme"}},
    "prores.mov": {"codec": "prores", "options": {}, "pix_fmt": "yuv422p10le"},
    "screen.mov": {"codec": "qtrle", "options": {}, "pix_fmt": "argb"},
    "fragmented.mp4": {"muxing": {"movflags": "frag_keyframe+empty_moov"}},
    "no-edit-list.mp4": {"muxing": {"use_editlist": "0"}},
    "late-start.mp4": {"first_pts": 50},
    "negative-start.mkv": {"first_pts": -5, "muxing": {"avoid_negative_ts": "make_non_negative"}},
    "clock-wraps.ts": {"first_pts": 2**33 // 3600 - 5},
    "no-duration.webm": {"codec": "libvpx-vp9", "options": {"cpu-used": "8"}, "muxing": {"live": "1"}},
    "stream.flv": {},
    "windows.wmv": {"codec": "wmv2", "options": {}},
    "cover-art.mp4": {"add_first_stream": create_poster_muxer(attached=True)},
    "poster-track.mov": {"add_first_stream": create_poster_muxer(attached=False)},
    "poster-track.mkv": {"add_first_stream": create_poster_muxer(attached=False)},
}


@pytest.mark.parametrize("name", FORMATS)
def test_video_decodes_same_frames_and_times_in_each_format(tmp_path, name):
    times, images = read_video(write_video(tmp_path / name, **FORMATS[name]))
    assert times == pytest.approx(np.arange(FRAME_COUNT) / 25, abs=1e-3)
    assert list(map(decode_frame_number, images)) == list(range(FRAME_COUNT))
    assert np.abs(images - np.array(list(generate_numbered_frames(FRAME_COUNT)), float)).mean() < 3


def test_video_omits_frames_trimmed_by_edit_list(tmp_path):
    times, images = read_video(write_video(tmp_path / "trimmed.mov", first_pts=-5))
    assert list(map(decode_frame_number, images)) == list(range(5, FRAME_COUNT))
    assert times == pytest.approx(np.arange(FRAME_COUNT - 5) / 25)


def test_video_tone_maps_hdr10(tmp_path):
    # 1, 10 and 50 nits.
    bands = np.array([38, 76, 112], np.uint8).repeat(32)[None, :, None] * np.ones((64, 1, 3), np.uint8)
    path = write_video(
        tmp_path / "a.mp4", "libx265", HEVC, images=[bands] * 2, pix_fmt="yuv420p10le", color_trc=16
    )
    expected = 255 * (np.array([1, 10, 50]) / 203) ** (1 / 2.4)
    assert read_video(path)[1][0, 32, 16::32, 1] == pytest.approx(expected, abs=6)


def test_video_keeps_gif_frame_delays(tmp_path):
    first_image, *rest = map(Image.fromarray, generate_numbered_frames(4))
    first_image.save(
        tmp_path / "a.gif", save_all=True, append_images=rest, duration=[40, 200, 60, 40], loop=0
    )
    times, images = read_video(tmp_path / "a.gif")
    assert times == pytest.approx([0, 0.04, 0.24, 0.3])
    assert list(map(decode_frame_number, images)) == [0, 1, 2, 3]


@pytest.mark.parametrize("size", [(192, 128), (64, 96), (160, 64)])
def test_video_keeps_aspect_ratio_when_frame_size_changes(tmp_path, size):
    resized_image = np.zeros((*size[::-1], 3), np.uint8)
    resized_image[8:56, 8:56] = 255
    parts = (
        write_clip(tmp_path / "a.ts", generate_numbered_frames(25)),
        write_clip(tmp_path / "b.ts", [resized_image] * 4),
    )
    (tmp_path / "call.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    images = read_video(tmp_path / "call.ts")[1]
    assert images.shape == (29, 64, 96, 3)
    rows, columns = np.nonzero(images[-1, ..., 1] > 127)
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=1)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.ts", "aac"), ("a.mkv", "libopus")])
@pytest.mark.parametrize(("video_start", "start"), [(0, 0), (0, 0.2), (0.2, 0)])
def test_audio_stays_synchronized_whichever_stream_starts_first(tmp_path, name, codec, video_start, start):
    path = write_video(
        tmp_path / name, first_pts=round(video_start * 25), add_first_stream=create_tone_muxer(start, codec)
    )
    envelope = read_envelope(path)
    assert np.argmax(envelope.high > 0.2) * envelope.step == pytest.approx(0.3 - video_start, abs=0.006)
    assert read_audio_start_time(path) == pytest.approx(
        start - video_start, abs=0.025
    )  # An encoder's lead-in.


def test_video_rejects_audio_file_with_cover_art(tmp_path):
    with av.open(str(tmp_path / "song.mp3"), "w") as container:
        for mux_first_stream in [
            create_poster_muxer(attached=True)(container),
            create_tone_muxer(0, "libmp3lame")(container),
        ]:
            mux_first_stream()
    with pytest.raises(InputError, match="sound but no picture"):
        Video(tmp_path / "song.mp3")


@pytest.mark.parametrize("name", ["shot%d.jpg", "shot%02d.tga", "shot*.jpg", "concat:shot1.jpg"])
def test_video_never_treats_name_as_pattern_or_protocol(tmp_path, monkeypatch, name):
    if sys.platform == "win32" and not set(name).isdisjoint(":*"):
        pytest.skip("Windows has no such names.")
    monkeypatch.chdir(tmp_path)
    for file, image in zip(["shot1.jpg", "shot01.tga", name], generate_numbered_frames(3), strict=True):
        Image.fromarray(image).save(file)
    with Video(name) as video:
        assert [decode_frame_number(image) for _, image in video.frames()] == [2]


PLAYLISTS = {
    "local.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
    "remote.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://127.0.0.1:{port}/a.ts\n",
    "joined.mp4": "ffconcat version 1.0\nfile other.ts\n",
    "remote.mpd": '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><Period><AdaptationSet>'
    '<Representation mimeType="video/mp4"><BaseURL>http://127.0.0.1:{port}/a.mp4</BaseURL></Representation>'
    "</AdaptationSet></Period></MPD>",
}


@pytest.mark.parametrize("name", PLAYLISTS)
def test_video_never_follows_playlist(tmp_path, name):
    write_video(tmp_path / "other.ts")
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / name).write_text(PLAYLISTS[name].format(port=server.getsockname()[1]))
        with pytest.raises(InputError, match="is a playlist"):
            Video(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_video_rejects_directory(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        Video(tmp_path)


MEMORY_LIMITED_SCRIPT = """
import resource, sys
from bilinear_studio.io.video.reading import InputError, Video
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 10**8, used + 10**8))
for path in sys.argv[1:]:
    try:
        Video(path)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It caps memory as Linux does.")
def test_video_rejects_frames_over_8k_before_allocation(tmp_path):
    side = struct.pack(">H", 16000)
    Image.new("RGB", (96, 64)).save(png := io.BytesIO(), "PNG")
    header = b"IHDR" + (b"\0\0" + side) * 2 + png.getvalue()[24:29]
    files = {
        "a.png": png.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png.getvalue()[33:],
        "a.y4m": b"YUV4MPEG2 W16000 H16000 F25:1\nFRAME\n",
        "a.avi": write_clip(tmp_path / "a.avi", generate_numbered_frames(2), "mjpeg", {})
        .read_bytes()
        .replace(struct.pack(">BHH", 8, 64, 96), b"\x08" + side * 2),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    run = subprocess.run(
        [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *files], cwd=tmp_path, capture_output=True, timeout=60
    )
    assert run.stdout.count(b"8K") == len(files), (run.stdout, run.stderr)
