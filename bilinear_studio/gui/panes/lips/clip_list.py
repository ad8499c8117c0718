"""The list of the study's clips, with the actions that add, remove, name and review them."""

from functools import partial
from typing import override

from PySide6.QtCore import (
    QAbstractListModel,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QRectF,
    QSignalBlocker,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QInputDialog,
    QListView,
    QMenu,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from bilinear_studio.core.errors import format_count
from bilinear_studio.documents.lips.calibration import name_talker
from bilinear_studio.documents.lips.clip import Clip
from bilinear_studio.documents.lips.corrections import accept_doubtful_run, go_to_doubtful_frame
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.gui import theme
from bilinear_studio.gui.framework.actions import Action, create_action_button
from bilinear_studio.gui.panes.lips.clip_view import ClipView
from bilinear_studio.gui.panes.lips.drawing import create_menu_button
from bilinear_studio.gui.widgets.layout import Card, ElidedLabel, create_label, create_row, escape_tooltip
from bilinear_studio.gui.widgets.prompts import prompt_directory, prompt_open_files
from bilinear_studio.io.lips.records import ClipLabels
from bilinear_studio.io.suffixes import VIDEO_SUFFIXES

type _ModelIndex = QModelIndex | QPersistentModelIndex

DETAILS_ROLE = Qt.ItemDataRole.UserRole
STATUS_ROLE = Qt.ItemDataRole.UserRole + 1
NEEDS_ATTENTION_ROLE = Qt.ItemDataRole.UserRole + 2
DROP_HINT = "Drop your videos here, or a whole study’s folder, with their TextGrids"


class ClipsCard(Card):
    paths_chosen = Signal(list)
    """Videos or a directory to add to the study."""

    def __init__(self, pane: QWidget, document: StudyDocument, view: ClipView) -> None:
        self._document = document
        self._view = view
        self.clip_list = ClipList(document)
        self._count_label = ElidedLabel(role="muted")
        self._review_label = ElidedLabel(role="muted")

        add_menu = QMenu(pane)
        create_open_action = partial(Action, pane, menu="File", section="open")
        add_menu.addAction(create_open_action("Add videos…", self._prompt_videos, shortcut="Ctrl+U"))
        add_menu.addAction(create_open_action("Add a folder of videos…", self._prompt_directory))
        self._remove_action = Action(
            pane, "Remove the selected clips", self._remove_selected_clips, "Edit/Clips", "Ctrl+Del"
        )
        name_action = Action(pane, "Name the talker…", self._prompt_talker, "Edit/Clips", "F2")
        self.clip_list.addActions([name_action, self._remove_action])
        create_go_action = partial(Action, pane, menu="View/Go to")
        create_go_action("Next clip", partial(self._select_adjacent_clip, 1), shortcut="PgDown")
        create_go_action("Previous clip", partial(self._select_adjacent_clip, -1), shortcut="PgUp")
        next_action = create_go_action(
            "Next doubtful frame", partial(go_to_doubtful_frame, document, 1), shortcut="D", icon="warning"
        )
        create_go_action(
            "Previous doubtful frame", partial(go_to_doubtful_frame, document, -1), shortcut="Shift+D"
        )
        self._accept_action = Action(
            pane,
            "Accept this stretch",
            lambda: accept_doubtful_run(document, view.displayed_frame),
            menu="Edit",
            shortcut="A",
            icon="check",
            tooltip="This doubtful stretch is right as it is: go on to the next",
        )
        add_button = create_menu_button("Add", "plus", add_menu)
        super().__init__(
            create_row(create_label("Clips", "title"), (self._count_label, 1), add_button),
            (self.clip_list, 1),
            self._review_label,
            create_row(
                (create_action_button(next_action, "Next"), 1),
                (create_action_button(self._accept_action, "Accept"), 1),
            ),
        )
        self.clip_list.clip_chosen.connect(document.select_clip)
        self.clip_list.doubleClicked.connect(self._prompt_talker)
        view.frame_shown.connect(self._on_frame_shown)
        document.state_changed.connect(self._show_study)
        document.scheduler.activity_changed.connect(self.clip_list.viewport().update)
        document.scheduler.track_changed.connect(self._on_track_changed)
        self._show_study()

    def _show_study(self) -> None:
        clip_count = len(self._document.clips)
        self.clip_list.show_study()
        self._count_label.setText(f"{clip_count:,}" if clip_count > 1 else "")
        self._remove_action.setEnabled(clip_count > 1)
        self._show_review_total()

    def _on_track_changed(self, clip: Clip) -> None:
        self.clip_list.update_clip(clip)
        self._show_review_total()

    def _show_review_total(self) -> None:
        total = sum(self.clip_list.review_counts.values())
        self._review_label.setText(format_count(total, "doubtful frame") if total else "No doubtful frames")

    def _on_frame_shown(self) -> None:
        clip = self._document.current_clip
        self._accept_action.setEnabled(clip is not None and clip.needs_review(self._view.displayed_frame))

    def _prompt_videos(self) -> None:
        if videos := prompt_open_files(self, "Add videos", "Videos", VIDEO_SUFFIXES):
            self.paths_chosen.emit(videos)

    def _prompt_directory(self) -> None:
        if directory := prompt_directory(self, "Add a folder of videos"):
            self.paths_chosen.emit([directory])

    def _remove_selected_clips(self) -> None:
        self._document.remove_clips(self.clip_list.selected_clips)

    def _prompt_talker(self) -> None:
        if clips := self.clip_list.selected_clips:
            subject = "this clip" if len(clips) == 1 else f"these {len(clips)} clips"
            dialog = QInputDialog(self)
            dialog.setWindowTitle("Talker")
            dialog.setLabelText(f"Who speaks in {subject}?")
            dialog.setTextValue(self._document.state.talkers[clips[0]])
            dialog.textValueSelected.connect(partial(name_talker, self._document, clips))
            dialog.finished.connect(dialog.deleteLater)
            dialog.open()

    def _select_adjacent_clip(self, direction: int) -> None:
        if other_clips := self._document.list_other_clips(direction):
            self._document.select_clip(other_clips[0])


class ClipList(QListView):
    clip_chosen = Signal(Clip)

    def __init__(self, document: StudyDocument) -> None:
        super().__init__()
        self._document = document
        self._model = _ClipListModel(self, document)
        self.setModel(self._model)
        self.setAccessibleName("Clips")
        self.setStyleSheet("QListView { border: none; background: transparent; }")
        self.setItemDelegate(_ClipDelegate(self))
        self.setUniformItemSizes(True)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.selectionModel().currentChanged.connect(
            lambda index: self.clip_chosen.emit(self._model.clips[index.row()])
        )

    @property
    def review_counts(self) -> dict[Clip, int]:
        """The number of frames of each clip that need review."""
        return self._model.review_counts

    @property
    def selected_clips(self) -> list[Clip]:
        rows = sorted(index.row() for index in self.selectedIndexes()) or [self.currentIndex().row()]
        return [self._model.clips[row] for row in rows if row >= 0]

    def show_study(self) -> None:
        with QSignalBlocker(self):
            self._model.load_study()
            if clip := self._document.current_clip:
                index = self._model.index(self._model.clips.index(clip))
                if index != self.currentIndex():
                    self.selectionModel().setCurrentIndex(
                        index, QItemSelectionModel.SelectionFlag.ClearAndSelect
                    )
                self.update_clip(clip)

    def update_clip(self, clip: Clip) -> None:
        if clip in self.review_counts:
            self.review_counts[clip] = int(clip.review_mask.sum())
            self.viewport().update()

    @override
    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(12 * self.fontMetrics().height(), 60)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._model.rowCount() == 1:
            area = self.viewport().rect().adjusted(theme.SPACING, self.sizeHintForRow(0), -theme.SPACING, 0)
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(theme.get_colours().muted))
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, DROP_HINT)


class _ClipListModel(QAbstractListModel):
    """A row's text is formatted when it is painted, so that the cost does not grow with the study."""

    def __init__(self, view: QListView, document: StudyDocument) -> None:
        super().__init__(view)
        self._document = document
        self._labels: dict[Clip, ClipLabels] = {}
        self.clips: tuple[Clip, ...] = ()
        self.review_counts: dict[Clip, int] = {}

    def load_study(self) -> None:
        study = self._document.state
        self._labels = study.labels
        if study.clips != self.clips:
            self.beginResetModel()
            self.clips = study.clips
            self.review_counts = {clip: int(clip.review_mask.sum()) for clip in self.clips}
            self.endResetModel()

    @override
    def rowCount(self, parent: _ModelIndex | None = None) -> int:
        return len(self.clips)

    @override
    def data(self, index: _ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | bool | None:
        clip = self.clips[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return clip.title
        if role == Qt.ItemDataRole.ToolTipRole:
            return escape_tooltip(clip.status.error_message or str(clip.source.path))
        if role == Qt.ItemDataRole.AccessibleDescriptionRole:
            return f"{self._format_status(clip)}, {self._format_details(clip)}"
        if role == STATUS_ROLE:
            return self._format_status(clip)
        if role == NEEDS_ATTENTION_ROLE:
            return bool(clip.status.error_message or (clip.is_finished and self.review_counts[clip]))
        return self._format_details(clip) if role == DETAILS_ROLE else None

    def _format_details(self, clip: Clip) -> str:
        talker, session, _ = self._labels[clip]
        keyframe_count = len(clip.annotations.keyframes)
        details = {
            talker: talker != clip.source.path.stem,
            session: bool(session),
            "mm": clip.notes.calibration is not None,
            format_count(keyframe_count, "keyframe"): keyframe_count > 0,
            "no TextGrid": not clip.notes.tiers,
        }
        text = " · ".join(detail for detail, applies in details.items() if applies)
        return text or format_count(len(clip.times), "frame")

    def _format_status(self, clip: Clip) -> str:
        if clip.status.error_message:
            return "Failed"
        if not clip.is_finished:
            return "Tracking…" if self._document.scheduler.is_tracking_clip(clip) else "Waiting"
        if review_count := self.review_counts[clip]:
            return f"{review_count:,} doubtful" if clip.detected_count else "No face"
        return "✓"


class _ClipDelegate(QStyledItemDelegate):
    @override
    def sizeHint(self, option: QStyleOptionViewItem, index: _ModelIndex) -> QSize:
        return QSize(1, 2 * option.fontMetrics.height() + theme.SPACING + 2)

    @override
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _ModelIndex) -> None:
        colours = theme.get_colours()
        box = QRectF(option.rect).adjusted(0, 1, 0, -1)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.with_opacity(colours.style, 0.18))
            painter.drawRoundedRect(box, 6, 6)
        box.adjust(theme.SPACING, theme.SPACING_SMALL, -theme.SPACING, -theme.SPACING_SMALL)

        def draw_text(text: str, colour: str, alignment: Qt.AlignmentFlag, max_width: float) -> None:
            elided = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(max_width))
            painter.setPen(QColor(colour))
            painter.drawText(box, alignment, elided)

        painter.setFont(theme.get_small_font())
        draw_text(index.data(DETAILS_ROLE), colours.muted, Qt.AlignmentFlag.AlignBottom, box.width())
        status = index.data(STATUS_ROLE)
        status_colour = colours.error if index.data(NEEDS_ATTENTION_ROLE) else colours.muted
        draw_text(status, status_colour, Qt.AlignmentFlag.AlignRight, box.width())
        title_width = box.width() - painter.fontMetrics().horizontalAdvance(status) - theme.SPACING_SMALL
        painter.setFont(option.font)
        draw_text(index.data(), colours.text, Qt.AlignmentFlag.AlignTop, title_width)
        painter.restore()
