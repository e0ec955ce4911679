"""Parses with tree-sitter. A grammar is loaded when a fix first touches its language."""

import importlib
from collections.abc import Iterator
from functools import cache

from tree_sitter import Language, Node, Parser

from cve_agent.errors import Unsupported

# tree-sitter finds each parent by descending from the root, so a climb costs the square of the depth.
_MAX_DEPTH = 400


@cache
def _language(name: str) -> Language:
    return Language(importlib.import_module(f"tree_sitter_{name}").language())


def parse(language: str, code: bytes) -> Node:
    return Parser(_language(language)).parse(code).root_node


def descendants(node: Node) -> Iterator[Node]:
    """The node and the named nodes below it, in source order."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.named_children)


def ancestors(node: Node) -> Iterator[Node]:
    parent = node.parent
    for _ in range(_MAX_DEPTH):
        if parent is None:
            return
        yield parent
        parent = parent.parent
    raise Unsupported("the fix's code is nested too deeply for its names to be checked")


def field_of(node: Node) -> str | None:
    """The role that the grammar gives the node in its parent."""
    parent = node.parent
    if parent is None:
        return None
    return next(
        (parent.field_name_for_child(index) for index, child in enumerate(parent.children) if child == node),
        None,
    )


def text_of(node: Node | None) -> bytes:
    return node.text or b"" if node else b""


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte
