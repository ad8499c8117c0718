"""The ink of an SVG: its fills and strokes that stand out from the paper, less what is painted over them."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pathops
import svgelements

from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.outlines import (
    OutlinePen,
    compute_difference,
    compute_intersection,
    compute_signed_area,
    compute_union,
    make_polygon,
    transform_glyph,
)
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts.originals import orient_anticlockwise
from bilinear_studio.io.fonts.svg_tree import KIND_ATTRIBUTE

COORDINATE_SCALE = (
    1000  # Outlines are in thousands of the view box's units: near enough to ems for path operations.
)
MIN_CONTRAST = 0.2  # Paint that changes the tone by less than this is not ink.
EMPTY_GLYPH = Glyph((), 0.0)


class Paint(NamedTuple):
    """`tone` runs from black at 0 to white at 1."""

    outline: Glyph
    tone: float
    opacity: float


def extract_ink(path: Path, svg: Any) -> tuple[Glyph, float]:
    """The ink, in the view box's units with y up from its top, and the canvas's height."""
    box = svg.viewbox if svg.viewbox is not None and svg.viewbox.height else None
    to_box = ~svgelements.Matrix(svg.viewbox_transform) if box else svgelements.Matrix()
    if box:
        to_box.post_translate(-box.x, -box.y)
    width, height = (float(box.width), float(box.height)) if box else (float(svg.width), float(svg.height))
    if not (0 < width < 1e7 and 0 < height < 1e7):
        raise InputError(f"{path}: the canvas must have sides between 0 and 10⁷, got {width:g} × {height:g}.")
    canvas = Glyph(
        (make_polygon(np.array([[0, 0], [0, -height], [width, -height], [width, 0]]) / COORDINATE_SCALE),),
        0.0,
    )
    paints = list(_Painter(path, svg).iterate_paints(svg, to_box))
    canvas_fractions = [
        _compute_area(compute_intersection(paint.outline, canvas)) / _compute_area(canvas) for paint in paints
    ]
    if any(canvas_fractions):  # The other shapes lie outside the canvas.
        paints = [paint for paint, fraction in zip(paints, canvas_fractions, strict=True) if fraction]
    has_background = next(filter(None, canvas_fractions), 0) > 0.98 and paints[0].opacity > 1 - MIN_CONTRAST
    if has_background and (len(paints) > 1 or paints[0].tone > 1 - MIN_CONTRAST):
        background = paints.pop(0).tone
    else:  # White letters with nothing behind them were drawn on a dark screen.
        background = float(any(paint.tone <= 1 - MIN_CONTRAST for paint in paints))
    return transform_glyph(_flatten_paints(paints, background), np.eye(2) * COORDINATE_SCALE), height


def _compute_area(glyph: Glyph) -> float:
    return sum(map(compute_signed_area, glyph.contours))


def _flatten_paints(paints: list[Paint], background: float) -> Glyph:
    ink = EMPTY_GLYPH
    for is_ink, run in groupby(paints, lambda paint: abs(paint.tone - background) >= MIN_CONTRAST):
        layer = _merge_outlines([paint.outline for paint in run])
        if is_ink:
            ink = compute_union(ink, [layer]) if ink.contours else layer
        elif ink.contours:
            ink = compute_difference(ink, layer)
    return ink


def _merge_outlines(outlines: list[Glyph]) -> Glyph:
    """By halves, so that a brush's thousand dabs do not take a thousand passes over the whole."""
    half = len(outlines) // 2
    return (
        compute_union(_merge_outlines(outlines[:half]), [_merge_outlines(outlines[half:])])
        if half
        else outlines[0]
    )


class _Painter:
    def __init__(self, path: Path, svg: Any) -> None:
        self._path, self._svg = path, svg
        self._from_viewport = ~svgelements.Matrix(
            f"{svg.values.get('transform', '')} {svg.viewbox_transform}"
        )

    def iterate_paints(
        self, element: Any, to_box: Any, opacity: float = 1.0, clipping: bool = False
    ) -> Iterator[Paint]:
        """In painting order. `clipping` takes each shape's area, however it is painted."""
        attributes = element.values.get("attributes", {})
        opacity *= float(attributes.get("opacity", 1))
        if isinstance(element, svgelements.Group | svgelements.Use):
            paints = [
                paint for child in element for paint in self.iterate_paints(child, to_box, opacity, clipping)
            ]
        elif opacity < MIN_CONTRAST or element.values.get("visibility") in ("hidden", "collapse"):
            return
        elif isinstance(element, svgelements.Text | svgelements.Image):
            raise InputError(f"{self._path} holds text or a picture. Convert it to paths, or hide it.")
        elif not isinstance(element, svgelements.Shape):
            return
        elif clipping:
            paints = [
                Paint(_transform_outline(_fill_shape(element, "clip-rule"), element.transform * to_box), 1, 1)
            ]
        else:
            paints = list(self._paint_shape(element, element.transform * to_box, opacity))
        for key in ("clip-path", "mask"):
            if (mask := self._svg.get_element_by_url(attributes.get(key, "").replace('"', ""))) is not None:
                shown = self._compute_mask_outline(mask, self._from_viewport * element.transform * to_box)
                paints = [
                    paint._replace(outline=compute_intersection(paint.outline, shown)) for paint in paints
                ]
        yield from paints

    def _compute_mask_outline(self, mask: Any, to_box: Any) -> Glyph:
        """What a clipping path or a mask lets through."""
        values = mask.values
        if "objectBoundingBox" in (values.get("clipPathUnits"), values.get("maskContentUnits")):
            raise InputError(f"{self._path} has a mask in relative units. Apply it to the paths first.")
        paints = list(self.iterate_paints(mask, to_box, clipping=values.get(KIND_ATTRIBUTE) == "clipPath"))
        if values.get("mask-type") == "alpha":
            paints = [paint._replace(tone=1) for paint in paints]
        return _flatten_paints(paints, 0)

    def _paint_shape(self, shape: Any, matrix: Any, opacity: float) -> Iterator[Paint]:
        style = shape.values
        if any("url(" in style.get(f"marker{end}", "") for end in ("", "-start", "-mid", "-end")):
            raise InputError(f"{self._path} has markers on a stroke. Convert the stroke to a path first.")
        is_stroke_first = style.get("paint-order", "").replace("markers", "").split()[:1] == ["stroke"]
        for kind in ("stroke", "fill") if is_stroke_first else ("fill", "stroke"):
            colour = getattr(shape, kind)
            if not colour or colour.value is None or (strength := colour.opacity * opacity) < MIN_CONTRAST:
                continue
            if kind == "stroke" and not shape.stroke_width:
                continue
            if "url(" in style.get(kind, ""):
                raise InputError(f"{self._path} is painted with a gradient or a pattern. Use a flat colour.")
            if kind == "fill":
                outline = _fill_shape(shape, "fill-rule")
            elif style.get("vector-effect") == "non-scaling-stroke":
                outline = _stroke_shape(shape, abs(shape.transform.determinant) ** -0.5)
            else:
                outline = _stroke_shape(shape, 1)
            if outline.contours:
                tone = (0.3 * colour.red + 0.6 * colour.green + 0.1 * colour.blue) / 255
                yield Paint(_transform_outline(outline, matrix), tone, strength)


def _transform_outline(outline: Glyph, matrix: Any) -> Glyph:
    linear = (matrix.a, matrix.c), (-matrix.b, -matrix.d)
    transformed = transform_glyph(
        outline, linear, (matrix.e / COORDINATE_SCALE, -matrix.f / COORDINATE_SCALE)
    )
    if not all(np.abs(contour).max() < 1e5 for contour in transformed.contours):
        raise ValueError("a shape has coordinates that are too large")
    return transformed


def _fill_shape(shape: Any, rule: str) -> Glyph:
    path = _convert_to_path(shape)
    if shape.values.get(rule) == "evenodd":
        path.fillType = pathops.FillType.EVEN_ODD
        path.simplify(fix_winding=True)
    return _convert_to_glyph(path)


def _stroke_shape(shape: Any, scale: float) -> Glyph:
    style = shape.values
    path = _convert_to_path(shape)
    caps = pathops.LineCap
    joins = pathops.LineJoin
    cap = {"round": caps.ROUND_CAP, "square": caps.SQUARE_CAP}.get(style.get("stroke-linecap"), caps.BUTT_CAP)
    join = {"round": joins.ROUND_JOIN, "bevel": joins.BEVEL_JOIN}.get(style.get("stroke-linejoin"))
    # Skia strokes to a fixed tolerance, which is coarse on a small canvas.
    zoom = 100 / (shape.stroke_width * scale)
    path = path.transform(zoom, 0, 0, zoom)
    dashes = [zoom * scale * float(dash) for dash in re.findall(r"[\d.]+", style.get("stroke-dasharray", ""))]
    if 0 < sum(dashes) < np.ptp(path.bounds) / 500:
        raise ValueError("a stroke has too many dashes")
    offset = zoom * scale * svgelements.Length(style.get("stroke-dashoffset", 0)).value()
    limit = float(style.get("stroke-miterlimit", 4))
    path.stroke(100, cap, join or joins.MITER_JOIN, limit, dashes * 2 if any(dashes) else None, offset)
    path.convertConicsToQuads()
    path.simplify(fix_winding=True)
    return _convert_to_glyph(path.transform(1 / zoom, 0, 0, 1 / zoom))


def _convert_to_path(shape: Any) -> Any:
    path = pathops.Path()
    for segment in shape.segments(transformed=False):
        if isinstance(segment, svgelements.Move):
            path.moveTo(*segment.end)
        elif isinstance(segment, svgelements.Close):
            path.close()
        elif isinstance(segment, svgelements.QuadraticBezier):
            path.quadTo(*segment.control, *segment.end)
        elif isinstance(segment, svgelements.CubicBezier):
            path.cubicTo(*segment.control1, *segment.control2, *segment.end)
        elif isinstance(segment, svgelements.Arc) and segment.sweep:
            for curve in segment.as_cubic_curves(max(1, round(abs(segment.sweep) / 1.5))):
                path.cubicTo(*curve.control1, *curve.control2, *curve.end)
        else:
            path.lineTo(*segment.end)
    return path


def _convert_to_glyph(path: Any) -> Glyph:
    path.draw(pen := OutlinePen())
    return orient_anticlockwise(pen.get_glyph(0, COORDINATE_SCALE))
