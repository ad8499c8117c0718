"""The recipe for a bundle that needs no Python. `python3 packaging/launch.py bundle` runs it."""

from pathlib import Path

RECIPE_DIRECTORY = Path(__file__).resolve().parent
ROOT = RECIPE_DIRECTORY.parents[1]
BUILD_DIRECTORY = ROOT / "build/bundle"
COMMAND = "bilinear-studio"
WINDOW = "bilinear-studio-window"
TITLE = "Bilinear Studio"
