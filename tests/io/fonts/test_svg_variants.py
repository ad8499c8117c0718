"""One D, 50 by 70 with a counter of 30 by 50, as drawing programs save it."""

from contextlib import suppress

import pytest
from hypothesis import given

from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.outlines import compute_bounds, compute_signed_area
from bilinear_studio.io.fonts.drawings import read_drawings
from bilinear_studio.io.fonts.svg import read_svg
from tests.damage import corrupt_bytes

BOX = 'viewBox="0 0 100 100"'
RING = "M20 10h50v70h-50z M30 20v50h30v-50z"
D = f'<path d="{RING}"/>'
OUTER, COUNTER = 'x="20" y="10" width="50" height="70"', 'x="30" y="20" width="30" height="50"'
PAGE = '<rect width="100" height="100"'
INKSCAPE = 'xmlns:i="http://www.inkscape.org/namespaces/inkscape"'

EQUIVALENT_SVGS = {
    "Inkscape layers": (
        f'{INKSCAPE} width="26.4mm" height="26.4mm" {BOX}',
        '<i:view><i:grid/></i:view><metadata><image/></metadata><g i:label="sketch" style="display:none">'
        '<image href="scan.png"/><text>D</text></g><g transform="translate(0,-197)">'
        f'<path style="fill:#000000;stroke:none" transform="translate(0,197)" d="{RING}"/></g>',
    ),
    "Inkscape's empty text": (
        BOX,
        f"{D}<text><tspan/></text><flowRoot><flowRegion>{PAGE}/></flowRegion><flowPara/></flowRoot>",
    ),
    "scraps beside the page": (BOX, f'{D}<circle cx="-60" r="20"/>'),
    "stroke under the fill": (
        BOX,
        f'<path d="{RING}" style="stroke:#fff;stroke-width:4;paint-order:markers stroke fill"/>',
    ),
    "Illustrator classes": (
        f'x="0px" y="0px" {BOX} style="enable-background:new 0 0 100 100;"',
        "<style><![CDATA[.st0{fill:#231F20;}.st1,.st2{fill:#FFF;}.st3{display:none;}]]></style>"
        f'<switch><foreignObject width="1" height="1"/><g><rect class="st0" {OUTER}/>'
        f'<rect class="st2" {COUNTER}/>{PAGE} class="st3"/></g></switch>',
    ),
    "Illustrator clipping": (
        f'width="200" height="200" {BOX}',
        f'<style>.a{{clip-path:url(#b);}}</style><g><defs><path id="a" d="{RING}"/></defs><clipPath id="b">'
        f'<use xlink:href="#a"/></clipPath>{PAGE} class="a"/></g>',
    ),
    "Illustrator symbol": (
        BOX,
        f'<symbol id="s" viewBox="20 10 50 70">{D}</symbol>'
        '<use xlink:href="#s" x="-50" y="-70" width="100" height="140" transform="matrix(.5 0 0 .5 45 45)"/>',
    ),
    "Figma frame": (
        f'width="100" height="100" {BOX} fill="none"',
        f'<g clip-path="url(#c)">{PAGE} fill="white"/><path fill-rule="evenodd" clip-rule="evenodd" '
        f'd="{RING}" fill="black"/></g><defs><clipPath id="c">{PAGE} fill="white"/></clipPath></defs>',
    ),
    "Figma inside stroke": (
        f'{BOX} fill="none"',
        f'<mask id="m" fill="white"><rect {OUTER}/></mask>'
        f'<rect {OUTER} stroke="black" stroke-width="20" mask="url(#m)"/>',
    ),
    "Figma alpha mask": (
        BOX,
        f'<mask id="m" style="mask-type:alpha" {OUTER}>{D}</mask><g mask="url(#m)">{PAGE}/></g>',
    ),
    "moved clipping": (
        BOX,
        f'<g transform="translate(5 5)" clip-path="url(#c)">{PAGE}/></g>'
        f'<clipPath id="c" transform="translate(-5 -5)">{D}</clipPath>',
    ),
    "white on black": (BOX, f'{PAGE} fill="#1E1E1E"/><g fill="white">{D}</g>'),
    "white on nothing": (BOX, f'<g fill="white">{D}</g>'),
    "coloured paper": (BOX, f'{PAGE} fill="#c9a66b"/>{D}'),
    "faded template": (BOX, f'<g opacity="0.1"><circle r="90" opacity="0.9"/></g>{D}'),
    "styles last": (
        BOX,
        f'<rect {OUTER}/><rect class="a" {COUNTER}/><style>.a{{fill:#fff !important}}</style>',
    ),
    "unused marker": (BOX, f'<marker id="m"><circle r="30"/></marker>{D}'),
    "points": ('width="75pt" height="75pt"', D),
    "per cent": (
        'width="100%" height="100%" viewBox="-10 -10 100 100"',
        f'<g transform="translate(-10-10)">{D}</g>',
    ),
    "flipped": (BOX, f'<g transform="matrix(1 0 0 -1 0 90)">{D}</g>'),
}


def create_document(head, body):
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"<svg {spaces} {head}>{body}</svg>"


def measure_ink(directory, text, encoding="utf-8"):
    (directory / "D_.svg").write_text(text, encoding)
    glyph = read_svg(directory / "D_.svg").ink
    return (*compute_bounds(glyph), sum(map(compute_signed_area, glyph.contours)))


@pytest.mark.variant
@pytest.mark.parametrize("kind", EQUIVALENT_SVGS)
def test_read_svg_gives_same_ink_for_each_editor(tmp_path, kind):
    assert measure_ink(tmp_path, create_document(*EQUIVALENT_SVGS[kind])) == pytest.approx(
        (20, -80, 70, -10, 2000), abs=0.05
    )


@pytest.mark.variant
@pytest.mark.parametrize("encoding", ["utf-16", "iso-8859-1"])
def test_read_svg_decodes_declared_encoding_and_entities(tmp_path, encoding):
    top = f'<?xml version="1.0" encoding="{encoding}"?><!DOCTYPE svg [<!ENTITY st0 "fill:#000;">]>'
    text = top + create_document(BOX, f'<g id="Größe" style="&st0;">{D}</g>')
    assert measure_ink(tmp_path, text, encoding)[-1] == pytest.approx(2000)


@pytest.mark.variant
def test_read_svg_applies_dash_array(tmp_path):
    text = create_document(BOX, '<path d="M0 50h50" stroke="#000" stroke-width="4" stroke-dasharray="10"/>')
    assert measure_ink(tmp_path, text) == pytest.approx((0, -52, 50, -48, 120), abs=0.01)


COPIES = "".join(f'<g id="g{n + 1}">' + f'<use href="#g{n}"/>' * 9 + "</g>" for n in range(9))
UNSUPPORTED_SVGS = {
    "flowed text": (f"<flowRoot><flowRegion>{PAGE}/></flowRegion><flowPara>D</flowPara></flowRoot>", "text"),
    "scan": ('<image href="scan.png" width="9" height="9"/>', "a picture"),
    "gradient": (f'{PAGE} fill="url(#shade)"/>{D}', "gradient"),
    "arrow": ('<path d="M0 0h9" stroke="#000" marker-end="url(#m)"/>', "markers"),
    "nested rule": (f"<style>g > path{{fill:none}}</style>{D}", "inline styles"),
    "copies of copies": (f'<g id="g0">{D}</g>{COPIES}', "limit"),
    "its own copy": ('<g id="g"><use href="#g"/></g>', "limit"),
    "paper alone": (f'{PAGE} fill="#fff"/>', "blank"),
}


@pytest.mark.variant
@pytest.mark.parametrize("kind", UNSUPPORTED_SVGS)
def test_read_drawings_names_unsupported_svg_feature(tmp_path, kind):
    (tmp_path / "D_.svg").write_text(create_document(BOX, UNSUPPORTED_SVGS[kind][0]))
    with pytest.raises(InputError, match=rf"D_\.svg .*{UNSUPPORTED_SVGS[kind][1]}"):
        read_drawings(tmp_path)


@pytest.mark.parametrize("kind", ["Figma inside stroke", "Illustrator symbol"])
def test_read_drawings_raises_only_input_error_for_corrupt_svg(tmp_path, kind):
    @given(corrupt_bytes(create_document(*EQUIVALENT_SVGS[kind]).encode()))
    def check_read_drawings(data):
        (tmp_path / "D_.svg").write_bytes(data)
        with suppress(InputError):
            assert read_drawings(tmp_path).shapes["D"].height > 0

    check_read_drawings()
