import json
from dataclasses import replace

import numpy as np
import pytest

from bilinear_studio.glyphs.accents import compose_accents
from bilinear_studio.glyphs.drafting import Drafter
from bilinear_studio.glyphs.font_metrics import has_serifs, measure_stem_slant
from bilinear_studio.glyphs.outlines import compute_bounds, get_line_mask
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.glyphs.styling import Style, Styler
from bilinear_studio.glyphs.styling.interpolation import GlyphInterpolator, generate_sweeps
from bilinear_studio.glyphs.styling.style import StyleSpace
from bilinear_studio.io.fonts.library import bundled_library

FONTS = {face.name: face for face in bundled_library().typefaces}
DRAFTER = Drafter(bundled_library().typefaces[::7])
FRAME = Frame.square(64, 0.4)
EXTREMES = [Style(weight=-1), Style(weight=1), Style(width=-1), Style(width=1), Style(weight=1, slant=12)]


def make_styler(name="Arimo Regular", example_characters="", locked=""):
    glyphs = dict(FONTS[name].glyphs)
    return Styler(
        DRAFTER, glyphs | compose_accents(glyphs, "éñ"), {c: glyphs[c] for c in example_characters}, locked
    )


def measure_stem_width(glyphs):
    left, _, right, _ = compute_bounds(glyphs["l"])
    return right - left


def compute_frame_overlap(first, second):
    a, b = rasterise(first, FRAME), rasterise(second, FRAME)
    return np.minimum(a, b).sum() / np.maximum(a, b).sum()


def test_style_round_trips_through_json():
    style = Style(0.5, -1, 8, 0.2, (1, 0, -2), (("Jost Regular", 0.5),), True)
    restored = Style.from_json(json.loads(json.dumps(style.to_json())))
    assert restored == style
    assert hash(restored) == hash(style)


def test_spacing_changes_only_side_bearings():
    styler = make_styler()
    before, after = styler.glyphs["n"], styler.apply(Style(spacing=1), "n")["n"]
    assert np.subtract(compute_bounds(after), compute_bounds(before)) == pytest.approx(
        [0.03, 0, 0.03, 0], abs=1e-6
    )
    assert after.advance == pytest.approx(before.advance + 0.06)


def test_neutral_style_returns_same_glyphs():
    styler = make_styler()
    assert styler.apply(Style(own_letters=True)) == styler.glyphs


def test_weight_changes_stem_width_and_width_preserves_it():
    styler = make_styler()
    light, bold, narrow, wide = (styler.apply(style, "ln") for style in EXTREMES[:4])
    original_width, advance = measure_stem_width(styler.glyphs), styler.glyphs["n"].advance
    assert measure_stem_width(light) < 0.65 * original_width
    assert measure_stem_width(bold) > 1.5 * original_width
    assert narrow["n"].advance < 0.85 * advance
    assert wide["n"].advance > 1.2 * advance
    assert [measure_stem_width(narrow), measure_stem_width(wide)] == pytest.approx(
        [original_width, original_width], rel=0.1
    )


def test_slant_adds_degrees_to_upright_and_italic_fonts():
    for name in ("Arimo Regular", "Arimo Italic"):
        styler = make_styler(name)
        angles = np.arctan(
            [measure_stem_slant(styler.glyphs), measure_stem_slant(styler.apply(Style(slant=8), "Hl"))]
        )
        assert np.degrees(angles[1] - angles[0]) == pytest.approx(8, abs=0.1)


@pytest.mark.parametrize("style", EXTREMES)
def test_apply_preserves_heights_and_lines(style):
    styler = make_styler()
    for character, glyph in styler.apply(style, "HEzlx").items():
        before = styler.glyphs[character]
        assert compute_bounds(glyph)[1::2] == pytest.approx(compute_bounds(before)[1::2], abs=0.003)
        if character in "HEzl":
            assert [get_line_mask(c).sum() for c in glyph.contours] == [len(c) for c in before.contours]


@pytest.mark.parametrize("name", ["League Spartan Regular", "Inter SemiBold", "Bodoni Moda Medium"])
def test_apply_preserves_contour_count_and_matches_preview(name):
    styler = make_styler(name)
    for style in EXTREMES:
        for character, glyph in styler.apply(style, "hnuego\u201c").items():
            assert len(glyph.contours) == len(styler.glyphs[character].contours), (style, character)
            assert compute_frame_overlap(glyph, styler.preview(style, character)[character]) > 0.99


def test_apply_changes_examples_only_on_request_and_never_locked_glyphs():
    styler, style = make_styler(example_characters="Hn", locked="o"), Style(weight=1, serif=1)
    for requested_style, expected_unchanged in ((style, "Hno"), (replace(style, own_letters=True), "o")):
        assert [
            c for c, glyph in styler.apply(requested_style, "Hnoe").items() if glyph is styler.glyphs[c]
        ] == list(expected_unchanged)


def test_apply_recomposes_accented_letters():
    styler = make_styler(example_characters="n")
    styled = styler.apply(Style(width=1), "eéñ")
    assert styled["é"].advance == styled["e"].advance > styler.glyphs["e"].advance
    assert styled["ñ"].advance == styler.glyphs["n"].advance


@pytest.mark.parametrize("own_letters", [False, True])
def test_apply_preserves_monospaced_advance(own_letters):
    style = Style(weight=0.7, width=0.5, own_letters=own_letters)
    styled = make_styler("Cousine Regular", "Hn").apply(style, 'Hn im"é')
    assert np.ptp([glyph.advance for glyph in styled.values()]) < 1e-9


def test_serif_adds_and_removes_serifs():
    for name, serif in (("Arimo Regular", 1), ("Tinos Regular", -1)):
        styler = make_styler(name, "nEoaRs")
        assert has_serifs(styler.glyphs["H"]) == (serif < 0)
        assert has_serifs(styler.apply(Style(serif=serif), "H")["H"]) == (serif > 0)


def test_blend_approaches_target_font():
    styler, target = (
        make_styler(example_characters="Hnoaes"),
        max(DRAFTER.library, key=lambda face: face.glyphs["n"].advance),
    )
    advances = [
        styler.apply(Style(blend=((target.name, weight),)), "h")["h"].advance for weight in (0, 0.5, 1)
    ]
    assert advances == sorted(advances)
    assert advances[-1] == pytest.approx(target.glyphs["h"].advance, rel=0.15)


@pytest.mark.parametrize("count", [0, 1, 2, 12])
def test_compute_shift_sums_to_zero_for_any_library_size(count):
    style = Style(serif=1, coefficients=(1, -2, 1), blend=((DRAFTER.library[0].name, 1), ("Removed", 1)))
    shift = StyleSpace(DRAFTER.library[:count]).compute_shift(FONTS["Tinos Bold"].glyphs, style)
    assert sum(shift.values()) == pytest.approx(0, abs=1e-6)
    assert bool(shift) == (count > 1)


def test_sweep_equals_drafts_at_stops():
    styler, stops = (
        make_styler(example_characters="Hnoaes"),
        {x: Style(coefficients=(x, 0, 0)) for x in (0, 2, -2)},
    )
    *_, sweep = generate_sweeps(styler, stops, "h d")
    for stop, style in stops.items():
        assert (
            compute_frame_overlap(sweep.interpolate_glyphs(stop)["d"], styler.apply(style, "d")["d"]) > 0.999
        )
    ink = [rasterise(sweep.interpolate_glyphs(x)["h"], FRAME).sum() for x in (-2, -1, 0, 1, 2)]
    assert ink == sorted(ink)


def test_glyph_interpolator_is_continuous_and_switches_when_topologies_differ():
    sans, serif = FONTS["Arimo Regular"].glyphs, FONTS["Tinos Regular"].glyphs
    assert (
        compute_frame_overlap(GlyphInterpolator(sans["R"], serif["R"]).interpolate_glyph(0.01), sans["R"])
        > 0.95
    )
    assert GlyphInterpolator(sans["g"], serif["g"]).interpolate_glyph(0.6) is serif["g"]
