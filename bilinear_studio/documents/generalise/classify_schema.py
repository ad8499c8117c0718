"""Classify's part of a project file. The field names of the structs are the stored keys."""

from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from bilinear_studio.bilinear.classify.classifier import CLASSIFICATION_METHODS
from bilinear_studio.bilinear.classify.observations import Observations
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.paths import decode_path, encode_path
from bilinear_studio.io.projects import SerializedState
from bilinear_studio.io.schema import check_stored, decode_record, encode_record, get_stored_array
from bilinear_studio.workflows.classification import ClassificationOptions, ObservationSets, list_styles

MAX_STYLE_COUNT = 999

_Count = Annotated[int, msgspec.Meta(ge=1)]


class _StoredChoices(msgspec.Struct):
    method: str = CLASSIFICATION_METHODS.default.name
    rank: _Count | None = None
    variance: Annotated[float, msgspec.Meta(gt=0)] | None = None
    iterations: _Count | Literal["converged"] | None = None
    styles: Annotated[int, msgspec.Meta(ge=1, le=MAX_STYLE_COUNT)] | None = None
    scale: bool = False
    held_out: tuple[str, ...] | None = None


class _StoredClassify(msgspec.Struct):
    choices: _StoredChoices


class _StoredLayout(NamedTuple):
    picture_shape: tuple[_Count, ...] | None
    feature_names: tuple[str, ...]
    style_name: str
    content_name: str


class _StoredFiles(msgspec.Struct):
    """The further keys for the user's own observations. The demo has none of them."""

    source: dict[str, Any]
    test: str | None
    layout: _StoredLayout


def serialize_classify(
    sets: ObservationSets, options: ClassificationOptions, base_directory: Path
) -> SerializedState:
    """The user's observations are stored whole, so that the project opens without their files."""
    choices = _StoredChoices(
        method=options.method,
        rank=options.rank,
        variance=options.variance,
        iterations=options.iterations,
        styles=options.style_count,
        scale=options.is_standardized,
        held_out=tuple(sorted(options.held_out_styles)) if options.held_out_styles else None,
    )
    stored = encode_record(_StoredClassify(choices))
    if sets.source is None:
        return SerializedState(stored)
    train = sets.train
    files = _StoredFiles(
        source=sets.source.to_json(base_directory),
        test=encode_path(sets.test_path, base_directory) if sets.test_path else None,
        layout=_StoredLayout(train.picture_shape, train.feature_names, train.style_name, train.content_name),
    )
    return SerializedState(stored | encode_record(files), collect_arrays(sets))


def collect_arrays(sets: ObservationSets) -> dict[str, np.ndarray]:
    """Return the features and labels of `sets` by their stored names."""
    arrays: dict[str, np.ndarray | None] = {}
    for prefix, observations in (("train", sets.train), ("test", sets.test)):
        if observations:
            arrays[f"{prefix}-features"] = observations.features
            arrays[f"{prefix}-styles"] = observations.styles
            arrays[f"{prefix}-contents"] = observations.contents
    return {name: array for name, array in arrays.items() if array is not None}


def deserialize_options(serialized: SerializedState) -> ClassificationOptions:
    choices = decode_record(_StoredClassify, serialized.state).choices
    names = CLASSIFICATION_METHODS.names
    check_stored(choices.method in names, f"method must be one of {', '.join(names)}, got {choices.method!r}")
    return ClassificationOptions(
        method=choices.method,
        rank=choices.rank,
        variance=choices.variance,
        iterations=choices.iterations,
        style_count=choices.styles,
        is_standardized=choices.scale,
        held_out_styles=frozenset(choices.held_out) if choices.held_out else None,
    )


def deserialize_sets(serialized: SerializedState, base_directory: Path) -> ObservationSets | None:
    """Return the stored observations, or None for the demo."""
    if "source" not in serialized.state:
        return None
    files = decode_record(_StoredFiles, serialized.state)
    source = GridSource.from_json(files.source, base_directory)
    train = _decode_observations(serialized.arrays, "train", files.layout)
    check_stored(
        train.styles is not None and train.contents is not None,
        "the arrays train-styles and train-contents are required",
    )
    if not files.test:
        return ObservationSets(train, None, source)
    test = _decode_observations(serialized.arrays, "test", files.layout, train.features.shape[1])
    return ObservationSets(train, test, source, test_path=decode_path(files.test, base_directory))


def check_stored_split(sets: ObservationSets, options: ClassificationOptions) -> None:
    """Raise a `SchemaError` unless `options` leave both training and test observations in `sets`."""
    held_out = options.held_out_styles
    if held_out is None:
        check_stored(sets.test, "held_out is required, since there is no test set")
        return
    styles = set(list_styles(sets.pooled))
    check_stored(
        styles & held_out and styles - held_out,
        f"held_out must name some but not all of the {len(styles)} styles, got {sorted(held_out)}",
    )


def _decode_observations(
    arrays: Mapping[str, np.ndarray], prefix: str, layout: _StoredLayout, feature_count: int | None = None
) -> Observations:
    features = get_stored_array(arrays, f"{prefix}-features", (None, feature_count), kinds="fiu")
    check_stored(features.size, f"the array {prefix}-features is empty")
    row_count, column_count = features.shape
    shape = layout.picture_shape
    check_stored(
        not shape or (len(shape) >= 2 and shape[2:] in ((), (3,)) and prod(shape) == column_count),
        f"layout must have the shape of a picture with {column_count} values, got {shape}",
    )
    check_stored(
        len(layout.feature_names) in (0, column_count),
        f"layout must name {column_count} features, got {len(layout.feature_names)}",
    )
    styles, contents = (
        get_stored_array(arrays, name, (row_count,), kinds="U") if name in arrays else None
        for name in (f"{prefix}-styles", f"{prefix}-contents")
    )
    return Observations(
        features,
        styles,
        contents,
        picture_shape=shape,
        feature_names=layout.feature_names,
        style_name=layout.style_name,
        content_name=layout.content_name,
    )
