import copy

import pytest
import ufo2ft
from fontTools.designspaceLib import DesignSpaceDocument
from fontTools.ttLib import TTCollection, TTFont

from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.outlines import compute_bounds, compute_signed_area
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.io.fonts.originals import open_binary
from bilinear_studio.io.fonts.reading import list_faces, list_instances, read_font


@pytest.mark.parametrize("suffix", [".ttf", ".otf", ".woff2", ".ufo"])
@pytest.mark.variant
def test_read_font_omits_unmapped_and_empty_glyphs_and_fills_overlaps(save_font, suffix):
    glyphs = read_font(save_font(suffix)).typeface.glyphs
    assert set(glyphs) == set("Hlo")
    assert compute_bounds(glyphs["H"]) == pytest.approx((0.075, 0, 0.625, 0.7))
    assert all(compute_signed_area(contour) > 0 for contour in glyphs["H"].contours)
    assert rasterise(glyphs["H"], Frame((2, 2), 100, 0.12, 0.36)).min() == pytest.approx(1)


@pytest.mark.variant
def test_read_font_reads_each_face_of_collection(source_ufo, save_font, tmp_path):
    collection = TTCollection()
    collection.fonts = [TTFont(save_font(".ttf"))]
    source_ufo.info.styleName, source_ufo["l"].width = "Wide", 900
    collection.fonts.append(ufo2ft.compileTTF(source_ufo))
    collection.save(path := tmp_path / "both.ttc")
    assert list_faces(path) == ["Mine", "Mine Wide"]
    assert read_font(path, face=1).typeface.glyphs["l"].advance == 0.45
    with pytest.raises(InputError, match="no face 2"):
        read_font(path, face=2)


@pytest.mark.parametrize("build", [ufo2ft.compileVariableTTF, ufo2ft.compileVariableCFF2])
@pytest.mark.variant
def test_read_font_selects_variable_instance_nearest_regular_or_requested(source_ufo, tmp_path, build):
    designspace, black = DesignSpaceDocument(), copy.deepcopy(source_ufo)
    source_ufo.info.familyName, black["l"].width = "Mine Thin", 1270
    designspace.addAxisDescriptor(name="Weight", tag="wght", minimum=100, default=100, maximum=900)
    for font, weight in (source_ufo, 100), (black, 900):
        designspace.addSourceDescriptor(name=str(weight), font=font, location={"Weight": weight})
    for style, weight in ("Thin", 100), ("Regular", 400), ("Bold", 700):
        designspace.addInstanceDescriptor(styleName=style, location={"Weight": weight})
    build(designspace).save(path := tmp_path / "variable.ttf")
    assert list_instances(path) == ["Regular", "Thin", "Bold"]
    for instance, name, width in (
        (None, "Mine", 770),
        ("bold", "Mine Bold", 1070),
        ("wght=500", "Mine wght500", 870),
    ):
        typeface = read_font(path, instance=instance).typeface
        assert (typeface.name, typeface.glyphs["l"].advance) == (name, width / 2000)
    assert open_binary(read_font(path, instance="Bold").original)["head"].macStyle == 1
    with pytest.raises(InputError, match="It has Regular, Thin, Bold, wght=100 to 900"):
        read_font(path, instance="wght=1000")


@pytest.mark.parametrize("suffix", [".ttf", ".otf", ".woff2"])
@pytest.mark.parametrize("fraction", [0, 0.1, 0.6, 0.97])
@pytest.mark.variant
def test_read_font_rejects_truncated_font(save_font, suffix, fraction):
    data = (path := save_font(suffix)).read_bytes()
    path.write_bytes(data[: int(fraction * len(data))])
    with pytest.raises(InputError, match=r"mine.*(cut short|is not a TTF)"):
        read_font(path)


@pytest.mark.variant
def test_read_font_rejects_font_without_latin_code_points(source_ufo, save_font):
    for code, glyph in enumerate(source_ufo, 0xF000):
        glyph.unicodes = [code]
    with pytest.raises(InputError, match="none of the letters"):
        read_font(save_font(".ttf"))
