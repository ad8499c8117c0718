"""Fonts and glyph drawings on disk."""
