from fractions import Fraction

import av
import numpy as np
import pytest

from bilinear_studio import (
    Video,
    read_envelope,
    read_textgrid,
    sound_blocks,
    write_overlay,
)
from tests.io.lips.samples import (
    LONG_TEXTGRID,
    create_track_with_gap,
)


@pytest.fixture
def track():
    return create_track_with_gap()


@pytest.fixture(scope="module")
def delayed_audio_video(tmp_path_factory):
    """A second of black, with a tone from 0.4 s."""
    path = tmp_path_factory.mktemp("sound") / "late.mkv"
    with av.open(str(path), "w") as container:
        video_stream = container.add_stream("mpeg4", 25, width=64, height=48)
        audio_stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        for _ in range(25):
            container.mux(video_stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))))
        container.mux(video_stream.encode(None))
        tone = av.AudioFrame.from_ndarray((16000 * np.sin([np.arange(4800) / 2])).astype("i2"), layout="mono")
        tone.sample_rate, tone.pts, tone.time_base = 8000, 3200, Fraction(1, 8000)
        container.mux(audio_stream.encode(tone))
    return path


def measure_onset(video):
    envelope = read_envelope(video)
    return np.argmax(envelope.high > 0.2) * envelope.step


@pytest.mark.variant
def test_delayed_audio_and_its_textgrid_use_video_time(tmp_path, delayed_audio_video):
    assert measure_onset(delayed_audio_video) == pytest.approx(0.4, abs=0.004)
    assert sum(map(len, sound_blocks(delayed_audio_video, 0.7, 8000))) == 2400
    (path := tmp_path / "a.TextGrid").write_text(LONG_TEXTGRID, "utf-8")
    assert read_textgrid(path, delayed_audio_video)[1].intervals[0].start == pytest.approx(0.9)


def test_write_overlay_draws_contour_and_keeps_audio_synchronized(tmp_path, track, delayed_audio_video):
    write_overlay(path := tmp_path / "overlay.mp4", track, delayed_audio_video)
    with Video(path) as video:
        times, images = zip(*video.frames(), strict=True)
    assert times == pytest.approx(np.arange(25) / 25)
    assert images[0][18, 32].max() > 100 > images[2].max()
    assert measure_onset(path) == pytest.approx(0.4, abs=0.004)
