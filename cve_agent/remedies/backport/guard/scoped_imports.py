"""What a file's imports bind, where they lead, and whether the release has that."""

import posixpath
import re

from tree_sitter import Node

from cve_agent.package.syntax.grammar import (
    contains,
    text_of,
)
from cve_agent.package.syntax.text import has_word, words
from cve_agent.remedies.backport.guard.patched import Findings
from cve_agent.remedies.backport.guard.scoped_file import ScopedFile

_MODULE_ENDINGS = ("", ".ts", ".tsx", ".d.ts", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json")


def _source_of(statement: Node) -> str:
    return text_of(statement.child_by_field_name("source"))[1:-1].decode(errors="replace")


def _modules(file: ScopedFile, statement: Node) -> list[str]:
    """The files that a relative import of JavaScript or TypeScript can mean."""
    base = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), _source_of(statement)))
    stems = (base, re.sub(r"\.[cm]?jsx?$", "", base), posixpath.normpath(f"{base}/index"))
    paths = (stem + ending for stem in stems for ending in _MODULE_ENDINGS)
    return list(filter(file.patched.overlay.exists, paths))


def is_exported(file: ScopedFile, statement: Node, name: bytes) -> bool:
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


def check_imports(file: ScopedFile, findings: Findings) -> None:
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


def _is_left_unused(file: ScopedFile, statement: Node, name: bytes) -> bool:
    if any(not contains(statement, node) for node in file.names.get(name, ())):
        return False
    return file.is_added(statement) or name + b"." in (file.patched.before.read(file.path) or b"")


def import_of(file: ScopedFile, name: bytes) -> Node | None:
    return next((statement for statement in file.imports if binds_name(file, statement, name)), None)


def binds_name(file: ScopedFile, statement: Node, name: bytes) -> bool:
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


def is_own(file: ScopedFile, statement: Node) -> bool:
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
