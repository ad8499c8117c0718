"""Paths of the files that are installed with the package."""

from importlib.resources import files
from pathlib import Path


def get_resource_path(name: str) -> Path:
    """Return the path of `name`, such as "demos/vowels", in the resources directory."""
    return Path(str(files("bilinear_studio.resources").joinpath(name)))


def get_manual_directory() -> Path:
    """Return the installed copy of the docs directory."""
    return Path(str(files("bilinear_studio.manual")))
