import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from bilinear_studio.glyphs.model_comparison import compute_overlap
from bilinear_studio.glyphs.outlines import (
    compute_bounds,
    compute_signed_area,
    flatten_contour,
    get_line_mask,
    make_polygon,
)
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.tracing import trace
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts.library import demo_typeface

FRAME = Frame.square(200)
ELL = np.array([(-0.203, 0), (0.251, 0), (0.251, 0.082), (-0.11, 0.082), (-0.11, 0.703), (-0.203, 0.703)])


def render_disc(radius, frame=FRAME):
    x, y = np.moveaxis(frame.to_ems(np.indices(frame.shape).transpose(1, 2, 0)), -1, 0)
    return np.clip(0.5 + (radius - np.hypot(x - 0.011, y - 0.3)) * frame.scale, 0, 1)


@pytest.mark.parametrize("slant", [0, 0.2])
@pytest.mark.parametrize(("is_aliased", "max_pixel_error"), [(False, 0.2), (True, 1.0)])
def test_trace_gives_straight_stems_and_sharp_corners(slant, is_aliased, max_pixel_error):
    corners = ELL @ [[1, 0], [slant, 1]]
    ink = rasterise(Glyph((make_polygon(corners),), 0.6), FRAME)
    (contour,) = trace(ink > 0.5 if is_aliased else ink, FRAME).contours
    assert len(contour) == 6
    assert get_line_mask(contour).all()
    assert np.abs(contour[:, None, 0] - corners).max(-1).min(0).max() < max_pixel_error / FRAME.scale
    sides = np.abs(contour[:, 1] - contour[:, 0]) < 1e-12
    assert sides.sum(axis=0).tolist() == [0 if slant else 3, 3]


def test_trace_finds_corners_at_any_subpixel_offset():
    for offset in np.indices((4, 4)).reshape(2, -1).T / 4 / FRAME.scale:
        (contour,) = trace(rasterise(Glyph((make_polygon(ELL + offset),), 0.6), FRAME), FRAME).contours
        assert get_line_mask(contour).tolist() == [True] * 6


@pytest.mark.parametrize("size", [100, 200, 1000])
def test_trace_gives_ring_nodes_only_at_extrema(size):
    frame = Frame.square(size)
    outer, inner = sorted(
        trace(render_disc(0.3, frame) - render_disc(0.2, frame), frame).contours, key=compute_signed_area
    )[::-1]
    assert compute_signed_area(outer) > 0 > compute_signed_area(inner)
    for contour, radius in ((outer, 0.3), (inner, 0.2)):
        assert len(contour) == 4
        assert np.abs(contour[:, 1] - contour[:, 0]).min(axis=1).max() < 1e-12
        assert np.abs(np.hypot(*(flatten_contour(contour) - (0.011, 0.3)).T) - radius).max() < 0.002


def test_trace_removes_noise_but_keeps_full_stop():
    ink = render_disc(0.3)
    ink[5:7, 5:7], ink[100:102, 100:102] = 1, 0
    assert len(trace(ink, FRAME).contours) == 1
    assert len(trace(render_disc(0.015), FRAME).contours) == 1


def test_trace_handles_blank_and_full_images():
    assert trace(np.zeros(FRAME.shape), FRAME, 0.4).contours == ()
    assert compute_bounds(trace(np.ones(FRAME.shape), FRAME)) == pytest.approx(
        (-0.625, -0.3125, 0.625, 0.9375), abs=0.003
    )


@pytest.mark.parametrize("character", "aegRS&")
def test_trace_reconstructs_letters_with_few_nodes(character):
    glyph = demo_typeface().glyphs[character]
    frame = Frame.around(glyph, 256)
    traced = trace(rasterise(glyph, frame), frame)
    assert compute_overlap(traced, glyph) > 0.98
    assert sum(map(len, traced.contours)) <= 1.3 * sum(map(len, glyph.contours))


@pytest.mark.parametrize("blur", [0, 1, 2])
def test_trace_gives_finite_outlines_for_noise(blur):
    ink = gaussian_filter(np.random.default_rng(blur).random((40, 40)), blur) > 0.5
    contours = trace(ink, Frame.square(40)).contours
    assert contours
    assert all(np.isfinite(contour).all() for contour in contours)
