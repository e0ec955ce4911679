"""The branches of a C file's `#if` groups, and whether a Linux build can compile each."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Node

from cve_agent.package.syntax.grammar import parse, text_of
from cve_agent.package.syntax.text import Text

_DIRECTIVE = re.compile(
    rb"\s*#\s*(if|ifdef|ifndef|elif|elifdef|elifndef|else|endif|define|undef)\b(.*)", re.DOTALL
)
_OTHER_SYSTEMS = (
    b"_WIN32 _WIN64 WIN32 WIN64 _WIN32_WCE _MSC_VER __MINGW32__ __MINGW64__ __CYGWIN__ __APPLE__ __MACH__"
    b" __FreeBSD__ __OpenBSD__ __NetBSD__ __DragonFly__ __sun _AIX __hpux __VMS __OS400__ __MVS__ MSDOS"
    b" __HAIKU__ __ANDROID__ __EMSCRIPTEN__"
)
# A macro's value; None if it is not defined. One that is not listed is unknown.
Macros = Mapping[bytes, bytes | None]
_PLATFORM: Macros = dict.fromkeys(_OTHER_SYSTEMS.split()) | dict.fromkeys((b"__linux__", b"__unix__"), b"1")
_MAX_CONDITION = 1000


@dataclass(eq=False)
class Branch:
    condition: bytes
    """As `#if` would spell it, without white space. For an `#else`, what its group has ruled out."""
    start: int
    """The line of its directive."""
    parent: "Branch | None" = field(repr=False)
    group: "list[Branch]" = field(repr=False)
    """All from the `#if` to the `#endif`, itself included."""
    holds: bool | None
    """On Linux, given what the file itself defines; None if that depends on the configuration."""
    anywhere: bool
    """False if no system compiles it."""
    end: int = 0

    @property
    def rows(self) -> range:
        return range(self.start + 1, self.end)


class Conditionals:
    def __init__(self, text: Text) -> None:
        self._text = text
        self.branches: list[Branch] = []
        self.directives: set[int] = set()
        """The lines that open, divide or close a group."""
        self._rows: list[int] = []
        self._innermost: list[Branch | None] = [None]
        self._macros: dict[bytes, bytes | None] = {}
        for rows, keyword, rest in _directives(text) if text.is_c else ():
            if keyword in (b"define", b"undef"):
                self._define(keyword, rest)
            else:
                self.directives.update(rows)
                self._follow(rows.start, keyword, rest)
        for branch in self.at(len(text.lines)):
            branch.end = len(text.lines)

    def at(self, row: int) -> list[Branch]:
        """Those around the gap before that line, outermost first."""
        branch, found = self._innermost[bisect_right(self._rows, row - 1)], []
        while branch:
            found.append(branch)
            branch = branch.parent
        return found[::-1]

    def excluding(self, row: int) -> Branch | None:
        """The branch that keeps a Linux build from compiling the gap before that line."""
        return next((branch for branch in self.at(row) if branch.holds is False), None)

    @cached_property
    def starts(self) -> list[int]:
        return [branch.start for branch in self.branches]

    def _define(self, keyword: bytes, rest: bytes) -> None:
        """Only a definition that every build reaches is known."""
        if not (found := re.match(rb"\s*(\w+)(.*)", rest, re.DOTALL)):
            return
        holds = {branch.holds for branch in self.at(len(self._text.lines))}
        if holds <= {True}:
            self._macros[found[1]] = found[2].strip() if keyword == b"define" else None
        elif False not in holds:
            self._macros.pop(found[1], None)

    def _follow(self, row: int, keyword: bytes, rest: bytes) -> None:
        current = self._innermost[-1]
        parent, group = current, list[Branch]()
        if not keyword.startswith(b"if"):
            if current is None:
                return
            current.end = row
            parent, group = current.parent, current.group
        if keyword != b"endif":
            parent = self._open(row, keyword, rest, parent, group)
        self._rows.append(row)
        self._innermost.append(parent)

    def _open(
        self, row: int, keyword: bytes, rest: bytes, parent: Branch | None, group: list[Branch]
    ) -> Branch:
        test = b"".join(rest.split())
        if keyword.endswith(b"def"):
            test = b"%sdefined(%s)" % (b"!" * keyword.endswith(b"ndef"), test)
        test = re.sub(rb"defined(\w+)", rb"defined(\1)", test)
        holds = True if keyword == b"else" else _value(test, {**_PLATFORM, **self._known(test)})
        anywhere = keyword == b"else" or _value(test, self._known(test)) is not False
        earlier = {branch.holds for branch in group}
        if True in earlier:
            holds = False
            anywhere = not any(_value(b.condition, self._known(b.condition)) for b in group)
        elif None in earlier and holds:
            holds = None
        condition = b"!(%s)" % b"||".join(b.condition for b in group) if keyword == b"else" else test
        branch = Branch(condition, row, parent, group, holds, anywhere)
        group.append(branch)
        self.branches.append(branch)
        return branch

    def _known(self, test: bytes) -> Macros:
        return {name: self._macros[name] for name in re.findall(rb"\w+", test) if name in self._macros}


def is_system_macro(name: bytes) -> bool:
    return name in _PLATFORM


def conditionals_of(text: Text) -> Conditionals:
    return text.remember("conditionals", lambda: Conditionals(text))


def _directives(text: Text) -> Iterator[tuple[range, bytes, bytes]]:
    lines, end = text.bare, 0
    for row in [row for row, line in enumerate(lines) if b"#" in line]:
        if row >= end and lines[row].lstrip().startswith(b"#"):
            end = row + 1
            while end < len(lines) and lines[end - 1].rstrip().endswith(b"\\"):
                end += 1
            if found := _DIRECTIVE.match(b" ".join(line.rstrip(b"\\\r ") for line in lines[row:end])):
                yield range(row, end), found[1], found[2]


def _value(test: bytes, macros: Macros) -> bool | None:
    tokens = re.findall(rb"\w+", test)
    if len(test) > _MAX_CONDITION or not any(token in macros or token.isdigit() for token in tokens):
        return None
    directive = parse("c", b"#if %s\n#endif\n" % test).named_children[0]
    return None if directive.has_error else _truth(directive.child_by_field_name("condition"), macros)


def _truth(node: Node | None, macros: Macros, depth: int = 0) -> bool | None:
    if node is None or depth > 100:
        return None
    operator, text = text_of(node.child_by_field_name("operator")), text_of(node)
    if node.type == "preproc_defined":
        name = text_of(node.named_children[0])
        return macros[name] is not None if name in macros else None
    if node.type in ("identifier", "number_literal"):
        value = (macros[text] or b"0") if text in macros else text
        return bool(value.strip(b"0")) if value.isdigit() else None
    if node.type != "parenthesized_expression" and operator not in (b"!", b"&&", b"||"):
        return None
    parts = {_truth(child, macros, depth + 1) for child in node.named_children}
    deciding = operator == b"||"
    found = deciding if deciding in parts else None if None in parts else not deciding
    return not found if operator == b"!" and found is not None else found
