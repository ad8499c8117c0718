from pathlib import Path

import numpy as np
import pytest

from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.clip_state import ClipState, TrackingAnnotations, VideoSource
from bilinear_studio.io.lips.model import shipped_lip_model
from bilinear_studio.lips.contours import Sighting

UNIT_CIRCLE = np.exp(2j * np.pi * np.arange(40) / 40)[:, None].view(float)
SOURCE = VideoSource(Path("a.mp4"), (64, 48), 1.0, "")


@pytest.mark.parametrize("decoded_times", [[0, 1, 3, 4], [0, 1, 2], [0, 1, 1.5, 2, 3, 4, 5]])
def test_append_frames_replaces_listed_times_by_decoded_ones(decoded_times):
    clip = Clip(ClipState(SOURCE), np.arange(5.0), shipped_lip_model())
    for time in decoded_times:
        clip.append_frames([(time, Sighting(time - 10 * UNIT_CIRCLE, 0.9))])
        assert clip.get_contour(clip.find_frame(time)).mean() == pytest.approx(time)
        assert (np.diff(clip.times) > 0).all()
    clip.mark_complete()
    assert clip.times.tolist() == decoded_times == clip.track.times.tolist()


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        (TrackingAnnotations(), True),
        (TrackingAnnotations(method="snake"), False),
        (TrackingAnnotations(model_path=Path("mine.npz")), False),
    ],
)
def test_is_batch_trackable_requires_default_method_and_model(annotations, expected):
    clip = Clip(ClipState(SOURCE, annotations), np.arange(5.0), shipped_lip_model())
    assert clip.is_batch_trackable == expected
