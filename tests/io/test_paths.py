import numpy as np
import pytest

from bilinear_studio import GridSource, read_grid, read_picture, write_picture
from bilinear_studio.io.paths import decode_path, encode_path


def create_link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    if target.suffix:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    else:
        target.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target, target_is_directory=not target.suffix)


@pytest.mark.parametrize(("link", "target"), [("st/ann/ba.mp4", "raw/card/1.mp4"), ("st/ann", "raw/card")])
@pytest.mark.parametrize("base_name", [".", "projects", "st/ann"])
def test_decode_path_returns_link_that_was_encoded(tmp_path, link, target, base_name):
    create_link(tmp_path / link, tmp_path / target)
    video = tmp_path / "st/ann/ba.mp4"
    assert decode_path(encode_path(video, tmp_path / base_name), tmp_path / base_name) == video


def test_encode_path_is_valid_from_linked_base_directory_and_its_target(tmp_path):
    create_link(tmp_path / "projects", tmp_path / "disk/deep/projects")
    assert encode_path(tmp_path / "projects/a.mp4", tmp_path / "disk/deep/projects") == "a.mp4"
    assert encode_path(tmp_path / "projects/../a.mp4", tmp_path / "projects") == "../a.mp4"
    assert encode_path(tmp_path / "st/a.mp4", tmp_path / "projects") == "../../../st/a.mp4"
    for name in ("projects", "disk/deep/projects"):
        assert decode_path("../../../st/a.mp4", tmp_path / name) == tmp_path / "st/a.mp4"


def test_encode_path_omits_home_directory_that_is_reached_through_link(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "homes/alice"))
    create_link(tmp_path / "homes/alice/st/a.mp4", tmp_path / "raw/1.mp4")
    create_link(tmp_path / "users", tmp_path / "homes")
    assert encode_path(tmp_path / "users/alice/st/a.mp4", tmp_path / "projects") == "~/st/a.mp4"
    assert decode_path("~/st/a.mp4", tmp_path / "projects") == tmp_path / "homes/alice/st/a.mp4"


def test_string_paths_are_accepted_and_stored_relative(tmp_path):
    for level, name in enumerate(["a/x", "a/y", "b/x", "b/y"]):
        write_picture(f"{tmp_path}/grid/{name}.png", np.full((4, 4), level))
    assert (read_picture(f"{tmp_path}/grid/b/y.png") == 3).all()
    source = GridSource(f"{tmp_path}/grid")
    assert read_grid(source).grid.values[..., 0].tolist() == [[0, 1], [2, 3]]
    assert source.to_json(tmp_path / "projects")["path"] == "../grid"
