"""Exporting clips, and sending their lip shapes to another pane."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QInputDialog,
    QRadioButton,
    QSpinBox,
    QWidget,
)

from bilinear_studio.core.errors import format_count, format_name_list
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.clip_state import VideoSource
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action
from bilinear_studio.gui.framework.messages import OpenGridMessage
from bilinear_studio.gui.framework.pane import Pane
from bilinear_studio.gui.widgets.layout import create_column, create_label, create_row, create_tab_bar
from bilinear_studio.gui.widgets.prompts import TABLE_EXPORT_FORMATS, prompt_directory, prompt_save_path
from bilinear_studio.io.lips.records import ClipLabels
from bilinear_studio.io.overwrite import protect_files
from bilinear_studio.lips.time_series import MAX_SAMPLE_RATE
from bilinear_studio.workflows.lips.exports import (
    LipOutput,
    LipOutputKind,
    TrackedClip,
    describe_method_conflict,
    export_clips,
    write_talker_grid,
)

KIND_TEXTS: dict[LipOutputKind, tuple[str, str]] = {
    "intervals": (
        "A row for each interval",
        "One table of means, extremes and peak speeds, by word or phone.",
    ),
    "frames": ("A row for each frame", "Contours, measures and their velocities."),
    "resampled": ("Rows at a steady rate", "Along the lip surface, and never across a gap."),
    "overlay": ("Video with the contours", "An MP4, with the sound."),
}
HINT_INDENT = 20
RADIO_BUTTON_STYLE = """
QRadioButton::indicator {{
    width: 12px; height: 12px; border: 1px solid {colours.muted}; border-radius: 7px; }}
QRadioButton::indicator:checked {{ background: {colours.style}; border-color: {colours.style}; }}
"""


class LipExportController(QObject):
    def __init__(self, pane: Pane, document: StudyDocument) -> None:
        super().__init__(pane)
        self._pane = pane
        self._document = document
        self._last_output = LipOutput()
        self._exports_all_clips = True
        self._grid_job = pane.create_job(is_export=True)
        Action(pane, "Measures or video…", self._prompt_output, "File/Export", "Ctrl+E")
        for pane_name in ("explore", "generalise"):
            title = f"Talkers × labels to {pane_name.title()}…"
            Action(pane, title, partial(self._prompt_grid, pane_name), "File/Send")

    def export_output(self, path: Path, output: LipOutput, clips: Sequence[Clip]) -> None:
        """Write `output` of `clips` to `path`, as soon as they are tracked."""

        def start_export(tracked_clips: list[TrackedClip]) -> None:
            input_paths = self._document.state.list_input_paths()
            # Contours must not be drawn on another recording.
            verified_sources = [clip.source for clip in clips if output.kind == "overlay"]
            task = partial(_write_output, path, output, tracked_clips, verified_sources)
            self._pane.start_export(path.name, path, task, input_paths)

        self._start_when_tracked(path, clips, start_export)

    def _start_when_tracked(
        self, path: Path, clips: Sequence[Clip], start: Callable[[list[TrackedClip]], object]
    ) -> None:
        labels = self._document.state.labels
        self._document.export_when_tracked(
            path, clips, lambda: start([_create_tracked_clip(clip, labels[clip]) for clip in clips])
        )

    def _prompt_output(self) -> None:
        if self._document.current_clip:
            dialog = LipExportDialog(self._pane, self._document, self._last_output, self._exports_all_clips)
            dialog.accepted.connect(lambda: self._prompt_path(dialog))
            dialog.finished.connect(dialog.deleteLater)
            dialog.open()

    def _prompt_path(self, dialog: LipExportDialog) -> None:
        output = self._last_output = dialog.output
        clips = dialog.clips
        self._exports_all_clips = dialog.includes_all_clips
        name = output.format_stem(clips[0].source.path.stem if len(clips) == 1 else "lips")
        if not output.needs_directory(len(clips)):
            format_title = "MP4 video" if output.kind == "overlay" else "CSV table"
            if path := prompt_save_path(self._pane, "Export", name, {format_title: output.suffix}):
                self.export_output(path, output, clips)
        elif parent := prompt_directory(self._pane, "Choose where to put the folder of results"):
            self.export_output(self._choose_new_directory(parent, name), output, clips)

    def _choose_new_directory(self, parent: Path, name: str) -> Path:
        """No dialog confirms the replacement of each file, so the output directory is always a new one."""
        reserved_paths = {export.path for export in self._document.scheduler.pending_exports}
        names = chain([name], (f"{name}-{number}" for number in count(2)))
        candidates = (parent / candidate for candidate in names)
        return next(path for path in candidates if not path.exists() and path not in reserved_paths)

    def _prompt_grid(self, pane_name: str) -> None:
        document = self._document
        talkers = document.state.talkers
        tier_names = {clip: [tier.name for tier in clip.notes.tiers or ()] for clip in document.clips}
        choices = list(dict.fromkeys(chain.from_iterable(tier_names.values())))
        tier_name = choices[0] if choices else ""
        if len(choices) > 1:
            tier_name, is_chosen = QInputDialog.getItem(
                self._pane, "Tier", "Take the labels from:", choices, editable=False
            )
            if not is_chosen:
                return
        clips = [clip for clip, names in tier_names.items() if tier_name in names]
        if len({talkers[clip] for clip in clips}) < 2:
            document.failed.emit("A grid needs clips of two talkers or more, each with a TextGrid.")
        elif conflict := _describe_conflict(clips):
            document.failed.emit(conflict)
        elif path := prompt_save_path(self._pane, "Save the lip shapes", "lip shapes", TABLE_EXPORT_FORMATS):
            omitted_titles = [
                clip.title
                for clip in tier_names
                if clip not in clips or (clip.is_finished and not clip.detected_count)
            ]
            send_grid = partial(self._send_grid, pane_name, path, tier_name, omitted_titles)
            self._start_when_tracked(path, clips, send_grid)

    def _send_grid(
        self, pane_name: str, path: Path, tier_name: str, omitted_titles: list[str], clips: list[TrackedClip]
    ) -> None:
        input_paths = self._document.state.list_input_paths()

        def write_grid(_progress: Progress) -> OpenGridMessage:
            with protect_files("lips grid", inputs=input_paths, confirmed_paths=[path]):
                return OpenGridMessage(write_talker_grid(path, clips, tier_name))

        def send_message(message: OpenGridMessage) -> None:
            self._pane.message_sent.emit(pane_name, message)
            if omitted_titles:
                names = format_name_list(omitted_titles, 3)
                self._document.notice_posted.emit(f"Left out, for want of a track or of that tier: {names}.")

        self._grid_job.start(write_grid, send_message, "Making the grid")


class LipExportDialog(QDialog):
    """Asks what to export, and from which clips."""

    def __init__(
        self, parent: QWidget, document: StudyDocument, initial_output: LipOutput, includes_all_clips: bool
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setStyleSheet(RADIO_BUTTON_STYLE.format(colours=theme.get_colours()))
        self._all_clips = document.clips
        self._current_clip = document.current_clip
        self._remarks_label = create_label(role="muted", wrap=True)
        self.scope_tabs = create_tab_bar(
            "Clips to export", f"All {len(self._all_clips):,} clips", "This clip"
        )
        self.scope_tabs.setCurrentIndex(0 if includes_all_clips else 1)
        self.kind_buttons = {kind: QRadioButton(title, self) for kind, (title, _) in KIND_TEXTS.items()}
        self.rate_box = QSpinBox(
            minimum=1, maximum=MAX_SAMPLE_RATE, value=int(initial_output.rate), suffix=" Hz"
        )
        self.rate_box.setAccessibleName("Rate")
        self.unfiltered_box = QCheckBox("Unfiltered measures")
        self.unfiltered_box.setChecked(not initial_output.filtered)

        layout = create_column(spacing=theme.SPACING + 4)
        if len(self._all_clips) > 1:
            layout.addWidget(self.scope_tabs)
        for kind, button in self.kind_buttons.items():
            lacks_tiers = kind == "intervals" and not any(clip.notes.tiers for clip in self._all_clips)
            hint = create_label("Open a TextGrid first." if lacks_tiers else KIND_TEXTS[kind][1], "muted")
            hint.setIndent(HINT_INDENT)
            button.setEnabled(not lacks_tiers)
            button.clicked.connect(self._on_choice_changed)
            settings = [self.rate_box] if kind == "resampled" else []
            layout.addLayout(create_column(create_row(button, *settings, None), hint, spacing=2))
        is_kind_available = self.kind_buttons[initial_output.kind].isEnabled()
        self.kind_buttons[initial_output.kind if is_kind_available else "frames"].setChecked(True)
        buttons = QDialogButtonBox()
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        self._export_button = buttons.addButton("Export…", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        for widget in (self.unfiltered_box, self._remarks_label, buttons):
            layout.addWidget(widget)
        layout.setContentsMargins(*[theme.SPACING_LARGE] * 4)
        self.setLayout(layout)
        self._export_button.setDefault(True)
        self.scope_tabs.currentChanged.connect(self._on_choice_changed)
        self._on_choice_changed()

    @property
    def output(self) -> LipOutput:
        kind = next(kind for kind, button in self.kind_buttons.items() if button.isChecked())
        return LipOutput(kind, rate=self.rate_box.value(), filtered=not self.unfiltered_box.isChecked())

    @property
    def includes_all_clips(self) -> bool:
        return self.scope_tabs.currentIndex() == 0

    @property
    def clips(self) -> list[Clip]:
        """The clips in scope. A table of intervals omits those without tiers."""
        needs_tiers = self.output.kind == "intervals"
        return [clip for clip in self._list_clips_in_scope() if clip.notes.tiers or not needs_tiers]

    def _list_clips_in_scope(self) -> list[Clip]:
        return [clip for clip in self._all_clips if self.includes_all_clips or clip is self._current_clip]

    def _on_choice_changed(self) -> None:
        kind = self.output.kind
        clips = self.clips
        self.rate_box.setEnabled(kind == "resampled")
        self.unfiltered_box.setEnabled(kind != "overlay")
        conflict = _describe_conflict(clips) if kind == "intervals" else ""
        self._export_button.setEnabled(bool(clips) and not conflict)
        remarks = []
        if kind != "overlay" and clips:
            remarks.append(_describe_units(clips))
        if omitted_titles := [clip.title for clip in self._list_clips_in_scope() if clip not in clips]:
            remarks.append(f"Left out, with no TextGrid: {format_name_list(omitted_titles, 3)}.")
        if review_count := sum(int(clip.review_mask.sum()) for clip in clips):
            remarks.append(f"Not yet reviewed: {format_count(review_count, 'doubtful frame')}.")
        self._remarks_label.setText(conflict or "\n".join(remarks))


def _create_tracked_clip(clip: Clip, labels: ClipLabels) -> TrackedClip:
    """Return a copy of the finished `clip` that later edits do not change."""
    return TrackedClip(
        video=clip.source.path,
        track=clip.track,
        model=clip.model,
        method=clip.annotations.method,
        labels=labels,
        calibration=clip.notes.calibration,
        tiers=clip.notes.tiers or (),
    )


def _write_output(
    path: Path,
    output: LipOutput,
    clips: Sequence[TrackedClip],
    verified_sources: Sequence[VideoSource],
    progress: Progress,
) -> None:
    for source in verified_sources:
        source.check_available()
    export_clips(path, clips, output, progress)


def _describe_conflict(clips: Sequence[Clip]) -> str:
    return describe_method_conflict((clip.source.short_path, clip.annotations.method) for clip in clips)


def _describe_units(clips: Sequence[Clip]) -> str:
    uncalibrated_titles = [clip.title for clip in clips if not clip.notes.calibration]
    if len(uncalibrated_titles) == len(clips):
        return "Measures are in pixels. For mm, calibrate first."
    if uncalibrated_titles:
        return f"Measures are in mm, but in pixels for {format_name_list(uncalibrated_titles, 3)}."
    return "Measures are in mm."
