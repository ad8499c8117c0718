"""`info`, `fit` and `render`: from a grid to a model, and from a model to images."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bilinear_studio.cli.options import (
    PATH,
    add_grid_source,
    add_output_options,
    load_grid,
    print_reader_notes,
)
from bilinear_studio.cli.terminal import print_diagnostic, show_progress
from bilinear_studio.core.errors import InputError, add_error_context
from bilinear_studio.core.progress import scale_progress
from bilinear_studio.io.grids.source import GridSource

if TYPE_CHECKING:
    from bilinear_studio.io.grids.reading import GridSummary

MAX_FRAME_COUNT = 10_000


@click.command("info")
@add_grid_source(without=["align"])
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every label and skipped file.")
def describe_grid(source: GridSource, as_json: bool) -> None:
    """Show a grid's factors, cells and skipped files."""
    from bilinear_studio.io.grids.reading import summarise_grid

    with show_progress(f"Reading {source.path.name}") as progress:
        summary = summarise_grid(source, progress)
    print_reader_notes(summary)
    print(_format_json_summary(summary) if as_json else _format_text_summary(summary))


def _format_json_summary(summary: GridSummary) -> str:
    layout = summary.layout
    return json.dumps(
        {
            "factors": [{"name": factor.name, "labels": factor.labels} for factor in layout.factors],
            "picture_shape": layout.picture_shape,
            "features": layout.features,
            "cells": int((summary.counts > 0).sum()),
            "skipped": [{"file": entry.file, "reason": entry.reason} for entry in summary.skipped],
        }
    )


def _format_text_summary(summary: GridSummary) -> str:
    from bilinear_studio.core.errors import format_name_list

    layout = summary.layout
    counts = summary.counts
    filled_count = int((counts > 0).sum())
    lines = [
        f"{factor.name} ({len(factor.labels)}): {format_name_list(factor.labels, 8)}"
        for factor in layout.factors
    ]
    lines.append(
        f"{' × '.join(map(str, counts.shape))} cells: {filled_count:,} filled, "
        f"{counts.size - filled_count:,} missing, from {counts.sum():,} observations"
    )
    if layout.picture_shape:
        height, width, *channels = layout.picture_shape
        lines.append(f"Pictures of {width} × {height} px, {'colour' if channels else 'grey'}")
    else:
        lines.append(f"Features ({len(layout.features)}): {format_name_list(layout.features)}")
    return "\n".join(lines)


@click.command("fit")
@add_grid_source()
@add_output_options("MODEL.npz", "The model to write.")
@click.option(
    "--ranks", "--rank", metavar="I,J", help="One for each factor, or one for all. Chosen if left out."
)
@click.option("--asymmetric", is_flag=True, help="Give each style its own basis. --style says which factor.")
def fit_model(source: GridSource, output: Path, overwrite: bool, ranks: str | None, asymmetric: bool) -> None:
    """Fit a model of style and content to a grid."""
    from bilinear_studio.bilinear.fit import Fitter
    from bilinear_studio.io.models import save_model
    from bilinear_studio.io.overwrite import protect_files

    if output.suffix.lower() != ".npz":
        raise InputError(f"{output}: a model's name must end in .npz.")
    if ranks is not None and not re.fullmatch(r" *\d+( *[,x× ] *\d+)* *", ranks):
        raise InputError(f"--ranks takes whole numbers, such as 8,6, not {ranks}.")
    with protect_files("fit", inputs=[source.path], overwrite=overwrite) as policy:
        policy.check_outputs(output)
        grid = load_grid(source).grid
        factors = grid.layout.factors
        requested_ranks = [int(rank) for rank in re.findall(r"\d+", ranks or "")]
        if len(requested_ranks) == 1:
            requested_ranks *= len(factors)
        elif requested_ranks and asymmetric and len(requested_ranks) == len(factors) - 1:
            requested_ranks.insert(0, len(factors[0].labels))
        style_factor = 0 if asymmetric else None
        with add_error_context(source.path), show_progress("Fitting") as progress:
            fitter = Fitter(grid, scale_progress(progress, 0, 0.4))
            model = fitter.fit(requested_ranks or None, style_factor, scale_progress(progress, 0.4, 1))
        save_model(output, model, source.path)
    for index, (factor, rank) in enumerate(zip(factors, model.ranks, strict=True)):
        description = "a basis for each" if index == model.style else f"rank {rank}"
        print(f"{factor.name}: {len(factor.labels)} labels, {description}")
    summary = f"{model.explained:.1%} explained"
    if missing_count := int((model.counts == 0).sum()):
        summary += f"; {missing_count} of {model.counts.size} cells filled"
    print(summary)


@click.command("render")
@click.argument("path", type=PATH, metavar="MODEL.npz", help="A model from `fit` or from the window.")
@click.argument(
    "settings",
    nargs=-1,
    metavar="[SETTING]...",
    help="A label, as in person=Ada, or a slider in standard deviations, as in light.2=-1.5. "
    "What is not set stays at its mean.",
)
@add_output_options("OUT", "A picture, an .mp4 or .gif, or a .csv.")
@click.option(
    "--to",
    "end_settings",
    multiple=True,
    metavar="SETTING",
    help="Blend towards this setting. May be repeated.",
)
@click.option(
    "--blend", "blend_factor", type=float, metavar="T", help="How far towards --to: 0.5 in a picture."
)
@click.option("--sweep", metavar="WHAT", help="A movie of a factor's labels (light) or a slider (light.2).")
@click.option(
    "--frames",
    "frame_count",
    type=click.IntRange(2, MAX_FRAME_COUNT),
    default=100,
    show_default=True,
    metavar="N",
    help="A movie's length, 25 a second.",
)
@click.option("--sheet", is_flag=True, help="Every cell, on a labelled contact sheet.")
@click.option("--coefficients", is_flag=True, help="Every label's coefficients.")
def render_model(
    path: Path,
    settings: tuple[str, ...],
    output: Path,
    overwrite: bool,
    end_settings: tuple[str, ...],
    blend_factor: float | None,
    sweep: str | None,
    frame_count: int,
    sheet: bool,
    coefficients: bool,
) -> None:
    """Make a picture, movie, contact sheet or table from a model."""
    from bilinear_studio.bilinear import mixing
    from bilinear_studio.io.models import find_model_inputs, load_model
    from bilinear_studio.io.overwrite import protect_files
    from bilinear_studio.io.suffixes import VIDEO_OUTPUT_FORMATS
    from bilinear_studio.workflows.exports.model_outputs import (
        export_coefficients,
        export_contact_sheet,
        export_picture,
        export_sweep,
    )

    is_movie = output.suffix.lower() in VIDEO_OUTPUT_FORMATS.values()
    if sum([sheet, coefficients, bool(settings or end_settings or sweep)]) > 1:
        raise InputError("--sheet and --coefficients each cover the whole model: use one, with no settings.")
    if blend_factor is not None and not end_settings:
        raise InputError("--blend needs --to, which gives the end of the blend.")
    if blend_factor is not None and not abs(blend_factor) <= (limit := mixing.MAX_SETTING_MAGNITUDE):
        raise InputError(f"--blend must be from -{limit} to {limit}, got {blend_factor:g}.")
    model = load_model(path)
    start = mixing.point_at(model, settings)
    end = mixing.point_at(model, end_settings, start)
    point = mixing.blend(start, end, 0.5 if blend_factor is None else blend_factor)
    with (
        protect_files("render", inputs=find_model_inputs(path, output), overwrite=overwrite) as policy,
        show_progress(f"Writing {output.name}") as progress,
    ):
        policy.check_outputs(output)
        if sheet:
            export_contact_sheet(output, model, progress)
        elif coefficients:
            export_coefficients(output, model)
        elif sweep:
            export_sweep(output, model, mixing.sweep_of(model, point, sweep, frame_count), progress)
        elif is_movie and end_settings:
            points = mixing.sweep_through([start, end if blend_factor is None else point], frame_count)
            export_sweep(output, model, points, progress)
        elif is_movie:
            name = model.layout.factors[-1].name
            raise InputError(f"{output} is a movie: say what moves, with --sweep {name} or with --to.")
        else:
            export_picture(output, model, point)
            if model.fills(point):
                print_diagnostic("This cell had no observation: the model filled it.")
