"""Dragging contours, marking frames, and the spot check that estimates the tracker's error."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from bilinear_studio.core.errors import InputError
from bilinear_studio.documents.lips import corrections
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.panes.lips.clip_view import ClipView
from bilinear_studio.gui.widgets.layout import ElidedLabel, create_row
from bilinear_studio.lips.contours import POINT_COUNT, RIGHT_CORNER
from bilinear_studio.lips.editing import drag_along_surface, drag_inner_contour

MIN_CORNER_DISTANCE = 4  # In pixels. A narrower contour has no defined shape.
MIN_PINNED_POINT_DISTANCE = 3  # In points along the contour. Nearer pinned points follow a drag.


@dataclass
class _ContourDrag:
    """The contours [40, 2] of `frame` when a drag began, and the point's index once it has moved."""

    frame: int
    outer: np.ndarray
    inner: np.ndarray | None
    point_index: int | None = None


class CorrectionController(QObject):
    def __init__(self, pane: QWidget, document: StudyDocument, view: ClipView) -> None:
        super().__init__(pane)
        self._document = document
        self._view = view
        self._drag: _ContourDrag | None = None
        # By frame, the points that have been dragged since it was shown. Later drags keep them fixed.
        self._pinned_points: dict[int, set[int]] = {}
        for video_view in (view.video, view.mouth):
            video_view.drag_started.connect(self._on_drag_started)
            video_view.point_dragged.connect(self._on_point_dragged)
            video_view.drag_finished.connect(self._on_drag_finished)
        view.transport.moved.connect(self._pinned_points.clear)
        view.frame_shown.connect(self._on_frame_shown)
        document.video_changed.connect(self._pinned_points.clear)

        self._keyframe_action = Action(pane, "Make a keyframe", self._make_keyframe, "Edit", "K", "push-pin")
        self._unmark_action = Action(
            pane, "Remove keyframe", self._remove_mark, "Edit", "Del", "push-pin-slash"
        )
        empty_action = Action(pane, "Mark as no mouth", self._mark_empty_frame, "Edit", "X", "eye-slash")
        Action(pane, "Mark as no mouth since the last mark", self._extend_empty_frames, "Edit", "Shift+X")
        Action(pane, "Next keyframe", partial(corrections.go_to_keyframe, document, 1), "View/Go to", "]")
        Action(
            pane, "Previous keyframe", partial(corrections.go_to_keyframe, document, -1), "View/Go to", "["
        )
        self._keyframe_button = create_action_button(self._keyframe_action, "Keyframe")
        self._unmark_button = create_action_button(self._unmark_action, "Unmark")
        view.mouth_tools.addWidget(self._keyframe_button)
        view.mouth_tools.addWidget(self._unmark_button)
        view.mouth_tools.addWidget(create_action_button(empty_action, "No mouth"))
        self._unmark_button.hide()

    def _on_frame_shown(self) -> None:
        if not (clip := self._document.current_clip):
            return
        frame = self._view.displayed_frame
        has_contour = clip.get_contour(frame) is not None
        self._keyframe_action.setEnabled(has_contour and not clip.arrays.keyframes[frame])
        is_marked = frame in clip.annotations.anchor_frames or frame in clip.annotations.empty_frames
        self._unmark_action.setEnabled(is_marked)
        # One is hidden before the other is shown, so that the row never needs room for both.
        if is_marked:
            self._keyframe_button.hide()
            self._unmark_button.show()
        else:
            self._unmark_button.hide()
            self._keyframe_button.show()

    def _on_drag_started(self) -> None:
        view = self._view
        self._drag = None
        view.transport.seek_frame(view.displayed_frame)
        if view.video.contour is not None and self._document.require_video():
            view.surface_panel.stop_exploring()
            self._drag = _ContourDrag(
                view.displayed_frame, view.video.contour.copy(), view.video.inner_contour
            )
            view.show_draft(self._drag.outer, self._drag.inner)

    def _on_point_dragged(self, point_index: int, target: np.ndarray, moves_alone: bool) -> None:
        drag = self._drag
        clip = self._document.current_clip
        if not drag or not clip or not self._view.draft:
            return
        outer = drag.outer.copy()
        inner = drag.inner
        if point_index >= POINT_COUNT and inner is not None:
            inner = drag_inner_contour(inner, point_index - POINT_COUNT, target, moves_alone)
        elif moves_alone:
            outer[point_index] = target
        else:
            pinned_indices = [
                index
                for index in self._pinned_points.get(drag.frame, ())
                if _compute_cyclic_distance(index, point_index) >= MIN_PINNED_POINT_DISTANCE
            ]
            surface = clip.model.surface
            aspect = clip.source.pixel_aspect
            outer = drag_along_surface(outer, point_index, target, surface, aspect, pinned_indices)
        if np.hypot(*outer[RIGHT_CORNER] - outer[0]) >= MIN_CORNER_DISTANCE:
            drag.point_index = point_index
            self._view.show_draft(outer, inner)

    def _on_drag_finished(self) -> None:
        drag = self._drag
        self._drag = None
        if drag and drag.point_index is not None and self._view.draft:
            outer, inner = self._view.draft
            if drag.point_index < POINT_COUNT:
                self._pinned_points.setdefault(drag.frame, set()).add(drag.point_index)
                inner = None
            corrections.correct_contour(self._document, drag.frame, outer, inner)
        self._view.end_draft()

    def _make_keyframe(self) -> None:
        if (contour := self._view.video.contour) is not None:
            corrections.set_keyframe(self._document, self._view.displayed_frame, contour.copy())

    def _remove_mark(self) -> None:
        self._pinned_points.clear()
        corrections.remove_mark(self._document, self._view.displayed_frame)

    def _mark_empty_frame(self) -> None:
        frame = self._view.displayed_frame
        corrections.mark_empty_frames(self._document, frame, frame)

    def _extend_empty_frames(self) -> None:
        corrections.extend_empty_frames(self._document, self._view.displayed_frame)


class SpotCheckBar(QWidget):
    """Shown above the mouth during a spot check, whose corrections do not change the track."""

    def __init__(self, pane: QWidget, document: StudyDocument, view: ClipView) -> None:
        super().__init__()
        self._document = document
        self._view = view
        self._progress_label = ElidedLabel()
        self._unchecked_frames: tuple[int, ...] = ()
        menu = "Edit/Spot check"
        self._start_action = Action(
            pane, "Start a spot check", partial(corrections.start_spot_check, document), menu
        )
        self._accept_action = Action(
            pane,
            "Accept this frame",
            self._accept_frame,
            menu,
            shortcut="Return",
            icon="check",
            tooltip="The contour is now right: go on to the next frame",
        )
        self._end_action = Action(pane, "End the spot check", self._end_check, menu, icon="x")
        self._report_action = Action(pane, "Show and copy the result", self._report_result, menu)
        accept_button = create_action_button(self._accept_action, "Accept")
        self.setLayout(
            create_row((self._progress_label, 1), accept_button, create_action_button(self._end_action))
        )
        view.mouth_bars.addWidget(self)
        document.video_changed.connect(self._on_video_changed)
        document.state_changed.connect(self._on_state_changed)
        self.hide()

    def _on_video_changed(self) -> None:
        self._unchecked_frames = ()

    def _on_state_changed(self) -> None:
        if not (clip := self._document.current_clip):
            return
        unchecked_frames = clip.annotations.unchecked_frames
        checked_contours = clip.annotations.checked_contours
        is_checking = bool(unchecked_frames)
        total = len({*unchecked_frames, *checked_contours})
        self._progress_label.setText(f"Correct frame {total - len(unchecked_frames) + 1} of {total}")
        self.setVisible(is_checking)
        self._accept_action.setEnabled(is_checking)
        self._end_action.setEnabled(is_checking)
        self._start_action.setEnabled(not is_checking)
        self._report_action.setEnabled(bool(checked_contours) and not is_checking)
        if is_checking and unchecked_frames != self._unchecked_frames:
            self._view.transport.seek_frame(unchecked_frames[0])
        self._unchecked_frames = unchecked_frames

    def _accept_frame(self) -> None:
        if not (clip := self._document.current_clip) or not clip.annotations.unchecked_frames:
            return
        if not clip.annotations.is_checking_frame(self._view.displayed_frame):  # It must be seen first.
            self._view.transport.seek_frame(clip.annotations.unchecked_frames[0])
            return
        corrections.accept_checked_frame(self._document, clip)
        if not clip.annotations.unchecked_frames:
            self._report_result()

    def _end_check(self) -> None:
        if clip := self._document.current_clip:
            corrections.end_spot_check(self._document, clip)
            if len(clip.annotations.checked_contours) > 1:
                self._report_result()

    def _report_result(self) -> None:
        document = self._document
        if not (clip := document.current_clip):
            return
        if not clip.is_finished:
            document.notice_posted.emit("The result can be shown once tracking has ended.")
            return
        try:
            sentence, unit = corrections.summarize_spot_check(clip)
        except InputError as error:
            document.failed.emit(str(error))
            return
        QGuiApplication.clipboard().setText(sentence)
        advice = "" if unit == "mm" else " Mark a known length for millimetres."
        document.notice_posted.emit(f"{sentence} (Copied.){advice}")


def _compute_cyclic_distance(first_index: int, second_index: int) -> int:
    """Return the number of steps between two points of a closed contour."""
    return min((first_index - second_index) % POINT_COUNT, (second_index - first_index) % POINT_COUNT)
