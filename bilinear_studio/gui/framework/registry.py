"""The registry of panes, and the routing of paths to them. A pane's module is imported on first use."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bilinear_studio.gui.framework.pane import Pane, import_pane_class
from bilinear_studio.io.suffixes import (
    ARRAY_SUFFIXES,
    DRAWING_SUFFIXES,
    FONT_SUFFIXES,
    IMAGE_SUFFIXES,
    TABLE_SUFFIXES,
    TEXTGRID_SUFFIX,
    VIDEO_SUFFIXES,
)

GRID_SUFFIXES = tuple(sorted(TABLE_SUFFIXES + ARRAY_SUFFIXES))
POINT_SUFFIXES = tuple(suffix for suffix in GRID_SUFFIXES if suffix != ".npz")
OPENABLE_SUFFIXES = (*GRID_SUFFIXES, *IMAGE_SUFFIXES, *VIDEO_SUFFIXES, *FONT_SUFFIXES, ".svg", ".TextGrid")
MAX_SAMPLED_ENTRIES = 500
"""How many entries of a directory level are inspected, since a grid may have millions of files."""
VIDEO_SEARCH_PATTERNS = ("*", "*/*", "*/*/*", "*/*/*/*")
"""The directory levels of a study, down to talker/session/camera/clip."""


def is_font_source(path: Path) -> bool:
    """Return whether `path` can only be a font or glyph drawings, by its suffix or a name like `A_.png`."""
    if path.suffix.lower() in (*FONT_SUFFIXES, ".svg") or re.fullmatch(r"[A-Z]_\.png", path.name):
        return True
    return path.is_dir() and any(map(is_font_source, _sample_files(path, DRAWING_SUFFIXES)))


def may_be_font_source(path: Path) -> bool:
    """Return whether the Fonts pane can open `path`, which may also suit another pane."""
    if is_font_source(path) or path.suffix.lower() == ".png":
        return True
    return path.is_dir() and bool(_sample_files(path, DRAWING_SUFFIXES))


def is_video_source(path: Path) -> bool:
    """Return whether `path` is a video, a TextGrid, or a directory with more videos than images."""
    if not path.is_dir():
        return path.suffix.lower() in (*VIDEO_SUFFIXES, TEXTGRID_SUFFIX)
    return _count_nested_files(path, VIDEO_SUFFIXES) > _count_nested_files(path, IMAGE_SUFFIXES)


def is_grid_source(path: Path) -> bool:
    if path.is_dir():
        return not (is_font_source(path) or is_video_source(path))
    return path.suffix.lower() in GRID_SUFFIXES


def _is_grid_or_photo(path: Path) -> bool:
    return is_grid_source(path) or (path.suffix.lower() in IMAGE_SUFFIXES and not is_font_source(path))


def _is_point_table(path: Path) -> bool:
    return path.suffix.lower() in POINT_SUFFIXES


def _sample_files(directory: Path, suffixes: tuple[str, ...], pattern: str = "*") -> list[Path]:
    """Return the paths with one of `suffixes` among the first `MAX_SAMPLED_ENTRIES` matches of `pattern`."""
    entries = islice(directory.glob(pattern), MAX_SAMPLED_ENTRIES)
    return [path for path in entries if path.suffix.lower() in suffixes]


def _count_nested_files(directory: Path, suffixes: tuple[str, ...]) -> int:
    return sum(len(_sample_files(directory, suffixes, pattern)) for pattern in VIDEO_SEARCH_PATTERNS)


@dataclass(frozen=True)
class PaneEntry:
    """One pane. `name` is its key in a project file, and `location` is for `import_pane_class`."""

    name: str
    icon: str
    location: str
    accepts_path: Callable[[Path], bool]

    @property
    def title(self) -> str:
        return self.name.capitalize()

    def create_pane(self) -> Pane:
        return import_pane_class(self.location)()


PANES = {
    entry.name: entry
    for entry in (
        PaneEntry("explore", "sliders-horizontal", "explore.pane:ExplorePane", is_grid_source),
        PaneEntry("generalise", "squares-four", "generalise.pane:GeneralisePane", _is_grid_or_photo),
        PaneEntry("fonts", "text-aa", "fonts.pane:FontsPane", may_be_font_source),
        PaneEntry("surfaces", "globe-simple", "surfaces.pane:SurfacesPane", _is_point_table),
        PaneEntry("lips", "film-strip", "lips.pane:LipsPane", is_video_source),
    )
}


def select_pane_for_path(path: Path, current: str) -> str:
    """Return the name of the first pane that accepts `path`, preferring and defaulting to `current`."""
    return next((name for name in (current, *PANES) if PANES[name].accepts_path(path)), current)
