"""Phrases for the study's undo titles and notices."""

from collections.abc import Sequence


def summarize_messages(messages: Sequence[str], predicate: str) -> str:
    """Return the first of `messages`, then the count of the others with `predicate`. Empty for none."""
    if len(messages) > 1:
        return f"{messages[0]} {len(messages) - 1:,} more {predicate}."
    return "".join(messages)
