"""Glyph geometry and font models: outlines, Coulomb warps, and drafting a font from a few examples."""
