"""Indexing a table: selecting the columns that are factors and those that are features."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from bilinear_studio.bilinear.grid import Factor
from bilinear_studio.core.errors import InputError, format_name_list
from bilinear_studio.core.progress import Progress, ignore_progress, scale_progress
from bilinear_studio.io.grids.pattern_inference import score_grid_occupancy
from bilinear_studio.io.grids.source import GridSource
from bilinear_studio.io.grids.source_index import FeatureRows, SourceIndex
from bilinear_studio.io.names import (
    encode_factor,
    find_factor_indices,
    find_name_indices,
    find_probable_typos,
    normalize_numeric_labels,
)
from bilinear_studio.io.tables.table import Table

COUNTER_COLUMN_PATTERN = re.compile(
    r"(.*[\W_])?(id|index|row|no|nr|number|rep|repeat|repetition|trial|token|take|session|block|fold)\.?",
    re.IGNORECASE,
)
PERSON_COLUMN_PATTERN = re.compile(r"speaker|talker|subject|participant|person|writer|who", re.IGNORECASE)
MAX_CANDIDATE_COLUMNS = 12
MAX_CATEGORICAL_VALUES = 20
"""A numeric column with more distinct values must pass further tests to be a candidate factor."""
MAX_SAMPLED_ROWS = 20_000


def index_table(table: Table, source: GridSource, progress: Progress = ignore_progress) -> SourceIndex:
    """Index the rows that have every label and feature. Columns that `source` omits are inferred."""
    if len(table.cells) == 1:
        raise InputError(f"{table.path} has one row of data. A grid needs a row for each style and content.")
    requested_features = find_name_indices(source.features, table.header, table.path)
    factor_columns = select_factor_columns(table, source.factors, requested_features)
    feature_columns = select_feature_columns(
        table, source.features, factor_columns, scale_progress(progress, 0, 0.5)
    )
    values = table.numbers(feature_columns, scale_progress(progress, 0.5, 1))
    labelled_mask = np.all([table.cells[:, column] != "" for column in factor_columns], axis=0)
    complete_mask = np.isfinite(values).all(axis=1) & labelled_mask
    if not complete_mask.any():
        raise InputError(f"{table.path} has no row with every label and feature filled in.")
    encoded_factors = [
        encode_factor(
            table.header[column], normalize_numeric_labels(table.cells[complete_mask, column].tolist())
        )
        for column in factor_columns
    ]
    factors, label_indices = zip(*encoded_factors, strict=True)
    notes = list(table.notes)
    for factor, indices in encoded_factors:
        notes += find_probable_typos(factor, indices)
    if not complete_mask.all():
        notes += _describe_incomplete_rows(table, complete_mask, factor_columns, factors)
        values = values[complete_mask]
    source = replace(
        source,
        factors=tuple(table.header[column] for column in factor_columns),
        features=tuple(table.header[column] for column in feature_columns),
    )
    return SourceIndex(
        source=source,
        factors=factors,
        label_indices=np.column_stack(label_indices),
        observations=FeatureRows(source.features, values),
        notes=tuple(notes),
        description=_describe_columns(table, source),
    )


def select_factor_columns(table: Table, requested: Sequence[str], features: Sequence[int] = ()) -> list[int]:
    """Return the columns of style, content and any further factors, excluding `features` when inferring.

    An unspecified style or content is the column of that name, or else the one that fills the grid best.
    """
    columns = find_factor_indices(requested, table.header, table.path, "column")
    folded_header = [name.casefold() for name in table.header]
    for index, role in enumerate(("style", "content")):
        if columns[index] is None and role in folded_header and folded_header.index(role) not in columns:
            columns[index] = folded_header.index(role)
    if None in columns:
        columns[:2] = _infer_factor_pair(table, columns, features)
    return [column for column in columns if column is not None]


def select_feature_columns(
    table: Table, requested: Sequence[str], factors: Sequence[int] = (), progress: Progress = ignore_progress
) -> list[int]:
    """Return the `requested` columns, or else each numeric column that is not a factor, counter or code."""
    features = find_name_indices(requested, table.header, table.path)
    if conflicts := [table.header[column] for column in features if column in factors]:
        raise InputError(
            f"{table.path}: {format_name_list(conflicts)} cannot be both a factor and a feature."
        )
    if not features:
        numeric_columns = [
            column
            for column in range(len(table.header))
            if column not in factors and table.is_numeric(column)
        ]
        factor_label_indices = [encode_factor("", table.labels(column))[1] for column in factors]
        for index, column in enumerate(numeric_columns):
            progress(index / len(numeric_columns))
            if not _is_code_column(table, column, factor_label_indices):
                features.append(column)
    if not features:
        raise InputError(
            f"{table.path}: no column looks measured. Choose features among {format_name_list(table.header)}."
        )
    return features


def _describe_columns(table: Table, source: GridSource) -> str:
    style, content, *further_factors = source.factors
    sentences = [f"Style: {style}.", f"Content: {content}."]
    if further_factors:
        sentences.append(f"Further factors: {format_name_list(further_factors)}.")
    sentences.append(f"Features: {format_name_list(source.features)}.")
    used_names = {*source.factors, *source.features}
    if unused_names := [name for name in table.header if name not in used_names]:
        sentences.append(f"Not used: {format_name_list(unused_names)}.")
    return " ".join(sentences)


def _describe_incomplete_rows(
    table: Table, complete_mask: np.ndarray, factor_columns: Sequence[int], factors: Sequence[Factor]
) -> list[str]:
    lines = format_name_list(table.lines[~complete_mask].tolist(), 8)
    notes = [f"Rows left out for a missing value: line {lines}."]
    for column, factor in zip(factor_columns, factors, strict=True):
        all_labels = set(normalize_numeric_labels(table.labels(column), factor.labels))
        if dropped_labels := sorted(all_labels - {"", *factor.labels}):
            notes.append(f"That leaves nothing of {factor.name} {format_name_list(dropped_labels)}.")
    return notes


def _infer_factor_pair(
    table: Table, factor_columns: Sequence[int | None], features: Sequence[int]
) -> tuple[int, ...]:
    """Return the style and content columns, filling in the None entries of `factor_columns`."""
    rows = table.cells
    if (stride := len(rows) // MAX_SAMPLED_ROWS + 1) > 1:
        rows = rows[np.random.default_rng(0).permutation(len(rows))[::stride]]
    excluded = {*factor_columns, *features}
    candidates = [column for column in _find_label_columns(table, rows) if column not in excluded]
    candidates = sorted(
        candidates[:MAX_CANDIDATE_COLUMNS],
        key=lambda column: (not PERSON_COLUMN_PATTERN.match(table.header[column]), column),
    )
    options = [candidates if column is None else [column] for column in factor_columns[:2]]
    labels = {column: rows[:, column].tolist() for option in options for column in option}
    pairs = [pair for pair in product(*options) if pair[0] != pair[1]]
    if not pairs:
        raise InputError(
            f"{table.path}: choose style and content among its columns, {format_name_list(table.header)}."
        )
    return max(pairs, key=lambda pair: score_grid_occupancy([labels[column] for column in pair]))


def _find_label_columns(table: Table, rows: np.ndarray) -> list[int]:
    """Return the columns whose entries repeat in `rows`: text first, then by number of distinct values."""
    sort_keys = {}
    for column, name in enumerate(table.header):
        counts = Counter(filter(None, rows[:, column].tolist()))
        if not 2 <= len(counts) <= (len(rows) + 1) / 2 or name.lower().startswith("rep"):
            continue
        is_numeric = table.is_numeric(column)
        if is_numeric and len(counts) > MAX_CATEGORICAL_VALUES and not PERSON_COLUMN_PATTERN.match(name):
            # Measurements also repeat in a long table, but they have fractions or rare extremes.
            low_count, high_count = np.percentile(list(counts.values()), [10, 75])
            if low_count < high_count / 4 or not all(label.lstrip("+-").isdecimal() for label in counts):
                continue
        sort_keys[column] = (is_numeric, len(counts))
    return sorted(sort_keys, key=sort_keys.__getitem__)


def _is_code_column(table: Table, column: int, factor_label_indices: list[np.ndarray]) -> bool:
    """Return whether integers number the rows, encode classes, or depend only on a factor, as age does."""
    if COUNTER_COLUMN_PATTERN.fullmatch(table.header[column]):
        return True
    values = table.numbers([column])[:, 0]
    present_mask = np.isfinite(values)
    values = values[present_mask]
    if present_mask.mean() <= 0.5:  # As a feature, it would exclude at least half of the rows.
        return True
    if (values != values.round()).any():
        return False
    distinct = np.unique(values)
    is_consecutive = distinct[-1] - distinct[0] == len(distinct) - 1
    is_row_number = len(distinct) == len(values) > 8 and (
        is_consecutive or (np.diff(values) == 1).mean() > 0.8
    )
    if is_row_number or len(distinct) <= 2 or (is_consecutive and distinct[0] in (0, 1)):
        return True
    for all_indices in factor_label_indices:
        label_indices = all_indices[present_mask]
        value_by_label = np.zeros(label_indices.max() + 1)
        value_by_label[label_indices] = values
        if len(values) >= 2 * len(value_by_label) and (value_by_label[label_indices] == values).all():
            return True
    return False
