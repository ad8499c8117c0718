"""Tracking many videos in parallel, keeping the results that an earlier run finished."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bilinear_studio.core.errors import InputError, format_error
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.io.overwrite import get_active_policy, protect_files
from bilinear_studio.lips.contours import Track
from bilinear_studio.workflows.lips.clip_labels import infer_clip_labels
from bilinear_studio.workflows.lips.recipe import Recipe
from bilinear_studio.workflows.lips.result_index import assign_tables, read_results
from bilinear_studio.workflows.lips.results import Outcome, process_video, update_labels
from bilinear_studio.workflows.lips.tracking import track_video
from bilinear_studio.workflows.lips.video_locations import assign_generations, locate_videos
from bilinear_studio.workflows.lips.workers import Task, run_in_workers

# Less video than this is tracked before other processes could have started.
_MIN_PARALLEL_BYTES = 4 << 20


def track_queue(
    videos: Sequence[Path], folder: Path, recipe: Recipe | None = None, progress: Progress = ignore_progress
) -> Iterator[Outcome]:
    """Track videos, and write the lip file and extras of each. A video that fails stops no other.

    The videos join those whose results `folder` already holds, in one study with one set of labels.

    Args:
        videos: The videos to track.
        folder: The output directory.
        recipe: The options. None selects the defaults.
        progress: Receives the completed fraction.

    Yields:
        Each video's outcome, in order of completion.

    Raises:
        InputError: `recipe` is invalid for `videos`, or `folder` is a file.
    """
    output_directory = folder
    recipe = recipe or Recipe()
    if get_active_policy().overwrite:  # Workers do not inherit the policy.
        recipe = replace(recipe, overwrite=True)
    if output_directory.is_file():
        raise InputError(f"{output_directory} is a file. The results need a folder.")
    videos = list({video.resolve(): video for video in videos}.values())
    recipe.check(len(videos))
    results = read_results(output_directory)
    tables = assign_tables(videos, output_directory, results)
    locations = locate_videos(results, videos)
    generations = assign_generations(videos, output_directory, results, locations)
    assigned_tables = set(tables)
    other_indices = [index for index, result in enumerate(results) if result.table not in assigned_tables]
    all_labels = infer_clip_labels([*videos, *(locations[index].path for index in other_indices)])
    labels = all_labels[: len(videos)]
    with protect_files(inputs=videos, overwrite=True) as policy:
        policy.check_outputs(*(recipe.extras(table)["overlay"] for table in tables if recipe.overlay))
    for index, result_labels in zip(other_indices, all_labels[len(videos) :], strict=True):
        # These results were not requested, and `read_stored_study` infers their labels in any case.
        with suppress(InputError, OSError):
            update_labels(results[index].table, results[index].record, result_labels)
    tasks = [
        partial(process_video, video, table, video_labels, generation, recipe)
        for video, table, video_labels, generation in zip(videos, tables, labels, generations, strict=True)
    ]

    def create_failure(index: int) -> Outcome:
        return Outcome(videos[index], tables[index], error=_format_worker_failure(videos[index]))

    yield from _dispatch_tasks(tasks, videos, create_failure, progress)


def track_videos(
    videos: Sequence[Path], progress: Progress = ignore_progress
) -> Iterator[tuple[Path, Track | str]]:
    """Track videos in parallel with the bundled model, without writing files.

    Args:
        videos: The videos to track.
        progress: Receives the completed fraction.

    Returns:
        An iterator over each video's path with its track, or with an error message, in order of completion.
    """

    def create_failure(index: int) -> tuple[Path, Track | str]:
        return videos[index], _format_worker_failure(videos[index])

    return _dispatch_tasks(
        [partial(_try_tracking, video) for video in videos], videos, create_failure, progress
    )


def _try_tracking(video: Path, progress: Progress) -> tuple[Path, Track | str]:
    try:
        return video, track_video(video, progress=progress)
    except (InputError, OSError, MemoryError) as error:
        return video, format_error(error)


def _format_worker_failure(video: Path) -> str:
    return f"The process that was tracking {video} was killed, perhaps for lack of memory. Track it again."


def _dispatch_tasks[T](
    tasks: Sequence[Task[T]], videos: Sequence[Path], create_failure: Callable[[int], T], progress: Progress
) -> Iterator[T]:
    sizes = np.array([video.stat().st_size + 1 if video.is_file() else 1 for video in videos])
    if len(tasks) > 1 and sizes.sum() > _MIN_PARALLEL_BYTES:
        yield from run_in_workers(tasks, sizes / sizes.sum(), create_failure, progress)
        return
    for task, size, end in zip(tasks, sizes, sizes.cumsum(), strict=True):
        yield task(scale_progress(progress, (end - size) / sizes.sum(), end / sizes.sum()))
