"""C and C++ definitions, parsed one at a time: what they declare and what they use."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from cve_agent.package.syntax.grammar import (
    ancestors,
    contains,
    field_of,
    nodes_of,
    text_of,
)
from cve_agent.package.syntax.languages import CPP, C, language_of, suffix_of
from cve_agent.package.syntax.sections import Section, tree_of
from cve_agent.package.syntax.text import Text, word_pattern

MAX_CHUNKS = 40
_ENDINGS = (*C.suffixes, *CPP.suffixes, ".in")
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if|el|endif)(?:\\\r?\n|[^\n])*+", re.MULTILINE)
_NAMES = ("identifier", "field_identifier", "type_identifier", "statement_identifier")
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
    return path.endswith(_ENDINGS) and bool((language := language_of(path)) and language.is_c)


def is_header(path: str) -> bool:
    return is_c(path) and not suffix_of(path).lower().startswith(".c")


def is_unit(path: str) -> bool:
    return is_c(path) and not is_header(path)


def _is_macro_head(declarator: Node | None) -> bool:
    """Whether it is like `START_TEST(name)` above a body: a macro that writes a function's header."""
    return bool(
        declarator
        and declarator.type == "function_declarator"
        and declarator.parent
        and declarator.parent.type == "function_definition"
        and re.fullmatch(
            rb"[A-Z][A-Z0-9_]++\s*+\((?!void\))\s*+\w++(\s*+,\s*+\w++)*+\s*+\)", text_of(declarator)
        )
    )


def _is_macro_argument(node: Node) -> bool:
    parent = node.parent
    parameters = parent.parent if parent and parent.type == "parameter_declaration" else parent
    return bool(parameters and parameters.type == "parameter_list" and _is_macro_head(parameters.parent))


def declares(node: Node) -> bool:
    parent, role = node.parent, field_of(node)
    if parent is None or _is_macro_head(parent):
        return False
    if _is_macro_argument(node):
        return True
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
    for parent in () if _is_macro_argument(declaration) else ancestors(declaration):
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
    section: Section
    _declarations: dict[bytes, list[Node]] = field(default_factory=dict)

    @cached_property
    def root(self) -> Node:
        """A directive in a statement, or one whose group is cut off, misleads the grammar."""
        root, code = self.section.root, self.section.bare
        if not root.has_error and b"endif" not in code:
            return root
        keywords = _CONDITIONAL.findall(code)
        is_cut = keywords[:1] not in ([], [b"if"]) or keywords.count(b"if") != keywords.count(b"endif")
        if not (keywords and (is_cut or root.has_error)):
            return root
        plain = _CONDITIONAL.sub(lambda found: re.sub(rb"[^\n]", b" ", found[0]), code)
        other = tree_of(self.section.language, plain)
        return other if is_cut or not other.has_error else root

    @cached_property
    def lines(self) -> list[bytes]:
        return self.section.bare.split(b"\n")

    @cached_property
    def names(self) -> dict[bytes, list[Node]]:
        found: dict[bytes, list[Node]] = {}
        for node in nodes_of(self.section.language.grammar, self.root, self._kinds):
            found.setdefault(text_of(node), []).append(node)
        return found

    @property
    def _kinds(self) -> tuple[str, ...]:
        return (*_NAMES, "namespace_identifier") if self.section.language.grammar == "cpp" else _NAMES

    def named(self, name: bytes) -> list[Node]:
        """As `names` has them, without a walk of the whole tree."""
        spans = (found.span() for found in word_pattern(name).finditer(self.section.bare))
        nodes = ((self.root.descendant_for_byte_range(*span), span) for span in spans)
        return [node for node, span in nodes if node and node.type in self._kinds and node.byte_range == span]

    def row(self, node: Node) -> int:
        return self.first_row + node.start_point[0]

    def declarations(self, name: bytes) -> list[Node]:
        if name not in self._declarations:
            self._declarations[name] = [node for node in self.named(name) if declares(node)]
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

    def __init__(self, text: Text) -> None:
        self.text = text
        self.language = text.language.grammar if text.language else ""
        self._chunks: dict[int, Chunk] = {}

    def rows(self, name: bytes) -> list[int]:
        return self.text.remember(("rows", name), lambda: self.text.rows_with(name) if self.language else [])

    def line(self, row: int) -> bytes:
        chunk = self.chunk_at(row)
        return chunk.lines[row - chunk.first_row]

    def chunk_at(self, row: int) -> Chunk:
        section, rows = self.text.section_at(row)
        if rows.start not in self._chunks:
            self._chunks[rows.start] = Chunk(rows.start, section)
        return self._chunks[rows.start]

    def chunks_at(self, rows: Iterable[int]) -> list[Chunk]:
        return list({chunk.first_row: chunk for chunk in map(self.chunk_at, sorted(rows))}.values())

    def chunks_with(self, name: bytes) -> list[Chunk]:
        return self.chunks_at(self.rows(name))

    def declares_at(self, row: int, name: bytes) -> bool:
        chunk = self.chunk_at(row)
        return any(chunk.row(node) == row for node in chunk.declarations(name))

    def declarations(self, name: bytes) -> Iterator[tuple[Chunk, Node]]:
        """Those outside any function."""
        for chunk in self.chunks_with(name):
            yield from ((chunk, node) for node in chunk.declarations(name) if not reach(node))


class Use(NamedTuple):
    name: bytes
    row: int
    kind: str = "name"
    """Or `variable` if a local could have the name, `tag`, `condition` in an `#if`, `body` in a macro."""


def in_code(unit: Unit, rows: list[int]) -> list[int]:
    """A line that only tests for a name does not show that it exists."""
    return [row for row in rows if not re.match(rb"\s*#\s*(if|elif|include)", unit.line(row))]


def has_file_scope(unit: Unit, name: bytes, rows: list[int]) -> bool:
    """Whether it is declared at file scope, or is used where no local has that name."""
    for chunk in unit.chunks_at(rows[:MAX_CHUNKS]):
        locals_ = [node for node in chunk.declarations(name) if reach(node)]
        for node in chunk.named(name):
            if chunk.row(node) not in rows or (node.type == "field_identifier" and unit.language == "c"):
                continue
            if declares(node) and not reach(node):
                return True
            if not locals_ and node.type != "field_identifier" and not is_garbled(node):
                return True
    return False


def is_garbled(node: Node) -> bool:
    """Whether the grammar lost its way here, so that a parameter may look like a use."""
    above = (parent for parent in ancestors(node) if parent.parent is not None)
    return any(parent.has_error for parent in above if parent.type != "preproc_ifdef")
