"""`classify`, `extrapolate` and `translate`: the first paper's three tasks."""

import sys
from functools import partial
from pathlib import Path
from typing import Literal

import click

from bilinear_studio.cli.options import (
    PATH,
    add_grid_source,
    add_method_option,
    add_output_options,
    load_grid,
    print_reader_notes,
)
from bilinear_studio.cli.terminal import BAD_INPUT_EXIT_CODE, print_diagnostic, print_error, show_progress
from bilinear_studio.core.errors import InputError, add_error_context
from bilinear_studio.io.grids.source import GridSource


def _parse_iterations(text: str | None) -> int | Literal["converged"] | None:
    if text is None:
        return None
    if text == "converged":
        return "converged"
    if not text.isdecimal():
        raise InputError(f"--iterations takes a whole number or 'converged', not {text}.")
    return int(text)


@click.command("classify")
@add_grid_source("TRAIN", "A labelled table, or folder of pictures.", without=["factor", "size"])
@click.argument("test", type=PATH, help="The same kind of data, in new styles.")
@add_output_options("labels.csv", "The table to write.")
@add_method_option("bilinear.classify.classifier:CLASSIFICATION_METHODS")
@click.option("--rank", type=int, metavar="J", help="The rank of the paper's method. Validated if left out.")
@click.option(
    "--variance", type=float, metavar="V", help="The σ² of the paper's method. Validated if left out."
)
@click.option(
    "--iterations", metavar="T", help="The paper's EM steps, or 'converged'. Validated if left out."
)
@click.option("--styles", type=int, metavar="N", help="Find this many styles in TEST, which needs no labels.")
@click.option("--scale", is_flag=True, help="Standardise each feature first.")
def classify_observations(
    source: GridSource,
    test: Path,
    output: Path,
    overwrite: bool,
    method: str,
    rank: int | None,
    variance: float | None,
    iterations: str | None,
    styles: int | None,
    scale: bool,
) -> None:
    """Label familiar content in new styles."""
    from bilinear_studio.bilinear.classify.classifier import CLASSIFICATION_METHODS, classify
    from bilinear_studio.bilinear.classify.observations import standardize_features
    from bilinear_studio.core.errors import format_name_list
    from bilinear_studio.io.overwrite import protect_files
    from bilinear_studio.io.tables.table import check_table_path
    from bilinear_studio.workflows.observations import read_observations, write_labels

    CLASSIFICATION_METHODS.get_method(method)
    iteration_count = _parse_iterations(iterations)
    check_table_path(output, "labels")
    with protect_files("classify", inputs=[source.path, test], overwrite=overwrite) as policy:
        policy.check_outputs(output)
        with show_progress("Reading") as progress:
            loaded = read_observations(source, test, progress)
        print_reader_notes(loaded)
        if loaded.test.styles is None and styles is None and method != "nearest":
            raise InputError(
                f"{test} has no “{loaded.train.style_name}”. It has {format_name_list(loaded.sheet.header)}. "
                "If its styles are unlabelled, say how many there are with --styles N."
            )
        training_set = loaded.train
        test_set = loaded.test
        if scale:
            training_set, test_set = standardize_features(training_set, test_set)
        with add_error_context(source.path, test), show_progress("Classifying") as progress:
            result = classify(
                training_set,
                test_set,
                method,
                rank=rank,
                variance=variance,
                iterations=iteration_count,
                styles=styles,
                progress=progress,
            )
        write_labels(output, result, loaded)
    if result.settings:
        print_diagnostic(f"Settings: {result.settings}.")
    summary = f"{len(test_set):,} labelled"
    if score := result.score(loaded.test):
        summary += f"; {score.accuracy:.1%} correct"
    print(summary)


@click.command("extrapolate")
@add_grid_source()
@add_output_options("DIR", "The folder to write to.")
@add_method_option("bilinear.extrapolate.extrapolator:EXTRAPOLATION_METHODS")
@click.option("--weight", type=float, help="The prior's weight, for --method paper. Chosen if left out.")
def extrapolate_grid(
    source: GridSource, output: Path, overwrite: bool, method: str, weight: float | None
) -> None:
    """Fill the missing cells of a grid."""
    import numpy as np

    from bilinear_studio.bilinear.extrapolate.extrapolator import EXTRAPOLATION_METHODS, Extrapolator
    from bilinear_studio.io.overwrite import protect_files
    from bilinear_studio.workflows.exports.extrapolation import (
        EXTRAPOLATE_COMMAND,
        check_extrapolation_outputs,
        export_extrapolation,
    )

    EXTRAPOLATION_METHODS.get_method(method)
    if weight is not None and method != "paper":
        raise InputError(f"--weight applies only to --method paper, but --method is {method}.")
    grid = load_grid(source).grid
    with protect_files(EXTRAPOLATE_COMMAND, inputs=[source.path], overwrite=overwrite) as policy:
        check_extrapolation_outputs(policy, output, grid.layout, np.argwhere(grid.counts == 0).tolist())
        with add_error_context(source.path), show_progress("Extrapolating") as progress:
            extrapolator = Extrapolator(grid)
            result = extrapolator.fill(method, weight, progress)
        with show_progress("Writing") as progress:
            export_extrapolation(output, result, progress=progress)
    if not result.cells:
        print("No cell is missing, so nothing was written.")
        return
    if method == "paper" and weight is None:
        print(f"Rank {extrapolator.rank}, weight {extrapolator.weight:.3g}")
    elif method != "default":
        print(f"Rank {extrapolator.rank}")
    print(f"{len(result.cells)} of {grid.counts.size} cells filled, in {output}")


@click.command("translate", short_help="Carry a new picture into every known style and content.")
@add_grid_source(without=["factor", "features"])
@click.argument(
    "images",
    type=PATH,
    nargs=-1,
    required=True,
    metavar="IMAGE...",
    help="Pictures whose style and content are both new.",
)
@add_output_options("DIR", "The folder to write to.")
@add_method_option("bilinear.translate.translator:TRANSLATION_METHODS")
@click.option(
    "--place",
    "should_register",
    is_flag=True,
    help="Automatic placement: move and scale each picture onto the grid's mean.",
)
def translate_images(
    source: GridSource,
    images: tuple[Path, ...],
    output: Path,
    overwrite: bool,
    method: str,
    should_register: bool,
) -> None:
    """Show each picture's content in every known style, and every known content in its style."""
    from bilinear_studio.bilinear.translate.translator import TRANSLATION_METHODS, Translator
    from bilinear_studio.io.names import create_file_names
    from bilinear_studio.io.overwrite import compute_digest, protect_files
    from bilinear_studio.workflows.exports.translations import (
        TRANSLATE_COMMAND,
        check_translation_outputs,
        export_translation,
    )
    from bilinear_studio.workflows.photos import PhotoReader

    TRANSLATION_METHODS.get_method(method)
    if output.is_file():
        raise InputError(f"{output} is a file. The results need a folder.")
    loaded = load_grid(source)
    grid = loaded.grid

    protect_results = partial(
        protect_files, TRANSLATE_COMMAND, inputs=[source.path, *images], overwrite=overwrite
    )
    writable_results = []
    for image_path, name in zip(images, create_file_names(path.stem for path in images), strict=True):
        try:
            # The content identifies an image: it may move, and another image may take its path.
            digest = compute_digest(image_path)
            with protect_results(subject=digest) as policy:
                check_translation_outputs(policy, output / name, grid.layout)
            writable_results.append((image_path, digest, output / name))
        except (InputError, OSError) as error:
            print_error(error)
    if not writable_results:
        sys.exit(BAD_INPUT_EXIT_CODE)
    with add_error_context(source.path), show_progress("Fitting") as progress:
        translator = Translator(grid, method, progress)
    if missing_count := int((grid.counts == 0).sum()):
        print_diagnostic(f"The model filled {missing_count} of the grid's {grid.counts.size} cells.")
    reader = PhotoReader(loaded.source, translator.mean)
    has_failed = len(writable_results) < len(images)
    for image_path, digest, directory in writable_results:
        try:
            image = reader.read_photo(image_path, should_register)
            if image.ndim != translator.mean.ndim:
                change = "grey, so it borrows the grid's colours" if image.ndim == 2 else "read as grey"
                print_diagnostic(f"{image_path} is {change}.")
            with protect_results(subject=digest):
                export_translation(directory, translator.translate(image), grid.layout)
            print(f"{directory}: {sum(grid.layout.shape)} pictures from {image_path}")
        except (InputError, OSError) as error:
            print_error(error)
            has_failed = True
    if has_failed:
        sys.exit(BAD_INPUT_EXIT_CODE)
