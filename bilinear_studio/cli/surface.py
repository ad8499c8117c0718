"""The `surface` commands: each learns a surface from one table, and answers the queries in another."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bilinear_studio.cli.options import (
    PATH,
    Command,
    add_features_option,
    add_method_option,
    add_output_options,
)
from bilinear_studio.cli.terminal import show_progress

if TYPE_CHECKING:
    from bilinear_studio.cli.surface_context import SurfaceCommandContext

surface_group = click.Group("surface", help="Learn the surface that samples lie on, and query it.")

_add_path_option = click.option(
    "--path", "path_column", metavar="COL", help="The column that tells paths apart, if not 'path'."
)


def _register_command(name: str) -> Callable[[Command], click.Command]:
    """Add `surface name`, with the shared options. The command receives them as a `SurfaceCommandContext`."""

    def decorate_command(command: Command) -> click.Command:
        @surface_group.command(name)
        @click.argument("samples", type=PATH, help="A table or .npy array of points.")
        @click.argument("queries", type=PATH, help="Another, with the same column names.")
        @add_output_options("OUT.csv", "The table to write.")
        @add_features_option
        @add_method_option("surfaces.learn:SURFACE_METHODS")
        @click.option("--scale", is_flag=True, help="Measure distance in each feature's standard deviations.")
        @click.option(
            "--dimension", type=int, metavar="D", help="The surface's dimension. Found if left out."
        )
        @click.option("--patches", type=int, metavar="N", help="The patch count. Validated if left out.")
        @click.option(
            "--neighbours", type=int, metavar="K", help="Samples to a patch. Validated if left out."
        )
        @wraps(command)
        def run_with_context(
            samples: Path,
            queries: Path,
            output: Path,
            overwrite: bool,
            features: str | None,
            method: str,
            scale: bool,
            dimension: int | None,
            patches: int | None,
            neighbours: int | None,
            class_column: str | None = None,
            **command_options: Any,
        ) -> None:
            from bilinear_studio.cli.surface_context import LearningOptions, SurfaceCommandContext
            from bilinear_studio.io.overwrite import protect_files
            from bilinear_studio.io.tables.table import check_table_path

            options = LearningOptions(
                method=method, scale=scale, dimension=dimension, patches=patches, neighbours=neighbours
            )
            check_table_path(output, "answers")
            with protect_files(f"surface {name}", inputs=[samples, queries], overwrite=overwrite) as policy:
                policy.check_outputs(output)
                context = SurfaceCommandContext(
                    samples, queries, output, options, features=features, class_column=class_column
                )
                command(context, **command_options)

        return run_with_context

    return decorate_command


@_register_command("project")
def project_queries(context: SurfaceCommandContext) -> None:
    """Find the nearest surface point to each query."""
    from bilinear_studio.io.surface_tables import write_nearest_points
    from bilinear_studio.surfaces.surface import nearest_points

    points = context.parse_points()
    projected_points, distances = nearest_points(context.fit_surface(), points)
    write_nearest_points(context.output, context.samples.names, projected_points, distances)
    context.print_answer_count(distances >= 0)


@_register_command("complete")
def complete_queries(context: SurfaceCommandContext) -> None:
    """Fill each query's empty cells from the surface, in every way possible."""
    from bilinear_studio.io.surface_tables import write_completions
    from bilinear_studio.surfaces.queries.completion import complete_all, noise_tolerance

    points = context.parse_points(allow_missing=True)
    surface = context.fit_surface()
    with show_progress("Completing") as progress:
        answers = complete_all(surface, points, noise_tolerance(surface, context.samples.points), progress)
    write_completions(context.output, context.samples.names, answers)
    context.print_answer_count([not answer.problem for answer in answers])


@_register_command("range")
def narrow_query_ranges(context: SurfaceCommandContext) -> None:
    """Narrow ranges to what the surface allows. They are given in columns such as x_min and x_max."""
    from bilinear_studio.io.surface_tables import parse_query_ranges, write_ranges
    from bilinear_studio.surfaces.queries.completion import narrow_ranges

    boxes = list(zip(*parse_query_ranges(context.queries, context.samples), strict=True))
    answers = context.answer_queries(boxes, lambda surface, box: narrow_ranges(surface, *box))
    write_ranges(context.output, context.samples.names, answers)
    context.print_answer_count([not answer.problem for answer in answers])


@_register_command("interpolate")
@click.option(
    "--steps",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="N",
    help="From each point to the next.",
)
@_add_path_option
def interpolate_paths(context: SurfaceCommandContext, steps: int, path_column: str | None) -> None:
    """Join the queries, in order, by the shortest way along the surface."""
    from bilinear_studio.surfaces.queries.paths import interpolate

    context.write_routes(interpolate, path_column, step_count=steps, first_step=0)


@_register_command("predict")
@click.option(
    "--steps",
    type=click.IntRange(min=1),
    default=10,
    show_default=True,
    metavar="N",
    help="How many points to add.",
)
@_add_path_option
def predict_paths(context: SurfaceCommandContext, steps: int, path_column: str | None) -> None:
    """Carry on along the surface beyond two or more queries."""
    from bilinear_studio.surfaces.queries.paths import predict

    context.write_routes(predict, path_column, step_count=steps, first_step=1)


@_register_command("classify")
@click.option(
    "--content",
    "--class",
    "class_column",
    default="class",
    show_default=True,
    metavar="COL",
    help="The column of classes.",
)
def classify_queries(context: SurfaceCommandContext) -> None:
    """Learn a surface for each class, and label each query by the nearest."""
    import numpy as np

    from bilinear_studio.io.surface_tables import parse_query_labels, write_classes

    points = context.parse_points()
    complete_mask = np.isfinite(points).all(axis=1)
    result = context.fit_class_surfaces().classify(points[complete_mask])
    write_classes(context.output, context.samples.names, result, complete_mask)
    context.print_answer_count(complete_mask)
    true_labels = parse_query_labels(context.queries, context.samples)[complete_mask]
    labelled_mask = true_labels != ""
    if labelled_mask.any():
        print(f"{(result.predicted == true_labels)[labelled_mask].mean():.1%} correct")
