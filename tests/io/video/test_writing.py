import numpy as np
import pytest

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import OperationCancelledError
from bilinear_studio.io.overwrite import allow_overwrite
from bilinear_studio.io.video.reading import Video
from bilinear_studio.io.video.writing import write_movie
from tests.clips import decode_frame_number, generate_numbered_frames


@pytest.mark.parametrize("is_grey", [False, True])
@pytest.mark.parametrize(("name", "size"), [("顔 [1].mp4", (322, 242)), ("a.GIF", (321, 241))])
def test_write_movie_keeps_order_and_timing_at_odd_size(tmp_path, name, size, is_grey):
    write_movie(
        tmp_path / name,
        (image[..., 0] if is_grey else image for image in generate_numbered_frames(6, 321, 241)),
        20,
    )
    with Video(tmp_path / name) as video:
        frames = list(video.frames())
    assert video.size == size
    assert [decode_frame_number(image) for _, image in frames] == list(range(6))
    assert [time for time, _ in frames] == pytest.approx(np.arange(6) / 20)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_write_movie_preserves_colour(tmp_path, name):
    write_movie(tmp_path / name, [np.full((32, 32, 3), (200, 90, 40), np.uint8)], 25)
    with Video(tmp_path / name) as video:
        assert next(video.frames())[1][16, 16] == pytest.approx([200, 90, 40], abs=3)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_write_movie_keeps_existing_file_when_cancelled(tmp_path, name):
    def generate_until_cancelled():
        yield from generate_numbered_frames(3)
        raise OperationCancelledError

    (tmp_path / name).write_bytes(b"old")
    with allow_overwrite(), pytest.raises(OperationCancelledError):
        write_movie(tmp_path / name, generate_until_cancelled(), 25)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(("name", "count", "cause"), [("a.avi", 1, "must end in"), ("a.mp4", 0, "at least")])
def test_write_movie_rejects_unsupported_suffix_and_no_frames(tmp_path, name, count, cause):
    with pytest.raises(InputError, match=cause):
        write_movie(tmp_path / name, generate_numbered_frames(count), 25)
