"""The table of commands. Each imports its libraries when it runs, so that the program starts quickly."""

import click

from bilinear_studio.cli import font, generalise, lips, models, reproduce, surface, window
from bilinear_studio.cli.terminal import BAD_INPUT_EXIT_CODE, print_diagnostic

INTERRUPTED_EXIT_CODE = 130

program = click.Group(
    name="bilinear-studio",
    help="Pull style apart from content, and track lips. `bilinear-studio [PATH]` opens the window.",
    commands=[
        models.describe_grid,
        models.fit_model,
        models.render_model,
        generalise.classify_observations,
        generalise.extrapolate_grid,
        generalise.translate_images,
        font.font_group,
        surface.surface_group,
        lips.lips_group,
        reproduce.write_report,
        window.capture_tour,
        window.open_window,
    ],
)


def run_command(arguments: list[str]) -> int:
    """Run the command in `arguments`, and return its exit code. Any other word is a path for the window."""
    if not arguments or not (arguments[0] in program.commands or arguments[0].startswith("-")):
        arguments = ["open", *arguments]
    try:
        return program.main(arguments, prog_name=program.name, standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.UsageError as error:
        command_path = error.ctx.command_path if error.ctx else program.name
        print_diagnostic(f"Error: {error.format_message()} See `{command_path} --help`.")
    except click.Abort:
        return INTERRUPTED_EXIT_CODE
    return BAD_INPUT_EXIT_CODE
