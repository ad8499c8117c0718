"""Explore's document: a grid, its fitted model, and a position in that model."""
