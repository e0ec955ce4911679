"""Phrases that messages share."""

from collections.abc import Sequence


def first_of(names: Sequence[str], limit: int) -> str:
    """As `a, b and 3 more`."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
