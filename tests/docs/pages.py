"""The manual's pages, and the parts of them that the tests check."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read_page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def find_code_blocks(page):
    """Each fenced block's language and code. Blank lines come first, to keep its line numbers."""
    text = page.read_text("utf-8")
    return [
        (found[1], "\n" * text.count("\n", 0, found.start(2)) + found[2]) for found in FENCE.finditer(text)
    ]


def read_prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def list_anchors(page):
    """The headings as GitHub names them."""
    headings = re.findall(r"^#+ (.+)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
