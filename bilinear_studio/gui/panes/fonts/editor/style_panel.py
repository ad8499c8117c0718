"""The Style and Blend tabs. A slider previews in the text strip, and emits a `Style` when released."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QObject, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QCompleter, QLineEdit, QPushButton, QWidget

from bilinear_studio.core.progress import Progress
from bilinear_studio.glyphs.shape_blending import LetterBlend
from bilinear_studio.glyphs.styling import Style, Styler
from bilinear_studio.glyphs.styling.interpolation import StyleSweep, generate_sweeps
from bilinear_studio.glyphs.styling.style import STYLE_AXIS_COUNT
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.panes.fonts.editor.text_strip import TextStrip
from bilinear_studio.gui.widgets.deferred_update import DeferredUpdate
from bilinear_studio.gui.widgets.layout import create_column, create_label, create_row, wrap_layout
from bilinear_studio.gui.widgets.sliders import FloatSlider, SliderRow

BLEND_FONT_COUNT = 2
DEFAULT_BLEND_WEIGHT = 0.5
LETTER_BLEND_SIZE = 72  # Pixels.


@dataclass(frozen=True)
class _StyleParameter:
    """One slider's number in a `Style`. `replace_value` returns a copy of a style with another number."""

    title: str
    tooltip: str
    get_value: Callable[[Style], float]
    replace_value: Callable[[Style, float], Style]
    span: tuple[float, float] = (-1, 1)
    unit: str = ""

    @property
    def needs_redraft(self) -> bool:
        return self.replace_value(Style(), 1).needs_redraft


_SHAPE_PARAMETERS = (
    _StyleParameter(
        title="Weight",
        tooltip="Lighter or bolder",
        get_value=lambda style: style.weight,
        replace_value=lambda style, value: replace(style, weight=value),
    ),
    _StyleParameter(
        title="Width",
        tooltip="Narrower or wider, with stems that keep their weight",
        get_value=lambda style: style.width,
        replace_value=lambda style, value: replace(style, width=value),
    ),
    _StyleParameter(
        title="Spacing",
        tooltip="Tighter or looser, by the side bearings alone",
        get_value=lambda style: style.spacing,
        replace_value=lambda style, value: replace(style, spacing=value),
    ),
    _StyleParameter(
        title="Slant",
        tooltip="Lean to the left or right",
        get_value=lambda style: style.slant,
        replace_value=lambda style, value: replace(style, slant=value),
        span=(-20, 20),
        unit="°",
    ),
    _StyleParameter(
        title="Serif",
        tooltip="Towards the nearest training fonts without serifs, or with them",
        get_value=lambda style: style.serif,
        replace_value=lambda style, value: replace(style, serif=value),
    ),
)


def _create_coefficient_parameter(index: int) -> _StyleParameter:
    def replace_coefficient(style: Style, value: float) -> Style:
        return replace(
            style, coefficients=(*style.coefficients[:index], value, *style.coefficients[index + 1 :])
        )

    return _StyleParameter(
        title=f"Style {index + 1}",
        tooltip="One of the main ways in which the training fonts differ",
        get_value=lambda style: style.coefficients[index],
        replace_value=replace_coefficient,
        span=(-2, 2),
        unit=" σ",
    )


def _pad_blend(style: Style, min_length: int) -> list[tuple[str, float]]:
    """Return `style.blend`, with unnamed fonts of zero weight appended up to `min_length`."""
    return [*style.blend, *[("", 0.0)] * (min_length - len(style.blend))]


class StylePanel(QWidget):
    """The style sliders. The owner passes each new styler to `set_styler`, and each style to `set_style`.

    Attributes:
        shape_sliders: The sliders of weight, width, spacing, slant and serifs, by title.
        coefficient_sliders: The sliders of the principal style axes.
        blend_font_boxes: The choices of training fonts to blend with.
        blend_sliders: The weights of those fonts.
        blend_tab: The widget of the controls that mix fonts or letters, which the owner lays out.
        job: Computes the previews.
    """

    style_changed = Signal(object)
    """The new `Style`, once for each finished gesture."""

    def __init__(self, strip: TextStrip) -> None:
        super().__init__()
        self._strip = strip
        self._style = Style()
        self._styler: Styler | None = None
        self._font_names: list[str] = []
        self._parameters: dict[SliderRow, _StyleParameter] = {}
        self._uncommitted_values: dict[SliderRow, float] = {}
        """The value of the slider that is being moved, if there is one."""
        self._preview_key: tuple[SliderRow, Style, str] | None = None
        self._sweep: StyleSweep | None = None
        self.job = Job(self)
        self.letter_blender = LetterBlender()

        self.own_letters_checkbox = QCheckBox("Restyle my letters too")
        self.own_letters_checkbox.setToolTip("Otherwise only drafts change. Locked glyphs never do.")
        self.own_letters_checkbox.clicked.connect(
            lambda is_checked: self._commit_style(replace(self._style, own_letters=is_checked))
        )
        self.reset_button = QPushButton("Reset")
        self.reset_button.setAccessibleName("Reset the style")
        self.reset_button.clicked.connect(
            lambda: self._commit_style(Style(own_letters=self._style.own_letters))
        )
        self.shape_sliders = {
            parameter.title: self._create_slider(parameter) for parameter in _SHAPE_PARAMETERS
        }
        self.coefficient_sliders = [
            self._create_slider(_create_coefficient_parameter(index)) for index in range(STYLE_AXIS_COUNT)
        ]
        self.blend_font_boxes = [self._create_font_box(index) for index in range(BLEND_FONT_COUNT)]
        self.blend_sliders = [self._create_blend_slider(index) for index in range(BLEND_FONT_COUNT)]

        header = create_row(self.own_letters_checkbox, None, self.reset_button)
        shape_group = create_column(header, *self.shape_sliders.values())
        axes_group = create_column(
            create_label("Ways in which fonts differ", "heading"), *self.coefficient_sliders
        )
        self.setLayout(create_column(shape_group, axes_group, None, spacing=theme.SPACING_LARGE))
        blend_group = create_column(create_label("Towards other fonts", "heading"))
        for font_box, slider in zip(self.blend_font_boxes, self.blend_sliders, strict=True):
            blend_group.addWidget(font_box)
            blend_group.addWidget(slider)
        self.blend_tab = wrap_layout(
            create_column(blend_group, self.letter_blender, None, spacing=theme.SPACING_LARGE)
        )
        self._apply_styler(None)

    def set_styler(self, styler: Styler | None) -> None:
        """Preview with `styler`. None disables the controls."""
        if styler is not self._styler:
            self._apply_styler(styler)

    def set_style(self, style: Style) -> None:
        if style != self._style:  # The style was changed elsewhere, as by Undo, so the preview is obsolete.
            self._strip.preview_glyphs({})
        self._style = style
        self.own_letters_checkbox.setChecked(style.own_letters)
        self.reset_button.setEnabled(style != Style(own_letters=style.own_letters))
        for index, (font_name, _) in enumerate(_pad_blend(style, BLEND_FONT_COUNT)[:BLEND_FONT_COUNT]):
            self.blend_font_boxes[index].setCurrentIndex(self.blend_font_boxes[index].findText(font_name))
            self.blend_sliders[index].setEnabled(font_name in self._font_names)
        for slider, parameter in self._parameters.items():
            if slider not in self._uncommitted_values:
                slider.set_float_value(parameter.get_value(style))

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Start computing a slider's preview when the pointer enters it, so that a drag starts at once."""
        if event.type() == QEvent.Type.Enter and isinstance(watched, SliderRow) and watched.isEnabled():
            self._prepare_preview(watched)
        return False

    def _apply_styler(self, styler: Styler | None) -> None:
        self._styler = styler
        self._preview_key = None
        self._sweep = None
        self.job.cancel()
        self.setEnabled(styler is not None)
        self.blend_tab.setEnabled(styler is not None)
        self.letter_blender.set_glyphs(styler.glyphs if styler else {})
        if (
            styler
            and (font_names := sorted(font.name for font in styler.drafter.library)) != self._font_names
        ):
            self._font_names = font_names
            for font_box in self.blend_font_boxes:
                font_box.clear()
                font_box.addItems(font_names)
                font_box.setCurrentIndex(-1)
        self.set_style(self._style)

    def _create_slider(self, parameter: _StyleParameter) -> SliderRow:
        slider = SliderRow(parameter.title, parameter.title, span=parameter.span, unit=parameter.unit)
        slider.title.setFixedWidth(self.fontMetrics().horizontalAdvance("Spacing") + theme.SPACING_SMALL)
        slider.title.setToolTip(parameter.tooltip)
        slider.spin_box.setFixedWidth(self.fontMetrics().horizontalAdvance("-20.00°") + theme.SPACING + 2)
        slider.spin_box.setRange(*parameter.span)
        slider.moved.connect(partial(self._on_slider_moved, slider))
        slider.released.connect(partial(self._on_slider_released, slider))
        slider.installEventFilter(self)
        self._parameters[slider] = parameter
        return slider

    def _create_blend_slider(self, index: int) -> SliderRow:
        parameter = _StyleParameter(
            title=f"Font {index + 1}",
            tooltip="How far to go towards it",
            get_value=lambda style: _pad_blend(style, index + 1)[index][1],
            replace_value=partial(self._replace_blend_weight, index),
            span=(0, 1),
        )
        return self._create_slider(parameter)

    def _create_font_box(self, index: int) -> QComboBox:
        font_box = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        font_box.setAccessibleName(f"Font {index + 1} to blend with")
        font_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        line_edit = font_box.lineEdit()
        completer = font_box.completer()
        assert line_edit and completer
        line_edit.setPlaceholderText("Choose a training font")
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        if popup := completer.popup():  # Without a parent, it would not inherit the window's style sheet.
            popup.setParent(font_box, Qt.WindowType.Popup)
        font_box.activated.connect(lambda _: self._on_blend_font_chosen(index))
        return font_box

    def _replace_blend_weight(self, index: int, style: Style, weight: float) -> Style:
        """Return `style` with the font that is chosen in box `index`, at `weight`."""
        font_box = self.blend_font_boxes[index]
        blend = _pad_blend(style, index + 1)
        blend[index] = (font_box.itemText(font_box.currentIndex()), weight)
        return replace(style, blend=tuple(blend))

    def _on_blend_font_chosen(self, index: int) -> None:
        weight = self.blend_sliders[index].spin_box.value() or DEFAULT_BLEND_WEIGHT
        self._commit_style(self._replace_blend_weight(index, self._style, weight))

    def _on_slider_moved(self, slider: SliderRow, value: float) -> None:
        self._uncommitted_values = {slider: round(value, 2)}
        if slider.slider.isSliderDown():
            self._prepare_preview(slider)
        self._show_preview()

    def _on_slider_released(self, slider: SliderRow) -> None:
        if (value := self._uncommitted_values.pop(slider, None)) is not None:
            self._commit_style(self._parameters[slider].replace_value(self._style, value))

    def _prepare_preview(self, slider: SliderRow) -> None:
        """Fill the styler's caches for `slider`, or draft the keyframes that its preview interpolates."""
        styler = self._styler
        style = self._style
        text = self._strip.displayed_text
        if styler is None or self._preview_key == (slider, style, text):
            return
        self._preview_key = (slider, style, text)
        self._sweep = None
        parameter = self._parameters[slider]
        if not parameter.needs_redraft:
            self.job.start(
                partial(styler.apply, parameter.replace_value(style, 1), text), lambda _: self._show_preview()
            )
            return
        minimum, maximum = parameter.span
        value = parameter.get_value(style)
        is_decreasing = self._uncommitted_values.get(slider, value) < value
        ends = (minimum, maximum) if is_decreasing else (maximum, minimum)
        keyframe_values = (value, *ends, 0, maximum / 2, minimum / 2)  # In the order of drafting.
        styles = {keyframe: parameter.replace_value(style, keyframe) for keyframe in keyframe_values}
        self.job.start_stream(partial(generate_sweeps, styler, styles, text), self._on_sweeps_ready)

    def _on_sweeps_ready(self, sweeps: list[StyleSweep]) -> None:
        self._sweep = sweeps[-1]
        self._show_preview()

    def _show_preview(self) -> None:
        for slider, value in self._uncommitted_values.items():
            parameter = self._parameters[slider]
            if not parameter.needs_redraft:
                self._preview_style(parameter.replace_value(self._style, value))
            elif self._sweep and slider.slider.isSliderDown():
                self._strip.preview_glyphs(self._sweep.interpolate_glyphs(value))

    def _preview_style(self, style: Style) -> None:
        if self._styler:
            self._strip.preview_glyphs(self._styler.preview(style, self._strip.displayed_text))

    def _commit_style(self, style: Style) -> None:
        if style == self._style:
            self._preview_style(style)  # A drag that ends at its start must still replace its preview.
        else:
            self._style = style  # First, so that `set_style` keeps the preview until the font is restyled.
            self.set_style(style)
            self.style_changed.emit(style)


class _LetterBlendView(QWidget):
    """Draws `ink` [side, side], from 0 to 1, in the text colour."""

    def __init__(self) -> None:
        super().__init__()
        self.ink = np.zeros((1, 1))
        self.setFixedSize(LETTER_BLEND_SIZE, LETTER_BLEND_SIZE)
        self.setAccessibleName("The blended letter")
        theme.changed.connect(self.update)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        pixels = np.full((*self.ink.shape, 4), QColor(theme.get_colours().text).toTuple(), np.uint8)
        pixels[..., 3] = 255 * self.ink
        image = QImage(pixels.data, *self.ink.shape, QImage.Format.Format_RGBA8888)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(QRectF(self.rect()), image)


class LetterBlender(QWidget):
    """The content slider, which interpolates between the warps of two letters. It changes no glyph."""

    def __init__(self) -> None:
        super().__init__()
        self._glyphs: Mapping[str, Glyph] = {}
        self._blended_glyphs: tuple[Glyph | None, Glyph | None] | None = None
        self._blend: LetterBlend | None = None
        self._deferred_update = DeferredUpdate(self, self._request_blend)
        self.job = Job(self)
        self.view = _LetterBlendView()
        self.slider = FloatSlider("Blend one letter into another", 0, 1, accent=1)
        self.slider.moved.connect(self._update_view)
        self.start_edit = self._create_letter_edit("Letter to blend from", "a")
        self.end_edit = self._create_letter_edit("Letter to blend into", "g")
        controls = create_row(self.start_edit, (self.slider, 1), self.end_edit, spacing=theme.SPACING_SMALL)
        column = create_column(None, create_label("Letter into letter", "heading"), controls, None)
        self.setLayout(create_row((column, 1), self.view))

    def set_glyphs(self, glyphs: Mapping[str, Glyph]) -> None:
        self._glyphs = glyphs
        self._deferred_update.request_update()

    def _create_letter_edit(self, accessible_name: str, letter: str) -> QLineEdit:
        """Return a field that keeps only the character that was typed last."""
        line_edit = QLineEdit(letter, alignment=Qt.AlignmentFlag.AlignCenter)
        line_edit.setAccessibleName(accessible_name)
        line_edit.setFixedWidth(32)
        line_edit.textEdited.connect(lambda text: line_edit.setText(text[: line_edit.cursorPosition()][-1:]))
        line_edit.textChanged.connect(self._deferred_update.request_update)
        return line_edit

    def _request_blend(self) -> None:
        glyphs = (self._glyphs.get(self.start_edit.text()), self._glyphs.get(self.end_edit.text()))
        if glyphs != self._blended_glyphs:
            self._blended_glyphs = glyphs
            self.job.start(partial(_create_letter_blend, *glyphs), self._on_blend_ready)

    def _on_blend_ready(self, blend: LetterBlend | None) -> None:
        self._blend = blend
        self.slider.setEnabled(blend is not None)
        self._update_view()

    def _update_view(self) -> None:
        self.view.ink = self._blend.at(self.slider.get_float_value()) if self._blend else np.zeros((1, 1))
        self.view.update()


def _create_letter_blend(start: Glyph | None, end: Glyph | None, progress: Progress) -> LetterBlend | None:
    """Return the blend, or None unless both glyphs have ink."""
    if not (start and end and start.contours and end.contours):
        return None
    blend = LetterBlend(start, end)
    blend.at(0)  # The first call loads compiled code, which must not block the GUI thread.
    return blend
