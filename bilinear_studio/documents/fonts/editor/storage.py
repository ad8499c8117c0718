"""The editor's schema in a project file. It holds the outlines, so the project needs none of their files.

The field names of the records are the stored keys: see docs/formats.md.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.documents.fonts.editor.loading import FontSnapshot
from bilinear_studio.documents.fonts.editor.state import (
    X_AXIS,
    Y_AXIS,
    DrawingCanvas,
    FontSource,
    FontState,
    GlyphOverride,
    Guideline,
)
from bilinear_studio.documents.fonts.glyph_storage import Character, GlyphDecoder, GlyphEncoder, StoredGlyph
from bilinear_studio.glyphs.characters import CHARACTERS
from bilinear_studio.glyphs.drafting import DRAFTING_METHODS, Draft
from bilinear_studio.glyphs.styling import Style
from bilinear_studio.glyphs.styling.style import STYLE_AXIS_COUNT
from bilinear_studio.glyphs.typeface import Typeface
from bilinear_studio.io.fonts import originals
from bilinear_studio.io.paths import decode_path, encode_path
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import (
    FiniteFloat,
    SchemaError,
    check_stored,
    decode_record,
    encode_record,
    get_stored_array,
)

# These limits are five times the range of the sliders or more.
_SliderValue = Annotated[float, msgspec.Meta(ge=-10, le=10)]
_SlantDegrees = Annotated[float, msgspec.Meta(ge=-100, le=100)]
_Coefficients = Annotated[
    tuple[_SliderValue, ...], msgspec.Meta(min_length=STYLE_AXIS_COUNT, max_length=STYLE_AXIS_COUNT)
]
_PositiveFloat = Annotated[float, msgspec.Meta(gt=0, le=1e300)]


class _StoredDraft(StoredGlyph):
    leans_on: tuple[tuple[str, FiniteFloat], ...]
    bundled: bool


class _StoredStyle(msgspec.Struct):
    weight: _SliderValue = 0.0
    width: _SliderValue = 0.0
    slant: _SlantDegrees = 0.0
    serif: _SliderValue = 0.0
    coefficients: _Coefficients = (0.0,) * STYLE_AXIS_COUNT
    blend: tuple[tuple[str, _SliderValue], ...] = ()
    own_letters: bool = False
    spacing: _SliderValue = 0.0


class _StoredEditor(msgspec.Struct):
    family: str
    own: dict[Character, StoredGlyph]
    credits: tuple[str, ...]
    inputs: tuple[str, ...]
    edited: dict[Character, _StoredDraft]
    locked: dict[Character, _StoredDraft]
    drafts: dict[Character, _StoredDraft] | None
    guides: tuple[tuple[int, FiniteFloat], ...]
    style: _StoredStyle
    method: str
    training: dict[str, dict[Character, StoredGlyph]]
    only_own: bool
    character: Character
    text: str
    canvases: tuple[tuple[_PositiveFloat, FiniteFloat, _PositiveFloat], ...] = ()


def serialize_font(
    state: FontState,
    base_directory: Path,
    *,
    drafts: Mapping[str, Draft] | None,
    character: str,
    sample_text: str,
) -> SerializedState:
    """Return the editor's part of a project in `base_directory`. `drafts` is None until they are computed."""
    encoder = GlyphEncoder()
    stored = _StoredEditor(
        family=state.family,
        own=encoder.encode_glyphs(state.imported_glyphs),
        credits=state.credits,
        inputs=tuple(encode_path(path, base_directory) for path in state.input_paths),
        edited=_encode_drafts(encoder, state.edited_glyphs),
        locked=_encode_drafts(encoder, state.locked_glyphs),
        drafts=None if drafts is None else _encode_drafts(encoder, drafts),
        guides=tuple((axis, float(position)) for axis, position in state.guidelines),
        style=_encode_style(state.style),
        method=state.method,
        training={font.name: encoder.encode_glyphs(font.glyphs) for font in state.training_fonts},
        only_own=state.only_own,
        character=character,
        text=sample_text,
        canvases=tuple(
            (float(height), float(baseline), float(cap_height))
            for height, baseline, cap_height in state.drawing_canvases
        ),
    )
    arrays = encoder.create_arrays() | {"original": np.frombuffer(state.source.original, np.uint8)}
    return SerializedState(encode_record(stored), arrays)


def deserialize_font(serialized: SerializedState, base_directory: Path) -> FontSnapshot:
    """Return the snapshot that `serialize_font` stored, or raise a `SchemaError`."""
    stored = decode_record(_StoredEditor, serialized.state)
    check_stored(
        stored.method in DRAFTING_METHODS.names,
        f"method must be one of {', '.join(DRAFTING_METHODS.names)}, got {stored.method!r}",
    )
    check_stored(stored.character in CHARACTERS, f"character must be in the table, got {stored.character!r}")
    check_stored(all(axis in (X_AXIS, Y_AXIS) for axis, _ in stored.guides), "guides must have axis 0 or 1")
    check_stored(not any("\0" in path for path in stored.inputs), "inputs must not contain a null character")
    decoder = GlyphDecoder(serialized.arrays)
    state = FontState(
        source=FontSource(_decode_original(serialized.arrays)),
        family=stored.family,
        imported_glyphs=decoder.decode_glyphs(stored.own),
        credits=stored.credits,
        input_paths=tuple(decode_path(path, base_directory) for path in stored.inputs),
        edited_glyphs=_decode_overrides(decoder, stored.edited),
        locked_glyphs=_decode_overrides(decoder, stored.locked),
        guidelines=tuple(Guideline(*guide) for guide in stored.guides),
        style=_decode_style(stored.style),
        method=stored.method,
        training_fonts=tuple(
            Typeface(name, decoder.decode_glyphs(records)) for name, records in stored.training.items()
        ),
        only_own=stored.only_own,
        drawing_canvases=tuple(DrawingCanvas(*canvas) for canvas in stored.canvases),
    )
    drafts = None
    if stored.drafts is not None:
        drafts = {
            c: Draft(decoder.decode_glyph(record), record.leans_on) for c, record in stored.drafts.items()
        }
    return FontSnapshot(state, drafts=drafts, character=stored.character, sample_text=stored.text)


def _encode_drafts(encoder: GlyphEncoder, drafts: Mapping[str, Draft]) -> dict[str, _StoredDraft]:
    records = {}
    for character, draft in drafts.items():
        glyph_record = encoder.encode_glyph(draft.glyph)
        records[character] = _StoredDraft(
            contours=glyph_record.contours,
            advance=glyph_record.advance,
            leans_on=tuple((name, float(weight)) for name, weight in draft.leans_on),
            bundled=isinstance(draft, GlyphOverride) and draft.is_from_bundled,
        )
    return records


def _decode_overrides(decoder: GlyphDecoder, records: Mapping[str, _StoredDraft]) -> dict[str, GlyphOverride]:
    return {
        character: GlyphOverride(
            decoder.decode_glyph(record), record.leans_on, is_from_bundled=record.bundled
        )
        for character, record in records.items()
    }


def _encode_style(style: Style) -> _StoredStyle:
    return _StoredStyle(
        weight=float(style.weight),
        width=float(style.width),
        slant=float(style.slant),
        serif=float(style.serif),
        coefficients=tuple(map(float, style.coefficients)),
        blend=tuple((name, float(weight)) for name, weight in style.blend),
        own_letters=style.own_letters,
        spacing=float(style.spacing),
    )


def _decode_style(stored: _StoredStyle) -> Style:
    return Style(
        weight=stored.weight,
        width=stored.width,
        slant=stored.slant,
        serif=stored.serif,
        coefficients=stored.coefficients,
        blend=stored.blend,
        own_letters=stored.own_letters,
        spacing=stored.spacing,
    )


def _decode_original(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Return the array `original`, which must be empty or a font whose glyphs can be read."""
    array = get_stored_array(arrays, "original", (None,), kinds="u")
    check_stored(array.dtype == np.uint8, f"the array original must hold bytes, got {array.dtype}")
    original = array.tobytes()
    try:
        with originals.wrap_font_errors("the array original is not a font"):
            if originals.is_ufo(original):
                originals.read_ufo_glyphs(originals.open_ufo(original))
            elif original:
                originals.read_binary_glyphs(original)
    except InputError as error:
        raise SchemaError(str(error)) from error
    return original
