"""Evaluation of each font model on the held-out letters of a complete font (figures 8 and 9)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.glyphs.characters import LETTERS_AND_DIGITS
from bilinear_studio.glyphs.drafting.drafter import Drafter
from bilinear_studio.glyphs.paper import PaperModels, RasterGlyph
from bilinear_studio.glyphs.raster import rasterise
from bilinear_studio.glyphs.typeface import Glyph, Typeface

MODEL_TITLES = {
    "pixel": "Pixel space",
    "asymmetric": "Asymmetric",
    "combination": "Linear combination",
    "hybrid": "Hybrid",
    "default": "Default",
}
"""The row labels of figure 9 in the paper's order, then that of the default method."""
PAPER_OBSERVED_CHARACTERS = LETTERS_AND_DIGITS[9:]
"""The paper holds out A to I."""
PAPER_TRAINING_FONTS = (
    "Bai Jamjuree Bold",
    "Alegreya Italic",
    "Tinos Regular",
    "Comic Neue Italic",
    "Tinos Bold",
)
"""Bundled fonts that match the paper's training set in number, and approximately in variety."""
_TRUTH_TITLE = "True letters"
_MAX_TRAINING_ROWS = 5


@dataclass(frozen=True, eq=False)
class ScoredGlyph:
    """One version of a held-out character.

    Attributes:
        glyph: The outline.
        overlap: Its intersection over union with the true glyph, from 0 to 1.
        grey: The raster prediction, for the paper's models only.
    """

    glyph: Glyph
    overlap: float
    grey: RasterGlyph | None = None


@dataclass(frozen=True, eq=False)
class ComparisonRow:
    """The held-out characters of one model or one font.

    Attributes:
        title: The name of the model or font.
        letters: The scored glyphs, by character.
    """

    title: str
    letters: Mapping[str, ScoredGlyph]

    @property
    def overlap(self) -> float | None:
        """The mean overlap, or None if the row is empty."""
        return float(np.mean([letter.overlap for letter in self.letters.values()])) if self.letters else None


@dataclass(frozen=True, eq=False)
class FontComparison:
    """The complete or partial result of a comparison.

    Attributes:
        truth: The true held-out glyphs.
        models: The rows of the models that have finished, by their keys in `MODEL_TITLES`.
        training: The rows of the training fonts with the largest weights in the hybrid model.
    """

    truth: ComparisonRow
    models: Mapping[str, ComparisonRow] = field(default_factory=dict)
    training: tuple[ComparisonRow, ...] = ()

    @classmethod
    def begin(cls, font: Typeface, seen: str) -> FontComparison:
        """Return a comparison that has only the letters and digits of `font` that are not in `seen`."""
        held_out = {
            c: ScoredGlyph(font.glyphs[c], 1.0) for c in get_comparable_characters(font) if c not in seen
        }
        return cls(ComparisonRow(_TRUTH_TITLE, held_out))

    def figure_8(self) -> list[ComparisonRow]:
        """Return the rows of the training fonts, the hybrid model and the truth."""
        return [*self.training, self._get_model_row("hybrid"), self.truth]

    def figure_9(self) -> list[ComparisonRow]:
        """Return the rows of all models and the truth. An unfinished model's row is empty."""
        return [*map(self._get_model_row, MODEL_TITLES), self.truth]

    def _get_model_row(self, model: str) -> ComparisonRow:
        return self.models.get(model, ComparisonRow(MODEL_TITLES[model], {}))


def compute_overlap(glyph: Glyph, truth: Glyph) -> float:
    """Return the intersection over union of two glyphs, each centred horizontally."""
    ink = rasterise(glyph, 128)
    true_ink = rasterise(truth, 128)
    return float(np.minimum(ink, true_ink).sum() / (np.maximum(ink, true_ink).sum() or 1))


def get_comparable_characters(font: Typeface) -> str:
    """Return the letters and digits of `font`, or raise an `InputError` if it has fewer than two."""
    characters = "".join(c for c in LETTERS_AND_DIGITS if c in font.glyphs)
    if len(characters) < 2:
        raise InputError(
            f"{font.name} needs at least two letters or digits to compare, one to show and one to hide, "
            f"but has {len(characters)}."
        )
    return characters


def select_training_fonts(
    library: Sequence[Typeface], family: str, use_paper_training_set: bool = False
) -> list[Typeface]:
    """Return `library`, or its `PAPER_TRAINING_FONTS`, without `family`, to prevent test leakage."""
    others = [font for font in library if not f"{font.name} ".startswith(f"{family} ")]
    return [font for font in others if font.name in PAPER_TRAINING_FONTS or not use_paper_training_set]


class FontComparer:
    """Scores all font models. Reuse an instance: its models cache their measurements of the library.

    Args:
        library: The training fonts.
    """

    def __init__(self, library: Sequence[Typeface]) -> None:
        self._fonts = {font.name: font for font in library}
        self._paper_models = PaperModels(library)
        self._drafter = Drafter(library)

    def compare(self, font: Typeface, seen: str, progress: Progress = ignore_progress) -> FontComparison:
        """Score each model on the letters and digits of a font that it has not observed.

        Args:
            font: The complete font.
            seen: The characters that the models observe. The other letters and digits are held out.
            progress: Called with the completed fraction.

        Returns:
            The rows of all models, of the main training fonts and of the truth.

        Raises:
            InputError: If `seen` includes none or all of the font's letters and digits.
        """
        return list(self.unfolding(font, seen, progress))[-1]

    def unfolding(self, font: Typeface, seen: str, progress: Progress) -> Iterator[FontComparison]:
        """Yield the partial result after each model. `font`, `seen` and `progress` are as for `compare`."""
        result = FontComparison.begin(font, seen)
        examples = {c: font.glyphs[c] for c in get_comparable_characters(font) if c in seen}
        held_out = result.truth.letters
        if not (examples and held_out):
            raise InputError(
                "Show the models at least one letter, and hide at least one: "
                f"got {len(examples)} seen and {len(held_out)} hidden."
            )

        def score_row(
            title: str, glyphs: Mapping[str, Glyph], rasters: Mapping[str, RasterGlyph]
        ) -> ComparisonRow:
            letters = {
                c: ScoredGlyph(glyphs[c], compute_overlap(glyphs[c], font.glyphs[c]), rasters.get(c))
                for c in held_out
                if c in glyphs
            }
            return ComparisonRow(title, letters)

        drafts = self._drafter.draft(examples, held_out, progress=scale_progress(progress, 0, 0.25))
        rows = {
            "default": score_row(MODEL_TITLES["default"], {c: draft.glyph for c, draft in drafts.items()}, {})
        }
        yield replace(result, models=dict(rows))
        predictions = self._paper_models.extrapolate(
            examples, held_out, progress=scale_progress(progress, 0.25, 0.7)
        )
        if first_prediction := next(iter(predictions["hybrid"].values()), None):
            names = [name for name, _ in first_prediction.leans_on[:_MAX_TRAINING_ROWS]]
            result = replace(
                result, training=tuple(score_row(name, self._fonts[name].glyphs, {}) for name in names)
            )
        for index, (model, rasters) in enumerate(predictions.items()):
            progress(0.7 + 0.3 * index / len(predictions))
            rows[model] = score_row(
                MODEL_TITLES[model], {c: raster.glyph for c, raster in rasters.items()}, rasters
            )
            yield replace(result, models=dict(rows))
