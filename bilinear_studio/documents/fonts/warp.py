"""The Warp document: two shapes, their Coulomb warps, and the fraction by which they are blended."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import override

import msgspec
import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.documents.base import Document, Snapshot, Task
from bilinear_studio.glyphs.shape_blending import (
    PRIMITIVE_NAMES,
    ShapePair,
    extract_shape,
    render_centred_glyph,
    render_primitive,
)
from bilinear_studio.glyphs.typeface import Typeface
from bilinear_studio.glyphs.warp import Warp, coulomb_warp, force_lines, stack_warps
from bilinear_studio.io.fonts.library import bundled_library, demo_typeface
from bilinear_studio.io.images import read_picture
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import UnitFloat, check_stored, decode_record, encode_record, get_stored_array
from bilinear_studio.io.suffixes import FONT_SUFFIXES, IMAGE_SUFFIXES
from bilinear_studio.workflows.exports.warps import BLEND_FRACTIONS

type WarpSnapshot = Snapshot[WarpState, WarpResult]

SHAPE_SUFFIXES = (*FONT_SUFFIXES, *IMAGE_SUFFIXES, ".svg")
INK_SIZE = 192
"""The side of every shape's image, in pixels. Projects store images of this size."""
PARTICLES_PER_SIDE = 57


@dataclass(frozen=True, eq=False)
class ShapeSource:
    """A font, or the image of a single shape.

    Attributes:
        name: The label in the page's lists.
        content: The font, or ink from 0 to 1 of shape [INK_SIZE, INK_SIZE].
        path: The file that it was read from, which an export must not replace.
        stored_name: The `source` in the project that it was restored from. It differs from `name` for a
            letter of the user's font, which is restored as an image called "H of sans.otf".
    """

    name: str
    content: Typeface | np.ndarray
    path: Path | None = None
    stored_name: str | None = None

    def render_shape(self, letter: str) -> WarpShape:
        """Return the image, or the font's `letter`. Raise an `InputError` if the font has no ink for it."""
        if not isinstance(self.content, Typeface):
            return WarpShape(self, letter, self.content)
        glyph = self.content.glyphs.get(letter)
        if glyph is None or not glyph.contours:
            raise InputError(f"{self.name} has no ink for “{letter}”.")
        return WarpShape(self, letter, render_centred_glyph(glyph, INK_SIZE))

    def render_shape_or_fallback(self, letter: str) -> WarpShape:
        """As `render_shape`, but a font that lacks `letter` gives its first letter that has ink."""
        if isinstance(self.content, Typeface):
            characters = [character for character, glyph in self.content.glyphs.items() if glyph.contours]
            if characters and letter not in characters:
                letter = next(filter(str.isalpha, characters), characters[0])
        return self.render_shape(letter)


@dataclass(frozen=True, eq=False)
class WarpShape:
    """One end of the blend.

    Attributes:
        source: Where the shape comes from.
        letter: The chosen character. It is kept while `source` is an image, for the next font.
        ink: From 0 to 1, shape [INK_SIZE, INK_SIZE].
    """

    source: ShapeSource
    letter: str
    ink: np.ndarray

    @property
    def is_letter(self) -> bool:
        return isinstance(self.source.content, Typeface)

    @property
    def title(self) -> str:
        return f"{self.letter} of {self.source.name}" if self.is_letter else self.source.name


@dataclass(frozen=True, eq=False)
class ShapeLibrary:
    """The document's source: the `sources` that the user can choose from, with the newest file first."""

    sources: tuple[ShapeSource, ...]

    def add_sources(self, shapes: Iterable[WarpShape]) -> ShapeLibrary:
        """Return a new library that also has the sources of `shapes`."""
        new_sources = [shape.source for shape in shapes if shape.source not in self.sources]
        return ShapeLibrary((*reversed(new_sources), *self.sources))


@dataclass(frozen=True)
class WarpState:
    """The two `shapes`, both from `library`, and the weight of the second in their blend, from 0 to 1."""

    library: ShapeLibrary
    shapes: tuple[WarpShape, ...]
    blend_fraction: float = 0.5

    def replace_shapes(self, shapes: Mapping[int, WarpShape]) -> WarpState:
        """Return the state with `shapes`, by slot (0 or 1), in place of the present ones."""
        return replace(self, shapes=tuple(shapes.get(slot, shape) for slot, shape in enumerate(self.shapes)))


@dataclass(frozen=True, eq=False)
class WarpResult:
    """What is computed from two shapes, for any blend fraction.

    Attributes:
        pair: The shapes and their warps.
        particle_paths: (row, column) positions in pixels, shape [2, particle rows, particle columns, T, 2].
        step_inks: The blends of warps, then of pixels, at `BLEND_FRACTIONS`, shape [2, steps, H, W].
    """

    pair: ShapePair
    particle_paths: np.ndarray
    step_inks: np.ndarray


class _StoredShape(msgspec.Struct):
    source: str
    letter: str
    title: str


class _StoredWarp(msgspec.Struct):
    """The field names are the stored keys: see docs/formats.md."""

    shapes: tuple[_StoredShape, _StoredShape]
    share: UnitFloat


class WarpDocument(Document[WarpState, WarpResult]):
    """Choosing a listed shape is an edit. Opening a file extends the library, so it changes the source."""

    def set_shape_source(self, slot: int, source: ShapeSource) -> None:
        """Take the shape in `slot` from `source`. Raise an `InputError` if that is a font without ink."""
        shape = source.render_shape_or_fallback(self.state.shapes[slot].letter)
        self.commit_state("Change shape", self.state.replace_shapes({slot: shape}))

    def set_letter(self, slot: int, letter: str) -> None:
        """Put `letter` in `slot`. Raise an `InputError` if the slot's font has no ink for it."""
        shape = self.state.shapes[slot].source.render_shape(letter)
        self.commit_state("Change shape", self.state.replace_shapes({slot: shape}))

    def swap_shapes(self) -> None:
        self.commit_state("Swap shapes", replace(self.state, shapes=self.state.shapes[::-1]))

    def preview_blend(self, blend_fraction: float) -> None:
        self.preview_state(replace(self.state, blend_fraction=float(blend_fraction)))

    def commit_blend(self) -> None:
        """Make the calls of `preview_blend` since the last commit one undo step."""
        self.commit_state("Mix shapes")

    def create_snapshot_with(self, shapes: Mapping[int, WarpShape]) -> WarpSnapshot:
        """Return the present state with newly read `shapes`, by slot."""
        library = self.state.library.add_sources(shapes.values())
        return Snapshot(replace(self.state.replace_shapes(shapes), library=library), is_edited=True)

    def list_work_in_slots(self, state: WarpState, slots: Iterable[int]) -> list[str]:
        """As `list_user_work`, for a replacement of the shapes in `slots` only."""
        demo_shapes = _get_demo_shapes()
        has_chosen_shape = any(state.shapes[slot].title != demo_shapes[slot].title for slot in slots)
        return ["choice of shape"] if has_chosen_shape else []

    @override
    def list_user_work(self, state: WarpState) -> list[str]:
        return self.list_work_in_slots(state, range(len(state.shapes)))

    @override
    def create_task(self, state: WarpState) -> Task[WarpResult]:
        return lambda _: compute_warp_result(state)

    @override
    def get_source(self, state: WarpState) -> ShapeLibrary:
        return state.library

    @override
    def has_same_result(self, first: WarpState, second: WarpState) -> bool:
        return first.shapes == second.shapes

    @override
    def revert_settings(self, state: WarpState, result_state: WarpState) -> WarpState:
        return replace(state, shapes=result_state.shapes)

    @override
    def serialize_state(self, base_directory: Path) -> SerializedState:
        """Store both images, so that the project opens without their files."""
        first, second = self.state.shapes
        stored = _StoredWarp((_encode_shape(first), _encode_shape(second)), self.state.blend_fraction)
        return SerializedState(encode_record(stored), {"inks": np.stack([first.ink, second.ink])})

    @override
    def load_snapshot(
        self, serialized: SerializedState, base_directory: Path, progress: Progress
    ) -> WarpSnapshot:
        stored = decode_record(_StoredWarp, serialized.state)
        inks = get_stored_array(serialized.arrays, "inks", (2, INK_SIZE, INK_SIZE))
        check_stored(inks.min() >= 0 and inks.max() <= 1, "the array inks must be from 0 to 1")
        shapes = tuple(map(_decode_shape, stored.shapes, inks, strict=True))
        return Snapshot(WarpState(_get_bundled_library().add_sources(shapes), shapes, stored.share))


def create_demo_snapshot(library: ShapeLibrary | None = None) -> WarpSnapshot:
    """Return A and B of the demo font, with the sources of `library`, or else the bundled ones."""
    sources = (library or _get_bundled_library()).sources
    return Snapshot(WarpState(ShapeLibrary(sources), _get_demo_shapes()))


def read_shape_source(path: Path) -> ShapeSource:
    """Read a font, an SVG drawing or an image. Raise an `InputError` if it is invalid or blank."""
    if path.suffix.lower() in FONT_SUFFIXES:
        from bilinear_studio.io.fonts.reading import read_font  # fontTools is slow to import.

        return ShapeSource(path.name, read_font(path).typeface, path)
    if path.suffix.lower() == ".svg":
        from bilinear_studio.io.fonts.svg import read_svg

        ink = render_centred_glyph(read_svg(path).ink, INK_SIZE, min_span=1e-6)
    else:
        ink = extract_shape(read_picture(path, at_least=4 * INK_SIZE), INK_SIZE)
    if not ink.any():
        raise InputError(f"{path} is blank: it has no shape to warp.")
    return ShapeSource(path.name, ink, path)


def compute_warp_result(state: WarpState) -> WarpResult:
    warps, particle_paths = zip(*map(_compute_flow, state.shapes), strict=True)
    pair = ShapePair(np.stack([shape.ink for shape in state.shapes]), stack_warps(warps))
    step_inks = np.stack([pair.blend_warps(BLEND_FRACTIONS), pair.blend_pixels(BLEND_FRACTIONS)])
    return WarpResult(pair, np.stack(particle_paths), step_inks)


@lru_cache(maxsize=8)
def _compute_flow(shape: WarpShape) -> tuple[Warp, np.ndarray]:
    """Return the warp of `shape`, and the paths [rows, columns, T, 2] of a regular grid of particles."""
    grid_shape = (PARTICLES_PER_SIDE, PARTICLES_PER_SIDE)
    starts = (np.indices(grid_shape).reshape(2, -1).T + 0.5) * INK_SIZE / PARTICLES_PER_SIDE - 0.5
    return coulomb_warp(shape.ink), force_lines(shape.ink, starts).reshape(*grid_shape, -1, 2)


@cache
def _get_bundled_library() -> ShapeLibrary:
    """Return the shapes of figure 7, the demo font, then the training fonts."""
    primitives = [ShapeSource(name, render_primitive(name, INK_SIZE)) for name in PRIMITIVE_NAMES]
    fonts = [ShapeSource(font.name, font) for font in (demo_typeface(), *bundled_library().typefaces)]
    return ShapeLibrary((*primitives, *fonts))


@cache
def _get_demo_shapes() -> tuple[WarpShape, ...]:
    demo_font = _get_bundled_library().sources[len(PRIMITIVE_NAMES)]
    return demo_font.render_shape("A"), demo_font.render_shape("B")


def _encode_shape(shape: WarpShape) -> _StoredShape:
    return _StoredShape(
        source=shape.source.stored_name or shape.source.name, letter=shape.letter, title=shape.title
    )


def _decode_shape(stored: _StoredShape, ink: np.ndarray) -> WarpShape:
    bundled_sources = {source.name: source for source in _get_bundled_library().sources}
    source = bundled_sources.get(stored.source) or ShapeSource(stored.title, ink, stored_name=stored.source)
    return WarpShape(source, stored.letter, ink)
