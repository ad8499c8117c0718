"""Translating one image whose style and content are both new (section 6)."""
