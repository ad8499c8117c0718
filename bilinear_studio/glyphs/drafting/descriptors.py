"""Glyph descriptors, which are the metrics and a blurred image of the unslanted glyph, and their cache."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bilinear_studio.glyphs.font_metrics import estimate_slant, has_equal_advances
from bilinear_studio.glyphs.outlines import (
    SLANT_PIVOT,
    compute_bernstein_basis,
    compute_union,
    concatenate_segments,
)
from bilinear_studio.glyphs.typeface import Glyph, Typeface

DESCRIPTOR_SIZE = 36  # Pixels. The side of a descriptor's image.
MARGIN = 0.06  # Ems around the ink. It also prevents a narrow I from filling its image.
WIDTH, BOTTOM, TOP, LEFT, RIGHT, AREA = range(6)
"""Indices into a glyph's metrics. LEFT and RIGHT are the side bearings."""
METRIC_DEGREES = np.array([1, 1, 1, 1, 1, 2])  # Scaling a glyph by s scales its metrics by s**METRIC_DEGREES.
_BLUR_SIGMA = 1.1  # Pixels.

# Lookup tables [subpixel position, pixel] of the Gaussian blur and its integral.
_SUBPIXEL_COUNT = 32
_TABLE_POSITIONS = np.arange(-4 * _SUBPIXEL_COUNT, (DESCRIPTOR_SIZE + 4) * _SUBPIXEL_COUNT) / _SUBPIXEL_COUNT
_Z_SCORES = (_TABLE_POSITIONS[:, None] - np.arange(DESCRIPTOR_SIZE) - 0.5) / _BLUR_SIGMA
_GAUSSIAN_PDF = (np.exp(-np.minimum(_Z_SCORES**2 / 2, 16)) / (_BLUR_SIGMA * math.sqrt(2 * math.pi))).astype(
    np.float32
)
_GAUSSIAN_CDF = (np.cumsum(_GAUSSIAN_PDF, axis=0, dtype=float) - _GAUSSIAN_PDF / 2).astype(
    np.float32
) / _SUBPIXEL_COUNT

# The Bernstein weights of each step's midpoint and chord, for subdivisions into 1 to 32 steps.
_STEP_INDICES, _STEP_COUNTS = np.array([(step, count) for count in range(1, 33) for step in range(count)]).T
_MIDPOINT_WEIGHTS = compute_bernstein_basis((_STEP_INDICES + 0.5) / _STEP_COUNTS)
_CHORD_WEIGHTS = compute_bernstein_basis((_STEP_INDICES + 1) / _STEP_COUNTS) - compute_bernstein_basis(
    _STEP_INDICES / _STEP_COUNTS
)


@dataclass(frozen=True, eq=False)
class GlyphDescriptor:
    """A `glyph` with `slant`, and the `metrics` [6] and `image` [DESCRIPTOR_SIZE²] of its unslanted form."""

    glyph: Glyph
    slant: float
    metrics: np.ndarray
    image: np.ndarray


def encode_metrics(metrics: np.ndarray) -> np.ndarray:
    """Take the logarithms of width and area in `metrics` [..., 6], since these vary by ratios."""
    encoded = metrics.copy()
    encoded[..., WIDTH] = np.log(metrics[..., WIDTH] + 2 * MARGIN)
    encoded[..., AREA] = np.log(metrics[..., AREA] + 1e-5)
    return encoded


def decode_metrics(encoded: np.ndarray) -> np.ndarray:
    """Invert `encode_metrics` for one glyph, with a width and height of at least 0.008 em."""
    metrics = encoded.copy()
    metrics[WIDTH] = max(np.exp(encoded[WIDTH]) - 2 * MARGIN, 0.008)
    metrics[TOP] = max(encoded[TOP], encoded[BOTTOM] + 0.008)
    metrics[AREA] = np.exp(encoded[AREA])
    return metrics


def get_ink_size(metrics: np.ndarray) -> np.ndarray:
    """Return the width and height [..., 2] of the ink, in ems."""
    return np.stack([metrics[..., WIDTH], metrics[..., TOP] - metrics[..., BOTTOM]], axis=-1).clip(1e-4)


def compute_frame_scale(metrics: np.ndarray) -> np.ndarray:
    """Return the pixels per em [..., 2] of the descriptor's image, in x and y."""
    scale: np.ndarray = DESCRIPTOR_SIZE / (get_ink_size(metrics) + 2 * MARGIN)
    return scale


def subdivide_curves(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Subdivide `curves` [n, 4, 2] into m steps of about two pixels.

    Return each step's segment index [m], and the control point weights [m, 4] of its midpoint and its chord.
    """
    control_edges = np.diff(curves, axis=1)
    lengths = np.hypot(control_edges[..., 0], control_edges[..., 1]).sum(axis=1)
    counts = (lengths / (1.9 * _BLUR_SIGMA)).astype(int).clip(0, 31) + 1
    segment_indices = np.repeat(np.arange(len(curves)), counts)
    table_rows = np.arange(len(segment_indices)) + np.repeat(
        counts * (counts + 1) // 2 - counts.cumsum(), counts
    )
    return (
        segment_indices,
        _MIDPOINT_WEIGHTS.take(table_rows, axis=0),
        _CHORD_WEIGHTS.take(table_rows, axis=0),
    )


def _get_table_rows(coordinates: np.ndarray) -> np.ndarray:
    rows: np.ndarray = (coordinates * _SUBPIXEL_COUNT + (4 * _SUBPIXEL_COUNT + 0.5)).astype(int)
    return rows


def get_blur_kernels(coordinates: np.ndarray) -> np.ndarray:
    """Return one-dimensional Gaussians [m, DESCRIPTOR_SIZE] centred on the pixel `coordinates` [m]."""
    return _GAUSSIAN_PDF.take(_get_table_rows(coordinates), axis=0, mode="clip")


def render_blurred(x: np.ndarray, y: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """Render an outline by Green's theorem, from its m steps' midpoints `x`, `y` and heights `dy`."""
    image: np.ndarray = (get_blur_kernels(y).T * dy.astype(np.float32)) @ _GAUSSIAN_CDF.take(
        _get_table_rows(x), axis=0, mode="clip"
    )
    return image


def describe_glyphs(
    glyphs: Sequence[Glyph], slants: Sequence[float], merged: Sequence[bool] = ()
) -> list[GlyphDescriptor]:
    """Compute descriptors in one batch. A glyph with overlapping or clockwise contours is merged first.

    Hairlines can be mistaken for overlaps, so `merged` may mark the glyphs that are known to have none.
    """
    if not glyphs:
        return []
    curves, _ = concatenate_segments(glyphs)
    segment_counts = np.array([sum(map(len, glyph.contours)) for glyph in glyphs])
    first_segments = segment_counts.cumsum() - segment_counts
    curves[..., 0] -= np.repeat(slants, segment_counts)[:, None] * (curves[..., 1] - SLANT_PIVOT)

    samples = curves.transpose(0, 2, 1).reshape(-1, 4) @ compute_bernstein_basis(np.arange(6) / 6).T
    samples = np.ascontiguousarray(samples.T).reshape(6, -1, 2)
    lower = np.minimum.reduceat(samples.min(axis=0), first_segments)
    upper = np.maximum.reduceat(samples.max(axis=0), first_segments)
    right_bearings = np.array([glyph.advance for glyph in glyphs]) - upper[:, 0]
    metrics = np.column_stack(
        [
            upper[:, 0] - lower[:, 0],
            lower[:, 1],
            upper[:, 1],
            lower[:, 0],
            right_bearings,
            np.zeros(len(glyphs)),
        ]
    )

    scales = compute_frame_scale(metrics)
    curves -= np.repeat(lower - MARGIN, segment_counts, axis=0)[:, None]
    curves *= np.repeat(scales, segment_counts, axis=0)[:, None]
    segment_indices, midpoint_weights, chord_weights = subdivide_curves(curves)
    control_x = curves[..., 0].take(segment_indices, axis=0)
    control_y = curves[..., 1].take(segment_indices, axis=0)
    x = np.einsum("mk,mk->m", midpoint_weights, control_x)
    y = np.einsum("mk,mk->m", midpoint_weights, control_y)
    dy = np.einsum("mk,mk->m", chord_weights, control_y)
    first_steps = np.searchsorted(segment_indices, first_segments)
    metrics[:, AREA] = np.abs(np.add.reduceat(x * dy, first_steps)) / scales.prod(axis=1)
    step_ranges = map(slice, first_steps.tolist(), [*first_steps[1:].tolist(), None], strict=True)
    images = np.array([render_blurred(x[steps], y[steps], dy[steps]).ravel() for steps in step_ranges])

    descriptors = list(map(GlyphDescriptor, glyphs, slants, metrics, images, strict=True))
    for index in np.flatnonzero((images.max(axis=1) > 1.15) | (images.min(axis=1) < -0.15)).tolist():
        if not (merged and merged[index]) and (union := compute_union(glyphs[index])).contours:
            [descriptors[index]] = describe_glyphs([union], [slants[index]], merged=[True])
    return descriptors


def describe_examples(glyphs: Mapping[str, Glyph], slant: float) -> dict[str, GlyphDescriptor]:
    """Return the descriptors, by character, of the `glyphs` of one font with `slant`."""
    return dict(zip(glyphs, describe_glyphs(list(glyphs.values()), [slant] * len(glyphs)), strict=True))


class FontCatalogue:
    """The training `fonts` and their descriptors, which are computed on demand and cached only in memory."""

    def __init__(self, fonts: Sequence[Typeface]) -> None:
        self.fonts = tuple(fonts)
        self._descriptor_cache: dict[str, dict[int, GlyphDescriptor | None]] = {}

    @cached_property
    def slants(self) -> np.ndarray:
        return np.array([estimate_slant(font.glyphs) for font in self.fonts])

    @cached_property
    def monospaced_mask(self) -> np.ndarray:
        return np.array([has_equal_advances(font.glyphs, "ilmnIMW") for font in self.fonts])

    def get_old_style_mask(self, font_indices: np.ndarray) -> np.ndarray:
        """Return a mask [n] of the `font_indices` [n] whose figures descend below the baseline."""
        mask, descriptors = self.get_descriptors("7", font_indices)
        mask[mask] = [descriptor.metrics[BOTTOM] < -0.06 for descriptor in descriptors]
        return mask

    def has_character(self, character: str) -> bool:
        return any(character in font.glyphs for font in self.fonts)

    def get_descriptors(
        self, character: str, font_indices: np.ndarray
    ) -> tuple[np.ndarray, list[GlyphDescriptor]]:
        """Return a mask [n] of the `font_indices` [n] that have `character`, and those fonts' descriptors."""
        cache = self._descriptor_cache.setdefault(character, {})
        indices = font_indices.tolist()
        uncached = {index: self.fonts[index].glyphs.get(character) for index in indices if index not in cache}
        glyphs = {index: glyph for index, glyph in uncached.items() if glyph and glyph.contours}
        descriptors = describe_glyphs(
            list(glyphs.values()),
            slants=self.slants[list(glyphs)].tolist(),
            merged=[self.fonts[index].merged for index in glyphs],
        )
        cache.update(dict.fromkeys(uncached) | dict(zip(glyphs, descriptors, strict=True)))
        entries = [cache[index] for index in indices]
        return np.array([entry is not None for entry in entries], bool), [entry for entry in entries if entry]
