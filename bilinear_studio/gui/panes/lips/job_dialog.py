"""A dialog that runs a background job."""

from typing import override

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.job_progress import JobProgressWidget
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.widgets.banner import Banner
from bilinear_studio.gui.widgets.layout import LayoutItem, create_column


class JobDialog(QDialog):
    """It shows the errors of `job` in `banner`, and its progress in `activity`. Closing it cancels `job`."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.job = Job(self)
        self.banner = Banner()
        self.activity = JobProgressWidget(self)
        self.activity.hide()
        self.job.failed.connect(self.banner.show_error)
        self.job.busy_changed.connect(self.activity.start_polling)

    def set_content(self, *items: LayoutItem) -> None:
        layout = create_column(self.banner, *items)
        layout.setContentsMargins(*[theme.SPACING_LARGE] * 4)
        self.setLayout(layout)

    @override
    def done(self, result: int) -> None:
        self.job.shut_down()
        super().done(result)
