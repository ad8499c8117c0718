"""The Lips pane: it builds the views and controllers, and connects them to the study's document."""

from collections.abc import Sequence
from pathlib import Path
from typing import override

from PySide6.QtCore import Qt

from bilinear_studio.core.errors import format_count
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.documents.lips.loading import load_demo_study
from bilinear_studio.documents.lips.study import Study
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.document_pane import DocumentPane
from bilinear_studio.gui.panes.lips.calibration import CalibrationController
from bilinear_studio.gui.panes.lips.clip_list import ClipsCard
from bilinear_studio.gui.panes.lips.clip_view import ClipView
from bilinear_studio.gui.panes.lips.correction import CorrectionController, SpotCheckBar
from bilinear_studio.gui.panes.lips.drawing import format_time
from bilinear_studio.gui.panes.lips.export import LipExportController
from bilinear_studio.gui.panes.lips.frame_loader import FrameLoader
from bilinear_studio.gui.panes.lips.opening import ClipRelinker, VideoOpener
from bilinear_studio.gui.panes.lips.timeline_controller import TimelineController
from bilinear_studio.gui.panes.lips.tracker_settings import TrackerSettingsController
from bilinear_studio.gui.widgets.layout import create_column, create_splitter
from bilinear_studio.io.video.seeking import Seeker


class LipsPane(DocumentPane[StudyDocument]):
    SUBJECT = "study"
    HINT = "Press Space to play, or drag the contour to correct it"

    def __init__(self) -> None:
        super().__init__(lambda runner: StudyDocument(runner, batch_runner=self.create_job()))
        document = self.document
        self.opener = VideoOpener(self, lambda paths: self.timeline_controller.open_textgrids(paths))
        self._video_job = self.create_job()
        self._video_job.failed.disconnect(self.failed)  # The relink bar shows these errors.
        self.frame_loader = FrameLoader(self.create_job())
        self._track_action = Action(
            self,
            "Track",
            document.toggle_tracking,
            "Edit",
            "Ctrl+T",
            tooltip="Stop, resume or repeat tracking",
        )
        self.view = view = ClipView(self, document)
        self.correction = CorrectionController(self, document, view)
        self.tracker_settings = TrackerSettingsController(self, document, view)
        self.spot_check = SpotCheckBar(self, document, view)
        self.clips_card = ClipsCard(self, document, view)
        self.timeline_controller = TimelineController(self, document, view)
        self.relinker = ClipRelinker(self, document)
        self.calibration = CalibrationController(self, document, view)
        self.exporter = LipExportController(self, document)
        view.controls.addWidget(create_action_button(self._track_action, "Track"))
        splitter = create_splitter(Qt.Orientation.Horizontal, (self.clips_card, 16), (view, 84))
        self.setLayout(create_column(splitter))
        self.setFocusProxy(view.timeline)
        self._connect_events()
        self._show_activity()

    @property
    @override
    def is_exporting(self) -> bool:
        return bool(self.document.scheduler.pending_exports) or super().is_exporting

    @override
    def load_demo(self, progress: Progress) -> Snapshot[Study, None]:
        return Snapshot(load_demo_study(progress))

    @override
    def open_paths(self, paths: Sequence[Path]) -> None:
        self.opener.add_paths(paths)

    @override
    def open_path(self, path: Path) -> None:
        self.open_paths([path])

    @override
    def prepare_screenshot(self) -> None:
        if (clip := self.document.current_clip) and clip.detected_count:
            frames_by_aperture = clip.arrays.chart_coordinates[:, 0].argsort()
            self.view.transport.seek_frame(int(frames_by_aperture[int(0.8 * clip.detected_count)]))

    @override
    def shut_down(self) -> None:
        self.view.transport.pause_playback()
        self.timeline_controller.shut_down()
        self.frame_loader.set_seeker(None)

    def _connect_events(self) -> None:
        document = self.document
        document.video_changed.connect(self._on_video_changed)
        document.state_changed.connect(self._show_activity)
        document.failed.connect(self.failed.emit)
        document.notice_posted.connect(self.notice_posted.emit)
        document.scheduler.track_changed.connect(self._on_track_changed)
        document.scheduler.clip_finished.connect(self._on_clip_finished)
        document.scheduler.activity_changed.connect(self._show_activity)
        self.clips_card.paths_chosen.connect(self.open_paths)
        self.view.transport.moved.connect(self._load_frame)
        self.frame_loader.loaded.connect(self.view.show_frame)
        self._video_job.failed.connect(document.set_video_error)

    def _on_video_changed(self) -> None:
        """The views show the track at once. The images follow if the video can be opened."""
        if clip := self.document.current_clip:
            self.frame_loader.set_seeker(None)
            self._video_job.start(clip.source.create_seeker, self._on_video_opened, "Opening")

    def _on_video_opened(self, seeker: Seeker) -> None:
        self.frame_loader.set_seeker(seeker)
        self._load_frame()

    def _load_frame(self) -> None:
        if self.document.current_clip and self.frame_loader.seeker:
            self.frame_loader.request_frame(self.document.current_clip.position)
        else:
            self.view.show_blank_frame()

    def _on_track_changed(self, clip: Clip) -> None:
        if clip is self.document.current_clip:
            self._update_status()

    def _on_clip_finished(self, clip: Clip) -> None:
        if clip is self.document.current_clip and not (clip.detected_count or clip.annotations.empty_frames):
            advice = "If it is a close-up, click both corners of the mouth."
            self.failed.emit(f"No face was found in {clip.source.path}. {advice}")
            self.tracker_settings.prompt_corners()

    def _show_activity(self) -> None:
        if self.document.scheduler.is_busy:
            title, icon = "Stop tracking", "stop"
        elif self.document.can_resume_tracking:
            title, icon = "Resume tracking", "crosshair"
        else:
            title, icon = "Track again", "arrow-clockwise"
        if title != self._track_action.text():
            self._track_action.setText(title)
            self._track_action.setIconText(title)
            theme.set_icon(self._track_action, icon)
        self._update_status()

    def _update_status(self) -> None:
        if not (clip := self.document.current_clip):
            return
        frame_count = len(clip.times)
        width, height = clip.source.size
        parts = [f"{width} × {height}", format_time(clip.times[-1], 0)]
        if clip.status.is_complete:
            parts.append(f"mouth seen in {clip.detected_count:,} of {frame_count:,} frames")
        else:
            parts.append(f"{clip.tracked_count:,} of {frame_count:,} frames tracked")
        if keyframe_count := len(clip.annotations.keyframes):
            parts.append(format_count(keyframe_count, "keyframe"))
        if clip.status.is_outdated:
            parts.append("tracking again" if self.document.scheduler.is_busy else "out of date")
        self.set_status(" · ".join(parts))
