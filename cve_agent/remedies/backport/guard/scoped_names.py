"""Checks the names in added Python, Go, Rust, Java, JavaScript or TypeScript code."""

import posixpath
import re
from itertools import islice
from typing import NamedTuple

from tree_sitter import Node

from cve_agent.package.syntax.grammar import (
    ancestors,
    contains,
    descendants,
    field_of,
    text_of,
)
from cve_agent.package.syntax.languages import language_of, suffix_of
from cve_agent.package.syntax.text import Text, has_word, words
from cve_agent.remedies.backport.guard.languages import Library
from cve_agent.remedies.backport.guard.patched import Findings, Patched
from cve_agent.remedies.backport.guard.rust import is_settled_in_rust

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
    "nested_type_identifier": ("name", "module"),
}
_BINDERS = re.compile(
    r"assignment|for_statement|for_in_(clause|statement)|short_var_declaration|range_clause|receive_statement|assignment_pattern"
)
_TRANSPARENT = re.compile(r"expression_list|tuple|list|\w*pattern(_list)?")
_HOLDERS = re.compile(
    r"\w*parameters|typed_parameter|as_pattern_target|type_parameter|enum_body|global_statement|labeled_statement|label"
)
_USES_A_NAME = (
    "keyword_argument",
    "method_invocation",
    "struct_expression",
    "marker_annotation",
    "annotation",
    "generic_type",
    "nested_type_identifier",
    "export_specifier",
    "jsx_opening_element",
    "jsx_closing_element",
    "jsx_self_closing_element",
)
_MAX_FILES = 10
_MODULE_ENDINGS = ("", ".ts", ".tsx", ".d.ts", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json")
_WILDCARDS = {
    "python": rb"import \*",
    "go": rb'\. "',
    "rust": rb"::\*",
    "java": rb"import [\w.]+\.\*|import static|\bextends\b|\bimplements\b",
}
_UNCHECKED = ("attribute_item", "package_clause", "package_declaration", "ambient_declaration")


class _File(NamedTuple):
    patched: Patched
    path: str
    library: Library
    names: dict[bytes, list[Node]]
    imports: list[Node]
    open_ended: bool
    """It takes in names that it does not list, by a wildcard import or by inheritance."""

    @property
    def grammar(self) -> str:
        return self.library.grammars[0]

    def is_kin(self, path: str) -> bool:
        return bool((language := language_of(path)) and language.grammar in self.library.grammars)

    def is_added(self, node: Node) -> bool:
        return node.start_point[0] in self.patched.added[self.path]

    def in_project(self, name: bytes, directory: str | None = None) -> bool:
        """Whether code in this language had the name before the fix, or the fix defines it."""

        def select(path: str) -> bool:
            return self.is_kin(path) and directory in (None, posixpath.dirname(path))

        def elsewhere(path: str) -> bool:
            return select(path) and (directory is None or path != self.path)

        changed = (
            _load(self.patched, path, self.library)
            for path in filter(elsewhere, self.patched.added)
            if self.patched.rows(path, name)
        )
        return self.patched.anywhere(name, elsewhere) or any(
            _defines(node) for file in changed for node in file.names.get(name, ())
        )


def check_scoped_names(patched: Patched, path: str, library: Library, findings: Findings) -> None:
    file = _load(patched, path, library)
    _check_imports(file, findings)
    for name, nodes in file.names.items():
        if not all(_is_provided(file, node) for node in nodes if file.is_added(node)):
            findings.lacks(path, name, "which this release does not provide there")


def _load(patched: Patched, path: str, library: Library, text: Text | None = None) -> _File:
    text = text or Text.of(path, patched.overlay.read(path) or b"")
    names: dict[bytes, list[Node]] = {}
    imports = []
    for node in descendants(text.section_at(0)[0].root):
        if node.type.endswith(("identifier", "identifier_pattern")) and not node.named_child_count:
            names.setdefault(text_of(node), []).append(node)
        elif node.type in _IMPORTS and not ("go" in library.grammars and node.type == "import_declaration"):
            imports.append(node)
    wildcard = _WILDCARDS.get(library.grammars[0])
    return _File(patched, path, library, names, imports, bool(wildcard and re.search(wildcard, text.data)))


def _is_provided(file: _File, node: Node) -> bool:
    name = text_of(node)
    if statement := next((parent for parent in ancestors(node) if _is_import(parent)), None):
        if file.grammar == "javascript":
            return field_of(node) != "name" or _is_exported(file, statement, name)
        return (
            field_of(node) == "alias"
            or not _is_own(file, statement)
            or _is_module(file, name)
            or file.in_project(name)
        )
    if _defines(node) or _is_markup(node) or any(parent.type in _UNCHECKED for parent in ancestors(node)):
        return True
    if file.grammar == "rust" and is_settled_in_rust(file.patched, file.path, node):
        return True
    owner = _owner(node)
    if owner is not None:
        own = text_of(owner) in (b"self", b"this", b"cls", b"Self")
        return (
            (not own and (name in file.library.standard_members or _is_foreign(file, owner)))
            or _is_module(file, name)
            or re.fullmatch(rb"assert[A-Z]\w+", name) is not None  # Inherited from a test framework.
            or file.in_project(name)
            or (not own and _has_foreign_type(file, owner))
            or _is_foreign_field(file, owner)
        )
    return name in file.library.predefined or _is_visible(file, node)


def _is_import(node: Node) -> bool:
    is_passed_on = node.type == "export_statement" and node.child_by_field_name("source") is not None
    return node.type in _IMPORTS or is_passed_on


def _source_of(statement: Node) -> str:
    return text_of(statement.child_by_field_name("source"))[1:-1].decode(errors="replace")


def _modules(file: _File, statement: Node) -> list[str]:
    """The files that a relative import of JavaScript or TypeScript can mean."""
    base = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), _source_of(statement)))
    stems = (base, re.sub(r"\.[cm]?jsx?$", "", base), posixpath.normpath(f"{base}/index"))
    paths = (stem + ending for stem in stems for ending in _MODULE_ENDINGS)
    return list(filter(file.patched.overlay.exists, paths))


def _is_exported(file: _File, statement: Node, name: bytes) -> bool:
    if not _source_of(statement).startswith("."):
        return True
    for path in _modules(file, statement):
        code = file.patched.overlay.read(path) or b""
        declared = re.search(
            rb"(?m)^(?:async )?(?:function|const|let|class|interface|type|enum) %s\b" % re.escape(name), code
        )
        is_private = (
            declared and b"export " in code and not re.search(rb"export\s*(type\s*)?[{=]|exports\b", code)
        )
        if (has_word(code, name) and not is_private) or (b"export *" in code and file.in_project(name)):
            return True
    return False


def _check_imports(file: _File, findings: Findings) -> None:
    for statement in file.imports:
        source = _source_of(statement) if file.grammar == "javascript" else ""
        is_new = source.startswith(".") and file.is_added(statement) and not _modules(file, statement)
        # One that the build generates is imported elsewhere too.
        if is_new and not file.patched.anywhere(source.encode(), file.is_kin):
            findings.problems.append(f"{file.path} would import `{source}`, which this release lacks")
        if (
            file.grammar == "go"
            and (name := _go_package(statement))
            and _is_left_unused(file, statement, name)
        ):
            findings.problems.append(f"{file.path} would import `{name.decode()}` and not use it")


def _go_package(statement: Node) -> bytes | None:
    """The name that an import binds, where that is sure: an alias, or a standard package's."""
    path = text_of(statement.child_by_field_name("path"))[1:-1]
    standard = re.fullmatch(rb"(?:\w+/)*?([a-z]\w*)(?:/v\d+)?", path)
    name = text_of(statement.child_by_field_name("name")) or (standard[1] if standard else None)
    return None if name in (b"_", b".") else name


def _is_left_unused(file: _File, statement: Node, name: bytes) -> bool:
    if any(not contains(statement, node) for node in file.names.get(name, ())):
        return False
    return file.is_added(statement) or name + b"." in (file.patched.before.read(file.path) or b"")


def _is_markup(node: Node) -> bool:
    """An HTML tag or an attribute in JSX, or a label."""
    kind = node.parent.type if node.parent else ""
    is_tag = kind.startswith("jsx_") and kind.endswith("_element") and text_of(node)[:1].islower()
    return is_tag or kind in ("jsx_attribute", "jsx_namespace_name") or node.type == "statement_identifier"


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
    if parent.type == "infer_type":
        return node == parent.named_children[0]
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


def _homes(file: _File, name: bytes) -> tuple[list[Node | None], bool]:
    """The functions that define the name, or None for the file; and whether old code uses it elsewhere."""
    bare = [node for node in file.names[name] if _owner(node) is None]
    bare = [node for node in bare if not any(map(_is_import, ancestors(node)))]
    homes = [_function_of(node) for node in bare if _defines(node) and _binds(file, node)]
    homes += [_function_of(statement) for statement in file.imports if _binds_name(file, statement, name)]
    old = (node for node in bare if not file.is_added(node) and not _defines(node) and not _is_markup(node))
    local = set(homes)
    return homes, any(_function_of(node) not in local for node in old)


def _is_visible(file: _File, use: Node) -> bool:
    name = text_of(use)
    text = file.patched.overlay.text(file.path)
    homes, is_in_use = text.remember((file.patched, name), lambda: _homes(file, name))
    if is_in_use or None in homes or any(home and contains(home, use) for home in homes):
        return True
    if file.open_ended and not homes and _is_taken_in(file, name):
        return True
    if file.grammar == "javascript" and not homes and _is_global(file, name):
        return True
    return file.library.shares_directory and _is_beside(file, name)


def _binds(file: _File, definition: Node) -> bool:
    """A property or a method is no name in scope."""
    return file.grammar != "javascript" or not definition.type.endswith("property_identifier")


def _is_taken_in(file: _File, name: bytes) -> bool:
    """Inheritance brings members, but not the classes that another Java file imports."""
    if file.grammar == "java" and name[:1].isupper() and not name.isupper():
        code = file.patched.overlay.read(file.path) or b""
        packages = re.findall(rb"import (?:static )?([\w.]+)\.\*", code)
        if any(package.startswith(b"java") for package in packages):
            return True
        declaration = re.compile(rb"\b(class|interface|enum|record)\s+%s\b" % re.escape(name))
        owners = file.patched.files_with(name, file.is_kin)
        if not packages:
            return any(declaration.search(file.patched.overlay.read(path) or b"") for path in owners)
    return file.in_project(name)


def _is_global(file: _File, name: bytes) -> bool:
    """Whether another file, or for a class upstream's own, uses it with no import or declaration."""
    upstream = file.patched.upstream_file(file.path) if name[:1].isupper() else None
    if upstream and has_word(upstream.data, name):
        return _is_unbound(
            _load(file.patched, file.path, file.library, Text.of(file.path, upstream.data)), name
        )
    others = file.patched.files_with(name, lambda path: path != file.path and file.is_kin(path))
    loaded = (_load(file.patched, path, file.library) for path in islice(others, _MAX_FILES))
    return any(_is_unbound(other, name) for other in loaded)


def _is_unbound(file: _File, name: bytes) -> bool:
    nodes = [node for node in file.names.get(name, ()) if _owner(node) is None and _binds(file, node)]
    is_bound = any(_defines(node) or any(map(_is_import, ancestors(node))) for node in nodes)
    return not all(map(_is_markup, nodes)) and (file.path.endswith(".d.ts") or not is_bound)


def _is_beside(file: _File, name: bytes) -> bool:
    """Whether another file of the same package declares the name outside its functions."""
    directory = posixpath.dirname(file.path)
    for path in file.patched.overlay.paths():
        beside = posixpath.dirname(path) == directory and path != file.path and file.is_kin(path)
        if beside and has_word(file.patched.overlay.read(path) or b"", name):
            nodes = _load(file.patched, path, file.library).names.get(name, ())
            nodes = [node for node in nodes if not any(map(_is_import, ancestors(node)))]
            if any(_defines(node) and _function_of(node) is None for node in nodes):
                return True
    return False


def _import_of(file: _File, name: bytes) -> Node | None:
    return next((statement for statement in file.imports if _binds_name(file, statement, name)), None)


def _binds_name(file: _File, statement: Node, name: bytes) -> bool:
    text = text_of(statement)
    if file.grammar == "python":
        parts = (
            part.child_by_field_name("alias") or part for part in statement.children_by_field_name("name")
        )
        return any(words(text_of(part))[:1] == [name] for part in parts)
    if file.grammar == "go" and (package := _go_package(statement)):
        return package == name
    if file.grammar == "javascript":
        text = text.replace(text_of(statement.child_by_field_name("source")) or b"\0", b"")
    if file.grammar == "rust":
        text = re.sub(rb"\w+::(?!\{[^}]*\bself\b)", b"", text)
    return has_word(re.sub(rb"\b\w+\s+as\s", b"", text), name)


def _is_foreign(file: _File, owner: Node) -> bool:
    """Whether the expression starts from the standard library or from a dependency."""
    root = next((word for word in words(text_of(owner)) if word not in (b"new", b"await")), b"")
    statement = _import_of(file, root)
    return (
        not _is_own(file, statement)
        if statement
        else root in file.library.predefined and root not in (b"super", b"Self", b"exports", b"module")
    )


def _has_foreign_type(file: _File, owner: Node) -> bool:
    """Whether it starts from a variable that is declared with, or set from, something foreign."""
    for node in file.names.get((words(text_of(owner)) or [b""])[0], ()):
        home = _function_of(node)
        if node.parent and _defines(node) and (home is None or contains(home, owner)):
            holder = node.parent.parent if node.parent.type == "expression_list" else node.parent
            origins = map(holder.child_by_field_name, ("type", "value", "right")) if holder else ()
            if (origin := next(filter(None, origins), None)) and _is_foreign(file, origin):
                return not re.match(
                    rb"[:\s&]*(Option|Result|Box|Self|Promise|Partial|Readonly|Required)\b", text_of(origin)
                )
    return False


def _is_foreign_field(file: _File, owner: Node) -> bool:
    """Whether it ends in a Go field that its package always declares with a dependency's type."""
    if owner.type != "selector_expression":
        return False
    name, directory = text_of(owner.child_by_field_name("field")), posixpath.dirname(file.path)
    beside = (
        _load(file.patched, path, file.library)
        for path in file.patched.overlay.paths()
        if posixpath.dirname(path) == directory and file.is_kin(path) and file.patched.rows(path, name)
    )
    verdicts = [
        _import_of(other, (words(text_of(kind)) or [b""])[0]) is not None and _is_foreign(other, kind)
        for other in beside
        for node in other.names.get(name, ())
        if node.parent and node.parent.type == "field_declaration" and field_of(node) == "name"
        if (kind := node.parent.child_by_field_name("type"))
    ]
    return bool(verdicts) and all(verdicts)


def _is_own(file: _File, statement: Node) -> bool:
    """Whether an import is from this project."""
    text = text_of(statement)
    if re.match(rb"from\s+\.|(pub\S*\s+)?use\s+(crate|super|self)\b", text) or re.search(
        rb"""["']\.\.?/""", text
    ):
        return True
    if file.grammar == "go":
        modules = (
            re.search(rb"module\s+(\S+)", file.patched.overlay.read(path) or b"")
            for path in file.patched.overlay.named("go.mod")
        )
        return any(module and b'"' + module[1] in text for module in modules)
    if file.grammar == "java":
        return "/".join(part.decode() for part in words(text)[1:4] if part != b"static") in file.path
    top = (words(text)[1:2] or [b""])[0].decode()
    return file.grammar == "python" and top in file.path.split("/")[:-1]


def _is_module(file: _File, name: bytes) -> bool:
    stem = name.decode(errors="replace")
    named = bool(file.patched.overlay.named(stem + suffix_of(file.path)))
    return (
        named
        or stem in file.path.split("/")
        or any(f"/{stem}/" in path for path in file.patched.overlay.named("__init__.py"))
    )
