import numpy as np
import pytest

from bilinear_studio import GridSource, read_grid
from bilinear_studio.bilinear.alignment import IDENTITY_TRANSFORM, align_by_landmarks, align_images

SIDE = 48
EYES = np.array([-0.12 - 0.08j, 0.12 - 0.08j])


def draw_face(multiplier=1, shift=0):
    """Return spots on a disc, with the point z of the upright face drawn at multiplier × z + shift."""
    axis = (np.arange(SIDE) + 0.5) / SIDE - 0.5
    z = (axis + 1j * axis[:, None] - shift) / multiplier
    spots = sum(np.exp(-((abs(z - centre) / 0.05) ** 2)) for centre in (*EYES, 0.14j))
    return (200 * np.exp(-((abs(z) / 0.3) ** 4)) - 150 * spots + 20).astype(np.float32)


def sample_transforms(count, angle=0.0):
    rng = np.random.default_rng(0)
    multipliers = np.exp(rng.uniform(-0.08, 0.08, count) + 1j * rng.uniform(-angle, angle, count))
    return multipliers, rng.uniform(-0.07, 0.07, (count, 2)) @ [1, 1j]


@pytest.mark.parametrize("crop", [None, (0.1, 0.2, 0.8, 0.9)])
@pytest.mark.parametrize(("align", "angle"), [("auto", 0), ("points", 0.3)])
def test_read_grid_alignment_makes_displaced_images_coincide(tmp_path, align, angle, crop):
    multipliers, shifts = sample_transforms(16, angle)
    np.save(
        tmp_path / "a.npy",
        np.reshape(list(map(draw_face, multipliers, shifts, strict=True)), (8, 2, SIDE, SIDE)),
    )
    eyes = (multipliers[:, None] * EYES + shifts[:, None] + (0.5 + 0.5j)).view(float)
    points = tuple((f"{n // 2 + 1}/{n % 2 + 1}", *landmarks) for n, landmarks in enumerate(eyes))
    before, after = (
        read_grid(GridSource(tmp_path / "a.npy", crop=crop, align=mode, points=points))
        .grid.values.std(axis=0)
        .mean()
        for mode in ("none", align)
    )
    assert after < 0.15 * before


def test_align_images_transforms_only_the_outlier_of_an_aligned_set():
    rng = np.random.default_rng(0)
    images = np.array([draw_face() + rng.normal(0, 12, (SIDE, SIDE)) for _ in range(40)], np.float32)
    cell_indices = np.argwhere(np.ones((20, 2)))
    assert (align_images(images, cell_indices) == IDENTITY_TRANSFORM).all()
    images[3] = draw_face(shift=0.05)
    transforms = align_images(images, cell_indices)
    assert transforms[3] == pytest.approx([1, 0.05], abs=0.015)


def test_align_images_returns_identity_for_blank_images():
    assert (
        align_images(np.zeros((4, 9, 9), np.float32), np.argwhere(np.ones((2, 2)))) == IDENTITY_TRANSFORM
    ).all()


def test_align_by_landmarks_applies_one_annotation_to_its_whole_style():
    landmarks = np.full((5, 2), np.nan, complex)
    landmarks[1], landmarks[2] = EYES + 0.1, EYES - 0.1
    transforms = align_by_landmarks(landmarks, np.array([0, 0, 1, 1, 2]))
    assert transforms[:, 1] == pytest.approx([0.1, 0.1, -0.1, -0.1, 0])
