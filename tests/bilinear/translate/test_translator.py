from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from bilinear_studio import (
    Factor,
    Grid,
    InputError,
    Layout,
    Placement,
    Translator,
    fit_symmetric,
    guess_placement,
    place_photo,
    translate,
)
from bilinear_studio.bilinear.translate.weights import MirrorAugmentation
from bilinear_studio.io.grids.demos import load_heads


def create_grid(images):
    shape = images.shape[:2]
    factors = tuple(Factor(name, tuple(map(str, range(n)))) for name, n in zip("ab", shape, strict=True))
    return Grid(Layout(factors, images.shape[2:]), images.reshape(*shape, -1).copy(), np.ones(shape, int))


def compute_rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


@pytest.fixture(scope="module")
def images():
    grid = load_heads()
    return grid.values.reshape(*grid.layout.shape, *grid.layout.picture_shape)[:10, :9, ::6, ::6].copy()


@pytest.fixture(scope="module")
def training_images(images):
    return np.delete(np.delete(images, 5, 0), 4, 1)


@pytest.fixture(scope="module")
def translator(training_images):
    return Translator(create_grid(training_images))


def test_paper_method_recovers_exactly_bilinear_image():
    rng = np.random.default_rng(0)
    styles, contents = rng.random((4, 3)), rng.random((6, 4))
    cells = np.einsum("si,cj,ijhw->schw", styles, contents, rng.random((3, 4, 9, 8)) * 50)
    translation = translate(create_grid(cells[1:, 1:]), cells[0, 0], "paper")
    assert compute_rmse(translation.rendering, cells[0, 0]) < 0.05
    scale = translation.row.sum() / cells[0, 1:].sum()  # One image leaves the relative scale undetermined.
    assert compute_rmse(translation.row / scale, cells[0, 1:]) < 0.2
    assert compute_rmse(translation.column * scale, cells[1:, 0]) < 0.2


def test_default_has_lower_error_than_paper_and_undetailed_model(images, training_images, translator):
    row, column = np.delete(images[5], 4, 0), np.delete(images[:, 4], 5, 0)
    default = translator.translate(images[5, 4])
    paper = translate(create_grid(training_images), images[5, 4], "paper")
    assert compute_rmse(default.row, row) < 0.8 * min(
        compute_rmse(paper.row, row), compute_rmse(default.model_row, row)
    )
    assert compute_rmse(default.column, column) < compute_rmse(paper.column, column)


def test_translate_accuracy_is_independent_of_factor_order(images, training_images, translator):
    default = translator.translate(images[5, 4])
    swapped = translate(create_grid(training_images.swapaxes(0, 1)), images[5, 4])
    expected = np.delete(images[5], 4, 0)
    assert compute_rmse(swapped.column, expected) == pytest.approx(
        compute_rmse(default.row, expected), rel=0.15
    )


def test_weights_reproduce_rendering_in_fitted_model(images, training_images, translator):
    translation = translator.translate(images[5, 4])
    model = fit_symmetric(create_grid(training_images), training_images.shape[:2])
    point = tuple(
        weights @ vectors for weights, vectors in zip(translation.weights, model.vectors, strict=True)
    )
    assert compute_rmse(model.render(point), translation.rendering.ravel()) < 0.1


def test_mirror_augmentation_preserves_light_direction():
    faces = np.random.default_rng(0).random((3, 1, 4, 6)).astype(np.float32)
    faces = np.concatenate([faces, faces[..., ::-1]])
    ramp = np.linspace(0, 1, 6, dtype=np.float32)
    cells = np.stack([faces * ramp, faces * ramp[::-1]])
    assert compute_rmse(MirrorAugmentation.fit(cells, 1).augment_cells(cells)[:, 6:9], cells[:, 3:]) < 1e-3


def test_translate_tolerates_missing_cells(images, training_images, translator):
    grid = create_grid(training_images)
    grid.values[[0, 3, 6], [1, 5, 2]] = np.nan
    translation = translate(grid, images[5, 4])
    complete = translator.translate(images[5, 4])
    assert compute_rmse(translation.row, complete.row) < 3
    assert np.isnan(grid.values[0, 1]).all()


def test_translate_converts_between_grey_and_colour(images, training_images, translator):
    grey = images[5, 4].mean(axis=2)
    assert compute_rmse(translator.translate(grey).picture.mean(axis=2), grey) < 1e-3
    assert np.allclose(
        translate(create_grid(training_images[:3, :3].mean(axis=4)), images[5, 4]).picture, grey
    )


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("shape", [(2, 2, 1, 1), (2, 3, 5, 7), (2, 70, 3, 2, 3)])
@pytest.mark.parametrize("contrast", [0, 255])
def test_translate_returns_finite_images_for_tiny_and_blank_grids(method, shape, contrast):
    cells = np.random.default_rng(0).random(shape) * contrast
    translation = translate(create_grid(cells), np.zeros(shape[2:]), method)
    assert translation.row.shape == shape[1:]
    assert np.isfinite(translation.row).all()
    assert np.isfinite(translation.column).all()


def test_translator_rejects_invalid_input(training_images, translator):
    with pytest.raises(InputError, match="shape"):
        translator.translate(np.zeros((5, 5)))
    with pytest.raises(InputError, match="missing"):
        translator.translate(training_images[0, 0] * np.nan)
    grid = create_grid(training_images)
    with pytest.raises(InputError, match="measurements"):
        Translator(replace(grid, layout=Layout(grid.layout.factors)))
    with pytest.raises(InputError, match="two factors"):
        Translator(replace(grid, layout=replace(grid.layout, factors=grid.layout.factors * 2)))


def test_placement_shift_moves_photo_right_and_down(images):
    shifted = place_photo(images[0, 0], images.shape[2:], Placement((3, 2)))
    assert compute_rmse(shifted[2:, 3:], images[0, 0, :-2, :-3]) < 0.01


def test_guess_placement_locates_face_in_larger_photo(images, translator):
    face = images[5, 4]
    mean = translator.mean
    assert guess_placement(face, mean) == Placement()
    photo = np.pad(face, ((5, 20), (30, 8), (0, 0)), mode="edge").repeat(3, 0).repeat(3, 1)
    registered = place_photo(photo, mean.shape, guess_placement(photo, mean))
    assert compute_rmse(*(gaussian_filter(image, (1, 1, 0)) for image in (registered, face))) < 6


@pytest.mark.parametrize("factor", [None, 0, 1])
def test_combine_cells_equals_contraction_of_augmented_cells(factor):
    rng = np.random.default_rng(0)
    cells = rng.random((3, 4, 2, 5, 6), np.float32)
    augmentation = MirrorAugmentation.fit(cells, factor)
    for axis in (0, 1):
        augmented = np.moveaxis(augmentation.augment_cells(cells), axis, 0)
        weights = rng.random((2, len(augmented)), np.float32)
        assert augmentation.combine_cells(cells, axis, weights) == pytest.approx(
            np.tensordot(weights, augmented, 1), abs=1e-4
        )


@pytest.mark.parametrize("light", [0, 1])
def test_relight_preserves_feature_absent_from_training_faces(light):
    rng = np.random.default_rng(0)
    ramp = np.linspace(-1, 1, 20)
    lights = 1 + np.array([-0.6, -0.2, 0.2, 0.6])[:, None, None] * ramp * np.ones((24, 1))
    cells = rng.uniform(110, 130, (5, 1, 24, 20)) * lights
    factors = (Factor("person", tuple("abcde")), Factor("Lighting", tuple("wxyz")))
    cells, factors = (cells, factors) if light else (cells.swapaxes(0, 1), factors[::-1])
    grid = Grid(Layout(factors, (24, 20)), cells.reshape(*cells.shape[:2], -1), np.ones(cells.shape[:2], int))
    face = np.full((24, 20), 120.0)
    face[10:12, 9:11] = 40
    translation = Translator(grid, "relight").translate(face * lights[1])
    assert (
        np.abs((translation.row if light else translation.column) - face * lights)[:, 10:12, 9:11].max() < 6
    )


def test_learnt_settings_skip_validation_only_for_same_grid(images, training_images, translator, monkeypatch):
    monkeypatch.setattr(
        "bilinear_studio.bilinear.translate.validation._select_validation_cells", lambda *_: []
    )
    restored = Translator(create_grid(training_images), learnt=translator.learnt)
    assert np.array_equal(restored.translate(images[5, 4]).row, translator.translate(images[5, 4]).row)
    changed = Translator(create_grid(training_images[::-1]), learnt=translator.learnt)
    assert not np.allclose(changed.learnt[-10:], translator.learnt[-10:])
