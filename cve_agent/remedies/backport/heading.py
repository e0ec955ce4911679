"""What a hunk alone says of its place, for when upstream's file is not at hand.

Git heads a hunk with the last line above it that starts with a letter, and cuts that line short.
"""

import re
from typing import NamedTuple

from cve_agent.package.syntax.scope import name_called
from cve_agent.package.syntax.text import Text

_STARTS_HEADING = re.compile(rb"[A-Za-z_$]")
_LABEL = re.compile(rb"(\w+)\s*:\s*(;\s*)?(/[*/].*)?")
_KEYWORD = re.compile(
    rb"\s*(?:[a-z]+(?:\([a-z]+\))?\s+){0,3}?(?:def|fn|func|function|class|interface|trait)\s+"
    rb"(?:\((?:\w+\s+)?\*?(\w+)[^)]*\)\s*)?(?:[A-Z][A-Z0-9_]+\s+(?=[A-Z]))?([\w$]+)"
)
_AGGREGATE = re.compile(
    rb"(?:typedef\s+|pub\s+)?(?:(?:struct|union|enum|namespace|type|mod)\s+|impl\b(?:.* for |<.*?> | ))"
    rb"(\w+)[^=;(]*$"
)
_ASSIGNED = re.compile(rb"(?<![\w.])([\w.]++)\s*+(?:\[[^]]*+\]\s*+)*+=")
_NOT_NAMES = (b"prototype", b"import", b"var", b"const")
_MAX_LINE = 300


class Heading(NamedTuple):
    names: tuple[bytes, ...] = ()
    """Of the last definition that starts in the first column."""
    line: bytes = b""
    """That names it, without white space."""
    inner: bytes | None = None
    """An indented definition that the hunk's own lines open."""
    label: bytes | None = None
    """A `goto` label, which git also takes for a heading."""
    inside: bool | None = None
    """Whether the hunk's own lines open that definition, or close it."""


def names_in(line: bytes) -> tuple[bytes, ...]:
    line = line[:_MAX_LINE].partition(b"/*")[0].rstrip()
    if found := _KEYWORD.match(line) or _AGGREGATE.match(line):
        names = [name for name in found.groups() if name]
    elif called := name_called(line.partition(b"=")[0].partition(b"{")[0]):
        names = called.split(b"::")
    else:
        names = found[1].split(b".") if (found := _ASSIGNED.search(line)) else []
    return tuple(name for name in names if name not in _NOT_NAMES)


def label_in(line: bytes) -> bytes | None:
    return found[1] if (found := _LABEL.fullmatch(line[:_MAX_LINE].rstrip())) else None


def heading_at(old: Text, heading: bytes, gap: int) -> Heading:
    """Of a gap in a hunk's old side: its own lines speak first, then its heading."""
    inner = label = None
    above = [line.rstrip() for line in old.bare[max(gap - 100, 0) : gap] if line.strip()][::-1]
    depth = indent_of(above[0]) + 1 if above else 0
    for line in above:
        if line.startswith(b"}") or (_STARTS_HEADING.match(line) and line.endswith(b");")):
            return Heading(inside=False)
        if not _STARTS_HEADING.match(line):
            if indent_of(line) < depth and (found := _KEYWORD.match(line)):
                inner = inner or found[2]
            depth = min(depth, indent_of(line))
        elif label_in(line):
            label = label or label_in(line)
        elif not line.endswith(b";") and (names := names_in(line)):
            return Heading(names, b"".join(line.split()), inner, label, inside=True)
    if label_in(heading) or heading.endswith(b";"):
        return Heading(inner=inner, label=label or label_in(heading))
    return Heading(names_in(heading), b"".join(heading.split()), inner, label)


def indent_of(line: bytes) -> int:
    line = line[:_MAX_LINE].expandtabs()
    return len(line) - len(line.lstrip())


def git_heading(text: Text, row: int) -> bytes:
    """The heading that git would give a hunk which starts at that line."""
    rows = text.remember("headings", lambda: _heading_rows(text))
    return text.lines[rows[row]].rstrip() if rows[row] >= 0 else b""


def _heading_rows(text: Text) -> list[int]:
    rows = [-1]
    for row, line in enumerate(text.lines):
        rows.append(row if _STARTS_HEADING.match(line) else rows[-1])
    return rows
