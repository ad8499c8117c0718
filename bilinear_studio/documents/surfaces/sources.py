"""What the Surfaces document can open: a table, a demo or an empty drawing.

Each is fitted before it replaces the open samples, so the views never show it without its surface.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.surfaces.fitting import SurfaceFitResult, fit_surfaces
from bilinear_studio.documents.surfaces.state import (
    FIGURE_4_SETTINGS,
    FIGURE_5_SETTINGS,
    GLYPHS_DEMO,
    LIPS_DEMO,
    SampleSet,
    SampleSource,
    SurfaceSettings,
    SurfacesState,
)
from bilinear_studio.io.grids.columns import select_feature_columns
from bilinear_studio.io.surface_tables import read_points_table, read_samples
from bilinear_studio.io.tables.table import Table
from bilinear_studio.surfaces.shapes import CURVE, HELIX, SPHERE, TORUS, Shape

type SurfacesSnapshot = Snapshot[SurfacesState, SurfaceFitResult]

MAX_CLASSES = 40
DEMO_NOISE = {CURVE: 0.012, SPHERE: 0.0, TORUS: 0.005, HELIX: 0.015}
"""The standard deviation of the noise that is added to each shape's samples."""

_LIP_SAMPLE_COUNT = 600
_GLYPH_LETTERS = ("A", "S", "T")
_GLYPH_RENDER_SIZE = 64
_GLYPH_SAMPLE_SIZE = 14
_GLYPH_ANGLE_COUNT = 20
_GLYPH_SHIFT_COUNT = 8


@dataclass(frozen=True)
class ColumnChoice:
    """The names of a table's coordinate columns, and that of its class column if it has one."""

    coordinates: tuple[str, ...]
    class_column: str | None = None


@dataclass(frozen=True, eq=False)
class ColumnProposal:
    """A table whose columns the user may have to choose.

    Attributes:
        table: The parsed file.
        numeric_indices: The indices of its numeric columns.
        proposed_indices: The indices of those that appear to be coordinates.
    """

    table: Table
    numeric_indices: list[int]
    proposed_indices: list[int]

    @property
    def is_unambiguous(self) -> bool:
        """Whether every column is certainly a coordinate, so that the user need not be asked."""
        column_count = len(self.table.header)
        is_plain = column_count == 2 or self.table.path.suffix == ".npy"
        return is_plain and len(self.proposed_indices) == column_count


def propose_columns(path: Path, progress: Progress) -> ColumnProposal:
    """Read the table at `path`, or raise an `InputError` if it has fewer than two numeric columns."""
    table = read_points_table(path, progress)
    numeric_indices = [index for index in range(len(table.header)) if table.is_numeric(index)]
    if len(numeric_indices) < 2:
        raise InputError(f"{path} needs two or more columns of numbers, but has {len(numeric_indices)}.")
    return ColumnProposal(table, numeric_indices, list(select_feature_columns(table, (), [])))


def load_table(path: Path, choice: ColumnChoice, is_edited: bool, progress: Progress) -> SurfacesSnapshot:
    """Read and fit the samples at `path`. `is_edited` is whether `choice` differs from the proposal."""
    loaded = read_samples(
        path, list(choice.coordinates), choice.class_column, scale_progress(progress, 0, 0.2)
    )
    class_names = np.full(len(loaded.points), "") if loaded.labels is None else loaded.labels
    classes, labels = np.unique(class_names, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{path}: {choice.class_column} has {len(classes):,} classes, over the limit of {MAX_CLASSES}."
        )
    source = SampleSource(name=path.name, columns=loaded.names, classes=tuple(classes.tolist()), path=path)
    state = SurfacesState.from_samples(SampleSet(source, loaded.points, labels))
    notes = list(loaded.notes[1:])  # The first note lists the columns, which the user has just seen.
    if loaded.scaling_advice:
        notes += [loaded.scaling_advice, "Try “Scale columns alike”."]
    result = fit_surfaces(state, scale_progress(progress, 0.2, 1))
    return Snapshot(state, result, notes=tuple(notes), is_edited=is_edited)


def load_named_demo(name: str, progress: Progress) -> SurfacesSnapshot:
    """Generate and fit the demo with this key of `DEMOS`."""
    state = DEMOS[name]()
    return Snapshot(state, fit_surfaces(state, progress))


def create_empty_drawing() -> SurfacesSnapshot:
    """Return an empty plane. Its dimension is fixed at 1, because even a tangled stroke is a curve."""
    samples = SampleSet.create_unlabelled("Drawing", np.empty((0, 2)))
    state = SurfacesState.from_samples(samples, SurfaceSettings(dimension=1))
    return Snapshot(state, fit_surfaces(state, ignore_progress))


def _create_shape_demo(
    shape: Shape, sample_count: int, settings: SurfaceSettings | None = None
) -> SurfacesState:
    points = shape.sample(sample_count, DEMO_NOISE[shape])
    samples = SampleSet.create_unlabelled(shape.name, points, demo_name=shape.name)
    return SurfacesState.from_samples(samples, settings)


def _create_lips_demo() -> SurfacesState:
    """Sample the lip tracker's surface along each patch's first three axes, which hold most variance."""
    from bilinear_studio.io.lips.model import shipped_lip_model

    surface = shipped_lip_model().surface
    rng = np.random.default_rng(0)
    patch_indices = rng.integers(len(surface.centres), size=_LIP_SAMPLE_COUNT)
    coordinates = rng.normal(size=(_LIP_SAMPLE_COUNT, 3)).clip(-2, 2) * surface.spreads[patch_indices, :3]
    offsets = np.vecmat(coordinates, surface.axes[patch_indices, :3])
    points = surface.project(surface.centres[patch_indices] + offsets)
    columns = tuple(f"{axis}{index}" for index in range(points.shape[1] // 2) for axis in "xy")
    return SurfacesState.from_samples(SampleSet.create_unlabelled("Lip space", points, columns, LIPS_DEMO))


def _create_glyphs_demo() -> SurfacesState:
    """Rotate and translate three letters. The images of each lie on a two-dimensional surface."""
    from scipy.ndimage import gaussian_filter, map_coordinates

    from bilinear_studio.glyphs.shape_blending import render_centred_glyph
    from bilinear_studio.io.fonts.library import demo_typeface

    angles, shifts = np.meshgrid(
        np.radians(np.linspace(-25, 25, _GLYPH_ANGLE_COUNT)), np.linspace(-0.1, 0.1, _GLYPH_SHIFT_COUNT)
    )
    y, x = 1.2 * (np.indices((_GLYPH_SAMPLE_SIZE,) * 2).reshape(2, -1) / (_GLYPH_SAMPLE_SIZE - 1) * 2 - 1)
    positions = (x - shifts.reshape(-1, 1) + 1j * y) * np.exp(1j * angles.reshape(-1, 1))
    pixel_coordinates = (np.stack([positions.imag, positions.real]) + 1) * (_GLYPH_RENDER_SIZE - 1) / 2
    glyphs = demo_typeface().glyphs
    images = [
        gaussian_filter(render_centred_glyph(glyphs[letter], _GLYPH_RENDER_SIZE), 2.5)
        for letter in _GLYPH_LETTERS
    ]
    columns = tuple(f"p{index}" for index in range(_GLYPH_SAMPLE_SIZE**2))
    samples = SampleSet(
        source=SampleSource("Turned glyphs", columns, _GLYPH_LETTERS),
        points=np.vstack(
            [map_coordinates(image, pixel_coordinates, order=1) for image in images], dtype=float
        ),
        labels=np.repeat(np.arange(len(_GLYPH_LETTERS)), angles.size),
        demo_name=GLYPHS_DEMO,
    )
    settings = SurfaceSettings(dimension=2, patch_count=40, neighbour_count=24)
    return SurfacesState.from_samples(samples, settings)


FIRST_DEMO = "Curve (figure 4)"
DEMOS: dict[str, Callable[[], SurfacesState]] = {
    FIRST_DEMO: partial(_create_shape_demo, CURVE, 200, FIGURE_4_SETTINGS),
    "Sphere": partial(_create_shape_demo, SPHERE, 1000, FIGURE_5_SETTINGS),
    "Torus": partial(_create_shape_demo, TORUS, 1200),
    "Helix": partial(_create_shape_demo, HELIX, 300),
    "Lip space": _create_lips_demo,
    "Turned glyphs": _create_glyphs_demo,
}
