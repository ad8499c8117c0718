"""Glyphs as cubic outlines. Coordinates are in ems, with y up and the origin at the left of the baseline."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

type Contour = np.ndarray
"""A closed contour [segment_count, 3, 2]: each segment's on-curve start point and its two handles.

A line has its handles at one third and two thirds. The fill rule is non-zero winding, and outer contours run
anticlockwise, as in PostScript fonts.
"""


@dataclass(frozen=True, eq=False)
class Glyph:
    """The outline and advance width of one character.

    Attributes:
        contours: Closed cubic contours, each [segment_count, 3, 2], in ems.
        advance: The advance width in ems.
    """

    contours: tuple[Contour, ...]
    advance: float


@dataclass(frozen=True, eq=False)
class Typeface:
    """A named set of glyphs.

    Attributes:
        name: The family and style name.
        glyphs: Glyphs by character. Unmapped glyphs, and empty glyphs of visible characters, are omitted.
        merged: True if no contours overlap. False if they do, or if that is unknown.
    """

    name: str
    glyphs: Mapping[str, Glyph]
    merged: bool = False
