import numpy as np
import pytest
from PIL import Image

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.explore.document import ExploreDocument
from bilinear_studio.io.grids.source import GridSource
from tests.runners import ManualRunner


@pytest.fixture
def source(tmp_path):
    """Five people under four lights, as random grey images."""
    rng = np.random.default_rng(0)
    for person, light in np.ndindex(5, 4):
        path = tmp_path / "faces" / f"p{person}" / f"l{light}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(100, 200, (8, 6), np.uint8)).save(path)
    return GridSource(tmp_path / "faces")


@pytest.fixture
def fit_runner():
    return ManualRunner()


@pytest.fixture
def surface_runner():
    return ManualRunner()


@pytest.fixture
def document(source, fit_runner, surface_runner):
    document = ExploreDocument(fit_runner, surface_runner)
    document.reset_to(document.create_open_task(source)(ignore_progress))
    return document
