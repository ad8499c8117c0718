"""Build the bundle in dist/, and prove that it works."""

import shutil
import sys
from pathlib import Path

import PyInstaller.__main__

from bundle import BUILD_DIRECTORY, COMMAND, RECIPE_DIRECTORY, ROOT, TITLE
from bundle.check import check_bundle
from bundle.contents import prune_environment
from bundle.icons import draw_icons

if not Path(sys.prefix).resolve().is_relative_to(BUILD_DIRECTORY.resolve()):
    sys.exit("This deletes files from its environment. Start it with `python3 packaging/launch.py bundle`.")

draw_icons(BUILD_DIRECTORY)
prune_environment()
options = ["--noconfirm", "--log-level=WARN", f"--workpath={BUILD_DIRECTORY}", f"--distpath={ROOT / 'dist'}"]
PyInstaller.__main__.run([*options, str(RECIPE_DIRECTORY / "studio.spec")])

bundle = programs = ROOT / "dist" / COMMAND
if sys.platform == "darwin":
    shutil.rmtree(bundle)  # The application holds a copy.
    bundle = bundle.with_name(f"{TITLE}.app")
    programs = bundle / "Contents/MacOS"
else:
    (bundle / "_internal/licences").rename(bundle / "licences")
if sys.platform == "linux":
    shutil.copytree(RECIPE_DIRECTORY / "linux", bundle, dirs_exist_ok=True)
    shutil.copy(ROOT / "resources/icons/studio.svg", bundle / f"{COMMAND}.svg")

check_bundle(programs)
size = sum(path.lstat().st_size for path in bundle.rglob("*"))
print(f"{bundle} holds {size / 1e6:.0f} MB, and passed its check.")
