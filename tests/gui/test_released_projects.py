"""Files that released versions wrote must open with nothing lost. These tests compare stored values only."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtWidgets import QFrame

from bilinear_studio import load_model, read_font

SAMPLES = Path(__file__).parents[1] / "samples"
VERSIONS = ("0.1.0", "0.2.0")
INDEX_MEMBER = "project.json"
IGNORED_KEYS = {
    # These two describe the archive, not the user's work.
    "program",
    "arrays",
    # The CRC-32 of a video's first megabyte is migrated to its content identity.
    "panes/lips/fingerprint",
    "panes/lips/clips/0/fingerprint",
    "panes/lips/clips/1/fingerprint",
}
MIGRATED_KEYS = {
    # The queue had absolute paths and an output directory. Each of its videos now becomes a clip.
    "0.1.0": {"panes/lips/notes/queue"},
    "0.2.0": set(),
}


def read_archive(path):
    """Return a project's JSON index and its arrays by name."""
    with zipfile.ZipFile(path) as archive:
        index = json.loads(archive.read(INDEX_MEMBER))
    with np.load(path) as archive:
        arrays = {name: archive[name] for name in archive.files if name != INDEX_MEMBER}
    return index, arrays


def find_changes(original, saved, ignored_keys, key=()):
    """Yield a message for each JSON value of `original` that `saved` lacks or changes."""
    if isinstance(original, dict) and isinstance(saved, dict):
        for name, value in original.items():
            child_key = (*key, name)
            if "/".join(child_key) in ignored_keys:
                continue
            if name in saved:
                yield from find_changes(value, saved[name], ignored_keys, child_key)
            else:
                yield f"{'/'.join(child_key)} is missing"
    elif isinstance(original, list) and isinstance(saved, list) and len(original) == len(saved):
        for index, values in enumerate(zip(original, saved, strict=True)):
            yield from find_changes(*values, ignored_keys, (*key, str(index)))
    elif original != saved:
        yield f"{'/'.join(key)} was {original!r}, and is {saved!r}"


def list_visible_errors(window):
    banners = window.findChildren(QFrame, "banner")
    return [banner.message.text() for banner in banners if banner.property("error") and not banner.isHidden()]


@pytest.fixture
def resave_project(create_window, wait_until_idle, tmp_path):
    """Open a copy of a version's project in a window, save it under a new name, and return both paths."""

    def resave_version(version):
        directory = shutil.copytree(SAMPLES, tmp_path / "samples") / version
        original_path = directory / "work.bstudio"
        saved_path = directory / "saved.bstudio"
        window = create_window(original_path)
        wait_until_idle(window)
        assert list_visible_errors(window) == []
        assert window.windowTitle().startswith("work")
        window.project.save_to(saved_path)
        wait_until_idle(window)
        assert list_visible_errors(window) == []
        return original_path, saved_path

    return resave_version


@pytest.mark.parametrize("version", VERSIONS)
def test_saving_released_project_preserves_every_stored_value(resave_project, version):
    original_path, saved_path = resave_project(version)
    original_index, original_arrays = read_archive(original_path)
    saved_index, saved_arrays = read_archive(saved_path)

    changes = list(find_changes(original_index, saved_index, IGNORED_KEYS | MIGRATED_KEYS[version]))
    assert not changes, "\n".join(changes)
    assert original_arrays.keys() <= saved_arrays.keys()
    for name, expected in original_arrays.items():
        np.testing.assert_array_equal(saved_arrays[name], expected, err_msg=name, strict=True)


@pytest.mark.parametrize("version", VERSIONS)
def test_opening_released_project_restores_work_of_every_pane(resave_project, version):
    _, saved_path = resave_project(version)
    index, arrays = read_archive(saved_path)
    panes = index["panes"]
    pages = panes["generalise"]["pages"] | panes["fonts"]["pages"]

    explore = panes["explore"]
    assert [bookmark["name"] for bookmark in explore["bookmarks"]] == ["Départ", "顔 blend"]
    assert (explore["ranks"], explore["surface"], explore["pins"]) == ([2, 4], 1, [2])
    assert pages["classify"]["choices"]["iterations"] == 7
    assert pages["extrapolate"]["hidden"] == [["Ada", "left"], ["Cy", "right"]]
    assert (pages["translate"]["shift"], pages["translate"]["scale"]) == ([1.5, -0.5], 1.25)
    editor = pages["editor"]
    assert (editor["family"], list(editor["locked"])) == ("Échantillon", ["b"])
    assert editor["edited"]["k"]["advance"] == 0.625
    assert editor["style"]["blend"] == [["Archivo Medium", 0.25]]
    assert (pages["compare"]["seen"], pages["warp"]["share"]) == ("HOaen", 0.25)
    assert panes["surfaces"]["classes"] == ["ring", "line"]
    assert arrays["surfaces/points"][-1] == pytest.approx([3, 1])
    lips = panes["lips"]
    assert (list(lips["guidance"]["keyframes"]), list(lips["guidance"]["inner"])) == (["2", "4"], ["2"])
    assert lips["notes"]["calibration"]["length_mm"] == 63
    assert [(clip["video"], clip["talker"]) for clip in (lips, *lips["clips"])] == [
        ("../data/clips/ann/1.mp4", "Zoë"),
        ("../data/clips/ann/2.mp4", "Zoë"),
        ("../data/clips/bo/1.mp4", "Bo"),
    ]


@pytest.mark.parametrize("version", VERSIONS)
def test_load_model_reconstructs_released_model(version):
    path = SAMPLES / version / "model.npz"
    with np.load(path) as stored:
        expected = np.einsum("si,cj,ijk->sck", stored["vectors_0"], stored["vectors_1"], stored["basis"])

    model = load_model(path)

    assert [factor.name for factor in model.layout.factors] == ["size", "angle"]
    assert (model.ranks, model.layout.picture_shape) == ((2, 4), (10, 10))
    np.testing.assert_allclose(model.reconstruct(), expected, atol=1e-3)


def test_read_font_finds_draft_marks_of_released_font():
    font = read_font(SAMPLES / "0.2.0" / "drafted.woff2")

    assert set(font.typeface.glyphs) - set(font.drafted) - {" ", "\N{NO-BREAK SPACE}"} == set("HORaegnp")
