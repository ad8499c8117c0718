"""File name patterns that extract labels, such as "{person}/*_{light}.pgm"."""

import re
import unicodedata

from bilinear_studio.core.errors import InputError

IMAGE_SUFFIX_PATTERN = r"\.(?:png|jpe?g|jpe|jfif|p[bgpn]m|gif|bmp|tiff?|webp|jp2|sgi|ras|avif)"
IMAGE_NAME_PATTERN = re.compile(IMAGE_SUFFIX_PATTERN + r"\Z", re.IGNORECASE)
TOKEN_PATTERN = re.compile(r"(\{[^{}/]*\}|\*\*/|\*+|\?)")
SEPARATORS = r"_. \-"
WORD_OR_NUMBER_PATTERN = r"[+-]?(?<!\d)\d+(?:\.\d+)?(?!\d)|(?<![^\W\d_])[^\W\d_]+(?![^\W\d_])"
# Old archives unpack to Latin-1 names, whose bytes Python decodes to surrogates that cannot be saved.
SURROGATE_TO_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


def strip_image_suffix(name: str) -> str:
    """Return `name` without an image suffix. Any other suffix is a label, as in "subject01.happy"."""
    return IMAGE_NAME_PATTERN.sub("", _normalize_name(name))


class FileNamePattern:
    """A compiled, case-insensitive pattern.

    {name}       A factor's label. If the field is repeated, the label must repeat too.
    {name:3}     Exactly three characters.
    {name:word}  Text without a separator.
    {a}{b}       A field adjacent to another, or to *, is one run of letters or one signed number.
    *  ?  **/    Any text within one path component; one character; any directories.

    A pattern without "/" matches file names in any directory, and one without a suffix any image format.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields: list[str] = []
        text = _normalize_name(text.strip()).replace("\\", "/").removeprefix("./")
        self._has_suffix = bool(IMAGE_NAME_PATTERN.search(text)) or text.endswith(".*")
        tokens = [token for token in TOKEN_PATTERN.split(text if "/" in text else f"**/{text}") if token]
        expression = "".join(self._translate_token(tokens, index) for index in range(len(tokens)))
        self._expression = re.compile(expression, re.IGNORECASE)

    def match_labels(self, name: str) -> tuple[str, ...] | None:
        """Return each field's label in the relative path `name`, or None if it does not match."""
        name = _normalize_name(name) if self._has_suffix else strip_image_suffix(name)
        match = self._expression.fullmatch(name)
        return match.groups() if match else None

    def _translate_token(self, tokens: list[str], index: int) -> str:
        """Return the regular expression for `tokens[index]`, and add a new field to `fields`."""
        token = tokens[index]
        if token[0] in "*?":
            return {"**/": "(?:.*/)?", "?": "[^/]"}.get(token, "[^/]*?")
        if not TOKEN_PATTERN.fullmatch(token):
            if "{" in token or "}" in token:
                raise InputError(f"The pattern {self.text} has an unmatched brace.")
            return re.escape(token)
        name, specifier = _parse_field(token)
        if not name:
            raise InputError(f"The pattern {self.text} needs a name between each pair of braces.")
        if name in self.fields:
            return f"(?P=field{self.fields.index(name)})"
        previous_token = ["/", *tokens][index]
        next_token = [*tokens, "/"][index + 1]
        if specifier.isdecimal() and 0 < int(specifier) < 256:
            expression = f"[^/]{{{int(specifier)}}}"
        elif specifier not in ("", "word"):
            raise InputError(f"In {token}, the colon takes a number of characters or “word”.")
        elif _is_unbounded(previous_token, tokens[: max(index - 1, 0)]) or _is_unbounded(
            next_token, tokens[: index + 1]
        ):
            expression = WORD_OR_NUMBER_PATTERN
        elif specifier == "word":
            expression = rf"[+-]?[^/{SEPARATORS}]+"
        else:
            # "shot{n}" matches shot12, but not shot_notes.
            expression = "[^/_. ][^/]*?" if previous_token[-1].isalnum() else "[^/]+?"
        self.fields.append(name)
        return f"(?P<field{len(self.fields) - 1}>{expression})"


def _normalize_name(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFC", name.translate(SURROGATE_TO_LATIN_1))


def _parse_field(token: str) -> tuple[str, str]:
    """Return the name and the specifier of the token "{name:specifier}"."""
    name, _, specifier = token[1:-1].partition(":")
    return name.strip(), specifier.strip()


def _is_unbounded(token: str, earlier_tokens: list[str]) -> bool:
    """Return whether `token` matches text of any length, so that an adjacent field must delimit itself."""
    if token[0] != "{":
        return set(token) == {"*"}
    name, specifier = _parse_field(token)
    earlier_names = [_parse_field(earlier)[0] for earlier in earlier_tokens if earlier[0] == "{"]
    return not specifier.isdecimal() and name not in earlier_names
