"""Checking that a window can open, before Qt aborts the process with an often misleading message."""

import ctypes
import os
import sys
from pathlib import Path

from bilinear_studio.core.errors import InputError
from bilinear_studio.gui import system_libraries


def require_display() -> None:
    """Raise `InputError`, naming the cause, if Qt has no screen or lacks a system library."""
    if sys.platform != "linux":
        return
    entries = os.environ.get("QT_QPA_PLATFORM", "").split(";")
    requested_platforms = [entry.partition(":")[0] for entry in entries if entry]
    platforms = [name for name in requested_platforms or ["wayland", "xcb"] if _has_screen(name)]
    if not platforms:
        raise InputError("There is no display to open the window on.")
    is_x11 = platforms[0] == "xcb"
    if missing_libraries := system_libraries.find_missing_libraries(is_x11):
        raise InputError(system_libraries.format_install_hint(missing_libraries))
    if is_x11 and not _can_connect_to_x_server():
        raise InputError(f"There is no display at DISPLAY={os.environ['DISPLAY']}, or it refuses this user.")


def use_offscreen_platform() -> None:
    """Select Qt's offscreen platform, which on Windows needs to be given the font directory."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    if sys.platform == "win32":
        os.environ.setdefault("QT_QPA_FONTDIR", str(Path(os.environ["SYSTEMROOT"], "Fonts")))


def _has_screen(platform: str) -> bool:
    if platform.startswith("wayland"):
        socket_name = os.environ.get("WAYLAND_DISPLAY")
        return bool(socket_name and Path(os.environ.get("XDG_RUNTIME_DIR", ""), socket_name).exists())
    return platform != "xcb" or bool(os.environ.get("DISPLAY"))


def _can_connect_to_x_server() -> bool:
    """The connection stays open, since an X server without a session resets when its last client exits."""
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    return not xcb.xcb_connection_has_error(ctypes.c_void_p(xcb.xcb_connect(None, None)))
