"""Checks the names in added Python, Go, Rust, Java, JavaScript or TypeScript code."""

import posixpath
import re
from itertools import islice

from tree_sitter import Node

from cve_agent.package.syntax.grammar import (
    ancestors,
    contains,
    field_of,
    text_of,
)
from cve_agent.package.syntax.languages import suffix_of
from cve_agent.package.syntax.text import Text, has_word, words
from cve_agent.remedies.backport.guard.languages import Library
from cve_agent.remedies.backport.guard.patched import Findings, Patched
from cve_agent.remedies.backport.guard.rust import is_settled_in_rust
from cve_agent.remedies.backport.guard.scoped_file import ScopedFile, load_file
from cve_agent.remedies.backport.guard.scoped_imports import (
    binds_name,
    check_imports,
    import_of,
    is_exported,
    is_own,
)
from cve_agent.remedies.backport.guard.scoped_nodes import (
    defines,
    function_of,
    is_import,
    is_markup,
    owner_of,
)

_MAX_FILES = 10
_UNCHECKED = ("attribute_item", "package_clause", "package_declaration", "ambient_declaration")


def check_scoped_names(patched: Patched, path: str, library: Library, findings: Findings) -> None:
    file = load_file(patched, path, library)
    check_imports(file, findings)
    for name, nodes in file.names.items():
        if not all(_is_provided(file, node) for node in nodes if file.is_added(node)):
            findings.lacks(path, name, "which this release does not provide there")


def _is_provided(file: ScopedFile, node: Node) -> bool:
    name = text_of(node)
    if statement := next((parent for parent in ancestors(node) if is_import(parent)), None):
        if file.grammar == "javascript":
            return field_of(node) != "name" or is_exported(file, statement, name)
        return (
            field_of(node) == "alias"
            or not is_own(file, statement)
            or _is_module(file, name)
            or file.in_project(name)
        )
    if defines(node) or is_markup(node) or any(parent.type in _UNCHECKED for parent in ancestors(node)):
        return True
    if file.grammar == "rust" and is_settled_in_rust(file.patched, file.path, node):
        return True
    owner = owner_of(node)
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


def _homes(file: ScopedFile, name: bytes) -> tuple[list[Node | None], bool]:
    """The functions that define the name, or None for the file; and whether old code uses it elsewhere."""
    bare = [node for node in file.names[name] if owner_of(node) is None]
    bare = [node for node in bare if not any(map(is_import, ancestors(node)))]
    homes = [function_of(node) for node in bare if defines(node) and _binds(file, node)]
    homes += [function_of(statement) for statement in file.imports if binds_name(file, statement, name)]
    old = (node for node in bare if not file.is_added(node) and not defines(node) and not is_markup(node))
    local = set(homes)
    return homes, any(function_of(node) not in local for node in old)


def _is_visible(file: ScopedFile, use: Node) -> bool:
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


def _binds(file: ScopedFile, definition: Node) -> bool:
    """A property or a method is no name in scope."""
    return file.grammar != "javascript" or not definition.type.endswith("property_identifier")


def _is_taken_in(file: ScopedFile, name: bytes) -> bool:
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


def _is_global(file: ScopedFile, name: bytes) -> bool:
    """Whether another file, or for a class upstream's own, uses it with no import or declaration."""
    upstream = file.patched.upstream_file(file.path) if name[:1].isupper() else None
    if upstream and has_word(upstream.data, name):
        return _is_unbound(
            load_file(file.patched, file.path, file.library, Text.of(file.path, upstream.data)), name
        )
    others = file.patched.files_with(name, lambda path: path != file.path and file.is_kin(path))
    loaded = (load_file(file.patched, path, file.library) for path in islice(others, _MAX_FILES))
    return any(_is_unbound(other, name) for other in loaded)


def _is_unbound(file: ScopedFile, name: bytes) -> bool:
    nodes = [node for node in file.names.get(name, ()) if owner_of(node) is None and _binds(file, node)]
    is_bound = any(defines(node) or any(map(is_import, ancestors(node))) for node in nodes)
    return not all(map(is_markup, nodes)) and (file.path.endswith(".d.ts") or not is_bound)


def _is_beside(file: ScopedFile, name: bytes) -> bool:
    """Whether another file of the same package declares the name outside its functions."""
    directory = posixpath.dirname(file.path)
    for path in file.patched.overlay.paths():
        beside = posixpath.dirname(path) == directory and path != file.path and file.is_kin(path)
        if beside and has_word(file.patched.overlay.read(path) or b"", name):
            nodes = load_file(file.patched, path, file.library).names.get(name, ())
            nodes = [node for node in nodes if not any(map(is_import, ancestors(node)))]
            if any(defines(node) and function_of(node) is None for node in nodes):
                return True
    return False


def _is_foreign(file: ScopedFile, owner: Node) -> bool:
    """Whether the expression starts from the standard library or from a dependency."""
    root = next((word for word in words(text_of(owner)) if word not in (b"new", b"await")), b"")
    statement = import_of(file, root)
    return (
        not is_own(file, statement)
        if statement
        else root in file.library.predefined and root not in (b"super", b"Self", b"exports", b"module")
    )


def _has_foreign_type(file: ScopedFile, owner: Node) -> bool:
    """Whether it starts from a variable that is declared with, or set from, something foreign."""
    for node in file.names.get((words(text_of(owner)) or [b""])[0], ()):
        home = function_of(node)
        if node.parent and defines(node) and (home is None or contains(home, owner)):
            holder = node.parent.parent if node.parent.type == "expression_list" else node.parent
            origins = map(holder.child_by_field_name, ("type", "value", "right")) if holder else ()
            if (origin := next(filter(None, origins), None)) and _is_foreign(file, origin):
                return not re.match(
                    rb"[:\s&]*(Option|Result|Box|Self|Promise|Partial|Readonly|Required)\b", text_of(origin)
                )
    return False


def _is_foreign_field(file: ScopedFile, owner: Node) -> bool:
    """Whether it ends in a Go field that its package always declares with a dependency's type."""
    if owner.type != "selector_expression":
        return False
    name, directory = text_of(owner.child_by_field_name("field")), posixpath.dirname(file.path)
    beside = (
        load_file(file.patched, path, file.library)
        for path in file.patched.overlay.paths()
        if posixpath.dirname(path) == directory and file.is_kin(path) and file.patched.rows(path, name)
    )
    verdicts = [
        import_of(other, (words(text_of(kind)) or [b""])[0]) is not None and _is_foreign(other, kind)
        for other in beside
        for node in other.names.get(name, ())
        if node.parent and node.parent.type == "field_declaration" and field_of(node) == "name"
        if (kind := node.parent.child_by_field_name("type"))
    ]
    return bool(verdicts) and all(verdicts)


def _is_module(file: ScopedFile, name: bytes) -> bool:
    stem = name.decode(errors="replace")
    named = bool(file.patched.overlay.named(stem + suffix_of(file.path)))
    return (
        named
        or stem in file.path.split("/")
        or any(f"/{stem}/" in path for path in file.patched.overlay.named("__init__.py"))
    )
