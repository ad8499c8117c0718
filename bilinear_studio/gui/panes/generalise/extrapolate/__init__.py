"""The Extrapolate page."""
