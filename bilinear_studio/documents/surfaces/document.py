"""The Surfaces document: its edits, and its schema in a project file."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, override

import msgspec
import numpy as np

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Document, Snapshot, Task
from bilinear_studio.documents.surfaces.fitting import SurfaceFitResult, fit_surfaces
from bilinear_studio.documents.surfaces.state import (
    GLYPHS_DEMO,
    LIPS_DEMO,
    MAX_PRINCIPAL_AXES,
    MAX_SETTING_COUNT,
    SampleSet,
    SampleSource,
    SurfaceSettings,
    SurfacesState,
)
from bilinear_studio.io.paths import decode_path, encode_path
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import Integer, check_stored, decode_record, encode_record, get_stored_array
from bilinear_studio.surfaces.learn import SURFACE_METHODS

STALE_MESSAGE = "Learning was stopped. Change a setting to learn again."

_Count = Annotated[int, msgspec.Meta(ge=1, le=MAX_SETTING_COUNT)]


class _StoredSurfaceSettings(msgspec.Struct):
    method: str = SURFACE_METHODS.default.name
    dimension: _Count | None = None
    patches: _Count | None = None
    neighbours: _Count | None = None
    scale: bool = False


class _StoredSurfaces(msgspec.Struct):
    """The field names are the stored keys: see docs/formats.md."""

    name: str
    columns: Annotated[tuple[str, ...], msgspec.Meta(min_length=2)]
    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    demo: str
    axes: Annotated[tuple[Integer, ...], msgspec.Meta(min_length=2, max_length=3)]
    settings: _StoredSurfaceSettings
    source: str | None
    drawn: bool = False


class SurfacesDocument(Document[SurfacesState, SurfaceFitResult]):
    """Samples, and the surfaces that are fitted to them whenever they or the settings change."""

    TASK_TITLE = "Learning the surface"

    @property
    def displayed_result(self) -> SurfaceFitResult:
        """The surfaces to draw. They may lag behind a running fit, but are hidden if it was cancelled."""
        if self.is_stale:
            return SurfaceFitResult(self.state, message=STALE_MESSAGE)
        return self.result or SurfaceFitResult(self.state)

    def set_settings(self, title: str, settings: SurfaceSettings) -> None:
        """Apply `settings` as an undo step called `title`."""
        self.commit_state(title, replace(self.state, settings=settings))

    def set_axis(self, position: int, axis: int | None) -> None:
        """Display `axis` at `position` (0 to 2), or no third axis if it is None.

        If `axis` is already displayed, it swaps positions with the axis that it replaces.
        """
        axes: list[int | None] = [*self.state.axes, None][:3]
        if axis in axes:
            axes[axes.index(axis)] = axes[position]
        axes[position] = axis
        displayed_axes = tuple(entry for entry in axes if entry is not None)
        self.commit_state("Change axes", replace(self.state, axes=displayed_axes))

    def preview_samples(self, samples: SampleSet) -> None:
        """Show and fit `samples` during a stroke. `commit_state` or `cancel_preview` ends the stroke."""
        self.preview_state(self.state.replace_samples(samples), is_live=True)

    @override
    def create_task(self, state: SurfacesState) -> Task[SurfaceFitResult]:
        return partial(fit_surfaces, state)

    @override
    def get_source(self, state: SurfacesState) -> SampleSource:
        return state.samples.source

    @override
    def list_user_work(self, state: SurfacesState) -> list[str]:
        names = []
        if state.samples.is_drawn:
            names.append("drawn samples")
        if state.samples.source.path:
            names.append("imported samples")
        return names

    @override
    def has_same_result(self, first: SurfacesState, second: SurfacesState) -> bool:
        return first.samples is second.samples and first.settings == second.settings

    @override
    def revert_settings(self, state: SurfacesState, result_state: SurfacesState) -> SurfacesState:
        return replace(state, settings=result_state.settings)

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState:
        """Store the samples themselves, so that the project opens without their file."""
        samples = self.state.samples
        source = samples.source
        settings = self.state.settings
        stored = _StoredSurfaces(
            name=source.name,
            columns=source.columns,
            classes=source.classes,
            demo=samples.demo_name,
            axes=self.state.axes,
            settings=_StoredSurfaceSettings(
                method=settings.method,
                dimension=settings.dimension,
                patches=settings.patch_count,
                neighbours=settings.neighbour_count,
                scale=settings.scale_columns,
            ),
            source=encode_path(source.path, base_directory) if source.path else None,
            drawn=samples.is_drawn,
        )
        return SerializedState(encode_record(stored), {"points": samples.points, "labels": samples.labels})

    @override
    def load_snapshot(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> Snapshot[SurfacesState, SurfaceFitResult]:
        stored = decode_record(_StoredSurfaces, serialized.state)
        _check_record(stored)
        labels = get_stored_array(serialized.arrays, "labels", (None,), kinds="iu")
        points = get_stored_array(serialized.arrays, "points", (len(labels), len(stored.columns)))
        check_stored(np.isin(labels, range(len(stored.classes))).all(), "labels must be indices of classes")
        source = SampleSource(
            name=stored.name,
            columns=stored.columns,
            classes=stored.classes,
            path=decode_path(stored.source, base_directory) if stored.source else None,
        )
        samples = SampleSet(
            source=source,
            points=points.astype(float),
            labels=labels.astype(int),
            demo_name=stored.demo,
            is_drawn=stored.drawn,
        )
        settings = SurfaceSettings(
            method=stored.settings.method,
            dimension=stored.settings.dimension,
            patch_count=stored.settings.patches,
            neighbour_count=stored.settings.neighbours,
            scale_columns=stored.settings.scale,
        )
        state = SurfacesState(samples, stored.axes, settings)
        return Snapshot(state, fit_surfaces(state, progress))


def _check_record(stored: _StoredSurfaces) -> None:
    """Raise a `SchemaError` for the inconsistencies that the field types cannot express."""
    column_count = len(stored.columns)
    valid_axes = range(-min(column_count, MAX_PRINCIPAL_AXES), column_count)
    check_stored(
        all(axis in valid_axes for axis in stored.axes) and len(set(stored.axes)) == len(stored.axes),
        f"axes must be distinct, and from {valid_axes[0]} to {valid_axes[-1]}, got {stored.axes}",
    )
    check_stored(
        stored.settings.method in SURFACE_METHODS.names,
        f"settings.method must be one of {SURFACE_METHODS.names}, got {stored.settings.method!r}",
    )
    check_stored(
        len(set(stored.classes)) == len(stored.classes), f"classes must be distinct, got {stored.classes}"
    )
    check_stored(
        stored.demo != LIPS_DEMO or column_count % 2 == 0,
        f"the demo {LIPS_DEMO} needs pairs of columns, got {column_count}",
    )
    check_stored(
        stored.demo != GLYPHS_DEMO or math.isqrt(column_count) ** 2 == column_count,
        f"the demo {GLYPHS_DEMO} needs a square number of columns, got {column_count}",
    )
    check_stored("\0" not in (stored.source or ""), f"source must be a path, got {stored.source!r}")
