"""Exporting a font, carrying over everything else that the user's original contains."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from fontTools.ttLib import TTFont

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.glyphs.kerning import Kerning
from bilinear_studio.glyphs.typeface import Glyph
from bilinear_studio.io.atomic import check_directory_format
from bilinear_studio.io.fonts import binaries, draft_marks, originals
from bilinear_studio.io.fonts.kerning import add_binary_kerning, add_ufo_kerning, draft_kerning
from bilinear_studio.io.fonts.licences import append_credits
from bilinear_studio.io.fonts.metadata import NameId, get_name_record, is_monospaced
from bilinear_studio.io.overwrite import get_active_policy, write_output
from bilinear_studio.io.suffixes import FONT_OUTPUT_FORMATS

if TYPE_CHECKING:
    import ufoLib2

type _SourceFont = TTFont | ufoLib2.Font | None

_SVG_SUFFIXES = ("", ".svg")
_ROUNDING_TOLERANCE = 1e-5  # In ems. It covers a project file's rounding, and no edit is as small.


@dataclass(frozen=True, kw_only=True)
class _FontExport:
    """`changed_glyphs` are those of `glyphs` that the original font lacks or draws differently."""

    glyphs: Mapping[str, Glyph]
    changed_glyphs: Mapping[str, Glyph]
    original_characters: Collection[str]
    drafted: Collection[str]
    family: str | None
    credits: Sequence[str]

    @cached_property
    def kerning(self) -> Kerning:
        return draft_kerning(self.glyphs, self.original_characters)


def check_font_path(path: Path, characters: Iterable[str] = ()) -> None:
    """Raise `InputError` now if `write_font` would refuse `path` for a font that has `characters`."""
    suffix = path.suffix.lower()
    if suffix not in (*FONT_OUTPUT_FORMATS.values(), ".svg"):
        *suffixes, last_suffix = filter(None, FONT_OUTPUT_FORMATS.values())
        raise InputError(
            f"{path} needs to end in {', '.join(suffixes)} or {last_suffix}, or name a folder for SVG glyphs."
        )
    policy = get_active_policy()
    policy.check_not_input(path)
    if suffix in _SVG_SUFFIXES:
        from bilinear_studio.io.fonts.svg import list_glyph_paths

        policy.check_outputs(*list_glyph_paths(path, characters))
        return
    if suffix == ".ufo":
        check_directory_format(path, originals.UFO_MARKER)
    policy.check_outputs(path)


def write_font(
    path: Path | str,
    glyphs: Mapping[str, Glyph],
    drafted: Collection[str] = (),
    original: bytes = b"",
    family: str | None = None,
    credits: Sequence[str] = (),
    progress: Progress = ignore_progress,
) -> None:
    """Write a font. Glyphs that `original` lacks are kerned, with each other and with its own.

    Args:
        path: An .otf, .ttf, .woff2 or .ufo path. With .svg or no suffix, it is a directory of SVG glyphs.
        glyphs: Glyphs in ems, by character. Any that equals the original's is not rewritten.
        drafted: The characters to mark as drafts.
        original: `LoadedFont.original`, whose other glyphs, kerning, features and names are carried over.
        family: The family name. None keeps the original's.
        credits: The copyright lines of the OFL fonts that `drafted` derive from. If there are any, the OFL's
            text is added too.
        progress: Receives the completed fraction.

    Raises:
        InputError: `path` has an unsupported suffix or may not be replaced, or the font cannot be compiled.
    """
    path = Path(path)
    check_font_path(path)
    with originals.wrap_font_errors(f"{path} cannot be made from this font", include_cause=True):
        source, original_glyphs = _open_original(original)
        all_glyphs = _add_spaces({**original_glyphs, **glyphs})
        changed_glyphs = {
            character: glyph
            for character, glyph in all_glyphs.items()
            if character not in original_glyphs or not _is_same_glyph(glyph, original_glyphs[character])
        }
        marks = {} if source is None else draft_marks.read_draft_marks(source)
        earlier_drafts = draft_marks.find_drafted_characters(marks, original_glyphs)
        export = _FontExport(
            glyphs=all_glyphs,
            changed_glyphs=changed_glyphs,
            original_characters=original_glyphs.keys(),
            drafted=set(drafted) | (set(earlier_drafts) - changed_glyphs.keys()),
            family=" ".join(re.sub(r"[\x00-\x1f]", " ", family or "").split()) or None,
            credits=credits,
        )
        if path.suffix.lower() in _SVG_SUFFIXES:
            _write_svgs(path, source, export, progress)
        elif path.suffix.lower() == ".ufo":
            _write_ufo(path, source, export, progress)
        else:
            _write_binary(path, source, export, progress)


def _open_original(original: bytes) -> tuple[_SourceFont, Mapping[str, Glyph]]:
    if not original:
        return None, {}
    if originals.is_ufo(original):
        ufo = originals.open_ufo(original)
        return ufo, originals.read_ufo_glyphs(ufo)
    return originals.open_binary(original), originals.read_binary_glyphs(original)


def _write_svgs(path: Path, source: _SourceFont, export: _FontExport, progress: Progress) -> None:
    from bilinear_studio.io.fonts.svg import write_svg_glyphs

    copyright = licence = None
    if isinstance(source, TTFont):
        copyright = get_name_record(source, NameId.COPYRIGHT)
        licence = get_name_record(source, NameId.LICENCE)
    elif source is not None:
        copyright = source.info.copyright
        licence = source.info.openTypeNameLicense
    if export.credits:
        copyright, licence = append_credits(copyright, licence, export.credits)
    notice = "\n\n".join(filter(None, (copyright, licence)))
    write_svg_glyphs(path, export.glyphs, drafted=export.drafted, notice=notice, progress=progress)


def _write_ufo(path: Path, source: _SourceFont, export: _FontExport, progress: Progress) -> None:
    from bilinear_studio.io.fonts.ufos import convert_to_ufo, save_ufo

    if isinstance(source, TTFont):
        if export.kerning:  # The layout tables are copied unchanged, so they must have the new pairs.
            added_glyphs = {
                character: glyph
                for character, glyph in export.changed_glyphs.items()
                if character not in export.original_characters
            }
            binaries.set_binary_glyphs(
                source, added_glyphs, use_cff="glyf" not in source, progress=ignore_progress
            )
            add_binary_kerning(source, export.kerning)
            source = originals.open_binary(originals.serialize_binary(source))
        binaries.update_binary_metadata(source, export.glyphs, export.family, credits=())
        source = convert_to_ufo(source, scale_progress(progress, 0, 0.6))
    ufo = _populate_ufo(source, export)
    add_ufo_kerning(ufo, export.kerning)
    draft_marks.mark_ufo_drafts(ufo, export.drafted)
    save_ufo(path, ufo)


def _write_binary(path: Path, source: _SourceFont, export: _FontExport, progress: Progress) -> None:
    suffix = path.suffix.lower()
    if isinstance(source, TTFont):
        font = source
        use_cff = "glyf" not in font if suffix == ".woff2" else suffix == ".otf"
        binaries.set_binary_glyphs(
            font, export.changed_glyphs, use_cff=use_cff, progress=scale_progress(progress, 0, 0.6)
        )
    else:
        from bilinear_studio.io.fonts.ufos import compile_ufo

        font = compile_ufo(_populate_ufo(source, export), use_cff=suffix == ".otf")
    binaries.update_binary_metadata(font, export.glyphs, export.family, export.credits)
    font = draft_marks.mark_binary_drafts(font, export.drafted)
    add_binary_kerning(font, export.kerning)
    font.flavor = "woff2" if suffix == ".woff2" else None
    with write_output(path) as temporary_path:
        font.save(temporary_path)


def _populate_ufo(source: ufoLib2.Font | None, export: _FontExport) -> ufoLib2.Font:
    """Apply the glyphs and metadata of `export` to `source`, or to a new UFO if it is None."""
    from bilinear_studio.io.fonts import ufos

    ufo = ufos.create_blank_ufo(export.glyphs) if source is None else source
    ufos.set_ufo_glyphs(ufo, export.changed_glyphs, export.drafted)
    ufos.update_ufo_metadata(ufo, export.glyphs, export.family, export.credits)
    return ufo


def _add_spaces(glyphs: dict[str, Glyph]) -> dict[str, Glyph]:
    """Return `glyphs` with a space and a no-break space. A missing space is about half as wide as an n."""
    if " " not in glyphs:
        n_advance = glyphs["n"].advance if "n" in glyphs else 0.55
        glyphs[" "] = Glyph((), n_advance if is_monospaced(glyphs) else 0.45 * n_advance)
    return {"\u00a0": glyphs[" "]} | glyphs


def _is_same_glyph(glyph: Glyph, other: Glyph) -> bool:
    return glyph is other or (
        abs(glyph.advance - other.advance) < _ROUNDING_TOLERANCE
        and [contour.shape for contour in glyph.contours] == [contour.shape for contour in other.contours]
        and all(
            np.abs(contour - other_contour).max() < _ROUNDING_TOLERANCE
            for contour, other_contour in zip(glyph.contours, other.contours, strict=True)
        )
    )
