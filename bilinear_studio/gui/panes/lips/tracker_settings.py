"""Choosing the mouth to track, the tracking method and the lip model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QRectF
from PySide6.QtGui import QAction, QActionGroup

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.corrections import choose_face, choose_method, mark_mouth
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.panes.lips.clip_view import ClipView
from bilinear_studio.gui.panes.lips.video_view import ClickRequest
from bilinear_studio.gui.widgets.prompts import prompt_open_file
from bilinear_studio.io.lips.model import load_lip_model
from bilinear_studio.io.video.seeking import Seeker
from bilinear_studio.lips.contours import RIGHT_CORNER
from bilinear_studio.lips.methods import LIP_METHODS
from bilinear_studio.lips.model import LipModel
from bilinear_studio.lips.tracker import find_mouths
from bilinear_studio.workflows.lips.mouth_selection import fit_marked_mouth

FACE_BOX_SIZE = np.array([2.6, 3.4])  # In mouth widths.
MOUTH_POSITION_IN_BOX = np.array([0.5, 0.72])  # As fractions of the box's size.


class TrackerSettingsController(QObject):
    def __init__(self, pane: Pane, document: StudyDocument, view: ClipView) -> None:
        super().__init__(pane)
        self._pane = pane
        self._document = document
        self._view = view
        self._detection_job = pane.create_job()
        self._model_job = pane.create_job()
        face_action = Action(pane, "Choose a face…", self._find_faces, "Edit", "F", "user-focus")
        view.video_tools.addWidget(create_action_button(face_action, "Face"))
        Action(pane, "Mark the mouth’s corners…", self.prompt_corners, "Edit", "C")
        method_group = QActionGroup(self)
        self._method_actions: dict[str, QAction] = {}
        for method in LIP_METHODS:
            callback = partial(self._choose_method, method.name)
            action = Action(pane, method.title, callback, "Edit/Method", tooltip=method.description)
            action.setCheckable(True)
            self._method_actions[method.name] = method_group.addAction(action)
        Action(pane, "Compare the methods…", self._open_comparison, "Edit/Method")
        self._shipped_model_action = Action(
            pane, "Use the shipped model", partial(self.use_model, None), "Edit/Model"
        )
        Action(pane, "Use a saved model…", self._prompt_model, "Edit/Model")
        Action(pane, "Train for this talker…", self._open_training, "Edit/Model")
        document.state_changed.connect(self._show_settings)

    def use_model(self, path: Path | None) -> None:
        """Choose the model file `path` if it can be read, or the shipped model for None."""
        self._model_job.start(
            lambda _progress: path and load_lip_model(path), lambda _model: self._document.choose_model(path)
        )

    def prompt_corners(self) -> None:
        if self._require_tracked_frame():
            self._view.request_two_points("Click both corners of the mouth", self._on_corners_clicked)

    def _show_settings(self) -> None:
        if clip := self._document.current_clip:
            self._method_actions[clip.annotations.method].setChecked(True)
            self._shipped_model_action.setEnabled(clip.annotations.model_path is not None)

    def _prompt_model(self) -> None:
        if path := prompt_open_file(self._pane, "Use a saved model", "Lip models", [".npz"]):
            self.use_model(path)

    def _choose_method(self, name: str) -> None:
        choose_method(self._document, name)
        self._show_settings()  # This restores the check mark if the choice was rejected.

    def _open_comparison(self) -> None:
        from bilinear_studio.gui.panes.lips.comparison_dialog import MethodComparisonDialog

        if clip := self._document.require_video():
            contour = clip.find_nearest_contour(clip.current_frame)
            MethodComparisonDialog(self._pane, clip.source.path, clip.position, clip.model, contour).open()

    def _open_training(self) -> None:
        from bilinear_studio.gui.panes.lips.training_dialog import TrainingDialog

        if not (clip := self._document.require_video()):
            return
        annotations = clip.annotations
        keyframes = {
            frame: np.r_[outer, clip.arrays.inner[frame]] for frame, outer in annotations.keyframes.items()
        }
        input_paths = self._document.state.list_input_paths()
        dialog = TrainingDialog(self._pane, clip.source.path, self.use_model, input_paths)
        dialog.load_proposals(
            clip.position,
            clip.model,
            reference_contour=clip.find_nearest_contour(clip.current_frame),
            user_contours=keyframes | dict.fromkeys(annotations.empty_frames),
        )
        dialog.open()

    def _require_tracked_frame(self) -> Clip | None:
        """Pause, and return the current clip if its frame is tracked and readable, or else say why not."""
        if not (clip := self._document.require_video()):
            return None
        self._view.transport.pause_playback()
        if clip.current_frame >= clip.tracked_count:
            self._document.notice_posted.emit("Tracking has not reached this frame. Go to an earlier one.")
            return None
        return clip

    def _analyse_frame[Value](
        self, analyse: Callable[[np.ndarray, LipModel, float], Value], on_done: Callable[[int, Value], object]
    ) -> None:
        """Call `on_done(frame, analyse(image, model, pixel_aspect))` for the current frame."""
        if not (clip := self._require_tracked_frame()):
            return
        frame = clip.current_frame

        def run_analysis(progress: Progress) -> Value:
            with clip.source.open_video() as video:
                _, image = Seeker(video, progress).frame_at(clip.times[frame])
            return analyse(image, clip.model, clip.source.pixel_aspect)

        def deliver_result(result: Value) -> None:
            if self._document.current_clip is clip:
                on_done(frame, result)

        self._detection_job.start(run_analysis, deliver_result, "Looking")

    def _find_faces(self) -> None:
        self._analyse_frame(find_mouths, self._offer_faces)

    def _offer_faces(self, frame: int, mouths: list[np.ndarray]) -> None:
        document = self._document
        if not mouths:
            document.notice_posted.emit(
                "No face was found in this frame. Try Edit > Mark the mouth’s corners."
            )
            return
        boxes = [_compute_face_box(mouth) for mouth in mouths]

        def choose_nearest_face(clicks: np.ndarray) -> None:
            centres = np.array([box.center().toTuple() for box in boxes])
            index = int(np.hypot(*(centres - clicks).T).argmin())
            tracked = document.current_clip.find_nearest_contour(frame) if document.current_clip else None
            is_tracked_face = tracked is None or boxes[index].contains(*tracked.mean(axis=0))
            choose_face(document, frame, mouths[index][::RIGHT_CORNER], is_tracked_face)

        self._view.transport.seek_frame(frame)
        request = ClickRequest("Click the face to track", choose_nearest_face, click_count=1, boxes=boxes)
        self._view.video.set_click_request(request)

    def _on_corners_clicked(self, corners: np.ndarray) -> None:
        self._analyse_frame(partial(fit_marked_mouth, corners=corners), partial(mark_mouth, self._document))


def _compute_face_box(mouth: np.ndarray) -> QRectF:
    """Return the approximate bounds of the face that has the contour `mouth` [40, 2]."""
    size = np.ptp(mouth, axis=0).max() * FACE_BOX_SIZE
    return QRectF(*(mouth.mean(axis=0) - size * MOUTH_POSITION_IN_BOX), *size)
