"""Markdown for artifacts. Prefect's UI fetches images and renders HTML, so outside text is always fenced."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from urllib.parse import quote
from uuid import UUID

from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.filters import ArtifactFilter
from prefect.client.schemas.objects import Artifact
from prefect.client.schemas.sorting import ArtifactSort
from prefect.exceptions import ObjectNotFound

from cve_agent.base.logs import printable
from cve_agent.reporting.fences import fenced
from tasks.runs import current_client, current_run
from tasks.server import keeps_history, ui_url

PROSE_WIDTH = 60
"""The characters of code that fit beside the UI's two side bars and a scroll bar, at 1280 px."""
# A browser wraps at spaces and hyphens only.
_LONG_RUN = re.compile(r"[^\s-]{40}(?=[^\s-])")
_PLAIN_WORD = re.compile(r"\(?(?:[A-Za-z0-9]+(?:['_-][A-Za-z0-9]+)*|[$0-9/][0-9./-]*%?)\)?[,.:;]?")


def prose(lines: Iterable[str]) -> str:
    """Fenced and wrapped, since a code block does not wrap by itself."""
    wrapped = (
        textwrap.fill(line, PROSE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for paragraph in lines
        for line in paragraph.splitlines()
    )
    return fenced("\n".join(wrapped))


def words(text: str | None) -> str:
    """As running text. Each word that could be markup or become a link is code, in pieces that can wrap."""
    pieces = _LONG_RUN.sub(r"\g<0> ", printable(text or "").replace("`", "'")).split()
    return " ".join(piece if _PLAIN_WORD.fullmatch(piece) else f"`{piece}`" for piece in pieces)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {words(line)}" for line in lines)


def link(label: str, url: str | None) -> str:
    """The label must be the agent's own text."""
    return f"[{label}]({quote(url, safe=':/?=&#%')})" if url else label


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A bar in a cell would end it, and so a code span too."""
    cells = ([cell.replace("|", "¦") for cell in row] for row in (header, ["---"] * len(header), *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def page_key(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower())


def show(name: str, description: str, parts: Iterable[str], run: UUID | None = None) -> None:
    """Show the parts as one page of this run, or of `run`. Pages of one name form a history in the UI."""
    if not keeps_history():
        return
    key, is_again = page_key(name), run or current_run().run_count > 1
    # The UI would list an earlier attempt's page first, under the same title.
    for page in _pages(key, flow_run_id={"any_": [run or current_run().id]}) if is_again else ():
        with suppress(ObjectNotFound):
            current_client().delete_artifact(page.id)
    _create(key, description, parts, run)


def keep_current(key: str, description: str, parts: Iterable[str]) -> None:
    """Rewrites the one page of that name, so that its address stays."""
    if pages := _pages(key):
        # Not by `update_artifact`, which copies the page into the event feed, where no embargo can erase it.
        page = {"description": description, "data": "\n\n".join(parts)}
        current_client().request("PATCH", "/artifacts/{id}", path_params={"id": pages[0].id}, json=page)
    else:
        _create(key, description, parts, None)


def page_url(key: str) -> str | None:
    pages = _pages(key) if keeps_history() else []
    return ui_url(f"artifacts/artifact/{pages[0].id}") if pages else None


def _pages(key: str, **more: object) -> list[Artifact]:
    wanted = ArtifactFilter.model_validate({"key": {"any_": [key]}, **more})
    return current_client().read_artifacts(artifact_filter=wanted, sort=ArtifactSort.CREATED_DESC)


def _create(key: str, description: str, parts: Iterable[str], run: UUID | None) -> None:
    data, run = "\n\n".join(parts), run or current_run().id
    current_client().create_artifact(
        ArtifactCreate(key=key, type="markdown", description=description, data=data, flow_run_id=run)
    )
