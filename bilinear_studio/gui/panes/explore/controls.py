"""The controls around the sliders: the kind of model, the surface switch, the blend and the sweep."""

import time

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLabel, QWidget

from bilinear_studio.bilinear.grid import CellIndex
from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.documents.explore.positions import Position, create_cell_position, format_labels
from bilinear_studio.documents.explore.sweeps import (
    Sweep,
    create_blend_sweep,
    create_bookmark_sweep,
    create_label_sweep,
    create_slider_sweep,
    format_slider_name,
)
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.panes.explore.display import StateThrottle, render_thumbnail
from bilinear_studio.gui.widgets.image import render_icon
from bilinear_studio.gui.widgets.layout import create_label, create_row, escape_tooltip
from bilinear_studio.gui.widgets.sliders import FloatSlider

BLEND_ICON_SIDE = 34
SWEEP_FRAME_RATE = 30

_MINIMUM_WIDTH_POLICY = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon


class ModelKindBox(QComboBox):
    """Item 0 is the symmetric model, and item `factor + 1` is the model that is asymmetric by `factor`."""

    def __init__(self, document: ExploreDocument, throttle: StateThrottle) -> None:
        super().__init__(minimumContentsLength=8, sizeAdjustPolicy=_MINIMUM_WIDTH_POLICY)
        self._document = document
        self.setAccessibleName("Kind of model")
        self.setToolTip(
            "Symmetric: coefficients for every factor mix one shared basis (equation 3).\n"
            "Asymmetric: each label of one factor has a basis of its own (equation 7)."
        )
        self.activated.connect(lambda index: document.set_style_factor(index - 1 if index else None))
        document.source_changed.connect(self._populate_items)
        throttle.state_changed.connect(self._update_selection)

    def _populate_items(self) -> None:
        factors = self._document.layout.factors
        self.clear()
        self.addItems(["Symmetric", *(f"Asymmetric by {factor.name}" for factor in factors)])
        self.setEnabled(self._document.dataset.fitter is not None)

    def _update_selection(self) -> None:
        style = self._document.state.settings.style
        self.setCurrentIndex(0 if style is None else style + 1)


class SurfaceBar(QWidget):
    """The switch that constrains one factor to the surface of its labels."""

    def __init__(self, document: ExploreDocument, throttle: StateThrottle) -> None:
        super().__init__()
        self._document = document
        self.check_box = QCheckBox("Stay on the surface")
        self.check_box.setToolTip(
            "Learn the curved surface that one factor's labels lie on.\n"
            "Its sliders, map, blends and sweeps then move along it."
        )
        self.factor_box = QComboBox(minimumContentsLength=5, sizeAdjustPolicy=_MINIMUM_WIDTH_POLICY)
        self.factor_box.setAccessibleName("Factor that stays on its surface")
        self.setLayout(create_row(self.check_box, create_label("of", "muted"), (self.factor_box, 1)))
        self.check_box.clicked.connect(self._request_surface)
        self.factor_box.activated.connect(self._request_surface)
        document.source_changed.connect(self._populate_factors)
        document.learning_changed.connect(self._update_controls)
        throttle.state_changed.connect(self._update_controls)

    def _request_surface(self) -> None:
        factor = self.factor_box.currentIndex() if self.check_box.isChecked() else None
        self._document.set_surface_factor(factor)

    def _populate_factors(self) -> None:
        """Preselect the factor with the most labels, which is the likeliest to sample a surface."""
        layout = self._document.layout
        self.factor_box.clear()
        self.factor_box.addItems([factor.name for factor in layout.factors])
        self.factor_box.setCurrentIndex(int(np.argmax(layout.shape)))

    def _update_controls(self) -> None:
        factor = self._document.learning_factor
        if factor is None:
            factor = self._document.state.surface_factor
        self.check_box.setChecked(factor is not None)
        if factor is not None:
            self.factor_box.setCurrentIndex(factor)


class BlendBar(QWidget):
    """A slider between the last two cells selected."""

    def __init__(self, document: ExploreDocument, throttle: StateThrottle) -> None:
        super().__init__()
        self._document = document
        self._displayed_cells: tuple[CellIndex, CellIndex] | None = None
        self._icons = (QLabel(), QLabel())
        self.slider = FloatSlider("Blend", 0, 1, accent=3)
        self.setToolTip("Blend the last two cells that you chose")
        self.setLayout(
            create_row(create_label("Blend", "muted"), self._icons[0], (self.slider, 1), self._icons[1])
        )
        self.slider.moved.connect(self._on_slider_moved)
        self.slider.sliderReleased.connect(lambda: document.commit_state("blend"))
        document.result_changed.connect(self._update_icons)
        throttle.state_changed.connect(self._update_slider)

    def _on_slider_moved(self, fraction: float) -> None:
        self._document.preview_blend(fraction)
        if not self.slider.isSliderDown():
            self._document.commit_state("blend")

    def _update_icons(self) -> None:
        document = self._document
        self._displayed_cells = document.state.blend_cells
        for icon, cell in zip(self._icons, self._displayed_cells, strict=True):
            thumbnail = render_thumbnail(document.renderer, document.model.cell(cell))
            icon.setPixmap(render_icon(thumbnail, BLEND_ICON_SIDE, self))
            icon.setToolTip(escape_tooltip(format_labels(document.layout, cell)))

    def _update_slider(self) -> None:
        """Show the blend's own fraction, or else project the position onto the line between the cells."""
        state = self._document.state
        if state.blend_cells != self._displayed_cells:
            self._update_icons()
        if state.last_blend and state.last_blend[0] is state.position:
            self.slider.set_float_value(state.last_blend[1])
            return
        layout = self._document.layout
        start, end = (np.concatenate(create_cell_position(layout, cell)) for cell in state.blend_cells)
        direction = end - start
        if direction.any():
            offset = np.concatenate(state.position) - start
            self.slider.set_float_value(float(offset @ direction / (direction @ direction)))


class SweepPlayer(QComboBox):
    """Selects and plays a sweep of the last slider moved, a factor, the blend or the bookmarks."""

    playing_changed = Signal(bool)

    def __init__(self, document: ExploreDocument, job: Job) -> None:
        """`job` computes the frames."""
        super().__init__(minimumContentsLength=8, sizeAdjustPolicy=_MINIMUM_WIDTH_POLICY)
        self.setAccessibleName("What to sweep")
        self.setToolTip("What Sweep plays and exports")
        self._document = document
        self._job = job
        self._slider = (0, 0)
        """The factor and the component of the last slider moved."""
        self._frames: list[Position] = []
        self._displayed_frame: Position | None = None
        self._start_time = 0.0
        self._timer = QTimer(
            self, interval=1000 // SWEEP_FRAME_RATE // 2, timerType=Qt.TimerType.PreciseTimer
        )
        self._timer.timeout.connect(self._show_due_frame)
        self.activated.connect(lambda _: self.stop_sweep())
        job.failed.connect(self._abort_sweep)
        document.source_changed.connect(self._populate_items)
        document.result_changed.connect(self._abort_sweep)
        document.state_changed.connect(self._on_state_changed)

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    def select_slider(self, factor: int, component: int) -> None:
        if (factor, component) != self._slider or not self.itemText(0):
            self._slider = (factor, component)
            self.setItemText(0, format_slider_name(self._document, factor, component))
        self.setCurrentIndex(0)

    def create_sweep(self) -> Sweep:
        """Return the selected sweep, or raise an `InputError` if it needs more bookmarks."""
        document = self._document
        index = self.currentIndex()
        factor_count = len(document.layout.factors)
        if index == 0:
            return create_slider_sweep(document, *self._slider)
        if index <= factor_count:
            return create_label_sweep(document, index - 1)
        return create_blend_sweep(document) if index == factor_count + 1 else create_bookmark_sweep(document)

    def play_sweep(self) -> None:
        """Start playback. Frames on a surface are slow to compute, so they play as they arrive."""
        sweep = self.create_sweep()
        self._frames = []
        self._displayed_frame = self._document.state.position
        self._start_time = time.monotonic()
        self._job.start_stream(lambda _: sweep.positions, self._frames.extend)
        self._timer.start()
        self.playing_changed.emit(True)

    def stop_sweep(self) -> None:
        """Stop playback, and commit the frame on show as one undo step."""
        if self.is_playing:
            self._abort_sweep()
            self._document.commit_state("sweep")

    def _abort_sweep(self) -> None:
        self._timer.stop()
        self._job.cancel()
        self.playing_changed.emit(False)

    def _populate_items(self) -> None:
        factor_items = [f"every {factor.name}" for factor in self._document.layout.factors]
        self.clear()
        self.addItems(["", *factor_items, "the blend", "bookmarks"])
        self.select_slider(0, 0)
        self.setCurrentIndex(2)  # Every label of the content factor.

    def _show_due_frame(self) -> None:
        due_index = int((time.monotonic() - self._start_time) * SWEEP_FRAME_RATE)
        if not self._frames or (self._job.is_busy and due_index >= len(self._frames)):
            # Wait for the next frame, rather than skip it.
            self._start_time = time.monotonic() - len(self._frames) / SWEEP_FRAME_RATE
            return
        frame = self._frames[due_index % len(self._frames)]
        if frame is not self._displayed_frame:
            self._displayed_frame = frame
            self._document.preview_position(frame)

    def _on_state_changed(self) -> None:
        """Stop when the user moves the position."""
        if self.is_playing and self._document.state.position is not self._displayed_frame:
            self._abort_sweep()
