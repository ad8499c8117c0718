"""The cards of the Classify page: the task, the options, the scores and one observation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QFormLayout,
    QLabel,
    QLineEdit,
    QMenu,
    QSpinBox,
    QToolButton,
    QWidget,
)

from bilinear_studio.bilinear.classify.classifier import CLASSIFICATION_METHODS
from bilinear_studio.bilinear.classify.results import Iterations
from bilinear_studio.core.errors import InputError
from bilinear_studio.documents.generalise.classify import DEMO_TITLE, ClassifyDocument
from bilinear_studio.documents.generalise.classify_schema import MAX_STYLE_COUNT
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import escape_menu_text
from bilinear_studio.gui.panes.generalise.classify.charts import (
    BarChart,
    ConfusionMatrixView,
    FractionBar,
    SplitMatrixView,
)
from bilinear_studio.gui.panes.generalise.method_box import MethodBox
from bilinear_studio.gui.widgets.image import render_icon
from bilinear_studio.gui.widgets.layout import (
    Card,
    ElidedLabel,
    FactorDot,
    create_column,
    create_label,
    create_row,
    create_scroll_area,
)
from bilinear_studio.gui.widgets.outline import to_display_values
from bilinear_studio.workflows.classification import (
    BASELINE_METHOD,
    ClassificationEvaluation,
    ClassificationOptions,
)

MAX_MENU_STYLES = 200
MAX_STYLE_BARS = 500
TOP_CLASS_COUNT = 3
PROBABILITY_ROW_HEIGHT = 19

type _OptionParser = Callable[[ClassificationOptions, str], ClassificationOptions]


class TaskCard(Card):
    """The task as a grid, with the menus that open observations and hold styles out."""

    failed = Signal(str)

    def __init__(self, document: ClassifyDocument) -> None:
        self._document = document
        self.matrix = SplitMatrixView()
        self._title = ElidedLabel(role="title")
        self._style_label = ElidedLabel(role="muted")
        self._class_label = ElidedLabel(role="muted")
        self._hint = ElidedLabel(role="muted")
        self._hint.setFont(theme.get_small_font())
        self.training_button = _create_menu_button(
            "Training", "folder-open", "Open labelled observations to learn from"
        )
        self.test_button = _create_menu_button(
            "Test", "question", "Open observations to classify, or hold styles out"
        )
        self._hold_out_menu = QMenu("Hold out", self.test_button)
        self.test_button.menu().addMenu(self._hold_out_menu)
        factor_row = create_row(
            FactorDot(0),
            self._style_label,
            FactorDot(1),
            (self._class_label, 1),
            spacing=theme.SPACING_SMALL + 2,
        )
        super().__init__(
            create_column(self._title, factor_row, spacing=2),
            (self.matrix, 1),
            self._hint,
            create_row(self.training_button, self.test_button, None),
        )
        self._hold_out_menu.aboutToShow.connect(self._populate_hold_out_menu)
        self.matrix.row_clicked.connect(lambda row: self._toggle_style(self.matrix.row_factor.labels[row]))
        document.result_changed.connect(self._on_result_changed)

    def _on_result_changed(self) -> None:
        if not (evaluation := self._document.evaluation):
            return
        split = evaluation.split
        sets = self._document.state.sets
        self._title.setText(" → ".join(path.name for path in sets.input_paths) or DEMO_TITLE)
        self._style_label.setText(f"{split.styles.name} ↓ ")
        self._class_label.setText(f"{split.classes.name} →")
        self.matrix.test_rows = split.test_rows
        self.matrix.show_counts(split.styles, split.classes, split.counts)
        self._hold_out_menu.setEnabled(sets.pooled is not None)
        self._hint.setText("Click a row to hold it out, or to learn from it." if sets.pooled else "")

    def _populate_hold_out_menu(self) -> None:
        self._hold_out_menu.clear()
        for row, style in enumerate(self.matrix.row_factor.labels[:MAX_MENU_STYLES]):
            action = self._hold_out_menu.addAction(escape_menu_text(style))
            action.setCheckable(True)
            action.setChecked(row in self.matrix.test_rows)
            action.triggered.connect(lambda _=False, style=style: self._toggle_style(style))

    def _toggle_style(self, style: str) -> None:
        try:
            self._document.toggle_style(style)
        except InputError as error:
            self.failed.emit(str(error))


class OptionsCard(Card):
    """The method and its settings."""

    failed = Signal(str)

    def __init__(self, document: ClassifyDocument) -> None:
        self._form = QFormLayout(horizontalSpacing=theme.SPACING, verticalSpacing=theme.SPACING_SMALL + 1)
        super().__init__(self._form)
        self._document = document
        self.method_box = MethodBox(CLASSIFICATION_METHODS, document.set_method)
        self._add_control("Method", self.method_box)
        self.rank_field = self._add_setting_field(
            "rank",
            tooltip="J, the length of a content vector",
            requirement="a whole number",
            parse=lambda options, text: replace(options, rank=int(text) if text else None),
        )
        self.variance_field = self._add_setting_field(
            "variance",
            tooltip="σ², the noise about each class's mean",
            requirement="a number",
            parse=lambda options, text: replace(
                options, variance=float(text.replace(",", ".")) if text else None
            ),
        )
        self.iterations_field = self._add_setting_field(
            "iterations",
            tooltip="The most EM iterations, or “converged”",
            requirement="a whole number, or “converged”",
            parse=lambda options, text: replace(options, iterations=_parse_iterations(text)),
        )
        self.style_count_box = QSpinBox()
        self.style_count_box.setKeyboardTracking(False)
        self.style_count_box.setRange(0, MAX_STYLE_COUNT)
        self.style_count_box.setFixedHeight(self.method_box.sizeHint().height())
        self.style_count_box.setSpecialValueText("As labelled")
        self.style_count_box.setSuffix(" to find")
        self.style_count_box.setToolTip(
            "Ignore the test set’s style labels, and find this many styles in it."
        )
        self.style_count_box.valueChanged.connect(self._on_style_count_changed)
        self._add_control("New styles", self.style_count_box)
        self.scaling_box = QComboBox()
        self.scaling_box.addItems(["As measured", "Standardised"])
        self.scaling_box.setToolTip("Each feature in the file’s own units, or in its standard deviations.")
        self.scaling_box.activated.connect(self._on_scaling_activated)
        self._add_control("Features", self.scaling_box)
        document.state_changed.connect(self._show_options)
        document.result_changed.connect(self._show_options)

    def _add_control(self, title: str, control: QWidget) -> None:
        control.setAccessibleName(title)
        self._form.addRow(create_label(title, "muted"), control)

    def _add_setting_field(
        self, name: str, *, tooltip: str, requirement: str, parse: _OptionParser
    ) -> QLineEdit:
        """`parse` returns the options with the typed text applied, or raises a `ValueError`."""
        field = QLineEdit()
        field.setToolTip(f"{tooltip}.\nLeave it empty to cross-validate, leaving out each style.")
        field.editingFinished.connect(partial(self._on_editing_finished, field, name, requirement, parse))
        self._add_control(name.capitalize(), field)
        self._form.setRowVisible(field, False)
        return field

    def _on_editing_finished(
        self, field: QLineEdit, name: str, requirement: str, parse: _OptionParser
    ) -> None:
        if not field.isModified():
            return
        field.setModified(False)
        text = field.text().strip().lower()
        try:
            options = parse(self._document.state.options, text)
        except ValueError:
            self.failed.emit(f"The {name} must be {requirement}, not “{text}”.")
            self._show_options()
        else:
            self._document.set_options(name, options)

    def _on_style_count_changed(self, count: int) -> None:
        options = replace(self._document.state.options, style_count=count or None)
        self._document.set_options("styles to find", options)

    def _on_scaling_activated(self, index: int) -> None:
        options = replace(self._document.state.options, is_standardized=index == 1)
        self._document.set_options("standardising", options)

    def _show_options(self) -> None:
        if not (evaluation := self._document.evaluation):
            return
        options = self._document.state.options
        settings = evaluation.classification.settings if self._document.is_current else None
        self.method_box.show_method(options.method)
        for field, typed_value, used_value in (
            (self.rank_field, options.rank, settings.rank if settings else None),
            (self.variance_field, options.variance, settings.variance if settings else None),
            (self.iterations_field, options.iterations, settings.iterations if settings else None),
        ):
            self._form.setRowVisible(field, options.accepts_settings)
            if not field.isModified():
                field.setText(_format_setting(typed_value))
            is_validated = settings is not None and typed_value is None
            field.setPlaceholderText(
                f"{_format_setting(used_value)}, validated" if is_validated else "validate"
            )
        has_style_labels = evaluation.test.styles is not None
        with QSignalBlocker(self.style_count_box):
            self.style_count_box.setSpecialValueText("As labelled" if has_style_labels else "")
            self.style_count_box.setMinimum(0 if has_style_labels else 1)
            self.style_count_box.setValue(options.style_count or 0)
        self.style_count_box.setEnabled(options.method != BASELINE_METHOD)
        self.scaling_box.setCurrentIndex(1 if options.is_standardized else 0)


class ScoreCard(Card):
    """The accuracy beside the baseline's, by style and as a confusion matrix. Without labels, the counts."""

    def __init__(self) -> None:
        self.accuracy_label = create_label(role="title")
        self.baseline_label = create_label(role="muted")
        for label in (self.accuracy_label, self.baseline_label):
            font = label.font()
            font.setPointSizeF(2 * font.pointSizeF())
            label.setFont(font)
        self._accuracy_caption = ElidedLabel(role="muted")
        self._baseline_caption = ElidedLabel(role="muted")
        self._chart_title = ElidedLabel(role="heading")
        self._confusion_title = ElidedLabel(role="heading")
        self.chart = BarChart("Accuracy by style", row_height=21)
        self.confusion_matrix = ConfusionMatrixView()
        super().__init__(
            create_row(
                (create_column(self.accuracy_label, self._accuracy_caption, spacing=0), 1),
                (create_column(self.baseline_label, self._baseline_caption, spacing=0), 1),
            ),
            self._chart_title,
            (create_scroll_area(self.chart), 2),
            self._confusion_title,
            (self.confusion_matrix, 3),
        )
        self.setMinimumWidth(290)

    def show_step(self, evaluation: ClassificationEvaluation, step: int) -> None:
        score = evaluation.get_score(step)
        baseline = evaluation.baseline_score
        self.confusion_matrix.setVisible(baseline is not None)
        self._confusion_title.setVisible(baseline is not None)
        if not (score and baseline):
            self._show_class_fractions(evaluation)
            return
        is_sampled = step < evaluation.step_count and len(evaluation.sample) < len(evaluation.test)
        self.accuracy_label.setText(f"{100 * score.accuracy:.1f} %")
        self.baseline_label.setText(f"{100 * baseline.accuracy:.1f} %")
        self._accuracy_caption.setText("correct in a sample" if is_sampled else "correct")
        self._baseline_caption.setText(CLASSIFICATION_METHODS.get_method(BASELINE_METHOD).title.lower())
        self._chart_title.setText(f"By {evaluation.split.styles.name}")
        accuracies = list(score.by_style.items())[:MAX_STYLE_BARS]
        bars = [FractionBar(style, accuracy, baseline.by_style[style]) for style, accuracy in accuracies]
        self.chart.show_bars(bars or [FractionBar("all", score.accuracy, baseline.accuracy)])
        classes = evaluation.split.classes
        self._confusion_title.setText(f"True {classes.name} ↓  taken for →")
        self.confusion_matrix.show_counts(classes, classes, score.confusion)

    def _show_class_fractions(self, evaluation: ClassificationEvaluation) -> None:
        classification = evaluation.classification
        classes = classification.classes
        self.accuracy_label.setText(f"{len(evaluation.test):,}")
        self.baseline_label.setText(f"{100 * classification.confidence.mean():.0f} %")
        self._accuracy_caption.setText("labelled")
        self._baseline_caption.setText("mean probability")
        self._chart_title.setText(f"Share of each {evaluation.split.classes.name}")
        counts = np.bincount(classification.probabilities.argmax(axis=1), minlength=len(classes))
        fractions = counts / counts.sum()
        self.chart.show_bars(
            [FractionBar(label, fractions[index], class_index=index) for index, label in enumerate(classes)]
        )


class ObservationCard(Card):
    """One observation, with its most probable classes. `buttons` go beside the title."""

    def __init__(self, *buttons: QWidget) -> None:
        self.title = ElidedLabel(role="title")
        self.chart = BarChart("Probabilities", PROBABILITY_ROW_HEIGHT)
        self.chart.setMinimumHeight(PROBABILITY_ROW_HEIGHT * TOP_CLASS_COUNT)
        self._thumbnail = QLabel()
        header = create_row((self.title, 1), *buttons, spacing=0)
        details = create_column(header, self.chart, spacing=theme.SPACING_SMALL)
        super().__init__(create_row(self._thumbnail, (details, 1)))

    def show_observation(self, evaluation: ClassificationEvaluation, sample_index: int, step: int) -> None:
        self.title.setText(evaluation.describe_observation(sample_index))
        probabilities = evaluation.get_probabilities(step)[sample_index]
        classes = evaluation.classification.classes
        top_indices = np.argsort(-probabilities, kind="stable")[:TOP_CLASS_COUNT].tolist()
        self.chart.show_bars(
            [
                FractionBar(classes[index], float(probabilities[index]), class_index=index)
                for index in top_indices
            ]
        )
        sample = evaluation.sample
        values = sample.features[sample_index]
        if sample.picture_shape:
            values = values.reshape(sample.picture_shape)
        else:
            values = (values - values.min()) / (np.ptp(values) or 1)
        self._thumbnail.setPixmap(render_icon(to_display_values(values, sample.feature_names), 80, self))


def _create_menu_button(text: str, icon: str, tooltip: str) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setToolTip(tooltip)
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setMenu(QMenu(button))
    theme.set_icon(button, icon)
    return button


def _parse_iterations(text: str) -> Iterations | None:
    if text == "converged":
        return "converged"
    return int(text) if text else None


def _format_setting(value: float | str | None) -> str:
    if value is None:
        return ""
    return f"{value:.12g}" if isinstance(value, float) else str(value)
