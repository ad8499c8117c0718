"""The progress display of background jobs."""

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QToolButton, QWidget

from bilinear_studio.gui.framework.jobs import Job, find_jobs
from bilinear_studio.gui.widgets.layout import create_label, create_row

POLL_INTERVAL_MS = 120
PROGRESS_STEP_COUNT = 1000


class JobProgressWidget(QWidget):
    """The title, progress and Cancel button of the first titled job under `owner`.

    A job that ends within `POLL_INTERVAL_MS` is never shown. If `reserve_space`, the widget keeps its size
    in the layout while hidden.
    """

    visibility_changed = Signal(bool)

    def __init__(self, owner: QObject, reserve_space: bool = True) -> None:
        super().__init__()
        self._owner = owner
        self._displayed_job: Job | None = None
        self.title = create_label(role="muted")
        self.bar = QProgressBar(textVisible=False, maximum=PROGRESS_STEP_COUNT)
        self.bar.setFixedWidth(140)
        self.cancel_button = QToolButton(autoRaise=True)
        self.cancel_button.setText("Cancel")
        self.cancel_button.clicked.connect(self._on_cancel_clicked)
        self.setLayout(create_row(self.title, self.bar, self.cancel_button))
        policy = self.sizePolicy()
        policy.setRetainSizeWhenHidden(reserve_space)
        self.setSizePolicy(policy)
        self._poll_timer = QTimer(self, interval=POLL_INTERVAL_MS)
        self._poll_timer.timeout.connect(self._poll_jobs)

    def start_polling(self) -> None:
        """Call when a job starts. Polling stops by itself once no titled job is busy."""
        if not self._poll_timer.isActive():
            self._poll_timer.start()

    def _poll_jobs(self) -> None:
        titled = [(job, job.request) for job in find_jobs(self._owner) if job.request and job.request.title]
        self.setVisible(bool(titled))
        self.visibility_changed.emit(bool(titled))
        if not titled:
            self._displayed_job = None
            self._poll_timer.stop()
            return
        self._displayed_job, request = titled[0]
        self.title.setText(request.title)
        self.bar.setValue(round(PROGRESS_STEP_COUNT * request.fraction))

    def _on_cancel_clicked(self) -> None:
        if self._displayed_job:
            self._displayed_job.cancel()
        self._poll_jobs()
