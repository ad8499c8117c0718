"""Reading letters that are drawn one to an SVG or PNG file, on a shared canvas or each cropped."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.glyphs.drawing_layout import (
    Drawing,
    Guides,
    align_to_baseline,
    are_individually_cropped,
    convert_to_glyphs,
    estimate_guides,
)
from bilinear_studio.glyphs.outlines import compute_signed_area, transform_glyph
from bilinear_studio.glyphs.typeface import Glyph, Typeface
from bilinear_studio.io.fonts.library import demo_typeface
from bilinear_studio.io.fonts.licences import extract_credits
from bilinear_studio.io.fonts.metadata import (
    DEFAULT_FAMILY_NAME,
    parse_character_description,
    parse_character_name,
)
from bilinear_studio.io.fonts.reading import LoadedFont
from bilinear_studio.io.fonts.svg import NOTICE_FILE, is_draft, read_svg
from bilinear_studio.io.images import read_image_header, read_picture
from bilinear_studio.io.suffixes import DRAWING_SUFFIXES, FONT_SUFFIXES

MIN_CONTRAST = 40  # In grey levels, between the background and the ink.
MAX_UNNAMED_DRAWINGS = 120  # More are too many for the user to name one by one.


@dataclass(frozen=True)
class Drawings:
    """The result of `read_drawings`. Lengths are in canvas units.

    Attributes:
        name: The name of the drawings' directory.
        shapes: The drawing of each character.
        height: The height of the canvas.
        guides: The estimated baseline and cap height.
        skipped: The reason for each file that was left out.
        credits: The copyright lines required by drafts that an earlier export added.
        drafted: The characters of those drafts, except any that has been edited since.
    """

    name: str
    shapes: Mapping[str, Drawing]
    height: float
    guides: Guides
    skipped: tuple[str, ...]
    credits: tuple[str, ...] = ()
    drafted: str = ""

    def typeface(self, guides: Guides | None = None) -> Typeface:
        """Convert the drawings to glyphs.

        Args:
            guides: The baseline and cap height. None selects the estimated ones.

        Returns:
            The glyphs, in ems.

        Raises:
            InputError: The baseline is not finite, or the cap height is not from 0.02 to 5 times `height`.
        """
        guides = guides or self.guides
        if not math.isfinite(guides.baseline):
            raise InputError(f"The baseline of {self.name} must be finite, got {guides.baseline}.")
        if not 0.02 <= guides.cap_height / self.height <= 5:
            raise InputError(
                f"The cap height of {self.name} must be from 0.02 to 5 times its canvas's height of "
                f"{self.height:g}, got {guides.cap_height:g}."
            )
        return Typeface(self.name, convert_to_glyphs(self.shapes, guides))

    def lifted(self, character: str, rise: float) -> Drawings:
        """Move one drawing vertically.

        Args:
            character: The drawing's key in `shapes`.
            rise: The upward distance, in canvas units.

        Returns:
            A copy with the drawing moved.
        """
        drawing = self.shapes[character]
        moved = replace(drawing, ink=transform_glyph(drawing.ink, offset=(0, rise)))
        return replace(self, shapes={**self.shapes, character: moved})

    def font(self, guides: Guides | None = None) -> LoadedFont:
        """Convert the drawings to a font, like one from `read_font`.

        Args:
            guides: As for `typeface`.

        Returns:
            A font with an empty `original`.
        """
        return LoadedFont(
            self.typeface(guides), original=b"", family=self.name, credits=self.credits, drafted=self.drafted
        )


def contains_drawings(path: Path) -> bool:
    """Return whether `path` must be read by `read_drawings` rather than `read_font`."""
    suffix = path.suffix.lower()
    return suffix in DRAWING_SUFFIXES or (path.is_dir() and suffix not in FONT_SUFFIXES)


def read_drawings(
    paths: Path | str | Iterable[Path | str],
    progress: Progress = ignore_progress,
    names: Mapping[Path, str] | None = None,
) -> Drawings:
    """Read letters from SVG or PNG files, one to a file.

    Args:
        paths: Files, or directories of them. A file is named after its character, as in `a`, `capital A`,
            `A_`, `comma` or `U+0041`.
        progress: Receives the completed fraction.
        names: The character of each file that is named otherwise.

    Returns:
        The drawings. Blank and unnamed files are skipped.

    Raises:
        InputError: A file cannot be read, two files draw one character, or no file is usable.
    """
    input_paths = [Path(paths)] if isinstance(paths, Path | str) else [Path(path) for path in paths]
    files = _assign_characters(input_paths) | dict(names or {})
    shapes: dict[str, Drawing] = {}
    sources: dict[str, Path] = {}
    skipped = []
    for index, (file, character) in enumerate(files.items()):
        progress(index / len(files))
        if not character:
            skipped.append(f"{file} is not named after a character, as a, capital A, zero and comma are.")
        elif _is_blank(drawing := _read_drawing(file)):
            skipped.append(f"{file} is blank.")
        elif character in shapes:
            raise InputError(f"{sources[character]} and {file} both draw {character}.")
        else:
            shapes[character] = drawing
            sources[character] = file
    if not shapes:
        raise InputError(skipped[0] if skipped else f"{input_paths[0]} holds no SVG or PNG drawing.")
    if are_individually_cropped(shapes):
        shapes = align_to_baseline(shapes, demo_typeface().glyphs)
    height = next(iter(shapes.values())).height
    first_file = next(iter(sources.values()))
    return Drawings(
        name=first_file.resolve().parent.name.removesuffix(".svg") or DEFAULT_FAMILY_NAME,
        shapes=shapes,
        height=height,
        guides=estimate_guides(shapes) or Guides(0.75 * height, 0.56 * height),
        skipped=tuple(skipped),
        credits=_read_sibling_credits(sources.values()),
        drafted="".join(
            character for character, file in sources.items() if file.suffix == ".svg" and is_draft(file)
        ),
    )


def read_unnamed_drawings(paths: Sequence[Path], progress: Progress = ignore_progress) -> dict[Path, Glyph]:
    """Return the ink of each file that `read_drawings` would skip for its name alone."""
    files = [file for file, character in _assign_characters(paths).items() if not character]
    inks = {}
    for index, file in enumerate(files if len(files) <= MAX_UNNAMED_DRAWINGS else ()):
        progress(index / len(files))
        with suppress(InputError):
            if not _is_blank(drawing := _read_drawing(file)):
                inks[file] = drawing.ink
    return inks


def _assign_characters(paths: Sequence[Path]) -> dict[Path, str | None]:
    """Return each file's character. Exact names take priority: beside a.svg, "old a.svg" has none."""
    exact = {file: parse_character_name(file.stem) for path in paths for file in _list_drawing_files(path)}
    named_characters = set(exact.values())
    described = {file: parse_character_description(file.stem) for file in exact if not exact[file]}
    return exact | {
        file: character for file, character in described.items() if character not in named_characters
    }


def _read_drawing(file: Path) -> Drawing:
    return read_svg(file) if file.suffix.lower() == ".svg" else _read_png(file)


def _is_blank(drawing: Drawing) -> bool:
    return not any(compute_signed_area(contour) for contour in drawing.ink.contours)


def _read_sibling_credits(files: Iterable[Path]) -> tuple[str, ...]:
    notices = dict.fromkeys(file.with_name(NOTICE_FILE) for file in files)
    texts = (notice.read_text("utf-8", "replace") for notice in notices if notice.is_file())
    return tuple(line for text in texts for line in extract_credits(text))


def _list_drawing_files(path: Path) -> list[Path]:
    if not path.is_dir():
        path.stat()
        return [path]
    visible = (file for file in sorted(path.iterdir()) if not file.name.startswith("."))
    return [file for file in visible if file.suffix.lower() in DRAWING_SUFFIXES]


def _read_png(path: Path) -> Drawing:
    """Trace the pixels that differ from the background."""
    from bilinear_studio.glyphs.raster import Frame
    from bilinear_studio.glyphs.tracing import trace

    height = read_image_header(path).height
    pixels = read_picture(path, at_least=400)
    grey = pixels.mean(axis=2) if pixels.ndim == 3 else pixels
    contrast = np.abs(grey - _estimate_background_level(grey))
    if contrast.max() < MIN_CONTRAST:
        return Drawing(Glyph((), 0.0), height)
    ink = np.clip(contrast / np.quantile(contrast[contrast > contrast.max() / 2], 0.75), 0, 1)
    # The tracer's tolerances are in ems, and a canvas is a little over one.
    scale = len(ink) / 1.25
    traced = trace(ink, Frame(ink.shape, scale, 0.0, 0.0))
    return Drawing(transform_glyph(traced, np.eye(2) * height / 1.25), height)


def _estimate_background_level(grey: np.ndarray) -> float:
    """Return the border's median grey level. If a tight crop puts ink there, the lighter pixels count."""
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    light_pixels = border[border > (float(grey.min()) + float(grey.max())) / 2]
    return float(np.median(light_pixels if len(light_pixels) > 0.1 * len(border) else border))
