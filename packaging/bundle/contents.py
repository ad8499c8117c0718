"""What goes into the bundle that PyInstaller cannot see, and what stays out although it can."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from fnmatch import fnmatch
from importlib.metadata import distribution
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

from bundle import COMMAND

Entry = tuple[str, str, str]
"""A file's name in the bundle, its source and its kind."""

PACKAGES = Path(sysconfig.get_path("platlib"))
UNUSED_MODULES = [
    *("PySide6.QtDBus", "PySide6.QtNetwork", "PySide6.QtTest", "PySide6.QtUiTools"),
    *("PIL.AvifImagePlugin", "PIL._avif", "PIL.ImageTk", "PIL._imagingtk"),
    *("numba.np.ufunc.omppool", "numba.np.ufunc.tbbpool"),
    *("imageio", "networkx", "qtawesome", "qtpy", "setuptools", "skimage.io", "tifffile"),
    *("curses", "readline", "ssl", "tkinter"),
]
# In each of these directories, only what matches is used.
USED_FILES = {
    "PySide6/**/plugins": ["iconengines", "imageformats", "platform*", "styles", "wayland-[ds]*"],
    "PySide6/**/plugins/imageformats": ["*qsvg.*"],
    "PySide6/**/plugins/platforminputcontexts": ["*compose*", "*ibus*"],
    "PySide6/**/plugins/platforms": ["*qcocoa.*", "*qoffscreen.*", "*qwayland.*", "qwindows.*", "*qxcb.*"],
    "PySide6/**/plugins/platformthemes": ["*portal*"],
    "PySide6/**/translations": [],
    "_sounddevice_data/portaudio-binaries": ["*64bit.dll" if sys.platform == "win32" else "*.dylib"],
    "pyqtgraph/icons/peegee": [],
}
# Every Linux system has these, and must use its own.
BASIC = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|mvec|pthread|resolv|rt|stdc\+\+|util))\.so")


def prune_environment() -> None:
    """Delete before PyInstaller looks, so that it also leaves out the libraries that these files need."""
    unused = [
        path
        for pattern, used in USED_FILES.items()
        for directory in PACKAGES.glob(pattern)
        for path in directory.iterdir()
        if not any(fnmatch(path.name, name) for name in used)
    ]
    for path in [*unused, *PACKAGES.glob("PySide6/opengl32sw.dll")]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def list_hidden_imports() -> list[str]:
    """All of the studio, since panes and public names load on first use, and what its libraries load so."""
    whole = (
        "bilinear_studio",
        "attr",
        "attrs",
        "fontTools.ttLib.tables",
        "ufo2ft",
        "ufoLib2",
        "joblib.externals.loky",
    )
    return ["sounddevice", *(module for package in whole for module in collect_submodules(package))]


def list_numba_modules() -> list[str]:
    """Those that ship as source. Without a file, numba would keep a cache for each working directory."""
    return [
        ".".join(path.relative_to(PACKAGES).with_suffix("").parts)
        for path in (PACKAGES / "bilinear_studio").rglob("*.py")
        if b"from bilinear_studio.core.jit import" in path.read_bytes()
    ]


def list_data_files() -> list[tuple[str, str]]:
    """Sources, each with its directory in the bundle."""
    # Of the studio's metadata only the version is read, and the rest names the directory it was built in.
    metadata = next(file for file in distribution(COMMAND).files or () if file.name == "METADATA")
    return [
        (str(metadata.locate()), str(metadata.parent)),
        *collect_data_files("bilinear_studio"),
        *collect_data_files("cffsubr"),
        *collect_data_files("skimage.data", includes=["lbpcascade*"]),
        *((str(path), "qtawesome/fonts") for path in PACKAGES.glob("qtawesome/fonts/phosphor-*")),
    ]


def replace_system_libraries(binaries: list[Entry]) -> list[Entry]:
    """Put just the system libraries that Python and the wheels link to in place of PyInstaller's choice.

    It leaves out OpenGL's and X11's, lest they clash with a graphics driver, but the studio loads none. It
    takes PortAudio, which works only with the sound system that it was built for.
    """
    if sys.platform == "win32":  # Windows 10 and later have their own C runtime.
        return [entry for entry in binaries if not entry[0].lower().startswith(("api-ms-win", "ucrtbase"))]
    if sys.platform != "linux":
        return binaries
    own = [entry for entry in binaries if "/" in entry[0] or _is_own(entry)]
    listing = subprocess.run(
        ["ldd", *(source for _, source, kind in own if kind != "SYMLINK")],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"LC_ALL": "C"},
    ).stdout
    links = re.findall(r"^\t(\S+) => (/.*) \(0x", listing, re.MULTILINE)
    # A Python with its own copy of a library, such as libexpat, may need a newer one than the system has.
    linked = dict(sorted(links, key=lambda link: Path(link[1]).is_relative_to(sys.base_prefix)))
    present = {Path(name).name for name, _, _ in own}
    return own + [
        (name, source, "BINARY")
        for name, source in linked.items()
        if name not in present and not BASIC.match(name)
    ]


def _is_own(entry: Entry) -> bool:
    name, source, kind = entry
    return kind != "BINARY" or name.startswith("libpython") or Path(source).is_relative_to(PACKAGES)
