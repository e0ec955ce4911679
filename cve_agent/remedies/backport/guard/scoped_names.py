"""Checks the names in added Python, Go, Rust, Java or JavaScript code."""

import posixpath
import re
from typing import NamedTuple

from tree_sitter import Node

from cve_agent.package.syntax.grammar import (
    ancestors,
    contains,
    descendants,
    field_of,
    text_of,
)
from cve_agent.package.syntax.text import has_word, words
from cve_agent.remedies.backport.guard.languages import Language
from cve_agent.remedies.backport.guard.patched import Findings, Patched

_IMPORTS = (
    "import_statement",
    "import_from_statement",
    "import_spec",
    "import_declaration",
    "use_declaration",
)
_FUNCTION = re.compile(
    r"(function|method|constructor)_(definition|declaration|item|expression)|lambda|arrow_function|func_literal"
)
# By the parent's type: the field that holds the member, and the one that holds what it is a member of.
_MEMBERS = {
    "attribute": ("attribute", "object"),
    "member_expression": ("property", "object"),
    "selector_expression": ("field", "operand"),
    "qualified_type": ("name", "package"),
    "field_expression": ("field", "value"),
    "field_access": ("field", "object"),
    "method_invocation": ("name", "object"),
    "scoped_identifier": ("name", "path"),
    "scoped_type_identifier": ("name", "path"),
}
_BINDERS = re.compile(
    r"assignment|for_statement|for_in_(clause|statement)|short_var_declaration|range_clause|receive_statement|assignment_pattern"
)
_TRANSPARENT = re.compile(r"expression_list|tuple|list|\w*pattern(_list)?")
_HOLDERS = re.compile(
    r"\w*parameters|typed_parameter|as_pattern_target|type_parameter|global_statement|labeled_statement|label"
)
_USES_A_NAME = (
    "keyword_argument",
    "method_invocation",
    "struct_expression",
    "marker_annotation",
    "annotation",
)
_WILDCARD = re.compile(
    rb"import \*|import [\w.]+\.\*|import static|::\*|import \. |\bextends\b|\bimplements\b"
)


class _File(NamedTuple):
    patched: Patched
    path: str
    language: Language
    names: dict[bytes, list[Node]]
    imports: list[Node]
    open_ended: bool
    """It takes in names that it does not list, by a wildcard import or by inheritance."""

    def is_added(self, node: Node) -> bool:
        return node.start_point[0] in self.patched.added[self.path]

    def in_project(self, name: bytes, directory: str | None = None) -> bool:
        """Whether code in this language had the name before the fix, or the fix defines it."""

        def select(path: str) -> bool:
            return path.endswith(self.language.suffixes) and directory in (None, posixpath.dirname(path))

        def elsewhere(path: str) -> bool:
            return select(path) and (directory is None or path != self.path)

        changed = (
            _load(self.patched, path, self.language)
            for path in filter(elsewhere, self.patched.added)
            if self.patched.rows(path, name)
        )
        return self.patched.anywhere(name, elsewhere) or any(
            _defines(node) for file in changed for node in file.names.get(name, ())
        )


def check_scoped_names(patched: Patched, path: str, language: Language, findings: Findings) -> None:
    file = _load(patched, path, language)
    for name, nodes in file.names.items():
        if not all(_is_provided(file, node) for node in nodes if file.is_added(node)):
            findings.lacks(path, name, "which this release does not provide there")


def _load(patched: Patched, path: str, language: Language) -> _File:
    code = patched.overlay.read(path) or b""
    names: dict[bytes, list[Node]] = {}
    imports = []
    for node in descendants(patched.overlay.text(path).section_at(0)[0].root):
        if node.type.endswith(("identifier", "identifier_pattern")) and not node.named_child_count:
            names.setdefault(text_of(node), []).append(node)
        elif node.type in _IMPORTS and not (language.grammar == "go" and node.type == "import_declaration"):
            imports.append(node)
    return _File(patched, path, language, names, imports, bool(_WILDCARD.search(code)))


def _is_provided(file: _File, node: Node) -> bool:
    name = text_of(node)
    if statement := next((parent for parent in ancestors(node) if parent.type in _IMPORTS), None):
        return (
            field_of(node) == "alias"
            or not _is_own(file, statement)
            or _is_module(file, name)
            or file.in_project(name)
        )
    if _defines(node) or any(
        parent.type in ("attribute_item", "package_clause", "package_declaration")
        for parent in ancestors(node)
    ):
        return True
    owner = _owner(node)
    if owner is not None:
        own = text_of(owner) in (b"self", b"this", b"cls", b"Self")
        return (
            (not own and (name in file.language.standard_members or _is_foreign(file, owner)))
            or _is_module(file, name)
            or file.in_project(name)
        )
    return name in file.language.predefined or _is_visible(file, node)


def _owner(node: Node) -> Node | None:
    """What the name is a member or a keyword of; None for a bare name."""
    parent = node.parent
    if parent is None:
        return None
    member, owner = _MEMBERS.get(parent.type, ("", ""))
    if member and field_of(node) == member:
        return parent.child_by_field_name(owner)
    if parent.type == "keyword_argument" and field_of(node) == "name":
        return next(
            (call.child_by_field_name("function") for call in ancestors(node) if call.type == "call"), parent
        )
    is_key = (
        parent.type == "literal_element"
        and parent.parent
        and parent.parent.type == "keyed_element"
        and parent.next_named_sibling
    )
    if is_key or node.type == "field_identifier":
        literals = (
            literal.child_by_field_name("type")
            for literal in ancestors(node)
            if literal.type == "composite_literal"
        )
        return next(filter(None, literals), parent)
    # Inside a Rust macro call the grammar sees only tokens.
    if parent.type == "token_tree" and (dot := node.prev_sibling) and dot.type in (".", "::"):
        return dot.prev_sibling
    return None


def _defines(node: Node) -> bool:
    parent, role = node.parent, field_of(node)
    if parent is None:
        return False
    if _owner(node) is not None and parent.type in _MEMBERS:
        return field_of(parent) == "left" and bool(
            parent.parent and parent.parent.type in ("assignment", "assignment_expression")
        )
    if parent.type == "token_tree":
        return text_of(node.prev_sibling) in (b"let", b"mut", b"fn", b"struct", b"for", b"const")
    if role in ("name", "key"):
        return parent.type not in _USES_A_NAME and (role == "name" or node.type == "property_identifier")
    while role not in ("type", "right") and parent.parent and _TRANSPARENT.fullmatch(parent.type):
        parent, role = parent.parent, field_of(parent)
    if role == "left":
        return bool(_BINDERS.fullmatch(parent.type))
    return role in ("pattern", "alias", "parameter", "parameters", "name") or (
        role != "type" and bool(_HOLDERS.fullmatch(parent.type))
    )


def _function_of(node: Node) -> Node | None:
    """The outermost function whose parameters or body hold the node."""
    functions = [parent for parent in ancestors(node) if _FUNCTION.fullmatch(parent.type)]
    return (
        None if not functions or (functions == [node.parent] and field_of(node) == "name") else functions[-1]
    )


def _is_visible(file: _File, use: Node) -> bool:
    name = text_of(use)
    bare = [node for node in file.names[name] if _owner(node) is None]
    homes = [_function_of(node) for node in bare if _defines(node)]
    if any(home is None or contains(home, use) for home in homes) or _import_of(file, name):
        return True
    for node in bare:
        if not file.is_added(node) and not any(home and contains(home, node) for home in homes):
            return True
    if file.open_ended and not homes and file.in_project(name):
        return True
    return file.language.shares_directory and _is_beside(file, name)


def _is_beside(file: _File, name: bytes) -> bool:
    """Whether another file of the same package declares the name outside its functions."""
    directory = posixpath.dirname(file.path)
    for path in file.patched.overlay.paths():
        beside = (
            posixpath.dirname(path) == directory
            and path != file.path
            and path.endswith(file.language.suffixes)
        )
        if beside and has_word(file.patched.overlay.read(path) or b"", name):
            nodes = _load(file.patched, path, file.language).names.get(name, ())
            if any(_defines(node) and _function_of(node) is None for node in nodes):
                return True
    return False


def _import_of(file: _File, name: bytes) -> Node | None:
    def binds(statement: Node) -> bool:
        listed = (
            statement.children_by_field_name("name")
            if statement.type == "import_from_statement"
            else [statement]
        )
        return any(has_word(text_of(part), name) for part in listed)

    return next(filter(binds, file.imports), None)


def _is_foreign(file: _File, owner: Node) -> bool:
    """Whether the expression starts from the standard library or from a dependency."""
    root = (words(text_of(owner)) or [b""])[0]
    statement = _import_of(file, root)
    return (
        not _is_own(file, statement)
        if statement
        else root in file.language.predefined and root not in (b"super", b"Self", b"exports", b"module")
    )


def _is_own(file: _File, statement: Node) -> bool:
    """Whether an import is from this project."""
    text = text_of(statement)
    if re.match(rb"from\s+\.|(pub\S*\s+)?use\s+(crate|super|self)\b", text) or re.search(
        rb"""["']\.\.?/""", text
    ):
        return True
    if file.language.grammar == "go":
        modules = (
            re.search(rb"module\s+(\S+)", file.patched.overlay.read(path) or b"")
            for path in file.patched.overlay.named("go.mod")
        )
        return any(module and b'"' + module[1] in text for module in modules)
    if file.language.grammar == "java":
        return "/".join(part.decode() for part in words(text)[1:4] if part != b"static") in file.path
    top = (words(text)[1:2] or [b""])[0].decode()
    return file.language.grammar == "python" and top in file.path.split("/")[:-1]


def _is_module(file: _File, name: bytes) -> bool:
    stem = name.decode(errors="replace")
    named = any(file.patched.overlay.named(stem + suffix) for suffix in file.language.suffixes)
    return (
        named
        or stem in file.path.split("/")
        or any(f"/{stem}/" in path for path in file.patched.overlay.named("__init__.py"))
    )
