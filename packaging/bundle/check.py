"""Run the bundle like a user without Python: in another directory, with a new home and an empty path."""

import csv
import os
import struct
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import ufoLib2
from fontTools.ttLib import TTFont
from PIL import Image

from bilinear_studio.gui.framework.registry import PANES
from bilinear_studio.io.resources import get_resource_path
from bilinear_studio.workflows.lips.batch import _MIN_PARALLEL_BYTES
from bundle import COMMAND

TIMEOUT_SECONDS = 600


class Studio:
    def __init__(self, programs: Path, home: Path) -> None:
        self.home, self._program = home, programs / COMMAND
        homes = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMPDIR", "PATH")
        self._environment = dict.fromkeys(homes, str(home)) | {"LANG": "C.UTF-8"}
        if sys.platform == "win32":
            self._environment["SYSTEMROOT"] = os.environ["SYSTEMROOT"]

    def run(self, arguments: str, directory: str = ".") -> None:
        start = time.monotonic()
        process = subprocess.run(
            [self._program, *arguments.split()],
            cwd=self.home / directory,
            env=self._environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
        require_condition(
            not process.returncode and "Traceback" not in process.stderr, f"{arguments}\n{process.stderr}"
        )
        print(f"{time.monotonic() - start:5.1f} s  {COMMAND} {arguments}", flush=True)


def check_bundle(programs: Path) -> None:
    with TemporaryDirectory(prefix="Müller [1] ", ignore_cleanup_errors=True) as home:
        for step in (_check_tour, _check_lip_tracking, _check_font_completion, _check_surface_projection):
            step(Studio(programs, Path(home)))


def require_condition(condition: object, failure: str) -> None:
    if not condition:
        sys.exit(f"The bundle failed its check: {failure}")


def _check_tour(studio: Studio) -> None:
    studio.run("tour -o tour")
    for pane in PANES:
        with Image.open(studio.home / f"tour/{pane}.png") as image:
            require_condition(np.asarray(image.convert("L")).std() > 5, f"the image of {pane} is blank")


def _check_lip_tracking(studio: Studio) -> None:
    # A box that players skip makes each video large enough for a process of its own.
    padding = struct.pack(">I4s", _MIN_PARALLEL_BYTES + 8, b"free") + bytes(_MIN_PARALLEL_BYTES)
    for name in "ab":
        (studio.home / f"{name}.mp4").write_bytes(
            get_resource_path("demos/cap13_edit2.mp4").read_bytes() + padding
        )
    studio.run("lips track a.mp4 b.mp4 --overlay -o lips")
    for name in "ab":
        rows = list(csv.DictReader((studio.home / f"lips/{name}.csv").read_text("utf-8-sig").splitlines()))
        require_condition(
            sum(bool(row["x0"]) for row in rows) > 0.9 * len(rows), f"the lips in {name}.mp4 were lost"
        )


def _check_font_completion(studio: Studio) -> None:
    sketch = ufoLib2.Font()
    sketch.info.unitsPerEm, sketch.info.capHeight = 1000, 700
    for letter, corners in {
        "I": [(80, 0), (180, 0), (180, 700), (80, 700)],
        "L": [(80, 0), (500, 0), (500, 90), (180, 90), (180, 700), (80, 700)],
    }.items():
        glyph = sketch.newGlyph(letter)
        glyph.unicode, glyph.width, pen = ord(letter), max(corners)[0] + 80, glyph.getPen()
        pen.moveTo(corners[0])
        for corner in corners[1:]:
            pen.lineTo(corner)
        pen.closePath()
    sketch.save(studio.home / "sketch.ufo")
    for source, result in (("sketch.ufo", "draft.otf"), ("draft.otf", "draft.woff2")):
        studio.run(f"font complete {source} -o {result}")
        with TTFont(studio.home / result) as font:
            require_condition(ord("g") in font.getBestCmap(), f"{result} lacks a letter")


def _check_surface_projection(studio: Studio) -> None:
    """From two directories, of which the second must find the code that the first compiled."""
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 300)
    np.save(studio.home / "ring.npy", np.c_[np.cos(angles), np.sin(angles)])
    np.save(studio.home / "query.npy", [[1.2, 0]])
    caches = []
    for directory in ("first", "second"):
        (studio.home / directory).mkdir()
        studio.run("surface project ../ring.npy ../query.npy -o answer.csv", directory)
        answer = np.loadtxt(studio.home / directory / "answer.csv", delimiter=",", skiprows=1, usecols=(0, 1))
        require_condition(
            np.allclose(answer, [1, 0], atol=0.02), f"the nearest point on a ring is not {answer}"
        )
        caches.append({path: path.stat().st_mtime_ns for path in studio.home.rglob("*.nb[ic]")})
    require_condition(caches[0] == caches[1], "numba compiled its code again in another directory")
