import json
import os
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from bilinear_studio import GridSource, InputError, read_grid, summarise_grid, write_picture
from bilinear_studio.io.grids import directories


@pytest.fixture
def directory(tmp_path):
    """Three styles by three contents, each image uniform at 100 × row + 10 × column."""
    root = tmp_path / "Müller [1]"
    for row, style in enumerate(["a b", "b", "顔"]):
        for column, content in enumerate(["img9.png", "img744.TIF", "img0777.png"]):
            write_picture(root / style / content, np.full((12, 16), 100 * row + 10 * column))
    return root


@pytest.mark.variant
def test_read_grid_matches_cells_by_name_in_natural_order(directory):
    (directory / "b/img9.png").unlink()
    grid = read_grid(directory).grid
    assert [factor.labels for factor in grid.layout.factors] == [
        ("a b", "b", "顔"),
        ("img9", "img744", "img0777"),
    ]
    np.testing.assert_array_equal(grid.values[..., 0], [[0, 10, 20], [np.nan, 110, 120], [200, 210, 220]])
    assert (grid.layout.picture_shape, grid.values.dtype, grid.counts[1, 0]) == ((12, 16), np.float32, 0)


@pytest.mark.variant
def test_read_grid_lists_stray_and_damaged_files(directory):
    strays = {".DS_Store", "b/._a.png", "b/Thumbs.db", "notes.txt"}
    for name in strays:
        (directory / name).write_text("no picture")
    (directory / "b/img9.png").rename(directory / "b/img9.png.bad")
    for style in ("b", "顔"):
        (directory / style / "cut.pgm").write_bytes(b"P5 16 12 255 abc")
    for result in (read_grid(directory), summarise_grid(directory)):
        assert {entry.file for entry in result.skipped} == strays | {
            "b/img9.png.bad",
            "b/cut.pgm",
            "顔/cut.pgm",
        }
        assert getattr(result, "grid", result).counts.tolist() == [[1, 1, 1], [0, 1, 1], [1, 1, 1]]


def test_read_grid_averages_repeated_cells(directory):
    write_picture(directory / "b/img9.bmp", np.full((12, 16), 50))
    grid = read_grid(directory).grid
    assert (grid.counts[1, 0], grid.values[1, 0, 0]) == (2, 75)


@pytest.mark.variant
def test_read_grid_fits_other_sizes_without_stretching(directory):
    pixels = np.full((48, 48), 200)
    pixels[12:36, 12:36] = 0
    write_picture(directory / "b/img9.png", pixels)
    loaded = read_grid(directory)
    dark_mask = loaded.grid.values[1, 0].reshape(12, 16) < 100
    assert np.array_equal(dark_mask, np.pad(np.ones((6, 6), bool), ((3, 3), (5, 5))))
    assert "another size" in loaded.notes[-1]


@pytest.mark.parametrize(("colour", "shape"), [((255, 0, 0), (12, 16, 3)), ((7, 7, 7), (12, 16))])
def test_read_grid_is_colour_if_any_image_has_colour(directory, colour, shape):
    Image.new("RGB", (16, 12), colour).save(directory / "b/img9.png")
    grid = read_grid(directory).grid
    assert grid.layout.picture_shape == summarise_grid(directory).layout.picture_shape == shape
    assert tuple(grid.values[1, 0, :3]) == colour and (grid.values[2, 0] == 200).all()


def test_read_grid_crops_losslessly_and_downscales_to_size(directory):
    ramp = np.arange(192).reshape(12, 16)
    write_picture(directory / "b/img9.png", ramp)
    cropped = read_grid(GridSource(directory, crop=(0.25, 0.5, 0.75, 1), size=8))
    assert np.array_equal(cropped.grid.values[1, 0], ramp[6:, 4:12].ravel())
    reduced = read_grid(GridSource(directory, size=8))
    assert reduced.grid.layout.picture_shape == (6, 8) and "reduced to 8 × 6" in reduced.notes[-1]


def test_stored_source_reads_same_grid_after_move(directory, tmp_path):
    source = GridSource(directory, factors=("2",), names=("shot", "who"), crop=(0, 0, 0.5, 1))
    first = read_grid(source)
    saved = json.dumps(first.source.to_json(tmp_path))
    shutil.copytree(directory, tmp_path / "moved" / directory.name)
    shutil.rmtree(directory)
    second = read_grid(GridSource.from_json(json.loads(saved), tmp_path / "moved"))
    assert second.grid.layout == first.grid.layout and second.grid.layout.factors[1].name == "who"
    assert second.grid.values[1, 2, 0] == 210


@pytest.mark.variant
@pytest.mark.skipif(sys.platform == "win32", reason="Making a link needs special rights.")
def test_read_grid_follows_links_except_cycles(directory):
    (directory / "c").symlink_to(directory / "b")
    (directory / "b/again").symlink_to(directory)
    assert read_grid(directory).grid.counts.shape == (4, 3)


def test_read_grid_explains_why_source_is_not_a_grid(directory, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    for source, cause in [
        (tmp_path / "empty", "no pictures"),
        (tmp_path / "absent", "does not exist"),
        (directory / "b", "two factors"),
        (directory / "b/img9.png", "folder of pictures"),
        (GridSource(directory, "{a:3}/{b}"), "only one a"),
        (GridSource(directory, "{a}_{b}"), "no picture matches"),
        (GridSource(directory, factors=("pose",)), "It has style, content"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_grid(source)
    monkeypatch.setattr(directories, "MAX_FILE_COUNT", 5)
    with pytest.raises(InputError, match="limit of 5 files"):
        read_grid(directory)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_read_grid_rejects_oversized_grid_from_headers(tmp_path):
    for style in range(3):
        for content in range(3):
            (tmp_path / f"{style}_{content}.pgm").write_bytes(b"P5 12000 12000 255 ")
    with pytest.raises(InputError, match=r"5\.2 GB, over the limit of 4 GB"):
        read_grid(GridSource(tmp_path, size=12000))


@pytest.mark.variant
def test_read_grid_normalizes_names_from_macos_archive(directory):
    expected = read_grid(directory).grid
    (directory / "b").rename(directory / "be\u0301")
    (directory / "be\u0301/img9.png").unlink()
    write_picture(directory / "b\xe9/img9.png", np.full((12, 16), 100))
    write_picture(directory.parent / "__MACOSX/b/img9.png", np.zeros((12, 16)))
    loaded = read_grid(directory.parent)
    assert loaded.grid.layout.factors[0].labels == ("a b", "b\xe9", "顔")
    assert np.array_equal(loaded.grid.values, expected.values) and loaded.skipped[0].file == "__MACOSX"


@pytest.mark.variant
@pytest.mark.skipif(sys.platform != "linux", reason="Other systems keep names as Unicode.")
def test_read_grid_decodes_latin_1_names_and_skips_broken_links(directory):
    (directory / "b").rename(directory / os.fsdecode(b"b\xfc"))
    (directory / "a b/gone.png").symlink_to(directory / "nowhere")
    loaded = read_grid(directory)
    assert loaded.grid.layout.factors[0].labels[1] == "bü" and loaded.skipped[0].file == "a b/gone.png"


@pytest.mark.variant
@pytest.mark.parametrize(("dtype", "white"), [(np.float32, 255), (np.int32, 65535)])
def test_read_grid_scales_images_without_bit_depth_by_common_range(tmp_path, dtype, white):
    for name, level in {"a_x": 1, "a_y": 255, "b_x": 0, "b_y": 100}.items():
        Image.fromarray(np.full((8, 8), level * white // 255, dtype)).save(tmp_path / f"{name}.tif")
    assert np.allclose(read_grid(tmp_path).grid.values[..., 0], [[1, 255], [0, 100]])


@pytest.mark.variant
def test_read_grid_notes_unread_pages(directory):
    first, second = (Image.new("L", (16, 12), level) for level in (110, 0))
    first.save(directory / "b/img744.TIF", save_all=True, append_images=[second])
    loaded = read_grid(directory)
    assert loaded.grid.values[1, 1, 0] == 110 and "b/img744.TIF" in loaded.notes[-1]
