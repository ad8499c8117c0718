import pytest
from PySide6.QtWidgets import QSplitter

from bilinear_studio.gui import theme
from bilinear_studio.gui.shell.session.preferences import Preferences


def get_first_fraction(splitter):
    return splitter.sizes()[0] / sum(splitter.sizes())


def test_next_window_restores_theme_splitters_and_recent_files(
    start_session, wait_until_idle, trigger_action, save_project_as, tmp_path
):
    first = start_session()
    path = tmp_path / "R&D, 顔.bstudio"
    trigger_action(first, "Light")
    splitter = first.get_pane("explore").findChild(QSplitter)
    first.resize(1400, 800)
    wait_until_idle(first)
    default_fraction = get_first_fraction(splitter)
    splitter.moveSplitter(splitter.sizes()[0] - 140, 1)
    save_project_as(first, path)
    stored_fraction = get_first_fraction(splitter)
    assert stored_fraction < default_fraction - 0.05
    first.close()
    theme.changed.disconnect(first.findChild(Preferences)._store_theme)
    theme.set_scheme(None)

    second = start_session()
    assert theme.get_colours() is theme.LIGHT
    second.resize(1400, 800)  # The offscreen screen is too small to restore that size.
    wait_until_idle(second)
    assert get_first_fraction(second.get_pane("explore").findChild(QSplitter)) == pytest.approx(
        stored_fraction, abs=0.01
    )
    trigger_action(second, f"R&&D, 顔.bstudio  –  {tmp_path.name}")
    wait_until_idle(second)
    assert second.project.path == path


def test_damaged_preferences_file_gives_defaults(start_session, data_directory):
    data_directory.mkdir()
    (data_directory / "preferences.ini").write_bytes(
        b"[General]\ntheme=Mauve, 3\ngeometry=7\nrecent=@Invalid()\n\xff["
    )
    assert start_session().findChild(Preferences).get_recent_paths() == []
    assert theme.get_scheme_name() == "System"
