"""Bringing letters into the editor: the demo, a blank font, an opened font, and drawings to add."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isclose
from pathlib import Path

import numpy as np

from bilinear_studio.documents.base import Snapshot
from bilinear_studio.documents.fonts.editor.completion import CompletedFont
from bilinear_studio.documents.fonts.editor.state import DrawingCanvas, FontSource, FontState, GlyphOverride
from bilinear_studio.glyphs.characters import CHARACTERS
from bilinear_studio.glyphs.drafting import Draft
from bilinear_studio.glyphs.drawing_layout import CAP_HEIGHT, Guides
from bilinear_studio.glyphs.outlines import compute_bounds
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts.drawings import Drawings
from bilinear_studio.io.fonts.library import demo_typeface, load_demo_library
from bilinear_studio.io.fonts.licences import get_licence_terms
from bilinear_studio.io.fonts.metadata import DEFAULT_FAMILY_NAME
from bilinear_studio.workflows.font_completion import PartialFont

DEMO_LETTERS = "HOadegns"
DEMO_FAMILY = "Demo"
MAX_GUIDE_DIFFERENCE = 0.15
"""In cap heights. Drawings further than this from an earlier canvas's guides have only its size in common."""


@dataclass(frozen=True, eq=False)
class FontSnapshot(Snapshot[FontState, CompletedFont]):
    """What the editor opens.

    Attributes:
        drafts: The drafts of `state`, if a project stored them.
        character: The character to select, or None to keep the selection.
        sample_text: The text of the strip, if the snapshot resets the document.
    """

    drafts: Mapping[str, Draft] | None = None
    character: str | None = None
    sample_text: str = ""


@dataclass(frozen=True)
class FontImport:
    """A font or drawings that were read, with the user's choices.

    Attributes:
        font: The glyphs.
        input_paths: The files or directories that they were read from.
        only_own: Whether to draft without the bundled fonts.
        drawing_canvases: The canvas of the drawings. A font file has none.
    """

    font: PartialFont
    input_paths: tuple[Path, ...]
    only_own: bool
    drawing_canvases: tuple[DrawingCanvas, ...] = ()


def create_demo_snapshot(previous: FontState | None = None) -> FontSnapshot:
    """Return the demo's letters, with the training settings of the `previous` font if there is one."""
    state = replace(
        _create_blank_state(previous or FontState()),
        family=DEMO_FAMILY,
        imported_glyphs=_get_demo_glyphs(),
        credits=tuple(load_demo_library().copyrights()),
    )
    return FontSnapshot(state, is_edited=True, character="R")


def create_blank_snapshot(previous: FontState) -> FontSnapshot:
    """Return a font without glyphs, with the training settings of the `previous` font."""
    note = f"Paint a letter, and the rest follow. {get_licence_terms(not previous.only_own)}"
    return FontSnapshot(_create_blank_state(previous), notes=(note,), is_edited=True, character="n")


def create_import_snapshot(previous: FontState, font_import: FontImport) -> FontSnapshot:
    """Return `font_import` as a new font, with the training settings of the `previous` font."""
    font = font_import.font
    state = replace(
        _create_blank_state(previous),
        source=FontSource(font.original),
        family=font.family,
        imported_glyphs=font.user_glyphs,
        locked_glyphs=_lock_earlier_drafts(font),
        credits=font.credits,
        input_paths=(*previous.input_paths, *font_import.input_paths),
        only_own=font_import.only_own,
        drawing_canvases=font_import.drawing_canvases,
    )
    is_complete = font.user_glyphs.keys() >= set(CHARACTERS)
    notes = (f"{font.family} lacks nothing. Clear a glyph to see drafts of it.",) if is_complete else ()
    return FontSnapshot(state, notes=notes, is_edited=True)


def list_conflicts(state: FontState, font_import: FontImport) -> list[str]:
    """Return the characters of `font_import` that would replace an edited or locked glyph."""
    return [c for c in font_import.font.user_glyphs if c in state.edited_glyphs or c in state.locked_glyphs]


def merge_import(state: FontState, font_import: FontImport, characters: Collection[str]) -> FontState:
    """Return `state` with the glyphs of `characters` from `font_import`. Earlier drafts replace nothing."""
    font = font_import.font
    earlier_drafts = {
        c: lock for c, lock in _lock_earlier_drafts(font).items() if c not in state.fixed_glyphs
    }
    locked_glyphs = {**earlier_drafts, **state.locked_glyphs}
    return replace(
        state,
        family=font.family if state.family == DEFAULT_FAMILY_NAME else state.family,
        imported_glyphs={**state.imported_glyphs, **{c: font.user_glyphs[c] for c in characters}},
        edited_glyphs={c: edit for c, edit in state.edited_glyphs.items() if c not in characters},
        locked_glyphs={c: lock for c, lock in locked_glyphs.items() if c not in characters},
        credits=tuple(dict.fromkeys((*state.credits, *font.credits))),
        input_paths=(*state.input_paths, *font_import.input_paths),
        only_own=font_import.only_own,
        drawing_canvases=tuple(dict.fromkeys((*font_import.drawing_canvases, *state.drawing_canvases))),
    )


def has_demo_letters(state: FontState) -> bool:
    """Return whether the imported glyphs are the demo's. A project holds copies, so bounds are compared."""
    demo_glyphs = _get_demo_glyphs()
    return state.imported_glyphs.keys() == demo_glyphs.keys() and all(
        compute_bounds(glyph) == compute_bounds(state.imported_glyphs[character])
        for character, glyph in demo_glyphs.items()
    )


def _get_demo_glyphs() -> dict[str, Glyph]:
    glyphs = demo_typeface().glyphs
    return {character: glyphs[character] for character in DEMO_LETTERS}


def _create_blank_state(previous: FontState) -> FontState:
    return FontState(
        input_paths=previous.input_paths,
        method=previous.method,
        training_fonts=previous.training_fonts,
        only_own=previous.only_own,
    )


def _lock_earlier_drafts(font: PartialFont) -> dict[str, GlyphOverride]:
    """Their terms are already in `font.credits`, so they add no credits of the bundled fonts."""
    return {character: GlyphOverride(glyph, leans_on=()) for character, glyph in font.earlier_drafts.items()}


def match_guides(
    drawings: Drawings, glyphs: Mapping[str, Glyph], canvases: Sequence[DrawingCanvas]
) -> Guides:
    """Return the guides that give `drawings` the size and baseline of a font's `glyphs`, drafts included.

    Drawings on one of the font's `canvases` take its guides, so they keep the proportions as drawn.
    """
    if any(drawing.spacing for drawing in drawings.shapes.values()):
        return drawings.guides  # An exported drawing records its own metrics.
    fitted = _fit_guides(drawings, glyphs, [c for c in drawings.shapes if c.isalnum()])
    for height, baseline, cap_height in canvases:
        if not isclose(height, drawings.height, rel_tol=0.01):
            continue
        if not fitted:
            return Guides(baseline, cap_height)
        difference = max(abs(fitted.baseline - baseline), abs(fitted.cap_height - cap_height))
        if difference < MAX_GUIDE_DIFFERENCE * cap_height:
            return Guides(baseline, cap_height)
    return fitted or _fit_guides(drawings, glyphs, list(drawings.shapes)) or drawings.guides


def _fit_guides(drawings: Drawings, glyphs: Mapping[str, Glyph], characters: Sequence[str]) -> Guides | None:
    """Match the bottom and top of each of `characters` to its glyph's. Return None if no glyph has ink."""
    characters = [c for c in characters if c in glyphs and np.ptp(compute_bounds(glyphs[c])[1::2]) > 0]
    if not characters:
        return None
    drawn_extents = np.array([compute_bounds(drawings.shapes[c].ink)[1::2] for c in characters])
    glyph_extents = np.array([compute_bounds(glyphs[c])[1::2] for c in characters])
    units_per_em = float(np.median(np.ptp(drawn_extents, axis=1) / np.ptp(glyph_extents, axis=1)))
    baseline = float(np.median(glyph_extents[:, 0] * units_per_em - drawn_extents[:, 0]))
    return Guides(baseline, CAP_HEIGHT * units_per_em)
