"""Conversion of glyphs to `QPainterPath`s."""

from weakref import WeakKeyDictionary

import numpy as np
from PySide6.QtCore import QByteArray, QDataStream, Qt
from PySide6.QtGui import QPainterPath

from bilinear_studio.glyphs.outlines import get_line_mask
from bilinear_studio.glyphs.typeface import Contour, Glyph

_ELEMENT_DTYPE = np.dtype([("type", ">i4"), ("point", ">f8", 2)])
"""A path element in `QDataStream`'s format. Reading a stream is far faster than a call for each curve."""
_MOVE_TO, _LINE_TO, _CURVE_TO, _CURVE_TO_DATA = range(4)  # `QPainterPath.ElementType`.
_OMITTED = -1

_path_cache: WeakKeyDictionary[Glyph, QPainterPath] = WeakKeyDictionary()


def get_glyph_path(glyph: Glyph) -> QPainterPath:
    """Return the outline in ems with y up, filled by non-zero winding. It is cached, so do not modify it."""
    if glyph not in _path_cache:
        contours = [_encode_contour(contour) for contour in glyph.contours]
        element_count = sum(map(len, contours))
        last_contour_start = element_count - sum(map(len, contours[-1:]))
        # The stream ends with the start index of the last subpath, and a fill rule.
        stream = b"".join(
            [element_count.to_bytes(4), *map(bytes, contours), last_contour_start.to_bytes(4), bytes(4)]
        )
        path = QPainterPath()
        QDataStream(QByteArray(stream)) >> path
        path.setFillRule(Qt.FillRule.WindingFill)
        _path_cache[glyph] = path
    return _path_cache[glyph]


def _encode_contour(contour: Contour) -> np.ndarray:
    """Return the path elements of `contour`: a move, then one for each line and three for each curve."""
    segment_types = np.where(
        get_line_mask(contour)[:, None],
        [_OMITTED, _OMITTED, _LINE_TO],
        [_CURVE_TO, _CURVE_TO_DATA, _CURVE_TO_DATA],
    )
    element_types = np.append(_MOVE_TO, segment_types)
    elements = np.empty(len(element_types), _ELEMENT_DTYPE)
    elements["type"] = element_types
    elements["point"] = np.vstack([contour.reshape(-1, 2), contour[0, 0]])
    return np.compress(element_types != _OMITTED, elements)
