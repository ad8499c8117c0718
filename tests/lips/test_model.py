import pytest

from bilinear_studio.lips.model import from_seam, to_seam
from tests.talker import create_ellipse


def test_seam_encoding_round_trips_and_clips_negative_gaps():
    inner = create_ellipse(0.8, 0.2, centre=0).reshape(1, 80)
    assert from_seam(to_seam(inner)) == pytest.approx(inner, abs=1e-9)
    assert from_seam(-to_seam(inner))[0, 1::2] == pytest.approx(0, abs=1e-9)
