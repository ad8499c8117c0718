"""Reading a font's kerning, and adding pairs that it lacks. Its own pairs are never changed."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import uharfbuzz
from fontTools.otlLib import builder
from fontTools.ttLib import TTFont, newTable
from fontTools.ttLib.tables import otTables

from bilinear_studio.glyphs.characters import CHARACTERS
from bilinear_studio.glyphs.kerning import Kerning, KerningModel
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.fonts import originals
from bilinear_studio.io.fonts.metadata import is_monospaced
from bilinear_studio.io.resources import get_resource_path

if TYPE_CHECKING:
    import ufoLib2

_KERNED_CHARACTERS = CHARACTERS + " "
_DISABLED_SUBSTITUTIONS = dict.fromkeys(("liga", "clig", "calt", "rlig", "ccmp"), False)
_NO_REQUIRED_FEATURE = 0xFFFF


@dataclass(frozen=True)
class OriginalKerning:
    """A font's Latin kerning `pairs` in ems, and the `characters` that it has glyphs for."""

    pairs: Kerning
    characters: Collection[str]


@cache
def load_bundled_kerning_model() -> KerningModel:
    with np.load(get_resource_path("fonts/kerning.npz")) as arrays:
        return KerningModel(arrays["pairs"].tolist(), arrays["weights"], arrays["limits"])


def draft_kerning(glyphs: Mapping[str, Glyph], original_characters: Collection[str] = ()) -> dict[str, float]:
    """Predict kerning in ems for `glyphs`. A pair of two `original_characters` is left to the designer."""
    if is_monospaced(glyphs):
        return {}
    latin_glyphs = {character: glyphs[character] for character in CHARACTERS if character in glyphs}
    return {
        pair: amount
        for pair, amount in load_bundled_kerning_model().predict_kerning(latin_glyphs).items()
        if not (pair[0] in original_characters and pair[1] in original_characters)
    }


@lru_cache(1)
def read_original_kerning(original: bytes) -> OriginalKerning:
    """Return the kerning of `LoadedFont.original`."""
    if not original:
        return OriginalKerning({}, ())
    pairs = map("".join, product(_KERNED_CHARACTERS, repeat=2))
    if originals.is_ufo(original):
        ufo = originals.open_ufo(original)
        return OriginalKerning(_read_ufo_kerning(ufo, pairs), set(originals.read_ufo_glyphs(ufo)))
    return OriginalKerning(
        measure_shaped_kerning(original, pairs), set(originals.read_binary_glyphs(original))
    )


def add_ufo_kerning(ufo: ufoLib2.Font, kerning: Kerning) -> None:
    """Add the pairs of `kerning` that `ufo` lacks."""
    units_per_em = originals.get_ufo_units_per_em(ufo)
    glyph_names = originals.get_ufo_character_map(ufo)
    existing_pairs = _read_ufo_kerning(ufo, kerning)
    for pair, amount in kerning.items():
        if pair not in existing_pairs:
            ufo.kerning[glyph_names[ord(pair[0])], glyph_names[ord(pair[1])]] = round(amount * units_per_em)


def add_binary_kerning(font: TTFont, kerning: Kerning) -> None:
    """Add the pairs of `kerning` that `font` lacks, as a lookup of every language's kern feature."""
    if not kerning:
        return
    existing_pairs = {}
    if "GPOS" in font or "kern" in font:
        existing_pairs = measure_shaped_kerning(originals.serialize_binary(font), kerning)
    units_per_em = font["head"].unitsPerEm
    glyph_names = font.getBestCmap()
    new_pairs = {
        (glyph_names[ord(pair[0])], glyph_names[ord(pair[1])]): round(amount * units_per_em)
        for pair, amount in kerning.items()
        if pair not in existing_pairs and {*map(ord, pair)} <= glyph_names.keys()
    }
    if not new_pairs:
        return
    gpos = _ensure_gpos_table(font)
    if "kern" in font and all(record.FeatureTag != "kern" for record in gpos.FeatureList.FeatureRecord):
        for subtable in font["kern"].kernTables:  # Shapers ignore these once there is a kern feature.
            new_pairs |= getattr(subtable, "kernTable", {})
    values = {pair: (builder.buildValue({"XAdvance": amount}), None) for pair, amount in new_pairs.items()}
    subtables = builder.buildPairPosGlyphs(values, font.getReverseGlyphMap(rebuild=True))
    lookups = gpos.LookupList.Lookup
    lookups.append(builder.buildLookup(subtables, table="GPOS", extension=True))
    for record in _ensure_kern_features(gpos):
        record.Feature.LookupListIndex.append(len(lookups) - 1)


def _read_ufo_kerning(ufo: ufoLib2.Font, pairs: Iterable[str]) -> dict[str, float]:
    """Return the kerning in ems of those `pairs` that `ufo` kerns, directly or through groups."""
    units_per_em = originals.get_ufo_units_per_em(ufo)
    glyph_names = originals.get_ufo_character_map(ufo)
    first_groups, second_groups = (
        {name: group for group, members in ufo.groups.items() if group.startswith(prefix) for name in members}
        for prefix in ("public.kern1.", "public.kern2.")
    )
    kerning = {}
    for pair in pairs:
        first, second = (glyph_names.get(ord(character), "") for character in pair)
        for key in product((first, first_groups.get(first, "")), (second, second_groups.get(second, ""))):
            if key in ufo.kerning:
                kerning[pair] = ufo.kerning[key] / units_per_em
                break
    return kerning


def measure_shaped_kerning(binary: bytes, pairs: Iterable[str]) -> dict[str, float]:
    """Return how much wider HarfBuzz sets each of `pairs` with kerning than without, in ems, if not 0."""
    font = uharfbuzz.Font(uharfbuzz.Face(binary))
    code_points = font.face.unicodes
    mapped_pairs = [pair for pair in pairs if ord(pair[0]) in code_points and ord(pair[1]) in code_points]
    if not mapped_pairs:
        return {}
    kerned_widths = _measure_pair_widths(font, mapped_pairs, is_kerned=True)
    amounts = (kerned_widths - _measure_pair_widths(font, mapped_pairs, is_kerned=False)) / font.face.upem
    return {pair: float(amount) for pair, amount in zip(mapped_pairs, amounts, strict=True) if amount}


def _measure_pair_widths(font: uharfbuzz.Font, pairs: Sequence[str], *, is_kerned: bool) -> np.ndarray:
    """Return the shaped width of each of `pairs`, and of the newline that follows it, in font units."""
    buffer = uharfbuzz.Buffer()
    buffer.add_codepoints([ord(character) for pair in pairs for character in pair + "\n"])
    buffer.direction = "ltr"
    buffer.script = "Latn"
    uharfbuzz.shape(font, buffer, _DISABLED_SUBSTITUTIONS | {"kern": is_kerned})
    pair_indices = [info.cluster // 3 for info in buffer.glyph_infos]
    advances = [position.x_advance for position in buffer.glyph_positions]
    return np.bincount(pair_indices, weights=advances, minlength=len(pairs))


def _ensure_gpos_table(font: TTFont) -> otTables.GPOS:
    """Return the GPOS table, after adding whatever it lacks of its lists and a Latin or default script."""
    if "GPOS" not in font:
        font["GPOS"] = newTable("GPOS")
        font["GPOS"].table = gpos = otTables.GPOS()
        gpos.Version = 0x10000
        gpos.ScriptList = gpos.FeatureList = gpos.LookupList = None
    gpos = font["GPOS"].table
    if not gpos.ScriptList:
        gpos.ScriptList = otTables.ScriptList()
        gpos.ScriptList.ScriptRecord = []
    if not gpos.FeatureList:
        gpos.FeatureList = otTables.FeatureList()
        gpos.FeatureList.FeatureRecord = []
    if not gpos.LookupList:
        gpos.LookupList = otTables.LookupList()
        gpos.LookupList.Lookup = []
    scripts = gpos.ScriptList.ScriptRecord
    if not {"DFLT", "latn"} & {record.ScriptTag for record in scripts}:
        scripts += [_create_script_record("DFLT"), _create_script_record("latn")]
        scripts.sort(key=lambda record: record.ScriptTag)
    return gpos


def _create_script_record(tag: str) -> otTables.ScriptRecord:
    language = otTables.LangSys()
    language.LookupOrder = None
    language.ReqFeatureIndex = _NO_REQUIRED_FEATURE
    language.FeatureIndex = []
    record = otTables.ScriptRecord()
    record.ScriptTag = tag
    record.Script = otTables.Script()
    record.Script.DefaultLangSys = language
    record.Script.LangSysRecord = []
    return record


def _ensure_kern_features(gpos: otTables.GPOS) -> list[otTables.FeatureRecord]:
    """Return the records of the kern features, after adding one to each language that has none."""
    records = gpos.FeatureList.FeatureRecord
    unkerned_languages = []
    for script in (record.Script for record in gpos.ScriptList.ScriptRecord):
        for language in (script.DefaultLangSys, *(record.LangSys for record in script.LangSysRecord)):
            if language and all(records[index].FeatureTag != "kern" for index in language.FeatureIndex):
                unkerned_languages.append(language)
    if unkerned_languages:
        new_record = otTables.FeatureRecord()
        new_record.FeatureTag = "kern"
        new_record.Feature = otTables.Feature()
        new_record.Feature.FeatureParams = None
        new_record.Feature.LookupListIndex = []
        records.append(new_record)
        for language in unkerned_languages:
            language.FeatureIndex.append(len(records) - 1)
    return [record for record in records if record.FeatureTag == "kern"]
