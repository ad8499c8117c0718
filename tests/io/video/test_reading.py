import wave
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.resources import get_resource_path
from bilinear_studio.io.video.reading import Video
from tests.clips import decode_frame_number, generate_numbered_frames, write_clip


def read_video(path):
    with Video(path) as video:
        return video, list(video.frames())


def test_frames_yields_whole_demo_with_increasing_progress():
    fractions = []
    with Video(get_resource_path("demos/cap13_edit2.mp4")) as video:
        times = [time for time, _ in video.frames(fractions.append)]
    assert (video.size, video.pixel_aspect) == ((400, 300), 1)
    assert times == pytest.approx(np.arange(765) / 25)
    assert fractions == sorted(fractions) and 0.95 < fractions[-1] <= 1


@pytest.mark.variant
def test_frames_uses_timestamps_without_filling_gaps(tmp_path):
    times = [500, 540, 555, 700, 3000, 3040]
    _, frames = read_video(write_clip(tmp_path / "a.mkv", generate_numbered_frames(6), times=times))
    assert [time for time, _ in frames] == pytest.approx([0, 0.04, 0.055, 0.2, 2.5, 2.54])


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.variant
def test_frames_applies_display_rotation_and_mirroring(tmp_path, degrees, is_mirrored):
    _, unrotated = read_video(write_clip(tmp_path / "plain.mp4", generate_numbered_frames(2)))
    video, rotated = read_video(
        write_clip(
            tmp_path / "turned.mp4",
            generate_numbered_frames(2),
            rotation=(degrees, is_mirrored),
            aspect=Fraction(4, 3),
        )
    )
    expected = np.rot90(unrotated[1][1], degrees // 90)[:, :: -1 if is_mirrored else 1]
    assert np.array_equal(rotated[1][1], expected)
    assert rotated[1][1].flags.c_contiguous
    assert video.size == expected.shape[1::-1]
    assert video.pixel_aspect == pytest.approx(3 / 4 if degrees % 180 else 4 / 3)


@pytest.mark.variant
def test_frames_converts_odd_sized_grey_to_contiguous_rgb(tmp_path):
    _, frames = read_video(write_clip(tmp_path / "grey.mkv", generate_numbered_frames(3, 97, 65), "ffv1", {}))
    assert [(image.shape, image.flags.c_contiguous, decode_frame_number(image)) for _, image in frames] == [
        ((65, 97, 3), True, number) for number in range(3)
    ]


@pytest.mark.parametrize("name", ["Müller [1]/顔 a.b.MP4", "take:2 100%d.mp4"])
@pytest.mark.variant
def test_video_opens_path_with_special_characters(tmp_path, monkeypatch, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    write_clip(tmp_path / "a.mp4", generate_numbered_frames(3)).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(read_video(name)[1]) == 3


@pytest.mark.variant
def test_video_reads_still_image_as_one_frame(tmp_path):
    image = next(generate_numbered_frames(1))
    Image.fromarray(image).save(tmp_path / "still.png")
    [(time, frame)] = read_video(tmp_path / "still.png")[1]
    assert time == 0 and np.array_equal(frame, image)


def write_unfinished_mp4(path):
    data = write_clip(path, generate_numbered_frames(30)).read_bytes()
    path.write_bytes(data[: data.index(b"moov") - 4])


def write_wav(path):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(1600))


@pytest.mark.parametrize(
    ("name", "create_file", "cause"),
    [
        ("gone.mp4", lambda path: None, "No such file"),
        ("empty.mp4", lambda path: path.touch(), "damaged"),
        ("unfinished.mp4", write_unfinished_mp4, "unfinished"),
        ("notes.txt", lambda path: path.write_text("Some notes.\n" * 500), "not a video"),
        ("speech.wav", write_wav, "sound but no picture"),
        (
            "wide.mkv",
            lambda path: write_clip(path, generate_numbered_frames(1, 8200, 16), "ffv1", {}),
            "limit is 8K",
        ),
    ],
)
@pytest.mark.variant
def test_video_names_file_and_cause_when_unreadable(tmp_path, name, create_file, cause):
    create_file(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        Video(tmp_path / name)
