"""What Explore's views share: scaling observations for display, and a throttle on their updates."""

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from bilinear_studio.bilinear.model import Model, Point
from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.documents.explore.renderer import ModelRenderer
from bilinear_studio.gui.widgets.outline import is_outline, to_display_values

THROTTLE_INTERVAL_MS = 30

_MAX_UNSAMPLED_LENGTH = 4000
_SAMPLING_STRIDE = 7
_IMAGE_CONTRAST_QUANTILE = 0.995
# The displayed amplitude of a basis vector, as a fraction of the display range.
_BASIS_AMPLITUDE = 0.45
_OUTLINE_BASIS_AMPLITUDE = 0.12


class StateThrottle(QObject):
    """Repeats the document's `state_changed` at most once an interval, so that side views do not slow a drag.

    The state that follows a new model is repeated immediately.
    """

    state_changed = Signal()

    def __init__(self, document: ExploreDocument, parent: QObject) -> None:
        super().__init__(parent)
        self._has_new_result = False
        self._timer = QTimer(self, interval=THROTTLE_INTERVAL_MS, singleShot=True)
        self._timer.timeout.connect(self.state_changed)
        document.result_changed.connect(self._on_result_changed)
        document.state_changed.connect(self._on_state_changed)

    def _on_result_changed(self) -> None:
        self._has_new_result = True

    def _on_state_changed(self) -> None:
        if self._has_new_result:
            self._has_new_result = False
            self.state_changed.emit()
        elif not self._timer.isActive():
            self._timer.start()


def normalize_observation(renderer: ModelRenderer, observation: np.ndarray, model: Model) -> np.ndarray:
    """Return an `observation` [K] of `model` as an image from 0 to 255, or a curve or outline from 0 to 1.

    `model` is `renderer.model` or `renderer.thumbnail_model`.
    """
    if shape := model.layout.picture_shape:
        return observation.reshape(shape)
    low, high = renderer.value_range
    return to_display_values((observation - low) / (high - low), model.layout.features)


def normalize_basis_vector(renderer: ModelRenderer, vector: np.ndarray, model: Model) -> np.ndarray:
    """As `normalize_observation`, with zero at mid grey, the middle of the scale or the mean outline."""
    magnitudes = np.abs(vector[::_SAMPLING_STRIDE] if len(vector) > _MAX_UNSAMPLED_LENGTH else vector)
    if is_outline(model.layout.features):
        gain = _OUTLINE_BASIS_AMPLITUDE * np.ptp(renderer.value_range) / (magnitudes.max() or 1)
        return normalize_observation(renderer, renderer.mean_observation + gain * vector, model)
    shape = model.layout.picture_shape
    # `np.quantile` would slow the launch.
    peak_index = round((len(magnitudes) - 1) * (_IMAGE_CONTRAST_QUANTILE if shape else 1))
    peak = np.partition(magnitudes, peak_index)[peak_index]
    normalized: np.ndarray = 0.5 + vector * (_BASIS_AMPLITUDE / (peak or 1))
    return (255 * normalized).reshape(shape) if shape else normalized


def render_thumbnail(renderer: ModelRenderer, point: Point) -> np.ndarray:
    """Return the reduced model's value at `point`, as `normalize_observation` scales it."""
    model = renderer.thumbnail_model
    return normalize_observation(renderer, model.render(point), model)
