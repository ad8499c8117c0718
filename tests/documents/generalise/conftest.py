import json
import shutil
from pathlib import Path

import pytest

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.io.projects import SerializedState, read_project
from tests.runners import ManualRunner

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.fixture
def data_directory(tmp_path):
    """The files that the sample project refers to. Without this fixture they are missing."""
    return shutil.copytree(SAMPLES / "data", tmp_path / "data")


@pytest.fixture
def read_sample_page():
    """Return one page of Generalise from the sample project, which has no `method` keys."""

    def read_page(name):
        pane = read_project(SAMPLES / "work.bstudio").panes["generalise"]
        prefix = f"{name}/"
        arrays = {key.removeprefix(prefix): pane.arrays[key] for key in pane.arrays if key.startswith(prefix)}
        return SerializedState(pane.state["pages"][name], arrays)

    return read_page


@pytest.fixture
def load_document(tmp_path):
    """Open `serialized`, after a round trip through JSON, in a new document of `document_class`."""

    def load_serialized(document_class, serialized):
        document = document_class(ManualRunner())
        serialized = SerializedState(json.loads(json.dumps(serialized.state)), serialized.arrays)
        document.reset_to(document.load_snapshot(serialized, tmp_path, ignore_progress))
        return document

    return load_serialized
