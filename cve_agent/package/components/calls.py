"""Which functions of a vendored copy may call which, by the names in their code."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from cve_agent.package.syntax.outline import OUTSIDE_FUNCTIONS, Code, Name, outline

_STRING = re.compile(rb"""'(?:[^'\\]|\\.)'|"(?:[^"\\]|\\.)*+"|`[^`]*+`""")
_USE = re.compile(r"(\.\s*+)?(?<!\w)([A-Za-z_]\w*)")
_LITERAL = re.compile(r"(?<![\w.])([a-z]\w*)\{")
_GO_IMPORT = re.compile(rb'(?:import ?)?(\w*)"((?:[^"]*?/)??([\w.-]+)(?:/v[0-9]+)?)"')


@dataclass(frozen=True, eq=False)
class Function:
    path: str
    name: Name
    code: Code
    imports: Mapping[str, str]
    """The Go packages that its file imports, by the names that it gives them."""

    def __str__(self) -> str:
        return ".".join(self.name)

    @property
    def owner(self) -> str:
        return "".join(self.name[-2:-1])

    @property
    def is_exported(self) -> bool:
        """By Go's rule. False in other languages."""
        return self.path.endswith(".go") and self.name[-1][:1].isupper()

    @cached_property
    def uses(self) -> set[tuple[str | None, str]]:
        """Each name in its code, after what it is a member of: (`r`, `Read`) for `r.Read`."""
        code = _STRING.sub(b" ", b"\n".join(self.code.lines)).decode(errors="replace")
        code = re.sub(rf"(?<!\w){re.escape(self.name[-1])}(?!\w)", " ", code, count=1)
        found, last = set[tuple[str | None, str]](), ""
        for dot, name in _USE.findall(code):
            found.add((last if dot else None, name))
            last = name
        return found

    @cached_property
    def makes(self) -> set[str]:
        """The Go types of which it writes a value, as in `&client{`."""
        body = b"\n".join(self.code.lines[1:]).decode(errors="replace")
        return set(_LITERAL.findall(body)) if self.path.endswith(".go") else set()

    def may_be_meant(self, user: "Function", operand: str | None) -> bool:
        """By its name in the user's code. `x.Read` may be any method called Read."""
        if not self.path.endswith(".go"):
            return True
        folder = posixpath.dirname(self.path)
        is_near = folder == posixpath.dirname(user.path)
        if operand is None:
            return is_near and not self.owner
        if self.owner:
            return operand not in user.imports and (is_near or self.is_exported)
        return folder.endswith(f"/{user.imports.get(operand)}")


def functions_in(path: str, data: bytes) -> Iterator[Function]:
    pieces = outline(path, data)
    found = filter(None, map(_GO_IMPORT.fullmatch, pieces.get(OUTSIDE_FUNCTIONS, Code()).lines))
    texts = (tuple(part.decode(errors="replace") for part in each.groups()) for each in found)
    imports = {alias or name: package for alias, package, name in texts}
    return (Function(path, name, code, imports) for name, code in pieces.items() if name)


def reaching(callees: Iterable[Function], among: Iterable[Function]) -> set[Function]:
    """The callees, and all that may call them, directly or not.

    Whoever makes a value of a private type may hand it to code that calls its methods through an interface.
    """
    makers: dict[tuple[str, str], list[Function]] = {}
    users: dict[str, list[tuple[str | None, Function]]] = {}
    for each in among:
        for name in each.makes:
            makers.setdefault((posixpath.dirname(each.path), name), []).append(each)
        for operand, name in each.uses:
            users.setdefault(name, []).append((operand, each))
    pending = list(callees)
    found = set(pending)
    while pending:
        callee = pending.pop()
        named = users.get(callee.name[-1], ())
        callers = [user for operand, user in named if callee.may_be_meant(user, operand)]
        if callee.is_exported:
            callers += makers.get((posixpath.dirname(callee.path), callee.owner), ())
        pending += (new := set(callers) - found)
        found |= new
    return found
