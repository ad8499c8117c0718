import pytest

from bilinear_studio.gui import theme
from bilinear_studio.gui.shell.app import get_application
from bilinear_studio.gui.shell.session import recovery
from bilinear_studio.gui.shell.session.lifecycle import create_session_window


@pytest.fixture
def data_directory(tmp_path):
    return tmp_path / "user_data"


@pytest.fixture
def start_session(qapp, data_directory, wait_until_idle, use_small_demo, monkeypatch):
    """Open windows that share `data_directory`, with `image_directory` instead of the demo."""
    get_application()
    monkeypatch.setattr(recovery, "AUTOSAVE_DELAY_MS", 10)
    monkeypatch.setattr(recovery, "AUTOSAVE_BACKOFF_FACTOR", 0)
    windows = []

    def open_window():
        with use_small_demo():
            windows.append(window := create_session_window(None, data_directory))
        wait_until_idle(window)
        return window

    yield open_window
    for window in windows:
        window.project.clear_modified()
        window.close()
        window.deleteLater()
    if theme.get_scheme_name() != "System":
        theme.set_scheme(None)
