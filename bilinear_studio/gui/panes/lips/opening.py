"""Adding videos to the study, and relinking videos and models that have moved."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMessageBox

from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.documents.lips.loading import (
    LoadedVideo,
    ReplacementVideo,
    check_replacement,
    describe_clips,
    load_videos,
    plan_additions,
)
from bilinear_studio.documents.lips.messages import summarize_messages
from bilinear_studio.documents.lips.study import Study
from bilinear_studio.gui.framework.actions import Action
from bilinear_studio.gui.framework.document_pane import DocumentPane
from bilinear_studio.gui.framework.jobs import JobRequest
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.framework.relink import BrokenLink, MovedPaths, RelinkBar
from bilinear_studio.io.lips.model import load_lip_model
from bilinear_studio.io.suffixes import TEXTGRID_SUFFIX, VIDEO_SUFFIXES


class VideoOpener:
    """Videos join the open study, unless it has only the demo. The demo replaces the study."""

    def __init__(
        self, pane: DocumentPane[StudyDocument], open_textgrids: Callable[[list[Path]], object]
    ) -> None:
        self._pane = pane
        self._document = pane.document
        self._job = pane.opening_job
        self._open_textgrids = open_textgrids
        self._request: JobRequest | None = None
        self._pending_paths: list[Path] = []  # Those of `_request`. A later request must include them.
        self._job.failed.connect(lambda _message: self._fall_back_to_demo())
        open_demo = partial(pane.open_source, "the demo", pane.load_demo)
        Action(pane, "Talking face", open_demo, "File/Open demo", "Ctrl+D", section="open")

    def add_paths(self, paths: Sequence[Path]) -> None:
        """Open videos, directories of them and TextGrids. Other files are tried only if there are none."""
        suffixes = (*VIDEO_SUFFIXES, TEXTGRID_SUFFIX)
        supported_paths = [path for path in paths if path.is_dir() or path.suffix.lower() in suffixes]
        is_loading = self._job.is_busy and self._job.request is self._request
        unfinished_paths = self._pending_paths if is_loading else []
        self._pending_paths = unfinished_paths + (supported_paths or list(paths))
        textgrids = [path for path in self._pending_paths if path.suffix.lower() == TEXTGRID_SUFFIX]
        if videos := [path for path in self._pending_paths if path not in textgrids]:
            self._pane.replacement_started.emit()
            task = partial(load_videos, videos, self._document.clips)
            self._job.start(task, lambda result: self._on_videos_loaded(*result, textgrids), "Opening")
            self._request = self._job.request
        else:
            self._open_textgrids(textgrids)
            self._fall_back_to_demo()

    def _fall_back_to_demo(self) -> None:
        """Open the demo if the user's files left the pane empty, but not if the demo itself failed."""
        if not self._document.is_open and self._pending_paths:
            self._pending_paths = []
            self._pane.open_demo()

    def _on_videos_loaded(self, videos: list[LoadedVideo], errors: list[str], textgrids: list[Path]) -> None:
        document = self._document
        plan = plan_additions(document.state, videos)
        document.relink_clips(plan.relinked_sources)
        if plan.new_clips and plan.replaces_study:
            self._replace_study(plan.new_clips)
        elif plan.new_clips:
            document.add_clips(plan.new_clips)
        elif plan.opened_clips:
            document.select_clip(plan.opened_clips[0])
            if document.video_error:  # The file may be back at its stored path.
                document.reopen_videos(plan.opened_clips)
        else:
            self._fall_back_to_demo()
        messages = [
            summarize_messages(errors, "could not be read"),
            summarize_messages(plan.duplicate_notices, "copies were left out"),
        ]
        if message := " ".join(filter(None, messages)):
            event = document.failed if errors else document.notice_posted
            event.emit(message)
        if textgrids and document.current_clip in plan.opened_clips:
            self._open_textgrids(textgrids)

    def _replace_study(self, clips: list[Clip]) -> None:
        snapshot = Snapshot[Study, None](Study.from_clips(clips), is_edited=len(clips) > 1)
        if self._document.is_open:
            self._pane.finish_replacement(describe_clips(clips), snapshot)
        else:  # Nothing is replaced, so the pane still matches any project that is being opened.
            self._document.open_snapshot(describe_clips(clips), snapshot)


class ClipRelinker:
    """Lists the study's missing files in `bar`, and verifies the ones that the user locates."""

    def __init__(self, pane: Pane, document: StudyDocument) -> None:
        self._pane = pane
        self._document = document
        self.bar = RelinkBar(pane, "Lips", self._relink_files)
        self._video_job = pane.create_job()
        self._model_job = pane.create_job()
        document.video_changed.connect(self._video_job.cancel)
        document.video_changed.connect(self._model_job.cancel)
        document.state_changed.connect(self._show_broken_links)

    def _show_broken_links(self) -> None:
        if clip := self._document.current_clip:
            self.bar.set_broken_links(self._find_broken_links(clip))

    def _find_broken_links(self, clip: Clip) -> Iterator[BrokenLink]:
        video_error = self._document.video_error
        video_suffixes = tuple(VIDEO_SUFFIXES)
        if video_error:
            yield BrokenLink(clip.source.path, video_error, video_suffixes, "The track is kept.")
        if (model_path := clip.annotations.model_path) and model_path in clip.model_errors:
            yield BrokenLink(
                model_path, clip.model_errors[model_path], (".npz",), "It is needed to track again."
            )
        other_paths = (other.source.path for other in self._document.list_other_clips())
        if not video_error and (missing_paths := [path for path in other_paths if not path.exists()]):
            note = "Its track is kept."
            if len(missing_paths) > 1:
                note = f"Its track is kept, like those of {len(missing_paths) - 1:,} more that have gone."
            yield BrokenLink(missing_paths[0], "", video_suffixes, note)

    def _relink_files(self, moves: MovedPaths) -> None:
        document = self._document
        if not (clip := document.current_clip):
            return
        if clip.annotations.model_path and (model_path := moves.get(clip.annotations.model_path)):
            use_model = partial(document.relink_model, clip, model_path)
            self._model_job.start(lambda _progress: load_lip_model(model_path), use_model)
        if document.video_error and clip.source.path in moves:
            task = partial(check_replacement, clip, moves[clip.source.path])
            self._video_job.start(task, partial(self._on_replacement_checked, clip, moves), "Relinking")
        else:
            document.relink_moved_clips(moves)

    def _on_replacement_checked(self, clip: Clip, moves: MovedPaths, replacement: ReplacementVideo) -> None:
        is_accepted = replacement.matches_track or self._confirm_mismatched_video()
        if is_accepted and self._document.current_clip is clip:
            self._document.use_replacement_video(clip, replacement)
            self._document.relink_moved_clips(moves)

    def _confirm_mismatched_video(self) -> bool:
        button = QMessageBox.StandardButton
        question = "The lips in this video are not where the track has them. Is it the same recording?"
        buttons = button.Yes | button.Cancel
        return (
            QMessageBox.question(self._pane, "Another video?", question, buttons, button.Cancel) == button.Yes
        )
