"""The immutable state of the Surfaces document: the samples, the displayed axes and the fit settings."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bilinear_studio.surfaces.learn import SURFACE_METHODS, compute_column_units

LIPS_DEMO = "lips"
GLYPHS_DEMO = "glyphs"
IMAGE_DEMOS = (LIPS_DEMO, GLYPHS_DEMO)
"""The demos whose points can be drawn as images."""
MAX_PRINCIPAL_AXES = 6
MAX_SETTING_COUNT = 9999
MAX_STATISTICS_SAMPLES = 3000
"""The number of samples that suffices for the centre, scale and principal axes of a view."""


@dataclass(frozen=True, eq=False)
class SampleSource:
    """The opened table, demo or drawing. Strokes change the samples, but not their source.

    Attributes:
        name: The title shown to the user.
        columns: The names of the D coordinates.
        classes: The class names. Unlabelled samples have one class, with an empty name.
        path: The file that the samples were read from, which an export must not replace.
    """

    name: str
    columns: tuple[str, ...]
    classes: tuple[str, ...] = ("",)
    path: Path | None = None

    @property
    def has_classes(self) -> bool:
        return len(self.classes) > 1


@dataclass(frozen=True, eq=False)
class SampleSet:
    """Labelled points.

    Attributes:
        source: Their origin, and the names of their columns and classes.
        points: Shape [N, D].
        labels: Indices into `source.classes`, shape [N].
        demo_name: The name of the analytic shape that the points lie on, one of `IMAGE_DEMOS`, or "".
        is_drawn: Whether strokes have changed the points, so that no file or demo can restore them.
    """

    source: SampleSource
    points: np.ndarray
    labels: np.ndarray
    demo_name: str = ""
    is_drawn: bool = False

    @classmethod
    def create_unlabelled(
        cls, name: str, points: np.ndarray, columns: tuple[str, ...] = (), demo_name: str = ""
    ) -> SampleSet:
        """Return `points` [N, D] as one class. Up to three `columns` are named x, y and z by default."""
        source = SampleSource(name, columns or tuple("xyz"[: points.shape[1]]))
        return cls(source, points, np.zeros(len(points), int), demo_name)

    def select_points(self, mask: np.ndarray) -> SampleSet:
        """Return the samples at which `mask` [N] is true."""
        return self._replace_points(self.points[mask], self.labels[mask])

    def append_points(self, points: np.ndarray, label: int) -> SampleSet:
        """Return the samples followed by `points` [K, D], all of the class index `label`."""
        labels = np.append(self.labels, np.full(len(points), label))
        return self._replace_points(np.vstack([self.points, points]), labels)

    def _replace_points(self, points: np.ndarray, labels: np.ndarray) -> SampleSet:
        # Edited points can still be drawn as images, but no longer lie on an analytic shape.
        demo_name = self.demo_name if self.demo_name in IMAGE_DEMOS else ""
        return replace(self, points=points, labels=labels, demo_name=demo_name, is_drawn=True)


@dataclass(frozen=True)
class SurfaceSettings:
    """The arguments of `learn_surface`. A count that is None is selected from the samples."""

    method: str = SURFACE_METHODS.default.name
    dimension: int | None = None
    patch_count: int | None = None
    neighbour_count: int | None = None
    scale_columns: bool = False


FIGURE_4_SETTINGS = SurfaceSettings(patch_count=16)
FIGURE_5_SETTINGS = SurfaceSettings(patch_count=100)


@dataclass(frozen=True)
class SurfacesState:
    """All that the user chose or drew.

    Attributes:
        samples: The points to fit.
        axes: The 2 or 3 displayed axes. Each is a column index, or -k for the k-th principal axis.
        settings: The parameters of the fit.
    """

    samples: SampleSet
    axes: tuple[int, ...]
    settings: SurfaceSettings

    @classmethod
    def from_samples(cls, samples: SampleSet, settings: SurfaceSettings | None = None) -> SurfacesState:
        """Return the initial state, which shows up to three columns, or else three principal axes."""
        column_count = len(samples.source.columns)
        axes = tuple(range(column_count)) if column_count <= 3 else (-1, -2, -3)
        return cls(samples, axes, settings or SurfaceSettings())

    def replace_samples(self, samples: SampleSet) -> SurfacesState:
        """Return the state after a stroke. The paper's patch counts suit only its samples, and are reset."""
        is_preset = self.samples.demo_name and self.settings in (FIGURE_4_SETTINGS, FIGURE_5_SETTINGS)
        return replace(self, samples=samples, settings=SurfaceSettings() if is_preset else self.settings)

    @property
    def column_units(self) -> np.ndarray:
        """The unit length [D] of each column."""
        points = subsample_rows(self.samples.points, MAX_STATISTICS_SAMPLES)
        return compute_column_units(points, scale=self.settings.scale_columns and len(points) > 1)


def subsample_rows(rows: np.ndarray, max_count: int) -> np.ndarray:
    """Return a view of at most `max_count` evenly spaced `rows`."""
    return rows[:: 1 + len(rows) // max_count]
