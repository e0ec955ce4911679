"""Where rpm's lines, brackets and macro definitions end."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.spec.unknown import refusal

_OPENERS = {"}": "{", ")": "(", "]": "["}
_SIGNIFICANT = re.compile(r"\\.|%[%{(\[]|[{}()\[\]\n]", re.DOTALL)
_PAIRS = {
    "{": re.compile(r"\\.|[{}]", re.DOTALL),
    "(": re.compile(r"\\.|[()]", re.DOTALL),
    "[": re.compile(r"\\.|[\[\]]", re.DOTALL),
}
_HEAD = re.compile(r"[ \t]*([A-Za-z_]\w*)(?:\(([^)\n]*)\))?[ \t]*", re.ASCII)
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_CONTROL = re.compile("[\x00-\x02\x1f]")


@dataclass(frozen=True)
class Definition:
    name: str
    options: str | None
    body: str
    end: int


def decode(content: bytes) -> str:
    text = content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    if _CONTROL.search(text):
        raise Unsupported("the spec holds bytes that are not text; save it as UTF-8")
    return text


def as_text(text: str) -> str:
    """Outside text as one line of a spec, which expands no macro and does not run on into the next."""
    return printable(text).replace("%", "%%").rstrip("\\ ")


def line_end(text: str, start: int) -> int | None:
    """The first line end that is neither escaped nor inside a macro's brackets. None if one stays open."""
    depth = {"{": 0, "(": 0, "[": 0}
    for found in _SIGNIFICANT.finditer(text, start):
        token = found[0]
        if token == "\n":
            if not any(depth.values()):
                return found.start()
        elif token in _OPENERS:
            depth[_OPENERS[token]] = max(0, depth[_OPENERS[token]] - 1)
        elif token[-1] in depth and (token[0] == "%" or depth.get(token)):
            depth[token[-1]] += 1
    return None if any(depth.values()) else len(text)


def logical_lines(text: str) -> Iterator[tuple[int, int, str]]:
    """The pieces that rpm expands at once, each with its first and last line number."""
    position, first = 0, 1
    while position < len(text):
        end = line_end(text, position)
        if end is None:
            raise refusal(first, text[position:].partition("\n")[0], "a macro's bracket is never closed")
        piece = text[position:end]
        last = first + piece.count("\n")
        yield first, last, piece
        position, first = end + 1, last + 1


def closing(text: str, start: int) -> int:
    """The position of the bracket that closes the one at `start`."""
    depth = 0
    for found in _PAIRS[text[start]].finditer(text, start):
        if len(found[0]) == 1:
            depth += 1 if found[0] == text[start] else -1
            if not depth:
                return found.start()
    raise Unsupported(f"%{text[start]} is never closed")


def definition(text: str, start: int) -> Definition:
    """What follows %define or %global."""
    head = _HEAD.match(text, start)
    if not head or (head.end() == head.end(1) and text[head.end() : head.end() + 1] >= "\ud800"):
        raise Unsupported("the name of a macro being defined is illegal or cannot be known")
    if text.startswith("{", head.end()):
        end = closing(text, head.end()) + 1
        body = text[head.end() + 1 : end - 1]
    elif (stop := line_end(text, head.end())) is None:
        raise Unsupported(f"the body of %{head[1]} is never closed")
    else:
        end, body = stop, _ESCAPED.sub(r"\1", text[head.end() : stop]).rstrip(" \t\n")
    if not body:
        raise Unsupported(f"%{head[1]} has an empty body")
    while text.startswith("\n", end):
        end += 1
    return Definition(head[1], head[2], body, end)
