import numpy as np
import pytest

from bilinear_studio import read_picture, write_picture


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    faces = rng.uniform(50, 200, (4, 16, 12))
    for style, gain in {"dim": 0.5, "new": 0.8, "sun": 1.2}.items():
        for content, face in zip(("ann", "bob", "new"), faces, strict=False):
            write_picture(tmp_path / "grid" / style / f"{content}.png", face * gain)
    write_picture(tmp_path / "photo.png", faces[3])
    return tmp_path


def list_file_names(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*.*"))


@pytest.mark.parametrize("method", ["default", "paper"])
def test_translate_avoids_collision_with_label_named_new(run_cli, directory, method):
    assert run_cli("translate", "grid", "photo.png", "-o", "out", "--method", method).returncode == 0
    assert list_file_names(directory / "out/photo") == [
        *("dim/new.png", "new (2)/new.png", "new/ann.png", "new/bob.png", "new/new (2).png"),
        *("sun/new.png", "weights.csv"),
    ]
    dim, sun = (read_picture(f"out/photo/{style}/new.png").mean() for style in ("dim", "sun"))
    assert sun / dim == pytest.approx(2.4, rel=0.1)


def test_translate_continues_after_bad_file_and_separates_equal_stems(run_cli, directory):
    write_picture("wide.png", np.zeros((10, 30)))
    write_picture("more/photo.jpg", np.full((32, 24, 3), (200, 90, 40)))
    (directory / "text.png").write_text("no picture")
    (directory / "grid/dim/bob.png").unlink()
    images = "wide.png", "text.png", "absent.png", "photo.png", "more/photo.jpg"
    result = run_cli("translate", "grid", *images, "-o", "out")
    assert result.returncode == 2
    assert result.stderr.count("Error:") == 3
    assert "wide.png is 30 × 10 px, but the grid's pictures are 12 × 16 px" in result.stderr
    assert "filled 1" in result.stderr and "read as grey" in result.stderr
    assert sorted(path.name for path in (directory / "out").iterdir()) == ["photo", "photo (2)"]
    assert run_cli("translate", "grid", "wide.png", "-o", "out", "--place").returncode == 0


def test_translate_applies_grid_crop_to_image_of_original_size(run_cli, directory):
    write_picture("cut.png", read_picture("photo.png")[:8, 6:])
    assert (
        run_cli("translate", "grid", "photo.png", "cut.png", "-o", "out", "--crop", "0.5,0,1,0.5").returncode
        == 0
    )
    assert np.array_equal(read_picture("out/photo/sun/new.png"), read_picture("out/cut/sun/new.png"))


def test_translate_never_replaces_inputs(run_cli, directory):
    before = list_file_names(directory / "grid")
    assert "inside the grid" in run_cli("translate", "grid", "photo.png", "-o", "grid").stderr
    assert list_file_names(directory / "grid") == before
    write_picture("out/new/sun/new.png", read_picture("photo.png"))
    assert "is an input" in run_cli("translate", "grid", "out/new/sun/new.png", "-o", "out").stderr
