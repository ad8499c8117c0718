import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from bilinear_studio import InputError
from bilinear_studio.io import atomic
from bilinear_studio.io.atomic import write_atomically, write_directory_atomically

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs links, modes or limits.")


def write_file(path, text="new"):
    with write_atomically(path) as temporary:
        temporary.write_text(text)


def write_directory(path, text):
    with write_directory_atomically(path, "mark") as temporary:
        temporary.mkdir()
        (temporary / "mark").write_text(text)


@requires_posix
def test_write_atomically_keeps_symbolic_link_and_permissions(tmp_path):
    write_file(target := tmp_path / "deep" / "real.csv", "old")
    target.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(target)
    write_file(link)
    assert (link.is_symlink(), target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (
        True,
        "new",
        0o600,
    )


@pytest.mark.parametrize(("name", "cause"), [("a", "read-only"), ("a/b/c", "cannot be"), ("", "not a file")])
def test_write_atomically_reports_unwritable_path_and_keeps_old_file(tmp_path, name, cause):
    write_file(tmp_path / "a", "old")
    (tmp_path / "a").chmod(0o444)
    with pytest.raises(InputError, match=cause):
        write_file(tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("exchange", [atomic._exchange_paths, lambda *_: False])
def test_write_directory_atomically_leaves_no_temporary_directory(tmp_path, monkeypatch, exchange):
    monkeypatch.setattr(atomic, "_exchange_paths", exchange)
    for text in ("old", "new"):
        write_directory(tmp_path / "a.ufo", text)
    assert [(directory / "mark").read_text() for directory in tmp_path.iterdir()] == ["new"]


def test_write_directory_atomically_restores_old_directory_when_rename_fails(tmp_path, monkeypatch):
    def rename_unless_temporary(path, target, rename=Path.rename):
        if path.name.startswith(atomic.TEMPORARY_PREFIX):
            raise PermissionError(13, "In use")
        return rename(path, target)

    write_directory(tmp_path / "a.ufo", "old")
    monkeypatch.setattr(atomic, "_exchange_paths", lambda *_: False)
    monkeypatch.setattr(Path, "rename", rename_unless_temporary)
    with pytest.raises(InputError, match="In use"):
        write_directory(tmp_path / "a.ufo", "new")
    assert (len([*tmp_path.iterdir()]), (tmp_path / "a.ufo" / "mark").read_text()) == (1, "old")


def test_write_atomically_removes_only_stale_temporaries(tmp_path):
    stale, recent, unrelated = (
        tmp_path / n for n in (f"{atomic.TEMPORARY_PREFIX}1.csv", f"{atomic.TEMPORARY_PREFIX}2.csv", ".a")
    )
    for path in (stale, recent, unrelated):
        path.touch()
    for path in (stale, unrelated):
        os.utime(path, (0, 0))
    write_file(tmp_path / "a.csv")
    assert (stale.exists(), recent.exists(), unrelated.exists()) == (False, True, True)


@pytest.mark.skipif(sys.platform != "linux", reason="It forks, and limits the size of files.")
def test_writers_leave_complete_files_after_kill_or_full_disk():
    # A subprocess, because a fork or a resource limit would also affect the test runner's threads.
    script = """
import tempfile, pathlib
from tests.trials import full_disk, kills
with tempfile.TemporaryDirectory() as scratch:
    directory = pathlib.Path(scratch)
    counts = kills.run_trial(directory, 8, names=("project.bstudio", "font.ufo"))
    assert all(row["old"] + row["new"] == 4 and not row["broken"] for row in counts.values()), counts
    for name in ("project.bstudio", "picture.jpg", "movie.mp4", "font.ufo"):
        failures = list(full_disk.check_writer(name, directory / "full" / name, (0, 0.99)))
        assert not any(failures), (name, failures)
"""
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True
    )
    assert process.returncode == 0, process.stderr.decode()
