"""The Classify page: its layout, its actions and its exports."""

from functools import partial
from pathlib import Path
from typing import override

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from bilinear_studio.bilinear.classify.classifier import CLASSIFICATION_METHODS
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.generalise.classify import DEMO_NAME, DEMO_TITLE, ClassifyDocument
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.messages import OpenGridMessage
from bilinear_studio.gui.framework.relink import BrokenLink, create_broken_grid_link
from bilinear_studio.gui.importing.grid_pane import GridPane
from bilinear_studio.gui.panes.generalise.classify.cards import (
    ObservationCard,
    OptionsCard,
    ScoreCard,
    TaskCard,
)
from bilinear_studio.gui.panes.generalise.classify.map_view import ClassMapView, IterationPlayer
from bilinear_studio.gui.widgets.layout import (
    Card,
    create_column,
    create_label,
    create_row,
    create_splitter,
    create_tab_bar,
    wrap_layout,
)
from bilinear_studio.gui.widgets.prompts import TABLE_EXPORT_FORMATS, prompt_directory, prompt_open_file
from bilinear_studio.io.images import write_picture
from bilinear_studio.io.suffixes import TABLE_SUFFIXES
from bilinear_studio.io.tables.table import check_table_path
from bilinear_studio.workflows.classification import BASELINE_METHOD
from bilinear_studio.workflows.observations import write_labels

EXPORT_PIXEL_RATIO = 2

EXAMPLE_CONFIDENCE = 0.75
"""The observation that is selected first is the one whose highest probability is nearest to this."""


class ClassifyPage(GridPane[ClassifyDocument]):
    TITLE = "Classify"
    SUBJECT = "classification"
    HINT = "Press Space to play the iterations, or click a point"
    FIRST_DEMO = DEMO_NAME

    def __init__(self) -> None:
        super().__init__(ClassifyDocument)
        document = self.document
        self._shown_step: int | None = None
        self._selection_key: object = None
        """Identifies the test rows that the map's selection indexes."""
        self.task_card = TaskCard(document)
        self.options_card = OptionsCard(document)
        self.map_view = ClassMapView(document)
        self.player = IterationPlayer(self)
        self.score_card = ScoreCard()
        self.create_data_action(
            "Switch method", self.options_card.method_box.activate_next_method, "Edit", "Ctrl+M"
        )
        self.observation_card = ObservationCard(*map(create_action_button, self._create_selection_actions()))
        self._legend = create_label(role="muted")
        self._create_file_actions()
        self._create_layout()
        self.task_card.failed.connect(self.failed)
        self.options_card.failed.connect(self.failed)
        self.map_view.observation_clicked.connect(self.select_observation)
        self.player.time_changed.connect(self._on_time_changed)
        self.score_card.confusion_matrix.cell_clicked.connect(self._on_confusion_clicked)
        document.result_changed.connect(self._on_result_changed)

    @override
    def receive_message(self, message: object) -> None:
        assert isinstance(message, OpenGridMessage)
        if message.origin != self.document.origin or self.opening_job.is_busy:
            self.open_origin(message.origin)

    @override
    def list_broken_links(self) -> list[BrokenLink]:
        cause = self.document.state.source.error_message
        note = "Classify shows the observations saved in the project."
        return [create_broken_grid_link(path, cause, note) for path in self.document.list_unusable_paths()]

    def open_test_set(self, path: Path) -> None:
        """Classify the observations at `path` with the open training set."""
        self.reload_source(path.name, partial(self.document.create_test_set_task, path))

    def select_observation(self, sample_index: int) -> None:
        """Show the probabilities of one row of the evaluation's `sample`. The index wraps around."""
        if evaluation := self.document.evaluation:
            self.map_view.selected_index = sample_index % len(evaluation.sample)
            self.map_view.update()
            step = round(self.player.time)
            self.observation_card.show_observation(evaluation, self.map_view.selected_index, step)

    def _create_selection_actions(self) -> list[Action]:
        def move_selection(offset: int) -> None:
            self.select_observation(self.map_view.selected_index + offset)

        create_action = self.create_data_action
        return [
            create_action(
                "Previous observation", partial(move_selection, -1), "View", "Ctrl+,", "caret-left"
            ),
            create_action("Next observation", partial(move_selection, 1), "View", "Ctrl+.", "caret-right"),
            create_action("Next mistake", self._select_next_mistake, "View", "Ctrl+J", "x-circle"),
        ]

    def _create_file_actions(self) -> None:
        create_open_action = partial(Action, self, menu="File", section="open")
        self.task_card.training_button.menu().addActions(
            [
                create_open_action("Open training table…", self._prompt_training_table, shortcut="Ctrl+L"),
                create_open_action(
                    "Open training pictures…", self._prompt_training_images, shortcut="Ctrl+Shift+L"
                ),
                self.reimport_action,
                create_open_action(DEMO_TITLE, self._open_vowels, menu="File/Open demo"),
            ]
        )
        test_action = create_open_action("Open test set…", self._prompt_test_set, shortcut="Ctrl+T")
        self.task_card.test_button.menu().addAction(test_action)
        self.enable_with_files(test_action)
        self.create_data_action("Labels…", self._export_labels, "File/Export", "Ctrl+Shift+C")
        self.create_data_action("Picture…", self._export_image, "File/Export", "Ctrl+E")

    def _create_layout(self) -> None:
        tabs = create_tab_bar("Map", "By class", "Style removed")
        tabs.setTabToolTip(0, "Each point lies among the classes, by its probabilities.")
        tabs.setTabToolTip(
            1, "Each point less its estimated style, in the plane that best parts the classes."
        )
        tabs.currentChanged.connect(self.map_view.set_layout_index)
        self._legend.setFont(theme.get_small_font())
        header = create_row(tabs, None, self._legend, spacing=theme.SPACING_LARGE)
        map_card = Card(header, (self.map_view, 1), self.player)
        centre = wrap_layout(create_column((map_card, 1), self.observation_card))
        left = wrap_layout(create_column((self.task_card, 1), self.options_card))
        left.setMinimumWidth(270)
        self._results = create_splitter(Qt.Orientation.Horizontal, (centre, 64), (self.score_card, 36))
        self.enable_with_data(self.options_card, self._results)
        self.setLayout(
            create_column(create_splitter(Qt.Orientation.Horizontal, (left, 24), (self._results, 76)))
        )

    def _on_result_changed(self) -> None:
        evaluation = self.document.evaluation
        state = self.document.result_state
        if evaluation is None or state is None:
            return
        selection_key = (state.source, state.options.held_out_styles)
        if selection_key != self._selection_key:
            self._selection_key = selection_key
            confidences = evaluation.get_probabilities(evaluation.step_count).max(axis=1)
            self.map_view.selected_index = int(np.abs(confidences - EXAMPLE_CONFIDENCE).argmin())
        first_title = "First guess"
        if state.options.method != CLASSIFICATION_METHODS.default.name:
            first_title = CLASSIFICATION_METHODS.get_method(BASELINE_METHOD).title
        self._shown_step = None
        self.player.show_steps(first_title, evaluation.step_count)
        self._legend.setText("● right    ✕ wrong" if evaluation.baseline_score else "")
        test_count = len(evaluation.test)
        status = f"{evaluation.split.counts.sum():,} observations to learn from, {test_count:,} to classify"
        if len(evaluation.sample) < test_count:
            status += f", {len(evaluation.sample):,} of them on the map"
        self.set_status(status)

    def _on_time_changed(self, time: float) -> None:
        self.map_view.time = time
        self.map_view.update()
        step = round(time)
        if (evaluation := self.document.evaluation) and step != self._shown_step:
            self._shown_step = step
            self.score_card.show_step(evaluation, step)
            self.select_observation(self.map_view.selected_index)

    def _on_confusion_clicked(self, true_class: int, predicted_class: int) -> None:
        if evaluation := self.document.evaluation:
            predicted_classes = evaluation.get_probabilities(round(self.player.time)).argmax(axis=1)
            self._select_next_match(
                (evaluation.true_classes == true_class) & (predicted_classes == predicted_class)
            )

    def _select_next_mistake(self) -> None:
        if evaluation := self.document.evaluation:
            predicted_classes = evaluation.get_probabilities(round(self.player.time)).argmax(axis=1)
            self._select_next_match(
                (evaluation.true_classes >= 0) & (predicted_classes != evaluation.true_classes)
            )

    def _select_next_match(self, mask: np.ndarray) -> None:
        """Select the first observation in `mask` [n] after the selected one, wrapping around."""
        indices = np.flatnonzero(mask)
        if len(indices):
            next_position = np.searchsorted(indices, self.map_view.selected_index, "right")
            self.select_observation(int(indices[next_position % len(indices)]))

    def _open_vowels(self) -> None:
        self.open_source(DEMO_TITLE, self.document.create_open_task(DEMO_NAME))

    def _prompt_training_table(self) -> None:
        if path := prompt_open_file(self, "Open the training set", "Tables", TABLE_SUFFIXES):
            self.open_path(path)

    def _prompt_training_images(self) -> None:
        if path := prompt_directory(self, "Open the training pictures"):
            self.open_path(path)

    def _prompt_test_set(self) -> None:
        title = "Open the test set"
        if self.document.state.sets.train.picture_shape:
            path = prompt_directory(self, title)
        else:
            path = prompt_open_file(self, title, "Tables", TABLE_SUFFIXES)
        if path:
            self.open_test_set(path)

    def _export_labels(self) -> None:
        """Export the test file's own rows, or those of the held-out styles, with their labels."""
        evaluation = self.document.evaluation
        state = self.document.result_state
        if evaluation is None or state is None:
            return
        sets = state.sets
        rows = sets.loaded if sets.loaded and state.options.held_out_styles is None else evaluation.test

        def write_table(path: Path, _: Progress) -> None:
            check_table_path(path, "labels")
            write_labels(path, evaluation.classification, rows)

        self.prompt_export("labels", TABLE_EXPORT_FORMATS, write_table, sets.input_paths)

    def _export_image(self) -> None:
        pixels = _render_widget(self._results)
        self.prompt_export(
            "classification",
            {"PNG picture": ".png"},
            lambda path, _: write_picture(path, pixels),
            self.document.state.sets.input_paths,
        )


def _render_widget(widget: QWidget) -> np.ndarray:
    """Return the RGB pixels [H, W, 3] of `widget`, at `EXPORT_PIXEL_RATIO` times its size."""
    image = QImage(widget.size() * EXPORT_PIXEL_RATIO, QImage.Format.Format_RGBX8888)
    image.setDevicePixelRatio(EXPORT_PIXEL_RATIO)
    widget.render(image)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3]
