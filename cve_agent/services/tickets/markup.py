"""Jira's two body formats: Atlassian Document Format on Cloud, wiki markup on Data Center."""

import re
from datetime import UTC, datetime
from typing import Any

from cve_agent.base.identifiers import cve_ids
from cve_agent.services.tickets.interface import Passage

_Node = dict[str, Any]
# Any other node is a block, so that one of a new kind never runs into its neighbour.
_INLINE = frozenset(
    {"text", "hardBreak", "mention", "emoji", "status", "date", "inlineCard", "mediaInline", "placeholder"}
)
_URL = re.compile(
    r"(?:[a-z]{1,10}://|(?<![\w.-])(?:[a-z0-9-]{1,63}\.){1,5}[a-z]{2,10}/)[^\s|()]*", re.IGNORECASE
)
# In wiki markup, nothing but the closing tag has a meaning inside {noformat}.
_CLOSING_TAG = re.compile(r"\{(?=noformat|code)", re.IGNORECASE)
_CODE = r"\{(?P<tag>noformat|code)(?::[^{}]{0,200})?\}(?s:.*?)(?:\{(?P=tag)\}|\Z)"
# A dash inside a word or an address, as in GitLab's `/-/`, strikes nothing out.
_WIKI_STRIKE = re.compile(
    rf"{_CODE}|\{{-\}}(?P<braced>.{{1,4000}}?)\{{-\}}"
    r"|(?<![^\s(\[*_+|}])-(?P<dashed>[^\s-].{0,4000}?)(?<![\s\\-])-(?![^\s.,;:!?)\]*_+|{])",
    re.IGNORECASE,
)
_WIKI_QUOTE = re.compile(
    rf"{_CODE}|\{{quote\}}(?P<block>(?s:.*?))(?:\{{quote\}}|\Z)|(?m:^)bq\. (?P<line>.*)", re.IGNORECASE
)


def body_text(body: object) -> str:
    """A body in either format as text. It keeps link targets, {noformat} blocks and what changes meaning."""
    if isinstance(body, dict):
        return _adf_text(body).strip()
    text = str(body or "").replace("\r\n", "\n")
    return _WIKI_QUOTE.sub(_wiki_quote, _WIKI_STRIKE.sub(_wiki_strike, text))


def _wiki_strike(match: re.Match[str]) -> str:
    return match[0] if match["tag"] else _struck(match["braced"] or match["dashed"])


def _wiki_quote(match: re.Match[str]) -> str:
    if match["tag"]:
        return match[0]
    if match["block"] is None:
        return _prefixed(match["line"], "> ", "> ")
    return "\n" + _prefixed(match["block"].strip("\n"), "> ", "> ") + "\n"


def _struck(text: str) -> str:
    """Addresses are left out, so that no search for links finds a withdrawn one. An embargo needs the ids."""
    text = text.translate(str.maketrans("[]", "()"))
    text = _URL.sub(lambda url: " ".join(["a link", *cve_ids(url[0])]), text)
    return "\n".join(f"[struck out: {line}]" if line.strip() else line for line in text.split("\n"))


def _prefixed(text: str, first: str, rest: str) -> str:
    return first + text.replace("\n", f"\n{rest}")


def _adf_text(node: _Node) -> str:
    text = _unmarked(node)
    marks = {mark.get("type"): mark.get("attrs") or {} for mark in node.get("marks") or []}
    if (target := marks.get("link", {}).get("href")) and target != text:
        text += f" ( {target} )"
    if "subsup" in marks:
        text = f"[{'subscript' if marks['subsup'].get('type') == 'sub' else 'superscript'}: {text}]"
    return _struck(text) if "strike" in marks else text


def _leaf(node: _Node) -> str:
    """What the node itself shows, apart from its children."""
    attributes = node.get("attrs") or {}
    match node.get("type"):
        case "hardBreak":
            return "\n"
        case "rule":
            return "----"
        case "panel":
            return f"[{attributes.get('panelType', 'info')}]"
        case "status":
            return f"[{attributes.get('text', '')}]"
        case "date":
            return _day(attributes.get("timestamp"))
    shown = (attributes.get(name) for name in ("url", "text", "shortName", "title", "alt"))
    return str(
        node.get("text") or next(filter(None, shown), None) or (attributes.get("data") or {}).get("url", "")
    )


def _unmarked(node: _Node) -> str:
    attributes, children = node.get("attrs") or {}, node.get("content") or []
    match node.get("type"):
        case "codeBlock":
            return f"{{noformat}}\n{_joined(children)}\n{{noformat}}"
        case "blockquote":
            return _prefixed(_joined(children), "> ", "> ")
        case "bulletList":
            return "\n".join(_prefixed(_adf_text(item), "- ", "  ") for item in children)
        case "orderedList":
            items = enumerate(map(_adf_text, children), int(attributes.get("order") or 1))
            return "\n".join(_prefixed(text, f"{number}. ", "   ") for number, text in items)
        case "taskList":
            # A list within it follows the item that it belongs to.
            tasks = ((_adf_text(item), "  " if item.get("type") == "taskList" else "") for item in children)
            return "\n".join(_prefixed(text, indent, indent) for text, indent in tasks)
        case "taskItem" | "blockTaskItem":
            return _prefixed(
                _joined(children), "- [x] " if attributes.get("state") == "DONE" else "- [ ] ", "  "
            )
        case "decisionItem":
            return _prefixed(
                _joined(children), f"- [{str(attributes.get('state', 'decided')).lower()}] ", "  "
            )
        case "tableRow":
            return f"| {' | '.join(map(_adf_text, children))} |"
    return "\n".join(filter(None, (_leaf(node), _joined(children))))


def _joined(nodes: list[_Node]) -> str:
    pieces: list[str] = []
    for before, node in zip([None, *nodes], nodes, strict=False):
        text = _adf_text(node)
        if before is not None:
            if not {before.get("type"), node.get("type")} <= _INLINE:
                pieces.append("\n")
            elif (_stands_apart(before) or _stands_apart(node)) and re.fullmatch(
                r"\S[\w@/-]", pieces[-1][-1:] + text[:1]
            ):
                pieces.append(" ")
        pieces.append(text)
    return "".join(pieces)


def _stands_apart(node: _Node) -> bool:
    """Whether a word that touches it must not become part of it."""
    return node.get("type") != "text" or ("://" in node.get("text", "") and bool(node.get("marks")))


def _day(milliseconds: object) -> str:
    is_date = re.fullmatch(r"[0-9]{1,14}", str(milliseconds))
    return f"{datetime.fromtimestamp(int(is_date[0]) // 1000, UTC):%Y-%m-%d}" if is_date else "a date"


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
