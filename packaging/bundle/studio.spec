# PyInstaller runs this, with its own classes in scope. The choices are in contents.py.
import sys
from importlib.metadata import version

import PyInstaller

from bilinear_studio.io.projects import PROJECT_SUFFIX
from bundle import COMMAND, RECIPE_DIRECTORY, TITLE, WINDOW, BUILD_DIRECTORY, contents, licences

analysis = Analysis(
    [str(RECIPE_DIRECTORY / "entry.py")],
    datas=contents.list_data_files(),
    hiddenimports=contents.list_hidden_imports(),
    excludes=contents.UNUSED_MODULES,
    module_collection_mode=dict.fromkeys(contents.list_numba_modules(), "py"),
)
binaries = contents.replace_system_libraries(analysis.binaries)
everything = [*analysis.scripts, *analysis.pure, *binaries, *analysis.datas]
sources = [source for _, source, kind in everything if kind != "SYMLINK"]
bootloader = PyInstaller.__file__  # Stands for the part of each program that is PyInstaller's.
notices = licences.gather_licences([bootloader, *sources], BUILD_DIRECTORY / "licences")

modules = PYZ(analysis.pure)
icon = {"win32": str(BUILD_DIRECTORY / "studio.ico"), "darwin": str(BUILD_DIRECTORY / "studio.icns")}.get(sys.platform)
programs = [
    EXE(modules, analysis.scripts, name=name, console=name == COMMAND, icon=icon, exclude_binaries=True)
    for name in (COMMAND, WINDOW)
]
directory = COLLECT(*programs, binaries, analysis.datas, Tree(str(notices), "licences"), name=COMMAND)

if sys.platform == "darwin":
    project = {
        "CFBundleTypeName": f"{TITLE} project",
        "CFBundleTypeExtensions": [PROJECT_SUFFIX[1:]],
        "CFBundleTypeRole": "Editor",
    }
    BUNDLE(
        directory,
        name=f"{TITLE}.app",
        icon=icon,
        bundle_identifier=COMMAND,
        version=version(COMMAND),
        info_plist={"CFBundleExecutable": WINDOW, "LSBackgroundOnly": False, "CFBundleDocumentTypes": [project]},
    )
