import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bilinear_studio import GridSource, InputError, read_grid
from bilinear_studio.io.surface_tables import read_samples

LEVELS = np.arange(256).reshape(2, 2, 8, 8)


def test_read_grid_labels_axes_from_one_dimensional_arrays(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (3, 2, 2, 8, 9), np.uint8)
    np.savez(tmp_path / "a.npz", images=images, person=[4, 7, 9], pose=["up", "down"], light=[b"x", b"y"])
    grid = read_grid(GridSource(tmp_path / "a.npz", factors=("", "light"))).grid
    assert [(factor.name, *factor.labels) for factor in grid.layout.factors] == [
        ("person", "4", "7", "9"),
        ("light", "x", "y"),
        ("pose", "up", "down"),
    ]
    assert np.array_equal(grid.values, images.swapaxes(1, 2).reshape(3, 2, 2, 72))


@pytest.mark.parametrize(
    ("shape", "image_shape", "value"),
    [
        ((2, 3, 8, 9), (8, 9), 127.5),
        ((2, 3, 8, 9, 1), (8, 9), 127.5),
        ((2, 3, 5), None, 0.5),
        ((2, 3, 4, 5), None, 0.5),
    ],
)
def test_read_grid_infers_images_from_shape_and_missing_cells_from_nan(tmp_path, shape, image_shape, value):
    values = np.full(shape, 0.5)
    values[1, 2] = np.nan
    np.save(tmp_path / "a.npy", values)
    grid = read_grid(tmp_path / "a.npy").grid
    assert grid.layout.picture_shape == image_shape
    assert (
        np.allclose(grid.values[0], value)
        and np.isnan(grid.values[1, 2]).all()
        and not grid.counts[1, 2].any()
    )


@pytest.mark.parametrize(
    "values", [np.zeros((4, 4)), np.full((2, 2, 2), None), np.full((2, 2, 2), np.nan), np.zeros((1, 4, 4))]
)
@pytest.mark.parametrize("save", [np.save, np.savez])
def test_read_grid_rejects_arrays_that_are_not_grids(tmp_path, values, save):
    save(tmp_path / "a", values)
    with pytest.raises(InputError, match=r"a\.np"):
        read_grid(next(tmp_path.iterdir()))


@pytest.mark.variant
@pytest.mark.parametrize(
    "values",
    [
        np.asfortranarray(LEVELS.astype(np.uint8)),
        (LEVELS * 257).astype(">u2"),
        LEVELS.astype(np.float16),
        (LEVELS / 255).astype(">f8"),
        (LEVELS / 255).astype(np.longdouble),
        LEVELS / 127.5 - 1,
        (LEVELS - 128).astype(np.int8),
    ],
    ids=lambda values: values.dtype.str,
)
@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_read_grid_gives_same_grey_levels_for_any_dtype_and_order(tmp_path, values, save):
    save(tmp_path / "a", values)
    assert np.allclose(read_grid(next(tmp_path.iterdir())).grid.values.ravel(), LEVELS.ravel(), atol=1e-3)


@pytest.mark.parametrize("channels", [1, 3])
def test_read_grid_accepts_channels_first_unless_axis_is_labelled_or_requested(tmp_path, channels):
    last = np.random.default_rng(0).integers(0, 256, (2, 2, 8, 9, channels)).astype(np.float32)
    last[1, 1, 0, 0, -1] = np.nan
    first = np.moveaxis(last, -1, 2)
    np.save(tmp_path / "last.npy", last)
    np.save(tmp_path / "first.npy", first)
    np.savez(tmp_path / "lit.npz", images=first, light=list("abc")[:channels])
    loaded = read_grid(tmp_path / "first.npy")
    assert np.array_equal(loaded.grid.values, read_grid(tmp_path / "last.npy").grid.values, equal_nan=True)
    assert any("red, green and blue" in note for note in loaded.notes) == (channels == 3)
    assert read_grid(loaded.source).grid.layout == loaded.grid.layout
    for source in tmp_path / "lit.npz", GridSource(tmp_path / "first.npy", factors=("", "", "factor3")):
        assert read_grid(source).grid.layout.shape == (2, 2, channels)


@pytest.mark.parametrize("shape", [(6, 5, 64, 64), (12, 10, 1000)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_read_grid_reads_large_array_in_chunks_with_progress(tmp_path, monkeypatch, shape, order):
    monkeypatch.setattr("bilinear_studio.io.grids.arrays.VALUES_PER_CHUNK", 5000)
    values = np.random.default_rng(0).integers(0, 256, shape).astype(np.float32, order=order)
    values[2, 3] = np.nan
    np.save(tmp_path / "a.npy", values)
    fractions = []
    grid = read_grid(tmp_path / "a.npy", fractions.append).grid
    assert grid.values.dtype == np.float32
    assert np.array_equal(grid.values.reshape(shape), values, equal_nan=True)
    assert fractions == sorted(fractions) and len(fractions) >= 30


@pytest.mark.variant
@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_read_grid_scales_binary_masks_to_black_and_white(tmp_path, dtype):
    np.save(tmp_path / "a.npy", (LEVELS % 2).astype(dtype))
    assert read_grid(tmp_path / "a.npy").grid.values[0, 0, :2].round().tolist() == [0, 255]


@pytest.mark.variant
@pytest.mark.parametrize("dtype", [">f8", ">i2", "f2", np.longdouble])
def test_array_readers_preserve_values_of_any_dtype(tmp_path, dtype):
    values = np.arange(12).reshape(2, 2, 3) ** 2 + 3
    np.save(tmp_path / "grid.npy", np.asfortranarray(values, dtype))
    np.save(tmp_path / "points.npy", np.asfortranarray(values.reshape(4, 3), dtype))
    assert np.array_equal(read_grid(tmp_path / "grid.npy").grid.values, values)
    assert np.array_equal(read_samples(tmp_path / "points.npy").points, values.reshape(4, 3))


@pytest.mark.variant
def test_read_grid_names_label_array_of_python_objects(tmp_path):
    np.savez(tmp_path / "a.npz", images=LEVELS, person=np.array(["Al", "Bo"], object))
    with pytest.raises(InputError, match="person holds Python objects"):
        read_grid(tmp_path / "a.npz")


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
@given(st.integers(0, 200), st.integers(0, 255))
def test_read_grid_returns_grid_or_input_error_for_corrupt_array(tmp_path_factory, save, offset, byte):
    directory = tmp_path_factory.mktemp("damaged")
    save(directory / "a", LEVELS[:, :, 0])
    content = bytearray((path := next(directory.iterdir())).read_bytes())
    content[offset : offset + 1 + offset % 2] = [byte]
    path.write_bytes(content)
    try:
        assert read_grid(path).grid.counts.any()
    except InputError as error:
        assert path.name in str(error)


def test_read_grid_rejects_npz_without_arrays(tmp_path):
    np.savez(tmp_path / "a.npz")
    with pytest.raises(InputError, match=r"a\.npz is damaged"):
        read_grid(tmp_path / "a.npz")
