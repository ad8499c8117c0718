"""Creating, editing, compiling and saving UFOs. It is imported lazily, as ufoLib2 is slow to load."""

import io
import math
import plistlib
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from xml.parsers.expat import ExpatError

import ufoLib2
from fontTools.pens.pointPen import GuessSmoothPointPen, SegmentToPointPen
from fontTools.pens.reverseContourPen import ReverseContourPen
from fontTools.pens.roundingPen import RoundingPen
from fontTools.ttLib import TTFont
from fontTools.ufoLib import fontInfoAttributesVersion3

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.glyphs.font_metrics import estimate_slant
from bilinear_studio.glyphs.outlines import compute_bounds, draw_glyph
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts import metadata
from bilinear_studio.io.fonts.licences import append_credits
from bilinear_studio.io.fonts.metadata import compute_vertical_extent, is_monospaced
from bilinear_studio.io.fonts.originals import (
    DEFAULT_UNITS_PER_EM,
    UFO_MARKER,
    get_ufo_character_map,
    get_ufo_units_per_em,
)
from bilinear_studio.io.overwrite import write_output_directory

_DRAFTED_KEY = "org.bilinearstudio.drafted"
_DRAFTED_COLOUR = "1,0.75,0.3,1"
_INVALID_XML_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_SKIP_EXPORT_KEY = "public.skipExportGlyphs"
_LAYOUT_TABLES = ("GDEF", "GSUB", "GPOS")
_TTX_PATH = "com.github.fonttools.ttx/{}.ttx"
_LAYOUT_DIGEST_KEY = "org.bilinearstudio.layout"
_FEATURE_WRITERS_KEY = "com.github.googlei18n.ufo2ft.featureWriters"
_FONT_ENTRIES = {
    UFO_MARKER, "fontinfo.plist", "groups.plist", "kerning.plist", "features.fea", "lib.plist",
    "layercontents.plist", "data", "images",
}  # fmt: skip
_LAYER_ENTRIES = {"contents.plist", "layerinfo.plist"}


def create_blank_ufo(glyphs: Mapping[str, Glyph]) -> ufoLib2.Font:
    """Return a font without glyphs, whose vertical metrics and italic angle are measured from `glyphs`."""

    def measure_height(characters: str, default: int) -> int:
        for character in characters:
            if character in glyphs:
                return round(compute_bounds(glyphs[character])[3] * DEFAULT_UNITS_PER_EM)
        return default

    top, bottom = compute_vertical_extent(glyphs, DEFAULT_UNITS_PER_EM)
    ufo = ufoLib2.Font()
    info = ufo.info
    info.unitsPerEm = DEFAULT_UNITS_PER_EM
    info.styleName = "Regular"
    info.versionMajor = 1
    info.openTypeOS2Type = []
    info.capHeight = measure_height("HEITZ", default=700)
    info.xHeight = measure_height("xzvw", default=500)
    info.ascender = measure_height("dbhl", default=750)
    info.descender = min(bottom, -200)
    info.italicAngle = -round(math.degrees(math.atan(estimate_slant(glyphs))))
    ascent = max(top, 950)
    descent = min(bottom, -250)
    info.openTypeHheaAscender = info.openTypeOS2TypoAscender = info.openTypeOS2WinAscent = ascent
    info.openTypeHheaDescender = info.openTypeOS2TypoDescender = descent
    info.openTypeOS2WinDescent = -descent
    info.openTypeHheaLineGap = info.openTypeOS2TypoLineGap = 0
    return ufo


def convert_to_ufo(font: TTFont, progress: Progress) -> ufoLib2.Font:
    """Decompile `font`. Its layout tables are stored as TTX data, which ufo2ft merges when it compiles."""
    from extractor.formats import opentype

    ufo = ufoLib2.Font()
    glyph_order = font.getGlyphOrder()
    glyph_set = font.getGlyphSet()
    opentype.extractOpenTypeInfo(font, ufo)
    ufo.info.openTypeNameRecords = None  # They would override the other name fields.
    ufo.info.familyName = metadata.get_family_name(font)
    ufo.info.styleName = metadata.get_style_name(font)
    for field in fontInfoAttributesVersion3:
        if isinstance(text := getattr(ufo.info, field), str):
            setattr(ufo.info, field, _INVALID_XML_PATTERN.sub("", text))
    for index, name in enumerate(glyph_order):
        progress(index / len(glyph_order))
        glyph = ufo.newGlyph(name)
        glyph.width = glyph_set[name].width
        glyph_set[name].draw(ReverseContourPen(glyph.getPen()) if "glyf" in font else glyph.getPen())
    for code_point, name in sorted(font.getBestCmap().items()):
        ufo[name].unicodes.append(code_point)
    ufo.glyphOrder = list(glyph_order)
    kerning, groups = opentype.extractOpenTypeKerning(font, ufo)
    ufo.kerning.update(kerning)
    ufo.groups.update(groups)
    opentype.extractAnchors(font, ufo)
    if "GPOS" in font or "GSUB" in font:  # Generated features would replace these tables.
        ufo.lib[_FEATURE_WRITERS_KEY] = []
        ufo.lib[_LAYOUT_DIGEST_KEY] = _compute_layout_digest(ufo) if "GPOS" in font or not kerning else 0
    for tag in _LAYOUT_TABLES:
        if tag in font:
            stream = io.BytesIO()
            font.saveXML(stream, tables=[tag])
            ufo.data[_TTX_PATH.format(tag)] = stream.getvalue()
    return ufo


def set_ufo_glyphs(ufo: ufoLib2.Font, glyphs: Mapping[str, Glyph], drafted: Collection[str]) -> None:
    """Add or replace `glyphs`. A replaced glyph keeps its name, anchors and kerning."""
    units_per_em = get_ufo_units_per_em(ufo)
    glyph_names = get_ufo_character_map(ufo)
    glyph_order = list(ufo.glyphOrder or sorted(ufo.keys()))
    for character, outline in glyphs.items():
        code_point = ord(character)
        name = glyph_names.get(code_point)
        if name is not None and len(ufo[name].unicodes) > 1:
            ufo[name].unicodes.remove(code_point)
            name = None
        if name is None:
            name = metadata.create_glyph_name(character, ufo)
            ufo.newGlyph(name).unicodes = [code_point]
            glyph_order.append(name)
        glyph = ufo[name]
        glyph.clearContours()
        glyph.clearComponents()
        glyph.width = max(0, round(outline.advance * units_per_em))
        pen = RoundingPen(SegmentToPointPen(GuessSmoothPointPen(glyph.getPointPen())))
        draw_glyph(outline, pen, units_per_em)
        if character in drafted:
            glyph.markColor = _DRAFTED_COLOUR
            glyph.lib[_DRAFTED_KEY] = True
            if name in ufo.lib.get(_SKIP_EXPORT_KEY, ()):  # It would not be compiled.
                ufo.lib[_SKIP_EXPORT_KEY].remove(name)
        elif glyph.lib.pop(_DRAFTED_KEY, False):
            glyph.markColor = None
    ufo.glyphOrder = list(dict.fromkeys(glyph_order))


def update_ufo_metadata(
    ufo: ufoLib2.Font, glyphs: Mapping[str, Glyph], family: str | None, credits: Sequence[str]
) -> None:
    """Update the names, flags and clipping limits of `ufo`. `glyphs` are all of its glyphs."""
    info = ufo.info
    if (family and family != info.familyName) or not info.familyName:
        info.familyName = family or metadata.DEFAULT_FAMILY_NAME
        # The compiler derives these from the family name.
        info.styleMapFamilyName = None
        info.postscriptFullName = None
        info.openTypeNamePreferredFamilyName = None
        info.openTypeNameCompatibleFullName = None
        info.openTypeNameUniqueID = None
        info.openTypeNameWWSFamilyName = None
        info.postscriptFontName = metadata.create_postscript_name(
            info.familyName, info.styleName or "Regular"
        )
        records = info.openTypeNameRecords or []
        info.openTypeNameRecords = [
            record for record in records if record.nameID not in metadata.FAMILY_NAME_IDS
        ] or None
    if credits:
        info.copyright, info.openTypeNameLicense = append_credits(
            info.copyright, info.openTypeNameLicense, credits
        )
    top, bottom = compute_vertical_extent(glyphs, get_ufo_units_per_em(ufo))
    if info.openTypeOS2WinAscent is not None:
        info.openTypeOS2WinAscent = max(info.openTypeOS2WinAscent, top)
    if info.openTypeOS2WinDescent is not None:
        info.openTypeOS2WinDescent = max(info.openTypeOS2WinDescent, -bottom)
    if is_monospaced(glyphs):
        info.postscriptIsFixedPitch = True


def compile_ufo(ufo: ufoLib2.Font, *, use_cff: bool) -> TTFont:
    """Compile `ufo` with its kerning, marks and features, to CFF outlines if `use_cff` or else TrueType."""
    import ufo2ft

    is_layout_edited = _LAYOUT_DIGEST_KEY in ufo.lib and ufo.lib[
        _LAYOUT_DIGEST_KEY
    ] != _compute_layout_digest(ufo)
    if is_layout_edited and ufo.lib.get(_FEATURE_WRITERS_KEY) == []:
        del ufo.lib[_FEATURE_WRITERS_KEY]
    if use_cff:
        # Curves converted from TrueType have coordinates in halves and thirds of a unit.
        font = ufo2ft.compileOTF(ufo, optimizeCFF=ufo2ft.CFFOptimization.SPECIALIZE, roundTolerance=0.001)
    else:
        font = ufo2ft.compileTTF(ufo)
    if is_layout_edited and "GSUB" not in font and _TTX_PATH.format("GSUB") in ufo.data:
        font.importXML(io.BytesIO(ufo.data[_TTX_PATH.format("GSUB")]))
    return font


def _compute_layout_digest(ufo: ufoLib2.Font) -> int:
    """Return a checksum that shows whether the kerning and features still match the stored TTX tables."""
    kerning = sorted((pair, float(value)) for pair, value in ufo.kerning.items())
    return zlib.crc32(repr((kerning, sorted(ufo.groups.items()), ufo.features.text.strip())).encode())


def save_ufo(path: Path, ufo: ufoLib2.Font) -> None:
    """Write `ufo` as a directory. Entries of `path` that are not part of a font, such as .git, are kept."""
    with write_output_directory(path, UFO_MARKER) as temporary_path:
        ufo.save(temporary_path, structure="package")  # The default is the structure that it was read from.
        for entry in _list_unrelated_entries(path) if path.is_dir() else []:
            destination = temporary_path / entry.relative_to(path)
            if destination.exists():
                raise InputError(f"{entry} is not part of the font, and would be replaced. Move it first.")
            destination.parent.mkdir(exist_ok=True)
            entry.copy(destination, follow_symlinks=False, preserve_metadata=True)


def _list_unrelated_entries(path: Path) -> list[Path]:
    layer_names = _read_layer_directory_names(path)
    entries = []
    for entry in path.iterdir():
        if entry.name in layer_names and entry.is_dir():
            entries += [
                member
                for member in entry.iterdir()
                if member.suffix != ".glif" and member.name not in _LAYER_ENTRIES
            ]
        elif entry.name not in _FONT_ENTRIES:
            entries.append(entry)
    return entries


def _read_layer_directory_names(path: Path) -> set[str]:
    """UFO 2 has no layercontents.plist, and its only layer is in `glyphs`."""
    glyph_names = {"glyphs"}
    with suppress(OSError, ExpatError, TypeError, ValueError):
        glyph_names.update(name for _, name in plistlib.loads((path / "layercontents.plist").read_bytes()))
    return glyph_names
