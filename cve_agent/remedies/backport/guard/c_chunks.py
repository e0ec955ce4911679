"""C and C++ definitions, parsed one at a time: what they declare and what they use."""

from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Node

from cve_agent.package.syntax.grammar import (
    ancestors,
    contains,
    descendants,
    field_of,
    text_of,
)
from cve_agent.package.syntax.languages import suffix_of
from cve_agent.package.syntax.text import Text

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
        self.language = text.language.grammar if text.language else ""
        self._chunks: dict[int, Chunk] = {}

    @cached_property
    def code(self) -> bytes:
        return b"\n".join(self.text.bare)

    def chunk_at(self, row: int) -> Chunk:
        section, rows = self.text.section_at(row)
        if rows.start not in self._chunks:
            self._chunks[rows.start] = Chunk(rows.start, section.root)
        return self._chunks[rows.start]

    def chunks_at(self, rows: list[int] | set[int]) -> list[Chunk]:
        return list({chunk.first_row: chunk for chunk in map(self.chunk_at, sorted(rows))}.values())
