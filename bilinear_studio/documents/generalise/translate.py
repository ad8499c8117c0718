"""The Translate document: a photo or one of the grid's cells, and the new row and column that it gives."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Self, override

import msgspec
import numpy as np

from bilinear_studio.bilinear.grid import CellIndex, Grid
from bilinear_studio.bilinear.translate.detail import find_light_factor
from bilinear_studio.bilinear.translate.placement import Placement, guess_placement
from bilinear_studio.bilinear.translate.translator import TRANSLATION_METHODS
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Task, TaskRunner
from bilinear_studio.documents.generalise.grid_task import (
    CellLabels,
    GridTaskDocument,
    GridTaskState,
    OpenedGrid,
    get_cell_labels,
)
from bilinear_studio.documents.grid_changes import LabelMap
from bilinear_studio.io.grids.framing import FULL_CROP_BOX
from bilinear_studio.io.grids.source import CropBox, GridSource
from bilinear_studio.io.images import read_picture
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import check_stored, decode_record, encode_record, get_stored_array
from bilinear_studio.workflows.photos import place_photo
from bilinear_studio.workflows.translation import (
    TranslationEvaluation,
    TranslationEvaluator,
    is_relighting_method,
)

DEFAULT_METHOD = TRANSLATION_METHODS.default.name

MIN_REDUCED_PHOTO_SIDE = 768
"""A larger photo is reduced, but its shorter side stays at least this many pixels long."""

_PHOTO_ARRAY = "photo"
_SETTINGS_ARRAY = "learnt"


@dataclass(frozen=True, eq=False)
class Photo:
    """`pixels` is uint8, [h, w] or [h, w, 3]. A photo from a project has no `path`."""

    name: str
    pixels: np.ndarray
    path: Path | None = None


@dataclass(frozen=True)
class TranslateState(GridTaskState[TranslationEvaluator]):
    """The input is `photo` at `placement`, or without one, the grid's cell `cell_labels`."""

    cell_labels: CellLabels = ()
    photo: Photo | None = None
    placement: Placement = field(default_factory=Placement)

    @cached_property
    def cell(self) -> CellIndex:
        """The indices of `cell_labels`, or of a typical cell if the grid lacks that one."""
        cells = self.find_observed_cells([self.cell_labels])
        return cells[0] if cells else self.solver.typical_cell

    @property
    @override
    def has_unmatched_cells(self) -> bool:
        return get_cell_labels(self.layout, self.cell) != self.cell_labels

    def replace_cell(self, cell: CellIndex) -> Self:
        return replace(self, cell_labels=get_cell_labels(self.layout, cell))

    def replace_photo(self, photo: Photo, placement: Placement) -> Self:
        """The first photo on a grid with lights is relit: the default would lose a smile that no row has."""
        method = self.method
        if method == DEFAULT_METHOD and not self.photo and find_light_factor(self.layout) is not None:
            method = next(filter(is_relighting_method, TRANSLATION_METHODS.names))
        return replace(self, method=method, photo=photo, placement=placement)


_Shift = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class _StoredTranslate(msgspec.Struct):
    """The field names are the stored keys: see docs/formats.md.

    `paper` and `relight` are read if `method` is absent.
    """

    cell: tuple[str, str]
    photo: str | None
    shift: tuple[_Shift, _Shift]
    scale: Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)]
    paper: bool
    relight: bool = False
    method: str | None = None


class TranslateDocument(GridTaskDocument[TranslateState, TranslationEvaluation]):
    """The work of the Translate page.

    Attributes:
        pending_photo_path: A photo for the grid that is being opened. If it is set before that grid has been
            read, the first result is the photo's, which saves the fit without a row and a column.
    """

    TASK_TITLE = "Translating"
    METHODS = TRANSLATION_METHODS

    def __init__(self, runner: TaskRunner) -> None:
        super().__init__(runner)
        self.pending_photo_path: Path | None = None
        self._shown_solver: TranslationEvaluator | None = None
        self.source_changed.connect(self._on_source_changed)

    @property
    @override
    def input_paths(self) -> list[Path]:
        photo = self.state.photo
        photo_paths = [photo.path] if photo and photo.path else []
        return super().input_paths + photo_paths

    def set_input_cell(self, cell: CellIndex) -> None:
        """Make `cell` the input, or raise an `InputError` if the grid has no image there."""
        if not self.state.solver.observed_mask[cell]:
            labels = get_cell_labels(self.state.layout, cell)
            raise InputError(f"The grid has no picture of {' · '.join(labels)}.")
        self.commit_state("choice of picture", self.state.replace_cell(cell))

    def set_photo(self, photo: Photo, placement: Placement) -> None:
        self.commit_state("new photo", self.state.replace_photo(photo, placement))

    def remove_photo(self) -> None:
        self.commit_state("removal of the photo", replace(self.state, photo=None))

    def preview_placement(self, placement: Placement) -> None:
        self.preview_state(replace(self.state, placement=placement))

    def commit_placement(self) -> None:
        self.commit_state("move of the photo")

    @override
    def create_task(self, state: TranslateState) -> Task[TranslationEvaluation]:
        return partial(_translate_input, state)

    @override
    def is_user_edit(self, before: TranslateState, after: TranslateState) -> bool:
        return (before.photo, before.placement) != (after.photo, after.placement)

    @override
    def create_solver(self, grid: Grid, stored_arrays: Mapping[str, np.ndarray]) -> TranslationEvaluator:
        return TranslationEvaluator(grid, stored_arrays.get(_SETTINGS_ARRAY))

    @override
    def create_initial_state(self, source: OpenedGrid[TranslationEvaluator]) -> TranslateState:
        state = TranslateState(source, DEFAULT_METHOD)
        state = state.replace_cell(state.solver.typical_cell)
        if path := self.pending_photo_path:
            with suppress(InputError, OSError):  # The photo stays pending, and reading it again reports this.
                state = state.replace_photo(*load_photo(path, state.solver))
        return state

    @override
    def transfer_state(
        self, state: TranslateState, source: OpenedGrid[TranslationEvaluator], label_map: LabelMap
    ) -> TranslateState:
        new_state = replace(state, source=source)
        solver = new_state.solver
        cell = label_map.map_cell(state.cell)
        new_state = new_state.replace_cell(
            cell if cell and solver.observed_mask[cell] else solver.typical_cell
        )
        if is_relighting_method(state.method) and find_light_factor(new_state.layout) is None:
            new_state = replace(new_state, method=DEFAULT_METHOD)
        if not state.photo:
            return new_state
        assert isinstance(state.source.origin, GridSource) and isinstance(source.origin, GridSource)
        placement = _transfer_placement(
            state.placement,
            state.photo.pixels.shape,
            old_crop=state.source.origin.crop,
            old_shape=state.solver.image_shape,
            new_crop=source.origin.crop,
            new_shape=solver.image_shape,
        )
        return replace(new_state, placement=placement)

    @override
    def list_choices(self, state: TranslateState) -> list[str]:
        return ["photo"] if state.photo else []

    @override
    def encode_state(self) -> SerializedState:
        """The photo is stored whole, so that the project does not depend on its file."""
        state = self.state
        style, content = state.cell_labels
        stored = _StoredTranslate(
            cell=(style, content),
            photo=state.photo.name if state.photo else None,
            shift=state.placement.shift,
            scale=state.placement.scale,
            paper=state.method == "paper",
            relight=state.method == "relight",
            method=state.method,
        )
        arrays = {_PHOTO_ARRAY: state.photo.pixels} if state.photo else {}
        if self.result:
            settings = self.result.validated_settings
        else:
            settings = state.source.stored_arrays.get(_SETTINGS_ARRAY)
        if settings is not None:
            arrays[_SETTINGS_ARRAY] = settings
        return SerializedState(encode_record(stored), arrays)

    @override
    def decode_state(
        self, serialized: SerializedState, source: OpenedGrid[TranslationEvaluator]
    ) -> TranslateState:
        stored = decode_record(_StoredTranslate, serialized.state)
        method = _get_stored_method(stored)
        self.check_stored_method(method)
        if _SETTINGS_ARRAY in serialized.arrays:
            get_stored_array(serialized.arrays, _SETTINGS_ARRAY, (None,), allow_nan=True)
        return TranslateState(
            source,
            method,
            cell_labels=stored.cell,
            photo=Photo(stored.photo, _get_stored_pixels(serialized.arrays)) if stored.photo else None,
            placement=Placement(stored.shift, stored.scale),
        )

    def _on_source_changed(self) -> None:
        if self._shown_solver:
            self._shown_solver.clear_cache()  # The history keeps the previous grid, but needs no fit of it.
        self._shown_solver = self.state.source.solver
        photo = self.state.photo
        if self.pending_photo_path and photo and photo.path == self.pending_photo_path:
            self.pending_photo_path = None
            self.edited.emit()


def load_photo(path: Path, solver: TranslationEvaluator) -> tuple[Photo, Placement]:
    """Read a photo, and align it with the grid's mean. One of the grid's own size is taken as aligned."""
    pixels = read_picture(path, MIN_REDUCED_PHOTO_SIDE).clip(0, 255).round().astype(np.uint8)
    is_aligned = pixels.shape[:2] == solver.image_shape[:2]
    placement = Placement() if is_aligned else guess_placement(pixels, solver.mean_image)
    return Photo(path.name, pixels, path), placement


def _translate_input(state: TranslateState, progress: Progress) -> TranslationEvaluation:
    solver = state.solver
    if state.photo is None:
        return solver.translate_cell(state.cell, state.method, progress)
    image = place_photo(state.photo.pixels, solver.image_shape, state.placement)
    return solver.translate_image(image, state.method, progress)


def _get_stored_method(stored: _StoredTranslate) -> str:
    if stored.method is not None:
        return stored.method
    if stored.paper:
        return "paper"
    return "relight" if stored.relight else DEFAULT_METHOD


def _get_stored_pixels(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    is_colour = _PHOTO_ARRAY in arrays and arrays[_PHOTO_ARRAY].ndim == 3
    shape = (None, None, 3) if is_colour else (None, None)
    pixels = get_stored_array(arrays, _PHOTO_ARRAY, shape, kinds="uif")
    check_stored(pixels.size, f"the array {_PHOTO_ARRAY} is empty")
    return pixels.astype(np.uint8, copy=False)


def _transfer_placement(
    placement: Placement,
    photo_shape: tuple[int, ...],
    *,
    old_crop: CropBox | None,
    old_shape: tuple[int, ...],
    new_crop: CropBox | None,
    new_shape: tuple[int, ...],
) -> Placement:
    """Return the placement that keeps the photo over the same part of the uncropped images.

    The shapes are [height, width(, 3)] in pixels, of the photo and of the grid before and after the change.
    """
    old_corners = np.reshape(old_crop or FULL_CROP_BOX, (2, 2))
    new_corners = np.reshape(new_crop or FULL_CROP_BOX, (2, 2))
    # The uncropped width and height, in each grid's pixels.
    old_size = np.array(old_shape[1::-1]) / np.ptp(old_corners, axis=0)
    new_size = np.array(new_shape[1::-1]) / np.ptp(new_corners, axis=0)
    photo_centre = old_corners.mean(axis=0) + np.array(placement.shift) / old_size
    right, down = ((photo_centre - new_corners.mean(axis=0)) * new_size).tolist()
    zoom = placement.zoom(photo_shape, old_shape) * float(np.mean(new_size / old_size))
    return Placement((right, down), zoom / Placement().zoom(photo_shape, new_shape))
