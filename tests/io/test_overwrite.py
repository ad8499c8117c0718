import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bilinear_studio import InputError, ProtectedOutputError, allow_overwrite
from bilinear_studio.io.overwrite import (
    LEDGER_NAME,
    STATE_DIRECTORY_VARIABLE,
    protect_files,
    write_output,
    write_output_directory,
)

requires_links = pytest.mark.skipif(sys.platform == "win32", reason="Creating links needs a privilege.")


@pytest.fixture(autouse=True)
def ledger_path(tmp_path, monkeypatch):
    """Run each test in an empty working directory, with an empty ledger."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv(STATE_DIRECTORY_VARIABLE, str(tmp_path / "state"))
    return tmp_path / "state" / LEDGER_NAME


def write_file(path, text, command=None, **options):
    with protect_files(command, **options), write_output(Path(path)) as temporary_path:
        temporary_path.write_text(text)


def write_directory(path, text, **options):
    with protect_files(**options), write_output_directory(Path(path), "marker") as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "marker").write_text(text)


def create_user_file(name, text="user data"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def assert_refused(path, error_type=ProtectedOutputError, match=None, **options):
    content = Path(path).read_bytes()
    with pytest.raises(error_type, match=match) as caught:
        write_file(path, "replacement", **options)
    assert type(caught.value) is error_type and "--" not in str(caught.value)
    assert Path(path).read_bytes() == content
    assert not list(Path(path).parent.glob(".bstudio*"))


def test_write_output_replaces_own_unedited_output_and_empty_file():
    create_user_file("a.csv", "")
    write_file("a.csv", "first")
    write_file("a.csv", "second")
    assert Path("a.csv").read_text() == "second"


def test_write_output_refuses_edited_output_until_overwrite_is_allowed():
    write_file("a.csv", "first")
    create_user_file("a.csv", "fir5t")
    assert_refused("a.csv")
    with allow_overwrite():
        write_file("a.csv", "second")
    write_file("a.csv", "third")
    assert Path("a.csv").read_text() == "third"


def test_write_output_refuses_output_of_other_command_or_subject():
    write_file("a.csv", "first", "fit", subject="ann\udcff")
    assert_refused("a.csv", match="not an unedited result", command="render", subject="ann\udcff")
    assert_refused("a.csv", match="another input", command="fit", subject="bo")
    write_file("a.csv", "second", "fit", subject="ann\udcff")


def test_write_output_recognises_moved_directory_but_not_renamed_copy():
    write_file("old/a.csv", "first")
    Path("old").rename("new")
    shutil.copy("new/a.csv", "new/best.csv")
    write_file("new/a.csv", "second")
    assert_refused("new/best.csv")


def test_write_output_keeps_concurrent_edit():
    write_file("a.csv", "first")
    with pytest.raises(ProtectedOutputError), write_output(Path("a.csv")) as temporary_path:
        temporary_path.write_text("second")
        create_user_file("a.csv")
    assert Path("a.csv").read_text() == "user data"


@requires_links
@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
def test_write_output_refuses_link_to_input_despite_overwrite(create_link):
    write_file("input.csv", "first")
    create_link(Path("link.csv"), "input.csv")
    for name in ("input.csv", "link.csv"):
        assert_refused(name, InputError, "is an input", inputs=[Path("input.csv")], overwrite=True)


@requires_links
def test_write_output_follows_symbolic_link_to_own_output_or_user_file():
    write_file("own.csv", "first")
    Path("own link.csv").symlink_to("own.csv")
    Path("user link.csv").symlink_to(create_user_file("user.csv"))
    write_file("own link.csv", "second")
    write_file("own.csv", "third")
    assert Path("own link.csv").read_text() == "third"
    assert_refused("user link.csv")


@requires_links
@pytest.mark.parametrize("name", ["grid/a/1.png", "alias/a/1.png", "grid/2.png", "2.png", "photos/3.png"])
def test_write_output_refuses_data_of_input_directory_despite_overwrite(name):
    create_user_file("grid/a/1.png")
    Path("alias").symlink_to("grid")
    Path("grid/2.png").symlink_to(create_user_file("2.png").resolve())
    Path("grid/b").symlink_to(create_user_file("photos/3.png").parent.resolve())
    assert_refused(name, InputError, "is an input", inputs=[Path("grid")], overwrite=True)


def test_confirmed_paths_cover_neither_companion_file_nor_directory():
    confirmed_paths = [create_user_file("a.csv"), create_user_file("a.ufo/marker").parent]
    write_file("a.csv", "first", confirmed_paths=confirmed_paths)
    assert_refused(create_user_file("a.json"), confirmed_paths=confirmed_paths)
    with pytest.raises(ProtectedOutputError):
        write_directory("a.ufo", "first", confirmed_paths=confirmed_paths)


def test_write_output_directory_treats_added_file_as_edit_unless_from_file_manager():
    write_directory("a.ufo", "first")
    create_user_file("a.ufo/.DS_Store")
    write_directory("a.ufo", "second")
    notes_path = create_user_file("a.ufo/notes/todo.txt")
    with pytest.raises(ProtectedOutputError):
        write_directory("a.ufo", "third")
    with pytest.raises(InputError, match="contains an input"):
        write_directory("a.ufo", "third", inputs=[notes_path], overwrite=True)
    assert Path("a.ufo/marker").read_text() == "second" and notes_path.exists()


def test_check_outputs_refuses_read_only_file_and_file_as_ancestor():
    write_file("a.csv", "first")
    Path("a.csv").chmod(0o444)
    with protect_files() as policy:
        for name, cause in (("a.csv", "read-only"), ("a.csv/b/c.csv", "not a directory")):
            with pytest.raises(InputError, match=cause):
                policy.check_outputs(Path("new.csv"), Path(name))


def test_remove_stale_outputs_deletes_only_own_unedited_files():
    for name in ("own", "edited", "input"):
        write_file(name, "first", "fit")
    write_file("other", "first", "render")
    create_user_file("edited")
    with protect_files("fit", inputs=[Path("input")], overwrite=True) as policy:
        policy.remove_stale_outputs([*Path().iterdir(), Path("absent")])
    assert {path.name for path in Path().iterdir()} == {"edited", "input", "other"}


def test_allow_overwrite_does_not_reach_other_threads():
    with allow_overwrite(), ThreadPoolExecutor(1) as executor:
        executor.submit(assert_refused, create_user_file("a.csv")).result()


def test_unwritable_ledger_allows_new_files_and_protects_existing_files(ledger_path):
    create_user_file(ledger_path.parent)
    write_file("a.csv", "first")
    assert_refused("a.csv")


@pytest.mark.parametrize("intact_byte_count", [0, 4096])
def test_corrupt_ledger_protects_existing_files_and_is_rebuilt(ledger_path, intact_byte_count):
    write_file("a.csv", "first")
    content = ledger_path.read_bytes()
    ledger_path.write_bytes(content[:intact_byte_count].ljust(len(content), b"x"))
    assert_refused("a.csv")
    write_file("b.csv", "first")
    write_file("b.csv", "second")
    assert Path("b.csv").read_text() == "second"


def test_ledger_records_every_output_of_concurrent_processes():
    script = """
import pathlib, sys
from bilinear_studio.io.overwrite import write_output
for index in range(20):
    for name in (f"{sys.argv[1]}{index}.csv", "shared.csv"):
        with write_output(pathlib.Path(name)) as temporary_path:
            temporary_path.write_text(f"{sys.argv[1]}{index}")
"""
    processes = [subprocess.Popen([sys.executable, "-c", script, prefix]) for prefix in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    paths = list(Path().iterdir())
    assert len(paths) == 61
    with protect_files() as policy:
        policy.check_outputs(*paths)
