"""Inferring a file name pattern from the names in a directory.

Each tokenization of the names gives a candidate, and the one with the largest, densest grid is selected.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from bilinear_studio.io.grids.patterns import FileNamePattern, strip_image_suffix

type TokenColumn = Sequence[str]
"""The token at one position of every name."""

MAX_FACTOR_COUNT = 4
DIRECTORY_MARKER = "\0"
"""Replaces the start of a file name that repeats its directory's name."""
# A dash separates words, unless it is a minus sign: after another separator, or if any name has a plus.
WORD_SEPARATOR_PATTERN = re.compile(r"(\0|[_. ]+(?:-(?!\d)[_. ]*)*|(?<=[^_. /-])-(?:-(?!\d))*)")
SIGNED_WORD_SEPARATOR_PATTERN = re.compile(r"(\0|[_ ]+|\.(?!\d)|-(?!\d))")
CHARACTER_RUN_PATTERN = re.compile(r"([+-]?\d+|[^\W\d_]+)")
NUMBERED_LABEL_PATTERN = re.compile(r"([a-z]{3,}|[A-Z][a-z]{2,}|[A-Z]{3,})[ _-]?\d+")
LEADING_CODES_PATTERN = re.compile(r"(?:[^\W\d_]+\d+(?=[^\W\d_]))*")
ANGLE_PAIR_PATTERN = re.compile(r"(\d*)([+-]\d+)([+-]\d+)")
FACTOR_NAMES_BY_PREFIX = {"obj": "object", "sub": "subject", "subj": "subject", "cam": "camera"}
GENERIC_PREFIXES = {"img", "image", "pic", "picture", "photo", "dsc", "file"}
LABEL_PATTERNS_BY_FACTOR = {
    "pose": re.compile(r"left|right|up|down|straight|front(al)?|profile"),
    "expression": re.compile(r"happy|sad|angry|neutral|surprised?|fear(ful)?|disgust(ed)?|smil(e|ing)"),
    "eyes": re.compile(r"open|closed|(sun|no)?glasses"),
    "light": re.compile(r"a[+-]\d+e[+-]\d+"),  # Azimuth and elevation.
}


def infer_pattern(names: Sequence[str]) -> str | None:
    """Return the pattern that best fits the relative paths `names`, or None if none gives two factors."""
    paths = [strip_image_suffix(name).split("/") for name in names]
    depth = Counter(map(len, paths)).most_common(1)[0][0]
    *directories, stems = zip(*(parts for parts in paths if len(parts) == depth), strict=True)
    unsplit = _PatternBuilder(directories)
    unsplit.add_column(stems, is_path_component=True)
    # If directories have file names in common, each whole name is a label, whatever it contains.
    repeated_count = sum(count for count in Counter(stems).values() if count > 1)
    if len(unsplit.factors) >= 2 and repeated_count >= len(stems) / 4:
        return unsplit.build_pattern()
    for split_runs in (False, True):
        candidates = [
            builder.build_pattern()
            for builder in _generate_candidates(directories, stems, split_runs)
            if len(builder.factors) >= 2
        ]
        if candidates:
            return max(candidates, key=lambda text: _score_pattern(text, names))
    return unsplit.build_pattern() if len(unsplit.factors) >= 2 else None


def score_grid_occupancy(columns: Sequence[TokenColumn]) -> float:
    """Return the number of filled cells times the filled fraction, with a factor for each of `columns`."""
    filled_count = len(set(zip(*columns, strict=True)))
    return filled_count**2 / math.prod(len(set(column)) for column in columns)


class _PatternBuilder:
    """Builds a pattern from left to right, with a field for each column that no earlier field determines."""

    def __init__(self, directories: Sequence[TokenColumn]) -> None:
        self.factors: dict[str, TokenColumn] = {}
        self._text = ""
        self._last_directory_text = "*"
        for column in directories:
            start = len(self._text)
            self.add_column(column, is_path_component=True)
            self._last_directory_text = self._text[start:]
            self._text += "/"

    def add_column(self, column: TokenColumn, is_path_component: bool = False, specifier: str = "") -> None:
        """Append a literal, a wildcard or fields for `column`. `specifier` follows a field's name."""
        labels = set(column)
        is_unusable_token = not is_path_component and (
            len(labels) > 0.75 * len(column) or len(self.factors) == MAX_FACTOR_COUNT
        )
        can_add_two_factors = not is_path_component and len(self.factors) + 2 <= MAX_FACTOR_COUNT
        if labels == {DIRECTORY_MARKER}:
            self._text += self._last_directory_text
        elif len(labels) == 1:
            self._text += re.sub(r"[{}*\\]", "?", column[0])
        elif not labels or is_unusable_token or self._is_redundant(column):
            self._text += "*"
        elif can_add_two_factors and (angle_columns := _split_angle_pairs(column)):
            if any(label[0].isdecimal() for label in labels):
                self._text += "*"
            for angles in angle_columns:
                name = self._infer_factor_name(set(angles))
                self.factors[name] = angles
                self._text += f"{{{name}}}"
        else:
            prefix = "" if is_path_component else _find_common_codes(labels)
            name = self._infer_factor_name({label.removeprefix(prefix) for label in labels})
            self.factors[name] = column
            self._text += f"{prefix}{{{name}{specifier}}}"

    def build_pattern(self) -> str:
        text = re.sub(r"\*+", "*", self._text)
        if "object" in self.factors and all(map(str.isdecimal, self.factors.get("content", ["none"]))):
            return text.replace("{content}", "{view}")
        is_portrait = self.factors.keys() & LABEL_PATTERNS_BY_FACTOR and "subject" not in self.factors
        return text.replace("{style}", "{subject}") if is_portrait else text

    def _is_redundant(self, column: TokenColumn) -> bool:
        """Return whether `column` is a function of one existing factor."""
        return any(
            len(set(zip(column, factor, strict=True))) == len(set(factor)) for factor in self.factors.values()
        )

    def _infer_factor_name(self, labels: set[str]) -> str:
        candidates = [
            name
            for name, pattern in LABEL_PATTERNS_BY_FACTOR.items()
            if sum(bool(pattern.fullmatch(label.lower())) for label in labels) > len(labels) / 2
        ]
        matches = map(NUMBERED_LABEL_PATTERN.fullmatch, labels)
        prefixes = {match[1].lower() if match else "" for match in matches}
        if len(prefixes) == 1 and (prefix := prefixes.pop()) and prefix not in GENERIC_PREFIXES:
            candidates.append(FACTOR_NAMES_BY_PREFIX.get(prefix, prefix))
        count = len(self.factors)
        candidates += [*("style", "content")[count:], f"factor{count + 1}", f"factor{count + 1}b"]
        return next(name for name in candidates if name not in self.factors)


def _generate_candidates(
    directories: Sequence[TokenColumn], stems: TokenColumn, split_runs: bool
) -> Iterator[_PatternBuilder]:
    """Yield a builder for each common token count. Tokens are words, or runs of letters or digits."""
    if directories:
        stems = _mark_directory_prefixes(stems, directories[-1])
    if split_runs:
        tokenizer = CHARACTER_RUN_PATTERN
    elif any("+" in stem for stem in stems):
        tokenizer = SIGNED_WORD_SEPARATOR_PATTERN
    else:
        tokenizer = WORD_SEPARATOR_PATTERN
    tokens = [[token for token in tokenizer.split(stem) if token] for stem in stems]

    def create_builder(rows: list[int]) -> _PatternBuilder:
        return _PatternBuilder([[column[row] for row in rows] for column in directories])

    token_counts = Counter(map(len, tokens))
    for token_count, _ in token_counts.most_common(3):
        rows = [row for row, row_tokens in enumerate(tokens) if len(row_tokens) == token_count]
        builder = create_builder(rows)
        for column in zip(*(tokens[row] for row in rows), strict=True):
            builder.add_column(column)
        yield builder
    if len(token_counts) > 1 and not split_runs:
        # If some names have more words, as in van_gogh_left, those may belong to the last label or the first.
        rows = [row for row, row_tokens in enumerate(tokens) if len(row_tokens) >= 3]
        for separator_index, specifier in ((1, ""), (-2, ":word")):
            builder = create_builder(rows)
            builder.add_column(["".join(tokens[row][:separator_index]) for row in rows])
            builder.add_column([tokens[row][separator_index] for row in rows])
            last_labels = ["".join(tokens[row][separator_index + 1 :]) for row in rows]
            builder.add_column(last_labels, specifier=specifier)
            yield builder


def _mark_directory_prefixes(stems: TokenColumn, directories: TokenColumn) -> TokenColumn:
    """Replace the directory's name at the start of each stem by a marker, if over 90 % of stems have it."""
    marked = [
        DIRECTORY_MARKER + stem[len(directory) :] if stem.lower().startswith(directory.lower()) else stem
        for stem, directory in zip(stems, directories, strict=True)
    ]
    return marked if sum(stem.startswith(DIRECTORY_MARKER) for stem in marked) > 0.9 * len(stems) else stems


def _split_angle_pairs(column: TokenColumn) -> list[TokenColumn]:
    """Return the two signed numbers of labels such as "101-60+15", after any counter, if they form a grid."""
    matches = [match for label in column if (match := ANGLE_PAIR_PATTERN.fullmatch(label))]
    if len(matches) < len(column) or not any("+" in label for label in column):
        return []
    angle_columns: list[TokenColumn] = [[match[group] for match in matches] for group in (2, 3)]
    label_counts = [len(set(angles)) for angles in angle_columns]
    is_grid = min(label_counts) > 1 and score_grid_occupancy(angle_columns) > math.prod(label_counts) / 2
    return angle_columns if is_grid else []


def _find_common_codes(labels: set[str]) -> str:
    """Return the codes, such as "P00", with which every label starts."""
    counts = Counter(match[0] for label in labels if (match := LEADING_CODES_PATTERN.match(label)))
    prefix = counts.most_common(1)[0][0]
    return prefix if all(label.startswith(prefix) for label in labels) else ""


def _score_pattern(text: str, names: Sequence[str]) -> float:
    """Score more matches and a denser grid higher, with a small bonus for each factor."""
    pattern = FileNamePattern(text)
    rows = [labels for name in names if (labels := pattern.match_labels(name))]
    if not rows:
        return 0
    return score_grid_occupancy(list(zip(*rows, strict=True))) * len(rows) * 1.1 ** len(pattern.fields)
