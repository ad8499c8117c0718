"""Old, odd and broken fonts, and the studio's own exports opened again."""

import io
import struct
import zipfile
from contextlib import suppress

import pytest
from fontTools.colorLib.builder import buildCOLR, buildCPAL
from fontTools.ttLib import TTFont, newTable
from hypothesis import given

from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.outlines import compute_bounds, transform_glyph
from bilinear_studio.io.fonts.drawings import read_drawings
from bilinear_studio.io.fonts.originals import serialize_binary
from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.fonts.writing import write_font
from tests.damage import corrupt_bytes
from tests.io.fonts.helpers import create_bar_glyph, measure_advances, passes_sanitizer


def create_cmap_encoder(platform, offset):
    def modify_font(font):
        table = font["cmap"].getcmap(3, 1)
        table.platformID, table.platEncID = platform, 0
        table.cmap = {code + offset: name for code, name in table.cmap.items()}
        font["cmap"].tables = [table]

    return modify_font


def create_table_remover(*tags):
    return lambda font: [font.reader.tables.pop(tag) and font.tables.pop(tag, None) for tag in tags]


def add_colour_tables(font):
    font["COLR"], font["CPAL"] = buildCOLR({"n": [("l_l", 0)]}), buildCPAL([[(1, 0, 0, 1)]])


def keep_only_colour_glyphs(font):
    add_colour_tables(font)
    for table in font["cmap"].tables:
        table.cmap = {ord("n"): "n"}


def add_signature(font):
    font["DSIG"] = newTable("DSIG")
    vars(font["DSIG"]).update(ulVersion=1, usFlag=0, usNumSigs=0, signatureRecords=[])


@pytest.fixture
def save_modified_font(save_font):
    def modify_font(modify):
        font = TTFont(io.BytesIO((path := save_font(".ttf")).read_bytes()))
        modify(font)
        path.write_bytes(serialize_binary(font))
        return path

    return modify_font


READABLE_VARIANTS = {
    "WOFF": lambda font: setattr(font, "flavor", "woff"),
    "Mac Roman only": create_cmap_encoder(1, 0),
    "no names": create_table_remover("name"),
    "no OS/2": create_table_remover("OS/2"),
    "colour over outlines": add_colour_tables,
    "signed": add_signature,
}


@pytest.mark.variant
@pytest.mark.parametrize("kind", READABLE_VARIANTS)
def test_read_font_accepts_variant_that_write_font_can_extend(save_modified_font, tmp_path, kind):
    font = read_font(save_modified_font(READABLE_VARIANTS[kind]))
    assert set(font.typeface.glyphs) == set("Hlo")
    write_font(path := tmp_path / "out.ttf", {"é": create_bar_glyph(0.5)}, "é", font.original)
    assert passes_sanitizer(path) and measure_advances(path, "Hoé") == [1360, 1100, 1000]


UNREADABLE_VARIANTS = {
    "symbol font": create_cmap_encoder(3, 0xF000),
    "no Unicode character map": create_table_remover("cmap"),
    "bitmaps": create_table_remover("glyf", "loca"),
    "colour font": keep_only_colour_glyphs,
    "damaged": lambda font: setattr(font["head"], "unitsPerEm", 0),
    "cut short": create_table_remover("hmtx"),
}


@pytest.mark.variant
@pytest.mark.parametrize("cause", UNREADABLE_VARIANTS)
def test_read_font_names_cause_of_unreadable_variant(save_modified_font, cause):
    with pytest.raises(InputError, match=rf"mine\.ttf .*{cause}"):
        read_font(save_modified_font(UNREADABLE_VARIANTS[cause]))


@pytest.mark.variant
def test_read_font_rejects_woff2_over_size_limit(tmp_path):
    (tmp_path / "a.woff2").write_bytes(b"wOF2" + struct.pack(">4I", 0, 48, 0, 2**31) + bytes(28))
    with pytest.raises(InputError, match="limit of 500 MB"):
        read_font(tmp_path / "a.woff2")


@pytest.mark.variant
def test_write_font_exports_drafted_glyph_listed_in_skip_export(source_ufo, save_font, tmp_path):
    source_ufo.lib["public.skipExportGlyphs"] = ["n"]
    write_font(tmp_path / "out.otf", {"n": create_bar_glyph(0.5)}, "n", read_font(save_font(".ufo")).original)
    assert read_font(tmp_path / "out.otf").drafted == "n"


@pytest.mark.variant
def test_read_font_names_missing_component(source_ufo, save_font):
    source_ufo["l"].getPen().addComponent("serif", (1, 0, 0, 1, 0, 0))
    with pytest.raises(InputError, match="glyph l uses a component, 'serif'"):
        read_font(save_font(".ufo"))


@pytest.mark.variant
@pytest.mark.parametrize("name", ["Müller [1] $HOME %d.ufo", "A.UFO", "a.ufoz"])
def test_read_font_inlines_included_ufo_features(source_ufo, tmp_path, name):
    (tmp_path / "liga.fea").write_text("sub l l by l_l;")
    source_ufo.features.text = "feature liga { include(liga.fea); } liga;"
    source_ufo.save(tmp_path / name, structure="zip" if name.endswith("z") else "package")
    write_font(tmp_path / "out.otf", {}, original=read_font(tmp_path / name).original)
    assert measure_advances(tmp_path / "out.otf", "ll") == [1100]


@pytest.mark.variant
@pytest.mark.parametrize("suffix", [".ufo", ".otf", ".svg"])
def test_write_font_keeps_path_like_names_inside_output(source_ufo, save_font, tmp_path, suffix):
    source_ufo.renameGlyph("o", "../../o")
    source_ufo.kerning.clear()
    family, before = "../<b>=A&B</b>/", {save_font(".ufo")}
    path = tmp_path / "deep" / "er" / f"out{suffix}"
    write_font(
        path,
        {"/": create_bar_glyph(0.7), ".": create_bar_glyph(0.1)},
        "/.",
        read_font(*before).original,
        f"{family}\x07",
    )
    assert {*tmp_path.iterdir(), *tmp_path.glob("deep/*"), *path.parent.iterdir()} == {
        *before,
        path,
        *path.parents[:2],
    }
    font = read_drawings(path).font() if suffix == ".svg" else read_font(path)
    assert set("o/.") <= set(font.typeface.glyphs) and (suffix == ".svg" or font.family == family)


@pytest.mark.variant
def test_write_font_does_not_extract_ufoz_member_outside_output(source_ufo, tmp_path):
    source_ufo.save(path := tmp_path / "a.ufoz", structure="zip")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("a.ufo/data/../../stray.txt", "text")
    with suppress(InputError):
        write_font(tmp_path / "out" / "b.ufo", {}, original=read_font(path).original)
    assert not list(tmp_path.rglob("stray.txt"))


@pytest.mark.parametrize("suffix", [".ttf", ".otf", ".woff2", ".ufo"])
def test_read_font_raises_only_input_error_for_corrupt_bytes(save_font, suffix):
    path = save_font(suffix)
    part = path / "glyphs" / "o.glif" if suffix == ".ufo" else path

    @given(corrupt_bytes(part.read_bytes()))
    def check_read_font(data):
        part.write_bytes(data)
        with suppress(InputError):
            assert read_font(path).typeface.glyphs

    check_read_font()


@pytest.mark.parametrize(
    ("input_suffix", "output_suffix"), [(".ttf", ".otf"), (".otf", ".ufo"), (".ufo", ".ttf")]
)
def test_write_font_replaces_restyled_glyphs_and_keeps_kerning(
    save_font, tmp_path, input_suffix, output_suffix
):
    font = read_font(save_font(input_suffix))
    slanted = {
        c: transform_glyph(g, ((1.2, 0.2), (0, 1)), advance=0.8) for c, g in font.typeface.glyphs.items()
    }
    write_font(path := tmp_path / f"out{output_suffix}", slanted, "", font.original)
    result = read_font(path)
    assert not result.drafted
    for character, glyph in slanted.items():
        assert compute_bounds(result.typeface.glyphs[character]) == pytest.approx(
            compute_bounds(glyph), abs=6e-4
        )
    write_font(path := tmp_path / "built.otf", {}, original=result.original)
    assert passes_sanitizer(path) and measure_advances(path, "Ho") == [1560, 1600]
