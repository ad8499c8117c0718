"""Changing the style of a font: weight, width, slant, spacing, serifs and blends with training fonts."""

from bilinear_studio.glyphs.styling.style import Style
from bilinear_studio.glyphs.styling.styler import Styler

__all__ = ["Style", "Styler"]
