from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.surfaces.document import STALE_MESSAGE, SurfacesDocument
from bilinear_studio.documents.surfaces.sources import FIRST_DEMO, load_named_demo
from bilinear_studio.documents.surfaces.state import SampleSet, SurfaceSettings, SurfacesState
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import SchemaError
from bilinear_studio.surfaces.shapes import CURVE, HELIX
from tests.runners import ManualRunner


@pytest.fixture
def document():
    """A document with 60 samples of a helix, whose fit has not run yet."""
    document = SurfacesDocument(ManualRunner())
    samples = SampleSet.create_unlabelled("Helix", HELIX.sample(60))
    document.reset_to(Snapshot(SurfacesState.from_samples(samples, SurfaceSettings(dimension=1))))
    return document


def test_first_demo_surface_covers_curve_without_outliers():
    nodes = load_named_demo(FIRST_DEMO, ignore_progress).result.nodes
    true_points = CURVE.sample(5000)
    assert KDTree(true_points).query(nodes)[0].max() < 0.05
    assert KDTree(nodes).query(true_points)[0].max() < 0.05


def test_cancelling_fit_keeps_stroke_and_hides_outdated_surface(document):
    document.runner.finish_tasks()
    assert document.displayed_result.class_fits
    document.preview_samples(document.state.samples.select_points(np.arange(60) < 30))
    document.commit_state("stroke")
    document.runner.cancel()
    assert len(document.state.samples.points) == 30
    assert (document.displayed_result.class_fits, document.displayed_result.message) == ((), STALE_MESSAGE)
    assert document.list_user_work(document.state) == ["drawn samples"]


def test_cancelling_fit_reverts_settings(document):
    document.runner.finish_tasks()
    settings = document.state.settings
    document.set_settings("Change patches", replace(settings, patch_count=5))
    document.runner.cancel()
    assert document.state.settings == settings
    assert document.displayed_result.class_fits


@pytest.mark.parametrize(
    ("position", "axis", "expected_axes"), [(0, 2, (2, 1, 0)), (1, -1, (0, -1, 2)), (2, None, (0, 1))]
)
def test_set_axis_swaps_or_replaces_axis_without_refitting(document, position, axis, expected_axes):
    document.set_axis(position, axis)
    assert document.state.axes == expected_axes
    assert document.runner.started_count == 1


def test_load_snapshot_restores_serialized_state(document, tmp_path):
    settings = SurfaceSettings("paper", dimension=1, patch_count=6, neighbour_count=9, scale_columns=True)
    document.set_settings("Change settings", settings)
    document.set_axis(0, -2)
    snapshot = document.load_snapshot(document.serialize_state(tmp_path), tmp_path, ignore_progress)
    assert (snapshot.state.settings, snapshot.state.axes) == (settings, (-2, 1, 2))
    np.testing.assert_array_equal(snapshot.state.samples.points, document.state.samples.points)
    assert snapshot.result.patch_count == 6


@pytest.mark.parametrize(
    ("fields", "arrays", "expected_text"),
    [
        ({"settings": {"method": "spline"}}, {}, "settings.method"),
        ({"settings": {"patches": 0}}, {}, "settings.patches"),
        ({"settings": {"neighbours": 10_000}}, {}, "settings.neighbours"),
        ({"axes": [0]}, {}, "axes"),
        ({"axes": [0, 3]}, {}, "axes"),
        ({"axes": [0, -4]}, {}, "axes"),
        ({"axes": [1, 1]}, {}, "axes"),
        ({"columns": ["x"]}, {}, "columns"),
        ({"classes": []}, {}, "classes"),
        ({"classes": ["a", "a"]}, {}, "classes"),
        ({"demo": "lips"}, {}, "lips"),
        ({"demo": "glyphs"}, {}, "glyphs"),
        ({"source": "a\0b"}, {}, "source"),
        ({}, {"labels": np.ones(60, int)}, "labels"),
        ({}, {"points": np.zeros((60, 2))}, "points"),
        ({}, {"points": np.full((60, 3), np.nan)}, "points"),
    ],
)
def test_load_snapshot_rejects_malformed_data(document, tmp_path, fields, arrays, expected_text):
    serialized = document.serialize_state(tmp_path)
    malformed = SerializedState(serialized.state | fields, serialized.arrays | arrays)
    with pytest.raises(SchemaError, match=expected_text):
        document.load_snapshot(malformed, tmp_path, ignore_progress)
