"""Opening the import dialog, which is loaded only then, on a worker: its readers are slow to import."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType

from PySide6.QtCore import QTimer

from bilinear_studio.documents.grid_changes import has_same_path, list_new_marks
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.io.grids.source import GridSource


def prompt_import_options(
    pane: Pane,
    origin: Path | GridSource,
    on_accepted: Callable[[GridSource, bool], object],
    *,
    opening_job: Job,
    get_open_source: Callable[[], GridSource | None],
) -> None:
    """Show the import dialog for `origin`. A path that is already open starts from its open settings.

    Args:
        pane: The parent of the dialog.
        origin: A path, or a source whose settings the dialog starts from.
        on_accepted: Called with the accepted source, and whether the user set any of it. It starts
            `opening_job`.
        opening_job: The job that reads the source. If the source is refused, fails or is cancelled, the
            dialog reopens with the crop and alignment points that would be lost.
        get_open_source: Returns the source that `pane` has open, if any.
    """
    open_source = get_open_source()
    if isinstance(origin, Path) and open_source and has_same_path(GridSource(origin), open_source):
        origin = open_source

    def open_accepted_source(source: GridSource, is_edited: bool) -> None:
        def recover_marks(is_busy: bool) -> None:
            if is_busy:
                return
            opening_job.busy_changed.disconnect(recover_marks)
            if list_new_marks(source, get_open_source()) and pane.window().isVisible():
                prompt_import_options(
                    pane, source, on_accepted, opening_job=opening_job, get_open_source=get_open_source
                )

        on_accepted(source, is_edited or bool(list_new_marks(source, get_open_source())))
        opening_job.busy_changed.connect(recover_marks)
        recover_marks(opening_job.is_busy)

    def show_dialog(module: ModuleType) -> None:
        import_job.shut_down()
        import_job.deleteLater()
        dialog = module.ImportDialog(origin, pane, open_source)
        dialog.accepted.connect(lambda: open_accepted_source(dialog.get_source(), dialog.draft.is_edited))
        dialog.finished.connect(dialog.deleteLater)
        QTimer.singleShot(0, dialog, dialog.open)  # Building and painting in one turn would stall the window.

    import_job = pane.create_job()
    import_job.start(lambda _: import_module("bilinear_studio.gui.importing.dialog"), show_dialog)
