"""Preparing training and test observations for classification, and writing the predicted labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bilinear_studio.bilinear.alignment import IDENTITY_TRANSFORM
from bilinear_studio.bilinear.classify.observations import Observations
from bilinear_studio.bilinear.classify.results import Classification
from bilinear_studio.bilinear.grid import Factor
from bilinear_studio.bilinear.translate.placement import guess_placement
from bilinear_studio.core.errors import InputError, format_name_list
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.io.grids.columns import index_table
from bilinear_studio.io.grids.directories import DirectoryListing, index_directory
from bilinear_studio.io.grids.framing import ImageFraming, compute_alignment_transforms
from bilinear_studio.io.grids.patterns import FileNamePattern
from bilinear_studio.io.grids.reading import read_source_contents
from bilinear_studio.io.grids.source import GridSource, SkippedFile
from bilinear_studio.io.grids.source_index import (
    FeatureRows,
    LazyImageSet,
    SourceIndex,
    check_grid_size,
    map_images,
)
from bilinear_studio.io.images import InvalidImageError
from bilinear_studio.io.names import normalize_numeric_labels
from bilinear_studio.io.overwrite import protect_files
from bilinear_studio.io.tables.table import Table, check_table_path, write_table
from bilinear_studio.workflows.photos import place_photo

MAX_OBSERVATION_SIDE = 64
"""In pixels. Finer detail discriminates styles, not contents."""
MAX_LOG_ASPECT_DIFFERENCE = 0.1
RESULT_COLUMNS = ("predicted", "probability")


@dataclass(frozen=True, eq=False)
class SourceRows:
    """The rows of a test set as they are in its file.

    Attributes:
        header: The C column names.
        cells: [M, C] strings.
        used: [M], whether each row is an observation, rather than incomplete or unreadable.
    """

    header: tuple[str, ...]
    cells: np.ndarray
    used: np.ndarray


@dataclass(frozen=True, eq=False)
class LoadedObservations:
    """The result of `read_observations`.

    Attributes:
        train: The training set.
        test: The test set.
        source: The training set's source, with every inferred setting filled in.
        test_path: The test set's file or directory.
        sheet: The test set's original rows, which `write_labels` copies.
        skipped: The files of either set that were not read, each with the reason.
        notes: Sentences for the user.
    """

    train: Observations
    test: Observations
    source: GridSource
    test_path: Path
    sheet: SourceRows
    skipped: tuple[SkippedFile, ...]
    notes: tuple[str, ...]


def read_observations(
    train: GridSource | Path | str, test: Path | str, progress: Progress = ignore_progress
) -> LoadedObservations:
    """Read a training set and a test set. Images are downscaled to at most 64 pixels on a side.

    Args:
        train: A table, or a directory of images. With a bare path, every setting is inferred.
        test: A path of the same kind, which is read with the settings of `train`.
        progress: Called with the completed fraction, from 0 to 1.

    Returns:
        Both sets, with features [N, K] and [M, K].

    Raises:
        InputError: If a set is unreadable, or the two differ in kind, features or aspect ratio.
    """
    source = train if isinstance(train, GridSource) else GridSource(Path(train))
    test_path = Path(test)
    train_contents = read_source_contents(source.path, scale_progress(progress, 0, 0.1))
    test_contents = read_source_contents(test_path, scale_progress(progress, 0.1, 0.2))
    if isinstance(train_contents, Table) and isinstance(test_contents, Table):
        return _load_tables(train_contents, test_contents, source)
    if isinstance(train_contents, DirectoryListing) and isinstance(test_contents, DirectoryListing):
        train_index = index_directory(train_contents, source)
        return _load_directories(train_index, test_contents, test_path, scale_progress(progress, 0.2, 1))
    raise InputError(f"{source.path} and {test_path} must both be tables, or both be folders of pictures.")


def load_demo_vowels() -> LoadedObservations:
    """Return Deterding's vowels: eight speakers in `train` and seven others in `test`."""
    from bilinear_studio.io.resources import get_resource_path  # The classify command does not need it.

    directory = get_resource_path("demos/vowels")
    source = GridSource(directory / "train.csv", factors=("speaker", "vowel"))
    return read_observations(source, directory / "test.csv")


def write_labels(path: Path | str, result: Classification, rows: LoadedObservations | Observations) -> None:
    """Save the test set's rows in order, with the added columns `predicted` and `probability`.

    Args:
        path: The .csv or .tsv file to write.
        result: The classification of the test set.
        rows: The result of `read_observations`, whose test rows are copied with all their columns, or a
            test set that was built from arrays.

    Raises:
        InputError: If `path` is an input, cannot be written, or is protected.
    """
    path = Path(path)
    if isinstance(rows, LoadedObservations):
        check_table_path(path, "labels")
        inputs = [rows.source.path, rows.test_path]
        source_rows = rows.sheet
    else:
        inputs = []
        source_rows = _tabulate_observations(rows)
    header = [f"{name} (input)" if name.casefold() in RESULT_COLUMNS else name for name in source_rows.header]
    predictions = zip(result.predicted.tolist(), result.confidence.round(4).tolist(), strict=True)
    output_rows = (
        [*cells.tolist(), *(next(predictions) if is_used else ("", ""))]
        for cells, is_used in zip(source_rows.cells, source_rows.used, strict=True)
    )
    with protect_files(inputs=inputs):
        write_table(path, [*header, *RESULT_COLUMNS], output_rows)


def _tabulate_observations(test: Observations) -> SourceRows:
    arrays = {test.style_name: test.styles, test.content_name: test.contents}
    arrays |= dict(zip(test.feature_names, test.features.T, strict=False))
    columns = {name: array.astype(str) for name, array in arrays.items() if array is not None}
    columns = columns or {"row": np.arange(1, len(test) + 1).astype(str)}
    return SourceRows(tuple(columns), np.column_stack(list(columns.values())), np.ones(len(test), bool))


def _create_training_set(
    source_index: SourceIndex, features: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> Observations:
    """Return the observations `rows` of `source_index`, whose values are `features` [N, K]."""
    style, content = source_index.factors[:2]
    return Observations(
        features=features,
        styles=np.array(style.labels)[source_index.label_indices[rows, 0]],
        contents=np.array(content.labels)[source_index.label_indices[rows, 1]],
        feature_names=source_index.source.features,
        style_name=style.name,
        content_name=content.name,
    )


def _load_tables(train_table: Table, test_table: Table, source: GridSource) -> LoadedObservations:
    train_index = index_table(train_table, source)
    assert isinstance(train_index.observations, FeatureRows)
    train = _create_training_set(train_index, train_index.observations.values)
    if test_table.is_unnamed or train_table.is_unnamed:
        _check_column_counts(train_table, test_table)
        test_table = replace(test_table, header=train_table.header)
    test, used_mask = _parse_test_table(test_table, train_index, train)

    notes = [train_index.description, *train_index.notes]
    if test_table.path != train_table.path:
        notes += [f"{test_table.path.name}: {note}" for note in test_table.notes]
    if not used_mask.all():
        lines = format_name_list(test_table.lines[~used_mask].tolist(), 8)
        notes.append(f"Test rows left unlabelled for a missing value: line {lines}.")
    if test.contents is not None:
        unknown_labels = sorted(set(test.contents.tolist()) - {"", *train_index.factors[1].labels})
        if unknown_labels:
            label_list = format_name_list(unknown_labels, 8)
            notes.append(f"Test labels that training lacks, which count as wrong: {label_list}.")
    return LoadedObservations(
        train=train,
        test=test,
        source=train_index.source,
        test_path=test_table.path,
        sheet=SourceRows(test_table.header, test_table.cells, used_mask),
        skipped=(),
        notes=tuple(notes),
    )


def _check_column_counts(train_table: Table, test_table: Table) -> None:
    if len(test_table.header) != len(train_table.header):
        raise InputError(
            f"{test_table.path} has {len(test_table.header)} columns and {train_table.path} has "
            f"{len(train_table.header)}. Give both a header, so that columns can be matched by name."
        )


def _parse_test_table(
    table: Table, train_index: SourceIndex, train: Observations
) -> tuple[Observations, np.ndarray]:
    """Return the complete rows of `table` as a test set, and their mask [M]. Columns match by name."""
    columns = {name.casefold(): column for column, name in enumerate(table.header)}
    columns |= {name: column for column, name in enumerate(table.header)}

    def find_column(name: str) -> int | None:
        return columns.get(name, columns.get(name.casefold()))

    if missing_names := [name for name in train.feature_names if find_column(name) is None]:
        raise InputError(
            f"{table.path} lacks features of {train_index.source.path}: {format_name_list(missing_names)}. "
            f"It has {format_name_list(table.header)}."
        )
    features = table.numbers(
        [column for column in map(find_column, train.feature_names) if column is not None]
    )
    used_mask = np.isfinite(features).all(axis=1)
    if (style_column := find_column(train.style_name)) is not None:
        used_mask &= table.cells[:, style_column] != ""
    if not used_mask.any():
        raise InputError(f"{table.path} has no row with its {train.style_name} and every feature filled in.")

    def read_labels(factor: Factor) -> np.ndarray | None:
        if (column := find_column(factor.name)) is None:
            return None
        return np.array(normalize_numeric_labels(table.cells[used_mask, column].tolist(), factor.labels))

    style, content = train_index.factors[:2]
    test = replace(
        train, features=features[used_mask], styles=read_labels(style), contents=read_labels(content)
    )
    return test, used_mask


def _load_directories(
    train_index: SourceIndex, test_listing: DirectoryListing, test_directory: Path, progress: Progress
) -> LoadedObservations:
    source = train_index.source
    train_images = train_index.observations
    assert isinstance(train_images, LazyImageSet)
    _check_aspect_ratios(test_listing, test_directory, train_images.shape)
    framing = ImageFraming.from_shape(train_images.shape, source.crop, min(source.size, MAX_OBSERVATION_SIDE))
    test_names = list(test_listing.headers)
    test_images = test_listing.create_image_set(test_directory, test_names, train_images.shape)
    styles, contents = _parse_test_labels(test_names, train_index)

    alignment_fraction = 0.5 if source.align == "auto" else 0
    train_transforms, test_transforms = _align_image_sets(
        train_index, train_images, test_images, styles, scale_progress(progress, 0, alignment_fraction)
    )
    progress = scale_progress(progress, alignment_fraction, 1)
    train_features, train_mask, damaged_train_files = _decode_images(
        directory=source.path,
        images=train_images,
        framing=framing,
        read_framed_image=lambda index: framing.read_image(train_images, index, train_transforms[index]),
        progress=scale_progress(progress, 0, 0.5),
    )
    train = replace(
        _create_training_set(train_index, train_features, train_mask), picture_shape=framing.shape
    )
    mean_image = train_features.mean(axis=0).reshape(framing.shape)
    uncropped_framing = ImageFraming.from_shape(train_images.shape, None, max(framing.height, framing.width))

    def read_test_image(index: int) -> np.ndarray:
        if source.align != "points":
            return framing.read_image(test_images, index, test_transforms[index])
        # Only the training images have landmarks, so a test image is aligned to their mean.
        photo = uncropped_framing.read_image(test_images, index)
        return place_photo(photo, framing.shape, guess_placement(photo, mean_image))

    test_features, test_mask, damaged_test_files = _decode_images(
        directory=test_directory,
        images=test_images,
        framing=framing,
        read_framed_image=read_test_image,
        progress=scale_progress(progress, 0.5, 1),
    )
    test = replace(
        train,
        features=test_features,
        styles=None if styles is None else styles[test_mask],
        contents=None if contents is None else contents[test_mask],
    )
    columns = {"file": np.array(test_names)}
    if styles is not None:
        columns[train.style_name] = styles
    if contents is not None:
        columns[train.content_name] = contents
    description = f"Style: {train.style_name}. Content: {train.content_name}. {train_index.description}"
    return LoadedObservations(
        train=train,
        test=test,
        source=source,
        test_path=test_directory,
        sheet=SourceRows(tuple(columns), np.column_stack(list(columns.values())), test_mask),
        skipped=(*damaged_train_files, *train_index.skipped, *damaged_test_files, *test_listing.skipped),
        notes=(description.strip(), *train_index.notes),
    )


def _check_aspect_ratios(listing: DirectoryListing, directory: Path, train_shape: tuple[int, ...]) -> None:
    height, width = train_shape[:2]
    for name, header in listing.headers.items():
        if abs(math.log(header.width / header.height * height / width)) > MAX_LOG_ASPECT_DIFFERENCE:
            raise InputError(
                f"{directory / name} is {header.width} × {header.height} px, another shape than the training "
                f"pictures, {width} × {height} px. Crop it to match."
            )


def _align_image_sets(
    train_index: SourceIndex,
    train_images: LazyImageSet,
    test_images: LazyImageSet,
    test_styles: np.ndarray | None,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the transforms [N, 2] of the training images and [M, 2] of the test images.

    Automatic alignment runs on both sets together and without content labels, which would leak.
    """
    train_count = len(train_images.names)
    test_count = len(test_images.names)
    if train_index.source.align != "auto":
        return compute_alignment_transforms(train_index, train_images), np.tile(
            IDENTITY_TRANSFORM, (test_count, 1)
        )

    def read_image(index: int, min_side: int) -> np.ndarray:
        if index < train_count:
            return train_images.read_image(index, min_side)
        return test_images.read_image(index - train_count, min_side)

    all_images = LazyImageSet([*train_images.names, *test_images.names], train_images.shape, read_image)
    if test_styles is None:
        test_style_indices = np.arange(test_count)
    else:
        test_style_indices = np.unique(test_styles, return_inverse=True)[1]
    style_indices = np.concatenate(
        [train_index.label_indices[:, 0], train_index.shape[0] + test_style_indices]
    )
    label_indices = np.column_stack([style_indices, np.zeros_like(style_indices)])
    transforms = compute_alignment_transforms(
        replace(train_index, label_indices=label_indices), all_images, progress
    )
    return transforms[:train_count], transforms[train_count:]


def _parse_test_labels(
    names: list[str], train_index: SourceIndex
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return styles [M] and any true contents [M] by the training pattern, or else directories as styles."""
    pattern = FileNamePattern(train_index.source.pattern or "")
    matches = [labels for name in names if (labels := pattern.match_labels(name))]
    if len(matches) < len(names):
        directories = np.array([name.rpartition("/")[0] for name in names])
        return (directories if (directories != "").any() else None), None
    style, content = train_index.factors[:2]
    label_table = np.array(matches)
    styles = label_table[:, pattern.fields.index(style.name)]
    contents = label_table[:, pattern.fields.index(content.name)]
    known_mask = np.isin(contents, content.labels)
    return styles, (np.where(known_mask, contents, "") if known_mask.any() else None)


def _decode_images(
    directory: Path,
    images: LazyImageSet,
    framing: ImageFraming,
    read_framed_image: Callable[[int], np.ndarray],
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray, list[SkippedFile]]:
    """Return the readable images as features [N, K], their mask [M] among `images`, and the other files."""
    image_count = len(images.names)
    feature_count = math.prod(framing.shape)
    check_grid_size(directory, image_count * feature_count, "Choose a smaller size.")
    features = np.zeros((image_count, feature_count), np.float32)
    readable_mask = np.ones(image_count, bool)
    damaged_files = []
    for index, pixels in enumerate(map_images(read_framed_image, image_count, images.shape, progress)):
        if isinstance(pixels, InvalidImageError):
            readable_mask[index] = False
            damaged_files.append(SkippedFile(images.names[index], pixels.reason))
        else:
            features[index] = pixels.ravel()
    if not readable_mask.any():
        example = damaged_files[0]
        raise InputError(f"{directory} holds no readable picture: {example.file} {example.reason}.")
    if damaged_files:
        features = features[readable_mask]
    return features, readable_mask, damaged_files
