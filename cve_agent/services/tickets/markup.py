"""Jira's two body formats: Atlassian Document Format on Cloud, wiki markup on Data Center."""

import re
from collections.abc import Iterator
from typing import Any

from cve_agent.services.tickets.interface import Passage

_LINE_NODES = frozenset({"paragraph", "heading", "hardBreak", "rule", "blockCard", "embedCard", "tableRow"})
# In wiki markup, nothing but the closing tag has a meaning inside {noformat}.
_CLOSING_TAG = re.compile(r"\{(?=noformat|code)", re.IGNORECASE)


def body_text(body: object) -> str:
    """A body in either format as text, keeping link targets and {noformat} blocks."""
    if isinstance(body, dict):
        return "".join(_adf_text(body)).strip()
    return str(body or "").replace("\r\n", "\n")


def _adf_text(node: dict[str, Any]) -> Iterator[str]:
    kind, attributes = node.get("type"), node.get("attrs") or {}
    text = node.get("text") or attributes.get("url") or attributes.get("text") or ""
    yield "{noformat}\n" if kind == "codeBlock" else text
    for mark in node.get("marks") or []:
        target = (mark.get("attrs") or {}).get("href")
        if target and target != text:
            yield f" ( {target} )"
    if kind == "inlineCard":
        yield " "
    for child in node.get("content") or []:
        yield from _adf_text(child)
    if kind == "codeBlock":
        yield "\n{noformat}\n"
    elif kind in _LINE_NODES:
        yield "\n"


def to_adf(passages: list[Passage]) -> dict[str, Any]:
    content: list[dict[str, Any]] = []
    for passage in passages:
        heading = {"type": "text", "text": passage.heading, "marks": [{"type": "strong"}]}
        content.append({"type": "paragraph", "content": [heading]})
        content += [
            {"type": "paragraph", "content": [{"type": "text", "text": line}]}
            for line in passage.lines
            if line
        ]
    return {"type": "doc", "version": 1, "content": content}


def to_wiki(passages: list[Passage]) -> str:
    parts = []
    for passage in passages:
        parts.append(passage.heading)
        if passage.lines:
            parts += ["{noformat}", *(_CLOSING_TAG.sub("{ ", line) for line in passage.lines), "{noformat}"]
    return "\n".join(parts)
