"""Names and labels: lookup of columns and factors, natural ordering, and conversion to file names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from bilinear_studio.bilinear.grid import Factor
from bilinear_studio.core.errors import InputError, format_name_list

RANGE_PATTERN = re.compile(r"[-–:]|\.\.")
NUMBER_PATTERN = re.compile(r"[+-]?\d+(\.\d+)?")
TRAILING_ZERO_PATTERN = re.compile(r"(?<=\d)\.0+\Z")
FORBIDDEN_CHARACTER_PATTERN = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|^\.|[. ]$')
DEVICE_NAME_PATTERN = re.compile(
    r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)", re.IGNORECASE
)
MAX_FILE_NAME_BYTES = 200


def find_name_index(requested: str, names: Sequence[str], path: Path, kind: str = "column") -> int:
    """Return the index in `names` of `requested`: a name in any letter case, or a number counted from 1.

    `path` and `kind` are the file and the noun for the `InputError` that is raised if there is no match.
    """
    index = _match_name(requested, names)
    if index is None:
        raise InputError(f"{path} has no {kind} “{requested}”. It has {format_name_list(names)}.")
    return index


def find_name_indices(requested: Iterable[str], names: Sequence[str], path: Path) -> list[int]:
    """Return the indices of names, numbers, ranges such as "4-13" or "f1-f3", and comma-separated lists."""
    indices: list[int] = []
    for entry in requested:
        parts = [entry] if entry in names else filter(str.strip, entry.split(","))
        for part in parts:
            bounds = [_match_name(bound, names) for bound in RANGE_PATTERN.split(part, maxsplit=1)]
            first, last = bounds[0], bounds[-1]
            if _match_name(part, names) is None and first is not None and last is not None:
                indices += range(min(first, last), max(first, last) + 1)
            else:
                indices.append(find_name_index(part.strip(), names, path))
    return list(dict.fromkeys(indices))


def find_factor_indices(
    requested: Sequence[str], names: Sequence[str], path: Path, kind: str
) -> list[int | None]:
    """Return the indices of style, content and any further factors. The first two are None if unspecified."""
    indices = [find_name_index(name, names, path, kind) if name else None for name in [*requested, "", ""]]
    indices = indices[:2] + [index for index in indices[2:] if index is not None]
    for index in indices:
        if index is not None and indices.count(index) > 1:
            raise InputError(f"{path}: the {kind} “{names[index]}” is chosen for two factors.")
    return indices


def order_factors(requested: Sequence[str], names: Sequence[str], path: Path) -> list[int]:
    """Return the index of every factor: the requested ones first, then the others in their own order."""
    indices = find_factor_indices(requested, names, path, "factor")
    remaining = iter([index for index in range(len(names)) if index not in indices])
    selected = [next(remaining, None) if index is None else index for index in indices]
    if None in selected[:2]:
        raise InputError(f"{path} has too few factors for that choice: {format_name_list(names)}.")
    return [index for index in (*selected, *remaining) if index is not None]


def _match_name(requested: str, names: Sequence[str]) -> int | None:
    if requested in names:
        return names.index(requested)
    folded_names = [name.casefold() for name in names]
    folded = unicodedata.normalize("NFC", requested).strip().casefold()
    if folded in folded_names:
        return folded_names.index(folded)
    return int(folded) - 1 if folded.isdecimal() and 1 <= int(folded) <= len(names) else None


def sort_naturally(labels: Iterable[str]) -> list[str]:
    """Sort embedded numbers by value: 2 before 10, and -30 before +15 if any label has a plus sign."""
    from natsort import natsorted, ns

    labels = sorted(labels)
    if all(NUMBER_PATTERN.fullmatch(label) for label in labels):
        return sorted(labels, key=float)
    has_signs = any("+" in label for label in labels)
    return natsorted(labels, alg=ns.IGNORECASE | (ns.SIGNED if has_signs else ns.DEFAULT))


def encode_factor(name: str, labels: Sequence[str]) -> tuple[Factor, np.ndarray]:
    """Return the factor of the distinct `labels` of N observations, and each one's label index [N]."""
    indices = {label: index for index, label in enumerate(sort_naturally(set(labels)))}
    return Factor(name, tuple(indices)), np.fromiter(map(indices.__getitem__, labels), np.intp, len(labels))


def normalize_numeric_labels(labels: Sequence[str], reference_labels: Iterable[str] = ()) -> list[str]:
    """Give each integer one spelling (1 or 1.0): that in `reference_labels`, or else the shortest."""
    spellings: dict[str, str] = {}
    distinct_labels = sorted(set(labels), key=lambda label: (len(label), label))
    for label in (*reference_labels, *distinct_labels):
        spellings.setdefault(_strip_zero_fraction(label), label)
    replacements = {label: spellings[_strip_zero_fraction(label)] for label in distinct_labels}
    return [replacements[label] for label in labels]


def _strip_zero_fraction(label: str) -> str:
    return TRAILING_ZERO_PATTERN.sub("", label) if NUMBER_PATTERN.fullmatch(label) else label


def find_probable_typos(factor: Factor, label_indices: np.ndarray) -> list[str]:
    """Return a note, if rare labels differ from a frequent one only in case, spacing or a final period.

    Such labels are never merged, because those differences are significant in phonetic alphabets.
    """
    counts = Counter(dict(zip(factor.labels, np.bincount(label_indices).tolist(), strict=True)))
    frequent_labels: dict[str, str] = {}
    typos = []
    for label, count in counts.most_common():
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
        frequent_label = frequent_labels.setdefault(key, label)
        if len(key) > 1 and counts[frequent_label] >= 2 * count:
            typos.append(f"“{label}” from “{frequent_label}”")
    return [f"Kept apart in {factor.name}, but perhaps mistyped: {', '.join(typos[:8])}."] if typos else []


def create_file_names(labels: Iterable[str]) -> list[str]:
    """Return a file stem for each label that is valid and unique on every operating system.

    A label that is a valid name is unchanged. Labels such as "a" and "A" would be one file on macOS and
    Windows, so the later one is numbered.
    """
    base_names = [_sanitize_file_name(label) for label in labels]
    reserved_keys = {_fold_file_name(name) for name in base_names}
    used_keys: set[str] = set()
    names = []
    for base_name in base_names:
        name = base_name
        number = 1
        while (key := _fold_file_name(name)) in used_keys or (number > 1 and key in reserved_keys):
            number += 1
            name = f"{base_name} ({number})"
        used_keys.add(key)
        names.append(name)
    return names


def _sanitize_file_name(label: str) -> str:
    truncated = label.encode(errors="replace")[:MAX_FILE_NAME_BYTES].decode(errors="ignore")
    name = FORBIDDEN_CHARACTER_PATTERN.sub("_", truncated)
    return f"_{name}" if not name or DEVICE_NAME_PATTERN.match(name) else name


def _fold_file_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
