import shutil

import pytest

from bilinear_studio import shipped_lip_model, write_track
from tests.io.lips.samples import (
    LONG_TEXTGRID,
    TRACK,
)


@pytest.fixture(scope="module")
def original_table(tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "a.csv"
    write_track(path, TRACK, "a.mp4", shipped_lip_model())
    path.with_suffix(".TextGrid").write_text(LONG_TEXTGRID, "utf-8")
    return path


@pytest.fixture
def lip_file(original_table, tmp_path):
    return shutil.copytree(original_table.parent, tmp_path / "copy") / original_table.name
