"""The import being prepared: its source, and the preview that is recomputed after each change."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QObject, Signal

from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.io.grids.framing import FULL_CROP_BOX, ImageFraming
from bilinear_studio.io.grids.source import CropBox, GridSource, SkippedFile
from bilinear_studio.workflows.grid_preview import GridPreview, GridPreviewer, PreviewThumbnail


class ImportDraft(QObject):
    """The model behind the import dialog's cards.

    Attributes:
        source: The import settings, with those that the latest preview inferred filled in.
        is_edited: Whether the user has changed any setting.
        preview: The latest preview, which lags behind `source`.
        unreadable_files: The images whose thumbnails failed, by file name.
        crop_box: The crop on show, which differs from `source.crop` during a drag.
        current_cell: The row and the column of the selected preview cell.
    """

    preview_changed = Signal()
    thumbnails_changed = Signal()
    """Thumbnails arrived, or `crop_box` changed."""
    current_cell_changed = Signal()
    failed = Signal(str)

    def __init__(self, source: GridSource, parent: QObject) -> None:
        super().__init__(parent)
        self.source = source
        self.is_edited = False
        self.preview: GridPreview | None = None
        self.unreadable_files: dict[str, SkippedFile] = {}
        self.crop_box = source.crop or FULL_CROP_BOX
        self.current_cell = (0, 0)
        self._thumbnails: dict[int, PreviewThumbnail] = {}
        self._previewer = GridPreviewer()
        self.preview_job = Job(self)
        self.thumbnail_job = Job(self)
        self.preview_job.failed.connect(self.failed)
        self.thumbnail_job.failed.connect(self.failed)

    @property
    def is_ready(self) -> bool:
        """Whether `source` has been previewed without an error."""
        return self.preview is not None and not self.preview.error_message and not self.preview_job.is_busy

    def set_source(self, source: GridSource) -> None:
        """Apply an edit of the user's."""
        self.is_edited |= source != self.source
        self.source = source
        self.update_preview()

    def update_preview(self) -> None:
        source = self.source
        self.preview_job.start(
            lambda progress: self._previewer.create_preview(source, progress),
            self._on_preview_ready,
            "Reading",
        )

    def preview_crop(self, box: CropBox) -> None:
        self.crop_box = box
        self.thumbnails_changed.emit()

    def commit_crop(self, box: CropBox) -> None:
        self.preview_crop(box)
        if box != (self.source.crop or FULL_CROP_BOX):
            self.set_source(replace(self.source, crop=None if box == FULL_CROP_BOX else box))

    def set_alignment_points(self, coordinates: tuple[float, float, float, float]) -> None:
        """Set the current image's x, y, x, y, and select the next unmarked image in column-major order."""
        name = self.get_file_name(*self.current_cell)
        if not (self.preview and name):
            return
        points_by_name = {points[0]: points for points in self.source.points}
        points_by_name[name] = (name, *coordinates)
        self.set_source(replace(self.source, points=tuple(points_by_name.values())))
        row_count, column_count = self.preview.observation_indices.shape
        current_row, current_column = self.current_cell
        for index in range(current_column * row_count + current_row + 1, row_count * column_count):
            column, row = divmod(index, row_count)
            next_name = self.get_file_name(row, column)
            if next_name and next_name not in points_by_name:
                self.select_cell(row, column)
                return

    def select_cell(self, row: int, column: int) -> None:
        self.current_cell = (row, column)
        self.current_cell_changed.emit()

    def get_observation_index(self, row: int, column: int) -> int | None:
        """Return the index of the observation that a cell shows, or None if it is empty."""
        if not self.preview or not self.preview.observation_indices.size:
            return None
        index = int(self.preview.observation_indices[row, column])
        return index if index >= 0 else None

    def get_file_name(self, row: int, column: int) -> str:
        """Return the name of a cell's image, or "" if it has none."""
        index = self.get_observation_index(row, column)
        images = self.preview.images if self.preview else None
        return images.names[index] if images and index is not None else ""

    def get_thumbnail(self, row: int, column: int) -> PreviewThumbnail | None:
        index = self.get_observation_index(row, column)
        return None if index is None else self._thumbnails.get(index)

    def get_observation(self, row: int, column: int) -> np.ndarray | None:
        """Return a cell's curve or cropped thumbnail, or None if it has none yet."""
        curves = self.preview.curves if self.preview else None
        if curves is not None and self.get_observation_index(row, column) is not None:
            curve: np.ndarray = curves[row, column]
            return curve
        if thumbnail := self.get_thumbnail(row, column):
            shape = thumbnail.pixels.shape
            return ImageFraming.from_shape(shape, self.crop_box, max(shape)).crop_image(thumbnail.pixels)
        return None

    def _on_preview_ready(self, preview: GridPreview) -> None:
        previous = self.preview
        self.preview = preview
        if preview.source_index:
            self.source = preview.source_index.source
        previous_images = previous.images if previous else None
        if not (previous_images and preview.images and previous_images.names == preview.images.names):
            self._thumbnails = {}
        if not (previous and previous.observation_indices.shape == preview.observation_indices.shape):
            self.current_cell = _select_default_cell(preview.observation_indices)
        self.thumbnail_job.start_stream(
            lambda progress: self._previewer.iterate_thumbnails(preview, progress),
            self._on_thumbnails_ready,
            title="Previewing",
        )
        self.preview_changed.emit()

    def _on_thumbnails_ready(self, results: list[PreviewThumbnail | SkippedFile]) -> None:
        for result in results:
            if isinstance(result, PreviewThumbnail):
                self._thumbnails[result.observation_index] = result
            else:
                self.unreadable_files[result.file] = result
        self.thumbnails_changed.emit()


def _select_default_cell(observation_indices: np.ndarray) -> tuple[int, int]:
    """Return the middle of the first row: probably a frontal view, as a factor's ends are its extremes."""
    filled_columns = np.flatnonzero(observation_indices[:1] >= 0)
    column = int(filled_columns[len(filled_columns) // 2]) if len(filled_columns) else 0
    return 0, column
