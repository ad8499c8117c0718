import json
import subprocess
import sys

import numpy as np
import pytest

from bilinear_studio import GridSource
from bilinear_studio.io.schema import SchemaError


def test_to_json_writes_documented_keys_and_round_trips(tmp_path):
    source = GridSource(
        path=tmp_path / "grid",
        pattern="{a}/{b}",
        factors=("b",),
        names=("", np.str_("person")),
        features=("1-2",),
        crop=tuple(np.array([0, 0.25, 0.5, 1])),
        align="points",
        points=(("x/\udcfc.png", *np.array([0.25, 0.5, 0.75, 0.5])),),
        size=np.int64(64),
    )
    stored = json.loads(json.dumps(source.to_json(tmp_path)))
    assert stored == {
        "path": "grid",
        "pattern": "{a}/{b}",
        "factors": ["b"],
        "names": ["", "person"],
        "features": ["1-2"],
        "crop": [0, 0.25, 0.5, 1],
        "align": "points",
        "points": [["x/\udcfc.png", 0.25, 0.5, 0.75, 0.5]],
        "size": 64,
    }
    assert GridSource.from_json(stored, tmp_path) == source


def test_from_json_uses_defaults_of_grid_source_for_missing_keys(tmp_path):
    assert GridSource.from_json({"path": "grid"}, tmp_path) == GridSource(tmp_path / "grid")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("path", None),
        ("path", "a\0b"),
        ("pattern", 1),
        ("factors", "ab"),
        ("names", [1]),
        ("features", None),
        ("crop", [0, 0, 1]),
        ("crop", [0, 0, 1, 2]),
        ("crop", [0.5, 0, 0.5, 1]),
        ("align", "manual"),
        ("points", [["a.png", 0, 0, 1]]),
        ("points", [["a.png", 0, 0, 1, float("nan")]]),
        ("size", 0),
        ("size", 10**30),
        ("size", True),
    ],
)
def test_from_json_raises_schema_error_that_names_invalid_key(tmp_path, key, value):
    with pytest.raises(SchemaError, match=key):
        GridSource.from_json({"path": "grid", key: value}, tmp_path)


@pytest.mark.parametrize("stored", [None, [], {}])
def test_from_json_raises_schema_error_without_path(tmp_path, stored):
    with pytest.raises(SchemaError):
        GridSource.from_json(stored, tmp_path)


def test_source_module_imports_neither_numpy_nor_msgspec():
    program = "import sys, bilinear_studio.io.grids.source; assert not {'numpy', 'msgspec'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", program], check=True)
