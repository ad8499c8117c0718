"""Where a pane's grid comes from: a demo, or the user's files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import msgspec

from bilinear_studio.bilinear.grid import Grid
from bilinear_studio.core.errors import format_count, format_name_list
from bilinear_studio.core.progress import Progress
from bilinear_studio.io.grids import demos
from bilinear_studio.io.grids.demos import render_turntable
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.schema import SchemaError, check_stored, decode_record

GridOrigin = str | GridSource
"""A name in `DEMO_GRIDS`, or the user's files with their import settings."""

DEMO_GRIDS: dict[str, tuple[str, Callable[[], Grid]]] = {
    "heads": ("Heads: person × light", demos.load_heads),
    "posed heads": ("Heads: person × pose × light", demos.load_posed_heads),
    "turntable": ("Turntable: toy × angle, for Stay on the surface", render_turntable),
}
"""The menu title and the loader of each demo, by its stored name."""

_demo_grids = WeakValueDictionary[object, Grid]()
"""Panes that show the same demo share one copy, which none may write to."""


class GridLoadResult(NamedTuple):
    """A grid, its `origin` with every inferred import setting filled in, and `notes` for the user."""

    grid: Grid
    origin: GridOrigin
    notes: tuple[str, ...] = ()


class _StoredOrigin(msgspec.Struct):
    demo: str | None = None
    source: dict[str, Any] | None = None


def load_grid_origin(origin: GridOrigin, progress: Progress) -> GridLoadResult:
    """Return the demo grid called `origin`, or read its files."""
    if isinstance(origin, str):
        _, load_demo = DEMO_GRIDS[origin]
        grid = _demo_grids.get(load_demo) or _demo_grids.setdefault(load_demo, load_demo())
        return GridLoadResult(grid, origin)
    # The readers are slow to import, and launch needs none.
    from bilinear_studio.io.grids.reading import read_grid

    loaded = read_grid(origin, progress)
    notes = loaded.notes
    # The user must know that an unreadable image has become a missing cell.
    if loaded.skipped and (missing_count := int((loaded.grid.counts == 0).sum())):
        files = format_name_list([entry.file for entry in loaded.skipped], 2)
        notes += (f"The model fills {format_count(missing_count, 'empty cell')}. Files left out: {files}.",)
    return GridLoadResult(loaded.grid, loaded.source, notes)


def get_origin_name(origin: GridOrigin | Path | None) -> str:
    """Return the name of `origin` for the user."""
    match origin:
        case str():
            return f"synthetic {origin}"
        case GridSource():
            return origin.path.name
        case Path():
            return origin.name
        case None:
            return ""


def serialize_origin(origin: GridOrigin, base_directory: Path) -> dict[str, Any]:
    """Return the `demo` or `source` key of a pane in a project file in `base_directory`."""
    return {"demo": origin} if isinstance(origin, str) else {"source": origin.to_json(base_directory)}


def deserialize_origin(stored: dict[str, Any], base_directory: Path) -> GridOrigin:
    """Invert `serialize_origin`, or raise a `SchemaError`. Other keys of `stored` are ignored."""
    origin = decode_record(_StoredOrigin, stored)
    if origin.demo is not None:
        check_stored(
            origin.demo in DEMO_GRIDS, f"demo must be one of {list(DEMO_GRIDS)}, got {origin.demo!r}"
        )
        return origin.demo
    if origin.source is None:
        raise SchemaError("either demo or source is required")
    return GridSource.from_json(origin.source, base_directory)
