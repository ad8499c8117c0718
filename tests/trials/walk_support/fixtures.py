"""The inputs of the random walk: small valid and invalid files, and small replacements for the demos."""

import shutil
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from unittest import mock

import numpy as np
from PIL import Image

from bilinear_studio.documents.grid_origin import DEMO_GRIDS
from bilinear_studio.documents.lips.clip_state import DEMO_PATH
from bilinear_studio.documents.surfaces import sources
from bilinear_studio.documents.surfaces.state import SurfaceSettings
from bilinear_studio.glyphs.model_comparison import PAPER_TRAINING_FONTS
from bilinear_studio.glyphs.typeface import Typeface
from bilinear_studio.io.fonts import library
from bilinear_studio.io.fonts.writing import write_font
from bilinear_studio.io.grids.reading import read_grid
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.video.reading import Video
from bilinear_studio.surfaces.shapes import HELIX, SPHERE, TORUS, error_curve
from bilinear_studio.workflows.observations import read_observations
from tests.clips import generate_numbered_frames, write_clip

MARKUP = "<b>R&D"
"""Part of every file name and label. Unless it is escaped, Qt renders it bold, or drops the ampersand."""
LETTERS = "ABHORSTn"
TEXTGRID_TEMPLATE = """File type = "ooTextFile"
Object class = "TextGrid"
0 0.4 <exists> 1
"IntervalTier" "{0}" 0 0.4 2
0 0.2 "a{0}"
0.2 0.4 "o"
"""


def install_fixtures(directory, markup):
    """Write the inputs to `directory`, replace the demos, and return the paths that the walk may open."""
    rng = np.random.default_rng(0)
    two_factor_path = _write_image_grid(directory / f"{markup} heads", (5, 4), rng, markup)
    three_factor_path = _write_image_grid(directory / "posed", (3, 2, 2), rng, "")
    shutil.copy(next(two_factor_path.rglob("*.png")), directory / f"{markup}.png")
    _write_tables(directory, rng, markup)
    video_path = _write_videos(directory, markup)
    _reduce_font_library()
    _write_fonts(directory, markup)
    for suffix in (".csv", ".png", ".mp4", ".otf", ".npz", ".npy", ".TextGrid", ".bstudio"):
        (directory / f"{markup} broken{suffix}").write_bytes(rng.bytes(200))
    (directory / "empty").mkdir()

    for name, path in zip(DEMO_GRIDS, (two_factor_path, three_factor_path, two_factor_path), strict=True):
        title, _ = DEMO_GRIDS[name]
        DEMO_GRIDS[name] = title, partial(_load_grid, path)
    load_vowels = partial(
        read_observations, GridSource(directory / f"{markup}.csv"), directory / "new styles.csv"
    )
    _patch_attribute("workflows.classification.load_demo_vowels", cache(load_vowels))
    _patch_attribute("documents.lips.loading.DEMO_PATH", video_path)
    _reduce_surface_demos()
    _reduce_workloads()
    return [*sorted(directory.iterdir()), directory / "missing.csv"]


def _patch_attribute(location, value):
    """Unlike an assignment, this raises if `location` no longer exists."""
    mock.patch(f"bilinear_studio.{location}", value).start()


def _reduce_workloads():
    _patch_attribute("glyphs.paper.MODEL_IMAGE_SIZE", 24)
    _patch_attribute("glyphs.paper.TRAINING_FONT_COUNT", 3)
    _patch_attribute("documents.fonts.warp.PARTICLES_PER_SIDE", 12)
    _patch_attribute("documents.fonts.editor.loading.DEMO_LETTERS", "HOn")
    _patch_attribute("documents.explore.sweeps.MIN_FRAME_COUNT", 4)
    _patch_attribute("documents.explore.sweeps.FRAMES_PER_WAYPOINT", 2)
    _patch_attribute("workflows.exports.warps.FRAME_COUNT", 3)
    _patch_attribute("workflows.font_completion.DRAFTED", LETTERS)
    _patch_attribute("surfaces.queries.graph._NODE_COUNTS", (100, 200))
    _patch_attribute(
        "documents.surfaces.diagnostics.error_curve",
        lambda shape, _sample_counts, **options: error_curve(shape, (30, 40), **options),
    )


def _reduce_surface_demos():
    for name, shape in (("Sphere", SPHERE), ("Torus", TORUS), ("Helix", HELIX)):
        sources.DEMOS[name] = partial(sources._create_shape_demo, shape, 80, SurfaceSettings())
    for name in ("Lip space", "Turned glyphs"):
        sources.DEMOS[name] = partial(_subsample_demo, cache(sources.DEMOS[name]))


def _subsample_demo(create_demo):
    state = create_demo()
    samples = state.samples.select_points(slice(0, None, 6))
    # A document compares sources by identity, so each opening needs its own.
    samples = replace(samples, source=replace(samples.source))
    return replace(state, samples=samples, settings=SurfaceSettings(dimension=2))


def _reduce_font_library():
    read_full_library = library.read_library

    def read_reduced_library(directory):
        full_library = read_full_library(directory)
        typefaces = tuple(
            Typeface(font.name, {c: font.glyphs[c] for c in LETTERS if c in font.glyphs})
            for index, font in enumerate(full_library.typefaces)
            if index == 0 or font.name in PAPER_TRAINING_FONTS[:3]
        )
        return replace(full_library, typefaces=typefaces)

    library.read_library = read_reduced_library
    library.bundled_library.cache_clear()
    library.load_demo_library.cache_clear()


def _load_grid(path):
    return read_grid(GridSource(path)).grid


def _write_image_grid(directory, shape, rng, markup):
    """Write smooth colour images, with a subdirectory for each label. The last cell is missing."""
    tints = [rng.uniform(0.5, 1, (size, 4, 3, 3)) for size in shape]
    for cell in list(np.ndindex(shape))[:-1]:
        path = directory.joinpath(*(f"{markup}{'pqr'[axis]}{index}" for axis, index in enumerate(cell)))
        path.parent.mkdir(parents=True, exist_ok=True)
        coarse = 255 * np.prod([tint[index] for tint, index in zip(tints, cell, strict=True)], axis=0)
        Image.fromarray(coarse.astype(np.uint8)).resize((24, 32)).save(f"{path}.png")
    return directory


def _write_tables(directory, rng, markup):
    values = np.einsum("si,cj,ijk->sck", *(rng.normal(size=size) for size in ((6, 2), (4, 2), (2, 2, 4))))
    rows = [f"who {markup},what {markup},f1 {markup},f2,f3,f4"]
    for style, content, _ in np.ndindex(6, 4, 2):
        features = values[style, content] + rng.normal(0, 0.05, 4)
        labels = f"{markup}s{style}", f"{markup}c{content}"
        rows.append(",".join([*labels, *(f"{feature:.3f}" for feature in features)]))
    (directory / f"{markup}.csv").write_text("\n".join(rows[:-16]), encoding="utf-8")
    (directory / "new styles.csv").write_text("\n".join(rows[:1] + rows[-16:]), encoding="utf-8")
    np.save(directory / "cells.npy", values)
    angles = rng.uniform(0, 5, 60)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    np.savetxt(directory / "ring.csv", ring, delimiter=",", header=f"x {markup},y", comments="")


def _write_fonts(directory, markup):
    glyphs = library.demo_typeface().glyphs
    write_font(directory / f"{markup}.otf", {c: glyphs[c] for c in "HOBSn"}, family=markup)
    write_font(directory / "other.ttf", library.bundled_library().typefaces[1].glyphs, family="Other")
    write_font(directory / "drawn.svg", {c: glyphs[c] for c in "Hn"}, family="Drawn")


def _write_videos(directory, markup):
    """Return the path of the video that replaces the demo."""
    with Video(DEMO_PATH) as video:
        frames = [frame[90:270, 120:300] for _, frame in islice(video.frames(), 20, 68, 4)]
    write_clip(directory / "backwards.mp4", frames[:5:-1])
    write_clip(directory / "no face.mp4", generate_numbered_frames(4))
    (directory / f"{markup}.TextGrid").write_text(TEXTGRID_TEMPLATE.format(markup), encoding="utf-8")
    return write_clip(directory / f"{markup}.mp4", frames)
