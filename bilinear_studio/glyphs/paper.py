"""The paper's models for extrapolating a partly observed font (Tenenbaum and Freeman, section 5)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bilinear_studio.bilinear.extrapolate.paper import AdaptedStyle, adapt_style
from bilinear_studio.core.errors import InputError
from bilinear_studio.core.methods import Method, MethodRegistry
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.glyphs.characters import DRAFTED
from bilinear_studio.glyphs.font_metrics import ADVANCE_TOLERANCE
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.tracing import trace
from bilinear_studio.glyphs.typeface import Glyph, Typeface
from bilinear_studio.glyphs.warp import Warp, coulomb_warp

MODEL_IMAGE_SIZE = 56  # Pixels. The paper's 38 loses hairlines.
TRAINING_FONT_COUNT = 20  # The fonts nearest to the examples. The paper has five.
_PRIOR_WEIGHT = 0.3  # λ of equation 21, for content vectors of unit mean square.
_TRACING_UPSCALE = 3
_METRIC_SCALES = np.array([300, 30, 30], np.float32)
"""Feature scales of the area, advance and centre, in ems, which are modelled together with the shape."""


@dataclass(frozen=True)
class _ModelSpecification:
    """Whether a model represents shapes by pixels or by warps, and how it predicts a content's vector."""

    uses_pixels: bool
    predict: Callable[[AdaptedStyle, int], np.ndarray]


def _predict_hybrid(style: AdaptedStyle, content_index: int) -> np.ndarray:
    return style.hybrid(content_index, _PRIOR_WEIGHT)


PAPER_MODELS = MethodRegistry(
    Method(
        name="hybrid",
        title="Hybrid (paper)",
        description="The paper’s method: a free style of warps, with a mix of training fonts as its prior.",
        implementation=_ModelSpecification(uses_pixels=False, predict=_predict_hybrid),  # Equation 21.
    ),
    Method(
        name="combination",
        title="Linear combination (paper)",
        description="A mix of the training fonts’ warps.",
        implementation=_ModelSpecification(uses_pixels=False, predict=AdaptedStyle.combination),
    ),
    Method(
        name="asymmetric",
        title="Asymmetric (paper)",
        description="A free style of warps, with no prior.",
        implementation=_ModelSpecification(
            uses_pixels=False, predict=AdaptedStyle.asymmetric
        ),  # Equation 20.
    ),
    Method(
        name="pixel",
        title="Pixels (paper)",
        description="The hybrid model on pixels instead of warps.",
        implementation=_ModelSpecification(uses_pixels=True, predict=_predict_hybrid),
    ),
)


@dataclass(frozen=True, eq=False)
class RasterGlyph:
    """One character as predicted by one of the paper's models.

    Attributes:
        ink: The grey levels [rows, columns], from 0 to 1.
        frame: The position of `ink` in glyph coordinates.
        area: The predicted area of the outline, in square ems.
        advance: The advance width in ems.
        leans_on: The names and weights of the training fonts, in decreasing order of weight.
    """

    ink: np.ndarray
    frame: Frame
    area: float
    advance: float
    leans_on: tuple[tuple[str, float], ...]

    @cached_property
    def glyph(self) -> Glyph:
        """The outline of `ink` at the threshold that encloses `area`."""
        from scipy.ndimage import zoom

        field = zoom(self.ink, _TRACING_UPSCALE, order=2, mode="nearest", grid_mode=True)
        frame = replace(self.frame, shape=field.shape, scale=self.frame.scale * _TRACING_UPSCALE)
        threshold = np.quantile(field, 1 - min(self.area * frame.scale**2 / field.size, 1))
        return trace(np.clip(0.5 + (field - max(threshold, 1e-3)), 0, 1), frame, self.advance, grain=2)


class PaperModels:
    """The paper's font models. Reuse an instance: it caches the warps of the last training fonts.

    Args:
        library: The fonts from which training fonts are selected.
    """

    def __init__(self, library: Sequence[Typeface]) -> None:
        self.library = tuple(library)
        self._feature_cache: dict[Typeface, dict[str, np.ndarray]] = {}

    def extrapolate(
        self,
        examples: Mapping[str, Glyph],
        characters: Iterable[str],
        models: Sequence[str] = PAPER_MODELS.names,
        progress: Progress = ignore_progress,
    ) -> dict[str, dict[str, RasterGlyph]]:
        """Predict characters in the style of the examples.

        Args:
            examples: The observed glyphs, by character.
            characters: The characters to predict. Those that no training font has are omitted.
            models: Any of "hybrid", "combination", "asymmetric" and "pixel".
            progress: Called with the completed fraction.

        Returns:
            The predictions by model name, then by character.

        Raises:
            InputError: If a model is unknown, or no training font has a character of `examples`.
        """
        if unknown := [name for name in models if name not in PAPER_MODELS.names]:
            raise InputError(f"models must be among {', '.join(PAPER_MODELS.names)}, got {unknown[0]!r}.")
        characters = list(dict.fromkeys(characters))
        observed = [c for c in DRAFTED if c in examples and c not in characters]
        observed = _filter_available(self.library, observed)
        if not observed:
            raise InputError(
                f"The examples “{''.join(examples)[:20]}” have no letter in common with the training fonts, "
                "apart from those to predict."
            )
        fonts = self._select_nearest_fonts(examples, observed, _filter_available(self.library, characters))
        observed = _filter_available(fonts, observed)
        requested = _filter_available(fonts, characters)
        training = self._build_training_grid(fonts, observed + requested, scale_progress(progress, 0, 0.8))
        features = np.zeros_like(training[0])
        features[: len(observed)] = [_extract_features(examples[c]) for c in observed]
        observed_mask = np.arange(len(features)) < len(observed)
        advances = [examples[c].advance for c in observed if c.isalpha()]
        pitch = advances[0] if len(advances) > 2 and np.ptp(advances) < ADVANCE_TOLERANCE else None
        pixel_count = MODEL_IMAGE_SIZE**2
        styles: dict[bool, AdaptedStyle] = {}
        predictions = {}
        for index, name in enumerate(models):
            progress(0.8 + 0.2 * index / len(models))
            model = PAPER_MODELS.get_method(name).implementation
            if model.uses_pixels not in styles:
                columns = np.r_[:3, -pixel_count:0] if model.uses_pixels else slice(-pixel_count)
                styles[model.uses_pixels] = _fit_style(
                    training[..., columns], features[:, columns], observed_mask
                )
            style = styles[model.uses_pixels]
            font_weights = _rank_font_weights(fonts, style.shares)
            predictions[name] = {
                character: _decode_glyph(
                    model.predict(style, content_index), model.uses_pixels, pitch, font_weights
                )
                for content_index, character in enumerate(requested, len(observed))
            }
        return predictions

    def _select_nearest_fonts(
        self, examples: Mapping[str, Glyph], observed: list[str], requested: list[str]
    ) -> list[Typeface]:
        """Return the fonts nearest to at most six examples, plus any that a rare character requires."""
        probes = {c: rasterise(examples[c], 24) for c in observed[:: -(-len(observed) // 6)]}

        def compute_distance(font: Typeface) -> float:
            errors = [rasterise(font.glyphs[c], 24) - ink for c, ink in probes.items() if c in font.glyphs]
            return float(np.square(errors).mean()) if errors else np.inf

        ranked_fonts = sorted(self.library, key=compute_distance)
        fonts = ranked_fonts[:TRAINING_FONT_COUNT]
        for character in [observed[0], *requested]:
            if not _filter_available(fonts, [character]):
                fonts.append(next(font for font in ranked_fonts if character in font.glyphs))
        return fonts

    def _build_training_grid(
        self, fonts: list[Typeface], characters: list[str], progress: Progress
    ) -> np.ndarray:
        """Return features [font, character, feature]. A missing glyph is imputed by the other fonts' mean."""
        cache = self._feature_cache = {font: self._feature_cache.get(font, {}) for font in fonts}
        columns = []
        for index, character in enumerate(characters):
            progress(index / len(characters))
            for font in fonts:
                if character in font.glyphs and character not in cache[font]:
                    cache[font][character] = _extract_features(font.glyphs[character])
            mean = np.mean([cache[font][character] for font in fonts if character in cache[font]], axis=0)
            columns.append([cache[font].get(character, mean) for font in fonts])
        return np.array(list(zip(*columns, strict=True)))


def _filter_available(fonts: Sequence[Typeface], characters: list[str]) -> list[str]:
    """Return those `characters` that at least one of `fonts` has."""
    return [c for c in characters if any(c in font.glyphs for font in fonts)]


def _extract_features(glyph: Glyph) -> np.ndarray:
    """Concatenate the three scaled metrics, the warp's displacement and the pixels."""
    frame = Frame.around(glyph, MODEL_IMAGE_SIZE)
    ink = rasterise(glyph, frame)
    metrics = ink.sum() / frame.scale**2, glyph.advance, frame.left + MODEL_IMAGE_SIZE / frame.scale / 2
    parts = metrics * _METRIC_SCALES, coulomb_warp(ink).displacement.ravel(), ink.ravel()
    return np.concatenate(parts, dtype=np.float32)


def _fit_style(training: np.ndarray, features: np.ndarray, observed_mask: np.ndarray) -> AdaptedStyle:
    """Fit the new style with the maximum rank J.

    The singular values scale the content vectors, not the styles as in the paper, so that characters which
    covary across the training fonts predict each other.
    """
    style = adapt_style(training, features, observed_mask, len(observed_mask))
    # The shapes dominate the font weights, so rescale the prior's metrics to match those of the examples.
    prior_sums = style.prior[observed_mask, :3].sum(axis=0)
    observed_sums = features[observed_mask, :3].sum(axis=0)
    style.prior[:, :3] *= np.divide(
        observed_sums, prior_sums, out=np.ones_like(prior_sums), where=prior_sums > 0
    )
    gram = (training @ training.transpose(0, 2, 1)).sum(axis=0, dtype=float)
    eigenvalues = np.maximum((gram @ style.vectors * style.vectors).sum(axis=0), 0)
    return replace(style, vectors=style.vectors * np.sqrt(eigenvalues / eigenvalues.mean()))


def _rank_font_weights(fonts: list[Typeface], coefficients: np.ndarray) -> tuple[tuple[str, float], ...]:
    """Return each font's name and normalized absolute coefficient, in decreasing order."""
    weights = np.abs(coefficients) / (np.abs(coefficients).sum() or 1)
    return tuple((fonts[index].name, float(weights[index])) for index in np.argsort(-weights))


def _decode_glyph(
    vector: np.ndarray, uses_pixels: bool, pitch: float | None, font_weights: tuple[tuple[str, float], ...]
) -> RasterGlyph:
    """Render a predicted feature `vector`. `pitch` is the advance of a monospaced font, or None."""
    from scipy.ndimage import gaussian_filter

    area, advance, centre = (vector[:3] / _METRIC_SCALES).tolist()
    area = max(area, 0.002)
    if pitch:
        centre += (pitch - advance) / 2
        advance = pitch
    frame = Frame.square(MODEL_IMAGE_SIZE, centre)
    if uses_pixels:
        ink = vector[3:].reshape(frame.shape).clip(0, 1)
    else:
        ink = Warp(vector[3:].reshape(*frame.shape, 2), np.asarray(area * frame.scale**2)).render()
        ink = gaussian_filter(ink, 0.8)  # Merges the particles, as in the paper.
    return RasterGlyph(ink=ink, frame=frame, area=area, advance=max(advance, 0.1), leans_on=font_weights)
