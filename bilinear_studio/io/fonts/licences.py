"""The licence terms and credits that drafts inherit from their training fonts."""

from collections.abc import Sequence
from itertools import takewhile

from bilinear_studio.io.resources import get_resource_path

DRAFT_LICENCE_NOTICE = (
    "Drafted glyphs derive from fonts licensed under the SIL Open Font License, Version 1.1, "
    "which follows and is also at https://openfontlicense.org."
)
CREDITS_HEADING = "Drafted glyphs derive from:"


def get_licence_terms(bundled: bool) -> str:
    """Return the drafts' distribution terms. `bundled` is whether any training font is a bundled one."""
    if not bundled:
        return "Drafts made only from your own fonts carry no terms beyond those of your fonts."
    return (
        "Drafts made from the bundled fonts derive from fonts under the SIL Open Font License: use the "
        "result in any work, but share the font itself only under that licence, with its credits, and do "
        "not sell it by itself."
    )


def read_licence_text() -> str:
    return f"{DRAFT_LICENCE_NOTICE}\n\n{get_resource_path('fonts/OFL.txt').read_text('utf-8').strip()}"


def append_credits(copyright: str | None, licence: str | None, credits: Sequence[str]) -> tuple[str, str]:
    """Return `copyright` with any of `credits` that it lacks, and `licence` with the OFL if it lacks that."""
    copyright = copyright or ""
    licence = licence or ""
    missing_credits = [line for line in dict.fromkeys(credits) if line not in copyright]
    if missing_credits:
        copyright = "\n".join([copyright, CREDITS_HEADING, *missing_credits]).lstrip("\n")
    if DRAFT_LICENCE_NOTICE not in licence:
        licence = f"{licence}\n\n{read_licence_text()}".lstrip("\n")
    return copyright, licence


def extract_credits(copyright: str | None) -> tuple[str, ...]:
    """Return the lines that `append_credits` added, so that a reopened export keeps its terms."""
    lines = [line.strip() for line in (copyright or "").partition(CREDITS_HEADING)[2].strip().splitlines()]
    return tuple(line for line in takewhile(bool, lines) if line != CREDITS_HEADING)
