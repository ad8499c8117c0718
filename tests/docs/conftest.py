"""Tiny files under the names that the manual's examples use."""

import shutil

import numpy as np
import pytest

import bilinear_studio as studio
from tests.clips import write_clip
from tests.talker import get_talking_contours, load_talking_frames

PEOPLE = ("Ada", "Bo", "Cy", "Di", "Ed")
LIGHTS = {"left": -1, "noon": 0, "dusk": 1, "lamp": 0.6}
TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"
0 0.2 <exists> 1
"IntervalTier" "words" 0 0.2 2
0 0.1 "bin"
0.1 0.2 "blue"
"""


def write_table(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), "utf-8")


def write_faces(directory, rng):
    y, x = np.mgrid[-1:1:16j, -1:1:16j]

    def create_face():
        return 180 * np.exp(-(x**2) * rng.uniform(1, 3) - y**2) + rng.uniform(0, 20, x.shape)

    for person in PEOPLE:
        (directory / "faces" / person).mkdir(parents=True)
        skin = create_face()
        for light, slope in LIGHTS.items():
            studio.write_picture(directory / f"faces/{person}/{light}.png", skin * (1 + slope * x / 2))
    (directory / "faces/Ed/lamp.png").unlink()
    studio.write_picture(directory / "stranger.png", create_face() * (1 - x / 3))
    studio.save_model(
        directory / "model.npz", studio.fit_symmetric(studio.read_grid(directory / "faces").grid)
    )


def write_vowels(directory, rng):
    vowels, header = dict(zip("aeiu", 3 * rng.normal(size=(4, 3)), strict=True)), "speaker,vowel,f1,f2,f3"
    rows = [
        (person, vowel, *(formants + voice + rng.normal(0, 0.1, 3)))
        for person, voice in zip(PEOPLE, rng.normal(0, 0.5, (5, 3)), strict=True)
        for vowel, formants in vowels.items()
    ]
    for name, part in {"vowels": rows[:-1], "train": rows[:12], "test": rows[12:]}.items():
        write_table(directory / f"{name}.csv", header, part)


def write_points(directory):
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    write_table(directory / "circle.csv", "x,y", circle)
    rings = [(*point, ring) for ring, size in [("inner", 1), ("outer", 2)] for point in size * circle]
    write_table(directory / "rings.csv", "x,y,ring", rings)
    write_table(directory / "points.csv", "x,y", [(1.1, 0.1), (0.8, 0.7)])
    write_table(directory / "gaps.csv", "x,y", [(0.6, "")])
    write_table(directory / "ranges.csv", "x_min,x_max", [(0.6, 0.8)])


def write_talks(directory):
    video = write_clip(directory / "talk.mp4", load_talking_frames()[:5])
    video.with_suffix(".TextGrid").write_text(TEXTGRID, "utf-8")
    (directory / "clips").mkdir()
    for file in directory.glob("talk.*"):
        shutil.copy(file, directory / "clips")
    (directory / "anna").mkdir()
    write_clip(directory / "anna/clip.mp4", load_talking_frames())
    header = "frame," + ",".join(f"x{n},y{n}" for n in range(40))
    rows = [(frame, *contour.ravel()) for frame, contour in enumerate(get_talking_contours())]
    write_table(directory / "anna/clip.csv", header, rows)


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    write_faces(directory, rng)
    write_vowels(directory, rng)
    write_points(directory)
    write_talks(directory)
    glyphs = studio.demo_typeface().glyphs
    studio.write_font(directory / "sketch.ufo", {c: glyphs[c] for c in "HOn"})
    return directory


@pytest.fixture
def input_directory(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
