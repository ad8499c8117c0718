import os
import subprocess
import sys

import pytest

from bilinear_studio import InputError
from bilinear_studio.gui import display, system_libraries

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display.")


@pytest.fixture(autouse=True)
def clear_display_variables(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)


def test_main_reports_missing_display_and_lists_commands():
    program = "from bilinear_studio.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=os.environ)
    assert result.returncode == 2
    assert "no display" in result.stderr and "fit" in result.stderr and "xcb" not in result.stderr


def test_require_display_names_missing_library_and_install_command(monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")
    monkeypatch.setattr(system_libraries, "X11_LIBRARIES", {"libabsent.so.0": "libabsent0"})
    with pytest.raises(InputError, match=r"lacks libabsent\.so\.0.*apt-get install -y libabsent0$"):
        display.require_display()
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    display.require_display()


def test_require_display_names_unreachable_x_display(monkeypatch):
    monkeypatch.setenv("DISPLAY", "not a display")
    monkeypatch.setattr(system_libraries, "X11_LIBRARIES", {})
    with pytest.raises(InputError, match="no display at DISPLAY=not a display"):
        display.require_display()


def test_require_display_needs_only_socket_on_wayland(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-0")
    with pytest.raises(InputError, match="no display"):
        display.require_display()
    (tmp_path / "wayland-0").touch()
    display.require_display()
