import ots
import pytest
import ufoLib2
from fontTools.ttLib import TTFont, newTable
from fontTools.ttLib.tables._k_e_r_n import KernTable_format_0

from bilinear_studio.glyphs.outlines import transform_glyph
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts.kerning import draft_kerning, read_original_kerning
from bilinear_studio.io.fonts.library import demo_typeface
from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.fonts.writing import write_font

GLYPHS = {character: demo_typeface().glyphs[character] for character in "AHTVnor."}


def read_pairs(path):
    return read_original_kerning(read_font(path).original).pairs


def test_draft_kerning_tightens_open_pairs_but_not_straight_ones():
    kerning = draft_kerning(GLYPHS)
    assert all(-0.15 < kerning[pair] < -0.02 for pair in ("AV", "To", "r."))
    assert not {"HH", "nn", "no"} & kerning.keys()
    slanted = {c: transform_glyph(glyph, ((1, 0.2), (0, 1))) for c, glyph in GLYPHS.items()}
    assert draft_kerning(slanted)["AV"] == pytest.approx(kerning["AV"], abs=0.011)


def test_draft_kerning_keeps_accent_clear_of_neighbour():
    o = GLYPHS["o"]
    tall = Glyph((*o.contours, *transform_glyph(GLYPHS["."], offset=(0, 0.6)).contours), o.advance)
    kerning = draft_kerning(GLYPHS | {"ö": tall, "ó": o})
    assert kerning.get("Tö", 0) > kerning["Tó"] == kerning["To"]


def test_draft_kerning_is_empty_for_monospaced_font():
    glyphs = GLYPHS | dict.fromkeys("im", GLYPHS["n"])
    assert not draft_kerning({c: Glyph(glyph.contours, 0.9) for c, glyph in glyphs.items()})


@pytest.mark.parametrize("suffix", [".otf", ".woff2", ".ufo"])
def test_write_font_stores_drafted_kerning(tmp_path, suffix):
    write_font(path := tmp_path / f"out{suffix}", GLYPHS)
    assert read_pairs(path) == pytest.approx(draft_kerning(GLYPHS))


@pytest.mark.parametrize(
    ("input_suffix", "output_suffix"), [(".ttf", ".otf"), (".ufo", ".ufo"), (".otf", ".ufo")]
)
def test_write_font_keeps_original_pairs_and_adds_none_between_original_glyphs(
    source_ufo, save_font, tmp_path, input_suffix, output_suffix
):
    for name in "AV":
        source_ufo.newGlyph(name).unicodes = [ord(name)]
    source_ufo.groups["public.kern1.A"] = ["A"]
    source_ufo.kerning["public.kern1.A", "V"] = 14
    font = read_font(save_font(input_suffix))
    added = {c: glyph for c, glyph in GLYPHS.items() if c not in font.typeface.glyphs}
    write_font(path := tmp_path / f"out{output_suffix}", added, added, font.original)
    if output_suffix == ".ufo":
        assert ufoLib2.Font.open(path).kerning["T", "o"] < 0
        write_font(path := tmp_path / "built.otf", {}, original=read_font(tmp_path / "out.ufo").original)
    pairs = read_pairs(path)
    assert (pairs["AV"], pairs["Ho"]) == (0.007, -0.02) and "oo" not in pairs
    assert pairs["To"] == pytest.approx(draft_kerning(font.typeface.glyphs | added)["To"])
    assert ots.sanitize(str(path), capture_output=True).returncode == 0


def test_write_font_preserves_pairs_of_legacy_kern_table(save_font, tmp_path):
    font = TTFont(save_font(".ttf"))
    subtable = KernTable_format_0()
    del font["GPOS"]
    subtable.coverage, subtable.kernTable = 1, {("H", "o"): -60}
    font["kern"] = newTable("kern")
    font["kern"].version, font["kern"].kernTables = 0, [subtable]
    font.save(path := tmp_path / "old.ttf")
    write_font(
        output_path := tmp_path / "out.ttf", {c: GLYPHS[c] for c in "Tn"}, "Tn", read_font(path).original
    )
    assert read_pairs(output_path)["Ho"] == -0.03 and read_pairs(output_path)["To"] < 0
