"""Editing an OpenType font: setting glyphs, converting its outline format and updating its metadata."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.boundsPen import BoundsPen
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.recordingPen import DecomposingRecordingPen
from fontTools.pens.reverseContourPen import ReverseContourPen
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont, newTable
from fontTools.ttLib.tables._c_m_a_p import CmapSubtable

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress
from bilinear_studio.glyphs.outlines import compute_bounds, draw_glyph
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts import metadata
from bilinear_studio.io.fonts.licences import append_credits
from bilinear_studio.io.fonts.metadata import NameId, compute_vertical_extent, get_name_record, is_monospaced

MAX_GLYPH_COUNT = 65535
_MAX_CURVE_ERROR = 0.0003  # In ems, between a cubic and the quadratics that replace it.
# A digital signature, and cached device metrics that renderers recompute.
_STALE_TABLES = ("DSIG", "hdmx", "LTSH", "VDMX")
_OUTLINE_TABLES = ("glyf", "loca", "fpgm", "prep", "cvt ", "gasp", "CFF ", "CFF2", "VORG")
_REQUIRED_NAME_IDS = (NameId.FAMILY, NameId.SUBFAMILY, NameId.FULL_NAME, NameId.POSTSCRIPT_NAME)


def set_binary_glyphs(
    font: TTFont, glyphs: Mapping[str, Glyph], *, use_cff: bool, progress: Progress
) -> None:
    """Add or replace `glyphs`. All outlines end up in CFF format if `use_cff`, and otherwise in TrueType."""
    for tag in ("post", "hmtx", "vmtx", "glyf", "CFF "):
        font.get(tag)  # These can be decompiled only while the glyph count is the file's own.
    _remove_tables(font, _STALE_TABLES)
    if use_cff and "CFF " not in font:
        if "glyf" in font:
            cmap = font.getBestCmap()
            replacements = {character: glyph for character, glyph in glyphs.items() if ord(character) in cmap}
            if replacements:  # Composite glyphs must take the new outlines before they are decomposed.
                set_binary_glyphs(font, replacements, use_cff=False, progress=progress)
        _convert_to_cff(font, progress)
    elif not use_cff and "glyf" not in font:
        _convert_to_truetype(font, progress)
    units_per_em = font["head"].unitsPerEm
    glyph_names = _assign_glyph_names(font, list(glyphs))
    for character, glyph in glyphs.items():
        name = glyph_names[character]
        advance = max(0, round(glyph.advance * units_per_em))
        if use_cff:
            _set_cff_glyph(font, name, glyph, advance)
            left_bearing = round(compute_bounds(glyph)[0] * units_per_em)
        else:
            pen = TTGlyphPen(None)
            draw_glyph(glyph, _create_quadratic_pen(pen, units_per_em), units_per_em)
            left_bearing = _set_truetype_glyph(font, name, pen)
        font["hmtx"][name] = advance, left_bearing
        if "vmtx" in font:
            top_bearing = round(font["hhea"].ascent - compute_bounds(glyph)[3] * units_per_em)
            font["vmtx"][name] = units_per_em, top_bearing
    font["maxp"].numGlyphs = len(font.getGlyphOrder())


def update_binary_metadata(
    font: TTFont, glyphs: Mapping[str, Glyph], family: str | None, credits: Sequence[str]
) -> None:
    """Update the names, flags and clipping limits of `font`. `glyphs` are all of its glyphs."""
    _update_names(font, family)
    if credits:
        _add_credits(font, credits)
    if "OS/2" not in font:
        hhea = font["hhea"]
        FontBuilder(font=font).setupOS2(sTypoAscender=hhea.ascent, sTypoDescender=hhea.descent, fsType=0)
    os2 = font["OS/2"]
    top, bottom = compute_vertical_extent(glyphs, font["head"].unitsPerEm)
    os2.usWinAscent = max(os2.usWinAscent, top)
    os2.usWinDescent = max(os2.usWinDescent, -bottom)
    os2.ulUnicodeRange1 |= 0b11  # Basic Latin and Latin-1.
    if os2.version >= 1:
        os2.ulCodePageRange1 |= 1  # Latin 1.
    if is_monospaced(glyphs):
        font["post"].isFixedPitch = 1
        os2.panose.bProportion = 9  # Monospaced.
        os2.panose.bFamilyType = os2.panose.bFamilyType or 2  # Latin text.
        if "CFF " in font:
            font["CFF "].cff.topDictIndex[0].isFixedPitch = 1


def _update_names(font: TTFont, family: str | None) -> None:
    if "name" not in font:
        font["name"] = newTable("name")
        font["name"].names = []
    previous_family = metadata.get_family_name(font)
    has_required_names = all(get_name_record(font, name_id) for name_id in _REQUIRED_NAME_IDS)
    if (family and family != previous_family) or not has_required_names:
        family = family or previous_family or metadata.DEFAULT_FAMILY_NAME
        metadata.rename_font(font, family, metadata.get_style_name(font))
    if "CFF " in font:
        metadata.update_cff_names(font)
    if not get_name_record(font, NameId.VERSION):
        metadata.set_name_record(font, NameId.VERSION, f"Version {font['head'].fontRevision:.3f}")


def _add_credits(font: TTFont, credits: Sequence[str]) -> None:
    """Extend the English Windows records, and drop their Macintosh copies. Other languages are unchanged."""
    texts = append_credits(
        get_name_record(font, NameId.COPYRIGHT), get_name_record(font, NameId.LICENCE), credits
    )
    for name_id, text in zip((NameId.COPYRIGHT, NameId.LICENCE), texts, strict=True):
        font["name"].removeNames(nameID=name_id, platformID=1, langID=0)
        font["name"].setName(text, name_id, *metadata.WINDOWS_NAME_PLATFORM)


def _assign_glyph_names(font: TTFont, characters: Sequence[str]) -> dict[str, str]:
    """Map each of `characters` to a glyph of its own. An unshared glyph is reused, and keeps its kerning."""
    glyph_order = list(font.getGlyphOrder())
    cmap = font.getBestCmap()
    use_counts = Counter([*cmap.values(), glyph_order[0]])
    used_names = set(glyph_order)
    is_cid_keyed = "CFF " in font and hasattr(font["CFF "].cff.topDictIndex[0], "ROS")
    max_cid = max(int(name[3:]) for name in glyph_order[1:]) if is_cid_keyed else 0
    glyph_names = {}
    for character in characters:
        name = cmap.get(ord(character))
        if name is None or use_counts[name] > 1:
            max_cid += 1
            name = f"cid{max_cid:05}" if is_cid_keyed else metadata.create_glyph_name(character, used_names)
            glyph_order.append(name)
            used_names.add(name)
        glyph_names[character] = name
    if max(len(glyph_order), max_cid) > MAX_GLYPH_COUNT:
        raise InputError(f"The font would be over OpenType's limit of {MAX_GLYPH_COUNT} glyphs.")
    font.setGlyphOrder(glyph_order)
    _extend_cmap(font, glyph_names)
    return glyph_names


def _extend_cmap(font: TTFont, glyph_names: Mapping[str, str]) -> None:
    subtables = font["cmap"].tables
    for index, previous in enumerate(subtables):
        if previous.isUnicode() and previous.format in (0, 4, 6, 10, 12):
            # Formats 0, 6 and 10 cannot hold sparse code points.
            subtable = CmapSubtable.newSubtable(4 if previous.format < 10 else 12)
            subtable.platformID = previous.platformID
            subtable.platEncID = previous.platEncID
            subtable.language = previous.language
            subtable.cmap = previous.cmap | {
                ord(character): name
                for character, name in glyph_names.items()
                if subtable.format == 12 or ord(character) <= 0xFFFF
            }
            subtables[index] = subtable


def _create_quadratic_pen(pen: TTGlyphPen, units_per_em: int) -> Cu2QuPen:
    return Cu2QuPen(pen, _MAX_CURVE_ERROR * units_per_em, reverse_direction=True)


def _set_truetype_glyph(font: TTFont, name: str, pen: TTGlyphPen) -> int:
    """Store the outline that was drawn on `pen`, and return its left side bearing."""
    outline = pen.glyph(dropImpliedOnCurves=True)
    font["glyf"].glyphs[name] = outline
    outline.recalcBounds(font["glyf"])
    return int(outline.xMin)


def _set_cff_glyph(font: TTFont, name: str, glyph: Glyph, advance: int) -> None:
    cff = font["CFF "].cff
    top_dict = cff.topDictIndex[0]
    charstrings = top_dict.CharStrings
    is_cid_keyed = hasattr(top_dict, "ROS")
    if name in charstrings:
        private = charstrings[name].private
    else:
        private = top_dict.FDArray[0].Private if is_cid_keyed else top_dict.Private
    pen = T2CharStringPen(None if advance == private.defaultWidthX else advance - private.nominalWidthX, None)
    draw_glyph(glyph, pen, font["head"].unitsPerEm)
    charstring = pen.getCharString(private, cff.GlobalSubrs)
    if name not in charstrings and charstrings.charStringsAreIndexed:
        charstrings.charStrings[name] = len(charstrings.charStringsIndex)
        charstrings.charStringsIndex.append(charstring)
        if is_cid_keyed:
            top_dict.FDSelect.append(0)
            top_dict.CIDCount = max(top_dict.CIDCount, int(name[3:]) + 1)
    charstrings[name] = charstring
    top_dict.charset = font.getGlyphOrder()


def _convert_to_cff(font: TTFont, progress: Progress) -> None:
    """Convert every outline, and drop the hints. Quadratics become exact cubics, with fractional points."""
    if font.getGlyphOrder()[0] != ".notdef":
        raise InputError("The font's first glyph is not .notdef, as an OTF needs. Export a TTF.")
    charstrings = {}
    for name, recording in _record_outlines(font, progress):
        advance = font["hmtx"][name][0]
        pen = T2CharStringPen(advance or None, None, roundTolerance=0.001)
        recording.replay(ReverseContourPen(pen) if "glyf" in font else pen)
        charstrings[name] = pen.getCharString()
        bounds_pen = BoundsPen(None)
        recording.replay(bounds_pen)
        font["hmtx"][name] = advance, round(bounds_pen.bounds[0]) if bounds_pen.bounds else 0
    _remove_tables(font, _OUTLINE_TABLES)
    family = metadata.get_family_name(font) or metadata.DEFAULT_FAMILY_NAME
    postscript_name = metadata.create_postscript_name(family, metadata.get_style_name(font))
    builder = FontBuilder(font=font)
    builder.isTTF = False
    builder.setupCFF(postscript_name, {"ItalicAngle": font["post"].italicAngle}, charstrings, {})
    font["post"].formatType = 3.0
    builder.setupMaxp()


def _convert_to_truetype(font: TTFont, progress: Progress) -> None:
    """Convert every outline to within `_MAX_CURVE_ERROR`, and drop the hints."""
    pens = {}
    for name, recording in _record_outlines(font, progress):
        pens[name] = TTGlyphPen(None)
        recording.replay(_create_quadratic_pen(pens[name], font["head"].unitsPerEm))
    _remove_tables(font, _OUTLINE_TABLES)
    builder = FontBuilder(font=font)
    builder.isTTF = True
    font.sfntVersion = "\0\1\0\0"
    font["head"].glyphDataFormat = 0
    builder.setupGlyf({}, calcGlyphBounds=False)
    for name, pen in pens.items():
        font["hmtx"][name] = font["hmtx"][name][0], _set_truetype_glyph(font, name, pen)
    post = font["post"]
    post.formatType = 2.0
    post.extraNames = []
    post.mapping = {}
    builder.setupMaxp()


def _record_outlines(font: TTFont, progress: Progress) -> Iterator[tuple[str, DecomposingRecordingPen]]:
    """Yield the name and decomposed outline of every glyph."""
    glyph_order = font.getGlyphOrder()
    glyph_set = font.getGlyphSet()
    for index, name in enumerate(glyph_order):
        progress(index / len(glyph_order))
        recording = DecomposingRecordingPen(glyph_set, reverseFlipped=True)
        glyph_set[name].draw(recording)
        yield name, recording


def _remove_tables(font: TTFont, tags: Sequence[str]) -> None:
    for tag in tags:
        if tag in font:
            del font[tag]
