"""Painting the layers of the view through a `ViewProjection`. All lengths are in pixels."""

from collections.abc import Collection

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform

from bilinear_studio.core.linalg import sample_farthest_points
from bilinear_studio.documents.surfaces.fitting import ClassFit
from bilinear_studio.documents.surfaces.queries import SurfaceQueryResult
from bilinear_studio.documents.surfaces.state import SampleSet, subsample_rows
from bilinear_studio.gui import theme
from bilinear_studio.gui.panes.surfaces.camera import ViewProjection
from bilinear_studio.gui.widgets.image import to_qpolygon

_MAX_SAMPLES = 2500
_MAX_PATCHES = 300
_MAX_REGION_POINTS = 500
_MAX_LEGEND_ENTRIES = 12
_MAX_AXIS_NAME_WIDTH = 120
_MIN_TICK_SPACING = 64
_TICK_MARGIN = 28
_DISC_OVERLAP = 1.2
_SHADE_COUNT = 64
_LIGHT_DIRECTION = np.array([-0.4, -0.55, 0.73])
_UNIT_DISC = to_qpolygon(np.array([[np.cos(angle), np.sin(angle)] for angle in np.arange(8) * np.pi / 4]))
_Alignment = Qt.AlignmentFlag


def create_pen(colour: str | QColor, width: float = 1, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
    return QPen(QColor(colour), width, style, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin)


def get_class_colour(label: int) -> str:
    colours = theme.get_colours()
    palette = (colours.style, colours.fourth, colours.third, "#9b87f5", "#8dc153", "#ee6677")
    return palette[label % len(palette)]


def paint_axes(painter: QPainter, projection: ViewProjection, size: QSize) -> None:
    """Paint grid lines if the view shows two columns, and otherwise an orientation indicator."""
    painter.setFont(theme.get_small_font())
    if projection.basis.is_3d or min(projection.basis.axes) < 0:
        _paint_orientation(painter, projection, size.height())
    else:
        _paint_grid(painter, projection, size.width(), size.height())


def compute_ticks(projection: ViewProjection, screen_axis: int, length: int) -> list[tuple[float, str]]:
    """Return the pixel and label of each round value along x (`screen_axis` 0) or y (1) of a 2-D view."""
    column = projection.basis.axes[screen_axis]
    centre = projection.basis.centre[column]
    origin = projection.origin[screen_axis]
    scale = projection.basis.matrix[column, screen_axis] * projection.matrix[screen_axis, screen_axis]
    min_step = _MIN_TICK_SPACING / abs(scale)
    magnitude = 10.0 ** int(np.floor(np.log10(min_step)))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)
    low, high = np.sort(centre + (np.array([_TICK_MARGIN, length - _TICK_MARGIN]) - origin) / scale) / step
    values = np.arange(np.ceil(low), high) * step + 0.0  # The addition turns -0 into 0.
    return [(origin + (value - centre) * scale, f"{value:.10g}".replace("-", "−")) for value in values]


def paint_surfaces(
    painter: QPainter, projection: ViewProjection, class_fits: Collection[ClassFit], disc_count: int
) -> None:
    """Paint curves as lines, 2-D surfaces as about `disc_count` shaded discs in all, and others as dots."""
    disc_sets = []
    for fit in class_fits:
        node_count = disc_count // len(class_fits) + 1 if fit.dimension == 2 else len(fit.nodes)
        colour = get_class_colour(fit.label)
        pixels = projection.project_points(fit.nodes[:node_count])
        tangents = projection.project_vectors(fit.tangents[:node_count])
        tangents *= np.sqrt(len(fit.nodes) / len(pixels))  # Fewer discs must be larger.
        if fit.dimension == 1:
            half_lengths = 0.6 * tangents[:, 0, :2]
            painter.setPen(create_pen(colour, 3))
            painter.drawLines(_create_lines(pixels[:, :2] - half_lengths, pixels[:, :2] + half_lengths))
        elif fit.dimension == 2:
            disc_sets.append((pixels, _DISC_OVERLAP * tangents, _compute_shades(QColor(colour), tangents)))
        else:
            _paint_dots(painter, projection, pixels, colour, diameter=7, opacity=0.3)
    if disc_sets:
        _paint_discs(painter, *map(np.concatenate, zip(*disc_sets, strict=True)))


def paint_samples(painter: QPainter, projection: ViewProjection, samples: SampleSet) -> None:
    pixels = projection.project_points(subsample_rows(samples.points, _MAX_SAMPLES))
    labels = subsample_rows(samples.labels, _MAX_SAMPLES)
    diameter = 4 if len(pixels) < 500 else 3
    for label in np.unique(labels).tolist():
        colour = get_class_colour(label) if samples.source.has_classes else theme.get_colours().text
        _paint_dots(painter, projection, pixels[labels == label], colour, diameter=diameter, opacity=0.85)


def paint_patches(painter: QPainter, projection: ViewProjection, fit: ClassFit) -> None:
    """Paint each prototype with its first two principal axes, as in figures 4b and 5b."""
    surface = fit.surface
    colour = theme.get_colours().content
    indices = subsample_rows(np.arange(fit.patch_count), _MAX_PATCHES)
    centres = projection.project_points(surface.centres[indices])
    axes = surface.axes[indices, :2] * surface.spreads[indices, :2, None] * surface.units
    half_axes = projection.project_vectors(axes)[..., :2]
    if fit.dimension == 1:
        half_axes *= 0.5  # A full-length tangent would protrude from a bend.
    for mask, opacity in _split_by_depth(projection, centres):
        midpoints = centres[mask, None, :2]
        painter.setPen(
            create_pen(theme.with_opacity(colour, opacity), 1.1 if projection.basis.is_3d else 1.5)
        )
        painter.drawLines(_create_lines(midpoints - half_axes[mask], midpoints + half_axes[mask]))
    _paint_dots(painter, projection, centres, colour, diameter=4 if len(centres) > 40 else 7, opacity=1)


def paint_influence(painter: QPainter, projection: ViewProjection, fit: ClassFit) -> None:
    """Paint a circle of one standard deviation around each patch, omitting those that overlap heavily."""
    surface = fit.surface
    colour = theme.get_colours().content
    centres = projection.project_points(surface.centres)
    radii = surface.radii * np.linalg.norm(projection.project_vectors(np.diag(surface.units)), 2)
    indices, _ = sample_farthest_points(centres, _MAX_PATCHES, 1.5 * float(np.median(radii)))
    centres = centres[indices]
    radii = radii[indices]
    painter.setBrush(Qt.BrushStyle.NoBrush if projection.basis.is_3d else theme.with_opacity(colour, 0.05))
    for mask, opacity in _split_by_depth(projection, centres):
        painter.setPen(create_pen(theme.with_opacity(colour, 0.4 * opacity)))
        for (x, y, _), radius in zip(centres[mask].tolist(), radii[mask].tolist(), strict=True):
            painter.drawEllipse(QPointF(x, y), radius, radius)


def paint_legend(painter: QPainter, classes: tuple[str, ...], width: int) -> None:
    for label, name in enumerate(classes[:_MAX_LEGEND_ENTRIES]):
        painter.setPen(create_pen(get_class_colour(label), 9))
        painter.drawPoint(QPointF(width - 12, 16 + 18 * label))
        painter.setPen(QColor(theme.get_colours().muted))
        text_box = QRectF(width - 164, 7 + 18 * label, 140, 18)
        painter.drawText(text_box, _Alignment.AlignRight | _Alignment.AlignVCenter, name)


def paint_query_result(painter: QPainter, projection: ViewProjection, result: SurfaceQueryResult) -> None:
    colours = theme.get_colours()
    accent = colours.third if result.label is None else get_class_colour(result.label)
    painter.setPen(create_pen(theme.with_opacity(colours.text, 0.7), 1.2, Qt.PenStyle.DashLine))
    for guide in result.guides:
        painter.drawPolyline(to_qpolygon(projection.project_points(guide)[:, :2]))
    if len(result.region_points):
        region_points = subsample_rows(np.asarray(result.region_points), _MAX_REGION_POINTS)
        painter.setPen(create_pen(theme.with_opacity(accent, 0.8), 7))
        painter.drawPoints(to_qpolygon(projection.project_points(region_points)[:, :2]))
    for colour, width in ((colours.card, 7), (accent, 4)):
        painter.setPen(create_pen(colour, width))
        for path in result.paths:
            painter.drawPolyline(to_qpolygon(projection.project_points(path)[:, :2]))
    for points, fill, radius in ((result.input_points, colours.card, 4), (result.output_points, accent, 6)):
        painter.setPen(create_pen(colours.text, 1.5))
        painter.setBrush(QColor(fill))
        for point in points:
            painter.drawEllipse(QPointF(*projection.project_points(point)[:2]), radius, radius)


def _paint_grid(painter: QPainter, projection: ViewProjection, width: int, height: int) -> None:
    colours = theme.get_colours()
    x_ticks = compute_ticks(projection, 0, width)
    y_ticks = compute_ticks(projection, 1, height)
    painter.setPen(create_pen(theme.with_opacity(colours.line, 0.5)))
    painter.drawLines([QLineF(x, 0, x, height - 18) for x, _ in x_ticks])
    painter.drawLines([QLineF(0, y, width, y) for y, _ in y_ticks])
    painter.setPen(create_pen(colours.muted))
    for x, text in x_ticks:
        painter.drawText(QRectF(x - 50, height - 16, 100, 16), _Alignment.AlignCenter, text)
    for y, text in y_ticks:
        painter.drawText(QPointF(2, y - 3), text)
    painter.setPen(create_pen(colours.text))
    x_name, y_name = _elide_axis_names(painter, projection)
    painter.drawText(
        QRectF(0, 0, width - 2, height - 18), _Alignment.AlignRight | _Alignment.AlignBottom, x_name
    )
    painter.drawText(QRectF(2, 0, width, 16), _Alignment.AlignLeft, y_name)


def _paint_orientation(painter: QPainter, projection: ViewProjection, height: int) -> None:
    origin = np.array([52.0, height - 46])
    directions = projection.matrix[:, :2] / projection.pixels_per_unit
    painter.setPen(create_pen(theme.get_colours().muted))
    for name, direction in zip(_elide_axis_names(painter, projection), directions, strict=False):
        painter.drawLine(QPointF(*origin), QPointF(*origin + 24 * direction))
        width = painter.fontMetrics().horizontalAdvance(name)
        x, y = origin + direction * (30 + width / 2, 34)
        painter.drawText(QRectF(max(0, x - width / 2), y - 9, width + 2, 18), _Alignment.AlignCenter, name)


def _elide_axis_names(painter: QPainter, projection: ViewProjection) -> list[str]:
    metrics = painter.fontMetrics()
    return [
        metrics.elidedText(name, Qt.TextElideMode.ElideRight, _MAX_AXIS_NAME_WIDTH)
        for name in projection.basis.names
    ]


def _compute_shades(base_colour: QColor, tangents: np.ndarray) -> np.ndarray:
    """Return the `QColor` [M] of each disc with these `tangents` [M, 2, 3], lit from the upper left."""
    normals = np.cross(tangents[:, 0], tangents[:, 1])
    normals *= np.sign(normals[:, 2:]) / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)
    lightness_range = (0.36, 0.82) if theme.get_colours() is theme.LIGHT else (0.17, 0.58)
    palette = [
        QColor.fromHslF(base_colour.hslHueF(), 0.75 * base_colour.hslSaturationF(), lightness)
        for lightness in np.linspace(*lightness_range, _SHADE_COUNT)
    ]
    brightness = (normals @ _LIGHT_DIRECTION).clip(0, 1) ** 1.5
    shades: np.ndarray = np.array(palette, object)[((_SHADE_COUNT - 1) * brightness).astype(int)]
    return shades


def _paint_discs(painter: QPainter, pixels: np.ndarray, tangents: np.ndarray, shades: np.ndarray) -> None:
    """Paint opaque discs from back to front on one translucent layer, so that overlaps are invisible."""
    layer = QImage(painter.window().size(), QImage.Format.Format_ARGB32_Premultiplied)
    layer.setDevicePixelRatio(painter.device().devicePixelRatioF())
    layer.fill(0)
    order = np.argsort(pixels[:, 2])
    transforms = np.hstack([tangents[:, 0, :2], tangents[:, 1, :2], pixels[:, :2]])[order].tolist()
    with QPainter(layer) as layer_painter:
        layer_painter.setPen(Qt.PenStyle.NoPen)
        for transform, shade in zip(transforms, shades[order], strict=True):
            layer_painter.setTransform(QTransform(*transform))
            layer_painter.setBrush(shade)
            layer_painter.drawConvexPolygon(_UNIT_DISC)
    painter.setOpacity(0.85)
    painter.drawImage(0, 0, layer)
    painter.setOpacity(1)


def _paint_dots(
    painter: QPainter,
    projection: ViewProjection,
    pixels: np.ndarray,
    colour: str,
    *,
    diameter: float,
    opacity: float,
) -> None:
    """Copy one sprite to each of `pixels` [N, 3], which is many times faster than drawing each dot."""
    pixel_ratio = painter.device().devicePixelRatioF()
    side = round((diameter + 2) * pixel_ratio)
    for mask, depth_opacity in _split_by_depth(projection, pixels):
        sprite = QImage(side, side, QImage.Format.Format_ARGB32_Premultiplied)
        sprite.fill(0)
        with QPainter(sprite) as sprite_painter:
            sprite_painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            dot_colour = theme.with_opacity(colour, opacity * depth_opacity)
            sprite_painter.setPen(create_pen(dot_colour, diameter * pixel_ratio))
            sprite_painter.drawPoint(QPointF(side / 2, side / 2))
        sprite.setDevicePixelRatio(pixel_ratio)
        for x, y in (pixels[mask, :2] - side / pixel_ratio / 2).tolist():
            painter.drawImage(QPointF(x, y), sprite)


def _split_by_depth(projection: ViewProjection, pixels: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Return the mask [N] and the opacity of each depth layer of `pixels` [N, 3], from back to front."""
    if projection.occluders is not None:
        is_occluded = projection.compute_occlusion_mask(pixels)
        return [(is_occluded, 0.12), (~is_occluded, 1.0)]
    if not projection.basis.is_3d:
        return [(np.ones(len(pixels), bool), 1.0)]
    layer_indices = np.digitize(pixels[:, 2] / projection.pixels_per_unit, [-0.45, -0.15, 0.15])
    return [(layer_indices == index, opacity) for index, opacity in enumerate((0.16, 0.3, 0.65, 1.0))]


def _create_lines(starts: np.ndarray, ends: np.ndarray) -> list[QLineF]:
    return [QLineF(*line) for line in np.concatenate([starts, ends], axis=-1).reshape(-1, 4).tolist()]
