"""Reading Praat TextGrids."""

import math
import re
from contextlib import suppress
from pathlib import Path

from bilinear_studio.core.errors import InputError
from bilinear_studio.io.tables.cells import decode_text
from bilinear_studio.io.video.audio import read_audio_start_time
from bilinear_studio.lips.intervals import Interval, Tier

_MAX_TEXTGRID_BYTES = 100 * 10**6
# Praat reads only strings, flags and free-standing numbers, so the long and short formats have equal tokens.
_TOKEN = re.compile(r'"(?:[^"]|"")*+"|![^\r\n]*|\[[\d ]*\]|<exists>|(?<![^\s=])[-+]?[\d.][^\s!]*')
_SUFFIXES = (".TextGrid", ".textgrid", ".Textgrid", ".TEXTGRID")


def find_sibling_textgrid(video: Path) -> Path | None:
    """Return the TextGrid in the directory of `video` that has the same stem, if there is one."""
    return next(filter(Path.is_file, map(video.with_suffix, _SUFFIXES)), None)


def read_textgrid(path: Path | str, video: Path | str | None = None) -> list[Tier]:
    """Read the labelled intervals and points of a Praat TextGrid, in the long or short text format.

    Args:
        path: The TextGrid.
        video: The video whose sound was labelled. Praat counts time from the first audio sample. Given the
            video, times count from its first frame, which differs if the two streams do not start together.

    Returns:
        The tiers, with times in seconds. A duplicate tier name has the tier's number appended.

    Raises:
        InputError: The file cannot be read, is not a text TextGrid, is malformed or has no tiers.
    """
    path = Path(path)
    parser = _TextGridParser(path, _read_text(path))
    time_offset = read_audio_start_time(video) if video else None
    return parser.read_tiers(time_offset or 0.0)


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_TEXTGRID_BYTES:
            raise InputError(f"{path} is over the limit of {_MAX_TEXTGRID_BYTES // 10**6} MB for a TextGrid.")
        text, _ = decode_text(path.read_bytes()) or ("", "")
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    if "ooTextFile" not in text[:100] or "TextGrid" not in text[:200]:
        raise InputError(f"{path} is not a TextGrid. In Praat, save it as a text file.")
    return text


class _TextGridParser:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._text = text.replace("\r\n", "\n").replace("\r", "\n")
        self._position = 0
        # Comments and bracketed indices are skipped.
        self._matches = (match for match in _TOKEN.finditer(self._text) if match[0][0] not in "![")

    def read_tiers(self, time_offset: float) -> list[Tier]:
        """Parse the whole file, adding `time_offset` seconds to every time."""
        self._read_string()  # The file type.
        self._read_string()  # The object class.
        self._skip_time_range()
        if self._read_token() != "<exists>":
            raise self._create_syntax_error("a list of tiers")
        tiers: dict[str, Tier] = {}
        for number in range(1, self._read_count() + 1):
            name, intervals = self._read_tier(time_offset)
            while name in tiers:
                name += f" ({number})"
            tiers[name] = Tier(name, tuple(sorted(intervals)))
        if not tiers:
            raise InputError(f"{self._path} has no tiers.")
        if self._read_token():
            raise self._create_syntax_error("the end of the file")
        return list(tiers.values())

    def _read_tier(self, time_offset: float) -> tuple[str, list[Interval]]:
        if (tier_class := self._read_string()) not in ("IntervalTier", "TextTier"):
            raise self._create_syntax_error("IntervalTier or TextTier")
        name = self._read_string()
        self._skip_time_range()
        intervals = []
        for _ in range(self._read_count()):
            start = self._read_number()
            end = self._read_number() if tier_class == "IntervalTier" else start
            if label := self._read_string():
                if end < start:
                    raise self._create_syntax_error("an interval that ends after its start")
                intervals.append(Interval(start + time_offset, end + time_offset, label))
        return name, intervals

    def _skip_time_range(self) -> None:
        self._read_number()
        self._read_number()

    def _read_token(self) -> str:
        """Return the next token, or an empty string at the end of the file."""
        match = next(self._matches, None)
        self._position = match.start() if match else len(self._text)
        return match[0] if match else ""

    def _read_string(self) -> str:
        if not (token := self._read_token()).startswith('"'):
            raise self._create_syntax_error("a text in quotation marks")
        return token[1:-1].replace('""', '"').strip()

    def _read_number(self) -> float:
        with suppress(ValueError):
            if math.isfinite(number := float(self._read_token())):
                return number
        raise self._create_syntax_error("a number such as 0.25")

    def _read_count(self) -> int:
        if not (token := self._read_token()).isdecimal() or len(token) > 9:
            raise self._create_syntax_error("a count")
        return int(token)

    def _create_syntax_error(self, expected: str) -> InputError:
        line = self._text.count("\n", 0, self._position) + 1
        return InputError(
            f"{self._path} is a damaged or unfinished TextGrid: line {line} should have {expected}."
        )
