import numpy as np
import pytest

from bilinear_studio.surfaces import shapes
from bilinear_studio.surfaces.shapes import SPHERE


@pytest.mark.parametrize("shape", shapes.SHAPES, ids=lambda shape: shape.name)
def test_shape_queries_return_exact_nearest_points(shape):
    queries, expected = shape.queries(50)
    others = np.linalg.norm(queries[:, None] - shape.sample(5000), axis=2).min(axis=1)
    assert (np.linalg.norm(queries - expected, axis=1) <= others + 1e-9).all()


def test_error_curve_decreases_and_stays_below_nearest_sample():
    curve = shapes.error_curve(SPHERE, (50, 200), draws=1)
    assert curve.surface[1] < curve.surface[0] < curve.nearest[1] < curve.nearest[0]
