"""Marking a known length, and choosing the clips that it applies to."""

from collections.abc import Sequence
from functools import partial
from typing import override

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QMessageBox,
    QWidget,
)

from bilinear_studio.core.errors import format_name_list
from bilinear_studio.documents.lips.calibration import (
    calibrate_clip,
    can_receive_calibration,
    remove_calibration,
)
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.documents.lips.study import Study
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.panes.lips.clip_view import ClipView
from bilinear_studio.gui.widgets.layout import create_label

MAX_LENGTH_MM = 2000


class CalibrationController(QObject):
    def __init__(self, pane: Pane, document: StudyDocument, view: ClipView) -> None:
        super().__init__(pane)
        self._pane = pane
        self._document = document
        self._view = view
        self._jobs: list[Job] = []
        mark_action = Action(
            pane,
            "Mark a known length…",
            partial(view.request_two_points, "Click both ends of a known length", self._prompt_length),
            menu="Edit",
            shortcut="Ctrl+L",
            icon="ruler",
            tooltip="Mark a known length, for measures in millimetres",
        )
        self._remove_action = Action(
            pane, "Remove the known length", partial(remove_calibration, document), "Edit"
        )
        view.video_tools.addWidget(create_action_button(mark_action, "Calibrate"))
        document.state_changed.connect(self._on_state_changed)

    def mark_length(
        self, clip: Clip, frame: int, endpoints: np.ndarray, length_mm: float, recipients: Sequence[Clip] = ()
    ) -> None:
        """Run `calibrate_clip` on an idle job, so that one talker's mark does not cancel another's."""
        if not (job := next((job for job in self._jobs if not job.is_busy), None)):
            job = self._pane.create_job()
            self._jobs.append(job)
        calibrate_clip(
            self._document,
            job,
            clip,
            frame=frame,
            endpoints=endpoints,
            length_mm=length_mm,
            recipients=recipients,
        )

    def _on_state_changed(self) -> None:
        if clip := self._document.current_clip:
            self._remove_action.setEnabled(clip.notes.calibration is not None)

    def _prompt_length(self, endpoints: np.ndarray) -> None:
        if clip := self._document.current_clip:
            frame = self._view.displayed_frame
            dialog = LengthDialog(self._pane, self._document.state, clip)
            dialog.accepted.connect(
                lambda: self.mark_length(clip, frame, endpoints, dialog.length_box.value(), dialog.recipients)
            )
            dialog.finished.connect(dialog.deleteLater)
            dialog.open()


class LengthDialog(QDialog):
    """Asks for the length, and for its recipients. By default there are none: paths only suggest talkers."""

    def __init__(self, parent: QWidget, study: Study, clip: Clip) -> None:
        super().__init__(parent)
        self.setWindowTitle("Known length")
        self.length_box = QDoubleSpinBox(suffix=" mm", decimals=1, maximum=MAX_LENGTH_MM)
        self.length_box.setValue(clip.notes.calibration.length_mm if clip.notes.calibration else 0)
        self._scopes = _list_scopes(study, clip)
        self._scope_hint = create_label(role="muted", wrap=True)
        self.scope_box = QComboBox(self)
        self.scope_box.addItems(list(self._scopes))
        self.scope_box.setVisible(len(self._scopes) > 1)
        buttons = QDialogButtonBox()
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        accept_button = buttons.addButton("Calibrate", QDialogButtonBox.ButtonRole.AcceptRole)
        accept_button.setDefault(True)
        accept_button.setEnabled(self.length_box.value() > 0)
        self.length_box.valueChanged.connect(lambda length: accept_button.setEnabled(length > 0))
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(lambda: self.done(QDialog.DialogCode.Rejected))
        form = QFormLayout(self)
        form.setContentsMargins(*[theme.SPACING_LARGE] * 4)
        form.setSpacing(theme.SPACING + 4)
        form.addRow("Length", self.length_box)
        if len(self._scopes) > 1:
            form.addRow("Use it for", self.scope_box)
            form.addRow(self._scope_hint)
            self.scope_box.currentIndexChanged.connect(self._show_scope_hint)
            self._show_scope_hint()
        form.addRow(buttons)
        self.length_box.setFocus()
        self.length_box.selectAll()

    @property
    def recipients(self) -> list[Clip]:
        return self._scopes[self.scope_box.currentText()]

    @override
    def reject(self) -> None:
        """Esc and closing ask before they discard the two points. The Cancel button does not."""
        button = QMessageBox.StandardButton
        question = "Discard the two points that you marked?"
        buttons = button.Discard | button.Cancel
        if QMessageBox.question(self, "Known length", question, buttons, button.Cancel) == button.Discard:
            super().reject()

    def _show_scope_hint(self) -> None:
        if self.recipients:
            names = format_name_list([clip.source.short_path for clip in self.recipients], 3)
            self._scope_hint.setText(f"Also for {names}, scaled by the size of the face.")
        else:
            self._scope_hint.setText("Other clips of the same person can share it.")


def _list_scopes(study: Study, clip: Clip) -> dict[str, list[Clip]]:
    """Return the recipients to offer for a length marked in `clip`, by title."""
    talkers = study.talkers
    candidates = [other for other in study.list_other_clips(clip) if can_receive_calibration(other, clip)]
    talker_clips = [other for other in candidates if talkers[other] == talkers[clip]]
    scopes: dict[str, list[Clip]] = {"This clip only": []}
    if talker_clips:
        scopes[f"{len(talker_clips) + 1} clips of {talkers[clip]}, if all show this person"] = talker_clips
    elif candidates and not clip.state.talker:
        scopes[f"{len(candidates) + 1} clips, if all show this person"] = candidates
    return scopes
