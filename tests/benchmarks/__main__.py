"""Measure the studio's speed, and print Markdown tables.

Each case runs in a separate process. Windows open on the display, or offscreen if there is none.
"""

import argparse
import os
import sys
import tempfile
import traceback
from collections import namedtuple
from functools import partial

from bilinear_studio.gui.shell.app import BLAS_TIMEOUT_SETTING
from tests.benchmarks import costs, features, inputs
from tests.benchmarks.measurement import run_in_subprocess
from tests.benchmarks.report import FAILED, TARGET_HEADER, print_benchmark, print_rows

COST_LEGEND = "time (CPU time), peak memory"
FEATURE_HEADER = "Feature", "Input", "Function", "Command", "Window", "Longest block"

Table = namedtuple("Table", "title header group cases")
"""`cases` maps a name to a callable that prints rows. `group` is "default", "large" or "named"."""


def create_case(location, *arguments):
    """Only the subprocess imports `location`, since a child's peak memory starts at its parent's."""
    return partial(run_in_subprocess, print_benchmark, location, *arguments)


def create_feature_cases(features_by_name):
    return {
        name: partial(print_rows, costs.measure_feature(feature))
        for name, feature in features_by_name.items()
    }


def create_tables(peer_python=None, printed_rows=()):
    targets = {
        "slider": create_case("sliders:measure_image_slider"),
        "launch": create_case("launch:measure_launch"),
        "tensorly": create_case("baselines:measure_fit"),
        "pot": create_case("baselines:measure_warp"),
        "drafting": create_case("baselines:measure_drafting"),
        "strip": create_case("sliders:measure_style_sliders"),
        "projection": create_case("baselines:measure_projection"),
        "lips": create_case("lip_speed:measure_tracking_speed", peer_python),
        "video": create_case("costs:measure_video_stepping", "demo"),
        "block": partial(print_rows, costs.report_longest_block(printed_rows)),
    }
    large_targets = {
        "1080p": create_case("costs:measure_video_stepping", "1080p"),
        "4k": create_case("costs:measure_video_stepping", "4K"),
    }
    long_targets = {
        "lips-hour": create_case("lip_speed:measure_long_video_memory"),
        "wide-surface": create_case("baselines:measure_high_dimensional_surface"),
    }
    accuracy = {
        "vowels": create_case("accuracy:evaluate_vowels"),
        "drafts": create_case("accuracy:evaluate_drafts"),
        "round-trip": create_case("accuracy:evaluate_warp_round_trip"),
        "shapes": create_case("accuracy:evaluate_shapes"),
        "turned": create_case("accuracy:evaluate_rotated_glyphs"),
    }
    feature_cases = create_feature_cases(features.FEATURES)
    large_feature_cases = create_feature_cases(features.LARGE_FEATURES)
    pane_cases = {"panes": create_case("costs:measure_pane_opening")}
    startup_cases = {"start-up": create_case("costs:measure_command_startup")}
    return [
        Table(f"Features: {COST_LEGEND}", FEATURE_HEADER, "default", feature_cases),
        Table(
            f"First opening: {COST_LEGEND}", ("Pane", "Demo ready", "Longest block"), "default", pane_cases
        ),
        Table(f"Start-up: {COST_LEGEND}", ("Command", "`--help`", "A tiny job"), "default", startup_cases),
        Table("Targets", TARGET_HEADER, "default", targets),
        Table(f"Large inputs: {COST_LEGEND}", FEATURE_HEADER, "large", large_feature_cases),
        Table("Targets on large inputs", TARGET_HEADER, "large", large_targets),
        Table("Long runs", TARGET_HEADER, "named", long_targets),
        Table("Accuracy", ("What", "Ours", "Beside", "Target"), "named", accuracy),
    ]


def parse_options():
    tables = create_tables()
    listing = "\n".join(f"{table.title.partition(':')[0]}: {' '.join(table.cases)}" for table in tables)
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks",
        description=__doc__,
        epilog=f"{listing}\n\nThe last two run only when named. Input cache: {inputs.CACHE_DIRECTORY}.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="run only these cases")
    parser.add_argument("--peer", metavar="PYTHON", help="an interpreter with mediapipe 0.10.14")
    parser.add_argument("--large", action="store_true", help="add the large inputs, which take 5 GB of disk")
    options = parser.parse_args()
    if unknown_names := set(options.names).difference(*(table.cases for table in tables)):
        parser.error(f"no case is called {', '.join(sorted(unknown_names))}")
    return options


def main():
    options = parse_options()
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        print("There is no display, so windows are drawn offscreen.")
    is_group_selected = {"default": not options.names, "large": options.large, "named": False}
    printed_rows = []
    with tempfile.TemporaryDirectory() as home_directory:
        os.environ.setdefault(
            *BLAS_TIMEOUT_SETTING
        )  # The application sets it before NumPy loads. Here that is too late.
        os.environ.update({f"XDG_{kind}_HOME": home_directory for kind in ("CONFIG", "DATA", "STATE")})
        for table in create_tables(options.peer, printed_rows):
            names = [name for name in table.cases if is_group_selected[table.group] or name in options.names]
            if names:
                print(f"\n### {table.title}\n")
                print_rows([table.header, ["---"] * len(table.header)])
            for name in names:
                try:
                    printed_rows += table.cases[name]()
                except Exception:
                    traceback.print_exc()
                    printed_rows += print_rows([(name, FAILED)])
    sys.exit(any(FAILED in cells for cells in printed_rows))


if __name__ == "__main__":
    main()
