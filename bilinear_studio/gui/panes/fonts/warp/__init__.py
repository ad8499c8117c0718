"""The Warp page: particles on their force lines, and blends of two shapes."""
