"""The controls of the fit settings, and those of the view's layers and axes."""

from functools import partial
from typing import override

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QSpinBox, QWidget

from bilinear_studio.documents.surfaces.document import SurfacesDocument
from bilinear_studio.documents.surfaces.state import MAX_PRINCIPAL_AXES, MAX_SETTING_COUNT, SurfaceSettings
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.surfaces.view import SurfaceLayer, SurfaceView
from bilinear_studio.gui.widgets.layout import Card, ElidedLabel, create_label, create_row
from bilinear_studio.surfaces.learn import SURFACE_METHODS

_PAPER_NEIGHBOUR_COUNT = 20
_MIN_SAMPLES_PER_VISIBLE_PATCH = 4
_MAX_VISIBLE_PATCHES_3D = 120


class _CountBox(QSpinBox):
    """A count, or 0 for automatic selection. Stepping from 0 starts at the selected count."""

    def __init__(self, name: str, description: str, fallback_count: int = 0) -> None:
        """`fallback_count` is where stepping starts if the selected count is unknown."""
        super().__init__()
        self.setAccessibleName(name)
        self.setToolTip(f"{description}.\nType 0 to have it chosen from the samples.")
        self.setRange(0, MAX_SETTING_COUNT)
        self.setKeyboardTracking(False)
        self._fallback_count = fallback_count
        self._fitted_count = 0

    def show_count(self, count: int | None, fitted_count: int = 0) -> None:
        """Show the setting `count`. `fitted_count` is that of the fitted surface, or 0 if it is unknown."""
        self._fitted_count = fitted_count
        with QSignalBlocker(self):
            self.setSpecialValueText(f"Automatic: {fitted_count}" if fitted_count else "Automatic")
            self.setValue(count or 0)

    @override
    def stepBy(self, steps: int) -> None:
        self.setValue(max(1, (self.value() or self._fitted_count or self._fallback_count) + steps))

    @override
    def stepEnabled(self) -> QSpinBox.StepEnabledFlag:
        return QSpinBox.StepEnabledFlag.StepUpEnabled | QSpinBox.StepEnabledFlag.StepDownEnabled


class SurfaceSettingsCard(Card):
    """Shows and edits the document's `SurfaceSettings`."""

    def __init__(self, document: SurfacesDocument) -> None:
        form = QFormLayout(horizontalSpacing=theme.SPACING, verticalSpacing=theme.SPACING_SMALL)
        self._name_label = ElidedLabel(role="title")
        super().__init__(self._name_label, form)
        self._document = document

        self.method_box = QComboBox()
        self.method_box.setAccessibleName("Method")
        for index, method in enumerate(SURFACE_METHODS):
            self.method_box.addItem(method.title, method.name)
            self.method_box.setItemData(index, method.description, Qt.ItemDataRole.ToolTipRole)
        form.addRow(create_label("Method", "muted"), self.method_box)

        self.dimension_box = _CountBox("Dimension", "The directions in which one can move along the surface")
        self.patch_box = _CountBox("Patches", "How many prototypes k-means places")
        self.neighbour_box = _CountBox(
            "Neighbours", "How many samples each patch is fitted to", fallback_count=_PAPER_NEIGHBOUR_COUNT
        )
        for box in (self.dimension_box, self.patch_box, self.neighbour_box):
            box.setFixedHeight(self.method_box.sizeHint().height())
            box.valueChanged.connect(partial(self._on_control_changed, box.accessibleName().lower()))
            form.addRow(create_label(box.accessibleName(), "muted"), box)

        self.scale_box = QCheckBox("Scale columns alike")
        self.scale_box.setToolTip("Measure each column in its own standard deviations.")
        form.addRow(self.scale_box)

        self.method_box.activated.connect(partial(self._on_control_changed, "method"))
        self.scale_box.toggled.connect(partial(self._on_control_changed, "scale"))
        document.state_changed.connect(self._update_controls)
        document.result_changed.connect(self._update_controls)

    def _on_control_changed(self, setting_name: str, _value: int) -> None:
        settings = SurfaceSettings(
            method=self.method_box.currentData(),
            dimension=self.dimension_box.value() or None,
            patch_count=self.patch_box.value() or None,
            neighbour_count=self.neighbour_box.value() or None,
            scale_columns=self.scale_box.isChecked(),
        )
        self._document.set_settings(f"Change {setting_name}", settings)

    def _update_controls(self) -> None:
        state = self._document.state
        settings = state.settings
        first_fit = next(iter(self._document.displayed_result.class_fits), None)
        self._name_label.setText(state.samples.source.name)
        self.method_box.setCurrentIndex(self.method_box.findData(settings.method))
        self.dimension_box.show_count(settings.dimension, first_fit.dimension if first_fit else 0)
        self.patch_box.show_count(settings.patch_count, first_fit.patch_count if first_fit else 0)
        self.neighbour_box.show_count(settings.neighbour_count)
        with QSignalBlocker(self.scale_box):
            self.scale_box.setChecked(settings.scale_columns)


class SurfaceViewBar(QWidget):
    """Selects the layers that `view` paints, and the document's axes."""

    def __init__(self, document: SurfacesDocument, view: SurfaceView) -> None:
        super().__init__()
        self._document = document
        self._view = view
        self.layer_boxes = {layer: QCheckBox(layer.value) for layer in SurfaceLayer}
        for layer_box in self.layer_boxes.values():
            layer_box.setChecked(True)
            layer_box.toggled.connect(self._on_layer_toggled)
        self.axis_boxes: list[QComboBox] = []
        for position, name in enumerate(("First axis", "Second axis", "Third axis")):
            axis_box = QComboBox()
            axis_box.setAccessibleName(name)
            axis_box.setToolTip(f"{name}: a column, or a principal component")
            axis_box.setFixedWidth(82)
            axis_box.view().setMinimumWidth(160)
            axis_box.activated.connect(partial(self._on_axis_activated, position))
            self.axis_boxes.append(axis_box)
        self._rotation_hint = create_label("Drag to turn", "muted")
        self._rotation_hint.setToolTip("While drawing or erasing, drag with the right button.")
        self.setLayout(create_row(*self.layer_boxes.values(), None, self._rotation_hint, *self.axis_boxes))
        document.source_changed.connect(self._select_default_layers)
        document.source_changed.connect(self._list_axes)
        document.state_changed.connect(self._show_axes)

    def _on_layer_toggled(self) -> None:
        self._view.layers = {layer for layer, box in self.layer_boxes.items() if box.isChecked()}
        self._view.invalidate_scene()

    def _on_axis_activated(self, position: int, index: int) -> None:
        self._document.set_axis(position, self.axis_boxes[position].itemData(index))
        self._show_axes()  # A choice that changes nothing emits no event, but has moved the box.

    def _select_default_layers(self) -> None:
        """Hide the patches and their influence where they would obscure the surface or the samples."""
        samples = self._document.state.samples
        column_count = len(samples.source.columns)
        patch_count = self._document.displayed_result.patch_count
        is_sparse = _MIN_SAMPLES_PER_VISIBLE_PATCH * patch_count <= len(samples.points)
        is_legible = column_count == 2 or (column_count == 3 and patch_count <= _MAX_VISIBLE_PATCHES_3D)
        self.layer_boxes[SurfaceLayer.INFLUENCE].setChecked(is_sparse and column_count == 2)
        self.layer_boxes[SurfaceLayer.PATCHES].setChecked(is_sparse and is_legible)

    def _list_axes(self) -> None:
        columns = self._document.state.samples.source.columns
        for box in self.axis_boxes:
            box.clear()
            box.setVisible(len(columns) > 2)
            for number in range(1, min(MAX_PRINCIPAL_AXES, len(columns)) + 1):
                box.addItem(f"PC {number}", -number)
            for index, name in enumerate(columns):
                box.addItem(name, index)
        self.axis_boxes[2].insertItem(0, "Flat")

    def _show_axes(self) -> None:
        axes = self._document.state.axes
        self._rotation_hint.setVisible(len(axes) == 3)
        self.axis_boxes[2].setCurrentIndex(0)
        for box, axis in zip(self.axis_boxes, axes, strict=False):
            box.setCurrentIndex(box.findData(axis))
