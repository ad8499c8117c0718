"""Reading and fitting what Explore opens. These functions run on a worker thread."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from bilinear_studio.bilinear.fit import Fitter
from bilinear_studio.bilinear.grid import Layout
from bilinear_studio.bilinear.model import Model
from bilinear_studio.core.errors import InputError, format_count
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.explore.renderer import ModelRenderer
from bilinear_studio.documents.explore.state import (
    ExploreState,
    LoadedDataset,
    ModelSettings,
    create_initial_state,
    select_initial_cell,
    transfer_state,
)
from bilinear_studio.documents.grid_changes import LabelMap, match_labels
from bilinear_studio.documents.grid_origin import DEMO_GRIDS, GridLoadResult, GridOrigin, load_grid_origin
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.models import load_model

type ExploreSnapshot = Snapshot[ExploreState, ModelRenderer]

FULL_RANK_DEMOS = ("turntable",)
"""Rendered without noise, so that no component should be truncated."""

# The cumulative progress after reading a grid, and after preprocessing it. Fitting takes the rest.
READ_PROGRESS = 0.55
PREPROCESS_PROGRESS = 0.8

_prefetched_snapshots: dict[GridOrigin, Future[ExploreSnapshot]] = {}


def open_first_demo_early() -> None:
    """Start fitting the first demo while Qt is still being imported. `open_grid` collects the result."""
    name = next(iter(DEMO_GRIDS))
    _prefetched_snapshots[name] = ThreadPoolExecutor(1).submit(_read_and_fit_grid, name, ignore_progress)


def open_grid(origin: GridOrigin, progress: Progress) -> ExploreSnapshot:
    """Read the grid of `origin`, and fit its default model."""
    if future := _prefetched_snapshots.pop(origin, None):
        return future.result()
    return _read_and_fit_grid(origin, progress)


def open_model_file(path: Path) -> ExploreSnapshot:
    """Load the model at `path`, without its grid."""
    model = load_model(path)
    return Snapshot(create_initial_state(LoadedDataset(path), model), create_renderer(model))


def reimport_grid(
    source: GridSource, state: ExploreState, old_layout: Layout, progress: Progress
) -> ExploreSnapshot:
    """Read the open files as `source` says, and carry over as much of `state` as still applies."""
    loaded, fitter = _read_grid(source, progress)
    old_source = state.dataset.origin
    assert isinstance(old_source, GridSource) and isinstance(loaded.origin, GridSource)
    label_map = match_labels(old_source, old_layout, loaded.origin, loaded.grid.layout)
    model = _fit_mapped_settings(
        fitter, state.settings, label_map, scale_progress(progress, PREPROCESS_PROGRESS, 1)
    )
    initial = create_initial_state(LoadedDataset(loaded.origin, fitter), model)
    return Snapshot(transfer_state(state, label_map, initial), create_renderer(model), loaded.notes)


def read_grid_of_model(
    source: GridSource, model: Model, progress: Progress
) -> tuple[LoadedDataset, tuple[str, ...]]:
    """Return the grid that `model` was fitted to, and notes for the user if its cells have changed.

    Raises:
        InputError: `source` cannot be read, or has other labels or sizes than `model`.
    """
    loaded, fitter = _read_grid(source, progress)
    if loaded.grid.layout != model.layout:
        raise InputError(f"{source.path} does not have the labels and sizes that the model was fitted to.")
    dataset = LoadedDataset(loaded.origin, fitter)
    changed_count = int((loaded.grid.counts != model.counts).sum())
    if not changed_count:
        return dataset, ()
    note = (
        f"{source.path.name} has lost or gained observations in {format_count(changed_count, 'cell')}. "
        "This is the model as saved."
    )
    return dataset, (note, *loaded.notes)


def create_renderer(model: Model) -> ModelRenderer:
    return ModelRenderer(model, model.cell(select_initial_cell(model)))


def _read_grid(origin: GridOrigin, progress: Progress) -> tuple[GridLoadResult, Fitter]:
    loaded = load_grid_origin(origin, scale_progress(progress, 0, READ_PROGRESS))
    return loaded, Fitter(loaded.grid, scale_progress(progress, READ_PROGRESS, PREPROCESS_PROGRESS))


def _read_and_fit_grid(origin: GridOrigin, progress: Progress) -> ExploreSnapshot:
    loaded, fitter = _read_grid(origin, progress)
    ranks = loaded.grid.layout.shape if origin in FULL_RANK_DEMOS else None
    model = fitter.fit(ranks, progress=scale_progress(progress, PREPROCESS_PROGRESS, 1))
    state = create_initial_state(LoadedDataset(loaded.origin, fitter), model)
    return Snapshot(state, create_renderer(model), loaded.notes)


def _fit_mapped_settings(
    fitter: Fitter, settings: ModelSettings, label_map: LabelMap, progress: Progress
) -> Model:
    """Fit with the style of `settings` if its factor remains, and with its ranks if every label does."""
    factor_indices = label_map.factor_indices
    style = factor_indices[settings.style] if factor_indices and settings.style is not None else None
    if label_map.is_bijective:
        ranks = [rank for _, rank in sorted(zip(factor_indices, settings.ranks, strict=True))]
        with suppress(InputError):  # Fewer features may not allow these ranks.
            return fitter.fit(ranks, style, progress)
    return fitter.fit(None, style, progress)
