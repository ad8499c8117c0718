"""Playing, pausing and stepping through a clip, and playing its sound where there is a device."""

from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from time import monotonic
from types import ModuleType
from typing import override

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QWidget

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.panes.lips.drawing import format_time
from bilinear_studio.gui.widgets.layout import create_label, create_row
from bilinear_studio.io.video.audio import sound_blocks

TIMER_INTERVAL_MS = 4
LARGE_STEP_FRAMES = 10


class TransportBar(QWidget):
    """Sets the clip's `position`. Its actions belong to `pane`, which puts them in the menus."""

    moved = Signal()
    started = Signal()
    paused = Signal()

    def __init__(self, pane: QWidget) -> None:
        super().__init__()
        self._clip: Clip | None = None
        self._clock_origin = 0.0  # The value of `monotonic` at the video's time 0.
        self._timer = QTimer(self, interval=TIMER_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._on_timer)
        self._time_label = create_label(role="title")
        self._frame_label = create_label(role="muted")

        self._play_action = Action(pane, "Play or pause", self._toggle_playback, "View", "Space", "play-fill")
        self._play_action.setAutoRepeat(False)
        previous_action = Action(
            pane, "Previous frame", partial(self._step_by, -1), "View", "Left", "caret-left"
        )
        next_action = Action(pane, "Next frame", partial(self._step_by, 1), "View", "Right", "caret-right")
        step = LARGE_STEP_FRAMES
        Action(pane, f"Back {step} frames", partial(self._step_by, -step), "View", "Shift+Left")
        Action(pane, f"Forward {step} frames", partial(self._step_by, step), "View", "Shift+Right")
        first_action = Action(pane, "First frame", partial(self.seek_frame, 0), "View", "Home", "skip-back")
        last_action = Action(pane, "Last frame", self._seek_last_frame, "View", "End", "skip-forward")
        play_button = create_action_button(self._play_action)
        play_button.setAutoRaise(False)
        play_button.setMinimumWidth(44)
        buttons = create_row(
            create_action_button(first_action),
            create_action_button(previous_action),
            play_button,
            create_action_button(next_action),
            create_action_button(last_action),
            spacing=0,
        )
        self.setLayout(create_row(buttons, self._time_label, self._frame_label, spacing=theme.SPACING_LARGE))

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    def show_clip(self, clip: Clip) -> None:
        self.pause_playback()
        self._clip = clip
        # With fixed sizes, a changing number does not trigger a new layout of the pane.
        metrics = self.fontMetrics()
        self._time_label.setFixedSize(metrics.size(0, f"{format_time(clip.times[-1], 3)}000"))
        self._frame_label.setFixedSize(metrics.size(0, f"Frame {len(clip.times):,}00"))
        self.show_position()

    def show_position(self) -> None:
        if clip := self._clip:
            self._time_label.setText(format_time(clip.position, 3))
            self._frame_label.setText(f"Frame {clip.current_frame:,}")

    def seek_frame(self, frame: int) -> None:
        """Pause at `frame`, which is clamped to the clip."""
        self.pause_playback()
        self._set_frame(frame)

    def pause_playback(self) -> None:
        if self.is_playing:
            self._timer.stop()
            theme.set_icon(self._play_action, "play-fill")
            self.paused.emit()

    def sync_clock(self, time: float) -> None:
        """Make playback pass `time`, in seconds, at this instant."""
        self._clock_origin = monotonic() - time

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self.pause_playback()

    def _step_by(self, frame_count: int) -> None:
        if self._clip:
            self.seek_frame(self._clip.current_frame + frame_count)

    def _seek_last_frame(self) -> None:
        if self._clip:
            self.seek_frame(len(self._clip.times) - 1)

    def _toggle_playback(self) -> None:
        if self.is_playing or not (clip := self._clip):
            self.pause_playback()
            return
        if clip.current_frame == len(clip.times) - 1:
            self._set_frame(0)
        self.sync_clock(clip.position)
        self._timer.start()
        theme.set_icon(self._play_action, "pause-fill")
        self.started.emit()

    def _on_timer(self) -> None:
        """Follow the wall clock, so that a slow machine drops frames and keeps time."""
        if clip := self._clip:
            self._set_frame(max(clip.current_frame, clip.find_frame(monotonic() - self._clock_origin)))
            if clip.current_frame == len(clip.times) - 1:
                self.pause_playback()

    def _set_frame(self, frame: int) -> None:
        if clip := self._clip:
            position = float(clip.times[min(max(frame, 0), len(clip.times) - 1)])
            if position != clip.position:
                clip.position = position
                self.show_position()
                self.moved.emit()


class SoundPlayer(QObject):
    started = Signal(float)
    """The time in the video that is audible now, in seconds."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._job = job

    def play_sound(self, video: Path, start_time: float) -> None:
        self._job.start(partial(self._stream_sound, video, start_time), lambda _: None)

    def stop_sound(self) -> None:
        self._job.cancel()

    def _stream_sound(self, video: Path, start_time: float, progress: Progress) -> None:
        if not (sounddevice := _import_sounddevice()):
            return
        with suppress(sounddevice.PortAudioError, InputError), sounddevice.OutputStream(channels=1) as stream:
            for index, block in enumerate(sound_blocks(video, start_time, int(stream.samplerate))):
                progress(0)
                if index == 0:
                    self.started.emit(start_time - stream.latency)
                stream.write(block)


@cache
def _import_sounddevice() -> ModuleType | None:
    """Return the module, or None without a working PortAudio, which the import initializes."""
    try:
        return import_module("sounddevice")
    except Exception:  # Its own error class is unavailable when the import fails.
        return None
