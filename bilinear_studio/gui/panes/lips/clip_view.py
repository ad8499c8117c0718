"""The views of the current clip, laid out and synchronized to one frame."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.panes.lips.frame_loader import FrameImage
from bilinear_studio.gui.panes.lips.playback import TransportBar
from bilinear_studio.gui.panes.lips.readings import ReadingsView
from bilinear_studio.gui.panes.lips.surface_view import LipSurfacePanel
from bilinear_studio.gui.panes.lips.timeline import Timeline
from bilinear_studio.gui.panes.lips.video_view import (
    KEYFRAME_COLOUR,
    TRACKED_COLOUR,
    ClickRequest,
    InteractiveVideoView,
    compute_mouth_region,
)
from bilinear_studio.gui.widgets.layout import (
    Card,
    ElidedLabel,
    create_column,
    create_label,
    create_row,
    create_splitter,
)
from bilinear_studio.lips.contours import denormalize_contours, normalize_contours

REDRAW_INTERVAL_MS = 150
BLANK_GREY_LEVEL = 48
ZOOM_ACTIONS = (
    ("Zoom out", 0.5, "Ctrl+-", "magnifying-glass-minus"),
    ("Zoom in", 2, "Ctrl+=", "magnifying-glass-plus"),
    ("Show the whole video", 1e-9, "Ctrl+0", "arrows-out-line-horizontal"),
)


class ClipView(QWidget):
    """The video, the enlarged mouth, the lip surface and the timeline. Their actions belong to `pane`.

    Attributes:
        frame_image: The image on show. Overlays follow it, so they lag the playhead while a frame loads.
        draft: The outer and inner contour [40, 2] while the user drags them.
    """

    track_redrawn = Signal()
    frame_shown = Signal()

    def __init__(self, pane: QWidget, document: StudyDocument) -> None:
        super().__init__()
        self._document = document
        self.video = InteractiveVideoView("Video")
        self.mouth = InteractiveVideoView("Mouth, enlarged", is_enlarged=True)
        self.video_tools = create_row(spacing=theme.SPACING_SMALL)
        self.mouth_tools = create_row(spacing=theme.SPACING_SMALL)
        self.mouth_bars = create_column()
        self.readings = ReadingsView()
        self.surface_panel = LipSurfacePanel()
        self.timeline = Timeline()
        self.transport = TransportBar(pane)
        self.draft: tuple[np.ndarray, np.ndarray | None] | None = None
        self.frame_image: FrameImage | None = None
        self._latest_image: FrameImage | None = None  # It is not yet on show if it arrived during a drag.
        self._title_label = ElidedLabel(role="title")
        self._redraw_timer = QTimer(self, interval=REDRAW_INTERVAL_MS, singleShot=True)

        self._cancel_action = Action(
            pane, "Back to the tracked shape", self._cancel_interaction, "View", "Esc", "arrow-u-up-left"
        )
        self._cancel_action.setEnabled(False)
        zoom_actions = [
            Action(pane, title, partial(self.timeline.zoom_by, factor), "View/Timeline", shortcut, icon)
            for title, factor, shortcut, icon in ZOOM_ACTIONS
        ]
        zoom_buttons = create_row(*map(create_action_button, zoom_actions), spacing=0)
        self.controls = create_row(self.transport, None, zoom_buttons)
        self._build_layout()

        self._redraw_timer.timeout.connect(self._redraw_track)
        self.timeline.valueChanged.connect(self.transport.seek_frame)
        self.transport.moved.connect(self.timeline.show_position)
        self.transport.moved.connect(self.end_draft)
        self.surface_panel.exploration_changed.connect(self._show_explored_contour)
        self.video.click_request_changed.connect(self._show_explored_contour)
        document.video_changed.connect(self._on_video_changed)
        document.state_changed.connect(self._on_state_changed)
        document.seek_requested.connect(self.transport.seek_frame)
        document.scheduler.track_changed.connect(self._on_track_changed)

    @property
    def displayed_frame(self) -> int:
        """The index of the frame whose image is on show."""
        clip = self._document.current_clip
        return clip.find_frame(self.frame_image.time) if clip and self.frame_image else 0

    def request_two_points(self, prompt: str, on_done: Callable[[np.ndarray], object]) -> None:
        """Call `on_done` with the two points [2, 2] that the user clicks on the video, in stored pixels."""
        self.transport.pause_playback()
        self.video.set_click_request(ClickRequest(prompt, on_done, click_count=2))

    def show_blank_frame(self) -> None:
        """Show the current frame's contour on a uniform background."""
        if clip := self._document.current_clip:
            image = QImage(*clip.source.size, QImage.Format.Format_Grayscale8)
            image.fill(BLANK_GREY_LEVEL)
            self.show_frame(FrameImage(clip.position, image))

    def show_frame(self, frame_image: FrameImage) -> None:
        self._latest_image = frame_image
        if not (clip := self._document.current_clip) or self.draft:
            return
        self.frame_image = frame_image
        frame = clip.find_frame(frame_image.time)
        self._set_overlays(clip, frame)
        self.mouth.region = compute_mouth_region(clip, frame)
        self.mouth.badge = self._format_mouth_badge(clip, frame)
        if self._document.video_error:
            self.video.badge = "Video missing"
        else:
            self.video.badge = f"Preview: frame {frame:,}" if frame_image.is_preview else ""
        self.video.show_image(frame_image.image)
        self.mouth.show_image(QImage() if self.mouth.contour is None else frame_image.image)
        self.readings.show_frame(frame)
        self.surface_panel.show_frame(frame)
        self._show_explored_contour()
        self.frame_shown.emit()

    def refresh_frame(self) -> None:
        if self._latest_image:
            self.show_frame(self._latest_image)

    def show_draft(self, outer: np.ndarray, inner: np.ndarray | None) -> None:
        """Show these contours [40, 2], and ignore new frames and tracking results until `end_draft`."""
        self.draft = (outer, inner)
        for view in (self.video, self.mouth):
            view.contour = outer
            view.inner_contour = inner
        self._show_explored_contour()

    def end_draft(self) -> None:
        if self.draft:
            self.draft = None
            self.refresh_frame()

    def _set_overlays(self, clip: Clip, frame: int) -> None:
        is_checking = clip.annotations.is_checking_frame(frame)
        reference = clip.annotations.checked_contours.get(frame) if is_checking else None
        contour = clip.get_contour(frame) if reference is None else reference
        inner = clip.arrays.inner[frame]
        is_user_contour = clip.arrays.keyframes[frame] or reference is not None
        for view in (self.video, self.mouth):
            # The views get copies, since tracking overwrites rows in place.
            view.contour = None if contour is None else contour.copy()
            view.inner_contour = None if is_checking or np.isnan(inner).any() else inner.copy()
            view.contour_colour = KEYFRAME_COLOUR if is_user_contour else TRACKED_COLOUR
        calibration = clip.notes.calibration
        is_marked_here = calibration and not calibration.marked_on and calibration.frame == frame
        self.video.calibration = calibration if is_marked_here else None

    def _format_mouth_badge(self, clip: Clip, frame: int) -> str:
        if self.mouth.contour is not None:
            return "" if clip.annotations.is_checking_frame(frame) else clip.describe_frame(frame)
        if frame in clip.annotations.empty_frames:
            return "Marked as no mouth"
        return "No mouth in this frame" if frame < clip.tracked_count else "Not tracked yet"

    def _on_video_changed(self) -> None:
        if not (clip := self._document.current_clip):
            return
        self.draft = None
        self.surface_panel.show_clip(clip)
        self.transport.show_clip(clip)
        self.timeline.show_clip(clip)
        self.video.set_click_request(None)
        self._title_label.setText(clip.title)
        self.video.pixel_aspect = self.mouth.pixel_aspect = clip.source.pixel_aspect
        self.show_blank_frame()

    def _on_state_changed(self) -> None:
        self._schedule_redraw()
        self.refresh_frame()

    def _on_track_changed(self, clip: Clip) -> None:
        if clip is self._document.current_clip:
            self._schedule_redraw()
            if self.video.contour is None:
                self.refresh_frame()

    def _schedule_redraw(self) -> None:
        if not self._redraw_timer.isActive():
            self._redraw_timer.start()

    def _redraw_track(self) -> None:
        self.refresh_frame()
        self.timeline.show_track()
        self.transport.show_position()
        self.surface_panel.map.show_track()
        self.track_redrawn.emit()

    def _cancel_interaction(self) -> None:
        self.end_draft()
        self.video.set_click_request(None)
        self.surface_panel.stop_exploring()

    def _show_explored_contour(self) -> None:
        clip = self._document.current_clip
        coordinates = self.surface_panel.explored_coordinates
        explored = None
        if clip and self.video.contour is not None and coordinates is not None:
            aspect = clip.source.pixel_aspect
            shape, pose = normalize_contours(self.video.contour, aspect)
            explored = denormalize_contours(clip.chart.move_point(shape, coordinates), pose, aspect)
        self._cancel_action.setEnabled(explored is not None or bool(self.draft or self.video.click_request))
        for view in (self.video, self.mouth):
            view.explored_contour = explored
            view.update()

    def _build_layout(self) -> None:
        cancel_button = create_action_button(self._cancel_action)
        mouth_label = create_label("Mouth", "title")
        surface_label = create_label("Lip surface", "title")
        for label in (self._title_label, mouth_label, surface_label):
            label.setFixedHeight(cancel_button.sizeHint().height())
        video_card = Card(create_row((self._title_label, 1), self.video_tools), (self.video, 1))
        mouth_card = Card(
            create_row(mouth_label, None, self.mouth_tools),
            self.mouth_bars,
            create_column((self.mouth, 1), self.readings, spacing=theme.SPACING_LARGE),
        )
        surface_card = Card(create_row(surface_label, None, cancel_button), (self.surface_panel, 1))
        top = create_splitter(
            Qt.Orientation.Horizontal, (video_card, 41), (mouth_card, 33), (surface_card, 26)
        )
        timeline_card = Card(self.controls, self.timeline)
        self.setLayout(
            create_column(create_splitter(Qt.Orientation.Vertical, (top, 61), (timeline_card, 39)))
        )
