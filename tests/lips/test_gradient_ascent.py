import numpy as np
import pytest
from PIL import Image, ImageDraw

from bilinear_studio import shipped_lip_model
from bilinear_studio.io.lips.contours import load_demo_contours
from bilinear_studio.lips.contours import compute_contour_error, normalize_contours
from bilinear_studio.lips.gradient_ascent import create_surface_regularizer, relax_contour, smooth_contour


@pytest.mark.parametrize("aspect", [1, 1.5])
@pytest.mark.parametrize("snake", [False, True])
def test_relax_contour_converges_to_clean_edge(snake, aspect):
    expected = load_demo_contours()[0][50]
    expected = ((expected - expected.mean(axis=0)) * 4 + 150) / (aspect, 1)
    image = Image.new("RGB", (300, 300), "white")
    ImageDraw.Draw(image).polygon((expected + 0.5).ravel().tolist(), "grey")
    start = (expected - expected.mean(axis=0)) * 1.1 + expected.mean(axis=0) + (2, 4)
    surface = shipped_lip_model().surface
    steps = relax_contour(
        np.asarray(image), start, smooth_contour if snake else create_surface_regularizer(surface), aspect
    )
    first, last = compute_contour_error(steps.contours[[0, -1]], expected)
    assert last < 0.015 < 0.035 < first
    assert steps.blurs[-1] < steps.blurs[0]
    if not snake:
        assert surface.distance(normalize_contours(steps.contours[-1], aspect)[0]) < 0.03
