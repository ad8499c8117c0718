"""The content of the timeline: the lanes of measures, sound and TextGrid tiers."""

from functools import partial
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QMenu

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.gui.framework.actions import Action, escape_menu_text
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.panes.lips.clip_view import ClipView
from bilinear_studio.gui.panes.lips.drawing import create_menu_button
from bilinear_studio.gui.panes.lips.lanes import CurveLane, Lane, SoundLane, TierLane
from bilinear_studio.gui.panes.lips.playback import SoundPlayer
from bilinear_studio.gui.panes.lips.readings import list_quantities
from bilinear_studio.gui.widgets.prompts import prompt_open_file
from bilinear_studio.io.lips.textgrid import find_sibling_textgrid, read_textgrid
from bilinear_studio.io.video.audio import Envelope, read_envelope
from bilinear_studio.lips.calibration import Calibration
from bilinear_studio.lips.contours import Track
from bilinear_studio.lips.measures import MeasureColumns, measure_track

DEFAULT_CURVE_TITLES = ("Aperture", "Width", "Outer height", "Confidence")
DEFAULT_TIER_COUNT = 3
RETRY_INTERVAL_MS = 50
IDLE_TIME_RATIO = 8  # The pause between measurements over their duration, to leave the CPU to tracking.


class _Measurement(NamedTuple):
    track: Track
    columns: MeasureColumns
    duration_seconds: float


class _LaneEntry(NamedTuple):
    lane: Lane
    is_visible: bool


class TimelineController(QObject):
    """Keeps the lanes and readings up to date with the current clip, and plays its sound."""

    def __init__(self, pane: Pane, document: StudyDocument, view: ClipView) -> None:
        super().__init__(pane)
        self._pane = pane
        self._document = document
        self._view = view
        self._measure_job = pane.create_job()
        self._envelope_job = pane.create_job()
        self._textgrid_job = pane.create_job()
        self._sibling_textgrid_job = pane.create_job()
        self._player = SoundPlayer(pane.create_job())
        self._lane_entries: dict[str, _LaneEntry] = {}  # By the key that `Clip.toggled_lanes` stores.
        self._curve_lanes: list[CurveLane] = []
        self._default_curve_titles: tuple[str, ...] = DEFAULT_CURVE_TITLES
        self._sound_lane: SoundLane | None = None
        self._sound_path: Path | None = None
        self._measured_calibration: Calibration | None = None
        self._measure_timer = QTimer(self, singleShot=True)
        self._measure_timer.timeout.connect(self._measure_when_idle)

        Action(pane, "Open a TextGrid…", self._prompt_textgrid, "File", "Ctrl+G", section="open")
        self.lane_menu = QMenu(pane)
        self.lane_menu.aboutToShow.connect(self._populate_lane_menu)
        lane_button = create_menu_button("Lanes", "rows", self.lane_menu)
        view.controls.addWidget(lane_button)
        Action(pane, "Choose lanes…", lane_button.showMenu, "View/Timeline")

        view.transport.started.connect(self._play_sound)
        view.transport.paused.connect(self._player.stop_sound)
        view.track_redrawn.connect(self._schedule_measurement)
        self._player.started.connect(view.transport.sync_clock)
        document.video_changed.connect(self._on_video_changed)
        document.state_changed.connect(self._on_state_changed)
        document.scheduler.activity_changed.connect(self._start_measurement)

    def open_textgrids(self, paths: list[Path]) -> None:
        if assignments := self._document.assign_textgrids(paths):
            self._textgrid_job.start(
                lambda _progress: {
                    clip: tuple(read_textgrid(path, clip.source.path)) for clip, path in assignments.items()
                },
                partial(self._document.set_tiers, paths=assignments),
            )

    def shut_down(self) -> None:
        self._measure_timer.stop()
        self._view.track_redrawn.disconnect(self._schedule_measurement)

    def _on_video_changed(self) -> None:
        if not (clip := self._document.current_clip):
            return
        video = clip.source.path
        if video != self._sound_path or not self._sound_lane:
            self._sound_path = video
            self._sound_lane = None
            self._envelope_job.start(partial(_read_optional_envelope, video), self._on_envelope_read)
        self._show_measurement(_Measurement(clip.track, {}, 0))
        self._start_measurement()
        if clip.notes.tiers is None and (textgrid := find_sibling_textgrid(video)):
            self._sibling_textgrid_job.start(
                lambda _progress: tuple(read_textgrid(textgrid, video)),
                partial(self._document.set_default_tiers, clip),
            )

    def _on_state_changed(self) -> None:
        if clip := self._document.current_clip:
            self._show_lanes()
            if clip.notes.calibration != self._measured_calibration:
                self._start_measurement()

    def _schedule_measurement(self) -> None:
        if not self._measure_timer.isActive():
            self._measure_timer.start()

    def _measure_when_idle(self) -> None:
        """Restarting at each redraw would never let the measurement of a long track finish."""
        if self._measure_job.is_busy:
            self._measure_timer.start(RETRY_INTERVAL_MS)
        else:
            self._start_measurement()

    def _start_measurement(self) -> None:
        self._measure_timer.stop()
        if (clip := self._document.current_clip) and clip.tracked_count:
            self._measured_calibration = clip.notes.calibration
            task = partial(_measure_columns, clip.track, clip.notes.calibration)
            self._measure_job.start(task, self._show_measurement)
        else:
            self._measure_job.cancel()

    def _show_measurement(self, measurement: _Measurement) -> None:
        track, columns, duration_seconds = measurement
        self._measure_timer.setInterval(round(1000 * IDLE_TIME_RATIO * duration_seconds))
        unit = "mm" if "width_mm" in columns else "px"
        self._curve_lanes = [
            CurveLane(quantity, track.times, columns.get(quantity.column, np.empty(0)))
            for quantity in list_quantities(unit)
        ]
        self._default_curve_titles = DEFAULT_CURVE_TITLES
        if np.nansum(columns.get("turned", 0)):
            self._default_curve_titles += ("Head turn",)
        self._view.readings.show_columns(columns, unit)
        self._show_lanes()

    def _on_envelope_read(self, envelope: Envelope | None) -> None:
        self._sound_lane = SoundLane(envelope) if envelope else None
        self._show_lanes()

    def _show_lanes(self) -> None:
        if not (clip := self._document.current_clip):
            return
        defaults = {
            lane.title: _LaneEntry(lane, lane.title in self._default_curve_titles)
            for lane in self._curve_lanes
        }
        if self._sound_lane:
            defaults[self._sound_lane.title] = _LaneEntry(self._sound_lane, True)
        for index, tier in enumerate(clip.notes.tiers or ()):
            defaults[f"{index} {tier.name}"] = _LaneEntry(TierLane(tier), index < DEFAULT_TIER_COUNT)
        self._lane_entries = {
            key: _LaneEntry(lane, is_visible != (key in clip.toggled_lanes))
            for key, (lane, is_visible) in defaults.items()
        }
        self._view.timeline.show_lanes(
            [entry.lane for entry in self._lane_entries.values() if entry.is_visible]
        )

    def _populate_lane_menu(self) -> None:
        self.lane_menu.clear()
        for key, (lane, is_visible) in self._lane_entries.items():
            action = self.lane_menu.addAction(
                escape_menu_text(lane.title), partial(self._document.toggle_lane, key)
            )
            action.setCheckable(True)
            action.setChecked(is_visible)

    def _play_sound(self) -> None:
        if clip := self._document.current_clip:
            self._player.play_sound(clip.source.path, clip.position)

    def _prompt_textgrid(self) -> None:
        if path := prompt_open_file(self._pane, "Open a TextGrid", "Praat TextGrids", [".TextGrid"]):
            self.open_textgrids([path])


def _measure_columns(track: Track, calibration: Calibration | None, _progress: Progress) -> _Measurement:
    start_time = monotonic()
    if calibration and calibration.frame >= len(track.times):  # Tracking has not reached the marked frame.
        calibration = None
    columns = measure_track(track, calibration) | {"confidence": track.confidence}
    return _Measurement(track, columns, monotonic() - start_time)


def _read_optional_envelope(video: Path, progress: Progress) -> Envelope | None:
    try:
        return read_envelope(video, progress)
    except InputError:
        return None  # The relink bar reports a missing video.
