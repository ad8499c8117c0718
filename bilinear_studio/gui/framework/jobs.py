"""Background tasks with progress and cancellation. The result of a superseded task is never delivered."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from bilinear_studio.core.errors import InputError, format_error
from bilinear_studio.core.progress import OperationCancelledError, Progress

BATCH_SECONDS = 0.05
"""The minimum interval between two batches of `Job.start_stream`."""


@dataclass
class JobRequest:
    """One run of a task. The worker thread writes `fraction`, and the GUI thread writes `is_cancelled`."""

    title: str
    on_stop: Callable[[], object] | None = None
    fraction: float = 0.0
    is_cancelled: bool = False

    def report_progress(self, fraction: float) -> None:
        """The task's progress callback, which raises `OperationCancelledError` after a cancellation."""
        if self.is_cancelled:
            raise OperationCancelledError
        self.fraction = fraction


@dataclass(frozen=True)
class _Delivery:
    """A callback that the worker thread posts to the GUI thread. A final one ends `request`."""

    request: JobRequest
    callback: Callable[[], object]
    is_final: bool


class Job(QObject):
    """Runs one task at a time on its own thread. Starting a task cancels the previous one.

    Callbacks run on the GUI thread. A task must not access widgets.

    Attributes:
        is_export: Whether the tasks write files that the user asked for, so that closing must ask first.
        request: The current request, or None while idle.
        failed: Emitted with the message of a task's `InputError`, `OSError` or `MemoryError`. Any other
            exception is raised again on the GUI thread.
    """

    failed = Signal(str)
    busy_changed = Signal(bool)
    _delivery_posted = Signal(object)

    def __init__(self, parent: QObject, is_export: bool = False) -> None:
        super().__init__(parent)
        self.is_export = is_export
        self.request: JobRequest | None = None
        self._is_shut_down = False
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._delivery_posted.connect(self._on_delivery_posted, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        return self.request is not None

    def start[Value](
        self,
        task: Callable[[Progress], Value],
        on_done: Callable[[Value], object],
        title: str = "",
        on_stop: Callable[[], object] | None = None,
    ) -> None:
        """Call `on_done(task(progress))`, or `on_stop()` if `task` fails or is cancelled.

        A superseded task calls neither. A task with a `title` appears in the status bar, with Cancel.
        """
        if not self._is_shut_down:
            self._executor.submit(self._run_task, self._begin_request(title, on_stop), task, on_done)

    def start_stream[Value](
        self,
        task: Callable[[Progress], Iterable[Value]],
        on_batch: Callable[[list[Value]], object],
        on_done: Callable[[], object] = lambda: None,
        title: str = "",
        on_stop: Callable[[], object] | None = None,
    ) -> None:
        """As `start`, but pass the items that `task` yields to `on_batch`, even if `task` later fails."""
        if not self._is_shut_down:
            request = self._begin_request(title, on_stop)
            post_batches = partial(self._post_batches, request, task, on_batch)
            self._executor.submit(self._run_task, request, post_batches, lambda _: on_done())

    def cancel(self) -> None:
        if request := self.request:
            request.is_cancelled = True
            self.request = None
            if request.on_stop and not self._is_shut_down:
                request.on_stop()
            self.busy_changed.emit(self.is_busy)

    def shut_down(self) -> None:
        """Cancel the task and join the worker thread, since a thread that outlives Qt aborts the process.

        Later tasks are ignored, since a timer or a field that loses focus may still start one.
        """
        self._is_shut_down = True
        self.cancel()
        self._executor.shutdown(cancel_futures=True)

    def _begin_request(self, title: str, on_stop: Callable[[], object] | None) -> JobRequest:
        if self.request:
            self.request.is_cancelled = True
        self.request = request = JobRequest(title, on_stop)
        self.busy_changed.emit(True)
        return request

    def _run_task[Value](
        self, request: JobRequest, task: Callable[[Progress], Value], on_done: Callable[[Value], object]
    ) -> None:
        callback: Callable[[], object]
        try:
            request.report_progress(0)
            callback = partial(on_done, task(request.report_progress))
        except OperationCancelledError:
            return
        except (InputError, OSError, MemoryError) as error:
            callback = partial(self._report_failure, request, format_error(error))
        except Exception as error:
            callback = partial(self._raise_error, request, error)
        self._delivery_posted.emit(_Delivery(request, callback, is_final=True))

    def _post_batches[Value](
        self,
        request: JobRequest,
        task: Callable[[Progress], Iterable[Value]],
        on_batch: Callable[[list[Value]], object],
        progress: Progress,
    ) -> None:
        batch: list[Value] = []
        last_post_time = 0.0
        try:
            for item in task(progress):
                batch.append(item)
                progress(request.fraction)
                if time.monotonic() - last_post_time > BATCH_SECONDS:
                    self._delivery_posted.emit(_Delivery(request, partial(on_batch, batch), is_final=False))
                    batch = []
                    last_post_time = time.monotonic()
        finally:
            if batch:
                self._delivery_posted.emit(_Delivery(request, partial(on_batch, batch), is_final=False))

    def _report_failure(self, request: JobRequest, message: str) -> None:
        self.failed.emit(message)
        if request.on_stop:
            request.on_stop()

    def _raise_error(self, request: JobRequest, error: Exception) -> None:
        """Raise a task's unexpected exception on the GUI thread, where `sys.excepthook` reports it."""
        if request.on_stop:
            request.on_stop()
        raise error

    def _on_delivery_posted(self, delivery: _Delivery) -> None:
        if delivery.request is not self.request:
            return
        if delivery.is_final:
            self.request = None
        try:
            delivery.callback()
        finally:
            if delivery.is_final and not self.is_busy:
                self.busy_changed.emit(False)


def find_jobs(owner: QObject) -> list[Job]:
    """Return every job that is a descendant of `owner`."""
    return list(owner.findChildren(Job))


def has_pending_work(owner: QObject, max_delay_ms: int) -> bool:
    """Return whether a descendant of `owner` is a busy job, or a single-shot timer of up to `max_delay_ms`.

    Calls of the static `QTimer.singleShot` create no descendant, and so are not detected.
    """
    return any(job.is_busy for job in find_jobs(owner)) or any(
        timer.isActive() and timer.isSingleShot() and timer.interval() <= max_delay_ms
        for timer in owner.findChildren(QTimer)
    )
