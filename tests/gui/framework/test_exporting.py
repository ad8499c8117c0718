import numpy as np
import pytest

from bilinear_studio import InputError, demo_typeface, read_picture, write_font, write_picture
from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.gui.framework.exporting import create_numbered_directory, run_export
from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.framework.pane import Pane

PIXELS = np.full((4, 4), 7)


def test_run_export_replaces_confirmed_file_but_not_companion_file(tmp_path):
    paths = [tmp_path / "chosen.png", tmp_path / "companion.png"]
    for path in paths:
        path.write_text("user data")
    with pytest.raises(InputError, match=r"companion\.png .* Export under another name, or move it first\.$"):
        run_export(paths[0], lambda _: [write_picture(path, PIXELS) for path in paths], [], ignore_progress)
    assert np.array_equal(read_picture(paths[0]), PIXELS) and paths[1].read_text() == "user data"


def test_run_export_replaces_confirmed_ufo_only_while_it_is_unedited(tmp_path):
    path = tmp_path / "Draft.ufo"

    def export_font():
        run_export(path, lambda _: write_font(path, {"a": demo_typeface().glyphs["a"]}), [], ignore_progress)

    export_font()
    export_font()
    (path / "glyphs/a.glif").write_text("edited")
    with pytest.raises(InputError, match="Export under another name"):
        export_font()
    assert (path / "glyphs/a.glif").read_text() == "edited"


def test_export_action_replaces_confirmed_file_but_not_grid_image(
    small_window, image_directory, set_export_path, trigger_action, wait_until_idle, tmp_path
):
    chosen_path = tmp_path / "chosen.png"
    chosen_path.write_text("user data")
    grid_path = image_directory / "p0/l0.png"
    expected_content = grid_path.read_bytes()
    for path in (chosen_path, grid_path):
        set_export_path(path)
        trigger_action(small_window, "Picture…")
        wait_until_idle(small_window)
    assert read_picture(chosen_path).shape == (48, 36, 3)
    assert "is an input" in small_window.banner.message.text() and grid_path.read_bytes() == expected_content


def test_start_export_reuses_idle_job(qtbot, wait_until_idle, tmp_path):
    qtbot.addWidget(pane := Pane())
    for _ in range(2):
        pane.start_export("nothing", tmp_path, lambda _: None)
        assert pane.is_exporting
        wait_until_idle(pane)
        assert not pane.is_exporting
    (job,) = find_jobs(pane)
    job.shut_down()


def test_create_numbered_directory_skips_existing_files_and_directories(tmp_path):
    (tmp_path / "results-2").write_text("user data")
    directories = [create_numbered_directory(tmp_path, "results") for _ in range(3)]
    assert [directory.name for directory in directories] == ["results", "results-3", "results-4"]
    assert all(directory.is_dir() for directory in directories)
    assert (tmp_path / "results-2").read_text() == "user data"
