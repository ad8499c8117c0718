"""The views of the font editor."""
