import shutil

import pytest

from bilinear_studio.io.video.identity import compute_video_id


@pytest.mark.parametrize("size", [3 << 20, 300 << 20])
def test_compute_video_id_distinguishes_files_with_equal_size_start_and_end(tmp_path, size):
    for name in "ab":
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
            file.seek(size // 2)
            file.write(name.encode() * (size // 200))
    assert compute_video_id(tmp_path / "a") != compute_video_id(tmp_path / "b")


def test_compute_video_id_follows_content_and_ignores_path(tmp_path):
    (original := tmp_path / "a.avi").write_bytes(b"first")
    copy = shutil.copy(original, tmp_path / "b.avi")
    assert compute_video_id(original) == compute_video_id(copy)
    original.write_bytes(b"second")
    assert compute_video_id(original) != compute_video_id(copy)
