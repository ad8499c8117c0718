"""A corrupt project or model gives an `InputError` or its original contents, and nothing else."""

import errno
import io
import json
import random
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from bilinear_studio import InputError, load_model
from bilinear_studio.io import models, projects
from bilinear_studio.io.lips.model import load_lip_model
from bilinear_studio.io.models import is_model_file, serialize_model
from bilinear_studio.io.projects import Project, SerializedState, read_project, write_project
from tests.trials.damage import SAMPLES, corrupt_state, write_part


def read_contents(path):
    if path.suffix == ".bstudio":
        parts = [(serialized.state, serialized.arrays) for serialized in read_project(path).panes.values()]
    elif "lip" in path.name:
        model = load_lip_model(path)
        parts = [(None, arrays) for arrays in (model.surface.arrays(), vars(model.judge), vars(model.seam))]
    else:
        is_model_file(path)
        parts = [serialize_model(load_model(path))]
    return [(state, {name: array.tobytes() for name, array in arrays.items()}) for state, arrays in parts]


@pytest.fixture(params=["work.bstudio", "model.npz", "lip-model.npz"])
def path(request, tmp_path):
    path = tmp_path / request.param
    if path.suffix == ".bstudio":
        write_part(path, "explore")
        write_project(path, read_project(path))
    else:
        path.write_bytes((SAMPLES / path.name).read_bytes())
    return path


def test_readers_never_misread_truncated_or_bit_flipped_archive(path):
    rng = random.Random(0)
    original = path.read_bytes()
    expected = read_contents(path)
    rejected_count = 0
    for index in range(copy_count := 20 if "lip" in path.name else 100):
        data = bytearray(original)
        offset = rng.randrange(len(original) * 9 // 10 * (index % 2), len(original))
        data[offset] ^= 1 << rng.randrange(8)
        path.write_bytes(data if index % 5 else original[:offset])
        try:
            assert read_contents(path) == expected
        except InputError as error:
            rejected_count += path.name in str(error)
    assert rejected_count > copy_count / 2


def test_load_model_rejects_or_renders_mutated_description(tmp_path):
    rng = random.Random(0)
    rendered_count = 0
    for _ in range(80):
        arrays = dict(np.load(SAMPLES / "model.npz"))
        corrupt_state(description := json.loads(str(arrays.pop("description"))), arrays, rng)
        np.savez(tmp_path / "a.npz", description=json.dumps(description), **arrays)
        with suppress(InputError):
            assert np.isfinite(load_model(tmp_path / "a.npz").reconstruct()).all()
            rendered_count += 1
    assert 0 < rendered_count < 40


def test_readers_reject_huge_declared_shape_without_allocating(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (2**28,)})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("explore/huge.npy", header.getvalue())
    tracemalloc.start()
    with pytest.raises(InputError, match="damaged"):
        read_contents(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


def test_readers_reject_oversized_archive_before_unpacking(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("bomb.npy", b"")
        archive.getinfo("bomb.npy").file_size = 9 * 2**30
    with pytest.raises(InputError, match=r"limit of (8 GB|100 MB)"):
        read_contents(path)


def test_read_project_names_program_of_newer_format(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(projects, "PROJECT_FORMAT_VERSION", 2)
        patch.setattr(projects, "get_program_version", lambda: "Bilinear Studio 7.1")
        write_project(tmp_path / "a.bstudio", Project({}, "lips"))
    with pytest.raises(
        InputError, match=r"a\.bstudio is from a newer version \(Bilinear Studio 7\.1, format 2"
    ):
        read_project(tmp_path / "a.bstudio")


def test_write_project_rejects_project_over_read_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(projects, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        write_project(
            tmp_path / "a.bstudio", Project({"lips": SerializedState({}, {"a": np.zeros(200)})}, "lips")
        )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": "1"}, r"\$\.version"),
        ({"format": "other"}, "format must be"),
        ({"current": None}, r"\$\.current"),
        ({"panes": {"lips": []}}, r"\$\.panes"),
        ({"arrays": ["lips/a"]}, "the array lips/a is missing"),
        ({"arrays": ["two\nlines"]}, "the array two lines is missing"),
        ({"\ud800": 1}, "not valid Unicode"),
    ],
)
def test_read_project_names_invalid_index_key(tmp_path, changes, cause):
    index = {"format": projects.PROJECT_FORMAT, "version": 1, "current": "lips", "panes": {}}
    with zipfile.ZipFile(tmp_path / "a.bstudio", "w") as archive:
        archive.writestr("project.json", json.dumps(index | changes))
    with pytest.raises(InputError, match=rf"a\.bstudio is damaged.*{cause}"):
        read_project(tmp_path / "a.bstudio")


def test_read_project_reports_newer_format_whose_index_has_another_schema(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.bstudio", "w") as archive:
        archive.writestr("project.json", json.dumps({"format": projects.PROJECT_FORMAT, "version": 2}))
    with pytest.raises(InputError, match="newer version"):
        read_project(tmp_path / "a.bstudio")


@pytest.mark.parametrize(
    "header",
    [
        "{[]: 1}",
        "{'descr': (), 'fortran_order': False, 'shape': (1,)}",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (True,)}",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (-1, -1)}",
    ],
)
def test_readers_reject_malformed_array_header(path, header):
    content = np.lib.format.magic(1, 0) + len(header).to_bytes(2, "little") + header.encode() + bytes(8)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("extra.npy", content)
    with pytest.raises(InputError, match=r"damaged.*extra\.npy"):
        read_contents(path)


@pytest.mark.parametrize("error_type", [TypeError, AttributeError, KeyError, ValueError, ZeroDivisionError])
def test_readers_do_not_report_programming_error_as_damage(tmp_path, monkeypatch, error_type):
    def raise_error(*_):
        raise error_type

    write_project(tmp_path / "a.bstudio", Project({}, "lips"))
    monkeypatch.setattr(projects, "decode_record", raise_error)
    monkeypatch.setattr(models, "decode_record", raise_error)
    for read_file, path in (read_project, tmp_path / "a.bstudio"), (load_model, SAMPLES / "model.npz"):
        with pytest.raises(error_type) as raised:
            read_file(path)
        assert raised.type is error_type


def test_load_model_does_not_report_device_error_as_damage(monkeypatch):
    def raise_device_error(*_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(zipfile.ZipExtFile, "read", raise_device_error)
    with pytest.raises(OSError, match="Input/output error"):
        load_model(SAMPLES / "model.npz")
