"""Lip contours: their surface, trackers, training and measurement.

A contour is [40, 2] in (x, y) pixels. A shape is a contour with its pose removed, flattened to [80].
Stored pixels are the video's own. Square pixels are stored pixels with x multiplied by `pixel_aspect`.
"""
