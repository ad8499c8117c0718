"""`font complete` and `font faces`."""

from pathlib import Path

import click

from bilinear_studio.cli.options import PATH, add_method_option, add_output_options
from bilinear_studio.cli.terminal import print_diagnostic, show_progress
from bilinear_studio.core.errors import InputError

font_group = click.Group("font", help="Draft the rest of a font from some of its letters.")


# An option takes one value, so all but the first font of `--train a b c` arrive as extra arguments.
@font_group.command("complete", context_settings={"allow_extra_args": True})
@click.argument("path", type=PATH, metavar="FONT", help="A font, a UFO, or a folder of SVG or PNG drawings.")
@add_output_options("OUT", ".otf, .ttf, .woff2, .ufo, or a folder for SVGs.")
@click.option("--face", default=0, metavar="N", help="A collection's face, as `font faces` numbers it.")
@click.option("--instance", help="A variable font's instance, such as Bold or wght=550. Regular if left out.")
@click.option("--family", help="The result's family name. FONT's if left out.")
@click.option(
    "--train",
    type=PATH,
    multiple=True,
    metavar="FONT...",
    help="More fonts to learn from, or folders of them.",
)
@click.option("--only-own", is_flag=True, help="Learn from the --train fonts alone.")
@add_method_option(
    "glyphs.drafting.drafter:DRAFTING_METHODS", "`default` selects the first, and `paper` the second."
)
@click.option("--baseline", type=float, help="Of drawings: down from the canvas's top. Guessed if left out.")
@click.option("--cap-height", type=float, help="Of drawings: up from the baseline. Guessed if left out.")
def write_completed_font(
    path: Path,
    output: Path,
    overwrite: bool,
    face: int,
    instance: str | None,
    family: str | None,
    train: tuple[Path, ...],
    only_own: bool,
    method: str,
    baseline: float | None,
    cap_height: float | None,
) -> None:
    """Write FONT with its missing characters drafted and its own glyphs kept."""
    from bilinear_studio.glyphs.drafting.drafter import COMMAND_METHOD_NAMES
    from bilinear_studio.io.fonts.licences import get_licence_terms
    from bilinear_studio.workflows.font_completion import complete_font

    extra_paths = click.get_current_context().args
    if extra_paths and not train:
        raise InputError(f"{extra_paths[0]} is one font too many. For several drawings, give their folder.")
    print_diagnostic(get_licence_terms(bundled=not only_own))
    with show_progress("Drafting") as progress:
        result = complete_font(
            path,
            output,
            face=face,
            instance=instance,
            family=family,
            train=[*train, *extra_paths],
            only_own=only_own,
            method=COMMAND_METHOD_NAMES.get(method, method),
            baseline=baseline,
            cap_height=cap_height,
            overwrite=overwrite,
            progress=progress,
        )
    for note in result.notes:
        print_diagnostic(note)
    if result.missing:
        print_diagnostic(f"No training font could supply {' '.join(result.missing)}")
    print(f"{result.name}: {len(result.drafted)} characters added, in {output}")
    if result.credits:
        print("It carries the bundled fonts' credits and the SIL Open Font License, which covers sharing it.")
    else:
        print("No credits or licence terms were added.")


@font_group.command("faces")
@click.argument("path", type=PATH, metavar="FONT", help="A font, or a collection of them.")
def print_font_faces(path: Path) -> None:
    """List a collection's faces and a variable font's instances."""
    from bilinear_studio.io.fonts.reading import list_faces, list_instances

    for face_index, name in enumerate(list_faces(path)):
        line = f"{face_index}  {name}"
        if instances := list_instances(path, face_index):
            line += f"  (instances: {', '.join(instances)})"
        print(line)
