"""Classifying familiar content in new styles (section 4)."""
