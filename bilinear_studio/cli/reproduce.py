"""`reproduce`: the papers' experiments."""

from pathlib import Path

import click

from bilinear_studio.cli.options import add_grid_source, add_output_options, load_grid
from bilinear_studio.cli.terminal import show_progress
from bilinear_studio.io.grids.source import GridSource


@click.command("reproduce")
@add_grid_source(
    "[GRID]", "Pictures to use instead of the demo heads.", required=False, without=["factor", "features"]
)
@add_output_options("DIR", "The folder for the report.")
@click.option("--only", multiple=True, metavar="NAME", help="One experiment. May be repeated.")
def write_report(source: GridSource | None, output: Path, overwrite: bool, only: tuple[str, ...]) -> None:
    """Recompute the papers' tables and figures."""
    from bilinear_studio.io.overwrite import protect_files
    from bilinear_studio.reproduce.run import reproduce_papers

    grid = load_grid(source).grid if source else None
    with protect_files(inputs=[source.path] if source else []), show_progress("Reproducing") as progress:
        report_path = reproduce_papers(output, grid, only, progress, overwrite=overwrite)
    print(report_path)
