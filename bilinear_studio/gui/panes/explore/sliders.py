"""A group of sliders for each factor, under a choice of its label and its rank."""

from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QComboBox, QSpinBox, QToolButton, QWidget

from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.documents.explore.positions import find_exact_label
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.explore.display import normalize_basis_vector, normalize_observation
from bilinear_studio.gui.widgets.layout import (
    ElidedLabel,
    FactorDot,
    clear_layout,
    create_column,
    create_label,
    create_row,
    create_scroll_area,
    delete_widget,
    wrap_layout,
)
from bilinear_studio.gui.widgets.sliders import SliderRow

MIN_ROW_CAPACITY = 3
ROWS_PER_EXPANSION = 15
MAX_TICK_COUNT = 40
ROW_HEIGHT = 34
GROUP_OVERHEAD_HEIGHT = 67
LABEL_WEIGHT_RANGE = (-0.5, 1.5)


class SliderGroup(QWidget):
    """One factor's sliders, in σ. An asymmetric model's style has no coefficients, so they weight its labels.

    Attributes:
        row_capacity: The number of sliders shown until the user asks for more.
    """

    slider_moved = Signal(int, int)
    """The factor and the component of a coefficient that the user changed."""

    def __init__(self, document: ExploreDocument, factor: int) -> None:
        super().__init__()
        self._document = document
        self._factor = factor
        self._name = document.layout.factors[factor].name
        self._is_style = False
        self._extra_row_count = 0
        self._displayed_weights: np.ndarray | None = None
        self.row_capacity = MIN_ROW_CAPACITY
        self.rows: list[SliderRow] = []
        self.pin_buttons: list[QToolButton] = []
        labels = document.layout.factors[factor].labels

        self.label_box = QComboBox(placeholderText="mixed", minimumContentsLength=5, maxVisibleItems=24)
        self.label_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.label_box.setAccessibleName(self._name)
        self.label_box.addItems(labels)
        self.label_box.activated.connect(lambda label: document.select_labels({factor: label}))

        self.rank_box = QSpinBox(minimum=1, maximum=len(labels))
        self.rank_box.setKeyboardTracking(False)
        self.rank_box.setAccessibleName(f"Rank of {self._name}")
        self.rank_box.setToolTip(
            f"How many coefficients describe each label: {'IJKL'[min(factor, 3)]} in equation 1"
        )
        self.rank_box.valueChanged.connect(partial(document.set_rank, factor))

        self.expand_button = QToolButton(autoRaise=True)
        self.expand_button.setFont(theme.get_small_font())
        self.expand_button.clicked.connect(self._on_expand_clicked)

        self._row_layout = create_column(spacing=2)
        header = create_row(
            FactorDot(factor),
            ElidedLabel(self._name, "title"),
            (self.label_box, 1),
            create_label("rank", "muted"),
            self.rank_box,
        )
        footer = create_row(None, self.expand_button, None)
        self.setLayout(create_column(header, self._row_layout, footer, spacing=theme.SPACING_SMALL))

    def update_rows(self) -> None:
        """Match the rows, with their thumbnails and ticks, to the model and to `row_capacity`."""
        model = self._document.model
        is_style = model.style == self._factor
        if is_style != self._is_style:
            self._is_style = is_style
            clear_layout(self._row_layout)
            self.rows = []
            self.pin_buttons = []
        rank = model.ranks[self._factor]
        row_count = min(rank, self.row_capacity + self._extra_row_count)
        while len(self.rows) > row_count:
            delete_widget(self.rows.pop())
        del self.pin_buttons[row_count:]
        self.rows += [self._create_row(component) for component in range(len(self.rows), row_count)]
        self._update_thumbnails_and_ticks()
        self.expand_button.setVisible(rank > self.row_capacity)
        self.expand_button.setText(f"{rank - row_count} more" if row_count < rank else "Fewer")
        self._displayed_weights = None

    def update_values(self) -> None:
        """Match the controls to the state. This runs for every mouse move of a drag."""
        state = self._document.state
        weights = state.position[self._factor]
        is_style_requested = state.settings.style == self._factor
        self.rank_box.setEnabled(state.dataset.fitter is not None and not is_style_requested)
        rank = len(weights) if is_style_requested else state.settings.ranks[self._factor]
        if rank != self.rank_box.value():
            with QSignalBlocker(self.rank_box):
                self.rank_box.setValue(rank)
        self._update_pin_buttons()
        if weights is self._displayed_weights:
            return
        self._displayed_weights = weights
        label = find_exact_label(weights)
        self.label_box.setCurrentIndex(-1 if label is None else label)
        values = weights if self._is_style else self._standardize_vectors(self._document.point[self._factor])
        for row, value in zip(self.rows, values.tolist(), strict=False):
            row.set_float_value(value)

    def _update_thumbnails_and_ticks(self) -> None:
        renderer = self._document.renderer
        model = renderer.thumbnail_model
        partial_basis = model.partial(model.mean(), self._factor)
        label_values = self._standardize_vectors(model.vectors[self._factor])
        tick_stride = 1 + len(label_values) // MAX_TICK_COUNT
        for component, row in enumerate(self.rows):
            if self._is_style:
                row.show_thumbnail(normalize_observation(renderer, partial_basis[component], model))
            else:
                row.show_thumbnail(normalize_basis_vector(renderer, partial_basis[component], model))
                row.slider.tick_values = label_values[::tick_stride, component].tolist()
                row.slider.update()

    def _update_pin_buttons(self) -> None:
        state = self._document.state
        is_on_surface = state.surface_factor == self._factor
        if is_on_surface:
            new_components = range(len(self.pin_buttons), len(self.rows))
            self.pin_buttons += map(self._create_pin_button, new_components)
        for component, button in enumerate(self.pin_buttons):
            button.setVisible(is_on_surface)
            is_pinned = component in state.pins
            if button.isChecked() != is_pinned:
                button.setChecked(is_pinned)

    def _create_pin_button(self, component: int) -> QToolButton:
        button = QToolButton(autoRaise=True)
        button.setCheckable(True)
        button.setAccessibleName(f"Pin {self._name} {component + 1}")
        button.setToolTip("Hold this slider while the others move along the surface")
        button.setStyleSheet("padding: 2px")
        theme.set_icon(button, "push-pin-simple")
        button.toggled.connect(
            lambda is_pinned: theme.set_icon(button, "push-pin-fill" if is_pinned else "push-pin-simple")
        )
        button.clicked.connect(lambda: self._document.toggle_pin(component))
        layout = self.rows[component].layout()
        assert layout
        layout.addWidget(button)
        return button

    def _standardize_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Return coefficient `vectors` [..., r_f] in standard deviations from the factor's mean."""
        model = self._document.model
        offsets = vectors - model.vectors[self._factor].mean(axis=0)
        deviations: np.ndarray = offsets / model.deviations[self._factor]
        return deviations

    def _create_row(self, component: int) -> SliderRow:
        if self._is_style:
            label = self.label_box.itemText(component)
            row = SliderRow(f"{self._name} {label}", label, self._factor, span=LABEL_WEIGHT_RANGE, unit="")
            row.title.setFixedWidth(56)
        else:
            row = SliderRow(f"{self._name} {component + 1}", str(component + 1), self._factor)
        row.moved.connect(partial(self._on_row_moved, component))
        row.released.connect(lambda: self._document.commit_state("slider"))
        self._row_layout.addWidget(row)
        return row

    def _on_row_moved(self, component: int, value: float) -> None:
        if self._is_style:
            self._document.preview_label_weight(self._factor, component, value)
        else:
            self._displayed_weights = None  # The surface may stop the slider short of `value`.
            self._document.preview_slider(self._factor, component, value)
            self.slider_moved.emit(self._factor, component)

    def _on_expand_clicked(self) -> None:
        is_fully_expanded = len(self.rows) == self._document.model.ranks[self._factor]
        self._extra_row_count = 0 if is_fully_expanded else self._extra_row_count + ROWS_PER_EXPANSION
        self.update_rows()
        self.update_values()


class SliderPanel(QWidget):
    """The `SliderGroup` of every factor, with as many rows as fit."""

    slider_moved = Signal(int, int)
    """As in `SliderGroup`."""

    def __init__(self, document: ExploreDocument) -> None:
        super().__init__()
        self._document = document
        self.groups: list[SliderGroup] = []
        self._group_layout = create_column()
        content = wrap_layout(create_column(self._group_layout, None))
        self.setLayout(create_column(create_scroll_area(content)))
        document.source_changed.connect(self._create_groups)
        document.result_changed.connect(self._update_rows)
        document.state_changed.connect(self._update_values)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.groups and self.groups[0].row_capacity != self._compute_row_capacity():
            self._update_rows()
            self._update_values()

    def _create_groups(self) -> None:
        clear_layout(self._group_layout)
        factor_count = len(self._document.layout.factors)
        self.groups = [SliderGroup(self._document, factor) for factor in range(factor_count)]
        for group in self.groups:
            group.slider_moved.connect(self.slider_moved)
            self._group_layout.addWidget(group)

    def _update_rows(self) -> None:
        row_capacity = self._compute_row_capacity()
        for group in self.groups:
            group.row_capacity = row_capacity
            group.update_rows()

    def _update_values(self) -> None:
        for group in self.groups:
            group.update_values()

    def _compute_row_capacity(self) -> int:
        """Return how many rows each group may show without scrolling. A low rank leaves rows for others."""
        ranks = self._document.model.ranks
        total_rows = (self.height() + theme.SPACING - len(ranks) * GROUP_OVERHEAD_HEIGHT) // ROW_HEIGHT
        feasible_capacities = [
            capacity
            for capacity in range(total_rows + 1)
            if sum(min(capacity, rank) for rank in ranks) <= total_rows
        ]
        return max([MIN_ROW_CAPACITY, *feasible_capacities])
