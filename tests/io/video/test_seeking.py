import av
import numpy as np
import pytest

from bilinear_studio.core.progress import OperationCancelledError
from bilinear_studio.io.video import seeking
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.seeking import Seeker
from tests.clips import B_FRAMES, decode_frame_number, generate_numbered_frames, write_clip

OPEN_GROUPS = {"x264-params": "keyint=22:min-keyint=22:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}
MPEG = {"g": "12", "bf": "2", "sc_threshold": "1000000000"}
ENCODINGS = {
    "b-frames.mp4": ("libx264", B_FRAMES),
    "open-groups.mp4": ("libx264", OPEN_GROUPS),
    "b-frames.mkv": ("libx264", B_FRAMES),
    "b-frames.avi": ("libx264", B_FRAMES),
    "open-groups.avi": ("libx264", OPEN_GROUPS),
    "camcorder.mts": ("libx264", OPEN_GROUPS),
    "raw.h264": ("libx264", B_FRAMES),
    "phone.mov": ("libx265", {"x265-params": "keyint=20:log-level=none", "preset": "ultrafast"}),
    "program.mpg": ("mpeg1video", {**MPEG, "bf": "0"}),
    "recorder.mpg": ("libx264", B_FRAMES),
    "dvd.vob": ("mpeg2video", MPEG),
    "divx.avi": ("mpeg4", MPEG),
    "webcam.avi": ("mjpeg", {}),
    "browser.webm": ("libvpx", {"g": "20"}),
}


def compare_with_sequential_decoding(path):
    with Video(path) as video:
        frames = list(video.frames())
        seeker = Seeker(video)
        order = np.arange(len(frames))
        for index in [*np.random.default_rng(0).permutation(order), *order[::-1], *order]:
            time, image = seeker.frame_at(frames[index][0])
            assert time == frames[index][0]
            assert np.array_equal(image, frames[index][1]), index
    return frames, seeker.times


@pytest.fixture(autouse=True)
def small_cache(monkeypatch):
    monkeypatch.setattr(seeking, "MAX_CACHED_FRAMES", 5)


@pytest.mark.parametrize("name", ENCODINGS)
@pytest.mark.variant
def test_frame_at_matches_sequential_decoding_in_each_format(tmp_path, name):
    frames, indexed_times = compare_with_sequential_decoding(
        write_clip(tmp_path / name, generate_numbered_frames(70), *ENCODINGS[name])
    )
    assert [decode_frame_number(image) for _, image in frames] == list(range(70))
    assert indexed_times == pytest.approx([time for time, _ in frames])
    assert indexed_times == pytest.approx(np.arange(70) / 25)


@pytest.mark.variant
def test_frame_at_supports_variable_frame_rate(tmp_path):
    times = np.cumsum([0, *np.random.default_rng(1).integers(10, 120, 49)])
    path = write_clip(tmp_path / "phone.mp4", generate_numbered_frames(50), times=times.tolist())
    assert compare_with_sequential_decoding(path)[1] == pytest.approx(times / 1000)


@pytest.mark.variant
def test_seeker_continues_times_across_concatenated_recordings(tmp_path):
    part = write_clip(tmp_path / "part.mts", generate_numbered_frames(45)).read_bytes()
    (tmp_path / "joined.mts").write_bytes(part * 2)
    assert compare_with_sequential_decoding(tmp_path / "joined.mts")[1] == pytest.approx(np.arange(90) / 25)


@pytest.mark.parametrize("name", ["b-frames.mkv", "camcorder.mts", "program.mpg", "divx.avi"])
@pytest.mark.variant
def test_frame_at_matches_sequential_decoding_in_truncated_file(tmp_path, name):
    path = write_clip(tmp_path / name, generate_numbered_frames(70), *ENCODINGS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert 20 < len(compare_with_sequential_decoding(path)[0]) < 70


@pytest.mark.variant
def test_undecodable_frame_does_not_shift_other_frames(tmp_path):
    path = write_clip(tmp_path / "damaged.avi", generate_numbered_frames(30), "mjpeg", {})
    with av.open(str(path)) as container:
        packet = bytes(list(container.demux(video=0))[11])
    path.write_bytes(path.read_bytes().replace(packet, bytes(len(packet))))
    frames, _ = compare_with_sequential_decoding(path)
    assert [(round(time * 25), decode_frame_number(image)) for time, image in frames] == [
        (index, index) for index in range(30) if index != 11
    ]
    with Video(path) as video:
        assert decode_frame_number(Seeker(video).frame_at(11 / 25)[1]) == 10


def test_frame_at_returns_preceding_frame_and_clamps_time(tmp_path):
    with Video(write_clip(tmp_path / "a.mp4", generate_numbered_frames(50))) as video:
        seeker = Seeker(video)
        indices = [decode_frame_number(seeker.frame_at(time)[1]) for time in (1.01, -3, 99, 0.79)]
    assert indices == [25, 0, 49, 19]


def test_frame_at_stays_correct_after_cancelled_seek(tmp_path):
    def cancel_seek(time, frame):
        raise OperationCancelledError

    with Video(write_clip(tmp_path / "a.mp4", generate_numbered_frames(50))) as video:
        seeker = Seeker(video)
        for index in (22, 25, 37, 39):
            with pytest.raises(OperationCancelledError):
                seeker.frame_at(38 / 25, cancel_seek)
            assert decode_frame_number(seeker.frame_at(index / 25)[1]) == index
            seeker.frame_at(0)


GROUP_LENGTHS = {"b-frames.mp4": 20, "camcorder.mts": 22, "program.mpg": 12}


def seek_and_list_decoded(seeker, index):
    """Seek to frame `index` at 25 Hz, and return the indices of the other frames that were decoded."""
    indices = []
    seeker.frame_at(index / 25, lambda time, _: indices.append(round(time * 25)))
    return indices


@pytest.mark.parametrize(("name", "group_length"), GROUP_LENGTHS.items())
def test_frame_at_decodes_only_from_preceding_keyframe(tmp_path, name, group_length):
    with Video(write_clip(tmp_path / name, generate_numbered_frames(200), *ENCODINGS[name])) as video:
        decoded = seek_and_list_decoded(Seeker(video), 190)
    assert decoded == sorted(set(decoded))
    assert (decoded[0], decoded[-1]) == (190 - 190 % group_length, 189)


@pytest.mark.parametrize(("name", "group_length"), GROUP_LENGTHS.items())
def test_frame_at_decodes_each_frame_once_when_stepping_back(tmp_path, monkeypatch, name, group_length):
    monkeypatch.setattr(seeking, "MAX_CACHED_FRAMES", 30)
    with Video(write_clip(tmp_path / name, generate_numbered_frames(200), *ENCODINGS[name])) as video:
        seeker = Seeker(video)
        seeker.frame_at(190 / 25)
        decoded = [index for target in range(189, 139, -1) for index in seek_and_list_decoded(seeker, target)]
    assert len(decoded) == len(set(decoded))
    assert min(decoded) == 140 - 140 % group_length


@pytest.mark.variant
def test_frame_at_conceals_damaged_keyframe_like_sequential_decoding(tmp_path):
    path = write_clip(tmp_path / "damaged.avi", generate_numbered_frames(40), *ENCODINGS["program.mpg"])
    with av.open(str(path)) as container:
        keyframe_packet = bytes(list(container.demux(video=0))[24])
    path.write_bytes(
        path.read_bytes().replace(
            keyframe_packet, keyframe_packet[: len(keyframe_packet) // 2].ljust(len(keyframe_packet), b"\0")
        )
    )
    assert len(compare_with_sequential_decoding(path)[0]) == 40


@pytest.mark.parametrize("name", ["open-groups.mp4", "open-groups.avi", "dvd.vob"])
def test_frame_at_reuses_frames_decoded_by_earlier_seek(tmp_path, monkeypatch, name):
    monkeypatch.setattr(seeking, "MAX_CACHED_FRAMES", 50)
    path = write_clip(tmp_path / name, generate_numbered_frames(70), *ENCODINGS[name])
    decoded_times = []
    compare_with_sequential_decoding(path)
    with Video(path) as video:
        seeker = Seeker(video)
        seeker.frame_at(11 / 25, lambda time, _: decoded_times.append(time))
        seeker.frame_at(68 / 25)
        assert (
            seeker.frame_at(decoded_times[-1], lambda *_: pytest.fail("decoded again"))[0]
            == decoded_times[-1]
        )
