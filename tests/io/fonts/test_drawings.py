import numpy as np
import pytest
from PIL import Image

from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.characters import CHARACTERS
from bilinear_studio.glyphs.drawing_layout import Guides
from bilinear_studio.glyphs.outlines import compute_bounds, compute_signed_area
from bilinear_studio.glyphs.raster import Frame, rasterise
from bilinear_studio.io.fonts.drawings import read_drawings
from bilinear_studio.io.fonts.library import demo_typeface
from bilinear_studio.io.fonts.metadata import (
    get_drawing_file_stem,
    parse_character_description,
    parse_character_name,
)
from bilinear_studio.io.fonts.reading import read_font
from bilinear_studio.io.fonts.writing import write_font


def write_svg(path, body, head='viewBox="0 0 100 100" width="50mm" height="50mm"'):
    path.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" {head}>{body}</svg>')
    return path


def test_drawing_file_stems_are_unique_and_parse_to_their_characters():
    names = [get_drawing_file_stem(character) for character in CHARACTERS]
    assert len({name.lower() for name in names}) == len(names)
    assert "".join(map(parse_character_name, names)) == CHARACTERS
    assert "".join(map(parse_character_name, ["A", "7", "U+0042", "uni00e9", "e\u0301"])) == "A7Béé"
    assert parse_character_name("sketch") is parse_character_name("a.alt") is None


@pytest.mark.parametrize(
    "body",
    [
        '<path d="M20 10h50v70h-50z M30 20v50h30v-50z"/>',
        '<path fill-rule="evenodd" d="M20 10h50v70h-50z M30 20h30v50h-30z"/>',
        '<rect width="100" height="100" fill="white"/><rect x="20" y="10" width="50" height="70"/>'
        '<rect x="30" y="20" width="30" height="50" fill="#fff"/>',
        '<style>.pen{fill:none;stroke:#123;stroke-width:5}</style><g transform="translate(25 15) scale(2)">'
        '<rect class="pen" width="20" height="30"/></g><g style="display:none"><circle r="90"/></g>',
    ],
)
@pytest.mark.variant
def test_read_drawings_gives_same_glyph_for_equivalent_svgs(tmp_path, body):
    drawings = read_drawings(write_svg(tmp_path / "D_.svg", body))
    assert (drawings.guides.baseline, drawings.guides.cap_height) == pytest.approx((80, 70), abs=1e-3)
    glyph = drawings.typeface().glyphs["D"]
    left, bottom, right, top = compute_bounds(glyph)
    assert (right - left, bottom, top) == pytest.approx((0.5, 0, 0.7), abs=1e-4)
    assert sum(map(compute_signed_area, glyph.contours)) == pytest.approx(0.2, abs=1e-4)
    assert 0.04 < left < 0.1 and glyph.advance - right == pytest.approx(left, abs=0.006)


@pytest.mark.parametrize(("paper", "ink"), [(255, 0), (200, 90), (0, 255)])
@pytest.mark.variant
def test_read_drawings_aligns_pngs_on_shared_baseline(tmp_path, paper, ink):
    for name, rows in ("I_", slice(20, 160)), ("p", slice(60, 196)), ("x", slice(0)):
        pixels = np.full((220, 100), paper, np.uint8)
        pixels[rows, 40:60] = ink
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    drawings = read_drawings(tmp_path)
    assert drawings.skipped == (f"{tmp_path / 'x.png'} is blank.",)
    assert compute_bounds(drawings.typeface().glyphs["p"])[1::2] == pytest.approx((-0.18, 0.5), abs=0.005)
    assert compute_bounds(drawings.typeface(Guides(160, 70)).glyphs["I"])[3] == pytest.approx(1.4, abs=0.01)


def test_read_drawings_restores_spacing_of_exported_svgs(save_font, tmp_path):
    font = read_font(save_font(".otf"))
    write_font(tmp_path / "glyphs", {}, original=font.original)
    for character, glyph in read_drawings(tmp_path / "glyphs").typeface().glyphs.items():
        original_glyph = font.typeface.glyphs[character]
        assert (*compute_bounds(glyph), glyph.advance) == pytest.approx(
            (*compute_bounds(original_glyph), original_glyph.advance), abs=1e-5
        )
    assert "All rights reserved" in (tmp_path / "glyphs" / "LICENCE.txt").read_text()


@pytest.mark.parametrize(
    ("body", "message"), [("", "is blank"), ("<text>a</text>", "Convert it"), ("<path", "not a valid SVG")]
)
@pytest.mark.variant
def test_read_drawings_rejects_blank_text_and_malformed_svg(tmp_path, body, message):
    with pytest.raises(InputError, match=f"a.svg.*{message}"):
        read_drawings(write_svg(tmp_path / "a.svg", body))


def test_parse_character_description_accepts_informal_names():
    names = ["capital r", "H_upper", "A lowercase", "letter-p", "Harbour-g@2x", "digit 7", "my font comma"]
    assert [parse_character_description(name) for name in names] == [*"RHapg7", None]
    assert parse_character_description("Asset 1") is parse_character_description("a copy") is None


@pytest.mark.parametrize("kind", ["cropped", "centred", "fitted"])
def test_read_drawings_infers_baseline_of_cropped_images(tmp_path, kind):
    expected_glyphs = {
        character: demo_typeface().glyphs[character] for character in "HOnap."[: 5 + (kind != "fitted")]
    }
    for character, glyph in expected_glyphs.items():
        left, bottom, right, top = compute_bounds(glyph)
        margin = (1 - top + bottom) / 2 if kind == "centred" else 0
        frame = Frame(
            (round(200 * (top - bottom + 2 * margin)), round(200 * (right - left))), 200, left, top + margin
        )
        image = Image.fromarray(np.uint8(255 - 255 * rasterise(glyph, frame)))
        if kind == "fitted":
            image = image.resize((150 * image.width // image.height, 150))
        image.save(tmp_path / f"{get_drawing_file_stem(character)}.png")
    glyphs = read_drawings(tmp_path).typeface().glyphs
    scale = 0.7 / compute_bounds(expected_glyphs["H"])[3]
    for character, glyph in expected_glyphs.items():
        expected_extent = np.array(compute_bounds(glyph)[1::2]) * scale
        assert compute_bounds(glyphs[character])[1::2] == pytest.approx(
            expected_extent, abs=0.04 if kind == "fitted" else 0.015
        )
