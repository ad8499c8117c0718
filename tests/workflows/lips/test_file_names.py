from pathlib import Path

import pytest

from bilinear_studio.workflows.lips.tracking import generate_lip_file_names


def test_generate_lip_file_names_disambiguates_equal_stems():
    videos = ["s1/a.mpg", "s2/A.mpg", "s1/a.mp4", "s2-a.mov", "b.c.mov"]
    names = ["s1-a.csv", "s2-A-2.csv", "s1-a-2.csv", "s2-a.csv", "b.c.csv"]
    assert generate_lip_file_names([Path(video) for video in videos]) == names


@pytest.mark.variant
@pytest.mark.parametrize("other", ["É.mov", "e\u0301.mp4", "é.intervals.mp4", "é.100Hz.mp4"])
def test_generate_lip_file_names_avoids_case_normalization_and_extra_collisions(other):
    first, second = generate_lip_file_names([Path("s/é.mp4"), Path("s", other)])
    assert first == "s-é.csv" and second.endswith("-2.csv")
