"""Markdown for artifacts. Prefect's UI fetches images and renders HTML, so outside text is always fenced."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from urllib.parse import quote
from uuid import UUID

from prefect.client.schemas.actions import ArtifactCreate

from cve_agent.reporting.fences import fenced
from tasks.runs import current_client, current_run
from tasks.server import keeps_history

_PROSE_WIDTH = 66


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


def page_key(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())


def show(name: str, description: str, parts: Iterable[str], run: UUID | None = None) -> None:
    """Show the parts as one page of this run, or of `run`. Pages of one name form a history in the UI."""
    if keeps_history():
        page = ArtifactCreate(
            key=page_key(name),
            type="markdown",
            description=description,
            data="\n\n".join(parts),
            flow_run_id=run or current_run().id,
        )
        current_client().create_artifact(page)
