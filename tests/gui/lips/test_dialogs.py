"""The dialogs that compare the tracking methods and train a model."""

from itertools import islice

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from bilinear_studio.documents.lips.clip_state import DEMO_PATH
from bilinear_studio.gui.panes.lips import training_dialog
from bilinear_studio.gui.panes.lips.comparison_dialog import MethodComparisonDialog
from bilinear_studio.gui.panes.lips.training_dialog import TrainingDialog
from bilinear_studio.io.lips.model import load_lip_model, shipped_lip_model
from bilinear_studio.io.video.reading import Video
from bilinear_studio.lips.contours import NO_CONTOUR
from bilinear_studio.workflows.lips.excerpts import propose_examples
from tests.clips import generate_numbered_frames, write_clip
from tests.talker import create_ellipse


@pytest.fixture(scope="module")
def demo_excerpt(tmp_path_factory):
    with Video(DEMO_PATH) as video:
        images = (image for _, image in islice(video.frames(first=50), 12))
        return write_clip(tmp_path_factory.mktemp("talker") / "talk.mp4", images)


@pytest.fixture
def faceless_video(tmp_path):
    return write_clip(tmp_path / "empty.mp4", generate_numbered_frames(2))


@pytest.fixture
def parent(qtbot):
    widget = QWidget()
    qtbot.addWidget(widget)
    return widget


def open_and_wait(qtbot, dialog):
    dialog.open()
    qtbot.waitUntil(lambda: not dialog.job.is_busy, timeout=60_000)
    return dialog


def test_comparison_step_moves_only_gradient_ascent_contours(qtbot, parent, demo_excerpt):
    dialog = open_and_wait(qtbot, MethodComparisonDialog(parent, demo_excerpt, 0.2, shipped_lip_model()))
    assert dialog.frame_box.value() == 5
    final_contours = dialog.contours
    qtbot.keyClick(dialog.step_slider, Qt.Key.Key_Home)
    qtbot.keyClick(dialog.step_slider, Qt.Key.Key_Right)
    assert dialog.caption.text().startswith("Step 1 of 18")
    moved = {
        name for name, contour in dialog.contours.items() if not np.allclose(contour, final_contours[name])
    }
    assert moved == {"paper", "snake"}
    assert not dialog.grab().isNull()
    dialog.reject()


def test_comparison_reports_missing_mouth(qtbot, parent, faceless_video):
    dialog = open_and_wait(qtbot, MethodComparisonDialog(parent, faceless_video, 9, shipped_lip_model()))
    assert "No mouth" in dialog.caption.text()
    dialog.reject()


def test_training_uses_only_accepted_contours(qtbot, parent, demo_excerpt, tmp_path, monkeypatch):
    training_sets = []
    saved_paths = []
    monkeypatch.setattr(training_dialog, "prompt_save_path", lambda *_: tmp_path / "mine.npz")
    monkeypatch.setattr(
        "bilinear_studio.lips.training.train_model",
        lambda talkers, *_: training_sets.extend(talkers) or shipped_lip_model(),
    )
    dialog = TrainingDialog(parent, demo_excerpt, saved_paths.append)
    dialog.load_proposals(0, shipped_lip_model())
    gallery = open_and_wait(qtbot, dialog).gallery
    for row, has_enough in ((0, True), (1, True), (2, False), (1, True)):
        position = gallery.visualItemRect(gallery.item(row)).center()
        qtbot.mouseClick(gallery.viewport(), Qt.MouseButton.LeftButton, pos=position)
        assert dialog.train_button.isEnabled() == has_enough
    expected_ids = [id(example) for row, (_, example) in enumerate(gallery.proposals) if row not in (0, 2)]
    dialog.train_button.click()
    qtbot.waitUntil(lambda: bool(saved_paths), timeout=60_000)
    assert list(map(id, training_sets[0])) == expected_ids
    assert load_lip_model(saved_paths[0]).name.startswith("mine.npz")


def test_training_reports_missing_mouth(qtbot, parent, faceless_video):
    dialog = TrainingDialog(parent, faceless_video, print)
    dialog.load_proposals(9, shipped_lip_model())
    open_and_wait(qtbot, dialog)
    assert "No mouth" in dialog.banner.message.text()
    assert not dialog.train_button.isEnabled()
    dialog.reject()


def test_propose_examples_includes_keyframes_and_omits_empty_frames(study_template):
    user_contours = {0: None, 1: np.r_[create_ellipse(60, 50), NO_CONTOUR]}
    video = study_template / "ann" / "1.mp4"
    proposals = dict(propose_examples(video, 0, shipped_lip_model(), user_contours=user_contours))
    assert list(proposals) == pytest.approx(np.arange(1, 9) / 25)
    width, height = np.ptp(next(iter(proposals.values())).contour, axis=0)
    assert height / width == pytest.approx(50 / 60, rel=0.02)
