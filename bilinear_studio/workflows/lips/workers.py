"""Running tasks in worker processes, so that a killed worker loses only its own task."""

import os
import shutil
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np

from bilinear_studio.core.progress import OperationCancelledError, Progress

type Task[T] = Callable[[Progress], T]

_SINGLE_THREAD_ENVIRONMENT = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
_POLL_SECONDS = 0.1


def run_in_workers[T](
    tasks: Sequence[Task[T]], weights: np.ndarray, create_failure: Callable[[int], T], progress: Progress
) -> Iterator[T]:
    """Yield the result of each task as it finishes, or `create_failure(index)` if its worker died.

    `weights` [len(tasks)] are the tasks' fractions of the whole work.
    """
    from joblib import cpu_count
    from joblib.externals.loky import ProcessPoolExecutor

    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        # Each task's progress, and last a flag that cancels all of them.
        status = np.memmap(directory / "status", float, "w+", shape=len(tasks) + 1)
        # Only this process holds the sending end, so the workers read EOF however it ends.
        receiver, sender = Pipe(duplex=False)
        stack.enter_context(receiver)
        stack.enter_context(sender)
        # Longest first, so that the workers finish together.
        pending = deque(np.argsort(-weights, kind="stable").tolist())
        running: dict[Future[T], tuple[int, Executor]] = {}

        def submit_next(executor: Executor | None) -> None:
            # A dead worker breaks its whole executor, so each worker has its own.
            executor = executor or stack.enter_context(
                ProcessPoolExecutor(
                    1,
                    initializer=_initialize_worker,
                    initargs=(receiver, directory),
                    env=_SINGLE_THREAD_ENVIRONMENT,
                )
            )
            try:
                future = executor.submit(_run_task, tasks[pending[0]], directory / "status", pending[0])
            except BrokenExecutor:  # The worker died between two tasks.
                submit_next(None)
            else:
                running[future] = pending.popleft(), executor

        try:
            for _ in range(min(cpu_count(), len(tasks))):
                submit_next(None)
            while running:
                progress(float(status[:-1] @ weights))
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    index, executor = running.pop(future)
                    status[index] = 1
                    has_died = isinstance(future.exception(), BrokenExecutor)
                    if pending:
                        submit_next(None if has_died else executor)
                    yield create_failure(index) if has_died else future.result()
        finally:
            status[-1] = 1


def _initialize_worker(parent_connection: Connection, directory: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_exit_with_parent, args=(parent_connection, directory), daemon=True).start()


def _exit_with_parent(parent_connection: Connection, directory: Path) -> None:
    with suppress(EOFError, OSError):
        parent_connection.recv_bytes()
    shutil.rmtree(directory, ignore_errors=True)
    os._exit(1)


def _run_task[T](task: Task[T], status_path: Path, index: int) -> T:
    status = np.memmap(status_path, float, "r+")

    def report_progress(fraction: float) -> None:
        if status[-1]:
            raise OperationCancelledError
        status[index] = fraction

    report_progress(0)
    return task(report_progress)
