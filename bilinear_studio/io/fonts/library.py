"""The bundled training fonts and demo font, which packaging/fonts builds."""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, override

import numpy as np
from numpy.typing import ArrayLike

from bilinear_studio.glyphs.outlines import get_line_mask
from bilinear_studio.glyphs.typeface import Glyph, Typeface
from bilinear_studio.io.atomic import write_atomically
from bilinear_studio.io.resources import get_resource_path

_UNITS_PER_EM = 2000  # Of the packed outlines.


@dataclass(frozen=True)
class FontCredit:
    """A typeface's family, its category (such as "serif") and its copyright line."""

    family: str
    category: str
    copyright: str


@dataclass(frozen=True)
class FontLibrary:
    """Typefaces that share one licence.

    Attributes:
        typefaces: The typefaces.
        credits: The credit of each, by its name.
        licence: The licence's text.
    """

    typefaces: tuple[Typeface, ...]
    credits: Mapping[str, FontCredit]
    licence: str

    def copyrights(self, names: Iterable[str] | None = None) -> list[str]:
        """List copyright lines.

        Args:
            names: The names of the typefaces. Any that the library lacks is ignored. None selects all.

        Returns:
            The distinct lines, sorted.
        """
        selected_names = self.credits.keys() if names is None else self.credits.keys() & set(names)
        return sorted({self.credits[name].copyright for name in selected_names})


@cache
def bundled_library() -> FontLibrary:
    """Return the bundled training fonts. Each glyph is unpacked on first access."""
    return read_library(get_resource_path("fonts"))


@cache
def load_demo_library() -> FontLibrary:
    """Return a library of the demo font alone. No font of its family is in the training set."""
    return read_library(get_resource_path("demos/font"))


def demo_typeface() -> Typeface:
    """Return the demo font, with all its glyphs."""
    return load_demo_library().typefaces[0]


def read_library(directory: Path) -> FontLibrary:
    archive = zipfile.ZipFile(io.BytesIO((directory / "outlines.npz").read_bytes()))
    stored_credits = json.loads((directory / "faces.json").read_text("utf-8"))
    return FontLibrary(
        typefaces=tuple(Typeface(name, _PackedGlyphs(archive, name), merged=True) for name in stored_credits),
        credits={
            name: FontCredit(
                family=stored["family"], category=stored["category"], copyright=stored["copyright"]
            )
            for name, stored in stored_credits.items()
        },
        licence=(directory / "OFL.txt").read_text("utf-8"),
    )


def write_library(library: FontLibrary, directory: Path) -> None:
    with write_atomically(directory / "outlines.npz") as path, path.open("wb") as file:
        arrays = {typeface.name: _pack_glyphs(typeface.glyphs) for typeface in library.typefaces}
        np.savez_compressed(file, allow_pickle=False, **arrays)
    stored_credits = {
        name: {"family": credit.family, "category": credit.category, "copyright": credit.copyright}
        for name, credit in library.credits.items()
    }
    with write_atomically(directory / "faces.json") as path:
        path.write_text(json.dumps(stored_credits, indent=1, ensure_ascii=False) + "\n", "utf-8")
    with write_atomically(directory / "OFL.txt") as path:
        path.write_text(library.licence, "utf-8")


def _pack_glyphs(glyphs: Mapping[str, Glyph]) -> np.ndarray:
    """Encode `glyphs` as one int16 vector.

    It holds the glyph and contour counts; each glyph's code point, advance and contour count; each contour's
    segment count; the deltas between nodes; and each handle's offset from its node, which is zero for a line.
    """
    contours = [contour for glyph in glyphs.values() for contour in glyph.contours]
    points = np.rint(np.concatenate(contours) * _UNITS_PER_EM)
    end_nodes = np.concatenate([np.roll(contour[:, 0], -1, axis=0) for contour in contours])
    deltas = np.diff(points[:, 0], axis=0, prepend=0)
    handles = np.hstack([points[:, 1] - points[:, 0], points[:, 2] - np.rint(end_nodes * _UNITS_PER_EM)])
    handles[np.concatenate([get_line_mask(contour) for contour in contours])] = 0
    glyph_table = [
        (ord(character), round(glyph.advance * _UNITS_PER_EM), len(glyph.contours))
        for character, glyph in glyphs.items()
    ]
    sections: list[ArrayLike] = [
        [len(glyphs), len(contours)],
        np.ravel(glyph_table),
        [len(contour) for contour in contours],
        np.hstack([deltas, handles]).T.ravel(),
    ]
    return np.concatenate(sections).astype("<i2")


class _UnpackedFont(NamedTuple):
    glyph_indices: dict[str, int]
    glyph_table: np.ndarray
    """Each glyph's advance in font units, and the start and stop of its contours, shape [G, 3]."""
    contour_offsets: np.ndarray
    """The boundaries of the contours in `segments`, shape [C + 1]."""
    segments: np.ndarray
    """In ems, shape [S, 3, 2]."""


def _unpack_font(packed: np.ndarray) -> _UnpackedFont:
    """Invert `_pack_glyphs`."""
    _, glyph_table, lengths, coordinates = np.split(packed, np.cumsum([2, 3 * packed[0], packed[1]]))
    deltas, outgoing_handles, incoming_handles = coordinates.reshape(3, 2, -1).transpose(0, 2, 1)
    nodes = deltas.cumsum(axis=0)
    contour_stops = lengths.cumsum()
    next_indices = np.arange(1, len(nodes) + 1)
    next_indices[contour_stops - 1] = contour_stops - lengths
    end_nodes = nodes[next_indices]
    is_line = ~np.hstack([outgoing_handles, incoming_handles]).any(axis=1, keepdims=True)
    line_handles = (end_nodes - nodes) / 3 * is_line
    points = [nodes, nodes + outgoing_handles + line_handles, end_nodes + incoming_handles - line_handles]
    segments = np.stack(points, axis=1) / _UNITS_PER_EM
    segments.flags.writeable = False  # All callers get views of this array.
    code_points, advances, counts = glyph_table.reshape(-1, 3).T
    return _UnpackedFont(
        glyph_indices={chr(code_point): index for index, code_point in enumerate(code_points.tolist())},
        glyph_table=np.column_stack([advances, counts.cumsum() - counts, counts.cumsum()]),
        contour_offsets=np.append(0, contour_stops),
        segments=segments,
    )


class _PackedGlyphs(Mapping[str, Glyph]):
    """Constructs each glyph on first access, because a draft reads only a few glyphs of most fonts."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._archive = archive
        self._name = name
        self._cache: dict[str, Glyph] = {}

    @cached_property
    def _font(self) -> _UnpackedFont:
        return _unpack_font(np.load(io.BytesIO(self._archive.read(f"{self._name}.npy"))).astype(int))

    @override
    def __getitem__(self, character: str) -> Glyph:
        if character not in self._cache:
            font = self._font
            advance, first_contour, stop_contour = font.glyph_table[font.glyph_indices[character]].tolist()
            offsets = font.contour_offsets[first_contour : stop_contour + 1].tolist()
            contours = tuple(font.segments[start:stop] for start, stop in pairwise(offsets))
            self._cache.setdefault(character, Glyph(contours, advance / _UNITS_PER_EM))
        return self._cache[character]

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self._font.glyph_indices)

    @override
    def __len__(self) -> int:
        return len(self._font.glyph_indices)
