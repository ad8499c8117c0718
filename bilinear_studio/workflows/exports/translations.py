"""Exporting a translation as a directory of images with its weights, or as a movie."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bilinear_studio.bilinear.grid import Layout
from bilinear_studio.bilinear.mixing import find_smooth_order
from bilinear_studio.bilinear.translate.translator import Translation
from bilinear_studio.core.progress import Progress
from bilinear_studio.io.images import write_picture
from bilinear_studio.io.names import create_file_names
from bilinear_studio.io.overwrite import OverwritePolicy, protect_files
from bilinear_studio.io.tables.table import write_table
from bilinear_studio.workflows.exports.slides import export_captioned_movie

TRANSLATE_COMMAND = "translate"
NEW_LABEL = "new"
WEIGHTS_FILE_NAME = "weights.csv"
FRAMES_PER_LABEL = 16
MAX_FRAME_COUNT = 480


def export_translation(
    folder: Path | str, translation: Translation, layout: Layout, inputs: Sequence[Path] = ()
) -> None:
    """Save a translation as <style>/new.png, new/<content>.png and weights.csv.

    A label "new" is numbered. An earlier export's unedited images are removed for labels that `layout` lacks.

    Args:
        folder: The output directory.
        translation: The new row and column, and their weights.
        layout: The layout of the grid that the translator was trained on.
        inputs: Files and directories that must not be replaced or written into.

    Raises:
        InputError: If an output is inside `inputs`, cannot be written, or is protected.
    """
    directory = Path(folder)
    paths = _list_image_paths(directory, layout.factors[0].labels, layout.factors[1].labels)
    rows = (
        [factor.name, label, float(weight)]
        for factor, weights in zip(layout.factors, translation.weights, strict=True)
        for label, weight in zip(factor.labels, weights, strict=True)
    )
    with protect_files(TRANSLATE_COMMAND, inputs=inputs) as policy:
        check_translation_outputs(policy, directory, layout)
        policy.remove_stale_outputs(set(_list_previous_images(policy, directory)) - set(paths))
        for path, pixels in zip(paths, [*translation.column, *translation.row], strict=True):
            write_picture(path, pixels)
        write_table(directory / WEIGHTS_FILE_NAME, ["factor", "label", "weight"], rows)


def check_translation_outputs(policy: OverwritePolicy, directory: Path, layout: Layout) -> None:
    """Raise `InputError` unless `policy` allows every file of a translation in `directory`."""
    paths = _list_image_paths(directory, layout.factors[0].labels, layout.factors[1].labels)
    policy.check_outside_inputs(*paths)
    policy.check_outputs(*paths, directory / WEIGHTS_FILE_NAME)


def _list_image_paths(directory: Path, styles: Sequence[str], contents: Sequence[str]) -> list[Path]:
    """Return the paths of the new column's images and then the new row's."""
    # The reserved names come first, so that a label equal to one of them is numbered.
    style_names = create_file_names([NEW_LABEL, WEIGHTS_FILE_NAME, *styles])[2:]
    content_names = create_file_names([NEW_LABEL, *contents])[1:]
    column_paths = [directory / name / f"{NEW_LABEL}.png" for name in style_names]
    row_paths = [directory / NEW_LABEL / f"{name}.png" for name in content_names]
    return column_paths + row_paths


def _list_previous_images(policy: OverwritePolicy, directory: Path) -> list[Path]:
    """Return the images of the last translation in `directory`, from its weights if those are unedited."""
    if not policy.is_own_output(directory / WEIGHTS_FILE_NAME):
        return []
    labels: dict[str, list[str]] = {}
    with (directory / WEIGHTS_FILE_NAME).open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            labels.setdefault(row["factor"], []).append(row["label"])
    return _list_image_paths(directory, *labels.values()) if len(labels) == 2 else []


def export_row_sweep(path: Path, translation: Translation, layout: Layout, progress: Progress) -> None:
    """Save a looping movie of the new style in every content, starting from the one closest to the input."""
    observations = translation.row.reshape(len(translation.row), -1)
    content = layout.factors[1]
    order = find_smooth_order(observations).tolist()
    start = order.index(translation.weights[1].argmax())
    order = [*order[start:], *order[: start + 1]]
    frames_per_segment = int(np.clip(MAX_FRAME_COUNT // len(observations), 1, FRAMES_PER_LABEL))

    def iterate_frames() -> Iterator[tuple[np.ndarray, str]]:
        for segment, step in np.ndindex(len(observations), frames_per_segment):
            progress(segment / len(observations))
            first, second = order[segment : segment + 2]
            fraction = step / frames_per_segment
            observation = observations[first] + fraction * (observations[second] - observations[first])
            label = content.labels[second if fraction > 0.5 else first]
            yield observation, f"{content.name} {label}"

    export_captioned_movie(path, layout, iterate_frames())
