"""The import dialog, which previews a directory, an array or a table as a grid and edits its settings."""

from pathlib import Path
from typing import override

from PySide6.QtCore import QSize
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QMessageBox, QWidget

from bilinear_studio.documents.grid_changes import list_new_marks
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.job_progress import JobProgressWidget
from bilinear_studio.gui.framework.jobs import find_jobs
from bilinear_studio.gui.importing.draft import ImportDraft
from bilinear_studio.gui.importing.factors import FactorsCard, PatternCard
from bilinear_studio.gui.importing.framing import FramingCard
from bilinear_studio.gui.importing.preview import PreviewCard
from bilinear_studio.gui.widgets.banner import Banner
from bilinear_studio.gui.widgets.layout import create_column, create_row
from bilinear_studio.gui.widgets.prompts import join_names
from bilinear_studio.io.grids.source import GridSource

PREFERRED_SIZE = QSize(1240, 740)
SCREEN_MARGIN = QSize(60, 70)


class ImportDialog(QDialog):
    """It is accepted only when its latest settings have been previewed without an error."""

    def __init__(
        self, origin: Path | GridSource, parent: QWidget | None = None, open_source: GridSource | None = None
    ) -> None:
        """`open_source` is the grid that the pane has open. Cancelling loses only the marks that it lacks."""
        super().__init__(parent)
        self._open_source = open_source
        self._is_accept_pending = False
        source = origin if isinstance(origin, GridSource) else GridSource(origin)
        self.setWindowTitle(f"Import {source.path.name}")
        self.draft = draft = ImportDraft(source, self)
        self.pattern_card = PatternCard(draft)
        self.factors_card = FactorsCard(draft)
        self.factors_card.setFixedWidth(248)
        self.preview_card = PreviewCard(draft)
        self.framing_card = FramingCard(draft)
        self.framing_card.setMinimumWidth(320)
        self.banner = Banner()
        progress_widget = JobProgressWidget(self)
        progress_widget.cancel_button.hide()

        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.open_button = buttons.addButton("Open", QDialogButtonBox.ButtonRole.AcceptRole)
        self.open_button.setDefault(True)
        buttons.button(QDialogButtonBox.StandardButton.Cancel).setIcon(QIcon())
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

        cards = create_row(self.factors_card, (self.preview_card, 9), (self.framing_card, 5))
        footer = create_row(progress_widget, None, buttons)
        layout = create_column(self.pattern_card, self.banner, (cards, 1), footer)
        margin = theme.SPACING + theme.SPACING_SMALL
        layout.setContentsMargins(margin, margin, margin, margin)
        self.setLayout(layout)
        self.resize(PREFERRED_SIZE.boundedTo(self.screen().availableSize() - SCREEN_MARGIN))

        draft.preview_changed.connect(self._update_banner)
        draft.failed.connect(self._show_error)
        draft.preview_job.busy_changed.connect(self._on_preview_busy_changed)
        for job in (draft.preview_job, draft.thumbnail_job):
            job.busy_changed.connect(progress_widget.start_polling)
        self.preview_card.tabs.setFocus()
        draft.update_preview()

    def get_source(self) -> GridSource:
        """Return the import settings on show."""
        return self.draft.source

    @override
    def accept(self) -> None:
        """Close now if the settings are valid, or when a running preview finds them valid."""
        self.pattern_card.flush_pattern()
        self._is_accept_pending = self.draft.preview_job.is_busy
        if self.draft.is_ready:
            super().accept()

    @override
    def reject(self) -> None:
        """Ask before discarding marks. Esc, Cancel and the title bar's close button all call this."""
        if names := list_new_marks(self.draft.source, self._open_source):
            button = QMessageBox.StandardButton
            question = f"Discard the {join_names(names)} that you have marked?"
            options = button.Discard | button.Cancel
            if QMessageBox.question(self, "Unsaved work", question, options, button.Cancel) != button.Discard:
                return
        super().reject()

    @override
    def done(self, result: int) -> None:
        if focus_widget := self.focusWidget():
            focus_widget.clearFocus()  # A field emits its last edit now, while the jobs still accept it.
        self._is_accept_pending = False
        self.pattern_card.debounce_timer.stop()
        for job in find_jobs(self):
            job.cancel()
        for job in find_jobs(self):
            job.shut_down()
        super().done(result)

    def _on_preview_busy_changed(self, is_busy: bool) -> None:
        if not (is_busy and self.draft.preview):  # The button must not flicker during each preview.
            self.open_button.setEnabled(self.draft.is_ready)
        if self._is_accept_pending and not is_busy:
            self.accept()

    def _update_banner(self) -> None:
        if self.draft.preview and self.draft.preview.error_message:
            self._show_error(self.draft.preview.error_message)
        else:
            self.banner.hide()

    def _show_error(self, message: str) -> None:
        path = self.draft.source.path
        self.banner.show_error(message.replace(str(path), path.name))
