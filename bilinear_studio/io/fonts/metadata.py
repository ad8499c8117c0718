"""A font's metadata: its name records, its glyph and drawing file names, and its header metrics."""

import math
import re
import unicodedata
import zlib
from collections.abc import Container, Mapping
from enum import IntEnum

from fontTools.agl import UV2AGL, toUnicode
from fontTools.misc.filenames import userNameToFileName
from fontTools.ttLib import TTFont

from bilinear_studio.glyphs.characters import CHARACTERS, LETTERS_AND_DIGITS
from bilinear_studio.glyphs.outlines import compute_bounds
from bilinear_studio.glyphs.typeface import Glyph

DEFAULT_FAMILY_NAME = "Untitled"
WINDOWS_NAME_PLATFORM = (3, 1, 0x409)
FAMILY_NAME_IDS = (1, 2, 3, 4, 6, 16, 17, 18, 20, 21, 22, 25)
"""Every name record that contains the family or style."""
_LINKED_STYLES = ("Regular", "Bold", "Italic", "Bold Italic")
_UPPERCASE_WORDS = {"upper", "uppercase", "capital", "cap", "caps", "uc", "big"}
_LOWERCASE_WORDS = {"lower", "lowercase", "small", "lc"}
_CATEGORY_WORDS = {"letter", "glyph", "char", "case", "digit", "number", "figure"}


class NameId(IntEnum):
    """Identifiers in the OpenType `name` table."""

    COPYRIGHT = 0
    FAMILY = 1
    SUBFAMILY = 2
    UNIQUE_ID = 3
    FULL_NAME = 4
    VERSION = 5
    POSTSCRIPT_NAME = 6
    LICENCE = 13
    TYPOGRAPHIC_FAMILY = 16
    TYPOGRAPHIC_SUBFAMILY = 17


def get_name_record(font: TTFont, name_id: int) -> str | None:
    """Return the text of a name record, in English if possible. None if `font` has no such record."""
    text: str | None = font["name"].getDebugName(name_id) if "name" in font else None
    return text


def get_family_name(font: TTFont) -> str | None:
    """Return the family, without the weight that a variable font appends for its default instance."""
    if family := get_name_record(font, NameId.TYPOGRAPHIC_FAMILY):
        return family
    family = get_name_record(font, NameId.FAMILY)
    axes = font["fvar"].axes if "fvar" in font else []
    if family and any(axis.axisTag == "wght" and axis.defaultValue != 400 for axis in axes):
        return re.sub(r" (Thin|(Extra ?)?Light|Medium|Black)$", "", family)
    return family


def get_style_name(font: TTFont) -> str:
    style = get_name_record(font, NameId.TYPOGRAPHIC_SUBFAMILY) or get_name_record(font, NameId.SUBFAMILY)
    return style or "Regular"


def create_postscript_name(family: str, style: str) -> str:
    """Return an ASCII name. A non-ASCII `family` gains a checksum, so that two such names do not collide."""
    ascii_family, ascii_style = (
        re.sub("[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", name)) for name in (family, style)
    )
    if not family.isascii():
        ascii_family = f"{ascii_family[:30]}{zlib.crc32(family.encode()):X}"
    return f"{ascii_family[:42] or DEFAULT_FAMILY_NAME}-{ascii_style or 'Regular'}"[:63]


def set_name_record(font: TTFont, name_id: int, text: str) -> None:
    """Replace the records of `name_id`, in all languages, with one for Windows in English."""
    font["name"].removeNames(nameID=name_id)
    font["name"].setName(text, name_id, *WINDOWS_NAME_PLATFORM)


def rename_font(font: TTFont, family: str, style: str) -> None:
    """Replace every record that names `font`, so that it can be installed beside its original."""
    unlinked_style = "" if style in _LINKED_STYLES else style.removesuffix("Italic").strip()
    postscript_name = create_postscript_name(family, style)
    records = {
        NameId.FAMILY: f"{family} {unlinked_style}".strip(),
        NameId.SUBFAMILY: _get_linked_style(style),
        NameId.UNIQUE_ID: postscript_name,
        NameId.FULL_NAME: f"{family} {style}",
        NameId.POSTSCRIPT_NAME: postscript_name,
    }
    if unlinked_style:
        records |= {NameId.TYPOGRAPHIC_FAMILY: family, NameId.TYPOGRAPHIC_SUBFAMILY: style}
    for name_id in FAMILY_NAME_IDS:
        font["name"].removeNames(nameID=name_id)
    for name_id, text in records.items():
        set_name_record(font, name_id, text)


def _get_linked_style(style: str) -> str:
    """Return the one of the four style-linked subfamilies to which `style` belongs."""
    if style in _LINKED_STYLES:
        return style
    return "Italic" if "Italic" in style else "Regular"


def update_cff_names(font: TTFont) -> None:
    """Copy the name records into the CFF table, which allows only ASCII."""
    postscript_name = get_name_record(font, NameId.POSTSCRIPT_NAME)
    family = get_family_name(font)
    full_name = get_name_record(font, NameId.FULL_NAME)
    cff = font["CFF "].cff
    cff.fontNames = [postscript_name]
    top_dict = cff.topDictIndex[0]
    top_dict.FamilyName = family if family and family.isascii() else postscript_name
    top_dict.FullName = full_name if full_name and full_name.isascii() else postscript_name


def set_instance_names(font: TTFont, family: str, style: str) -> None:
    """Set the names and style flags of a static instance, which inherits the default instance's."""
    if "Italic" in get_style_name(font) and "Italic" not in style:
        style = f"{style} Italic".removeprefix("Regular ")
    rename_font(font, family, style)
    is_bold = "Bold" in _get_linked_style(style)
    is_italic = "Italic" in style
    font["head"].macStyle = font["head"].macStyle & ~0b11 | is_bold | is_italic << 1
    if "OS/2" in font:  # Bits 0, 5 and 6 are italic, bold and regular.
        font["OS/2"].fsSelection = font["OS/2"].fsSelection & ~0x61 | (is_italic | is_bold << 5 or 0x40)
    if "STAT" in font:
        del font["STAT"]


def create_glyph_name(character: str, used_names: Container[str] = ()) -> str:
    """Return the standard glyph name of `character`, with a numeric suffix if it is in `used_names`."""
    code_point = ord(character)
    unicode_name = f"uni{code_point:04X}" if code_point <= 0xFFFF else f"u{code_point:X}"
    base_name: str = UV2AGL.get(code_point, unicode_name)
    name = base_name
    suffix = 0
    while name in used_names:
        suffix += 1
        name = f"{base_name}.{suffix}"
    return name


def get_drawing_file_stem(character: str) -> str:
    """Return the stem that a UFO would use, so that `A_` and `a` differ on case-insensitive file systems."""
    stem: str = userNameToFileName(create_glyph_name(character))
    return stem


def parse_character_name(stem: str) -> str | None:
    """Return the character that the file name `stem` gives as itself, a glyph name or a code point."""
    stem = unicodedata.normalize("NFC", stem.strip())
    if len(stem) > 1:
        stem = re.sub(r"(?<=\w)_", "", stem)
    if match := re.fullmatch(r"(?:u\+?|uni)([0-9a-f]{4,5})", stem, re.IGNORECASE):
        stem = f"u{match[1].upper()}"
    text = stem if len(stem) == 1 or "." in stem else toUnicode(stem)
    return text if len(text) == 1 and text.isprintable() else None


def parse_character_description(stem: str) -> str | None:
    """Return the character in a `stem` such as "capital R", "a_lower", "Harbour-g@2x" or "digit 7"."""
    words = re.findall(r"[^\W_]+", re.sub(r"@\dx$", "", unicodedata.normalize("NFC", stem)))
    lowercased_words = {word.lower() for word in words}
    keywords = _UPPERCASE_WORDS | _LOWERCASE_WORDS | _CATEGORY_WORDS
    names = [word for word in words if word.lower() not in keywords]
    if not names or (len(names) > 1 and not (len(names[-1]) == 1 and names[-1].isalpha())):
        return None
    character = parse_character_name(names[-1])
    if not character or (character.isdigit() and not lowercased_words & _CATEGORY_WORDS):
        return None
    converted = character
    if lowercased_words & _UPPERCASE_WORDS:
        converted = character.upper()
    elif lowercased_words & _LOWERCASE_WORDS:
        converted = character.lower()
    return converted if len(converted) == 1 else character


def is_monospaced(glyphs: Mapping[str, Glyph]) -> bool:
    """Return whether all letters and digits have one advance. False unless `glyphs` has both i and m."""
    advances = [glyphs[character].advance for character in LETTERS_AND_DIGITS if character in glyphs]
    return {"i", "m"} <= glyphs.keys() and max(advances) - min(advances) < 0.002


def compute_vertical_extent(glyphs: Mapping[str, Glyph], units_per_em: float) -> tuple[int, int]:
    """Return the top and bottom of the Latin glyphs' ink, in font units."""
    boxes = [compute_bounds(glyphs[character]) for character in CHARACTERS if character in glyphs]
    top = max([0, *(box[3] for box in boxes)])
    bottom = min([0, *(box[1] for box in boxes)])
    return math.ceil(top * units_per_em - 1e-6), math.floor(bottom * units_per_em + 1e-6)
