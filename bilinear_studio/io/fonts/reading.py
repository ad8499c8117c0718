"""Reading OpenType fonts, collections, variable fonts and UFOs."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fontTools.ttLib import TTFont
from fontTools.ttLib.sfnt import readTTCHeader
from fontTools.ttLib.tables._c_m_a_p import CmapSubtable

from bilinear_studio.core.errors import InputError
from bilinear_studio.glyphs.characters import LETTERS_AND_DIGITS
from bilinear_studio.glyphs.typeface import Typeface
from bilinear_studio.io.fonts import originals
from bilinear_studio.io.fonts.draft_marks import DraftMarks, find_drafted_characters, read_draft_marks
from bilinear_studio.io.fonts.licences import extract_credits
from bilinear_studio.io.fonts.metadata import (
    NameId,
    get_family_name,
    get_name_record,
    get_style_name,
    set_instance_names,
)
from bilinear_studio.io.schema import SchemaError

if TYPE_CHECKING:
    import ufoLib2

REGULAR_AXIS_VALUES = {"wght": 400, "wdth": 100, "slnt": 0, "ital": 0}
FONT_SIGNATURES = (b"\0\1\0\0", b"OTTO", b"true", b"ttcf", b"wOFF", b"wOF2")
COLOUR_TABLES = ("COLR", "SVG ", "sbix", "CBDT")
MAX_FONT_BYTES = 500 * 10**6

type _AxisLocation = dict[str, float]


@dataclass(frozen=True)
class LoadedFont:
    """A font that was read from a file.

    Attributes:
        typeface: Its outlines and advances.
        original: The font as bytes, from which `write_font` carries over everything that `typeface` lacks.
            Empty for drawings.
        family: Its family name.
        credits: The copyright lines required by drafts that an earlier export added.
        drafted: The characters of those drafts, except any that has been edited since.
    """

    typeface: Typeface
    original: bytes
    family: str
    credits: tuple[str, ...] = ()
    drafted: str = ""


def read_font(path: Path | str, face: int = 0, instance: str | None = None) -> LoadedFont:
    """Read one face of a font.

    Args:
        path: A TTF, OTF, WOFF or WOFF2 file, a collection, or a UFO.
        face: An index into `list_faces`.
        instance: For a variable font, one of `list_instances`, or axis values such as "wght=550,wdth=80".
            None selects the instance nearest to Regular.

    Returns:
        The face.

    Raises:
        InputError: The font is damaged, has no Latin letter or digit, or has no such `face` or `instance`.
    """
    path = Path(path)
    if _has_ufo_suffix(path) and (face or instance):
        raise InputError(f"{path} is a UFO, which has no other faces or instances.")
    font = _read_ufo(path) if _has_ufo_suffix(path) else _read_binary(path, face, instance)
    if not font.typeface.glyphs.keys() & set(LETTERS_AND_DIGITS):
        raise InputError(f"{path} draws none of the letters A to Z and a to z, and no digit.")
    return font


def list_faces(path: Path | str) -> list[str]:
    """List the faces of a font file.

    Args:
        path: A font, as for `read_font`.

    Returns:
        The name of each face. There is one, unless the file is a collection.

    Raises:
        InputError: The file is not a font, or is damaged.
    """
    path = Path(path)
    if _has_ufo_suffix(path):
        return [path.stem]
    names = []
    for face in range(_count_faces(path)):
        with _open_face(path, face) as font:
            family = get_family_name(font) or path.stem
            names.append(family if "fvar" in font else _format_full_name(family, get_style_name(font)))
    return names


def list_instances(path: Path | str, face: int = 0) -> list[str]:
    """List the named instances of a variable font.

    Args:
        path: A font, as for `read_font`.
        face: An index into `list_faces`.

    Returns:
        The names, starting with the instance nearest to Regular. A static font has none.

    Raises:
        InputError: The file is not a font, is damaged, or has no such `face`.
    """
    path = Path(path)
    if _has_ufo_suffix(path):
        return []
    with _open_face(path, face) as font:
        return list(_read_instances(font))


def _has_ufo_suffix(path: Path) -> bool:
    return path.suffix.lower() in (".ufo", ".ufoz")


def _format_full_name(family: str, style: str) -> str:
    return family if style == "Regular" else f"{family} {style}"


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FONT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FONT_BYTES // 10**6} MB for a font.")


def _count_faces(path: Path) -> int:
    if path.is_dir():
        raise InputError(f"{path} is a folder. If it is a UFO, its name must end in .ufo.")
    _check_size(path, path.stat().st_size)
    with path.open("rb") as file, originals.wrap_font_errors(f"{path} is damaged or cut short."):
        signature = file.read(4)
        if signature not in FONT_SIGNATURES:
            raise InputError(f"{path} is not a TTF, OTF, WOFF, WOFF2 or UFO font.")
        if signature.startswith(b"wOF"):  # Its header gives its decompressed size.
            _check_size(path, int.from_bytes(file.read(16)[12:]))
        return readTTCHeader(file).numFonts if signature == b"ttcf" else 1


@contextmanager
def _open_face(path: Path, face: int) -> Iterator[TTFont]:
    if not 0 <= face < (count := _count_faces(path)):
        raise InputError(f"{path} has no face {face}. It has {count}, counted from 0.")
    with originals.wrap_font_errors(f"{path} is damaged or cut short."), path.open("rb") as file:
        yield TTFont(file, fontNumber=face, lazy=True, recalcTimestamp=False)


def _read_binary(path: Path, face: int, instance: str | None) -> LoadedFont:
    with _open_face(path, face) as font:
        if not any(table in font for table in ("glyf", "CFF ", "CFF2")):
            raise InputError(f"{path} has no outlines. A font of bitmaps cannot be used.")
        font.flavor = None
        # Saving copies every table, so a truncated file fails here and not at export.
        original = originals.serialize_binary(font)
        font = originals.open_binary(original)
        if "cmap" not in font or not font.getBestCmap():
            _add_unicode_cmap(path, font)
            original = originals.serialize_binary(font)
            font = originals.open_binary(original)
        if "fvar" in font:
            original = _create_static_instance(path, font, instance)
            font = originals.open_binary(original)
        elif instance:
            raise InputError(f"{path} is not a variable font, so it has no instance {instance}.")
        family = get_family_name(font) or path.stem
        typeface = Typeface(
            _format_full_name(family, get_style_name(font)), originals.read_binary_glyphs(original)
        )
        credits = extract_credits(get_name_record(font, NameId.COPYRIGHT))
        if not typeface.glyphs.keys() & set(LETTERS_AND_DIGITS) and any(tag in font for tag in COLOUR_TABLES):
            raise InputError(f"{path} is a colour font, with no plain outlines of its letters.")
        marks = _read_marks(path, font)
    drafted = find_drafted_characters(marks, typeface.glyphs)
    return LoadedFont(typeface, original, family=family, credits=credits, drafted=drafted)


def _read_marks(path: Path, font: TTFont | ufoLib2.Font) -> DraftMarks:
    try:
        return read_draft_marks(font)
    except SchemaError as error:
        raise InputError(f"{path} is damaged: {error}.") from error


def _add_unicode_cmap(path: Path, font: TTFont) -> None:
    """Add a Unicode cmap to a font that has only Mac Roman. A symbol font's "A" need not be a letter."""
    if "cmap" in font and font["cmap"].getcmap(3, 0):
        raise InputError(
            f"{path} is encoded as a symbol font. If it has letters, save it with Unicode values."
        )
    if "cmap" not in font or not (mac_roman_table := font["cmap"].getcmap(1, 0)):
        raise InputError(f"{path} has no Unicode character map, so its letters cannot be told apart.")
    table = CmapSubtable.newSubtable(4)
    table.platformID, table.platEncID, table.language = 3, 1, 0
    table.cmap = {ord(bytes([code]).decode("mac_roman")): name for code, name in mac_roman_table.cmap.items()}
    font["cmap"].tables.append(table)


def _read_instances(font: TTFont) -> dict[str, _AxisLocation]:
    """Return the location of each named instance, starting with the nearest to Regular."""
    if "fvar" not in font:
        return {}
    instances = {}
    for instance in font["fvar"].instances:
        name = get_name_record(font, instance.subfamilyNameID) or _format_location(instance.coordinates)
        instances[name] = instance.coordinates
    regular_location = _get_regular_location(font)
    if not instances:
        return {"Regular": regular_location}
    axis_spans = {axis.axisTag: axis.maxValue - axis.minValue or 1 for axis in font["fvar"].axes}
    distances = {
        name: sum(abs(value - regular_location[tag]) / axis_spans[tag] for tag, value in location.items())
        for name, location in instances.items()
    }
    nearest_name = min(distances, key=distances.__getitem__)
    return {nearest_name: instances[nearest_name]} | instances


def _get_regular_location(font: TTFont) -> _AxisLocation:
    location = {}
    for axis in font["fvar"].axes:
        value = REGULAR_AXIS_VALUES.get(axis.axisTag, axis.defaultValue)
        location[axis.axisTag] = min(max(value, axis.minValue), axis.maxValue)
    return location


def _format_location(location: _AxisLocation) -> str:
    return " ".join(f"{tag}{value:g}" for tag, value in location.items())


def _resolve_instance(path: Path, font: TTFont, instance: str | None) -> tuple[str, _AxisLocation]:
    """Return the style name and location that `instance` selects, as described for `read_font`."""
    instances = _read_instances(font)
    if not instance:
        return next(iter(instances.items()))
    for name, location in instances.items():
        if "".join(name.split()).casefold() == "".join(instance.split()).casefold():
            return name, location
    ranges = {axis.axisTag: (axis.minValue, axis.maxValue) for axis in font["fvar"].axes}
    with suppress(KeyError, ValueError):
        assignments = [part.split("=") for part in instance.split(",")]
        location = {tag.strip(): float(value) for tag, value in assignments}
        if all(ranges[tag][0] <= value <= ranges[tag][1] for tag, value in location.items()):
            return _format_location(location), _get_regular_location(font) | location
    axes = [f"{tag}={low:g} to {high:g}" for tag, (low, high) in ranges.items()]
    raise InputError(f"{path} has no instance {instance}. It has {', '.join([*instances, *axes])}.")


def _create_static_instance(path: Path, font: TTFont, instance: str | None) -> bytes:
    from fontTools.varLib.instancer import instantiateVariableFont

    style, location = _resolve_instance(path, font, instance)
    family = get_family_name(font) or path.stem
    font = instantiateVariableFont(font, location, inplace=True, optimize=False)
    set_instance_names(font, family, style)
    return originals.serialize_binary(font)


def _read_ufo(path: Path) -> LoadedFont:
    import ufoLib2

    path.stat()
    with originals.wrap_font_errors(f"{path} is not a valid UFO", include_cause=True):
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                _check_size(path, sum(member.file_size for member in archive.infolist()))
        ufo = ufoLib2.Font.open(path, lazy=False)
        _inline_feature_includes(ufo, path)
        family = ufo.info.familyName or path.stem
        typeface = Typeface(
            _format_full_name(family, ufo.info.styleName or "Regular"), originals.read_ufo_glyphs(ufo)
        )
        credits = extract_credits(ufo.info.copyright)
        original = originals.serialize_ufo(ufo)
    drafted = find_drafted_characters(_read_marks(path, ufo), typeface.glyphs)
    return LoadedFont(typeface, original, family=family, credits=credits, drafted=drafted)


def _inline_feature_includes(ufo: ufoLib2.Font, path: Path) -> None:
    """Inline the feature files that `ufo` includes, which an export to another directory could not find."""
    from fontTools.feaLib.parser import Parser

    if re.search(r"^[^#\n]*\binclude\s*\(", ufo.features.text, re.MULTILINE):
        ufo.features.text = (
            Parser(io.StringIO(ufo.features.text), ufo.keys(), includeDir=path.parent).parse().asFea()
        )
