import numpy as np
import pytest
from PIL import Image

from bilinear_studio import Calibration, InputError, Lender, Track
from tests.clips import generate_numbered_frames, write_clip
from tests.talker import get_talking_contours, load_talking_frames

CALIBRATION = Calibration(0, (0, 0), (40, 0), 60)


def change_texture(frame):
    """Keep the coarse shading, which all faces in one studio share, and replace the fine detail."""
    image = Image.fromarray(frame)
    coarse = np.asarray(image.reduce(4).resize(image.size, Image.Resampling.BICUBIC), float)
    noise = Image.fromarray(np.random.default_rng(0).normal(0, 14, (150, 200)).astype(np.float32))
    return (coarse + np.asarray(noise.resize(image.size))[..., None]).clip(0, 255).astype(np.uint8)


def write_tracked_clip(path, frames, indices, close_up_zoom=None):
    frames = [frames[index] for index in indices]
    contours = get_talking_contours()[indices]
    if close_up_zoom:
        size = np.array([160, 112])
        origin = get_talking_contours()[0].mean(axis=0) - size / close_up_zoom / 2
        box = (*origin, *(origin + size / close_up_zoom))
        frames = [
            np.asarray(Image.fromarray(frame).resize(tuple(size.tolist()), box=box)) for frame in frames
        ]
        contours = (contours - origin) * close_up_zoom
    track = Track(np.arange(len(indices)) / 25, contours, np.ones(len(indices)))
    return write_clip(path, frames, options={"crf": "10"}), track


@pytest.mark.parametrize("close_up_zoom", [None, 2])
def test_lend_accepts_same_appearance_and_refuses_different_one(tmp_path, close_up_zoom):
    frames = load_talking_frames()
    lender = Lender(CALIBRATION, *write_tracked_clip(tmp_path / "a.mp4", frames, [0, 4, 8], close_up_zoom))
    transferred = lender.lend(*write_tracked_clip(tmp_path / "b.mp4", frames, [1, 5, 9], close_up_zoom))
    assert (transferred.marked_on, transferred.head_size) == ("a.mp4", pytest.approx(1, abs=0.03))
    other = write_tracked_clip(tmp_path / "c.mp4", [*map(change_texture, frames)], [1, 5, 9], close_up_zoom)
    with pytest.raises(InputError, match="Mark a length"):
        lender.lend(*other)


def test_lend_refuses_close_up_at_another_scale(tmp_path):
    lender = Lender(CALIBRATION, *write_tracked_clip(tmp_path / "a.mp4", load_talking_frames(), [0, 4], 2))
    with pytest.raises(InputError, match="Mark a length"):
        lender.lend(*write_tracked_clip(tmp_path / "b.mp4", load_talking_frames(), [0, 4], 2.5))


def test_lend_refuses_when_marked_video_has_no_mouth(tmp_path):
    lender = Lender(CALIBRATION, write_clip(tmp_path / "ruler.mp4", generate_numbered_frames(2, 400, 300)))
    with pytest.raises(InputError, match="No mouth was found in ruler"):
        lender.lend(write_clip(tmp_path / "a.mp4", load_talking_frames()[:2]))
