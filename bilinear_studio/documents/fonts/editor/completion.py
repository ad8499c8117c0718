"""The editor's background computations: the shared font completion, then style, kerning and alternatives."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.documents.base import Task
from bilinear_studio.documents.fonts.editor.state import FontState, GlyphOverride
from bilinear_studio.glyphs.characters import DRAFTED
from bilinear_studio.glyphs.drafting import DRAFTING_METHODS, Draft
from bilinear_studio.glyphs.kerning import Kerning
from bilinear_studio.glyphs.styling import Style, Styler
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.workflows.font_completion import create_drafter

get_drafter = lru_cache(2)(create_drafter)
"""A drafter caches its measurements of the training fonts, so each redraft reuses it."""


@dataclass(frozen=True, eq=False)
class CompletedFont:
    """The result of a `FontState`. Every mapping of glyphs is by character.

    Attributes:
        drafts: The drafts, before locks and style.
        locked_glyphs: The locks that `styler` was created with.
        styler: The styler of the unstyled font.
        glyphs: The complete font, after locks and style.
        kerning: The pairs that an export has, in ems.
    """

    drafts: Mapping[str, Draft]
    locked_glyphs: Mapping[str, GlyphOverride]
    styler: Styler
    glyphs: Mapping[str, Glyph]
    kerning: Kerning


def complete_state(
    state: FontState, drafts: Mapping[str, Draft] | None, previous: CompletedFont | None, progress: Progress
) -> CompletedFont:
    """Compute the result of `state`.

    Args:
        state: The font to complete.
        drafts: The drafts of `state`, if they are cached.
        previous: An earlier result. If only the style differs, its styler is reused, with its caches.
        progress: Called with the completed fraction.
    """
    font = state.partial_font
    drafter = get_drafter(state.training_fonts, state.only_own)
    if drafts is None:
        drafts = font.draft_missing_glyphs(drafter, state.method, scale_progress(progress, 0, 0.9))
    if previous and previous.drafts is drafts and previous.locked_glyphs == state.locked_glyphs:
        styler = previous.styler
    else:
        styler = Styler(drafter, font.assemble_glyphs(drafts), font.user_glyphs, locked=state.locked_glyphs)
    glyphs = styler.apply(state.style, progress=scale_progress(progress, 0.9, 1))
    return CompletedFont(
        drafts=drafts,
        locked_glyphs=state.locked_glyphs,
        styler=styler,
        glyphs=glyphs,
        kerning=_compute_kerning(font.original, glyphs),
    )


def _compute_kerning(original: bytes, glyphs: Mapping[str, Glyph]) -> Kerning:
    """Return the pairs of the font `original`, and drafted pairs for the `glyphs` that it lacks."""
    from bilinear_studio.io.fonts.kerning import draft_kerning, read_original_kerning

    original_kerning = read_original_kerning(original)
    return {**draft_kerning(glyphs, original_kerning.characters), **original_kerning.pairs}


def draft_alternatives(state: FontState, result: CompletedFont, character: str) -> list[Draft]:
    """Return structural variants of the draft of `character`. Only the default method has any."""
    other_examples = {c: glyph for c, glyph in state.examples.items() if c != character}
    edit = state.edited_glyphs.get(character)
    is_user_design = character in state.examples and not (edit and edit.leans_on)
    has_variants = state.method == DRAFTING_METHODS.default.name and character in DRAFTED
    if is_user_design or not other_examples or not has_variants:
        return []
    drafter = get_drafter(state.training_fonts, state.only_own)
    # A chosen alternative is kept as it is shown, so it takes the style of the drafts around it.
    style = Style(
        weight=state.style.weight,
        width=state.style.width,
        slant=state.style.slant,
        spacing=state.style.spacing,
    )
    alternatives = []
    for draft in drafter.alternatives(other_examples, character):
        styler = Styler(drafter, {**result.styler.glyphs, character: draft.glyph}, other_examples)
        alternatives.append(Draft(styler.apply(style, character)[character], draft.leans_on))
    return alternatives


def export_state(state: FontState, task: Task[CompletedFont], path: Path, progress: Progress) -> None:
    """Run `task`, which computes the result of `state`, and write that font to `path`."""
    result = task(scale_progress(progress, 0, 0.5))
    credits = state.partial_font.list_credits(result.drafts, state.only_own)
    state.partial_font.export_glyphs(path, result.glyphs, credits, scale_progress(progress, 0.5, 1))
