import numpy as np
import pytest

from bilinear_studio import track_video
from bilinear_studio.lips.contours import compute_contour_error
from tests.clips import write_clip
from tests.talker import get_talking_contours, load_talking_frames


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("keyframes") / "talk.mp4", load_talking_frames())


def test_track_video_keeps_keyframes_and_adapts_in_both_directions(clip):
    middles = get_talking_contours().mean(axis=1, keepdims=True)
    fuller = (get_talking_contours() - middles) * (1, 1.25) + middles
    actual = track_video(clip, keyframes={6: fuller[6], 10: fuller[10]})
    assert actual.contours[6] == pytest.approx(fuller[6])
    assert np.flatnonzero(actual.source == "keyframe").tolist() == [6, 10]
    assert (
        compute_contour_error(actual.contours, fuller)
        < 0.6 * compute_contour_error(get_talking_contours(), fuller)
    ).all()
