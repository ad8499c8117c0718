"""Parsing numbers in table cells: decimal commas, thousands separators and missing-value tokens."""

import math
import re

MISSING_VALUE_TOKENS = {
    "", "na", "n/a", "nan", "null", "none", "?", "-", "--", "–", "—", ".", "--undefined--", "<na>",
    "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",  # Spreadsheet errors.
}  # fmt: skip
UNSIGNED_NUMBER_PATTERN = r"(\d+([.,'’\s]\d{3})*([.,]\d*)?|[.,]\d+)([eE][+\-]?\d+)?( ?%)?"
NUMERIC_PATTERN = re.compile(
    rf"[+-]?{UNSIGNED_NUMBER_PATTERN}|{UNSIGNED_NUMBER_PATTERN}-|\({UNSIGNED_NUMBER_PATTERN}\)"
)
# Typographic minus signs and spaces, and the full-width forms of East Asian keyboards.
ASCII_TRANSLATION = str.maketrans("−–\xa0\u202f\u2009", "--   ") | {
    0xFEE0 + code: code for code in range(0x21, 0x7F)
}
GROUP_SEPARATOR_TRANSLATION = str.maketrans("", "", " '’%()+-")
AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
GROUPED_NUMBER_PATTERNS = {
    ".": re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
"""Numbers with thousands separators, by their decimal mark."""


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_VALUE_TOKENS


def is_number(cell: str) -> bool:
    return bool(NUMERIC_PATTERN.fullmatch(_convert_to_ascii(cell)))


def is_mostly_numeric(cells: list[str]) -> bool:
    """Return whether more than half of the `cells` that are not missing are numbers."""
    present_cells = [cell for cell in cells if not is_missing(cell)]
    return sum(map(is_number, present_cells)) > len(present_cells) / 2


def find_unambiguous_decimal_mark(cells: list[str]) -> str | None:
    """Return the majority decimal mark, "." or ",", of the unambiguous numbers, or None if there are none."""
    numbers = [cell for cell in _select_marked_numbers(cells) if not AMBIGUOUS_NUMBER_PATTERN.fullmatch(cell)]
    if not numbers:
        return None
    decimal_comma_count = sum(
        number.count(".") > 1 or (number.rfind(",") > number.rfind(".") and number.count(",") == 1)
        for number in numbers
    )
    return "," if decimal_comma_count > len(numbers) / 2 else "."


def detect_decimal_mark(cells: list[str], delimiter: str) -> str | None:
    """Return the decimal mark, or None if neither `cells` (such as "1,234") nor `delimiter` shows it."""
    if decimal_mark := find_unambiguous_decimal_mark(cells):
        return decimal_mark
    numbers = _select_marked_numbers(cells)
    if not any("," in number for number in numbers):
        return None if numbers and delimiter == ";" else "."
    return {",": ".", ";": ","}.get(delimiter)


def parse_number(cell: str, decimal_mark: str | None) -> float:
    """Return the value of `cell`, or NaN if it is missing. `decimal_mark` is None if it is unknown.

    Raises:
        ValueError: With the rest of a sentence that starts with the cell's text.
    """
    if is_missing(cell):
        return math.nan
    cell = _convert_to_ascii(cell)
    if not is_number(cell):
        raise ValueError("is not a number")
    if cell[0] == "(":
        raise ValueError("could be negative, or only doubtful. Write it with a minus sign, or no brackets")
    mantissa, _, exponent = cell.strip("+-% ").lower().partition("e")
    mantissa = mantissa.translate(GROUP_SEPARATOR_TRANSLATION)
    if decimal_mark is None and not exponent and AMBIGUOUS_NUMBER_PATTERN.fullmatch(mantissa):
        raise ValueError("could have decimals or thousands. Save numbers without thousands separators")
    if decimal_mark and not exponent and GROUPED_NUMBER_PATTERNS[decimal_mark].fullmatch(mantissa):
        mantissa = mantissa.replace("," if decimal_mark == "." else ".", "")
    try:
        value = float(f"{mantissa.replace(',', '.')}e{exponent or 0}") / (100 if "%" in cell else 1)
    except ValueError:
        raise ValueError("is not a number") from None
    if math.isinf(value):
        raise ValueError("is too large")
    return -value if "-" in (cell[0], cell[-1]) else value


def _convert_to_ascii(cell: str) -> str:
    return cell if cell.isascii() else cell.translate(ASCII_TRANSLATION)


def _select_marked_numbers(cells: list[str]) -> list[str]:
    """Return the numbers that contain a period or a comma, without their signs and other separators."""
    return [
        cell.translate(GROUP_SEPARATOR_TRANSLATION)
        for cell in map(_convert_to_ascii, cells)
        if ("," in cell or "." in cell) and is_number(cell)
    ]
