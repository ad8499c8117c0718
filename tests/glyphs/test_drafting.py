import numpy as np
import pytest

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import OperationCancelledError
from bilinear_studio.glyphs.characters import DRAFTED
from bilinear_studio.glyphs.drafting import Drafter, draft_font
from bilinear_studio.glyphs.drafting.descriptors import (
    AREA,
    DESCRIPTOR_SIZE,
    compute_frame_scale,
    describe_glyphs,
)
from bilinear_studio.glyphs.drafting.drafter import COMMAND_METHOD_NAMES
from bilinear_studio.glyphs.font_metrics import measure_stem_slant
from bilinear_studio.glyphs.outlines import (
    compute_bounds,
    get_cubics,
    get_line_mask,
    make_polygon,
    slant_glyph,
    transform_glyph,
)
from bilinear_studio.glyphs.raster import rasterise
from bilinear_studio.glyphs.typeface import Glyph, Typeface
from bilinear_studio.io.fonts.library import bundled_library

FONTS = {font.name: font for font in bundled_library().typefaces}
SANS, SERIF, MONO = FONTS["Arimo Regular"], FONTS["Tinos Regular"], FONTS["Cousine Regular"]


@pytest.fixture(scope="module")
def drafter():
    others = [font for name, font in FONTS.items() if not name.startswith(("Arimo", "Tinos", "Cousine"))]
    return Drafter(others[::3])


def select_glyphs(font, characters="HOSaegno"):
    return {c: font.glyphs[c] for c in characters}


def make_rectangle(left, bottom, right, top):
    return make_polygon([(left, bottom), (right, bottom), (right, top), (left, top)])


def make_block_font(stem, height=0.7):
    upright, bar = make_rectangle(0.05, 0, 0.05 + stem, height), make_rectangle(0.05, 0, 0.5, stem)
    ell = Glyph((upright, bar), 0.55)
    return {"I": Glyph((upright,), stem + 0.1), "L": ell}


def sum_ink(drafts):
    return sum(rasterise(draft.glyph, 64).sum() for draft in drafts.values())


def test_describe_glyphs_preserves_area_when_contours_overlap():
    [ell] = describe_glyphs([make_block_font(0.1)["L"]], [0.0])
    assert ell.metrics[AREA] == pytest.approx(0.105)
    assert ell.image.shape == (DESCRIPTOR_SIZE * DESCRIPTOR_SIZE,)
    assert ell.image.sum() / compute_frame_scale(ell.metrics).prod() == pytest.approx(0.105, rel=0.01)


@pytest.mark.parametrize("font", [SANS, SERIF], ids=lambda font: font.name)
def test_draft_overlaps_true_glyphs_of_unseen_family(drafter, font):
    drafts = drafter.draft(select_glyphs(font), "BDEPRbdhmpu")
    drafted_ink, true_ink = (
        np.array([rasterise(glyph, 128) for glyph in glyphs]) > 0.5
        for glyphs in ([draft.glyph for draft in drafts.values()], select_glyphs(font, drafts).values())
    )
    assert (drafted_ink & true_ink).sum() / (drafted_ink | true_ink).sum() > 0.7
    assert np.mean([abs(d.glyph.advance / font.glyphs[c].advance - 1) for c, d in drafts.items()]) < 0.07


def test_draft_snaps_heights_and_stems_to_examples(drafter):
    cap_height = compute_bounds(SANS.glyphs["H"])[3]
    stem = np.diff(np.unique(SANS.glyphs["H"].contours[0][:, 0, 0].round(4)))[0]
    for draft in drafter.draft(select_glyphs(SANS), "EFL").values():
        [contour] = draft.glyph.contours
        assert compute_bounds(draft.glyph)[1::2] == pytest.approx((0, cap_height), abs=1e-3)
        assert get_line_mask(contour).all()
        assert np.abs(np.diff(get_cubics(contour)[:, ::3], axis=1)).min(axis=2).max() < 1e-3
        assert np.diff(np.unique(contour[:, 0, 0].round(3)))[0] == pytest.approx(stem, abs=0.003)


def test_draft_preserves_slant(drafter):
    drafts = drafter.draft({c: slant_glyph(glyph, 0.21) for c, glyph in select_glyphs(SANS).items()}, "EL")
    assert measure_stem_slant({c: draft.glyph for c, draft in drafts.items()}) == pytest.approx(
        0.21, abs=0.005
    )


def test_draft_gives_equal_advances_only_when_monospaced(drafter):
    assert {d.glyph.advance for d in drafter.draft(select_glyphs(MONO), "iW.1").values()} == {
        MONO.glyphs["H"].advance
    }
    narrow, wide = drafter.draft(select_glyphs(SANS, "nu"), "iW").values()
    assert wide.glyph.advance > 2 * narrow.glyph.advance


def test_draft_covers_all_characters_with_font_weights_from_one_example():
    drafts = Drafter(list(FONTS.values())[1::24]).draft(select_glyphs(SERIF, "a"), DRAFTED)
    assert "".join(drafts) == DRAFTED
    for draft in drafts.values():
        names, weights = zip(*draft.leans_on, strict=True)
        assert np.isfinite(np.concatenate(draft.glyph.contours)).all()
        assert set(names) <= set(FONTS)
        assert sum(weights) == pytest.approx(1)
        assert list(weights) == sorted(weights, reverse=True)
    assert compute_bounds(drafts["7"].glyph)[1] > -0.03


def test_alternatives_include_single_and_double_storey_g(drafter):
    assert {len(d.glyph.contours) for d in drafter.alternatives(select_glyphs(SANS), "g")} >= {2, 3}


def test_draft_adds_ink_when_shifted_towards_bold():
    small = Drafter([SERIF, SANS, FONTS["Arimo Bold"]])
    shift = {"Arimo Bold": 1.0, "Arimo Regular": -1.0}
    assert sum_ink(small.draft(select_glyphs(SANS), "Eb", shift=shift)) > 1.2 * sum_ink(
        small.draft(select_glyphs(SANS), "Eb")
    )


def test_draft_font_matches_example_size_with_one_training_font():
    examples = {
        c: transform_glyph(g, np.eye(2) * 0.8, advance=g.advance * 0.8)
        for c, g in select_glyphs(SANS).items()
    }
    drafts = draft_font(Typeface("Small", examples), [SANS], "HR")
    assert list(drafts) == ["R"]
    assert compute_bounds(drafts["R"].glyph) == pytest.approx(
        np.array(compute_bounds(SANS.glyphs["R"])) * 0.8, abs=0.006
    )


def test_draft_accepts_training_fonts_with_missing_characters():
    library = [
        Typeface("Capitals", select_glyphs(SANS, "HOE")),
        Typeface("Small", select_glyphs(SERIF, "nob7")),
    ]
    drafts = Drafter(library).draft(select_glyphs(MONO, "Hn"), "Eb7z")
    assert {c: d.leans_on[0][0] for c, d in drafts.items()} == {"E": "Capitals", "b": "Small", "7": "Small"}


@pytest.mark.parametrize("examples", [{}, {"H": Glyph((), 0.5)}, {"Ж": SANS.glyphs["H"]}])
def test_draft_rejects_examples_without_library_character(drafter, examples):
    with pytest.raises(InputError, match="no letter in common"):
        drafter.draft(examples, "A")


def test_draft_propagates_cancellation(drafter):
    def raise_cancelled(fraction):
        raise OperationCancelledError

    with pytest.raises(OperationCancelledError):
        drafter.draft(select_glyphs(SANS), "AB", progress=raise_cancelled)


def test_draft_ignores_outlier_examples(drafter):
    outliers = {
        "E": Glyph((make_rectangle(0, 0, 0.4, 0.05),), 0.5),
        "T": Glyph((make_rectangle(0, 0, 0.4, 0),), 0.5),
    }
    with_outliers, without_outliers = (
        drafter.draft(select_glyphs(SANS) | extra_glyphs, "F")["F"].glyph for extra_glyphs in (outliers, {})
    )
    assert compute_bounds(with_outliers) == pytest.approx(compute_bounds(without_outliers))


def test_draft_gives_capitals_when_examples_are_all_caps(drafter):
    drafts = drafter.draft(select_glyphs(SANS, "HO") | {"o": SANS.glyphs["O"]}, "Rr")
    assert compute_bounds(drafts["r"].glyph) == pytest.approx(compute_bounds(drafts["R"].glyph), abs=0.005)


def test_draft_rejects_unknown_method(drafter):
    with pytest.raises(InputError, match="outlines, hybrid, combination, asymmetric, pixel, got 'paper'"):
        drafter.draft(select_glyphs(SANS), "A", method="paper")


def test_command_method_names_select_registered_methods():
    assert COMMAND_METHOD_NAMES == {"default": "outlines", "paper": "hybrid"}
