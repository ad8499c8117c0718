import numpy as np
import pytest
from scipy.spatial import KDTree

from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.pose_samples import SAMPLE_IMAGE_SIZE, SAMPLE_SPAN, render_pose, turned_glyphs
from bilinear_studio.io.fonts.library import demo_typeface
from bilinear_studio.surfaces.queries.classes import learn_classes


def test_render_pose_rotates_anticlockwise_and_translates_right():
    glyph = demo_typeface().glyphs["F"]
    upright = render_pose(glyph, 0, 0, 0)
    assert render_pose(glyph, 90, 0, 0) == pytest.approx(np.rot90(upright), abs=0.03)
    assert render_pose(glyph, 0, SAMPLE_SPAN / SAMPLE_IMAGE_SIZE, 0) == pytest.approx(
        np.roll(upright, 1, axis=1), abs=0.01
    )


def test_class_surfaces_beat_nearest_neighbour_on_turned_glyphs():
    training, held_out = (
        turned_glyphs(demo_typeface(), "CGOQ", count, seed=seed) for seed, count in enumerate((60, 30))
    )
    predicted = (
        learn_classes(training.points, training.labels, dimension=3).classify(held_out.points).predicted
    )
    nearest = training.labels[KDTree(training.points).query(held_out.points)[1]]
    assert np.sum(predicted != held_out.labels) < np.sum(nearest != held_out.labels)
    assert np.mean(predicted == held_out.labels) > 0.9


def test_turned_glyphs_names_character_without_outline():
    with pytest.raises(InputError, match="字"):
        turned_glyphs(demo_typeface(), "A字")
