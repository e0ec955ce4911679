"""Parses with tree-sitter. A grammar is loaded when a fix first touches its language."""

import importlib
from collections.abc import Iterator
from functools import cache

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from cve_agent.base.errors import Unsupported

# tree-sitter finds each parent by descending from the root, so a climb costs the square of the depth.
_MAX_DEPTH = 500
# A tree takes some thirty times the memory of its text.
_MAX_PARSED_BYTES = 4 << 20
_LOADERS = {"typescript": ("typescript", "language_typescript"), "tsx": ("typescript", "language_tsx")}


@cache
def _language(name: str) -> Language:
    package, function = _LOADERS.get(name, (name, "language"))
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)())


def parse(language: str, code: bytes) -> Node:
    if len(code) > _MAX_PARSED_BYTES:
        raise Unsupported(f"more than {_MAX_PARSED_BYTES >> 20} MiB of code would have to be parsed at once")
    return Parser(_language(language)).parse(code).root_node


@cache
def _query(language: str, kinds: tuple[str, ...]) -> Query:
    return Query(_language(language), f"[{' '.join(f'({kind})' for kind in kinds)}] @found")


def nodes_of(language: str, root: Node, kinds: tuple[str, ...]) -> list[Node]:
    """The nodes of those types at or below the root, in source order."""
    found = QueryCursor(_query(language, kinds)).captures(root).get("found", [])
    return sorted(found, key=lambda node: (node.start_byte, -node.end_byte))


def path_to(root: Node, row: int, column: int) -> list[Node]:
    """From the root down to the token at that point."""
    token = root.descendant_for_point_range((row, column), (row, column + 1)) or root
    path = [root]
    while path[-1] != token and (child := path[-1].child_with_descendant(token)):
        path.append(child)
        _check_depth(len(path))
    return path


def _check_depth(depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise Unsupported("the code is nested too deeply to be checked")


def descendants(node: Node) -> Iterator[Node]:
    """The node and the named nodes below it, in source order."""
    yield node
    levels = [iter(node.named_children)]
    while levels:
        child = next(levels[-1], None)
        if child is None:
            levels.pop()
            continue
        yield child
        if child.named_child_count:
            levels.append(iter(child.named_children))
            _check_depth(len(levels))


def ancestors(node: Node) -> Iterator[Node]:
    parent = node.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def field_of(node: Node) -> str | None:
    """The role that the grammar gives the node in its parent."""
    parent = node.parent
    if parent is None:
        return None
    cursor = parent.walk()
    cursor.goto_first_child_for_byte(node.start_byte)
    while cursor.node != node:
        if not cursor.goto_next_sibling():
            return None
    return cursor.field_name


def text_of(node: Node | None) -> bytes:
    return node.text or b"" if node else b""


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte
