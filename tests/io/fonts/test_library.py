import string

import numpy as np

from bilinear_studio.glyphs.characters import DRAFTED
from bilinear_studio.glyphs.outlines import compute_signed_area, get_line_mask, transform_glyph
from bilinear_studio.glyphs.typeface import Typeface
from bilinear_studio.io.fonts.library import (
    FontCredit,
    FontLibrary,
    bundled_library,
    demo_typeface,
    load_demo_library,
    read_library,
    write_library,
)

HELD_OUT = ("DM ", "Work Sans", "Poppins", "Cabin", "Vollkorn", "Newsreader", "Aleo", "Anton")


def test_bundled_typefaces_have_printable_ascii_with_anticlockwise_outlines():
    for face in bundled_library().typefaces:
        assert set(string.printable[:95]) <= face.glyphs.keys(), face.name
        assert sorted(np.sign([compute_signed_area(c) for c in face.glyphs["o"].contours])) == [-1, 1], (
            face.name
        )
        assert sum(map(compute_signed_area, face.glyphs["o"].contours)) > 0, face.name


def test_bundled_typefaces_are_credited_without_reserved_font_name():
    for library in (bundled_library(), load_demo_library()):
        assert list(library.credits) == [face.name for face in library.typefaces]
        assert "SIL OPEN FONT LICENSE Version 1.1" in library.licence
        for line in library.copyrights():
            assert "copyright" in line.lower() and "reserved font name" not in line.lower()
    assert len(bundled_library().copyrights(["Jost Regular", "Jost SemiBold", "My own"])) == 1


def test_bundled_library_excludes_demo_and_evaluation_families():
    demo = load_demo_library().credits[demo_typeface().name].family
    assert not [name for name in bundled_library().credits if name.startswith((*HELD_OUT, demo))]
    assert set(DRAFTED) <= demo_typeface().glyphs.keys()


def test_write_library_round_trips_outlines_lines_and_credits(tmp_path):
    glyphs = {c: transform_glyph(demo_typeface().glyphs[c], ((0.93, 0.2), (0, 1))) for c in "R g\u2014"}
    credits = {"Müller": FontCredit("Müller", "serif", "© Müller")}
    write_library(FontLibrary((Typeface("Müller", glyphs),), credits, "Terms"), tmp_path)
    library = read_library(tmp_path)
    assert (library.credits, library.licence) == (credits, "Terms")
    for character, glyph in glyphs.items():
        for before, after in zip(
            glyph.contours, library.typefaces[0].glyphs[character].contours, strict=True
        ):
            np.testing.assert_allclose(after, before, atol=3e-4)
            assert get_line_mask(after)[get_line_mask(before)].all()
