"""The parts of the recipe that need no build. Each build checks the bundle itself."""

import os
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from importlib.metadata import distribution, files
from pathlib import Path

import pytest

RECIPE = Path(__file__).parents[2] / "packaging/bundle"


@pytest.fixture
def gather_licences(monkeypatch):
    monkeypatch.syspath_prepend(RECIPE.parent)
    licences = import_module("bundle.licences")
    monkeypatch.setattr(licences, "distributions", lambda: [distribution("av")])
    return licences.gather_licences


def test_gather_licences_copies_texts_of_wheel_and_vendored_libraries(gather_licences, tmp_path):
    gather_licences(
        [str(file.locate()) for file in files("av") if file.parts[0] in ("av", "av.libs")], tmp_path
    )
    assert "Version 3" in (tmp_path / "x264/GPL-3.txt").read_text(encoding="utf-8")
    assert (tmp_path / "av/licenses/LICENSE.txt").exists()
    assert (tmp_path / "bilinear-studio/resources/fonts/OFL.txt").exists()
    assert "videolan/x264" in (tmp_path / "README.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["libstray.so.1", "site-packages/av.libs/libstray-1a2b.so.1"])
def test_gather_licences_exits_for_file_without_licence(gather_licences, tmp_path, name):
    with pytest.raises(SystemExit, match=r"(?s)No licence.*libstray"):
        gather_licences([str(tmp_path / name)], tmp_path / "licences")


def test_licence_table_cites_exactly_the_committed_texts():
    listed = tomllib.loads((RECIPE / "licences/listed.toml").read_text(encoding="utf-8"))
    cited = {text for entry in listed.values() for text in entry.get("texts", ())}
    assert cited == {text.name for text in RECIPE.glob("licences/*.txt")} - {"README.txt"}


@pytest.mark.skipif(sys.platform != "linux", reason="Desktop entries are Linux's.")
def test_add_to_menu_installs_and_removes_desktop_entry(tmp_path):
    bundle = shutil.copytree(RECIPE / "linux", tmp_path / "my $5 bundle")
    (bundle / "bilinear-studio.svg").touch()
    data, script = tmp_path / "data", ["sh", bundle / "add-to-menu.sh"]
    environment = os.environ | {"XDG_DATA_HOME": str(data)}
    subprocess.run(script, env=environment, check=True)
    entry = (data / "applications/bilinear-studio.desktop").read_text(encoding="utf-8")
    assert rf'Exec="{tmp_path}/my \\$5 bundle/bilinear-studio-window" %f' in entry.splitlines()
    subprocess.run([*script, "--remove"], env=environment, check=True)
    assert not list(data.rglob("bilinear-studio.*"))
