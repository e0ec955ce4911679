"""Which function a line lies in, judged as git judges it for the heading of a hunk."""

import re
from enum import Enum
from functools import lru_cache

from cve_agent.remedies.backport.text import Scope, Syntax, Text

_WORD = re.compile(rb"[A-Za-z_$][\w$]*")
_LABEL = re.compile(rb"\w+\s*:\s*(;\s*)?(/[*/].*)?")
_KEYWORD_DEFINITION = re.compile(
    rb"\s*(?:[a-z]+(?:\([a-z]+\))?\s+){0,3}?(?:def|fn|func|function|sub|class)\s+(?:\([^)]*\)\s*)?([\w$]+)"
)
_AGGREGATE = re.compile(rb"(?:typedef\s+)?(?:struct|union|enum|namespace|type|impl|mod)\s+(\w+)[^=;(]*$")
_CALL_OR_BRACKET = re.compile(rb"(?<![\w$])([A-Za-z_$~][\w$]*+)\s*+\(|[()]")
_TABLE = re.compile(rb"(?<!\w)(\w++)\s*+(?:\[[^]]*+\]\s*+)*+=")
_NOT_NAMES = frozenset(
    b"if for while switch return sizeof catch __attribute__ defined throw noexcept".split()
)
_MAX_LINE = 300


class Relation(Enum):
    SAME = "in the function that upstream changed, or like it outside any"
    UNNAMED = "upstream's hunk does not say which function it changes"
    ABSENT = "upstream's function is not in this file"
    OTHER = "upstream's function is elsewhere in this file"


@lru_cache(maxsize=4096)
def name_in(line: bytes) -> bytes | None:
    """The function, type or table that a heading line opens."""
    line = line[:_MAX_LINE].partition(b"/*")[0].rstrip()
    if found := _KEYWORD_DEFINITION.match(line) or _AGGREGATE.match(line):
        return found[1]
    names: list[bytes] = []
    depth = 0
    for token in _CALL_OR_BRACKET.finditer(line.partition(b"=")[0].partition(b"{")[0]):
        if token[1] and not depth and token[1] not in _NOT_NAMES:
            names.append(token[1])
        depth += -1 if token[0] == b")" else 1
    # In `EXPORT(int) parse(` the name is the last; in `Lexer(int n) : size(n)` it is the first.
    if names:
        return names[0] if re.search(rb"\)\s*:", line) else names[-1]
    return found[1] if (found := _TABLE.search(line)) else None


def scope_at(text: Text, index: int) -> Scope:
    """Of the gap before that line."""
    if index not in text.scopes:
        text.scopes[index] = _find_scope(text, index)
    return text.scopes[index]


def _find_scope(text: Text, index: int) -> Scope:
    label = None
    inner: list[bytes] = []
    closed = False
    depth = next((_indent(line) for line in text.bare[index : index + 4] if line.strip()), _MAX_LINE)
    above = range(min(index, len(text.bare)) - 1, -1, -1)
    depth = max(depth, next((_indent(text.bare[row]) for row in above if text.bare[row].strip()), 0) + 1)
    for number in above:
        line = text.bare[number]
        if line.startswith(b"}"):
            closed = True
        elif not _WORD.match(line):
            if line.strip() and 0 < _indent(line) < depth:
                depth = _indent(line)
                inner += [found[1]] if not closed and (found := _KEYWORD_DEFINITION.match(line)) else []
        elif _LABEL.fullmatch(line.rstrip()):
            label = label or line.partition(b":")[0].strip()
        elif line.rstrip().endswith(b";"):
            closed = closed or b"(" in line or not _opens_body(text, number)
        elif name := name_in(line):
            return Scope(name, closed or _is_prototype(text, number), label, tuple(inner), number, found=True)
    return Scope(None, closed, label, tuple(inner))


@lru_cache(maxsize=4096)
def _indent(line: bytes) -> int:
    line = line[:_MAX_LINE].expandtabs()
    return len(line) - len(line.lstrip())


def _opens_body(text: Text, number: int) -> bool:
    """Whether this is a K&R parameter declaration, which a `{` in the first column follows."""
    following = (line for line in text.bare[number : number + 12] if not line.rstrip().endswith(b";"))
    return next(following, b"").startswith(b"{")


def _is_prototype(text: Text, number: int) -> bool:
    ending = re.search(rb"\{|\)\s*;", b"".join(text.bare[number : number + 12]))
    return text.syntax is Syntax.BRACES and ending is not None and ending[0] != b"{"


def hunk_scope(old: Text, heading: bytes, index: int) -> Scope:
    """Of a gap in a hunk's old side: its own lines speak first, then its heading."""
    scope = scope_at(old, index)
    if scope.found or scope.closed:
        return scope
    if _LABEL.fullmatch(heading):
        return Scope(label=scope.label or heading.partition(b":")[0].strip(), inner=scope.inner)
    # A declaration or an import is the last heading before a hunk that lies outside every function.
    outside = heading.endswith(b";") or not heading
    return Scope(None if outside else name_in(heading), closed=False, label=scope.label, inner=scope.inner)


def relation(upstream: Scope, text: Text, index: int) -> Relation:
    here = scope_at(text, index)
    if upstream.inner and here.inner and upstream.inner[0] != here.inner[0]:
        return Relation.OTHER if defines(text, upstream.inner[0]) else Relation.ABSENT
    if upstream.name and upstream.name in (here.name, *here.inner):
        return Relation.SAME
    outside = here.closed or not here.found
    if outside and not here.inner:
        inside_upstream = upstream.found and not upstream.closed
        return Relation.UNNAMED if inside_upstream or upstream.label else Relation.SAME
    if upstream.name is None or upstream.closed:
        return (
            Relation.OTHER
            if upstream.label and here.label not in (None, upstream.label)
            else Relation.UNNAMED
        )
    return Relation.OTHER if defines(text, upstream.name) else Relation.ABSENT


def defines(text: Text, name: bytes) -> bool:
    if name not in text.defined:
        text.defined[name] = any(
            (_WORD.match(line) or _KEYWORD_DEFINITION.match(line)) and name_in(line) == name
            for line in text.bare
            if name in line and not line.rstrip().endswith(b";")
        )
    return text.defined[name]


def extent(text: Text, index: int) -> range:
    """The lines of the outermost definition around a line; outside any, those up to the next one's end."""
    scope = scope_at(text, index)
    ends = (
        number
        for number in range(index, len(text.bare))
        if text.bare[number].startswith(b"}")
        or (text.syntax is Syntax.INDENTED and number > index and _WORD.match(text.bare[number]))
    )
    return range(scope.start if not scope.closed else index, next(ends, len(text.bare) - 1) + 1)
