"""Indexing a directory of images whose paths contain their labels."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bilinear_studio.core.errors import InputError, format_name_list
from bilinear_studio.core.progress import Progress, ignore_progress
from bilinear_studio.io.grids.pattern_inference import infer_pattern
from bilinear_studio.io.grids.patterns import IMAGE_SUFFIX_PATTERN, FileNamePattern
from bilinear_studio.io.grids.source import GridSource, SkippedFile
from bilinear_studio.io.grids.source_index import LazyImageSet, SourceIndex
from bilinear_studio.io.images import ImageHeader, InvalidImageError, read_image_header, read_picture
from bilinear_studio.io.names import encode_factor, find_probable_typos, order_factors, sort_naturally

MAX_FILE_COUNT = 200_000
BACKUP_FILE_PATTERN = re.compile(IMAGE_SUFFIX_PATTERN + r"(\.(bad|bak|old|orig|tmp|part)|~)\Z", re.IGNORECASE)
SYSTEM_DIRECTORIES = ("__MACOSX", "@eaDir")


@dataclass(frozen=True, eq=False)
class DirectoryListing:
    """The header of each image under a directory, by relative path in natural order, and the other files."""

    headers: dict[str, ImageHeader]
    skipped: tuple[SkippedFile, ...]

    def create_image_set(self, directory: Path, names: list[str], shape: tuple[int, ...]) -> LazyImageSet:
        """Return the images `names`. Those without a bit depth are all scaled by their common range."""
        ranges = [value_range for name in names if (value_range := self.headers[name].value_range)]
        common_range = (min(low for low, _ in ranges), max(high for _, high in ranges)) if ranges else None
        return LazyImageSet(
            names,
            shape,
            lambda index, min_side: read_picture(directory / names[index], min_side, common_range),
        )


def list_images(directory: Path, progress: Progress = ignore_progress) -> DirectoryListing:
    """Read the header of every image under `directory`. Raises `InputError` if there is none."""
    names, skipped = _list_files(directory, progress)
    headers = {}
    for index, name in enumerate(sort_naturally(names)):
        progress(index / len(names))
        if BACKUP_FILE_PATTERN.search(name):
            skipped.append(SkippedFile(name, "is set aside by its suffix"))
            continue
        try:
            headers[name] = read_image_header(directory / name)
        except InvalidImageError as error:
            skipped.append(SkippedFile(name, error.reason))
    if not headers:
        example = f" {skipped[0].file} {skipped[0].reason}." if skipped else ""
        raise InputError(f"{directory} holds no pictures.{example}")
    return DirectoryListing(headers, tuple(skipped))


def index_directory(listing: DirectoryListing, source: GridSource) -> SourceIndex:
    """Label the images by `source.pattern`, or by an inferred pattern. No image is decoded."""
    headers = listing.headers
    pattern = _compile_pattern(source, list(headers))
    matches = {name: labels for name in headers if (labels := pattern.match_labels(name))}
    if not matches:
        raise InputError(
            f"{source.path}: no picture matches {pattern.text}. The names look like {next(iter(headers))}."
        )
    unmatched = [SkippedFile(name, "does not match the pattern") for name in headers if name not in matches]

    order = order_factors(source.factors, pattern.fields, source.path)
    label_columns = list(zip(*matches.values(), strict=True))
    encoded_factors = [encode_factor(pattern.fields[index], label_columns[index]) for index in order]
    factors, label_indices = zip(*encoded_factors, strict=True)
    names = list(matches)
    shape, other_size_count = _find_typical_shape([headers[name] for name in names])
    notes = [note for factor, indices in encoded_factors for note in find_probable_typos(factor, indices)]
    if multipage_names := [name for name in names if headers[name].is_multipage]:
        notes.append(f"Only the first page or frame is read of {format_name_list(multipage_names, 3)}.")
    if other_size_count:
        notes.append(
            f"Pictures of another size, fitted into {shape[1]} × {shape[0]} px: {other_size_count:,}."
        )
    return SourceIndex(
        source=replace(source, pattern=pattern.text, factors=tuple(factor.name for factor in factors)),
        factors=factors,
        label_indices=np.column_stack(label_indices),
        observations=listing.create_image_set(source.path, names, shape),
        skipped=(*unmatched, *listing.skipped),
        notes=tuple(notes),
        description="" if source.pattern else f"Names read as {pattern.text}",
    )


def _compile_pattern(source: GridSource, names: list[str]) -> FileNamePattern:
    text = source.pattern or infer_pattern(names)
    if text is None:
        raise InputError(
            f"{source.path}: names such as {names[0]} do not show two factors with two labels each. "
            "Arrange the pictures as style/content.png, or give a pattern such as {style}_{content}."
        )
    pattern = FileNamePattern(text)
    if len(pattern.fields) < 2:
        raise InputError(f"The pattern {text} needs two factors in braces, as in {{style}}/{{content}}.")
    return pattern


def _list_files(directory: Path, progress: Progress) -> tuple[list[str], list[SkippedFile]]:
    """Return the relative paths of the regular files, and the skipped entries. Link cycles are skipped."""
    names: list[str] = []
    skipped: list[SkippedFile] = []
    stack: list[tuple[str, tuple[Path, ...]]] = [("", (directory.resolve(),))]
    while stack:
        progress(0)
        prefix, ancestors = stack.pop()
        with os.scandir(directory / prefix) as entries:
            for entry in entries:
                name = prefix + entry.name
                if entry.name.startswith(".") or entry.name in SYSTEM_DIRECTORIES:
                    skipped.append(SkippedFile(name, "is hidden"))
                elif entry.is_file():
                    names.append(name)
                elif (
                    entry.is_dir()
                    and os.access(entry, os.R_OK | os.X_OK)
                    and (resolved_path := Path(entry).resolve()) not in ancestors
                ):
                    stack.append((f"{name}/", (*ancestors, resolved_path)))
                else:
                    skipped.append(SkippedFile(name, "cannot be opened"))
                if len(names) + len(skipped) > MAX_FILE_COUNT:
                    raise InputError(f"{directory} is over the limit of {MAX_FILE_COUNT:,} files.")
    return names, sorted(skipped, key=lambda entry: entry.file)


def _find_typical_shape(headers: list[ImageHeader]) -> tuple[tuple[int, ...], int]:
    """Return the shape of median area, which is the majority's if any, and the count of other sizes."""
    sizes = [(header.height, header.width) for header in headers]
    sizes.sort(key=lambda size: (size[0] * size[1], size))
    median_size = sizes[len(sizes) // 2]
    channels = (3,) if any(header.has_colour for header in headers) else ()
    return (*median_size, *channels), len(sizes) - sizes.count(median_size)
