"""Application of a `Style` to a font, by redrafting and reshaping its glyphs."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property, lru_cache

from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.glyphs.accents import compose_accents
from bilinear_studio.glyphs.characters import ACCENTED_CHARACTERS, ACUTE, DOTLESS_I, decompose_accented
from bilinear_studio.glyphs.drafting import Drafter
from bilinear_studio.glyphs.outlines import add_extrema, transform_glyph
from bilinear_studio.glyphs.styling.reshaping import FontProportions, MeasuredGlyph, reshape_glyphs
from bilinear_studio.glyphs.styling.strokes import remove_overlaps
from bilinear_studio.glyphs.styling.style import Style, StyleSpace
from bilinear_studio.glyphs.typeface import Glyph

_MAX_CACHED_STYLES = 12
_MAX_CACHED_MEASUREMENTS = 1024
_MAX_BEARING_CHANGE = 0.03  # Ems that are added to each side bearing at `Style.spacing` = 1.


class Styler:
    """Applies styles to one font. Construction is cheap, but reuse an instance: it caches its redrafts.

    Args:
        drafter: The drafter for styles that need a redraft.
        glyphs: The complete unstyled font, by character.
        examples: The user's glyphs, which change only if `Style.own_letters` is set.
        locked: The characters that never change.
    """

    def __init__(
        self,
        drafter: Drafter,
        glyphs: Mapping[str, Glyph],
        examples: Mapping[str, Glyph],
        locked: Collection[str] = (),
    ) -> None:
        self.drafter = drafter
        self.glyphs = dict(glyphs)
        self.examples = dict(examples)
        self.locked = set(locked)
        self._get_redrafts: Callable[[Style], dict[str, Glyph]] = lru_cache(_MAX_CACHED_STYLES)(
            lambda style: {}
        )
        self._measure_glyph = lru_cache(_MAX_CACHED_MEASUREMENTS)(
            lambda character, glyph: MeasuredGlyph.from_glyph(character, glyph, self._proportions)
        )

    def apply(
        self, style: Style, characters: Iterable[str] | None = None, progress: Progress = ignore_progress
    ) -> dict[str, Glyph]:
        """Style glyphs for export, with overlaps removed and nodes at extrema.

        Args:
            style: The change of style.
            characters: The characters to style, or None for all. Those that the font lacks are omitted.
            progress: Called with the completed fraction of any redraft.

        Returns:
            The glyphs by character. An unchanged glyph is the same object as in `glyphs`.
        """
        requested = self._filter_available(self.glyphs if characters is None else characters)
        if style.needs_redraft:
            self._update_redrafts(style, self._find_affected_characters(style, requested), progress)
        return {
            c: glyph if glyph is self.glyphs[c] else add_extrema(remove_overlaps(glyph))
            for c, glyph in self.preview(style, requested).items()
        }

    def preview(self, style: Style, characters: Iterable[str]) -> dict[str, Glyph]:
        """Style glyphs at interactive speed, using only the redrafts that `apply` has cached.

        Args:
            style: The change of style.
            characters: The characters to style. Those that the font lacks are omitted.

        Returns:
            The glyphs by character. Once `apply` has cached the redrafts, their ink equals that of its
            result, but their contours may overlap.
        """
        requested = self._filter_available(characters)
        if style.is_neutral:
            return {c: self.glyphs[c] for c in requested}
        redrafts = self._get_redrafts(style.drafted_part)
        styled = {
            c: redrafts.get(c, self.glyphs[c]) for c in self._find_affected_characters(style, requested)
        }
        if style != style.drafted_part:
            styled = self._reshape_and_space(styled, style)
        if pitch := self._compute_pitch(style):
            styled = {c: _fit_to_pitch(glyph, pitch) for c, glyph in styled.items()}
        font = self.glyphs | styled
        if accented := [c for c in requested if self._is_composed(c)]:
            font |= compose_accents(font, accented)
        return {c: font[c] for c in requested}

    def _reshape_and_space(self, glyphs: Mapping[str, Glyph], style: Style) -> dict[str, Glyph]:
        measured = [self._measure_glyph(character, glyph) for character, glyph in glyphs.items()]
        reshaped = reshape_glyphs(measured, self._proportions, style)
        if bearing_change := _MAX_BEARING_CHANGE * style.spacing:
            reshaped = [
                transform_glyph(
                    glyph, offset=(bearing_change, 0), advance=max(glyph.advance + 2 * bearing_change, 0)
                )
                for glyph in reshaped
            ]
        return dict(zip(glyphs, reshaped, strict=True))

    def _is_fixed(self, character: str, style: Style) -> bool:
        return character in self.locked or (character in self.examples and not style.own_letters)

    def _filter_available(self, characters: Iterable[str]) -> list[str]:
        return [c for c in dict.fromkeys(characters) if c in self.glyphs]

    def _is_composed(self, character: str) -> bool:
        if character not in ACCENTED_CHARACTERS or character in self.examples or character in self.locked:
            return False
        return all(component in self.glyphs for component in decompose_accented(character))

    def _find_affected_characters(self, style: Style, characters: list[str]) -> list[str]:
        """Return the non-fixed `characters`, with each accented letter replaced by its dependencies."""
        components = "".join(
            "".join(decompose_accented(c)) + DOTLESS_I + ACUTE if self._is_composed(c) else c
            for c in characters
        )
        return [c for c in self._filter_available(components) if not self._is_fixed(c, style)]

    def _update_redrafts(self, style: Style, characters: list[str], progress: Progress) -> None:
        redrafts = self._get_redrafts(style.drafted_part)
        if missing := [c for c in characters if c not in redrafts and self.glyphs[c].contours]:
            shift = _get_style_space(self.drafter).compute_shift(self.glyphs, style)
            drafts = (
                self.drafter.draft(self.examples, missing, shift=shift, progress=progress) if shift else {}
            )
            redrafts.update({c: drafts[c].glyph if c in drafts else self.glyphs[c] for c in missing})

    @cached_property
    def _proportions(self) -> FontProportions:
        return FontProportions.from_glyphs(self.glyphs)

    def _compute_pitch(self, style: Style) -> float | None:
        """Return the advance of a monospaced font, or None. It changes only if no glyph is fixed."""
        letters = self._filter_available("imMl")
        advances = [self.glyphs[c].advance for c in letters]
        if len(letters) < 2 or max(advances) - min(advances) > 1e-3:
            return None
        if self.locked or not style.own_letters:
            return advances[0]
        return self._reshape_and_space({"m": self.glyphs[letters[0]]}, style)["m"].advance


@lru_cache(1)
def _get_style_space(drafter: Drafter) -> StyleSpace:
    return StyleSpace(drafter.library)


def _fit_to_pitch(glyph: Glyph, pitch: float) -> Glyph:
    """Centre `glyph` in the advance `pitch`, condensing it if it is wider."""
    x_scale = pitch / max(pitch, glyph.advance)
    offset = ((pitch - x_scale * glyph.advance) / 2, 0)
    return transform_glyph(glyph, ((x_scale, 0), (0, 1)), offset, advance=pitch)
