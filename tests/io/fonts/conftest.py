import pytest
import ufo2ft
import ufoLib2


def draw_rectangle(pen, left, bottom, right, top):
    pen.moveTo((left, bottom))
    for point in (right, bottom), (right, top), (left, top):
        pen.lineTo(point)
    pen.closePath()


@pytest.fixture
def source_ufo():
    """An unfinished font: an H of overlapping strokes, an empty n, a ligature, kerning and a licence."""
    ufo = ufoLib2.Font()
    info = ufo.info
    info.familyName = "Mine"
    info.styleName = "Regular"
    info.unitsPerEm = 2000
    info.ascender = 1500
    info.descender = -400
    info.capHeight = 1400
    info.xHeight = 1000
    info.copyright = "Copyright the designer"
    info.openTypeNameLicense = "All rights reserved"
    shapes = {
        "H": [(150, 0, 330, 1400), (1070, 0, 1250, 1400), (200, 620, 1200, 780)],
        "l": [(150, 0, 320, 1480)],
        "l_l": [(150, 0, 320, 1480), (500, 0, 670, 1480)],
        "n": [],
        "o": [],
    }
    for name, boxes in shapes.items():
        glyph = ufo.newGlyph(name)
        glyph.width = {"H": 1400, "l": 470}.get(name, 1100)
        glyph.unicodes = [ord(name)] if len(name) == 1 else []
        for corners in boxes:
            draw_rectangle(glyph.getPen(), *corners)
    pen = ufo["o"].getPen()
    pen.moveTo((550, -20))
    pen.curveTo((830, -20), (1010, 200), (1010, 500))
    pen.curveTo((1010, 1190), (90, 1190), (90, 500))
    pen.curveTo((90, 200), (270, -20), (550, -20))
    pen.closePath()
    ufo.kerning.update({("H", "o"): -40, ("H", "n"): -25})
    ufo.features.text = "feature liga { sub l l by l_l; } liga;"
    return ufo


@pytest.fixture
def save_font(source_ufo, tmp_path):
    def save_as(suffix):
        path = tmp_path / f"mine{suffix}"
        if suffix == ".ufo":
            source_ufo.save(path)
        else:
            font = ufo2ft.compileOTF(source_ufo) if suffix == ".otf" else ufo2ft.compileTTF(source_ufo)
            font.flavor = "woff2" if suffix == ".woff2" else None
            font.save(path)
        return path

    return save_as
