"""Rows of text cells: the size limit, text decoding, and parsing of delimited text."""

import csv
import io
import locale
import math
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bilinear_studio.core.errors import InputError
from bilinear_studio.core.progress import Progress

MAX_TABLE_BYTES = 10**9
SAMPLE_ROW_COUNT = 500
"""The number of rows from which the header, column types and decimal mark are detected."""
# Excel saves in its system's code page. A few labels are too little text to detect a code page from.
CODE_PAGE = locale.getencoding() if sys.platform == "win32" else "cp1252"
WIDE_ENCODINGS = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
SAVE_AS_UTF_8_HINT = "save it as “CSV UTF-8”"
INVISIBLE_CHARACTERS = "\ufeff\u200b\u200e\u200f"
# Commas and spaces also occur inside cells, as in "1,5;2,5", so their scores are discounted.
# A tie goes to the earlier delimiter.
DELIMITER_WEIGHTS = {"\t": 1, ";": 1, "|": 1, ",": 0.7, " ": 0.4}

type NumberedRow = tuple[int, list[str]]
"""A row's line number, from 1, and its cells."""


def check_table_size(path: Path, byte_count: int) -> None:
    """Raise `InputError` if `byte_count` exceeds `MAX_TABLE_BYTES`."""
    if byte_count > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES // 10**9} GB for a table.")


def parse_delimited_text(
    path: Path, content: bytes, progress: Progress
) -> tuple[Iterator[NumberedRow], str, tuple[str, ...]]:
    """Return the rows in `content`, the detected delimiter, and notes. `path` is only for messages."""
    stream, notes = _open_text_stream(path, content)
    delimiter = max(DELIMITER_WEIGHTS, key=lambda candidate: _score_delimiter(stream, candidate))
    return _iterate_rows(path, stream, delimiter, progress), delimiter, notes


def decode_text(content: bytes) -> tuple[str, str] | None:
    """Return the normalized text in `content` and the name of its encoding, or None if it is binary."""
    from charset_normalizer import from_bytes

    is_wide = b"\0" in content
    encodings = WIDE_ENCODINGS if is_wide else ["utf_8", CODE_PAGE]
    # The detector scores phonetic symbols as noise, so its threshold is disabled.
    matches = from_bytes(content, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False)
    match = next((match for match in matches if match.encoding == "utf_8"), matches.best())
    if match is None:
        return None
    text = str(match)
    if "\0" in text or (is_wide and not set(text[:9999]) & set("\r\n\t,;")):
        return None
    return normalize_text(text), match.encoding


def normalize_text(text: str) -> str:
    """Return `text` in NFC, without invisible characters, so that strings that look equal compare equal."""
    for character in INVISIBLE_CHARACTERS:
        text = text.replace(character, "")
    return unicodedata.normalize("NFC", text)


def _open_text_stream(path: Path, content: bytes) -> tuple[io.TextIOWrapper[io.BytesIO], tuple[str, ...]]:
    code_page_name = CODE_PAGE.replace("cp", "Windows-")
    if not (decoded := decode_text(content)):
        raise InputError(
            f"{path} holds binary data, or text that is not UTF-8, UTF-16 or {code_page_name}. "
            f"If it is a table, {SAVE_AS_UTF_8_HINT}. Otherwise open a NumPy array or a folder of pictures."
        )
    text, encoding = decoded
    encoding_note = (
        f"The file does not name its encoding, and is read as {code_page_name}. "
        f"If letters look wrong, {SAVE_AS_UTF_8_HINT}."
    )
    notes = (encoding_note,) if encoding == CODE_PAGE and not text.isascii() else ()
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=""), notes


def _rewind_lines(stream: io.TextIOWrapper, delimiter: str) -> Iterator[str]:
    """Return the lines of `stream` from its start, stripped if a space at an end would add a cell."""
    stream.seek(0)
    return map(str.strip, stream) if delimiter == " " else stream


def _score_delimiter(stream: io.TextIOWrapper, delimiter: str) -> float:
    """Return the weighted count of the first rows that `delimiter` splits into the same number of cells."""
    reader = csv.reader(_rewind_lines(stream, delimiter), delimiter=delimiter, skipinitialspace=True)
    try:
        widths = [len(row) for row in islice(reader, 200) if row]
    except csv.Error:
        return 0
    row_count = max(Counter(width for width in widths if width > 1).values(), default=0)
    # Decimal commas do not split the header, so a comma that splits every row alike is not discounted.
    is_certain = delimiter == "," and row_count == len(widths)
    return row_count * (1 if is_certain else DELIMITER_WEIGHTS[delimiter])


def _iterate_rows(
    path: Path, stream: io.TextIOWrapper[io.BytesIO], delimiter: str, progress: Progress
) -> Iterator[NumberedRow]:
    byte_count = stream.seek(0, io.SEEK_END)
    reader = csv.reader(_rewind_lines(stream, delimiter), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # A multi-line cell with more delimiters than its row has cells has absorbed the following rows.
            if reader.line_num > line and any(cell.count(delimiter) > len(cells) for cell in cells):
                raise csv.Error
            if line % 4096 == 0:
                progress(stream.buffer.tell() / byte_count)
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is never closed.") from error
