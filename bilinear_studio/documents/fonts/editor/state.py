"""All that the user has put into a font, as one immutable value. The drafts are computed from it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bilinear_studio.glyphs.characters import ACCENTED_CHARACTERS
from bilinear_studio.glyphs.drafting import DRAFTING_METHODS, Draft
from bilinear_studio.glyphs.styling import Style
from bilinear_studio.glyphs.typeface import Glyph, Typeface
from bilinear_studio.io.fonts.metadata import DEFAULT_FAMILY_NAME
from bilinear_studio.workflows.font_completion import PartialFont

X_AXIS = 0
Y_AXIS = 1


class GlyphStatus(Enum):
    """Where a character's glyph comes from. The values are shown to the user."""

    IMPORTED = "Yours"
    EDITED = "Edited"
    DRAFTED = "Drafted"
    EMPTY = "Empty"


class Guideline(NamedTuple):
    """A line on the glyph canvas, on which the coordinate along `axis` is `position` ems."""

    axis: int
    position: float


class DrawingCanvas(NamedTuple):
    """The height of a canvas that letters were drawn on, and its `Guides`, all in its own units."""

    height: float
    baseline: float
    cap_height: float


@dataclass(frozen=True, eq=False)
class GlyphOverride(Draft):
    """An edited or locked glyph.

    Attributes:
        is_from_bundled: Whether it derives from the bundled fonts, whose terms it keeps after they have left
            the training set.
    """

    is_from_bundled: bool = False


@dataclass(frozen=True, eq=False)
class FontSource:
    """The identity of an opened font, which edits and added drawings keep.

    Attributes:
        original: The bytes of the font file. Drawings and painted fonts have none.
    """

    original: bytes = b""


@dataclass(frozen=True)
class FontState:
    """The font in the editor. Every mapping is by character.

    Attributes:
        source: The opened font.
        family: The family name.
        imported_glyphs: The user's glyphs as they were opened.
        credits: The copyright lines that the opened glyphs require, as the demo's and an export's do.
        input_paths: Every file that has been read, which an export must not replace.
        edited_glyphs: The user's edits, to imported glyphs and to drafts.
        locked_glyphs: Glyphs that no draft, edit or style changes.
        guidelines: The user's lines on the glyph canvas.
        style: The values of the style sliders.
        method: A name in `DRAFTING_METHODS`.
        training_fonts: The user's training fonts.
        only_own: Whether `training_fonts` replace the bundled fonts.
        drawing_canvases: The canvases that imported glyphs were drawn on, the latest first.
    """

    source: FontSource = field(default_factory=FontSource)
    family: str = DEFAULT_FAMILY_NAME
    imported_glyphs: Mapping[str, Glyph] = field(default_factory=dict)
    credits: tuple[str, ...] = ()
    input_paths: tuple[Path, ...] = ()
    edited_glyphs: Mapping[str, GlyphOverride] = field(default_factory=dict)
    locked_glyphs: Mapping[str, GlyphOverride] = field(default_factory=dict)
    guidelines: tuple[Guideline, ...] = ()
    style: Style = field(default_factory=Style)
    method: str = DRAFTING_METHODS.default.name
    training_fonts: tuple[Typeface, ...] = ()
    only_own: bool = False
    drawing_canvases: tuple[DrawingCanvas, ...] = ()

    @cached_property
    def partial_font(self) -> PartialFont:
        """The input of font completion."""
        user_glyphs = {**self.imported_glyphs, **{c: edit.glyph for c, edit in self.edited_glyphs.items()}}
        # An earlier export's drafts are opened as locked glyphs without source fonts. Accented letters have
        # no source fonts either, but are never drafted.
        earlier_drafts = {
            c: override.glyph
            for c, override in self.locked_glyphs.items()
            if not (override.leans_on or c in user_glyphs or c in ACCENTED_CHARACTERS)
        }
        overrides = (*self.edited_glyphs.values(), *self.locked_glyphs.values())
        return PartialFont(
            family=self.family,
            user_glyphs=user_glyphs,
            earlier_drafts=earlier_drafts,
            original=self.source.original,
            credits=self.credits,
            locked_glyphs={c: override.glyph for c, override in self.locked_glyphs.items()},
            has_bundled_outlines=(
                any(override.is_from_bundled for override in overrides) or self.is_restyled_from_bundled
            ),
        )

    @property
    def examples(self) -> Mapping[str, Glyph]:
        """The imported and edited glyphs that have ink."""
        return self.partial_font.examples

    @property
    def fixed_glyphs(self) -> Mapping[str, Glyph]:
        """The imported, edited and locked glyphs, which no draft replaces."""
        return self.partial_font.fixed_glyphs

    @cached_property
    def drafts_key(self) -> Hashable:
        """States with equal keys have the same drafts."""
        font = self.partial_font
        characters = (frozenset(font.user_glyphs.items()), frozenset(font.earlier_drafts))
        return characters, self.method, self.training_fonts, self.only_own

    @cached_property
    def result_key(self) -> Hashable:
        """States with equal keys have the same completed glyphs."""
        return self.drafts_key, frozenset(self.locked_glyphs.items()), self.style

    @property
    def is_restyled_from_bundled(self) -> bool:
        """Whether `style` mixes the bundled fonts into the user's glyphs."""
        return not self.only_own and self.style.own_letters and self.style.needs_redraft

    @property
    def is_under_ofl(self) -> bool:
        """Whether the SIL Open Font License covers the font, or will cover its next draft."""
        return not self.only_own or bool(self.credits) or self.partial_font.has_bundled_outlines
