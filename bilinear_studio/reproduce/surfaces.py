"""Figures 4 to 6 of the surface paper: a curve, a surface in three dimensions, and the error on a sphere."""

import numpy as np
from PIL import Image

from bilinear_studio.core.progress import Progress, scale_progress
from bilinear_studio.reproduce.plots import GREEN, PlotPanel, render_log_chart
from bilinear_studio.surfaces import shapes
from bilinear_studio.surfaces.dimension import compute_principal_values
from bilinear_studio.surfaces.learn import learn_surface
from bilinear_studio.workflows.exports.drawing import (
    CURVE_COLOUR,
    HIGHLIGHT_COLOUR,
    SECONDARY_TEXT_COLOUR,
    TEXT_COLOUR,
)
from bilinear_studio.workflows.exports.report import (
    ReportFigure,
    ReportSection,
    ReportTable,
    stack_horizontally,
)

SAMPLE_COUNTS = (25, 50, 100, 200, 400)
PUBLISHED_SAMPLE_COUNT = 50
_PUBLISHED_ERROR_RATIO = 4
"""The nearest sample's error over the surface's, at `PUBLISHED_SAMPLE_COUNT` samples."""
_NEIGHBOUR_COUNTS = (5, 10, 20, 40, 80, 160)
_VIEW_ROTATION = np.array([[0.8, -0.6, 0], [0.36, 0.48, 0.8], [-0.48, -0.64, 0.6]]).T
"""From data to (right, up, towards the viewer)."""


def reproduce_surface_learning(progress: Progress) -> ReportSection:
    """Draw figures 4 to 6, and measure the error of nearest-point queries on a sphere."""
    flat = shapes.error_curve(
        shapes.SPHERE, SAMPLE_COUNTS, method="paper", progress=scale_progress(progress, 0, 0.5)
    )
    curved = shapes.error_curve(
        shapes.SPHERE, SAMPLE_COUNTS, method="default", progress=scale_progress(progress, 0.5, 1)
    )
    errors = {"nearest sample": flat.nearest, "flat patches": flat.surface, "curved patches": curved.surface}
    error_rows = [
        (count, *(f"{values[index]:.2g}" for values in errors.values()))
        for index, count in enumerate(SAMPLE_COUNTS)
    ]
    flat_ratio = _get_error_ratio(flat)
    verdict = "reproduces" if flat_ratio >= _PUBLISHED_ERROR_RATIO else "does not reproduce"
    ratio_rows = [
        ("flat patches (the paper)", _PUBLISHED_ERROR_RATIO, round(flat_ratio, 1), verdict),
        ("curved patches (the default)", "", round(_get_error_ratio(curved)), ""),
    ]
    return ReportSection(
        "Learning surfaces (the surface paper's figures 4 to 6)",
        [
            _create_curve_figure(),
            _create_sheet_figure(),
            _create_sphere_figure(errors),
            "How many times smaller the error is than the nearest sample's, "
            f"with {PUBLISHED_SAMPLE_COUNT} samples:",
            ReportTable("surface-gain", ("Method", "Published", "Computed", "Verdict"), ratio_rows),
            "Mean squared errors, as the median of three sets of samples. The paper does not say how far "
            f"its queries lay from the sphere; these lie within {shapes.SPHERE.reach:g} of its radius.",
            ReportTable("surface-errors", ("Samples", *errors), error_rows),
        ],
    )


def _get_error_ratio(curve: shapes.ErrorCurve) -> float:
    index = SAMPLE_COUNTS.index(PUBLISHED_SAMPLE_COUNT)
    return float(curve.nearest[index] / curve.surface[index])


def _create_curve_figure() -> ReportFigure:
    samples = shapes.CURVE.sample(200)
    surface = learn_surface(samples, method="paper", dimension=1, patches=16, neighbours=20)
    titles = (
        "a) 200 samples",
        "b) 16 patches and their influence",
        "c) 2,000 points projected",
        "d) The same, on curved patches",
    )
    panels = [PlotPanel.from_points(title, 1.15 * samples) for title in titles]
    sample_panel, patch_panel, flat_panel, curved_panel = panels
    sample_panel.draw_dots(samples, TEXT_COLOUR, radius=2.2, opacity=0.8)
    patch_panel.draw_dots(samples, SECONDARY_TEXT_COLOUR, radius=1.5, opacity=0.5)
    for centre, radius in zip(surface.centres, surface.radii, strict=True):
        patch_panel.draw_disc(centre, 2 * radius, HIGHLIGHT_COLOUR)
    for centre, axis in zip(surface.centres, surface.axes[:, 0] * surface.spreads, strict=True):
        patch_panel.draw_line(np.array([centre - 1.5 * axis, centre + 1.5 * axis]), CURVE_COLOUR, width=2.5)
    patch_panel.draw_dots(surface.centres, CURVE_COLOUR, radius=3.5)
    queries, _ = shapes.CURVE.queries(2000)
    flat_panel.draw_dots(surface.project(queries), CURVE_COLOUR, radius=1.6)
    curved_panel.draw_dots(learn_surface(samples).project(queries), GREEN, radius=1.6)
    caption = (
        "Figure 4, with the paper's 16 prototypes and 20 neighbours, on a curve like its own. "
        "Circles are two standard deviations of each influence function. The last panel is an addition."
    )
    return ReportFigure("surface-figure-4", caption, _render_panels(panels))


def _create_sheet_figure() -> ReportFigure:
    samples = shapes.SHEET.sample(1000)
    surface = learn_surface(samples, method="paper", dimension=2, patches=100, neighbours=25)
    rotated_samples = samples @ _VIEW_ROTATION
    projection = _VIEW_ROTATION[:, :2]
    titles = ("a) 1,000 samples", "b) Two principal components at 100 prototypes", "c) The learned surface")
    panels = [PlotPanel.from_points(title, rotated_samples[:, :2]) for title in titles]
    sample_panel, patch_panel, mesh_panel = panels
    opacities = np.interp(rotated_samples[:, 2], (-1, 1), (0.3, 0.9))
    for point, opacity in zip(rotated_samples, opacities, strict=True):
        sample_panel.draw_dots(point[None, :2], TEXT_COLOUR, radius=1.8, opacity=opacity)
    for centre, axes in zip(surface.centres, surface.axes * surface.spreads[..., None], strict=True):
        for axis, colour in zip(axes, (CURVE_COLOUR, HIGHLIGHT_COLOUR), strict=True):
            patch_panel.draw_line(np.array([centre - axis, centre + axis]) @ projection, colour)
    x, y = np.meshgrid(*[np.linspace(-0.95, 0.95, 49)] * 2)
    mesh = np.zeros((*x.shape, 3))
    for _ in range(4):  # Projection also moves points sideways, so iterate on the height at fixed x and y.
        mesh = surface.project(np.dstack([x, y, mesh[..., 2]]))
    for line in (*mesh[::2], *mesh.swapaxes(0, 1)[::2]):
        mesh_panel.draw_line(line @ projection, CURVE_COLOUR, width=1, opacity=0.75)
    caption = "Figure 5, with the paper's 25 neighbours. The last panel, a mesh laid on it, is an addition."
    return ReportFigure("surface-figure-5", caption, _render_panels(panels))


def _create_sphere_figure(errors: dict[str, np.ndarray]) -> ReportFigure:
    _, values = compute_principal_values(shapes.SPHERE.sample(1000), np.array(_NEIGHBOUR_COUNTS))
    principal_values = dict(zip(("first", "second", "third"), values.T, strict=True))
    image = stack_horizontally(
        render_log_chart("a) Mean squared error of nearest-point queries", "samples", SAMPLE_COUNTS, errors),
        render_log_chart(
            "b) Mean square root of each local principal value",
            "neighbours",
            _NEIGHBOUR_COUNTS,
            principal_values,
        ),
    )
    caption = (
        "Figure 6, on a unit sphere. Two principal values stand clear of the third: its dimension is two."
    )
    return ReportFigure("surface-figure-6", caption, image)


def _render_panels(panels: list[PlotPanel]) -> Image.Image:
    return stack_horizontally(*(panel.render_image() for panel in panels))
