"""Finding and tracking video files, and training on directories of them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.io.lips.contours import read_labels
from bilinear_studio.io.lips.model import shipped_lip_model
from bilinear_studio.io.paths import normalize_path
from bilinear_studio.io.suffixes import VIDEO_SUFFIXES
from bilinear_studio.io.video.reading import Video
from bilinear_studio.lips.contours import POINT_COUNT, Sighting, Track
from bilinear_studio.lips.methods import get_tracking_method
from bilinear_studio.lips.model import LipModel
from bilinear_studio.lips.training_samples import Example, crop_example, subsample_labels
from bilinear_studio.workflows.lips.mouth_selection import find_mouth_corners, validate_corners
from bilinear_studio.workflows.lips.pipeline import PointsByFrame, TrackingPipeline, is_outside_image

MIN_EXAMPLE_COUNT = 10
"""The number of labelled frames that training needs for each talker."""

_CONTOUR_DTYPE = np.dtype((np.float32, (POINT_COUNT, 2)))
_ROW_DTYPE = np.dtype(
    [
        ("times", float),
        ("contours", _CONTOUR_DTYPE),
        ("confidence", np.float32),
        ("inner", _CONTOUR_DTYPE),
        ("pull", np.float32),
        ("keyframes", bool),
        ("head", np.float32, 2),
    ]
)
_HIDDEN_OR_OVERLAY_NAME = re.compile(r"^\.|[.-]overlay\.mp4$")


def track_video(
    path: Path | str,
    model: LipModel | None = None,
    progress: Progress = ignore_progress,
    *,
    keyframes: PointsByFrame | None = None,
    face: int | None = None,
    corners: np.ndarray | None = None,
    method: str = "default",
) -> Track:
    """Track the lips through every frame that decodes.

    The first of `keyframes`, `face` and `corners` that is given selects the mouth. Otherwise the largest
    is tracked.

    Args:
        path: The video file.
        model: The lip model. By default, the shipped one.
        progress: Called with the completed fraction.
        keyframes: Outer contours [40, 2] in stored pixels, by frame index. The model is adapted to them,
            and each frame is tracked from the nearest.
        face: The number of the face at the start of the video, counted from 1 and from the left.
        corners: The mouth's corners [2, 2] in the first frame, as (x, y) in stored pixels.
        method: "default", "paper" or "snake".

    Returns:
        The track, with a row for each frame.

    Raises:
        InputError: The video cannot be read, `method` is unknown, there is no such `face`, or `keyframes`
            or `corners` are outside the video.
    """
    model = model or shipped_lip_model()
    pipeline = TrackingPipeline(partial(Video, path), get_tracking_method(method), keyframes or {})
    with Video(path) as video:
        if keyframes:
            rows = _track_with_keyframes(pipeline, video, model, progress)
        else:
            if face:
                corners = find_mouth_corners(video.path, model, face)
            elif corners is not None:
                corners = validate_corners(video, corners)
            results = pipeline.track_in_one_pass(model, corners, progress)
            rows = np.fromiter((_create_row(*result) for result in results), _ROW_DTYPE)
        return Track(
            times=rows["times"],
            contours=rows["contours"],
            confidence=rows["confidence"],
            pixel_aspect=video.pixel_aspect,
            inner=rows["inner"],
            pull=rows["pull"],
            keyframes=rows["keyframes"],
            head=rows["head"],
        )


def _track_with_keyframes(
    pipeline: TrackingPipeline, video: Video, model: LipModel, progress: Progress
) -> np.ndarray:
    # A frame index counts decoded frames, which can differ from those that the container lists.
    decoded = video.decode(video.packets(scale_progress(progress, 0, 0.1)))
    times = np.array([time - video.start for time, _ in decoded])
    model = pipeline.adapt_to_keyframes(model, times, scale_progress(progress, 0.1, 0.15))
    rows = np.empty(len(times), _ROW_DTYPE)
    for frame, sighting in pipeline.track_frames(model, times, scale_progress(progress, 0.15, 0.8)):
        rows[frame] = _create_row(times[frame], sighting, np.full(2, np.nan))
    head = pipeline.measure_head(rows["contours"], scale_progress(progress, 0.8, 1))
    rows["head"][: len(head)] = head
    return rows


def _create_row(time: float, sighting: Sighting, head: np.ndarray) -> tuple[float | np.ndarray, ...]:
    return time, sighting.contour, sighting.confidence, sighting.inner, sighting.pull, sighting.keyframe, head


def find_videos(paths: Sequence[Path]) -> list[Path]:
    """Return `paths`, with each directory replaced by the videos below it, except exported overlays."""
    videos = []
    for path in paths:
        matches = [path]
        if path.is_dir():
            matches = sorted(
                file
                for file in path.rglob("*")
                if file.suffix.lower() in VIDEO_SUFFIXES and not _HIDDEN_OR_OVERLAY_NAME.search(file.name)
            )
        if not matches:
            raise InputError(f"{path} has no video in it.")
        videos += matches
    return videos


def generate_lip_file_names(videos: Sequence[Path], reserved_stems: Sequence[str] = ()) -> list[str]:
    """Return `<stem>.csv` for each video. A repeated or reserved stem gains its directory, then a number."""
    # `Path.stem` keeps the suffix of a name such as "...mp4".
    stems = [video.name.rpartition(".")[0] or video.name for video in videos]
    counts = Counter(map(_normalize_stem, [*reserved_stems, *stems]))
    used_stems = {stem for stem, count in counts.items() if count == 1}
    used_stems.update(map(_normalize_stem, reserved_stems))
    names = []
    for video, stem in zip(videos, stems, strict=True):
        name = stem
        if counts[_normalize_stem(stem)] > 1:
            directory = normalize_path(video).parent
            prefix = "home" if directory == Path.home() else directory.name
            name = f"{prefix}-{stem}"
            number = 1
            while _normalize_stem(name) in used_stems:
                number += 1
                name = f"{prefix}-{stem}-{number}"
            used_stems.add(_normalize_stem(name))
        names.append(f"{name}.csv")
    return names


def _normalize_stem(stem: str) -> str:
    """Return a key that is equal for stems whose output files could collide on some file system."""
    return re.sub(r"(\.intervals|\.[\d.]+hz)+$", "", unicodedata.normalize("NFC", stem).casefold())


def train_lips(folders: Sequence[Path | str], progress: Progress = ignore_progress) -> LipModel:
    """Learn a lip surface and a tracker from labelled videos.

    Args:
        folders: A directory for each talker. It holds videos, each beside a contour file of the same name.
        progress: Called with the completed fraction.

    Returns:
        The model, named after the directories.

    Raises:
        InputError: `folders` is empty, a directory has fewer than 10 labelled frames, or a label is outside
            its video.
    """
    from bilinear_studio.lips.training import train_model  # It imports SciPy, which tracking does not need.

    directories = [Path(directory) for directory in folders]
    if not directories:
        raise InputError("folders is empty. Training needs at least one folder of videos.")
    fraction = 0.1 / len(directories)
    talkers = [
        read_examples(directory, scale_progress(progress, index * fraction, (index + 1) * fraction))
        for index, directory in enumerate(directories)
    ]
    name = "trained on " + ", ".join(directory.resolve().name for directory in directories)
    return train_model(talkers, name, scale_progress(progress, 0.1, 1))


def find_labelled_videos(directory: Path) -> dict[Path, Path]:
    """Return the contour file of each video in `directory` that has one of the same name."""
    from natsort import natsorted  # Slow to import, and only training needs it.

    files = natsorted(path for path in directory.iterdir() if not path.name.startswith("."))
    tables = {path.stem: path for path in files if path.suffix.lower() == ".csv"}
    videos = {
        path: tables[path.stem]
        for path in files
        if path.suffix.lower() in VIDEO_SUFFIXES and path.stem in tables
    }
    if not videos:
        raise InputError(
            f"{directory} has no video with a contour file beside it, as clip.mp4 with clip.csv."
        )
    return videos


def read_examples(directory: Path, progress: Progress = ignore_progress) -> list[Example]:
    """Return a diverse subset of the labelled mouths in one talker's `directory`."""
    tables = find_labelled_videos(directory)
    labels = [read_labels(table) for table in tables.values()]
    if (label_count := sum(map(len, labels))) < MIN_EXAMPLE_COUNT:
        raise InputError(
            f"{directory} has {label_count} labelled frames. Training needs {MIN_EXAMPLE_COUNT}."
        )
    examples = []
    for index, (path, selected) in enumerate(zip(tables, subsample_labels(labels), strict=True)):
        video_progress = scale_progress(progress, index / len(tables), (index + 1) / len(tables))
        with Video(path) as video:
            for frame, (_, image) in enumerate(video.frames(video_progress)):
                if (contour := selected.get(frame)) is None:
                    continue
                if is_outside_image(contour, video.size):
                    raise InputError(f"{tables[path]}: the mouth in frame {frame} is outside the picture.")
                examples.append(crop_example(image, contour, video.pixel_aspect))
        if (last_label := max(labels[index], default=0)) > frame:
            raise InputError(
                f"{tables[path]} labels frame {last_label}, but {path.name} ends at frame {frame}."
            )
    return examples
