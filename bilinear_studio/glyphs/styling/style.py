"""The style parameters, and their conversion to weights over the training fonts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from bilinear_studio.glyphs.font_metrics import estimate_slant, has_serifs
from bilinear_studio.glyphs.outlines import compute_bounds
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.typeface import Glyph, Typeface

STYLE_AXIS_COUNT = 3
_PROBE_LETTERS = "Hnoaes"
_PROBE_SIZE = 20  # Pixels per letter, along each axis.
_NEIGHBOUR_COUNT = 6


@dataclass(frozen=True)
class Style:
    """A change of style. `Style()` changes nothing.

    Attributes:
        weight: From -1 (light) to 1 (bold).
        width: From -1 (condensed) to 1 (extended). Stems keep their thickness.
        slant: Degrees to the right.
        serif: From -1, towards the nearest sans-serif training fonts, to 1, towards the nearest with serifs.
        coefficients: Standard deviations along the three principal style axes of the training fonts.
        blend: Names of training fonts, each with its weight from 0 to 1.
        own_letters: Whether the example glyphs change too. Locked glyphs never do.
        spacing: From -1 (tight) to 1 (loose). Only the side bearings change.
    """

    weight: float = 0.0
    width: float = 0.0
    slant: float = 0.0
    serif: float = 0.0
    coefficients: tuple[float, ...] = (0.0,) * STYLE_AXIS_COUNT
    blend: tuple[tuple[str, float], ...] = ()
    own_letters: bool = False
    spacing: float = 0.0

    @property
    def drafted_part(self) -> Style:
        """This style without weight, width, slant and spacing, which are applied directly to outlines."""
        return replace(self, weight=0.0, width=0.0, slant=0.0, spacing=0.0)

    @property
    def needs_redraft(self) -> bool:
        """Whether `serif`, `coefficients` or `blend` is non-zero."""
        return bool(self.serif or any(self.coefficients) or any(weight for _, weight in self.blend))

    @property
    def is_neutral(self) -> bool:
        """Whether this style changes no glyph."""
        return not (self.weight or self.width or self.slant or self.spacing or self.needs_redraft)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as a JSON-serializable dictionary."""
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Style:
        """Return the style of `saved`, a dictionary from `to_json`."""
        style = cls(**saved)
        blend = tuple((name, weight) for name, weight in style.blend)
        return replace(style, coefficients=tuple(style.coefficients), blend=blend)


class StyleSpace:
    """An asymmetric model of `_PROBE_LETTERS` in `library`. Its SVD gives the style coefficients."""

    def __init__(self, library: Sequence[Typeface]) -> None:
        fonts = [font for font in library if all(letter in font.glyphs for letter in _PROBE_LETTERS)]
        self._font_names = [font.name for font in fonts]
        pixel_count = len(_PROBE_LETTERS) * _PROBE_SIZE**2
        self._images = np.array([_render_probes(font.glyphs) for font in fonts]).reshape(-1, pixel_count)
        self._serif_mask = np.array([has_serifs(font.glyphs["H"]) for font in fonts], bool)
        # Italics would add slant to every axis, and slant is a separate parameter.
        upright_mask = np.array([abs(estimate_slant({"H": font.glyphs["H"]})) < 0.03 for font in fonts], bool)
        font_mask = upright_mask if upright_mask.sum() > STYLE_AXIS_COUNT else np.ones_like(upright_mask)
        self._axes = _compute_style_axes(self._images, font_mask)

    def compute_shift(self, glyphs: Mapping[str, Glyph], style: Style) -> dict[str, float]:
        """Return the non-zero weights by font name, summing to zero, that apply `style` to `glyphs`."""
        if not self._font_names:
            return {}
        weights = self._axes @ style.coefficients
        distances = ((self._images - _render_probes(glyphs)) ** 2).sum(axis=1)
        if self._serif_mask.any() and not self._serif_mask.all():
            serif_weights = _compute_neighbour_weights(distances, self._serif_mask)
            sans_weights = _compute_neighbour_weights(distances, ~self._serif_mask)
            weights += style.serif * (serif_weights - sans_weights)
        blend_weights = np.array([dict(style.blend).get(name, 0.0) for name in self._font_names], float)
        blend_weights /= max(blend_weights.sum(), 1)
        neighbour_weights = _compute_neighbour_weights(distances, np.ones(len(blend_weights), bool))
        weights += blend_weights - blend_weights.sum() * neighbour_weights
        return {name: float(weight) for name, weight in zip(self._font_names, weights, strict=True) if weight}


def _compute_style_axes(images: np.ndarray, font_mask: np.ndarray) -> np.ndarray:
    """Return weights [font_count, STYLE_AXIS_COUNT] on `font_mask`, one standard deviation per axis."""
    axes = np.zeros((len(images), STYLE_AXIS_COUNT))
    if font_mask.any():
        centred = images[font_mask] - images[font_mask].mean(axis=0)
        eigenvalues, eigenvectors = np.linalg.eigh(centred @ centred.T)
        leading = eigenvectors[:, eigenvalues > 1e-6][:, ::-1][:, :STYLE_AXIS_COUNT]
        # Eigenvector signs are arbitrary. Fix them, so that a saved style is the same on every platform.
        signs = np.where(centred.sum(axis=1) @ leading < 0, -1, 1)
        axes[font_mask, : leading.shape[1]] = leading * signs / np.sqrt(font_mask.sum())
    return axes


def _render_probes(glyphs: Mapping[str, Glyph]) -> np.ndarray:
    """Return the flattened image of `_PROBE_LETTERS` in a row, normalized by the height of H."""
    letters = [glyphs.get(letter, Glyph((), 0.0)) for letter in _PROBE_LETTERS]
    span = 1.2 * max(compute_bounds(letters[0])[3], 0.3)
    contours = tuple(
        contour + np.array([span * index - letter.advance / 2, 0])
        for index, letter in enumerate(letters)
        for contour in letter.contours
    )
    frame = Frame(
        shape=(_PROBE_SIZE, _PROBE_SIZE * len(letters)),
        scale=_PROBE_SIZE / span,
        left=-span / 2,
        top=0.9 * span,
    )
    return rasterise(Glyph(contours, 0.0), frame).ravel().astype(float)


def _compute_neighbour_weights(distances: np.ndarray, font_mask: np.ndarray) -> np.ndarray:
    """Return uniform weights [font_count], summing to one, on the nearest fonts within `font_mask`."""
    neighbours = np.flatnonzero(font_mask)[np.argsort(distances[font_mask])[:_NEIGHBOUR_COUNT]]
    return np.bincount(neighbours, minlength=len(distances)) / len(neighbours)
