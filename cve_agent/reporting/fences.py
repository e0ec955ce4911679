"""Keeps outside text inert in Markdown."""

import re

_MAX_CHARACTERS = 200_000


def fenced(text: str, language: str = "text") -> str:
    if len(text) > _MAX_CHARACTERS:
        text = text[:_MAX_CHARACTERS] + "\n[cut; the result holds the rest]"
    # PostgreSQL cannot store a NUL.
    text = text.replace("\0", "")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def code(text: object) -> str:
    """A short value as inline code, safe in a table cell too."""
    cleaned = " ".join(re.sub(r"[`|\\\x00-\x1f]", " ", str(text or "")).split())
    return f"`{cleaned[:200]}`" if cleaned else ""
