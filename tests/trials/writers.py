"""A writer and a reader for every output format. Each writer has two versions of its content."""

import csv
import json
from collections import namedtuple
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

import bilinear_studio as studio
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.fonts.writing import write_font
from bilinear_studio.io.images import write_picture
from bilinear_studio.io.lips.contours import read_contours
from bilinear_studio.io.lips.model import load_lip_model, save_lip_model
from bilinear_studio.io.projects import Project, SerializedState, read_project, write_project
from bilinear_studio.io.tables.table import write_table
from bilinear_studio.io.video.writing import write_movie
from bilinear_studio.workflows.lips.batch import track_queue
from bilinear_studio.workflows.lips.recipe import Recipe
from tests.talker import create_ellipse

SAMPLES = Path(__file__).parents[1] / "samples"
VIDEO_PATH = SAMPLES / "data" / "talk.mp4"


Writer = namedtuple("Writer", "write read")
"""`write(path, version)` takes version 0 or 1. `read(path)` returns a list of each output file's content."""


def generate_noise(version, *shape):
    return np.random.default_rng(version).integers(0, 256, shape, np.uint8)


def _write_project(path, version):
    serialized = SerializedState({"n": version}, {"a": generate_noise(version, 300, 1000)})
    write_project(path, Project({"lips": serialized}, "lips"))


def _read_project(path):
    serialized = read_project(path).panes["lips"]
    return [(serialized.state, serialized.arrays["a"].tobytes())]


@cache
def _fit_model(version):
    return studio.fit_symmetric(generate_noise(version, 4, 4, 3000).astype(float), (3, 3))


def _write_lip_model(path, version):
    model = load_lip_model(SAMPLES / "lip-model.npz")
    save_lip_model(path, replace(model, judge=replace(model.judge, output_bias=np.array([version / 2]))))


def _read_image(path):
    with Image.open(path) as image:
        return [image.tobytes()]


def _read_movie(path):
    with studio.Video(path) as video:
        return [[frame.tobytes() for _, frame in video.frames()]]


def _read_table(path):
    return [list(csv.reader(path.read_text("utf-8-sig").splitlines()))]


def _write_font(path, version):
    corners = np.array([(0.1, 0), (0.5, 0), (0.5, 0.5 + version / 10), (0.1, 0.5)])
    next_corners = np.roll(corners, -1, axis=0)
    box = np.stack([corners + (next_corners - corners) * step / 3 for step in range(3)], axis=1)
    write_font(path, dict.fromkeys("abcdefgh", Glyph((box,), 0.6)), "abcdefgh", family="Trial")


def _read_font(path):
    glyphs = read_font(path).typeface.glyphs
    return [{c: [contour.tobytes() for contour in glyph.contours] for c, glyph in glyphs.items()}]


@cache
def _create_track(version):
    contours = np.array([create_ellipse(60, 20 + frame + 5 * version) for frame in range(8)])
    return studio.Track(np.arange(8) / 25, contours, np.ones(8))


def _read_record(path):
    record = json.loads(path.with_suffix(".json").read_bytes())
    return record["frames"], record["table_sha256"]


def _read_lips(path):
    return [{frame: points.tobytes() for frame, points in read_contours(path).items()}, _read_record(path)]


def _write_intervals(path, version):
    tiers = [studio.Tier("phones", (studio.Interval(0, 0.2, "a"),))]
    studio.write_intervals(path, _create_track(version), tiers, VIDEO_PATH, studio.shipped_lip_model())


def _track_batch(path, version):
    (outcome,) = track_queue([VIDEO_PATH], path.parent, Recipe(filtered=bool(version)))
    if outcome.error:
        raise studio.InputError(outcome.error)


_IMAGE_WRITER = Writer(
    lambda path, version: write_picture(path, generate_noise(version, 150, 200, 3)), _read_image
)
_MOVIE_WRITER = Writer(
    lambda path, version: write_movie(path, generate_noise(version, 6, 48, 64), 25), _read_movie
)
WRITERS = {
    "project.bstudio": Writer(_write_project, _read_project),
    "model.npz": Writer(
        lambda path, version: studio.save_model(path, _fit_model(version)),
        lambda path: [studio.load_model(path).basis.tobytes()],
    ),
    "lip model.npz": Writer(_write_lip_model, lambda path: [load_lip_model(path).judge.output_bias.tolist()]),
    "table.csv": Writer(
        lambda path, version: write_table(path, "abcd", generate_noise(version, 2000, 4).tolist()),
        _read_table,
    ),
    **{f"picture.{suffix}": _IMAGE_WRITER for suffix in ("png", "jpg", "tif")},
    **{f"movie.{suffix}": _MOVIE_WRITER for suffix in ("mp4", "gif")},
    **{f"font.{suffix}": Writer(_write_font, _read_font) for suffix in ("otf", "ttf", "woff2", "ufo")},
    "glyphs": Writer(
        _write_font, lambda path: [file.read_bytes() for file in sorted(path.glob("[!.]*.svg"))]
    ),
    "lips.csv": Writer(
        lambda path, version: studio.write_track(
            path, _create_track(version), VIDEO_PATH, studio.shipped_lip_model()
        ),
        _read_lips,
    ),
    "intervals.csv": Writer(_write_intervals, lambda path: [*_read_table(path), _read_record(path)]),
    "overlay.mp4": Writer(
        lambda path, version: studio.write_overlay(path, _create_track(version), VIDEO_PATH), _read_movie
    ),
    "talk.csv": Writer(_track_batch, lambda path: [*_read_table(path), _read_record(path)]),
}
"""By output file name. The last is the result of batch tracking."""


def write_both_versions(name, directory):
    """Write both versions of `name` under `directory`, and return their contents."""
    writer = WRITERS[name]
    contents = []
    for version in (0, 1):
        writer.write(path := directory / f"version {version}" / name, version)
        contents.append(writer.read(path))
    assert contents[0] != contents[1]
    return contents


def is_each_file_intact(contents, old, new):
    """Return whether each file in `contents` equals its `old` or its `new` version."""
    return all(actual in versions for actual, *versions in zip(contents, old, new, strict=True))
