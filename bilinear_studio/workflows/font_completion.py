"""Font completion, for the command, Python and the editor: drafting, accents, credits and export."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.glyphs.accents import compose_accents
from bilinear_studio.glyphs.characters import ACCENTED_CHARACTERS, CHARACTERS, DOTLESS_I, DRAFTED
from bilinear_studio.glyphs.drafting import DRAFTING_METHODS, Draft, Drafter
from bilinear_studio.glyphs.drawing_layout import Guides
from bilinear_studio.glyphs.typeface import Glyph, Typeface
from bilinear_studio.io.fonts.drawings import contains_drawings, read_drawings
from bilinear_studio.io.fonts.library import bundled_library
from bilinear_studio.io.fonts.reading import LoadedFont, read_font
from bilinear_studio.io.overwrite import protect_files
from bilinear_studio.io.suffixes import FONT_SUFFIXES

_USED_CHARACTERS = CHARACTERS + " " + DOTLESS_I
"""The characters that completion reads. An export copies a font's other glyphs from its `original`."""


@dataclass(frozen=True, eq=False)
class PartialFont:
    """A font to complete: the glyphs that no draft may replace, and what an export carries over.

    Attributes:
        family: The family name of an export.
        user_glyphs: The designer's glyphs. Those with ink are the examples of the style.
        earlier_drafts: The unedited drafts of an earlier export. They keep their outlines and stay marked
            as drafts, and are not examples, because they add no information about the designer's style.
        original: The bytes of the opened font. Drawings have none.
        credits: The copyright lines that `user_glyphs` and `earlier_drafts` already require.
        locked_glyphs: Outlines that take precedence over all others. Their characters are still drafted, so
            that locking a glyph changes no other draft.
        has_bundled_outlines: Whether an edit, a lock or a style put outlines that derive from the bundled
            fonts among the fixed glyphs.
    """

    family: str
    user_glyphs: Mapping[str, Glyph]
    earlier_drafts: Mapping[str, Glyph]
    original: bytes
    credits: tuple[str, ...]
    locked_glyphs: Mapping[str, Glyph] = field(default_factory=dict)
    has_bundled_outlines: bool = False

    @classmethod
    def from_loaded_font(cls, font: LoadedFont) -> Self:
        """Separate the designer's glyphs from earlier drafts. Drafts alone count as the designer's."""
        glyphs = _select_used_glyphs(font.typeface) if font.original else dict(font.typeface.glyphs)
        has_examples = any(glyph.contours for c, glyph in glyphs.items() if c not in font.drafted)
        earlier_drafts = {c: glyph for c, glyph in glyphs.items() if has_examples and c in font.drafted}
        return cls(
            family=font.family,
            user_glyphs={c: glyph for c, glyph in glyphs.items() if c not in earlier_drafts},
            earlier_drafts=earlier_drafts,
            original=font.original,
            credits=font.credits,
        )

    @cached_property
    def examples(self) -> dict[str, Glyph]:
        return {character: glyph for character, glyph in self.user_glyphs.items() if glyph.contours}

    @cached_property
    def fixed_glyphs(self) -> dict[str, Glyph]:
        """The glyphs that no draft replaces."""
        return {**self.user_glyphs, **self.earlier_drafts, **self.locked_glyphs}

    def draft_missing_glyphs(self, drafter: Drafter, method: str, progress: Progress) -> dict[str, Draft]:
        """Draft what `user_glyphs` and `earlier_drafts` lack. Without examples, there are no drafts."""
        if not self.examples:
            return {}
        missing = [c for c in DRAFTED if c not in self.user_glyphs and c not in self.earlier_drafts]
        return drafter.draft(self.examples, missing, method=method, progress=progress)

    def assemble_glyphs(self, drafts: Mapping[str, Draft]) -> dict[str, Glyph]:
        """Return the fixed glyphs, then the other `drafts`, then the accented letters composed from both."""
        glyphs = dict(self.fixed_glyphs)
        glyphs |= {c: draft.glyph for c, draft in drafts.items() if c not in glyphs}
        return glyphs | compose_accents(glyphs, [c for c in ACCENTED_CHARACTERS if c not in glyphs])

    def list_credits(self, drafts: Mapping[str, Draft], only_own: bool) -> tuple[str, ...]:
        """Return the copyright lines of an export with `drafts`, made without bundled fonts if `only_own`."""
        has_bundled_drafts = not only_own and any(c not in self.fixed_glyphs for c in drafts)
        credits = list(self.credits)
        if has_bundled_drafts or self.has_bundled_outlines:
            # Every training font affects the model, however small its weight in a draft.
            credits += bundled_library().copyrights()
        return tuple(dict.fromkeys(credits))

    def export_glyphs(
        self, path: Path, glyphs: Mapping[str, Glyph], credits: Sequence[str], progress: Progress
    ) -> None:
        """Write the completed `glyphs` to `path`. All but `user_glyphs` are marked as drafts."""
        from bilinear_studio.io.fonts.writing import write_font  # The editor opens without the compilers.

        write_font(
            path,
            glyphs,
            drafted=[character for character in glyphs if character not in self.user_glyphs],
            original=self.original,
            family=self.family,
            credits=credits,
            progress=progress,
        )


def read_training_fonts(paths: Sequence[Path], progress: Progress = ignore_progress) -> list[Typeface]:
    """Read the fonts at `paths`, and name them uniquely, because drafts and styles refer to them by name.

    The name of a bundled font gains " (yours)", and a repeated name gains " (2)", " (3)" and so on.
    """
    fonts: dict[str, Typeface] = {}
    for index, path in enumerate(paths):
        progress(index / len(paths))
        typeface = read_font(path).typeface
        base_name = typeface.name
        if base_name in bundled_library().credits:
            base_name += " (yours)"
        name = base_name
        repeat_count = 1
        while name in fonts:
            repeat_count += 1
            name = f"{base_name} ({repeat_count})"
        fonts[name] = Typeface(name, _select_used_glyphs(typeface))
    return list(fonts.values())


def create_drafter(training_fonts: Sequence[Typeface], only_own: bool) -> Drafter:
    """Return a drafter that trains on `training_fonts`, and on the bundled fonts unless `only_own`."""
    return Drafter(training_fonts if only_own else (*bundled_library().typefaces, *training_fonts))


def _select_used_glyphs(typeface: Typeface) -> dict[str, Glyph]:
    return {c: typeface.glyphs[c] for c in _USED_CHARACTERS if c in typeface.glyphs}


@dataclass(frozen=True)
class FontCompletionSummary:
    """What `complete_font` wrote.

    Attributes:
        name: The family and style name of the input.
        drafted: The characters that were added.
        missing: The characters that no training font could supply.
        credits: The copyright lines of the export. It is empty unless the OFL covers the drafts.
        notes: Sentences for the user about the drawings that were read.
    """

    name: str
    drafted: str
    missing: str
    credits: tuple[str, ...]
    notes: tuple[str, ...]


def complete_font(
    path: Path | str,
    output: Path | str,
    *,
    face: int = 0,
    instance: str | None = None,
    family: str | None = None,
    train: Iterable[Path | str] = (),
    only_own: bool = False,
    method: str = DRAFTING_METHODS.default.name,
    baseline: float | None = None,
    cap_height: float | None = None,
    overwrite: bool = False,
    progress: Progress = ignore_progress,
) -> FontCompletionSummary:
    """Draft the characters that a font or a set of drawings lacks, and write the complete font.

    Args:
        path: A font, a UFO, a drawing, or a directory of drawings.
        output: The font to write. Its suffix selects the format, as in `write_font`.
        face: The index of a face in a font collection.
        instance: A variable font's named instance, or axis values such as "wght=550,wdth=80".
        family: The family name of `output`. By default, that of `path`.
        train: More training fonts, or directories of them.
        only_own: Whether to train on `train` alone, without the bundled fonts.
        method: "outlines", or one of the paper's models: "hybrid", "combination", "asymmetric", "pixel".
        baseline: For drawings, the baseline's distance below the top of the canvas, in the canvas's units.
            By default, it is estimated.
        cap_height: For drawings, the height of capitals in the canvas's units. By default, it is estimated.
        overwrite: Whether to replace an `output` that was edited, or that no earlier completion wrote.
        progress: Called with the completed fraction.

    Returns:
        The added and missing characters, and the credits.

    Raises:
        InputError: If an input is unreadable, an argument does not suit it, or `output` may not be replaced.
    """
    from bilinear_studio.io.fonts.writing import check_font_path

    path = Path(path)
    output = Path(output)
    training_paths = [font_path for entry in train for font_path in _list_font_paths(Path(entry))]
    input_paths = [path, *training_paths]
    if path.suffix.lower() == ".svg" and output.resolve() == path.parent.resolve():
        input_paths.append(path.parent)  # The drafts would be mixed with the drawing's sibling drawings.
    protect_inputs = partial(protect_files, "font complete", inputs=input_paths, overwrite=overwrite)
    with protect_inputs():
        check_font_path(output, CHARACTERS)
    DRAFTING_METHODS.get_method(method)
    if only_own and not training_paths:
        raise InputError("Drafting from your own fonts alone (only_own) needs at least one font in train.")

    loaded_font, notes = _read_input(path, face, instance, baseline=baseline, cap_height=cap_height)
    font = replace(PartialFont.from_loaded_font(loaded_font), family=family or loaded_font.family)
    drafter = create_drafter(read_training_fonts(training_paths), only_own)
    drafts = font.draft_missing_glyphs(drafter, method, scale_progress(progress, 0, 0.8))
    glyphs = font.assemble_glyphs(drafts)
    credits = font.list_credits(drafts, only_own)
    with protect_inputs():
        font.export_glyphs(output, glyphs, credits, scale_progress(progress, 0.8, 1))
    return FontCompletionSummary(
        name=loaded_font.typeface.name,
        drafted="".join(character for character in glyphs if character not in font.fixed_glyphs),
        missing="".join(character for character in CHARACTERS if character not in glyphs),
        credits=credits,
        notes=notes,
    )


def _read_input(
    path: Path, face: int, instance: str | None, *, baseline: float | None, cap_height: float | None
) -> tuple[LoadedFont, tuple[str, ...]]:
    """Return the font or drawings at `path`, and notes for the user."""
    if not contains_drawings(path):
        if baseline is not None or cap_height is not None:
            raise InputError(f"{path} is a font, but baseline and cap_height apply only to drawings.")
        return read_font(path, face, instance), ()
    if face or instance:
        raise InputError(f"{path} holds drawings, which have no faces or instances.")
    drawings = read_drawings(path)
    guides = Guides(
        drawings.guides.baseline if baseline is None else baseline,
        drawings.guides.cap_height if cap_height is None else cap_height,
    )
    notes = (
        *(f"Skipped: {reason}" for reason in drawings.skipped),
        f"Baseline {guides.baseline:.4g} from the top of the canvas, cap height {guides.cap_height:.4g}.",
    )
    return drawings.font(guides), notes


def _list_font_paths(path: Path) -> list[Path]:
    """Return `path` if it is a font, or else the fonts in that directory."""
    if not path.is_dir() or path.suffix.lower() in FONT_SUFFIXES:
        return [path]
    font_paths = [entry for entry in sorted(path.glob("[!.]*")) if entry.suffix.lower() in FONT_SUFFIXES]
    if not font_paths:
        raise InputError(f"{path} holds no font to train on.")
    return font_paths
