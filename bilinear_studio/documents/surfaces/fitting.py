"""The result of the Surfaces document: a surface for each class, with the geometry needed to draw it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.documents.surfaces.state import SurfacesState
from bilinear_studio.surfaces.learn import learn_surface
from bilinear_studio.surfaces.queries.classes import ClassSurfaces, learn_classes
from bilinear_studio.surfaces.queries.graph import get_surface_graph
from bilinear_studio.surfaces.surface import Surface

_LEARNING_FRACTION = 0.7  # Of the progress. The rest is for the geometry.


@dataclass(frozen=True, eq=False)
class ClassFit:
    """The surface of one class, in the units of the samples.

    Attributes:
        surface: The learned surface.
        label: The class index.
        nodes: Points that cover the surface, shape [M, D]. Any prefix of them covers it evenly.
        tangents: Tangents at `nodes`, as long as the spacing between them, shape [M, 1 or 2, D].
    """

    surface: Surface
    label: int
    nodes: np.ndarray
    tangents: np.ndarray

    @property
    def dimension(self) -> int:
        return self.surface.dimension

    @property
    def patch_count(self) -> int:
        return len(self.surface.centres)


@dataclass(frozen=True, eq=False)
class SurfaceFitResult:
    """The surfaces of a state.

    Attributes:
        state: The state that was fitted.
        class_fits: One fit for each class that has samples, in the order of `classifier.labels`.
        classifier: The nearest-surface classifier, if two or more classes have samples.
        message: The reason why `class_fits` is empty, for the user.
    """

    state: SurfacesState
    class_fits: tuple[ClassFit, ...] = ()
    classifier: ClassSurfaces | None = None
    message: str = ""

    @cached_property
    def nodes(self) -> np.ndarray:
        """The nodes [M, D] of all classes."""
        no_points = self.state.samples.points[:0]
        return np.vstack([no_points, *(fit.nodes for fit in self.class_fits)])

    @property
    def patch_count(self) -> int:
        return sum(fit.patch_count for fit in self.class_fits)


def fit_surfaces(state: SurfacesState, progress: Progress) -> SurfaceFitResult:
    """Fit each class of `state`.

    Samples that define no surface give a result with a `message`, and raise no error, because the user may
    be about to draw more.
    """
    if not len(state.samples.points):
        return SurfaceFitResult(state, message="Draw a curve, or drop a table of samples here.")
    try:
        surfaces, classifier = _learn_surfaces(state, scale_progress(progress, 0, _LEARNING_FRACTION))
    except InputError as error:
        return SurfaceFitResult(state, message=str(error))
    geometry_progress = scale_progress(progress, _LEARNING_FRACTION, 1)
    class_fits = []
    for index, (label, surface) in enumerate(surfaces.items()):
        geometry_progress(index / len(surfaces))
        graph = get_surface_graph(surface)
        tangents = graph.compute_tangents(graph.nodes)[:, :2] * graph.spacing * surface.units
        class_fits.append(ClassFit(surface, label, graph.nodes * surface.units, tangents))
    return SurfaceFitResult(state, tuple(class_fits), classifier)


def _learn_surfaces(
    state: SurfacesState, progress: Progress
) -> tuple[dict[int, Surface], ClassSurfaces | None]:
    """Return the surfaces by class index, and their classifier if there are several."""
    samples = state.samples
    settings = state.settings
    if len(np.unique(samples.labels)) == 1:
        surface = learn_surface(
            samples.points,
            method=settings.method,
            dimension=settings.dimension,
            patches=settings.patch_count,
            neighbours=settings.neighbour_count,
            scale=settings.scale_columns,
            progress=progress,
        )
        return {int(samples.labels[0]): surface}, None
    class_names = samples.source.classes
    classifier = learn_classes(
        samples.points,
        np.array(class_names)[samples.labels],
        method=settings.method,
        dimension=settings.dimension,
        patches=settings.patch_count,
        neighbours=settings.neighbour_count,
        scale=settings.scale_columns,
        progress=progress,
    )
    units = classifier.scale
    surfaces = {
        class_names.index(name): replace(surface, centres=surface.centres * units, scales=units)
        for name, surface in zip(classifier.labels, classifier.surfaces, strict=True)
    }
    return surfaces, classifier
