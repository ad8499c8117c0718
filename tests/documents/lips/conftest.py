import shutil
from pathlib import Path

import pytest

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.lips.document import StudyDocument
from bilinear_studio.documents.lips.loading import read_clips
from bilinear_studio.documents.lips.study import Study
from tests.runners import ManualRunner

SAMPLE_CLIPS = Path(__file__).parents[2] / "samples" / "data" / "clips"


@pytest.fixture(autouse=True)
def reduced_adaptation(monkeypatch):
    monkeypatch.setattr("bilinear_studio.lips.adaptation._AUGMENTED_COUNT", 12)


@pytest.fixture
def study_directory(tmp_path):
    """It has ann/1.mp4, ann/2.mp4 and bo/1.mp4."""
    return shutil.copytree(SAMPLE_CLIPS, tmp_path / "clips")


@pytest.fixture
def batch_runner():
    return ManualRunner()


@pytest.fixture
def untracked_document(study_directory, batch_runner):
    document = StudyDocument(ManualRunner(), batch_runner)
    clips, _ = read_clips([study_directory], ignore_progress)
    document.reset_to(Snapshot(Study.from_clips(clips)))
    return document


@pytest.fixture
def document(untracked_document, batch_runner):
    untracked_document.runner.finish_tasks()
    batch_runner.finish_tasks()
    return untracked_document
