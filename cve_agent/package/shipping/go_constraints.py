"""Whether a Go file can be part of a program that is built for Linux."""

import ast
import re

_SYSTEMS = (
    "aix android darwin dragonfly freebsd hurd illumos ios js netbsd openbsd plan9 solaris wasip1 windows zos"
)
_OTHER_SYSTEMS = frozenset(_SYSTEMS.split())
_TAGS = {"linux": True, "unix": True, "ignore": False} | dict.fromkeys(_OTHER_SYSTEMS, False)
_CONSTRAINT = re.compile(rb"(?m)^(?://go:build (.{1,1000})|package )")


def builds_on_linux(path: str, data: bytes) -> bool:
    """True also where that depends on the architecture or on a tag that the build may set."""
    name = path.rpartition("/")[2]
    if name.endswith("_test.go") or name.startswith(("_", ".")):
        return False
    if _OTHER_SYSTEMS.intersection(name.removesuffix(".go").split("_")[1:][-2:]):
        return False
    found = _CONSTRAINT.search(data)
    if not (found and found[1]):
        return True
    expression = re.sub(r"[\w.]+", lambda tag: repr(tag[0]), found[1].decode(errors="replace"))
    expression = expression.replace("&&", " and ").replace("||", " or ").replace("!", " not ")
    try:
        return _value(ast.parse(expression.strip(), mode="eval").body) is not False
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return True


def _value(node: ast.expr) -> bool | None:
    if isinstance(node, ast.BoolOp):
        values, decisive = set(map(_value, node.values)), isinstance(node.op, ast.Or)
        return decisive if decisive in values else None if None in values else not decisive
    if isinstance(node, ast.UnaryOp):
        return None if (value := _value(node.operand)) is None else not value
    return _TAGS.get(str(node.value)) if isinstance(node, ast.Constant) else None
