"""Explore's part of a project file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from bilinear_studio.bilinear.fit import Fitter
from bilinear_studio.bilinear.model import Model
from bilinear_studio.core.errors import InputError, format_error
from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.explore.loading import (
    PREPROCESS_PROGRESS,
    READ_PROGRESS,
    ExploreSnapshot,
    create_renderer,
    read_grid_of_model,
)
from bilinear_studio.documents.explore.positions import Position
from bilinear_studio.documents.explore.state import Bookmark, ExploreState, LoadedDataset, ModelSettings
from bilinear_studio.documents.grid_origin import deserialize_origin, load_grid_origin, serialize_origin
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.models import deserialize_model, serialize_model
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import Index, SchemaError, check_stored, decode_record, encode_record

MAX_LABEL_WEIGHT = 1e6
"""Far beyond any slider's range, and small enough that a mixture does not overflow float32."""

type _StoredPosition = list[list[Annotated[float, msgspec.Meta(ge=-MAX_LABEL_WEIGHT, le=MAX_LABEL_WEIGHT)]]]


class _StoredBookmark(msgspec.Struct):
    name: str
    position: _StoredPosition


class _StoredExplore(msgspec.Struct, omit_defaults=True):
    """The keys of docs/formats.md, except `demo` and `source`, which `serialize_origin` writes."""

    ranks: tuple[Index, ...]
    style: Index | None
    position: _StoredPosition
    ends: tuple[tuple[Index, ...], tuple[Index, ...]]
    surface: Index | None
    pins: list[Index]
    bookmarks: list[_StoredBookmark]
    model: dict[str, Any] | None = None


def serialize_explore(state: ExploreState, model: Model, base_directory: Path) -> SerializedState:
    """Store `state`. Unless it is a demo's, `model` is stored too, so that it opens without its grid."""
    origin = state.dataset.origin
    description, arrays = (None, {}) if isinstance(origin, str) else serialize_model(model)
    record = _StoredExplore(
        ranks=state.settings.ranks,
        style=state.settings.style,
        position=_encode_position(state.position),
        ends=state.blend_cells,
        surface=state.surface_factor,
        pins=sorted(state.pins),
        bookmarks=[
            _StoredBookmark(bookmark.name, _encode_position(bookmark.position))
            for bookmark in state.bookmarks
        ],
        model=description,
    )
    stored = encode_record(record)
    if isinstance(origin, str | GridSource):
        stored |= serialize_origin(origin, base_directory)
    return SerializedState(stored, arrays)


def deserialize_explore(
    serialized: SerializedState, base_directory: Path, progress: Progress
) -> ExploreSnapshot:
    """Invert `serialize_explore`, or raise a `SchemaError`. A missing grid is not an error."""
    stored = serialized.state
    record = decode_record(_StoredExplore, stored)
    origin = deserialize_origin(stored, base_directory) if "demo" in stored or "source" in stored else None
    if isinstance(origin, str):
        return _load_demo(record, origin, progress)
    if record.model is None:
        raise SchemaError("either demo or model is required")
    model = deserialize_model(record.model, serialized.arrays)
    _validate_record(record, model.layout.shape)
    dataset = LoadedDataset(None)
    notes: tuple[str, ...] = ()
    if origin:
        try:
            dataset, notes = read_grid_of_model(origin, model, progress)
        except (InputError, OSError) as error:
            dataset = LoadedDataset(origin, error_message=format_error(error))
    settings = ModelSettings(record.ranks, record.style)
    if not _is_fitted_with(model, settings):  # The project was saved while a refit was running.
        settings = ModelSettings(model.ranks, model.style)
    return Snapshot(_decode_state(record, dataset, settings), create_renderer(model), notes)


def _load_demo(record: _StoredExplore, demo_name: str, progress: Progress) -> ExploreSnapshot:
    grid = load_grid_origin(demo_name, scale_progress(progress, 0, READ_PROGRESS)).grid
    _validate_record(record, grid.layout.shape)
    fitter = Fitter(grid, scale_progress(progress, READ_PROGRESS, PREPROCESS_PROGRESS))
    model = fitter.fit(record.ranks, record.style, scale_progress(progress, PREPROCESS_PROGRESS, 1))
    state = _decode_state(record, LoadedDataset(demo_name, fitter), ModelSettings(record.ranks, record.style))
    return Snapshot(state, create_renderer(model))


def _validate_record(record: _StoredExplore, shape: tuple[int, ...]) -> None:
    """Raise a `SchemaError` unless `record` fits a grid with the label counts `shape`."""

    def is_cell(indices: Sequence[int]) -> bool:
        return len(indices) == len(shape) and all(
            0 <= index < size for index, size in zip(indices, shape, strict=True)
        )

    check_stored(
        is_cell([rank - 1 for rank in record.ranks]),
        f"ranks must be from 1 to {shape}, got {record.ranks}",
    )
    for key, factor in (("style", record.style), ("surface", record.surface)):
        check_stored(
            factor is None or factor < len(shape),
            f"{key} must be a factor index below {len(shape)}, got {factor}",
        )
    check_stored(all(map(is_cell, record.ends)), f"ends must be cells of a {shape} grid, got {record.ends}")
    for position in (record.position, *(bookmark.position for bookmark in record.bookmarks)):
        lengths = tuple(map(len, position))
        check_stored(lengths == shape, f"each position must have {shape} weights, got {lengths}")


def _decode_state(record: _StoredExplore, dataset: LoadedDataset, settings: ModelSettings) -> ExploreState:
    return ExploreState(
        dataset=dataset,
        settings=settings,
        position=_decode_position(record.position),
        blend_cells=record.ends,
        bookmarks=tuple(
            Bookmark(bookmark.name, _decode_position(bookmark.position)) for bookmark in record.bookmarks
        ),
        surface_factor=record.surface,
        pins=frozenset(record.pins),
    )


def _encode_position(position: Position) -> _StoredPosition:
    return [weights.tolist() for weights in position]


def _decode_position(stored: _StoredPosition) -> Position:
    return tuple(np.array(weights, float) for weights in stored)


def _is_fitted_with(model: Model, settings: ModelSettings) -> bool:
    """An asymmetric model ignores its style's requested rank, which is kept for a later symmetric fit."""
    return settings.style == model.style and all(
        factor == model.style or requested == actual
        for factor, (requested, actual) in enumerate(zip(settings.ranks, model.ranks, strict=True))
    )
