"""The character set of a completed font."""

import string
import unicodedata

LETTERS_AND_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits
QUOTES_AND_DASHES = "\u2018\u2019\u201c\u201d\u2013\u2014"

ACUTE = "\u00b4"
CEDILLA = "\u00b8"
CIRCUMFLEX = "\u02c6"
DIAERESIS = "\u00a8"
GRAVE = "`"
RING = "\u02da"
TILDE = "\u02dc"
DOTLESS_I = "\u0131"

SPACING_FORMS = {
    "\u0300": GRAVE,
    "\u0301": ACUTE,
    "\u0302": CIRCUMFLEX,
    "\u0303": TILDE,
    "\u0308": DIAERESIS,
    "\u030a": RING,
    "\u0327": CEDILLA,
}
"""The spacing form of each combining mark of Latin-1."""
MARKS = "".join(SPACING_FORMS.values())

DRAFTED = "".join(dict.fromkeys(LETTERS_AND_DIGITS + string.punctuation + QUOTES_AND_DASHES + MARKS))
"""The characters that a model drafts. All have ink, so the space is excluded."""
ACCENTED_CHARACTERS = "".join(filter(unicodedata.decomposition, map(chr, range(0xC0, 0x100))))
"""The characters that are composed from a base letter and a mark."""
CHARACTERS = DRAFTED + ACCENTED_CHARACTERS


def decompose_accented(character: str) -> tuple[str, str]:
    """Return the base letter of `character`, and its mark as one of `MARKS`."""
    base, mark = list(unicodedata.normalize("NFD", character))
    return base, SPACING_FORMS[mark]
