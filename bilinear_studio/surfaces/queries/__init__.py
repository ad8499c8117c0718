"""Queries on a learned surface other than the nearest point (section 1 of the paper)."""
