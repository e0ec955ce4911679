"""Parses with tree-sitter. A grammar is loaded when a fix first touches its language."""

import importlib
from collections.abc import Iterator
from functools import cache

from tree_sitter import Language, Node, Parser

from cve_agent.base.errors import Unsupported

# tree-sitter finds each parent by descending from the root, so a climb costs the square of the depth.
_MAX_DEPTH = 500


@cache
def _language(name: str) -> Language:
    return Language(importlib.import_module(f"tree_sitter_{name}").language())


def parse(language: str, code: bytes) -> Node:
    return Parser(_language(language)).parse(code).root_node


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
            if len(levels) > _MAX_DEPTH:
                raise Unsupported("the code is nested too deeply for the fix's names to be checked")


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
