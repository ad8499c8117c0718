"""The entry points of drafting, and the registry of drafting methods."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from bilinear_studio.core.methods import Method, MethodRegistry
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.glyphs.drafting.descriptors import FontCatalogue
from bilinear_studio.glyphs.drafting.outline_method import Draft, OutlineDrafter
from bilinear_studio.glyphs.paper import PAPER_MODELS, PaperModels
from bilinear_studio.glyphs.typeface import Glyph, Typeface


@dataclass(frozen=True)
class DraftingRequest:
    """The arguments of `Drafter.draft`, with the drafter's cached models of its library."""

    catalogue: FontCatalogue
    paper_models: PaperModels
    examples: Mapping[str, Glyph]
    characters: Sequence[str]
    shift: Mapping[str, float]
    progress: Progress


def _draft_with_outlines(request: DraftingRequest) -> dict[str, Draft]:
    request.progress(0)
    drafter = OutlineDrafter(request.catalogue, request.examples, request.shift)
    drafts = {}
    for completed_count, character in enumerate(request.characters, 1):
        if draft := drafter.draft_character(character):
            drafts[character] = draft
        request.progress(completed_count / len(request.characters))
    return drafts


def _draft_with_paper_model(model: str, request: DraftingRequest) -> dict[str, Draft]:
    predictions = request.paper_models.extrapolate(
        request.examples, request.characters, [model], request.progress
    )
    return {c: Draft(raster.glyph, raster.leans_on) for c, raster in predictions[model].items()}


DRAFTING_METHODS = MethodRegistry[Callable[[DraftingRequest], dict[str, Draft]]](
    Method(
        name="outlines",
        title="Outlines",
        description="Predicts each glyph’s shape, then deforms a real outline to match it.",
        implementation=_draft_with_outlines,
    ),
    *(
        Method(model.name, model.title, model.description, partial(_draft_with_paper_model, model.name))
        for model in PAPER_MODELS
    ),
)
COMMAND_METHOD_NAMES = {"default": DRAFTING_METHODS.default.name, "paper": PAPER_MODELS.default.name}
"""The names that the command accepts for every task, and the drafting methods that they select."""


class Drafter:
    """Drafts missing glyphs. Construction is cheap, but reuse an instance: it caches library measurements.

    Args:
        library: The training fonts.
    """

    def __init__(self, library: Sequence[Typeface]) -> None:
        self.library = tuple(library)
        self._catalogue = FontCatalogue(library)
        self._paper_models = PaperModels(library)

    def draft(
        self,
        examples: Mapping[str, Glyph],
        characters: Iterable[str],
        *,
        method: str = DRAFTING_METHODS.default.name,
        shift: Mapping[str, float] | None = None,
        progress: Progress = ignore_progress,
    ) -> dict[str, Draft]:
        """Draft characters in the style of the examples.

        Args:
            examples: The existing glyphs, by character.
            characters: The characters to draft. Those that no training font has are omitted.
            method: "outlines", or one of the paper's models: "hybrid", "combination", "asymmetric", "pixel".
            shift: A style offset, as weights by training font name that sum to zero. The paper's models
                ignore it.
            progress: Called with the completed fraction.

        Returns:
            The drafts, by character.

        Raises:
            InputError: If `method` is unknown, or no training font has a character of `examples`.
        """
        draft_characters = DRAFTING_METHODS.get_method(method).implementation
        characters = list(dict.fromkeys(characters))
        if not characters:
            return {}
        request = DraftingRequest(
            catalogue=self._catalogue,
            paper_models=self._paper_models,
            examples=examples,
            characters=characters,
            shift=shift or {},
            progress=progress,
        )
        return draft_characters(request)

    def alternatives(self, examples: Mapping[str, Glyph], character: str, count: int = 4) -> list[Draft]:
        """Draft structurally different variants of one character, such as a one-storey and a two-storey a.

        Args:
            examples: The existing glyphs, by character. `character` is ignored unless it is the only one.
            character: The character to draft.
            count: The maximum number of variants.

        Returns:
            The variants, the most probable first. Empty if no training font has `character`.

        Raises:
            InputError: If no training font has a character of `examples`.
        """
        other_examples = {c: glyph for c, glyph in examples.items() if c != character}
        return OutlineDrafter(self._catalogue, other_examples or examples, {}).draft_variants(
            character, count
        )


def draft_font(
    font: Typeface,
    library: Sequence[Typeface],
    characters: Iterable[str],
    *,
    method: str = DRAFTING_METHODS.default.name,
    progress: Progress = ignore_progress,
) -> dict[str, Draft]:
    """Draft those `characters` that `font` lacks, with `library` as the training fonts."""
    missing = [c for c in characters if c not in font.glyphs]
    return Drafter(library).draft(font.glyphs, missing, method=method, progress=progress)
