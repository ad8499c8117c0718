"""Decoding frames off the GUI thread. Only the newest request is served, and the next is prefetched."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from time import monotonic

import av
import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QImage

from bilinear_studio.core.progress import OperationCancelledError, Progress
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.widgets.image import to_qimage
from bilinear_studio.io.video.seeking import TIME_TOLERANCE_SECONDS, Seeker

PREVIEW_TIMEOUT_SECONDS = 0.03  # A jump that takes longer to decode shows a preview first.
MAX_STEP_FRAMES = 10  # A step this short has no preview, which would be further off than the last frame.


@dataclass(frozen=True)
class FrameImage:
    """The `image` at `time`, in seconds. A preview is an earlier frame than the one requested."""

    time: float
    image: QImage
    is_preview: bool = False


class FrameLoader(QObject):
    loaded = Signal(FrameImage)
    _preview_decoded = Signal(Seeker, FrameImage)

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.seeker: Seeker | None = None
        self.prefetched_image: FrameImage | None = None
        self._job = job
        self._requested_time: float | None = None  # The newest request, until it has been served.
        self._served_time = 0.0
        self._decoder_lock = threading.Lock()
        self._preview_decoded.connect(self._on_preview_decoded)

    def set_seeker(self, seeker: Seeker | None) -> None:
        """Take ownership of `seeker`, and close the previous video."""
        self._job.cancel()
        with self._decoder_lock:
            if self.seeker:
                self.seeker.video.close()
            self.seeker = seeker
            self.prefetched_image = None

    def request_frame(self, time: float) -> None:
        """Emit `loaded` for the frame at `time`, in seconds, unless a later request supersedes it."""
        self._requested_time = time
        # A running request is not cancelled, since a long drag would then show nothing.
        if not self.seeker or self._job.is_busy:
            return
        prefetched = self.prefetched_image
        self.prefetched_image = None
        if prefetched and abs(prefetched.time - time) < TIME_TOLERANCE_SECONDS:
            self._on_frame_decoded(time, prefetched)
        else:
            self._job.start(
                partial(self._decode_frame, self.seeker, time), partial(self._on_frame_decoded, time)
            )

    def _decode_frame(
        self, seeker: Seeker, time: float, progress: Progress, is_prefetch: bool = False
    ) -> FrameImage | None:
        """Return the frame at `time`, or None if a newer request interrupted a prefetch or a slow jump."""
        previous_clock = monotonic()
        deadline = previous_clock + PREVIEW_TIMEOUT_SECONDS
        is_jump = not is_prefetch and abs(time - self._served_time) > MAX_STEP_FRAMES * seeker.interval
        has_preview = False

        def on_frame_skipped(skipped_time: float, frame: av.VideoFrame) -> None:
            nonlocal has_preview, previous_clock
            progress(0)
            clock = monotonic()
            frame_duration = clock - previous_clock
            previous_clock = clock
            # Large frames decode slowly, so the preview is shown if two more would miss the deadline.
            if is_jump and not has_preview and clock + 2 * frame_duration > deadline:
                image = to_qimage(seeker.video.picture(frame))
                self._preview_decoded.emit(seeker, FrameImage(skipped_time, image, is_preview=True))
                has_preview = True
            requested_time = self._requested_time
            is_superseded = requested_time is not None and abs(requested_time - time) > TIME_TOLERANCE_SECONDS
            if is_superseded and (has_preview or is_prefetch):
                raise OperationCancelledError

        with self._decoder_lock, suppress(OperationCancelledError):
            progress(0)
            frame_time, pixels = seeker.frame_at(time, on_frame_skipped)
            return FrameImage(frame_time, to_qimage(pixels))
        return None

    def _on_preview_decoded(self, seeker: Seeker, frame_image: FrameImage) -> None:
        if seeker is self.seeker:
            self.loaded.emit(frame_image)

    def _on_frame_decoded(self, time: float, frame_image: FrameImage | None) -> None:
        is_forwards = time >= self._served_time
        if frame_image:
            self._served_time = time
            if self._requested_time == time:
                self._requested_time = None
            self.loaded.emit(frame_image)
        if self._requested_time is not None:
            self.request_frame(self._requested_time)
        elif is_forwards:
            QTimer.singleShot(0, self, self._prefetch_next_frame)  # After painting.

    def _prefetch_next_frame(self) -> None:
        threshold = self._served_time + TIME_TOLERANCE_SECONDS
        if (seeker := self.seeker) and not self._job.is_busy and threshold < seeker.times[-1]:
            next_time = seeker.times[np.searchsorted(seeker.times, threshold)]
            task = partial(self._decode_frame, seeker, next_time, is_prefetch=True)
            self._job.start(task, self._on_frame_prefetched)

    def _on_frame_prefetched(self, frame_image: FrameImage | None) -> None:
        self.prefetched_image = frame_image
        if self._requested_time is not None:
            self.request_frame(self._requested_time)
