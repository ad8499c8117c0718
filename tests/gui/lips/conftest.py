import shutil
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest

from bilinear_studio.documents.lips import loading
from bilinear_studio.documents.lips.clip_state import DEMO_PATH
from bilinear_studio.io.video.reading import Video
from tests.clips import write_clip
from tests.gui.lips.helpers import write_textgrid


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """24 frames of the demo in which the mouth opens and closes, stored with wide pixels."""
    with Video(DEMO_PATH) as demo:
        images = [image[90:270, 120:300] for _, image in islice(demo.frames(), 20, 92, 3)]
    return write_clip(tmp_path_factory.mktemp("lips") / "<b>talk.mp4", images, aspect=Fraction(128, 117))


@pytest.fixture(scope="session")
def images(video):
    with Video(video) as opened:
        return [image.copy() for _, image in opened.frames()]


@pytest.fixture
def short_demo(monkeypatch, video):
    monkeypatch.setattr(loading, "DEMO_PATH", video)


@pytest.fixture
def open_videos(create_window, wait_until_idle, short_demo):
    """Open a window, add the paths one at a time, and return the window and its Lips pane."""

    def open_paths(first_path, *other_paths):
        window = create_window(first_path)
        wait_until_idle(window)
        for path in other_paths:
            window.open_path(path)
            wait_until_idle(window)
        return window, window.panes["lips"]

    return open_paths


@pytest.fixture
def window(open_videos, video):
    return open_videos(video)[0]


@pytest.fixture
def lips(window):
    return window.panes["lips"]


@pytest.fixture
def clip(lips):
    return lips.document.current_clip


@pytest.fixture
def write_recording(images, tmp_path):
    """Write a different four-frame recording at each call."""
    first_frames = iter(range(0, len(images), 4))

    def write_next(name):
        path = tmp_path / "recordings" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        first_frame = next(first_frames)
        return write_clip(path, images[first_frame : first_frame + 4])

    return write_next


@pytest.fixture
def two_face_video(images, tmp_path):
    """Four frames with the same face at x < 180 and at x > 180."""
    return write_clip(tmp_path / "two.mp4", [np.hstack([image, image]) for image in images[:4]])


@pytest.fixture(scope="session")
def study_template(images, tmp_path_factory):
    """Two clips of Ann, the second ending in two blank frames, and one of Bo. Each has a TextGrid."""
    directory = tmp_path_factory.mktemp("study")
    blank_images = [np.full_like(images[0], 128)] * 2
    recordings = {"ann/1": images[:9], "ann/2": images[8:14] + blank_images, "bo/1": images[15:]}
    for name, frames in recordings.items():
        (directory / name).parent.mkdir(exist_ok=True)
        write_clip(directory / f"{name}.mp4", frames)
        write_textgrid(directory / f"{name}.TextGrid")
    return directory


@pytest.fixture
def study_directory(study_template, tmp_path):
    return shutil.copytree(study_template, tmp_path / "clips")


@pytest.fixture
def study_window(open_videos, wait_until_idle, study_directory):
    """A window with the three clips of `study_directory`. The current one is ann/2."""
    window, lips = open_videos(study_directory / "ann" / "1.mp4")
    lips.open_path(study_directory)
    wait_until_idle(window)
    return window


@pytest.fixture
def study_pane(study_window):
    return study_window.panes["lips"]
