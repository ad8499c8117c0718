from itertools import islice

import numpy as np
import pytest

from bilinear_studio import InputError, Video, shipped_lip_model
from bilinear_studio.io.lips.contours import load_demo_contours
from bilinear_studio.io.resources import get_resource_path
from bilinear_studio.lips.contours import compute_contour_error
from bilinear_studio.lips.methods import get_tracking_method


@pytest.fixture(scope="module")
def frames():
    with Video(get_resource_path("demos/cap13_edit2.mp4")) as video:
        return [image for _, image in islice(video.frames(first=50), 3)]


@pytest.mark.parametrize("name", ["paper", "snake"])
def test_ascent_methods_preserve_gaps_and_keyframes(frames, name):
    expected = load_demo_contours()[0][50:53]
    clip = [frames[0], np.zeros_like(frames[0]), *frames[1:]]
    actual, gap, kept, after = get_tracking_method(name).track_frames(
        clip, shipped_lip_model(), keyframes={2: expected[1]}
    )
    assert not gap.seen
    assert np.array_equal(kept.contour, expected[1])
    assert 0.005 < compute_contour_error(actual.contour, expected[0]) < 0.12
    assert compute_contour_error(after.contour, expected[2]) < 0.12


def test_get_tracking_method_lists_valid_names_when_name_is_unknown():
    with pytest.raises(InputError, match="default, paper, snake"):
        get_tracking_method("snakes")
