import pytest

from bilinear_studio.core.progress import ignore_progress
from bilinear_studio.documents.lips.loading import read_clip
from bilinear_studio.documents.lips.storage import load_study, serialize_study
from bilinear_studio.documents.lips.study import Study
from tests.documents.lips.test_storage import serialize_clip


@pytest.fixture
def linked_videos(study_directory, tmp_path):
    links = [tmp_path / "study" / talker / "ba.mp4" for talker in ("cy", "di")]
    for link, name in zip(links, ["1.mp4", "2.mp4"], strict=True):
        link.parent.mkdir(parents=True)
        link.symlink_to(study_directory / "ann" / name)
    return links


def test_load_study_keeps_talkers_of_linked_videos(linked_videos, tmp_path):
    clips = [read_clip(link, ignore_progress) for link in linked_videos]
    serialized = serialize_study(Study.from_clips(clips), clips[0], tmp_path)
    assert list(load_study(serialized, tmp_path, ignore_progress).talkers.values()) == ["cy", "di"]


def test_load_study_counts_clip_once_when_legacy_queue_names_its_link(linked_videos, tmp_path):
    serialized = serialize_clip(read_clip(linked_videos[0].resolve(), ignore_progress), tmp_path)
    del serialized.state["clips"]
    serialized.state["notes"]["queue"] = {"videos": {str(link): link.parent.name for link in linked_videos}}
    assert list(load_study(serialized, tmp_path, ignore_progress).talkers.values()) == ["cy", "di"]
