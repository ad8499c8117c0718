"""`lips track`, `lips table`, `lips faces` and `lips train`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import click

from bilinear_studio.cli.options import PATH, add_method_option, add_output_options
from bilinear_studio.cli.terminal import (
    BAD_INPUT_EXIT_CODE,
    OVERWRITE_REMEDY,
    print_diagnostic,
    show_progress,
)
from bilinear_studio.core.errors import InputError

lips_group = click.Group("lips", help="Track lips in videos, or train a tracker.")


@lips_group.command("track", short_help="Write the lip contours and measures of each frame.")
@click.argument(
    "paths",
    type=PATH,
    nargs=-1,
    required=True,
    metavar="VIDEO...",
    help="Videos of a talking face, or folders of them.",
)
@add_output_options("DIR", "The folder for the results.")
@click.option(
    "--model", type=PATH, metavar="MODEL.npz", help="From `lips train`, in place of the shipped one."
)
@click.option(
    "--keyframes", type=PATH, metavar="CSV", help="Corrected contours of one video, to keep and learn from."
)
@click.option(
    "--face", type=click.IntRange(min=1), metavar="N", help="Follow this face, counting from the left."
)
@click.option(
    "--corners",
    type=float,
    nargs=4,
    metavar="X Y X Y",
    help="The mouth's corners in the first frame, for a close-up.",
)
@add_method_option("lips.methods:LIP_METHODS")
@click.option(
    "--calibrate",
    type=(int, float, float, float, float, float),
    metavar="FRAME X Y X Y MM",
    help="A known length in the video, for measures in mm.",
)
@click.option(
    "--calibrate-on",
    type=PATH,
    metavar="VIDEO",
    help="Where the known length is, to use it for that talker's other videos.",
)
@click.option("--unfiltered", is_flag=True, help="Leave the measures unsmoothed.")
@click.option("--rate", type=float, metavar="HZ", help="Also write the track at this rate, such as 100.")
@click.option(
    "--intervals", is_flag=True, help="Also measure the intervals of the TextGrid beside each video."
)
@click.option("--textgrid", type=PATH, metavar="FILE", help="As --intervals, with this TextGrid.")
@click.option("--overlay", is_flag=True, help="Also write the video with its contours drawn on.")
def track_lips(
    paths: tuple[Path, ...],
    output: Path,
    overwrite: bool,
    model: Path | None,
    keyframes: Path | None,
    face: int | None,
    corners: tuple[float, float, float, float] | None,
    method: str,
    calibrate: tuple[int, float, float, float, float, float] | None,
    calibrate_on: Path | None,
    unfiltered: bool,
    rate: float | None,
    intervals: bool,
    textgrid: Path | None,
    overlay: bool,
) -> None:
    """Write each video's lip contours and measures, a row for each frame, to DIR/<stem>.csv.

    Run it again after an interruption, and it keeps the results that were finished.
    """
    # A frame's matrix products are too small for threads, and idle BLAS threads would slow the decoder.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from bilinear_studio.lips.calibration import Calibration
    from bilinear_studio.workflows.lips.batch import track_queue
    from bilinear_studio.workflows.lips.recipe import Recipe
    from bilinear_studio.workflows.lips.tracking import find_videos

    calibration = None
    if calibrate:
        calibration = Calibration(
            frame=calibrate[0], start=calibrate[1:3], end=calibrate[3:5], length_mm=calibrate[5]
        )
    recipe = Recipe(
        model=model,
        method=method,
        keyframes=keyframes,
        face=face,
        corners=corners,
        calibration=calibration,
        filtered=not unfiltered,
        rate=rate,
        intervals=intervals,
        textgrid=textgrid,
        overlay=overlay,
        calibrated_on=calibrate_on,
        overwrite=overwrite,
    )
    videos = find_videos(paths)
    has_failed = False
    talkers = []
    with show_progress(videos[0].name if len(videos) == 1 else f"{len(videos)} videos") as progress:
        for outcome in track_queue(videos, output, recipe, progress):
            if outcome.discarded:
                print_diagnostic(f"Discarded from {outcome.table}: {', '.join(outcome.discarded)}")
            if outcome.error:
                remedy = f" {OVERWRITE_REMEDY}" if outcome.is_protected else ""
                print_diagnostic(f"Error: {outcome.error}{remedy}")
                has_failed = True
                continue
            talkers.append(outcome.talker)
            summary = (
                f"{outcome.table}: a mouth in {outcome.seen} of {outcome.frames} frames of {outcome.video}"
            )
            if outcome.doubtful:
                summary += f", {outcome.doubtful} doubtful"
            print(f"{summary} (already done)" if outcome.skipped else summary)
    if len(videos) > 1 and talkers:
        _print_clip_counts(talkers)
    if has_failed:
        sys.exit(BAD_INPUT_EXIT_CODE)


def _print_clip_counts(talkers: Iterable[str]) -> None:
    """`talkers` has the label of each clip. The labels are inferred from paths, so the user must see them."""
    counts = ", ".join(f"{talker} ({count})" for talker, count in sorted(Counter(talkers).items()))
    print(f"Talkers (clips): {counts}")


@lips_group.command("table", short_help="Join the intervals of many videos in one table.")
@click.argument(
    "directories",
    type=PATH,
    nargs=-1,
    required=True,
    metavar="DIR...",
    help="Results of `lips track --intervals`.",
)
@add_output_options("CSV", "The table to write.")
def write_study_table(directories: tuple[Path, ...], output: Path, overwrite: bool) -> None:
    """Join the intervals of many videos in one table, with columns for the talker, clip and session."""
    from bilinear_studio.io.overwrite import protect_files
    from bilinear_studio.workflows.lips.study import read_stored_study, write_study

    clips, duplicates, input_paths, missing_inputs = read_stored_study(directories)
    with protect_files("lips table", inputs=input_paths, overwrite=overwrite):
        write_study(output, clips)
    for duplicate, original in duplicates.items():
        print_diagnostic(f"Left out {duplicate}: it is the same recording as {original}.")
    for table, path in missing_inputs.items():
        print_diagnostic(
            f"{path} has been deleted or replaced. "
            f"The rows of {table} are included until that result's files are deleted."
        )
    model_names = sorted({clip.record["model"] for clip in clips})
    if len(model_names) > 1:
        print_diagnostic(f"Tracked with different models: {', '.join(model_names)}")
    row_count = sum(len(clip.rows) for clip in clips)
    talker_count = len({clip.talker for clip in clips})
    keyframe_count = sum(clip.record["keyframes"] for clip in clips)
    print(
        f"{output}: intervals: {row_count}, clips: {len(clips)}, "
        f"talkers: {talker_count}, keyframes: {keyframe_count}"
    )
    _print_clip_counts(clip.talker for clip in clips)
    uncalibrated_names = [clip.name for clip in clips if not clip.record["calibration"]]
    if 0 < len(uncalibrated_names) < len(clips):
        print_diagnostic(f"In pixels, for want of a known length: {', '.join(uncalibrated_names)}")


@lips_group.command("faces", short_help="List the faces at the start of a video.")
@click.argument("video", type=PATH, help="A video of one or more people.")
def print_video_faces(video: Path) -> None:
    """List the faces at the start of a video, numbered for `lips track --face`."""
    from bilinear_studio.io.lips.model import shipped_lip_model
    from bilinear_studio.workflows.lips.mouth_selection import find_initial_mouths

    mouths = find_initial_mouths(video, shipped_lip_model())
    if not mouths:
        raise InputError(f"No face was found at the start of {video}. For a close-up, track with --corners.")
    for number, mouth in enumerate(mouths, 1):
        x, y = mouth.mean(axis=0)
        print(f"Face {number}: mouth at x {x:.0f}, y {y:.0f}")


@lips_group.command("train")
@click.argument(
    "directories",
    type=PATH,
    nargs=-1,
    required=True,
    metavar="FOLDER...",
    help="One for each talker: videos, with contour files beside.",
)
@add_output_options("MODEL.npz", "The model to write.")
def train_lip_model(directories: tuple[Path, ...], output: Path, overwrite: bool) -> None:
    """Learn a lip surface and tracker from labelled videos."""
    from bilinear_studio.io.lips.model import save_lip_model
    from bilinear_studio.io.overwrite import protect_files
    from bilinear_studio.workflows.lips.tracking import find_labelled_videos, train_lips

    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file for the model, such as lips.npz.")
    inputs: list[Path] = []
    for directory in directories:
        videos = find_labelled_videos(directory)
        inputs += [*videos, *videos.values()]
        print_diagnostic(f"{directory}: videos with contours: {len(videos)}")
    with protect_files("lips train", inputs=inputs, overwrite=overwrite) as policy:
        policy.check_outputs(output)
        with show_progress("Training") as progress:
            model = train_lips(directories, progress)
        save_lip_model(output, model)
    print(f"Wrote {output}")
