"""A task runner for testing documents without Qt."""

from bilinear_studio.core.progress import ignore_progress


class ManualRunner:
    """Holds each task until `finish_tasks` runs it on the calling thread."""

    def __init__(self):
        self.started_count = 0
        self._pending = None
        self._on_stop = None

    @property
    def is_busy(self):
        return self._pending is not None

    def start(self, task, on_done, title="", on_stop=None):
        self.started_count += 1
        self._pending = lambda: on_done(task(ignore_progress))
        self._on_stop = on_stop

    def start_stream(self, task, on_batch, on_done, title="", on_stop=None):
        def deliver_items(items):
            for item in items:
                on_batch([item])
            on_done()

        self.start(task, deliver_items, title, on_stop)

    def cancel(self):
        if self.is_busy:
            self._pending = None
            if self._on_stop:
                self._on_stop()

    def finish_task(self):
        pending = self._pending
        self._pending = None
        pending()

    def finish_tasks(self):
        while self.is_busy:
            self.finish_task()
