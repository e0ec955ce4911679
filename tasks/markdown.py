"""Markdown for artifacts. Prefect's UI fetches images and renders HTML, so outside text is always fenced."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from prefect.artifacts import create_markdown_artifact

from cve_agent.reporting.fences import fenced

_PROSE_WIDTH = 76


def prose(lines: Iterable[str]) -> str:
    """Fenced and wrapped, since a code block does not wrap by itself."""
    wrapped = (
        textwrap.fill(
            line, _PROSE_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        for paragraph in lines
        for line in paragraph.splitlines()
    )
    return fenced("\n".join(wrapped))


def link(label: str, url: str | None) -> str:
    """The label must be the agent's own text."""
    return f"[{label}]({quote(url, safe=':/?=&#%')})" if url else label


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def publish(key: str, description: str, parts: Iterable[str]) -> None:
    """Show the parts as one page. Pages with the same key form a history in the UI."""
    key = re.sub("[^a-z0-9]+", "-", key.lower())
    create_markdown_artifact("\n\n".join(parts), key=key, description=description)
