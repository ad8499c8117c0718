import numpy as np
import pytest

from bilinear_studio.io.grids import demos
from bilinear_studio.io.resources import get_resource_path


@pytest.fixture(scope="module")
def lit_heads():
    return demos.load_heads()


@pytest.fixture(scope="module")
def posed_heads():
    return demos.load_posed_heads()


def get_grey_images(grid, **labels):
    """Return every person's image [P, H, W] at the given labels of the other factors."""
    cell = [factor.labels.index(labels[factor.name]) for factor in grid.layout.factors[1:]]
    return grid.values[:, *cell].reshape(-1, *grid.layout.picture_shape).mean(-1)


def compute_right_minus_left(images):
    left, right = np.split(images, 2, axis=2)
    return right.mean((1, 2)) - left.mean((1, 2))


def test_head_demos_are_complete_colour_grids(lit_heads, posed_heads):
    for grid, sizes in (
        (lit_heads, {"person": 24, "light": 15}),
        (posed_heads, {"person": 10, "pose": 7, "light": 6}),
    ):
        assert [(factor.name, len(set(factor.labels))) for factor in grid.layout.factors] == [*sizes.items()]
        assert grid.values.shape == (*grid.counts.shape, np.prod(grid.layout.picture_shape))
        assert grid.values.dtype == np.float32
        assert grid.values.min() >= 0
        assert 200 < grid.values.max() <= 255
        assert (grid.counts == 1).all()


def test_load_heads_lights_the_labelled_side(lit_heads):
    assert (compute_right_minus_left(get_grey_images(lit_heads, light="left 60°")) < 0).all()
    assert (compute_right_minus_left(get_grey_images(lit_heads, light="right 60°")) > 0).all()


def test_load_posed_heads_turns_to_the_labelled_side(posed_heads):
    left, right = (
        get_grey_images(posed_heads, pose=pose, light="front") for pose in ("left 15°", "right 15°")
    )
    assert (compute_right_minus_left(left) > compute_right_minus_left(right)).all()


def test_load_heads_aligns_mouths(lit_heads):
    faces = get_grey_images(lit_heads, light="front")
    _, height, width = faces.shape
    lips = faces[:, int(0.68 * height) : int(0.76 * height), int(0.45 * width) : int(0.55 * width)]
    darkest_rows = lips.mean(2).argmin(1)
    assert np.abs(darkest_rows - np.median(darkest_rows)).max() <= 2


def test_head_demo_files_are_under_6_megabytes():
    assert sum(path.stat().st_size for path in get_resource_path("demos/heads").rglob("*.jpg")) < 6_000_000
