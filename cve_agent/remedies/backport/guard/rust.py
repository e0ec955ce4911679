"""Names in added Rust code that need no definition to be found."""

import re
from itertools import takewhile

from tree_sitter import Node

from cve_agent.package.syntax.grammar import ancestors, text_of
from cve_agent.package.syntax.text import has_word
from cve_agent.remedies.backport.guard.patched import Patched

_TEST = re.compile(rb"#\[(test|cfg\(test\))\]")
_MAX_ATTRIBUTES = 8


def is_settled_in_rust(patched: Patched, path: str, node: Node) -> bool:
    # Cargo never builds a dependency's tests.
    if patched.before.target and any(map(_is_test, ancestors(node))):
        return True
    # Macros and glob re-exports hide where a name comes from, but the file may have used it just so.
    if not (spelled := _spelled(node)):
        return False
    code = b"\n".join(patched.before.text(path).bare)
    defining = rb"\b(fn|struct|enum|type|const|static|macro_rules!)\s+%s\b" % re.escape(text_of(node))
    return has_word(code, spelled) and not re.search(defining, code)


def _spelled(node: Node) -> bytes | None:
    """`c::DIR` with its path, or a macro's name."""
    parent = node.parent
    if parent and parent.type.startswith("scoped_"):
        return None if text_of(parent).startswith(b"Self::") else text_of(parent)
    return text_of(node) if parent and parent.type == "macro_invocation" else None


def _is_test(item: Node) -> bool:
    earlier: list[Node] = []
    while item.prev_named_sibling and len(earlier) < _MAX_ATTRIBUTES:
        earlier.append(item := item.prev_named_sibling)
    attributes = takewhile(lambda each: each.type in ("attribute_item", "line_comment"), earlier)
    return any(_TEST.fullmatch(text_of(each)) for each in attributes)
