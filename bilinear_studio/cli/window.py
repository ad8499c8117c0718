"""`open` and `tour`: the commands that use Qt."""

import sys
from pathlib import Path

import click

from bilinear_studio.cli.options import PATH, add_output_options
from bilinear_studio.core.errors import InputError


@click.command("open")
@click.argument("path", type=PATH, required=False, help="A project, grid, model or video.")
@click.pass_context
def open_window(context: click.Context, path: Path | None) -> None:
    """Open the window, on the pane that suits PATH. This is the default command."""
    from bilinear_studio.gui.display import require_display

    program = context.find_root().command
    assert isinstance(program, click.Group)
    command_names = ", ".join(name for name in program.commands if name != context.info_name)
    if path and not path.exists():
        raise InputError(f"{path} is neither a file nor a command. The commands are {command_names}.")
    try:
        require_display()
    except InputError as error:
        raise InputError(f"{error} These commands need no display: {command_names}.") from error
    from bilinear_studio.gui.shell.app import run_application

    sys.exit(run_application(path))


@click.command("tour")
@add_output_options("DIR", "The folder for the pictures.")
@click.option("--width", type=click.IntRange(800, 7680), default=1440, show_default=True, help="In pixels.")
@click.option("--height", type=click.IntRange(600, 4320), default=900, show_default=True, help="In pixels.")
@click.option("--light", is_flag=True, help="Use the light theme.")
def capture_tour(output: Path, overwrite: bool, width: int, height: int, light: bool) -> None:
    """Save a PNG of each pane at work on its demo. Needs no display."""
    from bilinear_studio.gui.display import require_display, use_offscreen_platform

    use_offscreen_platform()
    require_display()
    from bilinear_studio.gui.shell.screenshots import capture_screenshots
    from bilinear_studio.io.overwrite import protect_files

    with protect_files("tour", overwrite=overwrite):
        for path in capture_screenshots(output, (width, height), light):
            print(path)
