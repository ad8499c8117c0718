"""The cost of each feature through each interface, of opening each pane, and of starting each command."""

import tempfile
import traceback
from functools import partial
from pathlib import Path

import bilinear_studio as studio
from tests.benchmarks import inputs
from tests.benchmarks.measurement import (
    MAX_BLOCKING_SECONDS,
    STUDIO_EXECUTABLE,
    BlockingTime,
    measure_call,
    measure_command,
    run_in_subprocess,
)
from tests.benchmarks.report import FAILED, TargetRow


def measure_feature(feature):
    for description, size in feature.sizes.items():
        paths = run_in_subprocess(feature.create_inputs, *size)
        cells = [feature.title, description]
        for measure_interface in (_measure_api, _measure_cli, _measure_gui):
            with tempfile.TemporaryDirectory() as output_directory:
                try:
                    cells += run_in_subprocess(measure_interface, feature, paths, Path(output_directory))
                except Exception:
                    traceback.print_exc()
                    cells.append(FAILED)
        yield cells


def _measure_api(feature, paths, output_directory):
    for name in feature.call_api.__code__.co_names:
        getattr(studio, name, None)  # Excludes the package's lazy imports from the timing.
    return [measure_call(lambda: feature.call_api(*paths, output_directory=output_directory))]


def _measure_cli(feature, paths, output_directory):
    if not feature.get_command:
        return ["none"]
    return [
        measure_command(STUDIO_EXECUTABLE, *feature.get_command(*paths, output_directory=output_directory))
    ]


def _measure_gui(feature, paths, output_directory):
    from tests.benchmarks.window_driver import WindowDriver

    driver = WindowDriver()
    feature.prepare_window(driver, *paths)
    return driver.measure_steps(
        lambda: feature.drive_window(driver, *paths, output_directory=output_directory)
    )


def report_longest_block(printed_rows):
    """Yield a row for the longest `BlockingTime` in `printed_rows`, if there is one."""
    if rows := [cells for cells in printed_rows if isinstance(cells[-1], BlockingTime)]:
        worst_row = max(rows, key=lambda cells: cells[-1])
        case_name = ", ".join(cell for cell in worst_row[:2] if isinstance(cell, str))
        description = f"Longest block of the GUI thread ({case_name})"
        yield TargetRow(description, worst_row[-1].seconds, max_value=MAX_BLOCKING_SECONDS)


def measure_pane_opening():
    """All panes open in one window, so the memory is cumulative."""
    from tests.benchmarks.window_driver import WindowDriver

    driver = WindowDriver()
    from bilinear_studio.gui.framework.registry import PANES

    for name in list(PANES)[1:]:
        yield name.capitalize(), *driver.measure_steps(partial(driver.show_pane, name))
        for page in list(getattr(driver.window.get_pane(name), "PAGES", ()))[1:]:
            yield f"{name.capitalize()}: {page}", *driver.measure_steps(partial(driver.show_pane, name, page))


def measure_command_startup():
    """A command imports its implementation only when it runs, so it is also timed on a negligible input."""
    grid_path = inputs.create_image_directory(5, 5)
    table_path = inputs.create_speaker_table(0, 3)
    points_path = inputs.create_point_table(40, 0.005)
    video_path = inputs.create_video(360, 2)
    arguments_by_command = {
        "info": [grid_path],
        "fit": [grid_path, "-o", "model.npz"],
        "render": [inputs.create_model(16), "-o", "mean.png"],
        "classify": [table_path, table_path, "--method", "nearest", "-o", "labels.csv"],
        "extrapolate": [grid_path, "-o", "filled"],
        "translate": [grid_path, inputs.create_query_image(), "-o", "translated"],
        "font faces": [inputs.create_font(6)],
        "surface project": [points_path, points_path, "-o", "nearest.csv"],
        "lips faces": [video_path],
        "lips track": [video_path, "-o", "tracks"],
    }
    with tempfile.TemporaryDirectory() as output_directory:
        for name in _list_subcommands():
            command = (STUDIO_EXECUTABLE, *name.split())
            arguments = arguments_by_command.get(name, [])
            if "-o" in arguments:
                arguments[-1] = Path(output_directory, arguments[-1])
            help_cost = measure_command(*command, "--help")
            yield f"`{name}`", help_cost, measure_command(*command, *arguments) if arguments else ""


def _list_subcommands():
    from bilinear_studio.cli.commands import program

    for name, command in program.commands.items():
        yield from [f"{name} {subcommand}" for subcommand in getattr(command, "commands", ())] or [name]


def measure_video_stepping(name):
    from bilinear_studio.io.resources import get_resource_path
    from tests.benchmarks.video_stepping import measure_navigation

    height = {"1080p": 1080, "4K": 2160}.get(name)
    path = inputs.create_video(height) if height else get_resource_path("demos/cap13_edit2.mp4")
    return measure_navigation(path, name)
