"""C and C++ definitions, parsed one at a time: what they declare and what they use."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Node

from cve_agent.remedies.backport.guard.grammar import (
    ancestors,
    contains,
    descendants,
    field_of,
    parse,
    text_of,
)
from cve_agent.remedies.backport.text import Text, suffix_of

HEADERS = (".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".tcc", ".def")
SUFFIXES = (".c", ".cc", ".cpp", ".cxx", *HEADERS)
_NAMES = ("identifier", "field_identifier", "type_identifier", "statement_identifier", "namespace_identifier")
_WRAPPERS = (
    "parenthesized_declarator",
    "reference_declarator",
    "structured_binding_declarator",
    "preproc_params",
)
_NAMING = ("enumerator", "preproc_def", "preproc_function_def", "alias_declaration", "namespace_definition")
_TAGGED = ("struct_specifier", "union_specifier", "enum_specifier", "class_specifier")
_BLOCKS = (
    "compound_statement",
    "for_statement",
    "for_range_loop",
    "if_statement",
    "while_statement",
    "catch_clause",
)
_OWNERS = ("function_definition", "lambda_expression", "declaration", "field_declaration", "type_definition")
# The grammar takes `class LIB_API Page {` for a function, and its members for local variables.
_EXPORT_MACRO = re.compile(rb"(class|struct) +[A-Z][A-Z0-9_]++(?= +(?!final\b)\w++\s*+[{:])")
_CPP_HEADER = re.compile(rb"^\s*(class \w+|namespace \w|template ?<)", re.MULTILINE)


def is_c(path: str) -> bool:
    return suffix_of(path) in SUFFIXES


def is_header(path: str) -> bool:
    return suffix_of(path) in HEADERS


def declares(node: Node) -> bool:
    parent, role = node.parent, field_of(node)
    if parent is None:
        return False
    if role == "name" and parent.type in _TAGGED:
        return parent.child_by_field_name("body") is not None or bool(
            parent.parent and parent.parent.parent is None
        )
    if parent.type == "type_descriptor":  # A member that a macro declares: `BIT(closed);`
        macro = parent.parent
        member = macro.parent if macro and macro.type == "macro_type_specifier" else None
        return bool(member and member.type == "field_declaration" and member.named_child_count == 1)
    if role == "name" and parent.type == "qualified_identifier":
        return declares(parent)
    return (
        role == "declarator"
        or parent.type in (*_WRAPPERS, "labeled_statement", "type_parameter_declaration")
        or (role == "name" and parent.type in _NAMING)
    )


def reach(declaration: Node) -> Node | None:
    """The block or function to which a declaration is local; None if it has file scope."""
    parameter = False
    for parent in ancestors(declaration):
        if parent.type in ("preproc_def", "enumerator") or (
            parent.type == "preproc_function_def" and not parameter
        ):
            return None
        parameter = parameter or parent.type in ("parameter_list", "preproc_params")
        if parent.type in _BLOCKS or (
            parameter and parent.type in (*_OWNERS, "preproc_function_def", "ERROR")
        ):
            return parent
    return None


@dataclass(frozen=True)
class Chunk:
    """The lines from the end of one top-level definition to the end of the next."""

    first_row: int
    root: Node
    _declarations: dict[bytes, list[Node]] = field(default_factory=dict)

    @cached_property
    def names(self) -> dict[bytes, list[Node]]:
        found: dict[bytes, list[Node]] = {}
        for node in descendants(self.root):
            if node.type in _NAMES:
                found.setdefault(text_of(node), []).append(node)
        return found

    def row(self, node: Node) -> int:
        return self.first_row + node.start_point[0]

    def declarations(self, name: bytes) -> list[Node]:
        if name not in self._declarations:
            self._declarations[name] = [node for node in self.names.get(name, ()) if declares(node)]
        return self._declarations[name]

    def local(self, use: Node) -> Node | None:
        """The parameter or local variable that a use of a name refers to."""
        for declaration in reversed(self.declarations(text_of(use))):
            block = reach(declaration)
            # Where `#if` or a macro confuses the grammar, blocks cannot be trusted to nest.
            if (
                block
                and declaration.start_byte <= use.start_byte
                and (contains(block, use) or self.root.has_error)
            ):
                return declaration
        return None


class Unit:
    """One file, without its comments."""

    def __init__(self, path: str, text: Text) -> None:
        self.text = text
        self.code = b"\n".join(text.bare)
        plain = suffix_of(path) == ".c" or (suffix_of(path) == ".h" and not _CPP_HEADER.search(self.code))
        self.language = "c" if plain else "cpp"
        self._chunks: dict[int, Chunk] = {}

    @cached_property
    def _starts(self) -> list[int]:
        lines = self.text.bare
        ends = (
            row + 1
            for row, line in enumerate(lines)
            if line.startswith(b"}") and not re.search(rb"[{\\]|else", line)
        )
        # A `}` that indented code follows is a slip of layout, not the end of a definition.
        return [
            0,
            *(row for row in ends if not next(filter(bytes.strip, lines[row : row + 5]), b"")[:1].isspace()),
        ]

    def chunk_at(self, row: int) -> Chunk:
        index = bisect_right(self._starts, row) - 1
        if index not in self._chunks:
            start, end = [*self._starts[index : index + 2], len(self.text.bare)][:2]
            code = b"\n".join(self.text.bare[start:end]) + b"\n"
            code = _EXPORT_MACRO.sub(lambda found: found[1].ljust(len(found[0])), code)
            self._chunks[index] = Chunk(start, parse(self.language, code))
        return self._chunks[index]

    def chunks_at(self, rows: list[int] | set[int]) -> list[Chunk]:
        return list({chunk.first_row: chunk for chunk in map(self.chunk_at, sorted(rows))}.values())
