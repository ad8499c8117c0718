"""The libraries that Qt needs from a Linux system.

The launcher runs this file before anything is installed, so it imports only the standard library.
"""

import ctypes
import sys

# Each library, and the Debian or Ubuntu package that holds it.
RENDERING_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
X11_LIBRARIES = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}


def find_missing_libraries(x11: bool) -> dict[str, str]:
    """Return the package of each library that fails to load, including those for X11 if `x11`."""
    if sys.platform != "linux":
        return {}
    required = RENDERING_LIBRARIES | X11_LIBRARIES if x11 else RENDERING_LIBRARIES
    return {library: package for library, package in required.items() if not _can_load_library(library)}


def format_install_hint(missing_libraries: dict[str, str]) -> str:
    """Return one line that names `missing_libraries`, and ends with the command that installs them."""
    return (
        f"This system lacks {', '.join(missing_libraries)}. On Debian or Ubuntu, run: "
        f"sudo apt-get update && sudo apt-get install -y {' '.join(missing_libraries.values())}"
    )


def _can_load_library(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
