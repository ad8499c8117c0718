"""Drafting the missing glyphs of a font from its existing glyphs and a library of complete fonts."""

from bilinear_studio.glyphs.drafting.drafter import DRAFTING_METHODS, Drafter, draft_font
from bilinear_studio.glyphs.drafting.outline_method import Draft

__all__ = ["DRAFTING_METHODS", "Draft", "Drafter", "draft_font"]
