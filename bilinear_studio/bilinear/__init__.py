"""Bilinear and multilinear models of style and content (Tenenbaum and Freeman)."""
