"""A pane that shows one `Document`. The sequences that open, replace and restore work stand here once."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, override

from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Document, Snapshot, Task
from bilinear_studio.gui.framework.jobs import Job
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.io.projects import SerializedState


class DocumentPane[DocumentType: Document[Any, Any]](Pane):
    """A subclass builds its views on `document`, and gives `load_demo` and `open_path`."""

    SUBJECT: ClassVar[str]
    """What the document's source is called in a prompt: "This replaces the open grid"."""

    def __init__(self, create_document: Callable[[Job], DocumentType]) -> None:
        super().__init__()
        self.document = create_document(self.create_job())
        self.history = self.document.history
        self.opening_job = self.create_job()
        self.document.edited.connect(self.edited.emit)
        self.document.source_changed.connect(self._report_replaced_work)

    def load_demo(self, progress: Progress) -> Snapshot[Any, Any]:
        """Return the pane's first demo. It runs on another thread."""
        raise NotImplementedError

    @override
    def open_demo(self) -> None:
        self.opening_job.start(self.load_demo, self.reset_document, "Opening")

    def open_source(self, name: str, load: Task[Snapshot[Any, Any]]) -> None:
        """Replace the document's source by the result of `load`, as an undo step, if the user agrees.

        `load` runs on another thread, and the open work stays if it fails. `name` is shown to the user.
        """
        if self._confirm_replacement():
            self.replacement_started.emit()
            confirmed_state = self.document.state if self.document.is_open else None
            self.opening_job.start(
                load, partial(self._on_source_loaded, name, confirmed_state), f"Opening {name}"
            )

    def replace_source(
        self, name: str, snapshot: Snapshot[Any, Any], lost_work: list[str] | None = None
    ) -> None:
        """As `open_source`, for a `snapshot` that needs no loading.

        If `snapshot` keeps some of the user's work, `lost_work` names the rest, as `list_user_work` does.
        """
        if self._confirm_replacement(lost_work):
            self.replacement_started.emit()
            self.opening_job.cancel()
            self._on_source_loaded(name, None, snapshot)

    def finish_replacement(self, name: str, snapshot: Snapshot[Any, Any]) -> None:
        """As `replace_source`, for a request that emitted `replacement_started` when it began loading.

        Emitting it again would abandon a project that the user has opened since.
        """
        if self._confirm_replacement():
            self._on_source_loaded(name, None, snapshot)

    def reset_document(self, snapshot: Snapshot[Any, Any]) -> None:
        """Show `snapshot` with an empty history, and abandon any other opening."""
        self.opening_job.cancel()
        self.document.reset_to(snapshot)
        self._post_notes(snapshot)

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState | None:
        return self.document.serialize_state(base_directory) if self.document.is_open else None

    @override
    def restore_state(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> Callable[[], None]:
        return partial(self.reset_document, self.document.load_snapshot(serialized, base_directory, progress))

    def _confirm_replacement(self, names: list[str] | None = None) -> bool:
        if names is None:
            names = self.document.list_user_work(self.document.state) if self.document.is_open else []
        return self.confirm_discard(self.SUBJECT, names)

    def _on_source_loaded(self, name: str, confirmed_state: object, snapshot: Snapshot[Any, Any]) -> None:
        document = self.document
        was_edited_meanwhile = (
            confirmed_state is not None
            and document.state is not confirmed_state
            and document.is_user_edit(confirmed_state, document.state)
        )
        if was_edited_meanwhile and not self._confirm_replacement():
            return
        document.open_snapshot(f"Open {name}", snapshot)
        document.replaced_work.names = tuple(self._discarded_names)
        self.replaced.emit()
        self._report_replaced_work()
        self._post_notes(snapshot)

    def _report_replaced_work(self) -> None:
        work = self.document.replaced_work
        if work.names and not work.is_restored:
            self.work_discarded.emit(work)

    def _post_notes(self, snapshot: Snapshot[Any, Any]) -> None:
        if snapshot.notes:
            self.notice_posted.emit(" ".join(snapshot.notes))
