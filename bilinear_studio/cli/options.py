"""The options that several commands take, declared once, and the loading of the grid that they describe."""

import pkgutil
from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

import click

from bilinear_studio.cli.terminal import print_diagnostic, show_progress
from bilinear_studio.core.errors import InputError
from bilinear_studio.io.grids.source import DEFAULT_IMAGE_SIDE, GridSource

if TYPE_CHECKING:
    from bilinear_studio.io.grids.reading import GridSummary, LoadedGrid
    from bilinear_studio.workflows.observations import LoadedObservations

type Command = Callable[..., None]
type Decorator = Callable[[Command], Command]

# The readers check that a path exists, so that the window, the commands and Python report it alike.
PATH = click.Path(path_type=Path, readable=False)
GRID_HELP = "A folder of pictures, an .npy or .npz array, or a table."

add_features_option: Decorator = click.option(
    "--features", metavar="COLS", help="A table's measurements: 'f1,f2' or '4-13'."
)
add_overwrite_option: Decorator = click.option(
    "--overwrite", is_flag=True, help="Replace files that were edited, or that this command did not write."
)
_GRID_OPTIONS: dict[str, Decorator] = {
    "pattern": click.option("--pattern", help="How file names hold the factors: '{person}/*_{light}.pgm'."),
    "style": click.option("--style", metavar="COL", help="The style's column or factor: name or number."),
    "content": click.option("--content", metavar="COL", help="The content's column or factor."),
    "factor": click.option(
        "--factor", metavar="COL", multiple=True, help="A further factor. May be repeated."
    ),
    "features": add_features_option,
    "crop": click.option(
        "--crop", metavar="L,T,R,B", help="The part of each picture to keep: '0.2,0,0.8,1'."
    ),
    "align": click.option("--align", is_flag=True, help="Move the pictures so that they line up."),
    "size": click.option(
        "--size",
        type=int,
        metavar="PX",
        help=f"Reduce pictures to this longest side (default {DEFAULT_IMAGE_SIDE}).",
    ),
}


class _MethodOption(click.Option):
    """`--method`. Its help lists a `MethodRegistry`, which is slow to import and so loads only then."""

    def __init__(self, *arguments: Any, registry_path: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._registry_path = registry_path

    @override
    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        methods = pkgutil.resolve_name(self._registry_path)
        descriptions = " ".join(f"`{method.name}`: {method.description}" for method in methods)
        return "--method NAME", f"{self.help} {descriptions}"


def add_method_option(registry_path: str, summary: str = "The first is the default.") -> Decorator:
    """Add `--method`, for the registry at `registry_path`, such as "surfaces.learn:SURFACE_METHODS"."""
    return click.option(
        "--method",
        cls=_MethodOption,
        registry_path=f"bilinear_studio.{registry_path}",
        default="default",
        help=summary,
    )


def add_output_options(metavar: str, description: str) -> Decorator:
    """Add `--output` and `--overwrite`. Every command that writes takes both."""
    add_output = click.option("--output", "-o", type=PATH, required=True, metavar=metavar, help=description)
    return lambda command: add_output(add_overwrite_option(command))


def add_grid_source(
    metavar: str = "GRID", description: str = GRID_HELP, required: bool = True, without: Collection[str] = ()
) -> Decorator:
    """Add a path argument and the grid options, but for those named in `without`.

    The command receives them as one `source`: a `GridSource`, or None if the path is not `required` or given.
    """
    names = [name for name in _GRID_OPTIONS if name not in without]

    def decorate_command(command: Command) -> Command:
        @wraps(command)
        def run_with_source(path: Path | None, **values: Any) -> None:
            grid_values = {name: values.pop(name) for name in names}
            command(source=_create_grid_source(path, **grid_values) if path else None, **values)

        decorated: Command = run_with_source
        for name in reversed(names):
            decorated = _GRID_OPTIONS[name](decorated)
        add_path = click.argument("path", type=PATH, required=required, metavar=metavar, help=description)
        return add_path(decorated)

    return decorate_command


def _create_grid_source(
    path: Path,
    *,
    pattern: str | None = None,
    style: str | None = None,
    content: str | None = None,
    factor: tuple[str, ...] = (),
    features: str | None = None,
    crop: str | None = None,
    align: bool = False,
    size: int | None = None,
) -> GridSource:
    try:
        left, top, right, bottom = map(float, (crop or "0,0,1,1").split(","))
    except ValueError as error:
        raise InputError(f"--crop takes four fractions, such as 0.2,0,0.8,1, not {crop}.") from error
    return GridSource(
        path,
        pattern,
        factors=(style or "", content or "", *factor),
        features=(features,) if features else (),
        crop=(left, top, right, bottom) if crop else None,
        align="auto" if align else "none",
        size=DEFAULT_IMAGE_SIDE if size is None else size,
    )


def load_grid(source: GridSource) -> LoadedGrid:
    """Read the grid, and print how it was read and what was skipped."""
    from bilinear_studio.io.grids.reading import read_grid

    with show_progress(f"Reading {source.path.name}") as progress:
        loaded = read_grid(source, progress)
    print_reader_notes(loaded)
    return loaded


def print_reader_notes(result: LoadedGrid | GridSummary | LoadedObservations) -> None:
    """Print the notes of `result`, and a line for each reason that files were skipped."""
    from bilinear_studio.core.errors import format_name_list

    for note in result.notes:
        print_diagnostic(note)
    for reason in dict.fromkeys(entry.reason for entry in result.skipped):
        files = [entry.file for entry in result.skipped if entry.reason == reason]
        print_diagnostic(f"Skipped ({reason.removeprefix('is ')}): {format_name_list(files, 3)}")
