import json

import pytest

from bilinear_studio import (
    Calibration,
    shipped_lip_model,
    write_track,
)
from bilinear_studio.io.lips.records import is_table_unedited, read_record
from tests.io.lips.samples import (
    TRACK,
)


def test_is_table_unedited_accepts_previous_table_after_crash_between_renames(lip_file):
    old = lip_file.read_bytes()
    write_track(lip_file, TRACK, "a.mp4", shipped_lip_model(), rate=10)
    lip_file.write_bytes(old)
    assert is_table_unedited(lip_file)
    assert json.loads(lip_file.with_suffix(".json").read_text())["rate_hz"] == 10


def test_write_track_stores_documented_calibration_keys(tmp_path):
    calibration = Calibration(2, (1, 2), (3, 40), 60, marked_on="ruler.mp4", head_size=1.25)
    write_track(tmp_path / "a.csv", TRACK, "a.mp4", shipped_lip_model(), calibration)
    assert json.loads((tmp_path / "a.json").read_text())["calibration"] == {
        "frame": 2,
        "start": [1, 2],
        "end": [3, 40],
        "length_mm": 60,
        "marked_on": "ruler.mp4",
        "head_size": 1.25,
        "follows_head": False,
    }
    assert read_record(tmp_path / "a.csv").calibration.to_calibration() == calibration


@pytest.mark.parametrize(
    "change",
    [{"frames": "three"}, {"calibration": {"frame": 0}}, {"format": "\ud800"}, {"\ud800": 1, "frames": None}],
)
def test_read_record_returns_none_for_mistyped_record(lip_file, change):
    path = lip_file.with_suffix(".json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert read_record(lip_file) is None
