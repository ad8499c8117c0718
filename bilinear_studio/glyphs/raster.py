"""Anti-aliased rasterization of outlines, and the mapping between ems and pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bilinear_studio.glyphs.typeface import Contour, Glyph

_SCANLINES_PER_ROW = 8  # Coverage is exact along each scanline.
_FLATNESS = 0.02  # Pixels. The maximum distance between a chord and its curve.


@dataclass(frozen=True)
class Frame:
    """The position of a pixel grid in glyph coordinates.

    Attributes:
        shape: The number of rows and columns.
        scale: Pixels per em.
        left: The x of the left edge, in ems.
        top: The y of the top edge, in ems.
    """

    shape: tuple[int, int]
    scale: float
    left: float
    top: float

    @classmethod
    def square(cls, size: int, centre: float = 0.0, span: float = 1.25) -> Frame:
        """Return a square frame with the baseline three quarters of the way down.

        Args:
            size: The side in pixels.
            centre: The x of the frame's centre, in ems.
            span: The side in ems.
        """
        return cls(shape=(size, size), scale=size / span, left=centre - span / 2, top=0.75 * span)

    @classmethod
    def around(cls, glyph: Glyph, size: int, span: float = 1.25) -> Frame:
        """Return the `square` frame that is centred horizontally on a glyph's ink.

        Args:
            glyph: The glyph to centre. An empty glyph is centred on its advance.
            size: The side in pixels.
            span: The side in ems.
        """
        if not glyph.contours:
            return cls.square(size, glyph.advance / 2, span)
        x = _flatten_to_chords(glyph.contours, cls.square(size, span=span))[0][:, 1] * span / size
        return cls.square(size, float(x.min() + x.max() + span / size - span) / 2, span)

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """Convert `points` [..., 2] from (x, y) in ems to (row, column), with pixel centres at integers."""
        pixels: np.ndarray = (points[..., ::-1] - (self.top, self.left)) * (-self.scale, self.scale) - 0.5
        return pixels

    def to_ems(self, pixels: np.ndarray) -> np.ndarray:
        """Convert `pixels` [..., 2] from (row, column) to (x, y) in ems."""
        points: np.ndarray = ((pixels + 0.5) / (-self.scale, self.scale) + (self.top, self.left))[..., ::-1]
        return points


def rasterise(glyph: Glyph, frame: Frame | int) -> np.ndarray:
    """Render a glyph with anti-aliasing, by the non-zero winding rule.

    Args:
        glyph: The glyph to render.
        frame: The pixel grid, or a side in pixels for `Frame.around(glyph, side)`.

    Returns:
        The ink coverage [rows, columns], as float32 from 0 to 1.
    """
    if not isinstance(frame, Frame):
        frame = Frame.around(glyph, frame)
    row_count, column_count = frame.shape
    if not glyph.contours:
        return np.zeros(frame.shape, np.float32)
    scanlines, x, directions = _find_crossings(*_flatten_to_chords(glyph.contours, frame), row_count)
    x = np.clip(x + 0.5, 0, column_count)
    order = np.argsort(scanlines * (column_count + 1.0) + x)
    # Contours are closed, so the winding number returns to zero at the end of each scanline.
    coverage_changes = np.diff((np.cumsum(directions[order]) != 0) / _SCANLINES_PER_ROW, prepend=0.0)
    columns, fractions = np.divmod(x[order], 1)
    cells = scanlines[order] // _SCANLINES_PER_ROW * (column_count + 2) + columns.astype(np.intp)
    increments = np.bincount(
        np.r_[cells, cells + 1],
        weights=np.r_[coverage_changes * (1 - fractions), coverage_changes * fractions],
        minlength=row_count * (column_count + 2),
    )
    ink = np.cumsum(increments.reshape(row_count, -1)[:, :column_count], axis=1).astype(np.float32)
    ink[ink < 1e-6] = 0
    return np.minimum(ink, 1, out=ink)


def _flatten_to_chords(contours: Sequence[Contour], frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Approximate `contours` by chords, and return their starts and ends [n, 2] in pixels."""
    # a, b, c and d are the control points of each segment.
    a, b, c = frame.to_pixels(np.concatenate(contours)).transpose(1, 0, 2)
    segment_counts = np.array([len(contour) for contour in contours if len(contour)], np.intp)
    successors = np.arange(1, len(a) + 1)
    successors[np.cumsum(segment_counts) - 1] -= segment_counts
    d = a[successors]
    second_differences = np.maximum(np.hypot(*(a - 2 * b + c).T), np.hypot(*(b - 2 * c + d).T))
    chord_counts = np.clip(np.ceil(np.sqrt(0.75 * second_differences / _FLATNESS)), 1, 256).astype(np.intp)
    segments, steps = _enumerate_ranges(chord_counts)
    t = (steps / chord_counts[segments])[:, None]
    starts = a[segments] + t * (
        (3 * (b - a))[segments] + t * ((3 * (a - 2 * b + c))[segments] + t * (d - a + 3 * (b - c))[segments])
    )
    ends = np.roll(starts, -1, axis=0)
    ends[np.cumsum(chord_counts) - 1] = d
    return starts, ends


def _find_crossings(
    starts: np.ndarray, ends: np.ndarray, row_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the scanline index, column and direction (±1) of each crossing of a chord and a scanline."""
    y0, y1 = ((points[:, 0] + 0.5) * _SCANLINES_PER_ROW - 0.5 for points in (starts, ends))
    first, last = (np.clip(np.ceil(y), 0, row_count * _SCANLINES_PER_ROW).astype(np.intp) for y in (y0, y1))
    chords, steps = _enumerate_ranges(np.abs(last - first))
    scanlines = np.minimum(first, last)[chords] + steps
    x = starts[chords, 1] + (scanlines - y0[chords]) / (y1 - y0)[chords] * (ends[:, 1] - starts[:, 1])[chords]
    return scanlines, x, np.sign(last - first)[chords]


def _enumerate_ranges(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the arrays i and j of all index pairs with j < counts[i]."""
    outer_indices = np.repeat(np.arange(len(counts)), counts)
    return outer_indices, np.arange(len(outer_indices)) - (np.cumsum(counts) - counts)[outer_indices]
