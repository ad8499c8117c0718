"""Training for one talker, as in the paper: propose contours, reject the wrong ones, and learn."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import override

import numpy as np
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPainterPath
from PySide6.QtWidgets import (
    QFrame,
    QListWidget,
    QPushButton,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from bilinear_studio.core.progress import Progress
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.lips.drawing import create_pen, format_time
from bilinear_studio.gui.panes.lips.job_dialog import JobDialog
from bilinear_studio.gui.widgets.image import to_qimage, to_qpolygon
from bilinear_studio.gui.widgets.layout import Card, create_label, create_row
from bilinear_studio.gui.widgets.prompts import prompt_save_path
from bilinear_studio.io.lips.model import save_lip_model
from bilinear_studio.io.overwrite import protect_files
from bilinear_studio.lips.crops import CROP_MOUTH_WIDTH
from bilinear_studio.lips.model import LipModel
from bilinear_studio.lips.training_samples import Example
from bilinear_studio.workflows.lips.excerpts import UserContours, propose_examples
from bilinear_studio.workflows.lips.tracking import MIN_EXAMPLE_COUNT

TILE_SIZE = QSize(152, 128)
CAPTION_HEIGHT = 20


class TrainingDialog(JobDialog):
    def __init__(
        self,
        parent: QWidget,
        video: Path,
        on_saved: Callable[[Path], object],
        input_paths: Sequence[Path] = (),
    ) -> None:
        """`on_saved` receives the new model's file, which replaces neither `video` nor `input_paths`."""
        super().__init__(parent, "Train for this talker")
        self._video = video
        self._on_saved = on_saved
        self._input_paths = (video, *input_paths)
        self._trained_model: LipModel | None = None
        self.gallery = ProposalGallery()
        self.train_button = QPushButton("Learn and save…", default=True)
        self._count_label = create_label(role="muted")
        close_button = QPushButton("Close", autoDefault=False)
        self.set_content(
            create_label("Reject the contours that miss the lips", "title"),
            create_label(
                "Click one, or press Space on it. The new model learns from all the others.", "muted"
            ),
            (Card(self.gallery), 1),
            create_row(self._count_label, None, self.activity, close_button, self.train_button),
        )
        self.resize(1000, 660)
        self.gallery.changed.connect(self._on_selection_changed)
        self.job.busy_changed.connect(self._update_controls)
        self.train_button.clicked.connect(self._prompt_model_path)
        close_button.clicked.connect(self.reject)

    def load_proposals(
        self,
        time: float,
        model: LipModel,
        reference_contour: np.ndarray | None = None,
        user_contours: UserContours | None = None,
    ) -> None:
        """Fill the gallery in the background. The arguments are those of `propose_examples`."""
        task = partial(
            propose_examples, self._video, time, model, reference_contour, user_contours=user_contours
        )
        self.job.start(task, self.gallery.show_proposals, "Proposing contours")

    def _on_selection_changed(self) -> None:
        self._trained_model = None
        self._update_controls()

    def _update_controls(self) -> None:
        accepted_count = len(self.gallery.accepted_examples)
        has_enough = accepted_count >= MIN_EXAMPLE_COUNT
        text = f"{accepted_count} of {len(self.gallery.proposals)} accepted"
        if not has_enough:
            text += f". Learning needs {MIN_EXAMPLE_COUNT}."
        self._count_label.setText(text if self.gallery.proposals else "")
        self.train_button.setEnabled(has_enough and not self.job.is_busy)
        self.gallery.setEnabled(not self.job.is_busy)
        focus_widget = self if self.job.is_busy else self.gallery  # A key press must not activate Close.
        focus_widget.setFocus()

    def _prompt_model_path(self) -> None:
        if path := prompt_save_path(self, "Save the lip model", self._video.stem, {"Lip model": ".npz"}):
            self.banner.hide()
            task = partial(self._train_and_save, self.gallery.accepted_examples, path)
            self.job.start(task, lambda _: self._on_model_saved(path), "Learning the surface and tracker")

    def _train_and_save(self, examples: list[Example], path: Path, progress: Progress) -> None:
        from bilinear_studio.lips.training import train_model  # It imports SciPy.

        with protect_files("lips train", inputs=self._input_paths, confirmed_paths=[path]) as policy:
            policy.check_outputs(path)
            # The model is cached, so that a failed write does not require training again.
            model = self._trained_model = self._trained_model or train_model([examples], path.name, progress)
            progress(1)
            save_lip_model(path, model)

    def _on_model_saved(self, path: Path) -> None:
        self.accept()
        self._on_saved(path)


class ProposalGallery(QListWidget):
    """Proposed contours as tiles. Each is accepted until it is clicked."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.proposals: list[tuple[float, Example]] = []
        self.rejected_rows: set[int] = set()
        self.setAccessibleName("Proposed contours")
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setItemDelegate(_ProposalDelegate(self))
        self.clicked.connect(lambda index: self._toggle_row(index.row()))

    @property
    def accepted_examples(self) -> list[Example]:
        return [example for row, (_, example) in enumerate(self.proposals) if row not in self.rejected_rows]

    def show_proposals(self, proposals: list[tuple[float, Example]]) -> None:
        self.proposals = proposals
        self.addItems([format_time(time, 2) for time, _ in proposals])
        self.changed.emit()

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and self.currentRow() >= 0:
            self._toggle_row(self.currentRow())
        else:
            super().keyPressEvent(event)

    def _toggle_row(self, row: int) -> None:
        self.rejected_rows ^= {row}
        time_text = format_time(self.proposals[row][0], 2)
        self.item(row).setText(f"{time_text}  Rejected" if row in self.rejected_rows else time_text)
        self.changed.emit()


class _ProposalDelegate(QStyledItemDelegate):
    def __init__(self, gallery: ProposalGallery) -> None:
        super().__init__(gallery)
        self._gallery = gallery

    @override
    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return TILE_SIZE

    @override
    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        _, example = self._gallery.proposals[index.row()]
        is_rejected = index.row() in self._gallery.rejected_rows
        colours = theme.get_colours()
        box = QRectF(option.rect).adjusted(4, 4, -4, -CAPTION_HEIGHT)
        outline = QPainterPath()
        outline.addRoundedRect(box, 6, 6)
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.setFont(theme.get_small_font())
        painter.setPen(QColor(colours.error if is_rejected else colours.muted))
        caption_box = QRectF(box.left(), box.bottom(), box.width(), CAPTION_HEIGHT)
        painter.drawText(caption_box, Qt.AlignmentFlag.AlignCenter, index.data())
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.strokePath(outline, create_pen(colours.text, 4))
        painter.setClipPath(outline)
        painter.fillPath(outline, QColor(colours.card))
        scale = box.width() / (1.55 * CROP_MOUTH_WIDTH)
        painter.translate(box.center())
        painter.scale(scale, scale)
        painter.translate(*-example.contour.mean(axis=0))
        painter.setOpacity(0.3 if is_rejected else 1)
        image = to_qimage(example.rgb.transpose(1, 2, 0))
        painter.drawImage(QRectF(-0.5, -0.5, *example.rgb.shape[1:]), image)
        painter.setOpacity(1)
        painter.setPen(create_pen(colours.error if is_rejected else theme.DARK.style, 1.5 / scale))
        painter.drawPolygon(to_qpolygon(example.contour))
        if np.isfinite(example.inner).all():
            painter.setOpacity(0.6)
            painter.drawPolygon(to_qpolygon(example.inner))
        painter.restore()
