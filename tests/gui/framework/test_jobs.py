import threading

import pytest
from PySide6.QtCore import QObject, QTimer

from bilinear_studio.core.errors import InputError
from bilinear_studio.gui.framework.jobs import Job, has_pending_work


@pytest.fixture
def job(qapp):
    owner = QObject()
    yield (job := Job(owner))
    job.shut_down()


def test_start_delivers_only_result_of_newest_task(qtbot, job):
    release_event = threading.Event()
    results = []
    job.start(lambda _: release_event.wait() and "stale", results.append)
    job.start(lambda _: "fresh", results.append)
    release_event.set()
    qtbot.waitUntil(lambda: not job.is_busy)
    assert results == ["fresh"]


def test_start_stream_delivers_items_yielded_before_failure(qtbot, job):
    def run_task(progress):
        yield from range(100)
        raise InputError("cut short")

    items = []
    with qtbot.waitSignal(job.failed) as failure:
        job.start_stream(run_task, items.extend)
    assert (items, failure.args) == (list(range(100)), ["cut short"])


def test_shut_down_cancels_and_joins_running_task(job):
    started = threading.Event()
    ended = threading.Event()

    def run_task(progress):
        started.set()
        try:
            while True:
                progress(0.5)
        finally:
            ended.set()

    job.start(run_task, print)
    started.wait()
    job.shut_down()
    assert ended.is_set()


def test_job_ignores_tasks_after_shut_down(job):
    job.shut_down()
    job.start(print, print)
    job.start_stream(print, print)
    assert not job.is_busy


@pytest.mark.parametrize(
    ("is_single_shot", "interval_ms", "expected"), [(True, 50, True), (True, 51, False), (False, 10, False)]
)
def test_has_pending_work_counts_only_active_short_single_shot_timers(
    qapp, is_single_shot, interval_ms, expected
):
    owner = QObject()
    timer = QTimer(owner, singleShot=is_single_shot, interval=interval_ms)
    assert not has_pending_work(owner, max_delay_ms=50)
    timer.start()
    assert has_pending_work(owner, max_delay_ms=50) == expected
