"""Predicting the missing cells of a grid from its observed cells (section 5)."""
