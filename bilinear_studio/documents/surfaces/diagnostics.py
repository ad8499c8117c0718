"""The curves of the surface paper's figure 6, for the first class of the open samples.

Each function returns a `DiagnosticCurves`, or a sentence that tells the user why there are none.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.documents.surfaces.fitting import SurfaceFitResult
from bilinear_studio.documents.surfaces.sources import DEMO_NOISE
from bilinear_studio.surfaces.dimension import compute_principal_values, subsample_indices
from bilinear_studio.surfaces.learn import learn_surface
from bilinear_studio.surfaces.shapes import ErrorCurve, Shape, error_curve

_MAX_SAMPLES = 2000
_MAX_NEIGHBOURS = 128
_SHAPE_SAMPLE_COUNTS = (50, 100, 200, 400, 800)
_NO_SURFACE_MESSAGE = "There is no surface to measure yet."
_TOO_FEW_SAMPLES_MESSAGE = "Too few samples to measure this. Add some with Draw."

_shape_error_cache: dict[tuple[Shape, str], ErrorCurve] = {}


@dataclass(frozen=True, eq=False)
class DiagnosticCurves:
    """K curves over C counts of samples or neighbours.

    Attributes:
        counts: Shape [C].
        values: Shape [C, K].
        names: The K names.
        highlighted_count: The number of leading curves that describe the surface.
        summary: A few words to show beside the title.
        has_labels: Whether the plot shows `names` beside the curves.
    """

    counts: np.ndarray
    values: np.ndarray
    names: tuple[str, ...]
    highlighted_count: int
    summary: str
    has_labels: bool = False


def compute_principal_value_curves(result: SurfaceFitResult, progress: Progress) -> DiagnosticCurves | str:
    """Return the mean local principal values as the neighbourhood grows (figure 6b)."""
    if not result.class_fits:
        return _NO_SURFACE_MESSAGE
    dimension = result.class_fits[0].dimension
    points = _sample_first_class(result)
    counts = np.geomspace(dimension + 4, _MAX_NEIGHBOURS, 7).round().astype(int).clip(max=len(points))
    counts, values = compute_principal_values(points, np.unique(counts))
    if len(counts) < 2:
        return _TOO_FEW_SAMPLES_MESSAGE
    values = values[:, : dimension + 3]
    return DiagnosticCurves(
        counts=counts,
        values=values,
        names=tuple(f"value {index + 1}" for index in range(values.shape[1])),
        highlighted_count=dimension,
        summary=f"dimension {dimension}",
    )


def compute_error_curves(result: SurfaceFitResult, progress: Progress) -> DiagnosticCurves | str:
    """Return the mean squared error of the surface and of the nearest sample, by sample count (figure 6a)."""
    if not result.class_fits:
        return _NO_SURFACE_MESSAGE
    method = result.state.settings.method
    shape = next((shape for shape in DEMO_NOISE if shape.name == result.state.samples.demo_name), None)
    try:
        if shape:
            curve = _compute_true_errors(shape, method, progress)
        else:
            points = _sample_first_class(result)
            curve = _compute_held_out_errors(points, method, result.class_fits[0].dimension, progress)
    except InputError as error:
        return str(error)
    if len(curve.counts) < 2:
        return _TOO_FEW_SAMPLES_MESSAGE
    return DiagnosticCurves(
        counts=curve.counts,
        values=np.c_[curve.surface, curve.nearest],
        names=("Surface", "Nearest sample"),
        highlighted_count=1,
        summary="from the truth" if shape else "at left-out samples",
        has_labels=True,
    )


def _sample_first_class(result: SurfaceFitResult) -> np.ndarray:
    """Return at most `_MAX_SAMPLES` distinct samples of the first class, shuffled, in the surface's units."""
    samples = result.state.samples
    fit = result.class_fits[0]
    indices = np.flatnonzero(samples.labels == fit.label)
    points = np.unique(samples.points[indices[subsample_indices(len(indices), _MAX_SAMPLES)]], axis=0)
    scaled_points: np.ndarray = points[subsample_indices(len(points), len(points))] / fit.surface.units
    return scaled_points


def _compute_true_errors(shape: Shape, method: str, progress: Progress) -> ErrorCurve:
    """Measure on new samples of `shape`. No setting but `method` affects the curve, so it is cached."""
    if (shape, method) not in _shape_error_cache:
        _shape_error_cache[shape, method] = error_curve(
            shape, _SHAPE_SAMPLE_COUNTS, method=method, noise=DEMO_NOISE[shape], draws=1, progress=progress
        )
    return _shape_error_cache[shape, method]


def _compute_held_out_errors(
    points: np.ndarray, method: str, dimension: int, progress: Progress
) -> ErrorCurve:
    """Measure on the first fifth of `points` [N, D], after training on growing subsets of the rest."""
    test_points, training_points = np.split(points, [len(points) // 5])
    min_count = max(len(training_points) // 8, 2 * dimension + 4)
    counts = []
    if len(training_points) > min_count:
        counts = sorted({round(count) for count in np.geomspace(min_count, len(training_points), 4)})
    errors = np.zeros((2, len(counts)))
    for index, count in enumerate(counts):
        subset = training_points[:count]
        subset_progress = scale_progress(progress, index / len(counts), (index + 1) / len(counts))
        surface = learn_surface(subset, method, dimension, progress=subset_progress)
        distances = [surface.distance(test_points), KDTree(subset).query(test_points)[0]]
        errors[:, index] = np.square(distances).mean(axis=1)
    return ErrorCurve(np.array(counts), *errors)
