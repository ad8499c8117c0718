"""The invariance of measurements in millimetres under zoom, roll and an anamorphic pixel aspect."""

import sys
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from bilinear_studio import Calibration, HeadFollower, Track, Video, measure_track, shipped_lip_model, track
from bilinear_studio.io.resources import get_resource_path

FRAME_COUNT = 75
TRANSFORMS = {
    "zoom to 1.4": lambda fraction: (1 + 0.4 * fraction, 0, 1),
    "zoom to 0.7": lambda fraction: (1 - 0.3 * fraction, 0, 1),
    "roll to 20°": lambda fraction: (1, 20 * fraction, 1),
    "anamorphic": lambda fraction: (1, 0, 4 / 3),
}
"""Each maps the elapsed fraction of the clip to a zoom, a roll in degrees and a pixel aspect."""
SIZE_COLUMNS = ["width_mm", "outer_height_mm"]


def transform_frame(image, contour, zoom, roll, aspect):
    """Return `image` and `contour`, zoomed and rolled about the centre, then narrowed by `aspect`."""
    centre = np.array(image.shape[1::-1]) / 2
    similarity = zoom * np.exp(1j * np.radians(roll))
    linear = np.array([[similarity.real, -similarity.imag], [similarity.imag, similarity.real]])
    forward = np.diag([1 / aspect, 1, 1]) @ np.r_[np.c_[linear, centre - linear @ centre], [[0, 0, 1]]]
    inverse = np.linalg.inv(forward)[:2].ravel()
    size = round(2 * centre[0] / aspect), len(image)
    result = Image.fromarray(image).transform(size, Image.Transform.AFFINE, inverse, Image.Resampling.BICUBIC)
    return np.asarray(result), (contour + 0.5) @ forward[:2, :2].T + forward[:2, 2] - 0.5


def measure_sizes(times, images, contours, aspect):
    """Return SIZE_COLUMNS [2, T], calibrated so that 50 rows of the first frame are 50 mm."""
    head_tracker = HeadFollower(aspect)
    head = np.array([head_tracker.follow(*pair) for pair in zip(images, contours, strict=True)])
    lip_track = Track(np.array(times), np.array(contours), np.ones(len(times)), aspect, head=head)
    columns = measure_track(lip_track, Calibration(0, (0, 0), (0, 50), 50))
    return np.array([columns[name] for name in SIZE_COLUMNS])


def track_contours(images, aspect):
    return [detection.contour for detection in track(iter(images), shipped_lip_model(), aspect)]


def compare_transforms(path):
    with Video(path) as video:
        times, images = zip(*islice(video.frames(), FRAME_COUNT), strict=True)
        size = round(video.size[0] * video.pixel_aspect), video.size[1]
    images = [np.asarray(Image.fromarray(image).resize(size)) for image in images]
    contours = track_contours(images, 1)
    expected = measure_sizes(times, images, contours, 1)
    fractions = np.linspace(0, 1, len(times))
    for name, get_parameters in TRANSFORMS.items():
        _, _, aspect = get_parameters(0)
        frames = [
            transform_frame(image, contour, *get_parameters(fraction))
            for image, contour, fraction in zip(images, contours, fractions, strict=True)
        ]
        new_images, new_contours = zip(*frames, strict=True)
        scale_errors = np.abs(measure_sizes(times, new_images, new_contours, aspect)[0] / expected[0] - 1)
        retracked_sizes = measure_sizes(times, new_images, track_contours(new_images, aspect), aspect)
        width_error, height_error = np.nanmean(np.abs(retracked_sizes / expected - 1), axis=1)
        print(
            f"{Path(path).name:16} {name:12} scale: worst frame {scale_errors.max():.1%}; "
            f"retracked: mean width {width_error:.1%}, height {height_error:.1%} (target 2 %)"
        )


if __name__ == "__main__":
    for video_path in sys.argv[1:] or [get_resource_path("demos/cap13_edit2.mp4")]:
        compare_transforms(video_path)
